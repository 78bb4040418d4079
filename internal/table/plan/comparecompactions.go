package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// fromCompaction is the FileMeta.Source of a file that a compaction wrote.
const fromCompaction = 1

// compactions returns, by partition row, what the compactions between the two ends
// replaced, and with what. They add no rows, so a difference less them is the same one,
// often in fewer files. The result is empty once the first end's snapshot has expired.
func (c *comparison) compactions(ctx context.Context, deltas []*partitionDelta, sel selection) (map[string]sum, error) {
	if !slices.ContainsFunc(deltas, func(d *partitionDelta) bool { return len(d.removed) > 0 }) ||
		c.before.Snapshot == nil || c.after.Snapshot == nil || c.after.Snapshot.ID <= c.before.Snapshot.ID {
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
	schemas, written := c.narrow.schemas, s.plus[0].entry.File.SchemaID
	alike := map[int64]bool{written: true}
	formats := map[string]bool{}
	for i, e := range slices.Concat(s.minus, s.plus).entries() {
		file := &e.File
		if _, known := alike[file.SchemaID]; !known {
			alike[file.SchemaID] = copiesValues(schemas[file.SchemaID], schemas[written], c.after.Schema)
		}
		if !file.IsBlob() && !file.IsVector() {
			formats[format.Of(file.Name)] = true
		}
		switch isNew := i >= len(s.minus); {
		case !alike[file.SchemaID] || len(formats) > 1:
			return false
		case isNew && (file.SchemaID != written || file.Source == nil || *file.Source != fromCompaction):
			return false
		case !isNew && format.Of(file.Name) == "orc" && mayHoldJulianTimes(schemas[file.SchemaID], file):
			return false
		}
	}
	if options.DataEvolution.Of(c.after.Schema) {
		was, is := s.minus.rowIDs(), s.plus.rowIDs()
		return was != nil && slices.Equal(was, is)
	}
	was, counted := s.minus.rows()
	is, _ := s.plus.rows()
	return counted && was == is
}

// rows returns how many rows the files have left, if their deletion vectors say.
func (s side) rows() (n int64, counted bool) {
	for _, f := range s {
		if d := f.deletion; d != nil && (d.Range.Cardinality == nil || *d.Range.Cardinality < 0) {
			return -1, false
		}
		n += rowsLeft(f.entry.File.RowCount, f.deletion)
	}
	return n, true
}

// rowIDs returns the ranges of row ids that the files cover, or nil if some are deleted or unknown.
func (s side) rowIDs() (covered []RowRange) {
	if slices.ContainsFunc(s, func(f fileRows) bool { return f.deletion != nil || f.entry.File.FirstRowID == nil }) {
		return nil
	}
	files := s.entries()
	slices.SortFunc(files, func(a, b *manifest.Entry) int { return cmp.Compare(firstRow(a), firstRow(b)) })
	for _, e := range files {
		if last := len(covered) - 1; last >= 0 && firstRow(e) <= covered[last].To {
			covered[last].To = max(covered[last].To, endRow(e))
		} else {
			covered = append(covered, RowRange{firstRow(e), endRow(e)})
		}
	}
	return covered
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
