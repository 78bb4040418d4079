package blobindex

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
)

// Where returns an index of the rows that pass a condition, or of all rows if it is nil. Each
// file has the path that it has among all rows, since those still decide who wins a clash.
func (ix *Index) Where(condition *filter.Expr) *Index {
	narrowed := *ix
	narrowed.filter = condition
	return &narrowed
}

// selectionKey names something that is made from the rows that pass the filter.
func (ix *Index) selectionKey(kind string, parts ...string) string {
	return digest(kind, append(parts, ix.cacheID, ix.view.Key(), ix.filter.String())...)
}

// selection returns the rows of a partition directory that pass the filter and have
// a value, by their places in the order of names. It is nil if there is no filter.
func (ix *Index) selection(ctx context.Context, p *part) (*roaring.Bitmap, error) {
	if ix.filter == nil {
		return nil, nil
	}
	return cache.Load(ctx, ix.cache(), ix.selectionKey("selection", p.prefix), func(ctx context.Context) (*roaring.Bitmap, int64, error) {
		selected := roaring.New()
		err := ix.scan(ctx, p.groups[0].dirs, nil, func(_ *part, at int, _ []*column.Vector, _ int) { selected.AddInt(at) })
		return selected, 100 + int64(selected.GetSizeInBytes()), err
	})
}

func (ix *Index) haveSelected(ctx context.Context, parts []*part) (bool, error) {
	for _, p := range parts {
		if selected, err := ix.selection(ctx, p); err != nil || !selected.IsEmpty() {
			return err == nil, err
		}
	}
	return false, nil
}

// selects reports whether any of some rows passes the filter and has a value. Without a filter it is true.
func (r *resolver) selects(rows span) bool {
	return r.selected == nil || r.selected.IntersectsWithInterval(uint64(rows.from), uint64(rows.to))
}

// rowVisitor is given a row's partition directory and its place in the order of names. Its values are at i.
type rowVisitor func(p *part, at int, values []*column.Vector, i int)

// scan visits the rows below some partition directories that pass the filter and
// have a value, with some of their columns. The calls come one at a time, in no fixed order.
func (ix *Index) scan(ctx context.Context, dirs, columns []string, visit rowVisitor) error {
	inputs := ix.locatingColumns()
	wanted := slices.Concat(inputs, columns)
	query := plan.Query{Columns: slices.Compact(slices.Sorted(slices.Values(wanted))), Filter: ix.filter, Partition: dirs}
	rows, err := read.RowsWithPaths(ctx, ix.view, query, Paths)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	return inParallel(ctx, len(rows.Splits), func(ctx context.Context, split int) error {
		reader, err := rows.Splits[split](ctx)
		if err != nil {
			return err
		}
		defer reader.Close()
		paths := &pathReader{ix: ix.Where(nil), ctx: ctx}
		for {
			batch, err := reader.Next()
			if err == io.EOF { //nolint:errorlint // a wrapped EOF is a file that ends early
				return nil
			} else if err != nil {
				return err
			}
			vectors := make([]*column.Vector, len(wanted))
			for c, name := range wanted {
				vectors[c] = batch.Columns[slices.Index(query.Columns, name)]
			}
			locate := paths.locator(&column.Batch{Len: batch.Len, Columns: vectors[:len(inputs)]})
			for i := range batch.Len {
				in, at, err := locate(i)
				if err != nil {
					return err
				}
				if hasValue, err := in.anyValue(ctx, span{at, at + 1}); err != nil {
					return err
				} else if hasValue {
					mu.Lock()
					visit(in.part, at, vectors[len(inputs):], i)
					mu.Unlock()
				}
			}
		}
	})
}
