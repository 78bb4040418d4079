//go:build interop

package parquet

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/spec"
)

func schemaWith(columns ...string) *spec.Schema {
	return sample.Schema(append([]string{
		"id BIGINT NOT NULL", "name STRING", "day DATE", "flag BOOLEAN", "region STRING", "small SMALLINT", "ratio FLOAT", "raw BYTES",
		"clock TIME(3)", "at TIMESTAMP(3)", "instant TIMESTAMP(6) WITH LOCAL TIME ZONE", "wide DECIMAL(30, 4)",
		`tags {"type":"ARRAY","element":"STRING"}`, `counts {"type":"MAP","key":"STRING NOT NULL","value":"INT"}`,
	}, columns...)...)
}

// someRows has each column of any of the tables, NULL in every fifth row.
func someRows(from, to int, altered bool) (rows []harness.Row) {
	for i := from; i < to; i++ {
		row := harness.Row{
			"name": fmt.Sprint("né ", i%7), "day": fmt.Sprintf("2026-01-%02d", 1+i%2), "flag": i%2 == 0, "region": "eu", "small": -i, "ratio": float64(i) / 4,
			"raw": []byte{0xff, byte(i)}, "clock": "10:00:00.250", "at": "1969-12-31T23:59:59.999", "instant": "2026-01-31T10:00:00.000001Z",
			"wide": fmt.Sprintf("-%d00000000000000000000.0125", i+1), "tags": []any{"a", nil}[:i%3], "counts": harness.Row{"k": i},
			"point": harness.Row{"x": i}, "list": []int{i},
			"price": fmt.Sprintf("%d.25", i), "fine": fmt.Sprintf("2026-01-31T10:00:00.%09d", i),
		}
		if altered {
			row["label"], row["name"], row["added"], row["scores"] = row["name"], i, true, []any{0.5, nil}
		}
		if i%5 == 4 {
			row = harness.Row{}
		}
		row["id"], row["shard"] = i, i/40
		rows = append(rows, row)
	}
	return rows
}

func TestTablesThatJavaAndPypaimonBothWrote(t *testing.T) {
	warehouse := t.TempDir()
	tables := map[string]*spec.Schema{
		"db.copied": schemaWith(), "db.keyed": schemaWith(), "db.merged": schemaWith(),
		"db.decimals": schemaWith("price DECIMAL(9, 2)"), "db.nanos": schemaWith("fine TIMESTAMP(9)"),
		"db.strict": schemaWith("shard INT NOT NULL", `point {"type":"ROW","fields":[{"id":90,"name":"x","type":"INT NOT NULL"}]}`, `list {"type":"ARRAY","element":"INT NOT NULL"}`),
	}
	tables["db.copied"].PartitionKeys = []string{"day", "region"}
	tables["db.decimals"].PartitionKeys = []string{"region"}
	for _, name := range []string{"db.keyed", "db.merged", "db.strict"} {
		tables[name].PrimaryKeys, tables[name].Options = []string{"id"}, map[string]string{"bucket": "1", "write-only": "true"}
	}
	tables["db.strict"].PrimaryKeys, tables["db.strict"].PartitionKeys = []string{"id", "shard"}, []string{"shard"}
	names := slices.Sorted(maps.Keys(tables))
	write := func(engine harness.Engine, from, to int, altered bool, steps ...harness.Step) {
		for _, name := range names {
			step := harness.Step{Op: harness.Append, Table: name, Rows: someRows(from, to, altered)}
			if name == "db.merged" {
				step.Rows = someRows(from/2, to, altered)
			} else if name == "db.strict" && from == 120 { // its first partition is copied, and a later one merged
				step.Rows = someRows(100, to, altered)
			} else if from == 0 && name == "db.copied" {
				step.Options = map[string]string{"file.compression": "snappy", "parquet.writer.version": "v1"}
			}
			steps = append(steps, step)
		}
		harness.Do(t, engine, harness.Local(warehouse), steps...)
	}
	var create []harness.Step
	for _, name := range names {
		create = append(create, harness.Step{Op: harness.Create, Table: name, Schema: tables[name]})
	}
	write(harness.JavaPaimon, 0, 40, false, create...)
	write(harness.PyPaimon, 40, 80, false)
	harness.Python(t, harness.Path("integration", "parquet", "alter.py"), append([]string{warehouse}, names...)...)
	write(harness.PyPaimon, 80, 120, true)
	write(harness.JavaPaimon, 120, 160, true)

	m := mounttest.Start(t, warehouse)
	for _, name := range []string{"db/copied", "db/keyed", "db/copied/select/added,label,day", "db/decimals/select/id,scores"} {
		if m.Read(name + "/data.parquet"); m.Count("renders.started") != 0 {
			t.Fatalf("%s/data.parquet was rendered", name)
		}
	}
	dirs := []string{m.Path("db/copied/select/added,label,day"), m.Path("db/copied/where/id ge 70")}
	for _, name := range names {
		dir := strings.Replace(name, ".", "/", 1)
		if dirs = append(dirs, m.Path(dir)); strings.Count(m.Read(dir+"/data.jsonl"), "\n") != 160 {
			t.Errorf("%s has other rows than were written", name)
		}
	}
	checkReaders(t, dirs...)
}
