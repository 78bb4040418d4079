package blobdir

import (
	"errors"
	"fmt"

	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	blobplan "github.com/paimonfs/paimonfs/internal/blobs/plan"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
	"github.com/paimonfs/paimonfs/internal/write/staging"
)

// loss is an entry, or some writes to it, on the way to lost+found.
type loss struct {
	entry      *entry
	keepsEntry bool // only some writes to it go
	cause      error
	data       *staging.Data // nil if it has no bytes
	size       int64
	serial     uint64 // of the version that data is; 0 if it is none
}

// The functions of this file need the overlay's mu.

// Loss implements outbox.Change.
func (e *entry) Loss(cause error) outbox.Loss {
	l := loss{entry: e, cause: cause}
	if e.file != nil && e.file.closed != nil {
		l.data, l.size, l.serial = e.file.closed.data, e.file.closed.size, e.file.closed.serial
	}
	return l.forOutbox()
}

// Losses implements outbox.Batch.
func (b *batch) Losses(cause error) (losses []outbox.Loss) {
	changes := b.Changes
	if refused, ok := errors.AsType[*blobplan.Refused](cause); ok {
		changes = blobplan.WithSuccessors(refused.Changes, b.frozen)
	} else if file, ok := errors.AsType[*datafile.Unstorable](cause); ok {
		changes = blobplan.WithSuccessors(b.plan.Needing(file), b.frozen)
	}
	seen := map[*entry]bool{}
	for _, c := range changes {
		if e := b.overlay.entries[c.Path]; e != nil && !seen[e] && e.freeze().Serial == c.Serial {
			seen[e] = true
			losses = append(losses, e.Loss(cause))
		}
	}
	return losses
}

func (l loss) forOutbox() outbox.Loss {
	if l.data != nil {
		l.data.Hold()
	}
	reason := l.describe()
	if f := l.entry.file; f != nil && !l.keepsEntry {
		reason += describeLabels(f.labels)
	}
	return outbox.Loss{
		Path: blobindex.UnescapePath(l.entry.path), Reason: reason, Data: l.data, Size: l.size,
		Unfinished: errors.Is(l.cause, errCutOff), Forget: l.forget,
	}
}

func (l loss) describe() string {
	e := l.entry
	switch {
	case l.data != nil:
		return l.cause.Error()
	case e.file != nil && e.file.origin != nil && e.file.origin.Path != e.path:
		return fmt.Sprintf("not renamed from %s: %v", blobindex.UnescapePath(e.file.origin.Path), l.cause)
	case e.kind == blobplan.RemoveFile || e.kind == blobplan.RemoveRow:
		return fmt.Sprintf("not removed: %v", l.cause)
	}
	return fmt.Sprintf("not changed: %v", l.cause)
}

func (l loss) forget(report error) {
	o, e, f := l.entry.overlay, l.entry, l.entry.file
	switch {
	case o.entries[e.path] != e:
	case l.keepsEntry:
		o.unsaved[e.path] = true
		o.tidy(e)
	case f == nil:
		o.drop(e)
	case f.dirty(): // its writer goes on, and meets the same fate when it closes
		f.closed, f.flusher, f.beforeFlush = nil, nil, nil
		f.stage()
	case l.serial == 0 || f.closed != nil && f.closed.serial == l.serial:
		if old := o.vacatedBy(f); old != nil { // it stays under its old name
			o.drop(old)
		}
		o.drop(e)
		f.stale, f.unlinked = report, true
		f.retain()
	}
}
