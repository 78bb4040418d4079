// Package valuetext appends the text of numbers, times and strings to a buffer,
// without allocating. Columns and VARIANT values share it.
package valuetext

import (
	"math"
	"math/bits"
	"slices"
	"strconv"
)

const digitPairs = "00010203040506070809101112131415161718192021222324252627282930313233343536373839" +
	"40414243444546474849505152535455565758596061626364656667686970717273747576777879" +
	"8081828384858687888990919293949596979899"

var powersOf10 = [20]uint64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
}

func digitCount(n uint64) int {
	count := bits.Len64(n) * 1233 >> 12 // 1233/4096 is just under log10(2)
	if n >= powersOf10[count] {
		count++
	}
	return max(count, 1)
}

// appendDigits appends the last width digits of n, with leading zeros.
func appendDigits(dst []byte, n uint64, width int) []byte {
	start := len(dst)
	dst = slices.Grow(dst, width)[:start+width]
	out := dst[start:]
	i := len(out)
	for ; i >= 2; i -= 2 {
		pair := n % 100 * 2
		n /= 100
		out[i-2], out[i-1] = digitPairs[pair], digitPairs[pair+1]
	}
	if i == 1 {
		out[0] = byte('0' + n%10)
	}
	return dst
}

func appendSign(dst []byte, n int64) (_ []byte, magnitude uint64) {
	if n < 0 {
		return append(dst, '-'), -uint64(n)
	}
	return dst, uint64(n)
}

// AppendInt appends n in base 10.
func AppendInt(dst []byte, n int64) []byte {
	dst, magnitude := appendSign(dst, n)
	return appendDigits(dst, magnitude, digitCount(magnitude))
}

// AppendDecimal appends unscaled / 10^scale with exactly scale fractional digits.
func AppendDecimal(dst []byte, unscaled int64, scale int) []byte {
	dst, magnitude := appendSign(dst, unscaled)
	return insertPoint(appendDigits(dst, magnitude, max(digitCount(magnitude), scale+1)), scale)
}

// AppendWideDecimal is AppendDecimal for a 128-bit number in two's complement.
func AppendWideDecimal(dst []byte, high int64, low uint64, scale int) []byte {
	if high == int64(low)>>63 {
		return AppendDecimal(dst, int64(low), scale)
	}
	upper := uint64(high)
	if high < 0 {
		var borrow uint64
		low, borrow = bits.Sub64(0, low, 0)
		upper, _ = bits.Sub64(0, upper, borrow)
		dst = append(dst, '-')
	}
	// The magnitude is at most 2^127, so the quotient fits 64 bits.
	leading, trailing := bits.Div64(upper, low, 1e19)
	width := scale + 1 - 19
	if leading > 0 {
		width = max(width, digitCount(leading))
	}
	dst = appendDigits(dst, leading, max(width, 0))
	return insertPoint(appendDigits(dst, trailing, 19), scale)
}

// insertPoint puts a decimal point before the last scale digits.
func insertPoint(dst []byte, scale int) []byte {
	if scale <= 0 {
		return dst
	}
	dst = append(dst, 0)
	tail := dst[len(dst)-1-scale:]
	for i := len(tail) - 1; i > 0; i-- {
		tail[i] = tail[i-1]
	}
	tail[0] = '.'
	return dst
}

// AppendFloat appends the shortest decimal that reads back as f in bitSize bits.
// It always has a point or an exponent, so that tools that guess types see a
// float. The other values are NaN, Infinity and -Infinity.
func AppendFloat(dst []byte, f float64, bitSize int) []byte {
	abs := math.Abs(f)
	switch {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case abs != 0 && (abs < 1e-4 || abs >= 1e16):
		return strconv.AppendFloat(dst, f, 'e', -1, bitSize)
	case bitSize == 64 && abs != 0 && abs < 1e11:
		// Most stored doubles are short decimals. No two decimals of up to 15
		// digits share a double, so one that reads back as f is the shortest.
		if scaled := math.RoundToEven(f * 1e4); scaled/1e4 == f {
			dst = AppendDecimal(dst, int64(scaled), 4)
			for dst[len(dst)-1] == '0' && dst[len(dst)-2] != '.' {
				dst = dst[:len(dst)-1]
			}
			return dst
		}
	}
	dst = strconv.AppendFloat(dst, f, 'f', -1, bitSize)
	if abs == math.Floor(abs) {
		dst = append(dst, ".0"...)
	}
	return dst
}

// AppendJSONFloat is AppendFloat with quotes around what JSON has no number for.
func AppendJSONFloat(dst []byte, f float64, bitSize int) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return append(AppendFloat(append(dst, '"'), f, bitSize), '"')
	}
	return AppendFloat(dst, f, bitSize)
}
