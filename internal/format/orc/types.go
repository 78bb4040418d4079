package orc

import (
	"errors"
	"fmt"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// kind is Type.Kind of the ORC specification.
type kind int64

const (
	kindBoolean kind = iota
	kindByte
	kindShort
	kindInt
	kindLong
	kindFloat
	kindDouble
	kindString
	kindBinary
	kindTimestamp
	kindList
	kindMap
	kindStruct
	kindUnion
	kindDecimal
	kindDate
	kindVarChar
	kindChar
	kindInstant
)

// kinds gives each kind's name, and the Paimon kind that is stored as it.
var kinds = map[kind]struct {
	name   string
	paimon spec.Kind
}{
	kindBoolean: {"boolean", spec.Boolean}, kindByte: {"tinyint", spec.TinyInt}, kindShort: {"smallint", spec.SmallInt},
	kindInt: {"int", spec.Int}, kindLong: {"bigint", spec.BigInt}, kindFloat: {"float", spec.Float},
	kindDouble: {"double", spec.Double}, kindString: {"string", spec.VarChar}, kindBinary: {"binary", spec.VarBinary},
	kindTimestamp: {"timestamp", spec.Timestamp}, kindList: {"array", spec.Array}, kindMap: {"map", spec.Map},
	kindStruct: {"struct", spec.Row}, kindUnion: {"uniontype", spec.Unknown}, kindDecimal: {"decimal", spec.Decimal},
	kindDate: {"date", spec.Date}, kindVarChar: {"varchar", spec.VarChar}, kindChar: {"char", spec.Char},
	kindInstant: {"timestamp with local time zone", spec.TimestampLTZ},
}

func (k kind) String() string {
	if known, ok := kinds[k]; ok {
		return known.name
	}
	return fmt.Sprintf("type %d", int64(k))
}

// orcType is a node of the file's type tree. Each is a column with streams of its own.
type orcType struct {
	id                       int
	kind                     kind
	length, precision, scale int64
	childIDs                 []uint64
	children                 []*orcType
	names                    []string // of a struct's children
}

func parseType(p *protoParser, message []byte, id int) *orcType {
	t := &orcType{id: id}
	for field := range p.fields(message) {
		switch field.id {
		case 1:
			t.kind = kind(p.count(field))
		case 2:
			t.childIDs = p.repeated(t.childIDs, field)
		case 3:
			t.names = append(t.names, string(field.bytes))
		case 4:
			t.length = p.count(field)
		case 5:
			t.precision = p.count(field)
		case 6:
			t.scale = p.count(field)
		}
		if len(t.names) > maxColumns || len(t.childIDs) > maxColumns {
			p.fail(fmt.Errorf("a type passes the limit of %d columns", maxColumns))
		}
	}
	return t
}

// linkTypes builds the tree. Types must be numbered in preorder, which rules out
// cycles and shared nodes.
func linkTypes(types []*orcType) (*orcType, error) {
	if len(types) == 0 || types[0].kind != kindStruct {
		return nil, errors.New("the schema is not a struct")
	}
	next := uint64(1)
	var link func(t *orcType, depth int) error
	link = func(t *orcType, depth int) error {
		if depth > maxDepth {
			return fmt.Errorf("the schema nests more than %d deep", maxDepth)
		}
		if len(t.childIDs) != t.arity() {
			return fmt.Errorf("column %d, a %s, has %d children", t.id, t.kind, len(t.childIDs))
		}
		for _, id := range t.childIDs {
			if id != next || id >= uint64(len(types)) {
				return fmt.Errorf("column %d has a child out of order", t.id)
			}
			next++
			t.children = append(t.children, types[id])
			if err := link(types[id], depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	return types[0], link(types[0], 0)
}

func (t *orcType) arity() int {
	switch t.kind {
	case kindList:
		return 1
	case kindMap:
		return 2
	case kindStruct:
		return len(t.names)
	case kindUnion:
		return len(t.childIDs)
	default:
		return 0
	}
}

// dataType inverts Paimon's OrcTypeUtil. What Paimon cannot write is spec.Unknown.
func (t *orcType) dataType() *spec.DataType {
	out := &spec.DataType{Kind: kinds[t.kind].paimon}
	switch t.kind {
	case kindString, kindBinary:
		out.Length = spec.MaxLength
	case kindChar, kindVarChar:
		out.Length = int(min(t.length, spec.MaxLength))
	case kindTimestamp, kindInstant:
		out.Precision = 9
	case kindDecimal:
		if t.precision < 1 || t.precision > 38 || t.scale > t.precision {
			return &spec.DataType{}
		}
		out.Precision, out.Scale = int(t.precision), int(t.scale)
	case kindList:
		out.Element = t.children[0].dataType()
	case kindMap:
		out.Key, out.Value = t.children[0].dataType(), t.children[1].dataType()
	case kindStruct:
		for i, child := range t.children {
			out.Fields = append(out.Fields, spec.Field{ID: child.id, Name: t.names[i], Type: child.dataType()})
		}
	}
	return out
}

// readsAs reports whether the stored type can give values of the wanted one.
func (t *orcType) readsAs(wanted *spec.DataType) bool {
	k := wanted.Kind
	switch t.kind {
	case kindByte, kindShort, kindInt, kindLong:
		return k == spec.TinyInt || k == spec.SmallInt || k == spec.Int || k == spec.BigInt || k == spec.Time
	case kindFloat:
		return k == spec.Float || k == spec.Double
	case kindString, kindBinary, kindVarChar, kindChar:
		return column.LayoutOf(wanted) == column.Bytes
	case kindTimestamp, kindInstant:
		return k == spec.Timestamp || k == spec.TimestampLTZ
	case kindList:
		return k == spec.Array || k == spec.Vector
	case kindMap:
		return k == spec.Map || k == spec.Multiset
	case kindStruct:
		return k == spec.Row || k == spec.Variant
	default:
		return k != spec.Unknown && k == kinds[t.kind].paimon
	}
}
