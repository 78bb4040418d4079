package orc

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

func TestShortDecimalsAreReadAsOthersAre(t *testing.T) {
	r, taken := rand.New(rand.NewPCG(1, 1)), 0
	for range 20_000 {
		precision := 1 + r.IntN(18)
		typ := &spec.DataType{Kind: spec.Decimal, Precision: precision, Scale: r.IntN(precision + 1)}
		n, scale := int64(r.Uint64())>>r.IntN(64), int64(typ.Scale+1-r.IntN(5))
		if r.IntN(4) == 0 {
			n = (powersOf10[r.IntN(19)] - r.Int64N(2)) * (1 - 2*r.Int64N(2))
		}
		data := binary.LittleEndian.AppendUint64(binary.AppendVarint(nil, n), r.Uint64())
		values, got, want := &decimalValues{data: &stream{data: data}}, column.New(typ, 1), column.New(typ, 1)
		if len(values.readShort(got, []int64{scale})) == 1 {
			if got.Len != 0 || len(values.data.data) != len(data) {
				t.Fatalf("%d at scale %d was left, but consumed", n, scale)
			}
			continue
		}
		taken++
		if err := appendDecimal(want, n>>63, uint64(n), scale); err != nil || !slices.Equal(got.Ints, want.Ints) || len(values.data.data) != 8 {
			t.Fatalf("%d at scale %d as %s is %v, not %v (%v)", n, scale, typ, got.Ints, want.Ints, err)
		}
	}
	if taken < 2000 {
		t.Errorf("only %d were short", taken)
	}
}
