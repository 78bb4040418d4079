package hive

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/thriftvalue"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// Hive's limits, in characters.
const (
	maxChar    = 255
	maxVarChar = 65535
	maxComment = 255
)

const zonedTimestamp = "timestamp with local time zone"

var plainTypes = map[spec.Kind]string{
	spec.Boolean: "boolean", spec.TinyInt: "tinyint", spec.SmallInt: "smallint", spec.Int: "int", spec.BigInt: "bigint",
	spec.Float: "float", spec.Double: "double", spec.Char: "string", spec.VarChar: "string", spec.Time: "string",
	spec.Binary: "binary", spec.VarBinary: "binary", spec.Blob: "binary", spec.Date: "date", spec.Timestamp: "timestamp",
	spec.TimestampLTZ: zonedTimestamp, spec.Variant: "struct<value:binary,metadata:binary>",
}

// hiveType is Paimon's HiveTypeUtils.toTypeInfo.
func hiveType(t *spec.DataType) string {
	switch {
	case t.Kind == spec.Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.Kind == spec.Char && t.Length <= maxChar:
		return fmt.Sprintf("char(%d)", t.Length)
	case t.Kind == spec.VarChar && t.Length <= maxVarChar:
		return fmt.Sprintf("varchar(%d)", t.Length)
	case t.Kind == spec.Array || t.Kind == spec.Vector:
		return "array<" + hiveType(t.Element) + ">"
	case t.Kind == spec.Multiset:
		return "map<" + hiveType(t.Element) + ",int>"
	case t.Kind == spec.Map:
		return "map<" + hiveType(t.Key) + "," + hiveType(t.Value) + ">"
	case t.Kind == spec.Row:
		members := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			members[i] = f.Name + ":" + hiveType(f.Type)
		}
		return "struct<" + strings.Join(members, ",") + ">"
	}
	if name, known := plainTypes[t.Kind]; known {
		return name
	}
	return t.String() // which the metastore refuses, by name
}

func hiveComment(description string) string {
	chars := []rune(strings.NewReplacer("\n", " ", "\r", " ").Replace(description))
	if len(chars) > maxComment {
		return string(chars[:maxComment-len("...")]) + "..."
	}
	return string(chars)
}

// withColumns gives a table a schema's columns and sends it. A column that it has already stays as it is.
func withColumns(table record, schema *spec.Schema, send func() error) error {
	descriptor := table.Struct(tableStorage)
	existing := slices.Concat(thriftvalue.Items[record](descriptor, storageColumns), thriftvalue.Items[record](table, tablePartitionKeys))
	var zoned []record
	column := func(f spec.Field) record {
		if i := slices.IndexFunc(existing, func(c record) bool { return strings.EqualFold(c.Text(columnName), f.Name) }); i >= 0 {
			return existing[i]
		}
		added := record{columnName: f.Name, columnType: hiveType(f.Type)}
		if f.Description != "" {
			added[columnComment] = hiveComment(f.Description)
		}
		if strings.Contains(added.Text(columnType), zonedTimestamp) {
			zoned = append(zoned, added)
		}
		return added
	}
	var columns, keys []record
	for _, f := range schema.Fields {
		if !slices.Contains(registeredKeys(schema), f.Name) {
			columns = append(columns, column(f))
		}
	}
	for _, key := range registeredKeys(schema) {
		f, _ := schema.Field(key)
		keys = append(keys, column(f))
	}
	if name := options.TagToPartition.Raw(schema); name != "" && len(schema.PartitionKeys) == 0 {
		keys = append(keys, column(spec.Field{Name: name, Type: &spec.DataType{Kind: spec.VarChar, Length: spec.MaxLength}}))
	}
	descriptor[storageColumns], table[tablePartitionKeys] = thriftvalue.ListOf(columns...), thriftvalue.ListOf(keys...)

	err := send()
	if len(zoned) == 0 || !errors.Is(err, catalog.ErrInvalid) {
		return err
	}
	// Hive 2 has no such type, and Java gives it a plain timestamp.
	for _, added := range zoned {
		added[columnType] = strings.ReplaceAll(added.Text(columnType), zonedTimestamp, "timestamp")
	}
	return send()
}

// registeredKeys returns the partition keys that are Hive's too.
func registeredKeys(schema *spec.Schema) []string {
	if !options.MetastorePartitioned.Of(schema) {
		return nil
	}
	return schema.PartitionKeys
}
