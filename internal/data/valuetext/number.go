// Package valuetext appends the text of numbers, times and strings to a buffer,
// without allocating. Columns and VARIANT values share it. Digits are stored eight
// at a time, so the buffer's spare capacity may be overwritten.
package valuetext

import (
	"encoding/binary"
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

// zeros turns a word of digits into text.
const zeros = 0x3030303030303030

// eightDigits returns the digits of n < 10^8, one a byte, the first in the lowest. It
// halves all the lanes of a word at once: 10486/2^20 divides by 100, and 103/2^10 by 10.
func eightDigits(n uint64) uint64 {
	high := n * 109951163 >> 40 // n / 10^4
	fours := high | (n-high*1e4)<<32
	high = fours * 10486 >> 20 & 0x7f0000007f
	return splitPairs(high | (fours-high*100)<<16)
}

// splitPairs turns four 16-bit numbers below 100 into their digits.
func splitPairs(pairs uint64) uint64 {
	tens := pairs * 103 >> 10 & 0x000f000f000f000f
	return tens | (pairs-tens*10)<<8
}

// appendWord appends the lowest n bytes of a word.
func appendWord(dst []byte, word uint64, n int) []byte {
	return binary.LittleEndian.AppendUint64(dst, word)[:len(dst)+n]
}

// appendSignificant appends a word of digits without its leading zeros, or else one zero.
func appendSignificant(dst []byte, digits uint64) []byte {
	skipped := bits.TrailingZeros64(digits|1<<56) & 56
	return appendWord(dst, (digits|zeros)>>skipped, 8-skipped>>3)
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
	if magnitude < 1e8 {
		return appendSignificant(dst, eightDigits(magnitude))
	}
	return appendWord(AppendInt(dst, int64(magnitude/1e8)), eightDigits(magnitude%1e8)|zeros, 8)
}

// AppendDecimal appends unscaled / 10^scale with exactly scale fractional digits.
func AppendDecimal(dst []byte, unscaled int64, scale int) []byte {
	dst, magnitude := appendSign(dst, unscaled)
	if scale < 1 || scale > 7 {
		return insertPoint(appendDigits(dst, magnitude, max(digitCount(magnitude), scale+1)), scale)
	}
	var digits uint64
	skipped, point := 0, 64-8*scale // in bits
	if magnitude < 1e8 {
		digits = eightDigits(magnitude)
		skipped = bits.TrailingZeros64(digits|1<<((point-8)&63)) & 56
	} else {
		dst, digits = AppendInt(dst, int64(magnitude/1e8)), eightDigits(magnitude%1e8)
	}
	digits |= zeros
	dst = appendWord(dst, digits>>skipped, (point-skipped)>>3)
	return appendWord(dst, '.'|digits>>(point&63)<<8, 1+scale)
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
	// Most stored doubles are short decimals. No two decimals of up to 15
	// digits share a double, so one that reads back as f is the shortest.
	if bitSize == 64 && abs >= 1e-4 && abs < 1e11 {
		if scaled := int64(abs*1e4 + 0.5); float64(scaled)/1e4 == abs {
			if f < 0 {
				dst = append(dst, '-')
			}
			whole, digits := uint64(scaled)/1e4, eightDigits(uint64(scaled)%1e8)
			if whole < 1e4 {
				dst = appendSignificant(dst, digits<<32)
			} else {
				dst = AppendInt(dst, int64(whole))
			}
			fraction := digits >> 32
			return appendWord(dst, '.'|(fraction|zeros)<<8, 1+(bits.Len64(fraction|1)+7)>>3)
		}
	}
	switch {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case abs != 0 && (abs < 1e-4 || abs >= 1e16):
		return strconv.AppendFloat(dst, f, 'e', -1, bitSize)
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
