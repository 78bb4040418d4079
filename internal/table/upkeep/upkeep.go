// Package upkeep measures a table's files and snapshots, and says which compaction or
// expiry is overdue by the table's own options. It reads metadata only, and changes nothing.
package upkeep

import (
	"context"
	"time"

	"github.com/paimonfs/paimonfs/internal/table/plan"
)

// Report is the content of stats.json.
type Report struct {
	Table     string            `json:"table"`
	Branch    string            `json:"branch,omitempty"`
	Partition map[string]string `json:"partition,omitempty"`
	Totals
	Snapshots Snapshots `json:"snapshots"` // of the whole table, also in a partition
	Overdue   []Task    `json:"overdue"`
}

// Task is overdue work, with the statements that do it.
type Task struct {
	Work   string `json:"work"` // compaction or expiry
	Reason string `json:"reason"`

	// Partitions is the first few of the PartitionCount that need the work.
	Partitions     []string `json:"partitions,omitempty"`
	PartitionCount int      `json:"partition_count,omitempty"`

	Flink string `json:"flink,omitempty"` // empty if Flink cannot name the table
	Spark string `json:"spark"`
}

// Measure reports on the partitions of a view's own branch that lie under some leading directories.
func Measure(ctx context.Context, view *plan.View, dirs []string, now time.Time) (*Report, error) {
	info := view.Table.Info()
	r := &Report{Table: info.ID.String(), Branch: info.Branch, Partition: view.Layout.Values(dirs), Overdue: []Task{}}
	buckets, err := view.FilesByBucket(ctx, dirs)
	if err != nil {
		return nil, err
	}
	compaction, err := r.measure(view.Schema, buckets)
	if err != nil {
		return nil, err
	}
	if compaction != nil {
		terms, err := partitionTerms(view, buckets, len(dirs))
		if err != nil {
			return nil, err
		}
		compaction.Flink, compaction.Spark = flink.compact(info, terms), spark.compact(info, terms)
		r.Overdue = append(r.Overdue, *compaction)
	}
	expiry, err := r.Snapshots.measure(ctx, view, now)
	if expiry != nil {
		r.Overdue = append(r.Overdue, *expiry)
	}
	return r, err
}
