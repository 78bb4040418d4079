// Package cast converts columns from the type that a file was written with to
// the type that the table has now, with the results of Paimon's
// SchemaEvolutionUtil and CastExecutors in a JVM in a given zone.
package cast

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

type vectorCast = func(*column.Vector) (*column.Vector, error)

// A rule appends to out the cast of value i of in, which is not NULL.
type rule func(out, in *column.Vector, i int) error

// New is NewIn for a JVM at UTC.
func New(from, to *spec.DataType) (func(*column.Vector) (*column.Vector, error), error) {
	return NewIn(from, to, time.UTC)
}

// NewIn returns the function that casts vectors of one type to another, or
// ENOTSUP if there is none. Members of a ROW are matched by field id, also under
// ARRAY and MAP. The function may be shared between goroutines. Its result shares
// with its input whatever the cast leaves alone.
func NewIn(from, to *spec.DataType, zone *time.Location) (func(*column.Vector) (*column.Vector, error), error) {
	switch {
	case from.Kind == to.Kind && from.Kind == spec.Row:
		return newRowCast(from, to, zone)
	case from.Kind == to.Kind && column.LayoutOf(to) == column.List && from.Length == to.Length:
		return newListCast(from, to, zone)
	}
	atUTC, err := newValueCast(from, to)
	if err != nil {
		return nil, err
	}
	return inZone(atUTC, from, to, zone), nil
}

// newValueCast casts whole values, at UTC.
func newValueCast(from, to *spec.DataType) (vectorCast, error) {
	if keepsValues(from, to) {
		return func(in *column.Vector) (*column.Vector, error) {
			if in.Type == to {
				return in, nil
			}
			out := *in
			out.Type = to
			return &out, nil
		}, nil
	}
	convert := findRule(from, to)
	if convert == nil {
		return nil, refusal.Errorf(syscall.ENOTSUP, "a cast from %s to %s is not supported", from, to)
	}
	return func(in *column.Vector) (*column.Vector, error) {
		out := column.New(to, in.Len)
		for i := range in.Len {
			if in.IsNull(i) {
				out.AppendNull()
			} else if err := convert(out, in, i); err != nil {
				// The value stays out of the message, which others may read.
				return nil, fmt.Errorf("cast from %s to %s: %w", from, to, err)
			}
		}
		return out, nil
	}, nil
}

// keepsValues reports whether a vector of an atomic type serves for another as it is.
func keepsValues(from, to *spec.DataType) bool {
	switch {
	case from.Kind == to.Kind && from.Length == to.Length && from.Precision == to.Precision && from.Scale == to.Scale:
		return true
	case isInteger(from) && isInteger(to), isFloat(from) && isFloat(to):
		return from.Kind <= to.Kind
	case isTimestamp(from) && isTimestamp(to):
		return from.Precision <= to.Precision
	case isBinary(from) && isText(to): // Java neither cuts nor pads here
		return true
	case isText(from) || isBinary(from):
		return (to.Kind == spec.VarChar || to.Kind == spec.VarBinary) && to.Length == spec.MaxLength
	}
	return false
}

func findRule(from, to *spec.DataType) rule {
	switch {
	case isText(to):
		return toText(from, to)
	case isBinary(to) && (isText(from) || isBinary(from)):
		return toBinary
	case isText(from):
		return fromText(to)
	case isTimestamp(from) || isTimestamp(to):
		return timeRule(from, to)
	default:
		return numberRule(from, to)
	}
}

func newRowCast(from, to *spec.DataType, zone *time.Location) (vectorCast, error) {
	sources := make([]int, len(to.Fields))
	casts := make([]vectorCast, len(to.Fields))
	byID := make(map[int]int, len(from.Fields))
	for i, old := range slices.Backward(from.Fields) {
		byID[old.ID] = i
	}
	for i, f := range to.Fields {
		var found bool
		if sources[i], found = byID[f.ID]; !found {
			sources[i] = -1
			continue
		}
		var err error
		if casts[i], err = NewIn(from.Fields[sources[i]].Type, f.Type, zone); err != nil {
			return nil, fmt.Errorf("field %q: %w", f.Name, err)
		}
	}
	return castChildren(to, func(in *column.Vector, i int) (*column.Vector, error) {
		if sources[i] < 0 {
			return column.Nulls(to.Fields[i].Type, in.Len), nil
		}
		return casts[i](in.Children[sources[i]])
	}), nil
}

func newListCast(from, to *spec.DataType, zone *time.Location) (vectorCast, error) {
	var casts []vectorCast
	fromChildren := column.ChildTypes(from)
	for i, t := range column.ChildTypes(to) {
		cast, err := NewIn(fromChildren[i], t, zone)
		if err != nil {
			return nil, err
		}
		casts = append(casts, cast)
	}
	cast := castChildren(to, func(in *column.Vector, i int) (*column.Vector, error) { return casts[i](in.Children[i]) })
	return func(in *column.Vector) (*column.Vector, error) {
		if in.Type == to {
			return in, nil
		}
		return cast(ownElements(in))
	}, nil
}

// ownElements narrows a sliced list's children to its own span, so that another
// row's value can neither fail the cast nor add to its cost.
func ownElements(in *column.Vector) *column.Vector {
	first, end := in.Offsets[0], in.Offsets[in.Len]
	if first == 0 && end == in.Children[0].Len {
		return in
	}
	out := *in
	out.Offsets, out.Children = make([]int, len(in.Offsets)), nil
	for i, offset := range in.Offsets {
		out.Offsets[i] = offset - first
	}
	for _, child := range in.Children {
		out.Children = append(out.Children, child.Slice(first, end))
	}
	return &out
}

func castChildren(to *spec.DataType, child func(in *column.Vector, i int) (*column.Vector, error)) vectorCast {
	count := len(column.ChildTypes(to))
	return func(in *column.Vector) (_ *column.Vector, err error) {
		if in.Type == to {
			return in, nil
		}
		out := *in
		out.Type, out.Children = to, make([]*column.Vector, count)
		for i := range count {
			if out.Children[i], err = child(in, i); err != nil {
				return nil, err
			}
		}
		return &out, nil
	}
}

func isInteger(t *spec.DataType) bool { return t.Kind >= spec.TinyInt && t.Kind <= spec.BigInt }
func isFloat(t *spec.DataType) bool   { return t.Kind == spec.Float || t.Kind == spec.Double }
func isText(t *spec.DataType) bool    { return t.Kind == spec.Char || t.Kind == spec.VarChar }
func isBinary(t *spec.DataType) bool  { return t.Kind == spec.Binary || t.Kind == spec.VarBinary }
func isTimestamp(t *spec.DataType) bool {
	return t.Kind == spec.Timestamp || t.Kind == spec.TimestampLTZ
}
