//go:build interop

package read_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
	"github.com/paimonfs/paimonfs/spec"
)

// randomDocument mostly has one shape, so that it is shredded, and often strays from it.
func randomDocument(r *rand.Rand, depth int) any {
	stray := func(usual any) any {
		if r.IntN(12) > 0 {
			return usual
		}
		return []any{nil, true, "text", 7, json.Number("1.25"), []any{}, harness.Row{}, harness.Row{"x": []any{1, nil, harness.Row{"y": "z"}}}}[r.IntN(8)]
	}
	document := harness.Row{}
	for _, key := range []string{"id", "flag", "name", "price", "tags", "é😀", fmt.Sprint("rare", r.IntN(400))} {
		if r.IntN(6) > 0 {
			document[key] = stray(map[string]any{
				"id": r.Int64() >> r.IntN(64), "flag": r.IntN(2) == 0, "name": strings.Repeat("n\"", r.IntN(200)),
				"price": json.Number(fmt.Sprintf("%d.%02d", r.IntN(1000)-500, r.IntN(100))), "tags": []any{stray("a"), stray("b")}[:r.IntN(3)],
			}[key])
		}
	}
	if depth < 2 {
		document["inner"], document["items"] = randomDocument(r, depth+1), []any{randomDocument(r, 2), randomDocument(r, 2)}[:r.IntN(3)]
	}
	return stray(document)
}

func TestShreddedVariantsReadAsInJava(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	var documents, scalars []harness.Row
	for id := range 300 {
		documents = append(documents, harness.Row{"id": id, "v": randomDocument(r, 0)})
	}
	wide := harness.Row{}
	for i := range 300 {
		wide[fmt.Sprint("key", i)] = make([]int, i/299*300)
	}
	documents = append(documents, harness.Row{"id": 300, "v": wide})
	// A date, both timestamps, a float, a double, binary and a wide decimal, in the VARIANT encoding.
	for id, value := range []any{"hex:2c0b4d0000", "hex:30c1d1e2f3a40e0600", "hex:34c1d1e2f3a40e0600", "hex:380000c03f", "hex:1c000000000000f8bf",
		"hex:3c0200000000ff", "hex:2803d2029649d2029649d2fdffffffffffff", json.Number("1.5"), -7, 300, 70000, true, "text", nil, []any{1}} {
		scalars = append(scalars, harness.Row{"id": id, "v": value})
	}
	var steps []harness.Step
	addTable := func(columns, option string, rows []harness.Row) {
		name := fmt.Sprint("t", len(steps)/3)
		steps = append(steps, createStep(name, columns, []string{}, option),
			harness.Step{Op: harness.Append, Table: "db." + name, Rows: rows}, harness.Step{Op: harness.Scan, Table: "db." + name})
	}
	shredAs := func(t *spec.DataType) string {
		return "variant.shreddingSchema=" + string(must.Get(json.Marshal(ct.Row(spec.Field{ID: 99, Name: "v", Type: t}))))
	}
	shape := func(more ...spec.Field) *spec.DataType {
		fields := append(ct.Fields("name STRING", "id INT", "flag BOOLEAN", "price DECIMAL(9, 2)"), spec.Field{Name: "tags", Type: ct.Array(column.StringType)})
		fields = append(fields, more...)
		for i := range fields {
			fields[i].ID = r.IntN(1 << 30)
		}
		return ct.Row(fields...)
	}
	addTable("id INT; v VARIANT", shredAs(shape(spec.Field{Name: "inner", Type: shape()}, spec.Field{Name: "items", Type: ct.Array(shape())})), documents)
	addTable(`id INT; v VARIANT; r {"type":"ROW","fields":[{"id":9,"name":"w","type":"VARIANT"}]}`, "variant.inferShreddingSchema=true",
		[]harness.Row{{"id": 0, "v": wide, "r": harness.Row{"w": []any{harness.Row{"a": 1}, harness.Row{"b": "c"}}}}, {"id": 1}, {"id": 2, "r": harness.Row{}}})
	for _, kind := range []string{"DATE", "TIMESTAMP(6)", "TIMESTAMP(6) WITH LOCAL TIME ZONE", "FLOAT", "DOUBLE", "BYTES", "DECIMAL(30, 3)",
		"DECIMAL(5, 2)", "TINYINT", "SMALLINT", "BIGINT", "BOOLEAN", "STRING"} {
		addTable("id INT; v VARIANT", shredAs(ct.Type(kind)), scalars)
	}
	warehouse := t.TempDir()
	results := harness.Do(t, harness.JavaPaimon, harness.Local(warehouse), steps...)
	for i := range len(steps) / 3 {
		name := fmt.Sprint("t", i)
		if file := must.Get(filepath.Glob(warehouse + "/db.db/" + name + "/bucket-0/*"))[0]; !bytes.Contains(must.Get(os.ReadFile(file)), []byte("typed_value")) {
			t.Errorf("Java did not shred %s", name)
		}
		rows := must.Get(read.Rows(t.Context(), latestIn(t, warehouse, name), plan.Query{}))
		var got []harness.Row
		for _, line := range ct.Lines(must.Get(tabletest.ReadAll(t, rows))...) {
			decoder, cells, row := json.NewDecoder(strings.NewReader(line)), []any{}, harness.Row{}
			decoder.UseNumber()
			must.OK(decoder.Decode(&cells))
			for c, f := range rows.Fields {
				row[f.Name] = cells[c]
			}
			got = append(got, row)
		}
		harness.Same(t, name, got, results[3*i+2])
	}
}
