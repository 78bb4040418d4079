package text

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// The values of csv.mode, which says what a malformed value does to its row.
const (
	permissive    = "permissive" // the value is NULL
	dropMalformed = "dropmalformed"
	failFast      = "failfast"
)

// OpenCSV reads fields, which are found by name among the file's columns. One that is not there is NULL.
func OpenCSV(name string, source io.ReaderAt, size int64, columns, fields []spec.Field, options Options) (column.Reader, error) {
	parser, parserErr := newCSVParser(columns, fields, options)
	lineEnd, lineEndErr := options.nonEmpty("\n", "csv.line-delimiter", "lineSep")
	hasHeader, headerErr := options.flag("csv.include-header", "header")
	if err := cmp.Or(parserErr, lineEndErr, headerErr); err != nil {
		return nil, err
	}
	r, err := newReader("csv", name, source, size, lineEnd, parser, fields)
	if err != nil {
		return nil, err
	}
	// The names in a header do not count: columns go by position.
	if hasHeader {
		if _, err := r.lines.next(); err != nil && err != io.EOF { //nolint:errorlint // lines gives it bare
			return nil, fmt.Errorf("csv: %w", err)
		}
	}
	return r, nil
}

type csvParser struct {
	splitter    splitter
	nullLiteral string
	mode        string

	// modeIsSet is false if the table leaves it to Java's default, permissive. Nobody
	// has then agreed to lose values, so the lines that it would damage are refused.
	modeIsSet bool

	columns []csvColumn
	sources []int // the column of each field, or -1
}

type csvColumn struct {
	spec.Field
	parse  parser
	wanted bool
	trial  *column.Vector // takes a value that is only checked
}

func newCSVParser(columns, fields []spec.Field, options Options) (_ *csvParser, err error) {
	p := &csvParser{sources: make([]int, len(fields))}
	if p.splitter, err = newSplitter(options); err != nil {
		return nil, err
	}
	p.splitter.most = len(columns)
	_, p.nullLiteral = options.get("", "csv.null-literal", "nullvalue")
	key, mode := options.get(permissive, "csv.mode", "mode")
	_, p.modeIsSet = options.Table[key]
	if p.mode = strings.ToLower(mode); !slices.Contains([]string{permissive, dropMalformed, failFast}, p.mode) {
		return nil, badOption(key, mode, "permissive, dropmalformed or failfast")
	}
	if !p.modeIsSet {
		p.mode, p.splitter.most = failFast, len(columns)+1
	}
	for _, f := range columns {
		parse, err := newParser(f.Type, options.Zone)
		if err != nil {
			return nil, fmt.Errorf("csv: column %q: %w", f.Name, err)
		}
		p.columns = append(p.columns, csvColumn{Field: f, parse: parse})
	}
	positions := column.Positions(columns)
	for i, f := range fields {
		position, held := positions[f.Name]
		if !held {
			p.sources[i] = -1
			continue
		}
		c := &p.columns[position]
		if c.Type.Kind != f.Type.Kind || c.Type.Precision != f.Type.Precision || c.Type.Scale != f.Type.Scale {
			return nil, fmt.Errorf("csv: column %q: a stored %s cannot be read as %s", f.Name, c.Type, f.Type)
		}
		p.sources[i], c.wanted = position, true
	}
	return p, nil
}

const asJava = "set csv.mode=permissive to read what fits and take the rest for NULL, as Java does"

var errOpenQuote = refusal.Errorf(syscall.ENOTSUP, "it ends inside quotes, and a value in Paimon's csv format cannot hold a line end; "+
	"give the files another csv.line-delimiter, or set csv.mode=permissive to take each line for a row, as Java does")

func (p *csvParser) appendRow(out []*column.Vector, line string) (isRow bool, _ error) {
	cells, inQuotes := p.splitter.split(line)
	if inQuotes && p.mode == failFast {
		return false, errOpenQuote
	}
	// Lines that were written before a column was added are short, but have a separator.
	switch n := len(p.columns); {
	case p.modeIsSet:
	case n > 1 && len(cells) <= 1:
		return false, fmt.Errorf("it is blank or has no separator, and the table has %d columns; check csv.field-delimiter, or %s", n, asJava)
	case len(cells) > n && cells[n].text != "":
		return false, fmt.Errorf("it has more values than the table's %d columns; check csv.field-delimiter, or %s", n, asJava)
	default:
		cells = cells[:min(len(cells), n)]
	}
	// Columns that are not wanted count too, so that every query sees the same rows.
	for i := 0; i < len(cells) && p.mode != permissive; i++ {
		c := &p.columns[i]
		if p.isNull(cells[i]) || c.wanted && p.mode == failFast {
			continue
		}
		if err := c.check(cells[i].text); err != nil && p.mode == failFast {
			return false, c.malformed(err)
		} else if err != nil {
			return false, nil
		}
	}
	for i, source := range p.sources {
		if source < 0 || source >= len(cells) || p.isNull(cells[source]) {
			out[i].AppendNull()
			continue
		}
		c := &p.columns[source]
		if err := c.parse(out[i], cells[source].text); err != nil && p.mode == failFast {
			return false, c.malformed(err)
		} else if err != nil {
			out[i].AppendNull()
		}
	}
	return true, nil
}

func (p *csvParser) isNull(c cell) bool { return !c.quoted && c.text == p.nullLiteral }

// malformed leaves the value out, since others may read the message.
func (c *csvColumn) malformed(cause error) error {
	return fmt.Errorf("column %q is not a value of type %s: %w; if the line is a header, set csv.include-header=true, or %s", c.Name, c.Type, cause, asJava)
}

// check parses a value without keeping it.
func (c *csvColumn) check(text string) error {
	if c.Type.Kind == spec.VarChar || c.Type.Kind == spec.Char {
		return nil
	}
	if c.trial == nil || c.trial.Len == 64 || len(c.trial.Data) > 0 {
		c.trial = column.New(c.Type, 0)
	}
	return c.parse(c.trial, text)
}
