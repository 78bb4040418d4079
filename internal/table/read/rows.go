// Package read opens the files that package plan chooses, and gives their rows.
// They are the rows of Java's default batch read, in the order of the plan's splits.
//
// A feature that it cannot honour is a refusal.Error with ENOTSUP. A missing or
// corrupt file is a plain error that names the file.
package read

import (
	"context"
	"fmt"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/spec"
)

// Rows prepares a query's rows. It reads manifests, and no data file until a split
// is opened. A BLOB column that holds descriptors or views gives their stored bytes,
// and one that is plan.InBlobFiles may not be asked for; see RowsWithPaths.
func Rows(ctx context.Context, v *plan.View, q plan.Query) (*column.Rows, error) {
	p, err := prepare(ctx, v, q)
	if err != nil {
		return nil, err
	}
	return p.Rows(p.Scan.Splits), nil
}

// Prepared is a query that is planned, and whose splits can be read in any grouping.
type Prepared struct {
	Fields []spec.Field
	Scan   *plan.Scan

	// AsStored says that the rows are those of the splits, with no filter and no BLOB paths.
	AsStored bool
	// HasPaths says that the rows depend on the paths of BLOB values, and so on
	// the other rows of their partitions.
	HasPaths bool

	atLeast int64
	open    func(context.Context, plan.Split) (column.Reader, error)
}

func prepare(ctx context.Context, v *plan.View, q plan.Query) (*Prepared, error) {
	scan, err := v.Scan(ctx, q)
	if err != nil {
		return nil, err
	}
	finish := filterAndProject(q.Filter, scan.Read, scan.Fields)
	open := func(ctx context.Context, split plan.Split) (column.Reader, error) {
		r, err := Split(ctx, split)
		if err != nil {
			return nil, err
		}
		return column.Map(r, finish), nil
	}
	return &Prepared{Fields: scan.Fields, Scan: scan, AsStored: q.Filter == nil, atLeast: scan.AtLeast, open: open}, nil
}

// AtLeast returns a number of rows that all the splits together are known to reach.
func (p *Prepared) AtLeast() int64 { return p.atLeast }

// Rows returns the rows of some of the scan's splits.
func (p *Prepared) Rows(splits []plan.Split) *column.Rows {
	rows := &column.Rows{Fields: p.Fields, Splits: make([]column.Split, len(splits))}
	if len(splits) == len(p.Scan.Splits) {
		rows.AtLeast = p.atLeast
	}
	for i, split := range splits {
		rows.Splits[i] = func(ctx context.Context) (column.Reader, error) { return p.open(ctx, split) }
	}
	return rows
}

// Split opens a split. Its rows have the columns Scan.Read, and may fail the filter.
func Split(ctx context.Context, split plan.Split) (column.Reader, error) {
	switch s := split.(type) {
	case *plan.FileSplit:
		return openFile(ctx, s.Source)
	case *plan.GroupSplit:
		return openGroup(ctx, s)
	case *plan.MergeSplit:
		return openMerge(ctx, s), nil
	default:
		return nil, fmt.Errorf("no reader for a split of type %T", split)
	}
}

// filterAndProject returns a function that takes a batch of the given columns, and
// keeps the wanted columns of the rows that pass condition.
func filterAndProject(condition *filter.Expr, given, wanted []spec.Field) func(*column.Batch) (*column.Batch, error) {
	positions, byName := make([]int, len(wanted)), column.Positions(given)
	for i, f := range wanted {
		positions[i] = byName[f.Name]
	}
	return func(in *column.Batch) (*column.Batch, error) {
		out := in.Project(positions)
		if condition != nil {
			if kept := condition.Select(given, in); len(kept) < in.Len {
				out = out.Take(kept)
			}
		}
		return out, nil
	}
}

func fieldNamed(fields []spec.Field, name string) int {
	return slices.IndexFunc(fields, func(f spec.Field) bool { return f.Name == name })
}
