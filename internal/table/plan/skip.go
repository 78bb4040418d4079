package plan

import (
	"maps"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	rowselection "github.com/paimonfs/paimonfs/internal/format/selection"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/spec"
)

// skipFilter is a condition that a file's own statistics can be held to.
type skipFilter struct {
	condition *filter.Expr
	stored    map[string]int // by the condition's names: positions in Mapping.Stored
}

// skipping lets a source's reader leave out rows that cannot pass condition.
func (p *planner) skipping(s Source, condition *filter.Expr) Source {
	if condition == nil {
		return s
	}
	stored := map[string]int{}
	for _, name := range condition.Columns() {
		id := p.filtered(name).ID
		output := slices.IndexFunc(s.Mapping.Outputs, func(out Output) bool { return out.Field.ID == id })
		if at, plain := s.Mapping.storedAsIs(output); plain {
			stored[name] = at
		}
	}
	if len(stored) > 0 {
		s.skip = &skipFilter{condition, stored}
	}
	return s
}

// rowTest returns the stored columns that the condition reads, and what it says of their values.
func (f *skipFilter) rowTest() (tested []int, match func(*column.Batch) []int) {
	names := slices.Sorted(maps.Keys(f.stored))
	fields := make([]spec.Field, len(names))
	for i, name := range names {
		fields[i].Name, tested = name, append(tested, f.stored[name])
	}
	condition := f.condition.Restrict(names)
	if condition == nil {
		return tested, nil
	}
	return tested, func(batch *column.Batch) []int { return condition.Select(fields, batch) }
}

// storedAsIs returns the stored column of an output, if its statistics are the
// output's. A cast may reorder values, and row ids are mostly not stored.
func (m *Mapping) storedAsIs(output int) (stored int, ok bool) {
	out := m.Outputs[output]
	return out.Stored, out.Stored >= 0 && !layout.IsSystemField(out.Field) && sameType(m.Stored[out.Stored].Type, out.Field.Type)
}

// Selection returns the rows to ask the file for. They include the deleted ones,
// and may include some outside Keys.
func (s *Source) Selection() rowselection.Selection {
	sel := rowselection.All
	sel.Rows, sel.Limit = s.Entry.File.RowCount, s.limit
	if s.Rows != nil {
		sel.From, sel.To = s.Rows.From, s.Rows.To
	}
	key, testKey := 0, false
	if s.Keys != nil {
		key, testKey = s.Mapping.storedAsIs(s.Keys.output)
	}
	if s.skip != nil {
		sel.Tested, sel.Match = s.skip.rowTest()
	}
	if testKey && !slices.Contains(sel.Tested, key) {
		sel.Tested = append(sel.Tested, key)
	}
	if sel.Tested == nil {
		return sel
	}
	sel.MayMatch = func(stats func(field int) (filter.Stats, bool)) bool {
		if testKey {
			if bounds, known := stats(key); known && !s.Keys.mayHold(bounds) {
				return false
			}
		}
		return s.skip == nil || s.skip.condition.MayMatch(func(name string) (filter.Stats, bool) {
			if at, tested := s.skip.stored[name]; tested {
				return stats(at)
			}
			return filter.Stats{}, false
		})
	}
	return sel
}
