package rowwrite_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/base/budget"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
	"github.com/paimonfs/paimonfs/internal/write/rowwrite"
)

const wideColumns = "p INT NOT NULL; k BIGINT NOT NULL; v STRING"

var layouts = map[string][]string{
	"append":  {"partition=p"},
	"fixed":   {"partition=p", "primary-key=p,k", "bucket=1"},
	"dynamic": {"partition=p", "primary-key=p,k", "paimonfs.sole-writer=true"},
}

// wideRows are 1,000 rows of 1 KB in each batch, with distinct keys in no order.
func (tb *table) wideRows(batches, partitions int, before func(batch int)) column.Reader {
	text := strings.Repeat("x", 1000)
	return &generated{batches: batches, batch: func(b int) *column.Batch {
		before(b)
		rows := tabletest.BatchOf(tb.Schema.Fields, nil)
		for ; rows.Len < 1000; rows.Len++ {
			i := b*1000 + rows.Len
			rows.Columns[0].AppendInt(int64(i % partitions))
			rows.Columns[1].AppendInt(int64(i) * 7919 % 1_000_003)
			rows.Columns[2].AppendString(text)
		}
		return rows
	}}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestRowsForManyPartitionsStayWithinTheBudget(t *testing.T) {
	const limit, batches, partitions = 32 << 20, 80, 1000
	for name, options := range layouts {
		t.Run(name, func(t *testing.T) {
			tb, memory := newTable(t, wideColumns, options...), budget.New(limit)
			tb.ctx = memory.Start(tb.ctx, false)
			made, open := tb.countScratch()
			start, grown := liveHeap(), int64(0)
			prepared := tb.prepare(tb.whole(insert, tb.wideRows(batches, partitions, func(batch int) {
				if batch%20 == 19 {
					grown = max(grown, liveHeap()-start)
				}
			})))
			if stats := memory.Stats(); grown > limit || stats.Peak > limit || stats.Used != 0 || made.Load() < 2 || open.Load() != 1 {
				t.Errorf("the heap grew by %d, the budget is %+v, and %d of %d scratch files are open", grown, stats, open.Load(), made.Load())
			}
			edit := must.Get(prepared.Edit(tb.ctx, tb.view()))
			if len(edit.Added) != partitions {
				t.Errorf("there are %d files, want one for each partition", len(edit.Added))
			}
			for _, file := range edit.Added {
				if file.Entry.File.RowCount != batches {
					t.Fatalf("a file has %d rows, want %d", file.Entry.File.RowCount, batches)
				}
			}
		})
	}
}

func TestRowsThatWentToDiskAreTheSame(t *testing.T) {
	for name, options := range layouts {
		t.Run(name, func(t *testing.T) {
			tb := newTable(t, "p INT NOT NULL; k BIGINT NOT NULL; v INT", options...)
			tb.ctx = budget.New(1<<20).Start(tb.ctx, false)
			made, _ := tb.countScratch()
			latest := map[string]string{}
			for load := range 2 {
				var lines []string
				for i := range 20_000 {
					key := fmt.Sprint(i%3, ",", i*7919%(5000+load*2000))
					line := fmt.Sprint(key, ",", load*20_000+i)
					if lines = append(lines, line); name == "append" {
						key = line
					}
					latest[key] = line
				}
				tb.run(tb.whole(insert, inBatches(tabletest.BatchOf(tb.Schema.Fields, lines), 500)))
			}
			if tb.expect(slices.Collect(maps.Values(latest))...); made.Load() < 4 {
				t.Errorf("only %d scratch files were made", made.Load())
			}
		})
	}
}

func TestAFailedPrepareKeepsNothing(t *testing.T) {
	for name, options := range layouts {
		t.Run(name, func(t *testing.T) {
			tb, memory := newTable(t, wideColumns, options...), budget.New(4<<20)
			tb.ctx = memory.Start(tb.ctx, false)
			_, open := tb.countScratch()
			ctx, cancel := context.WithCancel(tb.ctx)
			defer cancel()
			cut := fmt.Errorf("cut short: %w", io.EOF)
			for _, want := range []error{cut, context.Canceled} {
				read := 0
				rows := column.Map(tb.wideRows(20, 3, func(batch int) { read = batch }), func(batch *column.Batch) (*column.Batch, error) {
					if read == 10 && errors.Is(want, cut) {
						return nil, cut
					} else if read == 10 {
						cancel()
					}
					return batch, nil
				})
				_, err := rowwrite.Prepare(ctx, tb.view(), tb.whole(insert, rows))
				if !errors.Is(err, want) || memory.Stats().Used != 0 || open.Load() != 0 {
					t.Errorf("got %v, with %d bytes and %d files held; want %v", err, memory.Stats().Used, open.Load(), want)
				}
			}
		})
	}
}
