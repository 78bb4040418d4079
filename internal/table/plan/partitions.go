package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/spec"
)

// Partition is one readable partition directory and the totals of its files.
// NULL and blank values share one.
type Partition struct {
	Dirs         []string
	Spec         map[string]string // readable values, unescaped
	Files, Bytes int64
	Records      int64     // in all files, so old versions and deleted rows count
	LastFileTime time.Time // zero if unknown
	TotalBuckets int       // as of the last file; -1 without fixed buckets
	Done         bool      // as the catalog has marked it; only CatalogPartitions knows
}

func (p *Partition) add(files, bytes, records int64, created time.Time) {
	p.Files, p.Bytes, p.Records = p.Files+files, p.Bytes+bytes, p.Records+records
	if created.After(p.LastFileTime) {
		p.LastFileTime = created
	}
}

// Partitions returns, sorted by Dirs, the partitions that have live files, lie
// under q.Partition and pass what q.Filter says of the partition keys. A table
// without partition keys has one, with no Dirs, once it has a file.
func (v *View) Partitions(ctx context.Context, q Query) ([]Partition, error) {
	sel, possible := v.selection(q)
	if !possible {
		return nil, nil
	}
	// A walk asks for every leaf, and each is a binary search in each manifest
	// that may hold it, so keeping those answers would only crowd the cache.
	if len(sel.dirs) > 0 && len(sel.dirs) == len(sel.fields) {
		if err := v.Table.Authorize(ctx); err != nil {
			return nil, err
		}
		if found, listed := v.alreadyListed(sel); listed {
			return found, nil
		}
		return v.listPartitions(ctx, sel)
	}
	return cached(ctx, v, sel.listingName(len(sel.dirs)), func(ctx context.Context) ([]Partition, int64, error) {
		partitions, err := v.listPartitions(ctx, sel)
		return partitions, int64(1+len(partitions)) * int64(440+64*len(sel.fields)), err
	})
}

// listingName is the cache's name for the partitions under the first levels of sel.dirs.
func (sel selection) listingName(levels int) string {
	name := fmt.Sprintf("partitions:%q", sel.dirs[:levels])
	if sel.filter != nil {
		name += sel.filter.String()
	}
	return name
}

// alreadyListed answers for a leaf from a cached listing above it. find visits a
// large directory in no useful order, and the manifests may not all fit in memory.
func (v *View) alreadyListed(sel selection) (found []Partition, listed bool) {
	for levels := range sel.dirs {
		if all, listed := cache.Peek[[]Partition](v.Table.Files().Cache(), v.cacheKey(sel.listingName(levels))); listed {
			if i, live := slices.BinarySearchFunc(all, sel.dirs, func(p Partition, dirs []string) int { return slices.Compare(p.Dirs, dirs) }); live {
				found = all[i : i+1 : i+1]
			}
			return found, true
		}
	}
	return nil, false
}

func (v *View) listPartitions(ctx context.Context, sel selection) ([]Partition, error) {
	found, err := v.fromBranches(ctx, sel, func(_ *View, entries []*manifest.Entry) ([]*manifest.Entry, error) { return entries, nil })
	if err != nil {
		return nil, err
	}
	partitions := make([]Partition, len(found))
	for i, p := range found {
		partitions[i] = Partition{Dirs: p.dirs, Spec: v.Layout.Values(p.dirs)}
		for _, e := range p.entries {
			partitions[i].add(1, e.File.Size, e.File.RowCount, e.File.CreationTime)
			partitions[i].TotalBuckets = e.TotalBuckets
		}
	}
	return joinNamesakes(partitions), nil
}

// joinNamesakes adds up sorted partitions that have the same directory.
func joinNamesakes(partitions []Partition) []Partition {
	joined := partitions[:0]
	for _, p := range partitions {
		if last := len(joined) - 1; last >= 0 && slices.Equal(joined[last].Dirs, p.Dirs) {
			joined[last].add(p.Files, p.Bytes, p.Records, p.LastFileTime)
		} else {
			joined = append(joined, p)
		}
	}
	return slices.Clip(joined)
}

// branchPartition is a partition and the branch that supplies it.
type branchPartition struct {
	partitionFiles
	branch *View
}

// fromBranches returns the selected partitions in order, each from the first
// branch in which keep leaves it a file.
func (v *View) fromBranches(ctx context.Context, sel selection,
	keep func(*View, []*manifest.Entry) ([]*manifest.Entry, error),
) ([]branchPartition, error) {
	if err := v.checkOtherBranch(); err != nil {
		return nil, err
	}
	var found []branchPartition
	for _, branch := range v.branches() {
		partitions, err := branch.liveFiles(ctx, branch.respell(sel))
		if err != nil {
			return nil, err
		}
		for _, p := range partitions {
			if p.entries, err = keep(branch, p.entries); err != nil {
				return nil, err
			}
			if branch != v {
				if p.dirs, err = v.Layout.Dirs(p.row); err != nil {
					return nil, err
				}
			}
			if len(p.entries) > 0 {
				found = append(found, branchPartition{p, branch})
			}
		}
	}
	if v.other == nil {
		return found, nil
	}
	slices.SortStableFunc(found, func(a, b branchPartition) int { return a.compare(b.partitionID) })
	return slices.CompactFunc(found, func(a, b branchPartition) bool { return a.compare(b.partitionID) == 0 }), nil
}

// respell gives a selection this branch's directory names, since branches may
// name their keys and their default partition differently.
func (v *View) respell(sel selection) selection {
	sel.dirs = v.Layout.DirsOf(sel.values, 0)
	return sel
}

// CatalogPartitions is Partitions as the catalog has registered them, with the
// query pushed down, so that it reads no manifest. It is Partitions itself where
// the catalog's answer would not be this view's, or the catalog has none.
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
	if !possible || !v.latest || v.other != nil || len(sel.fields) == 0 || v.Layout.NamedByWallClock() {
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
	return joinNamesakes(partitions), nil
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
