package tree

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/rows/render"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

const (
	// minPin is how long a new pin lasts if nobody asks for its render. It is also
	// the shortest time that a pin lasts after its render ends.
	minPin = 2 * time.Second
	// statToOpen is enough for a program to get from its stat to its open.
	statToOpen = 250 * time.Millisecond
)

// pinTable keeps a name on one render from its first lookup until shortly after
// the render ends. Otherwise a commit between a program's stat and its open
// would give it one snapshot's size and another's bytes.
//
// Our own commit ends a table's pins at once, and so does a look at its bookmark, since
// rows that are read after that must not be older. Only a process that is between its
// stat and its open, and so holds a lease, keeps the old render.
type pinTable struct {
	hold time.Duration

	mu      sync.Mutex // also guards each pin's node, waiters, until and outdated
	pins    map[pinKey]*pin
	leases  map[leaseKey]lease
	commits uint64 // releases, of any table
	sweepAt int    // the number of pins and leases at which the expired ones are dropped
}

type pinKey struct {
	table catalog.Identifier // zero for a file about all tables
	path  string
}

func (k pinKey) dependsOn(table catalog.Identifier) bool {
	return k.table == table || k.table == catalog.Identifier{}
}

type pin struct {
	key pinKey
	job render.Job

	node     node.Node // a Deferred until the render is done, then a File
	waiters  int
	until    time.Time
	outdated bool // by a release; the pin is then reached only through leases
}

func (p *pin) live(now time.Time) bool { return p.waiters > 0 || now.Before(p.until) }

type leaseKey struct {
	pinKey
	process int
}

// lease is a process's claim on the render whose size it may have seen. It ends
// when the process opens the file.
type lease struct {
	pin   *pin
	until time.Time
}

func newPinTable(ttl time.Duration) *pinTable {
	return &pinTable{hold: max(ttl, minPin), pins: map[pinKey]*pin{}, leases: map[leaseKey]lease{}}
}

func (t *pinTable) leaseKey(ctx context.Context, key pinKey) leaseKey {
	return leaseKey{key, callerOf(ctx).Process()}
}

// grant gives a process a lease on p, and drops what has expired. It requires t.mu.
func (t *pinTable) grant(key leaseKey, p *pin, now time.Time) {
	if len(t.pins)+len(t.leases) >= t.sweepAt {
		maps.DeleteFunc(t.pins, func(_ pinKey, p *pin) bool { return !p.live(now) })
		maps.DeleteFunc(t.leases, func(_ leaseKey, l lease) bool { return !now.Before(l.until) })
		t.sweepAt = 2*(len(t.pins)+len(t.leases)) + 16
	}
	t.leases[key] = lease{p, now.Add(statToOpen)}
}

// find returns the pin of a name. If there is none, pass commits on to offer.
func (t *pinTable) find(key leaseKey) (_ *pin, commits uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.findLocked(key, time.Now()), t.commits
}

func (t *pinTable) findLocked(key leaseKey, now time.Time) *pin {
	p := t.pins[key.pinKey]
	if p != nil && !p.live(now) {
		p = nil
	}
	// A lease that outlives its pin is not renewed, or a process that polls with stat would never see a commit.
	if l := t.leases[key]; now.Before(l.until) && l.pin != p {
		return l.pin
	}
	if p != nil {
		t.grant(key, p, now)
	}
	return p
}

// offer pins a name to n, unless another lookup has just pinned it. A render
// that is already done is held only from a stat to an open. commits is what find
// returned before the job was planned.
func (t *pinTable) offer(key leaseKey, commits uint64, job render.Job, n node.Node) *pin {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if p := t.findLocked(key, now); p != nil {
		return p
	}
	p := &pin{key: key.pinKey, job: job, node: n, until: now.Add(statToOpen), outdated: commits != t.commits}
	if _, deferred := n.(node.Deferred); deferred {
		p.until = now.Add(minPin)
	}
	if !p.outdated {
		t.pins[p.key] = p
	}
	t.grant(key, p, now)
	return p
}

// wait renders a pinned file, holding the name meanwhile.
func (t *pinTable) wait(ctx context.Context, p *pin, deferred node.Deferred) (node.File, error) {
	key := t.leaseKey(ctx, p.key)
	t.mu.Lock()
	// A bind mount can ask long after its lookup, and must not take the name back to an old snapshot.
	if t.pins[p.key] == p && !p.live(time.Now()) {
		delete(t.pins, p.key)
	}
	p.waiters++
	t.mu.Unlock()

	file, err := deferred.Wait(ctx)

	t.mu.Lock()
	defer t.mu.Unlock()
	p.waiters--
	if err == nil {
		now := time.Now()
		p.node, p.until = file, now.Add(t.hold)
		t.grant(key, p, now)
	}
	return file, err
}

// opened ends the caller's lease on a name.
func (t *pinTable) opened(ctx context.Context, name pinKey) {
	key := t.leaseKey(ctx, name)
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.leases, key)
}

// release ends a table's pins. It never waits.
func (t *pinTable) release(table catalog.Identifier) {
	t.releaseIf(func(key pinKey) bool { return key.dependsOn(table) })
}

func (t *pinTable) releaseAll() { t.releaseIf(func(pinKey) bool { return true }) }

func (t *pinTable) releaseIf(matches func(pinKey) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.commits++
	for key, p := range t.pins {
		if matches(key) {
			p.outdated = true
			delete(t.pins, key)
		}
	}
	for key, l := range t.leases {
		if matches(key.pinKey) {
			l.pin.outdated = true
		}
	}
}

// synced ends the leases on outdated renders of a caller and of its ancestors.
func (t *pinTable) synced(caller Caller) {
	var holders []leaseKey
	t.mu.Lock()
	now := time.Now()
	for key, l := range t.leases {
		if l.pin.outdated && now.Before(l.until) {
			holders = append(holders, key)
		}
	}
	t.mu.Unlock()
	if holders == nil {
		return
	}
	processes := append(caller.Ancestors(), caller.Process())
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, key := range holders {
		if slices.Contains(processes, key.process) {
			delete(t.leases, key)
		}
	}
}

// Synced tells the tree that the caller's fsync is about to return. From now on
// the caller, and a shell or script that started it, see the committed rows even
// if they have just called stat on the old ones.
func (t *Tree) Synced(ctx context.Context) { t.pins.synced(callerOf(ctx)) }
