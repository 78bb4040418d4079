package options

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/spec"
)

// When Flink and Spark compact a table, and expire its snapshots.
var (
	SortedRunTrigger       = Int{"num-sorted-run.compaction-trigger", 5}
	CompactionMinFiles     = Int{"compaction.min.file-num", 5}
	SnapshotTime           = Duration{"snapshot.time-retained", time.Hour}
	SnapshotExpireLimit    = Int{"snapshot.expire.limit", 50}
	ConsumersKeepChangelog = Flag{Key: "consumer.changelog-only"}

	smallFileRatio = Text{"compaction.small-file-ratio", "0.7"}
)

// SmallFileSize returns the size in bytes under which compaction takes a file for small.
func SmallFileSize(s *spec.Schema) (int64, error) {
	target := TargetFileSize
	if len(s.PrimaryKeys) > 0 {
		target.Default = 128 << 20
	}
	size, err := target.Of(s)
	if err != nil {
		return 0, err
	}
	ratio, err := strconv.ParseFloat(strings.TrimSpace(smallFileRatio.Of(s)), 64)
	small := float64(size) * ratio
	if err != nil || !(small >= 0 && small < math.MaxInt64) {
		return 0, fmt.Errorf("the table's option %s=%s is not a ratio, such as 0.7", smallFileRatio, smallFileRatio.Raw(s))
	}
	return int64(small), nil
}

// Duration is an option whose value Paimon's TimeUtils reads, such as "1 h".
type Duration struct {
	Key
	Default time.Duration
}

var timeUnits = map[string]time.Duration{
	"d": 24 * time.Hour, "day": 24 * time.Hour, "days": 24 * time.Hour,
	"h": time.Hour, "hour": time.Hour, "hours": time.Hour,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute, "minutes": time.Minute,
	"s": time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
	"": time.Millisecond, "ms": time.Millisecond, "milli": time.Millisecond, "millis": time.Millisecond,
	"millisecond": time.Millisecond, "milliseconds": time.Millisecond,
	"µs": time.Microsecond, "micro": time.Microsecond, "micros": time.Microsecond, "microsecond": time.Microsecond, "microseconds": time.Microsecond,
	"ns": 1, "nano": 1, "nanos": 1, "nanosecond": 1, "nanoseconds": 1,
}

// Of returns the value, which is at most 292 years, or an error that names the option.
func (d Duration) Of(s *spec.Schema) (time.Duration, error) {
	if !d.IsSet(s) {
		return d.Default, nil
	}
	text := strings.ToLower(d.Trimmed(s))
	label := strings.TrimLeft(text, "0123456789")
	count, err := strconv.ParseInt(text[:len(text)-len(label)], 10, 64)
	unit, known := timeUnits[strings.TrimSpace(label)]
	if err != nil || !known {
		return 0, fmt.Errorf("the table's option %s=%s is not a duration, such as 1 h", d, d.Raw(s))
	}
	return min(time.Duration(count), math.MaxInt64/unit) * unit, nil
}
