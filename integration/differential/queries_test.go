//go:build interop

package differential

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"math/big"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

const defaultSeed = "1"

var seed = cmp.Or(os.Getenv("PAIMONFS_SEED"), defaultSeed)

func newRandom(name string) *rand.Rand {
	hash := fnv.New64a()
	hash.Write([]byte(seed + name))
	return rand.New(rand.NewPCG(hash.Sum64(), 0))
}

// checkView requires the other implementation's rows of a view: whole, and by
// each way of reading a part.
func checkView(t *testing.T, view *plan.View, rowIDs bool, want []row) {
	var columns []string
	for _, f := range view.Schema.Fields {
		columns = append(columns, f.Name)
	}
	if rowIDs {
		columns = append(columns, plan.RowID)
	}
	if len(want) > 0 && len(want[0]) != len(columns) {
		t.Fatalf("got the columns %v, want those of %v", columns, want[0])
	}
	fields, got := readAll(t, view, plan.Query{Columns: columns})
	expectRows(t, "all rows", fields, got, want)

	random := newRandom(t.Name())
	for range 3 {
		random.Shuffle(len(columns), func(i, j int) { columns[i], columns[j] = columns[j], columns[i] })
		some := slices.Clone(columns[:1+random.IntN(min(len(columns), 3))])
		fields, got := readAll(t, view, plan.Query{Columns: some})
		expectRows(t, fmt.Sprint("select ", some), fields, got, want)
	}
	checkPartitions(t, view, want)
	checkFilters(t, view, random, want)
}

// checkPartitions requires that the partitions' directories hold each row once.
func checkPartitions(t *testing.T, view *plan.View, want []row) {
	if len(view.Schema.PartitionKeys) == 0 {
		return
	}
	var got []row
	for _, p := range must.Get(view.Partitions(t.Context(), plan.Query{})) {
		_, rows := readAll(t, view, plan.Query{Partition: p.Dirs})
		got = append(got, rows...)
	}
	expectRows(t, "the partitions' rows", view.Schema.Fields, got, want)
}

// checkFilters compares columns with values that they hold, which is where
// pruning by the writer's statistics can lose a row.
func checkFilters(t *testing.T, view *plan.View, random *rand.Rand, all []row) {
	if len(all) == 0 {
		return
	}
	operators := []struct {
		text   string
		orders []int
	}{{"=", []int{0}}, {"=", []int{0}}, {"<>", []int{-1, 1}}, {"<", []int{-1}}, {"<=", []int{-1, 0}}, {">", []int{1}}, {">=", []int{0, 1}}}
	fields := view.Schema.Fields
	for _, i := range random.Perm(len(fields))[:min(len(fields), 12)] {
		f, op := fields[i], operators[random.IntN(len(operators))]
		if f.Type.Kind == spec.Variant { // its JSON null looks like NULL
			continue
		}
		value := all[random.IntN(len(all))][f.Name]
		condition, matches := "is null", func(other any) bool { return other == nil }
		if literal, ok := literalOf(value, f.Type); ok {
			condition = op.text + " " + literal
			matches = func(other any) bool { return other != nil && slices.Contains(op.orders, compare(other, value, f.Type)) }
		} else if value != nil {
			condition, matches = "is not null", func(other any) bool { return other != nil }
		}
		text := `"` + f.Name + `" ` + condition
		selected := []string{fields[random.IntN(len(fields))].Name}
		gotFields, got := readAll(t, view, plan.Query{Columns: selected, Filter: must.Get(filter.Parse(text, fields))})
		want := slices.DeleteFunc(slices.Clone(all), func(r row) bool { return !matches(r[f.Name]) })
		expectRows(t, fmt.Sprintf("select %s where %s", selected, text), gotFields, got, want)
	}
}

// literalOf leaves out the types that compare cannot order.
func literalOf(value any, t *spec.DataType) (string, bool) {
	switch value := value.(type) {
	case json.Number:
		return string(value), t.Kind >= spec.TinyInt && t.Kind <= spec.BigInt
	case bool:
		return strconv.FormatBool(value), t.Kind == spec.Boolean
	case string:
		if t.Kind == spec.Decimal {
			return value, true
		}
		// A cast can leave more milliseconds than a coarse timestamp shows, and
		// Java's ORC writer moves the ends of the range into the years 0 and +10000.
		isExactTime := (t.Kind == spec.Timestamp || t.Kind == spec.TimestampLTZ) && t.Precision >= 3 && value >= "0001"
		return "'" + strings.ReplaceAll(value, "'", "''") + "'", t.Kind == spec.Char || t.Kind == spec.VarChar || t.Kind == spec.Date || isExactTime
	}
	return "", false
}

// compare orders numbers by value, and the rest by their text.
func compare(a, b any, t *spec.DataType) int {
	x, y := fmt.Sprint(a), fmt.Sprint(b)
	if t.Kind == spec.Timestamp || t.Kind == spec.TimestampLTZ {
		return cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y))
	}
	if t.Kind < spec.TinyInt || t.Kind > spec.Decimal {
		return strings.Compare(x, y)
	}
	m, _ := new(big.Rat).SetString(x)
	n, _ := new(big.Rat).SetString(y)
	return m.Cmp(n)
}
