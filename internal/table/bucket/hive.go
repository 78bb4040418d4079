package bucket

import (
	"encoding/binary"
	"math"
	"math/big"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// hive is Java's HiveBucketFunction. All its sums wrap at 32 bits.
func hive(key []*column.Vector, row, buckets int) int {
	var hash int32
	for _, v := range key {
		hash = 31*hash + hiveHash(v, row)
	}
	return int(hash&math.MaxInt32) % buckets
}

func hiveHash(v *column.Vector, row int) (hash int32) {
	switch {
	case v.IsNull(row):
		return 0
	case v.Type.Kind == spec.Decimal:
		return decimalHash(v, row)
	case v.Type.Kind == spec.BigInt:
		return fold(uint64(v.Ints[row]))
	case v.Layout == column.Float:
		return floatHash(v.Floats[row], v.Type.Kind)
	case v.Layout == column.Bytes:
		for _, b := range v.Bytes(row) {
			hash = 31*hash + int32(int8(b))
		}
		return hash
	default:
		return int32(v.Ints[row])
	}
}

func fold(n uint64) int32 { return int32(n ^ n>>32) }

// floatHash gives both zeros one hash, and every NaN that of Java's.
func floatHash(f float64, kind spec.Kind) int32 {
	switch {
	case f == 0:
		return 0
	case math.IsNaN(f) && kind == spec.Float:
		return 0x7fc00000
	case math.IsNaN(f):
		return 0x7ff80000
	case kind == spec.Float:
		return int32(math.Float32bits(float32(f)))
	default:
		return fold(math.Float64bits(f))
	}
}

// decimalHash is BigDecimal.hashCode of the value without the trailing zeros of its fraction.
func decimalHash(v *column.Vector, row int) int32 {
	unscaled := big.NewInt(v.Ints[row])
	if v.Layout == column.Wide {
		unscaled.Lsh(big.NewInt(v.Highs[row]), 64).Add(unscaled, new(big.Int).SetUint64(uint64(v.Ints[row])))
	}
	scale := v.Type.Scale
	for ten := big.NewInt(10); scale > 0; scale-- {
		shorter, digit := new(big.Int).QuoRem(unscaled, ten, new(big.Int))
		if digit.Sign() != 0 {
			break
		}
		unscaled = shorter
	}
	var hash int32
	for magnitude := unscaled.FillBytes(make([]byte, 16)); len(magnitude) > 0; magnitude = magnitude[4:] {
		hash = 31*hash + int32(binary.BigEndian.Uint32(magnitude))
	}
	return 31*hash*int32(unscaled.Sign()) + int32(scale)
}
