package fs

import (
	"context"
	"path"
	"sync/atomic"
	"syscall"
	"time"

	gofs "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/tree"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

const (
	// forever is the timeout of attributes that cannot change under their inode.
	forever = 24 * time.Hour

	// blockSize is the I/O size that stat suggests to programs.
	blockSize = 128 << 10
	// directBlockSize is suggested instead to a program that has just made a file, and will only write it.
	directBlockSize = 1 << 20
)

// filesystem is what the inodes of one mount share.
type filesystem struct {
	tree    *tree.Tree
	kernel  kernel
	ttl     time.Duration
	owner   Owner
	started time.Time
	root    *dirInode
	inodes  *inodeTable

	writable bool
	rootTime rootTime

	// changes counts the names that this mount has made, moved or removed. What
	// was listed under an earlier count may no longer be there.
	changes atomic.Uint64
	// moves counts renamed directories, and refreshes. A node.Dir that was looked up under an
	// earlier count may stand for a path that its inode has left.
	moves atomic.Uint64
}

func newFilesystem(t *tree.Tree, c *cache.Cache, owner Owner, writable bool) *filesystem {
	fsys := &filesystem{tree: t, ttl: c.TTL(), owner: owner, started: time.Now(), inodes: newInodeTable(c.Stats().MemoryLimit)}
	fsys.writable, fsys.kernel = writable, thisKernel
	fsys.root = &dirInode{inode: inode{fsys: fsys}}
	fsys.root.bound.Store(&binding{node: t.Root()})
	return fsys
}

// fillAttr sets all but the file type and the inode number, which go-fuse adds.
func (fsys *filesystem) fillAttr(n node.Node, out *fuse.Attr) {
	attr := n.Attr()
	switch n.(type) {
	case node.Dir:
		out.Mode = 0o555
	case node.Symlink:
		out.Mode = 0o777
	default:
		out.Mode = 0o444
	}
	if attr.Writable {
		out.Mode |= 0o200
	}
	out.Size = uint64(attr.Size)
	out.Blocks = (out.Size + 511) / 512
	out.Blksize = blockSize
	// On a directory, 1 tells find that the number of subdirectories is unknown.
	out.Nlink = 1
	out.Uid, out.Gid = fsys.owner.UID, fsys.owner.GID
	if attr.ModTime.IsZero() {
		attr.ModTime = fsys.started
	}
	out.SetTimes(&attr.ModTime, &attr.ModTime, &attr.ModTime)
}

func (fsys *filesystem) attrTimeout(n node.Node) time.Duration {
	attr := n.Attr()
	switch {
	case attr.Volatile:
		return 0
	case attr.Writable || attr.Identity == "":
		return fsys.ttl
	default:
		return forever
	}
}

// errno answers the kernel for an operation on an inode, or on its child if name is given.
func (fsys *filesystem) errno(ctx context.Context, action string, at *gofs.Inode, name string, err error) syscall.Errno {
	return fsys.tree.Fail(ctx, action, func() string { return path.Join(at.Path(nil), name) }, err)
}
