package commit

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/spec"
)

// NextSnapshotID returns the id of the snapshot that an Edit of the view becomes.
func NextSnapshotID(view *plan.View) int64 {
	if view.Snapshot == nil {
		return 1
	}
	return view.Snapshot.ID + 1
}

// NextRowID returns the first row id that an Edit of the view may give to a new row.
func NextRowID(ctx context.Context, view *plan.View) (int64, error) {
	switch base := view.Snapshot; {
	case base == nil:
		return 0, nil
	case base.NextRowID != nil:
		return *base.NextRowID, nil
	}
	// The last writer left nextRowId out of its snapshot.
	files, err := view.Files(ctx)
	return rowIDsEnd(files), err
}

// rowIDsEnd returns the id after the highest that the files hold, or 0.
func rowIDsEnd(entries []*manifest.Entry) (end int64) {
	for _, entry := range entries {
		if first := entry.File.FirstRowID; first != nil {
			end = max(end, *first+entry.File.RowCount)
		}
	}
	return end
}

// nextSnapshot returns the snapshot after the view's, without its manifests and its
// committer (Paimon's FileStoreCommitImpl).
func nextSnapshot(ctx context.Context, view *plan.View, kind Kind, entries []*manifest.Entry, now time.Time) (*spec.Snapshot, error) {
	var records int64
	for _, entry := range entries {
		records += sign(entry) * entry.File.RowCount
	}
	s := &spec.Snapshot{
		Version:          3,
		UUID:             uuid.NewString(),
		ID:               NextSnapshotID(view),
		SchemaID:         view.Schema.ID,
		CommitKind:       string(kind),
		TimeMillis:       now.UnixMilli(),
		DeltaRecordCount: &records,
		TotalRecordCount: new(records),
	}
	if options.RowTracking.Of(view.Schema) {
		next, err := NextRowID(ctx, view)
		if err != nil {
			return nil, err
		}
		s.NextRowID = new(max(next, rowIDsEnd(entries)))
	}
	if base := view.Snapshot; base != nil {
		s.IndexManifest, s.Watermark = base.IndexManifest, base.Watermark
		// Time travel searches snapshots by their time, so a slow clock must not turn it back.
		s.TimeMillis = max(s.TimeMillis, base.TimeMillis)
		if base.SchemaID == s.SchemaID {
			s.Statistics = base.Statistics
		}
		if base.TotalRecordCount != nil {
			*s.TotalRecordCount += *base.TotalRecordCount
		}
	}
	return s, nil
}

// sign is how an entry counts in a total.
func sign(entry *manifest.Entry) int64 {
	if entry.Kind == manifest.Delete {
		return -1
	}
	return 1
}

// partitionChanges returns what the entries add to each partition's totals (Paimon's PartitionEntry).
func partitionChanges(view *plan.View, entries []*manifest.Entry) ([]catalog.Partition, error) {
	var partitions []catalog.Partition
	index := map[string]int{}
	for _, entry := range entries {
		i, seen := index[string(entry.Partition)]
		if !seen {
			values, err := view.Layout.Spec(entry.Partition)
			if err != nil {
				return nil, err
			}
			i = len(partitions)
			index[string(entry.Partition)] = i
			partitions = append(partitions, catalog.Partition{Spec: values})
		}
		p := &partitions[i]
		p.RecordCount += sign(entry) * entry.File.RowCount
		p.FileSizeInBytes += sign(entry) * entry.File.Size
		p.FileCount += sign(entry)
		p.LastFileCreationTime = max(p.LastFileCreationTime, entry.File.CreationTime.UnixMilli())
		p.TotalBuckets = entry.TotalBuckets // removals come first, so the new files decide
	}
	return partitions, nil
}
