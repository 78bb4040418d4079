package changes

import (
	"context"
	"io"

	"github.com/paimonfs/paimonfs/internal/data/column"
)

// isEnd reports whether a reader has given all its rows.
func isEnd(err error) bool {
	return err == io.EOF //nolint:errorlint // a wrapped io.EOF is input that ended early
}

// chainReader reads splits in turn, with one open at a time.
type chainReader struct {
	ctx     context.Context
	splits  []column.Split
	current column.Reader
}

func (r *chainReader) Next() (*column.Batch, error) {
	for {
		if err := r.ctx.Err(); err != nil {
			return nil, err
		}
		if r.current == nil {
			if len(r.splits) == 0 {
				return nil, io.EOF
			}
			current, err := r.splits[0](r.ctx)
			if err != nil {
				return nil, err
			}
			r.current, r.splits = current, r.splits[1:]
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

// each gives use every batch of a reader, and closes it.
func each(r column.Reader, use func(*column.Batch) error) error {
	defer r.Close()
	for {
		batch, err := r.Next()
		if isEnd(err) {
			return nil
		}
		if err == nil {
			err = use(batch)
		}
		if err != nil {
			return err
		}
	}
}
