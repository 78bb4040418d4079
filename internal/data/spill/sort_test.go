package spill_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/base/budget"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/spill"
	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func TestSorterIsStableInMemoryAndOnDisk(t *testing.T) {
	const rows = 6000
	random := rand.New(rand.NewPCG(1, 2))
	all := &column.Batch{Len: rows}
	for _, f := range ct.Fields("n BIGINT", "s STRING", "sparse INT", "f DOUBLE", "at BIGINT") {
		all.Columns = append(all.Columns, column.New(f.Type, rows))
	}
	prefixes := []string{"", "\x00", "abcdefg", "abcdefg\x00", "abcdefgh", "\xff", strings.Repeat("long", 80)}
	for i := range rows {
		all.Columns[0].AppendInt(int64(random.IntN(5)-2) << (20 * random.IntN(3)))
		all.Columns[1].AppendString(prefixes[random.IntN(len(prefixes))] + "\x00a1"[:random.IntN(4)])
		if n := random.IntN(4); n == 0 {
			all.Columns[2].AppendNull()
		} else {
			all.Columns[2].AppendInt(int64(n))
		}
		all.Columns[3].AppendFloat(float64(random.IntN(9) - 4))
		all.Columns[4].AppendInt(int64(i))
	}
	for _, keys := range [][]spill.Key{{{Column: 0}, {Column: 1}}, {{Column: 1}, {Column: 0}}, {{Column: 2, Descending: true}, {Column: 3}}, {{Column: 0}, {Column: 2}}} {
		order := make([]int, rows)
		for i := range order {
			order[i] = i
		}
		slices.SortStableFunc(order, func(i, j int) int {
			for _, key := range keys {
				v := all.Columns[key.Column]
				if n := column.Compare(v, i, v, j); n != 0 && key.Descending && !v.IsNull(i) && !v.IsNull(j) {
					return -n
				} else if n != 0 {
					return n
				}
			}
			return 0
		})
		for _, limit := range []int64{1 << 30, 64 << 10} {
			t.Run(fmt.Sprint(keys, limit), func(t *testing.T) {
				memory := budget.New(1 << 30)
				sorter := spill.NewSorter(memory.Start(t.Context(), false), limit, keys...)
				for from := 0; from < rows; from += 100 {
					must.Succeed(t, sorter.Add(all.Slice(from, from+100)))
				}
				var got []string
				for {
					batch, err := sorter.Next()
					if errors.Is(err, io.EOF) {
						break
					}
					must.Succeed(t, err)
					got = append(got, ct.Lines(batch)...)
				}
				must.Succeed(t, sorter.Close())
				ct.SameLines(t, got, ct.Lines(all.Take(order)))
				if used := memory.Stats().Used; used != 0 {
					t.Errorf("%d bytes are still reserved", used)
				}
			})
		}
	}
}
