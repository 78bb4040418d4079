package merge

import (
	"errors"
	"maps"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// sequenceGroup is the option fields.SEQUENCE.sequence-group=PROTECTED.
type sequenceGroup struct{ sequence, protected []string }

func (p *planner) sequenceGroups() (groups []sequenceGroup) {
	columns := column.Positions(p.schema.Fields)
	for _, key := range slices.Sorted(maps.Keys(p.schema.Options)) {
		sequence, protected, isGroup := options.SequenceGroup(key)
		if !isGroup {
			continue
		}
		group := sequenceGroup{sequence, protected.Of(p.schema)}
		members := slices.Concat(group.sequence, group.protected)
		p.positions(columns, members)
		if len(group.sequence) == 0 || slices.ContainsFunc(members, func(name string) bool { return slices.Contains(p.schema.PrimaryKeys, name) }) {
			p.refuse("the option %s needs a sequence field, and cannot name a primary key", key)
		}
		groups = append(groups, group)
	}
	return groups
}

// partialPlan is what does not change while a partial-update table is merged.
type partialPlan struct {
	grouped        bool    // the table has sequence groups
	orderedBy      [][]int // for each column, the sequence fields of its group
	removes        []bool  // for each column, whether a delete in its group removes the row
	ignoreDelete   bool
	removeOnDelete bool
}

// partialUpdate is Paimon's PartialUpdateMergeFunction.
type partialUpdate struct {
	*partialPlan
	rowState
	settled []bool // sequence fields that the current record is done with

	// removed says that the row is deleted. An added record clears it. With sequence
	// groups, as in Paimon 2.1.1, that record must be no older than the row in a group
	// whose deletes remove rows.
	removed bool
}

func (p *planner) partialUpdate(fields []spec.Field, groups []sequenceGroup) func() engine {
	plan := &partialPlan{
		grouped: len(groups) > 0, orderedBy: make([][]int, len(fields)), removes: make([]bool, len(fields)),
		ignoreDelete: p.flag(options.IgnoreDeleteIn(p.schema)), removeOnDelete: p.flag(options.PartialUpdateRemovesOnDelete),
	}
	positions, sequence, protected := column.Positions(fields), map[string]bool{}, map[string]bool{}
	orderedBy := map[string][]int{}
	for _, group := range groups {
		order := p.positions(positions, group.sequence)
		for _, name := range group.protected {
			if protected[name] {
				p.refuse("the column %q is in two sequence groups", name)
			}
			if protected[name] = true; orderedBy[name] == nil {
				orderedBy[name] = order
			}
		}
		for _, name := range group.sequence {
			sequence[name], orderedBy[name] = true, order
		}
	}
	removing := options.PartialUpdateRemovesOnGroup.Of(p.schema)
	for _, name := range removing {
		if !sequence[name] {
			p.refuse("partial-update.remove-record-on-sequence-group names %q, which is no sequence field of a group", name)
		}
	}
	if plan.removeOnDelete && (plan.grouped || plan.ignoreDelete) || len(removing) > 0 && plan.ignoreDelete {
		p.refuse("the partial-update options for deletes contradict each other")
	}
	plans := make([]aggregatorPlan, len(fields))
	for c, f := range fields {
		plan.orderedBy[c], plan.removes[c] = orderedBy[f.Name], slices.Contains(removing, f.Name)
		switch name := p.function(f.Name); {
		case name == "" || sequence[f.Name] || slices.Contains(p.schema.PrimaryKeys, f.Name):
		case name != "last_non_null_value" && !protected[f.Name]:
			p.refuse("the column %q has the aggregate function %s but no sequence group", f.Name, name)
		default:
			plans[c] = p.aggregator(name, f)
		}
	}
	return func() engine {
		return &partialUpdate{partialPlan: plan, rowState: newRowState(fields, plans), settled: make([]bool, len(fields))}
	}
}

func (e *partialUpdate) merge(records []record) (outcome, error) {
	e.reset()
	e.removed = false
	inserted := false
	for i := range records {
		r := &records[i]
		var err error
		if r.retracts() {
			err = e.retract(r, i == 0)
		} else {
			inserted, err = true, e.add(r)
		}
		if err != nil {
			return outcome{}, err
		}
	}
	if e.removed || !inserted {
		return outcome{removed: e.row}, nil
	}
	return outcome{row: e.row}, nil
}

// order compares a record's sequence fields for column c with the row's. skip
// says that the record has nothing more to do with that column.
func (e *partialUpdate) order(r *record, c int) (order int, skip bool) {
	skip = true
	for _, s := range e.orderedBy[c] {
		value := r.cell(s)
		skip = skip && value.isNull()
		if order == 0 {
			order = compareCells(value, e.row[s])
		}
	}
	return order, skip || e.settled[c]
}

// takeSequence copies the sequence fields of column c's group from a record.
func (e *partialUpdate) takeSequence(r *record, c int) {
	for _, s := range e.orderedBy[c] {
		e.row[s], e.settled[s] = r.cell(s), true
	}
}

// groupRemoves reports whether a delete in column c's group removes the row.
func (e *partialUpdate) groupRemoves(c int) bool {
	return slices.ContainsFunc(e.orderedBy[c], func(s int) bool { return e.removes[s] })
}

func (e *partialUpdate) remove(r *record) error {
	e.removed = true
	return e.replace(r)
}

func (e *partialUpdate) add(r *record) (err error) {
	e.removed = e.removed && e.grouped
	clear(e.settled)
	for c := 0; c < len(e.row) && err == nil; c++ {
		if e.orderedBy[c] == nil {
			if e.row[c] = r.cell(c).or(e.row[c]); !e.grouped {
				err = e.checkNull(c, r.cell(c))
			}
			continue
		}
		a := e.aggregators[c]
		switch order, skip := e.order(r, c); {
		case skip || order < 0 && a == nil:
		case order < 0:
			err = e.apply(a.addOlder, c, r)
		case slices.Contains(e.orderedBy[c], c):
			e.takeSequence(r, c)
			e.removed = e.removed && !e.groupRemoves(c)
		case a != nil:
			err = e.apply(a.add, c, r)
		default:
			e.row[c] = r.cell(c)
		}
	}
	return err
}

func (e *partialUpdate) retract(r *record, first bool) (err error) {
	if first {
		err = e.replace(r)
	}
	switch {
	case err != nil || e.ignoreDelete:
		return err
	case e.grouped:
		return e.retractGroups(r)
	case !e.removeOnDelete:
		return errors.New("the partial-update merge engine met a delete record; set the table option " +
			"ignore-delete, partial-update.remove-record-on-delete or a sequence group")
	case r.isDelete():
		return e.remove(r)
	}
	return nil
}

func (e *partialUpdate) retractGroups(r *record) (err error) {
	clear(e.settled)
	for c := 0; c < len(e.row) && err == nil; c++ {
		switch order, skip := e.order(r, c); {
		case skip:
		case e.aggregators[c] != nil:
			err = e.apply(e.aggregators[c].retract, c, r)
		case order < 0:
		case !slices.Contains(e.orderedBy[c], c):
			e.row[c] = cell{}
		case r.isDelete() && e.groupRemoves(c):
			return e.remove(r)
		default:
			e.takeSequence(r, c)
		}
	}
	return err
}
