package blobdir

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/internal/write/staging"
	"github.com/paimonfs/paimonfs/spec"
)

// scenario is changes whose repetition would show.
type scenario struct {
	schema        *spec.Schema
	before, apply func(w *world)
	want          files
	rows          []string // _ROW_ID of each
	snapshots     int64    // that apply takes
}

func scenarios() map[string]scenario {
	return map[string]scenario{
		"files": {
			labelled(),
			func(w *world) { w.write("changed", "old", "moved", "m", "removed", "r") },
			func(w *world) {
				w.write("changed", "new", "added", "a")
				w.check(w.rename("moved", "there"))
				w.check(w.unlink("removed"))
			},
			files{"changed": "new", "added": "a", "there": "m"}, []string{"0", "1", "3"}, 2,
		},
		"files and directories that change places": {
			labelled(),
			func(w *world) { w.write("d/x", "1", "f", "2") },
			func(w *world) {
				w.check(errors.Join(w.unlink("d/x"), w.rmdir("d"), w.unlink("f")))
				w.write("d", "3", "f/x", "4")
			},
			files{"d": "3", "f/x": "4"}, []string{"2", "3"}, 2,
		},
		"blob files that are rewritten": {
			withoutDeletionVectors("name STRING", "data BLOB"),
			func(w *world) { w.write("changed", "old", "d/moved", "m", "removed", "r", "stays", "s") },
			func(w *world) {
				w.check(errors.Join(w.writeAt("changed", "er", 3, false), w.rename("d", "e"), w.unlink("removed")))
				w.write("d", "a")
			},
			files{"changed": "older", "d": "a", "e/moved": "m", "stays": "s"}, []string{"0", "1", "2", "3", "4"}, 2,
		},
		"arrays": {
			rowedit.FileTableSchema(true),
			func(w *world) { w.write("r/a", "1", "r/b", "2") },
			func(w *world) {
				w.check(errors.Join(w.mkdir("s"), w.rename("r/a", "s/a"), w.unlink("r/b"), w.rmdir("r")))
			},
			files{"s/a": "1"}, []string{"1"}, 2,
		},
		"no names": {
			blobTable("id INT", "data BLOB"),
			func(w *world) { w.write("first", "1") },
			func(w *world) { w.write("second", "2", "third", "3") },
			files{"0": "1", "1": "2", "2": "3"}, []string{"0", "1", "2"}, 1,
		},
		"arrays without names": {
			blobTable("id INT", "data "+blobArray),
			func(w *world) { w.write("r/a", "1") },
			func(w *world) { w.write("r/b", "2", "s/a", "3") },
			files{"0/0000": "1", "0/0001": "2", "1/0000": "3"}, []string{"0", "1"}, 2,
		},
	}
}

func (s scenario) stage(t *testing.T) *world {
	w := newWorld(t, s.schema)
	s.before(w)
	w.check(w.outbox.Settle(w.ctx))
	s.apply(w)
	return w
}

func (s scenario) verify(w *world) {
	w.t.Helper()
	w.check(w.outbox.Settle(w.ctx))
	w.commits(s.want)
	w.hasRows("_ROW_ID", s.rows...)
	w.endsClean()
}

func TestAPollThatWaitedForAFailedSyncKeepsItsFailure(t *testing.T) {
	w := newWorld(t, fileTable())
	w.write("a", "1")
	o := must.Get(w.m.overlayFor(w.ctx, w.table, w.column))
	var polling sync.WaitGroup
	poll := sync.OnceFunc(func() {
		polling.Go(func() { _ = o.queue.Poll(w.ctx) })
		time.Sleep(50 * time.Millisecond) // for it to see the batch; the test holds if it has not
	})
	w.faults.Set(func(_ context.Context, call storetest.Call, do func() error) error {
		if call.Op != storetest.Commit {
			return do()
		}
		poll()
		return errInject
	})
	err := w.outbox.Sync(w.ctx)
	polling.Wait()
	if reason := w.outbox.Status().Pending[0].Reason; err == nil || !strings.Contains(reason, "injected") {
		t.Errorf("the sync gave %v, and the status says: %s", err, reason)
	}
	w.faults.Set(nil)
	w.commits(files{"a": "1"})
}

// A commit's steps are the calls that change the storage. Each of them takes
// effect and then the storage goes away, for good or until the commit has failed.
func TestFailureAtEveryStepOfACommit(t *testing.T) {
	for name, s := range scenarios() {
		for _, crashes := range []bool{true, false} {
			t.Run(fmt.Sprint(name, "/crash=", crashes), func(t *testing.T) {
				t.Parallel()
				for step := int64(1); ; step++ {
					w := s.stage(t)
					var steps atomic.Int64
					w.faults.Set(func(_ context.Context, call storetest.Call, do func() error) error {
						if steps.Load() >= step {
							return errInject
						}
						err := do()
						if (call.Op == storetest.Commit || call.Op == storetest.Publish) && steps.Add(1) >= step {
							return errInject
						}
						return err
					})
					if err := w.outbox.Sync(w.ctx); err == nil {
						if step < 5 {
							t.Fatalf("a commit has only %d steps", step)
						}
						return
					}
					if status := w.outbox.Status(); !strings.Contains(status.Pending[0].Reason, "injected") || !strings.Contains(w.reported(), "injected") {
						t.Fatalf("step %d: the failure is not reported: %+v", step, status)
					}
					if w.faults.Set(nil); crashes {
						w.crash()
					}
					s.verify(w)
				}
			})
		}
	}
}

func TestOverwrittenSnapshotIsCommittedAgain(t *testing.T) {
	for name, s := range scenarios() {
		for _, crashes := range []bool{true, false} {
			t.Run(fmt.Sprint(name, "/crash=", crashes), func(t *testing.T) {
				t.Parallel()
				for lost := range s.snapshots {
					w := s.stage(t)
					w.sync()
					if int64(w.outbox.Status().AwaitingRecheck) != s.snapshots {
						t.Fatalf("%+v", w.outbox.Status())
					}
					if w.loseSnapshots(lost + 1); crashes {
						w.crash()
					}
					s.verify(w)
				}
			})
		}
	}
}

func TestOverwriteIsNoticedUnasked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, labelled(), eager)
	w.write("ours", "1")
	w.sync()
	held := w.file("ours")
	resume := w.pause(w.m.allOverlays()[0])
	w.loseSnapshots(1)
	w.seed("name=theirs data=2")
	resume()
	w.eventually("it is committed again", func() bool { return w.outbox.Status().LastCommit.Snapshot == 2 })
	w.commits(files{"ours": "1", "theirs": "2"})
	if w.file("ours") != held {
		t.Error("it has become another file")
	}
}

func TestChangesOnTopOfLostSnapshots(t *testing.T) {
	for _, crashes := range []bool{true, false} {
		t.Run(fmt.Sprint("crash=", crashes), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, fileTable())
			w.write("a", "1", "b", "2", "c", "3", "d", "4")
			w.sync()
			w.write("a", "one")
			w.check(w.rename("b", "b2"))
			w.sync()
			w.check(w.rename("b2", "b3"))
			w.check(w.unlink("c"))
			w.check(w.file("d").SetModTime(w.ctx, time.Unix(5, 0)))
			if w.loseSnapshots(2); crashes {
				w.crash()
			}
			w.sync()
			w.commits(files{"a": "one", "b3": "2", "d": "4"})
			w.endsClean()
		})
	}
}

func TestStagedFilesGoOnceTheSnapshotHasStood(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fileTable(), eager, func(c *settings) { c.Recheck = time.Millisecond })
	w.write("a", "1")
	w.eventually("staging is empty", func() bool { return w.outbox.Status().StagingUsed == 0 })
	w.holds(files{"a": "1"})
}

// guarded is a table on a catalog where no snapshot can be overwritten.
type guarded struct{ catalog.Table }

func (g guarded) Info() catalog.TableInfo {
	info := g.Table.Info()
	info.Overwritable = false
	return info
}

func TestNothingIsKeptWhereSnapshotsAreSafe(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fileTable())
	w.table = guarded{w.table}
	w.write("a", "1")
	w.commits(files{"a": "1"})
	if records := w.outbox.Store().Records(); len(records) > 0 {
		t.Errorf("staging still has %s", records[0].Key)
	}
}

// The records are as format 1 has them, which every release must commit.
func TestRecordsOfFormatOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t, labelled())
	w.seed("name=old label=kept data=bytes")
	version, o := w.file("old").origin.Version, w.m.allOverlays()[0]
	data := must.Get(w.outbox.Store().NewData(w.ctx))
	w.check(data.WriteAt(w.ctx, []byte("staged"), 0))
	w.check(data.Seal())
	for path, fields := range map[string]string{
		"added": fmt.Sprintf(`"kind":"put","serial":5,"file":4,"data":%d,"size":6,"mtime":1700000000,"mtime_ns":1`, data.ID()),
		"old":   fmt.Sprintf(`"kind":"remove","replaces":%q,"moved":true,"serial":6`, version),
		"new":   fmt.Sprintf(`"kind":"put","serial":3,"file":2,"size":5,"origin":{"path":"old","version":%q,"serial":3}`, version),
	} {
		value := fmt.Sprintf(`{"target":{"table":{"database":"db","object":"t"},"identity":%q,"field":2},"column":"data","path":%q,"name":%[2]q,%s}`,
			o.target.Identity, path, fields)
		sum := sha256.Sum256([]byte(value[len(`{"target":`):strings.Index(value, `,"column"`)]))
		w.outbox.Store().Apply([]staging.Record{{Key: fmt.Sprintf("change/%x/%s", sum[:8], path), Value: []byte(value), Data: []*staging.Data{data}}}, nil)
	}
	w.crash()
	w.commits(files{"added": "staged", "new": "bytes"})
	w.hasRows("name label", "new kept", "added -")
	w.endsClean()
}

func TestFailedCommitIsRetriedUnasked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fileTable(), eager)
	w.faults.Set(storetest.On(storetest.Create, storetest.Fail(errInject)))
	w.write("a", "1", "b", "2")
	w.eventually("it has failed twice", func() bool { return w.outbox.Status().Pending[0].Failures > 1 })
	w.check(w.unlink("b"))
	w.faults.Set(nil)
	w.eventually("it is committed", func() bool { return w.outbox.Status().PendingChanges == 0 })
	w.holds(files{"a": "1"})
}

// A rewrite moves the values beside the changed one, which must not look like someone else's write to them.
func TestChangesDuringARewriteOfTheirBlobFile(t *testing.T) {
	t.Parallel()
	for _, column := range []string{"name STRING", "id INT"} {
		for _, crashes := range []bool{false, true} {
			w := newWorld(t, withoutDeletionVectors(column, "data BLOB"))
			w.write("0", "a", "1", "b", "2", "c", "3", "d")
			w.sync()
			w.crash() // which forgets that these names were written, and are not only row ids
			w.write("0", "longer")
			idle := w.file("3")
			var once sync.Once
			w.faults.Set(storetest.On(storetest.Publish, func(_ context.Context, call storetest.Call, do func() error) error {
				if strings.Contains(call.Location, "snapshot-") {
					once.Do(func() { w.check(errors.Join(w.writeAt("1", "+", 1, false), w.unlink("2"))) })
				}
				return do()
			}))
			w.check(w.file("0").Sync(w.ctx))
			w.check(idle.Truncate(w.ctx, 0))
			if crashes {
				w.crash()
			}
			w.commits(files{"0": "longer", "1": "b+", "3": ""})
		}
	}
}

func TestChangesDuringACommit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fileTable(), noDelete)
	w.write("appended", "1", "moved", "2", "removed", "3", "rewritten", "4")
	want := files{"appended": "1+", "there": "2", "rewritten": "four"}
	var once sync.Once
	w.faults.Set(storetest.On(storetest.Publish, func(_ context.Context, call storetest.Call, do func() error) error {
		err := do()
		if strings.Contains(call.Location, "snapshot-") {
			once.Do(func() {
				w.table.Refresh()
				w.check(w.writeAt("appended", "+", 1, false))
				w.check(w.rename("moved", "there"))
				w.check(w.unlink("removed"))
				w.write("rewritten", "four")
				w.shows(want)
			})
		}
		return err
	}))
	o := w.file("appended").overlay
	w.check(o.queue.SyncClosed(w.ctx, o.below("")))
	w.crash()
	w.commits(want)
	w.hasRows("_ROW_ID key", "0 appended", "1 there", "3 rewritten")
}

func TestCutOffFilesGoToLostAndFound(t *testing.T) {
	t.Parallel()
	w := newWorld(t, labelled())
	w.seed("name=truncated data=old", "name=shell data=old", "name=unlinked data=old", "name=flushed data=old")
	w.write("reopened", "closed")
	w.check(w.unlink("unlinked"))
	begin := func(path string, truncate bool, steps ...string) {
		out, offset := must.Get(w.openWrite(path, truncate)), w.file(path).Attr().Size
		for _, step := range steps {
			if step == "close" {
				w.check(out.Flush(w.ctx))
			} else {
				w.check(out.WriteAt(w.ctx, []byte(step), offset))
				offset += int64(len(step))
			}
		}
	}
	begin("new", true, "half")
	begin("unlinked", true, "half")
	begin("truncated", true, "close")
	begin("shell", true, "close", "one", "close", "two")
	begin("reopened", false, "+more")
	begin("flushed", true, "whole", "close") // the RELEASE never came
	begin("touched", true, "close")
	w.crash()

	w.commits(files{"truncated": "old", "shell": "old", "unlinked": "old", "reopened": "closed", "flushed": "whole", "touched": ""})
	kept, reasons := w.lostAndFound()
	w.same("lost+found", kept, files{"new": "half", "unlinked": "half", "truncated": "", "shell": "onetwo", "reopened": "closed+more"})
	if !strings.Contains(reasons, "cut off") || !strings.Contains(w.reported(), "lost+found") {
		t.Errorf("reasons: %s\nreported: %s", reasons, w.reported())
	}
	w.crash()
	if n := len(w.outbox.Status().LostAndFound); n != 1 {
		t.Errorf("%d incidents after another restart", n)
	}
}

func TestRecoveryDoesNotOverwriteNewerValues(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fileTable())
	w.write("replaced", "old", "removed", "old", "moved", "old")
	w.check(w.outbox.Settle(w.ctx))
	w.write("replaced", "ours", "created", "ours", "alone", "ours")
	w.check(w.unlink("removed"))
	w.check(w.rename("moved", "there"))
	w.outbox.Stop()
	other := w.beside()
	other.write("replaced", "theirs", "created", "theirs", "removed", "theirs", "moved", "theirs")
	other.sync()

	w.open()
	w.refused(w.outbox.Sync(w.ctx), syscall.EIO, "someone else changed it")
	w.commits(files{"replaced": "theirs", "created": "theirs", "removed": "theirs", "moved": "theirs", "alone": "ours"})
	kept, reasons := w.lostAndFound()
	w.same("lost+found", kept, files{"replaced": "ours", "created": "ours"})
	if !strings.Contains(reasons, "removed: not removed") || !strings.Contains(reasons, "there: not renamed from moved") {
		t.Errorf("reasons: %s", reasons)
	}
}

func TestTableGoesAwayUnderPendingWrites(t *testing.T) {
	for name, remove := range map[string]func(ctx context.Context, c catalog.Catalog) error{
		"renamed": func(ctx context.Context, c catalog.Catalog) error {
			return c.RenameTable(ctx, tableID, catalog.Identifier{Database: "db", Object: "u"}, false)
		},
		"made again": func(ctx context.Context, c catalog.Catalog) error {
			if err := c.DropTable(ctx, tableID, false); err != nil {
				return err
			}
			_, err := sample.Create(ctx, c, tableID, labelled())
			return err
		},
	} {
		for _, crashes := range []bool{true, false} {
			t.Run(fmt.Sprint(name, "/crash=", crashes), func(t *testing.T) {
				t.Parallel()
				w := newWorld(t, fileTable())
				w.write("d/a", "precious")
				w.check(remove(w.ctx, catalogtest.Local(t, w.warehouse)))
				if crashes {
					w.crash()
					w.eventually("it is reported", func() bool { return w.reported() != "" })
				}
				w.refused(w.outbox.Sync(w.ctx), syscall.EIO, "lost+found")
				kept, reasons := w.lostAndFound()
				w.same("lost+found", kept, files{"d/a": "precious"})
				if !strings.Contains(reasons, "has been dropped") {
					t.Errorf("reasons: %s", reasons)
				}
				w.check(w.outbox.Close(w.ctx))
				if _, err := os.Stat(filepath.Join(w.warehouse, "db.db", "t", "snapshot")); err == nil {
					t.Error("something was committed in the table's old place")
				}
			})
		}
	}
}

func TestUnreadableSourceHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fileTable())
	w.write("source", "precious")
	w.check(w.outbox.Settle(w.ctx))
	path := must.Get(filepath.Glob(filepath.Join(w.warehouse, "db.db", "t", "bucket-0", "*.blob")))[0]
	w.write("target", "old")
	w.check(w.outbox.Settle(w.ctx))
	w.check(os.WriteFile(path, []byte(strings.Replace(string(must.Get(os.ReadFile(path))), "precious", "rotten!!", 1)), 0o644))
	w.check(w.rename("source", "target")) // which copies
	w.write("other", "x")
	w.refused(w.outbox.Sync(w.ctx), syscall.EIO, "cannot be read")
	w.hasRows("key size", "source 8", "target 3", "other 1")
}

func TestFullStaging(t *testing.T) {
	t.Parallel()
	const size = 1 << 20
	w := newWorld(t, fileTable(), func(c *settings) { c.Size, c.Recheck = size, time.Nanosecond })
	want, piece := files{}, strings.Repeat("x", size/3)
	for i := range 6 { // twice what fits, and nothing settles by itself
		want[fmt.Sprint(i)] = piece
		w.write(fmt.Sprint(i), piece)
	}
	w.check(w.outbox.Close(w.ctx))
	w.config.FullWait = time.Millisecond
	w.open()

	out := must.Get(w.openWrite("0", true))
	w.check(out.WriteAt(w.ctx, []byte("start"), 0))
	failed := w.file("0").Attr().Identity
	w.refused(out.WriteAt(w.ctx, []byte("end"), size), syscall.ENOSPC, "larger than all of staging")
	w.refused(out.Flush(w.ctx), syscall.ENOSPC, "")
	w.check(out.Close())
	if w.shows(want); w.file("0").Attr().Identity == failed {
		t.Error("the old bytes have the identity of the failed write")
	}

	w.faults.Set(storetest.On(storetest.Create, storetest.Fail(errInject)))
	want["a"], want["b"] = piece, piece
	w.write("a", piece, "b", piece)
	w.refused(w.writeAt("c", piece, 0, true), syscall.ENOSPC, "staging is full")
	w.faults.Set(nil)
	w.commits(want)
	w.endsClean()
}

func TestDiscard(t *testing.T) {
	t.Parallel()
	w := newWorld(t, labelled(), noDelete)
	w.seed("name=committed data=old")
	w.write("staged", "old")
	for _, path := range []string{"committed", "staged", "new"} {
		out := must.Get(w.openWrite(path, true))
		w.check(out.WriteAt(w.ctx, []byte("half"), 0))
		w.check(out.(*writer).Discard())
	}
	w.commits(files{"committed": "old", "staged": "old"})
	w.endsClean()
}

func TestConcurrentWritersOnTwoMounts(t *testing.T) {
	t.Parallel()
	first := newWorld(t, fileTable(), eager)
	want := files{}
	var writers sync.WaitGroup
	for m, w := range []*world{first, first.beside(eager)} {
		for g := range 3 {
			for i := range 6 {
				want[fmt.Sprint(m, g, i)] = fmt.Sprint(i)
			}
			writers.Go(func() {
				for i := range 6 {
					temporary, name := fmt.Sprint(".", m, g), fmt.Sprint(m, g, i)
					for _, err := range []error{w.writeAt(temporary, fmt.Sprint(i), 0, true), w.rename(temporary, name), w.file(name).Sync(w.ctx)} {
						if err != nil {
							t.Error(err)
						}
					}
				}
				if err := w.outbox.Sync(w.ctx); err != nil {
					t.Error(err)
				}
			})
		}
	}
	writers.Wait()
	first.holds(want)
}

func TestAValueTooLargeForTheStoreHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fileTable())
	w.faults.Set(storetest.On(storetest.Create, storetest.Times(1, storetest.Fail(refusal.Errorf(syscall.EFBIG, "too many parts")))))
	w.write("a", "1", "b", "large", "c", "3")
	if err := w.outbox.Settle(w.ctx); err == nil || !strings.Contains(err.Error(), "too many parts") {
		t.Errorf("the sync gave %v", err)
	}
	w.holds(files{"a": "1", "c": "3"})
	kept, _ := w.lostAndFound()
	w.same("lost+found", kept, files{"b": "large"})
}
