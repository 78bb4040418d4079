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
	o := &options{schema: schema}
	if o.flag("sequence.snapshot-ordering") {
		o.refuse("the option sequence.snapshot-ordering is not supported")
	}
	m := o.plan(wanted)
	if o.err != nil {
		return nil, refusal.Errorf(syscall.ENOTSUP, "cannot merge the table's rows: %w", o.err)
	}
	return m, nil
}

// CheckOptions fails if a table's merge options contradict each other or its columns.
func CheckOptions(schema *spec.Schema) error {
	o := &options{schema: schema}
	var all []string
	for _, f := range schema.Fields {
		all = append(all, f.Name)
	}
	o.plan(all)
	return o.err
}

func (o *options) plan(wanted []string) *Merger {
	schema := o.schema
	keys := slices.DeleteFunc(slices.Clone(schema.PrimaryKeys), func(key string) bool { return slices.Contains(schema.PartitionKeys, key) })
	if len(keys) == 0 {
		o.refuse("the table has no primary key besides its partition keys")
	}
	name := o.choice("merge-engine", "deduplicate", "first-row", "partial-update", "aggregation")
	sequence := o.names("sequence.field")
	needed := slices.Concat(wanted, keys, sequence)
	var groups []sequenceGroup
	if name == "partial-update" {
		groups = o.sequenceGroups()
	}
	for _, group := range groups {
		needed = append(needed, group.sequence...)
	}

	m := &Merger{descending: o.choice("sequence.field.sort-order", "ascending", "descending") == "descending"}
	for _, f := range schema.Fields {
		if slices.Contains(needed, f.Name) {
			m.inputs = append(m.inputs, f)
		}
	}
	m.wanted, m.keys, m.sequence = o.positions(m.inputs, wanted), o.positions(m.inputs, keys), o.positions(m.inputs, sequence)
	switch name {
	case "partial-update":
		m.newEngine = o.partialUpdate(m.inputs, groups)
	case "aggregation":
		m.newEngine = o.aggregation(m.inputs, sequence)
	default:
		e := &chooser{first: name == "first-row", ignoreDelete: o.ignoreDelete()}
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
	return &reader{plan: m, runs: runs, engine: m.newEngine(), dataSizes: make([]int, len(m.wanted))}
}

// options reads a table's options, and keeps the first thing that is wrong with them.
type options struct {
	schema *spec.Schema
	err    error
}

func (o *options) refuse(format string, args ...any) {
	if o.err == nil {
		o.err = fmt.Errorf(format, args...)
	}
}

// choice reads an option that has one of some values. The first is the default.
func (o *options) choice(key string, values ...string) string {
	value := strings.ToLower(strings.TrimSpace(o.schema.Option(key, values[0])))
	if !slices.Contains(values, value) {
		o.refuse("%s=%s is not supported; the known values are %s", key, o.schema.Options[key], strings.Join(values, ", "))
	}
	return value
}

func (o *options) flag(key string) bool { return o.choice(key, "false", "true") == "true" }

func (o *options) names(key string) []string { return splitNames(o.schema.Options[key]) }

func splitNames(list string) (names []string) {
	for name := range strings.SplitSeq(list, ",") {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	return names
}

func (o *options) positions(fields []spec.Field, names []string) (positions []int) {
	for _, name := range names {
		if i := slices.IndexFunc(fields, func(f spec.Field) bool { return f.Name == name }); i >= 0 {
			positions = append(positions, i)
		} else {
			o.refuse("there is no field %q", name)
		}
	}
	return positions
}

func (o *options) ignoreDelete() bool {
	for _, prefix := range []string{"", "first-row.", "deduplicate.", "partial-update."} {
		if _, set := o.schema.Options[prefix+"ignore-delete"]; set {
			return o.flag(prefix + "ignore-delete")
		}
	}
	return false
}
