package celltext

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"unicode/utf8"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

const (
	maxDigits   = 38 // of a DECIMAL, and all that 128 bits hold
	smallDigits = 19 // all that 64 bits hold
	exactDigits = 15 // all that a DOUBLE holds
	maxExponent = 1 << 28

	minusSign = "\u2212" // as Nordic locales and typeset text have it
)

var (
	errNumber = errors.New("it is not a number")
	errComma  = fmt.Errorf("%w: if the comma is the decimal mark, say so with as/decimalcomma; if it separates thousands, take it out", ErrAmbiguous)
	errPoint  = errors.New("under as/decimalcomma, a point can only separate thousands")
	errGroup  = fmt.Errorf("%w: if the point separates thousands, say so with as/decimalcomma; if not, leave out the zeros", ErrAmbiguous)
)

// number is ±(high × 2^64 + low) × 10^exponent, with no trailing zero in its digits.
type number struct {
	high, low uint64 // wrong past maxDigits
	digits    int    // 0 for zero
	exponent  int
	negative  bool
}

func (n *number) push(digit byte) {
	carry, low := bits.Mul64(n.low, 10)
	low, extra := bits.Add64(low, uint64(digit), 0)
	n.high, n.low = n.high*10+carry+extra, low
	n.digits++
}

// scan reads a sign, digits with a decimal mark, and an exponent. Thousands may
// be grouped by a space or an apostrophe, or by a point beside a decimal comma.
func (n *number) scan(text []byte, decimalComma bool) error {
	mark := byte('.')
	if decimalComma {
		mark = ','
	}
	i := 0
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		n.negative, i = text[0] == '-', 1
	} else if bytes.HasPrefix(text, []byte(minusSign)) {
		n.negative, i = true, len(minusSign)
	}
	if n.scanPlain(text[i:], mark) {
		return nil
	}
	start, markAt, zeros := i, -1, 0
	seen := false
	for ; i < len(text); i++ {
		c := text[i]
		if c == mark && markAt < 0 {
			markAt = i
			continue
		} else if !isDigit(c) {
			if markAt >= 0 || c|0x20 == 'e' {
				break
			}
			size := groupMark(text[start:], i-start, decimalComma)
			if size == 0 {
				break
			}
			i += size - 1
			continue
		}
		if seen = true; c == '0' {
			zeros++
			continue
		}
		for ; zeros > 0 && n.digits > 0; zeros-- {
			n.push(0)
		}
		zeros = 0
		n.push(c - '0')
	}
	if n.exponent = zeros; markAt >= 0 {
		n.exponent -= i - markAt - 1
	}
	if !seen || i < len(text) && !n.scanExponent(text[i:]) {
		return numberProblem(text, decimalComma)
	}
	if n.digits == 0 {
		n.exponent = 0
	}
	return nil
}

// scanPlain reads the usual form, digits and a decimal mark, where it is too short to overflow 64 bits.
func (n *number) scanPlain(text []byte, mark byte) bool {
	value, markAt := uint64(0), -1
	for i, c := range text {
		if isDigit(c) {
			value = value*10 + uint64(c-'0')
		} else if c == mark && markAt < 0 {
			markAt = i
		} else {
			return false
		}
	}
	digits, exponent := len(text), 0
	if markAt >= 0 {
		digits, exponent = digits-1, markAt+1-len(text)
	}
	if digits == 0 || digits > smallDigits {
		return false
	} else if value == 0 {
		return true
	}
	for value%10 == 0 {
		value, digits, exponent = value/10, digits-1, exponent+1
	}
	for value < powerOf10(digits-1) {
		digits--
	}
	n.low, n.digits, n.exponent = value, digits, exponent
	return true
}

// groupMark returns the size of the thousands separator at text[at], or 0 if there is none.
func groupMark(text []byte, at int, decimalComma bool) int {
	r, size := utf8.DecodeRune(text[at:])
	isMark := r == ' ' || r == '\u00a0' || r == '\u202f' || r == '\'' || r == '’' || r == '.' && decimalComma
	if !isMark || at == 0 || text[0] == '0' || countDigits(text) > 3 || countDigits(text[at+size:]) != 3 {
		return 0
	}
	return size
}

func countDigits(text []byte) (n int) {
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

func (n *number) scanExponent(text []byte) bool {
	if len(text) < 2 || text[0]|0x20 != 'e' {
		return false
	}
	sign, exponent := 1, 0
	if text = text[1:]; text[0] == '-' {
		sign, text = -1, text[1:]
	} else if text[0] == '+' {
		text = text[1:]
	}
	if len(text) == 0 || countDigits(text) < len(text) {
		return false
	}
	for _, c := range text {
		exponent = min(exponent*10+int(c-'0'), maxExponent)
	}
	n.exponent += sign * exponent
	return true
}

func numberProblem(text []byte, decimalComma bool) error {
	switch {
	case !bytes.ContainsAny(text, "0123456789") || len(bytes.Trim(text, "0123456789+-.,eE \u00a0\u202f")) > 0:
		return errNumber
	case !decimalComma && bytes.ContainsRune(text, ','):
		return errComma
	case decimalComma && bytes.ContainsRune(text, '.'):
		return errPoint
	default:
		return errNumber
	}
}

// rescale makes n a count of 10^-scale, of at most precision digits.
func (n *number) rescale(t *spec.DataType, precision, scale int) error {
	switch shift := n.exponent + scale; {
	case n.digits == 0:
	case shift < 0:
		return errDigits(t)
	case n.digits+shift > precision:
		return errRange(t)
	default:
		for range shift {
			n.push(0)
		}
	}
	n.exponent = -scale
	return nil
}

// signed returns the digits in two's complement.
func (n *number) signed() (high int64, low uint64) {
	if !n.negative {
		return int64(n.high), n.low
	}
	low, borrow := bits.Sub64(0, n.low, 0)
	return int64(-n.high - borrow), low
}

func appendInteger(v *column.Vector, text []byte, style Style) error {
	value, ok := plainInteger(text)
	if !ok {
		var n number
		text = TrimSpace(text)
		if err := n.scan(text, style.DecimalComma); err != nil {
			return err
		}
		if !style.DecimalComma && looksGrouped(text) {
			return errGroup
		}
		if n.exponent < 0 {
			return errors.New("it is not a whole number")
		}
		if err := n.rescale(v.Type, smallDigits, 0); err != nil {
			return err
		}
		high, low := n.signed()
		if value = int64(low); high != value>>63 {
			return errRange(v.Type)
		}
	}
	if v.Type.Kind != spec.BigInt && column.Wrap(v.Type, value) != value {
		return errRange(v.Type)
	}
	v.AppendInt(value)
	return nil
}

// plainInteger reads the usual form, where it is too short to overflow.
func plainInteger(text []byte) (value int64, ok bool) {
	sign := int64(1)
	if len(text) > 0 && text[0] == '-' {
		sign, text = -1, text[1:]
	}
	for _, c := range text {
		if !isDigit(c) {
			return 0, false
		}
		value = value*10 + int64(c-'0')
	}
	return sign * value, len(text) > 0 && len(text) < smallDigits
}

// looksGrouped reports whether text is like 12.000, which is twelve or twelve thousand.
func looksGrouped(text []byte) bool {
	text = bytes.TrimLeft(text, "+-"+minusSign)
	whole := countDigits(text)
	return len(text) == whole+len(".000") && text[whole] == '.' && groupMark(text, whole, true) > 0
}

func appendDecimal(v *column.Vector, text []byte, style Style) error {
	var n number
	if err := n.scan(text, style.DecimalComma); err != nil {
		return err
	}
	if err := n.rescale(v.Type, min(v.Type.Precision, maxDigits), v.Type.Scale); err != nil {
		return err
	}
	if high, low := n.signed(); v.Layout == column.Wide {
		v.AppendWide(high, low)
	} else {
		v.AppendInt(int64(low))
	}
	return nil
}

var specialFloats = map[string]float64{
	"nan": math.NaN(), "-nan": math.NaN(), "inf": math.Inf(1), "+inf": math.Inf(1), "-inf": math.Inf(-1),
	"infinity": math.Inf(1), "+infinity": math.Inf(1), "-infinity": math.Inf(-1),
}

func appendFloat(v *column.Vector, text []byte, style Style) error {
	var n number
	if err := n.scan(text, style.DecimalComma); err != nil {
		var buffer [len("+infinity")]byte
		f, ok := specialFloats[string(lower(buffer[:], text))]
		if !ok {
			return err
		}
		v.AppendFloat(f)
		return nil
	}
	bitSize := 64
	if v.Type.Kind == spec.Float {
		bitSize = 32
	}
	f, exact := n.float(text, bitSize)
	switch {
	case math.IsInf(f, 0):
		return errRange(v.Type)
	case !exact:
		return errDigits(v.Type)
	}
	v.AppendFloat(f)
	return nil
}

var powersOf10 = [...]float64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
}

// float returns the float nearest to n, which was scanned from text. It is exact if it keeps each digit
// that was written: 0.1 and 0.10000000000000001 are exact in 64 bits, and 9007199254740993 is not.
func (n *number) float(text []byte, bitSize int) (f float64, exact bool) {
	// Within these bounds both operands are exact, so one operation rounds correctly, and no digit can be lost.
	safeDigits, safeExponent := exactDigits, 22
	if bitSize == 32 {
		safeDigits, safeExponent = 6, 10
	}
	size := max(n.exponent, -n.exponent)
	switch exact = n.digits <= safeDigits && size <= safeExponent; {
	case !exact:
		if n.isShortFraction() {
			f = n.fraction(bitSize)
			exact = n.roundsFrom(f)
		}
		if !exact {
			var buffer [64]byte
			digits := appendSignificant(buffer[:0], text, n.digits)
			f, _ = strconv.ParseFloat(string(strconv.AppendInt(append(digits, 'e'), int64(n.exponent), 10)), bitSize) // infinite if out of range
			exact = showsAs(f, digits, n.exponent, bitSize)
		}
	case bitSize == 32 && n.exponent < 0:
		f = float64(float32(n.low) / float32(powersOf10[size]))
	case bitSize == 32:
		f = float64(float32(float32(n.low) * float32(powersOf10[size])))
	case n.exponent < 0:
		f = float64(n.low) / powersOf10[size]
	default:
		f = float64(n.low) * powersOf10[size]
	}
	if n.negative {
		f = -f
	}
	return f, exact
}

// appendSignificant appends count digits of text, from the first that is not 0.
func appendSignificant(dst, text []byte, count int) []byte {
	for _, c := range text {
		if isDigit(c) && len(dst) < count && (c != '0' || len(dst) > 0) {
			dst = append(dst, c)
		}
	}
	return dst
}

var powersOf5 = func() (powers [28]uint64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = powers[i-1] * 5
	}
	return powers
}()

// isShortFraction reports whether n is digits / (5^places × 2^places), where both digits and 5^places fit 64 bits.
func (n *number) isShortFraction() bool {
	return n.digits <= smallDigits && n.exponent < 0 && -n.exponent < len(powersOf5)
}

// fraction returns the float nearest to a short fraction, without its sign. The quotient has
// over 60 bits, and the last one stands for the remainder, so one conversion rounds correctly.
func (n *number) fraction(bitSize int) float64 {
	divisor := powersOf5[-n.exponent]
	up, down := bits.LeadingZeros64(n.low), bits.LeadingZeros64(divisor)
	quotient, remainder := bits.Div64(n.low<<up>>2, n.low<<up<<62, divisor<<down)
	rounded := float64(int64(quotient | min(remainder, 1)))
	if bitSize == 32 {
		rounded = float64(float32(int64(quotient | min(remainder, 1))))
	}
	return rounded * math.Float64frombits(uint64(1023+down-up-62+n.exponent)<<52)
}

// roundsFrom is a quick proof, for most short fractions, that f × 10^-exponent rounds to the digits of n.
func (n *number) roundsFrom(f float64) bool {
	places := -n.exponent
	const fractionBits, bias = 52, 1075
	raw := math.Float64bits(f)
	high, low := bits.Mul64(raw&(1<<fractionBits-1)|1<<fractionBits, powersOf5[places])
	shift := bias - int(raw>>fractionBits) - places
	if shift < 1 || shift > 63 {
		return false
	}
	return high>>shift == 0 && (high<<(64-shift)|low>>shift)+low>>(shift-1)&1 == n.low
}

// showsAs reports whether f is digits × 10^exponent when it is printed with that many digits, or with the fewest that read back.
func showsAs(f float64, digits []byte, exponent, bitSize int) bool {
	const mostDigits = 767 // of any float
	if len(digits) == 0 || len(digits) > mostDigits || f == 0 || math.IsInf(f, 0) {
		return len(digits) == 0
	}
	var shownBuffer, digitsBuffer [64]byte
	for _, precision := range [...]int{-1, len(digits) - 1} {
		shown := strconv.AppendFloat(shownBuffer[:0], f, 'e', precision, bitSize)
		at := bytes.IndexByte(shown, 'e')
		var n number
		if n.scan(shown, false) == nil && n.exponent == exponent && bytes.Equal(appendSignificant(digitsBuffer[:0], shown[:at], n.digits), digits) {
			return true
		}
	}
	return false
}
