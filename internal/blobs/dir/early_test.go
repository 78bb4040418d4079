package blobdir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"

	"github.com/paimonfs/paimonfs/internal/write/outbox"
)

// uploading is a world on S3 that counts what is done to blob files.
type uploading struct {
	*world
	created, written, completed atomic.Int64
	fault                       atomic.Pointer[storetest.Hook]
}

func newUploading(t *testing.T, schema *spec.Schema) *uploading {
	server := storetest.FakeS3(t)
	u := &uploading{world: newWorldIn(t, server.Store(t), server.Base, schema)}
	u.faults.Set(func(ctx context.Context, call storetest.Call, do func() error) (err error) {
		if path.Ext(call.Location) != ".blob" {
			return do()
		}
		if fault := u.fault.Load(); fault != nil {
			err = (*fault)(ctx, call, do)
		} else {
			err = do()
		}
		switch call.Op { //nolint:exhaustive // the rest are not counted
		case storetest.Create:
			u.created.Add(1)
		case storetest.Write:
			u.written.Add(call.Length)
		case storetest.Commit:
			u.completed.Add(1)
		}
		return err
	})
	return u
}

func (u *uploading) overlay() *overlay { return must.Get(u.m.overlayFor(u.ctx, u.table, u.column)) }

// ends checks how many blob files were begun, and that just so many stay in a directory.
func (u *uploading) ends(created int64, dir string, kept int) {
	u.t.Helper()
	u.endsClean()
	infos, err := u.store.List(u.ctx, storage.Join(u.table.Info().Location, dir, "bucket-0"))
	if !errors.Is(err, fs.ErrNotExist) {
		u.check(err)
	}
	infos = slices.DeleteFunc(infos, func(info storage.Info) bool { return path.Ext(info.Name) != ".blob" })
	if u.created.Load() != created || len(infos) != kept || len(u.m.earlySlots) != 0 {
		u.t.Errorf("%d blob files were begun, %d stay and %d slots are taken; want %d, %d and 0",
			u.created.Load(), len(infos), len(u.m.earlySlots), created, kept)
	}
}

func noise(seed byte, size int) string {
	data := make([]byte, size)
	must.Get(rand.NewChaCha8([32]byte{seed}).Read(data))
	return string(data)
}

var large = noise(0, rowedit.LargeValue+12345)

// writeLarge leaves the file open, with its upload under way.
func (u *uploading) writeLarge(path string) node.Writer {
	u.t.Helper()
	before := u.written.Load()
	out := must.Get(u.openWrite(path, true))
	u.check(out.WriteAt(u.ctx, []byte(large[:rowedit.LargeValue]), 0))
	u.eventually("the open file is being uploaded", func() bool { return u.written.Load() > before+rowedit.LargeValue/2 })
	u.check(out.WriteAt(u.ctx, []byte(large[rowedit.LargeValue:]), rowedit.LargeValue))
	return out
}

func (u *uploading) close(out node.Writer) {
	u.t.Helper()
	u.check(errors.Join(out.Flush(u.ctx), out.Close()))
}

// uploadLarge returns once the file is closed and its upload is complete.
func (u *uploading) uploadLarge(path string) {
	u.t.Helper()
	before := u.completed.Load()
	u.close(u.writeLarge(path))
	u.eventually("the closed file is uploaded", func() bool { return u.completed.Load() > before })
}

func (u *uploading) syncs(want files) {
	u.t.Helper()
	u.sync()
	u.holds(want)
}

func TestLargeFileIsUploadedAsItIsWritten(t *testing.T) {
	for name, run := range map[string]func(*uploading){
		"between small files, and renamed": func(u *uploading) {
			u.write("a", "1", "z", "2")
			u.uploadLarge(".m.tmp")
			u.check(u.rename(".m.tmp", "m"))
			u.syncs(files{"a": "1", "m": large, "z": "2"})
			u.ends(3, "", 3)
		},
		"over a committed file": func(u *uploading) {
			u.write("a", "1", "m", "2", "z", "3")
			u.sync()
			u.uploadLarge("m")
			u.syncs(files{"a": "1", "m": large, "z": "3"})
			u.ends(2, "", 2)
		},
		"after a placeholder, which its file lacks": func(u *uploading) {
			u.write("a", "1", "m", "2", "z", "3")
			u.sync()
			u.write("a", "4")
			u.uploadLarge("z")
			u.syncs(files{"a": "4", "m": "2", "z": large})
			u.ends(4, "", 3)
		},
		"fsynced while open": func(u *uploading) {
			out := u.writeLarge("m")
			u.check(u.file("m").Sync(u.ctx))
			u.holds(files{"m": large})
			u.close(out)
			u.ends(1, "", 1)
		},
		"with its header rewritten": func(u *uploading) {
			out := u.writeLarge("m")
			u.check(out.WriteAt(u.ctx, []byte("head"), 0))
			u.close(out)
			u.syncs(files{"m": "head" + large[4:]})
			u.ends(2, "", 1)
		},
		"cut, and filled again": func(u *uploading) {
			out := u.writeLarge("m")
			u.check(u.file("m").Truncate(u.ctx, rowedit.LargeValue+1))
			u.check(u.file("m").Truncate(u.ctx, int64(len(large))))
			u.close(out)
			u.syncs(files{"m": resize(large[:rowedit.LargeValue+1], len(large))})
			u.ends(2, "", 1)
		},
		"appended to after its close": func(u *uploading) {
			u.uploadLarge("m")
			u.check(u.writeAt("m", "more", int64(len(large)), false))
			u.eventually("the upload is dropped", func() bool { return len(u.overlay().earlyUploads()) == 0 })
			u.syncs(files{"m": large + "more"})
			u.ends(2, "", 1)
		},
		"removed": func(u *uploading) {
			u.uploadLarge("m")
			u.check(u.unlink("m"))
			u.eventually("the upload is dropped", func() bool { return len(u.overlay().earlyUploads()) == 0 })
			u.ends(1, "", 0)
		},
		"with a lost reply": func(u *uploading) {
			u.fault.Store(new(storetest.On(storetest.Commit, storetest.Times(1, storetest.LoseReply(errInject)))))
			u.uploadLarge("m")
			u.syncs(files{"m": large})
			u.ends(2, "", 1)
		},
		"and committed after another writer": func(u *uploading) {
			u.uploadLarge("m")
			rival := u.beside()
			var once atomic.Bool
			u.faults.Set(func(_ context.Context, call storetest.Call, do func() error) error {
				if call.Op == storetest.Create && path.Ext(call.Location) == ".blob" {
					u.created.Add(1)
				}
				if call.Op == storetest.Publish && !once.Swap(true) {
					rival.write("a", "1")
					rival.sync()
				}
				return do()
			})
			u.syncs(files{"a": "1", "m": large})
			u.ends(1, "", 2)
		},
	} {
		t.Run(name, func(t *testing.T) { run(newUploading(t, fileTable())) })
	}
}

func TestEarlyUploadStaysInItsPartition(t *testing.T) {
	schema := blobTable("p INT", "name STRING", "data BLOB")
	schema.PartitionKeys = []string{"p"}
	u := newUploading(t, schema)
	u.check(errors.Join(u.mkdir("p=1"), u.mkdir("p=2")))
	u.uploadLarge("p=1/kept")
	u.uploadLarge("p=1/moved")
	u.check(u.rename("p=1/moved", "p=2/moved"))
	u.syncs(files{"p=1/kept": large, "p=2/moved": large})
	u.ends(3, "p=1", 1)
}

// arrive writes files of 1 MiB, and lets the queue look at them.
func (u *uploading) arrive(want files, numbers ...int) {
	u.t.Helper()
	for _, n := range numbers {
		name := fmt.Sprint("f", n)
		want[name] = noise(byte(len(want)), 1<<20)
		u.write(name, want[name])
	}
	u.pass(u.overlay(), u.config.Settle/4)
	u.check(u.overlay().queue.Poll(u.ctx))
}

// beginPack has f1 to f12 uploading, but for f5.
func (u *uploading) beginPack() files {
	u.t.Helper()
	want := files{}
	u.arrive(want, 1, 2, 3, 4)
	u.arrive(want, 6, 7, 8, 9, 10, 11, 12)
	u.eventually("the pack is being uploaded", func() bool { return u.written.Load() > leastPack })
	return want
}

func TestSmallFilesAreUploadedAsTheyArrive(t *testing.T) {
	for name, c := range map[string]struct {
		then    func(*uploading, files)
		created int64
	}{
		"and no more":       {func(*uploading, files) {}, 1},
		"and more in order": {func(u *uploading, want files) { u.arrive(want, 13, 14) }, 1},
		"and one unseen":    {func(u *uploading, want files) { want["z"] = ""; u.write("z", "") }, 1},
		"one out of order":  {func(u *uploading, want files) { u.arrive(want, 5) }, 2},
		"one rewritten":     {func(u *uploading, want files) { want["f3"] = noise(99, 1<<20); u.write("f3", want["f3"]) }, 2},
		"the last removed":  {func(u *uploading, want files) { delete(want, "f12"); u.check(u.unlink("f12")) }, 2},
		"two exchanged": {func(u *uploading, want files) {
			u.check(errors.Join(u.rename("f1", "t"), u.rename("f2", "f1"), u.rename("t", "f2")))
			want["f1"], want["f2"] = want["f2"], want["f1"]
		}, 2},
		"and a failure": {func(u *uploading, _ files) {
			u.fault.Store(new(storetest.On(storetest.Commit, storetest.Times(1, storetest.Fail(errInject)))))
		}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUploading(t, fileTable())
			want := u.beginPack()
			c.then(u, want)
			u.syncs(want)
			u.ends(c.created, "", 1)
		})
	}
}

func TestALongCopyIsUploadedOnce(t *testing.T) {
	u, want := newUploading(t, fileTable()), files{}
	for n := range 4*outbox.LongestGather + 2 { // so close together that a commit cannot wait for the last to settle
		u.arrive(want, n)
	}
	if u.snapshots() != 1 {
		t.Fatalf("%d snapshots before the end, want 1", u.snapshots())
	}
	u.syncs(want)
	u.ends(2, "", 2)
}

func TestPackOutlastsAnotherFilesCommit(t *testing.T) {
	u := newUploading(t, fileTable())
	want := u.beginPack()
	want["a"] = "1"
	u.write("a", "1")
	u.check(u.file("a").Sync(u.ctx))
	u.holds(files{"a": "1"})
	u.arrive(want, 13)
	u.syncs(want)
	u.ends(2, "", 2)
}

func TestPackEndsAtTheTargetSize(t *testing.T) {
	schema := fileTable()
	schema.Options["blob.target-file-size"] = "9 mb"
	u := newUploading(t, schema)
	u.syncs(u.beginPack())
	u.ends(2, "", 2)
}

func TestFilesOutOfOrderAreUploadedOnce(t *testing.T) {
	u, want := newUploading(t, fileTable()), files{}
	u.arrive(want, 2, 4, 6, 8, 10)
	u.arrive(want, 1, 3, 5, 7, 9)
	u.syncs(want)
	u.ends(1, "", 1)
}

func TestNothingIsUploadedEarlyToADisk(t *testing.T) {
	w := newWorld(t, fileTable())
	w.write("m", strings.Repeat("x", rowedit.LargeValue))
	if early := must.Get(w.m.overlayFor(w.ctx, w.table, w.column)).earlyUploads(); len(early) > 0 {
		t.Error("it has an early upload")
	}
}

func TestOurOwnWritesAreNotDownloadedWhileTheyAreStaged(t *testing.T) {
	u := newUploading(t, fileTable())
	var fromStart atomic.Int64 // reads of the first value; a footer's begins later
	u.fault.Store(new(storetest.Hook(func(_ context.Context, call storetest.Call, do func() error) error {
		if call.Op == storetest.Open && call.Offset == 0 {
			fromStart.Add(1)
		}
		return do()
	})))
	want := noise(1, 2<<20)
	u.write("a", want)
	for range 3 {
		u.sync()
		u.shows(files{"a": want})
		u.check(u.writeAt("a", "more", int64(len(want)), false))
		want += "more"
	}
	u.sync()
	if n := fromStart.Load(); n != 0 {
		t.Errorf("the file was downloaded %d times", n)
	}

	u.pass(u.overlay(), 2*u.config.Recheck)
	u.check(u.overlay().queue.Poll(u.ctx))
	u.shows(files{"a": want})
	if fromStart.Load() == 0 {
		t.Error("the staged copy outlasts the confirmation of its commit")
	}
}
