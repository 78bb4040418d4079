package render

import (
	"context"
	"fmt"
	"io"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/rows/dialect"
	"github.com/paimonfs/paimonfs/spec"
)

// cellFunc appends value i of a vector, which is not NULL.
type cellFunc func(dst []byte, v *column.Vector, i int) []byte

// lineFormat is a format of one line a row, for one list of fields. The text of
// any rows can follow the header, or the text of any other rows.
type lineFormat struct {
	header []byte // the byte order mark and the line of names, as they are in the file

	// These are UTF-8, which is converted a batch at a time.
	before [][]byte // what comes before each cell
	end    []byte
	null   []byte
	cell   func(*column.Vector) cellFunc

	shortcuts *shortcuts // nil if every value needs its cellFunc

	fields  []spec.Field
	charset dialect.Charset
}

func newLineFormat(format Format, d dialect.Dialect, fields []spec.Field) (*lineFormat, error) {
	if err := CheckDialect(format, d); err != nil {
		return nil, err
	}
	names := column.New(column.StringType, len(fields))
	for _, field := range fields {
		names.AppendString(field.Name)
	}
	var f *lineFormat
	switch format {
	case JSONL:
		f = newJSONLines(names)
	case TSV:
		f = newTSV(d, len(fields))
	default:
		f = newCSV(d, len(fields))
	}
	if f.fields, f.charset = fields, d.Charset; d.CRLF {
		f.end = append(f.end, '\r')
	}
	f.end, f.header = append(f.end, '\n'), d.Preamble()
	if format == JSONL || d.NoHeader {
		return f, nil
	}
	header := &column.Batch{Len: 1}
	for i := range fields {
		header.Columns = append(header.Columns, names.Slice(i, i+1))
	}
	var err error
	if f.header, err = f.appendRows(f.header, header); err != nil {
		return nil, fmt.Errorf("the header: %w", err)
	}
	return f, nil
}

func newJSONLines(names *column.Vector) *lineFormat {
	f := &lineFormat{end: []byte("{}"), null: []byte("null"), cell: jsonCell}
	f.shortcuts = &shortcuts{fractions: true, dates: true, strings: true, json: true, special: [2]byte{'"', '\\'}}
	for i, lead := 0, "{"; i < names.Len; i, lead = i+1, "," {
		f.before, f.end = append(f.before, append(column.AppendJSON([]byte(lead), names, i), ':')), []byte("}")
	}
	return f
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
	if f.charset.IsUTF8() {
		return f.appendUTF8(dst, batch), nil
	}
	// The converted text goes behind the UTF-8, and then takes its place.
	start := len(dst)
	dst = f.appendUTF8(dst, batch)
	end := len(dst)
	dst, err := f.charset.Append(dst, dst[start:end])
	if err != nil {
		return nil, f.explain(batch, err)
	}
	return append(dst[:start], dst[end:]...), nil
}

// explain names the column of a batch that could not be converted.
func (f *lineFormat) explain(batch *column.Batch, failure error) error {
	var text []byte
	for c, v := range batch.Columns {
		text = text[:0]
		for i, appendCell := 0, f.cell(v); i < batch.Len; i++ {
			if !v.IsNull(i) {
				text = appendCell(text, v, i)
			}
		}
		if _, err := f.charset.Append(nil, text); err != nil {
			return refusal.Errorf(syscall.EILSEQ, "column %q: %w; choose another charset, or leave the column out with select/", f.fields[c].Name, err)
		}
	}
	return failure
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

func isInteger(t *spec.DataType) bool { return t.Kind >= spec.TinyInt && t.Kind <= spec.BigInt }

func jsonCell(*column.Vector) cellFunc { return column.AppendJSON }
