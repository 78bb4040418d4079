package outbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/write/commit"
)

// Java and pypaimon can replace a snapshot just after it was published. So a
// committed batch keeps its data until its snapshot has stood for Config.Recheck.

// newestEvery is how often the newest such snapshot is checked meanwhile, in units of Config.Settle.
const newestEvery = 5

// recheckScope says which committed batches to check. Each includes the one before.
type recheckScope uint8

const (
	recheckDue    recheckScope = iota // those that are old enough to confirm and, now and then, the newest
	recheckNewest                     // the newest in any case
	recheckAll
	confirmAll // and confirm even the young ones
)

// recheck confirms the old batches that stand, and stages again the changes of any
// that do not. It reports whether there were such. It needs the commit lock.
func (q *Queue) recheck(ctx context.Context, scope recheckScope) (restored bool, err error) {
	if len(q.committed) == 0 || q.current != nil && scope == recheckDue {
		return false, nil
	}
	config, now := q.outbox.config, q.outbox.Now()
	isOld := func(b *batch) bool { return scope == confirmAll || now.Sub(b.CommittedAt) >= config.Recheck }
	checksNewest := scope >= recheckNewest || now.Sub(q.checkedAt)/newestEvery >= config.Settle
	if !checksNewest && !isOld(q.committed[0]) {
		return false, nil
	}
	if table := q.knownTable(); table != nil {
		table.Refresh()
	}
	table, err := q.findTable(ctx)
	if err != nil {
		return false, err
	}

	var standing []Batch // newer than the one in hand
	batches := slices.Clone(q.committed)
	for i, b := range slices.Backward(batches) {
		stands, isNewest := true, i == len(batches)-1
		if scope >= recheckAll || restored || isOld(b) || (checksNewest && isNewest) {
			if stands, err = isStanding(ctx, table, b.Receipt); err != nil {
				return restored, err
			}
		}
		if stands {
			standing = append(standing, b.Batch)
			continue
		}
		restored = true
		slog.Warn("our snapshot is gone, so its changes will be committed again", "table", q.target.Table, "snapshot", b.Receipt.SnapshotID)
		q.locked(func() {
			b.Restore(standing)
			q.dropCommitted(func(other *batch) bool { return other == b })
		})
	}
	q.locked(func() {
		if q.dropCommitted(isOld); checksNewest {
			q.checkedAt = now
		}
	})
	return restored, nil
}

// dropCommitted forgets some committed batches, and saves the source in the same frame. It needs mu.
func (q *Queue) dropCommitted(drops func(*batch) bool) {
	frame := &Frame{}
	q.committed = slices.DeleteFunc(q.committed, func(b *batch) bool {
		if !drops(b) {
			return false
		}
		frame.Delete(q.keyOf(b))
		return true
	})
	q.save(frame)
}

// isStanding is commit.Landed, without a listing for each of many snapshots. It requires a table that has just been refreshed.
func isStanding(ctx context.Context, table catalog.Table, receipt *commit.Receipt) (bool, error) {
	if s, err := table.Snapshot(ctx, receipt.SnapshotID); err == nil && s.CommitUser == receipt.User && s.CommitIdentifier == receipt.Identifier {
		return true, nil
	}
	stands, err := commit.Landed(ctx, table, receipt)
	if errors.Is(err, commit.ErrUndecidable) { // it was seen in the table, and has lasted until it expired
		return true, nil
	}
	if err != nil {
		return false, fmt.Errorf("check that snapshot %d still stands: %w", receipt.SnapshotID, err)
	}
	return stands, nil
}
