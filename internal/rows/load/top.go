package load

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/internal/data/celltext"
	"github.com/paimonfs/paimonfs/internal/rows/dialect"
)

const (
	separators = ",;\t|"
	topBytes   = 2 << 20 // in which the header must end
)

// top is the start of a delimited file, after any sep= line.
type top struct {
	text     []byte
	line     int64
	isWhole  bool     // the file ends with it
	syntaxes []syntax // that the file may have, the likeliest first
}

// separator returns the one that as/ or else the file's name states.
func (in *input) separator() byte {
	if in.Format.Plain() == TSV {
		return cmp.Or(in.Dialect.Separator, '\t')
	}
	return cmp.Or(in.Dialect.Separator, ',')
}

func (in *input) top(t *text) (*top, error) {
	t.fill(topBytes)
	start, stated := &top{text: t.buffered, line: 1, isWhole: t.atEnd()}, in.Dialect.Separator
	candidates := string(in.separator())
	if declared, next := separatorLine(start.text); declared != 0 {
		if stated != 0 && stated != declared {
			return nil, faultf(1, "the file says that its separator is %q, and as/ that it is %q", declared, stated)
		}
		candidates, start.text, start.line = string(declared), start.text[next:], 2
	} else if stated == 0 {
		candidates += strings.ReplaceAll(separators, candidates, "")
	}
	start.syntaxes = in.syntaxes(candidates)
	return start, nil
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
func (t *top) choose(names *names) (chosen syntax, rows []topRow, header int) {
	best := -1
	for _, s := range t.syntaxes {
		candidate, at, score := t.rows(s), -1, 0
		if !names.Dialect.NoHeader {
			if at, score = names.findHeader(candidate); score == 0 {
				at = -1
			}
		} else if len(candidate) > 0 && len(candidate[0].cells) >= len(names.Fields) {
			score = 1
		}
		if score > best {
			best, chosen, rows, header = score, s, candidate, at
		}
	}
	return chosen, rows, header
}

// rows returns enough rows to have the header and the one after it. A line that cannot be split is one cell.
func (t *top) rows(s syntax) (rows []topRow) {
	splitter, line, cellCount := newSplitter(s), t.line, 0
	for at := 0; at < len(t.text) && len(rows) < maxTitleRows+2 && cellCount < 4*maxColumns; {
		text := t.text[at:]
		end, err := splitter.split(text)
		var cells []string
		var quoted []bool
		if err != nil {
			end = lineEnd(text)
			cells, quoted = []string{string(text[:end])}, []bool{false}
		} else {
			for _, cell := range splitter.cells {
				value := splitter.value(text, cell)
				if !s.quotes {
					value, _ = unescape(nil, value)
				}
				cells, quoted = append(cells, string(value)), append(quoted, cell.quoted)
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
			row.quoted, row.next, row.crlf, row.err = quoted, at+next, next == end+2, err
			row.unfinished = end == len(text) || t.isWhole && errors.Is(err, errOpenQuote)
			rows, cellCount = append(rows, row), cellCount+len(cells)
		}
		at, line = at+next, line+countLines(text[:next])
	}
	return rows
}

// bindHeader is names.bindHeader, but blames the charset or the quotes where they hide the names.
func (t *top) bindHeader(names *names, text *text, rows []topRow, at int) (*binding, error) {
	if len(rows) == 0 {
		return nil, t.errNoRows(text)
	} else if at >= 0 {
		if fault := t.unreadable(text, rows[:at+1], at); fault != nil {
			return nil, fault
		}
		b, fault := names.bindHeader(rows, at)
		if fault != nil {
			return nil, fault
		}
		return b, nil
	}
	if fault := t.unreadable(text, rows, 0); fault != nil {
		return nil, fault
	}
	fault := names.errNoHeader(rows)
	// A line or two of one cell may be titles, with the header still to come.
	isWholeRow := func(row topRow) bool { return !row.unfinished && (row.filled > 1 || len(names.Fields) == 1) }
	if len(rows) <= 2 && !slices.ContainsFunc(rows, isWholeRow) {
		fault.Cause = unfinished(fault.Cause)
	}
	return nil, fault
}

// unreadable finds a row that is not in the file's charset, or else the fault in the cells of rows[header].
func (t *top) unreadable(text *text, rows []topRow, header int) *Error {
	for i, row := range rows {
		line, cause := []byte(strings.Join(row.cells, " ")), row.err
		if text.firstInvalid(line) >= 0 || bytes.IndexByte(line, 0) >= 0 {
			cause = text.errInvalid()
		} else if i != header || cause == nil {
			continue
		}
		if row.unfinished {
			cause = unfinished(cause)
		}
		return &Error{Line: row.line, Value: excerpt(line), Cause: cause}
	}
	return nil
}

func (t *top) errNoRows(text *text) error {
	switch {
	case t.isWhole:
		return &Error{Cause: unfinished(errors.New("the file has no header"))}
	case text.err != nil:
		return text.err
	default:
		return faultf(0, "there is no header: %w of %d MiB for the header and what is above it", celltext.ErrLimit, topBytes>>20)
	}
}
