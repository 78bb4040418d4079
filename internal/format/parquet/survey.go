package parquet

import (
	"fmt"
	"slices"
	"time"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// Survey finds an exact form for timestamps of more than 6 digits that ordinary
// tools read. Paimon's INT96 is not one: pyarrow wraps its years outside 1677 to
// 2262, and DuckDB drops its nanoseconds. It is kept for a column that has both.
type Survey struct {
	fields []spec.Field
	places map[*spec.DataType]int // in seen
	seen   []byte
}

// The bits of Survey.seen: a column has a value that this unit cannot hold.
const (
	beyondNanos = 1 << iota
	beyondMicros
)

func needsSurvey(t *spec.DataType) bool {
	return column.LayoutOf(t) == column.Instant && t.Precision > 6
}

// NewSurvey starts the survey of rows with these fields.
func NewSurvey(fields []spec.Field) *Survey {
	s := &Survey{fields: fields, places: map[*spec.DataType]int{}}
	for _, f := range fields {
		s.register(f.Type)
	}
	return s
}

func (s *Survey) register(t *spec.DataType) {
	if needsSurvey(t) {
		s.places[t], s.seen = len(s.seen), append(s.seen, 0)
	}
	for _, child := range column.ChildTypes(t) {
		s.register(child)
	}
}

// NeedsRows reports whether Add must be given every batch before the file is written.
func (s *Survey) NeedsRows() bool { return len(s.seen) > 0 }

// Add looks at a batch.
func (s *Survey) Add(batch *column.Batch) {
	for i, f := range s.fields {
		s.add(f.Type, batch.Columns[i], 0, batch.Len)
	}
}

func (s *Survey) add(t *spec.DataType, v *column.Vector, from, to int) {
	if place, ok := s.places[t]; ok {
		for i := from; i < to; i++ {
			if _, fits := sinceEpoch(v.Ints[i], v.Nanos[i], time.Nanosecond); !fits {
				s.seen[place] |= beyondNanos
			}
			if _, fits := sinceEpoch(v.Ints[i], v.Nanos[i], time.Microsecond); !fits || v.Nanos[i]%1e3 != 0 {
				s.seen[place] |= beyondMicros
			}
		}
	}
	if v.Layout == column.List {
		from, to = v.Offsets[from], v.Offsets[to]
	}
	for i, child := range column.ChildTypes(t) {
		s.add(child, v.Children[i], from, to)
	}
}

// Findings returns what the survey has seen, for Merge.
func (s *Survey) Findings() []byte { return slices.Clone(s.seen) }

// Merge adds the findings of a survey of other rows with the same fields.
func (s *Survey) Merge(findings []byte) error {
	if len(findings) != len(s.seen) {
		return fmt.Errorf("a survey of %d timestamp columns was given findings for %d", len(s.seen), len(findings))
	}
	for i, seen := range findings {
		s.seen[i] |= seen
	}
	return nil
}

// AllowsNanos reports whether every value so far can be counted in nanoseconds.
func (s *Survey) AllowsNanos() bool {
	return !slices.ContainsFunc(s.seen, func(seen byte) bool { return seen&beyondNanos != 0 })
}

// unit returns what to count a surveyed type in, or 0 for INT96.
func (s *Survey) unit(t *spec.DataType) time.Duration {
	switch seen := s.seen[s.places[t]]; {
	case seen&beyondNanos == 0:
		return time.Nanosecond
	case seen&beyondMicros == 0:
		return time.Microsecond
	default:
		return 0
	}
}
