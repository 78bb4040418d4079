package column

import (
	"cmp"
	"testing"

	"github.com/paimonfs/paimonfs/spec"
)

func TestCompareOrdersAsJava(t *testing.T) {
	lists := New(&spec.DataType{Kind: spec.Array, Element: IntType}, 0)
	for _, list := range [][]int64{{}, {1}, {1, 0}, {2}} {
		for _, n := range list {
			lists.Children[0].AppendInt(n)
		}
		lists.AppendNested()
	}
	for _, ascending := range []*Vector{
		parsedVector(t, "INT", "NULL", "-1", "0", "1"),
		parsedVector(t, "DOUBLE", "NULL", "-Infinity", "-2", "-1", "-0.0", "0", "1", "Infinity", "NaN"),
		parsedVector(t, "STRING", "NULL", "", "Z", "a", "é", "\uffff", "😀"),
		parsedVector(t, "DECIMAL(38, 0)", "-18446744073709551617", "-1", "1", "9223372036854775808", "18446744073709551616"),
		parsedVector(t, "TIMESTAMP(9)", "1969-12-31T23:59:59.999999999", "1970-01-01T00:00:00.000000000", "1970-01-01T00:00:00.000000001"),
		lists,
	} {
		for i := range ascending.Len {
			for j := range ascending.Len {
				if got := Compare(ascending, i, ascending, j); got != cmp.Compare(i, j) {
					t.Errorf("%s: values %d and %d compare as %d", ascending.Type, i, j, got)
				}
			}
		}
	}
}
