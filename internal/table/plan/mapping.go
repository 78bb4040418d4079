package scan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/paimonfs/paimonfs/internal/data/cast"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/spec"
)

// mapping makes some of the view's columns from the files of one schema. A column
// is found by its id in that schema, and then by that schema's name in the file.
type mapping struct {
	stored  []spec.Field // what to read from the file
	options format.Options
	outputs []output
}

// output is how one column is made. With neither position it is all NULL.
type output struct {
	field     spec.Field
	partition int // its position in the manifest's partition row, or -1
	stored    int // its position in mapping.stored, or -1
	cast      func(*column.Vector) (*column.Vector, error)
}

// StoredField returns the column of an id as a file holds it, if it does.
func StoredField(schema *spec.Schema, file *manifest.FileMeta, id int) (spec.Field, bool) {
	i := fieldWithID(schema.Fields, id)
	if i < 0 || !holds(schema, file, schema.Fields[i]) {
		return spec.Field{}, false
	}
	return schema.Fields[i], true
}

// holds reports whether a file has a column of its own schema (Java's
// TableSchema.dataFileSchema).
func holds(schema *spec.Schema, file *manifest.FileMeta, f spec.Field) bool {
	if file.WriteCols != nil {
		return slices.Contains(file.WriteCols, f.Name)
	}
	if !schema.Enabled("data-evolution.write-cols-optimization.enabled") || !schema.Enabled("data-evolution.enabled") {
		return true
	}
	_, vectorsApart := schema.Options["vector.file.format"]
	return !InBlobFiles(schema, f) && (f.Type.Kind != spec.Vector || !vectorsApart)
}

// holdsPartOf reports whether a file has only some members of a ROW column, which
// it lists as "column.member".
func holdsPartOf(schema *spec.Schema, file *manifest.FileMeta, id int) bool {
	i := fieldWithID(schema.Fields, id)
	return i >= 0 && schema.Fields[i].Type.Kind == spec.Row && slices.ContainsFunc(file.WriteCols, func(path string) bool {
		return strings.HasPrefix(path, schema.Fields[i].Name+".") && fieldNamed(schema.Fields, path) < 0
	})
}

// source prepares a read of fields from a file whose schema is loaded.
func (p *planner) source(e *manifest.Entry, fields []spec.Field) (source, error) {
	if err := format.Check(e.File.Name); err != nil {
		return source{}, err
	}
	key := strconv.AppendInt(make([]byte, 0, 128), e.File.SchemaID, 10)
	for _, f := range fields {
		key = strconv.AppendInt(append(key, ','), int64(f.ID), 10)
	}
	if e.File.WriteCols != nil {
		key = fmt.Appendf(key, "%q", e.File.WriteCols)
	}
	m := p.mappings[string(key)]
	if m == nil {
		var err error
		if m, err = newMapping(p.view, p.schemas[e.File.SchemaID], &e.File, fields); err != nil {
			return source{}, err
		}
		p.mappings[string(key)] = m
	}
	return source{p.view, e, m}, nil
}

func newMapping(view *View, written *spec.Schema, file *manifest.FileMeta, fields []spec.Field) (*mapping, error) {
	m := &mapping{}
	// The option that a file was written under says how it is stored, whatever it is now.
	if !strings.EqualFold(strings.TrimSpace(written.Options["orc.timestamp-ltz.legacy.type"]), "false") {
		m.options.ORCInstantZone = view.Zone()
	}
	for _, f := range fields {
		out := output{field: f, partition: slices.Index(view.Schema.PartitionKeys, f.Name), stored: -1}
		stored, held := StoredField(written, file, f.ID)
		if isSystemField(f) {
			stored, held = f, true
		}
		switch {
		case out.partition >= 0:
		case held:
			if err := checkColumn(written, stored); err != nil {
				return nil, err
			}
			var err error
			if out.cast, err = cast.NewIn(stored.Type, f.Type, view.Zone()); err != nil {
				return nil, fmt.Errorf("column %q, as written under schema %d: %w", f.Name, written.ID, err)
			}
			out.stored, m.stored = len(m.stored), append(m.stored, stored)
		case f.Type.NotNull:
			return nil, fmt.Errorf("column %q is NOT NULL, but %s does not hold it", f.Name, file.Name)
		}
		m.outputs = append(m.outputs, out)
	}
	return m, nil
}

// constants returns one value for each output that is not read from the file.
func (m *mapping) constants(partition []byte) ([]*column.Vector, error) {
	values := make([]*column.Vector, len(m.outputs))
	for i, out := range m.outputs {
		if out.partition >= 0 {
			values[i] = column.New(out.field.Type, 1)
			if err := column.DecodeField(partition, out.partition, values[i]); err != nil {
				return nil, err
			}
		} else if out.stored < 0 {
			values[i] = column.Nulls(out.field.Type, 1)
		}
	}
	return values, nil
}

// apply makes the outputs from the stored columns of the rows from position on.
// It grows constants in place, so that later batches share their memory.
func (m *mapping) apply(in *column.Batch, constants []*column.Vector, file *manifest.FileMeta, position int64) (*column.Batch, error) {
	batch := &column.Batch{Len: in.Len, Columns: make([]*column.Vector, len(m.outputs))}
	for i, out := range m.outputs {
		switch {
		case out.stored < 0:
			if constants[i].Len < in.Len {
				constants[i] = constants[i].Repeat(0, in.Len)
			}
			batch.Columns[i] = constants[i].Slice(0, in.Len)
		case out.field.ID == rowIDField.ID && file.FirstRowID != nil:
			batch.Columns[i] = fillRowIDs(in.Columns[out.stored], *file.FirstRowID+position)
		default:
			var err error
			if batch.Columns[i], err = out.cast(in.Columns[out.stored]); err != nil {
				return nil, fmt.Errorf("column %q: %w", out.field.Name, err)
			}
		}
	}
	return batch, nil
}

// fillRowIDs counts from first wherever a compaction has not stored the id.
func fillRowIDs(stored *column.Vector, first int64) *column.Vector {
	ids := column.New(rowIDField.Type, stored.Len)
	for i := range stored.Len {
		if stored.IsNull(i) {
			ids.AppendInt(first + int64(i))
		} else {
			ids.AppendInt(stored.Ints[i])
		}
	}
	return ids
}
