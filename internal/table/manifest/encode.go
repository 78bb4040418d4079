package manifest

import (
	"time"

	"github.com/paimonfs/paimonfs/internal/data/javazone"
)

import "github.com/paimonfs/paimonfs/spec"

// The encoders give a record's values in the order of its recordType, with nil
// for NULL and []any for a nested record or an array.

func encodeListEntry(m ListEntry) []any {
	return []any{
		m.Name, m.Size, m.Added, m.Deleted, encodeStats(m.PartitionStats), m.SchemaID,
		orNull(m.MinBucket), orNull(m.MaxBucket), orNull(m.MinLevel), orNull(m.MaxLevel),
		orNull(m.MinRowID), orNull(m.MaxRowID), orNull(m.TotalBuckets), arrayOrNull(m.ExtraFiles),
	}
}

func (d Dir) encodeEntry(e *Entry) []any {
	f := &e.File
	var created any
	if !f.CreationTime.IsZero() {
		created = time.UnixMilli(javazone.WallClock(d.zone, f.CreationTime.UnixMilli())).UTC()
	}
	return []any{int(e.Kind), orEmptyRow(e.Partition), e.Bucket, e.TotalBuckets, []any{
		f.Name, f.Size, f.RowCount, orEmptyRow(f.MinKey), orEmptyRow(f.MaxKey),
		encodeStats(f.KeyStats), encodeStats(f.ValueStats), f.MinSequence, f.MaxSequence,
		f.SchemaID, f.Level, arrayOrNull(append([]string{}, f.ExtraFiles...)), created,
		orNull(f.DeleteRowCount), bytesOrNull(f.EmbeddedIndex), orNull(f.Source),
		arrayOrNull(f.ValueStatsCols), textOrNull(f.ExternalPath), orNull(f.FirstRowID),
		arrayOrNull(f.WriteCols), arrayOrNull(f.WriteColsSequences),
	}}
}

func encodeIndexEntry(e IndexEntry) []any {
	var ranges, global any
	if e.Ranges != nil {
		records := make([]any, len(e.Ranges))
		for i, r := range e.Ranges {
			records[i] = []any{r.DataFile, r.Offset, r.Length, orNull(r.Cardinality)}
		}
		ranges = records
	}
	if g := e.Global; g != nil {
		global = []any{
			g.FirstRowID, g.LastRowID, g.FieldID, arrayOrNull(g.ExtraFieldIDs),
			bytesOrNull(g.IndexMeta), bytesOrNull(g.SourceMeta),
		}
	}
	return []any{
		int(e.Kind), orEmptyRow(e.Partition), e.Bucket, e.Type, e.Name, e.Size, e.RowCount,
		ranges, textOrNull(e.ExternalPath), global,
	}
}

func encodeStats(s Stats) []any {
	if s.NullCounts == nil && s.Min != nil {
		return []any{s.Min, orEmptyRow(s.Max), nil}
	}
	counts := make([]any, len(s.NullCounts))
	for i, n := range s.NullCounts {
		if n >= 0 {
			counts[i] = n
		}
	}
	return []any{orEmptyRow(s.Min), orEmptyRow(s.Max), counts}
}

// named turns an encoder's values into the maps that the Avro library takes.
func named(fields []spec.Field, values []any) map[string]any {
	out := make(map[string]any, len(fields))
	for i, f := range fields {
		out[f.Name] = namedValue(f.Type, values[i])
	}
	return out
}

func namedValue(t *spec.DataType, value any) any {
	parts, nested := value.([]any)
	switch {
	case !nested:
		return value
	case t.Kind == spec.Row:
		return named(t.Fields, parts)
	}
	for i, part := range parts {
		parts[i] = namedValue(t.Element, part)
	}
	return parts
}

func orEmptyRow(row []byte) []byte {
	if row == nil {
		return emptyRow
	}
	return row
}

func orNull(n *int64) any {
	if n == nil {
		return nil
	}
	return *n
}

func bytesOrNull(b []byte) any {
	if b == nil {
		return nil
	}
	return b
}

func textOrNull(s string) any {
	if s == "" {
		return nil
	}
	return s
}

func arrayOrNull[T any](values []T) any {
	if values == nil {
		return nil
	}
	out := make([]any, len(values))
	for i, value := range values {
		out[i] = value
	}
	return out
}
