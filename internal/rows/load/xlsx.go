package load

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/celltext"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// sheetDecoder reads the one sheet of a workbook that has the table's rows.
type sheetDecoder struct {
	*input
	*binding
	book      *workbook
	reader    *sheetReader
	header    int64 // its row, or 0
	keepBlank bool

	textBytes int64   // so far, with a shared string as often as it is used
	rows      []int64 // of the last batch, in the sheet
	lastBatch *column.Batch
}

// sheetTop is the first rows of a sheet that are not blank.
type sheetTop struct {
	sheet
	rows []topRow
	// canBeOurs says that row 1 has inline strings in the text format, as data.xlsx has.
	canBeOurs bool
}

func (w *workbook) readTop(ctx context.Context, s sheet) (*sheetTop, error) {
	r, err := w.openSheet(s)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	top := &sheetTop{sheet: s}
	for size := 0; len(top.rows) < maxTitleRows+2 && size < topBytes && ctx.Err() == nil; {
		if err := r.nextRow(); err == io.EOF { //nolint:errorlint // the contract of nextRow
			break
		} else if err != nil {
			return nil, err
		}
		var cells []string
		for _, cell := range r.cells {
			if len(cell.text) > 0 {
				cells = append(append(cells, make([]string, cell.column-len(cells))...), string(cell.text))
				size += len(cell.text)
			}
		}
		if row := newTopRow(r.row, cells); row.filled > 0 {
			top.rows, size = append(top.rows, row), size+len(cells)
		}
		if r.row == 1 {
			top.canBeOurs = !slices.ContainsFunc(r.cells, func(c sheetCell) bool { return c.kind != "inlineStr" || !c.style.isText })
		}
	}
	return top, ctx.Err()
}

// chooseSheet returns the only sheet that is wanted, else the first that has any value.
func (w *workbook) chooseSheet(ctx context.Context, isWanted func(*sheetTop) bool) (*sheetTop, error) {
	var chosen, first *sheetTop
	for _, s := range w.sheets {
		top, err := w.readTop(ctx, s)
		if err != nil {
			return nil, err
		} else if len(top.rows) == 0 {
			continue
		} else if first == nil {
			first = top
		}
		if !isWanted(top) {
			continue
		} else if chosen != nil {
			return nil, faultf(0, "the sheets %q and %q both have rows, and a file is loaded from one; hide or delete the others", chosen.name, s.name)
		}
		chosen = top
	}
	if chosen != nil {
		return chosen, nil
	} else if first != nil {
		return first, nil
	}
	return nil, faultf(0, "the workbook is empty, or its sheets are hidden")
}

func openWorkbook(ctx context.Context, in *input) (decoder, error) {
	book, err := readWorkbook(ctx, in)
	if err != nil {
		return nil, err
	}
	d := &sheetDecoder{input: in, book: book, binding: bindAll(in.Fields)}
	if err := d.openSheet(ctx); err != nil {
		book.memory.Release()
		return nil, err
	}
	return d, nil
}

func (d *sheetDecoder) openSheet(ctx context.Context) error {
	names := newNames(&d.Options)
	top, err := d.book.chooseSheet(ctx, func(top *sheetTop) bool {
		_, matches := names.findHeader(top.rows)
		return matches > 0 || d.Dialect.NoHeader
	})
	if err != nil {
		return err
	}
	if !d.Dialect.NoHeader {
		at, matches := names.findHeader(top.rows)
		if matches == 0 {
			return names.errNoHeader(top.rows)
		}
		var fault *Error
		if d.binding, fault = names.bindHeader(top.rows, at); fault != nil {
			return fault
		}
		d.header = top.rows[at].line
	}
	d.keepBlank = d.keepsBlankRows(d.Dialect, d.header == 1 && top.canBeOurs, func(f spec.Field) bool { return !f.Type.NotNull })
	if d.reader, err = d.book.openSheet(top.sheet); err == nil {
		d.reader.mergesUpTo = d.header
	}
	return err
}

func (d *sheetDecoder) fields() []spec.Field { return d.columns }
func (d *sheetDecoder) line(i int) int64     { return d.rows[i] }

func (d *sheetDecoder) next(context.Context) (*column.Batch, error) {
	b := newBuilder(&d.Options, d.columns, d.lastBatch)
	d.rows = d.rows[:0]
	for read, size := 0, 0; read < column.BatchRows && size < chunkBytes && !b.isFull(); read++ {
		if err := d.reader.nextRow(); err == io.EOF && b.Len > 0 { //nolint:errorlint // the contract of nextRow
			break
		} else if err != nil {
			return nil, err
		} else if d.reader.row <= d.header || d.isBlank() {
			continue
		}
		if fault := d.appendRow(b); fault != nil {
			fault.Line = d.reader.row
			return nil, fault
		}
		for _, cell := range d.reader.cells {
			size, d.textBytes = size+len(cell.text), d.textBytes+int64(len(cell.text))
		}
		if d.textBytes > d.expansionLimit() {
			return nil, &Error{Cause: errExpansion}
		}
		b.Len, d.rows = b.Len+1, append(d.rows, d.reader.row)
	}
	d.lastBatch = &b.Batch
	return d.lastBatch, nil
}

// isBlank is also true of formulas that give "", which people fill down past their data.
func (d *sheetDecoder) isBlank() bool {
	return !d.keepBlank && !slices.ContainsFunc(d.reader.cells, func(c sheetCell) bool {
		return c.uncomputed || len(bytes.TrimSpace(c.text)) > 0 || c.kind == "inlineStr" && c.style.isText
	})
}

func (d *sheetDecoder) appendRow(b *builder) *Error {
	for i := range d.reader.cells {
		cell := &d.reader.cells[i]
		switch target := d.target(cell.column); {
		case cell.isEmpty() || target == ignored:
		case target != unnamed:
			if text, err := d.book.appendValue(b.parser, b.Columns[target], cell); err != nil {
				return badValue(d.columns[target].Name, text, err)
			}
		case !d.Dialect.IgnoreExtra && (cell.uncomputed || len(bytes.TrimSpace(cell.text)) > 0):
			return badValue("", cell.text, errUnnamed)
		}
	}
	for i, v := range b.Columns {
		if v.Len == b.Len && errors.Is(celltext.AppendNull(v), celltext.ErrNull) {
			return &Error{Column: d.columns[i].Name, Cause: celltext.ErrNull}
		}
	}
	return nil
}

func (d *sheetDecoder) close() {
	if d.reader != nil {
		_ = d.reader.Close() // nothing was written
	}
	d.reader, d.lastBatch, d.book.shared, d.book.sharedBounds = nil, nil, nil, nil
	d.book.memory.Release()
}
