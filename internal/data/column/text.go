package column

import (
	"encoding/base64"

	"github.com/paimonfs/paimonfs/internal/data/valuetext"
	"github.com/paimonfs/paimonfs/internal/data/variant"
	"github.com/paimonfs/paimonfs/spec"
)

// AppendText appends value i, which is not NULL, as CSV shows it, without
// quoting. Nested values are JSON. The text is always valid UTF-8.
func AppendText(dst []byte, v *Vector, i int) []byte {
	switch t := v.Type; t.Kind {
	case spec.Boolean:
		if v.Ints[i] != 0 {
			return append(dst, "true"...)
		}
		return append(dst, "false"...)
	case spec.TinyInt, spec.SmallInt, spec.Int, spec.BigInt:
		return valuetext.AppendInt(dst, v.Ints[i])
	case spec.Float:
		return valuetext.AppendFloat(dst, v.Floats[i], 32)
	case spec.Double:
		return valuetext.AppendFloat(dst, v.Floats[i], 64)
	case spec.Decimal:
		if v.Layout == Wide {
			return valuetext.AppendWideDecimal(dst, v.Highs[i], uint64(v.Ints[i]), t.Scale)
		}
		return valuetext.AppendDecimal(dst, v.Ints[i], t.Scale)
	case spec.Char, spec.VarChar:
		return valuetext.AppendUTF8(dst, v.Bytes(i))
	case spec.Binary, spec.VarBinary, spec.Blob:
		return base64.StdEncoding.AppendEncode(dst, v.Bytes(i))
	case spec.Date:
		return valuetext.AppendDate(dst, v.Ints[i])
	case spec.Time:
		return valuetext.AppendTime(dst, v.Ints[i], 0, t.Precision)
	case spec.Timestamp:
		return valuetext.AppendTimestamp(dst, v.Ints[i], v.Nanos[i], t.Precision, 'T')
	case spec.TimestampLTZ:
		return append(valuetext.AppendTimestamp(dst, v.Ints[i], v.Nanos[i], t.Precision, 'T'), 'Z')
	case spec.Array, spec.Vector:
		return appendArray(dst, v, i)
	case spec.Map, spec.Multiset:
		return appendMap(dst, v, i)
	case spec.Row:
		return appendRow(dst, v, i)
	case spec.Variant:
		return appendVariant(dst, v.Children[0].Bytes(i), v.Children[1].Bytes(i))
	default:
		return dst // an Opaque vector holds only NULLs
	}
}

// AppendJSON appends value i, NULL or not, as JSON Lines shows it.
func AppendJSON(dst []byte, v *Vector, i int) []byte {
	if v.IsNull(i) {
		return append(dst, "null"...)
	}
	switch v.Type.Kind {
	case spec.Char, spec.VarChar:
		return valuetext.AppendJSONString(dst, v.Bytes(i))
	case spec.Float:
		return valuetext.AppendJSONFloat(dst, v.Floats[i], 32)
	case spec.Double:
		return valuetext.AppendJSONFloat(dst, v.Floats[i], 64)
	case spec.Decimal, spec.Binary, spec.VarBinary, spec.Blob, spec.Date, spec.Time, spec.Timestamp, spec.TimestampLTZ:
		return append(AppendText(append(dst, '"'), v, i), '"')
	default:
		return AppendText(dst, v, i)
	}
}

func appendArray(dst []byte, v *Vector, i int) []byte {
	dst = append(dst, '[')
	for j := v.Offsets[i]; j < v.Offsets[i+1]; j++ {
		if j > v.Offsets[i] {
			dst = append(dst, ',')
		}
		dst = AppendJSON(dst, v.Children[0], j)
	}
	return append(dst, ']')
}

func appendMap(dst []byte, v *Vector, i int) []byte {
	dst = append(dst, '{')
	for j := v.Offsets[i]; j < v.Offsets[i+1]; j++ {
		if j > v.Offsets[i] {
			dst = append(dst, ',')
		}
		start := len(dst)
		if keys := v.Children[0]; keys.IsNull(j) {
			dst = append(dst, "null"...)
		} else {
			dst = AppendText(dst, keys, j)
		}
		dst = AppendJSON(append(quoteTail(dst, start), ':'), v.Children[1], j)
	}
	return append(dst, '}')
}

func appendRow(dst []byte, v *Vector, i int) []byte {
	dst = append(dst, '{')
	for c, child := range v.Children {
		if c > 0 {
			dst = append(dst, ',')
		}
		start := len(dst)
		dst = quoteTail(append(dst, v.Type.Fields[c].Name...), start)
		dst = AppendJSON(append(dst, ':'), child, i)
	}
	return append(dst, '}')
}

// quoteTail turns dst[start:] into a JSON string, using the room behind it.
func quoteTail(dst []byte, start int) []byte {
	end := len(dst)
	dst = valuetext.AppendJSONString(dst, dst[start:end])
	return append(dst[:start], dst[end:]...)
}

// appendVariant cannot fail. Decoders refuse a malformed VARIANT, so one here
// was built by a caller, and shows as an object that says what is wrong with it.
func appendVariant(dst, value, metadata []byte) []byte {
	dst, err := variant.AppendJSON(dst, value, metadata)
	if err != nil {
		return append(valuetext.AppendJSONString(append(dst, `{"malformed":`...), []byte(err.Error())), '}')
	}
	return dst
}
