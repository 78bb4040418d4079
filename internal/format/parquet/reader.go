package parquet

import (
	"fmt"
	"io"
	"os"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// batchBytes is about the most memory in a batch of more than one row.
const batchBytes = 4 << 20

// Read reads fields from the row groups from fromGroup up to, but not including,
// toGroup. Fields are matched by name, also inside ROW. One that the file lacks is
// NULL, or an error if it is NOT NULL. With no fields the batches only count rows.
func (f *File) Read(fields []spec.Field, fromGroup, toGroup int) (column.Reader, error) {
	if fromGroup < 0 || fromGroup > toGroup || toGroup > len(f.groups) {
		return nil, fmt.Errorf("row groups %d to %d are not among the file's %d", fromGroup, toGroup, len(f.groups))
	}
	var b binder
	columns, err := b.bindFields(f.root, fields, levels{})
	if err != nil {
		return nil, err
	}
	return &reader{file: f, columns: columns, leaves: b.leaves, nextGroup: fromGroup, endGroup: toGroup}, nil
}

type reader struct {
	file                *File
	columns             []*assembler
	leaves              []*leafReader
	nextGroup, endGroup int
	rowsLeft            int64 // in the group before nextGroup
	err                 error // once set, the answer to every call
}

func (r *reader) Next() (*column.Batch, error) {
	var batch *column.Batch
	if r.err == nil {
		batch, r.err = r.next()
	}
	return batch, r.err
}

func (r *reader) Close() error {
	*r = reader{err: os.ErrClosed}
	return nil
}

func (r *reader) next() (_ *column.Batch, err error) {
	defer recoverInto(&err)
	for r.rowsLeft == 0 {
		if r.nextGroup == r.endGroup {
			return nil, io.EOF
		}
		group := &r.file.groups[r.nextGroup]
		r.nextGroup++
		if r.rowsLeft = group.NumRows; r.rowsLeft > 0 {
			if err := r.eachLeaf(func(l *leafReader) error { return l.open(r.file, group) }); err != nil {
				return nil, err
			}
		}
	}
	rows, err := r.readLeaves()
	if err != nil {
		return nil, err
	}
	batch := &column.Batch{Len: rows, Columns: make([]*column.Vector, len(r.columns))}
	for i, a := range r.columns {
		if batch.Columns[i], err = a.assemble(rows); err != nil {
			return nil, err
		}
	}
	return batch, nil
}

// readLeaves decodes as many rows as every column has room for.
func (r *reader) readLeaves() (rows int, err error) {
	rows = int(min(r.rowsLeft, column.BatchRows))
	budget := max(batchBytes/max(len(r.leaves), 1), 32*column.BatchRows)
	if err := r.eachLeaf(func(l *leafReader) (err error) {
		rows, err = l.rowsWithin(rows, budget)
		return err
	}); err != nil {
		return 0, err
	}
	r.rowsLeft -= int64(rows)
	return rows, r.eachLeaf(func(l *leafReader) error {
		err := l.read(rows)
		if err == nil && r.rowsLeft == 0 && !l.exhausted() {
			return corrupt("the rows end before the values do")
		}
		return err
	})
}

func (r *reader) eachLeaf(do func(*leafReader) error) error {
	for _, l := range r.leaves {
		if err := do(l); err != nil {
			return fmt.Errorf("row group %d, column %s: %w", r.nextGroup-1, l, err)
		}
	}
	return nil
}
