package blobdir

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/spec"
)

// appendTo is the shell's >>, with the kernel's one more lookup after ESTALE.
func (w *world) appendTo(path, text string) {
	w.t.Helper()
	var out node.Writer
	open := func(d *dir, ctx context.Context, name string) error {
		found, err := d.Lookup(ctx, name)
		if err == nil {
			out, err = found.(*file).OpenWrite(ctx, false)
		} else if errors.Is(err, refusal.ErrNotFound) {
			_, out, err = d.CreateIfAbsent(ctx, name)
		}
		return err
	}
	err := w.in(path, open)
	if errnoOf(err) == syscall.ESTALE {
		err = w.in(path, open)
	}
	w.check(err)
	w.check(errors.Join(out.WriteAt(w.ctx, []byte(text), out.(*writer).file.Attr().Size), out.Flush(w.ctx), out.Close()))
}

func TestChangesStartFromTheLatestSnapshot(t *testing.T) {
	t.Parallel()
	a := newWorld(t, fileTable())
	b := a.beside()
	defer must.Get(b.openWrite("open all along", true)).Close()
	var want string
	for i := range 3 * checkBurst {
		for name, w := range map[string]*world{"A": a, "B": b} {
			w.appendTo("log", fmt.Sprint(name, i, " "))
			w.sync()
			want += fmt.Sprint(name, i, " ")
		}
	}
	a.holds(files{"log": want})
	for i := range 3 * checkBurst {
		a.write(fmt.Sprint(i), "first")
		a.sync()
		b.refused(b.in(fmt.Sprint(i), func(d *dir, ctx context.Context, name string) error {
			_, _, err := d.Create(ctx, name)
			return err
		}), syscall.EEXIST, "")
	}

	stale := b.file("0")
	a.write("0", "second", "new", "theirs")
	a.sync()
	b.refused(stale.SetModTime(b.ctx, time.Unix(5, 0)), syscall.ESTALE, "replaced")
	a.write("1", "second")
	a.sync()
	b.check(b.rename("1", "2"))
	b.sync()
	b.opens("2", "second")
}

func TestABulkCopyChecksTheTableOnlyNowAndThen(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fileTable())
	w.write("first", "")
	w.sync()
	var checks atomic.Int64
	w.faults.Set(func(_ context.Context, call storetest.Call, do func() error) error {
		if call.Op == storetest.List || call.Op == storetest.Open && strings.HasSuffix(call.Location, "snapshot-2") {
			checks.Add(1)
		}
		return do()
	})
	start := time.Now()
	for i := range 200 {
		w.write(".tmp", "as rsync does")
		w.check(w.rename(".tmp", fmt.Sprint(i)))
	}
	if most := 2 * (checkBurst + 1 + int64(time.Since(start)/checkInterval)); checks.Load() > most || checks.Load() == 0 {
		t.Errorf("%d checks for 200 files, want at most %d", checks.Load(), most)
	}
}

func TestAPartialChangeNeverErasesAnothersWrite(t *testing.T) {
	appendMore := func(w *world) { w.appendTo("d/f", "+ours") }
	replace := func(w *world) { w.write("d/f", "BASE") }
	replaced := files{"d/f": "BASE", "d/g": "g"}
	for name, c := range map[string]struct {
		ours, theirs func(w *world)
		table, lost  files
	}{
		"append":            {appendMore, replace, replaced, files{"d/f": "base+ours"}},
		"edit":              {func(w *world) { w.check(w.writeAt("d/f", "c", 0, false)) }, replace, replaced, files{"d/f": "case"}},
		"truncate":          {func(w *world) { w.check(w.file("d/f").Truncate(w.ctx, 2)) }, replace, replaced, files{"d/f": "ba"}},
		"touch":             {func(w *world) { w.check(w.file("d/f").SetModTime(w.ctx, time.Unix(5, 0))) }, replace, replaced, files{}},
		"rename over":       {func(w *world) { w.check(w.rename("d/f", "d/g")) }, replace, replaced, files{}},
		"append and rename": {func(w *world) { appendMore(w); w.check(w.rename("d/f", "d/h")) }, replace, replaced, files{"d/h": "base+ours"}},
		"rotation": {
			func(w *world) { w.check(w.rename("d/f", "d/h")); w.write("d/f", "") }, replace, replaced, files{"d/f": ""},
		},
		"swap": {
			func(w *world) {
				w.check(errors.Join(w.rename("d/f", "d/t"), w.rename("d/g", "d/f"), w.rename("d/t", "d/g")))
			}, replace, replaced, files{},
		},
		"shift": {
			func(w *world) {
				w.check(errors.Join(w.rename("d/f", "d/h"), w.rename("d/g", "d/f")))
				w.write("d/g", "new")
			},
			replace, replaced, files{"d/g": "new"},
		},
		"an editor's backup": {
			func(w *world) { w.check(w.rename("d/f", "d/f~")); w.write("d/f", "ours"); w.check(w.unlink("d/f~")) },
			replace, files{"d/f": "ours", "d/g": "g"}, nil,
		},
		"append to removed": {appendMore, func(w *world) { w.check(w.unlink("d/f")) }, files{"d/g": "g"}, files{"d/f": "base+ours"}},
		"two renames": {
			func(w *world) { w.check(w.rename("d/f", "d/ours")) }, func(w *world) { w.check(w.rename("d/f", "d/theirs")) },
			files{"d/theirs": "base", "d/g": "g"}, files{},
		},
		"two first appends": {
			func(w *world) { w.appendTo("d/n", "ours") }, func(w *world) { w.appendTo("d/n", "theirs") },
			files{"d/f": "base", "d/g": "g", "d/n": "theirs"}, files{"d/n": "ours"},
		},
		"overwrite":            {func(w *world) { w.write("d/f", "ours") }, replace, files{"d/f": "ours", "d/g": "g"}, nil},
		"overwrite and append": {func(w *world) { w.write("d/f", "all"); appendMore(w) }, replace, files{"d/f": "all+ours", "d/g": "g"}, nil},
		"the same bytes again": {appendMore, func(w *world) { w.write("d/f", "base") }, files{"d/f": "base+ours", "d/g": "g"}, nil},
		"a neighbour":          {appendMore, func(w *world) { w.write("d/g", "G") }, files{"d/f": "base+ours", "d/g": "G"}, nil},
	} {
		for kind, schema := range map[string]*spec.Schema{"files": fileTable(), "arrays": rowedit.FileTableSchema(true)} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t, schema)
				w.write("d/f", "base", "d/g", "g")
				w.sync()
				c.ours(w)
				other := w.beside()
				c.theirs(other)
				other.sync()
				if c.lost == nil {
					w.sync()
				} else {
					w.refused(w.outbox.Sync(w.ctx), syscall.EIO, "someone else changed")
					kept, _ := w.lostAndFound()
					w.same("lost+found", kept, c.lost)
				}
				w.commits(c.table)
			})
		}
	}
}

func TestAnExclusiveCreateInABulkCopyReplacesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fileTable())
	other := w.beside()
	create := func(name, text string) {
		o := w.file("pending").overlay
		o.locked(func() { o.checks.newFiles.fullAt = time.Now().Add(time.Hour) })
		_, out, err := w.m.Dir(w.table, w.column).(*dir).CreateExclusive(w.ctx, name)
		w.check(err)
		w.check(errors.Join(out.WriteAt(w.ctx, []byte(text), 0), out.Flush(w.ctx), out.Close()))
	}
	w.write("pending", "")
	other.write("lock", "theirs", "same", "bytes")
	other.sync()
	create("lock", "ours")
	create("same", "bytes")
	create("raced", "ours")
	time.Sleep(2 * time.Millisecond) // files have their time in milliseconds
	other.write("raced", "theirs")
	other.sync()
	w.refused(w.outbox.Sync(w.ctx), syscall.EIO, "someone else had committed")
	w.holds(files{"pending": "", "lock": "theirs", "same": "bytes", "raced": "ours"})
	kept, _ := w.lostAndFound()
	w.same("lost+found", kept, files{"lock": "ours"})
}

func TestAWriterThatStaysOpenBuildsOnItsOwnCommit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fileTable())
	out := must.Get(w.openWrite("log", true))
	defer out.Close()
	held := w.file("log")
	for i := range int64(2) {
		w.check(errors.Join(out.WriteAt(w.ctx, []byte("a"), i), held.Sync(w.ctx)))
	}
	other := w.beside()
	other.appendTo("log", "b")
	other.sync()
	w.check(out.WriteAt(w.ctx, []byte("a"), 2))
	w.refused(held.Sync(w.ctx), syscall.EIO, "lost+found")
	w.holds(files{"log": "aab"})
}

func TestNewRowsAreAnAppendAndRemovalsFollow(t *testing.T) {
	t.Parallel()
	schema := blobTable("p INT", "name STRING", "data BLOB")
	schema.PartitionKeys = []string{"p"}
	w := newWorld(t, schema)
	w.write("p=1/old", "1", "p=1/moved", "2", "p=1/stays", "3", "p=2/stays", "4")
	w.sync()
	w.write("p=1/new", "5")
	w.check(w.unlink("p=1/old"))
	w.sync()
	w.write("p=1/stays", "three", "p=2/new", "6")
	w.sync()
	w.check(w.rename("p=1/moved", "p=2/moved"))
	w.check(w.file("p=2/moved").Sync(w.ctx))
	w.holds(files{"p=1/new": "5", "p=2/moved": "2", "p=1/stays": "three", "p=2/stays": "4", "p=2/new": "6"})

	var history []string
	for id := int64(2); id <= w.snapshots(); id++ {
		s := must.Get(w.outside().Snapshot(w.ctx, id))
		history = append(history, fmt.Sprint(s.CommitKind, " ", *s.NextRowID))
	}
	if got := strings.Join(history, ", "); got != "APPEND 5, OVERWRITE 5, APPEND 6, OVERWRITE 6, APPEND 7, OVERWRITE 7" {
		t.Errorf("the kinds and next row ids are %s", got)
	}
}

func TestValuesThatACommitCopiesKeepTheirFiles(t *testing.T) {
	t.Parallel()
	schema := fileTable()
	schema.Options["paimonfs.blob-updates"] = "rewrite"
	w := newWorld(t, schema)
	w.write("changed", "1", "held", "2", "pending", "3")
	w.sync()
	held := w.file("held")
	w.appendTo("pending", "+")
	w.write("changed", "one")
	w.check(w.file("changed").Sync(w.ctx))
	if w.file("held") != held {
		t.Error("a neighbour has become another file")
	}
	w.crash()
	w.commits(files{"changed": "one", "held": "2", "pending": "3+"})
	w.endsClean()
}

func TestTheMountIsRightBetweenNewRowsAndRemovals(t *testing.T) {
	t.Parallel()
	s := scenarios()["files and directories that change places"]
	w := s.stage(t)
	before := w.snapshots()
	w.faults.Set(storetest.On(storetest.Create, func(_ context.Context, call storetest.Call, do func() error) error {
		if strings.Contains(call.Location, "index-") {
			return errInject
		}
		return do()
	}))
	if w.refused(w.outbox.Sync(w.ctx), syscall.EIO, "injected"); w.snapshots() != before+1 {
		t.Fatal("the new rows have not been committed")
	}
	w.shows(s.want)
	w.faults.Set(nil)
	s.verify(w)
}

func TestDirectoryTimesMove(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fileTable())
	w.write("d/a", "1")
	w.sync()
	d, other := must.Get(w.lookup("d")).(*dir), w.beside()
	for name, change := range map[string]func(){
		"create":           func() { w.write("d/b", "2") },
		"rename":           func() { w.check(w.rename("d/a", "a")) },
		"mkdir":            func() { w.check(w.mkdir("d/e")) },
		"another's commit": func() { other.write("d/c", "3"); other.sync(); w.table.Refresh() },
	} {
		before := must.Get(d.ModTime(w.ctx))
		time.Sleep(2 * time.Millisecond) // snapshots have their time in milliseconds
		change()
		if now := must.Get(d.ModTime(w.ctx)); !now.After(before) || !now.Equal(must.Get(w.lookup("d")).Attr().ModTime) {
			t.Errorf("%s takes the time from %v to %v", name, before, now)
		}
	}
}

func TestAPanicInACommitLeavesNothingLocked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fileTable())
	w.write("a", "1")
	o := w.file("a").overlay
	known := o.files
	o.locked(func() { o.files = nil }) // landing writes to it
	w.refused(w.outbox.Sync(w.ctx), syscall.EIO, "nil map")
	if status := w.outbox.Status(); status.PendingChanges != 1 {
		t.Errorf("%+v", status)
	}
	o.locked(func() { o.files = known })
	w.sync()
	w.hasRows("key", "a")
}

func TestAnAliasIsResolvedWithoutUnlocking(t *testing.T) {
	t.Parallel()
	w := newWorld(t, blobTable("id INT", "data BLOB"))
	w.write("written", "1")
	w.sync()
	o := w.file("written").overlay
	w.check(o.transact(w.ctx, func(x *txn) error {
		asked := len(x.answers)
		shown, err := x.dealias("written")
		if err == nil && (len(x.answers) != asked || shown != "0") {
			t.Errorf("it gives %q, and has asked %d questions without a restart", shown, len(x.answers)-asked)
		}
		return err
	}))
}
