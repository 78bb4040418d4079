// Package thriftvalue holds Thrift structs with no generated code. Every field
// is kept, so what is read from a newer server can be changed and sent back whole.
package thriftvalue

import (
	"maps"
	"slices"

	"github.com/apache/thrift/lib/go/thrift"
)

// Struct maps field ids to values: bool, int8, int16, int32, int64, float64, string,
// Struct, List or Map. Its getters give zero for a field that is missing or of another type.
type Struct map[int16]any

// List is a list or a set.
type List struct {
	Of    thrift.TType
	IsSet bool
	Items []any
}

// Map is a map whose keys may be of any type.
type Map struct {
	From, To thrift.TType
	Pairs    [][2]any
}

// Get returns a field that is a T.
func Get[T any](s Struct, id int16) T {
	value, _ := s[id].(T)
	return value
}

// Items returns the items of a list of T.
func Items[T any](s Struct, id int16) (items []T) {
	for _, item := range Get[List](s, id).Items {
		if item, ok := item.(T); ok {
			items = append(items, item)
		}
	}
	return items
}

// Text returns a string.
func (s Struct) Text(id int16) string { return Get[string](s, id) }

// Struct returns a struct, which is shared.
func (s Struct) Struct(id int16) Struct { return Get[Struct](s, id) }

// Properties returns a copy of a map<string, string>. It is never nil.
func (s Struct) Properties(id int16) map[string]string {
	properties := map[string]string{}
	for _, pair := range Get[Map](s, id).Pairs {
		key, _ := pair[0].(string)
		properties[key], _ = pair[1].(string)
	}
	return properties
}

// ListOf makes a list.
func ListOf[T string | int32 | Struct](items ...T) List {
	var zero T
	list := List{Of: typeOf(zero)}
	for _, item := range items {
		list.Items = append(list.Items, item)
	}
	return list
}

// Properties makes a map<string, string>.
func Properties(properties map[string]string) Map {
	m := Map{From: thrift.STRING, To: thrift.STRING}
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		m.Pairs = append(m.Pairs, [2]any{key, properties[key]})
	}
	return m
}
