package outbox

import (
	"context"
	"fmt"
	"time"
)

const (
	// releaseLag is how long a sync waits for the release of a file whose close has returned.
	releaseLag = 250 * time.Millisecond
	// drainRounds is how often drain commits again before it gives up.
	drainRounds = 5
)

// Sync commits the finished versions of the changes that match, open or not.
func (q *Queue) Sync(ctx context.Context, f Filter) error {
	q.commitDependencies(ctx)
	return q.SyncAlone(ctx, f)
}

// SyncAlone is Sync without Dependent.CommitDependencies, which may call it on another queue.
func (q *Queue) SyncAlone(ctx context.Context, f Filter) error {
	var before, after error
	q.locked(func() { before = q.lastLoss })
	defer q.add(q.requests, f)()
	err := q.commitWith(ctx, func(ctx context.Context) error {
		if err := q.verify(ctx); err != nil {
			return err
		}
		return q.commit(ctx)
	})
	q.locked(func() { after = q.lastLoss })
	switch {
	case err == nil && after != before: //nolint:errorlint // each loss is a new value
		return after
	case err != nil && ctx.Err() == nil:
		// Whatever errno the cause has, to the caller of fsync it means data that is not safe yet.
		return fmt.Errorf("commit to %s%s: %s", q.label, q.outbox.IfLasting(", which will be tried again"), err.Error())
	}
	return err
}

// SyncClosed is Sync for a directory or a mount. It leaves out what is Private,
// and first waits briefly for what is Closing.
func (q *Queue) SyncClosed(ctx context.Context, f Filter) error {
	matches := func(c Change) bool { return !c.Readiness().Private && f(c) }
	closing := func(c Change) bool { return c.Readiness().Closing && matches(c) }
	for start := time.Now(); time.Since(start) < releaseLag && ctx.Err() == nil && q.Has(closing); {
		time.Sleep(2 * time.Millisecond) // the kernel does not go by our clock
	}
	return q.Sync(ctx, matches)
}

// Has reports whether any change matches.
func (q *Queue) Has(f Filter) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	for c := range q.source.Changes() {
		if f(c) {
			return true
		}
	}
	return false
}

// drain commits all that is closed, and confirms it now.
func (q *Queue) drain(ctx context.Context) error {
	for range drainRounds {
		if err := q.SyncClosed(ctx, all); err != nil {
			return err
		}
		var restored bool
		err := q.commitWith(ctx, func(ctx context.Context) (err error) {
			restored, err = q.recheck(ctx, confirmAll)
			return err
		})
		if err != nil || !restored {
			return err
		}
	}
	return fmt.Errorf("another writer keeps overwriting our snapshots of %s", q.label)
}
