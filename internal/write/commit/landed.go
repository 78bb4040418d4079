package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
)

// Receipt describes one attempt to publish a snapshot, well enough to find out
// later whether it landed. It survives encoding/json.
type Receipt struct {
	User       string `json:"user"`
	Identifier int64  `json:"identifier"`
	SnapshotID int64  `json:"snapshotId"`

	// RowIDs has the row id of each of Changes.Appends.
	RowIDs []int64 `json:"rowIds,omitempty"`

	DeltaManifestList string   `json:"deltaManifestList"`
	Files             []Upload `json:"files,omitempty"` // the data and index files that it adds

	// Moves has the values that it leaves as they are, but keeps in another blob file.
	Moves []Move `json:"moves,omitempty"`
}

// Move is a run of values that a commit copied from a blob file to the one that replaces it.
type Move struct {
	From       string `json:"from"`       // a file's name
	FromOffset int64  `json:"fromOffset"` // of the first value
	To         string `json:"to"`
	ToOffset   int64  `json:"toOffset"`
	Size       int64  `json:"size"` // of the run's records
}

// Moved returns where the commit has put the value that was at an offset of a blob file, if it copied it.
func (r *Receipt) Moved(file string, offset int64) (newFile string, newOffset int64, moved bool) {
	for _, m := range r.Moves {
		if offset >= m.FromOffset && offset < m.FromOffset+m.Size && m.From == file {
			return m.To, m.ToOffset + offset - m.FromOffset, true
		}
	}
	return "", 0, false
}

func (r *Receipt) matches(s *spec.Snapshot) bool {
	return s.ID == r.SnapshotID && s.CommitUser == r.User && s.CommitIdentifier == r.Identifier
}

// ErrUndecidable means that the table no longer shows whether a commit landed:
// its snapshot id has expired and every trace of the attempt is gone, which
// compaction does to a commit that landed and orphan cleaning to one that did
// not. Asking again will not help.
var ErrUndecidable = errors.New("the table no longer shows whether the commit landed")

// Landed reports whether the commit is part of the table's history now. It asks
// the storage or server, not the cache, so it also tells whether a snapshot that
// was published is still standing, or has been overwritten or rolled back.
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
	// A snapshot that was overwritten lives on in those that were built on it.
	if found, err := mentions(ctx, table, latest, receipt.Files); found || err != nil || !expired {
		return found, err
	}
	return landedBeforeExpiry(ctx, table, receipt)
}

// mentions reports whether a snapshot's manifests name any of the files.
func mentions(ctx context.Context, table catalog.Table, snapshot *spec.Snapshot, files []Upload) (bool, error) {
	names := map[string]bool{}
	for _, file := range files {
		names[path.Base(file.Location)] = true
	}
	dir := manifest.In(table.Files(), table.Info().Location)
	indexes, err := dir.ReadIndex(ctx, snapshot.IndexManifest)
	if err != nil {
		return false, err
	}
	for _, index := range indexes {
		if names[index.Name] {
			return true, nil
		}
	}
	list, err := dir.List(ctx, snapshot)
	if err != nil {
		return false, err
	}
	manifests, err := dir.ReadAll(ctx, list)
	if err != nil {
		return false, err
	}
	for _, entries := range manifests {
		for _, entry := range entries {
			if names[entry.File.Name] {
				return true, nil
			}
		}
	}
	return false, nil
}

// landedBeforeExpiry decides for a commit whose snapshot id has expired and whose
// files are not in use. Expiry deletes a snapshot's manifest lists unless a tag or
// a changelog keeps a copy of the snapshot, so a list that is still there without
// either was never published.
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
	branch := info.Location
	if info.Branch != "" {
		branch = storage.Join(branch, "branch", "branch-"+info.Branch)
	}
	hasChangelog, err := exists(ctx, store, storage.Join(branch, "changelog", "changelog-"+strconv.FormatInt(receipt.SnapshotID, 10)))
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
