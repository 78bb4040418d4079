package options

// How rows are written to a primary-key table.
var (
	ChangelogFilePrefix = Text{"changelog-file.prefix", "changelog-"}
	OverwriteUpgrade    = Flag{"overwrite-upgrade", true}
	CompactionTrigger   = Int{"num-sorted-run.compaction-trigger", 5}
	DynamicBucketRows   = Int{"dynamic-bucket.target-row-num", 2_000_000}
	DynamicMaxBuckets   = Int{"dynamic-bucket.max-buckets", -1}

	// Levels defaults to one more than CompactionTrigger.
	Levels = Key("num-levels")

	// SoleWriter is paimonfs's own: no other job writes while it does, so it may assign dynamic buckets.
	SoleWriter = Flag{Key: "paimonfs.sole-writer"}
	// HiddenWrites is paimonfs's own: it may write rows that no batch read sees until a compaction.
	HiddenWrites = Flag{Key: "paimonfs.hidden-writes"}
)
