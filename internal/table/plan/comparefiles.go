package plan

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/table/deletion"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
)

// partitionDelta is how one partition's metadata differs between two snapshots.
type partitionDelta struct {
	partitionID
	removed, added []*manifest.Entry // a file that moved to another level is in both

	// vectors are the files that both snapshots have, with other rows deleted.
	vectors map[fileKey]vectorDelta
}

// vectorDelta is how two deletion vectors of one file differ.
type vectorDelta struct{ deleted, restored *deletion.Vector }

func keyOf(e *manifest.Entry) fileKey { return fileKey{string(e.Partition), e.File.Name, e.Bucket} }

// differing returns the selected partitions whose files or deletion vectors differ, in order.
func (c *comparison) differing(ctx context.Context, before, after *View, sel selection) ([]*partitionDelta, error) {
	found, err := fileDeltas(ctx, before, after, sel)
	if err == nil {
		err = c.addVectorDeltas(ctx, found, before, after, sel)
	}
	if err != nil {
		return nil, err
	}
	var candidates []partitionFiles
	for _, d := range found {
		candidates = append(candidates, partitionFiles{partitionID: d.partitionID})
	}
	if candidates, err = after.matching(candidates, sel); err != nil {
		return nil, err
	}
	deltas := make([]*partitionDelta, len(candidates))
	for i, p := range candidates {
		deltas[i] = found[string(p.row)]
	}
	slices.SortFunc(deltas, func(a, b *partitionDelta) int { return a.compare(b.partitionID) })
	return deltas, nil
}

// fileDeltas reads only the manifests that one of the snapshots lacks: the entries of the others cancel out.
func fileDeltas(ctx context.Context, before, after *View, sel selection) (map[string]*partitionDelta, error) {
	var lists [2][]manifest.ListEntry
	for i, v := range []*View{before, after} {
		var err error
		if lists[i], err = v.manifests.List(ctx, v.Snapshot); err != nil {
			return nil, err
		}
	}
	signs := map[string]int{}
	for i, sign := range []int{-1, 1} {
		for _, m := range lists[i] {
			signs[m.Name] += sign
		}
	}
	unshared := slices.DeleteFunc(slices.Concat(lists[:]...), func(m manifest.ListEntry) bool {
		return signs[m.Name] == 0 || !after.mayHold(m, sel)
	})
	manifests := make([][]partitionFiles, len(unshared))
	if err := inParallel(ctx, len(unshared), func(ctx context.Context, i int) (err error) {
		manifests[i], err = after.entriesUnder(ctx, unshared[i], sel.dirs)
		return err
	}); err != nil {
		return nil, err
	}

	type fileAtLevel struct {
		fileKey
		level int
	}
	type tally struct {
		partition partitionID
		entry     *manifest.Entry
		net       int
	}
	var tallies []*tally
	byFile := map[fileAtLevel]*tally{}
	for i, partitions := range manifests {
		for _, p := range partitions {
			for _, e := range p.entries {
				key, sign := fileAtLevel{keyOf(e), e.File.Level}, cmp.Compare(signs[unshared[i].Name], 0)
				if byFile[key] == nil {
					byFile[key] = &tally{partition: p.partitionID, entry: e}
					tallies = append(tallies, byFile[key])
				}
				if e.Kind == manifest.Delete {
					byFile[key].net -= sign
				} else {
					byFile[key].entry, byFile[key].net = e, byFile[key].net+sign
				}
			}
		}
	}
	found := map[string]*partitionDelta{}
	for _, t := range tallies {
		if t.net != 0 {
			d := deltaOf(found, t.partition)
			d.added = append(d.added, slices.Repeat([]*manifest.Entry{t.entry}, max(t.net, 0))...)
			d.removed = append(d.removed, slices.Repeat([]*manifest.Entry{t.entry}, max(-t.net, 0))...)
		}
	}
	return found, nil
}

func deltaOf(found map[string]*partitionDelta, p partitionID) *partitionDelta {
	if found[string(p.row)] == nil {
		found[string(p.row)] = &partitionDelta{partitionID: p, vectors: map[fileKey]vectorDelta{}}
	}
	return found[string(p.row)]
}

// addVectorDeltas compares the deletion vectors that are stored in other places. A
// writer copies the untouched vectors of an index file, so only their positions tell.
func (c *comparison) addVectorDeltas(ctx context.Context, found map[string]*partitionDelta, before, after *View, sel selection) error {
	if before.Snapshot == nil || after.Snapshot == nil || before.Snapshot.IndexManifest == after.Snapshot.IndexManifest {
		return nil
	}
	old, err := before.deletions(ctx)
	if err != nil {
		return err
	}
	now, err := after.deletions(ctx)
	if err != nil {
		return err
	}
	moved := map[fileKey]bool{}
	for _, vectors := range []deletions{old, now} {
		for key := range vectors {
			if !samePlace(old[key], now[key]) {
				moved[key] = true
			}
		}
	}
	// A file that came or went is read whole. One that changed its level is still at both ends.
	for _, d := range found {
		removed, added := withoutShared(d.removed, d.added)
		for _, e := range slices.Concat(removed, added) {
			delete(moved, keyOf(e))
		}
	}
	keys := slices.Collect(maps.Keys(moved))
	partitions, deltas := make([]partitionID, len(keys)), make([]vectorDelta, len(keys))
	if err := inParallel(ctx, len(keys), func(ctx context.Context, i int) error {
		row := []byte(keys[i].partition)
		values, err := after.Layout.Decode(row)
		if err != nil {
			return err
		}
		if partitions[i] = (partitionID{row, after.Layout.DirsOf(values, 0)}); !slices.Equal(partitions[i].dirs[:len(sel.dirs)], sel.dirs) {
			return nil
		}
		deltas[i], err = c.compareVectors(ctx, old[keys[i]], now[keys[i]])
		return err
	}); err != nil {
		return err
	}
	for i, delta := range deltas {
		if delta.deleted.Cardinality()+delta.restored.Cardinality() > 0 {
			deltaOf(found, partitions[i]).vectors[keys[i]] = delta
		}
	}
	return nil
}

func samePlace(a, b *Deletion) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Index.Name == b.Index.Name && a.Range.Offset == b.Range.Offset
}

func (c *comparison) compareVectors(ctx context.Context, old, now *Deletion) (vectorDelta, error) {
	if samePlace(old, now) {
		return vectorDelta{}, nil
	}
	was, err := c.Deleted(ctx, c.after, old)
	if err != nil {
		return vectorDelta{}, err
	}
	is, err := c.Deleted(ctx, c.after, now)
	if err != nil {
		return vectorDelta{}, err
	}
	return vectorDelta{deleted: is.Minus(was), restored: was.Minus(is)}, nil
}

// withoutShared drops the files that both lists have, at any level.
func withoutShared(a, b []*manifest.Entry) (onlyA, onlyB []*manifest.Entry) {
	minus := func(files, others []*manifest.Entry) (left []*manifest.Entry) {
		counts := map[fileKey]int{}
		for _, e := range others {
			counts[keyOf(e)]++
		}
		for _, e := range files {
			if counts[keyOf(e)]--; counts[keyOf(e)] < 0 {
				left = append(left, e)
			}
		}
		return left
	}
	return minus(a, b), minus(b, a)
}

// liveIn returns all live files of some partitions, by partition row.
func (v *View) liveIn(ctx context.Context, deltas []*partitionDelta, sel selection) (map[string][]*manifest.Entry, error) {
	// Each selection looks at every manifest's statistics, so for many partitions one is cheaper.
	const maxSelections = 32
	selections := []selection{sel}
	if len(deltas) <= maxSelections {
		selections = nil
		for _, d := range deltas {
			one, possible := v.selection(Query{Partition: d.dirs})
			if !possible || !slices.Equal(one.dirs, d.dirs) {
				one = sel
			}
			selections = append(selections, one)
		}
	}
	live := map[string][]*manifest.Entry{}
	for _, one := range selections {
		partitions, err := v.liveFiles(ctx, one)
		if err != nil {
			return nil, err
		}
		for _, p := range partitions {
			if _, wanted := slices.BinarySearchFunc(deltas, p.partitionID, (*partitionDelta).compare); wanted {
				live[string(p.row)] = p.entries
			}
		}
	}
	return live, nil
}

// inFixedOrder sorts files by what they are, since their order in the manifests changes when those are merged.
func inFixedOrder(a, b *manifest.Entry) int {
	return bytes.Compare(appendPosition(a), appendPosition(b))
}

func inParallel(ctx context.Context, n int, do func(context.Context, int) error) error {
	group, groupCtx := safe.NewGroup(ctx, parallelManifests)
	for i := 0; i < n && groupCtx.Err() == nil; i++ {
		group.Go(func() error { return do(groupCtx, i) })
	}
	return cmp.Or(group.Wait(), ctx.Err())
}
