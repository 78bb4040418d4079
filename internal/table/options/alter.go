package options

import (
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/spec"
)

// What an ALTER TABLE may do.
var (
	AddColumnBeforePartition  = Flag{Key: "add-column-before-partition"}
	DeletionVectorsModifiable = Flag{Key: "deletion-vectors.modifiable"}
	IgnoreUpdateBefore        = Flag{Key: "ignore-update-before"}

	// Fixed are the options that no ALTER TABLE changes.
	Fixed = []Key{Type.Key, Path, PrimaryKey.Key, Partition.Key, NullablePrimaryKey.Key}

	// FixedInFormatTable are the options that say which files a format table has.
	FixedInFormatTable = []Key{FileFormat.Key, OnlyValuesInPaths.Key, DefaultPartitionName.Key}

	// FixedByData are the options that cannot change after the first commit.
	FixedByData = []Key{
		// Those that CoreOptions marks as immutable.
		BucketKey.Key, BucketFunction.Key, DataDirectory.Key, MergeEngine.Key, SnapshotOrdering.Key, RowKindField.Key,
		AggregationRemovesOnDelete.Key, PartialUpdateRemovesOnDelete.Key, PartialUpdateRemovesOnGroup.Key,
		RowTracking.Key, DataEvolution.Key, IndexInDataDir.Key, PKClusteringOverride.Key,
		BlobFields.Key, BlobDescriptorFields.Key, BlobViewFields.Key, "dynamic-bucket.initial-buckets", "force-lookup",
		// Java lets these change, and then cannot find, order or merge the files that it wrote before.
		DefaultPartitionName.Key, LegacyPartitionNames.Key, DeletionVectors64.Key, SequenceField.Key, SequenceOrder.Key,
		LegacyORCInstants.Key, VectorFields.Key, "blob.stored-descriptor-fields",
	}

	ClusteringColumns = Key("clustering.columns")
)

// forOneRead are the options, beside those of Pinning, that Java takes to read another branch or to pass over files.
var forOneRead = []Key{"branch", "log.scan", "scan.ignore-corrupt-files", "scan.ignore-lost-files"}

// HidesRows reports whether a table with this option no longer reads as its whole latest snapshot.
func (k Key) HidesRows(value string) bool {
	s := &spec.Schema{Options: map[string]string{string(k): value}}
	return Pinning(s) != "" || slices.Contains(forOneRead, k) && !strings.EqualFold(value, "false") || !BatchScanMode.IsDefault(s)
}

// mergeSettings are those of "fields.NAME.*" that say how the versions of a key become a value.
var mergeSettings = []string{
	"aggregate-function", "ignore-retract", "distinct", "list-agg-delimiter", "ts-field",
	"nested-key", "nested-sequence-field", "nested-key-null-strategy", "count-limit",
}

// MergedBy returns the columns of s whose merged values an option decides.
func (k Key) MergedBy(s *spec.Schema) (columns []string) {
	if _, ordered, ok := SequenceGroup(string(k)); ok {
		return ordered.Of(s)
	}
	for _, f := range s.Fields {
		own := func(setting string) bool { return Column(f.Name).key(setting) == k }
		if k == DefaultAggregateFunction || slices.ContainsFunc(mergeSettings, own) {
			columns = append(columns, f.Name)
		}
	}
	return columns
}

// Tags.
var (
	TagRetention = Key("tag.default-time-retained")

	tagCallbacks   = Key("tag.callbacks")
	tagSuccessFile = Flag{Key: "tag.create-success-file"}
	TagToPartition = Key("metastore.tag-to-partition")
	icebergStorage = enum("metadata.iceberg.storage", "disabled")
)

// TagSideEffect names an option that makes Java do more for a tag than write its file, or returns "".
func TagSideEffect(s *spec.Schema) Key {
	switch {
	case tagCallbacks.Trimmed(s) != "":
		return tagCallbacks
	case TagToPartition.Trimmed(s) != "":
		return TagToPartition
	case !icebergStorage.IsDefault(s):
		return icebergStorage.Key
	case tagSuccessFile.Of(s):
		return tagSuccessFile.Key
	}
	return ""
}
