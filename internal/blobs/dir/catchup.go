package blobdir

import (
	"time"

	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"

	blobplan "github.com/paimonfs/paimonfs/internal/blobs/plan"
)

// A change starts from the latest snapshot, and not from one that the TTL has
// kept. Asking for it before each file would slow a bulk copy down to the pace
// of the storage, so once several checks in a row have found nothing new, the
// next ones are spaced out. A commit catches what that lets through: see conflict.go.

const (
	// checkBurst is how many checks in a row may find nothing new.
	checkBurst = 6
	// checkInterval is how often one more is allowed.
	checkInterval = time.Second
)

// allowance paces the checks of one kind of operation. The zero value allows a full burst.
type allowance struct {
	fullAt time.Time // when all that has been taken is back
}

func (a *allowance) take(now time.Time) bool {
	if a.fullAt.Before(now) {
		a.fullAt = now
	}
	if a.fullAt.Sub(now) > (checkBurst-1)*checkInterval {
		return false
	}
	a.fullAt = a.fullAt.Add(checkInterval)
	return true
}

func (a *allowance) giveBack() { a.fullAt = a.fullAt.Add(-checkInterval) }

// allowances are apart, so that a bulk copy or a search for absent files leaves those of the other operations.
type allowances struct {
	misses    allowance // lookups that find nothing, which may be the start of an open or a rename
	newFiles  allowance
	committed allowance // changes to what the table has
}

// catchUpToChange is catchUp before a change. With nothing pending, no bulk copy is under way.
func (x *txn) catchUpToChange(isCommitted bool) error {
	switch {
	case len(x.overlay.entries) == 0:
		return x.catchUp(&allowance{})
	case isCommitted:
		return x.catchUp(&x.overlay.checks.committed)
	}
	return x.catchUp(&x.overlay.checks.newFiles)
}

// catchUp restarts the operation on the latest snapshot, at most once.
func (x *txn) catchUp(pace *allowance) error {
	o := x.overlay
	before, err := x.index()
	if err != nil || x.caughtUp {
		return err
	}
	if o.pinned != nil || !pace.take(time.Now()) {
		return nil
	}
	x.caughtUp = true
	table := o.queue.Table()
	clear(x.answers)
	_, err = ask(x, "index", func() (*blobindex.Index, error) {
		table.Refresh()
		return o.latestIndex(x.ctx, table)
	})
	if latest, found := x.answers["index"].(*blobindex.Index); found && !latest.View().Same(before.View()) {
		pace.giveBack()
	}
	return err
}

// checkCurrent fails if someone else has replaced, renamed or removed a committed
// file since it was looked up. The kernel then looks its name up again.
func (x *txn) checkCurrent(f *file) error {
	if f.origin == nil || f.unlinked || f.entry() != nil {
		return nil
	}
	if err := x.catchUpToChange(true); err != nil {
		return err
	}
	committed, err := x.lookup(f.path)
	if err == nil && blobplan.VersionOf(committed) != f.origin.Version {
		return errReplaced
	}
	return err
}
