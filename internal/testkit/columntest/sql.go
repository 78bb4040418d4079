package columntest

import (
	"strconv"
	"strings"

	"github.com/paimonfs/paimonfs/spec"
)

// SQLFields parses columns such as "id INT NOT NULL, tags MAP<STRING, ARRAY<INT>>".
func SQLFields(columns string) (fields []spec.Field) {
	for i, text := range splitOutermost(columns) {
		name, typeText, _ := strings.Cut(text, " ")
		fields = append(fields, spec.Field{ID: i, Name: name, Type: SQLType(typeText)})
	}
	return fields
}

// SQLType parses a type such as "ARRAY<ROW<x INT>> NOT NULL" or "VECTOR<FLOAT, 3>".
func SQLType(text string) (t *spec.DataType) {
	kind, inner, isNested := strings.Cut(text, "<")
	if !isNested {
		return Type(text)
	}
	inner = inner[:strings.LastIndexByte(inner, '>')]
	switch parts := splitOutermost(inner); kind {
	case "ARRAY":
		t = Array(SQLType(inner))
	case "MULTISET":
		t = &spec.DataType{Kind: spec.Multiset, Element: SQLType(inner)}
	case "VECTOR":
		length, _ := strconv.Atoi(parts[1])
		t = &spec.DataType{Kind: spec.Vector, Element: SQLType(parts[0]), Length: length}
	case "MAP":
		t = Map(SQLType(parts[0]), SQLType(parts[1]))
	default:
		t = Row(SQLFields(inner)...)
	}
	t.NotNull = strings.HasSuffix(text, "NOT NULL")
	return t
}

// splitOutermost splits at the commas that no brackets enclose.
func splitOutermost(text string) (parts []string) {
	depth, start := 0, 0
	for i, c := range text + "," {
		switch {
		case c == '<' || c == '(':
			depth++
		case c == '>' || c == ')':
			depth--
		case c == ',' && depth == 0:
			parts, start = append(parts, strings.TrimSpace(text[start:i])), i+1
		}
	}
	return parts
}
