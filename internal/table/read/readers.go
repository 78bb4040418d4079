package read

import (
	"context"
	"errors"
	"io"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format/bounded"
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

// groupReader is a reader that owns the group of its files.
type groupReader struct {
	column.Reader
	files *bounded.Group
}

func (r groupReader) Close() error { return errors.Join(r.Reader.Close(), r.files.Close()) }
