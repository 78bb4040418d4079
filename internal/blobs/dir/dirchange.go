package blobdir

import (
	"cmp"
	"context"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/setting"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/tree/node"

	"github.com/paimonfs/paimonfs/internal/blobs/paths"
	blobplan "github.com/paimonfs/paimonfs/internal/blobs/plan"
)

var (
	errReadOnly = refusal.Errorf(syscall.EROFS, "the mount is read-only; mount it with %s", setting.Writable)
	errPast     = refusal.Errorf(syscall.EROFS, "an earlier snapshot cannot be changed; write to the table's own blobs directory")
	errExists   = refusal.Errorf(syscall.EEXIST, "the name is taken")
	errIsDir    = refusal.Errorf(syscall.EISDIR, "it is a directory")
	errNotDir   = refusal.Errorf(syscall.ENOTDIR, "it is not a directory")
	errNotEmpty = refusal.Errorf(syscall.ENOTEMPTY, "the directory is not empty")
	errNoDelete = refusal.Errorf(syscall.EPERM, "it has been committed, and removing it needs %s", setting.AllowDelete)
)

func (d *dir) checkTakesWrites() error {
	switch {
	case d.view != nil:
		return errPast
	case d.filter != nil:
		return errFiltered
	case d.m.outbox == nil:
		return errReadOnly
	}
	return nil
}

// change runs body on a child of the directory, if the table can be written.
func (d *dir) change(ctx context.Context, name string, body func(*txn, *blobindex.Shape, stat) error) error {
	if err := d.checkTakesWrites(); err != nil {
		return err
	}
	return d.transact(ctx, func(x *txn) error {
		shape, err := x.writable()
		if err != nil {
			return err
		}
		s, err := x.child(d, name)
		if err != nil {
			return err
		}
		if err := x.catchUpToChange(s.path, s.committed != nil); err != nil {
			return err
		}
		if err := body(x, shape, s); err != nil {
			return err
		}
		x.overlay.noteChangeIn(s.path)
		return nil
	})
}

// newEntry returns the entry that would put something at a path, or says why it
// could not be committed. bringsRow means that it needs no new row.
func (x *txn) newEntry(shape *blobindex.Shape, s stat, k blobplan.Kind, bringsRow bool) (*entry, error) {
	e := &entry{path: s.path, name: s.name, kind: k, replaces: s.replaces}
	if k == blobplan.PutFile && x.overlay.m.isHeldBack(s.path) {
		return e, nil
	}
	at := shape.LevelOf(s.path)
	switch {
	case at == blobindex.PartitionLevel:
		dirs, _ := shape.Split(s.path)
		return nil, refusal.Errorf(syscall.EPERM, "the table is partitioned, so files go in a directory %s=VALUE", shape.Schema.PartitionKeys[len(dirs)-1])
	case at == blobindex.RowLevel && k == blobplan.PutFile:
		return nil, refusal.Errorf(syscall.EPERM, "a row of the ARRAY column %q is a directory; make one, and put files in it", shape.Column.Name)
	case k == blobplan.PutNull && (at == blobindex.ElementLevel && shape.Column.Type.Element.NotNull || at != blobindex.ElementLevel && shape.Column.Type.NotNull):
		return nil, refusal.Errorf(syscall.EINVAL, "column %q is %s, and cannot take a NULL", shape.Column.Name, shape.Column.Type)
	}
	if err := blobplan.CheckName(shape, s.name); err != nil {
		return nil, err
	}
	hasRow := s.replaces != "" || at == blobindex.ElementLevel
	if !hasRow {
		rows, err := x.rows(s.path)
		if err != nil {
			return nil, err
		}
		hasRow = len(rows) > 0
	}
	var err error
	switch {
	case hasRow:
		err = x.checkUpdate(blobplan.FilledColumns(shape))
	case bringsRow:
		err = x.checkUpdate(blobplan.NamesOf(shape.Name, shape.ContentType))
	default:
		err = blobplan.CheckAppend(shape)
	}
	if err != nil {
		return nil, err
	}
	e.fresh = shape.Nameless(s.path) && s.replaces == "" && (!hasRow || at == blobindex.ElementLevel)
	if old := x.overlay.entries[s.path]; old != nil && old.fresh {
		e.fresh = true
	}
	return e, nil
}

// Create implements node.MutableDir.
func (d *dir) Create(ctx context.Context, name string) (node.MutableFile, node.Writer, error) {
	return d.create(ctx, name, func(_ *txn, e *entry) { e.file.markWhole() })
}

// CreateExclusive implements node.ConditionalCreator.
func (d *dir) CreateExclusive(ctx context.Context, name string) (node.MutableFile, node.Writer, error) {
	return d.create(ctx, name, func(x *txn, e *entry) {
		if e.file.markWhole(); !x.caughtUp {
			e.assumedFree = time.Now()
		}
	})
}

// CreateIfAbsent implements node.ConditionalCreator.
func (d *dir) CreateIfAbsent(ctx context.Context, name string) (node.MutableFile, node.Writer, error) {
	return d.create(ctx, name, func(*txn, *entry) {})
}

func (d *dir) create(ctx context.Context, name string, adjust func(*txn, *entry)) (node.MutableFile, node.Writer, error) {
	if err := d.checkTakesWrites(); err != nil {
		return nil, nil, err
	}
	data, err := d.m.outbox.Store().NewData(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer data.Release()
	var w *writer
	err = d.change(ctx, name, func(x *txn, shape *blobindex.Shape, s stat) error {
		s, err := x.literal(d, s)
		if err != nil {
			return err
		}
		if s.exists() {
			return errExists
		}
		e, err := x.newEntry(shape, s, blobplan.PutFile, false)
		if err != nil {
			return err
		}
		e.file = x.overlay.newFile()
		e.file.current, e.file.state = content{data: data, modTime: time.Now().Truncate(time.Microsecond)}, writing
		adjust(x, e)
		x.overlay.recentVisits().noteWritten(s.path, d.spelled)
		w = e.file.newWriter()
		w.wrote = true
		x.overlay.put(e)
		e.file.retain()
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	return w.file, w, nil
}

// CreateNull stages a row with this name and a NULL value or, in the directory
// of an ARRAY row, a NULL element. Over a committed file it counts as a removal.
func (d *dir) CreateNull(ctx context.Context, name string) error {
	err := d.change(ctx, name, func(x *txn, shape *blobindex.Shape, s stat) error {
		if s.isDir {
			return errIsDir
		}
		e, err := x.newEntry(shape, s, blobplan.PutNull, false)
		if err != nil {
			return err
		}
		if s.file != nil {
			if err := x.checkMayRemove(s); err != nil {
				return err
			}
			defer s.file.unlink()
		}
		x.overlay.put(e)
		return nil
	})
	if err != nil {
		return err
	}
	return d.m.outbox.Store().Sync()
}

// Mkdir makes an ARRAY row or else a directory that, until a file is committed
// in it, only this state directory knows of.
func (d *dir) Mkdir(ctx context.Context, name string) (made node.Dir, err error) {
	err = d.change(ctx, name, func(x *txn, shape *blobindex.Shape, s stat) error {
		if s.exists() {
			return errExists
		}
		if err := checkDir(shape, s); err != nil {
			return err
		}
		if shape.LevelOf(s.path) == blobindex.RowLevel {
			e, err := x.newEntry(shape, s, blobplan.PutRow, false)
			if err != nil {
				return err
			}
			x.overlay.put(e)
		}
		x.overlay.ensureFolder(s.path, true).modTime = time.Now()
		x.overlay.spellAs(shape, s.path, name)
		x.overlay.edits++
		ix, _ := x.index()
		made = d.subdir(s.path, s.name, x.overlay.dirTime(ix, s.path), nil)
		return nil
	})
	return made, err
}

// spellAs has a new directory listed under the name that it was given, which for
// a partition may be any spelling of its value.
func (o *overlay) spellAs(shape *blobindex.Shape, path, name string) {
	if _, segment := paths.Split(path); shape.LevelOf(path) != blobindex.PartitionLevel || name == blobindex.ListedPartition(segment) {
		name = ""
	}
	o.setSpelling(path, name)
}

// checkDir says why there can be no directory at a path, or returns nil.
func checkDir(shape *blobindex.Shape, s stat) error {
	switch at := shape.LevelOf(s.path); {
	case at == blobindex.PartitionLevel:
		_, err := blobplan.PartitionValues(shape, s.path)
		return err
	case at == blobindex.ElementLevel:
		return refusal.Errorf(syscall.EPERM, "a row of the ARRAY column %q holds only files", shape.Column.Name)
	case at == blobindex.FileLevel && shape.Name == nil:
		return refusal.Errorf(syscall.EPERM, "the table has no name column, so it has no directories; set the option paimonfs.name-column")
	}
	return blobplan.CheckName(shape, s.name)
}

// checkMayRemove refuses to remove a file that the table would miss, without Config.AllowDelete.
func (x *txn) checkMayRemove(s stat) error {
	if x.overlay.m.config.AllowDelete || s.replaces == "" && x.overlay.vacatedBy(s.file) == nil {
		return nil
	}
	return errNoDelete
}

// vacatedBy returns the removal that renaming a file has left at its committed name, or nil.
func (o *overlay) vacatedBy(f *file) *entry {
	if f == nil || f.origin == nil {
		return nil
	}
	if e := o.entries[f.origin.Path]; e != nil && e.kind == blobplan.RemoveFile && e.moved {
		return e
	}
	return nil
}

// checkCanRemove refuses a removal that the table could not take.
func (x *txn) checkCanRemove(shape *blobindex.Shape, path string) error {
	if shape.LevelOf(path) == blobindex.ElementLevel {
		if e := x.overlay.entries[path]; shape.ElementNames == nil && shape.Column.Type.Element.NotNull && (e == nil || !e.fresh) {
			return refusal.Errorf(syscall.EPERM, "the elements of column %q are NOT NULL and have no names, so removing one would rename the rest", shape.Column.Name)
		}
		return nil
	}
	if !shape.Column.Type.NotNull {
		return nil
	}
	rows, err := x.rows(path)
	if len(rows) == 0 || err != nil {
		return err
	}
	_, err = askIndex(x, "removable "+path, func(ix *blobindex.Index) (bool, error) { return true, blobplan.CheckRemovable(x.ctx, ix, rows[0]) })
	return err
}

// Unlink implements node.MutableDir.
func (d *dir) Unlink(ctx context.Context, name string) error {
	return d.change(ctx, name, func(x *txn, shape *blobindex.Shape, s stat) error {
		switch {
		case s.isDir:
			return errIsDir
		case s.file == nil:
			return refusal.ErrNotFound
		}
		if err := cmp.Or(x.checkMayRemove(s), x.checkNotStray(d, s)); err != nil {
			return err
		}
		if err := x.checkCanRemove(shape, s.path); err != nil {
			return err
		}
		if from := s.file.origin; from != nil && from.Path != s.path { // its rename has become a removal
			if old := x.overlay.entries[from.Path]; old != nil && old.moved {
				old.moved = false
				x.overlay.touch(old)
			}
		}
		x.overlay.vacate(s, blobplan.RemoveFile, false)
		s.file.unlink()
		return nil
	})
}

// unlink notes that the file has lost its name. It needs overlay.mu.
func (f *file) unlink() {
	f.unlinked = true
	f.retain()
}

// vacate leaves nothing at a path. Its directory stays.
func (o *overlay) vacate(s stat, k blobplan.Kind, moved bool) {
	e := &entry{path: s.path, name: s.name, kind: k, replaces: s.replaces, moved: moved}
	if old := o.entries[s.path]; old != nil {
		e.fresh = old.fresh
	}
	o.ensureFolder(paths.Parent(s.path), true)
	o.put(e)
	o.tidy(e)
}

func (x *txn) checkEmpty(d *dir, s stat) error {
	l, err := x.listing(d, s.path, s.name)
	if err == nil && l.Len() > 0 {
		return errNotEmpty
	}
	return err
}

// Rmdir implements node.MutableDir.
func (d *dir) Rmdir(ctx context.Context, name string) error {
	return d.change(ctx, name, func(x *txn, shape *blobindex.Shape, s stat) error {
		switch {
		case !s.exists():
			return refusal.ErrNotFound
		case !s.isDir:
			return errNotDir
		}
		if err := cmp.Or(x.checkEmpty(d, s), x.checkNotStray(d, s)); err != nil {
			return err
		}
		if shape.LevelOf(s.path) == blobindex.RowLevel {
			if err := x.checkMayRemove(s); err != nil {
				return err
			}
			if err := x.checkCanRemove(shape, s.path); err != nil {
				return err
			}
		}
		x.overlay.removeDir(shape, s)
		return nil
	})
}

// removeDir removes a directory that shows nothing.
func (o *overlay) removeDir(shape *blobindex.Shape, s stat) {
	o.ensureFolder(paths.Parent(s.path), true)
	at := o.ensureFolder(s.path, false)
	o.setState(at, s.path, removed)
	o.setSpelling(s.path, "")
	if shape.LevelOf(s.path) == blobindex.RowLevel {
		at.walk(func(e *entry) {
			if e.kind == blobplan.PutNull {
				o.vacate(stat{path: e.path, name: e.name, replaces: e.replaces}, blobplan.RemoveFile, false)
			}
		})
		o.vacate(s, blobplan.RemoveRow, false)
	}
	o.prune(s.path, false)
	o.edits++
}
