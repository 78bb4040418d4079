package orc

import (
	"errors"
	"fmt"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// values decodes the non-NULL values of one column.
type values interface {
	// start moves to a stripe, or to the row group that it seeks.
	start(s *stripe) error
	// measure takes from budget the bytes and elements of the next n values,
	// without consuming them, and returns what is left. It gives up with a
	// negative number as soon as they cannot fit.
	measure(n int, budget int64) (int64, error)
	// read appends the next n values to v, which is empty. A struct alone also
	// fills its NULL slots, as nulls says. The values have been measured.
	read(v *column.Vector, n int, nulls []bool) error
}

// columnReader reads one node of the type tree, and adds its NULLs to its values.
type columnReader struct {
	name     string // for errors; only members of a struct have one
	stored   *orcType
	wanted   *spec.DataType
	slotSize int64
	values   values      // nil if the file lacks the column
	nulls    *runs[bool] // nil if the stripe has no NULL
}

// newColumnReader takes a nil stored type for a column that the file lacks.
func newColumnReader(stored *orcType, wanted *spec.DataType) (c *columnReader, err error) {
	c = &columnReader{stored: stored, wanted: wanted, slotSize: slotSize(wanted)}
	if stored == nil {
		if wanted.NotNull {
			return nil, errors.New("it is NOT NULL, and the file lacks it")
		}
		return c, nil
	}
	if !stored.readsAs(wanted) {
		return nil, fmt.Errorf("a stored %s cannot be read as %s", stored.kind, wanted)
	}
	switch stored.kind {
	case kindStruct:
		c.values, err = newStructValues(stored, wanted)
	case kindList, kindMap:
		c.values, err = newListValues(stored, wanted)
	case kindString, kindBinary, kindVarChar, kindChar:
		c.values = &byteValues{stored: stored}
	case kindFloat, kindDouble:
		c.values = &floatValues{stored: stored}
	case kindDecimal:
		c.values = &decimalValues{stored: stored}
	case kindTimestamp, kindInstant:
		c.values = &timestampValues{stored: stored}
	default:
		c.values = &intValues{stored: stored}
	}
	return c, err
}

// slotSize is about what one value takes in a vector, without its bytes or elements.
func slotSize(t *spec.DataType) int64 {
	size := int64(8)
	if column.LayoutOf(t) == column.Struct {
		for _, child := range column.ChildTypes(t) {
			size += slotSize(child)
		}
	}
	return size
}

func (c *columnReader) named(err error) error {
	if err == nil || c.name == "" {
		return err
	}
	return fmt.Errorf("column %q: %w", c.name, err)
}

func (c *columnReader) start(s *stripe) error {
	if c.values == nil {
		return nil
	}
	if err := s.checkEncoding(c.stored); err != nil {
		return c.named(err)
	}
	c.nulls = nil
	s.places.begin(c.stored)
	if present, listed := s.extents[streamKey{int64(c.stored.id), presentStream}]; listed {
		if nulls := openBits(s, c.stored, presentStream, false, true); present.end > present.offset {
			c.nulls = nulls
		}
	}
	err := c.values.start(s)
	s.places.end(c.stored)
	return c.named(err)
}

// appendStored appends the columns of the file that c reads.
func (c *columnReader) appendStored(types []*orcType) []*orcType {
	if c.values == nil {
		return types
	}
	inner, _ := c.values.(children)
	if list, isList := c.values.(*listValues); isList {
		inner = list.elements
	}
	types = append(types, c.stored)
	for _, child := range inner {
		types = child.appendStored(types)
	}
	return types
}

func countFalse(flags []bool) (n int) {
	for _, set := range flags {
		if !set {
			n++
		}
	}
	return n
}

// measure is values.measure for n entries, NULL or not. Their slots are the caller's to count.
func (c *columnReader) measure(n int, budget int64) (int64, error) {
	if c.values == nil || budget < 0 {
		return budget, nil
	}
	if c.nulls != nil {
		nulls, err := c.nulls.peek(n)
		if err != nil {
			return 0, c.named(err)
		}
		n = countFalse(nulls)
	}
	budget, err := c.values.measure(n, budget)
	return budget, c.named(err)
}

// read returns a vector of n slots. The file has no entry for those where the
// enclosing struct is NULL, which outer marks unless it is nil.
func (c *columnReader) read(n int, outer []bool) (*column.Vector, error) {
	if c.values == nil {
		return column.Nulls(c.wanted, n), nil
	}
	nulls, err := c.readNulls(n, outer)
	if err != nil {
		return nil, c.named(err)
	}
	present := n
	if nulls != nil {
		present = countFalse(nulls)
	}
	v := &column.Vector{Type: c.wanted, Layout: column.LayoutOf(c.wanted)}
	if v.Layout != column.Struct && v.Layout != column.List {
		v = column.New(c.wanted, n)
	}
	if err := c.values.read(v, present, nulls); err != nil {
		return nil, c.named(err)
	}
	v.Len = n
	if present < n {
		v.Nulls = nulls
		v.Ints, v.Highs = spread(v.Ints, nulls), spread(v.Highs, nulls)
		v.Nanos, v.Floats = spread(v.Nanos, nulls), spread(v.Floats, nulls)
		v.Offsets = spreadOffsets(v.Offsets, nulls)
	}
	return v, nil
}

func (c *columnReader) readNulls(n int, outer []bool) ([]bool, error) {
	if c.nulls == nil {
		return outer, nil
	}
	if outer == nil {
		own, err := c.nulls.take(n)
		return slices.Clone(own), err
	}
	own, err := c.nulls.take(countFalse(outer))
	if err != nil {
		return nil, err
	}
	nulls := slices.Clone(outer)
	for i, isNull := range outer {
		if !isNull {
			nulls[i], own = own[0], own[1:]
		}
	}
	return nulls, nil
}

// spread moves values apart, in place, to leave a zero at each NULL.
func spread[T any](values []T, nulls []bool) []T {
	if values == nil {
		return nil
	}
	from := len(values)
	values = slices.Grow(values, len(nulls)-from)[:len(nulls)]
	var zero T
	for i := len(nulls) - 1; i >= from; i-- {
		if nulls[i] {
			values[i] = zero
		} else {
			from--
			values[i] = values[from]
		}
	}
	return values
}

// spreadOffsets leaves an empty span at each NULL.
func spreadOffsets(offsets []int, nulls []bool) []int {
	if offsets == nil {
		return nil
	}
	from := len(offsets) - 1
	offsets = slices.Grow(offsets, len(nulls)-from)[:len(nulls)+1]
	for i := len(nulls); i > from; i-- {
		offsets[i] = offsets[from]
		if !nulls[i-1] {
			from--
		}
	}
	return offsets
}
