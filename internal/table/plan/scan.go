package plan

import (
	"cmp"
	"context"
	"slices"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// RowID is the name under which a table with row tracking gives its row ids.
const RowID = layout.RowID

// Scan is what a query must read. Its splits are in an order that is fixed for the
// snapshot: by partition directory, then by bucket.
type Scan struct {
	Fields []spec.Field // what the query asks for
	Read   []spec.Field // what each split gives: Fields once each, then those that only the filter needs
	Splits []Split      // they may hold rows that fail the filter
	Parts  []Part       // the same splits, in the same order

	AtLeast int64 // a lower bound on the query's rows
}

// Scan plans a read. It reads manifests but no data file. A BLOB column that
// holds descriptors or views gives their stored bytes, and one that is
// InBlobFiles may not be asked for.
func (v *View) Scan(ctx context.Context, q Query) (*Scan, error) {
	if err := v.Table.Authorize(ctx); err != nil {
		return nil, err
	}
	wanted, err := v.columns(q.Columns)
	if err != nil {
		return nil, err
	}
	names, taken := []string{}, map[string]bool{}
	for _, name := range slices.Concat(fieldNames(wanted), q.Filter.Columns()) {
		if !taken[name] {
			names, taken[name] = append(names, name), true
		}
	}
	read, err := v.columns(names)
	if err != nil {
		return nil, err
	}
	scan := &Scan{Fields: wanted, Read: read}
	if scan.Parts, scan.AtLeast, err = v.parts(ctx, q, read); err != nil {
		return nil, err
	}
	for _, part := range scan.Parts {
		scan.Splits = append(scan.Splits, part.Splits...)
	}
	if q.Filter != nil {
		scan.AtLeast = 0
	}
	return scan, nil
}

// columns finds and checks columns by name; nil means all.
func (v *View) columns(names []string) ([]spec.Field, error) {
	if names == nil {
		names = fieldNames(v.Schema.Fields)
	}
	fields, positions := make([]spec.Field, len(names)), column.Positions(v.Schema.Fields)
	for i, name := range names {
		var f spec.Field
		position, found := positions[name]
		if found {
			f = v.Schema.Fields[position]
		}
		switch {
		case !found && name == RowID && options.RowTracking.Of(v.Schema):
			f = layout.RowIDField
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
	return fields, checkWidth(fields)
}

// parts returns parts of the read columns, which may hold rows that fail the
// filter, and a number of rows that they reach.
func (v *View) parts(ctx context.Context, q Query, read []spec.Field) (parts []Part, atLeast int64, err error) {
	if err := v.checkOtherBranch(); err != nil {
		return nil, 0, err
	}
	planners := map[*View]*planner{}
	for _, branch := range v.branches() {
		p, err := v.plannerFor(ctx, branch, read, q.Filter)
		if err != nil {
			return nil, 0, err
		}
		p.wholeFiles, p.partBytes = q.WholeFiles, cmp.Or(q.PartBytes, p.partBytes)
		if q.Filter == nil {
			p.limit = q.Limit
		}
		planners[branch] = p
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
		parts, atLeast = append(parts, p.takeParts(partition.partitionID)...), atLeast+p.atLeast
		p.atLeast = 0
	}
	slices.SortStableFunc(parts, func(a, b Part) int { return cmp.Compare(a.Order, b.Order) })
	return parts, atLeast, nil
}
