// Package blobdir is the blobs/ directory of a table: the files that blobindex
// finds in the latest snapshot, under the changes that are staged for it.
// docs/blobs.md says what each operation does and promises.
//
// Each BLOB column has a queue. It holds at most one entry for a path, which
// says what that path is to become, so changes fold by final name as they
// arrive. Entries are records in staging. A commit freezes some of them into a
// batch, which is turned into row changes against the latest snapshot on every
// attempt, and leaves them in place until it is known to have landed.
//
// Locks are taken in this order: queue.turn or file.busy, which are held across
// requests and can be given up by context; then queue.mu and Manager.mu, which
// are not; then those of staging.
package blobdir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/google/uuid"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/table/access"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/internal/write/staging"
)

const (
	// recentFiles is how many committed files keep their Identity although nobody holds their node.
	recentFiles = 16 << 10
	// recentQueues is how many queues stay although they have nothing pending and nobody holds their files.
	recentQueues = 256
)

// Config sets up a Manager. Zero sizes and durations get defaults.
type Config struct {
	Policy *access.Policy
	// Resolve finds a table by name, for recovery and for BLOB views. branch is empty for main.
	Resolve func(ctx context.Context, id catalog.Identifier, branch string) (catalog.Table, error)

	Writable, AllowDelete bool
	StateDir              string
	StagingSize           int64 // by default, most of the free space of StateDir
	// Temporary says that StateDir goes with this process, so that nothing is kept there or tried again.
	Temporary bool
	// HoldFinderFiles keeps .DS_Store and ._* out of tables, as is always done on macOS.
	HoldFinderFiles bool

	// Settle is how long a closed file must be left alone before it is
	// committed: one second. The other delays of committing are multiples of it.
	Settle time.Duration
	// Recheck is how long after a commit its snapshot must still stand, where
	// others can overwrite it: one minute.
	Recheck time.Duration
	// FullWait is how long a writer waits, once staging is full and no commit is
	// making room, before it gets ENOSPC: ten seconds.
	FullWait time.Duration

	// Process returns the id of the process that a request is for, or 0. It may be nil.
	Process func(context.Context) int

	// OnCommit is called after each commit, before any Sync that waits for it returns.
	OnCommit func(catalog.Table)
	// OnError is told of failures that no caller is there to see. By default they are logged.
	OnError func(path string, err error)
}

// Manager serves the blob directories of one mount.
type Manager struct {
	config Config
	store  *staging.Store // nil unless writable
	dirs   *staging.Store // of dirRecords; apart, because they are never committed
	user   string

	ctx     context.Context // of background work
	cancel  context.CancelFunc
	workers sync.WaitGroup

	serial       atomic.Uint64 // numbers files, versions and batches, above all that staging has
	lastFull     atomic.Int64  // when a writer last waited for room, in epoch ns
	closing      atomic.Bool
	overwritable sync.Once

	earlySlots chan struct{} // holds a token for each early upload that is running

	mu         sync.Mutex
	lastCommit *CommitStatus
	// A queue lasts while anything refers to it, so that a column never has two.
	queues       map[target]weak.Pointer[queue]
	activeQueues map[*queue]bool // those with something to commit, keep or report
	recentQueues ring[*queue]
	recentFiles  ring[*file]

	aliases        ring[alias]
	expiredAliases []alias
}

// Open returns a Manager. A writable one locks its state directory, and starts
// to commit what an earlier one left there.
func Open(_ context.Context, config Config) (*Manager, error) {
	config.Settle = cmp.Or(config.Settle, time.Second)
	config.Recheck = cmp.Or(config.Recheck, time.Minute)
	config.FullWait = cmp.Or(config.FullWait, 10*time.Second)
	config.HoldFinderFiles = config.HoldFinderFiles || runtime.GOOS == "darwin"
	m := &Manager{config: config, user: "paimonfs-" + uuid.NewString(), queues: map[target]weak.Pointer[queue]{}, activeQueues: map[*queue]bool{}}
	m.recentQueues.limit, m.recentFiles.limit, m.aliases.limit = recentQueues, recentFiles, maxAliases
	m.earlySlots = make(chan struct{}, maxEarlyUploads)
	m.ctx, m.cancel = context.WithCancel(context.Background())
	if !config.Writable {
		return m, nil
	}
	var err error
	m.store, err = staging.Open(staging.Config{Dir: config.StateDir, Size: config.StagingSize, Wait: config.FullWait, MakeRoom: m.makeRoom})
	if err == nil {
		m.dirs, err = staging.Open(staging.Config{Dir: filepath.Join(config.StateDir, "directories")})
	}
	if err == nil {
		err = m.recover()
	}
	if err != nil {
		m.stop()
		return nil, err
	}
	return m, nil
}

// Dir returns the live directory of a BLOB column. It is a node.MutableDir and a node.Syncer.
func (m *Manager) Dir(table catalog.Table, column string) node.Dir {
	return &dir{m: m, table: table, column: column, last: &lastIndex{}}
}

// DirAt returns the directory of a BLOB column in one snapshot. It takes no changes.
func (m *Manager) DirAt(view *plan.View, column string) node.Dir {
	return &dir{m: m, table: view.Table, column: column, view: view}
}

func (m *Manager) sources() blobindex.Sources {
	return blobindex.Sources{Policy: m.config.Policy, Resolve: m.config.Resolve}
}

// queueFor returns the queue of a column of the table that now has this name.
func (m *Manager) queueFor(ctx context.Context, table catalog.Table, column string) (*queue, error) {
	schema, _, err := table.LatestSchema(ctx)
	if err != nil {
		return nil, err
	}
	field, found := schema.Field(column)
	if !found {
		return nil, refusal.ErrNotFound
	}
	identity, err := table.Identity(ctx)
	if err != nil {
		return nil, err
	}
	info := table.Info()
	q := m.queue(target{Table: info.ID, Branch: info.Branch, Identity: identity, Field: field.ID}, column)
	q.mu.Lock()
	q.table = table
	unverified := q.unverified
	q.mu.Unlock()
	if unverified {
		err = q.inTurn(ctx, q.verify)
	}
	return q, err
}

func (m *Manager) queue(to target, column string) *queue {
	m.mu.Lock()
	defer m.mu.Unlock()
	if q := m.queues[to].Value(); q != nil {
		return q
	}
	q := newQueue(m, to, column)
	q.loadDirs()
	maps.DeleteFunc(m.queues, func(_ target, other weak.Pointer[queue]) bool { return other.Value() == nil })
	m.queues[to] = weak.Make(q)
	m.recentQueues.add(q)
	return q
}

func (m *Manager) setActive(q *queue, active bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.activeQueues[q] = true; !active {
		delete(m.activeQueues, q)
	}
}

func (m *Manager) allQueues() []*queue {
	m.mu.Lock()
	defer m.mu.Unlock()
	var queues []*queue
	for _, pointer := range m.queues {
		if q := pointer.Value(); q != nil {
			queues = append(queues, q)
		}
	}
	slices.SortFunc(queues, func(a, b *queue) int { return cmp.Compare(a.label, b.label) })
	return queues
}

// eachQueue runs do on all queues at once, so that a table in trouble holds up no other.
func (m *Manager) eachQueue(do func(*queue) error) error {
	queues := m.allQueues()
	for _, q := range queues {
		q.visits.reset()
	}
	queues = slices.DeleteFunc(queues, (*queue).idle)
	errs := make([]error, len(queues))
	var all sync.WaitGroup
	for i, q := range queues {
		all.Go(func() { errs[i] = do(q) })
	}
	all.Wait()
	if m.dirs != nil {
		errs = append(errs, m.dirs.Sync())
	}
	return errors.Join(errs...)
}

// Sync commits all that is closed. It fails, once, for what has gone to lost+found instead.
func (m *Manager) Sync(ctx context.Context) error {
	return m.eachQueue(func(q *queue) error { return q.withLosses(ctx, "", q.syncBelow(ctx, "")) })
}

// SyncTable commits all that is closed in one table, on any branch.
func (m *Manager) SyncTable(ctx context.Context, id catalog.Identifier) error {
	return m.eachQueue(func(q *queue) error {
		if q.target.Table != id {
			return nil
		}
		return q.withLosses(ctx, "", q.syncBelow(ctx, ""))
	})
}

// Settle is Sync, and also checks now, rather than later, that our snapshots
// still stand. It fails if anything stays staged.
func (m *Manager) Settle(ctx context.Context) error {
	if err := m.eachQueue(func(q *queue) error { return q.withLosses(ctx, "", q.drain(ctx)) }); err != nil {
		return err
	}
	return m.syncStore()
}

func (m *Manager) syncStore() error {
	if m.store == nil {
		return nil
	}
	return m.store.Sync()
}

// Close commits what it can and unlocks the state directory. If it fails,
// something stays staged there for the next Manager, or has gone to lost+found.
func (m *Manager) Close(ctx context.Context) error {
	if m.closing.Swap(true) {
		return nil
	}
	defer m.stop()
	err := m.Settle(ctx)
	if err != nil {
		err = errors.Join(err, m.syncStore())
	}
	if left := m.Status().PendingChanges; left > 0 {
		return fmt.Errorf("%s%w", m.ifLasting("%d changes stay staged in %s for the next writable mount: ", left, m.config.StateDir),
			cmp.Or(err, errors.New("files are still open")))
	}
	return err
}

// ifLasting formats a part of a message that is true only of a state directory that stays.
func (m *Manager) ifLasting(format string, args ...any) string {
	if m.config.Temporary {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

// stop ends all work where it stands.
func (m *Manager) stop() {
	m.closing.Store(true)
	m.mu.Lock()
	m.cancel()
	m.mu.Unlock()
	if m.store != nil {
		m.store.Close()
	}
	if m.dirs != nil {
		m.dirs.Close()
	}
	m.workers.Wait()
}

// background runs work until it ends or the Manager stops, and reports whether it began.
func (m *Manager) background(work func(context.Context)) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ctx.Err() != nil {
		return false
	}
	m.workers.Go(func() { work(m.ctx) })
	return true
}

// makeRoom hurries the commits along for a writer that waits, and reports whether they will free anything.
func (m *Manager) makeRoom() bool {
	m.lastFull.Store(time.Now().UnixNano())
	return slices.ContainsFunc(m.allQueues(), (*queue).hurry)
}

func (m *Manager) report(path string, err error) {
	if m.config.OnError != nil {
		m.config.OnError(path, err)
		return
	}
	slog.Error("a write has not been committed", "path", path, "error", err)
}

func (m *Manager) warnIfOverwritable(table catalog.Table) {
	if table.Info().Overwritable {
		m.overwritable.Do(func() {
			slog.Warn("on this catalog Java and pypaimon can overwrite a snapshot that has just been published; "+
				"paimonfs keeps staged files until its snapshot has stood for a while, and commits again if it is gone",
				"wait", m.config.Recheck)
		})
	}
}

func (m *Manager) remember(f *file) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.recentFiles.add(f)
}
