// Package inbox is the folders of a table that take files of rows: insert/, overwrite/,
// delete/ and update/, and rejected/ for the files that they refuse. docs/loading.md says
// what each operation does and promises.
//
// A load is the bytes that one writer, and any that append after it, gave to a name. A name
// shows its newest load, but the older ones are committed all the same. Each table has one
// outbox.Queue for all its folders, and each load is a batch of its own.
//
// Locks are taken in this order: load.busy, and then the queue's commit lock, which are held
// across requests and can be given up by context; then inbox.mu and Manager.mu, which are not.
package inbox

import (
	"context"
	"path"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/setting"
	"github.com/paimonfs/paimonfs/internal/table/access"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
)

// maxLoads bounds the files that one table has pending or rejected.
const maxLoads = 20_000

// Config sets up a Manager.
type Config struct {
	Policy *access.Policy

	// Outbox takes the loads. Without one, the folders are empty and read-only.
	Outbox      *outbox.Outbox
	AllowDelete bool
	// IsHeldBack reports whether a name is one that a file manager makes for itself.
	// Such a file lasts until the unmount, and is never reported.
	IsHeldBack func(name string) bool

	// Job gives some work its share of the mount's memory, and a scratch disk.
	Job func(context.Context) context.Context
	// CommitBlobs commits the closed files of a table's blobs/, which an update may name.
	CommitBlobs func(context.Context, outbox.Target) error
}

// Manager serves the folders of one mount.
type Manager struct {
	config Config
	outbox *outbox.Outbox // nil unless writable

	keptSlots chan struct{} // holds a token for each parse that is kept for its commit
	files     atomic.Uint64 // numbers their identities
	rejected  atomic.Int64

	mu    sync.Mutex
	boxes map[outbox.Target]*inbox
}

// New returns a Manager. If it has an outbox, that must be given its Loader before any use.
func New(config Config) *Manager {
	return &Manager{config: config, outbox: config.Outbox, keptSlots: make(chan struct{}, maxKept), boxes: map[outbox.Target]*inbox{}}
}

// Dir returns one folder of a table. It is a node.MutableDir and a node.Syncer.
func (m *Manager) Dir(table catalog.Table, folder Folder) node.Dir {
	return &dir{m: m, table: table, in: place{Folder: folder}}
}

// RejectedFiles counts the files in all tables' rejected/, without their notes.
func (m *Manager) RejectedFiles() int { return int(m.rejected.Load()) }

// inbox is the loads of one branch of a table, and the source of its queue.
type inbox struct {
	m       *Manager
	target  outbox.Target
	label   string
	queue   *outbox.Queue
	history history

	mu      sync.Mutex
	loads   map[uint64]*load
	files   map[place]*file
	unsaved map[*load]bool
	active  *batch    // nil between batches
	changed time.Time // when a name last came or went
}

// find returns the inbox of the table that now has this name. Unless create is set, it is nil for a table that has had no load.
func (m *Manager) find(ctx context.Context, table catalog.Table, create bool) (*inbox, error) {
	if m.outbox == nil {
		return nil, nil
	}
	identity, err := table.Identity(ctx)
	if err != nil {
		return nil, err
	}
	info := table.Info()
	box := m.inbox(outbox.Target{Table: info.ID, Branch: info.Branch, Identity: identity}, create)
	if box == nil {
		return nil, nil
	}
	return box, box.queue.Use(ctx, table)
}

func (m *Manager) inbox(target outbox.Target, create bool) *inbox {
	m.mu.Lock()
	defer m.mu.Unlock()
	if box := m.boxes[target]; box != nil || !create {
		return box
	}
	box := &inbox{
		m: m, target: target, label: path.Join(target.Table.Database, target.Table.Object),
		loads: map[uint64]*load{}, files: map[place]*file{}, unsaved: map[*load]bool{},
	}
	if target.Branch != "" {
		box.label += "/branches/" + target.Branch
	}
	box.queue = m.outbox.NewQueue(rowLoads, target, box.label, box, &box.mu)
	m.boxes[target] = box
	return box
}

// locked runs do under mu, and then saves the loads that it has changed.
func (box *inbox) locked(do func()) {
	box.mu.Lock()
	defer box.mu.Unlock()
	do()
	if len(box.unsaved) > 0 {
		box.queue.Save()
	}
}

func (box *inbox) table() (table catalog.Table) {
	box.locked(func() { table = box.queue.Table() })
	return table
}

// onLatest runs judge on the table. A refusal stands only once it has met the table as it is now, whatever the cache has.
func (box *inbox) onLatest(ctx context.Context, judge func(*plan.View) error) error {
	table, policy := box.table(), box.m.config.Policy
	view, err := plan.Latest(ctx, table, policy)
	if err != nil {
		return err
	}
	refused := judge(view)
	if !isRefusal(refused) || isUnfinished(refused) {
		return refused
	}
	table.Refresh()
	now, err := plan.Latest(ctx, table, policy)
	if err != nil {
		return err
	}
	if now.Key() == view.Key() {
		return refused
	}
	return judge(now)
}

// admit says why a file cannot be written at a place, or returns nil.
func (box *inbox) admit(ctx context.Context, at place) error {
	if err := at.check(); err != nil {
		return err
	}
	if at.Folder.removesRows() && !box.m.config.AllowDelete {
		return refusal.Errorf(syscall.EPERM, "a file in %s/ removes rows, which needs %s", at.Folder, setting.AllowDelete)
	}
	var loads int
	if box.locked(func() { loads = len(box.loads) }); loads >= maxLoads {
		return refusal.Errorf(syscall.ENOSPC, "the table has %d files that are pending or in %s/; sys/status.json says why", loads, Rejected)
	}
	o, table := box.m.outbox, box.table()
	if err := o.Admit(table); err != nil {
		return err
	}
	if err := box.onLatest(ctx, func(view *plan.View) error { return checkTable(ctx, view, at.Folder) }); err != nil {
		return err
	}
	if err := outbox.CheckAccess(table); err != nil {
		return err
	}
	return o.Store().Healthy()
}
