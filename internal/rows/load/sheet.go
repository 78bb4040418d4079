package load

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/xuri/excelize/v2"
)

// sheetCell is a cell as its sheet stores it.
type sheetCell struct {
	column     int    // from 0
	kind       string // its t attribute; "s" once a shared string is looked up
	style      numberStyle
	text       []byte
	uncomputed bool // a formula with no result
}

func (c *sheetCell) isString() bool { return c.kind == "s" || c.kind == "inlineStr" || c.kind == "str" }

// isEmpty is true of a cell that has only a style.
func (c *sheetCell) isEmpty() bool { return len(c.text) == 0 && !c.isString() && !c.uncomputed }

// sheetReader walks the rows of a sheet.
type sheetReader struct {
	*part
	book *workbook

	row   int64
	cells []sheetCell // valid until the next row
	text  []byte

	hasEnded bool
	// A range of merged cells that reaches below this row is refused.
	mergesUpTo int64
}

func (w *workbook) openSheet(s sheet) (*sheetReader, error) {
	p, err := w.openPart(s.part, maxRecord, errLongRecord)
	return &sheetReader{part: p, book: w, mergesUpTo: excelize.TotalRows}, err
}

func attribute(e xml.StartElement, name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

// nextRow returns io.EOF once the whole sheet has been read and checked.
func (r *sheetReader) nextRow() error {
	for {
		r.limit.left = maxRecord
		token, err := r.RawToken()
		switch token := token.(type) {
		case xml.EndElement:
			r.hasEnded = token.Name.Local == "worksheet"
		case xml.StartElement:
			switch token.Name.Local {
			case "row":
				return r.readRow(token)
			case "mergeCell":
				err = r.checkMerge(attribute(token, "ref"))
			}
		}
		if err == io.EOF && r.hasEnded { //nolint:errorlint // the contract of RawToken
			return io.EOF
		} else if err != nil {
			return errDamaged(notEOF(err))
		}
	}
}

func notEOF(err error) error {
	if err == io.EOF { //nolint:errorlint // the contract of RawToken
		return io.ErrUnexpectedEOF
	}
	return err
}

// checkMerge refuses cells that show a value which only the first of them holds.
func (r *sheetReader) checkMerge(area string) error {
	_, last, _ := bytes.Cut([]byte(area), []byte(":"))
	if _, row, err := excelize.CellNameToCoordinates(string(last)); err == nil && int64(row) > r.mergesUpTo {
		return faultf(int64(row), "the cells %s are merged, so all but the first are empty; unmerge and fill them", area)
	}
	return nil
}

// children calls visit for each element in the one that has just started. visit must read to that element's end.
func (p *part) children(visit func(xml.StartElement) error) error {
	for {
		switch token, err := p.RawToken(); token := token.(type) {
		case nil:
			return notEOF(err)
		case xml.EndElement:
			return nil
		case xml.StartElement:
			if err := visit(token); err != nil {
				return err
			}
		}
	}
}

// appendContent appends the characters of the element that has just started, and reads to its end.
func (p *part) appendContent(dst []byte) ([]byte, error) {
	for depth := 1; depth > 0; {
		switch token, err := p.RawToken(); token := token.(type) {
		case nil:
			return nil, notEOF(err)
		case xml.StartElement:
			depth++
		case xml.EndElement:
			depth--
		case xml.CharData:
			dst = append(dst, token...)
		}
	}
	return dst, nil
}

func (p *part) skip() error {
	_, err := p.appendContent(nil)
	return err
}

// appendString appends the text of a string and of its runs, without their phonetic readings.
func (p *part) appendString(dst []byte) ([]byte, error) {
	appendText := func(e xml.StartElement) (err error) {
		if e.Name.Local != "t" {
			return p.skip()
		}
		start := len(dst)
		if dst, err = p.appendContent(dst); err == nil {
			dst, err = unescapeTail(dst, start)
		}
		return err
	}
	err := p.children(func(e xml.StartElement) error {
		if e.Name.Local == "r" {
			return p.children(appendText)
		}
		return appendText(e)
	})
	return dst, err
}

// unescapeTail reads, in place, each _xHHHH_ in text[start:], which stands for a unit of UTF-16.
func unescapeTail(text []byte, start int) ([]byte, error) {
	const size = len("_x0000_")
	unit := func(rest []byte) (rune, bool) {
		if len(rest) < size || rest[0] != '_' || rest[1] != 'x' || rest[size-1] != '_' {
			return 0, false
		}
		n, err := strconv.ParseUint(string(rest[2:size-1]), 16, 16)
		return rune(n), err == nil
	}
	if !bytes.Contains(text[start:], []byte("_x")) {
		return text, nil
	}
	out := text[:start]
	for rest := text[start:]; len(rest) > 0; {
		r, isEscape := unit(rest)
		if !isEscape {
			out, rest = append(out, rest[0]), rest[1:]
			continue
		}
		if rest = rest[size:]; utf16.IsSurrogate(r) {
			second, _ := unit(rest)
			if r = utf16.DecodeRune(r, second); r == utf8.RuneError {
				return nil, errors.New("a string has half of a character")
			}
			rest = rest[size:]
		}
		out = utf8.AppendRune(out, r)
	}
	return out, nil
}

func (r *sheetReader) readRow(e xml.StartElement) error {
	r.row, r.cells, r.text = r.row+1, r.cells[:0], r.text[:0]
	if stated := attribute(e, "r"); stated != "" {
		row, err := strconv.ParseInt(stated, 10, 32)
		if err != nil || row < r.row {
			return errDamaged(fmt.Errorf("row %.20q follows row %d", stated, r.row-1))
		}
		r.row = row
	}
	size := 0
	err := r.children(func(e xml.StartElement) error {
		if e.Name.Local != "c" {
			return r.skip()
		}
		cell, err := r.readCell(e)
		if size += len(cell.text); size > maxRecord {
			return &Error{Cause: errLongRecord}
		}
		r.cells = append(r.cells, cell)
		return err
	})
	if fault, ok := errors.AsType[*Error](errDamaged(err)); ok && err != nil {
		fault.Line = r.row
		return fault
	}
	return nil
}

func (r *sheetReader) readCell(e xml.StartElement) (cell sheetCell, err error) {
	if cell.kind = attribute(e, "t"); len(r.cells) > 0 {
		cell.column = r.cells[len(r.cells)-1].column + 1
	}
	if name := attribute(e, "r"); name != "" {
		number, _, err := excelize.CellNameToCoordinates(name)
		if err != nil || number <= cell.column {
			return cell, fmt.Errorf("the cell %.20q is out of place", name)
		}
		cell.column = number - 1
	}
	if cell.column >= maxColumns {
		return cell, &Error{Cause: errManyColumns}
	}
	if style, _ := strconv.Atoi("0" + attribute(e, "s")); style < len(r.book.styles) {
		cell.style = r.book.styles[style]
	}
	start, isFormula, hasValue := len(r.text), false, false
	if err := r.children(func(e xml.StartElement) (err error) {
		switch e.Name.Local {
		case "v":
			if r.text, err = r.appendContent(r.text); err == nil && cell.kind == "str" {
				r.text, err = unescapeTail(r.text, start)
			}
		case "is":
			r.text, err = r.appendString(r.text)
		default:
			isFormula = isFormula || e.Name.Local == "f"
			return r.skip()
		}
		hasValue = true
		return err
	}); err != nil {
		return cell, err
	}
	if cell.text = r.text[start:]; !hasValue {
		cell.kind = ""
	}
	cell.uncomputed = isFormula && (r.book.uncomputed || cell.isEmpty())
	if cell.kind == "s" {
		i, err := strconv.Atoi(string(cell.text))
		if err != nil || i < 0 || i+1 >= len(r.book.sharedBounds) {
			return cell, fmt.Errorf("it lacks the shared string %.20q", cell.text)
		}
		cell.text = r.book.shared[r.book.sharedBounds[i]:r.book.sharedBounds[i+1]]
	}
	return cell, nil
}
