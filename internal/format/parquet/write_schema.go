package parquet

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// schemaBuilder lays out fields as a Parquet schema, with a shredder for each.
type schemaBuilder struct {
	target *Target // nil for a table's data file
	forms  []form  // the target's, for the rest of the column that is being added
	codec  format.CompressionCodec
	schema []schemaElement
	leaves []*leafWriter
}

func (b *schemaBuilder) portable() bool { return b.target != nil }

// place is where a type stands. The parts of lists and maps have no field of their
// own, so their ids derive from the enclosing field's and their depth below it.
type place struct {
	name           string
	id             int
	fieldID, depth int
	required       bool
}

// partIDBase is from Java's SpecialFields.
const partIDBase = math.MaxInt32 / 4

func (p place) part(name string, sign int) place {
	id := partIDBase + sign*(p.fieldID*1024+p.depth+1)
	return place{name: name, id: id, fieldID: p.fieldID, depth: p.depth + 1, required: name == "key"}
}

func (b *schemaBuilder) addFields(parent *element, fields []spec.Field) ([]*shredder, error) {
	out := make([]*shredder, len(fields))
	for i, f := range fields {
		if b.portable() && len(parent.path) == 0 {
			b.forms = b.target.forms[i]
		}
		var err error
		if out[i], err = b.add(parent, f.Type, place{name: f.Name, id: f.ID, fieldID: f.ID}); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func newElement(parent *element, name string, repetition format.FieldRepetitionType) *element {
	e := &element{def: parent.def, rep: parent.rep, path: append(parent.path[:len(parent.path):len(parent.path)], name)}
	e.Name, e.Repetition = name, thrift.New(repetition)
	if repetition != format.Required {
		e.def++
	}
	if repetition == format.Repeated {
		e.rep++
	}
	return e
}

func (e *element) annotate(logical format.LogicalTypeValue, converted deprecated.ConvertedType) {
	e.LogicalType.Value, e.ConvertedType = logical, thrift.New(converted)
}

func (b *schemaBuilder) addGroup(e *element, children int) {
	e.NumChildren = thrift.New(int32(children))
	b.schema = append(b.schema, e.schemaElement)
}

func (b *schemaBuilder) add(parent *element, t *spec.DataType, at place) (_ *shredder, err error) {
	chosen := form{required: t.NotNull && (!b.portable() || !b.target.allOptional)}
	if len(b.forms) > 0 {
		chosen, b.forms = b.forms[0], b.forms[1:]
	}
	repetition := format.Optional
	if at.required || chosen.required {
		repetition = format.Required
	}
	e := newElement(parent, at.name, repetition)
	if !b.portable() {
		e.FieldID = thrift.New(int32(at.id))
	}
	s := &shredder{element: e, layout: column.LayoutOf(t)}
	switch {
	case len(e.path) >= maxSchemaDepth:
		err = fmt.Errorf("column %q nests deeper than the limit of %d levels", e.path[0], maxSchemaDepth)
	case s.layout == column.Opaque || t.Kind == spec.Row && len(t.Fields) == 0:
		err = unsupported("writing type %s, of column %s, to Parquet", t, e)
	case t.Kind == spec.Row:
		b.addGroup(e, len(t.Fields))
		s.children, err = b.addFields(e, t.Fields)
	case t.Kind == spec.Variant && !b.portable():
		b.addGroup(e, len(variantFields))
		err = b.addParts(s, e, column.ChildTypes(t), place{name: "value", required: true}, place{name: "metadata", id: 1, required: true})
	case t.Kind == spec.Array || t.Kind == spec.Vector:
		e.annotate(&format.ListType{}, deprecated.List)
		err = b.addList(s, "list", t, at.part("element", 1))
	case t.Kind == spec.Map || t.Kind == spec.Multiset:
		e.annotate(&format.MapType{}, deprecated.Map)
		value := at.part("value", 1)
		value.required = t.Kind == spec.Multiset
		err = b.addList(s, "key_value", t, at.part("key", -1), value)
	default:
		s.leaf = &leafWriter{element: e, encode: b.chooseType(e, t, chosen), codec: b.codec, mayUseDictionary: !b.portable()}
		b.schema, b.leaves = append(b.schema, e.schemaElement), append(b.leaves, s.leaf)
	}
	return s, err
}

func (b *schemaBuilder) addList(s *shredder, name string, t *spec.DataType, parts ...place) error {
	b.addGroup(s.element, 1)
	repeated := newElement(s.element, name, format.Repeated)
	b.addGroup(repeated, len(parts))
	return b.addParts(s, repeated, column.ChildTypes(t), parts...)
}

func (b *schemaBuilder) addParts(s *shredder, parent *element, types []*spec.DataType, parts ...place) error {
	for i, at := range parts {
		child, err := b.add(parent, types[i], at)
		if err != nil {
			return err
		}
		s.children = append(s.children, child)
	}
	return nil
}

// chooseType sets the physical type and annotations of a leaf.
func (b *schemaBuilder) chooseType(e *element, t *spec.DataType, chosen form) plainEncoder {
	physical, encode := format.Int32, plainEncoder(encodeInt32)
	switch t.Kind {
	case spec.Boolean:
		physical, encode = format.Boolean, encodeBooleans
	case spec.TinyInt:
		e.annotate(&format.IntType{BitWidth: 8, IsSigned: true}, deprecated.Int8)
	case spec.SmallInt:
		e.annotate(&format.IntType{BitWidth: 16, IsSigned: true}, deprecated.Int16)
	case spec.BigInt:
		physical, encode = format.Int64, encodeInt64
	case spec.Float:
		physical, encode = format.Float, encodeFloats
	case spec.Double:
		physical, encode = format.Double, encodeDoubles
	case spec.Date:
		e.annotate(&format.DateType{}, deprecated.Date)
	case spec.Time:
		unit := format.TimeUnit{Value: &format.MilliSeconds{}}
		e.annotate(&format.TimeType{IsAdjustedToUTC: !b.portable(), Unit: unit}, deprecated.TimeMillis)
	case spec.Timestamp, spec.TimestampLTZ:
		physical, encode = chooseTimestamp(e, t, b.unit(t))
	case spec.Decimal:
		physical, encode = chooseDecimal(e, t, chosen)
	case spec.Char, spec.VarChar:
		e.annotate(&format.StringType{}, deprecated.UTF8)
		if physical, encode = format.ByteArray, encodeBytes; b.portable() {
			encode = encodeText
		}
	case spec.Variant:
		e.annotate(&format.JsonType{}, deprecated.Json)
		physical, encode = format.ByteArray, encodeText
	case spec.Binary, spec.VarBinary, spec.Blob:
		physical, encode = format.ByteArray, encodeBytes
	}
	e.Type = thrift.New(physical)
	return encode
}

// unit returns what to count a timestamp in, or 0 for INT96, which is Paimon's choice for the finest.
func (b *schemaBuilder) unit(t *spec.DataType) time.Duration {
	switch {
	case !needsSurvey(t):
		return finestUnit(t)
	case b.portable():
		return b.target.survey.unit(t)
	default:
		return 0
	}
}

// finestUnit returns the unit that has all the digits of a timestamp type.
func finestUnit(t *spec.DataType) time.Duration {
	switch {
	case t.Precision <= 3:
		return time.Millisecond
	case t.Precision <= 6:
		return time.Microsecond
	default:
		return time.Nanosecond
	}
}

func chooseTimestamp(e *element, t *spec.DataType, unit time.Duration) (format.Type, plainEncoder) {
	logical := &format.TimestampType{IsAdjustedToUTC: t.Kind == spec.TimestampLTZ}
	switch unit {
	case time.Millisecond:
		logical.Unit.Value = &format.MilliSeconds{}
		e.annotate(logical, deprecated.TimestampMillis)
		return format.Int64, encodeInt64
	case time.Microsecond:
		logical.Unit.Value = &format.MicroSeconds{}
		e.annotate(logical, deprecated.TimestampMicros)
	case time.Nanosecond:
		logical.Unit.Value = &format.NanoSeconds{}
		e.LogicalType.Value = logical
	default:
		return format.Int96, encodeInt96
	}
	return format.Int64, timestampEncoder(unit)
}

func chooseDecimal(e *element, t *spec.DataType, chosen form) (format.Type, plainEncoder) {
	e.Scale, e.Precision = thrift.New(int32(t.Scale)), thrift.New(int32(t.Precision))
	e.annotate(&format.DecimalType{Scale: e.Scale.V, Precision: e.Precision.V}, deprecated.Decimal)
	switch {
	case chosen.physical == format.Int32, chosen.width == 0 && t.Precision <= 9:
		return format.Int32, encodeInt32
	case chosen.physical == format.Int64, chosen.width == 0 && t.Precision <= 18:
		return format.Int64, encodeInt64
	}
	width := cmp.Or(chosen.width, decimalWidth(t))
	e.TypeLength = thrift.New(int32(width))
	return format.FixedLenByteArray, fixedDecimalEncoder(width)
}

// decimalWidth returns the fewest bytes that hold every value of a DECIMAL type.
func decimalWidth(t *spec.DataType) int {
	return min(int(math.Ceil((float64(t.Precision)*math.Log2(10)+1)/8)), 16)
}
