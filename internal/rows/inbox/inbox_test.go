package inbox

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
	"github.com/paimonfs/paimonfs/internal/write/staging"
)

// world is the append table db.t, of one column n, and a state directory.
type world struct {
	t      *testing.T
	ctx    context.Context
	table  catalog.Table
	config outbox.Config
	outbox *outbox.Outbox
	insert *dir
}

// newWorld commits only on request, unless settle is short.
func newWorld(t *testing.T, settle time.Duration) *world {
	w := &world{t: t, ctx: t.Context()}
	w.table = must.Get(sample.Create(w.ctx, catalogtest.Local(t, t.TempDir()), catalog.Identifier{Database: "db", Object: "t"}, sample.Schema("n INT")))
	w.config = outbox.Config{
		Dir: t.TempDir(), Settle: settle, FullWait: time.Millisecond, OnError: func(string, error) {},
		Resolve: func(context.Context, catalog.Identifier, string) (catalog.Table, error) { return w.table, nil },
	}
	w.open()
	t.Cleanup(func() { w.outbox.Stop() })
	return w
}

func (w *world) open() {
	w.outbox = must.Get(outbox.Open(w.config))
	m := New(Config{Outbox: w.outbox, IsHeldBack: func(string) bool { return false }, Job: func(ctx context.Context) context.Context { return ctx }})
	must.Succeed(w.t, w.outbox.Recover(m.Loader()))
	w.insert = m.Dir(w.table, Insert).(*dir)
}

func (w *world) crash() {
	w.outbox.Stop()
	w.open()
}

func (w *world) rows() []string {
	w.table.Refresh()
	rows := must.Get(tabletest.TryLines(w.t, must.Get(plan.Latest(w.ctx, w.table, nil)), plan.Query{}))
	slices.Sort(rows)
	return rows
}

func (w *world) commits(want ...string) {
	w.t.Helper()
	must.Succeed(w.t, w.outbox.Settle(w.ctx))
	if slices.Sort(want); !slices.Equal(w.rows(), want) {
		w.t.Fatalf("the rows are\n%v, want\n%v", w.rows(), want)
	}
	if used, _ := w.outbox.Store().Usage(); used != 0 || len(w.outbox.Store().Records()) != 0 {
		w.t.Fatalf("%d bytes stay staged, for %v", used, w.outbox.Store().Records())
	}
}

// handle is an open file, with its offset.
type handle struct {
	*writer
	offset int64
}

// openFile does what the kernel does for > or >>.
func (w *world) openFile(name string, truncate bool) *handle {
	for {
		var out node.Writer
		found, err := w.insert.Lookup(w.ctx, name)
		if err == nil {
			out, err = found.(*file).OpenWrite(w.ctx, truncate)
		} else if errors.Is(err, refusal.ErrNotFound) {
			_, out, err = w.insert.Create(w.ctx, name)
		}
		if !errors.Is(err, errGone) {
			h := &handle{writer: must.Get(out, err).(*writer)}
			h.offset = h.file.Attr().Size
			return h
		}
	}
}

func (h *handle) write(text string) error {
	h.offset += int64(len(text))
	return h.WriteAt(context.Background(), []byte(text), h.offset-int64(len(text)))
}

func (h *handle) finish() error { return errors.Join(h.Flush(context.Background()), h.Close()) }

func line(n int) string { return fmt.Sprintf("{\"n\": %d}\n", n) }

func errnoOf(err error) syscall.Errno {
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return refused.Errno
	}
	return 0
}

// Commits run in the background meanwhile, so they meet each operation at each of their stages.
func TestRandomOperationsLoadEachAcceptedRowOnce(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r, w := rand.New(rand.NewPCG(seed, 1)), newWorld(t, time.Millisecond)
			var want []string
			for n := 0; n < 60; {
				name, viaRename := fmt.Sprint(r.IntN(2), ".jsonl"), r.IntN(5) == 0
				h := w.openFile(map[bool]string{false: name, true: ".part"}[viaRename], viaRename || r.IntN(3) == 0)
				var unsynced []string
				for range 1 + r.IntN(3) {
					n++
					text, cut := line(n), r.IntN(len(line(n)))
					must.Succeed(t, errors.Join(h.write(text[:cut]), h.Flush(w.ctx), h.write(text[cut:])))
					if unsynced = append(unsynced, fmt.Sprint(n)); r.IntN(4) == 0 && !viaRename {
						must.Succeed(t, h.Sync(w.ctx))
						if want, unsynced = append(want, unsynced...), nil; len(w.rows()) != len(want) {
							t.Fatalf("after an fsync the rows are %v, want %v", w.rows(), want)
						}
					}
				}
				switch r.IntN(10) {
				case 0:
					w.crash()
					continue
				case 1:
					must.Succeed(t, h.Discard())
					continue
				}
				must.Succeed(t, h.finish())
				if want = append(want, unsynced...); viaRename {
					must.Succeed(t, w.insert.Rename(w.ctx, ".part", w.insert, name, true))
				}
				switch r.IntN(10) {
				case 0:
					w.crash()
				case 1:
					_ = w.insert.Unlink(w.ctx, name) // it may have gone
				case 2:
					time.Sleep(time.Duration(r.IntN(5)) * time.Millisecond)
				}
			}
			w.commits(want...)
		})
	}
}

func TestManyWritersShareOneName(t *testing.T) {
	t.Parallel()
	w := newWorld(t, time.Millisecond)
	var writers sync.WaitGroup
	var want []string
	for n := range 40 {
		want = append(want, fmt.Sprint(n))
		writers.Go(func() {
			h := w.openFile("a.jsonl", true)
			h.offset = 0
			if err := errors.Join(h.write(line(n)), h.finish()); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	w.commits(want...)
}

func TestEmptyingAnOpenedFileStartsAnotherLoad(t *testing.T) {
	t.Parallel()
	w := newWorld(t, time.Hour)
	first := w.openFile("a.jsonl", true)
	must.Succeed(t, errors.Join(first.write(line(9)+line(8)), first.Truncate(w.ctx, 0), first.WriteAt(w.ctx, []byte(line(1)), 0), first.finish()))
	second := w.openFile("a.jsonl", false)
	if err := second.WriteAt(w.ctx, []byte(line(7)), 0); errnoOf(err) != syscall.EPERM {
		t.Errorf("a write in place gave %v", err)
	}
	must.Succeed(t, errors.Join(second.Truncate(w.ctx, 0), second.WriteAt(w.ctx, []byte(line(2)), 0), second.finish()))
	w.commits("1", "2")
}

func TestAFailedWriteLeavesTheFileAsItWasClosed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, time.Hour)
	w.config.Size = 1 << 20
	w.crash()
	h := w.openFile("a.jsonl", true)
	must.Succeed(t, errors.Join(h.write(line(1)), h.finish()))
	h = w.openFile("a.jsonl", false)
	must.Succeed(t, errors.Join(h.write(line(2)), h.Flush(w.ctx)))
	if err := h.write(strings.Repeat(line(3), 1<<18)); errnoOf(err) != syscall.ENOSPC || errnoOf(h.finish()) != syscall.ENOSPC {
		t.Errorf("a write beyond staging gave %v", err)
	}
	h = w.openFile("a.jsonl", false)
	must.Succeed(t, errors.Join(h.write(line(4)), h.finish()))
	w.commits("1", "4")
}

func TestALargeFileIsParsedOnceUnlessTheTableIsAltered(t *testing.T) {
	t.Parallel()
	w := newWorld(t, time.Hour)
	rows := smallFile
	for _, name := range []string{"a.csv", "b.csv"} {
		h := w.openFile(name, true)
		must.Succeed(t, errors.Join(h.write("n\n"+strings.Repeat("1\n", rows)), h.finish()))
	}
	box := must.Get(w.insert.writable(w.ctx))
	resume := must.Get(box.queue.Pause(w.ctx))
	b := box.Freeze(w.ctx, func() []outbox.Change { return slices.Collect(box.Changes()) }).(*batch)
	if b.Name != "a.csv" || b.parsed == nil {
		t.Errorf("the first batch is %+v", b)
	}
	box.locked(func() { b.End(&outbox.Frame{}) })
	b.data.Release()
	resume()

	must.Succeed(t, w.table.(catalog.Alterer).Alter(w.ctx, catalog.SchemaChange{AddColumns: sample.Schema("m INT").Fields}))
	must.Succeed(t, w.outbox.Settle(w.ctx))
	if got := len(w.rows()); got != 2*rows || len(box.m.keptSlots) != 0 {
		t.Errorf("%d rows are loaded, and %d parses kept", got, len(box.m.keptSlots))
	}
}

// The records are as format 2 has them, which every release must commit.
func TestReadsTheRecordsOfFormatTwo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, time.Hour)
	target := fmt.Sprintf(`"target": {"table": {"database": "db", "object": "t"}, "identity": %q, "field": 0}`, must.Get(w.table.Identity(w.ctx)))
	for id, record := range []struct{ members, content string }{
		{`"folder": "insert", "words": "noheader", "name": "a.csv", "nameless": true, "closed": {"size": 2, "order": 7}, "unclosed": true`, "1\n9\n"},
		{`"folder": "insert", "name": "a.csv", "closed": {"size": 6, "order": 8}, "committed": {"size": 4, "rows": 1}, "lost_after": 0`, "n\n9\n2\n"},
		{`"folder": "rejected", "name": "b.csv", "closed": {"size": 4, "order": 6}`, "n\n3\n"},
		{`"folder": "rejected", "name": "b.csv.error", "note": "why"`, ""},
	} {
		stored := staging.Record{Key: fmt.Sprintf("load/%020d", id+1), Value: fmt.Appendf(nil, `{%s, "load": %d, %s}`, target, id+1, record.members)}
		if record.content != "" {
			data := must.Get(w.outbox.Store().NewData(w.ctx))
			must.Succeed(t, errors.Join(data.WriteAt(w.ctx, []byte(record.content), 0), data.Seal()))
			stored.Data = append(stored.Data, data)
		}
		w.outbox.Store().Apply([]staging.Record{stored}, nil)
	}
	w.crash()
	rejected := w.insert.m.Dir(w.table, Rejected).(*dir)
	if note := must.Get(rejected.Lookup(w.ctx, "b.csv.error")); note.Attr().Size != 3 {
		t.Errorf("the note is %+v", note.Attr())
	}
	must.Succeed(t, rejected.Rename(w.ctx, "b.csv", w.insert, "b.csv", true))
	w.commits("1", "2", "3")
}
