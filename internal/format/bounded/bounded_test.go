package bounded_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"testing"

	"github.com/paimonfs/paimonfs/internal/base/budget"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/format/bounded"
	"github.com/paimonfs/paimonfs/internal/format/selection"
	"github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

const fieldBytes = 1 << 20

// store is files with the same rows, whose readers each hold fieldBytes a column once they read.
type store struct {
	fields []spec.Field
	rows   *column.Batch

	mu                          sync.Mutex // files decode side by side
	held, peak, decoded, opened int64
}

func newStore(rows int) *store {
	fields := columntest.EveryType()
	return &store{fields: fields, rows: columntest.Random(1, fields, rows)}
}

func (s *store) open(fields []spec.Field, sel selection.Selection) (selection.Reader, error) {
	s.opened++
	return &file{store: s, read: fields, rest: sel}, sel.CheckRows(int64(s.rows.Len))
}

type file struct {
	*store
	read           []spec.Field
	rest           selection.Selection
	position, mine int64
}

func (f *file) FieldMemory() []int64 { return slices.Repeat([]int64{fieldBytes}, len(f.read)) }
func (f *file) Position() int64      { return f.position }

func (f *file) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.held, f.mine = f.held-f.mine, 0
	return nil
}

// Next skips every other hundred rows if the selection lets it.
func (f *file) Next() (*column.Batch, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.mine == 0 {
		f.mine = fieldBytes * int64(len(f.read))
		f.held += f.mine
		f.peak = max(f.peak, f.held)
	}
	if f.position = f.rest.From; f.rest.MayMatch != nil && f.position/100%2 == 1 {
		f.position = f.position/100*100 + 100
	}
	if f.rest.From = min(f.position/100*100+100, f.rest.To, int64(f.rows.Len)); f.rest.From <= f.position {
		return nil, io.EOF
	}
	batch, positions := &column.Batch{Len: int(f.rest.From - f.position)}, column.Positions(f.fields)
	for _, field := range f.read {
		batch.Columns = append(batch.Columns, f.rows.Columns[positions[field.Name]].Slice(int(f.position), int(f.rest.From)))
	}
	f.decoded += int64(batch.Len * len(f.read))
	return batch, nil
}

// step checks a batch against the rows at its position, and returns its length, or 0 at the end.
func (s *store) step(t *testing.T, r selection.Reader, next *int64) int {
	t.Helper()
	batch, err := r.Next()
	if errors.Is(err, io.EOF) {
		return 0
	}
	must.Succeed(t, err)
	if r.Position() < *next {
		t.Fatalf("position %d comes after row %d", r.Position(), *next)
	}
	*next = r.Position() + int64(batch.Len)
	columntest.SameLines(t, columntest.Lines(batch), columntest.Lines(s.rows.Slice(int(r.Position()), int(*next))))
	return batch.Len
}

func TestAWideFileIsReadAFewColumnsAtATime(t *testing.T) {
	s, b := newStore(6000), budget.New(16<<20)
	for want, sel := range map[int]selection.Selection{
		6000: selection.All, 4096: {Rows: 6000, From: 1904, To: 6000}, 5000: {Rows: -1, From: 7, To: 5007, Limit: 3}, 0: {Rows: 6000, From: 9, To: 9},
	} {
		r := must.Get(bounded.Open(b.Start(t.Context(), false), s.open, s.fields, sel))
		got, next := 0, sel.From
		for n := -1; n != 0; got += n {
			n = s.step(t, r, &next)
		}
		if must.Succeed(t, r.Close()); got != want || next != sel.From+int64(want) {
			t.Errorf("%+v gave %d rows, up to %d", sel, got, next)
		}
	}
	if s.peak > 8<<20 || s.held != 0 || b.Stats().Used != 0 {
		t.Errorf("held %d bytes at most and %d at the end; the budget is at %+v", s.peak, s.held, b.Stats())
	}
}

func TestTheFirstRowsOfAWideFileCostLittle(t *testing.T) {
	s := newStore(6000)
	r := must.Get(bounded.Open(budget.New(16<<20).Start(t.Context(), true), s.open, s.fields, selection.Selection{Rows: -1, To: 6000, Limit: 10}))
	defer r.Close()
	if s.step(t, r, new(int64)); s.decoded != int64(10*len(s.fields)) {
		t.Errorf("decoded %d values", s.decoded)
	}
}

func TestAGroupOfFilesTakesTurns(t *testing.T) {
	const files, rows = 12, 2000
	for _, skips := range []bool{false, true} {
		s, b := newStore(rows), budget.New(200<<20)
		ctx, group := bounded.NewGroup(b.Start(t.Context(), false), files*100)
		sel, want := selection.Selection{Rows: rows, To: rows}, files*rows
		if skips {
			sel.MayMatch, want = func(func(int) (filter.Stats, bool)) bool { return true }, want/2
		}
		var readers []selection.Reader
		for range files {
			readers = append(readers, must.Get(bounded.Open(ctx, s.open, s.fields, sel)))
		}
		got, next := 0, make([]int64, files)
		for before := -1; got > before; {
			before = got
			for i, r := range readers {
				got += s.step(t, r, &next[i])
			}
		}
		for _, r := range readers {
			must.Succeed(t, r.Close())
		}
		must.Succeed(t, group.Close())
		if got != want || s.decoded != int64(want*len(s.fields)) || s.opened > 5*files {
			t.Errorf("got %d rows of %d, from %d values and %d openings", got, want, s.decoded, s.opened)
		}
		if s.peak > 175<<20 || s.held != 0 || b.Stats().Used != 0 {
			t.Errorf("held %d bytes at most and %d at the end; the budget is at %+v", s.peak, s.held, b.Stats())
		}
	}
}

func TestAFileOfAGroupDecodesAheadAndGivesTheSameRows(t *testing.T) {
	const rows = 3000
	for _, wanted := range []int{rows, 300} {
		s, b := newStore(rows), budget.New(1<<30)
		ctx, group := bounded.NewGroup(b.Start(t.Context(), false), 2)
		r, next := must.Get(bounded.Open(ctx, s.open, s.fields, selection.Selection{Rows: rows, To: rows})), int64(0)
		for got := 0; got < wanted; {
			got += s.step(t, r, &next)
		}
		if wanted == rows && s.step(t, r, &next) != 0 {
			t.Error("there are rows past the end")
		}
		must.Succeed(t, errors.Join(r.Close(), group.Close()))
		if ahead := s.decoded/int64(len(s.fields)) - next; next != int64(wanted) || ahead > 700 || s.held != 0 || b.Stats().Used != 0 {
			t.Errorf("at row %d it was %d ahead and held %d bytes; the budget is at %+v", next, ahead, s.held, b.Stats())
		}
	}
}

func TestAPanicWhileDecodingAheadIsAnError(t *testing.T) {
	s := newStore(500)
	s.rows.Len = 1000 // more than its columns have
	ctx, group := bounded.NewGroup(budget.New(1<<30).Start(t.Context(), false), 2)
	defer group.Close()
	r := must.Get(bounded.Open(ctx, s.open, s.fields, selection.All))
	defer r.Close()
	var err error
	for err == nil {
		_, err = r.Next()
	}
	if errors.Is(err, io.EOF) {
		t.Error("the rows ended early, and nothing said so")
	}
}

func TestAReadEndsWithItsContext(t *testing.T) {
	s := newStore(300)
	ctx, cancel := context.WithCancel(t.Context())
	r := must.Get(bounded.Open(ctx, s.open, s.fields, selection.All))
	defer r.Close()
	s.step(t, r, new(int64))
	cancel()
	if _, err := r.Next(); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
