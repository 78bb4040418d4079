package read_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/base/budget"
	"github.com/paimonfs/paimonfs/internal/base/scratch"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
	"github.com/paimonfs/paimonfs/spec"
)

func TestManyRunsMergeWithinTheBudget(t *testing.T) {
	const files, keys = 150, 60
	tb := tabletest.New(t, "k INT NOT NULL; v STRING; pad STRING", "key=k", "bucket=1", "merge-engine=aggregation", "fields.v.aggregate-function=listagg")
	random, pad, lists := rand.New(rand.NewPCG(1, 0)), strings.Repeat("x", 500), make([][]string, keys)
	var entries []*manifest.Entry
	for file := range files {
		var rows []string
		for key := range keys {
			if key%(keys-1) == 0 || random.IntN(2) == 0 {
				rows, lists[key] = append(rows, fmt.Sprintf("%d,%d,%s,%d,0", key, file, pad, file)), append(lists[key], fmt.Sprint(file))
			}
		}
		entries = append(entries, tb.File(rows...))
	}
	random.Shuffle(files, func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
	tb.Commit(entries...)
	var want []string
	for key, list := range lists {
		want = append(want, fmt.Sprintf("%d,%s,%s", key, strings.Join(list, ","), pad))
	}
	// The limits leave room for: all files; a batch of each; two passes; many passes.
	for limit, tempFiles := range map[int64]int{1 << 30: 0, 8 << 20: 1, 2 << 20: 2, 256 << 10: 2} {
		b, made := budget.New(limit), 0
		ctx := scratch.WithDisk(b.Start(t.Context(), false), func() (scratch.File, error) { made++; return scratch.Create(t.Context()) })
		var got []string
		for _, split := range must.Get(read.Rows(ctx, tb.View(), plan.Query{})).Splits {
			got = append(got, tabletest.Lines(must.Get(tabletest.Drain(must.Get(split(ctx)))))...)
		}
		columntest.SameLines(t, got, want)
		if s := b.Stats(); made != tempFiles || s.Used != 0 || s.Peak > max(limit*3/2, 4<<20) {
			t.Errorf("made %d temporary files, and the budget is at %+v", made, s)
		}
	}
}

func TestTooManyColumnsAreRefused(t *testing.T) {
	columns := make([]string, 32769)
	for i := range columns {
		columns[i] = fmt.Sprintf("c%d INT", i)
	}
	tb := tabletest.New(t, strings.Join(columns, "; "))
	tb.Fails(plan.Query{}, syscall.ENOTSUP, "32769 columns")
	tb.Expect(plan.Query{Columns: []string{"c7"}})
}

func TestAddedColumnsDoNotMakeBatchesLarge(t *testing.T) {
	tb := tabletest.New(t, "id INT")
	var rows []string
	for id := range 3000 {
		rows = append(rows, fmt.Sprint(id))
	}
	file := tb.File(rows...)
	tb.Alter(func(s *spec.Schema) {
		for c := range 600 {
			tabletest.AddColumn(s, fmt.Sprintf("c%d BIGINT", c))
		}
	})
	tb.DeleteRows(file, 2000)
	tb.Alter(func(s *spec.Schema) { s.Options["deletion-vectors.enabled"] = "true" })
	tb.Commit(file)
	var ids []string
	for _, batch := range must.Get(tabletest.ReadAll(t, must.Get(read.Rows(t.Context(), tb.View(), plan.Query{})))) {
		if batch.Size() > 5<<20 {
			t.Fatalf("a batch has %d bytes", batch.Size())
		}
		ids = append(ids, tabletest.Lines([]*column.Batch{{Len: batch.Len, Columns: batch.Columns[:1]}})...)
	}
	columntest.SameLines(t, ids, slices.Delete(rows, 2000, 2001))
}
