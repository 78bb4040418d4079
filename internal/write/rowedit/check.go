package rowedit

import (
	"context"
	"slices"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/cast"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/spec"
)

// Check says why values cannot be written to a BLOB column of a table, as a
// *refusal.Error, or returns nil.
func Check(schema *spec.Schema, blobColumn string) error {
	if err := CheckTable(schema); err != nil {
		return err
	}
	field, found := schema.Field(blobColumn)
	if !found || !plan.HoldsBlobs(field.Type) {
		return invalid("the table has no BLOB column %q", blobColumn)
	}
	if !plan.InBlobFiles(schema, field) {
		return unsupported("column %q holds references to bytes that are kept elsewhere (blob-descriptor-field or blob-view-field)", blobColumn)
	}
	return nil
}

// CheckAppend says why a Row that has values for only the given columns cannot be
// appended, as a *refusal.Error, or returns nil.
func CheckAppend(schema *spec.Schema, given []string) error {
	for _, field := range schema.Fields {
		if !slices.Contains(given, field.Name) {
			if _, err := DefaultValue(field, time.UTC); err != nil {
				return err
			}
		}
	}
	return nil
}

// CheckUpdate says why the columns cannot be set on the rows of a view, as a
// *refusal.Error, or returns nil.
func CheckUpdate(ctx context.Context, view *plan.View, columns []string) error {
	indexes, err := view.IndexFiles(ctx)
	if err != nil {
		return err
	}
	for _, name := range columns {
		if slices.Contains(view.Schema.PartitionKeys, name) {
			return invalid("column %q is a partition key, which cannot be updated", name)
		}
		field, found := view.Schema.Field(name)
		for _, index := range indexes {
			if g := index.Global; found && g != nil && (g.FieldID == field.ID || slices.Contains(g.ExtraFieldIDs, int64(field.ID))) {
				return unsupported("column %q has a global index (%s), which an update would leave wrong; drop the index first", name, index.Type)
			}
		}
	}
	return nil
}

// CheckTable says why the rows of a table cannot be changed, as a *refusal.Error, or returns nil.
func CheckTable(schema *spec.Schema) error {
	buckets, err := options.Bucket.Of(schema)
	switch {
	case len(schema.PrimaryKeys) > 0:
		return unsupported("the table has a primary key, and paimonfs writes only to append tables")
	case err != nil || buckets != -1:
		return unsupported("the table has bucket=%s, and paimonfs writes only to tables with bucket=-1", options.Bucket.Raw(schema))
	case !options.RowTracking.Of(schema) || !options.DataEvolution.Of(schema):
		return unsupported("the table was not created with row-tracking.enabled=true and data-evolution.enabled=true")
	case len(normalFields(schema)) == 0:
		return unsupported("the table has no column besides its BLOB columns")
	}
	for _, field := range schema.Fields {
		if mapLayout := options.Column(field.Name).MapLayout(); !mapLayout.IsDefault(schema) {
			return unsupported("the table sets %s, a layout that paimonfs does not write", mapLayout)
		}
		if field.Type.Kind == spec.Vector && options.VectorFileFormat.Trimmed(schema) != "" {
			return unsupported("the table keeps column %q in vector files, which paimonfs does not write", field.Name)
		}
	}
	if err := commit.Check(schema); err != nil {
		return err
	}
	if videoFrameField.Trimmed(schema) != "" {
		return unsupported("the table sets %s=%s: paimonfs does not write video files", videoFrameField, videoFrameField.Raw(schema))
	}
	_, err = readSettings(schema)
	return err
}

// normalFields returns the columns that we write to a normal file. One of a type
// that we cannot encode is left out, and so reads as NULL.
func normalFields(schema *spec.Schema) []spec.Field {
	return slices.DeleteFunc(slices.Clone(schema.Fields), func(f spec.Field) bool { return plan.InBlobFiles(schema, f) || opaque(f.Type) })
}

// IsPlain reports whether a column takes a value from a user: it holds no BLOBs, and we can encode its type.
func IsPlain(f spec.Field) bool { return !plan.HoldsBlobs(f.Type) && !opaque(f.Type) }

func opaque(t *spec.DataType) bool {
	return column.LayoutOf(t) == column.Opaque || slices.ContainsFunc(column.ChildTypes(t), opaque)
}

// DefaultValue returns what a column holds when a new row leaves it out
// (Paimon's DefaultValueUtils).
func DefaultValue(field spec.Field, writerZone *time.Location) (*column.Vector, error) {
	if field.DefaultValue == nil {
		if field.Type.NotNull {
			return nil, invalid("column %q is NOT NULL, has no default value, and is given no value", field.Name)
		}
		return column.Nulls(field.Type, 1), nil
	}
	text := *field.DefaultValue
	if len(text) >= 2 && text[0] == '\'' && text[len(text)-1] == '\'' {
		text = text[1 : len(text)-1]
	}
	value := column.New(column.StringType, 1)
	value.AppendString(text)
	convert, err := cast.NewIn(column.StringType, field.Type, writerZone)
	if err == nil {
		value, err = convert(value)
	}
	if err != nil {
		return nil, unsupported("cannot work out the default value %s of column %q: %w", *field.DefaultValue, field.Name, err)
	}
	return value, CheckValue(field, value)
}

// CheckValue says why a column cannot hold a vector's one value, as a *refusal.Error, or returns nil.
func CheckValue(field spec.Field, value *column.Vector) error {
	switch {
	case value == nil || value.Len != 1 || !fits(value, field.Type):
		return invalid("column %q needs one value of type %s", field.Name, field.Type)
	case field.Type.NotNull && value.IsNull(0):
		return invalid("column %q is NOT NULL", field.Name)
	case value.IsNull(0):
	case field.Type.Kind == spec.Char || field.Type.Kind == spec.VarChar:
		if text := value.Bytes(0); !utf8.Valid(text) || utf8.RuneCount(text) > field.Type.Length {
			return invalid("%q does not fit column %q, which is UTF-8 text of type %s", text, field.Name, field.Type)
		}
	}
	return nil
}

func fits(v *column.Vector, t *spec.DataType) bool {
	return v.Layout == column.LayoutOf(t) && slices.EqualFunc(v.Children, column.ChildTypes(t), fits)
}

func checkBlob(field spec.Field, value *datafile.Blob) error {
	if value == nil {
		if field.Type.NotNull {
			return invalid("column %q is NOT NULL", field.Name)
		}
		return nil
	}
	keys, element := 0, field.Type.Element
	if field.Type.Kind == spec.Map {
		keys, element = len(value.Elements), field.Type.Value
	}
	scalar := field.Type.Kind == spec.Blob
	if (value.Source != nil) != scalar || scalar && len(value.Elements) > 0 || len(value.Keys) != keys {
		return invalid("column %q needs a value of type %s", field.Name, field.Type)
	}
	if i := slices.Index(value.Elements, nil); i >= 0 && element.NotNull {
		return invalid("element %d of column %q cannot be NULL", i, field.Name)
	}
	return nil
}

// checkCells checks the values of a Row or an Update.
func checkCells(schema *spec.Schema, values map[string]*column.Vector, blobs map[string]*datafile.Blob) error {
	for name, value := range values {
		field, found := schema.Field(name)
		if !found || plan.InBlobFiles(schema, field) || opaque(field.Type) && (value == nil || !value.IsNull(0)) {
			return invalid("the table has no column %q that takes a plain value", name)
		}
		if err := CheckValue(field, value); err != nil {
			return err
		}
	}
	for name, value := range blobs {
		field, found := schema.Field(name)
		if !found || !plan.InBlobFiles(schema, field) {
			return invalid("the table has no column %q that is kept in blob files", name)
		}
		if err := checkBlob(field, value); err != nil {
			return err
		}
	}
	return nil
}

func unsupported(format string, args ...any) error {
	return refusal.Errorf(syscall.ENOTSUP, format, args...)
}

func invalid(format string, args ...any) error {
	return refusal.Errorf(syscall.EINVAL, format, args...)
}
