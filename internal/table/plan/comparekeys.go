package plan

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// unshared returns the rows of a bucket's files that only one end has.
func (c *comparison) unshared(b bucketEnds) (old, now side) {
	if b.whole {
		return sideOf(b.old, c.old), sideOf(b.now, c.now)
	}
	removed, added := withoutShared(b.old, b.now)
	old, now = sideOf(removed, c.old), sideOf(added, c.now)
	shared, _ := withoutShared(b.now, added)
	for _, e := range shared {
		delta := b.vectors[keyOf(e)]
		old, now = append(old, only(e, delta.deleted)...), append(now, only(e, delta.restored)...)
	}
	return old, now
}

// keyStretches compares a bucket of a primary-key table.
func (c *comparison) keyStretches(b bucketEnds) ([]stretch, error) {
	k := c.narrow.keyed
	old, now := c.unshared(b)
	// Where each key is in one record, a file that both ends have holds no change.
	disjoint := k.disjoint(b.old) && k.disjoint(b.now)
	switch clustered := options.PKClusteringOverride.Of(c.after.Schema); {
	case len(old)+len(now) == 0:
		return nil, nil
	case clustered && disjoint:
		return []stretch{{pairing: ByUnsortedKey, old: old, now: now, split: asTheyStand}}, nil
	case clustered || len(b.old) == 0 || len(b.now) == 0:
		split := func(p *planner, s side) error { return p.keyed.addBucket(s.entries()) }
		return []stretch{{pairing: ByUnsortedKey, old: sideOf(b.old, c.old), now: sideOf(b.now, c.now), split: split}}, nil
	}
	// The filter on keys may choose among the ranges, but not among the files of one.
	changed := map[string]bool{}
	for _, f := range slices.Concat(old, now) {
		changed[f.entry.File.Name] = k.mayMatch(k.keyFilter, f.entry)
	}
	if !disjoint {
		old, now = sideOf(b.old, c.old), sideOf(b.now, c.now)
	}
	var ranges []keyRange
	files := map[*manifest.Entry]endFile{}
	for i, f := range slices.Concat(old, now) {
		entry := new(*f.entry) // tells apart the two ends' uses of one file
		r, err := k.rangeOf(entry)
		if err != nil {
			return nil, fmt.Errorf("the keys of %s: %w", entry.File.Name, err)
		}
		ranges, files[entry] = append(ranges, r), endFile{f, r, i < len(old), changed[entry.File.Name]}
	}
	slices.SortStableFunc(ranges, func(a, b keyRange) int { return inFixedOrder(a.entry, b.entry) })
	var found []stretch
	for _, section := range sections(ranges) {
		overlapping := make([]endFile, len(section))
		for i, r := range section {
			overlapping[i] = files[r.entry]
		}
		if slices.ContainsFunc(overlapping, func(f endFile) bool { return f.changed }) {
			found = append(found, k.sectionStretches(section, overlapping)...)
		}
	}
	return found, nil
}

// endFile is a file of a primary-key table at one end.
type endFile struct {
	fileRows
	keys           keyRange
	isOld, changed bool
}

// sectionStretches cuts files that overlap down to the key ranges that changed, each of a part's size at most.
func (k *keyedPlan) sectionStretches(section []keyRange, files []endFile) (found []stretch) {
	first := section[0]
	cut, ranges := rangeColumn(section, k.keys), []KeyRange{{}}
	if cut >= 0 {
		ranges = changedRanges(files, cut)
	}
	if cutter := k.cutKeys(section); cutter != nil && cutter.column == cut {
		ranges = intersect(ranges, cutter.ranges())
	}
	for _, keys := range ranges {
		s := stretch{pairing: ByKey, split: keyRangeSplitter(keys, cut), at: first.position()}
		for _, f := range files {
			switch {
			case cut >= 0 && !keys.overlaps(f.keys.bounds(cut)):
			case f.isOld:
				s.old = append(s.old, f.fileRows)
			default:
				s.now = append(s.now, f.fileRows)
			}
		}
		if cut >= 0 {
			s.at = inBucket(first.entry.Bucket).keys(first.low[:cut]).from(keys.From, first.low[cut]).file(first.entry)
		}
		found = append(found, s)
	}
	return found
}

func (r keyRange) bounds(cut int) (low, high []byte) {
	return column.SortBytes(r.low[cut], 0), column.SortBytes(r.high[cut], 0)
}

// rangeColumn returns the first key column that has more than one value in a
// section, or -1 if its files cannot be read by a KeyRange of that column.
func rangeColumn(section []keyRange, keys []spec.Field) int {
	low := section[0].low
	high := slices.MaxFunc(section, func(a, b keyRange) int { return column.CompareRows(a.high, 0, b.high, 0) }).high
	for i, key := range keys {
		if column.Compare(low[i], 0, high[i], 0) == 0 {
			continue
		}
		if low[i].IsNull(0) || !hasExactOrder(key.Type) || column.LayoutOf(key.Type) == column.Instant && key.Type.Precision > 6 {
			break
		}
		return i
	}
	return -1
}

// changedRanges covers the changed ones of some files, which are sorted by their lowest key.
// It joins the ranges that a file connects, so that each file is read once.
func changedRanges(files []endFile, cut int) (ranges []KeyRange) {
	var reach []byte // the highest value of the files that start before the last range ends
	passed := 0
	for _, f := range files {
		if !f.changed {
			continue
		}
		low, high := f.keys.bounds(cut)
		if ranges == nil || bytes.Compare(reach, low) < 0 {
			ranges = append(ranges, KeyRange{From: low})
		}
		last := &ranges[len(ranges)-1]
		if end := append(slices.Clone(high), 0); bytes.Compare(last.To, end) < 0 {
			last.To = end
		}
		for ; passed < len(files); passed++ {
			low, high := files[passed].keys.bounds(cut)
			if bytes.Compare(low, last.To) >= 0 {
				break
			}
			if bytes.Compare(reach, high) < 0 {
				reach = high
			}
		}
	}
	return ranges
}

// intersect cuts ranges that have both bounds by others. Both lists are ascending.
func intersect(ranges, cuts []KeyRange) (pieces []KeyRange) {
	for _, r := range ranges {
		for _, cut := range cuts {
			piece := r
			if bytes.Compare(cut.From, r.From) > 0 {
				piece.From = cut.From
			}
			if cut.To != nil && bytes.Compare(cut.To, r.To) < 0 {
				piece.To = cut.To
			}
			if bytes.Compare(piece.From, piece.To) < 0 {
				pieces = append(pieces, piece)
			}
		}
	}
	return pieces
}

// keyRangeSplitter gives the rows in a range of the key column cut, in key order. If cut is -1, it gives all.
func keyRangeSplitter(keys KeyRange, cut int) splitter {
	return func(p *planner, s side) (err error) {
		ranges := make([]keyRange, len(s))
		for i, f := range s {
			if ranges[i], err = p.keyed.rangeOf(f.entry); err != nil {
				return err
			}
		}
		for _, section := range sections(ranges) {
			at, files := place{position: section[0].position()}, make([]keyedFile, len(section))
			for i, r := range section {
				files[i].keyRange = r
				text := p.textOf(r.entry.File.RowCount, r.entry)
				if cut >= 0 {
					low, high := r.bounds(cut)
					files[i].keys, files[i].cut = keys.within(low, high), cut
					text = max(keySpan{low: low, high: high, bytes: float64(text)}.bytesIn(keys), p.partBytes/filesPerPart)
				}
				at.bytes += text
			}
			if first := files[0]; first.keys != nil && first.keys.From != nil {
				at.position = inBucket(first.entry.Bucket).keys(first.low[:cut]).from(keys.From, first.low[cut]).file(first.entry)
			}
			if err := p.keyed.addOverlap(files, at); err != nil {
				return err
			}
		}
		return nil
	}
}
