// Package orc reads Apache ORC files into column batches.
//
// A file is a run of stripes and a footer. In a stripe, each node of the type
// tree is a column with a few streams: which entries are NULL, the values, their
// lengths. Streams are cut into compressed chunks, and most are run-length
// encoded. The reader opens only the streams of the wanted columns and moves
// through them together, so it holds a chunk of each, and a stripe's
// dictionaries, never a whole stripe.
//
// The row index has, for every 10,000 rows or so, the place in each stream and the
// statistics of each column. Those row groups and whole stripes can be skipped.
//
// Each batch is first measured, by looking ahead at lengths, and then read. So a
// batch of large rows is cut down, and a row past the limit refused, before any
// memory is taken for it.
package orc

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format/selection"
	"github.com/paimonfs/paimonfs/spec"
)

// Limits, past which a file is refused.
const (
	maxDepth           = 100
	maxColumns         = 1 << 17 // nodes of the type tree
	maxStripes         = 1 << 20
	maxFooterBytes     = 64 << 20
	maxRowBytes        = 256 << 20
	maxDictionaryBytes = 512 << 20
)

// batchBytes is the most that a batch of several rows takes.
const batchBytes = 4 << 20

// Fields returns the file's own schema. Every field is nullable, and its ID is
// its ORC column number.
func Fields(r io.ReaderAt, size int64) ([]spec.Field, error) {
	f, err := openFile(r, size)
	if err != nil {
		return nil, fmt.Errorf("orc: %w", err)
	}
	return f.root.dataType().Fields, nil
}

// Open reads the given fields, which are matched by name, also inside a ROW. One
// that the file lacks is NULL, or an error if it is NOT NULL.
func Open(r io.ReaderAt, size int64, fields []spec.Field) (column.Reader, error) {
	return Select(r, size, fields, time.UTC, selection.All)
}

// span is the rows from one position to before another.
type span struct{ from, to int64 }

type reader struct {
	file   *file
	root   *columnReader
	chosen selection.Selection
	tested map[int]*columnReader // by field; nil if nothing is skipped by statistics
	stats  [][]byte              // of each stripe; nil until they are needed

	stripe      int
	stripeStart int64   // its position in the file
	opened      *stripe // nil until it is needed
	spans       []span  // what is still wanted of it, by positions in it
	next        int64   // the position in it that the streams are at; -1 before they are opened

	position  int64
	batchRows int // what the next batch tries
	err       error
}

// Position implements selection.Reader.
func (r *reader) Position() int64 { return r.position }

func (r *reader) Next() (*column.Batch, error) {
	for r.err == nil && len(r.spans) == 0 {
		if r.stripe >= 0 {
			r.stripeStart += r.file.stripes[r.stripe].rows
		}
		if r.stripe++; r.stripe == len(r.file.stripes) || r.stripeStart >= r.chosen.To {
			r.err = io.EOF
		} else {
			r.opened, r.next = nil, -1
			r.fail(r.chooseSpans())
		}
	}
	if r.err != nil {
		return nil, r.err
	}
	batch, err := r.readWanted()
	r.fail(err)
	return batch, r.err
}

func (r *reader) fail(err error) {
	if err != nil {
		r.err = fmt.Errorf("orc: stripe %d: %w", r.stripe, err)
	}
}

func (r *reader) openStripe() (_ *stripe, err error) {
	if r.opened == nil {
		r.opened, err = r.file.openStripe(r.file.stripes[r.stripe])
	}
	return r.opened, err
}

func (r *reader) readWanted() (*column.Batch, error) {
	wanted := &r.spans[0]
	if r.next != wanted.from {
		if err := r.moveTo(*wanted); err != nil {
			return nil, err
		}
	}
	batch, err := r.readBatch(wanted.to)
	if r.position, wanted.from = r.stripeStart+wanted.from, r.next; wanted.from == wanted.to {
		r.spans = r.spans[1:]
	}
	return batch, err
}

// readBatch reads some of the rows before a position in the stripe.
func (r *reader) readBatch(end int64) (*column.Batch, error) {
	n, err := r.rowsThatFit(end - r.next)
	if err != nil {
		return nil, err
	}
	rows, err := r.root.read(n, nil)
	if err != nil {
		return nil, err
	}
	if rows.Nulls != nil {
		return nil, errors.New("a whole row is null")
	}
	r.next += int64(n)
	return &column.Batch{Len: n, Columns: rows.Children}, nil
}

func (r *reader) rowsThatFit(rowsLeft int64) (int, error) {
	for n := int(min(rowsLeft, int64(r.batchRows))); n > 0; n /= 2 {
		budget := int64(batchBytes)
		if n == 1 {
			budget = maxRowBytes
		}
		left, err := r.root.measure(n, budget-int64(n)*r.root.slotSize)
		if err != nil {
			return 0, err
		}
		if left >= 0 {
			if int64(n) < rowsLeft {
				r.batchRows = min(2*n, column.BatchRows)
			}
			return n, nil
		}
	}
	return 0, fmt.Errorf("a row passes the limit of %d MiB", maxRowBytes>>20)
}

func (r *reader) Close() error {
	*r = reader{err: errors.New("orc: the reader is closed")}
	return nil
}
