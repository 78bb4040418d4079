package render

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/xuri/excelize/v2"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/valuetext"
	"github.com/paimonfs/paimonfs/spec"
)

const (
	// sheetDigits is how many significant digits a spreadsheet keeps.
	sheetDigits = 15

	// Dates are days from the end of 1899. Programs disagree before 1900-03-01.
	epochSerial = 25569
	firstSerial = 61
	lastSerial  = 2958465 // 9999-12-31

	rowStart = `<row r="` + nextRowMark + `">`
)

// numberFormat returns how a column's numbers are shown, or "" for the default.
func numberFormat(t *spec.DataType) string {
	fraction := func(digits int) string { return strings.TrimSuffix("."+strings.Repeat("0", digits), ".") }
	switch t.Kind {
	case spec.BigInt:
		return "0" // the default shows 12 digits with an exponent
	case spec.Decimal:
		return "0" + fraction(min(t.Scale, 30))
	case spec.Date:
		return "yyyy-mm-dd"
	case spec.Time:
		return "hh:mm:ss" + fraction(min(t.Precision, 3))
	case spec.Timestamp:
		return "yyyy-mm-dd hh:mm:ss" + fraction(min(t.Precision, 3))
	case spec.TimestampLTZ:
		return "yyyy-mm-dd hh:mm:ss" + fraction(min(t.Precision, 3)) + `"Z"`
	default:
		return ""
	}
}

func (s *sheet) appendHeader(dst []byte) (_ []byte, err error) {
	dst = append(dst, rowStart...)
	for c, f := range s.fields {
		if dst, err = s.appendTextCell(dst, c, s.headerStyle, valuetext.AppendUTF8(nil, []byte(f.Name))); err != nil {
			return nil, err
		}
	}
	return append(dst, "</row>"...), nil
}

func (s *sheet) appendRows(dst []byte, batch *column.Batch) (_ []byte, err error) {
	var text []byte
	for i := range batch.Len {
		dst = append(dst, rowStart...)
		for c, v := range batch.Columns {
			var isNumber bool
			if v.IsNull(i) {
				continue
			} else if v.Type.Kind == spec.Boolean {
				dst = append(s.startCell(dst, c, 0), ` t="b"><v>`...)
				dst = append(valuetext.AppendInt(dst, v.Ints[i]), "</v></c>"...)
			} else if text, isNumber = appendCellValue(text[:0], v, i); isNumber {
				dst = append(s.startCell(dst, c, s.styles[c]), "><v>"...)
				dst = append(append(dst, text...), "</v></c>"...)
			} else if dst, err = s.appendTextCell(dst, c, s.textStyle, text); err != nil {
				return nil, err
			}
		}
		dst = append(dst, "</row>"...)
	}
	return dst, nil
}

// startCell leaves the tag open for a type.
func (s *sheet) startCell(dst []byte, c, style int) []byte {
	dst = append(append(append(dst, `<c r="`...), s.letters[c]...), thisRowMark+`"`...)
	if style == 0 {
		return dst
	}
	return append(valuetext.AppendInt(append(dst, ` s="`...), int64(style)), '"')
}

// appendCellValue appends a number if a spreadsheet can hold it exactly, else the text.
func appendCellValue(dst []byte, v *column.Vector, i int) (_ []byte, isNumber bool) {
	days := math.NaN()
	switch kind := v.Type.Kind; {
	case isInteger(v.Type) || kind == spec.Decimal:
		dst = column.AppendText(dst, v, i)
		return dst, significantDigits(dst) <= sheetDigits
	case v.Layout == column.Float:
		size := math.Abs(v.Floats[i])
		return column.AppendText(dst, v, i), size == 0 || size >= 1e-307 && size < 1e308
	case kind == spec.Time && v.Ints[i] >= 0 && v.Ints[i] < valuetext.MillisPerDay:
		return strconv.AppendFloat(dst, float64(v.Ints[i])/valuetext.MillisPerDay, 'f', -1, 64), true
	case kind == spec.Date:
		days = float64(v.Ints[i])
	case v.Layout == column.Instant && v.Nanos[i] == 0:
		days = float64(v.Ints[i]) / valuetext.MillisPerDay
	}
	if serial := days + epochSerial; serial >= firstSerial && serial < lastSerial+1 {
		return strconv.AppendFloat(dst, serial, 'f', -1, 64), true
	}
	return column.AppendText(dst, v, i), false
}

func significantDigits(number []byte) int {
	if bytes.IndexByte(number, '.') >= 0 {
		number = bytes.TrimRight(number, "0")
	}
	number = bytes.TrimLeft(number, "-0.")
	return len(number) - bytes.Count(number, []byte{'.'})
}

// appendTextCell writes an inline string, which is never taken for a formula.
func (s *sheet) appendTextCell(dst []byte, c, style int, text []byte) ([]byte, error) {
	dst = append(s.startCell(dst, c, style), ` t="inlineStr"><is><t xml:space="preserve">`...)
	units := 0
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if units += utf16.RuneLen(r); units > excelize.TotalCellChars {
			return nil, errSheetLimit("a value of column %q is longer than the %d characters that a spreadsheet's cell holds",
				s.fields[c].Name, excelize.TotalCellChars)
		}
		switch {
		case r == '<':
			dst = append(dst, "&lt;"...)
		case r == '>':
			dst = append(dst, "&gt;"...)
		case r == '&':
			dst = append(dst, "&amp;"...)
		case r == '\r':
			dst = append(dst, "&#13;"...)
		case r < ' ' && r != '\t' && r != '\n', r == 0xfffe, r == 0xffff, r == '_' && looksEscaped(text):
			// XML cannot hold these. ECMA-376 spells them _xHHHH_.
			const hex = "0123456789ABCDEF"
			dst = append(dst, '_', 'x', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15], '_')
		default:
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
	return append(dst, "</t></is></c>"...), nil
}

// looksEscaped reports whether text starts as _xHHHH_ does. The closing _ may be
// one that an escape of the next character brings.
func looksEscaped(text []byte) bool {
	return len(text) >= 7 && text[1] == 'x' && len(bytes.TrimLeft(text[2:6], "0123456789abcdefABCDEF")) == 0 &&
		(text[6] == '_' || text[6] < ' ' || text[6] == 0xef)
}
