package options

import (
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/paimonfs/paimonfs/spec"
)

// valueTypes has a line "KEY TYPE [NAMES]" for each option of CoreOptions that is
// not free text. A test in integration/tables compares it with Java's.
//
//go:embed types.txt
var valueTypes string

// TypedKeys returns the names of Paimon's options that are not free text.
func TypedKeys() (keys []string) {
	for line := range strings.Lines(valueTypes) {
		keys = append(keys, strings.Fields(line)[0])
	}
	return keys
}

var decimalNumber = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)

// Check fails for a value that Java cannot parse. Java stores such a value, and
// fails only in the job that first needs it.
func (k Key) Check(value string) error {
	for line := range strings.Lines(valueTypes) {
		words := append(strings.Fields(line), "")
		if words[0] != string(k) {
			continue
		}
		if want, ok := parses(words[1], strings.Split(words[2], ","), value); !ok {
			return fmt.Errorf("the option %s must be %s, not %q", k, want, value)
		}
	}
	return nil
}

// parses describes the values of a Java type, and reports whether value is one.
func parses(javaType string, names []string, value string) (want string, ok bool) {
	s := &spec.Schema{Options: map[string]string{"": value}}
	switch javaType {
	case "Boolean":
		return "true or false", strings.EqualFold(value, "true") || strings.EqualFold(value, "false")
	case "Integer":
		_, err := strconv.ParseInt(value, 10, 32)
		return "a whole number of 32 bits", err == nil
	case "Long":
		_, err := strconv.ParseInt(value, 10, 64)
		return "a whole number", err == nil
	case "Float", "Double":
		return "a number", decimalNumber.MatchString(value)
	case "Duration":
		_, err := Duration{}.Of(s)
		return "a duration such as 1 h", err == nil
	case "MemorySize":
		_, err := Size{}.Of(s)
		return "a size such as 256 mb", err == nil && strings.TrimSpace(value) != ""
	default:
		return "one of " + strings.Join(names, ", "), slices.Contains(names, strings.ToLower(value))
	}
}
