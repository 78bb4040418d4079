package commit_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/committest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/spec"
)

var errInjected = errors.New("injected")

func writeJSON(t *testing.T, path string, value any) {
	t.Helper()
	data, err := json.Marshal(value)
	must.Succeed(t, err)
	must.Succeed(t, os.WriteFile(path+".tmp", data, 0o644))
	must.Succeed(t, os.Rename(path+".tmp", path))
}

// run commits an edit through a request that the test has prepared.
func (f *fixture) run(t *testing.T, request commit.Request, e edit) *commit.Receipt {
	t.Helper()
	receipt, err := commit.Run(t.Context(), request)
	must.Succeed(t, err)
	f.Apply(e, receipt.RowIDs...)
	f.Check(t)
	return receipt
}

func (f *fixture) blobUploads() (n int) {
	for _, call := range f.calls.Calls() {
		if call.Op == storetest.Create && strings.HasSuffix(call.Location, ".blob") {
			n++
		}
	}
	return n
}

func (f *fixture) wantLanded(t *testing.T, receipt *commit.Receipt, want bool) {
	t.Helper()
	if got, err := commit.Landed(t.Context(), f.Table, receipt); got != want || err != nil {
		t.Errorf("snapshot %d: landed %v, %v; want %v", receipt.SnapshotID, got, err, want)
	}
}

func TestConflictsPlanAgainAndUploadOnce(t *testing.T) {
	f := newFixture(t, fileSchema())
	f.Commit(t, edit{Appends: files("a", "b", "c")})
	ours := edit{Appends: files("ours"), Updates: []row{update(0, "data", []byte("new")), update(0, "name", "renamed")}, Deletes: []int64{1}}
	request := f.Request(t, ours)

	// One rival comes before the last look at the table, and one after it.
	var bases []int64
	changes := request.Changes
	request.Changes = func(ctx context.Context, view *plan.View) (commit.Changes, error) {
		if bases = append(bases, view.Snapshot.ID); len(bases) == 1 {
			f.rival(t, edit{Appends: files("first", "rival"), Updates: []row{update(2, "name", "theirs")}})
		}
		return changes(ctx, view)
	}
	request.Record = func(*commit.Receipt) error {
		if len(bases) == 2 {
			f.rival(t, edit{Deletes: []int64{4}})
		}
		return nil
	}
	f.calls.Reset()
	receipt := f.run(t, request, ours)
	if fmt.Sprint(bases, receipt.SnapshotID, receipt.RowIDs) != "[1 2 3] 4 [5]" || f.blobUploads() != 2 {
		t.Errorf("built on %v, uploaded %d blob files, and got %+v", bases, f.blobUploads(), receipt)
	}
	if lists, files := f.stored(t, "manifest-list-*"), f.stored(t, "data-*"); len(lists) != 2*4 || len(files) != len(f.files(t)) {
		t.Errorf("lost attempts left files behind: %q, %q", lists, files)
	}
}

func TestSchemaChangeDuringACommit(t *testing.T) {
	f := newFixture(t, fileSchema())
	e := edit{Appends: files("a")}
	request := f.Request(t, e)
	changes := request.Changes
	request.Changes = func(ctx context.Context, view *plan.View) (commit.Changes, error) {
		if view.Schema.ID == 0 {
			f.alter(t, func(*spec.Schema) {})
		}
		return changes(ctx, view)
	}
	f.run(t, request, e)
	if id := committest.View(t, f.Table).Snapshot.SchemaID; id != 1 {
		t.Errorf("the snapshot has schema %d", id)
	}
}

func TestEqualValuesGetFilesOfTheirOwn(t *testing.T) {
	f := newFixture(t, fileSchema("blob.target-file-size=1b"))
	e := edit{Appends: files("same", "same", "same")}
	request := f.Request(t, e)
	request.Previous = committest.StopBeforePublishing(t, request)
	f.run(t, request, e)
	names := map[string]bool{}
	for _, entry := range f.files(t) {
		names[entry.File.Name] = true
	}
	if len(names) != 4 || f.blobUploads() != 3 {
		t.Errorf("%d uploads gave the files %v", f.blobUploads(), names)
	}
}

type contested struct {
	catalog.Table
	publishes int
}

func (c *contested) Publish(context.Context, catalog.Commit) error {
	c.publishes++
	return catalog.ErrConflict
}

func TestEndlessConflictsEnd(t *testing.T) {
	f := newFixture(t, fileSchema())
	request, table := f.Request(t, edit{Appends: files("a")}), &contested{Table: f.Table}
	request.Table = table
	if _, err := commit.Run(t.Context(), request); !errors.Is(err, catalog.ErrConflict) || table.publishes != commit.MaxAttempts {
		t.Errorf("%v after %d attempts", err, table.publishes)
	}
}

func TestConcurrentWriters(t *testing.T) {
	f := newFixture(t, fileSchema("manifest.merge-min-count=4"))
	const writers, commits = 3, 5
	f.Commit(t, edit{Appends: files(strings.Split(strings.Repeat("x", 2*writers*commits), "")...)})
	var mu sync.Mutex
	var group sync.WaitGroup
	for w := range writers {
		table := catalogtest.OpenTable(t, f.dir)
		group.Go(func() {
			for i := range commits {
				id, name := int64(2*(w*commits+i)), fmt.Sprint(w, "-", i)
				e := edit{Appends: files(name), Updates: []row{update(id, "name", name), update(id, "data", []byte(name))}, Deletes: []int64{id + 1}}
				receipt, err := commit.Run(t.Context(), commit.Request{Table: table, User: fmt.Sprint(w), Identifier: int64(i), Changes: commit.Fixed(e.Changes(t, f.Schema))})
				if err != nil {
					t.Error(err)
					return
				}
				mu.Lock()
				f.Apply(e, receipt.RowIDs...)
				mu.Unlock()
			}
		})
	}
	group.Wait()
	f.Check(t)
}

func TestLostReply(t *testing.T) {
	f := newFixture(t, fileSchema())
	f.faults.Set(storetest.On(storetest.Publish, func(_ context.Context, _ storetest.Call, do func() error) error {
		must.Succeed(t, do())
		f.faults.Set(nil)
		return errInjected
	}))
	e := edit{Appends: files("a")}
	if receipt := f.run(t, f.Request(t, e), e); receipt.SnapshotID != 1 {
		t.Errorf("the commit went to snapshot %d", receipt.SnapshotID)
	}
}

// late holds back the first publication, which lands just before the second.
type late struct {
	catalog.Table
	held *catalog.Commit
}

func (l *late) Publish(ctx context.Context, c catalog.Commit) error {
	if l.held == nil {
		l.held = &c
		return errInjected
	}
	return errors.Join(l.Table.Publish(ctx, *l.held), l.Table.Publish(ctx, c))
}

func TestRequestThatLandsLate(t *testing.T) {
	f := newFixture(t, fileSchema())
	f.Commit(t, edit{Appends: files("a")})
	e := edit{Appends: files("b"), Updates: []row{update(0, "name", "c")}}
	request := f.Request(t, e)
	request.Table = &late{Table: f.Table}
	f.run(t, request, e)
}

// Storage goes away for good at each call in turn, before or after that call takes
// effect. A restart, after somebody else's commit, then commits exactly once.
func TestCrashAtEveryStep(t *testing.T) {
	for name, crash := range map[string]storetest.Hook{"before": storetest.Fail(errInjected), "after": storetest.LoseReply(errInjected)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, updates := range []string{"paimonfs.blob-updates=layer", rewrite} {
				for step := int64(1); crashAt(t, updates, step, crash); step++ {
				}
			}
		})
	}
}

func crashAt(t *testing.T, option string, step int64, crash storetest.Hook) (crashed bool) {
	f := newFixture(t, fileSchema("manifest.merge-min-count=2", option))
	f.Commit(t, edit{Appends: files("a", "b")})
	e := edit{Appends: files("new"), Updates: []row{update(0, "data", []byte("changed"))}, Deletes: []int64{1}}
	request := f.Request(t, e)
	var recorded *commit.Receipt
	request.Record = func(receipt *commit.Receipt) error {
		recorded = receipt
		return nil
	}
	var steps atomic.Int64
	f.faults.Set(func(ctx context.Context, call storetest.Call, do func() error) error {
		switch {
		case steps.Load() >= step:
			return errInjected
		case (call.Op == storetest.Commit || call.Op == storetest.Publish) && steps.Add(1) == step:
			return crash(ctx, call, do)
		}
		return do()
	})
	_, _ = commit.Run(t.Context(), request)
	f.faults.Set(nil)

	f.rival(t, edit{Appends: files("rival")})
	request.Table, request.Previous = catalogtest.OpenTable(t, f.dir), recorded
	f.run(t, request, e)
	return steps.Load() >= step
}

func TestFailedSourceLeavesNothing(t *testing.T) {
	f := newFixture(t, fileSchema())
	short := commit.Bytes([]byte("abc"))
	short.Size++
	for source, want := range map[*commit.Source]string{
		short: `field "data", row 0: the source ended after 3 of its 4 bytes`,
		{Open: func(context.Context) (io.ReadCloser, error) { return nil, errInjected }}: `field "data", row 0: injected`,
		{Open: func(context.Context) (io.ReadCloser, error) { panic("bug") }}:            "internal error: bug",
	} {
		if _, err := commit.Run(t.Context(), appendSource(f, source)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if left := f.stored(t, "*"); len(left) != 1 {
			t.Errorf("the table holds %q", left)
		}
	}
}

func TestUnrecordedAttemptIsNotPublished(t *testing.T) {
	f := newFixture(t, fileSchema())
	request := f.Request(t, edit{Appends: files("a")})
	request.Record = func(*commit.Receipt) error { return errInjected }
	if _, err := commit.Run(t.Context(), request); !errors.Is(err, errInjected) || len(f.stored(t, "*")) != 1 {
		t.Errorf("%v, and the table holds %q", err, f.stored(t, "*"))
	}
}

func TestRestartUploadsWhatOrphanCleaningTook(t *testing.T) {
	f := newFixture(t, fileSchema("blob.target-file-size=1b"))
	e := edit{Appends: files("a", "b")}
	request := f.Request(t, e)
	request.Previous = committest.StopBeforePublishing(t, request)
	must.Succeed(t, os.Remove(request.Previous.Files[1].Location))
	f.calls.Reset()
	if f.run(t, request, e); f.blobUploads() != 1 {
		t.Errorf("%d blob files were uploaded again", f.blobUploads())
	}
}

func TestOverwrittenSnapshot(t *testing.T) {
	f := newFixture(t, fileSchema())
	f.Commit(t, edit{Appends: files("a")})
	e := edit{Appends: files("b")}
	request := f.Request(t, e)
	receipt, err := commit.Run(t.Context(), request)
	must.Succeed(t, err)
	f.wantLanded(t, receipt, true)

	second := filepath.Join(f.dir, "snapshot", "snapshot-2")
	must.Succeed(t, os.Remove(second))
	f.wantLanded(t, receipt, false)
	f.rival(t, edit{Appends: files("theirs")})
	f.wantLanded(t, receipt, false)
	theirs := *committest.View(t, f.Table).Snapshot

	request.Previous = receipt
	again := f.run(t, request, e)
	f.wantLanded(t, again, true)

	// Once a later snapshot is built on ours, overwriting ours does not undo it.
	f.Commit(t, edit{Appends: files("later")})
	theirs.ID = again.SnapshotID
	writeJSON(t, filepath.Join(f.dir, "snapshot", "snapshot-3"), theirs)
	f.wantLanded(t, again, true)
}

func TestExpiredSnapshot(t *testing.T) {
	f := newFixture(t, fileSchema())
	appended := f.Commit(t, edit{Appends: files("a", "b")})
	superseded := f.Commit(t, edit{Deletes: []int64{0}})
	unsent := committest.StopBeforePublishing(t, f.Request(t, edit{Appends: files("unsent")}))
	deleted := f.Commit(t, edit{Deletes: []int64{1}})
	f.Commit(t, edit{Appends: files("c")})
	for _, receipt := range []*commit.Receipt{appended, superseded, deleted} {
		must.Succeed(t, os.Remove(filepath.Join(f.dir, "snapshot", fmt.Sprint("snapshot-", receipt.SnapshotID))))
		must.Succeed(t, os.Remove(filepath.Join(f.dir, "manifest", receipt.DeltaManifestList)))
	}
	f.wantLanded(t, appended, true)
	f.wantLanded(t, deleted, true)
	f.wantLanded(t, unsent, false)
	request := f.Request(t, edit{})
	request.Previous = superseded
	if _, err := commit.Run(t.Context(), request); !errors.Is(err, commit.ErrUndecidable) {
		t.Errorf("a commit without a trace gives %v", err)
	}
}
