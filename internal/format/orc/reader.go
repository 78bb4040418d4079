// Package orc reads Apache ORC files into column batches.
//
// A file is a run of stripes and a footer. In a stripe, each node of the type
// tree is a column with a few streams: which entries are NULL, the values, their
// lengths. Streams are cut into compressed chunks, and most are run-length
// encoded. The reader opens only the streams of the wanted columns and moves
// through them together, so it holds a chunk of each, and a stripe's
// dictionaries, never a whole stripe.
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
const batchBytes = 8 << 20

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
	return OpenShifted(r, size, fields, time.UTC)
}

// OpenShifted is Open for a table with orc.timestamp-ltz.legacy.type, whose JVM
// is in zone. Paimon's FieldWriterFactory then takes the zone's offset off each
// instant. Writers that are not Java store true instants, so theirs are left alone.
func OpenShifted(r io.ReaderAt, size int64, fields []spec.Field, zone *time.Location) (column.Reader, error) {
	f, err := openFile(r, size)
	if err != nil {
		return nil, fmt.Errorf("orc: %w", err)
	}
	if f.writer == javaWriter {
		f.instantShift = newZone(zone)
	}
	root, err := newColumnReader(f.root, &spec.DataType{Kind: spec.Row, Fields: fields})
	if err != nil {
		return nil, fmt.Errorf("orc: %w", err)
	}
	return &reader{file: f, root: root, stripe: -1, batchRows: column.BatchRows}, nil
}

type reader struct {
	file      *file
	root      *columnReader
	stripe    int
	rowsLeft  int64 // in the stripe
	batchRows int   // what the next batch tries
	err       error
}

func (r *reader) Next() (*column.Batch, error) {
	for r.err == nil && r.rowsLeft == 0 {
		if r.stripe++; r.stripe == len(r.file.stripes) {
			r.err = io.EOF
		} else {
			r.fail(r.startStripe(r.file.stripes[r.stripe]))
		}
	}
	if r.err != nil {
		return nil, r.err
	}
	batch, err := r.readBatch()
	r.fail(err)
	return batch, r.err
}

func (r *reader) fail(err error) {
	if err != nil {
		r.err = fmt.Errorf("orc: stripe %d: %w", r.stripe, err)
	}
}

func (r *reader) startStripe(info stripeInfo) error {
	r.rowsLeft = info.rows
	if info.rows == 0 || len(r.root.wanted.Fields) == 0 {
		return nil
	}
	s, err := r.file.openStripe(info)
	if err != nil {
		return err
	}
	if err := r.root.start(s); err != nil {
		return err
	}
	return s.fetchSmall()
}

func (r *reader) readBatch() (*column.Batch, error) {
	n, err := r.rowsThatFit()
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
	r.rowsLeft -= int64(n)
	return &column.Batch{Len: n, Columns: rows.Children}, nil
}

func (r *reader) rowsThatFit() (int, error) {
	for n := int(min(r.rowsLeft, int64(r.batchRows))); n > 0; n /= 2 {
		budget := int64(batchBytes)
		if n == 1 {
			budget = maxRowBytes
		}
		left, err := r.root.measure(n, budget-int64(n)*r.root.slotSize)
		if err != nil {
			return 0, err
		}
		if left >= 0 {
			if int64(n) < r.rowsLeft {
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
