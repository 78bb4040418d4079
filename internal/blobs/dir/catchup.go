package blobdir

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strconv"
	"sync"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/plan"

	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"

	blobplan "github.com/paimonfs/paimonfs/internal/blobs/plan"
)

// A change starts from the latest snapshot, and not from one that the TTL has
// kept. Asking for it before each file would slow a bulk copy down to the pace
// of the storage, so once several checks in a row have found nothing new, the
// next ones are spaced out. A commit catches what that lets through: see conflict.go.

const (
	// checkBurst is how many checks in a row may find nothing new.
	checkBurst = 3
	// checkInterval is how often one more is allowed.
	checkInterval = 2 * time.Second
	// sameCall is how far apart two of the kernel's requests for one system call may be.
	sameCall = 2 * time.Millisecond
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
	columns   allowance // labels for a column that the table does not seem to have

	// absent is the path of the last lookup that found nothing, if that was on the
	// latest snapshot. The kernel looks a name up just before it creates it.
	absent   string
	absentAt time.Time
}

// catchUpToChange is catchUp before a change. With nothing pending, no bulk copy is under way.
func (x *txn) catchUpToChange(path string, isCommitted bool) error {
	switch checks := &x.overlay.checks; {
	case !isCommitted && checks.absent == path && time.Since(checks.absentAt) < sameCall:
		x.caughtUp = true
		return nil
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
		if isLatest(x.ctx, before.View()) {
			return before, nil
		}
		table.Refresh()
		return o.latestIndex(x.ctx, table)
	})
	if latest, found := x.answers["index"].(*blobindex.Index); found && !latest.View().Same(before.View()) {
		pace.giveBack()
	}
	return err
}

// catchUpToMiss is catchUp for a lookup that has found nothing at a path.
func (x *txn) catchUpToMiss(path string) error {
	checks := &x.overlay.checks
	err := x.catchUp(&checks.misses)
	if checks.absent = ""; err == nil && x.caughtUp {
		checks.absent, checks.absentAt = path, time.Now()
	}
	return err
}

// catchUpToColumn forgets a cached schema that lacks a column, since an ALTER may just have added it.
func (o *overlay) catchUpToColumn(ctx context.Context, name string) {
	var table catalog.Table
	o.locked(func() { table = o.queue.Table() })
	schema, _, err := table.LatestSchema(ctx)
	if err != nil {
		return // the change will meet it too
	}
	var allowed bool
	if _, found := schema.Field(name); !found {
		o.locked(func() { allowed = o.checks.columns.take(time.Now()) })
	}
	if allowed {
		table.Refresh()
	}
}

// isLatest reports, in one round trip, whether a view's snapshot is there and the
// next is not. It is false in any doubt, and where a server knows the latest.
func isLatest(ctx context.Context, view *plan.View) bool {
	info := view.Table.Info()
	if !info.Overwritable {
		return false
	}
	probe := func(id int64) error {
		location := layout.Document(layout.BranchDir(info.Location, info.Branch), catalog.SnapshotDocument, strconv.FormatInt(id, 10))
		stream, err := view.Table.Files().Store().Open(ctx, location, 0, 1)
		if err != nil {
			return err
		}
		defer stream.Close()
		_, err = io.Copy(io.Discard, stream)
		return err
	}
	var id int64
	var own error
	var probes sync.WaitGroup
	if view.Snapshot != nil {
		id = view.Snapshot.ID
		probes.Go(func() {
			defer safe.Recover(&own)
			own = probe(id)
		})
	}
	next := probe(id + 1)
	probes.Wait()
	return own == nil && errors.Is(next, fs.ErrNotExist)
}

// checkCurrent fails if someone else has replaced, renamed or removed a committed
// file since it was looked up. The kernel then looks its name up again.
func (x *txn) checkCurrent(f *file) error {
	if f.origin == nil || f.unlinked || f.entry() != nil {
		return nil
	}
	if err := x.catchUpToChange(f.path, true); err != nil {
		return err
	}
	committed, err := x.lookup(f.path)
	if err == nil && blobplan.VersionOf(committed) != f.origin.Version {
		return errReplaced
	}
	return err
}
