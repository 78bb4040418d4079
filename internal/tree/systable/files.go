package systable

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/spec"
)

var manifestColumns = columns{
	{"file_name", text}, {"file_size", long}, {"num_added_files", long}, {"num_deleted_files", long}, {"schema_id", long},
	{"min_partition_stats", text}, {"max_partition_stats", text}, {"min_row_id", long}, {"max_row_id", long},
}

// manifests lists the changelog's manifests too, as Java does.
func manifests(_ context.Context, view *plan.View) (any, Source, error) {
	return view.Key(), func(ctx context.Context) (*column.Rows, error) {
		list, err := view.Manifests(ctx)
		if err != nil {
			return nil, err
		}
		if s := view.Snapshot; s != nil && s.ChangelogManifestList != "" {
			dir := manifest.In(view.Table.Files(), view.Table.Info().Location)
			changelog, err := dir.ReadList(ctx, s.ChangelogManifestList, s.ChangelogManifestListSize)
			if err != nil {
				return nil, err
			}
			list = slices.Concat(list, changelog)
		}
		return rowsOf(manifestColumns, list, func(_ context.Context, m manifest.ListEntry) ([]any, error) {
			return []any{
				m.Name, m.Size, m.Added, m.Deleted, m.SchemaID,
				rowText("{%s}", m.PartitionStats.Min, view.Layout.Fields), rowText("{%s}", m.PartitionStats.Max, view.Layout.Fields),
				m.MinRowID, m.MaxRowID,
			}, nil
		}), nil
	}, nil
}

var fileColumns = columns{
	{"partition", text}, {"bucket", integer}, {"file_path", text}, {"file_format", text}, {"schema_id", long},
	{"level", integer}, {"record_count", long}, {"file_size_in_bytes", long}, {"min_key", text}, {"max_key", text},
	{"null_value_counts", text}, {"min_value_stats", text}, {"max_value_stats", text},
	{"min_sequence_number", long}, {"max_sequence_number", long}, {"creation_time", timestamp},
	{"deleteRowCount", long}, {"file_source", text}, {"first_row_id", long}, {"write_cols", texts},
}

var fileSources = map[int64]any{0: "APPEND", 1: "COMPACT"}

func files(_ context.Context, view *plan.View) (any, Source, error) {
	return view.Key(), func(ctx context.Context) (*column.Rows, error) {
		entries, err := view.Files(ctx)
		if err != nil {
			return nil, err
		}
		written := map[int64]*spec.Schema{}
		for _, e := range entries {
			if id := e.File.SchemaID; written[id] == nil {
				if written[id], err = view.WrittenSchema(ctx, id); err != nil {
					return nil, err
				}
			}
		}
		rows := rowsOf(fileColumns, entries, func(_ context.Context, e *manifest.Entry) ([]any, error) {
			return fileRow(view, written[e.File.SchemaID], e)
		})
		rows.AtLeast = int64(len(entries))
		return rows, nil
	}, nil
}

func fileRow(view *plan.View, written *spec.Schema, e *manifest.Entry) ([]any, error) {
	f := &e.File
	location, err := view.Location(e)
	if err != nil {
		return nil, err
	}
	var minKey, maxKey, source any
	if keys := plan.BucketKeys(written); len(keys) > 0 {
		minKey, maxKey = rowText("[%s]", f.MinKey, keys), rowText("[%s]", f.MaxKey, keys)
	}
	if f.Source != nil {
		source = fileSources[*f.Source]
	}
	nulls, lows, highs := valueStats(view.Schema, written, f)
	return []any{
		rowText("{%s}", e.Partition, view.Layout.Fields), e.Bucket, location, format.Of(f.Name), f.SchemaID,
		f.Level, f.RowCount, f.Size, minKey, maxKey, nulls, lows, highs, f.MinSequence, f.MaxSequence, f.CreationTime,
		f.DeleteRowCount, source, f.FirstRowID, f.WriteCols,
	}, nil
}

// valueStats gives a file's statistics under the columns' present names, as Java
// prints a sorted map: {a=1, b=null}.
func valueStats(current, written *spec.Schema, file *manifest.FileMeta) (nullCounts, lows, highs string) {
	names, stats := plan.ValueStatsColumns(written, file), file.ValueStats
	inFile, positions := plan.StoredFields(written, file), make(map[string]int, len(names))
	for i, name := range slices.Backward(names) {
		positions[name] = i
	}
	var nulls, low, high []string
	for _, f := range slices.SortedFunc(slices.Values(current.Fields), func(a, b spec.Field) int { return strings.Compare(a.Name, b.Name) }) {
		count, from, to := "null", "null", "null"
		stored, held := inFile[f.ID]
		if i, known := positions[stored.Name]; !held {
			count = strconv.FormatInt(file.RowCount, 10)
		} else if known {
			from, to = fieldText(stats.Min, i, stored.Type), fieldText(stats.Max, i, stored.Type)
			if i < len(stats.NullCounts) && stats.NullCounts[i] >= 0 {
				count = strconv.FormatInt(stats.NullCounts[i], 10)
			}
		}
		nulls, low, high = append(nulls, f.Name+"="+count), append(low, f.Name+"="+from), append(high, f.Name+"="+to)
	}
	braces := func(parts []string) string { return "{" + strings.Join(parts, ", ") + "}" }
	return braces(nulls), braces(low), braces(high)
}

// rowText puts the fields of a BinaryRow, with commas between them, into a frame.
func rowText(frame string, row []byte, fields []spec.Field) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		parts[i] = fieldText(row, i, f.Type)
	}
	return fmt.Sprintf(frame, strings.Join(parts, ", "))
}

// fieldText gives "null" for a bound that the writer left out.
func fieldText(row []byte, i int, t *spec.DataType) string {
	v := column.New(t, 1)
	if column.DecodeField(row, i, v) != nil || v.IsNull(0) {
		return "null"
	}
	return string(column.AppendText(nil, v, 0))
}
