package column

import "bytes"

// Extremes returns the positions of the least and the greatest value that is not NULL,
// in the order of Compare, or 0 twice if there is none.
func Extremes(v *Vector) (low, high int) {
	for low < v.Len && v.IsNull(low) {
		low++
	}
	if low == v.Len {
		return 0, 0
	}
	high = low
	switch v.Layout {
	case Int:
		least, most := v.Ints[low], v.Ints[low]
		for i, n := range v.Ints[:v.Len] {
			if n < least && !v.IsNull(i) {
				low, least = i, n
			} else if n > most && !v.IsNull(i) {
				high, most = i, n
			}
		}
	case Instant:
		for i, millis := range v.Ints[:v.Len] {
			if millis > v.Ints[low] && millis < v.Ints[high] || v.IsNull(i) {
				continue
			} else if millis > v.Ints[high] || millis == v.Ints[high] && v.Nanos[i] > v.Nanos[high] {
				high = i
			} else if millis < v.Ints[low] || millis == v.Ints[low] && v.Nanos[i] < v.Nanos[low] {
				low = i
			}
		}
	case Float:
		least, most := floatRank(v.Floats[low]), floatRank(v.Floats[low])
		for i, f := range v.Floats[:v.Len] {
			if n := floatRank(f); n < least && !v.IsNull(i) {
				low, least = i, n
			} else if n > most && !v.IsNull(i) {
				high, most = i, n
			}
		}
	case Bytes:
		least, most := v.Bytes(low), v.Bytes(low)
		for i := low + 1; i < v.Len; i++ {
			if value := v.Bytes(i); v.IsNull(i) {
				continue
			} else if bytes.Compare(value, most) > 0 {
				high, most = i, value
			} else if bytes.Compare(value, least) < 0 {
				low, least = i, value
			}
		}
	default:
		for i := low + 1; i < v.Len; i++ {
			if v.IsNull(i) {
				continue
			} else if Compare(v, i, v, high) > 0 {
				high = i
			} else if Compare(v, i, v, low) < 0 {
				low = i
			}
		}
	}
	return low, high
}
