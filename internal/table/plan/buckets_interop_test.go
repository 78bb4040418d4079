//go:build interop

package plan_test

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
	"github.com/paimonfs/paimonfs/spec"
)

// bucketedTable has a bucket key of these types, and a column n that tells its rows apart.
type bucketedTable struct {
	types    []string
	function string
	keyed    bool
}

func (b bucketedTable) steps(name string) []harness.Step {
	s := &spec.Schema{Version: 3, HighestFieldID: -1, PartitionKeys: []string{}, PrimaryKeys: []string{},
		Options: map[string]string{"bucket": "7", "bucket-function.type": b.function, "metadata.stats-mode": "none"}}
	var key []string
	for i, text := range b.types {
		tabletest.AddColumn(s, fmt.Sprintf("k%d %s", i, text))
		key = append(key, s.Fields[i].Name)
	}
	values := ct.Random(uint64(len(name)), s.Fields, 24)
	if b.keyed {
		s.PrimaryKeys = append(slices.Clone(key), "n")
	}
	slices.Reverse(key)
	s.Options["bucket-key"] = strings.Join(key, ",")
	var rows []harness.Row
	for n, line := range ct.Lines(values) {
		var cells []json.RawMessage
		must.OK(json.Unmarshal([]byte(line), &cells))
		row := harness.Row{"n": n}
		for i, v := range values.Columns {
			switch row[s.Fields[i].Name] = cells[i]; {
			case v.Layout == column.Float && (math.IsNaN(v.Floats[n]) || math.IsInf(v.Floats[n], 0)):
				row[s.Fields[i].Name] = json.RawMessage("-0.0")
			case v.Layout == column.Wide && n == 0:
				row[s.Fields[i].Name] = "-0.0000000128"
			case v.Type.Kind == spec.Timestamp && v.Type.Precision == 9:
				row[s.Fields[i].Name] = fmt.Sprintf("2024-01-02T03:04:05.%09d", n*1500)
			}
		}
		if !b.keyed || !slices.ContainsFunc(values.Columns, func(v *column.Vector) bool { return v.IsNull(n) }) {
			rows = append(rows, row)
		}
	}
	tabletest.AddColumn(s, "n INT")
	return []harness.Step{{Op: harness.Create, Table: name, Schema: s}, {Op: harness.Append, Table: name, Rows: rows}}
}

// check looks every row up by its key, and returns the share of the lookups that read few buckets.
func (b bucketedTable) check(t *testing.T, view *plan.View) (share float64) {
	batches := must.Get(tabletest.ReadAll(t, must.Get(read.Rows(t.Context(), view, plan.Query{}))))
	var lookups float64
	for _, batch := range batches {
		for row := range batch.Len {
			var tests []string
			for i, v := range batch.Columns[:len(b.types)] {
				switch {
				case v.IsNull(row):
					tests = append(tests, fmt.Sprintf("k%d IS NULL", i))
				case v.Type.Kind == spec.VarBinary:
					tests = append(tests, fmt.Sprintf("k%d = X'%x'", i, v.Bytes(row)))
				default:
					tests = append(tests, fmt.Sprintf("k%d = '%s'", i, column.AppendText(nil, v, row)))
				}
			}
			q := plan.Query{Filter: must.Get(filter.Parse(strings.Join(tests, " AND "), view.Schema.Fields))}
			var matching []*column.Batch
			for _, all := range batches {
				matching = append(matching, all.Take(q.Filter.Select(view.Schema.Fields, all)))
			}
			tabletest.Expect(t, view, q, tabletest.Lines(matching)...)
			if !strings.Contains(q.Filter.String(), "IS NULL") {
				if lookups++; len(bucketsRead(t, view, q)) <= 2 {
					share++
				}
			}
		}
	}
	return share / lookups
}

func TestOtherWritersRowsAreFoundInTheirBuckets(t *testing.T) {
	hive := []string{"BOOLEAN", "TINYINT", "SMALLINT", "INT", "BIGINT", "FLOAT", "DOUBLE", "DECIMAL(5, 2)", "DECIMAL(18, 3)",
		"DECIMAL(38, 10)", "STRING", "CHAR(60)", "BYTES", "DATE", "TIME(3)"}
	instants := []string{"TIMESTAMP(3)", "TIMESTAMP(6)", "TIMESTAMP(9)", "TIMESTAMP(6) WITH LOCAL TIME ZONE"}
	mixed := []string{"STRING", "INT", "DECIMAL(38, 10)"}
	for _, engine := range harness.Engines {
		tables := []bucketedTable{{mixed, "default", true}, {mixed, "hive", false}, {[]string{"INT"}, "mod", false}, {[]string{"BIGINT"}, "mod", true}}
		for i, kind := range slices.Concat(hive, instants) {
			if tables = append(tables, bucketedTable{[]string{kind}, "default", i%2 == 0}); i < len(hive) && engine == harness.JavaPaimon {
				tables = append(tables, bucketedTable{[]string{kind}, "hive", i%2 == 1})
			}
		}
		warehouse := t.TempDir()
		var steps []harness.Step
		for i, table := range tables {
			steps = append(steps, table.steps(fmt.Sprint("db.t", i))...)
		}
		harness.Do(t, engine, harness.Local(warehouse), steps...)
		for i, table := range tables {
			t.Run(fmt.Sprint(engine, table), func(t *testing.T) {
				share := table.check(t, must.Get(plan.Latest(t.Context(), catalogtest.OpenTable(t, fmt.Sprint(warehouse, "/db.db/t", i)), nil)))
				if ignoresFunction := engine == harness.PyPaimon && table.function != "default" && table.keyed; share < 0.4 && !ignoresFunction {
					t.Errorf("only %.2f of the lookups skip buckets", share)
				}
			})
		}
	}
}
