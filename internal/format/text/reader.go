// Package text reads data files in Paimon's csv and json formats into column batches.
//
// Both have one row to a line, perhaps compressed as the file's suffix says. The
// values are those that Java's CsvFileReader and JsonFileReader give, under the same
// table options, when they read all columns.
package text

import (
	"errors"
	"fmt"
	"io"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// A batch ends once its lines, or the slots of its values, take this much.
const batchBytes = 4 << 20

// rowParser turns lines into rows.
type rowParser interface {
	// appendRow appends a line's values to columns, unless the line is not a row.
	appendRow(columns []*column.Vector, line string) (isRow bool, err error)
}

type reader struct {
	format string
	lines  *lines
	parser rowParser
	fields []spec.Field
	err    error
}

func newReader(format, name string, source io.ReaderAt, size int64, lineEnd string, parser rowParser, fields []spec.Field) (*reader, error) {
	r := &reader{format: format, parser: parser, fields: fields}
	plain, err := decompress(name, source, size)
	if err == nil {
		r.lines, err = newLines(plain, lineEnd)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", format, err)
	}
	return r, nil
}

func (r *reader) Next() (*column.Batch, error) {
	if r.err != nil {
		return nil, r.err
	}
	batch := &column.Batch{Columns: make([]*column.Vector, len(r.fields))}
	for i, f := range r.fields {
		batch.Columns[i] = column.New(f.Type, 0)
	}
	for size := 0; batch.Len < column.BatchRows && size < batchBytes; {
		line, err := r.lines.next()
		if err == io.EOF { //nolint:errorlint // lines gives it bare
			r.err = err
			break
		}
		if err != nil {
			r.err = fmt.Errorf("%s: %w", r.format, err)
			return nil, r.err
		}
		isRow, err := r.appendRow(batch, line)
		if err != nil {
			r.err = fmt.Errorf("%s: line %d: %w", r.format, r.lines.number, err)
			return nil, r.err
		}
		if isRow {
			batch.Len, size = batch.Len+1, size+len(line)+8*len(r.fields)
		}
	}
	if batch.Len == 0 {
		return nil, r.err
	}
	return batch, nil
}

func (r *reader) appendRow(batch *column.Batch, line string) (bool, error) {
	isRow, err := r.parser.appendRow(batch.Columns, line)
	if !isRow || err != nil {
		return false, err
	}
	for i, f := range r.fields {
		if f.Type.NotNull && batch.Columns[i].IsNull(batch.Len) {
			return false, fmt.Errorf("column %q is NOT NULL, and its value is missing, null or malformed", f.Name)
		}
	}
	return true, nil
}

func (r *reader) Close() error {
	*r = reader{err: errors.New(r.format + ": the reader is closed")}
	return nil
}
