package plan_test

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
	"github.com/paimonfs/paimonfs/spec"
)

// bucketsRead returns the bucket of each file that a query plans to read.
func bucketsRead(t *testing.T, view *plan.View, q plan.Query) (buckets []int) {
	for _, split := range must.Get(view.Scan(t.Context(), q)).Splits {
		switch s := split.(type) {
		case *plan.FileSplit:
			buckets = append(buckets, s.Entry.Bucket)
		case *plan.MergeSplit:
			for _, source := range slices.Concat(s.Runs...) {
				buckets = append(buckets, source.Entry.Bucket)
			}
		}
	}
	return buckets
}

// modFiles returns a file for each bucket of a partition. They all span the keys from 0 to 100.
func modFiles(tb *tabletest.Table, partition, total int) (entries []*manifest.Entry) {
	for b := range total {
		e := tb.File(fmt.Sprintf("%d,%d,0,1,0", partition, b-total), fmt.Sprintf("%d,%d,0,2,0", partition, b+100*total))
		e.Bucket, e.TotalBuckets = b, total
		entries = append(entries, e)
	}
	return entries
}

func modTable(t *testing.T) *tabletest.Table {
	return tabletest.New(t, "p INT NOT NULL; k INT NOT NULL; v INT", "partition=p", "key=p,k", "bucket=4", "bucket-function.type=mod")
}

func TestBucketsAreSkippedByEachPartitionsCount(t *testing.T) {
	tb := modTable(t)
	tb.Commit(slices.Concat(modFiles(tb, 1, 4), modFiles(tb, 2, 3))...)
	every := []int{0, 1, 2, 3, 0, 1, 2}
	for condition, want := range map[string][]int{
		"k = 7":                                  {3, 1},
		"k IN (4, 7) AND v = 0":                  {0, 3, 1},
		"k = 7 AND p = 1 OR k = 8 AND p = 2":     {0, 3, 1, 2},
		"k IN (1, 2, 3, 4) AND (k = 2 OR k = 2)": {2, 2},
		"k = 7 OR v = 0":                         every,
		"k <> 7":                                 every,
		"NOT k IN (7)":                           every,
		"k >= 7":                                 every,
	} {
		if got := bucketsRead(t, tb.View(), tb.Where(condition)); !slices.Equal(got, want) {
			t.Errorf("%s reads buckets %v, want %v", condition, got, want)
		}
	}
}

func TestNoBucketIsSkippedInDoubt(t *testing.T) {
	for name, change := range map[string]func(*tabletest.Table, []*manifest.Entry){
		"another hash":    func(_ *tabletest.Table, e []*manifest.Entry) { e[0].File, e[1].File = e[1].File, e[0].File },
		"dynamic buckets": func(_ *tabletest.Table, e []*manifest.Entry) { e[2].TotalBuckets = -1 },
		"an unknown function": func(tb *tabletest.Table, _ []*manifest.Entry) {
			tb.Alter(func(s *spec.Schema) { s.Options["bucket-function.type"] = "crc" })
		},
		"a schema that is gone": func(tb *tabletest.Table, e []*manifest.Entry) {
			tb.Alter(func(*spec.Schema) {})
			copy(e, modFiles(tb, 1, 4))
			must.OK(os.Remove(tb.Dir + "/schema/schema-0"))
		},
		"an earlier type, though no file has it": func(tb *tabletest.Table, e []*manifest.Entry) {
			tb.Alter(func(s *spec.Schema) { s.Fields[1].Type = tabletest.TypeOf("BIGINT NOT NULL") })
			copy(e, modFiles(tb, 1, 4))
		},
	} {
		tb := modTable(t)
		entries := modFiles(tb, 1, 4)
		change(tb, entries)
		tb.Commit(entries...)
		if got := bucketsRead(t, tb.View(), tb.Where("k = 7")); len(got) != 4 {
			t.Errorf("with %s, only buckets %v are read", name, got)
		}
	}
}

func TestOldPypaimonsAppendFilesAreReadFromAnyBucket(t *testing.T) {
	tb := tabletest.New(t, "a INT; b INT", "bucket=100", "bucket-key=a,b")
	file := func(bucket int, lastSequence int64) *manifest.Entry {
		e := tb.File("0,0", "9,9")
		e.Bucket, e.TotalBuckets, e.File.MaxSequence = bucket, 100, lastSequence
		return e
	}
	compacted := file(3, 1)
	compacted.File.Source = new(int64(1))
	tb.Commit(file(1, 0), file(2, 1), compacted, file(27, 1))
	if got := bucketsRead(t, tb.View(), tb.Where("a = 5 AND b = 6")); !slices.Equal(got, []int{1, 3, 27}) {
		t.Errorf("buckets %v are read", got)
	}
}
