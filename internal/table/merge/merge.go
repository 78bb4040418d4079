// Package merge turns the sorted runs of a primary-key bucket into rows, by the
// table's merge engine. It follows Paimon's package mergetree.compact.
package merge

import (
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// Merger is a plan for merging some columns of a table. It is safe for concurrent use.
type Merger struct {
	inputs []spec.Field

	// Positions among the inputs.
	wanted, keys, sequence []int

	descending bool // the order of the sequence fields
	newEngine  func() engine
}

// New plans to give the wanted columns. It refuses, with ENOTSUP, a table that it
// cannot merge as Java does.
func New(schema *spec.Schema, wanted []string) (*Merger, error) {
	p := &planner{schema: schema}
	if p.flag(options.SnapshotOrdering) {
		p.refuse("the option sequence.snapshot-ordering is not supported")
	}
	m := p.plan(wanted)
	if p.err != nil {
		return nil, refusal.Errorf(syscall.ENOTSUP, "cannot merge the table's rows: %w", p.err)
	}
	return m, nil
}

// CheckOptions fails if a table's merge options contradict each other or its columns.
func CheckOptions(schema *spec.Schema) error {
	p := &planner{schema: schema}
	var all []string
	for _, f := range schema.Fields {
		all = append(all, f.Name)
	}
	p.plan(all)
	return p.err
}

func (p *planner) plan(wanted []string) *Merger {
	schema := p.schema
	keys := slices.DeleteFunc(slices.Clone(schema.PrimaryKeys), func(key string) bool { return slices.Contains(schema.PartitionKeys, key) })
	if len(keys) == 0 {
		p.refuse("the table has no primary key besides its partition keys")
	}
	name := p.choice(options.MergeEngine)
	sequence := options.SequenceField.Of(p.schema)
	needed := slices.Concat(wanted, keys, sequence)
	var groups []sequenceGroup
	if name == options.PartialUpdate {
		groups = p.sequenceGroups()
	}
	for _, group := range groups {
		needed = append(needed, group.sequence...)
	}

	m := &Merger{descending: p.choice(options.SequenceOrder) == "descending"}
	isNeeded := column.NameSet(needed)
	for _, f := range schema.Fields {
		if isNeeded[f.Name] {
			m.inputs = append(m.inputs, f)
		}
	}
	inputs := column.Positions(m.inputs)
	m.wanted, m.keys, m.sequence = p.positions(inputs, wanted), p.positions(inputs, keys), p.positions(inputs, sequence)
	switch name {
	case options.PartialUpdate:
		m.newEngine = p.partialUpdate(m.inputs, groups)
	case options.Aggregation:
		m.newEngine = p.aggregation(m.inputs, sequence)
	default:
		e := &chooser{first: name == options.FirstRow, ignoreDelete: p.flag(options.IgnoreDeleteIn(p.schema))}
		m.newEngine = func() engine { return e }
	}
	return m
}

// Inputs returns the table columns that each run must give, in schema order.
func (m *Merger) Inputs() []spec.Field { return m.inputs }

// Read merges runs that are each sorted by key, and whose columns are Inputs,
// _SEQUENCE_NUMBER and _VALUE_KIND. It gives the wanted columns in key order,
// holds one batch of each run at a time, and closes the runs when it is closed.
func (m *Merger) Read(runs []column.Reader) column.Reader {
	return &reader{plan: m, runs: runs, engine: m.newEngine(), outputs: m.wanted, dataSizes: make([]int, len(m.wanted))}
}

// Sort makes one run of several, with all their records. Read gives the same rows
// if that run takes the place of runs that were next to each other. Nothing is
// combined, since not every engine's result can be merged again.
func (m *Merger) Sort(runs []column.Reader) column.Reader {
	all := make([]int, len(m.inputs)+2)
	for c := range all {
		all[c] = c
	}
	return &reader{plan: m, runs: runs, outputs: all, dataSizes: make([]int, len(all))}
}

// planner makes a Merger from a table's options, and keeps the first thing that is wrong with them.
type planner struct {
	schema *spec.Schema
	err    error
}

func (p *planner) refuse(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
}

func (p *planner) choice(option options.Enum) string {
	if !option.Valid(p.schema) {
		p.refuseValue(option.Key, option.Values...)
	}
	return option.Of(p.schema)
}

func (p *planner) flag(option options.Flag) bool {
	if !option.Valid(p.schema) {
		p.refuseValue(option.Key, "false", "true")
	}
	return option.Of(p.schema)
}

func (p *planner) refuseValue(key options.Key, known ...string) {
	p.refuse("%s=%s is not supported; the known values are %s", key, key.Raw(p.schema), strings.Join(known, ", "))
}

func (p *planner) positions(fields map[string]int, names []string) (positions []int) {
	for _, name := range names {
		if i, found := fields[name]; found {
			positions = append(positions, i)
		} else {
			p.refuse("there is no field %q", name)
		}
	}
	return positions
}
