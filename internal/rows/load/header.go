package load

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/internal/data/celltext"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/rows/dialect"
	"github.com/paimonfs/paimonfs/spec"
)

// Where a cell goes, other than to a column.
const (
	ignored = -1 // an extra column
	unnamed = -2 // must be empty
)

var (
	errRowKind = errors.New("the table has no such column, and rows of since/ or changes/ are not loaded: those that were deleted would come back; filter them and take the column out")
	errUnnamed = errors.New("its column has no name in the header; name it, or load with as/ignoreextra")
)

// names finds the table's columns by the names that a file has for them.
type names struct {
	*Options
	exact, folded map[string]int // in folded, -1 is a name that several columns share
}

func newNames(o *Options) *names {
	n := &names{Options: o, exact: column.Positions(o.Fields), folded: map[string]int{}}
	for i, f := range o.Fields {
		if _, shared := n.folded[fold(f.Name)]; shared {
			i = -1
		}
		n.folded[fold(f.Name)] = i
	}
	return n
}

func fold(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

func (n *names) has(name string) bool {
	_, found := n.folded[fold(name)]
	return found
}

// find returns the position of a column in the table, or ignored.
func (n *names) find(name string) (int, *Error) {
	if at, found := n.exact[name]; found {
		return at, nil
	}
	fault := &Error{Column: excerpt(name)}
	switch at, found := n.folded[fold(name)]; {
	case found && at >= 0:
		return at, nil
	case found:
		fault.Cause = errors.New("several columns of the table differ from it only in case or spaces; spell it exactly")
	case fold(name) == "rowkind":
		fault.Cause = errRowKind
	case n.Dialect.IgnoreExtra:
		return ignored, nil
	default:
		fault.Cause = fmt.Errorf("the table has no such column; rename it, or load with as/ignoreextra; the table has %s", n.list())
	}
	return ignored, fault
}

func (n *names) list() string {
	const most = 20
	var list []string
	for _, f := range n.Fields[:min(len(n.Fields), most)] {
		list = append(list, f.Name)
	}
	if len(n.Fields) > most {
		list = append(list, "…")
	}
	return strings.Join(list, ", ")
}

// binding ties the cells of a file's rows to the table's columns.
type binding struct {
	columns []spec.Field
	targets []int // for each cell, a position in columns, or ignored or unnamed
	least   int   // cells up to the last that has a name
	exact   bool  // the file spells each name as the table does, and has no others
}

func (n *names) bind(header []string) (*binding, *Error) {
	b, seen := &binding{exact: true}, map[int]bool{}
	for i, name := range header {
		target := unnamed
		if n.Dialect.IgnoreExtra {
			target = ignored
		}
		if fold(name) != "" || n.has(name) {
			at, fault := n.find(name)
			if b.least = i + 1; fault != nil {
				return nil, fault
			} else if seen[at] {
				return nil, &Error{Column: n.Fields[at].Name, Cause: errors.New("the file has it twice")}
			} else if at >= 0 {
				target, seen[at] = len(b.columns), true
				b.columns = append(b.columns, n.Fields[at])
			}
		}
		b.targets = append(b.targets, target)
		b.exact = b.exact && (target == ignored || target >= 0 && b.columns[target].Name == name)
	}
	if len(b.columns) == 0 {
		return nil, faultf(0, "the file has no column of the table, which has %s", n.list())
	}
	return b, nil
}

// bindAll is for a file with no header, which has each column of the table in order.
func bindAll(fields []spec.Field) *binding {
	b := &binding{columns: fields, least: len(fields), exact: true}
	for i := range fields {
		b.targets = append(b.targets, i)
	}
	return b
}

func (b *binding) target(cell int) int {
	if cell < len(b.targets) {
		return b.targets[cell]
	}
	return unnamed
}

// keepsBlankRows decides whether a row of empty cells is a row. canBeOurs says that the
// file has the form of the table's own data.*, which writes a row of NULLs so.
func (b *binding) keepsBlankRows(d dialect.Dialect, canBeOurs bool, takesEmpty func(spec.Field) bool) bool {
	if d.Blanks != 0 {
		return d.Blanks == dialect.KeepBlank
	}
	return canBeOurs && !slices.ContainsFunc(b.columns, func(f spec.Field) bool { return !takesEmpty(f) })
}

// topRow is one of the first rows of a file that are not blank.
type topRow struct {
	line   int64
	cells  []string
	filled int // cells that are not blank

	// These are for delimited text.
	quoted     []bool // of each cell
	next       int    // where the row after it starts
	crlf       bool
	unfinished bool
	err        error
}

func newTopRow(line int64, cells []string) topRow {
	row := topRow{line: line, cells: cells}
	for _, cell := range cells {
		if strings.TrimSpace(cell) != "" {
			row.filled++
		}
	}
	return row
}

// findHeader returns the first of the rows that name most columns, and how many that is.
func (n *names) findHeader(rows []topRow) (at, matches int) {
	for i, row := range rows[:min(len(rows), maxTitleRows+1)] {
		seen := map[string]bool{}
		for _, cell := range row.cells {
			if n.has(cell) {
				seen[fold(cell)] = true
			}
		}
		if len(seen) > matches {
			at, matches = i, len(seen)
		}
		if matches > 0 && row.filled == len(seen) && row.filled > 1 {
			break // it has nothing but names, so those of a later row are values
		}
	}
	return at, matches
}

// bindHeader binds rows[at], after checking that no row above it could be data.
func (n *names) bindHeader(rows []topRow, at int) (*binding, *Error) {
	header := rows[at]
	b, fault := n.bind(header.cells)
	if fault != nil {
		if fault.Line = header.line; header.unfinished {
			fault.Cause = unfinished(fault.Cause)
		}
		return nil, fault
	}
	for _, row := range rows[:at] {
		if n.couldBeData(b, row, header) {
			return nil, &Error{Line: row.line, Value: excerpt(strings.Join(row.cells, " ")), Cause: fmt.Errorf(
				"it is above the header, but does not look like a title; take it out, or move the header up from %s %d", unitOf(n.Format), header.line)}
		}
	}
	return b, nil
}

func (n *names) couldBeData(b *binding, row, header topRow) bool {
	// A name as the table spells it is the header of one column, and what was taken for the header is a value.
	if _, isName := n.exact[row.cells[0]]; isName && len(row.cells) == 1 || row.filled >= max(header.filled, 3) {
		return true
	} else if len(row.cells) < b.least {
		return false
	}
	parser, evidence := n.newParser(), 0
	for i, cell := range row.cells {
		target := b.target(i)
		if strings.TrimSpace(cell) == "" || target == ignored {
			continue
		} else if target == unnamed || parser.Append(column.New(b.columns[target].Type, 1), []byte(cell)) != nil {
			return false
		}
		// Any title is a fine string, so one such cell proves nothing unless it is the whole row.
		if evidence++; !celltext.HoldsEmpty(b.columns[target].Type) || header.filled == 1 {
			evidence++
		}
	}
	return evidence > 1
}

// errNoHeader is for rows none of which names a column.
func (n *names) errNoHeader(rows []topRow) *Error {
	widest := slices.MaxFunc(rows, func(a, b topRow) int { return min(a.filled, 2) - min(b.filled, 2) })
	return &Error{Line: widest.line, Value: excerpt(strings.Join(widest.cells, " ")), Cause: fmt.Errorf(
		"no header names a column of the table, which has %s; add one, or load with as/noheader", n.list())}
}
