package cast

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// maxPaddedLength bounds what one CHAR or BINARY value is padded to.
const maxPaddedLength = 64 << 10

// A formatter appends Java's text for a value that is not NULL.
type formatter func(dst []byte, v *column.Vector, i int) []byte

func toText(from, to *spec.DataType) rule {
	format := newFormatter(from)
	if format == nil {
		return nil
	}
	isNested := len(column.ChildTypes(from)) > 0 // Java neither cuts nor pads these
	return func(out, in *column.Vector, i int) (err error) {
		start := len(out.Data)
		out.Data = format(out.Data, in, i)
		if !isNested {
			out.Data, err = fitText(out.Data, start, to)
		}
		out.AppendBytes(nil) // ends the value at the end of Data
		return err
	}
}

// fitText cuts or pads the text that begins at start to the characters of a type.
func fitText(data []byte, start int, t *spec.DataType) ([]byte, error) {
	missing := t.Length
	for at := start; at < len(data); missing-- {
		if missing == 0 {
			return data[:at], nil
		}
		_, size := utf8.DecodeRune(data[at:])
		at += size
	}
	if t.Kind != spec.Char {
		return data, nil
	}
	return pad(data, ' ', missing)
}

func pad(data []byte, with byte, n int) ([]byte, error) {
	if n > maxPaddedLength {
		return data, fmt.Errorf("padding passes the limit of %d bytes a value", maxPaddedLength)
	}
	for range n {
		data = append(data, with)
	}
	return data, nil
}

func toBinary(out, in *column.Vector, i int) (err error) {
	value := in.Bytes(i)
	out.Data = append(out.Data, value[:min(len(value), out.Type.Length)]...)
	if out.Type.Kind == spec.Binary {
		out.Data, err = pad(out.Data, 0, out.Type.Length-len(value))
	}
	out.AppendBytes(nil)
	return err
}

// newFormatter returns nil for a type that Java cannot cast to a string.
func newFormatter(t *spec.DataType) formatter {
	switch {
	case isText(t) || isBinary(t):
		return func(dst []byte, v *column.Vector, i int) []byte { return append(dst, v.Bytes(i)...) }
	case isInteger(t) || t.Kind == spec.Boolean || t.Kind == spec.Decimal:
		return column.AppendText
	case isFloat(t):
		return formatFloat
	case isTimestamp(t):
		return formatTimestamp
	case t.Kind == spec.Date:
		return func(dst []byte, v *column.Vector, i int) []byte {
			return time.UnixMilli(v.Ints[i]*millisPerDay).UTC().AppendFormat(dst, time.DateOnly)
		}
	case t.Kind == spec.Time:
		return formatTime
	case t.Kind == spec.Array || t.Kind == spec.Map || t.Kind == spec.Row:
		return newNestedFormatter(t)
	}
	return nil
}

// formatFloat is Double.toString and Float.toString as specified since Java 19:
// the shortest digits that round-trip, but at least two.
func formatFloat(dst []byte, v *column.Vector, i int) []byte {
	f, bits := v.Floats[i], 64
	if v.Type.Kind == spec.Float {
		bits = 32
	}
	switch size := math.Abs(f); {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return column.AppendText(dst, v, i)
	case size == 0 || size >= 1e-3 && size < 1e7:
		start := len(dst)
		if dst = strconv.AppendFloat(dst, f, 'f', -1, bits); bytes.IndexByte(dst[start:], '.') < 0 {
			dst = append(dst, ".0"...)
		}
		return dst
	}
	text := strconv.AppendFloat(nil, f, 'e', -1, bits)
	if bytes.IndexByte(text, '.') < 0 {
		text = strconv.AppendFloat(text[:0], f, 'e', 1, bits)
	}
	digits, exponent, _ := bytes.Cut(text, []byte("e"))
	power, _ := strconv.ParseInt(string(exponent), 10, 64)
	return strconv.AppendInt(append(append(dst, digits...), 'E'), power, 10)
}

// formatTimestamp shows the type's digits of the fraction, and any more that are not zero.
func formatTimestamp(dst []byte, v *column.Vector, i int) []byte {
	t := time.UnixMilli(v.Ints[i]).Add(time.Duration(v.Nanos[i])).UTC()
	dst = t.AppendFormat(dst, time.DateTime+".000000000")
	for digits := 9; digits > v.Type.Precision && dst[len(dst)-1] == '0'; digits-- {
		dst = dst[:len(dst)-1]
	}
	return bytes.TrimSuffix(dst, []byte("."))
}

// formatTime shows at most the type's digits of the fraction, and stops where the rest is zero.
func formatTime(dst []byte, v *column.Vector, i int) []byte {
	millis := v.Ints[i]
	if millis < 0 {
		millis = floorMod(millis, millisPerDay)
	}
	dst = fmt.Appendf(dst, "%02d:%02d:%02d", millis/3_600_000%100, millis/60_000%60, millis/1000%60)
	rest := millis % 1000
	for digit := 0; digit < v.Type.Precision && (digit == 0 || rest != 0); digit++ {
		if digit == 0 {
			dst = append(dst, '.')
		}
		dst, rest = append(dst, byte('0'+rest/100)), rest%100*10
	}
	return dst
}

// newNestedFormatter spells [a, b], {k -> v} and {a, b}.
func newNestedFormatter(t *spec.DataType) formatter {
	var formats []formatter
	for _, child := range column.ChildTypes(t) {
		format := newFormatter(child)
		if format == nil {
			return nil
		}
		formats = append(formats, format)
	}
	children := func(dst []byte, v *column.Vector, i int, separator string) []byte {
		for c, child := range v.Children {
			if c > 0 {
				dst = append(dst, separator...)
			}
			if child.IsNull(i) {
				dst = append(dst, "null"...)
			} else {
				dst = formats[c](dst, child, i)
			}
		}
		return dst
	}
	brackets := "{}"
	if t.Kind == spec.Array {
		brackets = "[]"
	}
	return func(dst []byte, v *column.Vector, i int) []byte {
		dst = append(dst, brackets[0])
		if t.Kind == spec.Row {
			return append(children(dst, v, i, ", "), brackets[1])
		}
		for j := v.Offsets[i]; j < v.Offsets[i+1]; j++ {
			if j > v.Offsets[i] {
				dst = append(dst, ", "...)
			}
			dst = children(dst, v, j, " -> ")
		}
		return append(dst, brackets[1])
	}
}

// DoubleText is Java's Double.toString.
func DoubleText(f float64) string {
	return string(formatFloat(nil, &column.Vector{Type: &spec.DataType{Kind: spec.Double}, Floats: []float64{f}}, 0))
}
