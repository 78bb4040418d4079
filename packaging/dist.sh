#!/bin/sh
# Builds dist/: a static archive for each platform, and a .deb for each Linux one.
#   dist.sh VERSION LDFLAGS [OS/ARCH...]
set -eu
version=${1#v} ldflags=$2
shift 2
[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -rf dist
mkdir dist

deb() {
	root=$work/deb-$arch
	packaging/install.sh "$work/paimonfs" bin/paimonfs "$root" /usr
	gzip -9n "$root/usr/share/man/man1/paimonfs.1"
	mkdir -m 755 "$root/DEBIAN"
	cat >"$root/DEBIAN/control" <<-EOF
		Package: paimonfs
		Version: $version
		Architecture: $arch
		Maintainer: The paimonfs project
		Depends: fuse3
		Recommends: ca-certificates
		Section: utils
		Priority: optional
		Description: mount an Apache Paimon catalog as a folder
		 Shows each table's metadata, rows and BLOB values as files,
		 and commits the files that are copied into it.
	EOF
	dpkg-deb --root-owner-group -Zgzip --build "$root" "dist/paimonfs_${version}_$arch.deb" >/dev/null
}

for platform; do
	os=${platform%/*} arch=${platform#*/}
	name=paimonfs_${version}_${os}_$arch
	GOOS=$os GOARCH=$arch CGO_ENABLED=0 go build -trimpath -ldflags "-s -w $ldflags" -o "$work/paimonfs" ./cmd/paimonfs
	packaging/install.sh "$work/paimonfs" bin/paimonfs "$work/$name" ""
	[ "$os" = linux ] || rm -r "${work:?}/$name/lib" "${work:?}/$name/sbin"
	tar -C "$work" -czf "dist/$name.tar.gz" "$name"
	if [ "$os" = linux ]; then
		command -v dpkg-deb >/dev/null || { echo "dist.sh: dpkg-deb is needed for the .deb; install dpkg" >&2; exit 1; }
		deb
	fi
done
ls dist
