package load

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/paimonfs/paimonfs/internal/data/celltext"
	"github.com/paimonfs/paimonfs/internal/rows/dialect"
	"github.com/paimonfs/paimonfs/spec"
)

// delimited is what the top of a CSV or TSV file says about its records.
type delimited struct {
	syntax
	*binding
	escapes   dialect.Escapes // 0 in a .tsv that does not say
	canBeOurs bool            // it has the form of data.csv or data.tsv in the stated dialect
	keepBlank bool
	padding   padding
	width     int // cells in each record
}

func openDelimited(in *input) (decoder, error) {
	t, err := openText(in)
	if err != nil {
		return nil, err
	}
	start, err := in.top(t)
	if err != nil {
		return nil, err
	}
	names, d := newNames(&in.Options), in.Dialect
	chosen, rows, at := start.choose(names)
	layout := &delimited{syntax: chosen, binding: bindAll(in.Fields), escapes: d.Escapes}
	header := topRow{line: start.line, crlf: bytes.HasPrefix(start.text[lineEnd(start.text):], []byte("\r\n"))}
	if !d.NoHeader {
		if layout.binding, err = start.bindHeader(names, t, rows, at); err != nil {
			return nil, err
		}
		if header, rows = rows[at], rows[at+1:]; !layout.exact && len(rows) > 0 {
			layout.padding = paddingOf(header, rows[0])
		}
	} else if len(rows) > 0 {
		header.crlf = rows[0].crlf
	}
	layout.canBeOurs = layout.exact && header.line == 1 && header.crlf == d.CRLF && t.hasBOM == (d.Preamble() != nil) && layout.separator == in.separator()
	layout.settle(d, rows)

	t.buffered = start.text[header.next:]
	firstLine := start.line + countLines(start.text[:header.next])
	return &chunkDecoder{input: in, text: t, columns: layout.columns, lastEnd: layout.lastEnd, newParser: layout.newParser, firstLine: firstLine}, nil
}

// settle decides what the rows after the header mean.
func (l *delimited) settle(d dialect.Dialect, rows []topRow) {
	if l.quotes {
		l.escapes = dialect.Quotes
	}
	l.keepBlank = l.keepsBlankRows(d, l.canBeOurs, func(f spec.Field) bool {
		if l.quotes {
			return !f.Type.NotNull
		}
		return celltext.HoldsEmpty(f.Type) // data.tsv writes NULL as \N
	})
	// Each row may have a trailing separator. In only some, it more likely follows a value that lacks its quotes.
	if l.width = len(l.targets); len(rows) > 0 && len(rows[0].cells) >= l.least {
		if extra := rows[0].cells[min(l.width, len(rows[0].cells)):]; newTopRow(0, extra).filled == 0 {
			l.width = len(rows[0].cells)
		}
	}
}

// padding is the spaces that a file puts beside its separators, which are not part of its strings.
type padding byte

const (
	spaceAfter  padding = iota + 1 // a, b
	spaceAround                    // a | b
)

// paddingOf returns what the header shows, and the first row does not contradict. A cell in quotes does neither.
func paddingOf(header, first topRow) padding {
	shown, most := false, spaceAround
	for n, row := range []topRow{header, first} {
		for i, cell := range row.cells {
			switch {
			case row.quoted[i]:
				continue
			case i > 0 && cell != "" && cell[0] != ' ':
				return 0
			case i > 0 && cell != "" && n == 0:
				shown = true
			}
			if i < len(row.cells)-1 && !strings.HasSuffix(cell, " ") {
				most = spaceAfter
			}
		}
	}
	if !shown {
		return 0
	}
	return most
}

func (p padding) trim(cell []byte) []byte {
	if p == spaceAround {
		cell = bytes.TrimRight(cell, " ")
	}
	return bytes.TrimLeft(cell, " ")
}

// delimitedParser is the state of one goroutine.
type delimitedParser struct {
	*delimited
	splitter  *splitter
	unescaped []byte
}

func (d *delimited) newParser() recordParser {
	return (&delimitedParser{delimited: d, splitter: newSplitter(d.syntax)}).parse
}

func (p *delimitedParser) parse(b *builder, text []byte) (int, *Error) {
	end, err := p.splitter.split(text)
	if err != nil {
		return end, badValue("", text[:lineEnd(text)], err)
	}
	record, cells := text[:end], p.splitter.cells
	if p.isBlank(record, cells) {
		return end, nil
	} else if len(cells) != p.width {
		return end, badValue("", record, p.errWidth(record, len(cells)))
	}
	for i := range cells {
		cell := &cells[i]
		value, target := p.splitter.value(record, cell), p.target(i)
		if target < 0 {
			if target == unnamed && len(bytes.TrimSpace(value)) > 0 {
				return end, badValue("", value, errUnnamed)
			}
			continue
		}
		if p.padding != 0 && !cell.quoted {
			value = p.padding.trim(value)
		}
		v := b.Columns[target]
		switch {
		case !p.quotes:
			err = p.appendEscaped(b.parser, v, value)
		case len(value) == 0 && !cell.quoted:
			err = celltext.AppendNull(v)
		default:
			err = appendCell(b.parser, v, value)
		}
		if err != nil {
			return end, badValue(p.columns[target].Name, value, err)
		}
	}
	b.Len++
	return end, nil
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
