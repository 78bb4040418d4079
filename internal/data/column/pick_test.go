package column_test

import (
	"math/rand/v2"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
)

func TestAppendPicksIsAppendFromForEach(t *testing.T) {
	const rows = 30
	fields, r := ct.EveryType(), rand.New(rand.NewPCG(1, 1))
	for seed := range uint64(20) {
		var batches []*column.Batch
		for i := range 1 + seed {
			batches = append(batches, ct.Random(seed*100+i, fields, rows+5).Slice(3, rows+3))
		}
		for c, f := range fields {
			var from []*column.Vector
			for _, b := range batches {
				from = append(from, b.Columns[c])
			}
			got, want := column.New(f.Type, 0), column.New(f.Type, 0)
			for round := range 6 {
				picks := make([]column.Pick, round*round)
				for i := range picks {
					picks[i] = column.Pick{Batch: r.Int32N(int32(len(from))), Row: r.Int32N(rows)}
					want.AppendFrom(from[picks[i].Batch], int(picks[i].Row))
				}
				got.AppendPicks(from, picks)
			}
			lines := func(v *column.Vector) []string {
				return ct.Lines(&column.Batch{Len: v.Len, Columns: []*column.Vector{v}})
			}
			ct.SameLines(t, lines(got), lines(want))
		}
	}
}
