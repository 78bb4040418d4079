// Package options names the table options that paimonfs reads, each with the key,
// default and type of Paimon's CoreOptions. What a value implies is for its reader
// to say. Options of a catalog or a store are not here.
package options

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/paimonfs/paimonfs/spec"
)

// Key is the name of an option. Each kind of option embeds one, and prints as it.
type Key string

func (k Key) String() string { return string(k) }

// IsSet reports whether the table has the option, even with an empty value.
func (k Key) IsSet(s *spec.Schema) bool {
	_, set := s.Options[string(k)]
	return set
}

// Raw returns the value as it is written, or "" if there is none.
func (k Key) Raw(s *spec.Schema) string { return s.Options[string(k)] }

// Trimmed is Raw without the space around it.
func (k Key) Trimmed(s *spec.Schema) string { return strings.TrimSpace(k.Raw(s)) }

// Set gives a new schema the option.
func (k Key) Set(s *spec.Schema, value string) { s.Options[string(k)] = value }

// Flag is an option that is true or false, in any case.
type Flag struct {
	Key
	Default bool
}

// Of returns the value. One that is not Valid counts as the default.
func (f Flag) Of(s *spec.Schema) bool {
	if strings.EqualFold(f.Trimmed(s), strconv.FormatBool(!f.Default)) {
		return !f.Default
	}
	return f.Default
}

// Valid reports whether the option is unset, true or false.
func (f Flag) Valid(s *spec.Schema) bool {
	return !f.IsSet(s) || strings.EqualFold(f.Trimmed(s), "true") || strings.EqualFold(f.Trimmed(s), "false")
}

// Enum is an option whose value is one of some names, in any case.
type Enum struct {
	Key
	Values []string // in lower case, the default first

	keepSpace bool // space around a name makes it another name
}

// Of returns the value in lower case. It may not be Valid.
func (e Enum) Of(s *spec.Schema) string {
	value := strings.ToLower(s.Option(string(e.Key), e.Values[0]))
	if e.keepSpace {
		return value
	}
	return strings.TrimSpace(value)
}

// Valid reports whether the value is one of Values.
func (e Enum) Valid(s *spec.Schema) bool { return slices.Contains(e.Values, e.Of(s)) }

// IsDefault reports whether the option is unset, or set to its default.
func (e Enum) IsDefault(s *spec.Schema) bool { return e.Of(s) == e.Values[0] }

// Text is an option whose value counts as it is written.
type Text struct {
	Key
	Default string
}

// Of returns the value. An empty one is not the default.
func (t Text) Of(s *spec.Schema) string { return s.Option(string(t.Key), t.Default) }

// List is an option that holds names with commas between them.
type List struct{ Key }

// Of returns the names, trimmed and without the blank ones.
func (l List) Of(s *spec.Schema) []string { return splitNames(l.Raw(s)) }

func splitNames(text string) (names []string) {
	for name := range strings.SplitSeq(text, ",") {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// Int is an option whose value is a whole number.
type Int struct {
	Key
	Default int64
}

// Of returns the value, or an error that names the option.
func (i Int) Of(s *spec.Schema) (int64, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(s.Option(string(i.Key), strconv.FormatInt(i.Default, 10))), 10, 64)
	if err != nil {
		return n, fmt.Errorf("the table's option %s=%s is not a number", i, i.Raw(s))
	}
	return n, nil
}

// Size is an option whose value is Paimon's MemorySize, such as "256 mb".
type Size struct {
	Key
	Default int64 // in bytes
}

var unitShifts = map[string]int{
	"": 0, "b": 0, "bytes": 0,
	"k": 10, "kb": 10, "kibibytes": 10,
	"m": 20, "mb": 20, "mebibytes": 20,
	"g": 30, "gb": 30, "gibibytes": 30,
	"t": 40, "tb": 40, "tebibytes": 40,
}

// Of returns the value in bytes and at least 1, or an error that names the option.
// A blank value is the default.
func (z Size) Of(s *spec.Schema) (int64, error) {
	text := strings.ToLower(z.Trimmed(s))
	if text == "" {
		return z.Default, nil
	}
	unit := strings.TrimLeft(text, "0123456789")
	size, err := strconv.ParseInt(text[:len(text)-len(unit)], 10, 64)
	shift, known := unitShifts[strings.TrimSpace(unit)]
	if err != nil || !known || size > math.MaxInt64>>shift {
		return 0, fmt.Errorf("the table's option %s=%s is not a size, such as 256 mb", z, z.Raw(s))
	}
	return max(size<<shift, 1), nil
}
