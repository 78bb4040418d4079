//go:build interop

package merge

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

const (
	nested      = "ARRAY(ROW(id INT, tag STRING, v INT))"
	aggregation = "merge-engine=aggregation "
	partial     = "merge-engine=partial-update "
	groups      = partial + "fields.g.sequence-group=a,b fields.h1,h2.sequence-group=c,d "
	grouped     = "a INT; g INT; b STRING; h1 INT; c INT; d ARRAY(INT); h2 STRING; free INT"
)

// Each table also has the key k, and op for the row kind. In options, @COLUMN.
// stands for fields.COLUMN., and a column's name may start with its aggregate function.
var tables = map[string]struct {
	columns, options string
	retracts         bool
}{
	"deduplicate":   {"a INT", "", true},
	"ascending":     {"s INT; t STRING; a INT", "sequence.field=s,t", true},
	"descending":    {"s INT; t DOUBLE; a INT", "sequence.field=s,t sequence.field.sort-order=descending", true},
	"partial":       {"a INT; b STRING; s INT", partial + "sequence.field=s", false},
	"partial_drop":  {"a INT; b STRING", partial + "partial-update.remove-record-on-delete=true", true},
	"groups":        {grouped, groups, true},
	"groups_drop":   {grouped, groups + "partial-update.remove-record-on-sequence-group=h2", true},
	"groups_sum":    {grouped, groups + "@a.aggregate-function=sum @b.aggregate-function=last_non_null_value @d.aggregate-function=collect", true},
	"groups_firsts": {grouped, groups + "@a.aggregate-function=first_value @b.aggregate-function=listagg @c.aggregate-function=first_non_null_value", false},
	"groups_ignore": {grouped, groups + "@d.aggregate-function=collect @d.ignore-retract=true @c.aggregate-function=max @c.ignore-retract=true", true},
	"sums": {"sum:a TINYINT; sum:b BIGINT; sum:c FLOAT; sum:d DOUBLE; sum:e DECIMAL(2, 1); sum:f DECIMAL(30, 1); " +
		"product:g INT; product:h FLOAT; last_value:i STRING; j STRING; s INT", aggregation + "sequence.field=s", true},
	"removing": {"sum:a INT; last_value:b INT; c INT", aggregation + "aggregation.remove-record-on-delete=true", true},
	"adding": {"product:a DECIMAL(3, 1); product:b DECIMAL(30, 1); max:c STRING; min:d DOUBLE; bool_and:e BOOLEAN; bool_or:f BOOLEAN; " +
		"listagg:g STRING; listagg:h STRING; first_value:i INT; first_not_null_value:j INT; rbm32:l BYTES; " +
		"merge_map_with_keytime:m MAP(STRING, ROW(v INT, ts STRING)); nested_partial_update:n " + nested,
		aggregation + "@h.distinct=true @h.list-agg-delimiter=; @n.nested-key=id", false},
	"collections": {"collect:a ARRAY(INT); collect:b ARRAY(STRING); collect:c ARRAY(BIGINT); collect:d ARRAY(DOUBLE); collect:e " + nested +
		"; merge_map:f MAP(STRING, INT); nested_update:g " + nested + "; nested_update:h " + nested + "; nested_update:i " + nested,
		aggregation + "@b.distinct=true @c.distinct=true @d.distinct=true @e.distinct=true @g.count-limit=4 @h.nested-key=id,tag " +
			"@i.nested-key=id @i.nested-sequence-field=v @i.nested-key-null-strategy=ignore @i.count-limit=3", true},
}

func describe(columns, options string) *spec.Schema {
	options = strings.ReplaceAll(options, "@", "fields.") + " primary-key=k bucket=1 write-only=true rowkind.field=op"
	schema := catalogtest.Describe("k INT; op STRING; "+columns, options)
	for i, f := range schema.Fields {
		if function, name, found := strings.Cut(f.Name, ":"); found {
			schema.Fields[i].Name, schema.Options["fields."+name+".aggregate-function"] = name, function
		}
	}
	return schema
}

// randomValue draws from few values, so that they often meet. No number is zero, which a product cannot retract.
func randomValue(r *rand.Rand, t *spec.DataType) any {
	if r.IntN(4) == 0 {
		return nil
	}
	texts := []string{"a", "b", " ", "a;b", "é", "longer than eight", "c;;a"}
	number := []int{-3, -1, 1, 2, 5, 17}[r.IntN(6)]
	switch t.Kind {
	case spec.Boolean:
		return number > 1
	case spec.VarChar:
		return texts[r.IntN(len(texts))]
	case spec.VarBinary:
		return must.Get(roaring.BitmapOf(r.Uint32N(6), r.Uint32N(6), r.Uint32N(1<<17)).ToBytes())
	case spec.Float, spec.Double, spec.Decimal:
		return float64(3*number) / 10
	case spec.Array:
		elements := make([]any, r.IntN(4))
		for i := range elements {
			// Java's equaliser fails on a NULL row.
			for elements[i] = randomValue(r, t.Element); elements[i] == nil && t.Element.Kind == spec.Row; {
				elements[i] = randomValue(r, t.Element)
			}
		}
		return elements
	case spec.Map:
		entries := map[string]any{}
		for range r.IntN(4) {
			entries[texts[r.IntN(len(texts))]] = randomValue(r, t.Value)
		}
		return entries
	case spec.Row:
		return randomRow(r, t.Fields)
	}
	return number
}

func randomRow(r *rand.Rand, fields []spec.Field) harness.Row {
	row := harness.Row{}
	for _, f := range fields {
		row[f.Name] = randomValue(r, f.Type)
	}
	return row
}

// readOurs returns the rows by key, with numbers as float64.
func readOurs(t *testing.T, table catalog.Table, columns []string) map[float64]harness.Row {
	rows, err := read.Rows(t.Context(), must.Get(plan.Latest(t.Context(), table, nil)), plan.Query{Columns: columns})
	must.Succeed(t, err)
	byKey := map[float64]harness.Row{}
	for _, split := range rows.Splits {
		reader := must.Get(split(t.Context()))
		for batch, err := reader.Next(); !errors.Is(err, io.EOF); batch, err = reader.Next() {
			must.Succeed(t, err)
			for i := range batch.Len {
				row := harness.Row{}
				for c, f := range rows.Fields {
					var value any
					must.Succeed(t, json.Unmarshal(column.AppendJSON(nil, batch.Columns[c], i), &value))
					row[f.Name] = value
				}
				byKey[row["k"].(float64)] = row
			}
		}
		must.Succeed(t, reader.Close())
	}
	return byKey
}

func TestEnginesAgreeWithJava(t *testing.T) {
	const commits, keys = 5, 300
	dir, ctx := t.TempDir(), t.Context()
	c := catalogtest.Local(t, dir)
	must.Succeed(t, c.CreateDatabase(ctx, "d", false))
	var steps []harness.Step
	scans := map[string]int{}
	for name, table := range tables {
		r, schema := rand.New(rand.NewPCG(1, uint64(len(name)))), describe(table.columns, table.options)
		must.Succeed(t, c.CreateTable(ctx, catalog.Identifier{Database: "d", Object: name}, schema, false))
		kinds := []string{"+I", "+U"}
		if table.retracts {
			kinds = append(kinds, "+I", "-U", "-D")
		}
		for range commits {
			step := harness.Step{Op: harness.Append, Table: "d." + name}
			for _, key := range r.Perm(keys)[:keys*2/3] {
				row := randomRow(r, schema.Fields)
				row["k"], row["op"] = key-keys/2, kinds[r.IntN(len(kinds))]
				step.Rows = append(step.Rows, row)
			}
			steps = append(steps, step)
		}
		scans[name], steps = len(steps), append(steps, harness.Step{Op: harness.Scan, Table: "d." + name})
	}
	results := harness.Do(t, harness.JavaPaimon, harness.Local(dir), steps...)

	for name, step := range scans {
		t.Run(name, func(t *testing.T) {
			var want []harness.Row
			must.Succeed(t, json.NewDecoder(bytes.NewReader(must.Get(json.Marshal(results[step])))).Decode(&want))
			table := catalogtest.OpenTable(t, dir+"/d.db/"+name)
			// A column is the same whether it is read alone or with the others.
			selections := [][]string{nil}
			for _, f := range must.Get(table.Schema(ctx, 0)).Fields[1:] {
				selections = append(selections, []string{f.Name, "k"})
			}
			for _, columns := range selections {
				if difference := firstDifference(readOurs(t, table, columns), want); difference != "" || len(want) < keys/3 {
					t.Errorf("columns %v of Java's %d rows: %s", columns, len(want), difference)
				}
			}
		})
	}
}

func firstDifference(got map[float64]harness.Row, want []harness.Row) string {
	for _, row := range want {
		ours, found := got[row["k"].(float64)]
		if !found {
			return fmt.Sprintf("the row %v is missing", row)
		}
		for name, value := range ours {
			if !reflect.DeepEqual(value, row[name]) {
				return fmt.Sprintf("key %v has %s = %s, want %s", row["k"], name, must.Get(json.Marshal(value)), must.Get(json.Marshal(row[name])))
			}
		}
	}
	if len(got) != len(want) {
		return fmt.Sprintf("got %d rows", len(got))
	}
	return ""
}
