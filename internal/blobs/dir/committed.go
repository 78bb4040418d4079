package blobdir

import (
	"context"
	"maps"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/write/commit"

	"github.com/paimonfs/paimonfs/internal/blobs/paths"
	blobplan "github.com/paimonfs/paimonfs/internal/blobs/plan"
)

// replacedVersion stands for the version that a commit of ours made, where someone
// else had replaced it before we could look.
const replacedVersion = "superseded"

// result is what a placement has become.
type result struct {
	blobplan.Placement
	id       int64
	row      *blobindex.Row // nil if someone else has changed its value since
	elements []blobindex.Element
}

// value returns the file that is there, or nil.
func (r *result) value(element int) *blobindex.File {
	switch {
	case r.row == nil:
		return nil
	case element < len(r.elements):
		return r.elements[element].File
	}
	return r.row.File()
}

// Committed implements outbox.Batch.
func (b *batch) Committed(ctx context.Context, table catalog.Table, receipt *commit.Receipt) (apply func() int, err error) {
	b.overlay.m.dropExpiredAliases()
	ix, err := b.overlay.latestIndex(ctx, table)
	if err != nil {
		return nil, err
	}
	results, err := b.findResults(ctx, ix, receipt)
	if err != nil {
		return nil, err
	}
	if b.dirsInUse = b.vacatedButInUse(ctx, ix); receipt != nil {
		b.id = uint64(receipt.Identifier)
	}
	return func() int {
		b.apply(ix.Shape, receipt, results)
		return len(b.Changes)
	}, nil
}

// findResults looks up the rows that a batch wrote, and checks that their values are still ours.
func (b *batch) findResults(ctx context.Context, ix *blobindex.Index, receipt *commit.Receipt) ([]result, error) {
	written := map[string]bool{}
	if receipt != nil {
		for _, upload := range receipt.Files {
			written[path.Base(upload.Location)] = true
		}
	}
	results := make([]result, len(b.Placements))
	for i, p := range b.Placements {
		r := &results[i]
		if r.Placement, r.id = p, p.Row; p.Appended {
			r.id = receipt.RowIDs[p.Row]
		}
		row, err := ix.RowByID(ctx, r.id)
		if err != nil {
			return nil, err
		}
		if row == nil || row.IsNull() || row.Version() != p.Was && !written[row.BlobFile()] {
			continue
		}
		if r.row = row; ix.RowsAreDirs() {
			if r.elements, err = row.Elements(ctx); err != nil {
				return nil, err
			}
		}
	}
	return results, nil
}

// vacatedButInUse returns the directories that a batch took files from, and that the table has others in.
func (b *batch) vacatedButInUse(ctx context.Context, ix *blobindex.Index) (dirs []string) {
	seen := map[string]bool{"": true}
	for _, c := range b.Changes {
		for dir := paths.Parent(c.Path); (c.Kind == blobplan.RemoveFile || c.Kind == blobplan.RemoveRow) && !seen[dir]; dir = paths.Parent(dir) {
			seen[dir] = true
			if found, _ := ix.Lookup(ctx, dir); found != nil && found.File == nil { // in doubt, its folder stays
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

// The rest need overlay.mu.

// apply brings the entries and files up to date with a batch that is in the table.
func (b *batch) apply(shape *blobindex.Shape, receipt *commit.Receipt, results []result) {
	o := b.overlay
	rewritten := map[string]string{}
	for i := range results {
		o.followRewrite(&results[i], rewritten)
	}
	if receipt != nil && len(receipt.Moves) > 0 {
		o.followMoves(receipt)
	}
	for _, e := range o.entries {
		if version, found := rewritten[e.replaces]; found {
			e.replaces, o.unsaved[e.path] = version, true
		}
	}
	for _, c := range b.Changes {
		var at *result
		if c.Placed > 0 {
			at = &results[c.Placed-1]
		}
		o.applyChange(shape, b, c, at)
	}
	for _, c := range b.Changes {
		if c.Placed == 0 {
			continue
		}
		o.showAs(shape, c, b.fileOf(c), &results[c.Placed-1])
		switch c.Kind {
		case blobplan.PutFile:
			b.dirsInUse = append(b.dirsInUse, paths.Parent(c.Shown))
		case blobplan.PutRow:
			b.dirsInUse = append(b.dirsInUse, c.Shown)
		}
	}
	b.committed, o.checks = true, allowances{}
}

// followMoves gives new versions to the values that a commit copied to another blob file.
func (o *overlay) followMoves(receipt *commit.Receipt) {
	for _, e := range o.entries {
		if version := blobindex.MoveVersion(e.replaces, receipt.Moved); version != e.replaces {
			e.replaces, o.unsaved[e.path] = version, true
		}
	}
	for _, pointer := range maps.Clone(o.files) {
		if f := pointer.Value(); f != nil && f.origin != nil {
			// The old blob file stays until it expires, and the next lookup finds the new one.
			o.setVersion(f, blobindex.MoveVersion(f.origin.Version, receipt.Moved), f.origin.Value)
		}
	}
}

// setVersion notes that a file's committed bytes are kept in another place.
func (o *overlay) setVersion(f *file, version string, value *blobindex.File) {
	if version == f.origin.Version {
		return
	}
	moved := *f.origin
	moved.Version, moved.Value, f.origin = version, value, &moved
	o.register(f)
	if e := f.entry(); e != nil {
		o.unsaved[e.path] = true
	}
}

// followRewrite gives the elements that an ARRAY has kept their new versions, and notes those by the old ones.
func (o *overlay) followRewrite(r *result, rewritten map[string]string) {
	if r.row == nil || r.Was == "" || r.row.Version() == r.Was || !r.row.Shape().RowsAreDirs() {
		return
	}
	rewritten[r.Was] = r.row.Version()
	for now, before := range r.Kept {
		if before < 0 || r.value(now) == nil {
			continue
		}
		old, value := r.Was+"#"+strconv.Itoa(before), r.value(now)
		rewritten[old] = value.Version()
		if f := o.files[old].Value(); f != nil && f.origin != nil && f.origin.Version == old {
			o.setVersion(f, value.Version(), value)
		}
	}
}

// applyChange notes that one change is in the table. at is nil if it left no value.
func (o *overlay) applyChange(shape *blobindex.Shape, b *batch, c *blobplan.Change, at *result) {
	version := ""
	var value *blobindex.File
	if at != nil && c.Kind != blobplan.PutNull {
		version = replacedVersion
		if value = at.value(c.Element); c.Kind == blobplan.PutFile && value != nil {
			version = value.Version()
		} else if c.Kind != blobplan.PutFile && at.row != nil {
			version = at.row.Version()
		}
	}
	if e := o.entries[c.Path]; e != nil && e.file == nil && e.serial == c.Serial {
		o.drop(e)
	} else if e != nil {
		e.replaces, e.timing.DueSince, o.unsaved[e.path] = version, time.Time{}, true
		e.moved = e.moved && e.kind != blobplan.PutFile
		e.fresh = version == "" && c.Kind != blobplan.PutNull && e.kind != blobplan.RemoveFile && shape.Nameless(e.path)
	}
	f := b.fileOf(c)
	if f == nil {
		return
	}
	f.labels = f.labels.Without(c.Labels)

	committed := &blobplan.Origin{Path: c.Path, Version: version, Serial: c.Serial, Batch: b.id, Value: value}
	if value == nil || c.Staged == nil && at.Was == version && c.Origin.Version != version && !shape.RowsAreDirs() {
		// The row does not have this file's bytes. They stay where they were, for whoever has it open.
		if committed.Value = nil; c.Staged == nil {
			committed.Version, committed.Batch, committed.Value = c.Origin.Version, c.Origin.Batch, c.Origin.Value
		}
		f.origin = committed
	} else {
		f.origin, committed.Copy = committed, c.Staged
		o.register(f)
		o.m.remember(f)
		for _, v := range []*content{f.closed, f.beforeFlush} {
			if v != nil && v.data == c.Staged && v.size == c.Size {
				v.data = nil
			}
		}
		if f.closed != nil && f.closed.serial == c.Serial && !f.dirty() && shape.ModTime != nil {
			f.current.modTime, f.closed.modTime = value.Row.ModTime(), value.Row.ModTime()
		}
	}
	if e := f.entry(); e != nil {
		o.unsaved[e.path] = true
	}
	f.retain()
}

// showAs moves what is known of a change from the name that it was written under
// to the one that the table shows it as, where those differ.
func (o *overlay) showAs(shape *blobindex.Shape, c *blobplan.Change, f *file, at *result) {
	dirs, rest := shape.Split(c.Path)
	partition := strings.Join(dirs, "/")
	row, element := rest, ""
	if shape.RowsAreDirs() {
		row, element, _ = strings.Cut(rest, "/")
	}
	if shape.Name == nil {
		row = strconv.FormatInt(at.id, 10)
	}
	written := paths.Join(paths.Join(partition, row), element) // its row's own change has moved it this far
	if element != "" && shape.ElementNames == nil {
		element = blobindex.IndexName(c.Element, len(at.Kept))
	}
	c.Shown = paths.Join(paths.Join(partition, row), element)

	switch {
	case c.Kind == blobplan.RenameRow && shape.Name != nil:
		o.relocateCommitted(c.RenamedFrom, c.Path, c.Name)
		return
	case element == "":
		written = c.Path
	}
	if written == c.Shown {
		return
	}
	e := o.entries[written]
	if e != nil && o.entries[c.Shown] != nil {
		// It was renamed and has been changed again under both names; the written one is new after all.
		e.replaces, e.fresh = "", true
		e = nil
	} else {
		o.setAlias(written, c.Shown)
	}
	if e != nil {
		o.drop(e)
		e.path = c.Shown
		o.put(e)
	}
	if c.Kind == blobplan.PutRow {
		o.relocate(written, c.Shown, "")
	}
	if f != nil {
		moved := *f.origin
		if moved.Path, f.origin = c.Shown, &moved; f.path == written && f.entry() == nil {
			f.path = c.Shown
		}
	}
}
