package create

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/paimonfs/paimonfs/internal/app/put"
	"github.com/paimonfs/paimonfs/internal/base/scratch"
	"github.com/paimonfs/paimonfs/internal/rows/dialect"
	"github.com/paimonfs/paimonfs/internal/rows/infer"
	"github.com/paimonfs/paimonfs/internal/rows/load"
	"github.com/paimonfs/paimonfs/spec"
)

// File is an input that can be read more than once.
type File struct {
	*put.Input
	dialect dialect.Dialect
	data    interface {
		io.ReaderAt
		io.Closer
	}
}

// Open first copies a pipe or a URI to a temporary file.
func Open(ctx context.Context, input *put.Input, d dialect.Dialect) (*File, error) {
	if input.Path != "" {
		data, err := os.Open(input.Path)
		if err != nil {
			return nil, err
		}
		return &File{input.From(data, input.Size), d, data}, nil
	}
	data, err := scratch.Create(ctx)
	if err != nil {
		return nil, err
	}
	size, err := input.CopyTo(ctx, func(p []byte, offset int64) error {
		_, err := data.WriteAt(p, offset)
		return err
	})
	if err != nil {
		return nil, errors.Join(err, data.Close())
	}
	return &File{input.From(data, size), d, data}, nil
}

// Close frees the temporary file, if there is one.
func (f *File) Close() error { return f.data.Close() }

// Infer returns a schema with nothing but columns that hold all of the file.
func (f *File) Infer(ctx context.Context) (*spec.Schema, error) {
	fields, err := infer.Fields(ctx, f.data, f.Size, f.Format, f.dialect)
	return &spec.Schema{Fields: fields}, err
}

// Rows counts the rows.
func (f *File) Rows(ctx context.Context, schema *spec.Schema) (rows int64, _ error) {
	r, err := load.Open(ctx, f.data, f.Size, load.Options{Format: f.Format, Dialect: f.dialect, Fields: schema.Fields})
	if err != nil {
		return 0, err
	}
	defer r.Close()
	for {
		batch, err := r.Next()
		if err == io.EOF { //nolint:errorlint // a wrapped one is a failure
			return rows, nil
		} else if err != nil {
			return 0, err
		}
		rows += int64(batch.Len)
	}
}
