package read_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
	"github.com/paimonfs/paimonfs/spec"
)

const keyedColumns = "k INT NOT NULL; a INT; b INT"

func TestFilterComesAfterTheMerge(t *testing.T) {
	tb := tabletest.New(t, keyedColumns, "key=k")
	tb.Commit(tb.File("1,100,0,1,0", "2,200,0,2,0", "3,300,0,3,0"), tb.File("1,1,0,4,2", "3,3,0,5,3"))
	tb.Expect(all, "1,1,0", "2,200,0")
	tb.Expect(tb.Where("a >= 100"), "2,200,0")
	tb.Expect(columns("a"), "1", "200")
	tb.Expect(columns(), "", "")

	// No stored record matches, yet the merged row does.
	tb = tabletest.New(t, keyedColumns, "key=k", "merge-engine=partial-update")
	tb.Commit(tb.File("1,1,-,1,0"), tb.File("1,-,2,2,0"))
	tb.Expect(tb.Where("a = 1 and b = 2"), "1,1,2")
	tb = tabletest.New(t, keyedColumns, "key=k", "merge-engine=aggregation", "fields.a.aggregate-function=sum")
	tb.Commit(tb.File("1,1,-,1,0"), tb.File("1,2,-,2,0"))
	tb.Expect(tb.Where("a = 3"), "1,3,-")
}

func TestKeysSkipFilesBeforeTheMerge(t *testing.T) {
	tb := tabletest.New(t, keyedColumns, "key=k")
	tb.Commit(tb.Unlink(tabletest.AtLevel(5, tb.File("1,0,0,1,0", "2,0,0,2,0"))), tabletest.AtLevel(5, tb.File("8,0,7,3,0", "9,0,7,4,0")), tb.File("1,1,1,5,0", "9,1,1,6,0"))
	tb.Expect(tb.Where("k >= 8"), "8,0,7", "9,1,1")
	tb.Expect(tb.Where("a > 5"))
}

func TestSectionsAreSeparateSplits(t *testing.T) {
	tb := tabletest.New(t, keyedColumns, "key=k")
	tb.Commit(tb.File("5,0,0,1,0", "6,0,0,2,0"), tb.File("1,0,0,3,0"), tb.File("6,1,1,4,0"), tb.File("9,0,0,5,3"))
	tb.Expect(all, "1,0,0", "5,0,0", "6,1,1")
	if splits := must.Get(read.Rows(t.Context(), tb.View(), all)).Splits; len(splits) != 3 {
		t.Errorf("%d splits, want 3", len(splits))
	}
}

func TestHiddenFiles(t *testing.T) {
	for _, c := range []struct {
		options []string
		want    []string
	}{
		{nil, []string{"1,2,2", "2,2,2"}},
		{[]string{"deletion-vectors.enabled=true"}, []string{"1,1,1"}},
		{[]string{"deletion-vectors.enabled=true", "deletion-vectors.merge-on-read=true"}, []string{"1,2,2", "2,2,2"}},
		{[]string{"merge-engine=first-row"}, []string{"1,1,1"}},
	} {
		tb := tabletest.New(t, keyedColumns, append(c.options, "key=k", "bucket=-2")...)
		postponed := tb.Unlink(tb.File("3,3,3,0,0"))
		postponed.Bucket = layout.PostponeBucket
		tb.Commit(tabletest.AtLevel(5, tb.File("1,1,1,1,0")), tb.File("1,2,2,2,0", "2,2,2,3,0"), postponed)
		tb.Expect(all, c.want...)
		tb.Alter(func(s *spec.Schema) { s.Options["postpone.merge-on-read"] = "true" })
		tb.Fails(all, syscall.ENOTSUP, "postpone.merge-on-read")
	}
}

func TestDeletionVectorsApplyBeforeTheMerge(t *testing.T) {
	tb := tabletest.New(t, keyedColumns, "key=k", "deletion-vectors.enabled=true", "deletion-vectors.merge-on-read=true")
	old := tabletest.AtLevel(5, tb.File("1,1,1,1,0", "2,1,1,2,0", "3,1,1,3,0"))
	tb.DeleteRows(old, 1)
	tb.Commit(old, tb.File("3,2,2,4,0"))
	tb.Expect(all, "1,1,1", "3,2,2")
}

func TestAnUncountedFileMayHoldDeletes(t *testing.T) {
	tb := tabletest.New(t, keyedColumns, "key=k")
	file := tabletest.AtLevel(5, tb.File("1,1,1,1,0", "2,2,2,2,3"))
	file.File.DeleteRowCount = nil
	tb.Commit(file)
	tb.Expect(all, "1,1,1")
}

func TestKeyedRefusals(t *testing.T) {
	tabletest.New(t, keyedColumns, "key=k", "merge-engine=vote").Fails(all, syscall.ENOTSUP, "vote")

	tb := tabletest.New(t, keyedColumns, "key=k", "pk-clustering-override=true")
	tb.Commit(tabletest.AtLevel(1, tb.File("2,0,0,1,0", "1,0,0,2,0")))
	tb.Expect(all, "2,0,0", "1,0,0")
	tb.Commit(tb.File("1,1,1,3,0"))
	tb.Fails(all, syscall.ENOTSUP, "pk-clustering-override")

	tb = tabletest.New(t, keyedColumns, "key=k")
	tb.Commit(tb.File("-9,0,0,1,0", "10,0,0,2,0"))
	tb.Alter(func(s *spec.Schema) { s.Fields[0].Type = tabletest.TypeOf("BIGINT NOT NULL") })
	tb.Commit(tb.File("-9,1,1,3,0"))
	tb.Expect(all, "-9,1,1", "10,0,0")
	tb.Alter(func(s *spec.Schema) { s.Fields[0].Type = tabletest.TypeOf("STRING NOT NULL") })
	tb.Fails(all, syscall.ENOTSUP, "may reorder")
}

// Random overlapping files must read as a map that took the same changes in order.
func TestRandomHistoriesMatchAModel(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		tb := tabletest.New(t, keyedColumns, "key=k")
		model, sequence := map[int]int{}, 0
		var files []*manifest.Entry
		for range 1 + random.IntN(12) {
			var rows []string
			for k, n := random.IntN(60), 1+random.IntN(6); n > 0; k, n = k+1+random.IntN(3), n-1 {
				value, kind := random.IntN(100), 0
				if model[k] = value; random.IntN(4) == 0 {
					kind = 3
					delete(model, k)
				}
				sequence++
				rows = append(rows, fmt.Sprintf("%d,%d,0,%d,%d", k, value, sequence, kind))
			}
			files = append(files, tb.File(rows...))
		}
		random.Shuffle(len(files), func(i, j int) { files[i], files[j] = files[j], files[i] })
		tb.Commit(files...)
		for _, limits := range [][2]int{{0, 0}, {random.IntN(70), 0}, {0, random.IntN(100)}, {random.IntN(70), random.IntN(100)}} {
			var want []string
			for _, k := range slices.Sorted(maps.Keys(model)) {
				if k >= limits[0] && model[k] >= limits[1] {
					want = append(want, fmt.Sprintf("%d,%d,0", k, model[k]))
				}
			}
			tb.Expect(tb.Where(fmt.Sprintf("k >= %d and a >= %d", limits[0], limits[1])), want...)
		}
	}
}

func TestOfEqualSequenceNumbersTheLaterFileWins(t *testing.T) {
	tb := tabletest.New(t, "k INT NOT NULL; v STRING", "key=k")
	earlier, later := tb.File("2,earlier,7,0"), tb.File("1,later,6,0", "2,later,7,0")
	earlier.File.CreationTime, later.File.CreationTime = time.UnixMilli(1), time.UnixMilli(2)
	tb.Commit(earlier, later)
	tb.Expect(all, "1,later", "2,later")
}
