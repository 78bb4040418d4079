package read

import (
	"context"
	"slices"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/spec"
)

// BlobPaths says how the values of one BLOB column of a view get their paths.
type BlobPaths func(ctx context.Context, v *plan.View, column string) (*PathColumn, error)

// PathColumn makes the paths of a BLOB column from other columns of the same rows.
type PathColumn struct {
	Inputs []string // none of them holds BLOBs

	// Open returns the function that makes one split's paths, from each batch of
	// Inputs in turn. A path is a STRING, and NULL where the value is.
	Open func(context.Context) func(inputs *column.Batch) (*column.Vector, error)
}

// RowsWithPaths is Rows with each BLOB column as a STRING, the path of its value.
// It calls paths only for the BLOB columns that the query selects or filters on.
func RowsWithPaths(ctx context.Context, v *plan.View, q plan.Query, paths BlobPaths) (*column.Rows, error) {
	p, err := Prepare(ctx, v, q, paths)
	if err != nil {
		return nil, err
	}
	return p.Rows(p.Scan.Splits), nil
}

// Prepare plans what RowsWithPaths reads.
func Prepare(ctx context.Context, v *plan.View, q plan.Query, paths BlobPaths) (*Prepared, error) {
	wanted, filtered := q.Columns, q.Filter.Columns()
	if wanted == nil {
		for _, f := range v.Schema.Fields {
			wanted = append(wanted, f.Name)
		}
	}
	var p pathRead
	asked := column.NameSet(slices.Concat(wanted, filtered))
	for _, f := range v.Schema.Fields {
		if !asked[f.Name] || !plan.HoldsBlobs(f.Type) {
			continue
		}
		c, err := paths(ctx, v, f.Name)
		if err != nil {
			return nil, err
		}
		p.columns = append(p.columns, c)
		p.fields = append(p.fields, spec.Field{ID: f.ID, Name: f.Name, Type: column.StringType, Description: f.Description})
		if slices.Contains(filtered, f.Name) {
			p.filter = q.Filter
		}
	}
	if len(p.columns) == 0 {
		return prepare(ctx, v, q)
	}
	stored, err := prepare(ctx, v, p.storedQuery(q, wanted))
	if err != nil {
		return nil, err
	}
	return p.addPaths(stored, wanted)
}

// pathRead is the BLOB columns of one query.
type pathRead struct {
	fields  []spec.Field // as STRINGs
	columns []*PathColumn
	filter  *filter.Expr // the query's, if it names a BLOB column and so must wait for the paths
}

// storedQuery returns the part of q that the data files can answer, with the inputs of the paths.
func (p *pathRead) storedQuery(q plan.Query, wanted []string) plan.Query {
	needed := slices.Clone(wanted)
	for _, c := range p.columns {
		needed = append(needed, c.Inputs...)
	}
	q.Columns = []string{}
	taken := map[string]bool{}
	for _, f := range p.fields {
		taken[f.Name] = true
	}
	for _, name := range append(needed, p.filter.Columns()...) {
		if !taken[name] {
			q.Columns, taken[name] = append(q.Columns, name), true
		}
	}
	if p.filter != nil {
		q.Filter = p.filter.Restrict(q.Columns)
	}
	return q
}

func (p *pathRead) addPaths(stored *Prepared, wanted []string) (*Prepared, error) {
	all, rows := slices.Concat(stored.Fields, p.fields), &Prepared{Scan: stored.Scan, HasPaths: true}
	if p.filter == nil {
		rows.atLeast = stored.atLeast
	}
	positions := column.Positions(all)
	for _, name := range wanted {
		i, found := positions[name]
		if !found {
			return nil, refusal.Errorf(syscall.EINVAL, "the table has no column %q", name)
		}
		rows.Fields = append(rows.Fields, all[i])
	}
	finish := filterAndProject(p.filter, all, rows.Fields)
	rows.open = func(ctx context.Context, split plan.Split) (column.Reader, error) {
		r, err := stored.open(ctx, split)
		if err != nil {
			return nil, err
		}
		for _, c := range p.columns {
			r = column.Map(r, c.appender(ctx, stored.Fields))
		}
		return column.Map(r, finish), nil
	}
	return rows, nil
}

// appender returns a function that appends the paths to one split's batches, whose
// first columns are fields.
func (c *PathColumn) appender(ctx context.Context, fields []spec.Field) func(*column.Batch) (*column.Batch, error) {
	inputs := make([]int, len(c.Inputs))
	for i, name := range c.Inputs {
		inputs[i] = fieldNamed(fields, name)
	}
	pathsOf := c.Open(ctx)
	return func(in *column.Batch) (*column.Batch, error) {
		paths, err := pathsOf(in.Project(inputs))
		if err != nil {
			return nil, err
		}
		return &column.Batch{Len: in.Len, Columns: append(slices.Clip(in.Columns), paths)}, nil
	}
}
