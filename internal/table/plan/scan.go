package scan

import (
	"context"
	"math"
	"slices"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// RowID is the name under which a table with row tracking gives its row ids.
const RowID = "_ROW_ID"

// The columns that Paimon adds to data files, with the ids of Java's SpecialFields.
var (
	rowIDField    = spec.Field{ID: math.MaxInt32 - 5, Name: RowID, Type: column.BigIntType}
	sequenceField = spec.Field{ID: math.MaxInt32 - 1, Name: "_SEQUENCE_NUMBER", Type: &spec.DataType{Kind: spec.BigInt, NotNull: true}}
	kindField     = spec.Field{ID: math.MaxInt32 - 2, Name: "_VALUE_KIND", Type: &spec.DataType{Kind: spec.TinyInt, NotNull: true}}
)

func isSystemField(f spec.Field) bool { return f.ID >= rowIDField.ID }

// Rows plans a read. It reads manifests but no data file. A BLOB column that
// holds descriptors or views gives their stored bytes, and one that is
// InBlobFiles may not be asked for.
func (v *View) Rows(ctx context.Context, q Query) (*column.Rows, error) {
	if err := v.Table.Authorize(ctx); err != nil {
		return nil, err
	}
	wanted, err := v.columns(q.Columns)
	if err != nil {
		return nil, err
	}
	// Splits give each wanted column once, then those that only the filter needs.
	var names []string
	for _, name := range slices.Concat(fieldNames(wanted), q.Filter.Columns()) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	read, err := v.columns(append([]string{}, names...))
	if err != nil {
		return nil, err
	}
	rows := &column.Rows{Fields: wanted}
	if rows.Splits, rows.AtLeast, err = v.plan(ctx, q, read); err != nil {
		return nil, err
	}
	if q.Filter != nil {
		rows.AtLeast = 0
	}
	finish := finisher(q, read, wanted)
	for i, split := range rows.Splits {
		rows.Splits[i] = func(ctx context.Context) (column.Reader, error) {
			r, err := split(ctx)
			if err != nil {
				return nil, err
			}
			return &mapReader{r, finish}, nil
		}
	}
	return rows, nil
}

// finisher filters batches of the read columns, and keeps the wanted ones.
func finisher(q Query, read, wanted []spec.Field) func(*column.Batch) (*column.Batch, error) {
	positions := make([]int, len(wanted))
	for i, f := range wanted {
		positions[i] = fieldNamed(read, f.Name)
	}
	return func(in *column.Batch) (*column.Batch, error) {
		out := &column.Batch{Len: in.Len, Columns: make([]*column.Vector, len(positions))}
		for i, position := range positions {
			out.Columns[i] = in.Columns[position]
		}
		if q.Filter != nil {
			if kept := q.Filter.Select(read, in); len(kept) < in.Len {
				out = out.Take(kept)
			}
		}
		return out, nil
	}
}

// columns finds and checks columns by name; nil means all.
func (v *View) columns(names []string) ([]spec.Field, error) {
	if names == nil {
		names = fieldNames(v.Schema.Fields)
	}
	fields := make([]spec.Field, len(names))
	for i, name := range names {
		f, found := v.Schema.Field(name)
		switch {
		case !found && name == RowID && v.Schema.Enabled("row-tracking.enabled"):
			f = rowIDField
		case !found:
			return nil, refusal.Errorf(syscall.EINVAL, "the table has no column %q", name)
		case InBlobFiles(v.Schema, f):
			return nil, refusal.Errorf(syscall.EINVAL, "column %q is kept in blob files, and its values are under blobs/", name)
		}
		if err := checkColumn(v.Schema, f); err != nil {
			return nil, err
		}
		fields[i] = f
	}
	return fields, nil
}

// plan returns splits of the read columns, which may hold rows that fail the
// filter, and a number of rows that they reach.
func (v *View) plan(ctx context.Context, q Query, read []spec.Field) (splits []column.Split, atLeast int64, err error) {
	if err := v.checkOtherBranch(); err != nil {
		return nil, 0, err
	}
	planners := map[*View]*planner{}
	for _, branch := range v.branches() {
		if planners[branch], err = v.plannerFor(ctx, branch, read, q.Filter); err != nil {
			return nil, 0, err
		}
	}
	sel, possible := v.selection(q)
	if !possible {
		return nil, 0, nil
	}
	partitions, err := v.fromBranches(ctx, sel, (*View).visible)
	if err != nil {
		return nil, 0, err
	}
	for _, partition := range partitions {
		p := planners[partition.branch]
		if err := p.addPartition(ctx, partition.partitionFiles); err != nil {
			return nil, 0, err
		}
		splits, atLeast = append(splits, p.splits...), atLeast+p.atLeast
		p.splits, p.atLeast = p.splits[:0], 0
	}
	return splits, atLeast, nil
}
