// Package filter parses SQL conditions, evaluates them on column batches, and
// uses them to skip files and partitions.
//
// The parser moves every NOT into the comparisons below it, by rules that hold
// in three-valued logic. What is left has only AND and OR above its leaves, so
// the rest of the package need not tell UNKNOWN from FALSE, and replacing a leaf
// by TRUE can only add rows.
//
// Floats compare as in PostgreSQL and Spark: -0 equals 0, and NaN equals itself
// and is above every number. Text compares by its UTF-8 bytes.
package filter

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

type operator uint8

const (
	opAnd operator = iota // of no children: TRUE
	opOr                  // of no children: FALSE
	opIn                  // of one value: =
	opNotIn
	opLess
	opAtLeast
	opGreater
	opAtMost
	opNull
	opNotNull
	opLike
	opNotLike
)

// negatedIf relies on each operator being declared beside its opposite.
func (op operator) negatedIf(negate bool) operator {
	if negate {
		return op ^ 1
	}
	return op
}

// Expr is a condition on typed columns. It never changes, so it can be shared.
// A nil Expr is always true.
type Expr struct {
	op       operator
	children []*Expr

	field   spec.Field
	values  *column.Vector // in the column's layout; ascending, distinct and never NULL
	pattern *pattern
}

func constant(value bool) *Expr { return &Expr{op: opOr.negatedIf(value)} }

func (e *Expr) isLeaf() bool { return e.op != opAnd && e.op != opOr }

// join flattens what it joins and folds constants away.
func join(op operator, parts ...*Expr) *Expr {
	joined := &Expr{op: op}
	for _, part := range parts {
		switch {
		case part.op == op:
			joined.children = append(joined.children, part.children...)
		case !part.isLeaf() && len(part.children) == 0:
			return part
		default:
			joined.children = append(joined.children, part)
		}
	}
	if len(joined.children) == 1 {
		return joined.children[0]
	}
	return joined
}

// And returns the condition that both hold.
func And(a, b *Expr) *Expr {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return join(opAnd, a, b)
}

// Columns returns the columns that the condition reads, each once.
func (e *Expr) Columns() []string {
	if e == nil {
		return nil
	}
	if e.isLeaf() {
		return []string{e.field.Name}
	}
	var names []string
	for _, child := range e.children {
		for _, name := range child.Columns() {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// Restrict returns a condition on only these columns that is true wherever e is.
// It returns nil if that says nothing.
func (e *Expr) Restrict(columns []string) *Expr {
	if e == nil {
		return nil
	}
	weaker := e.mapLeaves(func(leaf *Expr) *Expr {
		if slices.Contains(columns, leaf.field.Name) {
			return leaf
		}
		return constant(true)
	})
	if weaker.op == opAnd && len(weaker.children) == 0 {
		return nil
	}
	return weaker
}

func (e *Expr) mapLeaves(replace func(*Expr) *Expr) *Expr {
	if e.isLeaf() {
		return replace(e)
	}
	parts := make([]*Expr, len(e.children))
	for i, child := range e.children {
		parts[i] = child.mapLeaves(replace)
	}
	return join(e.op, parts...)
}

var operatorNames = [...]string{
	opAnd: "AND", opOr: "OR", opIn: "IN", opNotIn: "NOT IN", opLess: "<", opAtLeast: ">=", opGreater: ">", opAtMost: "<=",
	opNull: "IS NULL", opNotNull: "IS NOT NULL", opLike: "LIKE", opNotLike: "NOT LIKE",
}

// String returns the condition in a canonical spelling that parses again. Equal
// strings select the same rows, so it serves as a cache key.
func (e *Expr) String() string {
	switch {
	case e == nil || e.op == opAnd && len(e.children) == 0:
		return "TRUE"
	case e.op == opOr && len(e.children) == 0:
		return "FALSE"
	case e.isLeaf():
		return quote(e.field.Name, `"`) + " " + e.test()
	}
	parts := make([]string, len(e.children))
	for i, child := range e.children {
		parts[i] = child.String()
		if child.op == opOr {
			parts[i] = "(" + parts[i] + ")"
		}
	}
	return strings.Join(parts, " "+operatorNames[e.op]+" ")
}

// test spells the part of a leaf that follows its column.
func (e *Expr) test() string {
	name := operatorNames[e.op]
	switch e.op {
	case opNull, opNotNull:
		return name
	case opLike, opNotLike:
		return name + " " + quote(e.pattern.String(), "'")
	}
	values := make([]string, e.values.Len)
	for i := range values {
		values[i] = literalText(e.values, i)
	}
	switch {
	case len(values) > 1:
		return fmt.Sprintf("%s (%s)", name, strings.Join(values, ", "))
	case e.op == opIn:
		name = "="
	case e.op == opNotIn:
		name = "<>"
	}
	return name + " " + values[0]
}

func quote(text, mark string) string {
	return mark + strings.ReplaceAll(text, mark, mark+mark) + mark
}
