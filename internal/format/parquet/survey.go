package parquet

import (
	"time"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// Survey finds an exact form for timestamps of more than 6 digits that ordinary
// tools read. Paimon's INT96 is not one: pyarrow wraps its years outside 1677 to
// 2262, and DuckDB drops its nanoseconds. It is kept for a column that has both.
type Survey struct {
	fields []spec.Field
	seen   map[*spec.DataType]*timestampsSeen
}

type timestampsSeen struct{ beyondNanos, beyondMicros bool }

// NewSurvey starts the survey of rows with these fields.
func NewSurvey(fields []spec.Field) *Survey {
	s := &Survey{fields: fields, seen: map[*spec.DataType]*timestampsSeen{}}
	for _, f := range fields {
		s.register(f.Type)
	}
	return s
}

func (s *Survey) register(t *spec.DataType) {
	if column.LayoutOf(t) == column.Instant && t.Precision > 6 {
		s.seen[t] = &timestampsSeen{}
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
	if seen := s.seen[t]; seen != nil {
		for i := from; i < to; i++ {
			_, nanosFit := sinceEpoch(v.Ints[i], v.Nanos[i], time.Nanosecond)
			_, microsFit := sinceEpoch(v.Ints[i], v.Nanos[i], time.Microsecond)
			seen.beyondNanos = seen.beyondNanos || !nanosFit
			seen.beyondMicros = seen.beyondMicros || !microsFit || v.Nanos[i]%1e3 != 0
		}
	}
	if v.Layout == column.List {
		from, to = v.Offsets[from], v.Offsets[to]
	}
	for i, child := range column.ChildTypes(t) {
		s.add(child, v.Children[i], from, to)
	}
}

// unit returns what to count a timestamp in, or 0 for INT96. With no survey the
// choice is Paimon's.
func (s *Survey) unit(t *spec.DataType) time.Duration {
	switch {
	case t.Precision <= 3:
		return time.Millisecond
	case t.Precision <= 6:
		return time.Microsecond
	case s == nil || s.seen[t] == nil:
		return 0
	case !s.seen[t].beyondNanos:
		return time.Nanosecond
	case !s.seen[t].beyondMicros:
		return time.Microsecond
	default:
		return 0
	}
}
