package blobdir

import (
	"context"
	"errors"
	"strings"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/tree/node"

	"github.com/paimonfs/paimonfs/internal/blobs/paths"
	blobplan "github.com/paimonfs/paimonfs/internal/blobs/plan"
)

// maxMoved bounds the files that one rename of a directory stages: each leaves two entries.
const maxMoved = maxEntries / 2

var (
	errOtherColumn = refusal.Errorf(syscall.EXDEV, "a file moves to another table or column only by being copied")
	errOtherLevel  = refusal.Errorf(syscall.EXDEV, "a partition directory can be renamed only to another value of its key")
	errPartition   = refusal.Errorf(syscall.EXDEV, "a row cannot change its partition, and a copy would leave its other columns behind")

	// errCommittedRow says that a rename needs renameCommittedRow.
	errCommittedRow = errors.New("the row has been committed")
)

// Rename implements node.MutableDir.
func (d *dir) Rename(ctx context.Context, name string, to node.Dir, newName string, replace bool) error {
	if err := d.checkTakesWrites(); err != nil {
		return err
	}
	there, ours := to.(*dir)
	if ours && there.filter != nil {
		return errFiltered
	}
	if !ours || there.view != nil || there.column != d.column ||
		there.table.Info().ID != d.table.Info().ID || there.table.Info().Branch != d.table.Info().Branch {
		return errOtherColumn
	}
	o, err := d.m.overlayFor(ctx, d.table, d.column)
	if err != nil {
		return err
	}
	// A row has one name for all its BLOB columns, and their changes go by the old one.
	if err := o.syncSiblings(ctx, func(e *entry) bool { return !e.isOpen() || !e.file.dirty() }); err != nil {
		return err
	}
	var from, dest stat
	err = d.change(ctx, name, func(x *txn, shape *blobindex.Shape, s stat) (err error) {
		from = s
		if !replace { // as with O_EXCL, but no bulk copy does this
			if err := x.catchUp(&allowance{}); err != nil {
				return err
			}
		}
		if dest, err = x.child(there, newName); err == nil && !from.isDir {
			dest, err = x.literal(there, dest)
		}
		if err != nil {
			return err
		}
		switch {
		case !from.exists():
			return refusal.ErrNotFound
		case dest.exists() && !replace:
			return errExists
		case from.path == dest.path:
			return nil
		case from.isDir:
			if err = x.renameDir(d, shape, from, dest); err == nil {
				x.overlay.spellAs(shape, dest.path, newName)
			}
		case dest.isDir:
			return errIsDir
		case dest.file != nil && x.overlay.recentVisits().wroteOtherwise(dest.path, there.spelled):
			return errTwoSpellings
		default:
			if err = x.renameFile(shape, from, dest); err == nil {
				x.overlay.recentVisits().noteWritten(dest.path, there.spelled)
			}
		}
		if err == nil {
			x.overlay.noteChangeIn(dest.path)
		}
		return err
	})
	if errors.Is(err, errCommittedRow) {
		return o.renameCommittedRow(ctx, from, dest)
	}
	return err
}

// keepsColumns reports whether a file can be moved to a path with all that its row holds.
func keepsColumns(shape *blobindex.Shape, f *file, path string) bool {
	return f.origin == nil || shape.RowsAreDirs() || blobplan.SamePartition(shape, f.origin.Path, path) || !blobplan.HasOtherColumns(shape)
}

func (x *txn) renameFile(shape *blobindex.Shape, from, dest stat) error {
	o, f := x.overlay, from.file
	if !keepsColumns(shape, f, dest.path) {
		return errPartition
	}
	if o.m.isHeldBack(dest.path) && (f.origin != nil || from.replaces != "") {
		return refusal.Errorf(syscall.EPERM, "Finder's files are never committed, so a committed file cannot take such a name")
	}
	e, err := x.newEntry(shape, dest, blobplan.PutFile, f.origin != nil && blobplan.SamePartition(shape, f.origin.Path, dest.path))
	if err != nil {
		return err
	}
	if from.replaces != "" && (dest.replaces != "" || shape.RowsAreDirs()) {
		if err := x.checkCanRemove(shape, from.path); err != nil {
			return err
		}
	}
	if e.file = f; f.origin == nil {
		f.markWhole()
	}
	o.put(e)
	o.vacate(from, blobplan.RemoveFile, true)
	if dest.file != nil {
		dest.file.unlink()
	}
	o.tidy(e)
	return nil
}

// tree is all that is committed below a directory.
type tree struct {
	dirs  []string
	paths []string
	files []*blobindex.File
}

func readTree(ctx context.Context, ix *blobindex.Index, path string) (*tree, error) {
	t := &tree{dirs: []string{path}}
	for next := 0; next < len(t.dirs); next++ {
		listing, err := ix.List(ctx, t.dirs[next])
		if err != nil {
			return nil, err
		}
		if len(t.files)+listing.Len() > maxMoved {
			return nil, refusal.Errorf(syscall.E2BIG, "one rename can move at most %d files; move the directory in parts", maxMoved)
		}
		for i := range listing.Len() {
			if child := listing.At(i); child.File == nil {
				t.dirs = append(t.dirs, paths.Join(t.dirs[next], child.Name))
			} else {
				t.paths, t.files = append(t.paths, paths.Join(t.dirs[next], child.Name)), append(t.files, child.File)
			}
		}
	}
	return t, nil
}

func (x *txn) checkDirRename(d *dir, shape *blobindex.Shape, from, dest stat) error {
	fromLevel, destLevel := shape.LevelOf(from.path), shape.LevelOf(dest.path)
	switch {
	case paths.Within(dest.path, from.path):
		return refusal.Errorf(syscall.EINVAL, "a directory cannot be moved into itself")
	case dest.exists() && !dest.isDir:
		return errNotDir
	case (fromLevel == blobindex.PartitionLevel || destLevel == blobindex.PartitionLevel) && strings.Count(from.path, "/") != strings.Count(dest.path, "/"):
		return errOtherLevel
	}
	if err := checkDir(shape, dest); err != nil {
		return err
	}
	if from.committed != nil {
		if err := x.checkUpdate(blobplan.NamesOf(shape.Name)); err != nil {
			return err
		}
	}
	if dest.isDir {
		return x.checkEmpty(d, dest)
	}
	return nil
}

// renameDir moves each file below a directory.
func (x *txn) renameDir(d *dir, shape *blobindex.Shape, from, dest stat) error {
	o := x.overlay
	if err := x.checkDirRename(d, shape, from, dest); err != nil {
		return err
	}
	if shape.RowsAreDirs() {
		return x.renameRow(shape, from, dest)
	}
	committed, err := askIndex(x, "tree "+from.path, func(ix *blobindex.Index) (*tree, error) { return readTree(x.ctx, ix, from.path) })
	if err != nil {
		return err
	}
	var moving []*entry
	o.folder(from.path).walk(func(e *entry) {
		if e.kind != blobplan.RemoveFile {
			moving = append(moving, e)
		}
	})
	for i, path := range committed.paths {
		if !o.hides(path) {
			stem, _, _ := blobindex.CutID(path) // a file that lost a clash keeps its row's name
			f := o.intern(path, committed.files[i], true)
			moving = append(moving, &entry{path: path, name: shape.StoredName(stem), kind: blobplan.PutFile, file: f, replaces: f.origin.Version})
		}
	}

	moved := make([]*entry, len(moving))
	for i, e := range moving {
		below := e.path[len(from.path):]
		moved[i] = &entry{path: dest.path + below, name: paths.Join(dest.name, lastSegments(e.name, strings.Count(below, "/"))), kind: e.kind, file: e.file}
		if old := o.entries[moved[i].path]; old != nil {
			moved[i].replaces = old.replaces
		}
		if e.file != nil && !keepsColumns(shape, e.file, moved[i].path) {
			return errPartition
		}
		if err := blobplan.CheckName(shape, moved[i].name); err != nil {
			return err
		}
	}

	for _, path := range committed.dirs {
		if at := o.ensureFolder(path, false); at.state == asCommitted {
			o.setState(at, path, made)
		}
	}
	for i, e := range moving {
		o.put(moved[i])
		o.vacate(stat{path: e.path, name: e.name, replaces: e.replaces}, blobplan.RemoveFile, true)
		o.tidy(moved[i])
	}
	o.ensureFolder(paths.Parent(from.path), true)
	o.moveFolders(from.path, dest.path)
	return nil
}

func lastSegments(name string, n int) string {
	segments := strings.Split(name, "/")
	return strings.Join(segments[max(len(segments)-n, 0):], "/")
}

// moveFolders makes the directories at and below from appear at to instead, empty ones included.
func (o *overlay) moveFolders(from, to string) {
	at := o.folder(from)
	if at == nil {
		return
	}
	if at.state == made {
		o.ensureFolder(to, true)
	}
	o.setState(at, from, removed)
	o.setSpelling(to, o.spellings[from])
	o.setSpelling(from, "")
	for name := range at.folders {
		o.moveFolders(paths.Join(from, name), paths.Join(to, name))
	}
	o.prune(from, false)
	o.edits++
}

// renameRow renames the directory of an ARRAY row that the table does not have yet.
func (x *txn) renameRow(shape *blobindex.Shape, from, dest stat) error {
	o := x.overlay
	if shape.LevelOf(from.path) == blobindex.PartitionLevel {
		return errPartition
	}
	own := o.entries[from.path]
	if own == nil || own.replaces != "" || o.active.touches(own) || dest.replaces != "" || o.entries[dest.path] != nil {
		if !blobplan.SamePartition(shape, from.path, dest.path) {
			return errPartition
		}
		return errCommittedRow
	}
	e, err := x.newEntry(shape, dest, blobplan.PutRow, false)
	if err != nil {
		return err
	}
	o.drop(own)
	o.ensureFolder(paths.Parent(from.path), true)
	o.put(e)
	o.relocate(from.path, dest.path, dest.name)
	return nil
}

func inRow(row, name string) string {
	if row == "" {
		return name
	}
	return paths.Join(row, lastSegments(name, 1))
}

// relocate moves the entries of an ARRAY row to the path that the row has now.
// An empty name leaves their names alone.
func (o *overlay) relocate(from, to, name string) {
	var moving []*entry
	o.folder(from).walk(func(e *entry) { moving = append(moving, e) })
	for _, e := range moving {
		o.drop(e)
		e.path, e.name = to+e.path[len(from):], inRow(name, e.name)
		o.put(e)
	}
	o.moveFolders(from, to)
}

// relocateCommitted is relocate for a row that also has committed files.
func (o *overlay) relocateCommitted(from, to, name string) {
	o.relocate(from, to, name)
	for _, pointer := range o.files {
		f := pointer.Value()
		if f == nil {
			continue
		}
		if paths.Within(f.path, from) {
			f.path, f.name = to+f.path[len(from):], inRow(name, f.name)
		}
		if f.origin != nil && paths.Within(f.origin.Path, from) {
			moved := *f.origin
			moved.Path, f.origin = to+moved.Path[len(from):], &moved
			if e := f.entry(); e != nil {
				o.unsaved[e.path] = true
			}
		}
	}
	for written, shown := range o.aliases {
		if written != from && paths.Within(written, from) {
			o.dropAlias(written)
			o.setAlias(to+written[len(from):], to+shown[len(from):])
		}
	}
}

// renameCommittedRow renames the directory of an ARRAY row by committing, and
// waits for that. Its elements thus stay as they are, in order and NULLs included.
func (o *overlay) renameCommittedRow(ctx context.Context, from, dest stat) error {
	settle := func() error {
		return o.sync(ctx, func(e *entry) bool { return paths.Within(e.path, from.path) || paths.Within(e.path, dest.path) })
	}
	if err := settle(); err != nil {
		return err
	}
	// The empty directory that it replaces goes first.
	err := o.transact(ctx, func(x *txn) error {
		shape, err := x.writable()
		if err != nil {
			return err
		}
		if dest.path, err = x.dealias(dest.path); err != nil {
			return err
		}
		s, err := x.stat(dest.path, dest.name)
		if err != nil || !s.isDir {
			return err
		}
		if err := x.checkEmpty(&dir{m: o.m}, s); err != nil {
			return err
		}
		if err := x.checkCanRemove(shape, s.path); err != nil {
			return err
		}
		o.removeDir(shape, s)
		return nil
	})
	if err == nil {
		err = settle()
	}
	if err != nil {
		return err
	}
	e := &entry{path: dest.path, name: dest.name, kind: blobplan.RenameRow}
	err = o.transact(ctx, func(x *txn) (err error) {
		if e.from, err = x.dealias(from.path); err == nil {
			o.put(e)
		}
		return err
	})
	if err == nil {
		err = o.sync(ctx, func(other *entry) bool { return other == e })
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.entries[e.path] == e && !o.active.touches(e) { // it failed, and must not happen later
		o.drop(e)
		o.queue.Save()
	}
	return err
}
