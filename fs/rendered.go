package fs

import (
	"context"
	"fmt"
	"sync/atomic"
	"syscall"

	gofs "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/paimonfs/paimonfs/internal/node"
	"github.com/paimonfs/paimonfs/internal/tree"
)

// renderedInode is a file whose size is known only once it has been rendered.
//
// LOOKUP must not wait for the render, because a second process that waits there
// cannot even be killed. It answers size 0 with both timeouts 0, so no stat sees
// that size: each sends GETATTR, which waits. The inode is the same before and
// after the render, because bind mounts, overlayfs and O_PATH descriptors hold on
// to it and never look the name up again.
type renderedInode struct {
	fileInode

	// sized is set once the kernel's own size of the file is certain to be the true one.
	sized atomic.Bool
}

var _ interface {
	gofs.NodeGetattrer
	gofs.NodeOpener
} = (*renderedInode)(nil)

// wait returns the file, and binds the inode to it.
func (r *renderedInode) wait(ctx context.Context) (node.File, error) {
	bound := *r.bound.Load()
	deferred, pending := bound.node.(node.Deferred)
	if !pending {
		return bound.node.(node.File), nil
	}
	file, err := deferred.Wait(ctx)
	if err == nil {
		bound.node = file
		r.bound.Store(&bound)
	}
	return file, err
}

func (r *renderedInode) Getattr(kernel context.Context, _ gofs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	ctx, end := begin(kernel)
	defer end()
	file, err := r.wait(ctx)
	if err != nil {
		return r.errno(ctx, "read", err)
	}
	r.fsys.fillAttr(file, &out.Attr)
	out.SetTimeout(r.fsys.attrTimeout(file))
	return 0
}

func (r *renderedInode) Open(kernel context.Context, flags uint32) (gofs.FileHandle, uint32, syscall.Errno) {
	ctx, end := begin(kernel)
	defer end()
	if wantsWrite(flags) {
		return nil, 0, r.errno(ctx, "write", tree.ErrReadOnly)
	}
	file, err := r.wait(ctx)
	if err != nil {
		return nil, 0, r.errno(ctx, "read", err)
	}
	reader, err := file.Open(ctx)
	if err != nil {
		return nil, 0, r.errno(ctx, "open", err)
	}
	if err := r.storeSize(ctx, reader, file.Attr().Size); err != nil {
		_ = reader.Close() // the open has failed already
		return nil, 0, r.errno(ctx, "open", err)
	}
	return &readHandle{file: &r.fileInode, reader: reader}, fuse.FOPEN_KEEP_CACHE | fuse.FOPEN_NOFLUSH, 0
}

// storeSize gives the kernel the size, which sendfile and splice take without
// asking. Storing the last byte in the page cache grows the kernel's size to
// match, and voids the replies of size 0 that are still on their way.
func (r *renderedInode) storeSize(ctx context.Context, reader node.Reader, size int64) error {
	if lookupWaits || size == 0 || r.sized.Load() {
		return nil
	}
	var last [1]byte
	if _, err := reader.ReadAt(ctx, last[:], size-1); err != nil {
		return err
	}
	if errno := r.WriteCache(size-1, last[:]); errno != 0 {
		return fmt.Errorf("the kernel does not take the file's size: %s", errno.Error())
	}
	r.sized.Store(true)
	return nil
}
