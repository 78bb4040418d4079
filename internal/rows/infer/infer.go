// Package infer chooses the columns of a new table for the rows of a file.
package infer

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/rows/dialect"
	"github.com/paimonfs/paimonfs/internal/rows/load"
	"github.com/paimonfs/paimonfs/spec"
)

// Fields returns columns into which all of the file loads without loss. They allow NULL, and they and
// their members have ids from 0. It reads the file twice or more. Its errors are those of package load.
func Fields(ctx context.Context, src io.ReaderAt, size int64, format load.Format, d dialect.Dialect) (fields []spec.Field, err error) {
	f := &file{src: src, size: size, format: format, dialect: d}
	switch format.Plain() {
	case load.JSONL:
		fields, err = f.fromJSON(ctx)
	case load.Parquet:
		fields, err = load.Columns(ctx, src, size, format, d)
	default:
		fields, err = f.fromCells(ctx)
	}
	if err == nil {
		err = f.prove(ctx, fields)
	}
	if err != nil {
		return nil, err
	}
	number(fields, 0)
	return fields, nil
}

type file struct {
	src     io.ReaderAt
	size    int64
	format  load.Format
	dialect dialect.Dialect
}

func (f *file) eachBatch(ctx context.Context, fields []spec.Field, visit func(*column.Batch)) error {
	r, err := load.Open(ctx, f.src, f.size, load.Options{Format: f.format, Dialect: f.dialect, Fields: fields})
	if err != nil {
		return err
	}
	defer r.Close()
	for {
		batch, err := r.Next()
		if err == io.EOF { //nolint:errorlint // a wrapped one is a failure
			return nil
		} else if err != nil {
			return err
		}
		visit(batch)
	}
}

func (f *file) fromCells(ctx context.Context) ([]spec.Field, error) {
	fields, err := load.Columns(ctx, f.src, f.size, f.format, f.dialect)
	if err != nil {
		return nil, err
	}
	judge, seen := newJudge(f.dialect), make([]scalars, len(fields))
	if err := f.eachBatch(ctx, fields, func(batch *column.Batch) {
		for c, v := range batch.Columns {
			for i := range v.Len {
				judge.addCell(&seen[c], v.Bytes(i))
			}
		}
	}); err != nil {
		return nil, err
	}
	for c := range fields {
		fields[c].Type = seen[c].dataType()
	}
	return fields, nil
}

// prove loads the file, and makes a STRING of each column that refuses a value.
func (f *file) prove(ctx context.Context, fields []spec.Field) error {
	refusals := map[int]error{}
	for {
		err := f.eachBatch(ctx, fields, func(*column.Batch) {})
		fault, ok := errors.AsType[*load.Error](err)
		if !ok {
			return err
		}
		at := slices.IndexFunc(fields, func(f spec.Field) bool { return f.Name == fault.Column })
		if at < 0 {
			return err
		} else if first, isString := refusals[at]; isString {
			return first
		}
		fields[at].Type, refusals[at] = stringType(), err
	}
}

func stringType() *spec.DataType { return new(*column.StringType) }

// number gives ids from next on, each column's before those of its members, and returns the first that is free.
func number(fields []spec.Field, next int) int {
	var below func(*spec.DataType)
	below = func(t *spec.DataType) {
		if t != nil {
			next = number(t.Fields, next)
			below(t.Element)
			below(t.Key)
			below(t.Value)
		}
	}
	for i := range fields {
		fields[i].ID, next = next, next+1
		below(fields[i].Type)
	}
	return next
}
