// Package spill keeps column batches in a temporary file, and reads them back.
package spill

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/paimonfs/paimonfs/internal/base/scratch"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

const (
	// pageBytes is the unit in which runs take and give back the file's space.
	pageBytes = 32 << 10

	// maxKeptBuffer is the largest buffer that is used again.
	maxKeptBuffer = 4 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// File holds any number of runs. One goroutine uses it and its runs at a time.
type File struct {
	ctx   context.Context
	file  scratch.File // nil until the first write
	pages int64
	free  []int64

	plain, packed []byte
}

// New returns a file that is made, by scratch.Create, when it is first written. ctx
// also governs its reads and writes. A write that finds no room is a refusal with ENOSPC.
func New(ctx context.Context) *File { return &File{ctx: ctx} }

// Close frees the disk space of all runs.
func (f *File) Close() error {
	if f.file == nil {
		return nil
	}
	file := f.file
	f.file, f.plain, f.packed = nil, nil, nil
	return file.Close()
}

// Run is a queue of batches with the same column types. Next gives each once, in the
// order of writing, and frees its space. It is a column.Reader, and holds no rows in memory.
type Run struct {
	file       *File
	batchBytes int64
	types      []*spec.DataType

	blocks      []block
	pages       []int64
	front, back int // the offsets, from the start of pages, of the next read and write
}

// block is one stored batch.
type block struct {
	rows, bytes int
	sum         uint32
}

// NewRun starts a run whose batches come back with a Size of at most batchBytes, or with one row.
func (f *File) NewRun(batchBytes int64) *Run { return &Run{file: f, batchBytes: batchBytes} }

// Write adds rows. Batches are cut, but not joined. After an error the run can only be closed.
func (r *Run) Write(batch *column.Batch) error {
	if r.types == nil {
		for _, v := range batch.Columns {
			r.types = append(r.types, v.Type)
		}
	}
	for from := 0; from < batch.Len; {
		to := from + batch.RowsWithin(from, r.batchBytes)
		if err := r.writeBlock(batch, from, to); err != nil {
			return err
		}
		from = to
	}
	return nil
}

func (r *Run) writeBlock(batch *column.Batch, from, to int) (err error) {
	f := r.file
	if err := f.ctx.Err(); err != nil {
		return err
	}
	if f.file == nil {
		if f.file, err = scratch.Create(f.ctx); err != nil {
			return err
		}
	}
	defer f.dropLargeBuffers()
	f.plain = f.plain[:0]
	for _, v := range batch.Columns {
		f.plain = appendVector(f.plain, v, from, to)
	}
	if s2.MaxEncodedLen(len(f.plain)) < 0 {
		return fmt.Errorf("a row of %d bytes is too large for a temporary file", len(f.plain))
	}
	f.packed = s2.EncodeSnappy(f.packed[:cap(f.packed)], f.plain)
	for len(r.pages)*pageBytes < r.back+len(f.packed) {
		r.pages = append(r.pages, f.takePage())
	}
	if err := r.transfer(f.file.WriteAt, f.packed, r.back); err != nil {
		return err
	}
	r.back += len(f.packed)
	r.blocks = append(r.blocks, block{to - from, len(f.packed), crc32.Checksum(f.packed, castagnoli)})
	return nil
}

// Next returns io.EOF if the run is empty. It may be written again after that.
func (r *Run) Next() (_ *column.Batch, err error) {
	f := r.file
	if err := f.ctx.Err(); err != nil {
		return nil, err
	}
	if len(r.blocks) == 0 {
		return nil, io.EOF
	}
	defer f.dropLargeBuffers()
	b := r.blocks[0]
	f.packed = slices.Grow(f.packed[:0], b.bytes)[:b.bytes]
	if err := r.transfer(f.file.ReadAt, f.packed, r.front); err != nil {
		return nil, fmt.Errorf("read a temporary file: %s", err.Error()) // not wrapped: an io.EOF would pass for the end
	}
	if crc32.Checksum(f.packed, castagnoli) != b.sum {
		return nil, errors.New("a temporary file fails its checksum")
	}
	if f.plain, err = s2.Decode(f.plain[:cap(f.plain)], f.packed); err != nil {
		return nil, err
	}
	r.blocks, r.front = r.blocks[1:], r.front+b.bytes
	done := r.front / pageBytes
	f.free, r.pages = append(f.free, r.pages[:done]...), r.pages[done:]
	r.front, r.back = r.front-done*pageBytes, r.back-done*pageBytes

	batch, in := &column.Batch{Len: b.rows, Columns: make([]*column.Vector, len(r.types))}, decoder(f.plain)
	for i, t := range r.types {
		batch.Columns[i] = in.vector(t, b.rows)
	}
	return batch, nil
}

// Close drops the rows that are left. It leaves the File open.
func (r *Run) Close() error {
	r.file.free = append(r.file.free, r.pages...)
	r.blocks, r.pages, r.front, r.back = nil, nil, 0, 0
	return nil
}

// transfer reads or writes p at an offset of the run, with one call for pages that are adjacent.
func (r *Run) transfer(do func([]byte, int64) (int, error), p []byte, at int) error {
	for len(p) > 0 {
		first, skip := at/pageBytes, at%pageBytes
		n := pageBytes - skip
		for i := first + 1; n < len(p) && r.pages[i] == r.pages[i-1]+1; i++ {
			n += pageBytes
		}
		n = min(n, len(p))
		if done, err := do(p[:n], r.pages[first]*pageBytes+int64(skip)); done < n {
			return err
		}
		p, at = p[n:], at+n
	}
	return nil
}

func (f *File) takePage() (page int64) {
	if len(f.free) > 0 {
		page, f.free = f.free[0], f.free[1:]
		return page
	}
	f.pages++
	return f.pages - 1
}

func (f *File) dropLargeBuffers() {
	if cap(f.plain) > maxKeptBuffer {
		f.plain, f.packed = nil, nil
	}
}
