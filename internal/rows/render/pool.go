package render

import (
	"cmp"
	"container/list"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/base/version"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

const (
	// abandonAfter is how long a render goes on with nobody waiting. A caller that
	// is interrupted usually comes straight back.
	abandonAfter = 2 * time.Second

	// failureLife is how long a failure is repeated, so that a program's stat and
	// open do not each make it happen again.
	failureLife = time.Second

	// maxRecords is how many renders are remembered. One that is forgotten is still
	// found on disk, but waits once more and gets a new Identity.
	maxRecords = 1 << 16

	// Renders that run at once: those with a limit, and those that get shortTime.
	headSlots  = 8
	shortSlots = 2
)

var errClosed = errors.New("the file system is closing")

// Job is a file to render.
type Job struct {
	Key     string // names the rows' content, across restarts
	Path    string // shown in Status
	Format  Format
	Limit   int64 // 0 for all rows
	ModTime time.Time
	Rows    func(context.Context) (*column.Rows, error)
}

// entryKey names the bytes. Another build may render the same rows otherwise, even under the same version.
func (j *Job) entryKey() string {
	return fmt.Sprintf("render %x", sha256.Sum256(fmt.Appendf(nil, "%q %s %d %s", build(), j.Format, j.Limit, j.Key)))
}

var build = sync.OnceValue(func() string { return version.String() + " " + version.Revision() })

// Progress describes a render that is under way.
type Progress struct {
	Path        string    `json:"path"`
	Queued      bool      `json:"queued"` // behind other renders
	Started     time.Time `json:"started"`
	Rows        int64     `json:"rows"`
	RowsAtLeast int64     `json:"rows_at_least,omitempty"` // in all, if known
	Bytes       int64     `json:"bytes"`
	Waiters     int       `json:"waiters"`
}

// Pool renders files into the disk cache, each once however many want it.
type Pool struct {
	cache   *cache.Cache
	ctx     context.Context // ends with Close
	cancel  context.CancelFunc
	running sync.WaitGroup
	started atomic.Int64

	fullSlots, shortSlots, headSlots chan struct{}

	mu      sync.Mutex               // guards the rest, and every record and task
	records map[string]*list.Element // of recent, by entry key
	recent  list.List                // of *record, the latest used first
	tasks   map[*task]bool
	serial  int64
}

// record stands for one sequence of bytes, under one Identity. Once its content
// is known it never changes: other bytes for the same key get another record.
type record struct {
	key, identity string
	content       *content // nil until the first render ends
	task          *task    // the render under way, if any

	failure      error
	failureUntil time.Time
}

// NewPool returns a pool that keeps its files in the disk cache of c.
func NewPool(c *cache.Cache) *Pool {
	p := &Pool{
		cache: c, records: map[string]*list.Element{}, tasks: map[*task]bool{},
		fullSlots:  make(chan struct{}, min(max(runtime.GOMAXPROCS(0), 2), 8)),
		shortSlots: make(chan struct{}, shortSlots),
		headSlots:  make(chan struct{}, headSlots),
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p
}

// Close ends the renders under way and waits for them. Open files stay readable.
func (p *Pool) Close() {
	p.mu.Lock()
	p.cancel()
	p.mu.Unlock()
	p.running.Wait()
}

// Started returns how many renders have begun. One found on disk does not count.
func (p *Pool) Started() int64 { return p.started.Load() }

// Status lists the renders under way, oldest first.
func (p *Pool) Status() []Progress {
	p.mu.Lock()
	defer p.mu.Unlock()
	status := make([]Progress, 0, len(p.tasks))
	for t := range p.tasks {
		status = append(status, Progress{
			Path: t.job.Path, Queued: t.queued.Load(), Started: t.started, Waiters: t.waiters,
			Rows: t.rows.Load(), RowsAtLeast: t.atLeast.Load(), Bytes: t.bytes.Load(),
		})
	}
	slices.SortFunc(status, func(a, b Progress) int {
		return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.Path, b.Path))
	})
	return status
}

// File returns a node.File if the job has been rendered, and else a node.Deferred
// with the same Identity. It starts nothing and never waits.
func (p *Pool) File(job Job) node.Node {
	key := job.entryKey()
	p.mu.Lock()
	defer p.mu.Unlock()
	d := deferred{pool: p, job: job, record: p.recordOf(key)}
	if known := d.record.content; known != nil {
		return &file{d, known.size}
	}
	return &d
}

func (p *Pool) recordOf(key string) *record {
	if e := p.records[key]; e != nil {
		p.recent.MoveToFront(e)
		return e.Value.(*record)
	}
	if p.recent.Len() >= maxRecords {
		for e := p.recent.Back(); e != nil; e = e.Prev() {
			if oldest := e.Value.(*record); oldest.task == nil {
				p.forget(oldest)
				break
			}
		}
	}
	p.serial++
	r := &record{key: key, identity: fmt.Sprintf("%s %d", key, p.serial)}
	p.records[key] = p.recent.PushFront(r)
	return r
}

// forget gives the next File of the key a new record. Nodes that have r keep it.
func (p *Pool) forget(r *record) {
	if e := p.records[r.key]; e != nil && e.Value == r {
		p.recent.Remove(e)
		delete(p.records, r.key)
	}
}

// open returns the record's bytes, from the disk cache or from a render.
func (p *Pool) open(ctx context.Context, r *record, job Job) (*reader, error) {
	t, err := p.join(r, job)
	if err != nil {
		return nil, err
	}
	defer p.leave(r, t)
	select {
	case <-t.done:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if t.err != nil {
		return nil, t.err
	}
	return t.result.share(), nil
}

func (p *Pool) join(r *record, job Job) (*task, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.ctx.Err() != nil:
		return nil, errClosed
	case time.Now().Before(r.failureUntil):
		return nil, r.failure
	case r.task == nil:
		ctx, cancel := context.WithCancel(p.ctx)
		t := &task{pool: p, job: job, key: r.key, known: r.content, started: time.Now(), cancel: cancel, done: make(chan struct{})}
		r.task, p.tasks[t] = t, true
		p.running.Go(func() {
			defer cancel()
			p.finish(r, t, t.run(ctx))
		})
	}
	t := r.task
	if t.waiters++; t.abandon != nil {
		t.abandon.Stop()
		t.abandon = nil
	}
	return t, nil
}

func (p *Pool) leave(r *record, t *task) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if t.waiters--; t.waiters > 0 {
		return
	}
	if !p.tasks[t] {
		t.release()
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(abandonAfter, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if t.abandon == timer && r.task == t {
			r.task = nil // the next reader starts a new task
			t.cancel()
		}
	})
	t.abandon = timer
}

// finish ends a task. If its bytes differ from those that the record already stands for, it fails.
func (p *Pool) finish(r *record, t *task, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case err != nil && p.ctx.Err() != nil:
		err = errClosed
	case r.task != t: // abandoned
	case err != nil:
		r.failure, r.failureUntil = err, time.Now().Add(failureLife)
	case r.content != nil && !r.content.sameBytes(t.content):
		p.forget(r)
		err = errChanged
	default:
		r.content = t.content
	}
	if r.task == t {
		r.task = nil
	}
	if t.abandon != nil {
		t.abandon.Stop()
	}
	delete(p.tasks, t)
	if t.err = err; t.waiters == 0 {
		t.release()
	}
	close(t.done)
}
