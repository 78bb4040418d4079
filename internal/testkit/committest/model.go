// Package committest keeps a plain model of a blob table beside the real one, for
// tests that change both and compare what any reader then sees.
package committest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/spec"
)

// Row is a row as the harness writes it. A BLOB is a []byte, an ARRAY a []any and
// a MAP with STRING keys a Row.
type Row = harness.Row

// Edit is rowedit.Changes in plain values. Each update has the key plan.RowID, an int64.
type Edit struct {
	Appends, Updates []Row
	Deletes          []int64
}

// Schema returns the schema of a blob table with deletion vectors, of columns as
// sample.Schema takes them.
func Schema(columns ...string) *spec.Schema {
	schema := sample.Schema(columns...)
	for _, key := range []string{"row-tracking.enabled", "data-evolution.enabled", "deletion-vectors.enabled"} {
		schema.Options[key] = "true"
	}
	return schema
}

// Changes converts an edit.
func (e Edit) Changes(t testing.TB, schema *spec.Schema) rowedit.Changes {
	t.Helper()
	convert := func(row Row) rowedit.Row {
		out := rowedit.Row{Values: map[string]*column.Vector{}, Blobs: map[string]*datafile.Blob{}}
		for _, field := range schema.Fields {
			if value, given := row[field.Name]; given && plan.InBlobFiles(schema, field) {
				out.Blobs[field.Name] = toBlob(value)
			} else if given {
				out.Values[field.Name] = column.New(field.Type, 1)
				appendValue(t, out.Values[field.Name], value)
			}
		}
		return out
	}
	changes := rowedit.Changes{Deletes: e.Deletes}
	for _, row := range e.Appends {
		changes.Appends = append(changes.Appends, convert(row))
	}
	for _, row := range e.Updates {
		cells := convert(row)
		changes.Updates = append(changes.Updates, rowedit.Update{RowID: row[plan.RowID].(int64), Values: cells.Values, Blobs: cells.Blobs})
	}
	return changes
}

func appendValue(t testing.TB, v *column.Vector, value any) {
	switch value := value.(type) {
	case nil:
		v.AppendNull()
	case []any:
		for _, element := range value {
			appendValue(t, v.Children[0], element)
		}
		v.AppendNested()
	default:
		if err := column.ParseText(v, fmt.Sprint(value)); err != nil {
			t.Fatal(err)
		}
	}
}

func toBlob(value any) *datafile.Blob {
	source := func(value any) *datafile.Source {
		if value == nil {
			return nil
		}
		return datafile.Bytes(value.([]byte))
	}
	blob := &datafile.Blob{}
	switch value := value.(type) {
	case nil:
		return nil
	case []any:
		for _, element := range value {
			blob.Elements = append(blob.Elements, source(element))
		}
	case Row:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			blob.Keys, blob.Elements = append(blob.Keys, []byte(key)), append(blob.Elements, source(value[key]))
		}
	default:
		blob.Source = source(value)
	}
	return blob
}

// Model is a table and the rows that it should have.
type Model struct {
	Table  catalog.Table
	Schema *spec.Schema
	Rows   map[int64]Row // by row id

	commits int64
}

// Create makes the table db.name.
func Create(t testing.TB, c catalog.Catalog, name string, schema *spec.Schema) *Model {
	t.Helper()
	table, err := sample.Create(t.Context(), c, catalog.Identifier{Database: "db", Object: name}, schema)
	if err != nil {
		t.Fatal(err)
	}
	return &Model{Table: table, Schema: schema, Rows: map[int64]Row{}}
}

// Request returns the request that commits an edit, with a new identifier.
func (m *Model) Request(t testing.TB, edit Edit) commit.Request {
	t.Helper()
	m.commits++
	return commit.Request{Table: m.Table, User: "model", Identifier: m.commits, Edit: rowedit.Fixed(edit.Changes(t, m.Schema))}
}

// Commit changes both the table and the model.
func (m *Model) Commit(t testing.TB, edit Edit) *commit.Receipt {
	t.Helper()
	receipt, err := commit.Run(t.Context(), m.Request(t, edit))
	if err != nil {
		t.Fatal(err)
	}
	m.Apply(edit, receipt.RowIDs...)
	return receipt
}

// Apply changes only the model. The appended rows get the given ids.
func (m *Model) Apply(edit Edit, rowIDs ...int64) {
	for i, row := range edit.Appends {
		m.Rows[rowIDs[i]] = maps.Clone(row)
	}
	for _, update := range edit.Updates {
		maps.Copy(m.Rows[update[plan.RowID].(int64)], update)
	}
	for _, id := range edit.Deletes {
		delete(m.Rows, id)
	}
}

// Want returns the rows as the harness and Read give them, with their ids.
func (m *Model) Want() []Row {
	var rows []Row
	for id, row := range m.Rows {
		want := Row{plan.RowID: id}
		for _, field := range m.Schema.Fields {
			want[field.Name] = digests(row[field.Name])
		}
		rows = append(rows, want)
	}
	return rows
}

func digests(value any) any {
	switch value := value.(type) {
	case []byte:
		return harness.Digest(value)
	case []any:
		out := make([]any, len(value))
		for i, element := range value {
			out[i] = digests(element)
		}
		return out
	case Row:
		out := Row{}
		for key, element := range value {
			out[key] = digests(element)
		}
		return out
	}
	return value
}

// Check compares the model with what our own reader sees.
func (m *Model) Check(t testing.TB) {
	t.Helper()
	harness.Same(t, m.Table.Info().ID.String(), Read(t, m.Table), m.Want())
}

// RandomEdit returns a mix of changes with at least one append. It knows columns
// of STRING and BLOB, and ARRAYs and MAPs of them.
func (m *Model) RandomEdit(random *rand.Rand) Edit {
	var edit Edit
	for range 1 + random.IntN(4) {
		row := Row{}
		for _, field := range m.Schema.Fields {
			row[field.Name] = randomValue(random, field.Type)
		}
		for _, key := range m.Schema.PartitionKeys {
			row[key] = []any{"a", "b", "c", nil}[random.IntN(4)]
		}
		edit.Appends = append(edit.Appends, row)
	}
	ids := slices.Sorted(maps.Keys(m.Rows))
	for range min(len(ids), random.IntN(6)) {
		update := Row{plan.RowID: ids[random.IntN(len(ids))]}
		for _, field := range m.Schema.Fields {
			if random.IntN(2) == 0 && !slices.Contains(m.Schema.PartitionKeys, field.Name) {
				update[field.Name] = randomValue(random, field.Type)
			}
		}
		edit.Updates = append(edit.Updates, update)
	}
	for range min(len(ids), random.IntN(3)) {
		edit.Deletes = append(edit.Deletes, ids[random.IntN(len(ids))])
	}
	return edit
}

func randomValue(random *rand.Rand, t *spec.DataType) any {
	if random.IntN(6) == 0 {
		return nil
	}
	switch t.Kind {
	case spec.Blob:
		data := make([]byte, random.IntN(3)*random.IntN(60))
		for i := range data {
			data[i] = byte(random.Uint32())
		}
		return data
	case spec.Array:
		elements := make([]any, random.IntN(4))
		for i := range elements {
			elements[i] = randomValue(random, t.Element)
		}
		return elements
	case spec.Map:
		entries := Row{}
		for i := range random.IntN(3) {
			entries[fmt.Sprint("key", i)] = randomValue(random, t.Value)
		}
		return entries
	default:
		return fmt.Sprint("text", random.IntN(1e6))
	}
}
