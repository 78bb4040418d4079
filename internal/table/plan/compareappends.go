package plan

import (
	"context"
	"errors"
	"slices"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/spec"
)

// fromCompaction is the FileMeta.Source of a file that a compaction wrote.
const fromCompaction = 1

// sum is a multiset of rows, written as some files' rows less some others'.
type sum struct{ minus, plus side }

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
	var compactions map[string]sum
	if slices.ContainsFunc(deltas, func(d *partitionDelta) bool { return len(d.removed) > 0 }) {
		if compactions, err = c.compactions(ctx, sel); err != nil {
			return err
		}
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
		// A compaction adds no rows, so taking it away leaves the same difference, often in fewer files.
		if compacted, found := compactions[string(d.row)]; found {
			undone, err := c.reduce(ctx, sum{slices.Concat(direct.minus, compacted.plus), slices.Concat(direct.plus, compacted.minus)})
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

// compactions returns, by partition row, what the compactions between the two ends
// replaced, and with what. It is empty once a snapshot from the first end on has expired.
func (c *comparison) compactions(ctx context.Context, sel selection) (map[string]sum, error) {
	if c.before.Snapshot == nil || c.after.Snapshot == nil || c.after.Snapshot.ID <= c.before.Snapshot.ID {
		return nil, nil
	}
	// The oldest expires first. While it exists, the count below is one of files that exist.
	first := c.before.Snapshot.ID
	_, err := c.after.Table.Snapshot(ctx, first)
	var snapshots []*spec.Snapshot
	if err == nil {
		snapshots = make([]*spec.Snapshot, c.after.Snapshot.ID-first+1)
		err = inParallel(ctx, len(snapshots), func(ctx context.Context, i int) (err error) {
			snapshots[i], err = c.after.Table.Snapshot(ctx, first+int64(i))
			return err
		})
	}
	if errors.Is(err, catalog.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	found := map[string]sum{}
	for i, s := range snapshots[1:] {
		if s.CommitKind == "COMPACT" {
			if err := c.addCompaction(ctx, found, c.after.Earlier(snapshots[i]), c.after.Earlier(s), sel); err != nil {
				return nil, err
			}
		}
	}
	return found, nil
}

func (c *comparison) addCompaction(ctx context.Context, found map[string]sum, before, after *View, sel selection) error {
	deltas, err := fileDeltas(ctx, before, after, sel)
	if err != nil {
		return err
	}
	old, err := before.deletions(ctx)
	if err != nil {
		return err
	}
	now, err := after.deletions(ctx)
	if err != nil {
		return err
	}
	for row, d := range deltas {
		removed, added := withoutShared(d.removed, d.added)
		if err := c.narrow.loadSchemas(ctx, slices.Concat(removed, added)); err != nil {
			return err
		}
		if s := (sum{sideOf(removed, old), sideOf(added, now)}); c.keepsRows(s) {
			found[row] = sum{append(found[row].minus, s.minus...), append(found[row].plus, s.plus...)}
		}
	}
	return nil
}

// keepsRows reports whether a commit that calls itself a compaction left the rows as they
// were. Engines also commit deletions under that name, and a rewrite to another type or
// format can change values.
func (c *comparison) keepsRows(s sum) bool {
	if len(s.plus) == 0 {
		return false
	}
	var balance int64
	sample := &s.plus[0].entry.File
	alike := map[int64]bool{sample.SchemaID: true}
	for i, f := range slices.Concat(s.minus, s.plus) {
		file, written := &f.entry.File, i >= len(s.minus)
		if _, known := alike[file.SchemaID]; !known {
			alike[file.SchemaID] = !written && copiesValues(c.narrow.schemas[file.SchemaID], c.narrow.schemas[sample.SchemaID], c.after.Schema)
		}
		counted := f.deletion == nil || f.deletion.Range.Cardinality != nil && *f.deletion.Range.Cardinality >= 0
		if !counted || !alike[file.SchemaID] || format.Of(file.Name) != format.Of(sample.Name) ||
			written && (file.SchemaID != sample.SchemaID || file.Source == nil || *file.Source != fromCompaction) {
			return false
		}
		if !written && format.Of(file.Name) == "orc" && mayHoldJulianTimes(c.narrow.schemas[file.SchemaID], file) {
			return false
		}
		if written {
			balance += rowsLeft(file.RowCount, f.deletion)
		} else {
			balance -= rowsLeft(file.RowCount, f.deletion)
		}
	}
	return balance == 0
}

// mayHoldJulianTimes reports whether a file may have a timestamp from before the Gregorian
// calendar. Java's ORC writer moves those by some days each time that it copies them.
func mayHoldJulianTimes(schema *spec.Schema, file *manifest.FileMeta) bool {
	const safeMillis = (gregorianStart + 2) * 86_400_000 // the bounds may be in any zone
	names := ValueStatsColumns(schema, file)
	return slices.ContainsFunc(schema.Fields, func(f spec.Field) bool {
		if column.LayoutOf(f.Type) != column.Instant {
			return holdsInstants(f.Type)
		}
		i := slices.Index(names, f.Name)
		if i < 0 {
			return true
		}
		stats := decodeStats(file.ValueStats, i, len(names), f.Type, file.RowCount, true)
		return stats.Nulls != file.RowCount && (stats.Min == nil || stats.Min.Ints[0] < safeMillis)
	})
}

func holdsInstants(t *spec.DataType) bool {
	return column.LayoutOf(t) == column.Instant || slices.ContainsFunc(column.ChildTypes(t), holdsInstants)
}

// copiesValues reports whether rewriting a file of one schema under another keeps,
// with no cast, the columns that a third reads.
func copiesValues(from, to, read *spec.Schema) bool {
	types := func(s *spec.Schema) map[int]*spec.DataType {
		byID := map[int]*spec.DataType{}
		for _, f := range s.Fields {
			byID[f.ID] = f.Type
		}
		return byID
	}
	was, is := types(from), types(to)
	return !slices.ContainsFunc(read.Fields, func(f spec.Field) bool {
		return was[f.ID] != nil && (is[f.ID] == nil || !sameMembers(was[f.ID], is[f.ID]))
	})
}

// sameMembers is sameType, where the members of rows also have the same ids.
func sameMembers(a, b *spec.DataType) bool {
	return sameType(a, b) && slices.EqualFunc(a.Fields, b.Fields, func(x, y spec.Field) bool { return x.ID == y.ID }) &&
		slices.EqualFunc(column.ChildTypes(a), column.ChildTypes(b), sameMembers)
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
