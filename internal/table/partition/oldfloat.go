package partition

import (
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"strings"
)

// oldJavaFloat is Float.toString, for size 32, or Double.toString before Java 19.
// Those give digits that read back as f, but not always the fewest or the closest
// (JDK-4511638): 1.23456792E8 for 1.2345679E8. f is finite and not zero.
func oldJavaFloat(f float64, size int) string {
	b := binaryOf(math.Abs(f), size)
	var digits string
	var power int
	if b.exponent < 63 && f == math.Trunc(f) {
		digits, power = b.integerDigits()
	} else {
		digits, power = b.fractionDigits()
	}
	sign := ""
	if f < 0 {
		sign = "-"
	}
	orZero := func(fraction string) string { return fraction + strings.Repeat("0", max(1-len(fraction), 0)) }
	switch {
	case power < -3 || power >= 7:
		return sign + digits[:1] + "." + orZero(digits[1:]) + "E" + strconv.Itoa(power)
	case power < 0:
		return sign + "0." + strings.Repeat("0", -power-1) + digits
	}
	digits += strings.Repeat("0", max(power+1-len(digits), 0))
	return sign + digits[:power+1] + "." + orZero(digits[power+1:])
}

// binary is the positive number fraction × 2^exponent, with fraction in [1, 2).
type binary struct {
	fraction  float64
	exponent  int
	precision int // the bits that its type has for it; fewer if it is subnormal
}

func binaryOf(f float64, size int) binary {
	half, exponent := math.Frexp(f)
	precision, leastExponent := 53, -1074
	if size == 32 {
		precision, leastExponent = 24, -149
	}
	return binary{2 * half, exponent - 1, min(precision, exponent-leastExponent)}
}

// integerDigits rounds off only the decimal places that fit in a quarter of the
// gap between two floats. power is that of ten for the first digit.
func (b binary) integerDigits() (digits string, power int) {
	n, unit := uint64(math.Ldexp(b.fraction, b.exponent)), uint64(1)
	for quarterGap := uint64(1) << max(b.exponent-b.precision-1, 0); unit*10 <= quarterGap; {
		unit *= 10
	}
	digits = strconv.FormatUint((n+unit/2)/unit*unit, 10)
	return strings.TrimRight(digits, "0"), len(digits) - 1
}

// fractionDigits is Steele and White's free-format algorithm: it takes digits off
// rest/scale until what is left is within margin/scale, half the gap between two floats.
func (b binary) fractionDigits() (digits string, power int) {
	// The first-order estimate of log10, which may be one too high, decides the
	// width of the arithmetic and whether a second digit is forced.
	power = int(math.Floor(float64((b.fraction-1.5)*0.289529654) + 0.176091259 + float64(float64(b.exponent)*0.301029995663981)))
	rest, scale, margin, width := b.scaled(power)
	var low, high bool
	var number uint64
	ten, digit, sum := big.NewInt(10), new(big.Int), new(big.Int)
	tenScales := new(big.Int).Mul(scale, ten)
	for first := true; !low && !high; first = false {
		digit.QuoRem(rest, scale, rest)
		rest.Mul(rest, ten)
		wrap(margin.Mul(margin, ten), width)
		low = rest.Cmp(margin) < 0
		order := wrap(sum.Add(rest, margin), width).Cmp(tenScales)
		high = order > 0 || order == 0 && width == 0
		number = number*10 + digit.Uint64()
		if !first {
			if margin.Sign() <= 0 {
				low, high = true, true
			}
			power--
			continue
		}
		// With an exponent, there is a digit after the point.
		leading := power
		if number == 0 && !high {
			leading--
		}
		if leading < -3 || leading >= 8 {
			low, high = false, false
		}
	}
	side := wrap(sum.Sub(sum.Lsh(rest, 1), tenScales), width).Sign()
	if high && (!low || side > 0 || side == 0 && number%2 == 1) {
		number++
	}
	digits = strconv.FormatUint(number, 10)
	return strings.TrimRight(digits, "0"), power + len(digits) - 1
}

// scaled gives b/10^power as rest/scale in lowest powers of two. width is that of the
// Java integers that hold the three, whose overflow shows in the digits; 0 is unbounded.
func (b binary) scaled(power int) (rest, scale, margin *big.Int, width int) {
	significand := uint64(math.Ldexp(b.fraction, 52))
	significand >>= bits.TrailingZeros64(significand)
	length := bits.Len64(significand)
	restTwos, marginTwos, scaleTwos := b.exponent-length+1, b.exponent-b.precision, power
	if length == 1 { // below a power of two the gap is half as wide
		marginTwos--
	}
	common := min(restTwos, marginTwos, scaleTwos)
	restFives, scaleFives := max(-power, 0), max(power, 0)
	product := func(n uint64, fives, twos int) *big.Int {
		p := new(big.Int).Exp(big.NewInt(5), big.NewInt(int64(fives)), nil)
		return p.Lsh(p.Mul(p, new(big.Int).SetUint64(n)), uint(twos-common))
	}
	bitsOfFives := func(n int) int { return int(math.Ceil(float64(n) * math.Log2(5))) }
	switch need := max(length+restTwos+bitsOfFives(restFives), scaleTwos+1+bitsOfFives(scaleFives+1)) - common; {
	case need < 32:
		width = 32
	case need < 64:
		width = 64
	}
	return product(significand, restFives, restTwos), product(1, scaleFives, scaleTwos), product(1, restFives, marginTwos), width
}

// wrap cuts n, in place, to a signed integer of a width.
func wrap(n *big.Int, width int) *big.Int {
	if width == 0 {
		return n
	}
	half := new(big.Int).Lsh(big.NewInt(1), uint(width-1))
	n.Mod(n.Add(n, half), new(big.Int).Lsh(half, 1))
	return n.Sub(n, half)
}
