package outbox

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/safe"
)

// longestBackoff is the longest pause between the attempts of a failing queue, in seconds.
const longestBackoff = 30

// Queue commits the changes of one Source, one batch at a time.
type Queue struct {
	outbox *Outbox
	kind   Kind
	target Target
	label  string // a path, for messages and lost+found
	source Source

	commitLock chan struct{} // holds a token while someone commits
	wake       chan struct{}

	mu         sync.Locker   // shared with the source
	table      catalog.Table // nil until recovery has found it
	working    bool          // a goroutine runs work
	requests   filters       // what callers are waiting to have committed
	holds      filters       // what callers do not want committed yet
	retry      backoff
	lastLoss   error // why changes last went to lost+found
	unreported []incident

	// Only the holder of the commit lock changes these, so it may read them without mu.
	unverified   bool      // recovered, and not yet compared with the table
	current      *batch    // frozen or sent; nil between batches
	committed    []*batch  // awaiting their recheck, oldest first
	checkedAt    time.Time // when the newest of those was last seen standing
	commitFailed bool      // the last commit failed, rather than just a recheck
}

// backoff is a run of failures.
type backoff struct {
	err      error // the last; nil after a success
	failures int
	until    time.Time
}

// NewQueue returns a queue that the outbox keeps for as long as it has work.
// The caller makes sure that a target has one at a time. mu is the source's lock.
func (o *Outbox) NewQueue(kind Kind, target Target, label string, source Source, mu sync.Locker) *Queue {
	return &Queue{
		outbox: o, kind: kind, target: target, label: label, source: source, mu: mu,
		commitLock: make(chan struct{}, 1), wake: make(chan struct{}, 1), requests: filters{}, holds: filters{},
	}
}

// locked runs do under mu, which a panic does not leave locked.
func (q *Queue) locked(do func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	do()
}

// Use gives the queue its table, and returns once changes may be staged: a
// recovered queue is first compared with the table.
func (q *Queue) Use(ctx context.Context, table catalog.Table) error {
	q.mu.Lock()
	q.table = table
	unverified := q.unverified
	q.mu.Unlock()
	if !unverified {
		return nil
	}
	return q.commitWith(ctx, q.verify)
}

// Table returns the queue's table, or nil before Use or recovery has found it. It needs the lock.
func (q *Queue) Table() catalog.Table { return q.table }

// Save writes the source's outdated records to the journal. It needs the lock.
func (q *Queue) Save() { q.save(&Frame{}) }

func (q *Queue) save(frame *Frame) {
	q.source.Flush(frame)
	if len(frame.puts)+len(frame.deletes) > 0 {
		q.outbox.store.Apply(frame.puts, frame.deletes)
		q.Schedule()
	}
	for _, data := range frame.released {
		data.Release()
	}
}

// Schedule makes sure that a goroutine looks after the queue. That also syncs the journal. It needs the lock.
func (q *Queue) Schedule() {
	if !q.working {
		q.working = true
		q.outbox.setActive(q, true)
		q.outbox.Go(q.work)
	}
}

// hasWork needs mu.
func (q *Queue) hasWork() bool {
	return q.current != nil || len(q.committed) > 0 || q.source.Backlog().Changes > 0
}

func (q *Queue) idle() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return !q.hasWork() && len(q.unreported) == 0
}

// hurry wakes the queue for a writer that waits for room, and reports whether it will free some.
func (q *Queue) hurry() bool {
	select {
	case q.wake <- struct{}{}:
	default:
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.retry.err == nil && (q.current != nil || len(q.committed) > 0 || q.unverified)
}

// work commits what settles, until nothing is left.
func (q *Queue) work() {
	o := q.outbox
	interval := min(max(o.config.Settle/4, time.Millisecond), time.Second)
	for {
		q.Poll(o.ctx) //nolint:errcheck // it has been reported, and will be tried again
		var done bool
		q.locked(func() {
			if done = !q.hasWork() && !q.unverified; done {
				q.working = false
				o.setActive(q, len(q.unreported) > 0)
			}
		})
		// This also makes renames durable. A failure shows at the next operation.
		o.store.Sync()       //nolint:errcheck
		o.directories.Sync() //nolint:errcheck
		if done {
			return
		}
		select {
		case <-o.ctx.Done():
			return
		case <-o.config.Clock.After(interval):
		case <-q.wake:
		}
	}
}

// Poll does what is due now although nobody asks: a recheck, a retry, or the commit of what has settled.
func (q *Queue) Poll(ctx context.Context) error {
	if q.isBackingOff() {
		return nil
	}
	due := q.isDue()
	if due {
		q.commitDependencies(ctx)
	}
	return q.commitWith(ctx, func(ctx context.Context) error {
		if q.isBackingOff() { // a sync has failed while this waited for it
			return errNotTried
		}
		// What was due may have been a sync's batch. A commit of nothing would then clear that sync's failure.
		due = due && q.isDue()
		if err := q.verify(ctx); err != nil {
			return err
		}
		if _, err := q.recheck(ctx, recheckDue); err != nil {
			return err
		}
		if due {
			return q.commit(ctx)
		}
		if preparer, ok := q.source.(Preparer); ok {
			preparer.Prepare()
		}
		if q.awaitsRetry() {
			return errNotTried
		}
		return nil
	})
}

func (q *Queue) isDue() (is bool) {
	q.locked(func() { is = q.unverified || q.current != nil || len(q.Settled()) > 0 })
	return is
}

func (q *Queue) isBackingOff() (is bool) {
	q.locked(func() { is = q.outbox.Now().Before(q.retry.until) })
	return is
}

// awaitsRetry reports whether the last failure was that of a commit whose changes are still due.
func (q *Queue) awaitsRetry() bool {
	return q.commitFailed && q.Has(func(c Change) bool { return c.Readiness().Due })
}

func (q *Queue) commitDependencies(ctx context.Context) {
	if dependent, ok := q.source.(Dependent); ok {
		dependent.CommitDependencies(ctx)
	}
}

// Pause waits for the commit that is under way, and lets no other begin until resume is called.
func (q *Queue) Pause(ctx context.Context) (resume func(), err error) {
	select {
	case q.commitLock <- struct{}{}:
		return func() { <-q.commitLock }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// errNotTried is a success that says nothing of whether commits work, so the last failure stands.
var errNotTried = errors.New("no commit was tried")

// commitWith runs do under the commit lock. A failure is reported, and delays the next Poll.
func (q *Queue) commitWith(ctx context.Context, do func(context.Context) error) error {
	resume, err := q.Pause(ctx)
	if err != nil {
		return err
	}
	defer resume()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(q.outbox.ctx, cancel)()

	err = safely(ctx, do)
	if errors.Is(err, ErrTargetGone) {
		err = q.abandonAll(err)
	}
	if errors.Is(err, errNotTried) {
		return nil
	}
	if err != nil && ctx.Err() != nil {
		return err
	}
	if q.noteResult(err) {
		q.outbox.Report(q.label, fmt.Errorf("the commit failed%s: %w", q.outbox.IfLasting("; its changes stay staged and will be tried again"), err))
	}
	return err
}

func safely(ctx context.Context, do func(context.Context) error) (err error) {
	defer safe.Recover(&err)
	return do(ctx)
}

// noteResult reports whether err is a failure that differs from the last one.
func (q *Queue) noteResult(err error) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	last := q.retry
	if err == nil {
		q.retry = backoff{}
		return false
	}
	unit := min(q.outbox.config.Settle, time.Second)
	pause := unit * time.Duration(min(1<<min(last.failures, 8), longestBackoff))
	q.retry = backoff{err: err, failures: last.failures + 1, until: q.outbox.Now().Add(pause)}
	return last.err == nil || last.err.Error() != err.Error()
}
