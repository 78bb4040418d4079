// Package shredded puts together VARIANT values that were stored as typed columns.
package shredded

import (
	"errors"
	"fmt"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/variant"
	"github.com/paimonfs/paimonfs/spec"
)

// Rebuild returns the VARIANTs of type t that a shredded column holds, as Java's
// ShreddingUtils.rebuild does. The column is a ROW of metadata, value and typed_value.
// typed_value is a scalar, an ARRAY, or a ROW with a field for each key; the elements
// and those fields are ROWs of value and typed_value, or of one of them. Integers are
// BIGINT, and decimals have precision 38.
func Rebuild(t *spec.DataType, stored *column.Vector) (*column.Vector, error) {
	out, top, metadata := column.New(t, stored.Len), newShredding(stored), child(stored, "metadata")
	var b builder
	for i := range stored.Len {
		if stored.IsNull(i) {
			out.AppendNull()
			continue
		}
		b.metadata = metadata.Bytes(i)
		if err := b.add(top, i); err != nil {
			return nil, err
		}
		value, keys := b.Finish()
		out.Children[0].AppendBytes(value)
		out.Children[1].AppendBytes(keys)
		out.AppendNested()
	}
	return out, nil
}

// shredding is the vectors of one position within the values. value or typed may be nil.
type shredding struct {
	value, typed *column.Vector
	children     []*shredding // of an object's keys, or of an array's elements
}

func newShredding(row *column.Vector) *shredding {
	s := &shredding{value: child(row, "value"), typed: child(row, "typed_value")}
	if s.typed != nil {
		for _, v := range s.typed.Children {
			s.children = append(s.children, newShredding(v))
		}
	}
	return s
}

func child(row *column.Vector, name string) *column.Vector {
	if i := slices.IndexFunc(row.Type.Fields, func(f spec.Field) bool { return f.Name == name }); i >= 0 {
		return row.Children[i]
	}
	return nil
}

func has(v *column.Vector, i int) bool { return v != nil && !v.IsNull(i) }

type builder struct {
	variant.Builder
	metadata []byte // as stored; it need not have the keys that were shredded
}

func (b *builder) add(s *shredding, i int) error {
	switch {
	case !has(s.typed, i) && !has(s.value, i):
		return errors.New("shredded VARIANT has neither a value nor a typed_value")
	case !has(s.typed, i):
		return b.AddEncoded(s.value.Bytes(i), b.metadata)
	case s.typed.Layout == column.Struct:
		return b.addObject(s, i)
	case s.typed.Layout != column.List:
		return b.addScalar(s.typed, i)
	}
	array := b.Begin()
	for element := s.typed.Offsets[i]; element < s.typed.Offsets[i+1]; element++ {
		b.Next(&array, "")
		if err := b.add(s.children[0], element); err != nil {
			return err
		}
	}
	return b.EndArray(&array)
}

// addObject joins the shredded keys that are present with the others, which are in value.
func (b *builder) addObject(s *shredding, i int) error {
	object := b.Begin()
	for c, field := range s.children {
		if has(field.typed, i) || has(field.value, i) {
			b.Next(&object, s.typed.Type.Fields[c].Name)
			if err := b.add(field, i); err != nil {
				return err
			}
		}
	}
	if has(s.value, i) {
		if err := b.AddMembers(&object, s.value.Bytes(i), b.metadata); err != nil {
			return err
		}
	}
	return b.EndObject(&object)
}

func (b *builder) addScalar(v *column.Vector, i int) error {
	switch kind := v.Type.Kind; {
	case kind == spec.Boolean:
		b.AddBool(v.Ints[i] != 0)
	case kind == spec.BigInt:
		b.AddInt(v.Ints[i])
	case kind == spec.Float:
		b.AddFloat(float32(v.Floats[i]))
	case kind == spec.Double:
		b.AddDouble(v.Floats[i])
	case v.Layout == column.Wide:
		b.AddDecimal(v.Highs[i], uint64(v.Ints[i]), v.Type.Scale)
	case kind == spec.Date:
		b.AddDate(v.Ints[i])
	case kind == spec.Timestamp:
		b.AddTimestamp(v.Ints[i]*1e3 + int64(v.Nanos[i])/1e3)
	case kind == spec.TimestampLTZ:
		b.AddInstant(v.Ints[i]*1e3 + int64(v.Nanos[i])/1e3)
	case kind == spec.VarChar:
		b.AddString(v.Bytes(i))
	case kind == spec.VarBinary:
		b.AddBinary(v.Bytes(i))
	default:
		return fmt.Errorf("shredded VARIANT has a typed_value of %s, which is not supported", v.Type)
	}
	return nil
}
