package column

import (
	"math/big"
	"math/bits"

	"github.com/paimonfs/paimonfs/spec"
)

// Wrap returns the low bits of n that an integer, DATE or TIME type holds, as a
// Java cast does. A number fits the type if that leaves it unchanged.
func Wrap(t *spec.DataType, n int64) int64 {
	spare := 64 - intBits(t)
	return n << spare >> spare
}

// magnitude is an unsigned 128-bit number.
type magnitude struct{ high, low uint64 }

func (m magnitude) less(n magnitude) bool {
	return m.high < n.high || m.high == n.high && m.low < n.low
}

func (m magnitude) negate() magnitude {
	low, borrow := bits.Sub64(0, m.low, 0)
	return magnitude{-m.high - borrow, low}
}

// times wraps around at 2^128.
func (m magnitude) times(n magnitude) magnitude {
	high, low := bits.Mul64(m.low, n.low)
	return magnitude{high + m.high*n.low + m.low*n.high, low}
}

var magnitudesOfTen = func() (powers [39]magnitude) {
	powers[0].low = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = powers[i-1].times(magnitude{low: 10})
	}
	return powers
}()

// AppendRounded adds to a DECIMAL vector the number whose unscaled value, in
// 128-bit two's complement, and scale are given. Like Java's
// Decimal.fromBigDecimal it rounds half up, and adds NULL for a number with too
// many digits; it reports whether the number fitted.
func (v *Vector) AppendRounded(high int64, low uint64, scale int) bool {
	shift := v.Type.Scale - scale
	if shift < 0 || shift > v.Type.Precision {
		return v.AppendRoundedBig(bigFromHalves(high, low), scale)
	}
	m := magnitude{uint64(high), low}
	if high < 0 {
		m = m.negate()
	}
	if !m.less(magnitudesOfTen[v.Type.Precision-shift]) {
		v.AppendNull()
		return false
	}
	v.appendMagnitude(m.times(magnitudesOfTen[shift]), high < 0)
	return true
}

// AppendRoundedBig is AppendRounded for an unscaled value of any size.
func (v *Vector) AppendRoundedBig(unscaled *big.Int, scale int) bool {
	n := new(big.Int).Abs(unscaled)
	// The first two cases keep an absurd exponent from being worked out.
	switch shift := v.Type.Scale - scale; {
	case n.Sign() == 0 || -shift > n.BitLen():
		n.SetInt64(0)
	case shift > v.Type.Precision:
		v.AppendNull()
		return false
	case shift >= 0:
		n.Mul(n, bigTenTo(shift))
	default:
		unit := bigTenTo(-shift)
		n.Quo(n.Add(n, new(big.Int).Rsh(unit, 1)), unit)
	}
	if n.Cmp(bigTenTo(v.Type.Precision)) >= 0 {
		v.AppendNull()
		return false
	}
	low := new(big.Int).And(n, new(big.Int).SetUint64(1<<64-1)).Uint64()
	v.appendMagnitude(magnitude{n.Rsh(n, 64).Uint64(), low}, unscaled.Sign() < 0)
	return true
}

func (v *Vector) appendMagnitude(m magnitude, negative bool) {
	if negative {
		m = m.negate()
	}
	if v.Layout == Wide {
		v.AppendWide(int64(m.high), m.low)
	} else {
		v.AppendInt(int64(m.low))
	}
}

// Halves returns value i of an Int or Wide vector in 128-bit two's complement.
func (v *Vector) Halves(i int) (high int64, low uint64) {
	if v.Layout == Wide {
		return v.Highs[i], uint64(v.Ints[i])
	}
	return v.Ints[i] >> 63, uint64(v.Ints[i])
}

// Big returns value i of an Int or Wide vector, unscaled.
func (v *Vector) Big(i int) *big.Int { return bigFromHalves(v.Halves(i)) }

func bigFromHalves(high int64, low uint64) *big.Int {
	n := big.NewInt(high)
	return n.Add(n.Lsh(n, 64), new(big.Int).SetUint64(low))
}

func bigTenTo(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
