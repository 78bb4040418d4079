package merge

import (
	"errors"
	"fmt"
	"slices"

	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// engine merges two or more records of one key, given in the order in which they apply.
type engine interface {
	merge(records []record) (outcome, error)
}

// outcome is one of the records, or a row with a cell for each input, or
// neither if the key has no row. It is valid until the next merge.
type outcome struct {
	record *record
	row    []cell

	removed []cell // with neither, what Java stores in the delete record
}

// chooser is the engines deduplicate and first-row.
type chooser struct{ first, ignoreDelete bool }

func (e *chooser) merge(records []record) (result outcome, _ error) {
	for i := range records {
		switch r := &records[i]; {
		case e.ignoreDelete && r.retracts():
		case e.first && r.retracts():
			return outcome{}, errors.New("the first-row merge engine met a delete record; set the table option ignore-delete")
		case !e.first || result.record == nil:
			result.record = r
		}
	}
	return result, nil
}

// rowState is the row that an engine is building.
type rowState struct {
	fields      []spec.Field
	row         []cell
	aggregators []*aggregator // nil for a column that has none
}

func newRowState(fields []spec.Field, plans []aggregatorPlan) rowState {
	s := rowState{fields: fields, row: make([]cell, len(fields)), aggregators: make([]*aggregator, len(fields))}
	for c, plan := range plans {
		if plan != nil {
			s.aggregators[c] = plan()
		}
	}
	return s
}

func (s *rowState) reset() {
	clear(s.row)
	for _, a := range s.aggregators {
		if a != nil {
			a.seen = false
		}
	}
}

// replace starts over from a record's values.
func (s *rowState) replace(r *record) error {
	for c := range s.row {
		s.row[c] = r.cell(c)
		if err := s.checkNull(c, s.row[c]); err != nil {
			return err
		}
	}
	return nil
}

func (s *rowState) checkNull(c int, value cell) error {
	if value.isNull() && s.fields[c].Type.NotNull {
		return fmt.Errorf("a record has NULL in the NOT NULL column %q", s.fields[c].Name)
	}
	return nil
}

// apply feeds column c of a record to one of its aggregator's operations.
func (s *rowState) apply(op operation, c int, r *record) (err error) {
	if s.row[c], err = op(s.row[c], r.cell(c)); err != nil {
		return fmt.Errorf("aggregate the column %q: %w", s.fields[c].Name, err)
	}
	return nil
}

// aggregation is Paimon's AggregateMergeFunction. It has no use for
// ignore-delete, which keeps retractions from being written.
type aggregation struct {
	rowState
	removeOnDelete bool
}

func (p *planner) aggregation(fields []spec.Field, sequence []string) func() engine {
	plans := make([]aggregatorPlan, len(fields))
	for c, f := range fields {
		name := p.function(f.Name)
		switch {
		case slices.Contains(sequence, f.Name):
			name = "last_value"
		case slices.Contains(p.schema.PrimaryKeys, f.Name):
			name = "primary-key"
		case name == "":
			name = "last_non_null_value"
		}
		plans[c] = p.aggregator(name, f)
	}
	removeOnDelete := p.flag(options.AggregationRemovesOnDelete)
	return func() engine { return &aggregation{newRowState(fields, plans), removeOnDelete} }
}

func (e *aggregation) merge(records []record) (outcome, error) {
	e.reset()
	removed := false
	for i := range records {
		r := &records[i]
		if removed = e.removeOnDelete && r.isDelete(); removed {
			if err := e.replace(r); err != nil {
				return outcome{}, err
			}
			continue
		}
		for c, a := range e.aggregators {
			op := a.add
			if r.retracts() {
				op = a.retract
			}
			if err := e.apply(op, c, r); err != nil {
				return outcome{}, err
			}
		}
	}
	if removed {
		return outcome{removed: e.row}, nil
	}
	return outcome{row: e.row}, nil
}
