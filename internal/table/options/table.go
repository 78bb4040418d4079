package options

import (
	"math"

	"github.com/paimonfs/paimonfs/spec"
)

func enum(key Key, values ...string) Enum { return Enum{Key: key, Values: values} }

// Type is the kind of table.
var Type = Enum{
	Key: "type", keepSpace: true,
	Values: []string{"table", "materialized-table", "format-table", "object-table", "lance-table", "iceberg-table"},
}

// HasSnapshots is false for a table that is plain files or another system's. It is
// also false for a type that Java cannot parse, such as a blank or padded one.
func HasSnapshots(s *spec.Schema) bool {
	kind := Type.Of(s)
	return kind == "table" || kind == "materialized-table"
}

// IsFormatTable reports whether a table is plain files in one format, in a directory for each partition.
func IsFormatTable(s *spec.Schema) bool { return Type.Of(s) == "format-table" }

// What a catalog does with a table.
var (
	Path                 = Key("path")
	Owner                = Key("owner")
	AutoCreate           = Flag{Key: "auto-create"}
	QueryAuth            = Flag{Key: "query-auth.enabled"}
	MetastorePartitioned = Flag{Key: "metastore.partitioned-table"}
)

// Keys, partitions and buckets.
var (
	PrimaryKey           = List{"primary-key"}
	NullablePrimaryKey   = Flag{Key: "primary-key.nullable"}
	Partition            = List{"partition"}
	DefaultPartitionName = Text{"partition.default-name", "__DEFAULT_PARTITION__"}
	LegacyPartitionNames = Flag{"partition.legacy-name", true}
	Bucket               = Int{"bucket", -1}
	BucketKey            = List{"bucket-key"}
	BucketFunction       = enum("bucket-function.type", "default", "mod", "hive")
)

// Where files are, and what they hold.
var (
	FileFormat         = enum("file.format", "parquet", "orc", "avro", "csv", "json", "text", "lance", "vortex", "mosaic", "row")
	DataDirectory      = Text{Key: "data-file.path-directory"}
	DataFilePrefix     = Text{"data-file.prefix", "data-"}
	ExternalPaths      = Key("data-file.external-paths")
	IndexInDataDir     = Flag{Key: "index-file-in-data-file-dir"}
	LegacyORCInstants  = Flag{"orc.timestamp-ltz.legacy.type", true}
	ThinMode           = Flag{Key: "data-file.thin-mode"}
	OnlyValuesInPaths  = Flag{Key: "format-table.partition-path-only-value"}
	TargetFileSize     = Size{"target-file-size", 256 << 20} // the default is that of a table with no primary key
	TargetFileRows     = Int{"target-file-row-num", math.MaxInt64}
	ManifestSize       = Size{"manifest.target-file-size", 8 << 20}
	ManifestMergeCount = Int{"manifest.merge-min-count", 30}
)

// MalformedText are the options that say what a bad line of a csv or json file does. Package format/text has the others.
var MalformedText = []Key{"csv.mode", "mode", "json.ignore-parse-errors"}

// The values of MergeEngine.
const (
	Deduplicate   = "deduplicate"
	PartialUpdate = "partial-update"
	Aggregation   = "aggregation"
	FirstRow      = "first-row"
)

// How the versions of a key become a row.
var (
	MergeEngine          = enum("merge-engine", Deduplicate, PartialUpdate, Aggregation, FirstRow)
	SequenceField        = List{"sequence.field"}
	SequenceOrder        = enum("sequence.field.sort-order", "ascending", "descending")
	SnapshotOrdering     = Flag{Key: "sequence.snapshot-ordering"}
	RowKindField         = List{"rowkind.field"}
	RecordTimeField      = List{"record-level.time-field"}
	IgnoreDelete         = Flag{Key: "ignore-delete"}
	PKClusteringOverride = Flag{Key: "pk-clustering-override"}

	AggregationRemovesOnDelete   = Flag{Key: "aggregation.remove-record-on-delete"}
	PartialUpdateRemovesOnDelete = Flag{Key: "partial-update.remove-record-on-delete"}
	PartialUpdateRemovesOnGroup  = List{"partial-update.remove-record-on-sequence-group"}
)

// IgnoreDeleteIn returns IgnoreDelete under the key that a table uses: its own, or
// else an older one.
func IgnoreDeleteIn(s *spec.Schema) Flag {
	for _, prefix := range []Key{"", "first-row.", "deduplicate.", "partial-update."} {
		if key := prefix + IgnoreDelete.Key; key.IsSet(s) {
			return Flag{Key: key}
		}
	}
	return IgnoreDelete
}

// Row ids, and changes to rows that leave their files in place.
var (
	RowTracking                = Flag{Key: "row-tracking.enabled"}
	DataEvolution              = Flag{Key: "data-evolution.enabled"}
	OmitWriteColumns           = Flag{Key: "data-evolution.write-cols-optimization.enabled"}
	DeletionVectors            = Flag{Key: "deletion-vectors.enabled"}
	DeletionVectors64          = Flag{Key: "deletion-vectors.bitmap64"}
	DeletionVectorsMergeOnRead = Flag{Key: "deletion-vectors.merge-on-read"}
)

// BLOB and VECTOR columns.
var (
	BlobFields           = List{"blob-field"}
	BlobDescriptorFields = List{"blob-descriptor-field"}
	BlobViewFields       = List{"blob-view-field"}
	VectorFields         = List{"vector-field"}
	VectorFileFormat     = Key("vector.file.format")

	// These turn a source that cannot be opened into NULL.
	BlobNullOnMissingFile  = Flag{Key: "blob-write-null-on-missing-file"}
	BlobNullOnFetchFailure = Flag{Key: "blob-write-null-on-fetch-failure"}

	// BlobSourceTable is the table whose credentials read the descriptors that are written.
	BlobSourceTable = Key(BlobSourcePrefix + "source-table")

	// NameColumn is paimonfs's own: the column that names the files under blobs/.
	NameColumn = Text{Key: "paimonfs.name-column"}
)

// BlobSourcePrefix comes before the storage options that read the descriptors that are written.
const BlobSourcePrefix = "blob-descriptor."

// DescriptorColumns returns BlobDescriptorFields, or the value of its older key.
func DescriptorColumns(s *spec.Schema) []string {
	if BlobDescriptorFields.IsSet(s) {
		return BlobDescriptorFields.Of(s)
	}
	return List{"blob.stored-descriptor-fields"}.Of(s)
}

// BlobFileSize returns the target size of a blob file, which defaults to TargetFileSize.
func BlobFileSize(s *spec.Schema) (int64, error) {
	size, err := TargetFileSize.Of(s)
	if err != nil {
		return 0, err
	}
	return Size{"blob.target-file-size", size}.Of(s)
}

// What a batch read sees.
var (
	FallbackBranch      = Key("scan.fallback-branch")
	PrimaryBranch       = Key("scan.primary-branch")
	ChainTable          = Flag{Key: "chain-table.enabled"}
	BatchScanMode       = enum("batch-scan-mode", "none", "compact")
	PostponeMergeOnRead = Flag{Key: "postpone.merge-on-read"}
)

var pinningKeys = []Key{
	"scan.snapshot-id", "scan.tag-name", "scan.timestamp", "scan.timestamp-millis", "scan.watermark", "scan.version",
	"scan.file-creation-time-millis", "scan.creation-time-millis", "scan.bucket",
	"incremental-between", "incremental-between-timestamp", "incremental-to-auto-tag",
}

// Pinning names an option that makes Java's batch read something other than the
// whole latest snapshot, or returns "".
func Pinning(s *spec.Schema) string {
	for _, key := range pinningKeys {
		if key.IsSet(s) {
			return key.String()
		}
	}
	if mode := enum("scan.mode", "default").Of(s); mode == "compacted-full" || mode == "latest-delta" {
		return "scan.mode=" + mode
	}
	return ""
}

// Work that paimonfs leaves to Flink and Spark, and only checks in a new table.
var (
	ChangelogProducer      = enum("changelog-producer", "none", "input", "full-compaction", "lookup")
	StreamingReadOverwrite = Flag{Key: "streaming-read-overwrite"}
	FullCompactionCommits  = Key("full-compaction.delta-commits")
	IncrementalClustering  = Flag{Key: "clustering.incremental"}
	MinSnapshots           = Int{"snapshot.num-retained.min", 10}
	MaxSnapshots           = Int{"snapshot.num-retained.max", math.MaxInt32}

	// These default to the values of MinSnapshots and MaxSnapshots.
	MinChangelogs = Key("changelog.num-retained.min")
	MaxChangelogs = Key("changelog.num-retained.max")
)
