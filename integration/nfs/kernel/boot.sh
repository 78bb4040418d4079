#!/bin/sh
# usage: boot.sh CORPUS [TEST FLAGS]
# Runs this package's tests on Debian's kernel under qemu. The machine has one CPU and no
# network device. It sees this machine's /usr and the corpus, both read-only.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
corpus=$(cd "$1" && pwd)
shift
cd "$here/../../.."

for program in /usr/bin/qemu-system-x86_64 /bin/busybox /usr/bin/python3 /usr/bin/cpio /sbin/modprobe; do
	[ -x "$program" ] || {
		echo "boot.sh: there is no $program; run: apt-get install qemu-system-x86 busybox-static python3 cpio kmod libtirpc3" >&2
		exit 1
	}
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The packages are unpacked and not installed, so that this machine gets no kernel and no service.
debian=$PWD/.tools/nfs-kernel
if [ ! -e "$debian/complete" ]; then
	image=$(apt-cache depends linux-image-amd64 | awk '$1 == "Depends:" { print $2 }')
	(cd "$work" && apt-get download -qq "$image" nfs-common)
	rm -rf "$debian"
	mkdir -p "$debian"
	for package in "$work"/*.deb; do dpkg-deb -x "$package" "$debian"; done
	[ -e "$debian/lib" ] || ln -s usr/lib "$debian/lib"
	/sbin/depmod -b "$debian" "$(ls "$debian/lib/modules")"
	touch "$debian/complete"
fi
release=$(ls "$debian/lib/modules")

root=$work/root
mkdir -p "$root/modules" "$root/test"
cp /bin/busybox "$root/busybox"
cp "$here/init.sh" "$root/init"
cp "$(find "$debian" -type f -name mount.nfs)" packaging/selftest.sh "$root/test/"
/sbin/modprobe -d "$debian" -S "$release" --show-depends -a virtio_pci 9pnet_virtio 9p nfsv3 |
	awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r module; do
	cp "$module" "$root/modules/"
	basename "$module" >>"$root/modules/order"
done
export CGO_ENABLED=0 GOARCH=amd64
go build -ldflags=-s -o "$root/test/paimonfs" ./cmd/paimonfs
go test -c -ldflags=-s -tags nfskernel -o "$root/test/kernel.test" "$here"
printf '%s\n' -test.v -test.timeout=40m "$@" >"$root/test/flags"
(cd "$root" && find . | cpio --quiet -o -H newc) >"$work/initrd"

share() { echo "local,path=$1,mount_tag=$2,security_model=none,readonly=on,multidevs=remap"; }
nice timeout 45m qemu-system-x86_64 -nodefaults -nic none -display none -serial stdio -no-reboot \
	-accel tcg -smp 1 -m 2G -kernel "$debian/boot/vmlinuz-$release" -initrd "$work/initrd" \
	-append 'console=ttyS0 quiet panic=-1 mitigations=off' \
	-virtfs "$(share /usr usr)" -virtfs "$(share "$corpus" corpus)" </dev/null | tee "$work/console"
grep -q '^exit status of the tests: 0' "$work/console"
