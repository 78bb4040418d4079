package commit_test

import (
	"context"
	"errors"
	"fmt"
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
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/spec"
)

var errInjected = errors.New("injected")

func wantLanded(t *testing.T, f *committest.Fixture, receipt *commit.Receipt, want bool) {
	t.Helper()
	if got, err := commit.Landed(t.Context(), f.Table, receipt); got != want || err != nil {
		t.Errorf("snapshot %d: landed %v, %v; want %v", receipt.SnapshotID, got, err, want)
	}
}

func TestConflictsPlanAgainAndUploadOnce(t *testing.T) {
	f := committest.NewFixture(t, committest.FileSchema())
	f.Commit(t, edit{Appends: files("a", "b", "c")})
	ours := edit{Appends: files("ours"), Updates: []row{update(0, "data", []byte("new")), update(0, "name", "renamed")}, Deletes: []int64{1}}
	request := f.Request(t, ours)

	// One rival comes before the last look at the table, and one after it.
	var bases []int64
	planEdit := request.Edit
	request.Edit = func(ctx context.Context, view *plan.View) (*commit.Edit, error) {
		if bases = append(bases, view.Snapshot.ID); len(bases) == 1 {
			f.Rival(t, edit{Appends: files("first", "rival"), Updates: []row{update(2, "name", "theirs")}})
		}
		return planEdit(ctx, view)
	}
	request.Record = func(*commit.Receipt) error {
		if len(bases) == 2 {
			f.Rival(t, edit{Deletes: []int64{4}})
		}
		return nil
	}
	f.Calls.Reset()
	receipt := f.Run(t, request, ours)
	if fmt.Sprint(bases, receipt.SnapshotID, receipt.RowIDs) != "[1 2 3] 4 [5]" || f.BlobUploads() != 2 {
		t.Errorf("built on %v, uploaded %d blob files, and got %+v", bases, f.BlobUploads(), receipt)
	}
	if lists, files := f.Stored(t, "manifest-list-*"), f.Stored(t, "data-*"); len(lists) != 2*4 || len(files) != len(f.Files(t)) {
		t.Errorf("lost attempts left files behind: %q, %q", lists, files)
	}
}

func TestSchemaChangeDuringACommit(t *testing.T) {
	f := committest.NewFixture(t, committest.FileSchema())
	e := edit{Appends: files("a")}
	request := f.Request(t, e)
	planEdit := request.Edit
	request.Edit = func(ctx context.Context, view *plan.View) (*commit.Edit, error) {
		if view.Schema.ID == 0 {
			f.Alter(t, func(*spec.Schema) {})
		}
		return planEdit(ctx, view)
	}
	f.Run(t, request, e)
	if id := committest.View(t, f.Table).Snapshot.SchemaID; id != 1 {
		t.Errorf("the snapshot has schema %d", id)
	}
}

func TestEqualValuesGetFilesOfTheirOwn(t *testing.T) {
	f := committest.NewFixture(t, committest.FileSchema("blob.target-file-size=1b"))
	e := edit{Appends: files("same", "same", "same")}
	request := f.Request(t, e)
	request.Previous = committest.StopBeforePublishing(t, request)
	f.Run(t, request, e)
	names := map[string]bool{}
	for _, entry := range f.Files(t) {
		names[entry.File.Name] = true
	}
	if len(names) != 4 || f.BlobUploads() != 3 {
		t.Errorf("%d uploads gave the files %v", f.BlobUploads(), names)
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
	f := committest.NewFixture(t, committest.FileSchema())
	request, table := f.Request(t, edit{Appends: files("a")}), &contested{Table: f.Table}
	request.Table = table
	if _, err := commit.Run(t.Context(), request); !errors.Is(err, catalog.ErrConflict) || table.publishes != commit.MaxAttempts {
		t.Errorf("%v after %d attempts", err, table.publishes)
	}
}

func TestConcurrentWriters(t *testing.T) {
	f := committest.NewFixture(t, committest.FileSchema("manifest.merge-min-count=4"))
	const writers, commits = 3, 5
	f.Commit(t, edit{Appends: files(strings.Split(strings.Repeat("x", 2*writers*commits), "")...)})
	var mu sync.Mutex
	var group sync.WaitGroup
	for w := range writers {
		table := catalogtest.OpenTable(t, f.Dir)
		group.Go(func() {
			for i := range commits {
				id, name := int64(2*(w*commits+i)), fmt.Sprint(w, "-", i)
				e := edit{Appends: files(name), Updates: []row{update(id, "name", name), update(id, "data", []byte(name))}, Deletes: []int64{id + 1}}
				receipt, err := commit.Run(t.Context(), commit.Request{Table: table, User: fmt.Sprint(w), Identifier: int64(i), Edit: rowedit.Fixed(e.Changes(t, f.Schema))})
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
	f := committest.NewFixture(t, committest.FileSchema())
	f.Faults.Set(storetest.On(storetest.Publish, func(_ context.Context, _ storetest.Call, do func() error) error {
		must.Succeed(t, do())
		f.Faults.Set(nil)
		return errInjected
	}))
	e := edit{Appends: files("a")}
	if receipt := f.Run(t, f.Request(t, e), e); receipt.SnapshotID != 1 {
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
	f := committest.NewFixture(t, committest.FileSchema())
	f.Commit(t, edit{Appends: files("a")})
	e := edit{Appends: files("b"), Updates: []row{update(0, "name", "c")}}
	request := f.Request(t, e)
	request.Table = &late{Table: f.Table}
	f.Run(t, request, e)
}

// Storage goes away for good at each call in turn, before or after that call takes
// effect. A restart, after somebody else's commit, then commits exactly once.
func TestCrashAtEveryStep(t *testing.T) {
	for name, crash := range map[string]storetest.Hook{"before": storetest.Fail(errInjected), "after": storetest.LoseReply(errInjected)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, updates := range []string{"paimonfs.blob-updates=layer", "paimonfs.blob-updates=rewrite"} {
				for step := int64(1); crashAt(t, updates, step, crash); step++ {
				}
			}
		})
	}
}

func crashAt(t *testing.T, option string, step int64, crash storetest.Hook) (crashed bool) {
	f := committest.NewFixture(t, committest.FileSchema("manifest.merge-min-count=2", option))
	f.Commit(t, edit{Appends: files("a", "b")})
	e := edit{Appends: files("new"), Updates: []row{update(0, "data", []byte("changed"))}, Deletes: []int64{1}}
	request := f.Request(t, e)
	var recorded *commit.Receipt
	request.Record = func(receipt *commit.Receipt) error {
		recorded = receipt
		return nil
	}
	var steps atomic.Int64
	f.Faults.Set(func(ctx context.Context, call storetest.Call, do func() error) error {
		switch {
		case steps.Load() >= step:
			return errInjected
		case (call.Op == storetest.Commit || call.Op == storetest.Publish) && steps.Add(1) == step:
			return crash(ctx, call, do)
		}
		return do()
	})
	_, _ = commit.Run(t.Context(), request)
	f.Faults.Set(nil)

	f.Rival(t, edit{Appends: files("rival")})
	request.Table, request.Previous = catalogtest.OpenTable(t, f.Dir), recorded
	f.Run(t, request, e)
	return steps.Load() >= step
}

func TestUnrecordedAttemptIsNotPublished(t *testing.T) {
	f := committest.NewFixture(t, committest.FileSchema())
	request := f.Request(t, edit{Appends: files("a")})
	request.Record = func(*commit.Receipt) error { return errInjected }
	if _, err := commit.Run(t.Context(), request); !errors.Is(err, errInjected) || len(f.Stored(t, "*")) != 1 {
		t.Errorf("%v, and the table holds %q", err, f.Stored(t, "*"))
	}
}

func TestRestartUploadsWhatOrphanCleaningTook(t *testing.T) {
	f := committest.NewFixture(t, committest.FileSchema("blob.target-file-size=1b"))
	e := edit{Appends: files("a", "b")}
	request := f.Request(t, e)
	request.Previous = committest.StopBeforePublishing(t, request)
	must.Succeed(t, os.Remove(request.Previous.Files[1].Location))
	f.Calls.Reset()
	if f.Run(t, request, e); f.BlobUploads() != 1 {
		t.Errorf("%d blob files were uploaded again", f.BlobUploads())
	}
}

func TestOverwrittenSnapshot(t *testing.T) {
	f := committest.NewFixture(t, committest.FileSchema())
	f.Commit(t, edit{Appends: files("a")})
	e := edit{Appends: files("b")}
	request := f.Request(t, e)
	receipt, err := commit.Run(t.Context(), request)
	must.Succeed(t, err)
	wantLanded(t, f, receipt, true)

	second := filepath.Join(f.Dir, "snapshot", "snapshot-2")
	must.Succeed(t, os.Remove(second))
	wantLanded(t, f, receipt, false)
	f.Rival(t, edit{Appends: files("theirs")})
	wantLanded(t, f, receipt, false)
	theirs := *committest.View(t, f.Table).Snapshot

	request.Previous = receipt
	again := f.Run(t, request, e)
	wantLanded(t, f, again, true)

	// Once a later snapshot is built on ours, overwriting ours does not undo it.
	f.Commit(t, edit{Appends: files("later")})
	theirs.ID = again.SnapshotID
	committest.WriteJSON(t, filepath.Join(f.Dir, "snapshot", "snapshot-3"), theirs)
	wantLanded(t, f, again, true)
}

func TestExpiredSnapshot(t *testing.T) {
	f := committest.NewFixture(t, committest.FileSchema())
	appended := f.Commit(t, edit{Appends: files("a", "b")})
	superseded := f.Commit(t, edit{Deletes: []int64{0}})
	unsent := committest.StopBeforePublishing(t, f.Request(t, edit{Appends: files("unsent")}))
	deleted := f.Commit(t, edit{Deletes: []int64{1}})
	f.Commit(t, edit{Appends: files("c")})
	for _, receipt := range []*commit.Receipt{appended, superseded, deleted} {
		must.Succeed(t, os.Remove(filepath.Join(f.Dir, "snapshot", fmt.Sprint("snapshot-", receipt.SnapshotID))))
		must.Succeed(t, os.Remove(filepath.Join(f.Dir, "manifest", receipt.DeltaManifestList)))
	}
	wantLanded(t, f, appended, true)
	wantLanded(t, f, deleted, true)
	wantLanded(t, f, unsent, false)
	request := f.Request(t, edit{})
	request.Previous = superseded
	if _, err := commit.Run(t.Context(), request); !errors.Is(err, commit.ErrUndecidable) {
		t.Errorf("a commit without a trace gives %v", err)
	}
}
