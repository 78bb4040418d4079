package manifest

import (
	"encoding/json"
	"slices"
	"sync"

	"github.com/twmb/avro"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// recordType is one of the three kinds of record, with Java's fields in Java's order.
type recordType struct {
	noun    string
	version int64
	fields  []spec.Field
	avro    func() (*avro.Schema, error)
}

var (
	tinyInt = &spec.DataType{Kind: spec.TinyInt}
	integer = column.IntType
	long    = column.BigIntType
	text    = column.StringType
	binary  = column.BytesType

	statsType = rowOf(
		required("_MIN_VALUES", binary), required("_MAX_VALUES", binary), optional("_NULL_COUNTS", arrayOf(long)))

	// Java's ManifestFileMeta.
	listRecord = newRecordType("manifest list", 2,
		required("_FILE_NAME", text), required("_FILE_SIZE", long),
		required("_NUM_ADDED_FILES", long), required("_NUM_DELETED_FILES", long),
		required("_PARTITION_STATS", statsType), required("_SCHEMA_ID", long),
		optional("_MIN_BUCKET", integer), optional("_MAX_BUCKET", integer),
		optional("_MIN_LEVEL", integer), optional("_MAX_LEVEL", integer),
		optional("_MIN_ROW_ID", long), optional("_MAX_ROW_ID", long),
		optional("_TOTAL_BUCKETS", integer), optional("_EXTRA_FILES", arrayOf(notNull(text))))

	// Java's ManifestEntry and DataFileMeta.
	entryRecord = newRecordType("manifest", 2,
		required("_KIND", tinyInt), required("_PARTITION", binary),
		required("_BUCKET", integer), required("_TOTAL_BUCKETS", integer),
		required("_FILE", rowOf(
			required("_FILE_NAME", text), required("_FILE_SIZE", long), required("_ROW_COUNT", long),
			required("_MIN_KEY", binary), required("_MAX_KEY", binary),
			required("_KEY_STATS", statsType), required("_VALUE_STATS", statsType),
			required("_MIN_SEQUENCE_NUMBER", long), required("_MAX_SEQUENCE_NUMBER", long),
			required("_SCHEMA_ID", long), required("_LEVEL", integer),
			required("_EXTRA_FILES", arrayOf(notNull(text))),
			optional("_CREATION_TIME", &spec.DataType{Kind: spec.Timestamp, Precision: 3}),
			optional("_DELETE_ROW_COUNT", long), optional("_EMBEDDED_FILE_INDEX", binary),
			optional("_FILE_SOURCE", tinyInt), optional("_VALUE_STATS_COLS", arrayOf(notNull(text))),
			optional("_EXTERNAL_PATH", text), optional("_FIRST_ROW_ID", long),
			optional("_WRITE_COLS", arrayOf(notNull(text))),
			optional("_WRITE_COLS_SEQUENCES", arrayOf(notNull(long))))))

	// Java's IndexManifestEntry.
	indexRecord = newRecordType("index manifest", 1,
		required("_KIND", tinyInt), required("_PARTITION", binary), required("_BUCKET", integer),
		required("_INDEX_TYPE", text), required("_FILE_NAME", text),
		required("_FILE_SIZE", long), required("_ROW_COUNT", long),
		optional("_DELETIONS_VECTORS_RANGES", arrayOf(rowOf(
			required("f0", text), required("f1", integer), required("f2", integer), optional("_CARDINALITY", long)))),
		optional("_EXTERNAL_PATH", text),
		optional("_GLOBAL_INDEX", rowOf(
			required("_ROW_RANGE_START", long), required("_ROW_RANGE_END", long), required("_INDEX_FIELD_ID", integer),
			optional("_EXTRA_FIELD_IDS", arrayOf(notNull(integer))),
			optional("_INDEX_META", binary), optional("_SOURCE_META", binary))))
)

func newRecordType(noun string, version int64, fields ...spec.Field) *recordType {
	t := &recordType{noun: noun, version: version}
	t.fields = append([]spec.Field{required("_VERSION", integer)}, fields...)
	t.avro = sync.OnceValues(func() (*avro.Schema, error) {
		root := avroType(notNull(rowOf(t.fields...)), "record").(map[string]any)
		root["namespace"] = "org.apache.paimon.avro.generated"
		schema, err := json.Marshal(root)
		if err != nil {
			return nil, err
		}
		return avro.Parse(string(schema))
	})
	return t
}

func optional(name string, t *spec.DataType) spec.Field { return spec.Field{Name: name, Type: t} }
func required(name string, t *spec.DataType) spec.Field { return optional(name, notNull(t)) }

func rowOf(fields ...spec.Field) *spec.DataType {
	return &spec.DataType{Kind: spec.Row, Fields: fields}
}

func arrayOf(element *spec.DataType) *spec.DataType {
	return &spec.DataType{Kind: spec.Array, Element: element}
}

func notNull(t *spec.DataType) *spec.DataType {
	copied := *t
	copied.NotNull = true
	return &copied
}

var avroPrimitives = map[spec.Kind]any{
	spec.TinyInt: "int", spec.Int: "int", spec.BigInt: "long", spec.VarChar: "string", spec.VarBinary: "bytes",
	spec.Timestamp: map[string]any{"type": "long", "logicalType": "timestamp-millis"},
}

// avroType spells a type, and names its records, as Java's AvroSchemaConverter does.
func avroType(t *spec.DataType, name string) any {
	out := avroPrimitives[t.Kind]
	switch t.Kind {
	case spec.Array:
		out = map[string]any{"type": "array", "items": avroType(t.Element, name)}
	case spec.Row:
		var fields []any
		for _, f := range t.Fields {
			field := map[string]any{"name": f.Name, "type": avroType(f.Type, name+"_"+f.Name)}
			if !f.Type.NotNull {
				field["default"] = nil
			}
			fields = append(fields, field)
		}
		out = map[string]any{"type": "record", "name": name, "fields": fields}
	}
	if t.NotNull {
		return out
	}
	return []any{"null", out}
}

// covers reports whether known has every field of found, at every depth.
func covers(known, found []spec.Field) bool {
	for _, f := range found {
		i := slices.IndexFunc(known, func(k spec.Field) bool { return k.Name == f.Name })
		if i < 0 || !covers(members(known[i].Type), members(f.Type)) {
			return false
		}
	}
	return true
}

func members(t *spec.DataType) []spec.Field {
	if t.Kind == spec.Array {
		return members(t.Element)
	}
	return t.Fields
}
