// Package columns reads column definitions as SQL writes them, such as "tags ARRAY<STRING>".
package columns

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/paimonfs/paimonfs/spec"
)

// maxDepth is below that of a schema file's types.
const maxDepth = 32

var (
	// definition is a name, which has backquotes if it needs them, and a type.
	definition = regexp.MustCompile("(?s)^\\s*(?:`((?:[^`]|``)+)`\\s*|([^\\s`,<>()'\"]+)\\s+)(\\S.*)$")
	composite  = regexp.MustCompile(`(?is)^\s*(ARRAY|MULTISET|MAP|ROW)\s*<(.*)>\s*(NOT\s+NULL|NULL)?\s*$`)
)

// Parse reads one or more definitions with commas between them. The fields have no ids.
func Parse(text string) ([]spec.Field, error) { return parseFields(text, 0) }

func parseFields(text string, depth int) (fields []spec.Field, err error) {
	for _, part := range split(text) {
		match := definition.FindStringSubmatch(part)
		if match == nil {
			return nil, fmt.Errorf("%q is not a name and a type, such as 'label STRING'; put a name with spaces in backquotes", strings.TrimSpace(part))
		}
		f := spec.Field{Name: strings.ReplaceAll(match[1], "``", "`") + match[2]}
		if f.Type, err = parseType(match[3], depth); err != nil {
			return nil, err
		}
		fields = append(fields, f)
	}
	return fields, nil
}

func parseType(text string, depth int) (t *spec.DataType, err error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("a type nests more than %d deep", maxDepth)
	}
	match := composite.FindStringSubmatch(text)
	if match == nil {
		return parseSimple(strings.TrimSpace(text))
	}
	t = &spec.DataType{NotNull: len(match[3]) > len("NULL")}
	switch keyword, parts := strings.ToUpper(match[1]), split(match[2]); {
	case keyword == "ROW":
		t.Kind = spec.Row
		t.Fields, err = parseFields(match[2], depth+1)
	case keyword == "MAP" && len(parts) == 2:
		t.Kind = spec.Map
		if t.Key, err = parseType(parts[0], depth+1); err == nil {
			t.Value, err = parseType(parts[1], depth+1)
		}
	case keyword == "MAP":
		err = errors.New("a MAP has two types, as in MAP<STRING, INT>")
	default:
		t.Kind = map[string]spec.Kind{"ARRAY": spec.Array, "MULTISET": spec.Multiset}[keyword]
		t.Element, err = parseType(match[2], depth+1)
	}
	return t, err
}

func parseSimple(text string) (*spec.DataType, error) {
	t, err := spec.ParseType(text)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w; the usual ones are STRING, INT, BIGINT, DOUBLE, DECIMAL(10, 2), BOOLEAN, DATE, TIMESTAMP, BYTES, ARRAY<T> and MAP<K, V>", err)
	case t.Kind == spec.VarChar && t.Length == 1 && !strings.Contains(text, "("):
		return nil, errors.New("VARCHAR with no length holds one character; use STRING")
	case t.Kind == spec.VarBinary && t.Length == 1 && !strings.Contains(text, "("):
		return nil, errors.New("VARBINARY with no length holds one byte; use BYTES")
	}
	return t, nil
}

// split cuts at the commas that are outside brackets and backquotes.
func split(text string) (parts []string) {
	depth, start, quoted := 0, 0, false
	for i, c := range text {
		switch {
		case c == '`':
			quoted = !quoted
		case quoted:
		case c == '<' || c == '(':
			depth++
		case c == '>' || c == ')':
			depth--
		case c == ',' && depth == 0:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}
