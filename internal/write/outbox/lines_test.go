package outbox_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
	"github.com/paimonfs/paimonfs/internal/write/staging"
)

// lines is a whole kind of write, and the least that one can be: each change is a
// row to append to a table of one STRING column. It rejects the row "bad".
type lines struct {
	outbox *outbox.Outbox
	kind   outbox.Kind
	target outbox.Target
	queue  *outbox.Queue

	mu      sync.Mutex
	staged  map[string]*line
	unsaved []string
}

func newLines(o *outbox.Outbox, name string, target outbox.Target) *lines {
	l := &lines{outbox: o, kind: outbox.Kind{ChangePrefix: name + "/", BatchPrefix: name + "-batch/"}, target: target, staged: map[string]*line{}}
	l.queue = o.NewQueue(l.kind, target, "db/t/"+name, l, &l.mu)
	return l
}

type line struct {
	source *lines
	text   string
	state  outbox.Readiness
	timing outbox.Timing
}

var errBadLine = errors.New("the line is bad")

// add stages a line, and returns it.
func (l *lines) add(text string, state outbox.Readiness) *line {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.queue.Save()
	return l.put(text, state)
}

func (l *lines) put(text string, state outbox.Readiness) *line {
	l.staged[text] = &line{l, text, state, outbox.Timing{Changed: l.outbox.Now()}}
	l.unsaved = append(l.unsaved, text)
	return l.staged[text]
}

func (l *lines) drop(text string) {
	delete(l.staged, text)
	l.unsaved = append(l.unsaved, text)
}

func (c *line) Readiness() outbox.Readiness { return c.state }
func (c *line) Timing() *outbox.Timing      { return &c.timing }

func (c *line) Loss(cause error) outbox.Loss {
	return outbox.Loss{Path: c.text, Reason: cause.Error(), Forget: func(error) { c.source.drop(c.text) }}
}

func (l *lines) Changes() iter.Seq[outbox.Change] {
	return func(yield func(outbox.Change) bool) {
		for c := range maps.Values(l.staged) {
			if !yield(c) {
				return
			}
		}
	}
}

func (l *lines) Backlog() outbox.Backlog { return outbox.Backlog{Changes: len(l.staged)} }

func (l *lines) Flush(frame *outbox.Frame) {
	for _, text := range l.unsaved {
		if l.staged[text] == nil {
			frame.Delete(l.kind.ChangePrefix + text)
		} else {
			frame.Put(staging.Record{Key: l.kind.ChangePrefix + text, Value: outbox.JSON(text)})
		}
	}
	l.unsaved = nil
}

func (l *lines) Freeze(_ context.Context, wanted func() []outbox.Change) outbox.Batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	b := &lineBatch{source: l}
	for _, c := range wanted() {
		b.Lines = append(b.Lines, c.(*line).text)
	}
	slices.Sort(b.Lines)
	if b.Lines = slices.Compact(b.Lines); b.Lines == nil {
		return nil
	}
	return b
}

func (*lines) Verify(context.Context, catalog.Table) ([]outbox.Loss, error) { return nil, nil }

func (l *lines) Kind() outbox.Kind     { return l.kind }
func (*lines) Finish() (uint64, error) { return 0, nil }

func (l *lines) LoadChange(record staging.Record) (*outbox.Queue, error) {
	var text string
	err := json.Unmarshal(record.Value, &text)
	l.put(text, outbox.Readiness{Due: true})
	return l.queue, err
}

func (l *lines) LoadBatch(record staging.Record, _ outbox.BatchInfo) (*outbox.Queue, outbox.Batch, error) {
	b := &lineBatch{source: l}
	return l.queue, b, json.Unmarshal(record.Value, b)
}

type lineBatch struct {
	source *lines
	Lines  []string `json:"lines"`
}

func (b *lineBatch) Edit(_ context.Context, view *plan.View) (*commit.Edit, error) {
	if slices.Contains(b.Lines, "bad") {
		return nil, &outbox.Rejection{Cause: errBadLine}
	}
	file := &commit.DataFile{}
	file.Entry.Partition, file.Entry.TotalBuckets = must.Get(view.Layout.Row(nil)), -1
	file.Place = must.Get(datafile.DataPlace(view, file.Entry.Partition, 0, datafile.ParquetSuffix))
	file.Write = func(_ context.Context, out io.Writer) error {
		w, err := datafile.NewWriter(out, view.Schema, view.Schema.Fields)
		if err == nil {
			err = w.Write(must.Get(sample.Batch(view.Schema.Fields, slices.Collect(slices.Chunk(b.Lines, 1))...)))
		}
		if err == nil {
			file.Entry.File, err = w.Close()
		}
		return err
	}
	return &commit.Edit{Kind: commit.Append, Added: []*commit.DataFile{file}}, nil
}

func (*lineBatch) Sending(*commit.Receipt)           {}
func (*lineBatch) Missed()                           {}
func (*lineBatch) End(*outbox.Frame) outbox.Filter   { return nil }
func (b *lineBatch) Content() (any, []*staging.Data) { return b, nil }

func (b *lineBatch) Committed(context.Context, catalog.Table, *commit.Receipt) (func() int, error) {
	return func() int {
		for _, text := range b.Lines {
			b.source.drop(text)
		}
		return len(b.Lines)
	}, nil
}

func (b *lineBatch) Restore([]outbox.Batch) {
	for _, text := range b.Lines {
		b.source.put(text, outbox.Readiness{Due: true})
	}
}

func (b *lineBatch) Losses(cause error) (losses []outbox.Loss) {
	for _, text := range b.Lines {
		if text == "bad" || !errors.Is(cause, errBadLine) {
			losses = append(losses, b.source.staged[text].Loss(cause))
		}
	}
	return losses
}
