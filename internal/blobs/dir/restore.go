package blobdir

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/write/commit"
)

// Java and pypaimon can replace a snapshot just after it was published. So a
// batch that has landed keeps its data until its snapshot has stood for a while.

// urgency says which batches recheck looks at, and which it lets go of.
type urgency uint8

const (
	whenDue   urgency = iota // those that are old enough and, now and then, the newest
	newestNow                // those, and the newest in any case
	allNow                   // all; the young ones are kept
	forGood                  // all, and none is kept
)

// recheck lets go of the batches that stand, and stages again the changes of
// those that do not. It needs the turn.
func (q *queue) recheck(ctx context.Context, how urgency) error {
	if len(q.unconfirmed) == 0 || q.flying != nil && how == whenDue {
		return nil
	}
	now := time.Now()
	old := func(b *batch) bool { return how == forGood || now.Sub(b.Landed) >= q.m.config.Recheck }
	glance := how != whenDue || now.Sub(q.checkedAt)/glanceEvery >= q.m.config.Settle
	if !glance && !old(q.unconfirmed[0]) {
		return nil
	}
	q.mu.Lock()
	table := q.table
	q.mu.Unlock()
	if table != nil {
		table.Refresh()
	}
	table, err := q.findTable(ctx)
	if err != nil {
		return err
	}

	all := how >= allNow
	var standing []*batch // newer than the one in hand
	batches := slices.Clone(q.unconfirmed)
	for i, b := range slices.Backward(batches) {
		stands := true
		if all || old(b) || glance && i == len(batches)-1 {
			if stands, err = isStanding(ctx, table, b.Receipt); err != nil {
				return err
			}
		}
		if !stands {
			all = true
			slog.Warn("our snapshot is gone, so its changes will be committed again", "table", q.target.Table, "snapshot", b.Receipt.SnapshotID)
		}
		if stands {
			standing = append(standing, b)
		} else {
			q.locked(func() { q.restore(b, standing) })
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	var confirmed []string
	q.unconfirmed = slices.DeleteFunc(q.unconfirmed, func(b *batch) bool {
		if old(b) {
			confirmed = append(confirmed, b.key())
		}
		return old(b)
	})
	if glance {
		q.checkedAt = now
	}
	q.save(nil, confirmed)
	return nil
}

// isStanding is commit.Landed, without a listing for each of many snapshots. The table has just been refreshed.
func isStanding(ctx context.Context, table catalog.Table, receipt *commit.Receipt) (bool, error) {
	if s, err := table.Snapshot(ctx, receipt.SnapshotID); err == nil && s.CommitUser == receipt.User && s.CommitIdentifier == receipt.Identifier {
		return true, nil
	}
	stands, err := commit.Landed(ctx, table, receipt)
	if errors.Is(err, commit.ErrUndecidable) { // it was seen to land, and has lasted until it expired
		return true, nil
	}
	if err != nil {
		return false, fmt.Errorf("check that snapshot %d still stands: %w", receipt.SnapshotID, err)
	}
	return stands, nil
}

// restore turns a batch that is not in the table back into entries, except
// where later changes have taken their place. It needs q.mu.
func (q *queue) restore(b *batch, later []*batch) {
	// Rows come before their elements, which they take along.
	for _, c := range b.Changes {
		if c.Shown != "" && c.Shown != c.Path && c.Kind == putRow {
			q.relocateCommitted(c.Shown, c.Path, "")
		}
	}
	for _, c := range b.Changes {
		if c.Shown != "" {
			q.dropAlias(q.aliasOf[c.Shown])
		}
		if c.file != nil {
			q.restoreFile(b, c)
		}
		if e := q.entries[c.Path]; e != nil {
			e.replaces, e.fresh = c.Replaces, c.Fresh
			q.touch(e)
		} else if c.file == nil && !slices.ContainsFunc(later, func(b *batch) bool { return b.paths[c.Path] }) {
			q.put(c.entry())
		}
	}
	q.unconfirmed = slices.DeleteFunc(q.unconfirmed, func(other *batch) bool { return other == b })
	q.generation++
	q.restored++
	q.save(nil, []string{b.key()})
}

func (q *queue) restoreFile(b *batch, c *change) {
	f := c.file.latest()
	if f.unlinked || f.origin == nil || f.origin.Batch != b.ID {
		return
	}
	e := f.entry()
	if e == nil && q.entries[f.path] != nil {
		return
	}
	if f.stale != nil { // its hold on the bytes has ended, but the batch has them
		f.stale, f.current, f.closed, f.beforeFlush = nil, c.content(), new(c.content()), nil
	}
	f.origin = c.Origin
	for _, v := range f.contents() {
		if v.data == nil {
			v.data = c.data
		}
	}
	if f.origin != nil {
		q.register(f)
	}
	if e == nil {
		e = &entry{path: f.path, name: f.name, kind: putFile, file: f}
	} else {
		q.drop(e)
	}
	// The row id or index that it was shown under may now be another's.
	_, index := split(c.Shown)
	if (e.path == c.Shown || e.path == join(parent(c.Path), index)) && q.entries[c.Path] == nil {
		e.path, e.name = c.Path, c.Name
	}
	q.put(e)
	f.retain()
}
