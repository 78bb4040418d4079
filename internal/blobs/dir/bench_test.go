package blobdir

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// BenchmarkSmallFile is what cp does for each file, and that file's share of a commit.
func BenchmarkSmallFile(b *testing.B) {
	w := newWorld(b, fileTable())
	content := strings.Repeat("x", 4096)
	for i := range b.N {
		w.write(fmt.Sprint("f", i), content)
	}
	w.sync()
}

// BenchmarkFsync is a commit for each file.
func BenchmarkFsync(b *testing.B) {
	w := newWorld(b, fileTable())
	for i := 0; b.Loop(); i++ {
		w.write(fmt.Sprint("f", i), "x")
		w.sync()
	}
}

func TestAWarmLookupAllocatesLittle(t *testing.T) {
	w := newWorld(t, fileTable())
	w.write("a", "x")
	w.sync()
	d := w.m.Dir(w.table, w.column)
	const most = 90
	if allocs := testing.AllocsPerRun(200, func() { must.Get(d.Lookup(w.ctx, "a")) }); allocs > most {
		t.Errorf("%v allocations, want at most %d", allocs, most)
	}
}

// BenchmarkLookup is what cp does four times for each file.
func BenchmarkLookup(b *testing.B) {
	w := newWorld(b, fileTable())
	w.write("a", "x")
	w.sync()
	d := w.m.Dir(w.table, w.column)
	b.ReportAllocs()
	for b.Loop() {
		must.Get(d.Lookup(w.ctx, "a"))
	}
}
