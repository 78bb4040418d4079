package fs

import (
	"context"
	"sync/atomic"
	"syscall"
	"time"

	gofs "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/paimonfs/paimonfs/internal/tree"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// inode is what directories, files and links have in common.
type inode struct {
	gofs.Inode
	fsys  *filesystem
	bound atomic.Pointer[binding]
}

// binding is what the latest lookup found at an inode.
type binding struct {
	node    node.Node
	expires time.Time // when the answers behind it run out
	moves   uint64    // filesystem.moves before the lookup
}

// embedder is any of our inode types.
type embedder interface {
	gofs.InodeEmbedder
	base() *inode
}

var _ interface {
	gofs.NodeGetattrer
	gofs.NodeSetattrer
	gofs.NodeAccesser
	gofs.NodeFsyncer
	gofs.NodeStatfser
	gofs.NodeGetxattrer
	gofs.NodeListxattrer
	gofs.NodeSetxattrer
	gofs.NodeRemovexattrer
	gofs.NodeOnForgetter
} = (*inode)(nil)

func (n *inode) base() *inode    { return n }
func (n *inode) node() node.Node { return n.bound.Load().node }

func (n *inode) errno(ctx context.Context, action string, err error) syscall.Errno {
	return n.fsys.errno(ctx, action, &n.Inode, "", err)
}

func (n *inode) Getattr(_ context.Context, _ gofs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	current := n.node()
	n.fsys.fillAttr(current, &out.Attr)
	out.SetTimeout(n.fsys.attrTimeout(current))
	return 0
}

// Setattr accepts and drops mode and owner where writes are taken: copying
// tools fail on a refusal, and a table has nowhere to keep them.
func (n *inode) Setattr(kernel context.Context, handle gofs.FileHandle, in *fuse.SetAttrIn, out *fuse.AttrOut) syscall.Errno {
	ctx, end := begin(kernel)
	defer end()
	var err error
	if file, ok := n.node().(node.MutableFile); ok {
		if size, set := in.GetSize(); set {
			err = truncate(ctx, file, handle, int64(size))
		}
		if mtime, set := in.GetMTime(); set && err == nil {
			err = file.SetModTime(ctx, mtime)
		}
	} else if !n.node().Attr().Writable {
		err = tree.ErrReadOnly
	}
	if err != nil {
		return n.errno(ctx, "change", err)
	}
	out.Ino = n.StableAttr().Ino
	return n.Operations().(gofs.NodeGetattrer).Getattr(kernel, nil, out)
}

// Access needs no size, so unlike go-fuse's default it starts no render.
func (n *inode) Access(_ context.Context, mask uint32) syscall.Errno {
	if mask&unix.W_OK != 0 && !n.node().Attr().Writable {
		return syscall.EROFS
	}
	return 0
}

func (n *inode) Fsync(kernel context.Context, handle gofs.FileHandle, _ uint32) syscall.Errno {
	syncer, ok := n.node().(node.Syncer)
	if !ok {
		return 0
	}
	ctx, end := begin(kernel)
	defer end()
	defer n.fsys.tree.Synced(ctx)
	sync := syncer.Sync
	if writer, ok := separateWriter(handle); ok && handle.(*writeHandle).syncsWrites {
		sync = writer.Checkpoint
	} else if ok {
		sync = writer.Sync
	}
	return n.errno(ctx, "sync", sync(ctx))
}

// Statfs shows a petabyte, since storage has no size that we can know, less what is staged.
func (n *inode) Statfs(_ context.Context, out *fuse.StatfsOut) syscall.Errno {
	const capacity = 1 << 50
	unit, files := uint32(4096), uint64(1<<40)
	if n.fsys.inodes.short != nil { // the counts must fit 32 bits too
		unit, files = 1<<20, 1<<30
	}
	_, staged := n.fsys.tree.Pending()
	*out = fuse.StatfsOut{Bsize: unit, Frsize: unit, NameLen: 255, Blocks: capacity / uint64(unit), Files: files, Ffree: files}
	out.Bfree = uint64(capacity-staged) / uint64(unit)
	out.Bavail = out.Bfree
	return 0
}

func (n *inode) OnForget() { n.fsys.inodes.forget(&n.Inode) }

// linkInode is a symbolic link.
type linkInode struct{ inode }

var _ gofs.NodeReadlinker = (*linkInode)(nil)

func (n *linkInode) Readlink(context.Context) ([]byte, syscall.Errno) {
	return []byte(n.node().(node.Symlink).Target()), 0
}
