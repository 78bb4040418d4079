package render

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/base/lru"
	"github.com/paimonfs/paimonfs/internal/base/version"
	"github.com/paimonfs/paimonfs/internal/rows/parts"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

const (
	// failureLife is how long a failure is repeated, so that a program's stat and
	// open do not each make it happen again.
	failureLife = time.Second

	// layoutLife is how long a file's layout is kept for the next open. It holds the
	// plan of every part, so it goes long before the file's size does.
	layoutLife = 10 * time.Second

	// How much is remembered of files and of pieces. What is forgotten is still found on disk.
	maxRecords      = 1 << 16
	maxSummaryBytes = 16 << 20

	// Pieces that are rendered at once, besides the large ones, which get a core each.
	headSlots  = 8
	smallSlots = 16
)

// Job is a file to render.
type Job struct {
	Key     string // names the rows' content and place, across restarts
	Path    string // shown in Status
	Form    Form
	Limit   int64 // 0 for all rows
	ModTime time.Time
	Parts   func(context.Context) (*parts.Set, error)
}

func (j *Job) recordKey() string { return digest("%q %v %d %s", build(), j.Form, j.Limit, j.Key) }

// build goes into every key, since another build may render the same rows otherwise.
var build = sync.OnceValue(func() string { return version.String() + " " + version.Revision() })

// Pool makes files from pieces in the disk cache, each once however many want it.
type Pool struct {
	cache   *cache.Cache
	work    work
	files   *tasks[*layout]
	pieces  *tasks[*summary]
	started atomic.Int64

	largeSlots, smallSlots, headSlots chan struct{}

	mu        sync.Mutex // guards the rest, and every record
	records   lru.Map[string, *record]
	summaries lru.Map[string, *summary]
}

// record stands for one sequence of bytes, under one Identity. Once its content
// is known it never changes: other bytes for the same key get another record.
type record struct {
	key        string
	generation int
	content    *content // nil until the file has been made
	layout     *layout  // nil unless it was made within layoutLife

	failure      error
	failureUntil time.Time
}

func (r *record) identity() string { return fmt.Sprint(r.key, " ", r.generation) }

// NewPool returns a pool that keeps its pieces in the disk cache of c.
func NewPool(c *cache.Cache) *Pool {
	return &Pool{
		cache: c, work: newWork(c), files: newTasks[*layout](), pieces: newTasks[*summary](),
		largeSlots: make(chan struct{}, min(max(runtime.GOMAXPROCS(0), 2), 8)),
		smallSlots: make(chan struct{}, smallSlots),
		headSlots:  make(chan struct{}, headSlots),
	}
}

// Close ends the renders under way and waits for them.
func (p *Pool) Close() {
	p.files.stop()
	p.pieces.stop()
	p.files.running.Wait()
	p.pieces.running.Wait()
}

// File returns a node.File if the job has been rendered, and else a node.Deferred
// with the same Identity, which is the same on every mount. It starts nothing and never waits.
func (p *Pool) File(job Job) node.Node {
	key := job.recordKey()
	p.mu.Lock()
	defer p.mu.Unlock()
	d := deferred{pool: p, job: job}
	if d.record, _ = p.records.Get(key); d.record == nil {
		d.record = &record{key: key}
		p.keep(d.record)
	}
	if known := d.record.content; known != nil {
		return &file{d, known.size}
	}
	return &d
}

// retire gives the next File of r's key a new record. Nodes that have r keep it.
func (p *Pool) retire(r *record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r.layout = nil
	if current, found := p.records.Get(r.key); !found || current.generation <= r.generation {
		p.keep(&record{key: r.key, generation: r.generation + 1})
	}
}

// keep needs p.mu.
func (p *Pool) keep(r *record) {
	p.records.Put(r.key, r, 1)
	p.records.Trim(maxRecords, 0)
}

// layoutOf returns where a record's bytes are, after rendering the pieces whose sizes are not known.
func (p *Pool) layoutOf(ctx context.Context, r *record, job Job) (*layout, error) {
	p.mu.Lock()
	made, failure, failed := r.layout, r.failure, time.Now().Before(r.failureUntil)
	p.mu.Unlock()
	switch {
	case made != nil:
		return made, nil
	case failed:
		return nil, failure
	}
	shown := newProgress(job.Path)
	made, err := p.files.do(ctx, r.key, shown, func(ctx context.Context) (*layout, error) {
		made, err := p.assemble(ctx, job, shown)
		if err != nil && ctx.Err() == nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			r.failure, r.failureUntil = err, time.Now().Add(failureLife)
		}
		return made, err
	})
	if err != nil {
		return nil, err
	}
	if !p.adopt(r, made) {
		p.retire(r)
		return nil, errChanged
	}
	return made, nil
}

// adopt gives a record a layout, unless it already stands for other bytes.
func (p *Pool) adopt(r *record, made *layout) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.content != nil && *r.content != made.content {
		return false
	}
	if r.layout == nil {
		time.AfterFunc(layoutLife, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			r.layout = nil
		})
	}
	r.content, r.layout = new(made.content), made
	return true
}
