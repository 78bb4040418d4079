// Package changes gives the net difference between two snapshots of a table: the
// rows at the first, plus the changes, are the rows at the second.
package changes

import (
	"context"
	"math"
	"slices"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/rows/parts"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/spec"
)

// The values of Kind, which are the names that Paimon gives its row kinds.
const (
	inserted     = "+I"
	beforeUpdate = "-U"
	afterUpdate  = "+U"
	deleted      = "-D"
)

// Kind is the column that says what happened to a row. Its id is above those
// of a table's columns, and below those of Paimon's system fields.
var Kind = spec.Field{ID: math.MaxInt32 / 4, Name: "rowkind", Type: &spec.DataType{Kind: spec.VarChar, Length: spec.MaxLength, NotNull: true}}

// Blobs is what a difference needs to know of BLOB columns.
type Blobs interface {
	// Paths is a read.BlobPaths.
	Paths(ctx context.Context, v *plan.View, column string) (*read.PathColumn, error)
	// Places is like Paths, but says where each value of a plan.InBlobFiles column is stored.
	Places(ctx context.Context, v *plan.View, column string) (*read.PathColumn, error)
	// Same reports whether the values at two places are equal.
	Same(ctx context.Context, a, b []byte) (bool, error)
	// Clashes stands for those paths of a partition that depend on its other rows.
	Clashes(ctx context.Context, v *plan.View, column string, dirs []string) (string, error)
}

// Fields returns the columns that a query of a difference may name. A table's own
// column of Kind's name hides Kind, and can only be left out.
func Fields(schema *spec.Schema) []spec.Field {
	if _, hidden := schema.Field(Kind.Name); hidden {
		return schema.Fields
	}
	return slices.Concat([]spec.Field{Kind}, schema.Fields)
}

// Columns returns the names of a difference's columns, given those that its query
// selects, or nil. Kind comes first unless it is selected.
func Columns(schema *spec.Schema, selected []string) []string {
	if selected == nil {
		for _, f := range schema.Fields {
			selected = append(selected, f.Name)
		}
	}
	if slices.Contains(selected, Kind.Name) {
		return selected
	}
	return slices.Concat([]string{Kind.Name}, selected)
}

// Check refuses a query whose difference cannot be given. It reads no manifest.
func Check(ctx context.Context, after *plan.View, q plan.Query) error {
	if _, hidden := after.Schema.Field(Kind.Name); hidden &&
		(q.Columns == nil || slices.Contains(q.Columns, Kind.Name) || slices.Contains(q.Filter.Columns(), Kind.Name)) {
		return refusal.Errorf(syscall.ENOTSUP, "the table has a column of its own named %s, which the changes begin with; "+
			"rename it with ALTER TABLE, or leave it out with since/POINT/select/", Kind.Name)
	}
	return after.CheckComparable(ctx)
}

// Between plans the changes from a snapshot of a view's table, or from no rows if it is nil,
// to the view. Both ends are read under the view's schema. The query is of Fields, and
// applies to the changes. It reads manifests and deletion vectors, and for BLOB paths the names.
func Between(ctx context.Context, from *spec.Snapshot, after *plan.View, q plan.Query, blobs Blobs) (*parts.Set, error) {
	d, err := newDifference(ctx, after.Earlier(from), after, q, blobs)
	if err != nil {
		return nil, err
	}
	planned, err := plan.Compare(ctx, d.ends[before].view, after, d.comparing(q))
	if err != nil {
		return nil, err
	}
	set := &parts.Set{Fields: d.fields, Origin: after.Origin(), Parts: make([]parts.Part, len(planned))}
	for i, part := range planned {
		rows := &column.Rows{Fields: d.fields}
		for _, split := range part.Splits {
			rows.Splits = append(rows.Splits, func(ctx context.Context) (column.Reader, error) { return d.open(ctx, split.(*plan.Change)) })
		}
		set.Parts[i] = parts.Part{Order: part.Order, Bytes: part.Bytes, Rows: rows}
	}
	return set, d.identify(ctx, q, planned, set.Parts)
}

// Partitions returns, in order, the directories of the partitions that may have changes.
func Partitions(ctx context.Context, from *spec.Snapshot, after *plan.View, q plan.Query) ([][]string, error) {
	return plan.ChangedPartitions(ctx, after.Earlier(from), after, plan.Comparing{Query: q, Deleted: read.Deleted})
}

// The two ends of a difference.
const (
	before = iota
	after
)

// end is one snapshot, and how its BLOB columns are shown and compared.
type end struct {
	view          *plan.View
	paths, places []*read.PathColumn
}

// difference is a query of changes. Once it is planned, nothing changes it.
type difference struct {
	ends  [2]end
	blobs Blobs

	fields    []spec.Field // of the result
	filter    *filter.Expr
	given     []spec.Field // Kind, and the columns that are selected or filtered on
	selected  []int        // the positions of fields among those
	withPaths []string     // the BLOB columns among those

	multisets map[*plan.Multisets]string // their identities
}

func newDifference(ctx context.Context, from, to *plan.View, q plan.Query, blobs Blobs) (*difference, error) {
	if err := Check(ctx, to, q); err != nil {
		return nil, err
	}
	d := &difference{ends: [2]end{{view: from}, {view: to}}, blobs: blobs, filter: q.Filter, given: []spec.Field{Kind}}
	columns, known, at := Columns(to.Schema, q.Columns), column.Positions(to.Schema.Fields), map[string]int{Kind.Name: 0}
	for _, name := range slices.Concat(columns, q.Filter.Columns()) {
		if _, seen := at[name]; seen {
			continue
		}
		i, found := known[name]
		if !found {
			return nil, refusal.Errorf(syscall.EINVAL, "the table has no column %q", name)
		}
		f := to.Schema.Fields[i]
		if plan.HoldsBlobs(f.Type) {
			f.Type, d.withPaths = column.StringType, append(d.withPaths, name)
		}
		at[name], d.given = len(d.given), append(d.given, f)
	}
	for _, name := range columns {
		d.fields, d.selected = append(d.fields, d.given[at[name]]), append(d.selected, at[name])
	}
	for i := range d.ends {
		if err := d.ends[i].openBlobs(ctx, blobs, d.withPaths); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func (e *end) openBlobs(ctx context.Context, blobs Blobs, withPaths []string) error {
	for _, name := range withPaths {
		paths, err := blobs.Paths(ctx, e.view, name)
		if err != nil {
			return err
		}
		e.paths = append(e.paths, paths)
	}
	for _, f := range e.view.Schema.Fields {
		if plan.InBlobFiles(e.view.Schema, f) {
			places, err := blobs.Places(ctx, e.view, f.Name)
			if err != nil {
				return err
			}
			e.places = append(e.places, places)
		}
	}
	return nil
}

// comparing returns the part of a query that the data files can answer.
func (d *difference) comparing(q plan.Query) plan.Comparing {
	e, what := d.ends[after], plan.Comparing{Query: q, Deleted: read.Deleted}
	what.Columns, what.WholeFiles = []string{}, false
	for _, f := range d.given[1:] {
		if !slices.Contains(d.withPaths, f.Name) {
			what.Columns = append(what.Columns, f.Name)
		}
	}
	what.Filter = q.Filter.Restrict(what.Columns)
	for _, f := range e.view.Schema.Fields {
		if !plan.InBlobFiles(e.view.Schema, f) {
			what.Compared = append(what.Compared, f.Name)
		}
	}
	what.Columns, what.Compared = withInputs(what.Columns, e.paths), withInputs(what.Compared, slices.Concat(e.paths, e.places))
	if d.withPaths != nil {
		what.Whole = d.pathsMove
	}
	return what
}

func withInputs(names []string, columns []*read.PathColumn) []string {
	for _, c := range columns {
		for _, name := range c.Inputs {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// pathsMove reports whether a row that no commit touched may have another path.
func (d *difference) pathsMove(ctx context.Context, dirs []string) (bool, error) {
	for _, name := range d.withPaths {
		was, err := d.blobs.Clashes(ctx, d.ends[before].view, name, dirs)
		if err != nil {
			return false, err
		}
		if is, err := d.blobs.Clashes(ctx, d.ends[after].view, name, dirs); err != nil || is != was {
			return true, err
		}
	}
	return false, nil
}
