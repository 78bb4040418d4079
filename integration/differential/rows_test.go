//go:build interop

package differential

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/rows/render"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

type row = map[string]any

func decodeLines[T any](t *testing.T, data []byte) (values []T) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	for decoder.More() {
		var value T
		if err := decoder.Decode(&value); err != nil {
			t.Fatal(err)
		}
		values = append(values, value)
	}
	return values
}

// read returns what data.jsonl holds.
func readAll(t *testing.T, view *plan.View, q plan.Query) ([]spec.Field, []row) {
	t.Helper()
	rows := must.Get(read.Rows(t.Context(), view, q))
	var out bytes.Buffer
	if err := render.Write(t.Context(), &out, render.JSONL, rows, 0); err != nil {
		t.Fatal(err)
	}
	return rows.Fields, decodeLines[row](t, out.Bytes())
}

// canonical removes the differences that mean nothing: how a number is spelled,
// and the order of a map. A nil type is the inside of a VARIANT.
func canonical(value any, t *spec.DataType) string {
	var children []*spec.DataType
	if t != nil && t.Kind != spec.Variant {
		children = column.ChildTypes(t)
	}
	var parts []string
	switch value := value.(type) {
	case json.Number:
		return canonicalNumber(value, t)
	case []any:
		for _, element := range value {
			parts = append(parts, canonical(element, append(children, nil)[0]))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case row:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			var member *spec.DataType
			if len(children) > 0 && t.Kind != spec.Row {
				member = children[len(children)-1]
			} else if len(children) > 0 {
				member = children[max(0, slices.IndexFunc(t.Fields, func(f spec.Field) bool { return f.Name == key }))]
			}
			parts = append(parts, strconv.Quote(key)+": "+canonical(value[key], member))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case string:
		return strconv.Quote(value)
	case bool:
		return strconv.FormatBool(value)
	default:
		return "null"
	}
}

func canonicalNumber(n json.Number, t *spec.DataType) string {
	if t != nil && column.LayoutOf(t) == column.Float {
		bits := map[spec.Kind]int{spec.Float: 32, spec.Double: 64}[t.Kind]
		if f, err := strconv.ParseFloat(string(n), bits); err == nil {
			return strconv.FormatFloat(f, 'g', -1, bits)
		}
	}
	if exact, ok := new(big.Rat).SetString(string(n)); ok {
		return exact.RatString()
	}
	return string(n)
}

// cells returns the given columns of each row, with the rows sorted.
func cells(fields []spec.Field, rows []row) [][]string {
	table := make([][]string, len(rows))
	for i, r := range rows {
		for _, f := range fields {
			value, present := r[f.Name]
			if elements, ok := value.([]any); ok && strings.HasPrefix(f.Name, "set_") { // see Aggregates.java
				value = slices.SortedFunc(slices.Values(elements), func(a, b any) int {
					return strings.Compare(canonical(a, f.Type.Element), canonical(b, f.Type.Element))
				})
			}
			if present {
				table[i] = append(table[i], canonical(value, f.Type))
			} else {
				table[i] = append(table[i], "absent")
			}
		}
	}
	slices.SortFunc(table, slices.Compare)
	return table
}

// expectRows compares some columns of two sets of rows, in any order, and says which differ.
func expectRows(t *testing.T, what string, fields []spec.Field, got, want []row) {
	t.Helper()
	gotCells, wantCells := cells(fields, got), cells(fields, want)
	if slices.EqualFunc(gotCells, wantCells, slices.Equal) {
		return
	}
	t.Errorf("%s: got %d rows, want %d, and they differ", what, len(got), len(want))
	if len(got) != len(want) {
		gotOnly, wantOnly := difference(gotCells, wantCells)
		t.Fatalf("%d only here, such as %.700v\n%d only there, such as %.700v", len(gotOnly), first(gotOnly), len(wantOnly), first(wantOnly))
	}
	for i, f := range fields {
		if gotOnly, wantOnly := difference(cells(fields[i:i+1], got), cells(fields[i:i+1], want)); len(gotOnly) > 0 {
			t.Errorf("column %s %s: %d values differ: got %.300v, want %.300v", f.Name, f.Type, len(gotOnly), first(gotOnly), first(wantOnly))
		}
	}
	t.FailNow()
}

func first(rows [][]string) [][]string { return rows[:min(len(rows), 2)] }

// difference takes two sorted tables.
func difference(a, b [][]string) (onlyA, onlyB [][]string) {
	for len(a) > 0 && len(b) > 0 {
		switch order := slices.Compare(a[0], b[0]); {
		case order < 0:
			onlyA, a = append(onlyA, a[0]), a[1:]
		case order > 0:
			onlyB, b = append(onlyB, b[0]), b[1:]
		default:
			a, b = a[1:], b[1:]
		}
	}
	return append(onlyA, a...), append(onlyB, b...)
}
