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
	permissive    = "permissive" // it and all later values are NULL
	dropMalformed = "dropmalformed"
	failFast      = "failfast"
)

// OpenCSV reads fields, which are found by name among options.Columns. One that is not there is NULL.
func OpenCSV(name string, source io.ReaderAt, size int64, fields []spec.Field, options Options) (column.Reader, error) {
	parser, parserErr := newCSVParser(fields, options)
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
	modeIsSet   bool

	columns []csvColumn // the file's, as far as they can change what is read
	sources []int       // the column of each field, or -1
}

type csvColumn struct {
	spec.Field
	parse  parser
	output int            // the first field that has it, or -1
	trial  *column.Vector // takes a value that is only checked
}

func newCSVParser(fields []spec.Field, options Options) (_ *csvParser, err error) {
	p := &csvParser{sources: make([]int, len(fields))}
	if p.splitter, err = newSplitter(options); err != nil {
		return nil, err
	}
	_, p.nullLiteral = options.get("", "csv.null-literal", "nullvalue")
	key, mode := options.get(permissive, "csv.mode", "mode")
	_, p.modeIsSet = options.Table[key]
	if p.mode = strings.ToLower(mode); !slices.Contains([]string{permissive, dropMalformed, failFast}, p.mode) {
		return nil, badOption(key, mode, "permissive, dropmalformed or failfast")
	}
	positions := make(map[string]int, len(options.Columns))
	for i, f := range options.Columns {
		parse, err := newParser(f.Type, options.Zone)
		if err != nil {
			return nil, fmt.Errorf("csv: column %q: %w", f.Name, err)
		}
		p.columns, positions[f.Name] = append(p.columns, csvColumn{Field: f, parse: parse, output: -1}), i
	}
	last := -1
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
		if p.sources[i], last = position, max(last, position); c.output < 0 {
			c.output = i
		}
	}
	p.splitter.most = len(p.columns)
	if p.mode == permissive {
		p.columns = p.columns[:last+1]
	}
	return p, nil
}

var errOpenQuote = refusal.Errorf(syscall.ENOTSUP, "it ends inside quotes, and a value in Paimon's csv format cannot hold a line end; "+
	"give the files another csv.line-delimiter, or set csv.mode=permissive to take each line for a row, as Java does")

func (p *csvParser) appendRow(out []*column.Vector, line string) (isRow bool, _ error) {
	values, inQuotes := p.splitter.split(line)
	if inQuotes && (!p.modeIsSet || p.mode == failFast) {
		return false, errOpenQuote
	}
	values = values[:min(len(values), len(p.columns))]
	if p.mode == dropMalformed {
		for i, value := range values {
			if p.columns[i].check(value, p.nullLiteral) != nil {
				return false, nil
			}
		}
	}
	parsed := 0
	for ; parsed < len(values); parsed++ {
		c, value := &p.columns[parsed], values[parsed]
		var err error
		switch {
		case c.output < 0:
			err = c.check(value, p.nullLiteral)
		case value == p.nullLiteral:
			out[c.output].AppendNull()
		default:
			err = c.parse(out[c.output], value)
		}
		if err != nil && p.mode == failFast {
			// The value stays out of the message, which others may read.
			return false, fmt.Errorf("column %q is not a value of type %s: %w", c.Name, c.Type, err)
		}
		if err != nil {
			break
		}
	}
	for i, source := range p.sources {
		if source < 0 || source >= parsed {
			out[i].AppendNull()
		} else if first := out[p.columns[source].output]; first != out[i] {
			out[i].AppendFrom(first, first.Len-1)
		}
	}
	return true, nil
}

// check parses a value without keeping it.
func (c *csvColumn) check(value, nullLiteral string) error {
	if value == nullLiteral || c.Type.Kind == spec.VarChar || c.Type.Kind == spec.Char {
		return nil
	}
	if c.trial == nil || c.trial.Len == 64 || len(c.trial.Data) > 0 {
		c.trial = column.New(c.Type, 0)
	}
	return c.parse(c.trial, value)
}
