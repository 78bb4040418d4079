package tablemeta

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

const (
	// schemaVersion is TableSchema.CURRENT_VERSION.
	schemaVersion      = 3
	tableDefaultPrefix = "table-default."
)

// NewSchema returns what a table that is created with the given columns, keys
// and options starts with: a copy with the catalog's table-default options, NOT
// NULL primary keys, and field ids if the given ones are all zero. It fails with
// catalog.ErrInvalid for a schema that Java would refuse.
func NewSchema(given *spec.Schema, catalogOptions map[string]string) (*spec.Schema, error) {
	schema, err := newSchema(given, catalogOptions)
	if err != nil {
		return nil, fmt.Errorf("the schema %w: %w", catalog.ErrInvalid, err)
	}
	return schema, nil
}

func newSchema(given *spec.Schema, catalogOptions map[string]string) (*spec.Schema, error) {
	if given == nil || len(given.Fields) == 0 {
		return nil, errors.New("it has no columns")
	}
	// Through JSON, the copy is deep and is known to be readable.
	draft := *given
	draft.Version, draft.ID, draft.TimeMillis = schemaVersion, 0, time.Now().UnixMilli()
	data, err := json.Marshal(&draft)
	if err != nil {
		return nil, err
	}
	s := &spec.Schema{}
	if err := json.Unmarshal(data, s); err != nil {
		return nil, err
	}
	if err := s.Validate(); err != nil {
		return nil, err
	}
	// Java cannot read null for these.
	s.PartitionKeys, s.PrimaryKeys = append([]string{}, s.PartitionKeys...), append([]string{}, s.PrimaryKeys...)
	if s.Options == nil {
		s.Options = map[string]string{}
	}
	for key, value := range catalogOptions {
		if key, ok := strings.CutPrefix(key, tableDefaultPrefix); ok {
			if _, set := s.Options[key]; !set {
				s.Options[key] = value
			}
		}
	}
	if err := errors.Join(moveKeys(s, options.PrimaryKey, &s.PrimaryKeys), moveKeys(s, options.Partition, &s.PartitionKeys)); err != nil {
		return nil, err
	}
	for _, f := range s.Fields {
		if slices.Contains(s.PrimaryKeys, f.Name) {
			f.Type.NotNull = !options.NullablePrimaryKey.Of(s)
		}
	}
	if err := numberFields(s); err != nil {
		return nil, err
	}
	return s, validate(s)
}

// moveKeys takes keys that are given as an option.
func moveKeys(s *spec.Schema, option options.List, keys *[]string) error {
	if !option.IsSet(s) {
		return nil
	}
	if len(*keys) > 0 {
		return fmt.Errorf("keys are given both in the schema and by the option %s", option)
	}
	*keys = append(*keys, option.Of(s)...)
	delete(s.Options, option.String())
	return nil
}

// typesIn returns t and all its parts, parents first.
func typesIn(t *spec.DataType) []*spec.DataType {
	if t == nil {
		return nil
	}
	types := slices.Concat([]*spec.DataType{t}, typesIn(t.Element), typesIn(t.Key), typesIn(t.Value))
	for _, f := range t.Fields {
		types = append(types, typesIn(f.Type)...)
	}
	return types
}

func rowType(s *spec.Schema) *spec.DataType { return &spec.DataType{Kind: spec.Row, Fields: s.Fields} }

// fieldsIn returns the fields of a ROW, and then those of its parts.
func fieldsIn(row *spec.DataType) (fields []*spec.Field) {
	for _, t := range typesIn(row) {
		for i := range t.Fields {
			fields = append(fields, &t.Fields[i])
		}
	}
	return fields
}

func numberFields(s *spec.Schema) error {
	fields := fieldsIn(rowType(s))
	numbered := slices.ContainsFunc(fields, func(f *spec.Field) bool { return f.ID != 0 })
	seen := map[int]bool{}
	s.HighestFieldID = 0
	for i, f := range fields {
		if !numbered {
			f.ID = i
		}
		if seen[f.ID] || f.ID < 0 || f.ID >= layout.FirstSystemFieldID {
			return fmt.Errorf("field %q has the id %d, which is taken or out of range", f.Name, f.ID)
		}
		seen[f.ID] = true
		s.HighestFieldID = max(s.HighestFieldID, f.ID)
	}
	return nil
}
