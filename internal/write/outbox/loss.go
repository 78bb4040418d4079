package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/internal/write/staging"
)

// maxUnreported bounds the incidents that wait for a sync. Status lists the older ones too.
const maxUnreported = 1000

// Loss is a change that goes to lost+found.
type Loss struct {
	Path   string // below the queue's label
	Reason string
	Data   *staging.Data // held for the outbox to release; nil if it has no bytes
	Size   int64
	// Unfinished says that its writer never closed it. Nothing was promised, so no sync fails for it.
	Unfinished bool
	// Forget takes the change out of its source, unless it has been changed meanwhile. Locked.
	Forget func(report error)
}

// incident is a move to lost+found.
type incident struct {
	report error
	paths  []string
}

// Abandon moves changes to lost+found, and reports them. They leave their source
// only once they are safe there.
func (q *Queue) Abandon(losses []Loss) error {
	if len(losses) == 0 {
		return nil
	}
	slices.SortStableFunc(losses, func(a, b Loss) int { return strings.Compare(a.Path, b.Path) })
	lost := make([]staging.Lost, len(losses))
	var promised []string
	for i, l := range losses {
		lost[i] = staging.Lost{Path: q.label + "/" + l.Path, Reason: l.Reason, Data: l.Data, Size: l.Size}
		if l.Data != nil {
			defer l.Data.Release()
		}
		if !l.Unfinished {
			promised = append(promised, l.Path)
		}
	}
	o := q.outbox
	dir, err := o.store.Salvage(lost)
	if err != nil {
		return err
	}
	report := fmt.Errorf("%s; it has not been committed%s", lost[0].Reason, o.IfLasting(", and is in %s", dir))
	if len(lost) > 1 {
		report = fmt.Errorf("%s; it and %d other changes have not been committed%s", lost[0].Reason, len(lost)-1, o.IfLasting(", and are in %s", dir))
	}
	q.locked(func() {
		for _, l := range losses {
			l.Forget(report)
		}
		if promised != nil {
			q.addIncident(report, promised)
			q.lastLoss = report
		}
		q.Save()
	})
	o.Report(lost[0].Path, report)
	return nil
}

func (q *Queue) addIncident(report error, paths []string) {
	q.unreported = append(q.unreported[max(len(q.unreported)+1-maxUnreported, 0):], incident{report, paths})
}

// NoteLoss reports a change that its source has set aside itself, and fails the next sync of any of its paths. It needs the lock.
func (q *Queue) NoteLoss(report error, paths ...string) {
	q.addIncident(report, paths)
	q.Schedule()
	q.outbox.Report(path.Join(q.label, paths[0]), report)
}

// held returns the error of a Holder, unless its table has gone and taken the changes along.
func (q *Queue) held(ctx context.Context) error {
	holder, ok := q.source.(Holder)
	if !ok || holder.Held(ctx) == nil {
		return nil
	}
	_ = q.commitWith(ctx, func(ctx context.Context) error {
		_, err := q.findTable(ctx)
		return cmp.Or(err, errNotTried)
	})
	return holder.Held(ctx)
}

// WithLosses adds to the result of a sync the incidents at and below a path. Each is reported once.
func (q *Queue) WithLosses(ctx context.Context, dir string, err error) error {
	if ctx.Err() != nil { // nobody is listening
		return err
	}
	var held error
	if dir == "" {
		held = q.held(ctx)
	}
	isBelow := func(lost string) bool { return dir == "" || strings.HasPrefix(lost+"/", dir+"/") }
	q.mu.Lock()
	defer q.mu.Unlock()
	var errs []error
	q.unreported = slices.DeleteFunc(q.unreported, func(in incident) bool {
		if !slices.ContainsFunc(in.paths, isBelow) {
			return false
		}
		if errors.Is(err, in.report) {
			err = nil
		}
		errs = append(errs, fmt.Errorf("%s: %w", path.Join(q.label, in.paths[0]), in.report))
		return true
	})
	if errs != nil {
		q.Schedule() // which lets go of an idle queue
	}
	return errors.Join(append(errs, err, held)...)
}

// abandonCurrent gives up on a batch of which nobody can tell any more whether it is in the table.
func (q *Queue) abandonCurrent(cause error) error {
	var losses []Loss
	q.locked(func() { losses = q.current.Losses(cause) })
	if err := q.Abandon(losses); err != nil {
		return err
	}
	q.locked(q.abort)
	return nil
}

// abandonAll gives up on a table that is no longer there. Changes that are still
// being written follow when they are finished.
func (q *Queue) abandonAll(cause error) error {
	var losses []Loss
	q.locked(func() {
		for c := range q.source.Changes() {
			if state := c.Readiness(); state.Due || state.Parked {
				losses = append(losses, c.Loss(cause))
			}
		}
	})
	if err := q.Abandon(losses); err != nil {
		return err
	}
	q.locked(func() {
		if q.current != nil {
			q.abort()
		}
		q.dropCommitted(func(*batch) bool { return true })
		q.unverified = false
	})
	return nil
}
