package commit

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/spec"
)

// draft is a snapshot that lacks only its committer's name.
type draft struct {
	catalog.Commit
	metadata []string // the locations of the manifests and lists that were written for it
}

// writeMetadata writes the manifests and lists of a plan whose files are uploaded.
func writeMetadata(ctx context.Context, p *commitPlan, u *uploader) (*draft, error) {
	now := time.Now()
	entries := make([]*manifest.Entry, len(p.dataFiles))
	for i, file := range p.dataFiles {
		entries[i] = file.entry
		file.entry.File.Name, file.entry.File.Size, file.entry.File.CreationTime = file.name(), file.Size, now.UTC()
	}
	entries = slices.Concat(p.removedFiles, entries)
	snapshot := p.snapshot(entries, now)
	partitions, err := p.partitionStatistics(entries)
	if err != nil {
		return nil, err
	}

	var baseNames, deltaNames, indexNames []string
	group, ctx := safe.NewGroup(ctx, 3)
	group.Go(func() error {
		before, err := p.manifests.List(ctx, p.view.Snapshot)
		if err != nil {
			return err
		}
		list, err := p.mergeManifests(ctx, before)
		if err != nil {
			return err
		}
		snapshot.BaseManifestList, snapshot.BaseManifestListSize, err = p.manifests.WriteList(ctx, list)
		baseNames = append(newManifests(list, before), snapshot.BaseManifestList)
		return err
	})
	group.Go(func() error {
		list, err := p.manifests.Write(ctx, p.view.Layout.Fields, entries, p.settings.manifestSize)
		if err != nil {
			return err
		}
		snapshot.DeltaManifestList, snapshot.DeltaManifestListSize, err = p.manifests.WriteList(ctx, list)
		deltaNames = append(newManifests(list, nil), snapshot.DeltaManifestList)
		return err
	})
	if len(p.indexFiles) > 0 {
		group.Go(func() (err error) {
			indexes := p.keptIndexes
			for _, file := range p.indexFiles {
				file.entry.Name, file.entry.Size = file.name(), file.Size
				indexes = append(indexes, file.entry)
			}
			snapshot.IndexManifest, err = p.manifests.WriteIndex(ctx, indexes)
			indexNames = []string{snapshot.IndexManifest}
			return err
		})
	}
	err = group.Wait()

	d := &draft{Commit: catalog.Commit{Base: p.view.Snapshot, Snapshot: snapshot, Partitions: partitions}}
	for _, name := range slices.Concat(baseNames, deltaNames, indexNames) {
		if name != "" {
			location := p.manifests.Location(name)
			u.track(location)
			d.metadata = append(d.metadata, location)
		}
	}
	return d, err
}

func newManifests(list, before []manifest.ListEntry) (names []string) {
	old := make(map[string]bool, len(before))
	for _, m := range before {
		old[m.Name] = true
	}
	for _, m := range list {
		if !old[m.Name] {
			names = append(names, m.Name)
		}
	}
	return names
}

// snapshot returns the next snapshot without its manifest lists (Paimon's FileStoreCommitImpl).
func (p *commitPlan) snapshot(entries []*manifest.Entry, now time.Time) *spec.Snapshot {
	var records int64
	for _, entry := range entries {
		records += sign(entry) * entry.File.RowCount
	}
	s := &spec.Snapshot{
		Version:          3,
		UUID:             uuid.NewString(),
		ID:               p.snapshotID,
		SchemaID:         p.view.Schema.ID,
		CommitKind:       p.commitKind(),
		TimeMillis:       now.UnixMilli(),
		DeltaRecordCount: &records,
		TotalRecordCount: new(records),
	}
	if p.view.Schema.Enabled("row-tracking.enabled") {
		s.NextRowID = &p.nextRowID
	}
	if base := p.view.Snapshot; base != nil {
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
	return s
}

// commitKind decides what streaming and incremental readers get: the files of an APPEND,
// each taken for new rows, and nothing of an OVERWRITE. The files of an update give them
// rows of NULLs, or an exception that they never get past.
func (p *commitPlan) commitKind() string {
	removes := len(p.indexFiles)+len(p.removedFiles) > 0 // Java's readers expect neither in an APPEND
	if removes || p.updates && len(p.rowIDs) == 0 {
		return "OVERWRITE"
	}
	return "APPEND"
}

// sign is how an entry counts in a total.
func sign(entry *manifest.Entry) int64 {
	if entry.Kind == manifest.Delete {
		return -1
	}
	return 1
}

func (p *commitPlan) partitionStatistics(entries []*manifest.Entry) ([]catalog.Partition, error) {
	var partitions []catalog.Partition
	index := map[string]int{}
	for _, entry := range entries {
		i, seen := index[string(entry.Partition)]
		if !seen {
			values, err := p.view.Layout.Spec(entry.Partition)
			if err != nil {
				return nil, err
			}
			i = len(partitions)
			index[string(entry.Partition)] = i
			partitions = append(partitions, catalog.Partition{Spec: values, TotalBuckets: entry.TotalBuckets})
		}
		partitions[i].RecordCount += sign(entry) * entry.File.RowCount
		partitions[i].FileSizeInBytes += sign(entry) * entry.File.Size
		partitions[i].FileCount += sign(entry)
		partitions[i].LastFileCreationTime = max(partitions[i].LastFileCreationTime, entry.File.CreationTime.UnixMilli())
	}
	return partitions, nil
}

// mergeManifests keeps the list short. Once enough small manifests trail it, the
// newer half of them is merged, together with older ones that are not much larger
// than that. So an entry is rewritten a logarithmic number of times, and the usual
// merge is as small on an old table as on a new one.
func (p *commitPlan) mergeManifests(ctx context.Context, list []manifest.ListEntry) ([]manifest.ListEntry, error) {
	small := len(list)
	for small > 0 && list[small-1].Size < p.settings.manifestSize {
		small--
	}
	count := max(p.settings.manifestMergeCount, 2)
	if len(list)-small < count {
		return list, nil
	}
	from, taken := len(list), int64(0)
	for ; from > small; from-- {
		entries := list[from-1].Added + list[from-1].Deleted
		if len(list)-from > count/2 && entries > 2*taken {
			break
		}
		taken += entries
	}
	merged, err := p.manifests.Merge(ctx, p.view.Layout.Fields, list[from:], p.settings.manifestSize, 2)
	return slices.Concat(list[:from], merged), err
}
