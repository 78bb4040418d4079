package commit

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
)

// EntryTest picks some of the files that a snapshot of a kind has added or removed.
type EntryTest func(kind Kind, entry *manifest.Entry) (bool, error)

// ChangedSince reports whether a snapshot after since, up to the view's, has an entry that passes a
// test. Compactions do not count. Where the table's history no longer tells, it says yes.
func ChangedSince(ctx context.Context, view *plan.View, since int64, test EntryTest) (bool, error) {
	latest := NextSnapshotID(view) - 1
	if latest < since {
		return true, nil
	}
	for id := since + 1; id <= latest; id++ {
		changed, err := changedBy(ctx, view.Table, id, test)
		if errors.Is(err, catalog.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return true, nil
		}
		if changed || err != nil {
			return changed, err
		}
	}
	return false, nil
}

func changedBy(ctx context.Context, table catalog.Table, id int64, test EntryTest) (bool, error) {
	snapshot, err := table.Snapshot(ctx, id)
	if err != nil || Kind(snapshot.CommitKind) == Compact {
		return false, err
	}
	dir := manifest.In(table.Files(), table.Info().Location)
	list, err := dir.ReadList(ctx, snapshot.DeltaManifestList, snapshot.DeltaManifestListSize)
	if err != nil {
		return false, err
	}
	manifests, err := dir.ReadAll(ctx, list)
	if err != nil {
		return false, err
	}
	for _, entry := range slices.Concat(manifests...) {
		if passes, err := test(Kind(snapshot.CommitKind), entry); passes || err != nil {
			return err == nil, err
		}
	}
	return false, nil
}
