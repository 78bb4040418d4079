package render

import (
	"bytes"
	"context"
	"io"
	"unicode/utf8"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/valuetext"
	"github.com/paimonfs/paimonfs/spec"
)

// cellFunc appends value i of a vector, which is not NULL.
type cellFunc func(dst []byte, v *column.Vector, i int) []byte

// lineFormat is a format of one line a row, for one list of fields.
type lineFormat struct {
	header []byte
	before [][]byte // what comes before each cell
	end    []byte
	null   []byte
	cell   func(*column.Vector) cellFunc
}

func newLineFormat(f Format, fields []spec.Field) *lineFormat {
	names := column.New(column.StringType, len(fields))
	for _, field := range fields {
		names.AppendString(field.Name)
	}
	switch {
	case f == JSONL:
		return newJSONLines(names)
	case f == TSV:
		return newDelimited(names, '\t', `\N`, tsvCell)
	case len(fields) == 1:
		// Most readers skip a blank line, and the row would be lost.
		return newDelimited(names, ',', `""`, func(*column.Vector) cellFunc { return appendLoneCSV })
	default:
		return newDelimited(names, ',', "", csvCell)
	}
}

func newDelimited(names *column.Vector, separator byte, null string, cell func(*column.Vector) cellFunc) *lineFormat {
	f := &lineFormat{before: make([][]byte, names.Len), end: []byte("\n"), null: []byte(null), cell: cell}
	appendName := cell(names)
	for i := range names.Len {
		if i > 0 {
			f.before[i] = []byte{separator}
		}
		f.header = appendName(append(f.header, f.before[i]...), names, i)
	}
	f.header = append(f.header, f.end...)
	return f
}

func newJSONLines(names *column.Vector) *lineFormat {
	f := &lineFormat{end: []byte("{}\n"), null: []byte("null"), cell: jsonCell}
	for i, lead := 0, "{"; i < names.Len; i, lead = i+1, "," {
		f.before, f.end = append(f.before, append(column.AppendJSON([]byte(lead), names, i), ':')), []byte("}\n")
	}
	return f
}

// shortestRow returns the bytes that every row has at least.
func (f *lineFormat) shortestRow() int64 {
	size := len(f.end)
	for _, text := range f.before {
		size += len(text)
	}
	return int64(size)
}

func writeLines(ctx context.Context, w io.Writer, f *lineFormat, src *source) error {
	// The header waits for the first rows, so a table that cannot be read gives no output.
	header := f.header
	writeHeader := func() (err error) {
		if len(header) > 0 {
			_, err = w.Write(header)
		}
		header = nil
		return err
	}
	err := src.each(ctx, f.appendRows, func(c *chunk) error {
		if err := writeHeader(); err != nil {
			return err
		}
		_, err := w.Write(*c.text)
		return err
	})
	if err != nil {
		return err
	}
	return writeHeader()
}

func (f *lineFormat) appendRows(dst []byte, batch *column.Batch) ([]byte, error) {
	type cell struct {
		before []byte
		nulls  []bool
		vector *column.Vector
		append cellFunc
	}
	cells := make([]cell, len(f.before))
	for c := range cells {
		v := batch.Columns[c]
		cells[c] = cell{f.before[c], v.Nulls, v, f.cell(v)}
	}
	for i := range batch.Len {
		for c := range cells {
			cell := &cells[c]
			if dst = appendShort(dst, cell.before); cell.nulls != nil && cell.nulls[i] {
				dst = appendShort(dst, f.null)
			} else {
				dst = cell.append(dst, cell.vector, i)
			}
		}
		dst = appendShort(dst, f.end)
	}
	return dst, nil
}

// appendShort spares a separator the call that append makes.
func appendShort(dst, text []byte) []byte {
	switch len(text) {
	case 0:
		return dst
	case 1:
		return append(dst, text[0])
	default:
		return append(dst, text...)
	}
}

func isString(t *spec.DataType) bool { return t.Kind == spec.Char || t.Kind == spec.VarChar }

// isBare reports whether a type's text is never empty and never needs an escape.
func isBare(v *column.Vector) bool {
	return v.Layout != column.Bytes && v.Layout != column.List && v.Layout != column.Struct
}

// isClean reports whether every string of a vector is valid UTF-8 with none of the
// special bytes. Looking at all of them at once is much faster than one by one.
func isClean(v *column.Vector, special string) bool {
	if !isString(v.Type) {
		return false
	}
	end := v.Offsets[v.Len]
	all := v.Data[v.Offsets[0]:end]
	for i := range len(special) {
		if bytes.IndexByte(all, special[i]) >= 0 {
			return false
		}
	}
	for _, start := range v.Offsets {
		if start < end && !utf8.RuneStart(v.Data[start]) {
			return false
		}
	}
	return utf8.Valid(all)
}

func appendBytes(dst []byte, v *column.Vector, i int) []byte { return append(dst, v.Bytes(i)...) }

func appendInteger(dst []byte, v *column.Vector, i int) []byte {
	return valuetext.AppendInt(dst, v.Ints[i])
}

func isInteger(t *spec.DataType) bool { return t.Kind >= spec.TinyInt && t.Kind <= spec.BigInt }

func jsonCell(v *column.Vector) cellFunc {
	if isInteger(v.Type) {
		return appendInteger
	}
	return column.AppendJSON
}

const csvSpecial = ",\"\n\r"

func csvCell(v *column.Vector) cellFunc {
	switch {
	case isInteger(v.Type):
		return appendInteger
	case isBare(v):
		return column.AppendText
	case isClean(v, csvSpecial):
		return appendCleanCSV
	default:
		return appendCSV
	}
}

func appendCleanCSV(dst []byte, v *column.Vector, i int) []byte {
	if text := v.Bytes(i); len(text) > 0 {
		return append(dst, text...)
	}
	return append(dst, `""`...)
}

func appendCSV(dst []byte, v *column.Vector, i int) []byte {
	start := len(dst)
	dst = column.AppendText(dst, v, i)
	if len(dst) > start && !csvQuoted.occursIn(dst[start:]) {
		return dst
	}
	return quoteTail(dst, start)
}

// appendLoneCSV also quotes white space, which alone on a line counts as blank.
func appendLoneCSV(dst []byte, v *column.Vector, i int) []byte {
	start := len(dst)
	if dst = appendCSV(dst, v, i); len(bytes.TrimSpace(dst[start:])) == 0 {
		return quoteTail(dst, start)
	}
	return dst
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

var (
	csvQuoted  = newByteMap(csvSpecial, csvSpecial)
	tsvEscapes = newByteMap(tsvSpecial, `\tnrbfv`)
)

func tsvCell(v *column.Vector) cellFunc {
	switch {
	case isInteger(v.Type):
		return appendInteger
	case isBare(v):
		return column.AppendText
	case isClean(v, tsvSpecial):
		return appendBytes
	default:
		return appendTSV
	}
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
