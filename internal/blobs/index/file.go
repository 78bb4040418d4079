package blobindex

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/paimonfs/paimonfs/blob"
	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// File is one value, or one element of an ARRAY or MAP.
type File struct {
	Row *Row

	element      int // -1 for a whole value
	place        int // in the order of its directory; -1 if unknown
	offset, size int64
	external     *external
}

var _ interface {
	node.File
	node.Annotated
} = (*File)(nil)

// Size returns the exact size, unless Err is set.
func (f *File) Size() int64 {
	switch {
	case f.external == nil:
		return f.size
	case f.external.target != nil:
		return f.external.target.Size()
	}
	return max(f.external.descriptor.Length, 0)
}

// Err says why the size is not known: a descriptor or view could not be followed.
func (f *File) Err() error {
	if f.external == nil {
		return nil
	}
	return f.external.err
}

// Version is Row.Version, for an element too.
func (f *File) Version() string {
	if f.element < 0 {
		return f.Row.Version()
	}
	return f.Row.Version() + "#" + strconv.Itoa(f.element)
}

func (f *File) identity() string {
	switch {
	case f.external == nil:
		return f.Version()
	case f.external.target != nil:
		return f.external.target.identity()
	}
	d := f.external.descriptor
	return fmt.Sprintf("%s@%d+%d", d.URI, d.Offset, d.Length)
}

// Attr implements node.Node.
func (f *File) Attr() node.Attr {
	return node.Attr{Size: f.Size(), ModTime: f.Row.ModTime(), Identity: f.identity()}
}

// Xattrs implements node.Annotated.
func (f *File) Xattrs(ctx context.Context) (map[string][]byte, error) { return f.Row.Xattrs(ctx) }

// Node returns f or, if its size is not known, a node.Deferred that tries again.
func (f *File) Node() node.Node {
	if f.Err() != nil {
		return unresolved{f}
	}
	return f
}

type unresolved struct{ file *File }

func (u unresolved) Attr() node.Attr {
	attr := u.file.Attr()
	attr.Size = 0
	return attr
}

func (u unresolved) Wait(ctx context.Context) (node.File, error) {
	again := *u.file
	if again.external = again.Row.ix.follow(ctx, again.external.stored, 0); again.Err() != nil {
		return nil, again.Err()
	}
	return &again, nil
}

// Open implements node.File.
func (f *File) Open(ctx context.Context) (node.Reader, error) {
	r, err := f.open(ctx)
	if err != nil {
		return nil, err
	}
	f.prefetchNext(ctx)
	return r, nil
}

func (f *File) open(ctx context.Context) (*reader, error) {
	ix := f.Row.ix
	switch e := f.external; {
	case f.Err() != nil:
		return nil, f.Err()
	case e != nil && e.target != nil:
		return e.target.open(ctx)
	case e != nil:
		file, err := ix.openDescriptor(ctx, e.descriptor)
		return nilOnError(&reader{file: file, offset: e.descriptor.Offset, size: e.descriptor.Length}, err)
	}
	file, err := read.Open(ctx, ix.view, f.Row.cell.file)
	if err != nil {
		return nil, err
	}
	r := &reader{size: f.size}
	r.file, r.offset = file.Value(f.offset, f.size+blob.TrailerSize, f.Row.group.columnBytes)
	if entry := f.Row.cell.file; soleValue(entry) != nil {
		r.checkFooter = func(ctx context.Context) error {
			_, err := ix.footer(ctx, entry)
			return err
		}
	}
	if f.element >= 0 { // a checksum covers only a whole row
		return r, nil
	}
	r.check = &check{name: f.Row.cell.file.File.Name, row: f.Row.ID}
	if f.size > gapAllowance {
		// The kernel keeps the pages that one reader was given, and the next asks only for the rest.
		fresh, key := r.check, "blobindex/check/"+ix.cacheID+"/"+f.Version()
		r.check, err = cache.Load(ctx, ix.cache(), key, func(context.Context) (*check, int64, error) { return fresh, 300, nil })
		if err != nil {
			return nil, err
		}
		r.check.restartIfVerified()
	}
	return r, nil
}

// Stream reads the file from start to end.
func (f *File) Stream(ctx context.Context) (io.ReadCloser, error) {
	r, err := f.open(ctx)
	if err != nil {
		return nil, err
	}
	return &stream{ctx: ctx, reader: r}, nil
}

type stream struct {
	*reader
	ctx  context.Context
	next int64
}

func (s *stream) Read(p []byte) (int, error) {
	if s.next >= s.size {
		return 0, io.EOF
	}
	n, err := s.ReadAt(s.ctx, p, s.next)
	s.next += int64(n)
	return n, err
}

// reader is a range of a stored file.
type reader struct {
	file         *cache.File
	offset, size int64
	check        *check // nil if the range has no checksum
	// checkFooter is set if the range was worked out from the file's size, which cannot show an unknown format.
	checkFooter   func(context.Context) error
	footerChecked atomic.Bool
}

func (r *reader) ReadAt(ctx context.Context, p []byte, offset int64) (int, error) {
	if offset >= r.size || len(p) == 0 {
		return 0, nil
	}
	p = p[:min(int64(len(p)), r.size-offset)]
	var err error
	if r.checkFooter == nil || r.footerChecked.Load() {
		err = r.fill(ctx, p, offset)
	} else {
		err = safe.Both(func() error { return r.fill(ctx, p, offset) }, func() error { return r.checkFooter(ctx) })
		r.footerChecked.Store(err == nil)
	}
	if err == nil && r.check != nil {
		err = r.check.feed(ctx, r, p, offset)
	}
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (r *reader) fill(ctx context.Context, p []byte, offset int64) error {
	n, err := r.file.ReadAt(ctx, p, r.offset+offset)
	switch {
	case n == len(p):
		return nil
	case err == nil || err == io.EOF: //nolint:errorlint // only a bare EOF is the end
		return fmt.Errorf("a value reaches past the end of its file: %w", io.ErrUnexpectedEOF)
	}
	return err
}

func (r *reader) Close() error { return r.file.Close() }

const (
	// gapAllowance is how much more than it was asked for a check may read. It
	// covers reads that come out of order, and pages that the kernel already has.
	gapAllowance = 2 << 20
	maxGap       = 64 << 20
)

// check verifies a value's CRC when its reads add up to all of it.
type check struct {
	name string
	row  int64

	mu          sync.Mutex
	sum         blob.Checksum
	next        int64 // all before it has been summed
	asked, gaps int64
	verified    bool
	corrupt     error
}

// feed sums what a read adds. It reads a small gap before it itself, and so
// need not keep a piece that comes early.
func (c *check) feed(ctx context.Context, r *reader, p []byte, offset int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.verified || c.corrupt != nil {
		return c.corrupt
	}
	c.asked += int64(len(p))
	if gap := offset - c.next; gap > 0 {
		if gap > maxGap || c.gaps+gap > gapAllowance+c.asked {
			return nil
		}
		buffer := make([]byte, min(gap, 1<<20))
		for c.next < offset {
			piece := buffer[:min(int64(len(buffer)), offset-c.next)]
			if err := r.fill(ctx, piece, c.next); err != nil {
				return err
			}
			c.gaps += int64(len(piece))
			c.add(piece)
		}
	}
	if seen := c.next - offset; seen < int64(len(p)) {
		c.add(p[seen:])
	}
	if c.next < r.size {
		return nil
	}
	trailer := make([]byte, blob.TrailerSize)
	if err := r.fill(ctx, trailer, r.size); err != nil {
		return err
	}
	if err := c.sum.Verify(trailer); err != nil {
		c.corrupt = fmt.Errorf("row id %d in blob file %s: %w", c.row, c.name, err)
	}
	c.verified = c.corrupt == nil
	return c.corrupt
}

// restartIfVerified lets a later reader check the bytes that it gets, too.
func (c *check) restartIfVerified() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.verified {
		c.sum, c.next, c.asked, c.gaps, c.verified = blob.Checksum{}, 0, 0, 0, false
	}
}

func (c *check) add(p []byte) {
	c.sum.Write(p) //nolint:errcheck // it never fails
	c.next += int64(len(p))
}
