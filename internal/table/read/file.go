package read

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format"
	"github.com/paimonfs/paimonfs/internal/format/bounded"
	"github.com/paimonfs/paimonfs/internal/format/selection"
	"github.com/paimonfs/paimonfs/internal/table/deletion"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/spec"
)

// fileReader reads the rows of a source.
type fileReader struct {
	plan.Source
	file      *cache.File
	location  string
	rows      selection.Reader
	constants []*column.Vector
	deleted   *deletion.Vector
	pastKeys  bool
}

// openFile reads a source, without its deleted rows.
func openFile(ctx context.Context, s plan.Source) (_ column.Reader, err error) {
	r := &fileReader{Source: s}
	if r.deleted, err = loadDeleted(ctx, s.Branch, s.Deletion); err != nil {
		return nil, err
	}
	if r.file, r.location, err = openData(ctx, s.Branch, s.Entry); err != nil {
		return nil, err
	}
	if err := r.start(ctx); err != nil {
		r.file.Close()
		return nil, r.failure(err)
	}
	return r, nil
}

func (r *fileReader) start(ctx context.Context) (err error) {
	defer recoverInto(&err)
	if r.constants, err = constantsOf(r.Mapping, r.Entry.Partition); err != nil {
		return err
	}
	open := func(fields []spec.Field, s selection.Selection) (selection.Reader, error) {
		return format.Open(r.Entry.File.Name, r.file.ReaderAt(ctx), r.file.Size(), fields, s, r.Mapping.Options)
	}
	r.rows, err = bounded.Open(ctx, open, r.Mapping.Stored, r.Selection())
	if rows := rowsWithConstants(r.constants); err == nil && rows < column.BatchRows {
		r.rows = &cutReader{Reader: r.rows, rows: rows}
	}
	return err
}

func (r *fileReader) Next() (*column.Batch, error) {
	batch, err := r.next()
	if err != nil {
		return nil, r.failure(err)
	}
	if batch == nil {
		return nil, io.EOF
	}
	return batch, nil
}

// next returns no batch and no error at the end.
func (r *fileReader) next() (_ *column.Batch, err error) {
	defer recoverInto(&err)
	for !r.pastKeys {
		in, err := r.rows.Next()
		if isEnd(err) {
			break
		} else if err != nil {
			return nil, err
		}
		batch, err := applyMapping(r.Mapping, in, r.constants, &r.Entry.File, r.rows.Position())
		if err != nil {
			return nil, err
		}
		if kept, someDeleted := r.deleted.Survivors(r.rows.Position(), batch.Len); someDeleted {
			batch = batch.Take(kept)
		}
		if r.Keys != nil {
			var more bool
			batch, more = r.Keys.Trim(batch)
			r.pastKeys = !more
		}
		if batch.Len > 0 {
			return batch, nil
		}
	}
	return nil, nil
}

func (r *fileReader) Close() error { return errors.Join(r.rows.Close(), r.file.Close()) }

// failure names the file. It hides an io.EOF, which would pass for the end of the rows.
func (r *fileReader) failure(err error) error {
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("%s: %w", err.Error(), io.ErrUnexpectedEOF)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the data file %s is missing, as it is once its snapshot has expired: %w", r.location, fs.ErrNotExist)
	}
	return fmt.Errorf("read %s: %w", r.location, err)
}

func recoverInto(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("it is malformed: %v", cause)
	}
}
