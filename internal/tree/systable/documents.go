package systable

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/mask"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/javazone"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/spec"
)

// perDocument defines a table with a row for each document of a kind.
func perDocument(kind catalog.DocumentKind, c columns, rowOf func(name string, data []byte) ([]any, error)) definition {
	return func(ctx context.Context, view *plan.View) (any, Source, error) {
		documents, err := view.Table.Documents(ctx, kind)
		content := make([]string, 0, 2*len(documents))
		for _, doc := range documents {
			content = append(content, doc.Name, doc.Version)
		}
		read := func(ctx context.Context, doc catalog.Document) (row []any, err error) {
			data, err := view.Table.Read(ctx, doc)
			if errors.Is(err, catalog.ErrNotFound) {
				return nil, nil // expired since the listing
			}
			if err == nil {
				row, err = rowOf(doc.Name, data)
			}
			if err != nil {
				return nil, fmt.Errorf("read %s-%s: %w", kind, doc.Name, err)
			}
			return row, nil
		}
		return content, func(context.Context) (*column.Rows, error) { return rowsOf(c, documents, read), nil }, err
	}
}

var snapshots = perDocument(catalog.SnapshotDocument, columns{
	{"snapshot_id", long}, {"schema_id", long}, {"commit_user", text}, {"commit_identifier", long},
	{"commit_kind", text}, {"commit_time", timestamp},
	{"base_manifest_list", text}, {"delta_manifest_list", text}, {"changelog_manifest_list", text},
	{"total_record_count", long}, {"delta_record_count", long}, {"changelog_record_count", long},
	{"watermark", long}, {"next_row_id", long}, {"operation", text}, {"writer_version", text},
}, func(_ string, data []byte) ([]any, error) {
	s, err := spec.ParseSnapshot(data)
	if err != nil {
		return nil, err
	}
	var more struct{ Operation, WriterVersion string }
	err = json.Unmarshal(data, &more)
	return []any{
		s.ID, s.SchemaID, s.CommitUser, s.CommitIdentifier, s.CommitKind, time.UnixMilli(s.TimeMillis),
		s.BaseManifestList, s.DeltaManifestList, orNull(s.ChangelogManifestList),
		s.TotalRecordCount, s.DeltaRecordCount, s.ChangelogRecordCount,
		s.Watermark, s.NextRowID, orNull(more.Operation), orNull(more.WriterVersion),
	}, err
})

var schemas = perDocument(catalog.SchemaDocument, columns{
	{"schema_id", long}, {"fields", text}, {"partition_keys", text}, {"primary_keys", text},
	{"options", text}, {"comment", text}, {"update_time", timestamp},
}, func(_ string, data []byte) ([]any, error) {
	s, err := spec.ParseSchema(data)
	if err != nil {
		return nil, err
	}
	row := []any{s.ID}
	for _, part := range []any{s.Fields, s.PartitionKeys, s.PrimaryKeys, mask.Options(s.Options)} {
		var flat strings.Builder
		encoder := json.NewEncoder(&flat)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(part); err != nil {
			return nil, err
		}
		row = append(row, strings.TrimSpace(flat.String()))
	}
	return append(row, orNull(s.Comment), time.UnixMilli(s.TimeMillis)), nil
})

var tagColumns = columns{
	{"tag_name", text}, {"snapshot_id", long}, {"schema_id", long}, {"commit_time", timestamp},
	{"record_count", long}, {"create_time", timestamp}, {"time_retained", text},
}

func tags(ctx context.Context, view *plan.View) (any, Source, error) {
	rowOf := func(name string, data []byte) ([]any, error) { return tagRow(name, data, view.Zone()) }
	return perDocument(catalog.TagDocument, tagColumns, rowOf)(ctx, view)
}

func tagRow(name string, data []byte, writerZone *time.Location) ([]any, error) {
	s, err := spec.ParseSnapshot(data)
	if err != nil {
		return nil, err
	}
	var more struct {
		TagCreateTime   []int    // the writer's wall clock, year to nanosecond; trailing zeros are left out
		TagTimeRetained *float64 // seconds
	}
	if err := json.Unmarshal(data, &more); err != nil {
		return nil, err
	}
	var created, retained any
	if p := append(more.TagCreateTime, 0, 0, 0, 0); len(more.TagCreateTime) >= 3 {
		wall := time.Date(p[0], time.Month(p[1]), p[2], p[3], p[4], p[5], p[6], time.UTC)
		created = time.UnixMilli(javazone.Instant(writerZone, wall.UnixMilli()))
	}
	if more.TagTimeRetained != nil {
		retained = isoDuration(*more.TagTimeRetained)
	}
	return []any{name, s.ID, s.SchemaID, time.UnixMilli(s.TimeMillis), s.TotalRecordCount, created, retained}, nil
}

// isoDuration is Java's Duration.toString, to the millisecond.
func isoDuration(seconds float64) string {
	millis, out := int64(seconds*1000+0.5), "PT"
	if hours := millis / 3600_000; hours != 0 {
		out += fmt.Sprintf("%dH", hours)
	}
	if minutes := millis / 60_000 % 60; minutes != 0 {
		out += fmt.Sprintf("%dM", minutes)
	}
	if rest := millis % 60_000; rest != 0 || millis == 0 {
		out += strconv.FormatFloat(float64(rest)/1000, 'f', -1, 64) + "S"
	}
	return out
}

var consumers = perDocument(catalog.ConsumerDocument, columns{
	{"consumer_id", text}, {"next_snapshot_id", long},
}, func(name string, data []byte) ([]any, error) {
	var consumer struct{ NextSnapshot *int64 }
	err := json.Unmarshal(data, &consumer)
	return []any{name, consumer.NextSnapshot}, err
})

// literal is a table whose rows are at hand, and so are their own key.
func literal(c columns, rows [][]any) (any, Source, error) {
	asIs := func(_ context.Context, row []any) ([]any, error) { return row, nil }
	return rows, func(context.Context) (*column.Rows, error) { return rowsOf(c, rows, asIs), nil }, nil
}

func optionRows(_ context.Context, view *plan.View) (any, Source, error) {
	var rows [][]any
	for _, key := range slices.Sorted(maps.Keys(view.Schema.Options)) {
		rows = append(rows, []any{key, mask.Value(key, view.Schema.Options[key])})
	}
	return literal(columns{{"key", text}, {"value", text}}, rows)
}

// branches dates a branch by its directory, as Java does. An object store has no such date.
func branches(ctx context.Context, view *plan.View) (any, Source, error) {
	names, err := view.Table.Branches(ctx)
	if err != nil {
		return nil, nil, err
	}
	dirs, err := view.Table.Files().List(ctx, layout.BranchesDir(view.Table.Info().Location))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	created := map[string]time.Time{}
	for _, dir := range dirs {
		if name, ok := layout.BranchName(dir.Name); ok {
			created[name] = dir.ModTime.UTC()
		}
	}
	var rows [][]any
	for _, name := range names {
		rows = append(rows, []any{name, created[name]})
	}
	return literal(columns{{"branch_name", text}, {"create_time", timestamp}}, rows)
}
