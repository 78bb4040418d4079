package blobdir

import (
	"context"

	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	blobplan "github.com/paimonfs/paimonfs/internal/blobs/plan"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/internal/write/staging"
)

// batch is the changes of one commit. Its queue calls it under the commit lock.
// File operations only ask what it touches, under the overlay's mu.
type batch struct {
	overlay *overlay
	// frozen has all its changes. batchRecord.Changes is frozen without postponed.
	frozen []*blobplan.Change
	batchRecord
	paths map[string]bool
	files map[uint64]*file

	id        uint64         // once it is in the table, the commitIdentifier of its snapshot, if it has one
	plan      *blobplan.Plan // of the last Edit
	postponed []*blobplan.Change
	committed bool
	dirsInUse []string // once committed: directories that need no folder, since the table has files in them
}

var _ outbox.Batch = (*batch)(nil)

func (o *overlay) newBatch() *batch {
	return &batch{overlay: o, batchRecord: batchRecord{Column: o.column}, paths: map[string]bool{}, files: map[uint64]*file{}}
}

// add takes a change, and its file if it has one.
func (b *batch) add(c *blobplan.Change, f *file) {
	b.frozen, b.paths[c.Path] = append(b.frozen, c), true
	if b.Changes = b.frozen; f != nil {
		b.files[c.File] = f
	}
}

// fileOf returns the object that now stands for the file of a change, or nil. It needs the overlay's mu.
func (b *batch) fileOf(c *blobplan.Change) *file {
	if f := b.files[c.File]; f != nil {
		return f.latest()
	}
	return nil
}

// touches reports whether b, which may be nil, changes an entry's path or file.
func (b *batch) touches(e *entry) bool {
	return b != nil && (b.paths[e.path] || e.file != nil && b.files[e.file.id] != nil)
}

// Edit implements outbox.Batch.
func (b *batch) Edit(ctx context.Context, view *plan.View) (*commit.Edit, error) {
	ix, err := b.overlay.indexOf(ctx, view)
	if err == nil {
		err = blobplan.CheckWritable(ix)
	}
	if err == nil {
		b.plan, err = blobplan.Make(ctx, ix, b.frozen)
	}
	if err != nil {
		return nil, err
	}
	return rowedit.Plan(ctx, view, b.plan.Rows, b.overlay.earlyUploads())
}

// Sending implements outbox.Batch.
func (b *batch) Sending(receipt *commit.Receipt) {
	b.plan.MarkPlaces()
	b.Changes, b.postponed, b.Placements = b.plan.Changes, b.plan.Postponed, b.plan.Placements
	if receipt != nil {
		b.overlay.pin(b.plan.Index)
	}
}

// Missed implements outbox.Batch.
func (b *batch) Missed() { b.overlay.pin(nil) }

// pin needs overlay.mu.
func (o *overlay) pin(ix *blobindex.Index) {
	o.pinned = ix
	o.generation++
}

// Content implements outbox.Batch.
func (b *batch) Content() (members any, data []*staging.Data) {
	for _, c := range b.Changes {
		if c.Staged != nil {
			data = append(data, c.Staged)
		}
	}
	return b.batchRecord, data
}

// End implements outbox.Batch.
func (b *batch) End(frame *outbox.Frame) (next outbox.Filter) {
	o := b.overlay
	o.active = nil
	o.pin(nil)
	o.edits++
	o.passPack(b)
	for _, c := range b.frozen {
		o.tidy(o.entries[c.Path])
		o.tidy(o.entries[c.Shown])
		if f := b.fileOf(c); f != nil {
			o.tidy(f.entry())
		}
		if c.Staged != nil {
			frame.Release(c.Staged)
		}
	}
	if !b.committed {
		return nil
	}
	b.plan = nil // which Losses needs of any other
	for _, dir := range b.dirsInUse {
		o.prune(dir, true)
	}
	if len(b.postponed) == 0 {
		return nil
	}
	rest := o.newBatch()
	for _, c := range b.postponed {
		rest.add(c, b.files[c.File])
		delete(b.paths, c.Path)
	}
	return entryFilter(rest.touches)
}
