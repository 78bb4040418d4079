//go:build interop

package read_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/table/deletion"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
	"github.com/paimonfs/paimonfs/spec"
)

func createStep(table, columns string, partitionKeys []string, options ...string) harness.Step {
	s := &spec.Schema{Version: 3, HighestFieldID: -1, PartitionKeys: partitionKeys, PrimaryKeys: []string{}, Options: map[string]string{}}
	for _, text := range strings.Split(columns, "; ") {
		tabletest.AddColumn(s, text)
	}
	for _, option := range options {
		key, value, _ := strings.Cut(option, "=")
		s.Options[key] = value
	}
	return harness.Step{Op: harness.Create, Table: "db." + table, Schema: s}
}

func latestIn(t *testing.T, warehouse, table string) *plan.View {
	return must.Get(plan.Latest(t.Context(), catalogtest.OpenTable(t, warehouse+"/db.db/"+table), nil))
}

// awkwardValues are in ascending order, as data.csv shows them.
var awkwardValues = map[string][]string{
	"STRING":                            {"50%", "a b:c=d", "a very long value that bounds cut short 1", "a very long value that bounds cut short 2", "é😀"},
	"BOOLEAN":                           {"false", "true"},
	"TINYINT":                           {"-128", "127"},
	"BIGINT":                            {"-9223372036854775808", "0"},
	"DOUBLE":                            {"-1.5", "0.00001", "10000000000"},
	"DECIMAL(10, 2)":                    {"-0.01", "1.50"},
	"DECIMAL(30, 10)":                   {"-18446744073709551617.0000000000", "0.0000000120"},
	"DATE":                              {"1500-03-01", "1969-12-31", "2024-01-02"},
	"TIME(3)":                           {"03:04:00.000", "03:04:00.120"},
	"TIMESTAMP(3)":                      {"1960-01-01T00:00:00.000", "2024-01-02T03:04:05.120"},
	"TIMESTAMP(6)":                      {"2024-01-02T03:04:05.000000", "2024-01-02T03:04:05.000001"},
	"TIMESTAMP(6) WITH LOCAL TIME ZONE": {"2024-01-02T03:04:00.000000Z", "2024-01-02T03:04:05.123456Z"},
}

// Each value is a partition k and a column v of its own file, so the paths, the
// partition bytes and both kinds of statistics are all the other writer's.
func TestOtherWritersPartitionsAndStatistics(t *testing.T) {
	for _, c := range []struct {
		engine  harness.Engine
		options [][]string
	}{
		{harness.JavaPaimon, [][]string{{}, {"partition.legacy-name=false", "file.format=orc"}, {"file.format=avro"}}},
		{harness.PyPaimon, [][]string{{"metadata.stats-mode=full"}}},
	} {
		warehouse, kinds := t.TempDir(), map[string]string{}
		var steps []harness.Step
		for kind, values := range awkwardValues {
			rows := []harness.Row{{"id": -1}}
			for id, value := range batchValues(kind, values) {
				rows = append(rows, harness.Row{"id": id, "k": value, "v": value})
			}
			for _, options := range c.options {
				table := fmt.Sprint("t", len(kinds))
				kinds[table] = kind
				steps = append(steps, createStep(table, fmt.Sprintf("id INT; k %s; v %[1]s", kind), []string{"k"}, options...),
					harness.Step{Op: harness.Append, Table: "db." + table, Rows: rows})
			}
		}
		harness.Do(t, c.engine, harness.Local(warehouse), steps...)
		for table, kind := range kinds {
			view := latestIn(t, warehouse, table)
			t.Run(fmt.Sprint(c.engine, kind, view.Schema.Options), func(t *testing.T) {
				checkEachValue(t, view, awkwardValues[kind])
				for _, e := range must.Get(view.Files(t.Context())) {
					ours := must.Get(view.Layout.Row(must.Get(view.Layout.Dirs(e.Partition))))
					if c.engine == harness.JavaPaimon && !bytes.Equal(ours, e.Partition) {
						t.Errorf("Java's partition %x is our %x", e.Partition, ours)
					}
				}
			})
		}
	}
}

func batchValues(kind string, values []string) (out []json.RawMessage) {
	v := tabletest.BatchOf([]spec.Field{{Type: tabletest.TypeOf(kind)}}, values).Columns[0]
	for i := range v.Len {
		out = append(out, column.AppendJSON(nil, v, i))
	}
	return out
}

func checkEachValue(t *testing.T, view *plan.View, values []string) {
	expectIDs := func(condition string, from, to int) {
		t.Helper()
		var want []string
		for id := from; id < to; id++ {
			want = append(want, fmt.Sprint(id))
		}
		got, err := tabletest.TryLines(t, view, plan.Query{Columns: []string{"id"}, Filter: must.Get(filter.Parse(condition, view.Schema.Fields))})
		if slices.Sort(got); err != nil || !slices.Equal(got, want) {
			t.Errorf("where %s: got %q, %v; want %q", condition, got, err, want)
		}
	}
	for _, name := range []string{"k", "v"} {
		expectIDs(name+" is null", -1, 0)
		for id, value := range values {
			expectIDs(fmt.Sprintf("%s = '%s'", name, value), id, id+1)
			expectIDs(fmt.Sprintf("%s > '%s'", name, value), id+1, len(values))
			expectIDs(fmt.Sprintf("%s < '%s'", name, value), 0, id)
		}
	}
	for _, p := range must.Get(view.Partitions(t.Context(), all)) {
		if got, err := tabletest.TryLines(t, view, plan.Query{Partition: p.Dirs}); len(got) != 1 {
			t.Errorf("%s has %q, %v", p.Dirs, got, err)
		}
	}
}

func TestPypaimonsVectorFiles(t *testing.T) {
	warehouse := t.TempDir()
	harness.Do(t, harness.PyPaimon, harness.Local(warehouse),
		createStep("t", `v {"type":"VECTOR","element":"FLOAT","length":1}; id INT`, []string{},
			append(evolving, "vector.file.format=parquet", "data-evolution.write-cols-optimization.enabled=true")...),
		harness.Step{Op: harness.Append, Table: "db.t", Rows: []harness.Row{{"id": 1, "v": []float64{0.5}}, {"id": 2, "v": []float64{1.5}}}})
	view := latestIn(t, warehouse, "t")
	tabletest.Expect(t, view, all, "[0.5],1", "[1.5],2")
	if g := must.Get(view.Groups(t.Context()))[0]; len(g.Vectors) != 1 || g.Anchor.File.WriteCols != nil {
		t.Errorf("there are %d vector files, and the write columns %q", len(g.Vectors), g.Anchor.File.WriteCols)
	}
}

func TestJavasWideDeletionVectors(t *testing.T) {
	warehouse := t.TempDir()
	harness.Do(t, harness.JavaPaimon, harness.Local(warehouse),
		createStep("t", "id INT", []string{}, append(evolving, "deletion-vectors.bitmap64=true")...),
		harness.Step{Op: harness.Append, Table: "db.t", Rows: []harness.Row{{"id": 0}, {"id": 1}, {"id": 2}}},
		harness.Step{Op: harness.Delete, Table: "db.t", Rows: []harness.Row{{"_ROW_ID": 1}}})
	view := latestIn(t, warehouse, "t")
	tabletest.Expect(t, view, all, "0", "2")

	d := must.Get(view.Groups(t.Context()))[0].Deletion
	ours, ranges, err := deletion.Encode(map[string]*deletion.Vector{d.Range.DataFile: must.Get(read.Deleted(t.Context(), view, d))}, true)
	must.Succeed(t, err)
	if java := must.Get(os.ReadFile(warehouse + "/db.db/t/index/" + d.Index.Name)); !bytes.Equal(ours, java) || ranges[0].Length != d.Range.Length {
		t.Errorf("we write %x at %+v, and Java %x at %+v", ours, ranges[0], java, d.Range)
	}
}
