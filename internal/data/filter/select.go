package filter

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// Select returns the positions, ascending, of the rows where the condition is
// TRUE. fields describes the batch, and must include all of Columns with the
// types that they were parsed against.
func (e *Expr) Select(fields []spec.Field, b *column.Batch) []int {
	rows := make([]int, b.Len)
	for i := range rows {
		rows[i] = i
	}
	if e == nil {
		return rows
	}
	return e.narrow(fields, b, rows)
}

// narrow keeps the rows that match, reusing the slice. It works a column at a
// time, and each part looks only at the rows that are still undecided.
func (e *Expr) narrow(fields []spec.Field, b *column.Batch, rows []int) []int {
	switch e.op {
	case opAnd:
		for _, child := range e.children {
			rows = child.narrow(fields, b, rows)
		}
		return rows
	case opOr:
		matched := make([]bool, b.Len)
		undecided := make([]int, 0, len(rows))
		for _, child := range e.children {
			undecided = keep(append(undecided[:0], rows...), func(i int) bool { return !matched[i] })
			for _, i := range child.narrow(fields, b, undecided) {
				matched[i] = true
			}
		}
		return keep(rows, func(i int) bool { return matched[i] })
	}
	at := slices.IndexFunc(fields, func(f spec.Field) bool { return f.Name == e.field.Name })
	if at < 0 {
		panic(fmt.Sprintf("filter: the batch lacks column %q", e.field.Name))
	}
	return e.narrowLeaf(b.Columns[at], rows)
}

func (e *Expr) narrowLeaf(v *column.Vector, rows []int) []int {
	if e.op == opNull {
		return keep(rows, v.IsNull)
	}
	if v.Nulls != nil {
		rows = keep(rows, func(i int) bool { return !v.Nulls[i] })
	}
	switch {
	case e.op == opNotNull:
		return rows
	case e.op == opLike || e.op == opNotLike:
		return keep(rows, func(i int) bool { return e.pattern.match(v.Bytes(i)) == (e.op == opLike) })
	case e.values.Len > 1:
		return keep(rows, func(i int) bool { return e.contains(v, i) == (e.op == opIn) })
	}
	accepts := acceptedOrders[e.op]
	switch v.Layout {
	case column.Int:
		value := e.values.Ints[0]
		return keep(rows, func(i int) bool { return accepts[1+cmp.Compare(v.Ints[i], value)] })
	case column.Float:
		value := e.values.Floats[0]
		return keep(rows, func(i int) bool { return accepts[1+compareFloats(v.Floats[i], value)] })
	}
	return keep(rows, func(i int) bool { return accepts[1+column.Compare(v, i, e.values, 0)] })
}

// acceptedOrders says whether an operator holds for a value below, at and above its literal.
var acceptedOrders = [...][3]bool{
	opIn: {false, true, false}, opNotIn: {true, false, true},
	opLess: {true, false, false}, opAtLeast: {false, true, true},
	opGreater: {false, false, true}, opAtMost: {true, true, false},
}

func keep(rows []int, wanted func(row int) bool) []int {
	n := 0
	for _, i := range rows {
		if wanted(i) {
			rows[n] = i
			n++
		}
	}
	return rows[:n]
}

// contains reports whether value i of v is one of the leaf's values.
func (e *Expr) contains(v *column.Vector, i int) bool {
	_, found := sort.Find(e.values.Len, func(j int) int { return compare(v, i, e.values, j) })
	return found
}

func compare(a *column.Vector, i int, b *column.Vector, j int) int {
	if a.Layout == column.Float {
		return compareFloats(a.Floats[i], b.Floats[j])
	}
	return column.Compare(a, i, b, j)
}

func compareFloats(a, b float64) int {
	if math.IsNaN(a) || math.IsNaN(b) {
		return cmp.Compare(b, a) // cmp puts NaN first
	}
	return cmp.Compare(a, b)
}
