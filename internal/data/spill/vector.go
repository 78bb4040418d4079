package spill

import (
	"unsafe"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// A vector is stored as a byte that says whether it has Nulls, then its slices as
// they are in memory, then its children. Only the process that wrote it reads it.

type element interface {
	bool | byte | int | int32 | int64 | float64
}

func bytesOf[T element](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(*new(T))))
}

func appendVector(dst []byte, v *column.Vector, from, to int) []byte {
	if v.Nulls == nil {
		dst = append(dst, 0)
	} else {
		dst = append(append(dst, 1), bytesOf(v.Nulls[from:to])...)
	}
	switch v.Layout {
	case column.Int:
		dst = append(dst, bytesOf(v.Ints[from:to])...)
	case column.Wide:
		dst = append(append(dst, bytesOf(v.Ints[from:to])...), bytesOf(v.Highs[from:to])...)
	case column.Instant:
		dst = append(append(dst, bytesOf(v.Ints[from:to])...), bytesOf(v.Nanos[from:to])...)
	case column.Float:
		dst = append(dst, bytesOf(v.Floats[from:to])...)
	case column.Bytes:
		dst = append(append(dst, bytesOf(v.Offsets[from:to+1])...), v.Data[v.Offsets[from]:v.Offsets[to]]...)
	case column.List:
		dst = append(dst, bytesOf(v.Offsets[from:to+1])...)
		from, to = v.Offsets[from], v.Offsets[to]
	}
	for _, child := range v.Children {
		dst = appendVector(dst, child, from, to)
	}
	return dst
}

// decoder is the bytes that are left of a block.
type decoder []byte

func take[T element](d *decoder, n int) []T {
	values := make([]T, n)
	*d = (*d)[copy(bytesOf(values), *d):]
	return values
}

func (d *decoder) vector(t *spec.DataType, n int) *column.Vector {
	v := &column.Vector{Type: t, Layout: column.LayoutOf(t), Len: n}
	hasNulls := (*d)[0] == 1
	if *d = (*d)[1:]; hasNulls {
		v.Nulls = take[bool](d, n)
	}
	switch v.Layout {
	case column.Int:
		v.Ints = take[int64](d, n)
	case column.Wide:
		v.Ints, v.Highs = take[int64](d, n), take[int64](d, n)
	case column.Instant:
		v.Ints, v.Nanos = take[int64](d, n), take[int32](d, n)
	case column.Float:
		v.Floats = take[float64](d, n)
	case column.Bytes:
		v.Offsets = d.offsets(n)
		v.Data = take[byte](d, v.Offsets[n])
	case column.List:
		v.Offsets = d.offsets(n)
		n = v.Offsets[n]
	}
	for _, child := range column.ChildTypes(t) {
		v.Children = append(v.Children, d.vector(child, n))
	}
	return v
}

// offsets returns those of n values, counted from 0.
func (d *decoder) offsets(n int) []int {
	offsets := take[int](d, n+1)
	for i := n; i >= 0; i-- {
		offsets[i] -= offsets[0]
	}
	return offsets
}
