package outbox_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
	"github.com/paimonfs/paimonfs/storage/local"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

var (
	tableID   = catalog.Identifier{Database: "db", Object: "t"}
	closed    = outbox.Readiness{Due: true}
	errInject = errors.New("injected")
)

// stillClock moves only when a test moves it, and wakes nobody.
type stillClock struct{ elapsed, sleepers atomic.Int64 }

func (c *stillClock) Now() time.Time { return time.Unix(1e9, c.elapsed.Load()) }

func (c *stillClock) After(time.Duration) <-chan time.Time {
	c.sleepers.Add(1)
	return nil
}

// world is a table, and one outbox after another on one state directory, with two kinds of write.
type world struct {
	t                *testing.T
	warehouse, state string
	clock            stillClock
	faults           *storetest.FaultyStore
	outbox           *outbox.Outbox
	lines, others    *lines
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	return newSerialWorld(t)
}

func newSerialWorld(t *testing.T) *world {
	w := &world{t: t, warehouse: t.TempDir(), state: t.TempDir()}
	must.Get(sample.Create(t.Context(), catalogtest.Local(t, w.warehouse), tableID, sample.Schema("text STRING")))
	w.open()
	must.Succeed(t, w.outbox.Recover(w.lines, w.others))
	t.Cleanup(func() { w.outbox.Stop() })
	return w
}

func (w *world) open() {
	w.faults = storetest.Faulty(local.New())
	c := catalogtest.Open(w.t, w.faults, w.warehouse)
	w.outbox = must.Get(outbox.Open(outbox.Config{
		Dir: w.state, Clock: &w.clock,
		Resolve: func(ctx context.Context, id catalog.Identifier, _ string) (catalog.Table, error) {
			return c.Table(ctx, id)
		},
	}))
	target := outbox.Target{Table: tableID, Identity: must.Get(w.table().Identity(w.t.Context()))}
	w.lines, w.others = newLines(w.outbox, "line", target), newLines(w.outbox, "other", target)
}

func (w *world) crash() {
	w.outbox.Stop()
	w.open()
	must.Succeed(w.t, w.outbox.Recover(w.lines, w.others))
}

func (w *world) table() catalog.Table {
	return must.Get(catalogtest.Local(w.t, w.warehouse).Table(w.t.Context(), tableID))
}

// pass lets some time go by, and has the queue do what is due before and after.
func (w *world) pass(by time.Duration) error {
	before := w.lines.queue.Poll(w.t.Context())
	w.clock.elapsed.Add(int64(by))
	return errors.Join(before, w.lines.queue.Poll(w.t.Context()))
}

func (w *world) holds(want string) {
	w.t.Helper()
	ctx := w.t.Context()
	var got []string
	for _, split := range must.Get(read.Rows(ctx, must.Get(plan.Latest(ctx, w.table(), nil)), plan.Query{})).Splits {
		reader := must.Get(split(ctx))
		for b, err := reader.Next(); !errors.Is(err, io.EOF); b, err = reader.Next() {
			must.Succeed(w.t, err)
			for i := range b.Len {
				got = append(got, string(b.Columns[0].Bytes(i)))
			}
		}
		reader.Close()
	}
	if slices.Sort(got); strings.Join(got, " ") != want {
		w.t.Fatalf("the table has %q, want %q", got, want)
	}
}

func (w *world) endsWith(want string) {
	w.t.Helper()
	must.Succeed(w.t, w.outbox.Settle(w.t.Context()))
	w.holds(want)
	if records := w.outbox.Store().Records(); len(records) > 0 {
		w.t.Errorf("staging still has %s", records[0].Key)
	}
}

func (w *world) loseLastSnapshot() {
	dir := filepath.Join(w.warehouse, "db.db", "t", "snapshot")
	latest := must.Get(w.table().LatestSnapshot(w.t.Context())).ID
	must.Succeed(w.t, errors.Join(os.Remove(filepath.Join(dir, "LATEST")), os.Remove(filepath.Join(dir, fmt.Sprint("snapshot-", latest)))))
}

func TestChangesGoTogetherOnceAllAreQuiet(t *testing.T) {
	w := newWorld(t)
	w.lines.add("open", outbox.Readiness{Due: true, Open: true})
	w.lines.add("a", closed)
	must.Succeed(t, w.pass(600*time.Millisecond))
	w.lines.add("b", closed)
	must.Succeed(t, w.pass(600*time.Millisecond))
	w.holds("")
	must.Succeed(t, w.pass(400*time.Millisecond))
	w.holds("a b")
	if last := w.outbox.Status().LastCommit; last.Snapshot != 1 || last.Changes != 2 {
		t.Errorf("%+v", last)
	}
	w.endsWith("a b open")
}

func TestAGroupAndAHoldKeepChangesBack(t *testing.T) {
	w := newWorld(t)
	release := w.lines.queue.Hold(func(c outbox.Change) bool { return c.(*line).text == "held" })
	w.lines.add("held", closed)
	w.lines.add("writing", outbox.Readiness{Open: true, Writing: true, Group: "g"})
	w.lines.add("grouped", outbox.Readiness{Due: true, Group: "g"})
	w.lines.add("alone", closed)
	must.Succeed(t, w.pass(119*time.Second))
	w.holds("alone")
	must.Succeed(t, w.pass(time.Second))
	w.holds("alone grouped")
	release()
	must.Succeed(t, w.pass(0))
	w.holds("alone grouped held")
}

func TestRetriesBackOff(t *testing.T) {
	w := newWorld(t)
	w.faults.Set(storetest.On(storetest.Create, storetest.Fail(errInject)))
	w.lines.add("a", closed)
	for w.clock.sleepers.Load() == 0 { // from then on only the test polls
		runtime.Gosched()
	}
	var failedAt []int
	for second := 1; second <= 100; second++ {
		if w.pass(time.Second); w.outbox.Status().Pending[0].Failures > len(failedAt) { //nolint:errcheck // the status has it
			failedAt = append(failedAt, second)
		}
	}
	if want := []int{1, 2, 4, 8, 16, 32, 62, 92}; !slices.Equal(failedAt, want) {
		t.Errorf("it failed at the seconds %v, want %v", failedAt, want)
	}
	w.faults.Set(nil)
	must.Succeed(t, w.pass(30*time.Second))
	w.holds("a")
}

func TestAFailureStandsUntilACommitSucceeds(t *testing.T) {
	w := newWorld(t)
	w.faults.Set(storetest.On(storetest.Create, storetest.Fail(errInject)))
	w.lines.add("open", outbox.Readiness{Due: true, Open: true})
	if w.outbox.Sync(t.Context()) == nil {
		t.Fatal("the sync succeeds")
	}
	must.Succeed(t, w.pass(time.Minute))
	if reason := w.outbox.Status().Pending[0].Reason; !strings.Contains(reason, "injected") {
		t.Errorf("the reason is %q", reason)
	}
}

func TestEachKindIsCommittedOnceAfterACrashAtAnyStep(t *testing.T) {
	t.Parallel()
	for step := int64(1); ; step++ {
		w := newSerialWorld(t)
		w.lines.add("a", closed)
		w.others.add("b", closed)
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
		if w.outbox.Sync(t.Context()) == nil {
			if step < 10 {
				t.Fatalf("two commits have only %d steps", step)
			}
			return
		}
		w.crash()
		w.endsWith("a b")
	}
}

func TestAKindWithNoLoaderIsRefusedAndKept(t *testing.T) {
	w := newWorld(t)
	w.others.add("b", closed)
	w.outbox.Stop()
	w.open()
	if err := w.outbox.Recover(w.lines); err == nil || !strings.Contains(err.Error(), `"other/b": it is of an unknown kind`) {
		t.Errorf("got %v", err)
	}
	w.crash()
	w.endsWith("b")
}

func TestABatchIsKeptUntilItsSnapshotHasStood(t *testing.T) {
	w := newWorld(t)
	w.lines.add("a", closed)
	must.Succeed(t, w.pass(time.Second))
	must.Succeed(t, w.pass(50*time.Second))
	w.loseLastSnapshot()
	must.Succeed(t, w.pass(5*time.Second))
	must.Succeed(t, w.pass(time.Second))
	w.holds("a")
	for _, c := range []struct {
		by       time.Duration
		awaiting int
	}{{59 * time.Second, 1}, {time.Second, 0}} {
		must.Succeed(t, w.pass(c.by))
		if got := w.outbox.Status().AwaitingRecheck; got != c.awaiting {
			t.Errorf("%d commits await their recheck, want %d", got, c.awaiting)
		}
	}
}

func TestARejectedChangeHoldsUpNoOtherAndFailsOneSync(t *testing.T) {
	w := newWorld(t)
	w.lines.add("bad", closed)
	w.lines.add("good", closed)
	must.Succeed(t, w.pass(time.Second))
	w.holds("good")
	if err := w.outbox.Sync(t.Context()); err == nil || !strings.Contains(err.Error(), "db/t/line/bad: the line is bad") {
		t.Errorf("got %v", err)
	}
	w.endsWith("good")
	readme := must.Get(os.ReadFile(filepath.Join(w.outbox.Status().LostAndFound[0], "README")))
	if !strings.Contains(string(readme), "db/t/line/bad: the line is bad") {
		t.Errorf("the README says %s", readme)
	}
}

func TestANilOutboxHasNothingPending(t *testing.T) {
	var none *outbox.Outbox
	must.Succeed(t, errors.Join(none.Sync(t.Context()), none.SyncTable(t.Context(), tableID), none.Settle(t.Context()), none.Close(t.Context())))
	if changes, _ := none.Pending(); changes != 0 || none.Status().StagingSize != 0 {
		t.Errorf("%+v", none.Status())
	}
}
