package plan

import (
	"context"
	"slices"

	"github.com/paimonfs/paimonfs/internal/table/manifest"
)

// sum is a multiset of rows, written as some files' rows less some others'.
type sum struct{ minus, plus side }

func (s sum) less(other sum) sum {
	return sum{slices.Concat(s.minus, other.plus), slices.Concat(s.plus, other.minus)}
}

// bytes is what reading it costs.
func (s sum) bytes() (n int64) {
	for _, f := range slices.Concat(s.minus, s.plus) {
		n += f.entry.File.Size
	}
	return n
}

// compareAppends compares a table whose rows are those of its files as they stand.
func (c *comparison) compareAppends(ctx context.Context, deltas []*partitionDelta, sel selection) error {
	withVectors := slices.DeleteFunc(slices.Clone(deltas), func(d *partitionDelta) bool { return len(d.vectors) == 0 })
	live, err := c.after.liveIn(ctx, withVectors, sel)
	if err != nil {
		return err
	}
	compactions, err := c.compactions(ctx, deltas, sel)
	if err != nil {
		return err
	}
	pairing := ByValue
	if len(c.keys) > 0 {
		pairing = ByUnsortedKey
	}
	for _, d := range deltas {
		removed, added := withoutShared(d.removed, d.added)
		kept := slices.DeleteFunc(slices.Clone(live[string(d.row)]), func(e *manifest.Entry) bool {
			_, differs := d.vectors[keyOf(e)]
			return !differs
		})
		direct := sum{sideOf(slices.Concat(removed, kept), c.old), sideOf(slices.Concat(added, kept), c.now)}
		best, err := c.reduce(ctx, direct)
		if err != nil {
			return err
		}
		if compacted, found := compactions[string(d.row)]; found {
			undone, err := c.reduce(ctx, direct.less(compacted))
			if err != nil {
				return err
			}
			if undone.bytes() < best.bytes() {
				best = undone
			}
		}
		if err := c.add(ctx, c.keys, stretch{pairing: pairing, old: best.minus, now: best.plus, split: asTheyStand}); err != nil {
			return err
		}
		c.endPartition(d.partitionID)
	}
	return nil
}

// reduce cancels the rows of each file that is on both sides, and orders the files.
func (c *comparison) reduce(ctx context.Context, s sum) (reduced sum, _ error) {
	waiting := map[fileKey][]int{}
	for i, f := range s.minus {
		waiting[keyOf(f.entry)] = append(waiting[keyOf(f.entry)], i)
	}
	cancelled := make([]bool, len(s.minus))
	for _, f := range s.plus {
		key := keyOf(f.entry)
		if len(waiting[key]) == 0 {
			reduced.plus = append(reduced.plus, f)
			continue
		}
		i := waiting[key][0]
		waiting[key], cancelled[i] = waiting[key][1:], true
		delta, err := c.compareVectors(ctx, s.minus[i].deletion, f.deletion)
		if err != nil {
			return sum{}, err
		}
		reduced.minus, reduced.plus = append(reduced.minus, only(f.entry, delta.deleted)...), append(reduced.plus, only(f.entry, delta.restored)...)
	}
	for i, f := range s.minus {
		if !cancelled[i] {
			reduced.minus = append(reduced.minus, f)
		}
	}
	for _, files := range []side{reduced.minus, reduced.plus} {
		slices.SortStableFunc(files, func(a, b fileRows) int { return inFixedOrder(a.entry, b.entry) })
	}
	return reduced, nil
}

// MostRows returns a number of rows that the source does not exceed.
func (s Source) MostRows() int64 {
	rows := s.Entry.File.RowCount
	if s.Deletion != nil && s.Deletion.Vector != nil {
		rows -= s.Deletion.Vector.Cardinality()
	}
	if s.Rows != nil {
		rows = min(rows, s.Rows.To-s.Rows.From)
	}
	return max(rows, 0)
}
