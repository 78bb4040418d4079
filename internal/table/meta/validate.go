package tablemeta

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/merge"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/spec"
)

// The rules are those of Paimon's Schema, TableSchema and SchemaValidation. Java
// applies them whenever it loads a table, so a table that breaks one is unusable.

// The options whose values are checked, in the order in which errors are found.
var (
	checkedFlags = []options.Flag{
		options.RowTracking, options.DataEvolution, options.DeletionVectors, options.DeletionVectors64, options.NullablePrimaryKey,
		options.IgnoreDelete, options.StreamingReadOverwrite, options.IncrementalClustering, options.AutoCreate,
	}
	checkedEnums = []options.Enum{options.ChangelogProducer, options.FileFormat, options.MergeEngine, options.Type}
)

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

func (v *validator) number(option options.Int) int64 {
	n, err := option.Of(v.Schema)
	v.need(err == nil, "the option %s must be a whole number, not %q", option, option.Raw(v.Schema))
	return n
}

// columns returns those that an option names.
func (v *validator) columns(option options.List) (fields []spec.Field) {
	for _, name := range option.Of(v.Schema) {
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
	if !options.HasSnapshots(s) {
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
	v.need(options.HasSnapshots(s), "only a REST catalog can create a %s", options.Type.Of(s))
	v.need(!options.Path.IsSet(v.Schema), "a filesystem catalog chooses a table's path itself; remove the option path")
	for _, option := range []options.Key{options.FallbackBranch, options.PrimaryBranch} {
		v.need(option.Trimmed(s) == "", "the option %s names a branch, and a new table has none", option)
	}
	return v.err
}

func (v *validator) optionValues() {
	for _, option := range checkedFlags {
		v.need(option.Valid(v.Schema), "the option %s must be true or false, not %q", option, strings.ToLower(option.Trimmed(v.Schema)))
	}
	for _, option := range checkedEnums {
		v.need(option.Valid(v.Schema),
			"the option %s must be one of %s, not %q", option, strings.Join(option.Values, ", "), option.Raw(v.Schema))
	}
	v.need(!options.AutoCreate.Of(v.Schema), "the option auto-create must be false")
	v.need(v.number(options.TargetFileRows) > 0, "the option target-file-row-num must be at least 1")
	least, most := v.number(options.MinSnapshots), v.number(options.MaxSnapshots)
	v.need(least > 0 && least <= most, "snapshot.num-retained.min (%d) must be from 1 to snapshot.num-retained.max (%d)", least, most)
	least = v.number(options.Int{Key: options.MinChangelogs, Default: least})
	most = v.number(options.Int{Key: options.MaxChangelogs, Default: most})
	v.need(least > 0 && least <= most, "changelog.num-retained.min (%d) must be from 1 to changelog.num-retained.max (%d)", least, most)
}

func (v *validator) fields() {
	for _, f := range v.Fields {
		v.need(!layout.IsReservedName(f.Name), "the column name %q is reserved", f.Name)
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
	v.need(!options.NullablePrimaryKey.Of(v.Schema), "the option primary-key.nullable needs a primary key")
	v.need(!options.StreamingReadOverwrite.Of(v.Schema), "the option streaming-read-overwrite needs a primary key")
	v.need(options.ChangelogProducer.Of(v.Schema) == "none", "the option changelog-producer needs a primary key")
}

func isSubset(names, of []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(of, name) })
}

func (v *validator) buckets() {
	keyed, bucket := len(v.PrimaryKeys) > 0, v.number(options.Bucket)
	if bucket == -1 {
		v.need(!options.BucketKey.IsSet(v.Schema), "the option bucket-key needs a number of buckets")
		v.need(keyed || !options.FullCompactionCommits.IsSet(v.Schema), "the option full-compaction.delta-commits needs a primary key or buckets")
		return
	}
	v.need(bucket > 0 && bucket <= math.MaxInt32 || bucket == layout.PostponeBucket && keyed, "the option bucket must be -1 or a number of buckets, not %d", bucket)
	keys := v.columns(options.BucketKey)
	v.need(keyed || len(keys) > 0, "a table with buckets and no primary key needs the option bucket-key")
	v.need(len(keys) == 0 || strings.Join(options.BucketKey.Of(v.Schema), ",") == options.BucketKey.Raw(v.Schema), "the option bucket-key cannot hold spaces between its names")
	for _, f := range keys {
		v.need(!isNested(f.Type) && f.Type.Kind != spec.Blob, "the bucket key %q cannot have the type %s", f.Name, f.Type)
		v.need(!slices.Contains(v.PartitionKeys, f.Name), "the bucket key %q cannot be a partition key", f.Name)
		v.need(!keyed || slices.Contains(v.PrimaryKeys, f.Name), "the bucket key %q must be a primary key", f.Name)
	}
}

func (v *validator) merging() {
	firstRow, changelog := options.MergeEngine.Of(v.Schema) == options.FirstRow, options.ChangelogProducer.Of(v.Schema)
	for _, f := range v.columns(options.SequenceField) {
		v.need(!options.Column(f.Name).AggregateFunction(v.Schema).IsSet(v.Schema), "the sequence field %q cannot be aggregated", f.Name)
		v.need(!holdsBlob(f.Type), "the sequence field %q cannot be a BLOB", f.Name)
		v.need(!firstRow, "the first-row merge engine cannot use sequence.field")
		v.need(len(v.PrimaryKeys) == 0 || isSubset(v.PartitionKeys, v.PrimaryKeys), "sequence.field needs a primary key that holds all partition keys")
	}
	v.need(distinct(options.SequenceField.Of(v.Schema)), "a sequence field is repeated")
	v.columns(options.RowKindField)
	for _, f := range v.columns(options.RecordTimeField) {
		v.need(slices.Contains([]spec.Kind{spec.Int, spec.BigInt, spec.Timestamp, spec.TimestampLTZ}, f.Type.Kind),
			"record-level.time-field cannot have the type %s", f.Type)
	}
	v.need(!firstRow || changelog == "none" || changelog == "lookup", "the first-row merge engine needs changelog-producer none or lookup")
	v.need(changelog != "lookup" || !options.FullCompactionCommits.IsSet(v.Schema), "changelog-producer lookup cannot go with full-compaction.delta-commits")
	v.need(changelog != "lookup" && changelog != "full-compaction" || !options.StreamingReadOverwrite.Of(v.Schema),
		"changelog-producer %s cannot go with streaming-read-overwrite", changelog)
	if options.DeletionVectors.Of(v.Schema) {
		v.need(changelog != "full-compaction", "deletion vectors cannot go with changelog-producer full-compaction")
		v.need(!firstRow || options.PKClusteringOverride.Of(v.Schema), "the first-row merge engine cannot use deletion vectors")
	}
}

func (v *validator) fieldOptions() {
	for _, option := range slices.Sorted(maps.Keys(v.Options)) {
		names, ordersGroup := options.ColumnsOf(option)
		for _, name := range names {
			_, found := v.Field(name)
			v.need(found, "the option %s names %q, which is no column", option, name)
		}
		if ordersGroup {
			v.columns(options.List{Key: options.Key(option)})
		}
	}
	for _, f := range v.columns(options.VectorFields) {
		v.need(f.Type.Kind == spec.Vector, "the option vector-field names %q, which is no VECTOR", f.Name)
	}
}

func (v *validator) rowTracking() {
	if options.RowTracking.Of(v.Schema) {
		v.need(len(v.PrimaryKeys) == 0, "row-tracking.enabled cannot go with a primary key")
		v.need(v.number(options.Bucket) == -1, "row-tracking.enabled needs bucket=-1")
	}
	if options.DataEvolution.Of(v.Schema) {
		v.need(options.RowTracking.Of(v.Schema), "data-evolution.enabled needs row-tracking.enabled")
		v.need(!options.IncrementalClustering.Of(v.Schema), "data-evolution.enabled cannot go with clustering.incremental")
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
	for _, f := range v.columns(options.BlobFields) {
		v.need(isBlobColumn(f.Type), "the option blob-field names %q, which holds no BLOB", f.Name)
	}
	var inline []string
	for _, f := range slices.Concat(v.columns(options.BlobDescriptorFields), v.columns(options.BlobViewFields)) {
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
			v.need(options.DataEvolution.Of(v.Schema), "the BLOB column %q needs row-tracking.enabled and data-evolution.enabled", f.Name)
		} else if !slices.Contains(inline, f.Name) {
			v.need(options.MergeEngine.Of(v.Schema) != options.Aggregation && options.ChangelogProducer.Of(v.Schema) == "none" &&
				!options.ExternalPaths.IsSet(v.Schema) && !options.PKClusteringOverride.Of(v.Schema),
				"with a primary key, the BLOB column %q rules out aggregation, changelog-producer, data-file.external-paths and pk-clustering-override", f.Name)
		}
	}
	v.need(count < len(v.Fields), "a table needs a column that is not a BLOB")
}

func (v *validator) fileFormat() {
	format := options.FileFormat.Of(v.Schema)
	if format != "orc" && format != "avro" {
		return
	}
	for _, t := range typesIn(rowType(v.Schema)) {
		tooFine := (t.Kind == spec.Timestamp || t.Kind == spec.TimestampLTZ) && t.Precision > 6 || t.Kind == spec.Time && t.Precision > 3
		inlineVector := t.Kind == spec.Vector && !options.VectorFileFormat.IsSet(v.Schema)
		v.need(t.Kind != spec.Variant && (format != "orc" || !inlineVector) && (format != "avro" || !tooFine),
			"file.format %s cannot hold %s", format, t)
	}
}
