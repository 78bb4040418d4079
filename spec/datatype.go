// Package spec holds Paimon's JSON documents as Go values: data types, schemas,
// snapshots and predicates. Values are shared through caches, so treat every
// one that you did not build as read-only.
package spec

import (
	"fmt"
	"strings"
)

// Kind is the root of a data type, without its parameters.
type Kind uint8

// The kinds of Paimon's DataTypeRoot. STRING is a VarChar and BYTES a VarBinary
// of length MaxLength.
const (
	// Unknown is a type that this package cannot interpret. Its schema still
	// parses, so that the table's metadata stays readable.
	Unknown Kind = iota
	Boolean
	TinyInt
	SmallInt
	Int
	BigInt
	Float
	Double
	Decimal
	Char
	VarChar
	Binary
	VarBinary
	Date
	Time
	Timestamp
	TimestampLTZ
	Variant
	Blob
	Array
	Vector
	Multiset
	Map
	Row
)

// MaxLength is the Length of STRING and BYTES.
const MaxLength = 1<<31 - 1

var kindNames = [...]string{
	Unknown: "UNKNOWN", Boolean: "BOOLEAN", TinyInt: "TINYINT", SmallInt: "SMALLINT", Int: "INT", BigInt: "BIGINT",
	Float: "FLOAT", Double: "DOUBLE", Decimal: "DECIMAL", Char: "CHAR", VarChar: "VARCHAR", Binary: "BINARY",
	VarBinary: "VARBINARY", Date: "DATE", Time: "TIME", Timestamp: "TIMESTAMP",
	TimestampLTZ: "TIMESTAMP WITH LOCAL TIME ZONE", Variant: "VARIANT", Blob: "BLOB", Array: "ARRAY",
	Vector: "VECTOR", Multiset: "MULTISET", Map: "MAP", Row: "ROW",
}

func (k Kind) String() string {
	if int(k) >= len(kindNames) {
		return kindNames[Unknown]
	}
	return kindNames[k]
}

// DataType is the type of a column, or of a part of one.
type DataType struct {
	Kind      Kind
	NotNull   bool
	Length    int       // Char, VarChar, Binary, VarBinary, Vector
	Precision int       // Decimal: digits in all. Time, Timestamp, TimestampLTZ: digits of the fraction
	Scale     int       // Decimal
	Element   *DataType // Array, Vector, Multiset
	Key       *DataType // Map
	Value     *DataType // Map
	Fields    []Field   // Row

	unknownJSON string // how the schema spelled an Unknown type
}

// Field is a column, or a member of a ROW. Its ID survives renames.
type Field struct {
	ID           int       `json:"id"`
	Name         string    `json:"name"`
	Type         *DataType `json:"type"`
	Description  string    `json:"description,omitempty"`
	DefaultValue *string   `json:"defaultValue,omitempty"`
}

// String gives the type in Paimon's SQL spelling.
func (t *DataType) String() string {
	if t.Kind == Unknown {
		return strings.Trim(t.unknownJSON, `"`)
	}
	return t.withNullability(t.nullableString())
}

func (t *DataType) withNullability(text string) string {
	if t.NotNull {
		return text + " NOT NULL"
	}
	return text
}

func (t *DataType) nullableString() string {
	switch {
	case t.Kind == VarChar && t.Length == MaxLength:
		return "STRING"
	case t.Kind == VarBinary && t.Length == MaxLength:
		return "BYTES"
	}
	switch t.Kind {
	case Char, VarChar, Binary, VarBinary:
		return fmt.Sprintf("%s(%d)", t.Kind, t.Length)
	case Decimal:
		return fmt.Sprintf("DECIMAL(%d, %d)", t.Precision, t.Scale)
	case Time, Timestamp:
		return fmt.Sprintf("%s(%d)", t.Kind, t.Precision)
	case TimestampLTZ:
		return fmt.Sprintf("TIMESTAMP(%d) WITH LOCAL TIME ZONE", t.Precision)
	case Array, Multiset:
		return fmt.Sprintf("%s<%s>", t.Kind, t.Element)
	case Vector:
		return fmt.Sprintf("VECTOR<%s, %d>", t.Element, t.Length)
	case Map:
		return fmt.Sprintf("MAP<%s, %s>", t.Key, t.Value)
	case Row:
		members := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			members[i] = fmt.Sprintf("`%s` %s", f.Name, f.Type)
		}
		return "ROW<" + strings.Join(members, ", ") + ">"
	default:
		return t.Kind.String()
	}
}
