// Package kernel tests `paimonfs mount --nfs` under Linux's own NFS client. The tests need root
// and that client, so boot.sh runs them in a virtual machine.
package kernel
