package load

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/paimonfs/paimonfs/internal/data/celltext"
)

// delimitedParser reads the records of a CSV or TSV file, on one goroutine.
type delimitedParser struct {
	*delimited
	splitter  *splitter
	cells     []cellPlan // width of them
	ends      celltext.Delimiters
	unescaped []byte
}

// cellPlan is how the cells at one position are read.
type cellPlan struct {
	target   int
	usual    celltext.UsualReader // may be nil
	isString bool
}

func (d *delimited) newParser() recordParser {
	p := &delimitedParser{delimited: d, splitter: newSplitter(d.syntax), cells: make([]cellPlan, d.width)}
	p.ends[d.separator], p.ends['\n'], p.ends['\r'] = true, true, true
	for i := range p.cells {
		c := &p.cells[i]
		if c.target = d.target(i); c.target >= 0 {
			t := d.columns[c.target].Type
			c.usual, c.isString = celltext.UsualReaderOf(t, d.style, &p.ends), isText(t)
		}
	}
	return p.parse
}

// parse goes over a record once, unless it may be blank or has a fault.
func (p *delimitedParser) parse(b *builder, text []byte) (end int, fault *Error) {
	if p.mayBeBlank(text) {
		if end, err := p.splitter.split(text); err == nil && p.isBlank(text[:end], p.splitter.cells) {
			return end, nil
		}
	}
	for i, from := 0, 0; ; i, from = i+1, end+1 {
		c, length := &p.cells[i], 0
		if c.usual != nil && len(text)-from >= len(celltext.Window{}) {
			length = c.usual(b.Columns[c.target], (*celltext.Window)(text[from:]), &p.ends)
		}
		if end = from + length; length == 0 {
			if end, fault = p.appendAny(b, c, text, from); fault != nil {
				return p.explain(text, fault)
			}
		}
		if isLast := end == len(text) || text[end] != p.separator; isLast != (i == len(p.cells)-1) {
			return p.explain(text, nil)
		} else if isLast {
			b.Len++
			return end, nil
		}
	}
}

// appendAny adds the cell at from, however it is spelt, and returns its end.
func (p *delimitedParser) appendAny(b *builder, c *cellPlan, text []byte, from int) (int, *Error) {
	cell, end, err := p.splitter.cell(text, from)
	if err != nil {
		return end, badValue("", text[:lineEnd(text)], err)
	}
	value := p.splitter.value(text, cell)
	if c.target < 0 {
		if c.target == unnamed && len(bytes.TrimSpace(value)) > 0 {
			return end, badValue("", value, errUnnamed)
		}
		return end, nil
	}
	if p.padding != 0 && !cell.quoted {
		value = p.padding.trim(value)
	}
	switch v := b.Columns[c.target]; {
	case !p.quotes:
		err = p.appendEscaped(b.parser, v, value)
	case len(value) == 0 && !cell.quoted:
		err = celltext.AppendNull(v)
	case c.isString:
		err = celltext.AppendString(v, value)
	default:
		err = appendCell(b.parser, v, value)
	}
	if err != nil {
		return end, badValue(p.columns[c.target].Name, value, err)
	}
	return end, nil
}

// explain returns the end of a bad record, and its fault. Wrong quotes or a wrong
// number of cells come before the fault of a cell, which they may have caused.
func (p *delimitedParser) explain(text []byte, ofCell *Error) (int, *Error) {
	end, err := p.splitter.split(text)
	if err != nil {
		return end, badValue("", text[:lineEnd(text)], err)
	} else if cells := len(p.splitter.cells); cells != p.width {
		return end, badValue("", text[:end], p.errWidth(text[:end], cells))
	}
	return end, ofCell
}

// mayBeBlank is false if the record's first cell starts with a visible character.
func (p *delimitedParser) mayBeBlank(text []byte) bool {
	first := text[0]
	if first == '"' && len(text) > 1 {
		first = text[1]
	}
	return first <= ' ' || first > '~' || first == '"' || first == p.separator
}

func (p *delimitedParser) isBlank(record []byte, cells []span) bool {
	for _, cell := range cells {
		if len(celltext.TrimSpace(record[cell.from:cell.to])) > 0 {
			return false
		}
	}
	if len(cells) != p.width {
		return true
	} else if p.keepBlank {
		return p.quotes && len(cells) == 1 && !cells[0].quoted // data.csv has no empty line
	}
	// A cell in quotes is a value, unless a writer that quotes everything has made the row.
	quoted := 0
	for _, cell := range cells {
		if cell.quoted {
			quoted++
		}
	}
	return quoted == 0 && (!p.canBeOurs || len(record) < len(cells) || len(cells) == 1) || quoted == len(cells) && quoted > 1 && !p.canBeOurs
}

func (p *delimitedParser) errWidth(record []byte, cells int) error {
	problem := fmt.Sprintf("it should have %d cells separated by %q, and has %d", p.width, p.separator, cells)
	if p.width != len(p.targets) {
		problem = fmt.Sprintf("the first row has %d cells separated by %q, and this has %d, for %d columns", p.width, p.separator, cells, p.least)
	}
	switch {
	case p.escapes == 0 && bytes.IndexByte(record, '"') >= 0:
		problem += "; if the file quotes its values as CSV does, load with as/quotes"
	case cells > p.width && p.quotes:
		problem += "; a value that has the separator goes in quotes"
	}
	return errors.New(problem)
}
