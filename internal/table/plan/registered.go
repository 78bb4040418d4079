package plan

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// CatalogPartitions is Partitions as the catalog has registered them, with the
// query pushed down, so that it reads no manifest. It falls back to Partitions if
// the catalog registers none, or cannot answer for this snapshot and branch.
func (v *View) CatalogPartitions(ctx context.Context, q Query) ([]Partition, error) {
	return v.catalogPartitions(ctx, q, v.Table.Partitions)
}

// HasPartitions reports whether CatalogPartitions would find any, asking the catalog for as few as it can.
func (v *View) HasPartitions(ctx context.Context, q Query) (bool, error) {
	// A filter's whole answer is what a listing will want next, and is cached for it.
	if q.Filter == nil {
		some, err := v.catalogPartitions(ctx, q, func(ctx context.Context, prefix []string, _ *spec.Predicate) ([]catalog.Partition, error) {
			return v.Table.SomePartitions(ctx, prefix)
		})
		if err != nil || len(some) > 0 {
			return len(some) > 0, err
		}
	}
	all, err := v.CatalogPartitions(ctx, q)
	return len(all) > 0, err
}

func (v *View) catalogPartitions(ctx context.Context, q Query,
	ask func(context.Context, []string, *spec.Predicate) ([]catalog.Partition, error),
) ([]Partition, error) {
	sel, possible := v.selection(q)
	if !possible || !v.latest || v.IsFormatTable() || v.other != nil || len(sel.fields) == 0 || v.Layout.NamedByWallClock() {
		return v.Partitions(ctx, q)
	}
	if err := v.Table.Authorize(ctx); err != nil {
		return nil, err
	}
	prefix, predicate := sel.filter.Pushdown(sel.fields)
	if named := v.catalogPrefix(sel); len(named) > len(prefix) {
		prefix = named
	}
	registered, err := ask(ctx, prefix, predicate)
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return nil, err
	}
	// A server that keeps no partitions gives an empty list.
	values, understood := v.registeredValues(registered)
	if len(registered) == 0 || !understood {
		return v.Partitions(ctx, q)
	}
	var partitions []Partition
	for _, i := range sel.filter.Select(sel.fields, &column.Batch{Len: len(registered), Columns: values}) {
		dirs, r := v.Layout.DirsOf(values, i), registered[i]
		if !slices.Equal(dirs[:len(sel.dirs)], sel.dirs) {
			continue
		}
		p := Partition{
			Dirs: dirs, Spec: v.Layout.Values(dirs),
			Files: r.FileCount, Bytes: r.FileSizeInBytes, Records: r.RecordCount, TotalBuckets: r.TotalBuckets, Done: r.Done,
		}
		if r.LastFileCreationTime > 0 {
			p.LastFileTime = time.UnixMilli(r.LastFileCreationTime).UTC()
		}
		partitions = append(partitions, p)
	}
	slices.SortFunc(partitions, func(a, b Partition) int { return slices.Compare(a.Dirs, b.Dirs) })
	return sumSameDirs(partitions), nil
}

// catalogPrefix returns the leading selected values that every writer spells alike.
func (v *View) catalogPrefix(sel selection) []string {
	var prefix []string
	for _, value := range sel.values {
		text, err := v.Layout.JavaValue(value)
		if kind := value.Type.Kind; err != nil || !isInteger(kind) && kind != spec.VarChar && kind != spec.Char {
			break
		}
		prefix = append(prefix, text)
	}
	return prefix
}

func (v *View) registeredValues(registered []catalog.Partition) (values []*column.Vector, understood bool) {
	for level, f := range v.Layout.Fields {
		values = append(values, column.New(f.Type, len(registered)))
		for _, r := range registered {
			text, present := r.Spec[f.Name]
			value, parsed := v.Layout.ParseValue(level, text)
			if !present || !parsed {
				return nil, false
			}
			values[level].AppendFrom(value, 0)
		}
	}
	return values, true
}
