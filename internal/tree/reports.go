package tree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/mask"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/rows/render"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/spec"
)

// A report is one of Paimon's catalog-wide system tables. Its columns follow
// database_name and table_name, and nil is NULL.
type report struct {
	columns string
	rows    func(context.Context, scope, tableState) ([][]any, error)
}

var catalogReports = map[string]report{
	"all_table_options.csv": {"key value", optionRows},
	"tables.csv": {
		"table_type partitioned primary_key owner created_at created_by updated_at updated_by " +
			"record_count file_size_in_bytes file_count last_file_creation_time", tableRows,
	},
	"partitions.csv": {"partition_name record_count file_size_in_bytes file_count last_file_creation_time done", partitionRows},
}

func optionRows(_ context.Context, _ scope, state tableState) ([][]any, error) {
	if state.broken != nil {
		return nil, state.broken
	}
	var rows [][]any
	options := mask.Options(state.schema.Options)
	for _, key := range slices.Sorted(maps.Keys(options)) {
		rows = append(rows, []any{key, options[key]})
	}
	return rows, nil
}

// tableRows gives every table its row. What cannot be read of it is NULL, and is reported.
func tableRows(ctx context.Context, s scope, state tableState) ([][]any, error) {
	info := state.table.Info()
	row := make([]any, 12)
	copy(row[3:], []any{orNull(info.Owner), epochMillis(info.CreatedAt), orNull(info.CreatedBy), epochMillis(info.UpdatedAt), orNull(info.UpdatedBy)})
	if state.broken != nil {
		s.tree.Report("describe", s.path, state.broken)
		return [][]any{row}, nil
	}
	copy(row, []any{options.Type.Of(state.schema), len(state.schema.PartitionKeys) > 0, len(state.schema.PrimaryKeys) > 0})
	if !options.HasSnapshots(state.schema) {
		return [][]any{row}, nil
	}
	total, err := totals(ctx, s)
	if err == nil {
		copy(row[8:], []any{total.Records, total.Bytes, total.Files, epochMillis(total.LastFileTime)})
	} else if ctx.Err() == nil {
		s.tree.Report("count the files of", s.path, err)
	}
	return [][]any{row}, ctx.Err()
}

func totals(ctx context.Context, s scope) (total plan.Partition, err error) {
	view, err := s.view(ctx)
	if err != nil {
		return total, err
	}
	partitions, err := view.Partitions(ctx, plan.Query{})
	for _, p := range partitions {
		total.Records, total.Bytes, total.Files = total.Records+p.Records, total.Bytes+p.Bytes, total.Files+p.Files
		if p.LastFileTime.After(total.LastFileTime) {
			total.LastFileTime = p.LastFileTime
		}
	}
	return total, err
}

func partitionRows(ctx context.Context, s scope, state tableState) ([][]any, error) {
	if state.broken != nil || len(state.schema.PartitionKeys) == 0 || !options.HasSnapshots(state.schema) {
		return nil, state.broken
	}
	view, err := s.view(ctx)
	if err != nil {
		return nil, err
	}
	partitions, err := view.CatalogPartitions(ctx, plan.Query{})
	rows := make([][]any, len(partitions))
	for i, p := range partitions {
		rows[i] = []any{strings.Join(p.Dirs, "/"), p.Records, p.Bytes, p.Files, epochMillis(p.LastFileTime), p.Done}
	}
	return rows, err
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

func epochMillis(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UnixMilli()
}

// catalogReport returns a report as a file. No snapshot identifies its content, so
// it is rendered again whenever its pin has expired.
func (t *Tree) catalogReport(ctx context.Context, name string, r report) (node.Node, error) {
	return scope{tree: t, path: sysName}.rendered(ctx, name, func() (render.Job, error) {
		return wholeJob("report "+uuid.NewString(), render.CSV, time.Now(), r.plan(t)), nil
	})
}

func (r report) plan(t *Tree) func(context.Context) (*column.Rows, error) {
	return func(ctx context.Context) (*column.Rows, error) {
		rows := &column.Rows{}
		for i, name := range strings.Fields("database_name table_name " + r.columns) {
			rows.Fields = append(rows.Fields, spec.Field{ID: i, Name: name, Type: column.StringType})
		}
		ids, err := t.tables(ctx)
		for _, id := range ids {
			rows.Splits = append(rows.Splits, func(ctx context.Context) (column.Reader, error) {
				return r.read(ctx, t.tableScope(id), len(rows.Fields))
			})
		}
		return rows, err
	}
}

func (r report) read(ctx context.Context, s scope, width int) (column.Reader, error) {
	state, err := s.state(ctx)
	if errors.Is(err, refusal.ErrNotFound) {
		return &oneBatch{}, nil // dropped since it was listed
	}
	var rows [][]any
	if err == nil {
		rows, err = r.rows(ctx, s, state)
	}
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", s.id, err)
	}
	batch := &column.Batch{Len: len(rows)}
	for range width {
		batch.Columns = append(batch.Columns, column.New(column.StringType, len(rows)))
	}
	for _, row := range rows {
		for i, value := range append([]any{s.id.Database, s.id.Object}, row...) {
			if value == nil {
				batch.Columns[i].AppendNull()
			} else {
				batch.Columns[i].AppendString(fmt.Sprint(value))
			}
		}
	}
	return &oneBatch{batch}, nil
}

type oneBatch struct{ batch *column.Batch }

func (r *oneBatch) Next() (batch *column.Batch, err error) {
	if batch, r.batch = r.batch, nil; batch == nil || batch.Len == 0 {
		return nil, io.EOF
	}
	return batch, nil
}

func (*oneBatch) Close() error { return nil }

// tables returns every table that is shown.
func (t *Tree) tables(ctx context.Context) ([]catalog.Identifier, error) {
	if t.within.Object != "" || t.config.Table != nil {
		return []catalog.Identifier{t.within}, nil
	}
	databases, err := t.databases(ctx)
	if err != nil {
		return nil, err
	}
	var ids []catalog.Identifier
	for _, database := range databases {
		names, err := t.config.Catalog.Tables(ctx, database)
		if err != nil && !errors.Is(err, catalog.ErrNotFound) {
			return nil, fmt.Errorf("database %s: %w", strconv.Quote(database), err)
		}
		for _, name := range names {
			ids = append(ids, catalog.Identifier{Database: database, Object: name})
		}
	}
	return ids, nil
}
