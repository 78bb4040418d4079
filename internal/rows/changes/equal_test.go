package changes

import (
	"bytes"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/spec"
)

func TestRowsHaveOneEncodingExactlyWhenTheyAreEqual(t *testing.T) {
	for _, v := range columntest.Random(1, columntest.EveryType(), 60).Columns {
		for i := range v.Len {
			for j := range v.Len {
				a, b := appendRow(nil, []*column.Vector{v}, i), appendRow(nil, []*column.Vector{v}, j)
				if bytes.Equal(a, b) != equal(v, i, v, j) {
					t.Fatalf("%s: values %d and %d are encoded as %x and %x", v.Type, i, j, a, b)
				}
			}
		}
	}
}

func TestVariantsAreEqualWhateverTheWidthOfTheirIntegers(t *testing.T) {
	v := column.New(&spec.DataType{Kind: spec.Variant}, 3)
	const int8Header, int16Header = 3 << 2, 4 << 2
	for _, value := range [][]byte{{int8Header, 7}, {int16Header, 7, 0}, {int8Header, 8}} {
		v.Children[0].AppendBytes(value)
		v.Children[1].AppendBytes([]byte{1, 0, 0})
		v.AppendNested()
	}
	if !equal(v, 0, v, 1) || equal(v, 0, v, 2) {
		t.Errorf("7 equals 7: %v; 7 equals 8: %v", equal(v, 0, v, 1), equal(v, 0, v, 2))
	}
}
