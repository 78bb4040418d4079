package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/internal/app/settings"
	"github.com/paimonfs/paimonfs/internal/base/mask"
	"github.com/paimonfs/paimonfs/spec"
)

// The keys of a schema.json, and of each of its fields.
var (
	schemaKeys = []string{"fields", "partitionKeys", "primaryKeys", "options", "comment", "version", "id", "highestFieldId", "timeMillis"}
	fieldKeys  = []string{"name", "type", "description", "defaultValue", "id"}
)

// readSchema reads a schema.json, of which only the fields are required.
func readSchema(path string) (*spec.Schema, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	var (
		keys  map[string]json.RawMessage
		loose struct {
			Fields []map[string]json.RawMessage `json:"fields"`
		}
		in struct {
			spec.Schema
			Options map[string]json.RawMessage `json:"options"`
		}
	)
	for _, into := range []any{&keys, &loose, &in} {
		if err := json.Unmarshal(data, into); err != nil {
			return nil, explainJSON(data, err)
		}
	}
	if err := checkKeys(keys, schemaKeys); err != nil {
		return nil, err
	}
	for i, field := range loose.Fields {
		if err := checkKeys(field, fieldKeys); err != nil {
			return nil, fmt.Errorf("field %d: %w", i+1, err)
		}
	}
	schema := &in.Schema
	schema.Options = make(map[string]string, len(in.Options))
	for key, raw := range in.Options {
		value := string(raw) // a number or a boolean stands as it is written
		if raw[0] == '{' || raw[0] == '[' || raw[0] == '"' && json.Unmarshal(raw, &value) != nil {
			return nil, fmt.Errorf("the option %q must be text, a number or a boolean", key)
		}
		// A schema.json from a catalog says where that table is, which is not where this one will be.
		if key != "path" && string(raw) != "null" {
			schema.Options[key] = value
		}
	}
	return schema, schema.Validate()
}

// printSchema writes a schema in the form that readSchema takes, with a line for each column.
func printSchema(out io.Writer, schema *spec.Schema) error {
	text := func(value any) string {
		var line strings.Builder
		encoder := json.NewEncoder(&line)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(value) // a schema's parts always have a JSON form
		return strings.TrimSpace(line.String())
	}
	var fields []string
	for _, f := range schema.Fields {
		fields = append(fields, text(f))
	}
	_, err := fmt.Fprintf(out, "{\n  \"fields\": [\n    %s\n  ],\n  \"partitionKeys\": %s,\n  \"primaryKeys\": %s,\n  \"options\": %s\n}\n",
		strings.Join(fields, ",\n    "), text(schema.PartitionKeys), text(schema.PrimaryKeys), text(mask.Options(schema.Options)))
	return err
}

// checkKeys refuses a key that would be ignored, and so make another table than was meant.
func checkKeys(object map[string]json.RawMessage, known []string) error {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if slices.Contains(known, key) {
			continue
		}
		if closest := settings.Closest(key, known); closest != "" {
			return fmt.Errorf("the key %q is not known; did you mean %q?", key, closest)
		}
		return fmt.Errorf("the key %q is not known; the keys are %s", key, strings.Join(known, ", "))
	}
	return nil
}

// explainJSON adds the line to an error that has a place in data.
func explainJSON(data []byte, err error) error {
	line := func(offset int64) int { // which is just past the fault
		return 1 + bytes.Count(data[:min(max(offset-1, 0), int64(len(data)))], []byte("\n"))
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: %w", line(syntax.Offset), err)
	}
	// A column's type is decoded apart, so offsets in it are not the file's.
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && !strings.Contains(wrong.Field, "fields.type") {
		what := "the schema"
		if wrong.Field != "" {
			what = strings.TrimPrefix(wrong.Field, "Schema.")
		}
		return fmt.Errorf("line %d: %s cannot take a JSON %s here", line(wrong.Offset), what, wrong.Value)
	}
	return err
}
