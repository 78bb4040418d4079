package rowedit

import (
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/options"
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
			options.NameColumn.String():      "key",
			options.RowTracking.String():     "true",
			options.DataEvolution.String():   "true",
			options.DeletionVectors.String(): "true",
		},
	}
}

// FileTableSchemaFor is FileTableSchema for a table that is about to be made in c.
// Paimon 1.4 refuses deletion vectors in such a table, so the catalog's table-default
// option may turn them off. If 1.4 can then open the table, the schema asks for updates
// by rewrite, so that it stays readable to 1.4 whoever writes to it first.
func FileTableSchemaFor(c catalog.Catalog, array bool) *spec.Schema {
	const prefix = "table-default."
	schema, defaults := FileTableSchema(array), c.Options()
	if value, set := defaults[prefix+options.DeletionVectors.String()]; set {
		options.DeletionVectors.Set(schema, value)
	}
	if _, set := defaults[prefix+blobUpdates.String()]; !set && opensInPaimon1(schema) {
		blobUpdates.Set(schema, byRewrite)
	}
	return schema
}
