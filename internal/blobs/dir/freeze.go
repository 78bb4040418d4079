package blobdir

import (
	"context"
	"slices"
	"time"

	"github.com/paimonfs/paimonfs/internal/blobs/paths"
	blobplan "github.com/paimonfs/paimonfs/internal/blobs/plan"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
)

const (
	// maxDetached is the largest file that is copied into staging to keep it out of a commit.
	maxDetached = 64 << 20
	detachWait  = 30 * time.Second
)

// Freeze implements outbox.Source.
func (o *overlay) Freeze(ctx context.Context, wanted func() []outbox.Change) (frozen outbox.Batch) {
	tried := map[*file]bool{} // if detaching one fails, it goes in the batch
	for {
		var detachable []*file
		o.locked(func() {
			var chosen map[*entry]bool
			if chosen, detachable = o.withCompanions(wanted(), tried); len(detachable) == 0 && len(chosen) > 0 {
				frozen = o.freeze(chosen)
			}
		})
		if len(detachable) == 0 {
			return frozen
		}
		for _, f := range detachable {
			tried[f] = true
			o.detach(ctx, f)
		}
	}
}

// withCompanions adds to some entries those that must be committed with them. It
// also returns the files that can stay behind once they have been detached. It needs overlay.mu, as does freeze.
func (o *overlay) withCompanions(wanted []outbox.Change, tried map[*file]bool) (chosen map[*entry]bool, detachable []*file) {
	leftFrom := map[string][]*entry{} // by committed path, the files that were renamed away from it
	for _, e := range o.entries {
		if e.file != nil && e.file.origin != nil && e.file.origin.Path != e.path {
			leftFrom[e.file.origin.Path] = append(leftFrom[e.file.origin.Path], e)
		}
	}
	chosen = map[*entry]bool{}
	var pending []*entry
	add := func(e *entry) {
		if e != nil && !chosen[e] && e.due() && !o.isHeldBack(e) {
			pending = append(pending, e)
		}
	}
	for _, c := range wanted {
		add(c.(*entry))
	}
	var dependents []*entry // which have no bytes but those that a chosen entry replaces
	for len(pending) > 0 {
		e := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; chosen[e] {
			continue
		}
		chosen[e] = true
		// The two halves of a rename.
		if e.file != nil && e.file.origin != nil {
			if old := o.entries[e.file.origin.Path]; old != nil && old.kind == blobplan.RemoveFile {
				add(old)
			}
		}
		for _, left := range leftFrom[e.path] {
			if e.kind == blobplan.RemoveFile || tried[left.file] && left.file.usesOrigin() {
				add(left)
			} else if left.file.usesOrigin() {
				dependents = append(dependents, left)
			}
		}
		// An ARRAY row with its elements, and a file with a directory that had its name.
		if e.kind != blobplan.PutRow {
			o.folder(e.path).walk(add)
		}
		for dir := paths.Parent(e.path); dir != ""; dir = paths.Parent(dir) {
			add(o.entries[dir])
		}
	}
	for _, e := range dependents {
		if !chosen[e] {
			detachable = append(detachable, e.file)
		}
	}
	return chosen, detachable
}

func (o *overlay) freeze(chosen map[*entry]bool) *batch {
	b := o.newBatch()
	for e := range chosen {
		c := e.freeze()
		if b.add(c, e.file); c.Staged != nil {
			c.Staged.Hold()
		}
		if f := e.file; f != nil { // too late to take that close back
			f.flusher, f.beforeFlush = nil, nil
		}
	}
	blobplan.Sort(b.frozen)
	o.active = b
	return b
}

// usesOrigin reports whether some version of the file is only the bytes of its origin. It needs overlay.mu.
func (f *file) usesOrigin() bool {
	return slices.ContainsFunc(f.contents(), func(c *content) bool { return c.data == nil })
}

// detach stages the bytes of a file whose old name is about to get another
// value. Vim renames a file to its backup, writes and fsyncs a new one, and
// removes the backup, which should never become a row.
func (o *overlay) detach(ctx context.Context, f *file) {
	o.mu.Lock()
	from := f.origin
	o.mu.Unlock()
	if from == nil || from.Value == nil {
		return
	}
	size := from.Value.Size()
	if used, limit := o.m.outbox.Store().Usage(); size > min(maxDetached, (limit-used)/4) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, detachWait)
	defer cancel()
	data, err := o.m.copyOf(ctx, content{size: size}, from)
	if err != nil {
		return
	}
	defer data.Release()
	if data.Seal() != nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if e := f.entry(); e != nil && f.origin.Version == from.Version {
		for _, c := range f.contents() {
			if c.data == nil {
				c.data = data
			}
		}
		f.origin = nil
		f.markWhole()
		f.retain()
		o.unsaved[e.path] = true
		o.queue.Save()
	}
}
