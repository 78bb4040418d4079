#!/bin/sh
# Lays out paimonfs under DESTDIR/PREFIX.
#   install.sh BINARY NATIVE_BINARY DESTDIR PREFIX    NATIVE_BINARY runs here, and prints the manual page
#   install.sh --remove DESTDIR PREFIX
set -eu
here=$(dirname "$0")

files="bin/paimonfs sbin/mount.paimonfs sbin/mount.fuse.paimonfs share/man/man1/paimonfs.1
share/bash-completion/completions/paimonfs share/zsh/site-functions/_paimonfs
lib/systemd/system/paimonfs@.service share/doc/paimonfs/LICENSE"

if [ "$1" = --remove ]; then
	for file in $files; do rm -f "$2$3/$file"; done
	exit
fi

binary=$1 native=$2 prefix=$4 root=$3$4
umask 022
for file in $files; do mkdir -p "$root/$(dirname "$file")"; done
install -m 755 "$binary" "$root/bin/paimonfs"
ln -sf ../bin/paimonfs "$root/sbin/mount.paimonfs"
ln -sf ../bin/paimonfs "$root/sbin/mount.fuse.paimonfs"
"$native" man >"$root/share/man/man1/paimonfs.1"
install -m 644 "$here/completion.bash" "$root/share/bash-completion/completions/paimonfs"
install -m 644 "$here/completion.zsh" "$root/share/zsh/site-functions/_paimonfs"
sed "s|/usr/bin/paimonfs|${prefix:-/usr/local}/bin/paimonfs|" "$here/paimonfs@.service" >"$root/lib/systemd/system/paimonfs@.service"
install -m 644 "$here/../LICENSE" "$root/share/doc/paimonfs/LICENSE"
