package fs

import (
	"context"
	"maps"
	"slices"
	"strings"
	"syscall"

	gofs "github.com/hanwen/go-fuse/v2/fs"
	"golang.org/x/sys/unix"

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

func (n *inode) Setxattr(kernel context.Context, name string, value []byte, flags uint32) syscall.Errno {
	return n.changeXattr(kernel, "set", name, append([]byte{}, value...), flags)
}

func (n *inode) Removexattr(kernel context.Context, name string) syscall.Errno {
	return n.changeXattr(kernel, "remove", name, nil, unix.XATTR_REPLACE)
}

// changeXattr refuses with the one error that cp -a and install pass over in silence. It reports
// only a user's own attributes: cp -a tries an ACL on every file that it copies, and Samba its DOS attributes.
func (n *inode) changeXattr(kernel context.Context, verb, name string, value []byte, flags uint32) syscall.Errno {
	if !strings.HasPrefix(name, "user.") || name == "user.DOSATTRIB" {
		return syscall.ENOTSUP
	}
	ctx, end := begin(kernel)
	defer end()
	action := verb + " the attribute " + name + " of"
	file, ok := n.node().(node.Annotatable)
	if !ok || !strings.HasPrefix(name, "user.paimon.") {
		return n.errno(ctx, action, refusal.Errorf(syscall.ENOTSUP,
			"only user.paimon.COLUMN of a file in blobs/ can be changed; it is a column of the file's row"))
	}
	if flags&(unix.XATTR_CREATE|unix.XATTR_REPLACE) != 0 {
		attrs, err := file.Xattrs(ctx)
		switch _, found := attrs[name]; {
		case err != nil:
			return n.errno(ctx, action, err)
		case found && flags&unix.XATTR_CREATE != 0:
			return syscall.EEXIST
		case !found && flags&unix.XATTR_REPLACE != 0:
			return gofs.ENOATTR
		}
	}
	return n.errno(ctx, action, file.SetXattr(ctx, name, value))
}
