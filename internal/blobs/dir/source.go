package blobdir

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/safe"
)

// The delays of committing, in units of Config.Settle.
const (
	// longestGather is how long a settled change waits for later ones to settle too.
	longestGather = 10
	// longestRowGather is the same for an ARRAY row that is still being written,
	// since each commit writes all of it again.
	longestRowGather = 120
	longestBackoff   = 30
	// glanceEvery is how often the newest snapshot that could be overwritten is looked at.
	glanceEvery = 5
)

// releaseLag is how long a sync waits for the RELEASE of a file whose close has returned.
const releaseLag = 250 * time.Millisecond

// wish is a caller's interest in some entries. matches is called under q.mu.
type wish struct{ matches func(*entry) bool }

func anyMatches(wishes map[*wish]bool, e *entry) bool {
	for w := range wishes {
		if w.matches(e) {
			return true
		}
	}
	return false
}

func (q *queue) idle() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return !q.hasWork() && len(q.untold) == 0
}

// hasWork needs q.mu.
func (q *queue) hasWork() bool {
	if q.flying != nil || len(q.unconfirmed) > 0 {
		return true
	}
	for _, e := range q.entries {
		if !q.isScratch(e) {
			return true
		}
	}
	return false
}

// startWork makes sure that a goroutine looks after the queue. It needs q.mu.
func (q *queue) startWork() {
	if !q.working {
		q.working = true
		q.m.setActive(q, true)
		q.m.background(q.work)
	}
}

// hurry wakes the queue for a writer that waits for room, and reports whether it will free some.
func (q *queue) hurry() bool {
	select {
	case q.wake <- struct{}{}:
	default:
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.failure == nil && (q.flying != nil || len(q.unconfirmed) > 0 || q.unverified)
}

// work commits what settles, until nothing is left.
func (q *queue) work(ctx context.Context) {
	ticker := time.NewTicker(min(max(q.m.config.Settle/4, time.Millisecond), time.Second))
	defer ticker.Stop()
	for {
		q.mu.Lock()
		waiting := time.Now().Before(q.retryAt)
		pending := q.unverified || q.flying != nil || !waiting && len(q.settled()) > 0
		q.mu.Unlock()
		if !waiting {
			if pending {
				q.afterSiblings(ctx)
			}
			q.inTurn(ctx, func(ctx context.Context) error { //nolint:errcheck // inTurn has noted it
				if err := q.verify(ctx); err != nil {
					return err
				}
				if err := q.recheck(ctx, whenDue); err != nil {
					return err
				}
				if !pending {
					q.packEarly()
					return nil
				}
				return q.commit(ctx)
			})
		}

		q.mu.Lock()
		done := !q.hasWork() && !q.unverified
		if q.working = !done; done {
			q.m.setActive(q, len(q.entries)+len(q.untold) > 0)
		}
		q.mu.Unlock()
		// This also makes renames durable. A failure shows at the next operation.
		q.m.store.Sync() //nolint:errcheck
		q.m.dirs.Sync()  //nolint:errcheck
		if done {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-q.wake:
		}
	}
}

// inTurn runs do while nobody else commits to the queue, and notes how it went.
func (q *queue) inTurn(ctx context.Context, do func(context.Context) error) (err error) {
	if err := acquire(ctx, q.turn); err != nil {
		return err
	}
	defer func() { <-q.turn }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(q.m.ctx, cancel)()

	err = safely(ctx, do)
	if errors.Is(err, errTargetGone) {
		err = q.abandonAll(err)
	}
	if err != nil && ctx.Err() != nil {
		return err
	}
	q.mu.Lock()
	repeated := q.failure != nil && err != nil && q.failure.Error() == err.Error()
	if q.failure = err; err == nil {
		q.failures, q.retryAt = 0, time.Time{}
	} else {
		q.failures++
		unit := min(q.m.config.Settle, time.Second)
		q.retryAt = time.Now().Add(unit * time.Duration(min(1<<min(q.failures-1, 8), longestBackoff)))
	}
	q.mu.Unlock()
	if err != nil && !repeated {
		q.m.report(q.label, fmt.Errorf("the commit failed%s: %w", q.m.ifLasting("; its changes stay staged and will be tried again"), err))
	}
	return err
}

func safely(ctx context.Context, do func(context.Context) error) (err error) {
	defer safe.Recover(&err)
	return do(ctx)
}

// settled returns the entries that are to be committed now although nobody asks. It needs q.mu.
func (q *queue) settled() []*entry {
	now, settle := time.Now(), q.m.config.Settle
	full := now.Sub(time.Unix(0, q.m.lastFull.Load())) < 200*time.Millisecond
	var ready []*entry
	busyRows := map[string]bool{}
	gathering, overdue := false, false
	for _, e := range q.entries {
		quiet := now.Sub(e.changed) >= settle
		if q.rowsAreDirs && (!quiet || e.isOpen() && e.file.dirty) {
			busyRows[parent(e.path)] = true
		}
		if !e.due() || q.isScratch(e) {
			e.since = time.Time{}
			continue
		}
		if e.isOpen() || anyMatches(q.holds, e) {
			continue
		}
		if e.since.IsZero() {
			e.since = now
		}
		late := now.Sub(e.since)/longestGather >= settle
		if quiet || late || full {
			ready, overdue = append(ready, e), overdue || late
		} else {
			gathering = true
		}
	}
	if full {
		return ready
	}
	if used, limit := q.m.store.Usage(); gathering && !overdue && used < limit/2 {
		return nil
	}
	kept := ready[:0]
	for _, e := range ready {
		row := e.path
		if e.kind == putFile || e.kind == putNull || e.kind == removeFile {
			row = parent(e.path)
		}
		if !busyRows[row] || now.Sub(e.since)/longestRowGather >= settle {
			kept = append(kept, e)
		}
	}
	return kept
}

// sync commits the closed versions of the entries that match.
func (q *queue) sync(ctx context.Context, matches func(*entry) bool) error {
	q.afterSiblings(ctx)
	return q.syncAlone(ctx, matches)
}

func (q *queue) syncAlone(ctx context.Context, matches func(*entry) bool) error {
	w := &wish{matches}
	q.mu.Lock()
	q.wishes[w] = true
	lost := q.lost
	q.mu.Unlock()
	err := q.inTurn(ctx, func(ctx context.Context) error {
		if err := q.verify(ctx); err != nil {
			return err
		}
		return q.commit(ctx)
	})
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.wishes, w)
	if err == nil && q.lost != lost { //nolint:errorlint // each loss is a new value
		return q.lost
	}
	if err != nil && ctx.Err() == nil {
		// Whatever errno the cause has, to the caller of fsync it means data that is not safe yet.
		return fmt.Errorf("commit to %s%s: %s", q.label, q.m.ifLasting(", which will be tried again"), err.Error())
	}
	return err
}

// syncBelow commits all that is closed at and below a path.
func (q *queue) syncBelow(ctx context.Context, path string) error {
	matches := func(e *entry) bool { return q.isBelow(e, path) && (e.file == nil || !e.file.isOpenSwapFile()) }
	// A file that has only been emptied is closed by its RELEASE.
	for start := time.Now(); time.Since(start) < releaseLag && ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
		if !q.has(func(e *entry) bool { return e.isOpen() && e.file.dirty && e.file.flushed && matches(e) }) {
			break
		}
	}
	return q.sync(ctx, matches)
}

// isBelow is within, for a directory that may have been given a row id since. It needs q.mu.
func (q *queue) isBelow(e *entry, dir string) bool {
	shown, aliased := q.aliases[dir]
	return within(e.path, dir) || aliased && within(e.path, shown)
}

func (q *queue) has(matches func(*entry) bool) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range q.entries {
		if matches(e) {
			return true
		}
	}
	return false
}

// syncSiblings commits matching entries of the table's other BLOB columns.
func (q *queue) syncSiblings(ctx context.Context, matches func(*entry) bool) error {
	for _, other := range q.m.allQueues() {
		same := other.target
		same.Field = q.target.Field
		if other != q && same == q.target && other.has(matches) {
			if err := other.syncAlone(ctx, matches); err != nil {
				return err
			}
		}
	}
	return nil
}

// afterSiblings lets the renames of the table's other BLOB columns go first,
// since our changes may use the new names. If they fail, so will we.
func (q *queue) afterSiblings(ctx context.Context) {
	q.syncSiblings(ctx, func(e *entry) bool { return e.moved && e.kind == removeFile }) //nolint:errcheck
}

// drain commits all that is closed, and makes sure now that it stands.
func (q *queue) drain(ctx context.Context) error {
	const rounds = 5
	for range rounds {
		if err := q.syncBelow(ctx, ""); err != nil {
			return err
		}
		var restored uint64
		err := q.inTurn(ctx, func(ctx context.Context) error {
			before := q.restored
			err := q.recheck(ctx, forGood)
			restored = q.restored - before
			return err
		})
		if err != nil || restored == 0 {
			return err
		}
	}
	return fmt.Errorf("another writer keeps overwriting our snapshots of %s", q.label)
}
