package blobindex

import (
	"flag"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/local"
)

var manyNames = flag.Int("names", 10_000, "the number of blobs in TestMemoryPerName")

// opened returns the number of different files with a suffix that have been read.
func opened(counts *storetest.CountingStore, suffix string) int {
	files := map[string]bool{}
	for _, call := range counts.Calls() {
		if call.Op == storetest.Open && strings.HasSuffix(call.Location, suffix) {
			files[call.Location] = true
		}
	}
	return len(files)
}

// onS3 makes a table on a store with the block cache, and returns it as a
// writer has it and as a reader with counted requests does.
func onS3(t *testing.T, columns ...string) (writing, reading catalog.Table, counts *storetest.CountingStore) {
	server := storetest.FakeS3(t)
	options, base := server.Options, server.Base
	router := storage.NewRouter(storage.RouterConfig{Openers: storetest.Openers()})
	t.Cleanup(func() { router.Close() })
	must.Succeed(t, router.Store(options).Mkdir(background, base))
	writing = must.Get(sample.Create(background, catalogtest.Open(t, router.Store(options), base), tableID, blobTable(columns...)))
	counts = storetest.Counting(router.Store(options))
	return writing, must.Get(catalogtest.Open(t, counts, base).Table(background, tableID)), counts
}

func TestRequests(t *testing.T) {
	writing, reading, counts := onS3(t, "name STRING", "data BLOB")
	const commits, each = 6, 100
	for c := range commits {
		var rows []rowedit.Row
		for i := range each {
			rows = append(rows, named(fmt.Sprintf("d/%d-%d", c, i), "x"))
		}
		add(t, writing, rows...)
	}
	ix := latest(reading, "data", Sources{})
	if must.Get(ix.Lookup(background, "d/3-7")) == nil || opened(counts, ".blob") != 1 {
		t.Errorf("one lookup read %d blob files", opened(counts, ".blob"))
	}
	counts.Reset()
	if n := len(walk(t, ix, "", map[string]string{})); n != commits*each || counts.Total() > 3*commits {
		t.Errorf("listing and reading %d files took %d requests", n, counts.Total())
	}

	add(t, writing, named("d/new", "x"), named("d/newer", "x"))
	must.Succeed(t, sample.Change(background, writing, rowedit.Changes{Updates: []rowedit.Update{{RowID: 5, Blobs: data("y")}, {RowID: 6, Blobs: data("z")}}}))
	reading.Refresh()
	counts.Reset()
	if n := must.Get(latest(reading, "data", Sources{}).List(background, "d")).Len(); n != commits*each+2 {
		t.Fatalf("%d files", n)
	}
	if names, footers := opened(counts, ".parquet"), opened(counts, ".blob"); names != 1 || footers != 2 {
		t.Errorf("a new snapshot read %d data files and %d blob files, want 1 and 2", names, footers)
	}
}

func TestReadingInOrderPrefetches(t *testing.T) {
	writing, reading, counts := onS3(t, "name STRING", "data BLOB")
	const size = 2 << 20
	var rows []rowedit.Row
	for _, name := range strings.Fields("a b c d e") {
		rows = append(rows, named(name, strings.Repeat(name, size)))
	}
	add(t, writing, rows...)
	listing := must.Get(latest(reading, "data", Sources{}).List(background, ""))
	fetched := func(i int) bool {
		middle := listing.At(i).File.offset + size/2
		return slices.ContainsFunc(counts.Calls(), func(c storetest.Call) bool {
			return c.Op == storetest.Open && c.Offset <= middle && middle < c.Offset+c.Length
		})
	}
	must.Succeed(t, must.Get(listing.At(0).File.Open(background)).Close())
	if state := must.Get(listing.resolver.ix.partitionState(background, "")); state.position.fetching || state.position.next != 0 {
		t.Error("one open started a prefetch")
	}
	must.Succeed(t, must.Get(listing.At(1).File.Open(background)).Close())
	for deadline := time.Now().Add(time.Minute); !fetched(2) || !fetched(4); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the next files were not fetched")
		}
	}
}

func TestNeighboursArePrefetchedInOneRequest(t *testing.T) {
	writing, reading, counts := onS3(t, "name STRING", "data BLOB")
	var rows []rowedit.Row
	for i := range 40 {
		rows = append(rows, named(fmt.Sprint(100+i), strings.Repeat("x", 64<<10)))
	}
	add(t, writing, rows...)
	listing := must.Get(latest(reading, "data", Sources{}).List(background, ""))
	before := counts.Total()
	listing.At(0).File.prefetch(background, 1)
	must.Get(io.ReadAll(must.Get(listing.At(20).File.Stream(background))))
	if requests := counts.Total() - before; requests != 1 {
		t.Errorf("they took %d requests", requests)
	}
}

func heapInUse() int64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryPerName(t *testing.T) {
	warehouse := t.TempDir()
	writing := must.Get(sample.Create(background, catalogtest.Local(t, warehouse), tableID, rowedit.FileTableSchema(false)))
	name := func(i int) string { return fmt.Sprintf("photos/IMG_%013d.jpg", i*7919%*manyNames) }
	for first, step := 0, *manyNames/10; first < *manyNames; first += step {
		files := make([]sample.File, step)
		for i := range files {
			files[i] = sample.File{Name: name(first + i), Data: []byte("x")}
		}
		must.Succeed(t, sample.AppendFiles(background, writing, files...))
	}
	table := must.Get(catalogtest.Open(t, local.New(), warehouse).Table(background, tableID))
	before, start := heapInUse(), time.Now()
	ix := latest(table, "data", Sources{})
	must.Get(ix.Lookup(background, name(5)))
	lookedUp := time.Now()
	listing := must.Get(ix.List(background, "photos"))
	listed := time.Now()
	perName := (heapInUse() - before) / int64(*manyNames)
	if listing.Len() != *manyNames || perName >= 200 {
		t.Errorf("%d names take %d bytes each, with a listing of them", listing.Len(), perName)
	}

	must.Succeed(t, sample.AppendFiles(background, table, sample.File{Name: "photos/new"}))
	committed := time.Now()
	if must.Get(latest(table, "data", Sources{}).Lookup(background, "photos/new")) == nil {
		t.Error("a new file is not found")
	}
	t.Logf("%d bytes a name; first lookup %v, listing %v, lookup after a commit %v", perName, lookedUp.Sub(start), listed.Sub(lookedUp), time.Since(committed))
	runtime.KeepAlive(listing)
}
