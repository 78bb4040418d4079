//go:build interop

package differential

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

// pythonColumn has the values that a column draws from, as a JSON array.
type pythonColumn struct{ dataType, values string }

var pythonColumns = map[string]pythonColumn{
	"id":      {`"INT NOT NULL"`, `[1, 2, 3, 4, 5, 6, 7, 8, 9]`},
	"flag":    {`"BOOLEAN"`, `[true, false, null]`},
	"big":     {`"BIGINT"`, `[-9223372036854775808, 7, null]`},
	"real":    {`"DOUBLE"`, `[1.0, -0.5, 1e10, 1e16, 1.5e-5]`},
	"price":   {`"DECIMAL(9, 2)"`, `["-1.50", "0.00", "9999999.99"]`},
	"wide":    {`"DECIMAL(38, 10)"`, `["-9999999999999999999999999999.9999999999", "0.0000000001", "1.5000000000"]`},
	"text":    {`"STRING"`, `["a:b", "a/b", "x=%41 y", "é雪", "", " ", null]`},
	"day":     {`"DATE"`, `["0001-01-01", "2024-01-02", "9999-12-31", null]`},
	"moment":  {`"TIMESTAMP(6)"`, `["2024-01-02T03:04:00.000000", "1969-12-31T23:59:59.500000", "2024-01-02T03:04:05.000120"]`},
	"instant": {`"TIMESTAMP(3) WITH LOCAL TIME ZONE"`, `["2024-01-02T03:04:00.000Z", "2024-01-02T03:04:05.120Z"]`},
	"list":    {`{"type": "ARRAY", "element": "STRING"}`, `[[], ["a", ""], null]`},
	"map":     {`{"type": "MAP", "key": "STRING NOT NULL", "value": "INT"}`, `[{}, {"a": 1, "b": null}, null]`},
}

type pythonTable struct {
	format, partitionKeys string
	keyed                 bool
}

func (p pythonTable) schema(t *testing.T) *spec.Schema {
	s := &spec.Schema{
		Version: 3, PartitionKeys: strings.Fields(p.partitionKeys), PrimaryKeys: []string{},
		Options: map[string]string{"file.format": p.format},
	}
	for id, name := range slices.Sorted(maps.Keys(pythonColumns)) {
		if name == "map" && p.format == "avro" { // pypaimon cannot write it
			continue
		}
		dataType := decodeLines[*spec.DataType](t, []byte(pythonColumns[name].dataType))[0]
		s.Fields, s.HighestFieldID = append(s.Fields, spec.Field{ID: id, Name: name, Type: dataType}), id
	}
	if p.keyed {
		s.PrimaryKeys, s.Options["bucket"] = append([]string{"id"}, s.PartitionKeys...), "2"
	}
	return s
}

func pythonRows(t *testing.T, random *rand.Rand, schema *spec.Schema) []row {
	rows := make([]row, 12)
	for i := range rows {
		rows[i] = row{}
		for _, f := range schema.Fields {
			var values []json.RawMessage
			if err := json.Unmarshal([]byte(pythonColumns[f.Name].values), &values); err != nil {
				t.Fatal(err)
			}
			rows[i][f.Name] = values[random.IntN(len(values))]
		}
	}
	return rows
}

// pypaimon spells partition directories its own way, and writes files with Arrow and fastavro.
func TestPypaimonsRows(t *testing.T) {
	t.Parallel()
	var steps []harness.Step
	for i, p := range []pythonTable{
		{"parquet", "text day", false}, {"parquet", "moment flag", false}, {"parquet", "real big", false},
		{"parquet", "price wide", false}, {"parquet", "instant", false}, {"orc", "text", false}, {"avro", "day", false},
		{"parquet", "price", true}, {"orc", "", true},
	} {
		name, schema := fmt.Sprintf("db.%s_%d", p.format, i), p.schema(t)
		random := newRandom(name)
		steps = append(steps,
			harness.Step{Op: harness.Create, Table: name, Schema: schema},
			harness.Step{Op: harness.Append, Table: name, Rows: pythonRows(t, random, schema)},
			harness.Step{Op: harness.Append, Table: name, Rows: pythonRows(t, random, schema)},
			harness.Step{Op: harness.Scan, Table: name},
		)
	}
	warehouse := t.TempDir()
	for i, want := range harness.Do(t, harness.PyPaimon, harness.Local(warehouse), steps...) {
		if steps[i].Op != harness.Scan {
			continue
		}
		name := strings.TrimPrefix(steps[i].Table, "db.")
		t.Run(name, func(t *testing.T) {
			if len(want) == 0 {
				t.Fatal("pypaimon read no rows")
			}
			table := catalogtest.OpenTable(t, filepath.Join(warehouse, "db.db", name))
			checkView(t, must.Get(plan.Latest(t.Context(), table, nil)), false, want)
		})
	}
}
