package inbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"syscall"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
	"github.com/paimonfs/paimonfs/internal/write/rowwrite"
	"github.com/paimonfs/paimonfs/internal/write/staging"
)

// job is the rows of one commit. Its JSON is part of the staging format.
type job struct {
	Load uint64 `json:"load"`
	place
	version
	Skip int64 `json:"skip,omitempty"` // the rows that an earlier commit has taken
}

// jobOf needs box.mu. An overwrite that is continued starts from its first row, since it replaces its own.
func (l *load) jobOf(at place, v *version) job {
	j := job{Load: l.id, place: at, version: *v}
	if j.unfinished = false; l.committed != nil && at.Folder != Overwrite {
		j.Skip = l.committed.Rows
	}
	return j
}

// batch is a job on its way to the table. Its exported members are those of its record.
type batch struct {
	job
	Rows int64 `json:"rows"` // with those that it skips
	// Base is the snapshot that it is published on top of or, if an earlier commit of it is gone, that one's.
	Base int64 `json:"base"`

	box       *inbox
	again     bool   // an earlier commit of it is gone
	lastOrder uint64 // the loads up to this one are committed next
	parsed    *parsed
	committed bool
}

var _ outbox.Batch = (*batch)(nil)

// Edit implements outbox.Batch.
func (b *batch) Edit(ctx context.Context, view *plan.View) (*commit.Edit, error) {
	edit, err := b.edit(b.box.m.config.Job(ctx), view)
	if isRefusal(err) && ctx.Err() == nil {
		return nil, &outbox.Rejection{Cause: err}
	}
	return edit, err
}

func (b *batch) edit(ctx context.Context, view *plan.View) (edit *commit.Edit, err error) {
	if b.parsed != nil {
		edit, err = b.parsed.rows.Edit(ctx, view)
	}
	// Only a new parse can say which line a refusal is about.
	if b.parsed == nil || errors.Is(err, rowwrite.ErrStale) || isRefusal(err) {
		b.parsed.close()
		if b.parsed, err = parse(ctx, view, b.job); err == nil {
			edit, err = b.parsed.rows.Edit(ctx, view)
		}
	}
	if err == nil {
		err = b.box.history.refuseRepeat(ctx, view, b.parsed)
	}
	if err == nil && b.again {
		err = b.refuseDisturbing(ctx, view)
	}
	if err != nil {
		return nil, err
	}
	if b.Rows = b.Skip + b.parsed.rows.Rows(); !b.again {
		b.Base = commit.NextSnapshotID(view) - 1
	}
	properties := b.parsed.properties()
	maps.Copy(properties, edit.Properties)
	edit.Properties = properties
	return edit, nil
}

func (b *batch) refuseDisturbing(ctx context.Context, view *plan.View) error {
	disturbs, err := b.parsed.rows.Disturbs(ctx, view, b.Base)
	if disturbs && err == nil {
		return refusal.Errorf(syscall.EINVAL, "its commit was overwritten or rolled back, and committing it again could erase or revive "+
			"rows that others have changed since snapshot %d; if that is right, move the file back to %s/", b.Base, b.Folder)
	}
	return err
}

// Sending implements outbox.Batch.
func (*batch) Sending(*commit.Receipt) {}

// Missed implements outbox.Batch.
func (*batch) Missed() {}

// Content implements outbox.Batch.
func (b *batch) Content() (members any, data []*staging.Data) { return b, []*staging.Data{b.data} }

// Committed implements outbox.Batch.
func (b *batch) Committed(context.Context, catalog.Table, *commit.Receipt) (apply func() int, _ error) {
	return func() int {
		b.committed = true
		if l := b.box.loads[b.Load]; l != nil {
			l.committed, l.lostAfter = &progress{Size: b.Size, Rows: b.Rows, EndsLine: b.EndsLine}, nil
			l.save()
		}
		return 1
	}, nil
}

// End implements outbox.Batch.
func (b *batch) End(frame *outbox.Frame) (next outbox.Filter) {
	b.box.active = nil
	b.parsed.close()
	b.parsed = nil
	frame.Release(b.data)
	if l := b.box.loads[b.Load]; l != nil {
		l.tidy()
	}
	if !b.committed {
		return nil
	}
	return func(c outbox.Change) bool { return c.(*load).final().Order <= b.lastOrder }
}

// Restore implements outbox.Batch. The load comes back without a name, which may be another's by now.
func (b *batch) Restore([]outbox.Batch) {
	l := b.box.newLoad(b.place, b.data)
	l.size, l.closed, l.lostAfter = b.Size, new(b.version), new(b.Base)
	if b.Skip > 0 {
		l.committed = &progress{Rows: b.Skip}
	}
	l.save()
}

// Losses implements outbox.Batch. The file goes to rejected/ rather than to lost+found.
func (b *batch) Losses(cause error) []outbox.Loss {
	l := b.box.loads[b.Load]
	if l == nil {
		return nil
	}
	v := l.final()
	switch undecided := errors.Is(cause, commit.ErrUndecidable); {
	case undecided:
		cause = fmt.Errorf("%w; look for its rows before you load it again", cause)
	case v.Order != b.Order: // it has been continued, and will be judged as it is now
		return nil
	case isUnfinished(cause) && l.writers > 0:
		v.unfinished = true
		return nil
	}
	if l.dirty || l.flusher != nil {
		l.revert()
	}
	l.reject(v, cause, true)
	b.box.queue.Save()
	return nil
}
