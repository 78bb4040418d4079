package load

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/internal/data/celltext"
	"github.com/paimonfs/paimonfs/internal/rows/dialect"
	"github.com/paimonfs/paimonfs/spec"
)

const (
	separators = ",;\t|"
	topBytes   = 2 << 20 // in which the header must end
)

// delimited is what the top of a CSV or TSV file says about its records.
type delimited struct {
	syntax
	*binding
	escapes   dialect.Escapes // 0 in a .tsv that does not say
	canBeOurs bool            // it has the form of data.csv or data.tsv in the stated dialect
	keepBlank bool
	width     int // cells in each record
}

// top is the start of a delimited file, after any sep= line.
type top struct {
	text    []byte
	line    int64
	isWhole bool // the file ends with it
}

func openDelimited(_ context.Context, in *input) (decoder, error) {
	t, err := openText(in)
	if err != nil {
		return nil, err
	}
	t.fill(topBytes)
	start := top{text: t.buffered, line: 1, isWhole: t.atEnd()}
	layout, skip, fault := readTop(in, t, start)
	if fault != nil {
		if t.err != nil && !t.atEnd() && errors.Is(fault, ErrUnfinished) {
			return nil, t.err
		}
		return nil, fault
	}
	d := &chunkDecoder{input: in, text: t, columns: layout.columns, lastEnd: layout.lastEnd, newParser: layout.newParser}
	d.firstLine, t.buffered = 1+countLines(t.buffered[:skip]), t.buffered[skip:]
	return d, nil
}

// readTop also returns where the rows start.
func readTop(in *input, t *text, start top) (_ *delimited, skip int, fault *Error) {
	d, own := in.Dialect, byte(',')
	if in.Format.Plain() == TSV {
		own = '\t'
	}
	own = cmp.Or(d.Separator, own)
	candidates := string(own)
	if declared, next := separatorLine(start.text); declared != 0 {
		if d.Separator != 0 && d.Separator != declared {
			return nil, 0, faultf(1, "the file says that its separator is %q, and as/ that it is %q", declared, d.Separator)
		}
		candidates, skip = string(rune(declared)), next
		start.text, start.line = start.text[next:], 2
	} else if d.Separator == 0 {
		candidates += strings.ReplaceAll(separators, string(own), "")
	}

	names := newNames(&in.Options)
	layout, rows, at := start.choose(names, in.syntaxes(candidates))
	first := topRow{line: 1}
	if d.NoHeader {
		if layout.binding = bindAll(in.Fields); len(rows) > 0 {
			first.crlf = rows[0].crlf
		} else {
			first.crlf = bytes.Contains(start.text, []byte("\r\n"))
		}
	} else {
		if layout.binding, fault = start.bindHeader(names, t, rows, at); fault != nil {
			return nil, 0, fault
		}
		first, rows = rows[at], rows[at+1:]
		skip += first.next
	}

	layout.escapes = d.Escapes
	if layout.quotes {
		layout.escapes = dialect.Quotes
	}
	layout.canBeOurs = layout.exact && first.line == 1 && layout.separator == own && first.crlf == d.CRLF && t.hasBOM == (d.Preamble() != nil)
	layout.keepBlank = layout.keepsBlankRows(d, layout.canBeOurs, func(f spec.Field) bool {
		if layout.quotes {
			return !f.Type.NotNull
		}
		return celltext.HoldsEmpty(f.Type) // data.tsv writes NULL as \N
	})
	// Each row may have a trailing separator. In only some, it more likely follows a value that lacks its quotes.
	if layout.width = len(layout.targets); len(rows) > 0 && len(rows[0].cells) >= layout.least {
		if extra := rows[0].cells[min(layout.width, len(rows[0].cells)):]; newTopRow(0, extra).filled == 0 {
			layout.width = len(rows[0].cells)
		}
	}
	return layout, skip, nil
}

// separatorLine reads Excel's first line, such as sep=; and returns where the next starts.
func separatorLine(text []byte) (separator byte, next int) {
	end := lineEnd(text)
	line := bytes.Trim(text[:end], `"`)
	const prefix = "sep="
	if len(line) <= len(prefix) || !strings.EqualFold(string(line[:len(prefix)]), prefix) ||
		strings.IndexByte(separators, line[len(prefix)]) < 0 || len(bytes.Trim(line[len(prefix):], separators+" ")) > 0 {
		return 0, 0
	}
	return line[len(prefix)], skipLineEnd(text, end)
}

// syntaxes returns those that the file may have, the likeliest first.
func (in *input) syntaxes(separators string) (all []syntax) {
	for _, separator := range []byte(separators) {
		escapes := in.Dialect.Escapes
		if escapes == dialect.Backslashes || escapes == 0 && separator == '\t' && in.Format.Plain() == TSV {
			all = append(all, syntax{separator, false})
		}
		if escapes != dialect.Backslashes {
			all = append(all, syntax{separator, true})
		}
	}
	return all
}

// choose takes the first syntax under which a row names most columns, and returns that row, or -1.
// With no header, it takes the first that gives the first row a cell for each column.
func (t top) choose(names *names, syntaxes []syntax) (layout *delimited, rows []topRow, header int) {
	best := -1
	for _, s := range syntaxes {
		candidate, at, score := t.rows(s), -1, 0
		if !names.Dialect.NoHeader {
			if at, score = names.findHeader(candidate); score == 0 {
				at = -1
			}
		} else if len(candidate) > 0 && len(candidate[0].cells) >= len(names.Fields) {
			score = 1
		}
		if score > best {
			best, layout, rows, header = score, &delimited{syntax: s}, candidate, at
		}
	}
	return layout, rows, header
}

// rows returns enough rows to have the header and the one after it. A line that cannot be split is one cell.
func (t top) rows(s syntax) (rows []topRow) {
	splitter, line, cellCount := newSplitter(s), t.line, 0
	for at := 0; at < len(t.text) && len(rows) < maxTitleRows+2 && cellCount < 4*maxColumns; {
		text := t.text[at:]
		end, err := splitter.split(text)
		var cells []string
		if err != nil {
			end = lineEnd(text)
			cells = []string{string(text[:end])}
		} else {
			for _, cell := range splitter.cells {
				value := splitter.value(text, cell)
				if !s.quotes {
					value, _ = unescape(nil, value)
				}
				cells = append(cells, string(value))
			}
		}
		if end == len(text) && !t.isWhole {
			if errors.Is(err, errManyColumns) {
				rows = append(rows, topRow{line: line, err: err})
			}
			break
		}
		next := skipLineEnd(text, end)
		if row := newTopRow(line, cells); row.filled > 0 {
			row.next, row.crlf, row.err = at+next, next == end+2, err
			row.unfinished = end == len(text) || t.isWhole && errors.Is(err, errOpenQuote)
			rows, cellCount = append(rows, row), cellCount+len(cells)
		}
		at, line = at+next, line+countLines(text[:next])
	}
	return rows
}

// bindHeader is names.bindHeader, but blames the charset or the quotes where they hide the names.
func (t top) bindHeader(names *names, text *text, rows []topRow, at int) (b *binding, fault *Error) {
	suspects := rows
	if at >= 0 {
		if b, fault = names.bindHeader(rows, at); fault == nil && rows[at].err == nil && text.firstInvalid(t.text[:rows[at].next]) < 0 {
			return b, nil
		}
		suspects = rows[:at+1]
	}
	for i, row := range suspects {
		line, cause := []byte(strings.Join(row.cells, " ")), error(nil)
		if text.firstInvalid(line) >= 0 || bytes.IndexByte(line, 0) >= 0 {
			cause = text.errInvalid()
		} else if at < 0 || i == at {
			cause = row.err
		}
		if cause == nil {
			continue
		} else if row.unfinished {
			cause = unfinished(cause)
		}
		return nil, &Error{Line: row.line, Value: excerpt(line), Cause: cause}
	}
	switch {
	case fault != nil:
		return nil, fault
	case len(rows) == 0 && len(t.text) >= topBytes-len("sep=;\r\n"):
		return nil, faultf(0, "there is no header: %w of %d MiB for the header and what is above it", celltext.ErrLimit, topBytes>>20)
	}
	fault = names.errNoHeader(rows)
	// A line or two of one cell may be titles, with the header still to come.
	if len(rows) <= 2 && !slices.ContainsFunc(rows, func(row topRow) bool { return !row.unfinished && (row.filled > 1 || len(names.Fields) == 1) }) {
		fault.Cause = unfinished(fault.Cause)
	}
	return nil, fault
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
	} else if len(cells) != p.width && len(cells) != len(p.targets) || len(cells) < p.width && p.width > len(p.targets) {
		return end, badValue("", record, p.errWidth(record, len(cells)))
	}
	for i, cell := range cells {
		value, target := p.splitter.value(record, cell), p.target(i)
		if target < 0 {
			if target == unnamed && len(bytes.TrimSpace(value)) > 0 {
				return end, badValue("", value, errUnnamed)
			}
			continue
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
	problem := fmt.Sprintf("it has %d cells between %q, and the header has %d", cells, p.separator, len(p.targets))
	if p.width != len(p.targets) {
		problem += fmt.Sprintf(" and the first row %d", p.width)
	}
	switch {
	case p.escapes == 0 && bytes.IndexByte(record, '"') >= 0:
		problem += "; if the file quotes its values as CSV does, load with as/quotes"
	case cells > p.width && p.quotes:
		problem += "; a value that has the separator goes in quotes"
	}
	return errors.New(problem)
}
