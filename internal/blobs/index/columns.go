package blobindex

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
)

// readGroup gives visit every row of a group, deleted ones too, until it returns false.
func (ix *Index) readGroup(ctx context.Context, g *group, columns []string, visit func(*column.Batch) (bool, error)) error {
	splits := []column.Split{func(ctx context.Context) (column.Reader, error) { return read.Group(ctx, ix.view, g.source, columns) }}
	switch {
	case g.source == nil:
		rows, err := read.Rows(ctx, ix.view, plan.Query{Columns: append([]string{}, columns...), Partition: g.dirs})
		if err != nil {
			return err
		}
		splits = rows.Splits
	case len(columns) == 0:
		_, err := visit(&column.Batch{Len: int(g.source.RowCount)})
		return err
	case g.source.RowCount == 1:
		row, err := ix.rowFromStats(ctx, g, columns)
		if row != nil {
			_, err = visit(row)
		}
		if row != nil || err != nil {
			return err
		}
	}
	var count int64
	for _, split := range splits {
		reader, err := split(ctx)
		if err != nil {
			return err
		}
		more := true
		for more && err == nil {
			var batch *column.Batch
			if batch, err = reader.Next(); err == nil {
				count += int64(batch.Len)
				more, err = visit(batch)
			}
		}
		reader.Close()
		if err != io.EOF { //nolint:errorlint // a wrapped EOF is a file that ends early
			return err
		}
	}
	if g.source != nil && count != g.source.RowCount {
		return fmt.Errorf("the data files of row id %d have %d rows, and their manifest says %d", g.first, count, g.source.RowCount)
	}
	return nil
}

// rowFromStats returns the only row of a group if the bounds of each column meet, or else nil.
func (ix *Index) rowFromStats(ctx context.Context, g *group, columns []string) (*column.Batch, error) {
	row := &column.Batch{Len: 1}
	for _, name := range columns {
		field, found := ix.Schema.Field(name)
		if !found {
			return nil, nil
		}
		stats, err := ix.view.GroupStats(ctx, g.source, field)
		if err != nil || stats.Nulls != 0 || stats.Min == nil || column.Compare(stats.Min, 0, stats.Max, 0) != 0 {
			return nil, err
		}
		row.Columns = append(row.Columns, stats.Min)
	}
	return row, nil
}

func (ix *Index) columnsKey(g *group, columns []string, from, n int) string {
	return fmt.Sprintf("%s/%d+%d", ix.contentKey("columns", g, columns...), from, n)
}

// loadColumns returns up to n rows of a group's columns, from a position.
func (ix *Index) loadColumns(ctx context.Context, g *group, columns []string, from, n int) ([]*column.Vector, error) {
	return cache.Load(ctx, ix.cache(), ix.columnsKey(g, columns, from, n), func(ctx context.Context) ([]*column.Vector, int64, error) {
		vectors := make([]*column.Vector, len(columns))
		for i, name := range columns {
			field, _ := ix.Schema.Field(name)
			vectors[i] = column.New(field.Type, 0)
		}
		// With a primary key, only the order of rows ties these values to their names.
		var names *chunk
		read := slices.Clone(columns)
		var keyAt []int
		if ix.keyed() {
			var err error
			if names, err = ix.loadChunk(ctx, g); err != nil {
				return nil, 0, err
			}
			for _, name := range ix.keyColumns() {
				if !slices.Contains(read, name) {
					read = append(read, name)
				}
				keyAt = append(keyAt, slices.Index(read, name))
			}
		}
		position := 0
		err := ix.readGroup(ctx, g, read, func(b *column.Batch) (bool, error) {
			key := make([]*column.Vector, len(keyAt))
			for k, at := range keyAt {
				key[k] = b.Columns[at]
			}
			for i := max(from-position, 0); i < b.Len && position+i-from < n; i++ {
				if names != nil && (position+i >= len(names.ids) || names.ids[position+i] != keyID(key, i)) {
					return false, errRowOrder
				}
				for c, v := range vectors {
					v.AppendFrom(b.Columns[c], i)
				}
			}
			position += b.Len
			return position-from < n, nil
		})
		if err == nil && names != nil && position-from < n && position != len(names.ids) {
			err = errRowOrder
		}
		return vectors, vectorsCost(vectors), err
	})
}

var errRowOrder = errors.New("two reads of one snapshot gave different rows")

func vectorsCost(vectors []*column.Vector) (cost int64) {
	for _, v := range vectors {
		cost += int64(300+cap(v.Nulls)+cap(v.Data)+4*cap(v.Nanos)+8*(cap(v.Ints)+cap(v.Highs)+cap(v.Floats)+cap(v.Offsets))) + vectorsCost(v.Children)
	}
	return cost
}
