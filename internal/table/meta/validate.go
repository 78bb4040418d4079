package tablemeta

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/paimonfs/paimonfs/internal/table/merge"
	"github.com/paimonfs/paimonfs/spec"
)

// The rules are those of Paimon's Schema, TableSchema and SchemaValidation. Java
// applies them whenever it loads a table, so a table that breaks one is unusable.

const postponeBucket = -2

var systemColumns = []string{"_SEQUENCE_NUMBER", "_VALUE_KIND", "_LEVEL", "rowkind", "_ROW_ID"}

var booleanOptions = []string{
	"row-tracking.enabled", "data-evolution.enabled", "deletion-vectors.enabled", "deletion-vectors.bitmap64",
	"primary-key.nullable", "ignore-delete", "streaming-read-overwrite", "clustering.incremental", "auto-create",
}

// choices are the values of some enumerated options, the default first.
var choices = map[string][]string{
	"type":               {"table", "materialized-table", "format-table", "object-table", "lance-table", "iceberg-table"},
	"merge-engine":       {"deduplicate", "partial-update", "aggregation", "first-row"},
	"changelog-producer": {"none", "input", "full-compaction", "lookup"},
	"file.format":        {"parquet", "orc", "avro", "csv", "json", "text", "lance", "vortex", "mosaic", "row"},
}

// validator keeps the first rule that a schema breaks.
type validator struct {
	*spec.Schema
	err error
}

func (v *validator) need(ok bool, format string, args ...any) {
	if !ok && v.err == nil {
		v.err = fmt.Errorf(format, args...)
	}
}

func (v *validator) choice(option string) string {
	return strings.ToLower(strings.TrimSpace(v.Option(option, choices[option][0])))
}

func (v *validator) number(option string, fallback int64) int64 {
	text, set := v.Options[option]
	if !set {
		return fallback
	}
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	v.need(err == nil, "the option %s must be a whole number, not %q", option, text)
	return n
}

func (v *validator) isSet(option string) bool {
	_, set := v.Options[option]
	return set
}

// columns returns those that an option names.
func (v *validator) columns(option string) (fields []spec.Field) {
	for _, name := range list(v.Options[option]) {
		f, found := v.Field(name)
		if v.need(found, "the option %s names %q, which is no column", option, name); found {
			fields = append(fields, f)
		}
	}
	return fields
}

func validate(s *spec.Schema) error {
	if err := s.Validate(); err != nil {
		return err
	}
	v := &validator{Schema: s}
	v.optionValues()
	v.fields()
	if kind := v.choice("type"); kind != "table" && kind != "materialized-table" {
		return v.err
	}
	v.keys()
	v.buckets()
	v.merging()
	v.fieldOptions()
	v.rowTracking()
	v.blobs()
	v.fileFormat()
	if v.err == nil && len(s.PrimaryKeys) > 0 {
		return merge.CheckOptions(s)
	}
	return v.err
}

// CheckStorable fails for a new table that only a catalog server can hold.
func CheckStorable(s *spec.Schema) error {
	v := &validator{Schema: s}
	kind := v.choice("type")
	v.need(kind == "table" || kind == "materialized-table", "a filesystem catalog cannot create a %s", kind)
	v.need(!v.isSet("path"), "a filesystem catalog chooses a table's path itself; remove the option path")
	for _, option := range []string{"scan.fallback-branch", "scan.primary-branch"} {
		v.need(strings.TrimSpace(s.Options[option]) == "", "the option %s names a branch, and a new table has none", option)
	}
	return v.err
}

func (v *validator) optionValues() {
	for _, option := range booleanOptions {
		value := strings.ToLower(strings.TrimSpace(v.Option(option, "false")))
		v.need(value == "true" || value == "false", "the option %s must be true or false, not %q", option, value)
	}
	for _, option := range slices.Sorted(maps.Keys(choices)) {
		v.need(slices.Contains(choices[option], v.choice(option)),
			"the option %s must be one of %s, not %q", option, strings.Join(choices[option], ", "), v.Options[option])
	}
	v.need(!v.Enabled("auto-create"), "the option auto-create must be false")
	v.need(v.number("target-file-row-num", 1) > 0, "the option target-file-row-num must be at least 1")
	least, most := v.number("snapshot.num-retained.min", 10), v.number("snapshot.num-retained.max", math.MaxInt32)
	v.need(least > 0 && least <= most, "snapshot.num-retained.min (%d) must be from 1 to snapshot.num-retained.max (%d)", least, most)
	least, most = v.number("changelog.num-retained.min", least), v.number("changelog.num-retained.max", most)
	v.need(least > 0 && least <= most, "changelog.num-retained.min (%d) must be from 1 to changelog.num-retained.max (%d)", least, most)
}

func (v *validator) fields() {
	for _, f := range v.Fields {
		v.need(!slices.Contains(systemColumns, f.Name) && !strings.HasPrefix(f.Name, "_KEY_"), "the column name %q is reserved", f.Name)
	}
	for _, t := range typesIn(rowType(v.Schema)) {
		v.need(t.Kind != spec.Unknown, "the data type %s is not known", t)
		switch t.Kind {
		case spec.Char, spec.VarChar, spec.Binary, spec.VarBinary, spec.Vector:
			v.need(t.Length >= 1, "the length of %s must be at least 1", t)
		}
		if t.Kind == spec.Vector {
			v.need(t.Element.Kind >= spec.Boolean && t.Element.Kind <= spec.Double, "a VECTOR cannot hold %s", t.Element)
		}
		var names []string
		for _, f := range t.Fields {
			v.need(strings.TrimSpace(f.Name) != "", "a field has a blank name")
			names = append(names, f.Name)
		}
		v.need(distinct(names), "the fields of %s do not have distinct names", t)
	}
}

func distinct(names []string) bool {
	return len(slices.Compact(slices.Sorted(slices.Values(names)))) == len(names)
}

func isNested(t *spec.DataType) bool {
	return slices.Contains([]spec.Kind{spec.Array, spec.Vector, spec.Multiset, spec.Map, spec.Row, spec.Variant}, t.Kind)
}

func (v *validator) keys() {
	v.need(distinct(v.PrimaryKeys), "a primary key is repeated")
	v.need(distinct(v.PartitionKeys), "a partition key is repeated")
	for _, key := range slices.Concat(v.PrimaryKeys, v.PartitionKeys) {
		f, _ := v.Field(key)
		v.need(!isNested(f.Type) && f.Type.Kind != spec.Blob, "the key %q cannot have the type %s", key, f.Type)
	}
	if len(v.PrimaryKeys) > 0 {
		v.need(!isSubset(v.PrimaryKeys, v.PartitionKeys), "the primary key needs a column that is not a partition key")
		return
	}
	v.need(!v.Enabled("primary-key.nullable"), "the option primary-key.nullable needs a primary key")
	v.need(!v.Enabled("streaming-read-overwrite"), "the option streaming-read-overwrite needs a primary key")
	v.need(v.choice("changelog-producer") == "none", "the option changelog-producer needs a primary key")
}

func isSubset(names, of []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(of, name) })
}

func (v *validator) buckets() {
	keyed, bucket := len(v.PrimaryKeys) > 0, v.number("bucket", -1)
	if bucket == -1 {
		v.need(!v.isSet("bucket-key"), "the option bucket-key needs a number of buckets")
		v.need(keyed || !v.isSet("full-compaction.delta-commits"), "the option full-compaction.delta-commits needs a primary key or buckets")
		return
	}
	v.need(bucket > 0 && bucket <= math.MaxInt32 || bucket == postponeBucket && keyed, "the option bucket must be -1 or a number of buckets, not %d", bucket)
	keys := v.columns("bucket-key")
	v.need(keyed || len(keys) > 0, "a table with buckets and no primary key needs the option bucket-key")
	v.need(len(keys) == 0 || strings.Join(list(v.Options["bucket-key"]), ",") == v.Options["bucket-key"], "the option bucket-key cannot hold spaces between its names")
	for _, f := range keys {
		v.need(!isNested(f.Type) && f.Type.Kind != spec.Blob, "the bucket key %q cannot have the type %s", f.Name, f.Type)
		v.need(!slices.Contains(v.PartitionKeys, f.Name), "the bucket key %q cannot be a partition key", f.Name)
		v.need(!keyed || slices.Contains(v.PrimaryKeys, f.Name), "the bucket key %q must be a primary key", f.Name)
	}
}

func (v *validator) merging() {
	firstRow, changelog := v.choice("merge-engine") == "first-row", v.choice("changelog-producer")
	for _, f := range v.columns("sequence.field") {
		v.need(!v.isSet("fields."+f.Name+".aggregate-function"), "the sequence field %q cannot be aggregated", f.Name)
		v.need(!holdsBlob(f.Type), "the sequence field %q cannot be a BLOB", f.Name)
		v.need(!firstRow, "the first-row merge engine cannot use sequence.field")
		v.need(len(v.PrimaryKeys) == 0 || isSubset(v.PartitionKeys, v.PrimaryKeys), "sequence.field needs a primary key that holds all partition keys")
	}
	v.need(distinct(list(v.Options["sequence.field"])), "a sequence field is repeated")
	v.columns("rowkind.field")
	for _, f := range v.columns("record-level.time-field") {
		v.need(slices.Contains([]spec.Kind{spec.Int, spec.BigInt, spec.Timestamp, spec.TimestampLTZ}, f.Type.Kind),
			"record-level.time-field cannot have the type %s", f.Type)
	}
	v.need(!firstRow || changelog == "none" || changelog == "lookup", "the first-row merge engine needs changelog-producer none or lookup")
	v.need(changelog != "lookup" || !v.isSet("full-compaction.delta-commits"), "changelog-producer lookup cannot go with full-compaction.delta-commits")
	v.need(changelog != "lookup" && changelog != "full-compaction" || !v.Enabled("streaming-read-overwrite"),
		"changelog-producer %s cannot go with streaming-read-overwrite", changelog)
	if v.Enabled("deletion-vectors.enabled") {
		v.need(changelog != "full-compaction", "deletion vectors cannot go with changelog-producer full-compaction")
		v.need(!firstRow || v.Enabled("pk-clustering-override"), "the first-row merge engine cannot use deletion vectors")
	}
}

func (v *validator) fieldOptions() {
	for _, option := range slices.Sorted(maps.Keys(v.Options)) {
		rest, ok := strings.CutPrefix(option, "fields.")
		if !ok || rest == "default-aggregate-function" {
			continue
		}
		names, setting, _ := strings.Cut(rest, ".")
		for name := range strings.SplitSeq(names, ",") {
			_, found := v.Field(name)
			v.need(found, "the option %s names %q, which is no column", option, name)
		}
		if setting == "sequence-group" {
			v.columns(option)
		}
	}
	for _, f := range v.columns("vector-field") {
		v.need(f.Type.Kind == spec.Vector, "the option vector-field names %q, which is no VECTOR", f.Name)
	}
}

func (v *validator) rowTracking() {
	if v.Enabled("row-tracking.enabled") {
		v.need(len(v.PrimaryKeys) == 0, "row-tracking.enabled cannot go with a primary key")
		v.need(v.number("bucket", -1) == -1, "row-tracking.enabled needs bucket=-1")
	}
	if v.Enabled("data-evolution.enabled") {
		v.need(v.Enabled("row-tracking.enabled"), "data-evolution.enabled needs row-tracking.enabled")
		v.need(!v.Enabled("clustering.incremental"), "data-evolution.enabled cannot go with clustering.incremental")
	}
}

func holdsBlob(t *spec.DataType) bool {
	return slices.ContainsFunc(typesIn(t), func(t *spec.DataType) bool { return t.Kind == spec.Blob })
}

func isBlobColumn(t *spec.DataType) bool {
	return t.Kind == spec.Blob || t.Kind == spec.Array && t.Element.Kind == spec.Blob ||
		t.Kind == spec.Map && t.Value.Kind == spec.Blob && !holdsBlob(t.Key)
}

func (v *validator) blobs() {
	for _, f := range v.columns("blob-field") {
		v.need(isBlobColumn(f.Type), "the option blob-field names %q, which holds no BLOB", f.Name)
	}
	var inline []string
	for _, f := range slices.Concat(v.columns("blob-descriptor-field"), v.columns("blob-view-field")) {
		v.need(f.Type.Kind == spec.Blob, "the descriptor or view column %q must be a BLOB", f.Name)
		inline = append(inline, f.Name)
	}
	v.need(distinct(inline), "a column is repeated in blob-descriptor-field and blob-view-field")
	count := 0
	for _, f := range v.Fields {
		if !holdsBlob(f.Type) {
			continue
		}
		count++
		v.need(isBlobColumn(f.Type), "column %q: only BLOB, ARRAY<BLOB> and MAP<K, BLOB> can hold a BLOB", f.Name)
		if len(v.PrimaryKeys) == 0 {
			v.need(v.Enabled("data-evolution.enabled"), "the BLOB column %q needs row-tracking.enabled and data-evolution.enabled", f.Name)
		} else if !slices.Contains(inline, f.Name) {
			v.need(v.choice("merge-engine") != "aggregation" && v.choice("changelog-producer") == "none" &&
				!v.isSet("data-file.external-paths") && !v.Enabled("pk-clustering-override"),
				"with a primary key, the BLOB column %q rules out aggregation, changelog-producer, data-file.external-paths and pk-clustering-override", f.Name)
		}
	}
	v.need(count < len(v.Fields), "a table needs a column that is not a BLOB")
}

func (v *validator) fileFormat() {
	format := v.choice("file.format")
	if format != "orc" && format != "avro" {
		return
	}
	for _, t := range typesIn(rowType(v.Schema)) {
		tooFine := (t.Kind == spec.Timestamp || t.Kind == spec.TimestampLTZ) && t.Precision > 6 || t.Kind == spec.Time && t.Precision > 3
		inlineVector := t.Kind == spec.Vector && !v.isSet("vector.file.format")
		v.need(t.Kind != spec.Variant && (format != "orc" || !inlineVector) && (format != "avro" || !tooFine),
			"file.format %s cannot hold %s", format, t)
	}
}
