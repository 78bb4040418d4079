package deletion

import "github.com/RoaringBitmap/roaring/v2"

// Minus returns the positions that v has and other lacks.
func (v *Vector) Minus(other *Vector) *Vector {
	out := v.Clone()
	if other != nil {
		out.bits.AndNot(&other.bits)
	}
	return out
}

// Complement returns the positions below rows that v lacks.
func (v *Vector) Complement(rows int64) *Vector {
	out := &Vector{}
	out.bits.AddRange(0, min(uint64(max(rows, 0)), roaring.MaxRange))
	out = out.Minus(v)
	out.bits.RunOptimize()
	return out
}

// Span returns the shortest range that has all of v's positions from from up to to.
// It is empty if there are none.
func (v *Vector) Span(from, to int64) (first, end int64) {
	within := roaring.New()
	within.AddRange(min(uint64(from), roaring.MaxRange), min(uint64(to), roaring.MaxRange))
	if within.And(&v.bits); within.IsEmpty() {
		return from, from
	}
	return int64(within.Minimum()), int64(within.Maximum()) + 1
}
