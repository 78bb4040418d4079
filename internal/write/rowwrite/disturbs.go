package rowwrite

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/commit"
)

// keySharer is a writer that can rule out more of a partition's files than Disturbs does.
type keySharer interface {
	// sharesKeys reports whether a file of the partition with this number may have one of the writer's keys.
	sharesKeys(partition int32, file *manifest.Entry) bool
}

// Disturbs reports whether committing the rows to the view could erase or revive rows
// that were changed after the snapshot since, which is 0 for an empty table. It is for
// rows that were once committed on top of that snapshot, and then lost. Where the table's
// history no longer tells, it says yes.
func (p *Prepared) Disturbs(ctx context.Context, view *plan.View, since int64) (bool, error) {
	if p.rows == 0 || p.Mode == Insert && len(p.schema.PrimaryKeys) == 0 {
		return false, nil
	}
	latest := commit.NextSnapshotID(view) - 1
	if latest < since {
		return true, nil
	}
	for id := since + 1; id <= latest; id++ {
		disturbs, err := p.disturbsSnapshot(ctx, view.Table, id)
		if errors.Is(err, catalog.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return true, nil
		}
		if disturbs || err != nil {
			return disturbs, err
		}
	}
	return false, nil
}

func (p *Prepared) disturbsSnapshot(ctx context.Context, table catalog.Table, id int64) (bool, error) {
	snapshot, err := table.Snapshot(ctx, id)
	if err != nil || snapshot.CommitKind == string(commit.Compact) {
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
	sharer, byKey := p.writer.(keySharer)
	byKey = byKey && p.Mode != Overwrite && snapshot.CommitKind != string(commit.Overwrite)
	for _, entry := range slices.Concat(manifests...) {
		number, found, err := p.partitions.find(entry.Partition)
		if err != nil || found && (!byKey || sharer.sharesKeys(number, entry)) {
			return err == nil, err
		}
	}
	return false, nil
}
