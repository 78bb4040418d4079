package rowwrite

import (
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/merge"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// kindNames are the values of a table's rowkind.field, by kind.
var kindNames = []string{layout.Insert: "+I", layout.UpdateBefore: "-U", layout.UpdateAfter: "+U", layout.Delete: "-D"}

// recorder makes rows of a primary-key table into records: the table's columns, and then
// each row's kind. It refuses what Java would drop in silence, or fail to merge later.
type recorder struct {
	schema    *spec.Schema
	mode      Mode
	kindField int             // its position, or -1
	ignoredBy [4]options.Key  // for each kind, the option that has Java drop it
	orders    map[string]bool // see ordersDeletes
	folder    *merge.Folder   // nil if the engine takes any record
}

func newRecorder(schema *spec.Schema, mode Mode, folder *merge.Folder) *recorder {
	r := &recorder{schema: schema, mode: mode, kindField: -1, orders: ordersDeletes(schema)}
	if options.RowKindField.IsSet(schema) {
		r.kindField = positionsOf(schema, []string{options.RowKindField.Raw(schema)})[0]
	}
	if options.IgnoreUpdateBefore.Of(schema) {
		r.ignoredBy[layout.UpdateBefore] = options.IgnoreUpdateBefore.Key
	}
	if ignore := options.IgnoreDeleteIn(schema); ignore.Of(schema) {
		r.ignoredBy[layout.UpdateBefore], r.ignoredBy[layout.Delete] = ignore.Key, ignore.Key
	}
	if options.MergeEngine.Of(schema) != options.Deduplicate {
		r.folder = folder
	}
	return r
}

// records is given the number of rows before the batch.
func (r *recorder) records(rows *column.Batch, first int64) (_ *column.Batch, err error) {
	kinds := &column.Vector{Type: layout.KindField.Type, Layout: column.Int, Len: rows.Len, Ints: make([]int64, rows.Len)}
	records := &column.Batch{Len: rows.Len, Columns: append(slices.Clip(rows.Columns), kinds)}
	if r.mode == Delete {
		err = r.makeDeletes(records, first)
	} else if r.kindField >= 0 {
		err = r.readKinds(rows.Columns[r.kindField], kinds.Ints, first)
	}
	if err != nil || r.folder == nil {
		return records, err
	}
	for row, kind := range kinds.Ints {
		if name, err := r.folder.Check(merge.Row{Columns: records.Columns, Index: row, Kind: kind}); err != nil {
			return nil, badRow(first+int64(row), name, "%w", err)
		}
	}
	return records, nil
}

func (r *recorder) readKinds(names *column.Vector, kinds []int64, first int64) error {
	field := r.schema.Fields[r.kindField].Name
	for row := range kinds {
		text := names.Bytes(row)
		kind := slices.IndexFunc(kindNames, func(name string) bool { return len(text) == len(name) && strings.EqualFold(name, string(text)) })
		if kind < 0 {
			return badRow(first+int64(row), field, "the table takes each row's kind from it, and %.20q is not +I, -U, +U or -D", text)
		}
		if option := r.ignoredBy[kind]; option != "" {
			return badRow(first+int64(row), field, "the table sets %s=true, so a row of kind %s would do nothing; leave such rows out", option, kindNames[kind])
		}
		kinds[row] = int64(kind)
	}
	return nil
}

// makeDeletes changes the columns of a batch, but none of its vectors except the kinds.
func (r *recorder) makeDeletes(records *column.Batch, first int64) error {
	kinds := records.Columns[len(r.schema.Fields)].Ints
	for row := range kinds {
		kinds[row] = layout.Delete
	}
	for c, field := range r.schema.Fields {
		v := records.Columns[c]
		switch {
		case slices.Contains(r.schema.PrimaryKeys, field.Name):
		case r.orders[field.Name]:
			if row := slices.Index(v.Nulls, true); row >= 0 {
				return badRow(first+int64(row), field.Name, "it is NULL, and the table orders a key's versions by it, so the delete would be older than the row")
			}
		case c == r.kindField:
			v = column.New(field.Type, 1)
			v.AppendString(kindNames[layout.Delete])
			v = v.Repeat(0, records.Len)
		case r.folder != nil:
			// These engines build a key's next row on the values of its delete.
			v = withoutNulls(field.Type, column.Nulls(field.Type, records.Len))
		default:
			v = withoutNulls(field.Type, v)
		}
		records.Columns[c] = v
	}
	return nil
}

// withoutNulls puts zero for NULL if the type is NOT NULL.
func withoutNulls(t *spec.DataType, v *column.Vector) *column.Vector {
	if !t.NotNull || !slices.Contains(v.Nulls, true) {
		return v
	}
	out := column.New(t, v.Len)
	for row, null := range v.Nulls {
		if null {
			appendZero(out)
		} else {
			out.AppendFrom(v, row)
		}
	}
	return out
}

// appendZero adds the plainest value of a vector's type that is not NULL.
func appendZero(v *column.Vector) {
	switch v.Layout {
	case column.Int:
		v.AppendInt(0)
	case column.Wide:
		v.AppendWide(0, 0)
	case column.Instant:
		v.AppendInstant(0, 0)
	case column.Float:
		v.AppendFloat(0)
	case column.Bytes:
		v.AppendBytes(nil)
	default:
		switch v.Type.Kind {
		case spec.Variant: // JSON's null, with an empty dictionary
			v.Children[0].AppendBytes([]byte{0})
			v.Children[1].AppendBytes([]byte{1, 0, 0})
		case spec.Vector:
			for range v.Type.Length {
				appendZero(v.Children[0])
			}
		case spec.Row:
			for _, child := range v.Children {
				appendZero(child)
			}
		}
		v.AppendNested()
	}
}
