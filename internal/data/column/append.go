package column

import "github.com/paimonfs/paimonfs/spec"

// grow counts one value whose slots have been filled.
func (v *Vector) grow(null bool) {
	if null && v.Nulls == nil {
		v.Nulls = make([]bool, v.Len, v.Len+1)
	}
	if v.Nulls != nil {
		v.Nulls = append(v.Nulls, null)
	}
	v.Len++
}

// AppendNull adds a NULL.
func (v *Vector) AppendNull() {
	switch v.Layout {
	case Int:
		v.Ints = append(v.Ints, 0)
	case Wide:
		v.Ints, v.Highs = append(v.Ints, 0), append(v.Highs, 0)
	case Instant:
		v.Ints, v.Nanos = append(v.Ints, 0), append(v.Nanos, 0)
	case Float:
		v.Floats = append(v.Floats, 0)
	case Bytes, List:
		v.Offsets = append(v.Offsets, v.Offsets[v.Len])
	case Struct:
		for _, child := range v.Children {
			child.AppendNull()
		}
	}
	v.grow(true)
}

// AppendInt adds to an Int vector.
func (v *Vector) AppendInt(n int64) {
	v.Ints = append(v.Ints, n)
	v.grow(false)
}

// AppendWide adds to a Wide vector.
func (v *Vector) AppendWide(high int64, low uint64) {
	v.Ints, v.Highs = append(v.Ints, int64(low)), append(v.Highs, high)
	v.grow(false)
}

// AppendInstant adds to an Instant vector.
func (v *Vector) AppendInstant(millis int64, nanos int32) {
	v.Ints, v.Nanos = append(v.Ints, millis), append(v.Nanos, nanos)
	v.grow(false)
}

// AppendFloat adds to a Float vector.
func (v *Vector) AppendFloat(f float64) {
	v.Floats = append(v.Floats, f)
	v.grow(false)
}

// AppendBytes adds a copy of b to a Bytes vector.
func (v *Vector) AppendBytes(b []byte) {
	v.Data = append(v.Data, b...)
	v.Offsets = append(v.Offsets, len(v.Data))
	v.grow(false)
}

// ShortBytes is the longest value that AppendPrefix moves without a call, given as much room on both sides.
const ShortBytes = 32

// AppendPrefix appends the first n bytes of data. A short value takes a move of fixed size,
// which is faster than a call but may overwrite the spare capacity of dst.
func AppendPrefix(dst, data []byte, n int) []byte {
	if room := dst[len(dst):cap(dst)]; n <= ShortBytes && min(len(room), len(data)) >= ShortBytes {
		short := [ShortBytes]byte(data) // the compiler would call memmove for ranges that may overlap
		*(*[ShortBytes]byte)(room) = short
		return dst[:len(dst)+n]
	}
	return append(dst, data[:n]...)
}

// AppendString adds to a Bytes vector.
func (v *Vector) AppendString(s string) {
	v.Data = append(v.Data, s...)
	v.Offsets = append(v.Offsets, len(v.Data))
	v.grow(false)
}

// AppendNested adds to a List or Struct vector the value that has just been
// appended to its children.
func (v *Vector) AppendNested() {
	if v.Layout == List {
		v.Offsets = append(v.Offsets, v.Children[0].Len)
	}
	v.grow(false)
}

// AppendFrom adds a copy of value i of src, which has the same layout throughout.
func (v *Vector) AppendFrom(src *Vector, i int) {
	if src.IsNull(i) {
		v.AppendNull()
		return
	}
	switch v.Layout {
	case Int:
		v.AppendInt(src.Ints[i])
	case Wide:
		v.AppendWide(src.Highs[i], uint64(src.Ints[i]))
	case Instant:
		v.AppendInstant(src.Ints[i], src.Nanos[i])
	case Float:
		v.AppendFloat(src.Floats[i])
	case Bytes:
		v.AppendBytes(src.Bytes(i))
	case List:
		for c, child := range v.Children {
			for j := src.Offsets[i]; j < src.Offsets[i+1]; j++ {
				child.AppendFrom(src.Children[c], j)
			}
		}
		v.AppendNested()
	case Struct:
		for c, child := range v.Children {
			child.AppendFrom(src.Children[c], i)
		}
		v.AppendNested()
	}
}

// Take returns a copy of the values at the given positions.
func (v *Vector) Take(positions []int) *Vector {
	out := New(v.Type, len(positions))
	out.AppendAt(v, positions)
	return out
}

// AppendAt is AppendFrom for each of the positions.
func (v *Vector) AppendAt(src *Vector, positions []int) {
	switch v.Layout {
	case Int, Wide, Instant, Float:
		v.Ints, v.Highs = appendAt(v.Ints, src.Ints, positions), appendAt(v.Highs, src.Highs, positions)
		v.Nanos, v.Floats = appendAt(v.Nanos, src.Nanos, positions), appendAt(v.Floats, src.Floats, positions)
	case Bytes:
		data, offsets := v.Data, v.Offsets
		for _, i := range positions {
			data = AppendPrefix(data, src.Data[src.Offsets[i]:], src.Offsets[i+1]-src.Offsets[i])
			offsets = append(offsets, len(data))
		}
		v.Data, v.Offsets = data, offsets
	default:
		for _, i := range positions {
			v.AppendFrom(src, i)
		}
		return
	}
	if src.Nulls == nil && v.Nulls == nil {
		v.Len += len(positions)
		return
	}
	for _, i := range positions {
		v.grow(src.IsNull(i))
	}
}

// appendAt does nothing for a slice that the layout does not use.
func appendAt[T any](dst, src []T, positions []int) []T {
	if len(src) == 0 {
		return dst
	}
	for _, i := range positions {
		dst = append(dst, src[i])
	}
	return dst
}

// Repeat returns n copies of value i.
func (v *Vector) Repeat(i, n int) *Vector {
	out := New(v.Type, n)
	for range n {
		out.AppendFrom(v, i)
	}
	return out
}

// Nulls returns a vector of n NULLs.
func Nulls(t *spec.DataType, n int) *Vector {
	out := New(t, n)
	for range n {
		out.AppendNull()
	}
	return out
}
