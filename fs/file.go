package fs

import (
	"context"
	"os"
	"sync/atomic"
	"syscall"

	gofs "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/tree"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// fileInode is a file whose size is known.
type fileInode struct {
	inode

	// served counts the open handles that the kernel reads through us. While there is one, it
	// fails an open with passthrough, as when a render has found room in the cache since.
	served atomic.Int64
	// mayHavePages is set before the first handle that goes through the kernel's page cache.
	mayHavePages atomic.Bool
}

var _ gofs.NodeOpener = (*fileInode)(nil)

func (f *fileInode) Open(kernel context.Context, flags uint32) (gofs.FileHandle, uint32, syscall.Errno) {
	ctx, end := begin(kernel)
	defer end()
	file := f.node().(node.File)
	if wantsWrite(flags) {
		mutable, ok := file.(node.MutableFile)
		if !ok {
			return nil, 0, f.errno(ctx, "write", tree.ErrReadOnly)
		}
		writer, err := mutable.OpenWrite(ctx, flags&syscall.O_TRUNC != 0)
		if err != nil {
			return nil, 0, f.errno(ctx, "write", err)
		}
		handle := newWriteHandle(f, writer, flags)
		return handle, handle.caching(), 0
	}
	f.mayHavePages.Store(true)
	reader, err := file.Open(ctx)
	if err != nil {
		return nil, 0, f.errno(ctx, "open", err)
	}
	var caching uint32 = fuse.FOPEN_KEEP_CACHE
	if file.Attr().Volatile {
		caching = fuse.FOPEN_DIRECT_IO
	}
	return &readHandle{file: f, reader: reader}, caching | fuse.FOPEN_NOFLUSH, 0
}

func wantsWrite(flags uint32) bool {
	return flags&syscall.O_ACCMODE != syscall.O_RDONLY || flags&syscall.O_TRUNC != 0
}

// readHandle is an open file.
type readHandle struct {
	file   *fileInode
	reader node.Reader
	served bool // it counts in file.served
}

var _ interface {
	gofs.FileReader
	gofs.FileReleaser
	gofs.FilePassthroughFder
} = (*readHandle)(nil)

// PassthroughFd lets the kernel read a finished render from the disk cache
// itself. It takes the offer only from a privileged daemon.
func (h *readHandle) PassthroughFd() (int, bool) {
	if backed, ok := h.reader.(interface{ File() *os.File }); ok && h.file.served.Load() == 0 {
		return int(backed.File().Fd()), true
	}
	h.served = true
	h.file.served.Add(1)
	return 0, false
}

func (h *readHandle) Read(kernel context.Context, dest []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	ctx, end := begin(kernel)
	defer end()
	if cached, ok := h.reader.(locator); ok && len(dest) <= maxSplice {
		if file, at, done := cached.Locate(offset, len(dest)); file != nil {
			return splicedRange{fuse.ReadResultFd(file.Fd(), at, len(dest)), file.Fd(), at, done}, 0
		}
	}
	n, err := h.reader.ReadAt(ctx, dest, offset)
	if err != nil {
		// Part of an answer will not do: the kernel takes a short read for the end of the file.
		return nil, h.file.errno(ctx, "read", err)
	}
	// go-fuse sets up a pipe for any other kind of reply, before it finds that there is nothing to splice.
	return fuse.ReadResultVector([][]byte{dest[:n]}), 0
}

// maxSplice leaves room for a reply's header in the largest pipe that any user may have.
const maxSplice = 512 << 10

// locator is a reader that may have a range in one file of the disk cache.
type locator interface {
	Locate(offset int64, size int) (_ *os.File, at int64, done func())
}

// splicedRange is a reply that the kernel copies from a file, which stays open until it has.
type splicedRange struct {
	fuse.ReadResult
	fd   uintptr
	at   int64
	done func()
}

func (r splicedRange) Seekable() (fd uintptr, offset int64, size int) { return r.fd, r.at, r.Size() }
func (r splicedRange) Done()                                          { r.done() }

func (h *readHandle) Release(context.Context) syscall.Errno {
	if h.served {
		h.file.served.Add(-1)
	}
	return h.file.errno(context.Background(), "close", h.reader.Close())
}

// writeHandle is a file that is open for writing.
type writeHandle struct {
	readHandle
	writer      node.Writer
	syncsWrites bool // the kernel follows each write with an fsync
	direct      bool // its writes go past the page cache
}

var _ interface {
	gofs.FileWriter
	gofs.FileFlusher
	gofs.FileAllocater
} = (*writeHandle)(nil)

func newWriteHandle(file *fileInode, writer node.Writer, flags uint32) *writeHandle {
	h := &writeHandle{readHandle: readHandle{file: file, reader: writer}, writer: writer, syncsWrites: flags&(syscall.O_SYNC|syscall.O_DSYNC) != 0}
	// Filling pages that nobody may read costs more than the write itself. A handle that cannot read cannot be mapped.
	// The kernel sends no fsync after a direct write.
	h.direct = flags&syscall.O_ACCMODE == syscall.O_WRONLY && !h.syncsWrites && !file.mayHavePages.Load() && !file.fsys.kernel.cachesAllWrites
	if !h.direct {
		file.mayHavePages.Store(true)
	}
	return h
}

// caching returns the flags of the reply to its open.
func (h *writeHandle) caching() uint32 {
	if h.direct {
		return fuse.FOPEN_KEEP_CACHE | fuse.FOPEN_DIRECT_IO
	}
	return fuse.FOPEN_KEEP_CACHE
}

func separateWriter(handle gofs.FileHandle) (writer node.SeparateWriter, ok bool) {
	if h, isWriter := handle.(*writeHandle); isWriter {
		writer, ok = h.writer.(node.SeparateWriter)
	}
	return writer, ok
}

// truncate takes the handle that asks, if the kernel names one.
func truncate(ctx context.Context, file node.MutableFile, handle gofs.FileHandle, size int64) error {
	if writer, ok := separateWriter(handle); ok {
		return writer.Truncate(ctx, size)
	}
	return file.Truncate(ctx, size)
}

func (h *writeHandle) Write(kernel context.Context, data []byte, offset int64) (uint32, syscall.Errno) {
	ctx, end := begin(kernel)
	defer end()
	err := h.writer.WriteAt(ctx, data, offset)
	// Some kernels keep a reader's pages across a direct write. This one holds no page's lock, so it cannot deadlock.
	if h.direct && h.file.mayHavePages.Load() {
		_ = h.file.NotifyContent(offset, int64(len(data))) // it fails only if the kernel no longer has the inode
	}
	if err != nil {
		return 0, h.file.errno(ctx, "write", err)
	}
	return uint32(len(data)), 0
}

// Allocate reserves nothing, so a later write can still find staging full. The
// kernel holds the file's lock, so no write comes between the size and the truncate.
func (h *writeHandle) Allocate(kernel context.Context, offset, length uint64, mode uint32) syscall.Errno {
	const keepSize = 1 // FALLOC_FL_KEEP_SIZE
	ctx, end := begin(kernel)
	defer end()
	var err error
	switch file, size := h.file.node().(node.MutableFile), int64(offset+length); {
	case mode&^keepSize != 0:
		err = refusal.Errorf(syscall.ENOTSUP, "fallocate can only grow a file; to clear a range, write zeros to it")
	case mode != keepSize && size > file.Attr().Size:
		err = truncate(ctx, file, h, size)
	}
	return h.file.errno(ctx, "allocate", err)
}

// Flush cannot be interrupted: nobody repeats a close.
func (h *writeHandle) Flush(context.Context) syscall.Errno {
	ctx := context.Background()
	return h.file.errno(ctx, "close", h.writer.Flush(ctx))
}
