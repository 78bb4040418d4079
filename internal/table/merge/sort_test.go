package merge_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/merge"
	"github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// Sequence numbers and sequence fields are drawn from few values, so ties are common.
func TestPassesDoNotChangeTheResultOfAnyEngine(t *testing.T) {
	for _, options := range []string{
		"", "sequence.field=s", "sequence.field=s sequence.field.sort-order=descending", "merge-engine=first-row ignore-delete=true",
		"merge-engine=partial-update partial-update.remove-record-on-delete=true", "merge-engine=partial-update @s.sequence-group=v",
		"merge-engine=aggregation @s.aggregate-function=sum @v.aggregate-function=listagg @v.ignore-retract=true",
	} {
		m := must.Get(merge.New(keyed("k INT; s INT; v STRING", options, "k"), []string{"k", "s", "v"}))
		for seed := range uint64(20) {
			random := rand.New(rand.NewPCG(seed, 0))
			var direct, passes []column.Reader
			for i := range 30 {
				b := appendRecord(newBatch(m), 0, i, i, 0, 0)
				for key := 1; key < 40; key += random.IntN(9) {
					appendRecord(b, key, []any{nil, 1, 2}[random.IntN(3)], random.Uint32(), random.IntN(3), random.IntN(4))
				}
				direct, passes = append(direct, &run{batches: []*column.Batch{b}}), append(passes, &run{batches: []*column.Batch{b}})
			}
			for len(passes) > 2 {
				from := random.IntN(len(passes) - 1)
				to := min(from+2+random.IntN(5), len(passes))
				passes = slices.Replace(passes, from, to, m.Sort(slices.Clone(passes[from:to])))
			}
			columntest.SameLines(t, must.Get(readAll(m.Read(passes))), must.Get(readAll(m.Read(direct))))
		}
	}
}

func TestBatchesOfLargeRowsAreSmall(t *testing.T) {
	m := must.Get(merge.New(keyed("k INT; v STRING", "", "k"), []string{"v"}))
	var runs []column.Reader
	for key := range 40 {
		runs = append(runs, &run{batches: []*column.Batch{appendRecord(newBatch(m), key, strings.Repeat("x", 1<<20), 0, 0)}})
	}
	for _, b := range must.Get(columntest.ReadAll(m.Read(runs))) {
		if b.Size() > 4<<20 {
			t.Fatalf("a batch has %d bytes", b.Size())
		}
	}
}
