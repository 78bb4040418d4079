package rowedit

import (
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// FileTableSchema returns the schema of a table of named files. With array, a row
// is a directory: its files are in data, and their names in data_names.
func FileTableSchema(array bool) *spec.Schema {
	blobType := &spec.DataType{Kind: spec.Blob}
	fields := []spec.Field{
		{Name: "key", Type: column.StringType},
		{Name: "size", Type: column.BigIntType},
		{Name: "content_type", Type: column.StringType},
		{Name: "mtime", Type: &spec.DataType{Kind: spec.TimestampLTZ, Precision: 6}},
		{Name: "data", Type: blobType},
	}
	if array {
		fields = []spec.Field{
			fields[0],
			fields[3],
			{Name: "data_names", Type: &spec.DataType{Kind: spec.Array, Element: column.StringType}},
			{Name: "data", Type: &spec.DataType{Kind: spec.Array, Element: blobType}},
		}
	}
	for i := range fields {
		fields[i].ID = i
	}
	return &spec.Schema{
		Version:        3,
		Fields:         fields,
		HighestFieldID: len(fields) - 1,
		PartitionKeys:  []string{},
		PrimaryKeys:    []string{},
		Options: map[string]string{
			"paimonfs.name-column":   "key",
			"row-tracking.enabled":   "true",
			"data-evolution.enabled": "true",
			deletionVectorsKey:       "true",
		},
	}
}

// FileTableSchemaFor is FileTableSchema for a table that is about to be made in c. Deletion
// vectors, which Paimon 1.4 refuses in such a table, give way to the catalog's table-default
// option. A table that 1.4 then opens stays readable to it, whoever writes to it first.
func FileTableSchemaFor(c catalog.Catalog, array bool) *spec.Schema {
	const prefix = "table-default."
	schema, options := FileTableSchema(array), c.Options()
	if value, set := options[prefix+deletionVectorsKey]; set {
		schema.Options[deletionVectorsKey] = value
	}
	if _, set := options[prefix+blobUpdatesKey]; !set && opensInPaimon1(schema) {
		schema.Options[blobUpdatesKey] = byRewrite
	}
	return schema
}
