package parquet

import (
	"io"

	"github.com/paimonfs/paimonfs/internal/format/selection"
	"github.com/paimonfs/paimonfs/spec"
)

// Select reads fields from some rows of a file.
func Select(r io.ReaderAt, size int64, fields []spec.Field, s selection.Selection) (selection.Reader, error) {
	f, err := OpenFile(r, size)
	if err != nil {
		return nil, err
	}
	return f.Select(fields, s)
}

// Select reads fields from some rows. They are matched by name, also inside ROW.
// One that the file lacks is NULL, or an error if it is NOT NULL. With no fields
// the batches only count rows. Nothing is read before the first batch is asked for.
func (f *File) Select(fields []spec.Field, s selection.Selection) (selection.Reader, error) {
	if err := s.CheckRows(f.rowCount()); err != nil {
		return nil, err
	}
	r, err := f.newReader(fields, s)
	if err != nil {
		return nil, err
	}
	if r.probe, err = f.newProbe(fields, s); err != nil {
		return nil, err
	}
	return r, nil
}

func (f *File) newReader(fields []spec.Field, s selection.Selection) (*reader, error) {
	r := &reader{file: f, selection: s, memory: defaultMemory, fields: make([]*fieldReader, len(fields))}
	byName := f.root.childrenByName()
	for i, field := range fields {
		var b binder
		a, err := b.bindField(byName[field.Name], field, levels{})
		if err != nil {
			return nil, err
		}
		r.fields[i], r.leaves = &fieldReader{assembler: a, leaves: b.leaves}, r.leaves+len(b.leaves)
	}
	for _, c := range r.fields {
		for _, l := range c.leaves {
			l.pages.ahead = lookaheadFor(r.leaves)
		}
	}
	return r, nil
}
