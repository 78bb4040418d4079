package tree

import (
	"context"
	"io"
	"maps"
	"sync"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/node"
	"github.com/paimonfs/paimonfs/internal/render"
)

const (
	// minPin is how long a name waits for someone to ask for its render, and the
	// least that it stays on a render after it ends.
	minPin = 2 * time.Second
	// commitGrace is what our own commit leaves of a pin that was just used:
	// enough for a program to get from its stat to its open.
	commitGrace = 250 * time.Millisecond
)

// pinTable keeps a name on one render from its first lookup until shortly after
// the render ends. Otherwise a commit between a program's stat and its open
// would give it one snapshot's size and another's bytes.
type pinTable struct {
	hold time.Duration

	mu      sync.Mutex // also guards every pin's later fields
	pins    map[pinKey]*pin
	sweepAt int // the size at which expired pins are dropped
}

type pinKey struct {
	table catalog.Identifier
	path  string
}

type pin struct {
	key pinKey
	job render.Job

	node     node.Node // a Deferred until the render is done, then a File
	waiters  int
	until    time.Time
	used     time.Time
	outdated bool // by our own commit
}

func (p *pin) live(now time.Time) bool { return p.waiters > 0 || now.Before(p.until) }

func newPinTable(ttl time.Duration) *pinTable {
	return &pinTable{hold: max(ttl, minPin), pins: map[pinKey]*pin{}}
}

func (t *pinTable) find(key pinKey) *pin {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.findLocked(key, time.Now())
}

func (t *pinTable) findLocked(key pinKey, now time.Time) *pin {
	if p := t.pins[key]; p != nil && p.live(now) {
		p.used = now
		return p
	}
	return nil
}

// offer pins a name to n, unless another lookup has just pinned it. A render
// that is already done is held only for the grace.
func (t *pinTable) offer(key pinKey, job render.Job, n node.Node) *pin {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if p := t.findLocked(key, now); p != nil {
		return p
	}
	if len(t.pins) >= t.sweepAt {
		maps.DeleteFunc(t.pins, func(_ pinKey, p *pin) bool { return !p.live(now) })
		t.sweepAt = 2*len(t.pins) + 16
	}
	p := &pin{key: key, job: job, node: n, used: now, until: now.Add(commitGrace)}
	if _, deferred := n.(node.Deferred); deferred {
		p.until = now.Add(minPin)
	}
	t.pins[key] = p
	return p
}

// wait renders a pinned file, holding the name meanwhile.
func (t *pinTable) wait(ctx context.Context, p *pin, deferred node.Deferred) (node.File, error) {
	t.mu.Lock()
	if t.findLocked(p.key, time.Now()) == nil {
		t.pins[p.key] = p
	}
	p.waiters++
	t.mu.Unlock()

	file, err := deferred.Wait(ctx)

	t.mu.Lock()
	defer t.mu.Unlock()
	p.waiters--
	if err == nil {
		p.node, p.used = file, time.Now()
		p.until = p.used.Add(t.hold)
		if p.outdated {
			p.until = p.used.Add(commitGrace)
		}
	}
	return file, err
}

// release ends a table's pins after our own commit, and returns once they have
// lapsed. Only a render that is under way keeps its name.
func (t *pinTable) release(table catalog.Identifier) {
	var last time.Time
	t.mu.Lock()
	for key, p := range t.pins {
		if key.table != table && key.table != (catalog.Identifier{}) {
			continue
		}
		p.outdated = true
		if grace := p.used.Add(commitGrace); grace.Before(p.until) {
			p.until = grace
		}
		if p.until.After(last) {
			last = p.until
		}
	}
	t.mu.Unlock()
	time.Sleep(time.Until(last))
}

// Streamer is a rendered file that can also be written out as it is made, with no cache.
type Streamer interface {
	Stream(ctx context.Context, w io.Writer) error
}

type streamedJob struct{ job render.Job }

func (s streamedJob) Stream(ctx context.Context, w io.Writer) error {
	rows, err := s.job.Rows(ctx)
	if err != nil {
		return err
	}
	return render.Write(ctx, w, s.job.Format, rows, s.job.Limit)
}

// pendingFile is a pinned file that is not rendered yet.
type pendingFile struct {
	node.Deferred
	streamedJob
	pins *pinTable
	pin  *pin
}

func (f pendingFile) Wait(ctx context.Context) (node.File, error) {
	return f.pins.wait(ctx, f.pin, f.Deferred)
}

// pinnedNode returns what a pin stands for, and tells the kernel how long that holds.
func (t *Tree) pinnedNode(ctx context.Context, p *pin) node.Node {
	t.pins.mu.Lock()
	n, until := p.node, p.until
	t.pins.mu.Unlock()
	if deferred, ok := n.(node.Deferred); ok {
		return pendingFile{deferred, streamedJob{p.job}, t.pins, p}
	}
	if own := t.ownChangesExpire(); !own.IsZero() {
		until = own
	}
	cache.Expires(ctx, until)
	return n
}
