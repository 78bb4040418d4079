package filter

import (
	"bytes"
	"math"
	"slices"
	"sort"

	"github.com/paimonfs/paimonfs/internal/data/column"
)

// Stats is what a file or manifest records of one column.
type Stats struct {
	Min, Max    *column.Vector // one value each; nil or NULL if unknown
	Nulls, Rows int64          // -1 if unknown
}

// MayMatch reports whether rows with these statistics could match; false is
// certain. stats returns false for a column that it knows nothing of.
//
// Bounds need not be values that occur: Paimon cuts text short, rounding the
// maximum up. They say nothing of NaN, which Parquet and ORC leave out.
func (e *Expr) MayMatch(stats func(name string) (Stats, bool)) bool {
	switch {
	case e == nil:
		return true
	case e.op == opAnd:
		return !slices.ContainsFunc(e.children, func(child *Expr) bool { return !child.MayMatch(stats) })
	case e.op == opOr:
		return slices.ContainsFunc(e.children, func(child *Expr) bool { return child.MayMatch(stats) })
	}
	s, known := stats(e.field.Name)
	switch {
	case !known:
		return true
	case e.op == opNull:
		return s.Nulls != 0
	case s.Rows >= 0 && s.Nulls == s.Rows:
		return false
	case e.op == opNotNull || e.op == opNotLike || e.matchesNaN():
		return true
	}
	return e.mayMatchBetween(e.bounds(s))
}

func (e *Expr) matchesNaN() bool {
	if column.LayoutOf(e.field.Type) != column.Float {
		return false
	}
	nan := column.New(e.field.Type, 1)
	nan.AppendFloat(math.NaN())
	return len(e.narrowLeaf(nan, []int{0})) == 1
}

// bounds returns those that can be trusted, and nil for the others.
func (e *Expr) bounds(s Stats) (low, high *column.Vector) {
	want := e.field.Type
	low, high = s.Min, s.Max
	for _, bound := range []**column.Vector{&low, &high} {
		v := *bound
		switch {
		case v == nil || v.Len == 0 || v.IsNull(0):
			*bound = nil
		case v.Type.Kind != want.Kind || v.Type.Scale != want.Scale || v.Layout != column.LayoutOf(want), // the column was altered
			isBinary(want), // writers disagree on whether bytes are signed
			v.Layout == column.Float && math.IsNaN(v.Floats[0]): // it spoils the other bound too
			return nil, nil
		}
	}
	if low != nil && high != nil && compare(low, 0, high, 0) > 0 {
		return nil, nil
	}
	if high != nil && high.Layout == column.Instant && high.Nanos[0] == 0 && want.Precision > 3 {
		// ORC's statistics may stop at milliseconds.
		millis := high.Ints[0]
		high = column.New(want, 1)
		high.AppendInstant(millis, 999_999)
	}
	return low, high
}

func (e *Expr) mayMatchBetween(low, high *column.Vector) bool {
	switch e.op {
	case opLess, opAtMost:
		return low == nil || acceptedOrders[e.op][1+compare(low, 0, e.values, 0)]
	case opGreater, opAtLeast:
		return high == nil || acceptedOrders[e.op][1+compare(high, 0, e.values, 0)]
	case opNotIn:
		return low == nil || high == nil || compare(low, 0, high, 0) != 0 || !e.contains(low, 0)
	case opLike:
		prefix := e.pattern.prefix()
		order := func(bound *column.Vector) int {
			text := bound.Bytes(0)
			return bytes.Compare(text[:min(len(text), len(prefix))], prefix)
		}
		return (low == nil || order(low) <= 0) && (high == nil || order(high) >= 0)
	}
	first := sort.Search(e.values.Len, func(i int) bool { return low == nil || compare(e.values, i, low, 0) >= 0 })
	return first < e.values.Len && (high == nil || compare(e.values, first, high, 0) <= 0)
}
