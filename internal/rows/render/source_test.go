package render

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/budget"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/testkit/columntest"
)

// reservingReader holds memory as the reader of a file does.
type reservingReader struct {
	column.Reader
	release func()
}

func (r reservingReader) Close() error { r.release(); return nil }

func TestRendersShareABudgetAndGiveItAllBack(t *testing.T) {
	const limit, splitBytes, splits, valueBytes = 16 << 20, 7 << 20, 6, 2 << 20
	fields := columntest.Fields("v STRING")
	batch := columntest.Batch(t, fields, []string{"a"}, []string{strings.Repeat("x", valueBytes)}, []string{"b"})
	rows := &column.Rows{Fields: fields}
	for range splits {
		rows.Splits = append(rows.Splits, func(ctx context.Context) (column.Reader, error) {
			release, err := budget.Reserve(ctx, splitBytes)
			r, _ := columntest.Split(batch, batch)(ctx)
			return reservingReader{r, release}, err
		})
	}
	b := budget.New(limit)
	var renders sync.WaitGroup
	for i := range 8 {
		renders.Go(func() {
			// Every other render fails part-way.
			var want error
			stopAt, seen := -1, 0
			if i%2 == 1 {
				want, stopAt = io.ErrShortWrite, i
			}
			text := func(dst []byte, b *column.Batch) ([]byte, error) { return append(dst, b.Columns[0].Bytes(0)...), nil }
			err := (&source{rows: rows}).each(b.Start(t.Context(), false), text, func(c *chunk) error {
				if seen += c.rows; seen == stopAt {
					return want
				}
				return nil
			})
			if !errors.Is(err, want) || want == nil && seen != splits*2*batch.Len {
				t.Errorf("render %d gave %d rows and %v", i, seen, err)
			}
		})
	}
	renders.Wait()
	if s := b.Stats(); s.Used != 0 || s.Waiting != 0 || s.Peak > 2*limit {
		t.Errorf("the budget is at %+v", s)
	}
}

func TestAHeadOpensManySmallSplitsAtOnceAndNoneTooMany(t *testing.T) {
	const limit, each = 200, 3
	fields := columntest.Fields("v STRING")
	var opened atomic.Int64
	overlap := make(chan struct{})
	rows := &column.Rows{Fields: fields}
	var want strings.Builder
	for i := range 2 * limit {
		batch := columntest.Batch(t, fields, slices.Repeat([][]string{{strconv.Itoa(i)}}, each)...)
		want.WriteString(strings.Repeat(fmt.Sprintln(i), min(max(limit-i*each, 0), each)))
		rows.Splits = append(rows.Splits, func(ctx context.Context) (column.Reader, error) {
			switch opened.Add(1); i {
			case 30: // it ends only if a later one is open beside it
				select {
				case <-overlap:
				case <-time.After(time.Minute):
					return nil, errors.New("the splits are read in turn")
				}
			case 40:
				close(overlap)
			}
			return columntest.Split(batch)(ctx)
		})
	}
	text := func(dst []byte, b *column.Batch) ([]byte, error) {
		for i := range b.Len {
			dst = append(append(dst, b.Columns[0].Bytes(i)...), '\n')
		}
		return dst, nil
	}
	var got strings.Builder
	err := (&source{rows: rows, limit: limit}).each(t.Context(), text, func(c *chunk) error {
		got.Write(*c.text)
		return nil
	})
	if err != nil || got.String() != want.String() || opened.Load() != limit/each+1 {
		t.Errorf("%d splits gave %v and\n%s", opened.Load(), err, &got)
	}
}
