package read

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format"
	"github.com/paimonfs/paimonfs/internal/format/parquet"
	"github.com/paimonfs/paimonfs/internal/table/plan"
)

// fileReader reads the rows from position to end, and no other number of them.
type fileReader struct {
	plan.Source
	file          *cache.File
	location      string
	rows          column.Reader
	constants     []*column.Vector
	position, end int64
}

// openFile reads a share of a file, without its deleted rows.
func openFile(ctx context.Context, s plan.Source, part plan.Share) (column.Reader, error) {
	deleted, err := loadDeleted(ctx, s.Branch, s.Deletion)
	if err != nil {
		return nil, err
	}
	r := &fileReader{Source: s, end: s.Entry.File.RowCount}
	if r.file, r.location, err = openData(ctx, s.Branch, s.Entry); err != nil {
		return nil, err
	}
	if err := r.start(ctx, part); err != nil {
		r.file.Close()
		return nil, r.failure(err)
	}
	return withoutDeleted(r, deleted, r.position), nil
}

func (r *fileReader) start(ctx context.Context, part plan.Share) (err error) {
	defer recoverInto(&err)
	if r.constants, err = constantsOf(r.Mapping, r.Entry.Partition); err != nil {
		return err
	}
	if part == plan.WholeFile {
		r.rows, err = format.Open(r.Entry.File.Name, r.file.ReaderAt(ctx), r.file.Size(), r.Mapping.Stored, r.Mapping.Options)
		return err
	}
	file, err := parquet.OpenFile(r.file.ReaderAt(ctx), r.file.Size())
	if err != nil {
		return err
	}
	shareRows := r.Entry.File.RowCount/part.Count + 1
	var from, to int
	var total int64
	r.end = 0
	for group, rows := range file.RowGroups() {
		owner := total / shareRows
		if total += rows; owner < part.Index {
			from, r.position = group+1, total
		}
		if owner <= part.Index {
			to, r.end = group+1, total
		}
	}
	if total != r.Entry.File.RowCount {
		return r.miscount(total)
	}
	r.rows, err = file.Read(r.Mapping.Stored, from, to)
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
	in, err := r.rows.Next()
	switch {
	case isEnd(err) && r.position == r.end:
		return nil, nil
	case isEnd(err):
		return nil, r.miscount(r.position)
	case err != nil:
		return nil, err
	case r.position+int64(in.Len) > r.end:
		return nil, fmt.Errorf("it has more rows than the %d that its manifest entry says", r.Entry.File.RowCount)
	}
	r.position += int64(in.Len)
	return applyMapping(r.Mapping, in, r.constants, &r.Entry.File, r.position-int64(in.Len))
}

func (r *fileReader) Close() error { return errors.Join(r.rows.Close(), r.file.Close()) }

func (r *fileReader) miscount(rows int64) error {
	return fmt.Errorf("it has %d rows where its manifest entry says %d", rows, r.Entry.File.RowCount)
}

// failure names the file. It hides an io.EOF, which would pass for the end of the rows.
func (r *fileReader) failure(err error) error {
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("%s: %w", err.Error(), io.ErrUnexpectedEOF)
	}
	return fmt.Errorf("read %s: %w", r.location, err)
}

func recoverInto(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("it is malformed: %v", cause)
	}
}
