package blobdir

import (
	"cmp"
	"context"
	"strings"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

var (
	errReadOnly = refusal.Errorf(syscall.EROFS, "the mount is read-only; mount it with --writable")
	errPast     = refusal.Errorf(syscall.EROFS, "an earlier snapshot cannot be changed; write to the table's own blobs directory")
	errExists   = refusal.Errorf(syscall.EEXIST, "the name is taken")
	errIsDir    = refusal.Errorf(syscall.EISDIR, "it is a directory")
	errNotDir   = refusal.Errorf(syscall.ENOTDIR, "it is not a directory")
	errNotEmpty = refusal.Errorf(syscall.ENOTEMPTY, "the directory is not empty")
	errNoDelete = refusal.Errorf(syscall.EPERM, "it has been committed, and removing it needs --allow-delete")
)

// level is what a path names, by its depth.
type level uint8

const (
	partitionLevel level = iota
	fileLevel            // below the partitions of a BLOB column
	rowLevel
	elementLevel
)

func levelOf(shape *blobindex.Shape, path string) level {
	switch _, rest := shape.Split(path); {
	case rest == "":
		return partitionLevel
	case !shape.RowsAreDirs():
		return fileLevel
	case !strings.Contains(rest, "/"):
		return rowLevel
	}
	return elementLevel
}

// nameless reports whether what is at a path is shown under its row id or index.
func nameless(shape *blobindex.Shape, path string) bool {
	if levelOf(shape, path) == elementLevel {
		return shape.ElementNames == nil
	}
	return shape.Name == nil
}

func (d *dir) checkTakesWrites() error {
	switch {
	case d.view != nil:
		return errPast
	case d.m.store == nil:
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
		if err := x.catchUpToChange(s.committed != nil); err != nil {
			return err
		}
		if err := body(x, shape, s); err != nil {
			return err
		}
		x.q.noteChangeIn(s.path)
		return nil
	})
}

// newEntry returns the entry that would put something at a path, or says why it
// could not be committed. bringsRow means that it needs no new row.
func (x *txn) newEntry(shape *blobindex.Shape, s stat, k kind, bringsRow bool) (*entry, error) {
	e := &entry{path: s.path, name: s.name, kind: k, replaces: s.replaces}
	if k == putFile && x.q.m.isScratch(s.path) {
		return e, nil
	}
	at := levelOf(shape, s.path)
	switch {
	case at == partitionLevel:
		dirs, _ := shape.Split(s.path)
		return nil, refusal.Errorf(syscall.EPERM, "the table is partitioned, so files go in a directory %s=VALUE", shape.Schema.PartitionKeys[len(dirs)-1])
	case at == rowLevel && k == putFile:
		return nil, refusal.Errorf(syscall.EPERM, "a row of the ARRAY column %q is a directory; make one, and put files in it", shape.Column.Name)
	case k == putNull && (at == elementLevel && shape.Column.Type.Element.NotNull || at != elementLevel && shape.Column.Type.NotNull):
		return nil, refusal.Errorf(syscall.EINVAL, "column %q is %s, and cannot take a NULL", shape.Column.Name, shape.Column.Type)
	}
	if err := checkName(shape, s.name); err != nil {
		return nil, err
	}
	hasRow := s.replaces != "" || at == elementLevel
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
		err = x.checkUpdate(filledColumns(shape))
	case bringsRow:
		err = x.checkUpdate(namesOf(shape.Name, shape.ContentType))
	default:
		err = checkAppend(shape)
	}
	if err != nil {
		return nil, err
	}
	e.fresh = nameless(shape, s.path) && s.replaces == "" && (!hasRow || at == elementLevel)
	if old := x.q.entries[s.path]; old != nil && old.fresh {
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
	data, err := d.m.store.NewData(ctx)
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
		e, err := x.newEntry(shape, s, putFile, false)
		if err != nil {
			return err
		}
		e.file = x.q.newFile()
		e.file.current, e.file.dirty = content{data: data, modTime: time.Now().Truncate(time.Microsecond)}, true
		adjust(x, e)
		x.q.visits.noteWritten(s.path, d.spelled)
		w = e.file.newWriter()
		w.wrote = true
		x.q.put(e)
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
		e, err := x.newEntry(shape, s, putNull, false)
		if err != nil {
			return err
		}
		if s.file != nil {
			if err := x.checkMayRemove(s); err != nil {
				return err
			}
			defer s.file.unlink()
		}
		x.q.put(e)
		return nil
	})
	if err != nil {
		return err
	}
	return d.m.store.Sync()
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
		if levelOf(shape, s.path) == rowLevel {
			e, err := x.newEntry(shape, s, putRow, false)
			if err != nil {
				return err
			}
			x.q.put(e)
		}
		x.q.ensureFolder(s.path, true).modTime = time.Now()
		x.q.spellAs(shape, s.path, name)
		x.q.edits++
		ix, _ := x.index()
		made = d.subdir(s.path, s.name, x.q.dirTime(ix, s.path), nil)
		return nil
	})
	return made, err
}

// spellAs has a new directory listed under the name that it was given, which for
// a partition may be any spelling of its value.
func (q *queue) spellAs(shape *blobindex.Shape, path, name string) {
	if _, segment := split(path); levelOf(shape, path) != partitionLevel || name == blobindex.ListedPartition(segment) {
		name = ""
	}
	q.setSpelling(path, name)
}

// checkDir says why there can be no directory at a path, or returns nil.
func checkDir(shape *blobindex.Shape, s stat) error {
	switch at := levelOf(shape, s.path); {
	case at == partitionLevel:
		_, err := partitionValues(shape, s.path)
		return err
	case at == elementLevel:
		return refusal.Errorf(syscall.EPERM, "a row of the ARRAY column %q holds only files", shape.Column.Name)
	case at == fileLevel && shape.Name == nil:
		return refusal.Errorf(syscall.EPERM, "the table has no name column, so it has no directories; set the option paimonfs.name-column")
	}
	return checkName(shape, s.name)
}

// checkMayRemove refuses to remove a file that the table would miss, without --allow-delete.
func (x *txn) checkMayRemove(s stat) error {
	if x.q.m.config.AllowDelete || s.replaces == "" && x.q.vacatedBy(s.file) == nil {
		return nil
	}
	return errNoDelete
}

// vacatedBy returns the removal that renaming a file has left at its committed name, or nil.
func (q *queue) vacatedBy(f *file) *entry {
	if f == nil || f.origin == nil {
		return nil
	}
	if e := q.entries[f.origin.Path]; e != nil && e.kind == removeFile && e.moved {
		return e
	}
	return nil
}

// checkCanRemove refuses a removal that the table could not take.
func (x *txn) checkCanRemove(shape *blobindex.Shape, path string) error {
	if levelOf(shape, path) == elementLevel {
		if e := x.q.entries[path]; shape.ElementNames == nil && shape.Column.Type.Element.NotNull && (e == nil || !e.fresh) {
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
	_, err = askIndex(x, "removable "+path, func(ix *blobindex.Index) (bool, error) { return true, checkRemovable(x.ctx, ix, rows[0]) })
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
			if old := x.q.entries[from.Path]; old != nil && old.moved {
				old.moved = false
				x.q.touch(old)
			}
		}
		x.q.vacate(s, removeFile, false)
		s.file.unlink()
		return nil
	})
}

// unlink notes that the file has lost its name. It needs q.mu.
func (f *file) unlink() {
	f.unlinked = true
	f.retain()
}

// vacate leaves nothing at a path. Its directory stays.
func (q *queue) vacate(s stat, k kind, moved bool) {
	e := &entry{path: s.path, name: s.name, kind: k, replaces: s.replaces, moved: moved}
	if old := q.entries[s.path]; old != nil {
		e.fresh = old.fresh
	}
	q.ensureFolder(parent(s.path), true)
	q.put(e)
	q.tidy(e)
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
		if levelOf(shape, s.path) == rowLevel {
			if err := x.checkMayRemove(s); err != nil {
				return err
			}
			if err := x.checkCanRemove(shape, s.path); err != nil {
				return err
			}
		}
		x.q.removeDir(shape, s)
		return nil
	})
}

// removeDir removes a directory that shows nothing.
func (q *queue) removeDir(shape *blobindex.Shape, s stat) {
	q.ensureFolder(parent(s.path), true)
	at := q.ensureFolder(s.path, false)
	q.setState(at, s.path, removed)
	q.setSpelling(s.path, "")
	if levelOf(shape, s.path) == rowLevel {
		at.walk(func(e *entry) {
			if e.kind == putNull {
				q.vacate(stat{path: e.path, name: e.name, replaces: e.replaces}, removeFile, false)
			}
		})
		q.vacate(s, removeRow, false)
	}
	q.prune(s.path, false)
	q.edits++
}
