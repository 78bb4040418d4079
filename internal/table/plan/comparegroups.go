package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/paimonfs/paimonfs/internal/table/manifest"
)

// takeAppendedGroups replaces a partition's ends by the files in which new rows were
// first written, if appends and compactions are all that happened to it.
func (c *comparison) takeAppendedGroups(ctx context.Context, ends *bucketEnds, compacted sum) error {
	removed, added := withoutShared(ends.old, ends.now)
	undone, err := c.reduce(ctx, sum{sideOf(removed, c.old), sideOf(added, c.now)}.less(compacted))
	next := c.before.Snapshot.NextRowID
	if err != nil || next == nil || len(ends.vectors) > 0 || len(undone.minus) > 0 {
		return err
	}
	if ids := undone.plus.rowIDs(); len(undone.plus) == 0 || ids != nil && ids[0].From >= *next {
		ends.old, ends.now = nil, undone.plus.entries()
	}
	return nil
}

// groupStretches compares the groups of a table with data evolution.
func (c *comparison) groupStretches(b bucketEnds) ([]stretch, error) {
	type endGroup struct {
		*Group
		isOld bool
	}
	var groups []endGroup
	for i, files := range [][]*manifest.Entry{b.old, b.now} {
		found, err := c.narrow.groups(b.partitionID, slices.Clone(files))
		if err != nil {
			return nil, err
		}
		for _, g := range found {
			groups = append(groups, endGroup{g, i == 0})
		}
	}
	slices.SortStableFunc(groups, func(a, b endGroup) int { return cmp.Compare(a.FirstRowID, b.FirstRowID) })
	split := func(p *planner, s side) error { return p.addGroups(b.partitionID, s.entries()) }
	var found []stretch
	for len(groups) > 0 {
		n, end, anchor := 0, groups[0].FirstRowID+1, groups[0].Anchor
		var old, now []*manifest.Entry
		for ; n < len(groups) && groups[n].FirstRowID < end; n++ {
			if end = max(end, groups[n].FirstRowID+groups[n].RowCount); groups[n].isOld {
				old = append(old, groups[n].allFiles()...)
			} else {
				now = append(now, groups[n].allFiles()...)
			}
		}
		groups = groups[n:]
		s := stretch{pairing: ByKey, old: sideOf(old, c.old), now: sideOf(now, c.now), split: split}
		if removed, added := withoutShared(old, now); n == 2 && len(removed)+len(added) == 0 && !b.whole {
			if anchor == nil {
				continue
			}
			delta := b.vectors[keyOf(anchor)]
			s.old, s.now = withAnchor(old, only(anchor, delta.deleted)), withAnchor(now, only(anchor, delta.restored))
		}
		if len(s.old)+len(s.now) > 0 {
			found = append(found, s)
		}
	}
	return found, nil
}

func (g *Group) allFiles() []*manifest.Entry {
	files := slices.Concat(g.Files, g.Vectors)
	for _, id := range slices.Sorted(maps.Keys(g.Blobs)) {
		files = append(files, g.Blobs[id]...)
	}
	return files
}

// withAnchor returns a group's files for the rows that are chosen of its anchor, if any are.
func withAnchor(files []*manifest.Entry, anchor side) side {
	if len(anchor) == 0 {
		return nil
	}
	return sideOf(files, deletions{keyOf(anchor[0].entry): anchor[0].deletion})
}
