package column

import "sort"

// Size estimates the bytes of the batch's values, which is also about that of their text.
func (b *Batch) Size() int64 { return b.SizeOf(0, b.Len) }

// VectorBytes is about the memory of a vector with no values.
const VectorBytes = 256

// Memory is Size and the vectors themselves, which is most of a wide batch with few rows.
func (b *Batch) Memory() int64 { return b.Size() + VectorBytes*int64(len(b.Columns)) }

// SizeOf is the Size of rows from to to. It is the sum of the sizes of each of them.
func (b *Batch) SizeOf(from, to int) int64 {
	size := to - from
	for _, v := range b.Columns {
		size += v.SizeOf(from, to)
	}
	return int64(size)
}

// RowsWithin returns how many rows, starting at from, have a Size of at most bytes, but at least one.
func (b *Batch) RowsWithin(from int, bytes int64) int {
	if b.SizeOf(from, b.Len) <= bytes {
		return b.Len - from
	}
	return max(sort.Search(b.Len-from, func(i int) bool { return b.SizeOf(from, from+i+1) > bytes }), 1)
}

// SizeOf estimates the bytes of values from to to.
func (v *Vector) SizeOf(from, to int) int {
	size := 8 * (to - from)
	switch v.Layout {
	case Wide, Instant:
		size *= 2
	case Bytes:
		size += v.Offsets[to] - v.Offsets[from]
	case List:
		from, to = v.Offsets[from], v.Offsets[to]
	}
	for _, child := range v.Children {
		size += child.SizeOf(from, to)
	}
	return size
}
