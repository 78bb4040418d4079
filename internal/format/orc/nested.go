package orc

import (
	"errors"
	"fmt"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// children are the columns inside a struct, list or map.
type children []*columnReader

func (cs children) start(s *stripe) error {
	for _, c := range cs {
		if err := c.start(s); err != nil {
			return err
		}
	}
	return nil
}

func (cs children) measure(n int, budget int64) (_ int64, err error) {
	for _, c := range cs {
		if budget, err = c.measure(n, budget); err != nil {
			return 0, err
		}
	}
	return budget, nil
}

func (cs children) read(v *column.Vector, n int, nulls []bool) (err error) {
	if nulls != nil {
		n = len(nulls)
	}
	v.Children = make([]*column.Vector, len(cs))
	for i, c := range cs {
		if v.Children[i], err = c.read(n, nulls); err != nil {
			return err
		}
	}
	return nil
}

// newStructValues matches members by name. A struct has no stream but its NULLs,
// so its values are just its children.
func newStructValues(stored *orcType, wanted *spec.DataType) (children, error) {
	fields := wanted.Fields
	if wanted.Kind == spec.Variant {
		types := column.ChildTypes(wanted)
		fields = []spec.Field{{Name: "value", Type: types[0]}, {Name: "metadata", Type: types[1]}}
	}
	byName := make(map[string]*orcType, len(stored.names))
	for i, name := range stored.names {
		byName[name] = stored.children[i]
	}
	members := make(children, len(fields))
	for i, f := range fields {
		member, err := newColumnReader(byName[f.Name], f.Type)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", f.Name, err)
		}
		member.name, members[i] = f.Name, member
	}
	return members, nil
}

// listValues reads lists and maps.
type listValues struct {
	stored      *orcType
	elements    children
	elementSize int64
	lengths     *runs[int64]
}

func newListValues(stored *orcType, wanted *spec.DataType) (*listValues, error) {
	l := &listValues{stored: stored}
	for i, t := range column.ChildTypes(wanted) {
		element, err := newColumnReader(stored.children[i], t)
		if err != nil {
			return nil, err
		}
		l.elements, l.elementSize = append(l.elements, element), l.elementSize+element.slotSize
	}
	return l, nil
}

func (l *listValues) start(s *stripe) error {
	l.lengths = s.openInts(l.stored, lengthStream, false)
	return l.elements.start(s)
}

func (l *listValues) measure(n int, budget int64) (int64, error) {
	total, fits, err := sumLengths(l.lengths, n, budget/l.elementSize)
	if err != nil || !fits {
		return -1, err
	}
	return l.elements.measure(int(total), budget-total*l.elementSize)
}

func (l *listValues) read(v *column.Vector, n int, nulls []bool) (err error) {
	if v.Offsets, err = takeOffsets(l.lengths, n, make([]int, 1, max(n, len(nulls))+1)); err != nil {
		return err
	}
	return l.elements.read(v, v.Offsets[n], nil)
}

// sumLengths looks at the next n lengths, and reports whether their sum is within limit.
func sumLengths(lengths *runs[int64], n int, limit int64) (total int64, fits bool, err error) {
	ahead, err := lengths.peek(n)
	for _, length := range ahead {
		if length < 0 {
			return 0, false, errors.New("a length is negative")
		}
		if length > limit-total {
			return 0, false, nil
		}
		total += length
	}
	return total, true, err
}

// takeOffsets appends the running sums of n lengths that sumLengths has passed.
func takeOffsets(lengths *runs[int64], n int, offsets []int) ([]int, error) {
	taken, err := lengths.take(n)
	for _, length := range taken {
		offsets = append(offsets, offsets[len(offsets)-1]+int(length))
	}
	return offsets, err
}
