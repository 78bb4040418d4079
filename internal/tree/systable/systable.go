// Package systable gives Paimon's system tables as rows, with Java's column names.
// Times are in UTC, and values inside text columns are spelled as in data.csv.
package systable

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/spec"
)

// Source plans a table's rows.
type Source = func(context.Context) (*column.Rows, error)

// A definition returns, cheaply, a value that changes whenever the rows do.
type definition func(context.Context, *plan.View) (content any, rows Source, err error)

var definitions = map[string]definition{
	"snapshots": snapshots, "schemas": schemas, "tags": tags, "consumers": consumers, "branches": branches,
	"options": optionRows, "partitions": partitions, "files": files, "manifests": manifests,
}

// Names lists the system tables, sorted.
var Names = slices.Sorted(maps.Keys(definitions))

// Rows returns a system table, and a key that names its content. It reads no
// manifest itself. An unknown name is refusal.ErrNotFound.
func Rows(ctx context.Context, view *plan.View, name string) (key string, rows Source, err error) {
	define, known := definitions[name]
	if !known {
		return "", nil, refusal.ErrNotFound
	}
	content, rows, err := define(ctx, view)
	if err != nil {
		return "", nil, err
	}
	hash := sha256.New()
	fmt.Fprintf(hash, "%s %q %q %q %q", name, view.Table.Info().Location, view.Table.Info().Branch, view.Zone(), content)
	return fmt.Sprintf("%x", hash.Sum(nil)[:16]), rows, nil
}

var (
	text      = column.StringType
	integer   = column.IntType
	long      = column.BigIntType
	boolean   = &spec.DataType{Kind: spec.Boolean}
	timestamp = &spec.DataType{Kind: spec.Timestamp, Precision: 3}
	texts     = &spec.DataType{Kind: spec.Array, Element: text}
)

type columns []struct {
	name string
	kind *spec.DataType
}

// splitRows is how many rows a split makes at once.
const splitRows = 1024

// rowsOf gives a row for each item, made when its split is opened. A nil row is left out.
func rowsOf[T any](c columns, items []T, rowOf func(context.Context, T) ([]any, error)) *column.Rows {
	rows := &column.Rows{}
	for i, col := range c {
		rows.Fields = append(rows.Fields, spec.Field{ID: i, Name: col.name, Type: col.kind})
	}
	for chunk := range slices.Chunk(items, splitRows) {
		rows.Splits = append(rows.Splits, func(ctx context.Context) (column.Reader, error) {
			values, err := inParallel(ctx, chunk, rowOf)
			if err != nil {
				return nil, err
			}
			return &batchReader{batchOf(c, values)}, nil
		})
	}
	return rows
}

// inParallel hides the latency of rows that each take a request.
func inParallel[T any](ctx context.Context, items []T, rowOf func(context.Context, T) ([]any, error)) ([][]any, error) {
	const workers = 16
	rows := make([][]any, len(items))
	group, ctx := safe.NewGroup(ctx, workers)
	for first := range min(workers, len(items)) {
		group.Go(func() (err error) {
			for i := first; i < len(items) && err == nil; i += workers {
				if err = ctx.Err(); err == nil {
					rows[i], err = rowOf(ctx, items[i])
				}
			}
			return err
		})
	}
	return rows, group.Wait()
}

func batchOf(c columns, rows [][]any) *column.Batch {
	rows = slices.DeleteFunc(rows, func(row []any) bool { return row == nil })
	batch := &column.Batch{Len: len(rows)}
	for i, col := range c {
		v := column.New(col.kind, len(rows))
		for _, row := range rows {
			appendValue(v, row[i])
		}
		batch.Columns = append(batch.Columns, v)
	}
	return batch
}

// appendValue takes nil, a nil pointer or slice and the zero time for NULL.
func appendValue(v *column.Vector, value any) {
	before := v.Len
	switch value := value.(type) {
	case string:
		v.AppendString(value)
	case int:
		v.AppendInt(int64(value))
	case int64:
		v.AppendInt(value)
	case bool:
		v.AppendInt(map[bool]int64{true: 1}[value])
	case *int64:
		if value != nil {
			v.AppendInt(*value)
		}
	case time.Time:
		if !value.IsZero() {
			v.AppendInstant(value.UnixMilli(), 0)
		}
	case []string:
		for _, element := range value {
			v.Children[0].AppendString(element)
		}
		if value != nil {
			v.AppendNested()
		}
	}
	if v.Len == before {
		v.AppendNull()
	}
}

func orNull(s string) any {
	if s == "" {
		return nil
	}
	return s
}

type batchReader struct{ batch *column.Batch }

func (r *batchReader) Next() (*column.Batch, error) {
	batch := r.batch
	if r.batch = nil; batch == nil || batch.Len == 0 {
		return nil, io.EOF
	}
	return batch, nil
}

func (r *batchReader) Close() error { return nil }
