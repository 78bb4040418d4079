package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Schema is one version of a table's columns, keys and options: the content of
// a schema/schema-<id> file.
type Schema struct {
	Version        int               `json:"version"`
	ID             int64             `json:"id"`
	Fields         []Field           `json:"fields"`
	HighestFieldID int               `json:"highestFieldId"`
	PartitionKeys  []string          `json:"partitionKeys"`
	PrimaryKeys    []string          `json:"primaryKeys"`
	Options        map[string]string `json:"options"`
	Comment        string            `json:"comment,omitempty"`
	TimeMillis     int64             `json:"timeMillis"`
}

// ParseSchema reads a schema file. Its keys and options are never nil.
func ParseSchema(data []byte) (*Schema, error) {
	in := struct {
		Schema
		Options map[string]json.RawMessage `json:"options"`
	}{Schema: Schema{Version: 1, ID: -1}}
	if err := json.Unmarshal(data, &in); err != nil {
		return nil, err
	}
	s := &in.Schema
	if s.ID < 0 {
		return nil, errors.New("the schema has no id")
	}
	s.Options = make(map[string]string, len(in.Options))
	for key, raw := range in.Options {
		// pypaimon writes numbers and booleans as it was given them, and Java reads them as text.
		value := string(raw)
		if raw[0] == '{' || raw[0] == '[' || raw[0] == '"' && json.Unmarshal(raw, &value) != nil {
			return nil, fmt.Errorf("the option %q is not text", key)
		}
		if raw[0] != 'n' {
			s.Options[key] = value
		}
	}
	s.PartitionKeys = append([]string{}, s.PartitionKeys...)
	s.PrimaryKeys = append([]string{}, s.PrimaryKeys...)
	if err := s.Validate(); err != nil {
		return nil, err
	}
	if err := checkIDs(&DataType{Kind: Row, Fields: s.Fields}); err != nil {
		return nil, err
	}
	return s, nil
}

// checkIDs makes sure that an id finds one field of a row, since that is how old files are read.
func checkIDs(t *DataType) error {
	if t == nil {
		return nil
	}
	ids := make(map[int]bool, len(t.Fields))
	for _, f := range t.Fields {
		if ids[f.ID] {
			return fmt.Errorf("field %q has the id %d of another field", f.Name, f.ID)
		}
		ids[f.ID] = true
		if err := checkIDs(f.Type); err != nil {
			return err
		}
	}
	return errors.Join(checkIDs(t.Element), checkIDs(t.Key), checkIDs(t.Value))
}

// Validate checks that the columns are distinct and typed, and that the keys name columns.
func (s *Schema) Validate() error {
	if s.Fields == nil {
		return errors.New("the schema has no fields")
	}
	names := make(map[string]bool, len(s.Fields))
	for _, f := range s.Fields {
		if f.Type == nil {
			return fmt.Errorf("column %q has no type", f.Name)
		}
		if names[f.Name] {
			return fmt.Errorf("column %q appears twice", f.Name)
		}
		names[f.Name] = true
	}
	for _, key := range slices.Concat(s.PartitionKeys, s.PrimaryKeys) {
		if !names[key] {
			return fmt.Errorf("key %q names no column", key)
		}
	}
	return nil
}

// Field finds a column by name.
func (s *Schema) Field(name string) (Field, bool) {
	i := slices.IndexFunc(s.Fields, func(f Field) bool { return f.Name == name })
	if i < 0 {
		return Field{}, false
	}
	return s.Fields[i], true
}

// PartitionFields returns the partition columns, in key order.
func (s *Schema) PartitionFields() []Field {
	fields := make([]Field, len(s.PartitionKeys))
	for i, key := range s.PartitionKeys {
		fields[i], _ = s.Field(key)
	}
	return fields
}

// Option returns a table option, or fallback if it is unset. It knows the
// defaults that older schema versions imply (Paimon's SchemaSerializer).
func (s *Schema) Option(key, fallback string) string {
	if value, set := s.Options[key]; set {
		return value
	}
	switch {
	case key == "bucket" && s.Version <= 1:
		return "1"
	case key == "file.format" && s.Version <= 2:
		return "orc"
	}
	return fallback
}

// Enabled reports whether an option that is off by default is set to true.
func (s *Schema) Enabled(key string) bool {
	return strings.EqualFold(strings.TrimSpace(s.Options[key]), "true")
}
