package options

import (
	"math"
	"strings"

	"github.com/paimonfs/paimonfs/spec"
)

const (
	columnPrefix  = "fields."
	sequenceGroup = "sequence-group"
)

// DefaultAggregateFunction is for the columns that have no function of their own.
const DefaultAggregateFunction Key = columnPrefix + "default-aggregate-function"

// Column is the name of a column, whose methods give its options "fields.NAME.*".
type Column string

func (c Column) key(setting string) Key { return Key(columnPrefix + string(c) + "." + setting) }

// MapLayout is how a MAP is stored.
func (c Column) MapLayout() Enum { return enum(c.key("map.storage-layout"), "default") }

// AggregateFunction defaults to the table's DefaultAggregateFunction.
func (c Column) AggregateFunction(s *spec.Schema) Text {
	return Text{c.key("aggregate-function"), DefaultAggregateFunction.Raw(s)}
}

// IgnoreRetract makes the aggregate function skip retractions.
func (c Column) IgnoreRetract() Flag { return Flag{Key: c.key("ignore-retract")} }

// Distinct makes listagg and collect drop repeated values.
func (c Column) Distinct() Flag { return Flag{Key: c.key("distinct")} }

// ListAggDelimiter is what listagg puts between values.
func (c Column) ListAggDelimiter() Text { return Text{c.key("list-agg-delimiter"), ","} }

// TimeField is the member that dates a map's value. It defaults to the last one.
func (c Column) TimeField(lastMember string) Text { return Text{c.key("ts-field"), lastMember} }

// NestedKey is the members that identify a row of a nested table.
func (c Column) NestedKey() List { return List{c.key("nested-key")} }

// NestedSequence is the members that order the versions of a nested row.
func (c Column) NestedSequence() List { return List{c.key("nested-sequence-field")} }

// NestedNullKeys is what becomes of a nested row whose key is NULL.
func (c Column) NestedNullKeys() Enum {
	return enum(c.key("nested-key-null-strategy"), "merge", "ignore", "error")
}

// CountLimit is the most rows that a nested table keeps.
func (c Column) CountLimit() Int { return Int{c.key("count-limit"), math.MaxInt32} }

// ColumnsOf returns the columns that an option's key is about, as Java's
// SchemaValidation finds them: up to the first dot, and not trimmed. ordersGroup
// says that the option is their sequence group.
func ColumnsOf(key string) (names []string, ordersGroup bool) {
	rest, ok := strings.CutPrefix(key, columnPrefix)
	if !ok || Key(key) == DefaultAggregateFunction {
		return nil, false
	}
	list, setting, _ := strings.Cut(rest, ".")
	return strings.Split(list, ","), setting == sequenceGroup
}

// SequenceGroup takes apart the key "fields.SEQUENCE.sequence-group", whose value
// lists the columns that the sequence columns order. ok is false for any other key.
func SequenceGroup(key string) (sequence []string, ordered List, ok bool) {
	names, isColumn := strings.CutPrefix(key, columnPrefix)
	names, isGroup := strings.CutSuffix(names, "."+sequenceGroup)
	return splitNames(names), List{Key(key)}, isColumn && isGroup
}
