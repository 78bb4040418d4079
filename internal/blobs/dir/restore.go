package blobdir

import (
	"slices"

	"github.com/paimonfs/paimonfs/internal/blobs/paths"
	blobplan "github.com/paimonfs/paimonfs/internal/blobs/plan"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
)

// Restore implements outbox.Batch. It leaves out the changes that later ones have replaced.
func (b *batch) Restore(later []outbox.Batch) {
	o := b.overlay
	// Rows come before their elements, which they take along.
	for _, c := range b.Changes {
		if c.Shown != "" && c.Shown != c.Path && c.Kind == blobplan.PutRow {
			o.relocateCommitted(c.Shown, c.Path, "")
		}
	}
	for _, c := range b.Changes {
		if c.Shown != "" {
			o.dropAlias(o.aliasOf[c.Shown])
		}
		f := b.fileOf(c)
		if f != nil {
			o.restoreFile(b, c, f)
			f.restoreLabels(c, later)
		}
		if e := o.entries[c.Path]; e != nil {
			e.replaces, e.fresh = c.Replaces, c.Fresh
			o.touch(e)
		} else if f == nil && !slices.ContainsFunc(later, func(b outbox.Batch) bool { return b.(*batch).paths[c.Path] }) {
			o.put(entryOf(c))
		}
	}
	o.generation++
}

func (o *overlay) restoreFile(b *batch, c *blobplan.Change, f *file) {
	if f.unlinked || f.origin == nil || f.origin.Batch != b.id {
		return
	}
	e := f.entry()
	if e == nil && o.entries[f.path] != nil {
		return
	}
	if f.stale != nil { // its hold on the bytes has ended, but the batch has them
		f.stale, f.current, f.closed, f.beforeFlush = nil, contentOf(c), new(contentOf(c)), nil
	}
	f.origin = c.Origin
	for _, v := range f.contents() {
		if v.data == nil {
			v.data = c.Staged
		}
	}
	if f.origin != nil {
		o.register(f)
	}
	if e == nil {
		e = &entry{path: f.path, name: f.name, kind: blobplan.PutFile, file: f}
	} else {
		o.drop(e)
	}
	// The row id or index that it was shown under may now be another's.
	_, index := paths.Split(c.Shown)
	if (e.path == c.Shown || e.path == paths.Join(paths.Parent(c.Path), index)) && o.entries[c.Path] == nil {
		e.path, e.name = c.Path, c.Name
	}
	o.put(e)
	f.retain()
}
