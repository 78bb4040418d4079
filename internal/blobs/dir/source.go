package blobdir

import (
	"context"
	"iter"

	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/blobs/paths"
	blobplan "github.com/paimonfs/paimonfs/internal/blobs/plan"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
)

// blobWrites is this package's kind of write.
var blobWrites = outbox.Kind{ChangePrefix: "change/", BatchPrefix: "commit/"}

// statusPaths is how many pending paths a column's status names.
const statusPaths = 10

var _ interface {
	outbox.Source
	outbox.Preparer
	outbox.Dependent
} = (*overlay)(nil)

// Changes implements outbox.Source.
func (o *overlay) Changes() iter.Seq[outbox.Change] {
	return func(yield func(outbox.Change) bool) {
		for _, e := range o.entries {
			if !o.isHeldBack(e) && !yield(e) {
				return
			}
		}
	}
}

// Backlog implements outbox.Source.
func (o *overlay) Backlog() outbox.Backlog {
	b := outbox.Backlog{Changes: o.totals.changes, Open: o.totals.open, Bytes: o.totals.bytes, Column: o.column}
	for c := range o.Changes() {
		if b.SomePaths = append(b.SomePaths, blobindex.UnescapePath(c.(*entry).path)); len(b.SomePaths) == statusPaths {
			break
		}
	}
	return b
}

// Flush implements outbox.Source.
func (o *overlay) Flush(frame *outbox.Frame) {
	o.saveDirs()
	if len(o.unsaved) == 0 {
		return
	}
	for path := range o.unsaved {
		if e := o.entries[path]; e != nil && !o.isHeldBack(e) {
			frame.Put(o.entryRecord(e))
		} else {
			frame.Delete(o.key + path)
		}
	}
	o.unsaved = map[string]bool{}
}

// CommitDependencies lets the renames of the table's other BLOB columns go first,
// since our changes may use the new names. If they fail, so will we.
func (o *overlay) CommitDependencies(ctx context.Context) {
	o.syncSiblings(ctx, func(e *entry) bool { return e.moved && e.kind == blobplan.RemoveFile }) //nolint:errcheck
}

// syncSiblings commits matching entries of the table's other BLOB columns.
func (o *overlay) syncSiblings(ctx context.Context, matches func(*entry) bool) error {
	for _, other := range o.m.allOverlays() {
		same := other.target
		same.Field = o.target.Field
		if other != o && same == o.target && other.queue.Has(entryFilter(matches)) {
			if err := other.queue.SyncAlone(ctx, entryFilter(matches)); err != nil {
				return err
			}
		}
	}
	return nil
}

// sync commits the closed versions of the entries that match.
func (o *overlay) sync(ctx context.Context, matches func(*entry) bool) error {
	return o.queue.Sync(ctx, entryFilter(matches))
}

// below matches the entries at and below a directory, which may have been given a row id since.
func (o *overlay) below(dir string) outbox.Filter {
	return entryFilter(func(e *entry) bool {
		shown, aliased := o.aliases[dir]
		return paths.Within(e.path, dir) || aliased && paths.Within(e.path, shown)
	})
}
