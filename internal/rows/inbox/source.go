package inbox

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/internal/write/outbox"
)

// rowLoads is this package's kind of write.
var rowLoads = outbox.Kind{ChangePrefix: "load/", BatchPrefix: "load-commit/"}

const (
	// statusPaths is how many pending paths a status or a message names.
	statusPaths = 10
	// grace is how long after a close its release or its rename is waited for.
	grace = time.Second
)

var _ interface {
	outbox.Source
	outbox.Dependent
	outbox.Holder
} = (*inbox)(nil)

// Readiness implements outbox.Change.
func (l *load) Readiness() outbox.Readiness {
	return outbox.Readiness{Due: l.isDue(), Open: l.writers > 0, Writing: l.dirty, Parked: l.isWaiting() || l.Folder == Rejected}
}

// Timing implements outbox.Change.
func (l *load) Timing() *outbox.Timing { return &l.timing }

// Loss implements outbox.Change.
func (l *load) Loss(cause error) outbox.Loss {
	loss := outbox.Loss{Path: l.path(), Reason: cause.Error(), Unfinished: l.Folder == Rejected}
	if v := l.final(); v != nil {
		loss.Data, loss.Size = v.data, v.Size
		v.data.Hold()
	} else if l.note != "" {
		loss.Reason = strings.TrimSpace(l.note)
	}
	loss.Forget = func(report error) {
		l.fail(report)
		l.remove()
	}
	return loss
}

// Changes implements outbox.Source.
func (box *inbox) Changes() iter.Seq[outbox.Change] {
	return func(yield func(outbox.Change) bool) {
		for _, l := range box.loads {
			if !yield(l) {
				return
			}
		}
	}
}

// Backlog implements outbox.Source.
func (box *inbox) Backlog() (b outbox.Backlog) {
	for _, l := range box.loads {
		if l.Folder == Rejected || l.isHeldBack() {
			continue
		}
		if b.Changes, b.Bytes = b.Changes+1, b.Bytes+l.size; l.writers > 0 {
			b.Open++
		} else if l.isWaiting() {
			b.Parked++
		}
		if len(b.SomePaths) < statusPaths {
			b.SomePaths = append(b.SomePaths, l.path())
		}
	}
	return b
}

// Flush implements outbox.Source.
func (box *inbox) Flush(frame *outbox.Frame) {
	for l := range box.unsaved {
		if l.gone || l.isHeldBack() {
			frame.Delete(l.key())
		} else {
			frame.Put(l.record())
		}
	}
	clear(box.unsaved)
}

// Freeze implements outbox.Source. It takes the earliest load that is due, wanted or not, since order matters.
func (box *inbox) Freeze(_ context.Context, wanted func() []outbox.Change) outbox.Batch {
	box.mu.Lock()
	defer box.mu.Unlock()
	var lastOrder uint64
	for _, c := range wanted() {
		lastOrder = max(lastOrder, c.(*load).final().Order)
	}
	var first *load
	for _, l := range box.loads {
		if l.isDue() && l.final().Order <= lastOrder && (first == nil || l.final().Order < first.final().Order) {
			first = l
		}
	}
	if first == nil {
		return nil
	}
	b := &batch{job: first.jobOf(first.place, first.final()), box: box, lastOrder: lastOrder}
	if first.lostAfter != nil {
		b.again, b.Base = true, *first.lostAfter
	}
	if p := first.parsed; p != nil && p.job == b.job {
		b.parsed, first.parsed = p, nil
	}
	b.data.Hold()
	box.active = b
	return b
}

// CommitDependencies implements outbox.Dependent. The kernel releases a file a moment after
// its close has returned, and no later load may overtake it meanwhile.
func (box *inbox) CommitDependencies(ctx context.Context) {
	box.await(ctx, func(l *load) time.Time { return l.flushed })
	if box.queue.Has(func(c outbox.Change) bool { return c.(*load).Folder == Update && c.Readiness().Due }) {
		_ = box.m.config.CommitBlobs(ctx, box.target) // if that fails, so will we
	}
}

// await waits while a load has a time that is before the call, by less than grace.
func (box *inbox) await(ctx context.Context, since func(*load) time.Time) {
	start := time.Now()
	isRecent := func(c outbox.Change) bool {
		t := since(c.(*load))
		return t.Before(start) && time.Since(t) < grace
	}
	for ctx.Err() == nil && box.queue.Has(isRecent) {
		time.Sleep(2 * time.Millisecond)
	}
}

// Held implements outbox.Holder. It leaves out a file that another writer is just about to rename.
func (box *inbox) Held(ctx context.Context) error {
	start := time.Now()
	box.await(ctx, func(l *load) (closed time.Time) {
		if l.isWaiting() {
			closed = l.released
		}
		return closed
	})
	var paths []string
	box.locked(func() {
		for _, l := range box.loads {
			if l.isWaiting() && l.released.Before(start) {
				paths = append(paths, l.path())
			}
		}
	})
	if len(paths) == 0 {
		return nil
	}
	slices.Sort(paths)
	subject := box.label + "/" + paths[0] + " is"
	if len(paths) > 1 {
		subject = fmt.Sprintf("%s/%s and %d more files are", box.label, paths[0], len(paths)-1)
	}
	return fmt.Errorf("%s not loaded: a name must end in %s, and not begin with a dot; rename or remove it", subject, loadedNames)
}
