package render

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf8"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/valuetext"
	"github.com/paimonfs/paimonfs/spec"
)

// shortcut is a way to write the usual values of a common type, which spares each of them
// the calls and checks of a cellFunc. It must give the same text.
type shortcut uint8

const (
	noShortcut shortcut = iota
	asInteger
	asBoolean
	asDouble
	asJSONDouble
	asDecimal
	asDate
	asTimestamp
	asString
)

// shortcuts says when a format's values may take one.
type shortcuts struct {
	fractions, dates bool // they have the text of column.AppendText
	json             bool

	// A string is as it is stored unless it is empty, or has a control character or one of these bytes.
	special [2]byte
	strings bool
}

func (s *shortcuts) of(v *column.Vector) shortcut {
	switch kind := v.Type.Kind; {
	case isInteger(v.Type):
		return asInteger
	case kind == spec.Boolean:
		return asBoolean
	case kind == spec.Double && s.json:
		return asJSONDouble
	case kind == spec.Double && s.fractions:
		return asDouble
	case kind == spec.Decimal && v.Layout == column.Int && s.fractions:
		return asDecimal
	case kind == spec.Date && s.dates:
		return asDate
	case kind == spec.Timestamp && s.dates:
		return asTimestamp
	case isString(v.Type) && s.strings:
		return asString
	default:
		return noShortcut
	}
}

// cell is one column of a batch, on its way into lines.
type cell struct {
	*column.Vector
	shortcut shortcut
	quoted   bool   // the shortcut's text goes in quotes
	unusual  []bool // the values that do not take it, NULLs among them; nil if all do
	lead     [16]byte
	leadLen  int // of the separator and opening quote before a usual value

	before []byte
	append cellFunc
}

func (f *lineFormat) newCell(v *column.Vector, before []byte) cell {
	c := cell{Vector: v, unusual: v.Nulls, before: before, append: f.cell(v)}
	if f.shortcuts != nil {
		c.shortcut = f.shortcuts.of(v)
		c.quoted = f.shortcuts.json && c.shortcut >= asDecimal
	}
	if c.shortcut == asString {
		c.unusual = f.shortcuts.unusualStrings(v)
	}
	if len(before) >= len(c.lead) {
		c.leadLen = -1
	} else if c.leadLen = copy(c.lead[:], before); c.quoted {
		c.lead[c.leadLen] = '"'
		c.leadLen++
	}
	return c
}

// booleans has the length of each text in its last byte.
var booleans = [2]uint64{binary.LittleEndian.Uint64([]byte("false\x00\x00\x05")), binary.LittleEndian.Uint64([]byte("true\x00\x00\x00\x04"))}

func (f *lineFormat) appendUTF8(dst []byte, batch *column.Batch) []byte {
	cells := make([]cell, len(f.before))
	for c := range cells {
		cells[c] = f.newCell(batch.Columns[c], f.before[c])
	}
	for i := range batch.Len {
		for k := range cells {
			c := &cells[k]
			if i < len(c.unusual) && c.unusual[i] {
				if dst = appendShort(dst, c.before); c.IsNull(i) {
					dst = appendShort(dst, f.null)
				} else {
					dst = c.append(dst, c.Vector, i)
				}
				continue
			}
			if room := dst[len(dst):cap(dst)]; c.leadLen >= 0 && len(room) >= len(c.lead) {
				*(*[16]byte)(room) = c.lead
				dst = dst[:len(dst)+c.leadLen]
			} else if dst = append(dst, c.before...); c.quoted {
				dst = append(dst, '"')
			}
			switch c.shortcut {
			case noShortcut:
				dst = c.append(dst, c.Vector, i)
			case asInteger:
				dst = valuetext.AppendInt(dst, c.Ints[i])
			case asBoolean:
				n := c.Ints[i]
				word := booleans[uint64(n|-n)>>63]
				dst = binary.LittleEndian.AppendUint64(dst, word)[:len(dst)+int(word>>56)]
			case asDouble:
				dst = valuetext.AppendFloat(dst, c.Floats[i], 64)
			case asJSONDouble:
				dst = valuetext.AppendJSONFloat(dst, c.Floats[i], 64)
			case asDecimal:
				dst = valuetext.AppendDecimal(dst, c.Ints[i], c.Type.Scale)
			case asDate:
				dst = valuetext.AppendDate(dst, c.Ints[i])
			case asTimestamp:
				dst = valuetext.AppendTimestamp(dst, c.Ints[i], c.Nanos[i], c.Type.Precision, 'T')
			case asString:
				dst = column.AppendPrefix(dst, c.Data[c.Offsets[i]:], c.Offsets[i+1]-c.Offsets[i])
			}
			if c.quoted {
				dst = append(dst, '"')
			}
		}
		dst = appendShort(dst, f.end)
	}
	return dst
}

// unusualStrings marks the NULLs, and the values that may need quotes, escapes or repair.
// Looking through all the bytes at once is much faster than value by value.
func (s *shortcuts) unusualStrings(v *column.Vector) []bool {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	marks, offsets := make([]bool, v.Len), v.Offsets[:v.Len+1]
	copy(marks, v.Nulls)
	for i, null := range marks {
		empty := offsets[i] == offsets[i+1]
		marks[i] = null || empty
	}
	var beyondASCII uint64 = highs
	if !s.json && isUTF8(v) {
		beyondASCII = 0
	}
	a, b, data := ones*uint64(s.special[0]), ones*uint64(s.special[1]), v.Data[:offsets[v.Len]]
	row, at := 0, offsets[0]
	for at+8 <= len(data) {
		// A subtraction sets the high bit of a byte that was less. Its borrow reaches only later bytes.
		word := binary.LittleEndian.Uint64(data[at:])
		found := (((word ^ a) - ones) | ((word ^ b) - ones) | (word - ' '*ones)) &^ word
		if found = found&highs | word&beyondASCII; found == 0 {
			at += 8
			continue
		}
		for at += bits.TrailingZeros64(found) / 8; offsets[row+1] <= at; {
			row++
		}
		marks[row], at = true, offsets[row+1]
	}
	// The last bytes do not fill a word.
	for i := v.Len - 1; i >= 0 && offsets[i+1] > at; i-- {
		marks[i] = true
	}
	return marks
}

// isUTF8 reports whether every string of a vector is valid.
func isUTF8(v *column.Vector) bool {
	end := v.Offsets[v.Len]
	return utf8.Valid(v.Data[v.Offsets[0]:end]) &&
		!slices.ContainsFunc(v.Offsets, func(start int) bool { return start < end && !utf8.RuneStart(v.Data[start]) })
}
