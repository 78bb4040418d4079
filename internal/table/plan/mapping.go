package plan

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/paimonfs/paimonfs/internal/data/cast"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/spec"
)

// Mapping says how to make some of a view's columns from the files of one schema.
// A column is found by its id in that schema, and then by that schema's name in the file.
type Mapping struct {
	Stored  []spec.Field // what to read from the file
	Options format.Options
	Outputs []Output
}

// Output says how one column is made. With neither position it is all NULL.
type Output struct {
	Field     spec.Field
	Partition int // its position in the manifest's partition row, or -1
	Stored    int // its position in Mapping.Stored, or -1
	Cast      func(*column.Vector) (*column.Vector, error)
}

// source prepares a read of fields from a file whose schema is loaded.
func (p *planner) source(e *manifest.Entry, fields []spec.Field) (Source, error) {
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
			return Source{}, err
		}
		p.mappings[string(key)] = m
	}
	return Source{Branch: p.view, Entry: e, Mapping: m, limit: p.limit}, m.Options.Check(e.File.Name)
}

func newMapping(view *View, written *spec.Schema, file *manifest.FileMeta, fields []spec.Field) (*Mapping, error) {
	m := &Mapping{Options: fileOptions(view, written, file)}
	inFile := StoredFields(written, file)
	for _, f := range fields {
		out := Output{Field: f, Partition: slices.Index(view.Schema.PartitionKeys, f.Name), Stored: -1}
		stored, held := inFile[f.ID]
		if layout.IsSystemField(f) {
			stored, held = f, true
		}
		switch {
		case out.Partition >= 0:
		case held:
			if err := checkColumn(written, stored); err != nil {
				return nil, err
			}
			var err error
			if out.Cast, err = cast.NewIn(stored.Type, f.Type, view.Zone()); err != nil {
				return nil, fmt.Errorf("column %q, as written under schema %d: %w", f.Name, written.ID, err)
			}
			out.Stored, m.Stored = len(m.Stored), append(m.Stored, stored)
		case f.Type.NotNull:
			return nil, fmt.Errorf("column %q is NOT NULL, but %s does not hold it", f.Name, file.Name)
		}
		m.Outputs = append(m.Outputs, out)
	}
	return m, nil
}
