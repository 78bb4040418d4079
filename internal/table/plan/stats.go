package plan

import (
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/format"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/spec"
)

// gregorianStart is 1582-10-15 in epoch days. ORC may count earlier days in the
// Julian calendar.
const gregorianStart = -141427

func isInteger(kind spec.Kind) bool {
	return kind == spec.TinyInt || kind == spec.SmallInt || kind == spec.Int || kind == spec.BigInt
}

// hasExactOrder reports whether every writer's bounds of a type hold all its
// values. They leave NaN out, and do not agree on the order of bytes.
func hasExactOrder(t *spec.DataType) bool {
	switch column.LayoutOf(t) {
	case column.Int, column.Wide, column.Instant:
		return true
	default:
		return t.Kind == spec.VarChar
	}
}

// decodeStats returns what s says of column i of n. Statistics only save work,
// so those that do not decode count as unknown. Min is nil unless both bounds are known.
func decodeStats(s manifest.Stats, i, n int, t *spec.DataType, rows int64, withBounds bool) filter.Stats {
	stats := filter.Stats{Nulls: -1, Rows: rows}
	if layout := column.LayoutOf(t); len(s.NullCounts) == n && layout != column.List && layout != column.Struct {
		stats.Nulls = max(s.NullCounts[i], -1)
	}
	bound := func(row []byte) *column.Vector {
		v := column.New(t, 1)
		if fields, err := column.RowFields(row); err != nil || fields != n || column.DecodeField(row, i, v) != nil || v.IsNull(0) {
			return nil
		}
		return v
	}
	if withBounds {
		if low, high := bound(s.Min), bound(s.Max); low != nil && high != nil && column.Compare(low, 0, high, 0) <= 0 {
			stats.Min, stats.Max = low, high
		}
	}
	return stats
}

// statsOf returns what a manifest entry says of a column of the view, as read
// from that file.
func (p *planner) statsOf(e *manifest.Entry, f spec.Field) (filter.Stats, bool) {
	file, schema := &e.File, p.schemas[e.File.SchemaID]
	if level := slices.Index(p.view.Schema.PartitionKeys, f.Name); level >= 0 {
		value := column.New(f.Type, 1)
		if column.DecodeField(e.Partition, level, value) != nil {
			return filter.Stats{}, false
		}
		if value.IsNull(0) {
			return filter.Stats{Nulls: file.RowCount, Rows: file.RowCount}, true
		}
		return filter.Stats{Min: value, Max: value, Rows: file.RowCount}, hasExactOrder(f.Type)
	}
	if layout.IsSystemField(f) {
		return filter.Stats{}, false
	}
	stored, held := StoredField(schema, file, f.ID)
	if !held {
		return filter.Stats{Nulls: file.RowCount, Rows: file.RowCount}, true
	}
	// A cast may reorder values, or turn them into NULL.
	if !sameType(stored.Type, f.Type) {
		return filter.Stats{}, false
	}
	// Statistics are taken before a value becomes text, from which it may come back as another or as NULL.
	if kind := format.Of(file.Name); (kind == "csv" || kind == "json") && !isInteger(f.Type.Kind) {
		return filter.Stats{}, false
	}
	source, names := file.KeyStats, fieldNames(BucketKeys(schema))
	if !slices.Contains(names, stored.Name) {
		source, names = file.ValueStats, ValueStatsColumns(schema, file)
	}
	i := slices.Index(names, stored.Name)
	if i < 0 {
		return filter.Stats{}, false
	}
	// Only Parquet's bounds of a timestamp are the stored values: the others may be
	// rounded, or shifted by the writer's zone.
	exact := hasExactOrder(f.Type) &&
		(column.LayoutOf(f.Type) != column.Instant || format.Of(file.Name) == "parquet" && f.Type.Precision <= 6)
	stats := decodeStats(source, i, len(names), f.Type, file.RowCount, exact)
	if f.Type.Kind == spec.Date && stats.Min != nil && stats.Min.Ints[0] < gregorianStart {
		stats.Min, stats.Max = nil, nil
	}
	return stats, true
}

// ValueStatsColumns names the columns of a file's value statistics, in order.
func ValueStatsColumns(schema *spec.Schema, file *manifest.FileMeta) []string {
	switch {
	case file.ValueStatsCols != nil:
		return file.ValueStatsCols
	case file.WriteCols != nil:
		return file.WriteCols
	default:
		return fieldNames(slices.DeleteFunc(slices.Clone(schema.Fields), func(f spec.Field) bool { return !holds(schema, file, f) }))
	}
}

// mayMatch reports whether a row of the file, as it is stored, could pass condition.
func (p *planner) mayMatch(condition *filter.Expr, e *manifest.Entry) bool {
	return condition == nil || condition.MayMatch(func(name string) (filter.Stats, bool) {
		return p.statsOf(e, p.filtered(name))
	})
}
