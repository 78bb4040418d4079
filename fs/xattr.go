package fs

import (
	"context"
	"maps"
	"slices"
	"strings"
	"syscall"

	gofs "github.com/hanwen/go-fuse/v2/fs"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

func (n *inode) xattrs(kernel context.Context) (map[string][]byte, syscall.Errno) {
	annotated, ok := n.node().(node.Annotated)
	if !ok {
		return nil, 0
	}
	ctx, end := begin(kernel)
	defer end()
	attrs, err := annotated.Xattrs(ctx)
	return attrs, n.errno(ctx, "read the attributes of", err)
}

func (n *inode) Getxattr(kernel context.Context, name string, dest []byte) (uint32, syscall.Errno) {
	// ls -l asks every entry for its ACL and security label, until it hears that there are none here.
	if strings.HasPrefix(name, "system.") || strings.HasPrefix(name, "security.") {
		return 0, syscall.ENOTSUP
	}
	if !strings.HasPrefix(name, "user.paimon.") {
		return 0, gofs.ENOATTR
	}
	attrs, errno := n.xattrs(kernel)
	if errno != 0 {
		return 0, errno
	}
	value, found := attrs[name]
	if !found {
		return 0, gofs.ENOATTR
	}
	return copyXattr(dest, value)
}

func (n *inode) Listxattr(kernel context.Context, dest []byte) (uint32, syscall.Errno) {
	attrs, errno := n.xattrs(kernel)
	if errno != 0 {
		return 0, errno
	}
	var names []byte
	for _, name := range slices.Sorted(maps.Keys(attrs)) {
		names = append(append(names, name...), 0)
	}
	return copyXattr(dest, names)
}

func copyXattr(dest, value []byte) (uint32, syscall.Errno) {
	if len(dest) < len(value) {
		return uint32(len(value)), syscall.ERANGE
	}
	return uint32(copy(dest, value)), 0
}

// Setxattr answers with the one error that cp -a and install pass over in silence.
func (n *inode) Setxattr(ctx context.Context, name string, _ []byte, _ uint32) syscall.Errno {
	return n.refuseXattr(ctx, "set", name)
}

func (n *inode) Removexattr(ctx context.Context, name string) syscall.Errno {
	return n.refuseXattr(ctx, "remove", name)
}

// refuseXattr reports only a user's own attributes. cp -a tries an ACL on every
// file that it copies, and Samba its DOS attributes.
func (n *inode) refuseXattr(ctx context.Context, verb, name string) syscall.Errno {
	if !strings.HasPrefix(name, "user.") || name == "user.DOSATTRIB" {
		return syscall.ENOTSUP
	}
	return n.errno(ctx, verb+" the attribute "+name+" of", refusal.Errorf(syscall.ENOTSUP,
		"extended attributes cannot be changed; user.paimon.* shows a row's other columns, which an engine such as Spark can update"))
}
