package rowwrite

import (
	"context"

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
	sharer, knowsKeys := p.writer.(keySharer)
	return commit.ChangedSince(ctx, view, since, func(kind commit.Kind, entry *manifest.Entry) (bool, error) {
		number, found, err := p.partitions.find(entry.Partition)
		byKey := knowsKeys && p.Mode != Overwrite && kind != commit.Overwrite
		return found && (!byKey || sharer.sharesKeys(number, entry)), err
	})
}
