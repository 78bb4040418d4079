package blobdir

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/internal/write/staging"
)

// loss is a change that goes to lost+found.
type loss struct {
	entry      *entry
	path       string
	keepsEntry bool // only some writes to it go
	cause      error
	data       *staging.Data // held, if there is any
	size       int64
	serial     uint64 // of the version that data is; 0 if it is none
}

// maxUntold bounds the incidents that wait for a sync. Status lists the older ones too.
const maxUntold = 1000

// incident is a move to lost+found that no sync has reported yet.
type incident struct {
	report error
	paths  []string
}

// withLosses adds to the result of a sync the incidents at and below a path. Each is reported once.
func (q *queue) withLosses(ctx context.Context, path string, err error) error {
	if ctx.Err() != nil { // nobody is listening
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	var errs []error
	q.untold = slices.DeleteFunc(q.untold, func(in incident) bool {
		if !slices.ContainsFunc(in.paths, func(lost string) bool { return within(lost, path) }) {
			return false
		}
		if errors.Is(err, in.report) {
			err = nil
		}
		errs = append(errs, fmt.Errorf("%s: %w", q.describe(in.paths[0]), in.report))
		return true
	})
	return errors.Join(append(errs, err)...)
}

// lossOf needs q.mu, as does lossesOf.
func lossOf(e *entry, cause error) loss {
	l := loss{entry: e, path: e.path, cause: cause}
	if e.file != nil && e.file.closed != nil {
		v := e.file.closed
		if l.data, l.size, l.serial = v.data, v.size, v.serial; l.data != nil {
			l.data.Hold()
		}
	}
	return l
}

// lossesOf returns the entries that are still what some changes were made from.
func (q *queue) lossesOf(changes []*change, cause error) []loss {
	var losses []loss
	seen := map[*entry]bool{}
	for _, c := range changes {
		if e := q.entries[c.Path]; e != nil && !seen[e] && e.freeze().Serial == c.Serial {
			seen[e] = true
			losses = append(losses, lossOf(e, cause))
		}
	}
	return losses
}

func (l loss) describe() string {
	e := l.entry
	switch {
	case l.data != nil:
		return l.cause.Error()
	case e.file != nil && e.file.origin != nil && e.file.origin.Path != e.path:
		return fmt.Sprintf("not renamed from %s: %v", unescape(e.file.origin.Path), l.cause)
	case e.kind == removeFile || e.kind == removeRow:
		return fmt.Sprintf("not removed: %v", l.cause)
	}
	return fmt.Sprintf("not changed: %v", l.cause)
}

// abandon moves changes to lost+found, and reports them. They leave the queue
// only once they are safe there.
func (q *queue) abandon(losses []loss) error {
	if len(losses) == 0 {
		return nil
	}
	slices.SortStableFunc(losses, func(a, b loss) int { return strings.Compare(a.path, b.path) })
	lost := make([]staging.Lost, len(losses))
	q.locked(func() {
		for i, l := range losses {
			lost[i] = staging.Lost{Path: q.describe(l.path), Reason: l.describe(), Data: l.data, Size: l.size}
		}
	})
	for _, l := range losses {
		if l.data != nil {
			defer l.data.Release()
		}
	}
	dir, err := q.m.store.Salvage(lost)
	if err != nil {
		return err
	}
	report := fmt.Errorf("%s; it has not been committed%s", lost[0].Reason, q.m.ifLasting(", and is in %s", dir))
	if len(lost) > 1 {
		report = fmt.Errorf("%s; it and %d other changes have not been committed%s", lost[0].Reason, len(lost)-1, q.m.ifLasting(", and are in %s", dir))
	}

	q.locked(func() {
		untold := incident{report: report}
		for _, l := range losses {
			q.forget(l, report)
			if !errors.Is(l.cause, errCutOff) { // which was never closed, so nothing was promised
				untold.paths = append(untold.paths, l.path)
			}
		}
		if untold.paths != nil {
			q.untold = append(q.untold[max(len(q.untold)+1-maxUntold, 0):], untold)
		}
		q.lost = report
		q.save(nil, nil)
	})
	q.m.report(lost[0].Path, report)
	return nil
}

// forget takes a loss out of the queue, unless it has been changed meanwhile. It needs q.mu.
func (q *queue) forget(l loss, report error) {
	e, f := l.entry, l.entry.file
	switch {
	case q.entries[e.path] != e:
	case l.keepsEntry:
		q.unsaved[e.path] = true
		q.tidy(e)
	case f == nil:
		q.drop(e)
	case f.dirty: // its writer goes on, and meets the same fate when it closes
		f.closed, f.flusher, f.beforeFlush = nil, nil, nil
		f.stage()
	case l.serial == 0 || f.closed != nil && f.closed.serial == l.serial:
		if old := q.vacatedBy(f); old != nil { // it stays under its old name
			q.drop(old)
		}
		q.drop(e)
		f.stale, f.unlinked = report, true
		f.retain()
	}
}

// abandonFlying gives up on a batch of which nobody can tell any more whether it landed.
func (q *queue) abandonFlying(cause error) error {
	var losses []loss
	q.locked(func() { losses = q.lossesOf(q.flying.Changes, cause) })
	if err := q.abandon(losses); err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.ground(false)
	return nil
}

// abandonAll gives up on a table that is no longer there. Files that are still
// being written follow when they are closed.
func (q *queue) abandonAll(cause error) error {
	var losses []loss
	q.locked(func() {
		for _, e := range q.entries {
			if e.due() && !q.isScratch(e) {
				losses = append(losses, lossOf(e, cause))
			}
		}
	})
	if err := q.abandon(losses); err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.flying != nil {
		q.ground(false)
	}
	var committed []string
	for _, b := range q.unconfirmed {
		committed = append(committed, b.key())
	}
	q.unconfirmed, q.unverified = nil, false
	q.save(nil, committed)
	return nil
}
