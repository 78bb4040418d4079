package plan

import (
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// HoldsBlobs reports whether a type is BLOB, ARRAY<BLOB> or MAP<K, BLOB>.
func HoldsBlobs(t *spec.DataType) bool {
	switch t.Kind {
	case spec.Array:
		return t.Element.Kind == spec.Blob
	case spec.Map:
		return t.Value.Kind == spec.Blob
	default:
		return t.Kind == spec.Blob
	}
}

// InBlobFiles reports whether a column's values lie in .blob files of their own,
// which a Scan does not cover. Other BLOB columns hold a descriptor or a view.
func InBlobFiles(schema *spec.Schema, f spec.Field) bool {
	if !HoldsBlobs(f.Type) || len(schema.PrimaryKeys) > 0 {
		return false
	}
	return !slices.Contains(options.DescriptorColumns(schema), f.Name) && !slices.Contains(options.BlobViewFields.Of(schema), f.Name)
}

// sameType ignores nullability and the names of members.
func sameType(a, b *spec.DataType) bool {
	return a.Kind == b.Kind && a.Length == b.Length && a.Precision == b.Precision && a.Scale == b.Scale &&
		slices.EqualFunc(column.ChildTypes(a), column.ChildTypes(b), sameType)
}

// BucketKeys returns the primary key without the partition keys, which is what
// orders a bucket's files.
func BucketKeys(schema *spec.Schema) []spec.Field {
	var keys []spec.Field
	for _, name := range schema.PrimaryKeys {
		if f, _ := schema.Field(name); !slices.Contains(schema.PartitionKeys, name) {
			keys = append(keys, f)
		}
	}
	return keys
}

// StoredField returns the column of an id as a file holds it, if it does.
func StoredField(schema *spec.Schema, file *manifest.FileMeta, id int) (spec.Field, bool) {
	i := fieldWithID(schema.Fields, id)
	if i < 0 || !holds(schema, file, schema.Fields[i]) {
		return spec.Field{}, false
	}
	return schema.Fields[i], true
}

// StoredFields returns all the columns that a file holds, by id.
func StoredFields(schema *spec.Schema, file *manifest.FileMeta) map[int]spec.Field {
	stored, written := map[int]spec.Field{}, column.NameSet(file.WriteCols)
	for _, f := range schema.Fields {
		if written[f.Name] || file.WriteCols == nil && holds(schema, file, f) {
			stored[f.ID] = f
		}
	}
	return stored
}

// holds reports whether a file has a column of its own schema (Java's
// TableSchema.dataFileSchema).
func holds(schema *spec.Schema, file *manifest.FileMeta, f spec.Field) bool {
	if file.WriteCols != nil {
		return slices.Contains(file.WriteCols, f.Name)
	}
	if !options.OmitWriteColumns.Of(schema) || !options.DataEvolution.Of(schema) {
		return true
	}
	return !InBlobFiles(schema, f) && (f.Type.Kind != spec.Vector || !options.VectorFileFormat.IsSet(schema))
}

// partlyStored returns the ids of the ROW columns of which a file has only some
// members, which it lists as "column.member".
func partlyStored(schema *spec.Schema, file *manifest.FileMeta) (ids []int) {
	if !slices.ContainsFunc(file.WriteCols, func(path string) bool { return strings.Contains(path, ".") }) {
		return nil
	}
	positions := column.Positions(schema.Fields)
	for _, path := range file.WriteCols {
		if _, whole := positions[path]; whole {
			continue
		}
		for end := range len(path) {
			if i, found := positions[path[:end]]; found && path[end] == '.' && schema.Fields[i].Type.Kind == spec.Row {
				ids = append(ids, schema.Fields[i].ID)
			}
		}
	}
	return ids
}

// maxColumns is the most that one read takes, with the members of nested types
// counted. Each costs memory in every batch and open file, however few its rows.
const maxColumns = 32768

func checkWidth(fields []spec.Field) error {
	count := 0
	for _, f := range fields {
		count += countLeaves(f.Type)
	}
	if count > maxColumns {
		return unsupported("the rows have %d columns, with those inside nested types, and the limit is %d; take fewer with select/", count, maxColumns)
	}
	return nil
}

func countLeaves(t *spec.DataType) (count int) {
	for _, child := range column.ChildTypes(t) {
		count += countLeaves(child)
	}
	return max(count, 1)
}

func fieldNamed(fields []spec.Field, name string) int {
	return slices.IndexFunc(fields, func(f spec.Field) bool { return f.Name == name })
}

func fieldWithID(fields []spec.Field, id int) int {
	return slices.IndexFunc(fields, func(f spec.Field) bool { return f.ID == id })
}

func fieldNames(fields []spec.Field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	return names
}
