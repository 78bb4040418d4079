package parquet

import (
	"errors"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/paimonfs/paimonfs/internal/data/column"
)

// ErrNull means that rows have a NULL where the file's schema allows none.
var ErrNull = errors.New("a NULL, which Parquet cannot store in a map key or a NOT NULL column")

// entry is a position in a vector, with the levels reached on the way down to it.
type entry struct {
	index    int // negative below a NULL or an empty list
	def, rep uint8
}

// shredder takes the vectors of one type apart, into the entries of its leaves.
type shredder struct {
	*element
	layout   column.Layout
	children []*shredder
	leaf     *leafWriter
	entries  []entry
}

// shredScratch serves each leaf in turn.
type shredScratch struct {
	rows      []entry // the entries of a column at the top
	entries   []entry
	positions []int
}

// firstRows has 0, 1, 2 and so on. Nobody changes it.
var firstRows = func() (rows [column.BatchRows]int) {
	for i := range rows {
		rows[i] = i
	}
	return rows
}()

// shredRows takes up to column.BatchRows values of a column at the top of the schema.
func (s *shredder) shredRows(v *column.Vector, scratch *shredScratch) error {
	rows := firstRows[:v.Len]
	if s.leaf != nil && v.Layout == s.layout && !slices.Contains(v.Nulls, true) {
		return s.leaf.addDense(v, rows)
	}
	for len(scratch.rows) < v.Len {
		scratch.rows = append(scratch.rows, entry{index: len(scratch.rows)})
	}
	return s.shred(v, scratch.rows[:v.Len], scratch)
}

func (s *shredder) shred(v *column.Vector, entries []entry, scratch *shredScratch) error {
	if v.Layout != s.layout || s.leaf == nil && len(v.Children) != len(s.children) {
		return fmt.Errorf("column %s was given values of another type, %s", s, v.Type)
	}
	kept := &s.entries
	if s.leaf != nil {
		kept = &scratch.entries
	}
	out, required := (*kept)[:0], s.Repetition.V == format.Required
	for _, e := range entries {
		switch {
		case e.index < 0:
		case v.IsNull(e.index) && required:
			return fmt.Errorf("column %s holds %w", s, ErrNull)
		case v.IsNull(e.index):
			e.index = -1
		case s.layout != column.List:
			e.def = s.def
		case v.Offsets[e.index] == v.Offsets[e.index+1]:
			e.index, e.def = -1, s.def
		default:
			for i, rep := v.Offsets[e.index], e.rep; i < v.Offsets[e.index+1]; i, rep = i+1, s.rep+1 {
				out = append(out, entry{index: i, def: s.def + 1, rep: rep})
			}
			continue
		}
		out = append(out, e)
	}
	*kept = out
	if s.leaf != nil {
		return s.leaf.add(v, out, scratch)
	}
	for i, child := range s.children {
		if err := child.shred(v.Children[i], out, scratch); err != nil {
			return err
		}
	}
	return nil
}
