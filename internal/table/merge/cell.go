package merge

import (
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// cell refers to one value of a vector. The zero cell is NULL.
type cell struct {
	v *column.Vector
	i int
}

func cellAt(v *column.Vector, i int) cell {
	if v.IsNull(i) {
		return cell{}
	}
	return cell{v, i}
}

func lastCell(v *column.Vector) cell { return cellAt(v, v.Len-1) }

func (c cell) isNull() bool   { return c.v == nil }
func (c cell) int() int64     { return c.v.Ints[c.i] }
func (c cell) float() float64 { return c.v.Floats[c.i] }
func (c cell) bytes() []byte  { return c.v.Bytes(c.i) }

// or returns c, or other if c is NULL.
func (c cell) or(other cell) cell {
	if c.isNull() {
		return other
	}
	return c
}

// field returns a member of a ROW.
func (c cell) field(f int) cell { return cellAt(c.v.Children[f], c.i) }

// parts returns an ARRAY's elements, or a MAP's keys (child 0) or values (child 1). NULL has none.
func (c cell) parts(child int) []cell {
	if c.isNull() {
		return nil
	}
	parts := make([]cell, c.v.Offsets[c.i+1]-c.v.Offsets[c.i])
	for k := range parts {
		parts[k] = cellAt(c.v.Children[child], c.v.Offsets[c.i]+k)
	}
	return parts
}

func (c cell) appendTo(v *column.Vector) {
	if c.isNull() {
		v.AppendNull()
	} else {
		v.AppendFrom(c.v, c.i)
	}
}

// compareCells puts NULL first.
func compareCells(a, b cell) int {
	switch {
	case a.isNull() && b.isNull():
		return 0
	case a.isNull():
		return -1
	case b.isNull():
		return 1
	}
	return column.Compare(a.v, a.i, b.v, b.i)
}

func equalCells(a, b cell) bool { return compareCells(a, b) == 0 }

// compose makes an ARRAY of its elements, a MAP of its keys and values, or a ROW
// of one cell for each field.
func compose(t *spec.DataType, children ...[]cell) cell {
	v := column.New(t, 1)
	for c, parts := range children {
		for _, part := range parts {
			part.appendTo(v.Children[c])
		}
	}
	v.AppendNested()
	return cell{v, 0}
}

// scratch holds the values that an aggregator computes, without an allocation for each.
type scratch struct {
	t *spec.DataType
	v *column.Vector
}

// next returns a vector to append one value to. Earlier cells stay valid.
func (s *scratch) next() *column.Vector {
	const values, bytes = 256, 1 << 20
	if s.v == nil || s.v.Len == values || len(s.v.Data) > bytes {
		s.v = column.New(s.t, values)
	}
	return s.v
}

func (s *scratch) int(n int64) cell {
	s.next().AppendInt(n)
	return lastCell(s.v)
}

func (s *scratch) float(f float64) cell {
	if s.t.Kind == spec.Float {
		f = float64(float32(f)) // rounding twice is exact for + - * / of two float32
	}
	s.next().AppendFloat(f)
	return lastCell(s.v)
}

func (s *scratch) bytes(b []byte) cell {
	s.next().AppendBytes(b)
	return lastCell(s.v)
}
