package column

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
)

// Compare orders value i of a and value j of b, which have the same type, as
// Java Paimon does: NULL first, text and binary by unsigned bytes, -0 before 0,
// NaN last, and nested values member by member.
func Compare(a *Vector, i int, b *Vector, j int) int {
	switch aNull, bNull := a.IsNull(i), b.IsNull(j); {
	case aNull && bNull:
		return 0
	case aNull:
		return -1
	case bNull:
		return 1
	}
	switch a.Layout {
	case Int:
		return cmp.Compare(a.Ints[i], b.Ints[j])
	case Wide:
		return cmp.Or(cmp.Compare(a.Highs[i], b.Highs[j]), cmp.Compare(uint64(a.Ints[i]), uint64(b.Ints[j])))
	case Instant:
		return cmp.Or(cmp.Compare(a.Ints[i], b.Ints[j]), cmp.Compare(a.Nanos[i], b.Nanos[j]))
	case Float:
		return cmp.Compare(floatRank(a.Floats[i]), floatRank(b.Floats[j]))
	case Bytes:
		return bytes.Compare(a.Bytes(i), b.Bytes(j))
	case List:
		aLen, bLen := a.Offsets[i+1]-a.Offsets[i], b.Offsets[j+1]-b.Offsets[j]
		for k := range min(aLen, bLen) {
			if order := CompareRows(a.Children, a.Offsets[i]+k, b.Children, b.Offsets[j]+k); order != 0 {
				return order
			}
		}
		return cmp.Compare(aLen, bLen)
	case Struct:
		return CompareRows(a.Children, i, b.Children, j)
	default:
		return 0
	}
}

// CompareRows orders row i of a and row j of b by their first differing column.
func CompareRows(a []*Vector, i int, b []*Vector, j int) int {
	for c := range a {
		if order := Compare(a[c], i, b[c], j); order != 0 {
			return order
		}
	}
	return 0
}

// floatRank maps floats to integers in the order of Java's Double.compare.
func floatRank(f float64) int64 {
	if math.IsNaN(f) {
		return math.MaxInt64
	}
	bits := int64(math.Float64bits(f))
	if bits < 0 {
		return bits ^ math.MaxInt64
	}
	return bits
}

// SortBytes returns bytes whose order never goes against Compare's for value i.
// NULL and nested values have none, and a timestamp's stop at milliseconds. Do not change them.
func SortBytes(v *Vector, i int) []byte {
	signed := func(n int64) []byte { return binary.BigEndian.AppendUint64(make([]byte, 0, 16), uint64(n)^1<<63) }
	switch {
	case v.IsNull(i):
		return nil
	case v.Layout == Int || v.Layout == Instant:
		return signed(v.Ints[i])
	case v.Layout == Wide:
		return binary.BigEndian.AppendUint64(signed(v.Highs[i]), uint64(v.Ints[i]))
	case v.Layout == Float:
		return signed(floatRank(v.Floats[i]))
	case v.Layout == Bytes:
		return v.Bytes(i)
	}
	return nil
}
