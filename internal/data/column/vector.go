// Package column holds rows as typed column batches, the form in which they
// travel from data files to rendered bytes.
package column

import "github.com/paimonfs/paimonfs/spec"

// Layout says which slices of a Vector hold the values of a type.
type Layout uint8

// The layouts. Every slice that a layout names has one element per value, NULLs
// included, except Offsets, which has one more.
const (
	// Opaque types have no values here: such a vector can only be all NULL.
	Opaque Layout = iota
	// Int uses Ints: BOOLEAN as 0 or 1, the integers, DATE in days, TIME in ms,
	// and DECIMAL up to precision 18, unscaled.
	Int
	// Wide is a larger DECIMAL, unscaled, in two's complement: Ints holds the low
	// 64 bits and Highs the high ones.
	Wide
	// Instant is a timestamp: epoch ms in Ints, and 0 to 999,999 ns more in Nanos.
	Instant
	// Float uses Floats. A FLOAT is widened, which is exact.
	Float
	// Bytes is text, binary or a stored BLOB reference: value i is
	// Data[Offsets[i]:Offsets[i+1]].
	Bytes
	// List spans Offsets[i] to Offsets[i+1] of each of its Children: the elements
	// of an ARRAY or VECTOR, the keys and values of a MAP, or the elements and INT
	// counts of a MULTISET.
	List
	// Struct has Children as long as itself: the fields of a ROW, or the binary
	// value and metadata of a VARIANT.
	Struct
)

// LayoutOf returns the layout of a type.
func LayoutOf(t *spec.DataType) Layout {
	switch t.Kind {
	case spec.Boolean, spec.TinyInt, spec.SmallInt, spec.Int, spec.BigInt, spec.Date, spec.Time:
		return Int
	case spec.Decimal:
		if t.Precision > 18 {
			return Wide
		}
		return Int
	case spec.Timestamp, spec.TimestampLTZ:
		return Instant
	case spec.Float, spec.Double:
		return Float
	case spec.Char, spec.VarChar, spec.Binary, spec.VarBinary, spec.Blob:
		return Bytes
	case spec.Array, spec.Vector, spec.Map, spec.Multiset:
		return List
	case spec.Row, spec.Variant:
		return Struct
	default:
		return Opaque
	}
}

// Vector is a run of values of one type. Decoders may fill its slices directly.
// Once it is handed on in a Batch, nobody changes it.
type Vector struct {
	Type   *spec.DataType
	Layout Layout
	Len    int

	// Nulls is nil or Len long. A NULL's slot holds zero or an empty span, and
	// the children of a NULL struct are NULL.
	Nulls []bool

	Ints     []int64
	Highs    []int64
	Nanos    []int32
	Floats   []float64
	Offsets  []int // ascending; the first need not be 0
	Data     []byte
	Children []*Vector
}

// Types that many packages need.
var (
	StringType = &spec.DataType{Kind: spec.VarChar, Length: spec.MaxLength}
	BytesType  = &spec.DataType{Kind: spec.VarBinary, Length: spec.MaxLength}
	IntType    = &spec.DataType{Kind: spec.Int}
	BigIntType = &spec.DataType{Kind: spec.BigInt}
)

// ChildTypes returns the types of a vector's Children.
func ChildTypes(t *spec.DataType) []*spec.DataType {
	switch t.Kind {
	case spec.Array, spec.Vector:
		return []*spec.DataType{t.Element}
	case spec.Multiset:
		return []*spec.DataType{t.Element, IntType}
	case spec.Map:
		return []*spec.DataType{t.Key, t.Value}
	case spec.Variant:
		return []*spec.DataType{BytesType, BytesType}
	}
	var types []*spec.DataType
	for _, f := range t.Fields {
		types = append(types, f.Type)
	}
	return types
}

// New returns an empty vector with room for capacity values.
func New(t *spec.DataType, capacity int) *Vector {
	v := &Vector{Type: t, Layout: LayoutOf(t)}
	switch v.Layout {
	case Int:
		v.Ints = make([]int64, 0, capacity)
	case Wide:
		v.Ints, v.Highs = make([]int64, 0, capacity), make([]int64, 0, capacity)
	case Instant:
		v.Ints, v.Nanos = make([]int64, 0, capacity), make([]int32, 0, capacity)
	case Float:
		v.Floats = make([]float64, 0, capacity)
	case Bytes, List:
		v.Offsets = make([]int, 1, capacity+1)
	}
	for _, child := range ChildTypes(t) {
		v.Children = append(v.Children, New(child, capacity))
	}
	return v
}

// IsNull reports whether value i is NULL.
func (v *Vector) IsNull(i int) bool { return v.Nulls != nil && v.Nulls[i] }

// Bytes returns value i of a Bytes vector, without copying it.
func (v *Vector) Bytes(i int) []byte { return v.Data[v.Offsets[i]:v.Offsets[i+1]] }

// Slice returns values from to to, sharing their memory.
func (v *Vector) Slice(from, to int) *Vector {
	out := *v
	out.Len = to - from
	out.Nulls, out.Ints, out.Highs = span(v.Nulls, from, to), span(v.Ints, from, to), span(v.Highs, from, to)
	out.Nanos, out.Floats = span(v.Nanos, from, to), span(v.Floats, from, to)
	out.Offsets = span(v.Offsets, from, to+1)
	if v.Layout == Struct {
		out.Children = make([]*Vector, len(v.Children))
		for i, child := range v.Children {
			out.Children[i] = child.Slice(from, to)
		}
	}
	return &out
}

func span[T any](values []T, from, to int) []T {
	if values == nil {
		return nil
	}
	return values[from:to:to]
}
