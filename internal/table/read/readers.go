package read

import (
	"context"
	"errors"
	"io"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/plan"
)

// isEnd reports whether a reader has given all its rows.
func isEnd(err error) bool {
	return err == io.EOF //nolint:errorlint // a wrapped io.EOF is input that ended early
}

// mapReader changes each batch, and skips those that become empty.
type mapReader struct {
	column.Reader
	change func(*column.Batch) (*column.Batch, error)
}

func (r *mapReader) Next() (*column.Batch, error) {
	for {
		batch, err := r.Reader.Next()
		if err == nil {
			batch, err = r.change(batch)
		}
		if err != nil {
			return nil, err
		}
		if batch.Len > 0 {
			return batch, nil
		}
	}
}

// chainReader reads whole files in turn, with one open at a time.
type chainReader struct {
	ctx     context.Context
	sources []plan.Source
	current column.Reader
}

func (r *chainReader) Next() (*column.Batch, error) {
	for {
		if r.current == nil {
			if len(r.sources) == 0 {
				return nil, io.EOF
			}
			current, err := openFile(r.ctx, r.sources[0])
			if err != nil {
				return nil, err
			}
			r.current, r.sources = current, r.sources[1:]
		}
		batch, err := r.current.Next()
		if !isEnd(err) {
			return batch, err
		}
		if err := r.Close(); err != nil {
			return nil, err
		}
	}
}

func (r *chainReader) Close() error {
	if r.current == nil {
		return nil
	}
	err := r.current.Close()
	r.current = nil
	return err
}

// zipReader puts the columns of equally long readers side by side.
type zipReader struct {
	parts   []zipPart
	columns int
}

type zipPart struct {
	rows      column.Reader
	positions []int         // where its columns go
	pending   *column.Batch // read but not yet given; nil if none
}

func (r *zipReader) Next() (*column.Batch, error) {
	out := &column.Batch{Len: column.BatchRows, Columns: make([]*column.Vector, r.columns)}
	ended := 0
	for i := range r.parts {
		part := &r.parts[i]
		if part.pending == nil {
			batch, err := part.rows.Next()
			if isEnd(err) {
				ended++
				continue
			}
			if err != nil {
				return nil, err
			}
			part.pending = batch
		}
		out.Len = min(out.Len, part.pending.Len)
	}
	if ended == len(r.parts) {
		return nil, io.EOF
	}
	if ended > 0 {
		return nil, errors.New("the files of one row group differ in length")
	}
	for i := range r.parts {
		part := &r.parts[i]
		for c, position := range part.positions {
			out.Columns[position] = part.pending.Columns[c].Slice(0, out.Len)
		}
		if part.pending = part.pending.Slice(out.Len, part.pending.Len); part.pending.Len == 0 {
			part.pending = nil
		}
	}
	return out, nil
}

func (r *zipReader) Close() (err error) {
	for _, part := range r.parts {
		err = errors.Join(err, part.rows.Close())
	}
	return err
}
