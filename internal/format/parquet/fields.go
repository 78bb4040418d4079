package parquet

import (
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/paimonfs/paimonfs/spec"
)

// Meaning is what a file says of some values beyond the type that they are read as.
type Meaning uint8

// The zero Meaning adds nothing.
const (
	JSON       Meaning = iota + 1 // STRING
	UUID                          // BYTES, of which there are 16
	TimeOfDay                     // TIMESTAMP on 1970-01-01, since TIME would drop what is finer than a millisecond
	AnyZone                       // TIMESTAMP from INT96, which does not say whether it is an instant
	AlwaysNull                    // STRING
)

// Schema is a file's own columns, in types under which Select changes no value. All allow NULL.
// Where Paimon has no such type, the Kind is Unknown.
type Schema struct {
	Fields   []spec.Field
	Meanings map[*spec.DataType]Meaning
}

// Schema describes a file that no table describes.
func (f *File) Schema() *Schema {
	s := &Schema{Meanings: map[*spec.DataType]Meaning{}}
	s.Fields = s.fields(f.root)
	return s
}

func (s *Schema) fields(group *element) []spec.Field {
	fields := make([]spec.Field, len(group.children))
	for i, e := range group.children {
		fields[i] = spec.Field{ID: i, Name: e.Name, Type: s.fieldType(e)}
	}
	return fields
}

func (s *Schema) fieldType(e *element) *spec.DataType {
	if e.repeated() {
		return &spec.DataType{Kind: spec.Array, Element: s.valueType(e)}
	}
	return s.valueType(e)
}

func (s *Schema) valueType(e *element) *spec.DataType {
	if e.isLeaf() {
		t, meaning := leafType(e)
		s.Meanings[&t] = meaning
		return &t
	}
	_, isList := e.LogicalType.Value.(*format.ListType)
	_, isMap := e.LogicalType.Value.(*format.MapType)
	_, isVariant := e.LogicalType.Value.(*format.VariantType)
	isList = isList || e.convertedTo(deprecated.List)
	isMap = isMap || e.convertedTo(deprecated.Map) || e.convertedTo(deprecated.MapKeyValue)
	inner := e.children[0]
	switch wraps := len(e.children) == 1 && inner.repeated(); {
	case isVariant:
		return &spec.DataType{Kind: spec.Variant}
	case isMap && wraps && len(inner.children) == 2:
		return &spec.DataType{Kind: spec.Map, Key: s.fieldType(inner.children[0]), Value: s.fieldType(inner.children[1])}
	case isList && wraps && isElement(inner, e.Name, &spec.DataType{Kind: spec.Row}):
		return &spec.DataType{Kind: spec.Array, Element: s.valueType(inner)}
	case isList && wraps:
		return &spec.DataType{Kind: spec.Array, Element: s.valueType(inner.children[0])}
	case isMap || isList:
		return &spec.DataType{}
	default:
		return &spec.DataType{Kind: spec.Row, Fields: s.fields(e)}
	}
}

func leafType(e *element) (spec.DataType, Meaning) {
	text := spec.DataType{Kind: spec.VarChar, Length: spec.MaxLength}
	bytes := spec.DataType{Kind: spec.VarBinary, Length: spec.MaxLength}
	digits := map[time.Duration]int{time.Millisecond: 3, time.Microsecond: 6, time.Nanosecond: 9}[e.timeUnit()]
	logical := e.LogicalType.Value
	if logical == nil && e.ConvertedType.Valid {
		logical = logicalTypeOf(e)
	}
	switch logical := logical.(type) {
	case *format.NullType:
		return text, AlwaysNull
	case *format.StringType, *format.EnumType:
		return text, 0
	case *format.JsonType:
		return text, JSON
	case *format.UUIDType:
		if e.width() == 16 {
			return bytes, UUID
		}
	case *format.DateType:
		return spec.DataType{Kind: spec.Date}, 0
	case *format.DecimalType:
		if precision, scale := int(logical.Precision), int(logical.Scale); scale >= 0 && precision >= max(scale, 1) && precision <= 38 {
			return spec.DataType{Kind: spec.Decimal, Precision: precision, Scale: scale}, 0
		}
	case *format.TimeType:
		if digits > 3 {
			return spec.DataType{Kind: spec.Timestamp, Precision: digits}, TimeOfDay
		}
		return spec.DataType{Kind: spec.Time, Precision: digits}, 0
	case *format.TimestampType:
		if logical.IsAdjustedToUTC {
			return spec.DataType{Kind: spec.TimestampLTZ, Precision: digits}, 0
		}
		return spec.DataType{Kind: spec.Timestamp, Precision: digits}, 0
	case *format.IntType:
		bits := int(logical.BitWidth)
		if !logical.IsSigned {
			bits *= 2
		}
		if bits == 128 {
			return spec.DataType{Kind: spec.Decimal, Precision: 20}, 0
		}
		return spec.DataType{Kind: map[int]spec.Kind{8: spec.TinyInt, 16: spec.SmallInt, 32: spec.Int, 64: spec.BigInt}[bits]}, 0
	case nil:
		switch physical := e.Type.V; {
		case e.ConvertedType.Valid:
		case physical == format.Int96:
			return spec.DataType{Kind: spec.Timestamp, Precision: 9}, AnyZone
		case physical == format.ByteArray || physical == format.FixedLenByteArray:
			return bytes, 0
		default:
			return spec.DataType{Kind: map[format.Type]spec.Kind{
				format.Boolean: spec.Boolean, format.Int32: spec.Int, format.Int64: spec.BigInt, format.Float: spec.Float, format.Double: spec.Double,
			}[physical]}, 0
		}
	}
	return spec.DataType{}, 0
}

// logicalTypeOf returns what the older annotation of a leaf stands for, or nil. timeUnit has the units.
func logicalTypeOf(e *element) format.LogicalTypeValue {
	switch converted := e.ConvertedType.V; converted {
	case deprecated.UTF8, deprecated.Enum:
		return &format.StringType{}
	case deprecated.Json:
		return &format.JsonType{}
	case deprecated.Date:
		return &format.DateType{}
	case deprecated.Decimal:
		return &format.DecimalType{Precision: e.Precision.V, Scale: e.Scale.V}
	case deprecated.TimeMillis, deprecated.TimeMicros:
		return &format.TimeType{}
	case deprecated.TimestampMillis, deprecated.TimestampMicros:
		return &format.TimestampType{IsAdjustedToUTC: true}
	case deprecated.Int8, deprecated.Int16, deprecated.Int32, deprecated.Int64:
		return &format.IntType{BitWidth: 8 << (converted - deprecated.Int8), IsSigned: true}
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		return &format.IntType{BitWidth: 8 << (converted - deprecated.Uint8)}
	default:
		return nil
	}
}
