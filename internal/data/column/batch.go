package column

import (
	"context"

	"github.com/paimonfs/paimonfs/spec"
)

// BatchRows is the usual most rows in a batch. Readers give fewer when rows are large.
const BatchRows = 4096

// Batch is some rows, as one vector per column. It may have rows but no columns.
type Batch struct {
	Len     int
	Columns []*Vector
}

// Slice returns rows from to to, sharing their memory.
func (b *Batch) Slice(from, to int) *Batch {
	out := &Batch{Len: to - from, Columns: make([]*Vector, len(b.Columns))}
	for i, v := range b.Columns {
		out.Columns[i] = v.Slice(from, to)
	}
	return out
}

// Take returns a copy of the rows at the given positions.
func (b *Batch) Take(positions []int) *Batch {
	out := &Batch{Len: len(positions), Columns: make([]*Vector, len(b.Columns))}
	for i, v := range b.Columns {
		out.Columns[i] = v.Take(positions)
	}
	return out
}

// Project returns the columns at the given positions, sharing their memory.
func (b *Batch) Project(positions []int) *Batch {
	out := &Batch{Len: b.Len, Columns: make([]*Vector, len(positions))}
	for i, position := range positions {
		out.Columns[i] = b.Columns[position]
	}
	return out
}

// Reader streams batches. One goroutine uses it at a time.
type Reader interface {
	// Next returns a batch of at least one row, which stays valid for good, or
	// io.EOF itself after the last. Input that ends early is another error.
	Next() (*Batch, error)
	Close() error
}

// Split opens one independent run of a result's rows. ctx also governs the reads.
type Split func(ctx context.Context) (Reader, error)

// Rows is a result that is planned but not yet read: the rows of its splits, in
// order. Splits may be read at the same time.
type Rows struct {
	Fields []spec.Field
	Splits []Split

	// AtLeast is a number of rows that the result is known to reach, or 0. It
	// lets a consumer with a limit refuse early.
	AtLeast int64
}
