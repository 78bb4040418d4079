package merge

import (
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// Row is one row of vectors that start with all the table's columns.
type Row struct {
	Columns []*column.Vector
	Index   int
	Kind    int64 // as in _VALUE_KIND
}

// Folder applies a table's merge engine to rows that are about to be written, as
// Java's write buffer does. One goroutine uses it at a time.
type Folder struct {
	fields  []spec.Field
	engine  engine
	bitmaps []int // the columns under rbm32

	// kinds is as long as the greatest Index so far, for each kind of record.
	kinds   [deletion + 1][]int64
	sources []source
	records []record
}

// NewFolder refuses, with ENOTSUP, a table whose merges it cannot foresee.
func NewFolder(schema *spec.Schema) (*Folder, error) {
	p, f := &planner{schema: schema}, &Folder{fields: schema.Fields}
	names := make([]string, len(schema.Fields))
	for c, field := range schema.Fields {
		names[c] = field.Name
		switch name := FunctionOf(schema, field.Name); name {
		case "rbm32":
			f.bitmaps = append(f.bitmaps, c)
		case "rbm64", "hll_sketch", "theta_sketch":
			p.refuse("the values of the column %q cannot be checked for its aggregate function %s; write with Flink or Spark", field.Name, name)
		}
	}
	m := p.plan(names)
	if p.err != nil {
		return nil, refusal.Errorf(syscall.ENOTSUP, "cannot merge the table's rows: %w", p.err)
	}
	f.engine = m.newEngine()
	return f, nil
}

// FunctionOf returns the aggregate function that the options give a column, or "" if they give it none that applies.
func FunctionOf(schema *spec.Schema, name string) string {
	switch engine := options.MergeEngine.Of(schema); {
	case engine != options.Aggregation && engine != options.PartialUpdate, slices.Contains(schema.PrimaryKeys, name):
		return ""
	case engine == options.Aggregation && slices.Contains(options.SequenceField.Of(schema), name):
		return "last_value"
	}
	return (&planner{schema: schema}).function(name)
}

// Fold appends to out the record that two or more of one key merge to, in their order, and
// returns its kind. A table that ignores deletes must be given none.
func (f *Folder) Fold(rows []Row, out []*column.Vector) (kind int64, _ error) {
	f.start(len(rows))
	for _, row := range rows {
		f.add(row, row.Kind)
	}
	result, err := f.engine.merge(f.records)
	if err != nil {
		return 0, err
	}
	if r := result.record; r != nil {
		for c := range f.fields {
			r.cell(c).appendTo(out[c])
		}
		return r.kinds[r.row], nil
	}
	row, kind := result.row, int64(insert)
	if row == nil {
		row, kind = result.removed, deletion
	}
	for c, value := range row {
		if value.isNull() && f.fields[c].Type.NotNull {
			return 0, fmt.Errorf("the NOT NULL column %q would be NULL", f.fields[c].Name)
		}
		value.appendTo(out[c])
	}
	return kind, nil
}

// Check fails for a record that the engine rejects. Readers give a lone record
// without merging it, so it could be committed, and fail every merge of its key later.
// name is the column at fault, if it is known.
func (f *Folder) Check(row Row) (name string, _ error) {
	f.start(2)
	if row.Kind == updateBefore || row.Kind == deletion {
		f.add(row, insert)
	}
	f.add(row, row.Kind)
	result, err := f.engine.merge(f.records)
	if err != nil {
		return "", err
	}
	for c, value := range result.row {
		if value.isNull() && f.fields[c].Type.NotNull {
			return f.fields[c].Name, errors.New("the merge engine would make this NOT NULL column NULL")
		}
	}
	for _, c := range f.bitmaps {
		if value := cellAt(row.Columns[c], row.Index); !value.isNull() {
			if _, err := readBitmap(value); err != nil {
				return f.fields[c].Name, fmt.Errorf("rbm32: %w", err)
			}
		}
	}
	return "", nil
}

func (f *Folder) start(records int) {
	f.sources, f.records = slices.Grow(f.sources[:0], records), f.records[:0]
}

func (f *Folder) add(row Row, kind int64) {
	for len(f.kinds[kind]) <= row.Index {
		f.kinds[kind] = append(f.kinds[kind], kind)
	}
	f.sources = append(f.sources, source{columns: row.Columns, kinds: f.kinds[kind]})
	f.records = append(f.records, record{source: &f.sources[len(f.sources)-1], row: row.Index})
}
