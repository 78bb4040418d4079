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
)

// superseded stands for the version that a commit of ours made, where someone
// else had replaced it before we could look.
const superseded = "superseded"

// landing is what a placement has become.
type landing struct {
	placement
	id       int64
	row      *blobindex.Row // nil if someone else has changed its value since
	elements []blobindex.Element
}

// value returns the file that is there, or nil.
func (l *landing) value(element int) *blobindex.File {
	switch {
	case l.row == nil:
		return nil
	case element < len(l.elements):
		return l.elements[element].File
	}
	return l.row.File()
}

// land brings the entries and files up to date with the batch in flight, which is in
// the table. Whatever showed that has left no older snapshot in the cache.
func (q *queue) land(ctx context.Context, table catalog.Table) error {
	b := q.flying
	ix, err := q.latestIndex(ctx, table)
	if err != nil {
		return err
	}
	landings, err := findLandings(ctx, ix, b)
	if err != nil {
		return err
	}

	inUse := dirsInUse(ctx, ix, b)
	q.locked(func() { q.applyLandings(ix.Shape, b, landings, inUse, b.Receipt != nil && table.Info().Overwritable) })
	q.m.dropExpiredAliases()

	if b.Receipt != nil {
		q.m.mu.Lock()
		q.m.lastCommit = &CommitStatus{Table: q.target.Table.String(), Snapshot: b.Receipt.SnapshotID, Changes: len(b.Changes), Time: b.Landed}
		q.m.mu.Unlock()
	}
	if q.m.config.OnCommit != nil {
		q.m.config.OnCommit(table)
	}
	return nil
}

// findLandings looks up the rows that a batch wrote, and checks that their values are still ours.
func findLandings(ctx context.Context, ix *blobindex.Index, b *batch) ([]landing, error) {
	written := map[string]bool{}
	if b.Receipt != nil {
		for _, upload := range b.Receipt.Files {
			written[path.Base(upload.Location)] = true
		}
	}
	landings := make([]landing, len(b.Placements))
	for i, p := range b.Placements {
		l := &landings[i]
		if l.placement, l.id = p, p.Row; p.Appended {
			l.id = b.Receipt.RowIDs[p.Row]
		}
		row, err := ix.RowByID(ctx, l.id)
		if err != nil {
			return nil, err
		}
		if row == nil || row.IsNull() || row.Version() != p.Was && !written[row.BlobFile()] {
			continue
		}
		if l.row = row; ix.RowsAreDirs() {
			if l.elements, err = row.Elements(ctx); err != nil {
				return nil, err
			}
		}
	}
	return landings, nil
}

// dirsInUse returns the directories that a batch took files from, and that the table has others in.
func dirsInUse(ctx context.Context, ix *blobindex.Index, b *batch) (dirs []string) {
	seen := map[string]bool{"": true}
	for _, c := range b.Changes {
		for dir := parent(c.Path); (c.Kind == removeFile || c.Kind == removeRow) && !seen[dir]; dir = parent(dir) {
			seen[dir] = true
			if found, _ := ix.Lookup(ctx, dir); found != nil && found.File == nil { // in doubt, its folder stays
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

// The rest need q.mu.

// applyLandings ends the flight of a batch that is in the table. With keep, the batch awaits its recheck.
func (q *queue) applyLandings(shape *blobindex.Shape, b *batch, landings []landing, inUse []string, keep bool) {
	rewritten := map[string]string{}
	for i := range landings {
		q.followRewrite(&landings[i], rewritten)
	}
	if b.Receipt != nil && len(b.Receipt.Moves) > 0 {
		q.followMoves(b.Receipt)
	}
	for _, e := range q.entries {
		if version, found := rewritten[e.replaces]; found {
			e.replaces, q.unsaved[e.path] = version, true
		}
	}
	for _, c := range b.Changes {
		var at *landing
		if c.Placed > 0 {
			at = &landings[c.Placed-1]
		}
		q.landChange(shape, b, c, at)
	}
	for _, c := range b.Changes {
		if c.Placed > 0 {
			q.showAs(shape, c, &landings[c.Placed-1])
		}
	}
	b.Landed = time.Now()
	q.ground(keep)
	for _, c := range b.Changes {
		if c.Kind == putFile && c.Shown != "" {
			q.prune(parent(c.Shown), true)
		} else if c.Kind == putRow && c.Shown != "" {
			q.prune(c.Shown, true)
		}
	}
	for _, dir := range inUse {
		q.prune(dir, true)
	}
	q.saveDirs()
	q.checks = allowances{}
}

// followMoves gives new versions to the values that a commit copied to another blob file.
func (q *queue) followMoves(receipt *commit.Receipt) {
	for _, e := range q.entries {
		if version := blobindex.MoveVersion(e.replaces, receipt.Moved); version != e.replaces {
			e.replaces, q.unsaved[e.path] = version, true
		}
	}
	for _, pointer := range maps.Clone(q.files) {
		if f := pointer.Value(); f != nil && f.origin != nil {
			// The old blob file stays until it expires, and the next lookup finds the new one.
			q.setVersion(f, blobindex.MoveVersion(f.origin.Version, receipt.Moved), f.origin.value)
		}
	}
}

// setVersion notes that a file's committed bytes are kept in another place.
func (q *queue) setVersion(f *file, version string, value *blobindex.File) {
	if version == f.origin.Version {
		return
	}
	moved := *f.origin
	moved.Version, moved.value, f.origin = version, value, &moved
	q.register(f)
	if e := f.entry(); e != nil {
		q.unsaved[e.path] = true
	}
}

// followRewrite gives the elements that an ARRAY has kept their new versions, and notes those by the old ones.
func (q *queue) followRewrite(l *landing, rewritten map[string]string) {
	if l.row == nil || l.Was == "" || l.row.Version() == l.Was || !l.row.Shape().RowsAreDirs() {
		return
	}
	rewritten[l.Was] = l.row.Version()
	for now, before := range l.Kept {
		if before < 0 || l.value(now) == nil {
			continue
		}
		old, value := l.Was+"#"+strconv.Itoa(before), l.value(now)
		rewritten[old] = value.Version()
		if f := q.files[old].Value(); f != nil && f.origin != nil && f.origin.Version == old {
			q.setVersion(f, value.Version(), value)
		}
	}
}

// landChange notes that one change is in the table. at is nil if it left no value.
func (q *queue) landChange(shape *blobindex.Shape, b *batch, c *change, at *landing) {
	version := ""
	var value *blobindex.File
	if at != nil && c.Kind != putNull {
		version = superseded
		if value = at.value(c.Element); c.Kind == putFile && value != nil {
			version = value.Version()
		} else if c.Kind != putFile && at.row != nil {
			version = at.row.Version()
		}
	}
	if e := q.entries[c.Path]; e != nil && e.file == nil && e.serial == c.Serial {
		q.drop(e)
	} else if e != nil {
		e.replaces, e.since, q.unsaved[e.path] = version, time.Time{}, true
		e.moved = e.moved && e.kind != putFile
		e.fresh = version == "" && c.Kind != putNull && e.kind != removeFile && nameless(shape, e.path)
	}
	if c.file == nil {
		return
	}

	f := c.file.latest()
	landed := &origin{Path: c.Path, Version: version, Serial: c.Serial, Batch: b.ID, value: value}
	if value == nil || c.data == nil && at.Was == version && c.Origin.Version != version && !shape.RowsAreDirs() {
		// The row does not have this file's bytes. They stay where they were, for whoever has it open.
		if landed.value = nil; c.data == nil {
			landed.Version, landed.Batch, landed.value = c.Origin.Version, c.Origin.Batch, c.Origin.value
		}
		f.origin = landed
	} else {
		f.origin = landed
		q.register(f)
		q.m.remember(f)
		for _, v := range []*content{f.closed, f.beforeFlush} {
			if v != nil && v.data == c.data && v.size == c.Size {
				v.data = nil
			}
		}
		if f.closed != nil && f.closed.serial == c.Serial && !f.dirty && shape.ModTime != nil {
			f.current.modTime, f.closed.modTime = value.Row.ModTime(), value.Row.ModTime()
		}
	}
	if e := f.entry(); e != nil {
		q.unsaved[e.path] = true
	}
	f.retain()
}

// showAs moves what is known of a change from the name that it was written under
// to the one that the table shows it as, where those differ.
func (q *queue) showAs(shape *blobindex.Shape, c *change, at *landing) {
	dirs, rest := shape.Split(c.Path)
	partition := strings.Join(dirs, "/")
	row, element := rest, ""
	if shape.RowsAreDirs() {
		row, element, _ = strings.Cut(rest, "/")
	}
	if shape.Name == nil {
		row = strconv.FormatInt(at.id, 10)
	}
	written := join(join(partition, row), element) // its row's own change has moved it this far
	if element != "" && shape.ElementNames == nil {
		element = blobindex.IndexName(c.Element, len(at.Kept))
	}
	c.Shown = join(join(partition, row), element)

	switch {
	case c.Kind == renameRow && shape.Name != nil:
		q.relocateCommitted(c.RenamedFrom, c.Path, c.Name)
		return
	case element == "":
		written = c.Path
	}
	if written == c.Shown {
		return
	}
	e := q.entries[written]
	if e != nil && q.entries[c.Shown] != nil {
		// It was renamed and has been changed again under both names; the written one is new after all.
		e.replaces, e.fresh = "", true
		e = nil
	} else {
		q.setAlias(written, c.Shown)
	}
	if e != nil {
		q.drop(e)
		e.path = c.Shown
		q.put(e)
	}
	if c.Kind == putRow {
		q.relocate(written, c.Shown, "")
	}
	if c.file != nil {
		f := c.file.latest()
		moved := *f.origin
		if moved.Path, f.origin = c.Shown, &moved; f.path == written && f.entry() == nil {
			f.path = c.Shown
		}
	}
}
