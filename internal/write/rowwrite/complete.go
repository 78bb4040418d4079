package rowwrite

import (
	"fmt"
	"math"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/spec"
)

// completer makes rows of the given columns into rows of the table (Paimon's TableWriteImpl).
// A default value replaces any NULL, except one that is given for a NOT NULL column.
type completer struct {
	given   int
	columns []completedColumn
}

type completedColumn struct {
	field    spec.Field
	source   int            // its position among the given columns, or -1
	fallback *column.Vector // of one value, which is NULL if there is no default
	repeated *column.Vector // fallback many times, shared by the batches
	isKey    bool
	required bool // NULL is an error
}

// newCompleter lets a Delete have NULL in the NOT NULL columns that are not keys.
func newCompleter(view *plan.View, request Request) (*completer, error) {
	schema, sources := view.Schema, map[string]int{}
	known := column.Positions(schema.Fields)
	for i, name := range request.Given {
		if _, found := known[name]; !found {
			return nil, invalid("the table has no column %q", name)
		}
		if _, twice := sources[name]; twice {
			return nil, invalid("column %q is given twice", name)
		}
		sources[name] = i
	}
	keys := column.NameSet(slices.Concat(schema.PartitionKeys, schema.PrimaryKeys, options.BucketKey.Of(schema)))
	c := &completer{given: len(request.Given)}
	for _, field := range schema.Fields {
		col := completedColumn{field: field, source: -1, fallback: column.Nulls(field.Type, 1), isKey: keys[field.Name]}
		col.required = field.Type.NotNull && (request.Mode != Delete || col.isKey)
		source, given := sources[field.Name]
		if given {
			col.source = source
		}
		var err error
		switch {
		case !given && field.DefaultValue == nil && slices.Contains(schema.PrimaryKeys, field.Name):
			err = invalid("column %q is part of the primary key, and is not given", field.Name)
		case given && field.Type.NotNull, field.DefaultValue == nil && request.Mode == Delete:
		default:
			col.fallback, err = rowedit.DefaultValue(field, view.Zone())
		}
		if err != nil {
			return nil, err
		}
		c.columns = append(c.columns, col)
	}
	return c, nil
}

// batch is given the number of rows before this one.
func (c *completer) batch(given *column.Batch, first int64) (*column.Batch, error) {
	if len(given.Columns) != c.given {
		return nil, fmt.Errorf("a batch has %d columns where %d are named", len(given.Columns), c.given)
	}
	whole := &column.Batch{Len: given.Len, Columns: make([]*column.Vector, len(c.columns))}
	for i := range c.columns {
		col := &c.columns[i]
		v, err := col.values(given, first)
		if err != nil {
			return nil, err
		}
		if col.isKey && v.Layout == column.Float {
			v = withJavaNaNs(v)
		}
		whole.Columns[i] = v
	}
	return whole, nil
}

func (c *completedColumn) values(given *column.Batch, first int64) (*column.Vector, error) {
	if c.source < 0 {
		if c.repeated == nil || c.repeated.Len < given.Len {
			c.repeated = c.fallback.Repeat(0, given.Len)
		}
		return c.repeated.Slice(0, given.Len), nil
	}
	v := given.Columns[c.source]
	if v.Len != given.Len || !hasLayouts(v, c.field.Type) {
		return nil, fmt.Errorf("column %q of type %s was given values of type %s", c.field.Name, c.field.Type, v.Type)
	}
	if row := slices.Index(v.Nulls, true); row >= 0 && c.required {
		return nil, badRow(first+int64(row), c.field.Name, "it is NULL, and the column is NOT NULL")
	}
	for row := 0; len(v.Children) > 0 && row < v.Len; row++ {
		if hasForbiddenNull(v, c.field.Type, row) {
			return nil, badRow(first+int64(row), c.field.Name, "it has a NULL in a map's key or a NOT NULL part of %s", c.field.Type)
		}
	}
	if c.fallback.IsNull(0) || !slices.Contains(v.Nulls, true) {
		return v, nil
	}
	filled := column.New(c.field.Type, v.Len)
	for row, null := range v.Nulls {
		if null {
			filled.AppendFrom(c.fallback, 0)
		} else {
			filled.AppendFrom(v, row)
		}
	}
	return filled, nil
}

func hasLayouts(v *column.Vector, t *spec.DataType) bool {
	return v.Layout == column.LayoutOf(t) && slices.EqualFunc(v.Children, column.ChildTypes(t), hasLayouts)
}

// hasForbiddenNull looks below value i of a nested vector.
func hasForbiddenNull(v *column.Vector, t *spec.DataType, i int) bool {
	if v.IsNull(i) {
		return false
	}
	from, to := i, i+1
	if v.Layout == column.List {
		from, to = v.Offsets[i], v.Offsets[i+1]
	}
	for c, child := range v.Children {
		if child.Nulls == nil && len(child.Children) == 0 {
			continue
		}
		childType := column.ChildTypes(t)[c]
		// A blob file, unlike Parquet, can hold a map's NULL key.
		isKey := c == 0 && t.Kind == spec.Map && !plan.HoldsBlobs(t)
		required := childType.NotNull || isKey || t.Kind == spec.Multiset || t.Kind == spec.Variant
		for j := from; j < to; j++ {
			if required && child.IsNull(j) || hasForbiddenNull(child, childType, j) {
				return true
			}
		}
	}
	return false
}

// withJavaNaNs gives each NaN the bits of Java's, since keys are hashed and compared as bytes.
func withJavaNaNs(v *column.Vector) *column.Vector {
	if !slices.ContainsFunc(v.Floats, math.IsNaN) {
		return v
	}
	out := *v
	out.Floats = slices.Clone(v.Floats)
	for i, f := range out.Floats {
		if math.IsNaN(f) {
			out.Floats[i] = math.Float64frombits(0x7ff8 << 48)
		}
	}
	return &out
}
