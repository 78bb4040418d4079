package render

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io"
	"syscall"
	"time"

	"github.com/klauspost/compress/flate"
	"github.com/xuri/excelize/v2"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/valuetext"
	"github.com/paimonfs/paimonfs/spec"
)

// excelize makes the workbook, and the rows are put into its one sheet as the
// archive is written. Its stream writer cannot carry them: it spools the sheet to
// a temporary file with no bound, cuts long text and replaces control characters.

const (
	sheetName = "Sheet1"
	sheetPath = "xl/worksheets/sheet1.xml"
	rowsEnd   = "</sheetData>"
)

func errSheetLimit(format string, args ...any) error {
	return refusal.Errorf(syscall.EFBIG, format+"; take less with partitions/, where/ or select/, or read data.csv", args...)
}

var errTooManyRows = errSheetLimit("a spreadsheet holds only %d rows under its header", excelize.TotalRows-1)

func writeXLSX(ctx context.Context, w io.Writer, src *source) error {
	fields := src.rows.Fields
	switch {
	case len(fields) > excelize.MaxColumns:
		return errSheetLimit("a spreadsheet holds only %d columns", excelize.MaxColumns)
	case src.atLeast() >= excelize.TotalRows:
		return errTooManyRows
	}
	s, err := newSheet(fields)
	if err != nil {
		return err
	}
	archive := zip.NewWriter(w)
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, 3) })
	for _, part := range s.workbook.File {
		content, err := readPart(part)
		if err != nil {
			return err
		}
		// The time is fixed, as the bytes must be.
		header := &zip.FileHeader{Name: part.Name, Method: zip.Deflate, Modified: time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)}
		out, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if part.Name == sheetPath {
			err = s.write(ctx, out, content, src)
		} else {
			_, err = out.Write(content)
		}
		if err != nil {
			return err
		}
	}
	return archive.Close()
}

func readPart(part *zip.File) ([]byte, error) {
	r, err := part.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// sheet is a workbook that lacks only its rows.
type sheet struct {
	workbook    *zip.Reader
	fields      []spec.Field
	letters     []string // the name of each column: A, B, …
	styles      []int    // of each column's numbers
	textStyle   int
	headerStyle int
}

func newSheet(fields []spec.Field) (_ *sheet, err error) {
	book := excelize.NewFile()
	defer book.Close()
	s := &sheet{fields: fields, letters: make([]string, len(fields)), styles: make([]int, len(fields))}
	const textFormat = 49 // "@": the cell stays text even when it is edited
	if s.textStyle, err = book.NewStyle(&excelize.Style{NumFmt: textFormat}); err != nil {
		return nil, err
	}
	if s.headerStyle, err = book.NewStyle(&excelize.Style{NumFmt: textFormat, Font: &excelize.Font{Bold: true}}); err != nil {
		return nil, err
	}
	stream, err := book.NewStreamWriter(sheetName)
	if err != nil {
		return nil, err
	}
	for c, f := range fields {
		if s.letters[c], err = excelize.ColumnNumberToName(c + 1); err != nil {
			return nil, err
		}
		if pattern := numberFormat(f.Type); pattern != "" {
			if s.styles[c], err = book.NewStyle(&excelize.Style{CustomNumFmt: &pattern}); err != nil {
				return nil, err
			}
		}
	}
	err = errors.Join(
		setWidths(stream, fields),
		stream.SetPanes(&excelize.Panes{Freeze: true, YSplit: 1, TopLeftCell: "A2", ActivePane: "bottomLeft"}),
		stream.Flush(),
	)
	if err != nil {
		return nil, err
	}
	empty, err := book.WriteToBuffer()
	if err != nil {
		return nil, err
	}
	s.workbook, err = zip.NewReader(bytes.NewReader(empty.Bytes()), int64(empty.Len()))
	return s, err
}

// setWidths leaves room for a timestamp, which would otherwise show as ####.
func setWidths(stream *excelize.StreamWriter, fields []spec.Field) error {
	width := 18.0
	for _, f := range fields {
		if column.LayoutOf(f.Type) == column.Instant {
			width = 24
		}
	}
	return stream.SetColWidth(1, max(len(fields), 1), width)
}

func (s *sheet) write(ctx context.Context, w io.Writer, empty []byte, src *source) error {
	at := bytes.Index(empty, []byte(rowsEnd))
	if at < 0 {
		return errors.New("the empty worksheet has no place for rows")
	}
	header, err := s.appendHeader(nil)
	if err != nil {
		return err
	}
	if _, err := w.Write(empty[:at]); err != nil {
		return err
	}
	var numbered []byte
	var rows int64
	writeRows := func(text []byte, count int) error {
		if rows+int64(count) > excelize.TotalRows {
			return errTooManyRows
		}
		numbered = numberRows(numbered[:0], text, &rows)
		_, err := w.Write(numbered)
		return err
	}
	if err := writeRows(header, 1); err != nil {
		return err
	}
	if err := src.each(ctx, s.appendRows, func(c *chunk) error { return writeRows(*c.text, c.rows) }); err != nil {
		return err
	}
	_, err = w.Write(empty[at:])
	return err
}

// Batches are formatted before it is known how many rows precede them, so these
// bytes, which XML forbids, stand for the number of the next row and of this one.
const (
	nextRowMark = "\x00\x01"
	thisRowMark = "\x00\x00"
)

func numberRows(dst, text []byte, rows *int64) []byte {
	for {
		at := bytes.IndexByte(text, 0)
		if at < 0 {
			return append(dst, text...)
		}
		*rows += int64(text[at+1])
		dst, text = valuetext.AppendInt(append(dst, text[:at]...), *rows), text[at+2:]
	}
}
