package rowwrite_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/testkit/committest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/loadtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/write/rowwrite"
)

// Each second load is prepared before the one ahead of it is committed.
func TestRandomLoadsAgreeWithAModel(t *testing.T) {
	for seed, kind := range loadtest.Kinds {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			if kind.Hidden() {
				kind.Options = append(slices.Clip(kind.Options), "batch-scan-mode=compact") // which reads level 0
			}
			tb, model := tableOf(t, kind.Schema()), loadtest.NewModel(kind, uint64(seed))
			check := func(step int) {
				got := committest.Read(t, tb.Table)
				for _, row := range got {
					delete(row, plan.RowID)
				}
				harness.Same(t, fmt.Sprint("after load ", step), got, model.Rows())
			}
			for step := 0; step < 8; step += 2 {
				first := model.RandomLoad()
				model.Apply(first)
				second := model.RandomLoad()
				early := tb.prepare(tb.requestOf(second))
				tb.run(tb.requestOf(first))
				check(step)

				if err := tb.commit(early.Edit); errors.Is(err, rowwrite.ErrStale) && kind.Has("paimonfs.sole-writer") {
					tb.run(tb.requestOf(second))
				} else {
					must.Succeed(t, err)
				}
				model.Apply(second)
				check(step + 1)
			}
		})
	}
}
