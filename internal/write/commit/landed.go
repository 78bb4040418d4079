package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
)

// ErrUndecidable means that the table no longer shows whether a commit landed. Its
// snapshot id has expired, and its files are gone. Compaction may have replaced them
// after it landed, or orphan cleaning removed them because it did not. Asking again
// will not help.
var ErrUndecidable = errors.New("the table no longer shows whether the commit landed")

// Landed reports whether the commit is part of the table's history now. It asks
// the storage or server, not the cache, so it also tells whether a snapshot that
// was published is still there, or has been overwritten or rolled back.
func Landed(ctx context.Context, table catalog.Table, receipt *Receipt) (bool, error) {
	table.Refresh()
	latest, err := table.LatestSnapshot(ctx)
	if err != nil {
		return false, err
	}
	return landedBy(ctx, table, latest, receipt)
}

// landedBy reports whether the commit is in the history that leads to latest.
func landedBy(ctx context.Context, table catalog.Table, latest *spec.Snapshot, receipt *Receipt) (bool, error) {
	if latest == nil || latest.ID <= receipt.SnapshotID {
		return latest != nil && receipt.matches(latest), nil
	}
	snapshot, err := table.Snapshot(ctx, receipt.SnapshotID)
	expired := errors.Is(err, catalog.ErrNotFound)
	if err != nil && !expired {
		return false, err
	}
	if !expired && receipt.matches(snapshot) {
		return true, nil
	}
	// Our snapshot may have expired or been overwritten after later ones were built on it.
	if found, err := mentions(ctx, table, latest, receipt.Files); found || err != nil {
		return found, err
	}
	if expired {
		return landedBeforeExpiry(ctx, table, receipt)
	}
	return removalsWereInherited(ctx, table, snapshot, receipt)
}

// mentions reports whether a snapshot names any of the files, directly or in its manifests.
func mentions(ctx context.Context, table catalog.Table, snapshot *spec.Snapshot, files []datafile.Upload) (bool, error) {
	names := map[string]bool{}
	for _, file := range files {
		names[file.Name()] = true
	}
	dir := manifest.In(table.Files(), table.Info().Location)
	indexes, err := dir.ReadIndex(ctx, snapshot.IndexManifest)
	if err != nil {
		return false, err
	}
	if names[snapshot.IndexManifest] || slices.ContainsFunc(indexes, func(e manifest.IndexEntry) bool { return names[e.Name] }) {
		return true, nil
	}
	list, err := dir.List(ctx, snapshot)
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(list, func(m manifest.ListEntry) bool { return names[m.Name] }) {
		return true, nil
	}
	manifests, err := dir.ReadAll(ctx, list)
	if err != nil {
		return false, err
	}
	for _, entries := range manifests {
		if slices.ContainsFunc(entries, func(e *manifest.Entry) bool { return names[e.File.Name] }) {
			return true, nil
		}
	}
	return false, nil
}

// removalsWereInherited decides for a commit that only removes files, when a rival's
// snapshot has its id and no snapshot lists its manifests, which a merge may have
// replaced. The next snapshot starts with the live files of the one that it was built
// on. If it starts without a file that we removed and the rival kept, it was built on ours.
func removalsWereInherited(ctx context.Context, table catalog.Table, rival *spec.Snapshot, receipt *Receipt) (bool, error) {
	dir := manifest.In(table.Files(), table.Info().Location)
	if len(receipt.Files) == 0 || receipt.Files[0].Location != dir.Location(receipt.Files[0].Name()) {
		return false, nil // it adds files
	}
	removals, err := readEntries(ctx, dir, receipt.DeltaManifestList)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil // orphan cleaning has left nothing to go by
	} else if err != nil {
		return false, err
	}
	next, err := table.Snapshot(ctx, rival.ID+1)
	if err != nil {
		return false, err
	}
	inRival, err := readEntries(ctx, dir, rival.BaseManifestList, rival.DeltaManifestList)
	if err != nil {
		return false, err
	}
	inherited, err := readEntries(ctx, dir, next.BaseManifestList)
	if err != nil {
		return false, err
	}
	return countLive(inherited, removals) < countLive(inRival, removals), nil
}

// countLive returns how many of the files that removals name are live in entries.
func countLive(entries, removals []*manifest.Entry) int {
	return len(manifest.Live(entries)) - len(manifest.Live(slices.Concat(entries, removals)))
}

func readEntries(ctx context.Context, dir manifest.Dir, listNames ...string) (entries []*manifest.Entry, _ error) {
	for _, name := range listNames {
		list, err := dir.ReadList(ctx, name, 0)
		if err != nil {
			return nil, err
		}
		manifests, err := dir.ReadAll(ctx, list)
		if err != nil {
			return nil, err
		}
		entries = append(entries, slices.Concat(manifests...)...)
	}
	return entries, nil
}

// landedBeforeExpiry decides for a commit whose snapshot id has expired and whose
// files are not in use. Expiry deletes a snapshot's manifest lists, unless a tag or a
// changelog keeps a copy of the snapshot. So if our list exists and there is no such
// copy, our snapshot was never published.
func landedBeforeExpiry(ctx context.Context, table catalog.Table, receipt *Receipt) (bool, error) {
	tags, err := table.Documents(ctx, catalog.TagDocument)
	if err != nil {
		return false, err
	}
	for _, tag := range tags {
		data, err := table.Read(ctx, tag)
		if err != nil {
			return false, err
		}
		if snapshot, err := spec.ParseSnapshot(data); err == nil && snapshot.ID == receipt.SnapshotID {
			return receipt.matches(snapshot), nil
		}
	}
	info, store := table.Info(), table.Files().Store()
	hasChangelog, err := exists(ctx, store, layout.Changelog(layout.BranchDir(info.Location, info.Branch), receipt.SnapshotID))
	if err != nil {
		return false, err
	}
	hasList, err := exists(ctx, store, manifest.In(table.Files(), info.Location).Location(receipt.DeltaManifestList))
	if err != nil || hasList && !hasChangelog {
		return false, err
	}
	return false, fmt.Errorf("snapshot %d of %s has expired: %w", receipt.SnapshotID, info.ID, ErrUndecidable)
}

func exists(ctx context.Context, store storage.Store, location string) (bool, error) {
	_, err := store.Stat(ctx, location)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
