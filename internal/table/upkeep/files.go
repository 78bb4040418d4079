package upkeep

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/spec"
)

// shownPartitions bounds Task.Partitions.
const shownPartitions = 20

// Totals describes the live files.
type Totals struct {
	Partitions int   `json:"partitions"`
	Buckets    int   `json:"buckets"`
	Files      int   `json:"files"`
	Bytes      int64 `json:"bytes"`
	Records    int64 `json:"records"` // in all files, so old versions and deleted rows count

	BlobFiles      int   `json:"blob_files"` // those of BLOB and VECTOR columns, which never count as small
	SmallFiles     int   `json:"small_files"`
	SmallFileBytes int64 `json:"small_file_threshold"`
	HiddenFiles    int   `json:"hidden_files"`
	SortedRuns     *int  `json:"sorted_runs"` // the most in one bucket; nil without a primary key
}

// measure adds the buckets up, and returns the compaction that they need, if any.
func (f *Totals) measure(schema *spec.Schema, buckets []plan.BucketFiles) (*Task, error) {
	trigger, triggerErr := options.SortedRunTrigger.Of(schema)
	minFiles, minFilesErr := options.CompactionMinFiles.Of(schema)
	var err error
	f.SmallFileBytes, err = options.SmallFileSize(schema)
	if err = errors.Join(err, triggerErr, minFilesErr); err != nil {
		return nil, err
	}
	keyed := len(schema.PrimaryKeys) > 0
	var overdue []string
	var mostRuns, mostSmall int
	for i, b := range buckets {
		if len(b.Dirs) > 0 && (i == 0 || !slices.Equal(b.Dirs, buckets[i-1].Dirs)) {
			f.Partitions++
		}
		small, runs := f.add(b), sortedRuns(b.Files)
		if options.DataEvolution.Of(schema) {
			small = f.adjacentSmall(b.Files)
		}
		mostRuns, mostSmall = max(mostRuns, runs), max(mostSmall, small)
		if b.Hidden > 0 || keyed && int64(runs) > trigger || !keyed && int64(small) >= max(minFiles, 2) {
			overdue = append(overdue, path.Join(b.Dirs...))
		}
	}
	if keyed {
		f.SortedRuns = &mostRuns
	}
	if overdue == nil {
		return nil, nil
	}
	task := &Task{Work: "compaction"}
	switch {
	case f.HiddenFiles > 0:
		task.Reason = fmt.Sprintf("hidden_files is %d, and no batch read sees their rows until they are compacted", f.HiddenFiles)
	case keyed:
		task.Reason = fmt.Sprintf("a bucket has %d sorted runs, and %s is %d", mostRuns, options.SortedRunTrigger, trigger)
	default:
		task.Reason = fmt.Sprintf("a bucket has %d small files that can be joined, and %s is %d", mostSmall, options.CompactionMinFiles, minFiles)
	}
	if f.Partitions > 0 {
		overdue = slices.Compact(overdue)
		task.Partitions, task.PartitionCount = overdue[:min(len(overdue), shownPartitions)], len(overdue)
	}
	return task, nil
}

// add counts a bucket, and returns the number of its small files.
func (f *Totals) add(b plan.BucketFiles) (small int) {
	for _, e := range b.Files {
		f.Bytes, f.Records = f.Bytes+e.File.Size, f.Records+e.File.RowCount
		if isBlobOrVector(e) {
			f.BlobFiles++
		} else if e.File.Size < f.SmallFileBytes {
			small++
		}
	}
	f.Buckets, f.Files, f.SmallFiles, f.HiddenFiles = f.Buckets+1, f.Files+len(b.Files), f.SmallFiles+small, f.HiddenFiles+b.Hidden
	return small
}

func isBlobOrVector(e *manifest.Entry) bool { return e.File.IsBlob() || e.File.IsVector() }

// sortedRuns counts as Paimon's Levels does: each file of level 0, and each other level.
func sortedRuns(bucket []*manifest.Entry) (runs int) {
	if bucket[0].Bucket == layout.PostponeBucket {
		return 0
	}
	seen := map[int]bool{}
	for _, e := range bucket {
		if level := e.File.Level; level == 0 || !seen[level] {
			seen[level] = true
			runs++
		}
	}
	return runs
}

// adjacentSmall returns the most small files whose row ids have no gap. With data evolution, only such files are joined.
func (f *Totals) adjacentSmall(bucket []*manifest.Entry) (most int) {
	small := slices.DeleteFunc(slices.Clone(bucket), func(e *manifest.Entry) bool {
		return isBlobOrVector(e) || e.File.Size >= f.SmallFileBytes || e.File.FirstRowID == nil
	})
	slices.SortFunc(small, func(a, b *manifest.Entry) int { return cmp.Compare(*a.File.FirstRowID, *b.File.FirstRowID) })
	start, end := 0, int64(0)
	for i, e := range small {
		if *e.File.FirstRowID > end {
			start = i
		}
		end, most = max(end, *e.File.FirstRowID+e.File.RowCount), max(most, i-start+1)
	}
	return most
}
