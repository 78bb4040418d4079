// Package budget admits work by the memory that it needs. A Budget travels in a
// context; under a context that has none, every reservation succeeds at once.
//
// Jobs are admitted in the order in which they ask. Reservations cannot
// deadlock: when every job that holds memory waits for more, one of them goes over
// the limit until it is done. That is also how a job larger than the limit runs,
// alone. For this to hold, a job that holds memory must not wait for another job.
package budget

import (
	"context"
	"slices"
	"sync"
)

// DefaultShare is Share under a context with no budget, in bytes.
const DefaultShare = 96 << 20

// Budget is a number of bytes that jobs share. It is safe for concurrent use.
type Budget struct {
	limit int64

	mu sync.Mutex // guards the rest, and every job
	// quick is kept for short and small jobs, so that they need not wait for long ones.
	common, quick pool
	queue         []*request
	running       int  // jobs that hold some of common and wait for nothing
	over          *job // the one that may take common past its limit
	peak          int64
}

type pool struct{ limit, used int64 }

func (p *pool) fits(bytes int64) bool { return p.used+bytes <= p.limit }

type job struct {
	budget        *Budget
	short         bool
	common, quick int64 // held
	waits         int
}

func (j *job) isRunning() bool { return j.common > 0 && j.waits == 0 }

type request struct {
	job     *job
	bytes   int64
	from    *pool // nil unless it is held
	granted chan struct{}
}

// New returns a budget of limit bytes.
func New(limit int64) *Budget {
	return &Budget{limit: limit, common: pool{limit: limit - limit/4}, quick: pool{limit: limit / 4}}
}

type (
	jobKey  struct{}
	turnKey struct{}
)

// Start returns the context of a new job: one render, with all its goroutines. A
// short job, such as the first rows of a table, may use the part that is kept free of long ones.
func (b *Budget) Start(ctx context.Context, short bool) context.Context {
	return context.WithValue(Without(ctx), jobKey{}, &job{budget: b, short: short})
}

// Without returns a context with no budget, for work that several jobs wait for.
func Without(ctx context.Context) context.Context {
	return context.WithValue(context.WithValue(ctx, jobKey{}, nil), turnKey{}, nil)
}

// Ahead returns a context for work whose result the job does not need until it calls
// due, once. Until then, that work gets only memory that is to spare.
func Ahead(ctx context.Context) (_ context.Context, due func()) {
	turn := make(chan struct{})
	return context.WithValue(ctx, turnKey{}, turn), func() { close(turn) }
}

// Share returns the most bytes that one reader or sort should plan to hold. It is
// the same for all jobs of a budget.
func Share(ctx context.Context) int64 {
	if j, ok := ctx.Value(jobKey{}).(*job); ok {
		return j.budget.limit / 2
	}
	return DefaultShare
}

// Stats are a Budget's counters. Sizes are in bytes.
type Stats struct {
	Limit   int64 `json:"limit"`
	Used    int64 `json:"used"`
	Peak    int64 `json:"peak"`
	Waiting int   `json:"waiting"` // reservations
}

// Stats returns the counters since New.
func (b *Budget) Stats() Stats {
	b.mu.Lock()
	defer b.mu.Unlock()
	return Stats{Limit: b.limit, Used: b.common.used + b.quick.used, Peak: b.peak, Waiting: len(b.queue)}
}

// Reserve waits until the job may hold bytes more. It fails only if ctx ends.
// release may be called more than once.
func Reserve(ctx context.Context, bytes int64) (release func(), _ error) {
	j, ok := ctx.Value(jobKey{}).(*job)
	if !ok || bytes <= 0 {
		return func() {}, nil
	}
	if turn, ok := ctx.Value(turnKey{}).(chan struct{}); ok {
		if release, ok := TryReserve(ctx, bytes); ok {
			return release, nil
		}
		select {
		case <-turn:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	b, r := j.budget, &request{job: j, bytes: bytes, granted: make(chan struct{})}
	b.mu.Lock()
	b.queue = append(b.queue, r)
	b.change(j, func() { j.waits++ })
	b.dispatch()
	b.mu.Unlock()
	select {
	case <-r.granted:
		return r.release, nil
	case <-ctx.Done():
		r.release()
		return nil, ctx.Err()
	}
}

// TryReserve takes bytes only if they are to spare: nobody waits, and they leave
// a quarter of the common part free. It is for buffers that only add speed.
func TryReserve(ctx context.Context, bytes int64) (release func(), ok bool) {
	j, ok := ctx.Value(jobKey{}).(*job)
	if !ok || bytes <= 0 {
		return func() {}, true
	}
	b, r := j.budget, &request{job: j, bytes: bytes}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.queue) > 0 || !b.common.fits(bytes+b.common.limit/4) {
		return nil, false
	}
	b.take(r, &b.common)
	return r.release, true
}

// release gives back what the request holds, or takes it out of the queue.
func (r *request) release() {
	j, b := r.job, r.job.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.from != nil {
		b.count(j, r.from, -r.bytes)
		r.from = nil
	} else {
		b.dequeue(r)
	}
	if b.over == j && j.common == 0 {
		b.over = nil
	}
	b.dispatch()
}

// change keeps the count of running jobs true across a change to j.
func (b *Budget) change(j *job, do func()) {
	if j.isRunning() {
		b.running--
	}
	if do(); j.isRunning() {
		b.running++
	}
}

func (b *Budget) count(j *job, p *pool, bytes int64) {
	if p.used += bytes; p == &b.quick {
		j.quick += bytes
	} else {
		b.change(j, func() { j.common += bytes })
	}
	b.peak = max(b.peak, b.common.used+b.quick.used)
}

func (b *Budget) take(r *request, from *pool) {
	r.from = from
	b.count(r.job, from, r.bytes)
}

func (b *Budget) dequeue(r *request) {
	if i := slices.Index(b.queue, r); i >= 0 {
		b.queue = slices.Delete(b.queue, i, i+1)
		b.change(r.job, func() { r.job.waits-- })
	}
}

func (b *Budget) dispatch() {
	for len(b.queue) > 0 {
		r, from := b.next()
		if r == nil {
			return
		}
		if from == &b.common && !from.fits(r.bytes) {
			b.over = r.job
		}
		b.dequeue(r)
		b.take(r, from)
		close(r.granted)
	}
}

// next returns the request to grant now, if there is one.
func (b *Budget) next() (*request, *pool) {
	for _, r := range b.queue {
		small := r.job.common+r.job.quick+r.bytes <= b.quick.limit/4
		if (r.job.short || small) && b.quick.fits(r.bytes) {
			return r, &b.quick
		}
	}
	// A job that holds memory does not wait its turn, since the queue waits for it to finish.
	for i, r := range b.queue {
		if (i == 0 || r.job.common > 0) && b.common.fits(r.bytes) {
			return r, &b.common
		}
	}
	if b.running > 0 {
		return nil, nil
	}
	// Nothing will be released unless a job goes on. One that holds memory comes
	// first, and always the same one, so that the excess is that of one job.
	i := slices.IndexFunc(b.queue, func(r *request) bool { return r.job == b.over })
	if i < 0 {
		i = slices.IndexFunc(b.queue, func(r *request) bool { return r.job.common > 0 })
	}
	return b.queue[max(i, 0)], &b.common
}
