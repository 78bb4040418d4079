//go:build interop

package parquet

import (
	"fmt"
	"slices"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// Java skips the pages that our index rules out, and must keep the columns of a row together.
func TestJavaFiltersByOurPageIndex(t *testing.T) {
	warehouse, schema := t.TempDir(), sample.Schema("name STRING", "late STRING", "n DOUBLE")
	table := must.Get(sample.Create(t.Context(), catalogtest.Local(t, warehouse), catalog.Identifier{Database: "db", Object: "t"}, schema))
	var rows [][]string
	for i := range 70_000 {
		row := []string{fmt.Sprintf("%05d", i), sample.Null, fmt.Sprint(i)}
		if i > 69_000 {
			row[1] = row[0]
		}
		rows = append(rows, row)
	}
	must.Succeed(t, sample.Append(t.Context(), table, must.Get(sample.Batch(schema.Fields, rows...))))
	var steps []harness.Step
	wanted := [][2]string{{"name", "32767"}, {"name", "32768"}, {"late", "69999"}}
	for _, w := range wanted {
		steps = append(steps, harness.Step{Op: harness.Scan, Table: "db.t", Where: map[string]string{w[0]: w[1]}})
	}
	for i, got := range harness.Do(t, harness.JavaPaimon, harness.Local(warehouse), steps...) {
		if value := wanted[i][1]; len(got) == len(rows) || !slices.ContainsFunc(got, func(r harness.Row) bool {
			return r["name"] == value && fmt.Sprint(r["n"]) == value+".0"
		}) {
			t.Errorf("for %v Java gives %d rows, which are all or lack that one", wanted[i], len(got))
		}
	}
}
