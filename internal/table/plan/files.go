package plan

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/spec"
)

// parallelManifests is enough to hide an object store's latency.
const parallelManifests = 16

// partitionID tells partitions apart by their bytes, as Java does, and orders
// them by their readable directories.
type partitionID struct {
	row  []byte
	dirs []string
}

func (p partitionID) compare(other partitionID) int {
	return cmp.Or(slices.Compare(p.dirs, other.dirs), bytes.Compare(p.row, other.row))
}

// partitionFiles is one partition's entries, in manifest order.
type partitionFiles struct {
	partitionID
	entries []*manifest.Entry
}

// indexedPartition says where a partition's entries are in one manifest. With
// positions instead of pointers, an index keeps no evicted manifest alive.
type indexedPartition struct {
	partitionID
	positions []int32
}

// selection is a choice of partitions.
type selection struct {
	dirs   []string         // leading readable directories
	values []*column.Vector // what dirs stand for
	fields []spec.Field     // the partition columns, as the filter names them
	filter *filter.Expr     // on fields only
}

// selection returns false if no partition can have the query's directories.
func (v *View) selection(q Query) (selection, bool) {
	values, err := v.Layout.Parse(q.Partition)
	return selection{v.Layout.DirsOf(values, 0), values, v.Layout.Fields, q.Filter.Restrict(v.Schema.PartitionKeys)}, err == nil
}

// Files returns the live files of the view's own branch, by partition and then
// in manifest order. It includes those that a read hides.
func (v *View) Files(ctx context.Context) ([]*manifest.Entry, error) {
	return cached(ctx, v, "files", func(ctx context.Context) ([]*manifest.Entry, int64, error) {
		partitions, err := v.liveFiles(ctx, selection{})
		var files []*manifest.Entry
		for _, p := range partitions {
			files = append(files, p.entries...)
		}
		return slices.Clip(files), int64(1+len(files)) * manifest.EntrySize, err
	})
}

// liveFiles returns the selected partitions that have files in this branch, in order.
func (v *View) liveFiles(ctx context.Context, sel selection) ([]partitionFiles, error) {
	if v.IsFormatTable() {
		return v.listedFiles(sel)
	}
	list, err := v.manifests.List(ctx, v.Snapshot)
	if err != nil {
		return nil, err
	}
	found := make([][]partitionFiles, len(list))
	group, groupCtx := safe.NewGroup(ctx, parallelManifests)
	for i, m := range list {
		if v.mayHold(m, sel) && groupCtx.Err() == nil {
			group.Go(func() (err error) {
				found[i], err = v.entriesUnder(groupCtx, m, sel.dirs)
				return err
			})
		}
	}
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return nil, err
	}
	var partitions []partitionFiles
	at := map[string]int{}
	for _, manifestPartitions := range found {
		for _, p := range manifestPartitions {
			if i, seen := at[string(p.row)]; seen {
				partitions[i].entries = append(partitions[i].entries, p.entries...)
			} else {
				at[string(p.row)], partitions = len(partitions), append(partitions, p)
			}
		}
	}
	for i := range partitions {
		partitions[i].entries = manifest.Live(partitions[i].entries)
	}
	partitions = slices.DeleteFunc(partitions, func(p partitionFiles) bool { return len(p.entries) == 0 })
	slices.SortFunc(partitions, func(a, b partitionFiles) int { return a.compare(b.partitionID) })
	return v.matching(partitions, sel)
}

// matching keeps the partitions whose values pass the selection's filter.
func (v *View) matching(partitions []partitionFiles, sel selection) ([]partitionFiles, error) {
	if sel.filter == nil {
		return partitions, nil
	}
	rows := make([][]byte, len(partitions))
	for i, p := range partitions {
		rows[i] = p.row
	}
	values, err := v.Layout.Decode(rows...)
	if err != nil {
		return nil, err
	}
	var kept []partitionFiles
	for _, i := range sel.filter.Select(sel.fields, &column.Batch{Len: len(rows), Columns: values}) {
		kept = append(kept, partitions[i])
	}
	return kept, nil
}

// mayHold reports whether a manifest's statistics admit a selected partition.
func (v *View) mayHold(m manifest.ListEntry, sel selection) bool {
	statsAt := func(level int) filter.Stats {
		t := sel.fields[level].Type
		return decodeStats(m.PartitionStats, level, len(sel.fields), t, -1, hasExactOrder(t))
	}
	for level, value := range sel.values {
		// The default name also stands for blank text, which has no one value.
		if value.IsNull(0) {
			continue
		}
		s := statsAt(level)
		if s.Min != nil && (column.Compare(value, 0, s.Min, 0) < 0 || column.Compare(value, 0, s.Max, 0) > 0) {
			return false
		}
	}
	return sel.filter == nil || sel.filter.MayMatch(func(name string) (filter.Stats, bool) {
		return statsAt(fieldNamed(sel.fields, name)), true
	})
}

// entriesUnder returns a manifest's entries in the partitions that start with dirs.
func (v *View) entriesUnder(ctx context.Context, m manifest.ListEntry, dirs []string) ([]partitionFiles, error) {
	entries, err := v.manifests.Read(ctx, m)
	if err != nil {
		return nil, err
	}
	key := fmt.Sprintf("plan:partitions of %s:%q:%q:%s", v.manifests.Location(m.Name), v.Schema.PartitionKeys, v.Layout.DefaultName, v.Zone())
	index, err := cache.Load(ctx, v.Table.Files().Cache(), key, func(context.Context) ([]indexedPartition, int64, error) {
		return v.indexPartitions(entries)
	})
	if err != nil {
		return nil, fmt.Errorf("read manifest %s: %w", v.manifests.Location(m.Name), err)
	}
	order := func(i int) int { return slices.Compare(index[i].dirs[:len(dirs)], dirs) }
	var found []partitionFiles
	for i := sort.Search(len(index), func(i int) bool { return order(i) >= 0 }); i < len(index) && order(i) == 0; i++ {
		p := partitionFiles{index[i].partitionID, make([]*manifest.Entry, len(index[i].positions))}
		for j, position := range index[i].positions {
			p.entries[j] = entries[position]
		}
		found = append(found, p)
	}
	return found, nil
}

func (v *View) indexPartitions(entries []*manifest.Entry) ([]indexedPartition, int64, error) {
	var index []indexedPartition
	var rows [][]byte
	at := map[string]int{}
	cost := int64(64 + 4*len(entries))
	for position, e := range entries {
		i, seen := at[string(e.Partition)]
		if !seen {
			i, rows = len(index), append(rows, bytes.Clone(e.Partition))
			at[string(e.Partition)], index = i, append(index, indexedPartition{})
			cost += int64(96 + 3*len(e.Partition))
		}
		index[i].positions = append(index[i].positions, int32(position))
	}
	values, err := v.Layout.Decode(rows...)
	if err != nil {
		return nil, 0, err
	}
	for i := range index {
		index[i].partitionID = partitionID{rows[i], v.Layout.DirsOf(values, i)}
	}
	slices.SortFunc(index, func(a, b indexedPartition) int { return a.compare(b.partitionID) })
	return index, cost, nil
}

// byBucket splits a partition's entries by bucket, keeping their order within each.
func byBucket(entries []*manifest.Entry) [][]*manifest.Entry {
	entries = slices.Clone(entries)
	slices.SortStableFunc(entries, func(a, b *manifest.Entry) int { return cmp.Compare(a.Bucket, b.Bucket) })
	var buckets [][]*manifest.Entry
	for len(entries) > 0 {
		n := 1
		for n < len(entries) && entries[n].Bucket == entries[0].Bucket {
			n++
		}
		buckets, entries = append(buckets, entries[:n:n]), entries[n:]
	}
	return buckets
}
