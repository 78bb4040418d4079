package celltext

import (
	"encoding/binary"
	"math/bits"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/valuetext"
	"github.com/paimonfs/paimonfs/spec"
)

// Window is text from the start of a value on. It holds any usual spelling, and a word after it.
type Window [48]byte

// Delimiters marks the bytes that end a value.
type Delimiters [256]bool

// UsualReader appends a value that is spelt as programs write it, and returns its length. It finds
// the value's end as it reads, which is most of its gain. For any other text, or if no
// delimiter follows, it appends nothing and returns 0. What it takes, Append takes as the same value.
type UsualReader func(v *column.Vector, text *Window, ends *Delimiters) int

// UsualReaderOf returns nil for a type that has none, or if a delimiter could be inside a value.
func UsualReaderOf(t *spec.DataType, style Style, ends *Delimiters) UsualReader {
	for _, c := range []byte("0123456789-.: Ttruefals") {
		if ends[c] {
			return nil
		}
	}
	switch t.Kind {
	case spec.TinyInt, spec.SmallInt, spec.Int, spec.BigInt:
		return readInteger
	case spec.Boolean:
		return readBoolean
	case spec.Date:
		return readDate
	case spec.Timestamp:
		return readTimestamp
	}
	switch {
	case style.DecimalComma:
	case t.Kind == spec.Double:
		return readDouble
	case t.Kind == spec.Decimal && column.LayoutOf(t) == column.Int:
		return readDecimal
	}
	return nil
}

// signedDigits is all the digits that an int64 holds.
const signedDigits = smallDigits - 1

func powerOf10(n int) uint64 { return powersOf5[n] << n }

// each has a 1 in each byte of a word.
const each = 0x0101010101010101

// overNine marks, by its top bit, the lowest byte of a word that is over 9. Higher marks may be wrong.
func overNine(word uint64) uint64 { return (word + (0x80-10)*each | word) & (0x80 * each) }

// wordDigits reads the digits, eight at most, that the little-endian word starts with. It has no branch,
// as a loop's end would be mispredicted for each number.
func wordDigits(word uint64) (value uint64, count int) {
	word ^= '0' * each
	count = bits.TrailingZeros64(overNine(word)) / 8
	word <<= uint(64 - 8*count)
	word = word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff    // pairs
	word = word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff // fours
	return word * (10000<<32 + 1) >> 32, count
}

// digits puts the digits at a position after those of value. It stops at some point past signedDigits, where value is wrong.
func (w *Window) digits(at int, value uint64) (_ uint64, end int) {
	for {
		more, count := wordDigits(binary.LittleEndian.Uint64(w[at:]))
		if value, at = value*powerOf10(count)+more, at+count; count < 8 || at > len(w)-16 {
			return value, at
		}
	}
}

// sign returns 1 or -1, and where the digits start.
func (w *Window) sign() (sign int64, start int) {
	if w[0] == '-' {
		return -1, 1
	}
	return 1, 0
}

// fixedPoint reads digits with at most one point, as value / 10^places.
func (w *Window) fixedPoint(start int) (value uint64, digits, places, end int) {
	value, point := w.digits(start, 0)
	if w[point] != '.' {
		return value, point - start, 0, point
	} else if point > signedDigits {
		return 0, 0, 0, point
	}
	value, end = w.digits(point+1, value)
	return value, end - start - 1, end - point - 1, end
}

func readInteger(v *column.Vector, text *Window, ends *Delimiters) int {
	sign, start := text.sign()
	size, end := text.digits(start, 0)
	value := sign * int64(size)
	if end == start || end-start > signedDigits || !ends[text[end]] || v.Type.Kind != spec.BigInt && column.Wrap(v.Type, value) != value {
		return 0
	}
	v.AppendInt(value)
	return end
}

func readDecimal(v *column.Vector, text *Window, ends *Delimiters) int {
	sign, start := text.sign()
	value, digits, places, end := text.fixedPoint(start)
	zeros := v.Type.Scale - places
	if digits == 0 || zeros < 0 || digits+zeros > signedDigits || !ends[text[end]] {
		return 0
	}
	if value *= powerOf10(zeros); value >= powerOf10(v.Type.Precision) {
		return 0
	}
	v.AppendInt(sign * int64(value))
	return end
}

func readDouble(v *column.Vector, text *Window, ends *Delimiters) int {
	sign, start := text.sign()
	value, digits, places, end := text.fixedPoint(start)
	if digits == 0 || digits > exactDigits || !ends[text[end]] {
		return 0
	}
	v.AppendFloat(float64(sign) * float64(int64(value)) / powersOf10[places])
	return end
}

func readBoolean(v *column.Vector, text *Window, ends *Delimiters) int {
	switch {
	case string(text[:4]) == "true" && ends[text[4]]:
		v.AppendInt(1)
		return len("true")
	case string(text[:5]) == "false" && ends[text[5]]:
		v.AppendInt(0)
		return len("false")
	}
	return 0
}

func readDate(v *column.Vector, text *Window, ends *Delimiters) int {
	days, ok := isoDate([dateLength]byte(text[:]))
	if !ok || !ends[text[dateLength]] {
		return 0
	}
	v.AppendInt(days)
	return dateLength
}

func readTimestamp(v *column.Vector, text *Window, ends *Delimiters) int {
	const point = dateLength + len(" 23:59:00")
	days, isDate := isoDate([dateLength]byte(text[:]))
	hour, minute, second, isClock := threePairs(binary.LittleEndian.Uint64(text[dateLength+1:]), ':')
	if !isDate || !isClock || text[dateLength] != ' ' && text[dateLength] != 'T' || hour > 23 || minute > 59 || second > 59 {
		return 0
	}
	nanos, end := uint64(0), point
	if text[point] == '.' {
		nanos, end = text.digits(point+1, 0)
		places := end - point - 1
		if places == 0 || places > min(v.Type.Precision, 9) {
			return 0
		}
		nanos *= powerOf10(9 - places)
	}
	if !ends[text[end]] {
		return 0
	}
	millis := days*valuetext.MillisPerDay + int64((hour*60+minute)*60+second)*1000
	v.AppendInstant(millis+int64(nanos)/nanosPerMilli, int32(int64(nanos)%nanosPerMilli))
	return end
}

const dateLength = len("2026-01-31")

// isoDate is false also for a day that does not exist.
func isoDate(text [dateLength]byte) (days int64, ok bool) {
	year, month, day, ok := threePairs(binary.LittleEndian.Uint64(text[2:]), '-')
	if !ok || !isDigit(text[0]) || !isDigit(text[1]) {
		return 0, false
	}
	days, err := civilDays((int(text[0]-'0')*10+int(text[1]-'0'))*100+year, month, day)
	return days, err == nil
}

// threePairs reads a little-endian word such as 23:59:00.
func threePairs(word uint64, mark byte) (first, second, third int, ok bool) {
	const marks = 1<<16 | 1<<40
	word ^= '0'*(each-marks) | uint64(mark)*marks
	ok = overNine(word) == 0 && word&(0xff*marks) == 0
	word = word*10 + word>>8
	return int(byte(word)), int(byte(word >> 24)), int(byte(word >> 48)), ok
}
