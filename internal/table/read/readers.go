package read

import (
	"context"
	"errors"
	"io"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format/bounded"
	"github.com/paimonfs/paimonfs/internal/format/selection"
	"github.com/paimonfs/paimonfs/internal/table/plan"
)

// isEnd reports whether a reader has given all its rows.
func isEnd(err error) bool {
	return err == io.EOF //nolint:errorlint // a wrapped io.EOF is input that ended early
}

// cutReader gives batches of at most some rows.
type cutReader struct {
	selection.Reader
	rows     int
	whole    *column.Batch
	from, to int // the rows of it that were given last
}

func (r *cutReader) Next() (_ *column.Batch, err error) {
	if r.whole == nil || r.to == r.whole.Len {
		if r.whole, err = r.Reader.Next(); err != nil {
			return nil, err
		}
		r.to = 0
	}
	r.from, r.to = r.to, min(r.to+r.rows, r.whole.Len)
	return r.whole.Slice(r.from, r.to), nil
}

func (r *cutReader) Position() int64 { return r.Reader.Position() + int64(r.from) }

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

// groupReader is a reader that owns the group of its files.
type groupReader struct {
	column.Reader
	files *bounded.Group
}

func (r groupReader) Close() error { return errors.Join(r.Reader.Close(), r.files.Close()) }
