package blobindex

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
)

func describe(entry *Entry, rows []*Row) (text string) {
	for _, row := range rows {
		text += fmt.Sprint("row ", row.ID, ", ")
	}
	switch {
	case entry == nil:
		return text + "nothing"
	case entry.File == nil:
		return text + "a directory"
	}
	return fmt.Sprint(text, entry.File.Row.ID, entry.File.Size(), must.Get(content(entry.File)))
}

// The table without statistics has its names read from every data file.
func TestStatisticsChangeNoLookup(t *testing.T) {
	segments := []string{"a", "a.b", "a0", "b", "a~1", ".", "", "é", "a name of more than sixteen characters 1", "a name of more than sixteen characters 2"}
	for seed := range uint64(3) {
		random, warehouses := rand.New(rand.NewPCG(seed, 0)), [2]string{t.TempDir(), t.TempDir()}
		randomName := func() string {
			path := make([]string, 1+random.IntN(3))
			for i := range path {
				path[i] = segments[random.IntN(len(segments))]
			}
			return strings.Join(path, "/")
		}
		var history []rowedit.Changes
		var rows int64
		for len(history) < 40 {
			var changes rowedit.Changes
			for range 1 + random.IntN(2) {
				changes.Appends = append(changes.Appends, named(randomName(), []string{"NULL", "", "x", fmt.Sprint("row ", rows)}[random.IntN(4)]))
				rows++
			}
			history = append(history, changes)
		}
		for i, id := range random.Perm(int(rows))[:9] {
			history = append(history, []rowedit.Changes{
				{Deletes: []int64{int64(id)}},
				{Updates: []rowedit.Update{{RowID: int64(id), Values: map[string]*column.Vector{"name": text(randomName())}}}},
				{Updates: []rowedit.Update{{RowID: int64(id), Blobs: data("replaced")}}},
			}[i%3])
		}
		for i, mode := range []string{"none", []string{"full", "truncate(16)", "truncate(2)"}[seed]} {
			schema := blobTable("name STRING", "data BLOB")
			schema.Options["metadata.stats-mode"] = mode
			table := must.Get(sample.Create(background, catalogtest.Local(t, warehouses[i]), tableID, schema))
			for _, changes := range history {
				must.Succeed(t, sample.Change(background, table, changes))
			}
		}
		cold := func(t *testing.T, i int) *Index {
			return latest(must.Get(catalogtest.Local(t, warehouses[i]).Table(background, tableID)), "data", Sources{})
		}
		plain := cold(t, 0)
		files := walk(t, plain, "", map[string]string{})
		shows(t, cold(t, 1), files)
		paths := slices.Concat(slices.Sorted(maps.Keys(files)), []string{"a", "b", "é", "a/a", "a/b", "a.b", "a0", "absent", "a/absent"})
		for some := range slices.Chunk(paths, mostNarrowed/3) {
			t.Run("", func(t *testing.T) {
				ix := cold(t, 1)
				for _, path := range some {
					got := describe(must.Get(ix.Lookup(background, path)), must.Get(ix.Rows(background, path)))
					if want := describe(must.Get(plain.Lookup(background, path)), must.Get(plain.Rows(background, path))); got != want {
						t.Errorf("seed %d: %q is %s, want %s", seed, path, got, want)
					}
				}
			})
		}
	}
}

func TestManyCommitsCostALookupNoRequests(t *testing.T) {
	const commits = 40
	for _, each := range []int{1, 3} {
		writing, reading, counts := onS3(t, "name STRING", "data BLOB")
		for c := range commits {
			var rows []rowedit.Row
			for i := range each {
				rows = append(rows, named(fmt.Sprintf("d/%02d-%d", c, i), "x"))
			}
			add(t, writing, rows...)
		}
		ix := latest(reading, "data", Sources{})
		if must.Get(ix.Lookup(background, "d")) == nil || must.Get(content(must.Get(ix.Lookup(background, "d/07-0")).File)) != "x" ||
			must.Get(ix.Lookup(background, "d/absent")) != nil || opened(counts, ".parquet") > 3 || opened(counts, ".blob") > 2 {
			t.Errorf("with %d files a commit, three lookups read %d data files and %d blob files", each, opened(counts, ".parquet"), opened(counts, ".blob"))
		}
		counts.Reset()
		if n := must.Get(ix.List(background, "d")).Len(); n != commits*each || each == 1 && counts.Total() > 0 {
			t.Errorf("listing %d files took %d requests", n, counts.Total())
		}
	}
}
