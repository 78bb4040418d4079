package fs

import (
	"context"
	"fmt"
	"sync/atomic"
	"syscall"

	gofs "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/paimonfs/paimonfs/internal/tree"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// deferredInode is a file whose size is known only after a wait: rows, or a blob
// whose descriptor could not be followed when it was looked up.
//
// LOOKUP must not wait for the render, because a second process that waits there
// cannot even be killed. It answers size 0 with both timeouts 0, so no stat sees
// that size: each sends GETATTR, which waits. The inode is the same before and
// after the render, because bind mounts, overlayfs and O_PATH descriptors hold on
// to it and never look the name up again.
type deferredInode struct {
	fileInode

	// file is the result of the first wait that succeeded.
	file atomic.Pointer[node.File]
	// sized is set once the kernel's own size of the file is certain to be the true one.
	sized atomic.Bool
}

var _ interface {
	gofs.NodeGetattrer
	gofs.NodeOpener
} = (*deferredInode)(nil)

func (d *deferredInode) wait(ctx context.Context) (node.File, error) {
	current := d.orResult(d.node())
	deferred, pending := current.(node.Deferred)
	if !pending {
		return current.(node.File), nil
	}
	file, err := deferred.Wait(ctx)
	if err == nil {
		d.file.CompareAndSwap(nil, &file)
	}
	return file, err
}

// orResult replaces a Deferred that the inode has already waited for. A size
// that went back to 0 would cut short the file's open handles.
func (d *deferredInode) orResult(n node.Node) node.Node {
	_, pending := n.(node.Deferred)
	if file := d.file.Load(); pending && file != nil {
		return *file
	}
	return n
}

// keepResult keeps the file that an earlier lookup found ready, for when the tree has forgotten its size.
func (d *deferredInode) keepResult() {
	if file, ready := d.node().(node.File); ready {
		d.file.CompareAndSwap(nil, &file)
	}
}

func (d *deferredInode) Getattr(kernel context.Context, _ gofs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	ctx, end := begin(kernel)
	defer end()
	file, err := d.wait(ctx)
	if err != nil {
		return d.errno(ctx, "read", err)
	}
	d.fsys.fillAttr(file, &out.Attr)
	out.SetTimeout(d.fsys.attrTimeout(file))
	return 0
}

func (d *deferredInode) Open(kernel context.Context, flags uint32) (gofs.FileHandle, uint32, syscall.Errno) {
	ctx, end := begin(kernel)
	defer end()
	if wantsWrite(flags) {
		return nil, 0, d.errno(ctx, "write", tree.ErrReadOnly)
	}
	file, err := d.wait(ctx)
	if err != nil {
		return nil, 0, d.errno(ctx, "read", err)
	}
	reader, err := file.Open(ctx)
	if err != nil {
		return nil, 0, d.errno(ctx, "open", err)
	}
	if err := d.storeSize(ctx, reader, file.Attr().Size); err != nil {
		_ = reader.Close() // the open has failed already
		return nil, 0, d.errno(ctx, "open", err)
	}
	return &readHandle{file: &d.fileInode, reader: reader}, fuse.FOPEN_KEEP_CACHE | fuse.FOPEN_NOFLUSH, 0
}

// storeSize gives the kernel the size, which sendfile and splice take without
// asking. Storing the last byte in the page cache grows the kernel's size to
// match, and voids the replies of size 0 that are still on their way.
func (d *deferredInode) storeSize(ctx context.Context, reader node.Reader, size int64) error {
	if d.fsys.kernel.lookupWaits || size == 0 || d.sized.Load() {
		return nil
	}
	var last [1]byte
	if _, err := reader.ReadAt(ctx, last[:], size-1); err != nil {
		return err
	}
	if errno := d.WriteCache(size-1, last[:]); errno != 0 {
		return fmt.Errorf("the kernel does not take the file's size: %s", errno.Error())
	}
	d.sized.Store(true)
	return nil
}
