package plan

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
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
	if v.IsFormatTable() {
		return v.folderPartitions(ctx, sel)
	}
	// The answer for a single partition is not cached. It costs only a binary search
	// in each manifest, and a walk of the tree would fill the cache with such answers.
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
	return sumSameDirs(partitions), nil
}

// sumSameDirs adds up sorted partitions that have the same directory.
func sumSameDirs(partitions []Partition) []Partition {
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
