package options

import "github.com/paimonfs/paimonfs/spec"

// What an ALTER TABLE may do.
var (
	AddColumnBeforePartition  = Flag{Key: "add-column-before-partition"}
	DeletionVectorsModifiable = Flag{Key: "deletion-vectors.modifiable"}
	IgnoreUpdateBefore        = Flag{Key: "ignore-update-before"}

	// Fixed are the options that no ALTER TABLE changes.
	Fixed = []Key{Type.Key, Path, PrimaryKey.Key, Partition.Key, NullablePrimaryKey.Key}

	// FixedByData are the options that cannot change after the first commit.
	FixedByData = []Key{
		// Those that CoreOptions marks as immutable.
		BucketKey.Key, BucketFunction.Key, DataDirectory.Key, MergeEngine.Key, SnapshotOrdering.Key, RowKindField.Key,
		AggregationRemovesOnDelete.Key, PartialUpdateRemovesOnDelete.Key, PartialUpdateRemovesOnGroup.Key,
		RowTracking.Key, DataEvolution.Key, IndexInDataDir.Key, PKClusteringOverride.Key,
		BlobFields.Key, BlobDescriptorFields.Key, BlobViewFields.Key, "dynamic-bucket.initial-buckets", "force-lookup",
		// Java lets these change, and then cannot find, order or merge the files that it wrote before.
		DefaultPartitionName.Key, LegacyPartitionNames.Key, DeletionVectors64.Key, SequenceField.Key, SequenceOrder.Key,
	}
)

// Tags.
var (
	AutomaticTags = enum("tag.automatic-creation", "none", "process-time", "watermark", "batch")
	TagRetention  = Key("tag.default-time-retained")

	tagCallbacks   = Key("tag.callbacks")
	tagSuccessFile = Flag{Key: "tag.create-success-file"}
	tagToPartition = Key("metastore.tag-to-partition")
)

// TagSideEffect names an option that makes Java do more for a tag than write its file, or returns "".
func TagSideEffect(s *spec.Schema) Key {
	switch {
	case tagCallbacks.Trimmed(s) != "":
		return tagCallbacks
	case tagToPartition.Trimmed(s) != "":
		return tagToPartition
	case tagSuccessFile.Of(s):
		return tagSuccessFile.Key
	}
	return ""
}
