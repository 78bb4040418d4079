package column

import (
	"math/rand/v2"
	"testing"

	"github.com/paimonfs/paimonfs/spec"
)

func TestExtremesFollowCompare(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for kind, add := range map[spec.Kind]func(*Vector){
		spec.BigInt:    func(v *Vector) { v.AppendInt(r.Int64N(9) - 4) },
		spec.Double:    func(v *Vector) { v.AppendFloat(r.NormFloat64()) },
		spec.Timestamp: func(v *Vector) { v.AppendInstant(r.Int64N(5)-2, r.Int32N(3)) },
		spec.VarChar:   func(v *Vector) { v.AppendString("abcde"[r.IntN(6):]) },
	} {
		for range 300 {
			v := New(&spec.DataType{Kind: kind}, 0)
			for range r.IntN(3) {
				v.AppendNull()
			}
			for range 1 + r.IntN(8) {
				if add(v); r.IntN(4) == 0 {
					v.AppendNull()
				}
			}
			low, high := Extremes(v)
			for i := range v.Len {
				if v.IsNull(low) || v.IsNull(high) || !v.IsNull(i) && (Compare(v, i, v, low) < 0 || Compare(v, i, v, high) > 0) {
					t.Fatalf("the extremes of %+v are not at %d and %d", v, low, high)
				}
			}
		}
	}
}
