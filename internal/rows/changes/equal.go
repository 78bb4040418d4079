package changes

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// Values are equal if column.Compare says so, and VARIANTs also if their JSON is the
// same: one value has other bytes in a shredded file than in a plain one.

func equal(a *column.Vector, i int, b *column.Vector, j int) bool {
	return column.Compare(a, i, b, j) == 0 ||
		holdsVariants(a.Type) && bytes.Equal(appendRow(nil, []*column.Vector{a}, i), appendRow(nil, []*column.Vector{b}, j))
}

func holdsVariants(t *spec.DataType) bool {
	return t.Kind == spec.Variant || slices.ContainsFunc(column.ChildTypes(t), holdsVariants)
}

// appendRow encodes a row so that two have the same bytes exactly when they are equal.
func appendRow(dst []byte, columns []*column.Vector, i int) []byte {
	for _, v := range columns {
		if v.IsNull(i) {
			dst = append(dst, 0)
			continue
		}
		if dst = append(dst, 1); v.Type.Kind == spec.Variant {
			dst = append(column.AppendText(dst, v, i), 0) // JSON has no zero byte
			continue
		}
		switch v.Layout {
		case column.Int:
			dst = binary.AppendVarint(dst, v.Ints[i])
		case column.Wide:
			dst = binary.AppendVarint(binary.AppendVarint(dst, v.Ints[i]), v.Highs[i])
		case column.Instant:
			dst = binary.AppendVarint(binary.AppendVarint(dst, v.Ints[i]), int64(v.Nanos[i]))
		case column.Float:
			value := v.Floats[i]
			if math.IsNaN(value) {
				value = math.NaN()
			}
			dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(value))
		case column.Bytes:
			dst = append(binary.AppendUvarint(dst, uint64(len(v.Bytes(i)))), v.Bytes(i)...)
		case column.List:
			dst = binary.AppendUvarint(dst, uint64(v.Offsets[i+1]-v.Offsets[i]))
			for element := v.Offsets[i]; element < v.Offsets[i+1]; element++ {
				dst = appendRow(dst, v.Children, element)
			}
		case column.Struct:
			dst = appendRow(dst, v.Children, i)
		}
	}
	return dst
}
