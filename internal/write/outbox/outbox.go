// Package outbox commits staged changes exactly once, whatever fails in between.
//
// An Outbox owns a state directory. Each kind of write makes a Queue for each
// place that it writes to, and gives it a Source of changes. The queue groups the
// changes that have settled into a batch, and takes the batch through these states:
//
//	frozen ──► sent ──► committed ──► confirmed
//	  │         │           │
//	  └─────────┴───────────┴──► staged again, or moved to lost+found
//
// Only a batch that is sent or committed has a record. Its receipt tells a retry, or
// the next process, whether the attempt is in the table. A committed batch is
// confirmed at once, unless other writers can still overwrite its snapshot.
//
// Locks are taken in this order: a queue's commit lock, which is held across
// requests; the lock that the queue shares with its source; Outbox.mu; those of staging.
package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/google/uuid"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/table/access"
	"github.com/paimonfs/paimonfs/internal/write/staging"
)

// Clock is the time that an Outbox goes by.
type Clock interface {
	Now() time.Time
	After(time.Duration) <-chan time.Time
}

type systemClock struct{}

func (systemClock) Now() time.Time                         { return time.Now() }
func (systemClock) After(d time.Duration) <-chan time.Time { return time.After(d) }

// Config sets up an Outbox. Zero sizes and durations get defaults.
type Config struct {
	Dir  string
	Size int64 // of all staged data; by default, most of the free space of Dir
	// Temporary says that Dir goes with this process, so that messages promise nothing of it.
	Temporary bool

	Policy *access.Policy
	// Resolve finds a table by name, and is required. branch is empty for main.
	Resolve func(ctx context.Context, id catalog.Identifier, branch string) (catalog.Table, error)

	Clock Clock // the system's by default
	// Settle is how long a closed change must be left alone before it is
	// committed: one second. The other delays of committing are multiples of it.
	Settle time.Duration
	// Recheck is how long after a commit its snapshot must still stand, where
	// others can overwrite it: one minute.
	Recheck time.Duration
	// FullWait is how long a writer waits, once staging is full and no commit is
	// making room, before it gets ENOSPC: ten seconds.
	FullWait time.Duration

	// OnCommit is called after each commit, before any Sync that waits for it returns.
	OnCommit func(catalog.Table)
	// OnError is told of failures that no caller is there to see. By default they are logged.
	OnError func(path string, err error)
}

// Outbox is an open state directory, and the queues that have something in it.
// A nil one, as a read-only mount has, can be synced, closed and asked for its status.
type Outbox struct {
	config      Config
	store       *staging.Store
	directories *staging.Store
	user        string
	opened      time.Time

	ctx     context.Context // of background work
	cancel  context.CancelFunc
	workers sync.WaitGroup

	serial           atomic.Uint64
	syncs            atomic.Uint64
	lastFull         atomic.Int64 // when a writer last waited for room, in epoch ns
	closing          atomic.Bool
	warnOverwritable sync.Once

	mu         sync.Mutex
	active     map[*Queue]bool // those with something to commit, recheck or report
	lastCommit *CommitStatus
}

// Open locks the state directory. Call Recover before any other use, and Close or Stop at the end.
func Open(config Config) (*Outbox, error) {
	config.Settle = cmp.Or(config.Settle, time.Second)
	config.Recheck = cmp.Or(config.Recheck, time.Minute)
	config.FullWait = cmp.Or(config.FullWait, 10*time.Second)
	config.Clock = cmp.Or[Clock](config.Clock, systemClock{})
	o := &Outbox{config: config, user: "paimonfs-" + uuid.NewString(), opened: config.Clock.Now(), active: map[*Queue]bool{}}
	var err error
	o.store, err = staging.Open(staging.Config{Dir: config.Dir, Size: config.Size, Wait: config.FullWait, MakeRoom: o.makeRoom})
	if err != nil {
		return nil, err
	}
	if o.directories, err = staging.Open(staging.Config{Dir: filepath.Join(config.Dir, "directories")}); err != nil {
		o.store.Close()
		return nil, err
	}
	o.ctx, o.cancel = context.WithCancel(context.Background())
	return o, nil
}

// Store is where sources keep their data. Their records go through a Frame.
func (o *Outbox) Store() *staging.Store { return o.store }

// Directories is a second durable map, for the directories that writers have made and no table has.
func (o *Outbox) Directories() *staging.Store { return o.directories }

// User is the commitUser of this process's snapshots. No other process has it.
func (o *Outbox) User() string { return o.user }

// Now reads the clock.
func (o *Outbox) Now() time.Time { return o.config.Clock.Now() }

// SettleTime returns Config.Settle.
func (o *Outbox) SettleTime() time.Duration { return o.config.Settle }

// NextSerial returns a rising number, above all that records have once Recover has returned.
func (o *Outbox) NextSerial() uint64 { return o.serial.Add(1) }

// Syncs rises with each Sync, SyncTable and Settle.
func (o *Outbox) Syncs() uint64 { return o.syncs.Load() }

// Admit fails once the outbox takes no more changes. Sources call it before they stage one.
func (o *Outbox) Admit(table catalog.Table) error {
	if o.closing.Load() {
		return refusal.Errorf(syscall.EROFS, "the mount is shutting down")
	}
	if table.Info().Overwritable && !o.config.Temporary { // a command ends before that wait does
		o.warnOverwritable.Do(func() {
			slog.Warn("on this catalog Java and pypaimon can overwrite a snapshot that has just been published; "+
				"paimonfs keeps staged files until its snapshot has stood for a while, and commits again if it is gone",
				"wait", o.config.Recheck)
		})
	}
	return nil
}

// Sync commits all that is closed. It fails, once, for what has gone to lost+found instead.
func (o *Outbox) Sync(ctx context.Context) error {
	return o.eachQueue(func(q *Queue) error { return q.WithLosses(ctx, "", q.SyncClosed(ctx, all)) })
}

// SyncTable is Sync for one table, on any branch.
func (o *Outbox) SyncTable(ctx context.Context, id catalog.Identifier) error {
	return o.eachQueue(func(q *Queue) error {
		if q.target.Table != id {
			return nil
		}
		return q.WithLosses(ctx, "", q.SyncClosed(ctx, all))
	})
}

// Settle is Sync, and also checks now, rather than later, that our snapshots still stand.
func (o *Outbox) Settle(ctx context.Context) error {
	if o == nil {
		return nil
	}
	err := o.eachQueue(func(q *Queue) error { return q.WithLosses(ctx, "", q.drain(ctx)) })
	return errors.Join(err, o.store.Sync())
}

// eachQueue runs do on all active queues at once, so that a table in trouble holds up no other.
func (o *Outbox) eachQueue(do func(*Queue) error) error {
	if o == nil {
		return nil
	}
	o.syncs.Add(1)
	queues := slices.DeleteFunc(o.activeQueues(), (*Queue).idle)
	errs := make([]error, len(queues))
	var running sync.WaitGroup
	for i, q := range queues {
		running.Go(func() { errs[i] = do(q) })
	}
	running.Wait()
	return errors.Join(append(errs, o.directories.Sync())...)
}

func (o *Outbox) activeQueues() []*Queue {
	if o == nil {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.SortedFunc(maps.Keys(o.active), func(a, b *Queue) int { return cmp.Compare(a.label, b.label) })
}

func (o *Outbox) setActive(q *Queue, active bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if active {
		o.active[q] = true
	} else {
		delete(o.active, q)
	}
}

// Close commits what it can and unlocks the state directory. If it fails,
// something stays staged there for the next Outbox, or has gone to lost+found.
func (o *Outbox) Close(ctx context.Context) error {
	if o == nil || o.closing.Swap(true) {
		return nil
	}
	defer o.Stop()
	err := o.Settle(ctx)
	if left, _ := o.Pending(); left > 0 {
		return fmt.Errorf("%s%w", o.IfLasting("%d changes stay staged in %s for the next writable mount: ", left, o.config.Dir),
			cmp.Or(err, errors.New("files are still open")))
	}
	return err
}

// Stop ends all work where it stands, and leaves what a killed process would.
func (o *Outbox) Stop() {
	o.closing.Store(true)
	o.mu.Lock()
	o.cancel()
	o.mu.Unlock()
	o.store.Close()
	o.directories.Close()
	o.workers.Wait()
}

// Context ends when the outbox stops.
func (o *Outbox) Context() context.Context { return o.ctx }

// Go runs work in a goroutine that Stop waits for, and reports whether it began.
func (o *Outbox) Go(work func()) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ctx.Err() != nil {
		return false
	}
	o.workers.Go(work)
	return true
}

// makeRoom hurries the commits along for a writer that waits, and reports whether they will free anything.
func (o *Outbox) makeRoom() bool {
	o.lastFull.Store(o.Now().UnixNano())
	return slices.ContainsFunc(o.activeQueues(), (*Queue).hurry)
}

// Report passes on a failure that no caller is there to see.
func (o *Outbox) Report(path string, err error) {
	if o.config.OnError != nil {
		o.config.OnError(path, err)
		return
	}
	slog.Error("a write has not been committed", "path", path, "error", err)
}

// IfLasting formats a part of a message that is true only of a state directory that stays.
func (o *Outbox) IfLasting(format string, args ...any) string {
	if o.config.Temporary {
		return ""
	}
	return fmt.Sprintf(format, args...)
}
