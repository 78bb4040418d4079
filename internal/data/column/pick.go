package column

import "slices"

// Pick is a row of one of several batches.
type Pick struct{ Batch, Row int32 }

// AppendPicks is AppendFrom for each pick, whose Batch is a position in from.
func (v *Vector) AppendPicks(from []*Vector, picks []Pick) {
	switch v.Layout {
	case Int:
		v.Ints = appendPicks(v.Ints, from, picks, func(v *Vector) []int64 { return v.Ints })
	case Instant:
		v.Ints = appendPicks(v.Ints, from, picks, func(v *Vector) []int64 { return v.Ints })
		v.Nanos = appendPicks(v.Nanos, from, picks, func(v *Vector) []int32 { return v.Nanos })
	case Float:
		v.Floats = appendPicks(v.Floats, from, picks, func(v *Vector) []float64 { return v.Floats })
	case Bytes:
		data, offsets := v.Data, v.Offsets
		for _, p := range picks {
			src := from[p.Batch]
			start := src.Offsets[p.Row]
			data = AppendPrefix(data, src.Data[start:], src.Offsets[p.Row+1]-start)
			offsets = append(offsets, len(data))
		}
		v.Data, v.Offsets = data, offsets
	default:
		for _, p := range picks {
			v.AppendFrom(from[p.Batch], int(p.Row))
		}
		return
	}
	if v.Nulls == nil && slices.ContainsFunc(from, func(src *Vector) bool { return src.Nulls != nil }) &&
		slices.ContainsFunc(picks, func(p Pick) bool { return from[p.Batch].IsNull(int(p.Row)) }) {
		v.Nulls = make([]bool, v.Len, v.Len+len(picks))
	}
	if v.Len += len(picks); v.Nulls != nil {
		for _, p := range picks {
			v.Nulls = append(v.Nulls, from[p.Batch].IsNull(int(p.Row)))
		}
	}
}

func appendPicks[T any](dst []T, from []*Vector, picks []Pick, valuesOf func(*Vector) []T) []T {
	sources := make([][]T, 0, 16)
	for _, src := range from {
		sources = append(sources, valuesOf(src))
	}
	for _, p := range picks {
		dst = append(dst, sources[p.Batch][p.Row])
	}
	return dst
}
