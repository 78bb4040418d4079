package inbox

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// wideRow is a line of a quarter of earlySize.
func wideRow(n int) string { return fmt.Sprint(n, strings.Repeat(" ", earlySize/4-2), "\n") }

// startLarge opens a file and writes the rows 1 to 5, of which an early parse reads some.
func (w *world) startLarge() (_ *handle, text string) {
	h, text := w.openFile("a.csv", true), "n\n"
	must.Succeed(w.t, h.write(text))
	for n := 1; n <= 5; n++ {
		must.Succeed(w.t, h.write(wideRow(n)))
		text += wideRow(n)
	}
	return h, text
}

func TestAnEarlyParseGivesTheRowsAndHashOfTheWholeFile(t *testing.T) {
	t.Parallel()
	w := newWorld(t, time.Hour)
	h, text := w.startLarge()
	must.Succeed(t, h.write("6"))
	l, size := h.current(), int64(len(text)+1)
	must.Succeed(t, l.data.Seal())
	l.data.EndTail(size)
	p := l.early.take(w.ctx, must.Get(plan.Latest(w.ctx, w.table, nil)), l.jobOf(l.place, &version{Size: size, data: l.data}))
	defer p.close()
	if p == nil || p.rows.Rows() != 6 || p.Size != size || p.sha256 != fmt.Sprintf("%x", sha256.Sum256([]byte(text+"6"))) {
		t.Fatalf("the parse is %+v", p)
	}
}

func TestWhatHappensDuringAnEarlyParseIsNotMissed(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*world, *handle) error
		want      string
	}{
		"nothing": {func(*world, *handle) error { return nil }, "1 2 3 4 5"},
		"a row is changed": {func(w *world, h *handle) error {
			return h.WriteAt(w.ctx, []byte("7"), int64(len("n\n")))
		}, "7 2 3 4 5"},
		"it is cut": {func(w *world, h *handle) error {
			return h.Truncate(w.ctx, int64(len("n\n"+wideRow(1))))
		}, "1"},
		"it is closed and continued": {func(w *world, h *handle) error {
			return errors.Join(h.Flush(w.ctx), h.write("6\n"))
		}, "1 2 3 4 5 6"},
		"it is synced and continued": {func(w *world, h *handle) error {
			return errors.Join(h.Sync(w.ctx), h.write("6\n"))
		}, "1 2 3 4 5 6"},
		"it is renamed": {func(w *world, _ *handle) error {
			return w.insert.Rename(w.ctx, "a.csv", w.insert, "b.tsv", false)
		}, "1 2 3 4 5"},
		"the writer pauses": {func(_ *world, h *handle) error {
			<-h.current().early.result
			return h.write("6\n")
		}, "1 2 3 4 5 6"},
		"a column is added": {func(w *world, _ *handle) error {
			return w.table.(catalog.Alterer).Alter(w.ctx, catalog.SchemaChange{AddColumns: sample.Schema("m INT").Fields})
		}, "1,- 2,- 3,- 4,- 5,-"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, time.Hour)
			h, _ := w.startLarge()
			time.Sleep(50 * time.Millisecond) // the result is the same however far it has got
			must.Succeed(t, errors.Join(c.meanwhile(w, h), h.finish()))
			w.commits(strings.Fields(c.want)...)
		})
	}
}

func TestAFaultThatAnEarlyParseMeetsIsToldWithItsLine(t *testing.T) {
	t.Parallel()
	w := newWorld(t, time.Hour)
	h, _ := w.startLarge()
	must.Succeed(t, h.write("x\n7\n"))
	if err := h.finish(); err == nil || !strings.Contains(err.Error(), "line 7") || len(w.rows()) > 0 {
		t.Fatalf("the close gives %v, and the table has %v", err, w.rows())
	}
}
