package filter

import (
	"bytes"
	"fmt"
	"slices"
	"unicode"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// defaultPartition is the name under which a catalog registers NULL and blank values.
const defaultPartition = "__DEFAULT_PARTITION__"

// Pushdown returns what a catalog can test of the condition: the values that it
// fixes for the leading partition keys, and a predicate, nil if there is none.
// Every partition with a matching row passes both.
func (e *Expr) Pushdown(partitionFields []spec.Field) (prefix []string, p *spec.Predicate) {
	if e == nil {
		return nil, nil
	}
	for _, key := range partitionFields {
		value, fixed := e.fixedValue(key.Name)
		if !fixed {
			break
		}
		prefix = append(prefix, value)
	}
	return prefix, e.predicate(partitionFields)
}

// fixedValue finds key = value among the conjuncts, for the types whose
// partition names do not depend on the writer or on table options.
func (e *Expr) fixedValue(key string) (string, bool) {
	conjuncts := []*Expr{e}
	if e.op == opAnd {
		conjuncts = e.children
	}
	for _, c := range conjuncts {
		if c.op != opIn || c.field.Name != key || c.values.Len != 1 {
			continue
		}
		if integerBits[c.field.Type.Kind] > 0 || isText(c.field.Type) && !c.mayMatchDefaultPartition() {
			return fmt.Sprint(c.literals()[0]), true
		}
	}
	return "", false
}

// predicate returns nil for TRUE.
func (e *Expr) predicate(keys []spec.Field) *spec.Predicate {
	if e.isLeaf() {
		return e.leafPredicate(keys)
	}
	var parts []*spec.Predicate
	for _, child := range e.children {
		parts = append(parts, child.predicate(keys))
	}
	if e.op == opAnd {
		return allOf(parts)
	}
	switch {
	case len(parts) == 0:
		return &spec.Predicate{Function: spec.AlwaysFalse}
	case slices.Contains(parts, nil):
		return nil
	}
	return &spec.Predicate{Function: spec.Or, Children: parts}
}

func allOf(parts []*spec.Predicate) *spec.Predicate {
	switch parts = slices.DeleteFunc(parts, func(p *spec.Predicate) bool { return p == nil }); len(parts) {
	case 0:
		return nil
	case 1:
		return parts[0]
	}
	return &spec.Predicate{Function: spec.And, Children: parts}
}

var functions = map[operator]spec.Function{
	opIn: spec.In, opNotIn: spec.NotIn, opLess: spec.LessThan, opAtMost: spec.LessOrEqual,
	opGreater: spec.GreaterThan, opAtLeast: spec.GreaterOrEqual, opNull: spec.IsNull, opNotNull: spec.IsNotNull,
}

func (e *Expr) leafPredicate(keys []spec.Field) *spec.Predicate {
	index := slices.IndexFunc(keys, func(f spec.Field) bool { return f.Name == e.field.Name })
	if index < 0 {
		return nil
	}
	leaf := func(function spec.Function, literals ...any) *spec.Predicate {
		return &spec.Predicate{Function: function, Index: index, Name: e.field.Name, Type: keys[index].Type, Literals: literals}
	}
	var p *spec.Predicate
	switch e.op {
	case opNull:
		return leaf(spec.IsNull)
	case opNotNull:
		if isText(e.field.Type) || isBinary(e.field.Type) {
			return nil // blank values are not NULL, yet are registered as if they were
		}
		return leaf(spec.IsNotNull)
	case opNotLike:
		return nil // Paimon has no such function
	case opLike:
		p = e.pattern.predicate(leaf)
	default:
		switch literals := e.literals(); {
		case literals == nil:
		case len(literals) == 1 && e.op == opIn:
			p = leaf(spec.Equal, literals...)
		case len(literals) == 1 && e.op == opNotIn:
			p = leaf(spec.NotEqual, literals...)
		default:
			p = leaf(functions[e.op], literals...)
		}
	}
	if p != nil && isText(e.field.Type) && e.mayMatchDefaultPartition() {
		return &spec.Predicate{Function: spec.Or, Children: []*spec.Predicate{p, leaf(spec.IsNull)}}
	}
	return p
}

// literals returns nil for values that Java cannot read back from JSON, or
// compares in another way.
func (e *Expr) literals() []any {
	literals := make([]any, e.values.Len)
	for i := range literals {
		switch v := e.values; {
		case isText(v.Type):
			literals[i] = string(v.Bytes(i))
		case v.Type.Kind == spec.Boolean:
			literals[i] = v.Ints[i] != 0
		case integerBits[v.Type.Kind] > 0:
			literals[i] = v.Ints[i]
		case v.Layout == column.Float && isFinite(v.Floats[i]) && v.Floats[i] != 0: // Java tells -0 from 0
			literals[i] = v.Floats[i]
		default:
			return nil
		}
	}
	return literals
}

// predicate tests the pattern's literal texts. Java's own LIKE would lose
// values: its _ does not match a line break.
func (p *pattern) predicate(leaf func(spec.Function, ...any) *spec.Predicate) *spec.Predicate {
	texts := slices.Concat(p.runs...)
	var parts []*spec.Predicate
	for i, text := range texts {
		function := spec.Contains
		switch {
		case len(text) == 0:
			continue
		case len(texts) == 1:
			function = spec.Equal
		case i == 0:
			function = spec.StartsWith
		case i == len(texts)-1:
			function = spec.EndsWith
		}
		parts = append(parts, leaf(function, string(text)))
	}
	return allOf(parts)
}

// mayMatchDefaultPartition reports whether a leaf on text could match a value
// that the catalog takes for NULL: a blank one, or the default name itself.
func (e *Expr) mayMatchDefaultPartition() bool {
	name := column.New(column.StringType, 1)
	name.AppendString(defaultPartition)
	if len(e.narrowLeaf(name, []int{0})) == 1 {
		return true
	}
	switch e.op {
	case opLike:
		return isBlank(bytes.Join(slices.Concat(e.pattern.runs...), nil))
	case opIn:
		for i := range e.values.Len {
			if isBlank(e.values.Bytes(i)) {
				return true
			}
		}
		return false
	}
	return true // white space sorts both below and above the letters
}

// isBlank covers what Java or Python takes for white space.
func isBlank(text []byte) bool {
	return len(bytes.TrimFunc(text, func(c rune) bool { return c <= ' ' || c == '\u180e' || unicode.IsSpace(c) })) == 0
}
