#!/busybox sh
# The first process of the machine that boot.sh starts.
/busybox mkdir -p /proc /sys /dev /tmp /usr /corpus /etc /run
/busybox chmod 755 /
/busybox mount -t proc proc /proc
/busybox mount -t devtmpfs dev /dev
/busybox mount -t tmpfs tmp /tmp
/busybox ln -s /proc/self/fd /dev/fd
for module in $(/busybox cat /modules/order); do /busybox insmod "/modules/$module"; done
for share in usr corpus; do
	/busybox mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 "$share" "/$share"
done
for dir in bin sbin lib lib64; do /busybox ln -s "usr/$dir" "/$dir"; done
# For mount.nfs:
echo 'tcp 6 TCP' >/etc/protocols
echo 'tcp tpi_cots_ord v inet tcp - -' >/etc/netconfig
/busybox ln -s /busybox /test/awk # Debian's is a link into /etc
/busybox ip link set lo up

export PATH=/test:/usr/bin:/usr/sbin HOME=/tmp PAIMONFS_CORPUS=/corpus
cd /tmp || exit
uname -sr
/usr/bin/xargs -d '\n' -a /test/flags /test/kernel.test
echo "exit status of the tests: $?"
/busybox reboot -f
