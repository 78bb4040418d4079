package inbox

import (
	"context"
	"errors"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/safe"
	input "github.com/paimonfs/paimonfs/internal/rows/load"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
)

const (
	// smallFile is the size up to which a file is judged at every close, and parsed again for its commit.
	smallFile = 64 << 10
	// maxKept bounds the parses that wait for their commits. Each holds a scratch file open.
	maxKept = 32
)

// judgement says how a version is to be judged.
type judgement struct {
	later bool // only by its commit
	// sparingly passes over a large file that has grown by less than an eighth, so
	// that a close after each line does not cost the square of the file's size.
	sparingly bool
	tellSync  bool // see load.reject
	early     *earlyParse
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*refusal.Error](err)
	return refused
}

// isUnfinished reports whether more bytes could mend what err is about.
func isUnfinished(err error) bool { return errors.Is(err, input.ErrUnfinished) }

// judge returns the refusal that a commit of v from a place would meet now, while
// its writer can still be told. What cannot be found out now is left to the commit.
// The parse is nil unless it is worth keeping. It needs l.busy.
func (l *load) judge(at place, v *version, how judgement) (*parsed, error) {
	box := l.box
	var j job
	var skips bool
	box.locked(func() {
		j = l.jobOf(at, v)
		grewLittle := v.Size > max(smallFile, l.judged) && v.Size-l.judged < l.judged/8
		if skips = how.later || !at.isLoaded() || l.isFrozen() || how.sparingly && grewLittle; !skips {
			l.judged = v.Size
		}
	})
	if skips {
		return nil, nil
	}
	p, err := box.try(box.m.outbox.Context(), j, how.early)
	if err != nil && !isRefusal(err) {
		return nil, nil
	}
	if err == nil && v.Size > smallFile && p.keep(box.m.keptSlots) {
		return p, nil
	}
	p.close()
	return nil, err
}

// try does all of a commit that changes nothing.
func (box *inbox) try(ctx context.Context, j job, early *earlyParse) (p *parsed, err error) {
	defer safe.Recover(&err)
	if j.Folder == Update { // it may name rows that are still staged
		earlier := func(c outbox.Change) bool { return c.(*load).id != j.Load && c.(*load).final().Order < j.Order }
		if err := errors.Join(box.m.config.CommitBlobs(ctx, box.target), box.queue.Sync(ctx, earlier)); err != nil {
			return nil, notCommitted(err)
		}
	}
	err = box.onLatest(ctx, func(view *plan.View) (err error) {
		p.close()
		ctx := box.m.config.Job(ctx)
		if p = early.take(ctx, view, j); p == nil {
			if p, err = parse(ctx, view, j); err != nil {
				return err
			}
		}
		return box.history.refuseRepeat(ctx, view, p)
	})
	return p, err
}
