package sample

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/refs"
	"github.com/paimonfs/paimonfs/spec"
)

// Null is the text that Batch reads as NULL.
const Null = `\N`

// Schema returns a schema with no keys or options, of columns such as
// "id BIGINT NOT NULL". A nested type is given in its JSON form. It panics on a
// type that it cannot parse, so it is for columns that are written in the code.
func Schema(columns ...string) *spec.Schema {
	schema := &spec.Schema{
		Version: 3, HighestFieldID: len(columns) - 1,
		PartitionKeys: []string{}, PrimaryKeys: []string{}, Options: map[string]string{},
	}
	for id, text := range columns {
		name, typeText, _ := strings.Cut(text, " ")
		if !strings.HasPrefix(typeText, "{") {
			typeText = `"` + typeText + `"`
		}
		field := spec.Field{ID: id, Name: name}
		if err := json.Unmarshal([]byte(typeText), &field.Type); err != nil || field.Type.Kind == spec.Unknown {
			panic(fmt.Sprintf("sample: cannot parse column %q: %v", text, err))
		}
		schema.Fields = append(schema.Fields, field)
	}
	return schema
}

// Create makes a table, and its database if need be.
func Create(ctx context.Context, c catalog.Catalog, id catalog.Identifier, schema *spec.Schema) (catalog.Table, error) {
	if err := c.CreateDatabase(ctx, id.Database, true); err != nil {
		return nil, err
	}
	if err := c.CreateTable(ctx, id, schema, false); err != nil {
		return nil, err
	}
	return c.Table(ctx, id)
}

// Batch parses rows of atomic values, spelled as in data.csv but unquoted.
func Batch(fields []spec.Field, rows ...[]string) (*column.Batch, error) {
	batch := &column.Batch{Len: len(rows)}
	for _, field := range fields {
		batch.Columns = append(batch.Columns, column.New(field.Type, len(rows)))
	}
	for _, row := range rows {
		if len(row) != len(fields) {
			return nil, fmt.Errorf("row %q does not have %d values", row, len(fields))
		}
		for c, text := range row {
			if text == Null {
				batch.Columns[c].AppendNull()
			} else if err := column.ParseText(batch.Columns[c], text); err != nil {
				return nil, fmt.Errorf("column %q: %w", fields[c].Name, err)
			}
		}
	}
	return batch, nil
}

// Tag tags the latest snapshot.
func Tag(ctx context.Context, table catalog.Table, name string) error {
	return refs.CreateTag(ctx, table, name, refs.Latest)
}
