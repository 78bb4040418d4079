package column

import (
	"errors"
	"io"
)

// ZipPart is a reader of some of a Zip's columns.
type ZipPart struct {
	Rows      Reader
	Positions []int // where its columns go

	pending *Batch // nil if all of it has been given
	given   int    // of its rows
}

// Zip puts the columns of equally long readers side by side. Closing it closes them.
func Zip(parts []ZipPart) Reader {
	r := &zipReader{parts: parts}
	for _, part := range parts {
		r.columns += len(part.Positions)
	}
	return r
}

type zipReader struct {
	parts   []ZipPart
	columns int
}

func (r *zipReader) Next() (*Batch, error) {
	out := &Batch{Len: BatchRows, Columns: make([]*Vector, r.columns)}
	ended := 0
	for i := range r.parts {
		part := &r.parts[i]
		if part.pending == nil {
			batch, err := part.Rows.Next()
			if err == io.EOF { //nolint:errorlint // a wrapped io.EOF is input that ended early
				ended++
				continue
			}
			if err != nil {
				return nil, err
			}
			part.pending, part.given = batch, 0
		}
		out.Len = min(out.Len, part.pending.Len-part.given)
	}
	if ended == len(r.parts) {
		return nil, io.EOF
	}
	if ended > 0 {
		return nil, errors.New("the columns of one row group differ in length")
	}
	for i := range r.parts {
		part := &r.parts[i]
		for c, position := range part.Positions {
			if out.Columns[position] = part.pending.Columns[c]; out.Len < part.pending.Len {
				out.Columns[position] = part.pending.Columns[c].Slice(part.given, part.given+out.Len)
			}
		}
		if part.given += out.Len; part.given == part.pending.Len {
			part.pending = nil
		}
	}
	return out, nil
}

func (r *zipReader) Close() (err error) {
	for _, part := range r.parts {
		err = errors.Join(err, part.Rows.Close())
	}
	return err
}
