// Package blobdir is the blobs/ directory of a table: the files that blobindex
// finds in the latest snapshot, under the changes that are staged for it.
// docs/blobs.md says what each operation does and promises.
//
// Each BLOB column has an overlay. It holds at most one entry for a path, which
// says what that path is to become, so changes fold by final name as they arrive.
// The overlay is the source of an outbox.Queue, which decides when to commit. An
// entry stays in the overlay until it is known to be in the table.
//
// Locks are taken in this order: the queue's commit lock or file.busy, which are held
// across requests and can be given up by context; then overlay.mu and Manager.mu, which are not.
package blobdir

import (
	"cmp"
	"context"
	"maps"
	"runtime"
	"slices"
	"sync"
	"weak"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/tree/node"

	"github.com/paimonfs/paimonfs/internal/write/outbox"
)

const (
	// recentFiles is how many committed files keep their Identity although nobody holds their node.
	recentFiles = 16 << 10
	// recentOverlays is how many overlays stay although they have no entries and nobody holds their files.
	recentOverlays = 256
)

// Config sets up a Manager.
type Config struct {
	blobindex.Sources

	// Outbox takes the changes. Without one, the directories are read-only.
	Outbox      *outbox.Outbox
	AllowDelete bool
	// HoldFinderFiles keeps .DS_Store and ._* out of tables, as is always done on macOS.
	HoldFinderFiles bool

	// Process returns the id of the process that a request is for, or 0. It may be nil.
	Process func(context.Context) int
}

// Manager serves the blob directories of one mount.
type Manager struct {
	config Config
	outbox *outbox.Outbox // nil unless writable

	earlySlots chan struct{} // holds a token for each early upload that is running

	mu sync.Mutex
	// An overlay lasts while anything refers to it, so that a column never has two.
	overlays       map[outbox.Target]weak.Pointer[overlay]
	holdingBack    map[*overlay]bool // those with Finder's files, which nothing else keeps
	recentOverlays ring[*overlay]
	recentFiles    ring[*file]

	aliases        ring[alias]
	expiredAliases []alias
}

// New returns a Manager. If it has an outbox, that must be given its Loader before any use.
func New(config Config) *Manager {
	config.HoldFinderFiles = config.HoldFinderFiles || runtime.GOOS == "darwin"
	m := &Manager{
		config: config, outbox: config.Outbox, earlySlots: make(chan struct{}, maxEarlyUploads),
		overlays: map[outbox.Target]weak.Pointer[overlay]{}, holdingBack: map[*overlay]bool{},
	}
	m.recentOverlays.limit, m.recentFiles.limit, m.aliases.limit = recentOverlays, recentFiles, maxAliases
	return m
}

// Dir returns the live directory of a BLOB column. It is a node.MutableDir and a node.Syncer.
func (m *Manager) Dir(table catalog.Table, column string) node.Dir {
	return &dir{m: m, table: table, column: column, last: &lastIndex{}}
}

// DirAt returns the directory of a BLOB column in one snapshot. It takes no changes.
func (m *Manager) DirAt(view *plan.View, column string) node.Dir {
	return &dir{m: m, table: view.Table, column: column, view: view}
}

// HoldsBack reports whether a name is one of Finder's, on a mount that keeps those out of tables.
func (m *Manager) HoldsBack(name string) bool { return m.isHeldBack(name) }

// Commit commits the closed files in all BLOB columns of a target's table. It leaves incidents for a sync to report.
func (m *Manager) Commit(ctx context.Context, table outbox.Target) error {
	isClosed := func(c outbox.Change) bool { return !c.Readiness().Private }
	for _, o := range m.allOverlays() {
		if table.Field = o.target.Field; o.target == table && o.queue.Has(isClosed) {
			if err := o.queue.Sync(ctx, isClosed); err != nil {
				return err
			}
		}
	}
	return nil
}

// overlayFor returns the overlay of a column of the table that now has this name.
func (m *Manager) overlayFor(ctx context.Context, table catalog.Table, column string) (*overlay, error) {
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
	o := m.overlay(outbox.Target{Table: info.ID, Branch: info.Branch, Identity: identity, Field: field.ID}, column)
	return o, o.queue.Use(ctx, table)
}

func (m *Manager) overlay(to outbox.Target, column string) *overlay {
	m.mu.Lock()
	defer m.mu.Unlock()
	if o := m.overlays[to].Value(); o != nil {
		return o
	}
	o := newOverlay(m, to, column)
	o.loadDirs()
	maps.DeleteFunc(m.overlays, func(_ outbox.Target, other weak.Pointer[overlay]) bool { return other.Value() == nil })
	m.overlays[to] = weak.Make(o)
	m.recentOverlays.add(o)
	return o
}

func (m *Manager) allOverlays() []*overlay {
	m.mu.Lock()
	defer m.mu.Unlock()
	var overlays []*overlay
	for _, pointer := range m.overlays {
		if o := pointer.Value(); o != nil {
			overlays = append(overlays, o)
		}
	}
	slices.SortFunc(overlays, func(a, b *overlay) int { return cmp.Compare(a.label, b.label) })
	return overlays
}

func (m *Manager) setHoldingBack(o *overlay, holds bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if holds {
		m.holdingBack[o] = true
	} else {
		delete(m.holdingBack, o)
	}
}

func (m *Manager) remember(f *file) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.recentFiles.add(f)
}
