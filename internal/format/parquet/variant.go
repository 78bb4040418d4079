package parquet

import (
	"fmt"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/shredded"
	"github.com/paimonfs/paimonfs/internal/data/variant"
	"github.com/paimonfs/paimonfs/spec"
)

var variantFields = []spec.Field{{ID: 0, Name: "value", Type: column.BytesType}, {ID: 1, Name: "metadata", Type: column.BytesType}}

func (b *binder) bindVariant(a *assembler, e *element) (err error) {
	if e.child("metadata") != nil && e.child("typed_value") != nil {
		stored, err := shreddedType(e, true)
		if err == nil {
			a.shredded, err = b.bind(e, stored, a.slots)
		}
		return err
	}
	if len(e.children) != 2 || e.child("value") == nil || e.child("metadata") == nil {
		return mismatch(e, a.typ)
	}
	a.children, err = b.bindFields(e, variantFields, a.slots)
	return err
}

// shreddedType returns the ROW that shredded.Rebuild takes for a group. Each file
// may be shredded its own way, so only its schema tells.
func shreddedType(e *element, isTop bool) (*spec.DataType, error) {
	if e.isLeaf() {
		return nil, errShredding(e)
	}
	row := &spec.DataType{Kind: spec.Row}
	for _, child := range e.children {
		t := column.BytesType
		if child.Name == "typed_value" {
			var err error
			if t, err = typedValueType(child); err != nil {
				return nil, err
			}
		} else if child.Name != "value" && (child.Name != "metadata" || !isTop) {
			return nil, errShredding(child)
		}
		row.Fields = append(row.Fields, spec.Field{Name: child.Name, Type: t})
	}
	return row, nil
}

func typedValueType(e *element) (*spec.DataType, error) {
	if e.isLeaf() {
		if t := shreddedScalar(e); t != nil {
			return t, nil
		}
		return nil, errShredding(e)
	}
	if _, isList := e.LogicalType.Value.(*format.ListType); isList || e.convertedTo(deprecated.List) {
		if len(e.children) != 1 || len(e.children[0].children) != 1 {
			return nil, errShredding(e)
		}
		item, err := shreddedType(e.children[0].children[0], false)
		return &spec.DataType{Kind: spec.Array, Element: item}, err
	}
	object := &spec.DataType{Kind: spec.Row}
	for _, child := range e.children {
		t, err := shreddedType(child, false)
		if err != nil {
			return nil, err
		}
		object.Fields = append(object.Fields, spec.Field{Name: child.Name, Type: t})
	}
	return object, nil
}

// shreddedScalar returns nil for a type that Java does not read in a VARIANT either, such as TIME or UUID.
func shreddedScalar(e *element) *spec.DataType {
	if scale, isDecimal := e.decimalScale(); isDecimal && scale >= 0 && scale <= 38 {
		return &spec.DataType{Kind: spec.Decimal, Precision: 38, Scale: scale}
	}
	switch annotation := e.LogicalType.Value.(type) {
	case *format.StringType:
		return column.StringType
	case *format.DateType:
		return &spec.DataType{Kind: spec.Date}
	case *format.TimestampType:
		if annotation.IsAdjustedToUTC {
			return &spec.DataType{Kind: spec.TimestampLTZ, Precision: 9}
		}
		return &spec.DataType{Kind: spec.Timestamp, Precision: 9}
	case *format.IntType:
		if annotation.IsSigned {
			return column.BigIntType
		}
	case nil:
		if !e.ConvertedType.Valid {
			return unannotatedTypes[e.Type.V]
		}
	}
	return nil
}

var unannotatedTypes = map[format.Type]*spec.DataType{
	format.Boolean: {Kind: spec.Boolean}, format.Int32: column.BigIntType, format.Int64: column.BigIntType,
	format.Int96: {Kind: spec.Timestamp, Precision: 9}, format.Float: {Kind: spec.Float}, format.Double: {Kind: spec.Double},
	format.ByteArray: column.BytesType,
}

func errShredding(e *element) error {
	return unsupported("a shredded VARIANT whose column %s is %s", e, e.describe())
}

func (a *assembler) assembleShredded(n int) (*column.Vector, error) {
	stored, err := a.shredded.assemble(n)
	if err != nil {
		return nil, err
	}
	v, err := shredded.Rebuild(a.typ, stored)
	if err != nil {
		return nil, err
	}
	return v, a.checkVariants(v)
}

// checkVariants refuses here what could not be shown later, where no error can be given.
func (a *assembler) checkVariants(v *column.Vector) (err error) {
	scratch := takeScratch()
	defer returnScratch(scratch)
	for i := range v.Len {
		if v.IsNull(i) {
			continue
		}
		if *scratch, err = variant.AppendJSON((*scratch)[:0], v.Children[0].Bytes(i), v.Children[1].Bytes(i)); err != nil {
			return fmt.Errorf("column %s: %w", a.leaf, err)
		}
	}
	return nil
}
