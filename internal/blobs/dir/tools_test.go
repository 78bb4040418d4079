package blobdir

import (
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/fixture"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/spec"
)

func labelled() *spec.Schema { return blobTable("name STRING", "label STRING", "data BLOB") }

func TestReplacingKeepsTheRow(t *testing.T) {
	for name, c := range map[string]struct {
		needsFlag bool
		replace   func(w *world)
	}{
		"cp": {false, func(w *world) { w.write("f", "new") }},
		"rsync": {false, func(w *world) {
			w.write(".f.Ab12Cd", "new")
			w.check(w.rename(".f.Ab12Cd", "f"))
		}},
		"a temporary file that is fsynced": {false, func(w *world) {
			w.write("tmp1234", "new")
			w.check(w.file("tmp1234").Sync(w.ctx))
			w.check(w.rename("tmp1234", "f"))
		}},
		"tar": {true, func(w *world) {
			w.check(w.unlink("f"))
			out := must.Get(w.openWrite("f", true))
			w.sync() // the removal waits for the new file
			w.holds(files{"f": "old"})
			w.check(out.WriteAt(w.ctx, []byte("new"), 0))
			w.check(out.Close())
		}},
		"vim": {false, func(w *world) {
			swap := must.Get(w.openWrite(".f.swp", true))
			w.check(swap.WriteAt(w.ctx, []byte("swap"), 0))
			w.check(w.file(".f.swp").Sync(w.ctx))
			w.write("4913", "")
			w.check(w.unlink("4913"))
			w.check(w.rename("f", "f~"))
			out := must.Get(w.openWrite("f", true))
			w.check(out.WriteAt(w.ctx, []byte("new"), 0))
			w.check(w.file("f").Sync(w.ctx))
			w.holds(files{"f": "new"})
			w.shows(files{"f": "new", "f~": "old", ".f.swp": "swap"})
			w.check(out.Close())
			w.check(w.unlink("f~"))
			w.sync()
			w.check(swap.Close())
			w.check(w.unlink(".f.swp"))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, labelled(), func(config *settings) { config.AllowDelete = c.needsFlag })
			w.seed("name=f label=kept data=old")
			c.replace(w)
			w.commits(files{"f": "new"})
			w.hasRows("_ROW_ID name label", "0 f kept")
			w.endsClean()
		})
	}
}

func TestRenameKeepsTheRow(t *testing.T) {
	t.Parallel()
	w := newWorld(t, labelled(), noDelete)
	w.seed("name=d/a label=A data=0", "name=d/a label=newer data=1", "name=d/e/b label=B data=2", "name=c label=C data=3")
	w.check(w.mkdir("d/empty"))
	w.check(w.rename("d", "x"))
	w.check(w.rename("c", "x/c"))
	w.check(w.writeAt("x/c", "+", 1, false))
	w.shows(files{"x/a": "1", "x/a~0": "0", "x/e/b": "2", "x/c": "3+", "x/empty/": ""})
	w.sync()
	w.hasRows("_ROW_ID name label", "0 x/a A", "1 x/a newer", "2 x/e/b B", "3 x/c C")
	w.check(w.rename("x/a", "y"))
	w.sync()
	w.holds(files{"y": "1", "y~0": "0", "x/e/b": "2", "x/c": "3+"})
	if got := string(must.Get(w.file("y").Xattrs(w.ctx))["user.paimon.label"]); got != "newer" {
		t.Errorf("label = %q", got)
	}
}

func TestRemoving(t *testing.T) {
	t.Parallel()
	w := newWorld(t, labelled(), noDelete)
	w.seed("name=bare data=0", "name=bare data=1", "name=labelled label=x data=2")
	w.write("staged", "s")
	w.check(w.unlink("staged"))
	w.refused(w.unlink("bare"), syscall.EPERM, "--allow-delete")
	w.refused(w.null("bare"), syscall.EPERM, "--allow-delete")
	w.check(w.rename("bare", "moved"))
	w.refused(w.unlink("moved"), syscall.EPERM, "--allow-delete")
	w.check(w.rename("moved", "bare"))
	w.sync()
	if n := w.snapshots(); n != 1 {
		t.Errorf("changes that cancel out made snapshot %d", n)
	}

	w = w.beside()
	w.check(w.unlink("bare"))
	w.check(w.unlink("labelled"))
	w.commits(files{})
	w.hasRows("name label data", "labelled x -")
	w.write("labelled", "back")
	w.sync()
	w.hasRows("name label data", "labelled x blobs/labelled")
}

func TestFilledColumns(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fileTable())
	when := time.Date(2020, 2, 3, 4, 5, 6, 123456789, time.UTC)
	w.write("a.png", "12345", "b", "")
	w.check(w.file("a.png").SetModTime(w.ctx, when))
	w.sync()
	w.check(w.rename("b", "b.html"))
	w.check(w.file("b.html").SetModTime(w.ctx, when.Add(time.Hour)))
	w.check(w.outbox.Close(w.ctx))
	w.open()
	w.hasRows("key size content_type mtime", "a.png 5 image/png 2020-02-03T04:05:06.123456Z", "b.html 0 text/html 2020-02-03T05:05:06.123456Z")
	if got := w.file("a.png").Attr().ModTime; !got.Equal(when.Truncate(time.Microsecond)) {
		t.Errorf("mtime = %v", got)
	}
	w.check(w.file("a.png").SetModTime(w.ctx, when)) // as a second rsync may
	w.check(must.Get(w.openWrite("a.png", false)).Close())
	w.sync()
	if n := w.snapshots(); n != 2 {
		t.Errorf("%d snapshots, want 2", n)
	}
}

// A listing that is older than several commits, or a rollback, brings a version back.
func TestAnIdentityNeverComesBackWithOtherBytes(t *testing.T) {
	w := newWorld(t, fileTable())
	w.write("a", "first")
	w.sync()
	w.crash()
	old, held := must.Get(w.m.Dir(w.table, w.column).List(w.ctx)), w.file("a")
	for range keptVersions + 1 {
		w.write("a", "later")
		w.sync()
	}
	if back := old.At(0).Node; back.Attr().Identity == held.Attr().Identity && w.read(back) != w.read(held) {
		t.Fatalf("%q and %q have one Identity", w.read(back), w.read(held))
	}
}

func TestIdentity(t *testing.T) {
	t.Parallel()
	w := newWorld(t, labelled())
	w.seed("name=a data=first")
	identity, reading := w.file("a").Attr().Identity, must.Get(w.file("a").Open(w.ctx))
	w.seed("name=unrelated data=x")
	w.write("a", "second")
	w.check(w.rename("a", "b"))
	w.sync()
	w.check(reading.Close())
	runtime.GC()
	if w.file("b").Attr().Identity != identity {
		t.Error("our own changes gave the file another identity")
	}

	reading = must.Get(w.file("b").Open(w.ctx))
	other := w.beside()
	other.write("b", "third")
	other.sync()
	w.table.Refresh()
	if now := w.file("b"); now.Attr().Identity == identity || w.read(now) != "third" {
		t.Error("someone else's value has our file's identity, or does not show")
	}
	if got := must.Get(readAll(w.ctx, reading, 10)); got != "second" {
		t.Errorf("an open file now reads %q", got)
	}
}

func TestLaterWriterWinsOnOneRow(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fileTable())
	other := w.beside()
	w.write("same", "later")
	other.write("same", "earlier")
	other.sync()
	w.sync()
	w.holds(files{"same": "later"})
	w.hasRows("key size", "same 5")
}

func TestManyFilesAreFewSnapshots(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fileTable())
	want := files{}
	for i := range 100 {
		want[fmt.Sprint("f", i)] = fmt.Sprint(i)
		w.write(fmt.Sprint("f", i), fmt.Sprint(i))
	}
	w.commits(want)
	if n := w.snapshots(); n != 1 {
		t.Errorf("%d snapshots", n)
	}
}

func TestSettling(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fileTable())
	settle := w.config.Settle
	o := must.Get(w.m.overlayFor(w.ctx, w.table, w.column))
	defer w.pause(o)() // the test looks; nobody commits
	expect := func(by time.Duration, want int) {
		t.Helper()
		if got := len(w.pass(o, by)); got != want {
			t.Fatalf("%d have settled, want %d", got, want)
		}
	}
	must.Get(w.openWrite("open", true))
	w.write("0", "x")
	expect(settle/2, 0)
	expect(settle/2, 1)
	// While files keep coming, those that have settled wait for them, but not for ever.
	for i := 1; i < 10; i++ {
		w.write(fmt.Sprint(i), "x")
		expect(settle*9/10, 0)
	}
	w.write("10", "x")
	expect(settle*9/10, 10)
}

func TestAnOpenFileHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	commits := make(chan struct{}, 10)
	w := newWorld(t, fileTable(), eager, func(c *settings) { c.OnCommit = func(catalog.Table) { commits <- struct{}{} } })
	out := must.Get(w.openWrite("open", true))
	w.check(out.WriteAt(w.ctx, []byte("half"), 0))
	w.write("closed", "x")
	<-commits
	w.holds(files{"closed": "x"})
	if status := w.outbox.Status(); status.PendingBytes != 4 || status.Pending[0].Reason != "still open for writing" {
		t.Errorf("%+v", status)
	}
	if err := w.outbox.Close(w.ctx); err == nil || !strings.Contains(err.Error(), "1 changes stay staged") {
		t.Errorf("Close: %v", err)
	}
}

func TestPartitions(t *testing.T) {
	t.Parallel()
	schema := blobTable("dt DATE", "name STRING", "label STRING", "data BLOB")
	schema.PartitionKeys = []string{"dt"}
	w := newWorld(t, schema)
	w.refused(w.writeAt("loose", "x", 0, true), syscall.EPERM, "dt=VALUE")
	w.refused(w.mkdir("dt=never"), syscall.EINVAL, "dt")
	w.write("dt=2026-01-31/d/a", "1", "dt=2026-02-01/b", "2", "dt=__DEFAULT_PARTITION__/n", "3")
	w.check(w.rename("dt=2026-02-01/b", "dt=2026-01-31/b"))
	w.check(w.rmdir("dt=2026-02-01"))
	w.commits(files{"dt=2026-01-31/d/a": "1", "dt=2026-01-31/b": "2", "dt=__DEFAULT_PARTITION__/n": "3"})
	w.refused(w.rename("dt=2026-01-31/b", "dt=__DEFAULT_PARTITION__/b"), syscall.EXDEV, "other columns")
	w.refused(w.rename("dt=2026-01-31/d", "dt=__DEFAULT_PARTITION__/d"), syscall.EXDEV, "other columns")
	w.check(w.unlink("dt=__DEFAULT_PARTITION__/n"))
	w.check(w.rmdir("dt=__DEFAULT_PARTITION__"))
	w.commits(files{"dt=2026-01-31/d/a": "1", "dt=2026-01-31/b": "2"})
	w.hasRows("dt name data", "2026-01-31 b blobs/dt=2026-01-31/b", "2026-01-31 d/a blobs/dt=2026-01-31/d/a")
	if got := w.read(must.Get(w.lookup("dt=20484/b"))); got != "2" {
		t.Errorf("Paimon's own spelling opens %q", got)
	}
}

func TestSeveralColumnsShareARow(t *testing.T) {
	t.Parallel()
	w := newWorld(t, blobTable("name STRING", "size BIGINT", "data BLOB", "thumb BLOB"))
	on := func(column string) *world {
		w.column = column
		return w
	}
	on("data").write("a", "large")
	on("thumb").write("a", "s")
	w.check(on("data").rename("a", "b"))
	w.sync()
	w.check(on("data").rename("b", "c"))
	on("thumb").write("c", "small")
	w.check(w.file("c").Sync(w.ctx))
	w.hasRows("name size data thumb", "a - - blobs.thumb/a", "c 5 blobs/c blobs.thumb/c")
	w.check(on("data").unlink("c"))
	w.sync()
	w.hasRows("name data thumb", "a - blobs.thumb/a", "c - blobs.thumb/c")
	w.check(on("thumb").unlink("c"))
	w.sync()
	w.hasRows("name", "a")
}

func TestNoNameColumn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, blobTable("id INT", "data BLOB"))
	w.write("cat.jpg", "cat", "1", "one")
	held := w.file("cat.jpg")
	w.shows(files{"cat.jpg": "cat", "1": "one"})
	w.sync()
	w.shows(files{"0": "one", "1": "cat"})
	w.write("cat.jpg", "tom")
	if w.file("cat.jpg") != held || w.file("1") != held {
		t.Error("the written name and the row id are different files")
	}
	w.commits(files{"0": "one", "1": "tom"})
	w.check(w.rename("cat.jpg", "tom.jpg"))
	w.write("tmp", "zero")
	w.check(w.rename("tmp", "0"))
	w.sync()
	w.commits(files{"0": "zero", "1": "tom"})
	if _, err := w.lookup("cat.jpg"); errnoOf(err) != syscall.ENOENT || w.file("tom.jpg") != held {
		t.Errorf("after the rename, the old name gives %v", err)
	}
	w.refused(w.mkdir("d"), syscall.EPERM, "no name column")
	w.check(w.unlink("tom.jpg"))
	w.sync()
	w.write("tom.jpg", "again")
	w.sync()
	w.commits(files{"0": "zero", "2": "again"})
	w.endsClean()
}

func TestOddNames(t *testing.T) {
	t.Parallel()
	w := newWorld(t, labelled())
	w.seed("name=x data=old", "name=x data=new")
	w.write("PROGRA~1/a~2", "1", "100%25 a\nb", "2", "x~0", "older row")
	w.commits(files{"PROGRA~1/a~2": "1", "100%25 a\nb": "2", "x~0": "older row", "x": "new"})
	w.hasRows("name", "x", "x", "100%25 a\nb", "PROGRA~1/a~2")
	if got := w.read(w.file("PROGRA%7E1/a%7E2")); got != "1" {
		t.Errorf("the escaped name opens %q", got)
	}
	w.refused(w.writeAt("\xff", "", 0, true), syscall.EILSEQ, "UTF-8")
	w.refused(w.mkdir(strings.Repeat("n", 256)), syscall.ENAMETOOLONG, "255")
}

func TestFinderFilesAreNeverRows(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fileTable())
	w.m.config.HoldFinderFiles = true
	w.write("d/a", "a", "d/._a", "fork", ".DS_Store", "view", "._b", "real after all")
	w.check(w.rename("._b", "b"))
	w.check(w.file(".DS_Store").Sync(w.ctx))
	w.sync()
	w.shows(files{"d/a": "a", "d/._a": "fork", ".DS_Store": "view", "b": "real after all"})
	w.refused(w.rename("b", "._b"), syscall.EPERM, "Finder")
	w.check(w.outbox.Close(w.ctx))
	w.open()
	w.commits(files{"d/a": "a", "b": "real after all"})
	w.endsClean()
}

func TestRefusedAtOpen(t *testing.T) {
	t.Parallel()
	w := newWorld(t, blobTable("name VARCHAR(3)", "owner STRING NOT NULL", "data BLOB NOT NULL"))
	w.seed("name=a owner=me data=old")
	w.refused(w.writeAt("b", "", 0, true), syscall.EINVAL, `"owner" is NOT NULL`)
	w.refused(w.rename("a", "long"), syscall.ENAMETOOLONG, "VARCHAR(3)")
	w.refused(w.unlink("a"), syscall.EPERM, "NOT NULL")
	w.write("a", "new")
	w.commits(files{"a": "new"})
	_, _, err := w.m.DirAt(w.view(), "data").(node.MutableDir).Create(w.ctx, "x")
	w.refused(err, syscall.EROFS, "earlier snapshot")
	readOnly := w.beside(func(c *settings) { c.ReadOnly = true })
	readOnly.refused(readOnly.unlink("a"), syscall.EROFS, "--writable")
	readOnly.shows(files{"a": "new"})

	media := fixture.Copy(t) + "/media.db/"
	for _, c := range []struct {
		table, column, path, mention string
		errno                        syscall.Errno
	}{
		{"avatars", "data", "1", "primary key", syscall.ENOTSUP},
		{"links", "data", "middle.txt", "blob-descriptor-field", syscall.ENOTSUP},
		{"bundles", "parts", "site/index.html", "MAP", syscall.EROFS},
	} {
		w.table, w.column = catalogtest.OpenTable(t, media+c.table), c.column
		w.refused(w.writeAt(c.path, "x", 0, true), c.errno, c.mention)
		w.refused(w.mkdir("new"), c.errno, c.mention)
		if w.read(must.Get(w.lookup(c.path))) == "" {
			t.Errorf("%s cannot be read", c.path)
		}
	}
}
