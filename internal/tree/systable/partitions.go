package systable

import (
	"context"
	"errors"
	"strings"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/partition"
	"github.com/paimonfs/paimonfs/internal/table/plan"
)

var partitionColumns = columns{
	{"partition", text}, {"record_count", long}, {"file_size_in_bytes", long}, {"file_count", long},
	{"last_update_time", timestamp}, {"created_at", timestamp}, {"created_by", text}, {"updated_by", text},
	{"options", text}, {"total_buckets", integer}, {"done", boolean}, {"deleted_record_count", long},
}

// partitions come from the manifests, so the columns for a catalog's audit trail are NULL.
func partitions(ctx context.Context, view *plan.View) (any, Source, error) {
	done, err := donePartitions(ctx, view)
	if err != nil {
		return nil, nil, err
	}
	return []any{view.Key(), done}, func(ctx context.Context) (*column.Rows, error) {
		live, err := view.Partitions(ctx, plan.Query{})
		if err != nil {
			return nil, err
		}
		deleted, err := deletedRecords(ctx, view)
		if err != nil {
			return nil, err
		}
		rows := rowsOf(partitionColumns, live, func(_ context.Context, p plan.Partition) ([]any, error) {
			path := strings.Join(p.Dirs, "/")
			_, isDone := done[path]
			var deletedCount any
			if deleted[path] >= 0 {
				deletedCount = deleted[path]
			}
			return []any{
				partition.Unescape(path), p.Records, p.Bytes, p.Files, p.LastFileTime, nil, nil, nil, nil,
				p.TotalBuckets, isDone, deletedCount,
			}, nil
		})
		rows.AtLeast = int64(len(live))
		return rows, nil
	}, nil
}

// donePartitions returns the paths that the catalog has marked as done.
func donePartitions(ctx context.Context, view *plan.View) (map[string]struct{}, error) {
	if len(view.Layout.Fields) == 0 {
		return nil, nil
	}
	registered, err := view.Table.Partitions(ctx, nil, nil)
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return nil, err
	}
	done := map[string]struct{}{}
	for _, p := range registered {
		if !p.Done {
			continue
		}
		var values []*column.Vector
		for level, f := range view.Layout.Fields {
			if value, parsed := view.Layout.ParseValue(level, p.Spec[f.Name]); parsed {
				values = append(values, value)
			}
		}
		if len(values) == len(view.Layout.Fields) {
			done[strings.Join(view.Layout.DirsOf(values, 0), "/")] = struct{}{}
		}
	}
	return done, nil
}

// deletedRecords sums deletion vectors by partition path; -1 is unknown.
func deletedRecords(ctx context.Context, view *plan.View) (map[string]int64, error) {
	if !options.DeletionVectors.Of(view.Schema) {
		return nil, nil
	}
	indexes, err := view.IndexFiles(ctx)
	if err != nil {
		return nil, err
	}
	deleted := map[string]int64{}
	for _, index := range indexes {
		if len(index.Ranges) == 0 {
			continue
		}
		dirs, err := view.Layout.Dirs(index.Partition)
		if err != nil {
			return nil, err
		}
		path := strings.Join(dirs, "/")
		for _, r := range index.Ranges {
			if r.Cardinality == nil || *r.Cardinality < 0 || deleted[path] < 0 {
				deleted[path] = -1
			} else {
				deleted[path] += *r.Cardinality
			}
		}
	}
	return deleted, nil
}
