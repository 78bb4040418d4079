package cache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"sync/atomic"

	"github.com/paimonfs/paimonfs/internal/base/readhint"
	"github.com/paimonfs/paimonfs/storage"
)

// ErrChanged means that a file no longer has the size or version that it was opened with.
var ErrChanged = errors.New("the file has changed")

// maxWholeFile bounds ReadFile, in bytes.
const maxWholeFile = 256 << 20

// File is one version of a stored file. It is safe for concurrent use, and holds
// no memory or connection of its own.
type File struct {
	files    *Files
	location string
	base     int64 // where it starts in the stored file; 0 unless it is from Value
	size     int64
	version  string
	key      string // names the content
	local    bool

	started, closed atomic.Bool
	packed          atomic.Bool // it is read one value at a time, and the cache can hold them all
}

// Open makes no request. size must be exact. version is that of storage.Info,
// or empty for a file whose name is never used for other content.
func (f *Files) Open(location string, size int64, version string) *File {
	_, local := storage.LocalPath(location)
	key := location + "\x00" + strconv.FormatInt(size, 10) + "\x00" + version
	return &File{files: f, location: location, size: size, version: version, key: key, local: local}
}

// Size returns the size that the file was opened with.
func (f *File) Size() int64 { return f.size }

// Close ends the reads. What was read ahead stays for the next File of this content.
func (f *File) Close() error {
	f.closed.Store(true)
	return nil
}

// ReadAt follows io.ReaderAt, except that a file that turns out shorter than
// its size is an error that does not match io.EOF.
func (f *File) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	switch {
	case f.closed.Load():
		return 0, fmt.Errorf("read %s: %w", f.location, fs.ErrClosed)
	case off < 0 || f.size < 0:
		return 0, fmt.Errorf("read %s: negative offset or size: %w", f.location, fs.ErrInvalid)
	case off >= f.size:
		return 0, io.EOF
	case len(p) == 0:
		return 0, nil
	}
	part := p[:min(int64(len(p)), f.size-off)]
	if err := f.read(ctx, part, off); err != nil {
		return 0, err
	}
	if len(part) < len(p) {
		return len(part), io.EOF
	}
	return len(p), nil
}

func (f *File) read(ctx context.Context, p []byte, off int64) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if f.local { // the kernel caches and reads ahead already
		return f.readStore(ctx, p, off)
	}
	if off == 0 && !f.started.Swap(true) {
		f.files.walkAhead(f.location, func(location string, info storage.Info) {
			if f.version == "" {
				info.Version = ""
			}
			f.files.Open(location, info.Size, info.Version).Prefetch(0, smallFile)
		})
	}
	return f.files.cache.blocks.read(ctx, f, p, off)
}

// ReaderAt binds a context to ReadAt. The result also has the methods Prefetch and WithoutReadAhead.
func (f *File) ReaderAt(ctx context.Context) io.ReaderAt { return readerAt{ctx, f} }

type readerAt struct {
	ctx  context.Context
	file *File
}

func (r readerAt) ReadAt(p []byte, off int64) (int, error) { return r.file.ReadAt(r.ctx, p, off) }

// WithoutReadAhead is for reads that may look sequential, but are known to end soon.
func (r readerAt) WithoutReadAhead() io.ReaderAt {
	return readerAt{readhint.NoReadAhead(r.ctx), r.file}
}

func (r readerAt) Prefetch(off, length int64) { r.file.Prefetch(off, length) }

// Prefetch starts to fetch as much of a range as there is room for. It does not wait.
func (f *File) Prefetch(off, length int64) {
	if !f.local && off >= 0 && off < f.size && length > 0 {
		f.files.cache.blocks.prefetch(f, off, off+min(length, f.size-off))
	}
}

// blockLength is blockSize, except for the last block.
func (f *File) blockLength(index int64) int64 { return min(blockSize, f.size-index*blockSize) }

// readStore fills p from the store itself.
func (f *File) readStore(ctx context.Context, p []byte, off int64) error {
	stream, checked, err := f.open(ctx, off, int64(len(p)))
	if err != nil {
		return err
	}
	defer stream.Close()
	if err := f.fill(stream, p); err != nil || checked {
		return err
	}
	return f.checkStat(ctx)
}

// open streams a range. Unless it reports that the version is checked, the bytes
// count only if checkStat passes after they have been read.
func (f *File) open(ctx context.Context, off, length int64) (stream io.ReadCloser, checked bool, err error) {
	if stream, err = f.files.store.Open(ctx, f.location, f.base+off, length); err != nil || f.version == "" {
		return stream, true, err
	}
	versioned, ok := stream.(storage.Versioned)
	if !ok || versioned.Version() == "" {
		return stream, false, nil
	}
	if versioned.Version() != f.version {
		stream.Close()
		return nil, false, f.changed()
	}
	return stream, true, nil
}

func (f *File) checkStat(ctx context.Context) error {
	info, err := f.files.store.Stat(ctx, f.location)
	if err == nil && (info.Version != f.version || info.Size != f.size) {
		return f.changed()
	}
	return err
}

// changed also forgets the listing that the old version came from.
func (f *File) changed() error {
	if dir, _, ok := splitParent(f.location); ok {
		f.files.Invalidate(dir)
	}
	return fmt.Errorf("read %s: %w since it was opened", f.location, ErrChanged)
}

func (f *File) fill(stream io.Reader, p []byte) error {
	for len(p) > 0 {
		n, err := stream.Read(p)
		p = p[n:]
		switch {
		case err == nil || len(p) == 0:
		case err != io.EOF: //nolint:errorlint // a wrapped EOF is a broken transfer, not the end
			return err
		case f.version != "":
			return f.changed()
		default:
			return fmt.Errorf("read %s: the file is shorter than the %d bytes recorded for it", f.location, f.size)
		}
	}
	return nil
}

// ReadFile returns the whole of a small file, such as a snapshot, and keeps it
// in memory. size and version are as for Open. The slice is shared; do not change it.
func (f *Files) ReadFile(ctx context.Context, location string, size int64, version string) ([]byte, error) {
	file := f.Open(location, size, version)
	if !file.local {
		f.walkAhead(location, func(location string, info storage.Info) {
			if version == "" {
				info.Version = ""
			}
			f.Open(location, info.Size, info.Version).prefetchWhole()
		})
	}
	return file.whole(ctx)
}

func (f *File) wholeKey() string { return "\x00file\x00" + f.key }

func (f *File) whole(ctx context.Context) ([]byte, error) {
	return Load(ctx, f.files.cache, f.wholeKey(), func(ctx context.Context) ([]byte, int64, error) {
		if f.size < 0 || f.size > maxWholeFile {
			return nil, 0, fmt.Errorf("read %s: %d bytes is too large for a metadata file", f.location, f.size)
		}
		data := make([]byte, f.size)
		return data, f.size, f.readStore(ctx, data, 0)
	})
}

// prefetchWhole starts to load a small file, if there is room.
func (f *File) prefetchWhole() {
	c := f.files.cache
	if _, cached := c.values.get(f.wholeKey()); cached || f.size > blockSize || !c.prefetches.TryAcquire(1) {
		return
	}
	c.spawn(func() {
		defer c.prefetches.Release(1)
		_, _ = f.whole(c.lifetime) // whoever needs the file will meet the error
	})
}
