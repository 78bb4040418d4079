package tree

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/rows/render"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// process is a Caller: its id, then those of its ancestors.
type process []int

func (p process) Process() int     { return p[0] }
func (p process) Ancestors() []int { return append([]int{}, p[1:]...) }

var pinnedName = pinKey{catalog.Identifier{Database: "db", Object: "t"}, "db/t/data.csv"}

// lookUp returns the snapshot that a process gets while the table is at latest.
func lookUp(pins *pinTable, process int, latest string) string {
	key := leaseKey{pinnedName, process}
	p, commits := pins.find(key)
	if p == nil {
		p = pins.offer(key, commits, render.Job{Key: latest}, newBytesFile(nil, time.Time{}))
	}
	return p.job.Key
}

func TestOurOwnCommitKeepsOnlyThoseBetweenStatAndOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const reader, copier, poller, shell, syncer, newcomer = 1, 2, 3, 4, 5, 6
		pins := newPinTable(time.Second)
		want := func(what string, process int, snapshot string) {
			t.Helper()
			if got := lookUp(pins, process, "new"); got != snapshot {
				t.Errorf("%s gets the %s snapshot", what, got)
			}
		}
		for id := reader; id <= syncer; id++ {
			lookUp(pins, id, "old")
		}
		pins.opened(WithCaller(t.Context(), process{reader}), pinnedName)
		pins.release(catalog.Identifier{Database: "db", Object: "other"})
		want("after a commit to another table, a newcomer", newcomer+1, "old")

		start := time.Now() // the clock of synctest moves only while all sleep
		pins.release(pinnedName.table)
		pins.synced(process{syncer, shell})
		if slept := time.Since(start); slept != 0 {
			t.Errorf("the commit slept for %v", slept)
		}
		want("a process that has opened the file", reader, "new")
		want("a newcomer", newcomer, "new")
		want("the process that synced", syncer, "new")
		want("its parent", shell, "new")
		want("a process between stat and open", copier, "old")
		pins.opened(WithCaller(t.Context(), process{copier}), pinnedName)
		want("that process after its open", copier, "new")

		time.Sleep(statToOpen - time.Millisecond)
		want("a poller within its lease", poller, "old")
		time.Sleep(time.Millisecond)
		want("a poller after its lease", poller, "new")
	})
}

func TestAPlanFromBeforeOurCommitPinsNothing(t *testing.T) {
	pins := newPinTable(time.Second)
	key := leaseKey{pinnedName, 1}
	_, commits := pins.find(key)
	pins.release(pinnedName.table)
	pins.offer(key, commits, render.Job{Key: "old"}, slowRender{})
	if got := lookUp(pins, 2, "new"); got != "new" {
		t.Errorf("another process gets the %s snapshot", got)
	}
}

// slowRender takes a minute.
type slowRender struct{ readOnly }

func (slowRender) Wait(context.Context) (node.File, error) {
	time.Sleep(time.Minute)
	return newBytesFile(nil, time.Time{}), nil
}

func TestALeaseStartsWhenTheRenderEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pins := newPinTable(time.Second)
		p := pins.offer(leaseKey{pinnedName, 1}, 0, render.Job{Key: "old"}, slowRender{})
		time.AfterFunc(time.Second, func() { pins.release(pinnedName.table) })
		if _, err := pins.wait(WithCaller(t.Context(), process{1}), p, slowRender{}); err != nil {
			t.Fatal(err)
		}
		if waiter, other := lookUp(pins, 1, "new"), lookUp(pins, 2, "new"); waiter != "old" || other != "new" {
			t.Errorf("the waiter gets the %s snapshot, and another process the %s", waiter, other)
		}
	})
}

func TestALateWaiterDoesNotPinTheNameAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pins := newPinTable(time.Second)
		p := pins.offer(leaseKey{pinKey: pinnedName}, 0, render.Job{Key: "old"}, slowRender{})
		time.Sleep(time.Hour)
		if _, err := pins.wait(t.Context(), p, slowRender{}); err != nil {
			t.Fatal(err)
		}
		if got := lookUp(pins, 1, "new"); got != "new" {
			t.Errorf("the name has the %s snapshot", got)
		}
	})
}

func TestANameStaysOnItsRenderUntilThePinExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		warehouse, ctx := t.TempDir(), t.Context()
		writer := catalogtest.Local(t, warehouse)
		schema := sample.Schema("id INT")
		table := must.Get(sample.Create(ctx, writer, pinnedName.table, schema))
		commit := func(id string) {
			must.Succeed(t, sample.Append(ctx, table, must.Get(sample.Batch(schema.Fields, []string{id}))))
		}
		x := openTree(t, warehouse, Config{})
		want := func(when, rows string) {
			t.Helper()
			if got := x.read(pinnedName.path); got != rows {
				t.Errorf("%s the rows are %q, want %q", when, got, rows)
			}
		}

		commit("1")
		pending := x.node(pinnedName.path).(node.Deferred)
		commit("2")
		time.Sleep(minPin - time.Millisecond)
		want("before the render", "id\n1\n")
		_, err := pending.Wait(ctx)
		must.Succeed(t, err)
		time.Sleep(x.pins.hold - time.Millisecond)
		want("at the end of the pin", "id\n1\n")
		time.Sleep(time.Millisecond)
		want("after the pin", "id\n1\n2\n")
	})
}
