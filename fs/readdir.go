package fs

import (
	"context"
	"syscall"
	"time"

	gofs "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// dots is the number of entries, "." and "..", that come before a listing's own.
const dots = 2

// dirHandle is an open directory. It keeps one listing until it is rewound, so
// an offset names the same entry however the directory changes. go-fuse
// serialises its calls.
type dirHandle struct {
	dir *dirInode

	listing node.Listing // nil until the first read
	bound   binding      // until when the listing's nodes are valid
	changes uint64       // filesystem.changes before the listing
	offset  int
	last    node.Entry
}

var (
	_ gofs.NodeOpendirHandler = (*dirInode)(nil)
	_ interface {
		gofs.FileReaddirenter
		gofs.FileSeekdirer
		gofs.FileLookuper
	} = (*dirHandle)(nil)
)

func (d *dirInode) OpendirHandle(context.Context, uint32) (gofs.FileHandle, uint32, syscall.Errno) {
	return &dirHandle{dir: d}, 0, 0
}

func (h *dirHandle) list(kernel context.Context) syscall.Errno {
	ctx, end := begin(kernel)
	defer end()
	h.changes = h.dir.fsys.changes.Load()
	var listing node.Listing
	var err error
	h.bound, err = h.dir.consult(ctx, func(ctx context.Context, dir node.Dir) (err error) {
		listing, err = dir.List(ctx)
		return err
	})
	if err == nil {
		h.listing = listing
	}
	return h.dir.errno(ctx, "list", err)
}

func (h *dirHandle) Readdirent(kernel context.Context) (*fuse.DirEntry, syscall.Errno) {
	if h.listing == nil {
		if errno := h.list(kernel); errno != 0 {
			return nil, errno
		}
	}
	if h.offset >= h.listing.Len()+dots {
		return nil, 0
	}
	entry := &fuse.DirEntry{Mode: syscall.S_IFDIR, Ino: h.dir.StableAttr().Ino, Off: uint64(h.offset + 1)}
	switch h.offset {
	case 0:
		entry.Name = "."
	case 1:
		entry.Name = ".."
		if _, parent := h.dir.Parent(); parent != nil {
			entry.Ino = parent.StableAttr().Ino
		}
	default:
		h.last = h.listing.At(h.offset - dots)
		entry.Name, entry.Mode = h.last.Name, kindOf(h.last.Node).mode()
		if known := h.dir.known(h.last.Name, h.last.Node); known != nil {
			entry.Ino = known.StableAttr().Ino
		} else {
			entry.Ino = h.dir.fsys.inodes.shown(h.dir.fsys.inodes.number(fullNumber(&h.dir.Inode), h.last.Name, h.last.Node))
		}
	}
	h.offset++
	return entry, 0
}

func (h *dirHandle) Seekdir(_ context.Context, offset uint64) syscall.Errno {
	if offset == 0 {
		h.listing = nil
	}
	h.offset = int(min(offset, 1<<62))
	return 0
}

// Lookup gives READDIRPLUS the attributes of the entry just read. An error only
// leaves them out, and the kernel then looks the name up if it needs to.
func (h *dirHandle) Lookup(kernel context.Context, name string, out *fuse.EntryOut) (*gofs.Inode, syscall.Errno) {
	current := h.changes == h.dir.fsys.changes.Load() && time.Now().Before(h.bound.expires)
	// A listing may be older than the render's end, when a size of 0 would cut the file short.
	_, deferred := h.last.Node.(node.Deferred)
	if !current || name != h.last.Name || deferred {
		return nil, syscall.ESTALE
	}
	bound := h.bound
	bound.node = h.last.Node
	return h.dir.attach(kernel, name, &bound, out), 0
}
