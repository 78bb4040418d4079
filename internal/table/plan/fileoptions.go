package plan

import (
	"maps"
	"slices"

	"github.com/paimonfs/paimonfs/internal/format"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// fileOptions returns what a file's format needs to know of the table. The options that
// a file was written under say how it is stored, whatever they are now.
func fileOptions(view *View, written *spec.Schema, file *manifest.FileMeta) (o format.Options) {
	if options.LegacyORCInstants.Of(written) {
		o.ORCInstantZone = view.Zone()
	}
	o.Text.Table, o.Text.Zone = written.Options, view.Zone()
	if written != view.Schema {
		o.Text.Table = withReadOptions(written, view.Schema)
	}
	if options.IsFormatTable(written) {
		o.Format = options.FileFormat.Of(written)
		o.Columns = slices.DeleteFunc(slices.Clone(written.Fields), func(f spec.Field) bool { return slices.Contains(written.PartitionKeys, f.Name) })
	} else {
		o.Columns = columnsInOrder(written, file)
	}
	return o
}

// withReadOptions returns a file's options, but with the present ones for malformed text.
func withReadOptions(written, now *spec.Schema) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, written.Options)
	for _, key := range options.MalformedText {
		if delete(merged, key.String()); key.IsSet(now) {
			merged[key.String()] = key.Raw(now)
		}
	}
	return merged
}

// columnsInOrder returns a data file's columns as Java writes them.
func columnsInOrder(written *spec.Schema, file *manifest.FileMeta) (columns []spec.Field) {
	if len(written.PrimaryKeys) > 0 {
		if !options.ThinMode.Of(written) {
			for _, key := range BucketKeys(written) {
				columns = append(columns, layout.KeyField(key))
			}
		}
		return slices.Concat(columns, []spec.Field{layout.SequenceField, layout.KindField}, written.Fields)
	}
	stored := StoredFields(written, file)
	columns = slices.DeleteFunc(slices.Clone(written.Fields), func(f spec.Field) bool { return stored[f.ID].Type == nil })
	if options.RowTracking.Of(written) {
		// Only a compaction writes these. A line that ends before them gives NULL.
		columns = append(columns, layout.RowIDField, layout.SequenceField)
	}
	if file.WriteCols == nil {
		return columns
	}
	byName := make(map[string]spec.Field, len(columns))
	for _, f := range columns {
		byName[f.Name] = f
	}
	columns = columns[:0]
	for _, name := range file.WriteCols {
		if f, known := byName[name]; known {
			columns = append(columns, f)
		}
	}
	return columns
}
