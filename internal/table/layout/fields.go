package layout

import (
	"math"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/spec"
)

const (
	// RowID is the name of RowIDField.
	RowID = "_ROW_ID"
	// FirstSystemFieldID is above the id of every field of a table.
	FirstSystemFieldID = math.MaxInt32 / 2

	keyPrefix = "_KEY_"
)

// The columns that Paimon adds to data files, as in Java's SpecialFields.
var (
	SequenceField = spec.Field{ID: math.MaxInt32 - 1, Name: "_SEQUENCE_NUMBER", Type: &spec.DataType{Kind: spec.BigInt, NotNull: true}}
	KindField     = spec.Field{ID: math.MaxInt32 - 2, Name: "_VALUE_KIND", Type: &spec.DataType{Kind: spec.TinyInt, NotNull: true}}
	RowIDField    = spec.Field{ID: math.MaxInt32 - 5, Name: RowID, Type: &spec.DataType{Kind: spec.BigInt}}
)

// The values of KindField, as in Java's RowKind.
const (
	Insert = iota
	UpdateBefore
	UpdateAfter
	Delete
)

// KeyField returns the copy of a primary key column that leads a data file.
func KeyField(f spec.Field) spec.Field {
	return spec.Field{ID: FirstSystemFieldID + f.ID, Name: keyPrefix + f.Name, Type: f.Type}
}

// IsSystemField reports whether f is one of the columns that Paimon adds, other
// than a KeyField.
func IsSystemField(f spec.Field) bool { return f.ID >= RowIDField.ID }

// IsReservedName reports whether a table may not have a column of this name.
func IsReservedName(name string) bool {
	return strings.HasPrefix(name, keyPrefix) ||
		slices.Contains([]string{SequenceField.Name, KindField.Name, RowID, "_LEVEL", "rowkind"}, name)
}

// Retracts reports whether a value of KindField takes a row away.
func Retracts(kind int64) bool { return kind == UpdateBefore || kind == Delete }
