package tree

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"syscall"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/spec"
)

// BookmarkName is the file of a table that says which snapshot is the latest.
const BookmarkName = "bookmark"

// fingerprint tells a snapshot from the others that have had its id. The names of
// manifest lists are never reused, and stay the same in a tag and in a copy of the table.
func fingerprint(snapshot *spec.Snapshot) string {
	sum := sha256.Sum256([]byte(snapshot.BaseManifestList + "\n" + snapshot.DeltaManifestList))
	return fmt.Sprintf("%x", sum[:4])
}

// bookmarkOf returns the POINT of a snapshot, or of a table that has none.
func bookmarkOf(snapshot *spec.Snapshot) string {
	if snapshot == nil {
		return "snapshot/0"
	}
	return fmt.Sprintf("snapshot/%d-%s", snapshot.ID, fingerprint(snapshot))
}

func (s scope) bookmark(ctx context.Context) (node.Node, error) {
	view, err := s.view(ctx)
	if err == nil {
		err = view.CheckSnapshots()
	}
	if err != nil {
		return nil, err
	}
	if s.at == nil {
		s.tree.pins.release(s.id)
		s.tree.pins.synced(callerOf(ctx))
	}
	line := bookmarkOf(view.Snapshot) + "\n"
	file := newBytesFile([]byte(line), stamped(snapshotTime(view.Snapshot), line))
	file.attr.Expires = s.tree.ownChangesExpire()
	return file, nil
}

var fingerprinted = regexp.MustCompile(`^([0-9]+)-([0-9a-f]{8})$`)

// parseFingerprinted reads ID-FINGERPRINT.
func parseFingerprinted(text string) (id int64, mark string, ok bool) {
	match := fingerprinted.FindStringSubmatch(text)
	if match == nil {
		return 0, "", false
	}
	id, err := strconv.ParseInt(match[1], 10, 64)
	return id, match[2], err == nil
}

// bookmarkFinder finds the snapshot of an id and a fingerprint, or a tag of it once it has expired.
func bookmarkFinder(id int64, mark string) snapshotFinder {
	return func(ctx context.Context, table catalog.Table) (*spec.Snapshot, error) {
		snapshot, err := table.Snapshot(ctx, id)
		if errors.Is(err, catalog.ErrNotFound) {
			return taggedSnapshot(ctx, table, id, mark)
		}
		if err == nil && fingerprint(snapshot) != mark {
			return nil, rolledBack(id)
		}
		return snapshot, err
	}
}

func taggedSnapshot(ctx context.Context, table catalog.Table, id int64, mark string) (*spec.Snapshot, error) {
	latest, err := table.LatestSnapshot(ctx)
	if err != nil {
		return nil, err
	}
	if latest == nil || latest.ID < id {
		return nil, rolledBack(id)
	}
	tags, err := table.Documents(ctx, catalog.TagDocument)
	if err != nil {
		return nil, err
	}
	for _, tag := range tags {
		// A tag that cannot be read is no reason to miss another.
		snapshot, failure := readSnapshot(ctx, table, tag)
		if err = errors.Join(err, failure); failure == nil && snapshot.ID == id && fingerprint(snapshot) == mark {
			return snapshot, nil
		}
	}
	return nil, errors.Join(expiredPoint(fmt.Sprint("snapshot ", id)), err)
}

// The refusals of a point are not ENOENT, which a script could take for "no change".

func rolledBack(id int64) error {
	return refusal.Errorf(syscall.EIO, "snapshot %d is no longer the one that was read: the table was rolled back or made again; "+
		"start over from since/snapshot/0", id)
}

func expiredPoint(point string) error {
	return refusal.Errorf(syscall.EIO, "%s has expired; start over from since/snapshot/0, "+
		"and raise snapshot.time-retained or tag the snapshot to keep it for the next run", point)
}
