// Package nfs tests `paimonfs mount --nfs-listen` with clients that need no mount. Those of a real mount are in kernel/.
package nfs
