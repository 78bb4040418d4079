package rowwrite

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/merge"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/spec"
)

// keyIndexes are indexes that Java's writer keeps up with each file of a primary-key table.
var keyIndexes = []options.Key{
	"pk-vector.index.columns", "pk-btree.index.columns", "pk-bitmap.index.columns", "pk-multivalue.index.columns", "pk-full-text.index.columns",
}

// checkKeyed is the part of Check that is particular to a table with a primary key.
func checkKeyed(schema *spec.Schema, mode Mode) error {
	b, bucketingErr := readBucketing(schema)
	_, folderErr := merge.NewFolder(schema)
	_, levelErr := overwriteLevel(schema)
	if err := cmp.Or(checkKeys(schema), checkKeyedLayout(schema), bucketingErr, folderErr, levelErr, checkKindField(schema)); err != nil {
		return err
	}
	if mode == Delete {
		if err := checkDeletable(schema); err != nil {
			return err
		}
	}
	if b.count == dynamic {
		if _, err := readBucketSizes(schema); err != nil {
			return err
		}
		if !options.SoleWriter.Of(schema) {
			return unsupported("the table has dynamic buckets (bucket=-1), where two writers at once leave duplicate keys for good; "+
				"if no other job writes to it during a load, set the table option %s=true", options.SoleWriter)
		}
	}
	if cause := hiddenBy(schema, b, mode); cause != "" && !options.HiddenWrites.Of(schema) {
		return unsupported("the table sets %s, which hides new rows until Flink or Spark compacts it; "+
			"to load rows all the same, set the table option %s=true", cause, options.HiddenWrites)
	}
	return nil
}

func checkKeys(schema *spec.Schema) error {
	for _, name := range schema.PartitionKeys {
		if !slices.Contains(schema.PrimaryKeys, name) {
			return unsupported("the primary key lacks the partition key %q, and paimonfs cannot find a key's row in another partition", name)
		}
	}
	for _, name := range options.BucketKey.Of(schema) {
		if !slices.Contains(schema.PrimaryKeys, name) {
			return unsupported("the bucket key %q is not part of the primary key", name)
		}
	}
	for _, name := range schema.PrimaryKeys {
		field, found := schema.Field(name)
		if !found {
			return unsupported("the primary key %q is not a column", name)
		}
		if len(column.ChildTypes(field.Type)) > 0 {
			return unsupported("the primary key %q has the nested type %s", name, field.Type)
		}
	}
	return nil
}

func checkKeyedLayout(schema *spec.Schema) error {
	for _, flag := range []options.Flag{options.PKClusteringOverride, options.RowTracking, options.DataEvolution} {
		if flag.Of(schema) {
			return unsupported("the table has a primary key and sets %s=true, a layout that paimonfs does not write", flag)
		}
	}
	for _, key := range keyIndexes {
		if key.Trimmed(schema) != "" {
			return unsupported("the table sets %s, an index that paimonfs does not keep up", key)
		}
	}
	for _, field := range schema.Fields {
		if plan.HoldsBlobs(field.Type) {
			return unsupported("the table has a primary key and the BLOB column %q, a layout that paimonfs does not write", field.Name)
		}
	}
	if producer := options.ChangelogProducer; !producer.Valid(schema) {
		return unsupported("the table sets %s=%s, which paimonfs does not know", producer, producer.Raw(schema))
	}
	return nil
}

func checkKindField(schema *spec.Schema) error {
	if !options.RowKindField.IsSet(schema) {
		return nil
	}
	name := options.RowKindField.Raw(schema)
	if field, found := schema.Field(name); !found || field.Type.Kind != spec.VarChar && field.Type.Kind != spec.Char {
		return unsupported("the table sets %s=%s, which is not a column of text", options.RowKindField, name)
	}
	return nil
}

// checkDeletable follows Java's validatePKUpsertDeletable.
func checkDeletable(schema *spec.Schema) error {
	if ignore := options.IgnoreDeleteIn(schema); ignore.Of(schema) {
		return unsupported("the table sets %s=true, so deletes would do nothing", ignore)
	}
	switch engine := options.MergeEngine.Of(schema); {
	case engine == options.FirstRow:
		return unsupported("the merge engine first-row takes no deletes")
	case engine == options.Aggregation && !options.AggregationRemovesOnDelete.Of(schema):
		return unsupported("the merge engine aggregation deletes rows only with the table option %s=true", options.AggregationRemovesOnDelete)
	case engine == options.PartialUpdate && !options.PartialUpdateRemovesOnDelete.Of(schema) && len(options.PartialUpdateRemovesOnGroup.Of(schema)) == 0:
		return unsupported("the merge engine partial-update deletes rows only with the table option %s=true or %s",
			options.PartialUpdateRemovesOnDelete, options.PartialUpdateRemovesOnGroup)
	}
	// A key's next row is aggregated onto the values of its delete, where a NOT NULL column holds zero.
	for _, field := range schema.Fields {
		function := merge.FunctionOf(schema, field.Name)
		if field.Type.NotNull && !slices.Contains([]string{"", "sum", "last_value", "last_non_null_value"}, function) && !ordersDeletes(schema)[field.Name] {
			return unsupported("column %q is NOT NULL, so a delete would have to hold a value, which %s would count in the key's next row", field.Name, function)
		}
	}
	return nil
}

// sequenceGroups returns the sequence fields that order each column of a partial-update table, themselves included.
func sequenceGroups(schema *spec.Schema) map[string][]string {
	groups := map[string][]string{}
	if options.MergeEngine.Of(schema) != options.PartialUpdate {
		return groups
	}
	for _, key := range slices.Sorted(maps.Keys(schema.Options)) {
		if sequence, ordered, isGroup := options.SequenceGroup(key); isGroup {
			for _, name := range slices.Concat(sequence, ordered.Of(schema)) {
				groups[name] = sequence
			}
		}
	}
	return groups
}

// ordersDeletes returns the columns that decide whether a delete is newer than a row.
func ordersDeletes(schema *spec.Schema) map[string]bool {
	names, groups := options.SequenceField.Of(schema), sequenceGroups(schema)
	for _, name := range options.PartialUpdateRemovesOnGroup.Of(schema) {
		names = append(names, groups[name]...)
	}
	return column.NameSet(names)
}

// hiddenBy names the option under which batch reads skip the files that a mode writes, or returns "".
func hiddenBy(schema *spec.Schema, b bucketing, mode Mode) string {
	level, _ := overwriteLevel(schema)
	switch {
	case b.count == layout.PostponeBucket:
		return "bucket=-2"
	case mode == Overwrite && level > 0:
		return ""
	case options.DeletionVectors.Of(schema):
		if options.DeletionVectorsMergeOnRead.Of(schema) {
			return ""
		}
		return options.DeletionVectors.String() + "=true"
	case options.MergeEngine.Of(schema) == options.FirstRow:
		return "merge-engine=first-row"
	}
	return ""
}

// overwriteLevel returns the level at which an overwrite's files enter their empty bucket.
func overwriteLevel(schema *spec.Schema) (int, error) {
	trigger, triggerErr := options.CompactionTrigger.Of(schema)
	levels, levelsErr := options.Int{Key: options.Levels, Default: min(trigger, math.MaxInt32-1) + 1}.Of(schema)
	if err := cmp.Or(triggerErr, levelsErr); err != nil {
		return 0, invalid("%w", err)
	}
	if levels < 1 || levels > math.MaxInt32 {
		return 0, invalid("the table's options give it %d levels", levels)
	}
	if !options.OverwriteUpgrade.Of(schema) {
		return 0, nil
	}
	return int(levels - 1), nil
}

// checkGiven refuses rows whose missing columns would do what their writer is unlikely to mean.
func checkGiven(schema *spec.Schema, request Request) error {
	given, orders, groups := column.NameSet(request.Given), ordersDeletes(schema), sequenceGroups(schema)
	for _, field := range schema.Fields {
		switch name := field.Name; {
		case given[name] || slices.Contains(schema.PrimaryKeys, name):
		case request.Mode == Delete:
			if orders[name] {
				return invalid("column %q is not given, and the table orders a key's versions by it: without it, a delete is older than the row", name)
			}
		case name == options.RowKindField.Raw(schema):
			if field.DefaultValue == nil {
				return invalid("column %q is not given, and the table takes each row's kind from it (%s)", name, options.RowKindField)
			}
		case request.Mode == Overwrite || request.IgnoreMissing:
		case slices.Contains(options.SequenceField.Of(schema), name):
			return invalid("column %q is not given, and the table orders a key's versions by it; add it, or load through as/ignoremissing/", name)
		case replacesWhenMissing(schema, field, groups[name], given):
			return invalid("column %q is not given, so rows that are already in the table would lose its value; add it, or load through as/ignoremissing/", name)
		case groups[name] != nil:
			// A sequence group is skipped unless one of its sequence fields has a value.
			isGiven := func(name string) bool { return given[name] }
			for _, other := range request.Given {
				if slices.Contains(groups[other], name) && !slices.ContainsFunc(groups[other], isGiven) {
					return invalid("column %q is not given, and without it the table ignores %q (sequence-group); add it, or load through as/ignoremissing/", name, other)
				}
			}
		}
	}
	return nil
}

// replacesWhenMissing reports whether an upsert without a column sets it to NULL or to its default.
func replacesWhenMissing(schema *spec.Schema, field spec.Field, group []string, given map[string]bool) bool {
	switch options.MergeEngine.Of(schema) {
	case options.Deduplicate:
		return true
	case options.FirstRow:
		return false
	}
	if group != nil && !slices.ContainsFunc(group, func(name string) bool { return given[name] }) {
		return false
	}
	switch function := merge.FunctionOf(schema, field.Name); {
	case function == "last_value", function == "" && group != nil:
		return true
	case function == "" || function == "last_non_null_value":
		return field.DefaultValue != nil
	}
	return false
}
