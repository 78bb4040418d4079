package load

import (
	"bytes"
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
	style     celltext.Style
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
	layout := &delimited{syntax: chosen, binding: bindAll(in.Fields), escapes: d.Escapes, style: in.style()}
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
