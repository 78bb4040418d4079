package fs

import (
	"context"
	"syscall"

	gofs "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/paimonfs/paimonfs/internal/node"
	"github.com/paimonfs/paimonfs/internal/tree"
)

// placeholderSize exceeds any true size. A program that does see it fails
// loudly, where a size of 0 would have it copy an empty file.
const placeholderSize = 1 << 50

// placeholderInode stands in for a file that is not rendered yet. LOOKUP must
// not wait, because a second process that waits there cannot even be killed. It
// is an inode of its own so that the real one only ever has its true size.
type placeholderInode struct{ inode }

var _ interface {
	gofs.NodeGetattrer
	gofs.NodeOpener
} = (*placeholderInode)(nil)

// fillPlaceholder leaves both timeouts at 0, so every use asks again.
func (fsys *filesystem) fillPlaceholder(n node.Node, out *fuse.EntryOut) {
	fsys.fillAttr(n, &out.Attr)
	out.Size = placeholderSize
}

func (p *placeholderInode) wait(kernel context.Context) (node.File, syscall.Errno) {
	ctx, end := begin(kernel)
	defer end()
	file, err := p.node().(node.Deferred).Wait(ctx)
	return file, p.errno(ctx, "read", err)
}

func (p *placeholderInode) Getattr(kernel context.Context, _ gofs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	file, errno := p.wait(kernel)
	if errno == 0 {
		p.fsys.fillAttr(file, &out.Attr)
	}
	return errno
}

// Open answers ESTALE once the file is ready. The kernel then looks the name up
// again and opens the real inode, unseen by the caller.
func (p *placeholderInode) Open(kernel context.Context, flags uint32) (gofs.FileHandle, uint32, syscall.Errno) {
	if wantsWrite(flags) {
		return nil, 0, p.errno(kernel, "write", tree.ErrReadOnly)
	}
	if _, errno := p.wait(kernel); errno != 0 {
		return nil, 0, errno
	}
	return nil, 0, syscall.ESTALE
}
