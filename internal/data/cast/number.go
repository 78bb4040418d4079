package cast

import (
	"math"
	"math/big"
	"strconv"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// numberRule casts among booleans and numbers.
func numberRule(from, to *spec.DataType) rule {
	whole := isInteger(from) || from.Kind == spec.Boolean
	switch {
	case isInteger(from) && to.Kind == spec.Boolean:
		return integerToBoolean
	case whole && isInteger(to):
		return integerToInteger
	case whole && isFloat(to):
		return integerToFloat
	case (whole || from.Kind == spec.Decimal) && to.Kind == spec.Decimal:
		return exactToDecimal
	case isFloat(from) && isInteger(to):
		return floatToInteger
	case isFloat(from) && isFloat(to):
		return floatToFloat
	case isFloat(from) && to.Kind == spec.Decimal:
		return floatToDecimal
	case from.Kind == spec.Decimal && isInteger(to):
		return decimalToInteger
	case from.Kind == spec.Decimal && isFloat(to):
		return decimalToFloat
	}
	return nil
}

func integerToBoolean(out, in *column.Vector, i int) error {
	if in.Ints[i] == 0 {
		out.AppendInt(0)
	} else {
		out.AppendInt(1)
	}
	return nil
}

func integerToInteger(out, in *column.Vector, i int) error {
	out.AppendInt(column.Wrap(out.Type, in.Ints[i]))
	return nil
}

func integerToFloat(out, in *column.Vector, i int) error {
	if out.Type.Kind == spec.Float { // rounded once, not by way of a double
		out.AppendFloat(float64(float32(in.Ints[i])))
	} else {
		out.AppendFloat(float64(in.Ints[i]))
	}
	return nil
}

func exactToDecimal(out, in *column.Vector, i int) error {
	high, low := in.Halves(i)
	out.AppendRounded(high, low, in.Type.Scale)
	return nil
}

// floatToInteger saturates as the JVM does: at the bounds of a long, or else of
// an int, whose low bits the smaller types then take.
func floatToInteger(out, in *column.Vector, i int) error {
	var n int64
	switch f := in.Floats[i]; {
	case math.IsNaN(f):
	case f >= math.MaxInt64:
		n = math.MaxInt64
	case f <= math.MinInt64:
		n = math.MinInt64
	default:
		n = int64(f)
	}
	if out.Type.Kind != spec.BigInt {
		n = min(max(n, math.MinInt32), math.MaxInt32)
	}
	out.AppendInt(column.Wrap(out.Type, n))
	return nil
}

func appendFloat(out *column.Vector, f float64) {
	if out.Type.Kind == spec.Float {
		f = float64(float32(f))
	}
	out.AppendFloat(f)
}

func floatToFloat(out, in *column.Vector, i int) error {
	appendFloat(out, in.Floats[i])
	return nil
}

// floatToDecimal goes by the digits of the double, also for a FLOAT, as BigDecimal.valueOf does.
func floatToDecimal(out, in *column.Vector, i int) error {
	return parseDecimal(out, strconv.FormatFloat(in.Floats[i], 'e', -1, 64))
}

func decimalToInteger(out, in *column.Vector, i int) error {
	var n int64
	if in.Layout == column.Wide {
		whole := in.Big(i)
		whole.Quo(whole, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(in.Type.Scale)), nil))
		n = int64(whole.And(whole, new(big.Int).SetUint64(math.MaxUint64)).Uint64())
	} else {
		n = in.Ints[i] / tenTo(in.Type.Scale)
	}
	out.AppendInt(column.Wrap(out.Type, n))
	return nil
}

// decimalToFloat divides a compact decimal as doubles, which can be a last bit
// away from the nearest; DecimalUtils.doubleValue does so too.
func decimalToFloat(out, in *column.Vector, i int) error {
	if in.Layout != column.Wide {
		appendFloat(out, float64(in.Ints[i])/math.Pow10(in.Type.Scale))
		return nil
	}
	f, err := strconv.ParseFloat(string(column.AppendText(nil, in, i)), 64)
	appendFloat(out, f)
	return err
}

// tenTo is exact up to 18.
func tenTo(n int) int64 { return int64(math.Pow10(n)) }
