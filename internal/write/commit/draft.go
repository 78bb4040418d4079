package commit

import (
	"context"
	"slices"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
)

// draft is the snapshot of one attempt, with every file that it needs, up to its publication.
type draft struct {
	catalog.Commit

	view      *plan.View
	edit      *Edit
	settings  settings
	manifests manifest.Dir

	uploads []datafile.Upload // of edit.files

	// The names of the manifests that were written, also if a later write failed.
	baseNames, deltaNames, changelogNames []string
	indexName                             string
}

// writeDraft uploads an edit's files and writes its manifests. The uploader owns all that it writes.
func writeDraft(ctx context.Context, view *plan.View, edit *Edit, settings settings, uploader *datafile.Uploader) (_ *draft, err error) {
	d := &draft{
		Commit: catalog.Commit{Base: view.Snapshot}, view: view, edit: edit, settings: settings,
		manifests: manifest.In(view.Table.Files(), view.Table.Info().Location).WithZone(view.Zone()),
	}
	if d.uploads, err = uploader.Upload(ctx, edit.files()...); err != nil {
		return nil, err
	}
	now := time.Now()
	entries := edit.entries(view.Schema.ID, d.uploads, now)
	if d.Snapshot, err = nextSnapshot(ctx, view, edit.Kind, entries, now); err != nil {
		return nil, err
	}
	if d.Partitions, err = partitionChanges(view, entries); err != nil {
		return nil, err
	}
	if len(edit.Properties) > 0 {
		d.Snapshot.Properties = edit.Properties
	}

	group, ctx := safe.NewGroup(ctx, 4)
	group.Go(func() error { return d.writeChangelog(ctx, now) })
	group.Go(func() error { return d.writeBase(ctx) })
	group.Go(func() error { return d.writeDelta(ctx, entries) })
	group.Go(func() error { return d.writeIndex(ctx) })
	err = group.Wait()
	for _, location := range d.metadata() {
		uploader.Own(location)
	}
	if err != nil {
		return nil, err
	}
	return d, nil
}

func (d *draft) writeBase(ctx context.Context) error {
	before, err := d.manifests.List(ctx, d.Base)
	if err != nil {
		return err
	}
	list, err := d.mergeManifests(ctx, before)
	if err != nil {
		return err
	}
	d.baseNames = newManifests(list, before)
	d.Snapshot.BaseManifestList, d.Snapshot.BaseManifestListSize, err = d.manifests.WriteList(ctx, list)
	return err
}

func (d *draft) writeDelta(ctx context.Context, entries []*manifest.Entry) error {
	list, name, size, err := d.manifests.WriteListed(ctx, d.view.Layout.Fields, entries, d.settings.manifestSize)
	d.deltaNames, d.Snapshot.DeltaManifestList, d.Snapshot.DeltaManifestListSize = newManifests(list, nil), name, size
	return err
}

func (d *draft) writeChangelog(ctx context.Context, now time.Time) error {
	files := d.edit.Changelog
	if len(files) == 0 {
		return nil
	}
	entries := addedEntries(files, d.view.Schema.ID, d.uploads[len(d.uploads)-len(files):], now)
	list, name, size, err := d.manifests.WriteListed(ctx, d.view.Layout.Fields, entries, d.settings.manifestSize)
	var records int64
	for _, entry := range entries {
		records += entry.File.RowCount
	}
	d.changelogNames, d.Snapshot.ChangelogRecordCount = newManifests(list, nil), &records
	d.Snapshot.ChangelogManifestList, d.Snapshot.ChangelogManifestListSize = name, size
	return err
}

// writeIndex leaves the snapshot with its base's index manifest if the edit changes no index.
func (d *draft) writeIndex(ctx context.Context) error {
	if len(d.edit.AddedIndexes)+len(d.edit.RemovedIndexes) == 0 {
		return nil
	}
	before, err := d.view.IndexFiles(ctx)
	if err != nil {
		return err
	}
	d.indexName, err = d.manifests.WriteIndex(ctx, d.edit.indexEntries(before, d.uploads[len(d.edit.Added):]))
	d.Snapshot.IndexManifest = d.indexName
	return err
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

// mergeManifests keeps the list short. Once enough small manifests trail it, the
// newer half of them is merged, together with older ones that are not much larger
// than that half. So an entry is rewritten a logarithmic number of times, and the
// usual merge is as small on an old table as on a new one.
func (d *draft) mergeManifests(ctx context.Context, list []manifest.ListEntry) ([]manifest.ListEntry, error) {
	small := len(list)
	for small > 0 && list[small-1].Size < d.settings.manifestSize {
		small--
	}
	count := max(d.settings.manifestMergeCount, 2)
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
	merged, err := d.manifests.Merge(ctx, d.view.Layout.Fields, list[from:], d.settings.manifestSize, 2)
	return slices.Concat(list[:from], merged), err
}

// metadata returns the locations of the manifests and lists that were written for the draft.
func (d *draft) metadata() []string {
	lists := []string{d.Snapshot.BaseManifestList, d.Snapshot.DeltaManifestList, d.Snapshot.ChangelogManifestList}
	return d.locate(slices.Concat(d.baseNames, d.deltaNames, d.changelogNames, []string{d.indexName}, lists))
}

// locations is metadata, and the new data, index and changelog files.
func (d *draft) locations() []string {
	locations := d.metadata()
	for _, upload := range d.uploads {
		locations = append(locations, upload.Location)
	}
	return locations
}

// locate skips empty names.
func (d *draft) locate(names []string) (locations []string) {
	for _, name := range names {
		if name != "" {
			locations = append(locations, d.manifests.Location(name))
		}
	}
	return locations
}

func (d *draft) receipt() *Receipt {
	r := &Receipt{
		User:              d.Snapshot.CommitUser,
		Identifier:        d.Snapshot.CommitIdentifier,
		SnapshotID:        d.Snapshot.ID,
		RowIDs:            d.edit.RowIDs,
		DeltaManifestList: d.Snapshot.DeltaManifestList,
	}
	if r.Files = append(r.Files, d.uploads...); len(r.Files) == 0 {
		for _, location := range d.locate(slices.Concat(d.deltaNames, []string{d.indexName})) {
			r.Files = append(r.Files, datafile.Upload{Location: location})
		}
	}
	for i, added := range d.edit.Added {
		for _, move := range added.Moves {
			move.To = d.uploads[i].Name()
			r.Moves = append(r.Moves, move)
		}
	}
	return r
}
