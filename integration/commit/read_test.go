//go:build interop

package commit_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/committest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/spec"
)

type (
	row  = harness.Row
	edit = committest.Edit
)

const (
	arrayColumn = `pages {"type": "ARRAY", "element": "BLOB"}`
	mapColumn   = `parts {"type": "MAP", "key": "STRING", "value": "BLOB"}`
)

// warehouse collects reads, so that each engine does all of them in one process.
type warehouse struct {
	catalog.Catalog
	options map[string]string
	steps   map[harness.Engine][]harness.Step
	wants   map[harness.Engine][][]row
}

func newWarehouse(t *testing.T) *warehouse {
	t.Parallel()
	dir := t.TempDir()
	return &warehouse{
		Catalog: catalogtest.Local(t, dir), options: harness.Local(dir),
		steps: map[harness.Engine][]harness.Step{}, wants: map[harness.Engine][][]row{},
	}
}

// expect notes that the model's current snapshot has the model's rows, for the
// given engines or for all, and checks it with our own reader.
func (w *warehouse) expect(t *testing.T, m *committest.Model, engines ...harness.Engine) {
	t.Helper()
	m.Check(t)
	w.expectWhere(t, m, nil, engines...)
}

func (w *warehouse) expectWhere(t *testing.T, m *committest.Model, where map[string]string, engines ...harness.Engine) {
	t.Helper()
	want := m.Want()
	for column, value := range where {
		want = slices.DeleteFunc(want, func(r row) bool { return r[column] != value })
	}
	w.expectStep(harness.Step{
		Op: harness.Scan, Table: m.Table.Info().ID.String(), RowIDs: true, Where: where,
		Options: map[string]string{"scan.snapshot-id": fmt.Sprint(committest.View(t, m.Table).Snapshot.ID)},
	}, want, engines...)
}

func (w *warehouse) expectStep(step harness.Step, want []row, engines ...harness.Engine) {
	if len(engines) == 0 {
		engines = harness.Engines
	}
	for _, engine := range engines {
		w.steps[engine], w.wants[engine] = append(w.steps[engine], step), append(w.wants[engine], want)
	}
}

// verify has the engines do the reads that were noted.
func (w *warehouse) verify(t *testing.T) {
	t.Helper()
	for engine, steps := range w.steps {
		for i, rows := range harness.Do(t, engine, w.options, steps...) {
			harness.Same(t, fmt.Sprint(engine, "'s read of ", steps[i].Table, steps[i].Options, steps[i].Where), rows, w.wants[engine][i])
		}
	}
	clear(w.steps)
	clear(w.wants)
}

func update(id int64, column string, value any) row { return row{plan.RowID: id, column: value} }

func file(name string) row { return row{"name": name, "label": "of " + name, "data": []byte(name)} }

func TestEachKindOfChange(t *testing.T) {
	w := newWarehouse(t)
	m := committest.Create(t, w, "files", committest.Schema("name STRING", "label STRING", "data BLOB", "thumb BLOB"))
	for _, e := range []edit{
		{Appends: []row{file("a"), file("b"), {"name": "null"}, {"name": "empty", "data": []byte{}}, file("e")}},
		{Appends: []row{file("f"), {"name": "marker", "data": []byte("_PAIMON_BLOB_PLACEHOLDER")}, file("h")}},
		{Updates: []row{update(1, "data", []byte("one row in the middle"))}},
		{Updates: []row{update(0, "data", []byte("with placeholders")), update(4, "data", []byte("between"))}},
		{Updates: []row{update(1, "data", nil), update(2, "data", []byte("was NULL")), update(5, "thumb", []byte("small"))}},
		{Updates: []row{update(0, "name", "renamed"), update(7, "label", nil)}},
		{Deletes: []int64{3, 6}},
		{Deletes: []int64{2}}, // moves the other group's vector to a new index file
		{Updates: []row{update(4, "name", "renamed")}, Deletes: []int64{0}},
		{Appends: []row{file("i")}, Updates: []row{update(5, "data", []byte("all at once")), update(5, "name", "j")}, Deletes: []int64{7}},
		{Deletes: []int64{8}}, // a whole group
	} {
		m.Commit(t, e)
		w.expect(t, m)
	}
	// The statistics of the names that were appended no longer hold for these.
	for _, name := range []string{"renamed", "j", "f", "b"} {
		w.expectWhere(t, m, map[string]string{"name": name})
	}

	table := committest.Create(t, w, "filetable", rowedit.FileTableSchema(true))
	table.Commit(t, edit{Appends: []row{
		{"key": "é/中", "mtime": "2026-01-31T09:00:00.000001Z", "data_names": []any{"p1", "p2", "p3"}, "data": []any{[]byte("one"), nil, []byte{}}},
		{"key": "empty", "data_names": []any{}, "data": []any{}},
		{"key": "null"},
	}})
	w.expect(t, table)
	w.expectWhere(t, table, map[string]string{"key": "é/中"})
	w.verify(t)
}

func TestRandomChanges(t *testing.T) {
	w := newWarehouse(t)
	for seed, test := range []struct {
		options   string
		partition []string
		engines   []harness.Engine
	}{
		{options: "manifest.merge-min-count=4"},
		{options: "blob.target-file-size=40b manifest.merge-min-count=4", partition: []string{"part"}},
		{options: "index-file-in-data-file-dir=true data-file.prefix=mine-", partition: []string{"part"}},
		// pypaimon reads neither 64-bit deletion vectors nor this layout.
		{options: "deletion-vectors.bitmap64=true data-file.path-directory=data/files file.format=orc", engines: []harness.Engine{harness.JavaPaimon}},
	} {
		schema := committest.Schema("name STRING", "part STRING", "data BLOB", `tags {"type": "ARRAY", "element": "STRING"}`, arrayColumn, mapColumn)
		schema.PartitionKeys = append(schema.PartitionKeys, test.partition...)
		setOptions(schema, test.options)
		m := committest.Create(t, w, fmt.Sprint("t", seed), schema)
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		for i := range 12 {
			if m.Commit(t, m.RandomEdit(random)); i%4 == 3 {
				w.expect(t, m, test.engines...)
			}
		}
		// Readers skip manifests by their partition statistics.
		for _, part := range []string{"a", "c"} {
			w.expectWhere(t, m, map[string]string{"part": part}, test.engines...)
		}
	}
	w.verify(t)
}

func setOptions(schema *spec.Schema, options string) {
	for option := range strings.FieldsSeq(options) {
		key, value, _ := strings.Cut(option, "=")
		schema.Options[key] = value
	}
}

// pypaimon spells such directories in its own way, and cannot read Java's either.
func TestJavaFindsPartitionDirectories(t *testing.T) {
	w := newWarehouse(t)
	for _, legacy := range []string{"true", "false"} {
		schema := committest.Schema("name STRING", "day DATE", "at TIMESTAMP(3)", "text STRING", "data BLOB")
		schema.PartitionKeys, schema.Options["partition.legacy-name"] = []string{"day", "at", "text"}, legacy
		m := committest.Create(t, w, "legacy_"+legacy, schema)
		m.Commit(t, edit{Appends: []row{
			{"name": "a", "day": "2026-01-31", "at": "2026-01-31T09:00:00.000", "text": "a/b: 100% é", "data": []byte("a")},
			{"name": "b", "day": "1969-12-31", "at": "2026-01-31T09:00:01.500", "text": " ", "data": []byte("b")},
			{"name": "c", "data": []byte("c")},
		}})
		w.expect(t, m, harness.JavaPaimon)
	}
	w.verify(t)
}

func TestSampleWarehouse(t *testing.T) {
	w := newWarehouse(t)
	if err := sample.Write(t.Context(), w); err != nil {
		t.Fatal(err)
	}
	ours := map[catalog.Identifier][]row{}
	for _, id := range []catalog.Identifier{sample.Orders, sample.Customers, sample.Photos} {
		table, err := w.Table(t.Context(), id)
		if err != nil {
			t.Fatal(err)
		}
		ours[id] = committest.Read(t, table)
		w.expectStep(harness.Step{Op: harness.Scan, Table: id.String(), RowIDs: id == sample.Photos}, ours[id])
	}
	orders := harness.Step{Op: harness.Scan, Table: sample.Orders.String()}
	tagged, lastDay := orders, orders
	tagged.Options, lastDay.Where = map[string]string{"scan.tag-name": "v1"}, map[string]string{"dt": "2026-01-31"}
	w.expectStep(tagged, ours[sample.Orders][:2*sample.OrdersPerDay])
	w.expectStep(lastDay, ours[sample.Orders][2*sample.OrdersPerDay:])
	w.verify(t)

	// Java carries on from our sequence numbers and keys.
	moved := maps.Clone(ours[sample.Customers][1])
	moved["city"] = "Oslo"
	want := slices.Concat(ours[sample.Customers][:1], []row{moved}, ours[sample.Customers][2:])
	rows := harness.Do(t, harness.JavaPaimon, w.options,
		harness.Step{Op: harness.Append, Table: sample.Customers.String(), Rows: []row{moved}, Options: map[string]string{"commit.force-compact": "true", "num-sorted-run.compaction-trigger": "2"}},
		harness.Step{Op: harness.Scan, Table: sample.Customers.String()})
	harness.Same(t, "the table after Java's update", rows[1], want)
}
