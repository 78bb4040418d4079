package render

import (
	"bytes"
	"cmp"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/rows/dialect"
)

func newDelimited(columns int, separator byte, null string, cell func(*column.Vector) cellFunc) *lineFormat {
	f := &lineFormat{before: make([][]byte, columns), null: []byte(null), cell: cell}
	for i := 1; i < columns; i++ {
		f.before[i] = []byte{separator}
	}
	return f
}

func newCSV(d dialect.Dialect, columns int) *lineFormat {
	d.Separator = cmp.Or(d.Separator, ',')
	special := string(d.Separator) + "\"\n\r"
	c := &csvCells{dialect: d, quoted: newByteMap(special, special), lone: columns == 1}
	f := newDelimited(columns, d.Separator, "", c.cell)
	if !d.QuoteAll {
		f.shortcuts = delimitedShortcuts(d, [2]byte{d.Separator, '"'}, !c.lone)
	}
	if c.lone {
		f.null = []byte(`""`) // most readers skip a blank line, and the row would be lost
	}
	return f
}

func delimitedShortcuts(d dialect.Dialect, special [2]byte, strings bool) *shortcuts {
	return &shortcuts{fractions: !d.DecimalComma, dates: d.DateOrder == 0, special: special, strings: strings}
}

// csvCells decides which cells go in quotes.
type csvCells struct {
	dialect dialect.Dialect
	quoted  *byteMap // the bytes that need quotes
	lone    bool     // the file has one column, and white space alone on a line counts as blank
}

func (c *csvCells) cell(v *column.Vector) cellFunc {
	appendText := valueText(c.dialect, v.Type)
	switch {
	case c.dialect.QuoteAll:
		return func(dst []byte, v *column.Vector, i int) []byte { return quoteTail(appendText(dst, v, i), len(dst)) }
	case isBare(v) && (!c.dialect.DecimalComma || c.dialect.Separator != ','):
		return appendText
	}
	return func(dst []byte, v *column.Vector, i int) []byte {
		start := len(dst)
		dst = appendText(dst, v, i)
		if text := dst[start:]; len(text) == 0 || c.quoted.occursIn(text) || c.lone && len(bytes.TrimSpace(text)) == 0 {
			return quoteTail(dst, start)
		}
		return dst
	}
}

// quoteTail puts dst[start:] in quotes, and doubles those that it has.
func quoteTail(dst []byte, start int) []byte {
	end := len(dst)
	dst = append(dst, make([]byte, bytes.Count(dst[start:], []byte{'"'})+2)...)
	to := len(dst) - 1
	dst[to] = '"'
	for from := end; to > start+1; {
		if to-from == 1 { // no quote is left to double
			copy(dst[start+1:], dst[start:from])
			break
		}
		from, to = from-1, to-1
		if dst[to] = dst[from]; dst[to] == '"' {
			to--
			dst[to] = '"'
		}
	}
	dst[start] = '"'
	return dst
}

// byteMap gives some bytes a letter other than 0.
type byteMap [256]byte

func newByteMap(from, to string) *byteMap {
	var m byteMap
	for i := range len(from) {
		m[from[i]] = to[i]
	}
	return &m
}

func (m *byteMap) occursIn(text []byte) bool {
	for _, c := range text {
		if m[c] != 0 {
			return true
		}
	}
	return false
}

// tsvSpecial are the bytes that PostgreSQL's COPY escapes.
const tsvSpecial = "\\\t\n\r\b\f\v"

var tsvEscapes = newByteMap(tsvSpecial, `\tnrbfv`)

func newTSV(d dialect.Dialect, columns int) *lineFormat {
	f := newDelimited(columns, '\t', `\N`, func(v *column.Vector) cellFunc {
		if isBare(v) {
			return valueText(d, v.Type)
		}
		return appendTSV
	})
	f.shortcuts = delimitedShortcuts(d, [2]byte{'\t', '\\'}, true)
	return f
}

func appendTSV(dst []byte, v *column.Vector, i int) []byte {
	start := len(dst)
	dst = column.AppendText(dst, v, i)
	end := len(dst)
	if !tsvEscapes.occursIn(dst[start:]) {
		return dst
	}
	for _, c := range dst[start:end] {
		if letter := tsvEscapes[c]; letter != 0 {
			dst = append(dst, '\\', letter)
		} else {
			dst = append(dst, c)
		}
	}
	return append(dst[:start], dst[end:]...)
}
