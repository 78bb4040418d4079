package read_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

func TestPartitions(t *testing.T) {
	tb := newTable(t, "id INT; s STRING; n INT", "partition=s,n")
	gone := tb.file("0,gone,1")
	tb.commit(tb.file("1,a/b,10", "2,a/b,10"), tb.file("3,a/b,9"), gone, tb.file("4,-,1"))
	tb.commit(removal(gone), tb.file("5, ,1"))
	blank := "s=__DEFAULT_PARTITION__/n=1"
	for _, c := range []struct {
		q    plan.Query
		want []string
	}{
		{all, []string{blank, "s=a%2Fb/n=10", "s=a%2Fb/n=9"}},
		{plan.Query{Partition: []string{"s=a%2Fb"}}, []string{"s=a%2Fb/n=10", "s=a%2Fb/n=9"}},
		{plan.Query{Partition: []string{"s=a%2Fb", "n=9"}}, []string{"s=a%2Fb/n=9"}},
		{plan.Query{Partition: []string{"s=a%2Fb", "n=09"}}, nil},
		{plan.Query{Partition: []string{"s=gone"}}, nil},
		{tb.where("n < 10 and id = 77"), []string{blank, "s=a%2Fb/n=9"}},
		{tb.where("s is null"), []string{blank}},
	} {
		if got := partitionPaths(t, tb.view(), c.q); !slices.Equal(got, c.want) {
			t.Errorf("%v: got %q, want %q", c.q, got, c.want)
		}
	}
	got := must.Get(tb.view().Partitions(t.Context(), all))
	if got[0].Files != 2 || got[1].Records != 2 || !maps.Equal(got[1].Spec, map[string]string{"s": "a/b", "n": "10"}) {
		t.Errorf("got %+v", got)
	}
	tb.expect(plan.Query{Partition: []string{"s=__DEFAULT_PARTITION__"}}, "5, ,1", "4,-,1")
}

// manyPartitions commits manifests of consecutive partitions, whose files do not exist.
func manyPartitions(t testing.TB, manifests, each int) *table {
	tb := newTable(t, "id INT; p INT", "partition=p")
	for m := range manifests {
		var entries []*manifest.Entry
		for p := m * each; p < (m+1)*each; p++ {
			value := column.New(column.IntType, 1)
			value.AppendInt(int64(p))
			entries = append(entries, &manifest.Entry{
				Partition: column.EncodeRow([]*column.Vector{value}, 0),
				File:      manifest.FileMeta{Name: fmt.Sprintf("data-%d.parquet", p), RowCount: 1},
			})
		}
		tb.commit(entries...)
	}
	return tb
}

func TestOnlyTheNeededManifestsAreRead(t *testing.T) {
	tb := manyPartitions(t, 10, 50)
	reads := func(q plan.Query, partitions, manifests int) {
		t.Helper()
		tb.store.Reset()
		if got := partitionPaths(t, tb.view(), q); len(got) != partitions || tb.requests("manifest-") != manifests {
			t.Errorf("%v: %d partitions from %d manifests, want %d from %d", q, len(got), tb.requests("manifest-"), partitions, manifests)
		}
	}
	reads(plan.Query{Partition: []string{"p=123"}}, 1, 1)
	reads(tb.where("p between 245 and 254"), 10, 2)
	reads(tb.where("p is null"), 0, 0)
	reads(all, 500, 7)
	tb.commit(tb.file("1,1000"))
	reads(all, 501, 1)

	tb.store.Reset()
	if rows := must.Get(read.Rows(t.Context(), tb.view(), all)); len(rows.Splits) != 501 || tb.requests("data-") != 0 {
		t.Errorf("planning %d splits touched %d data files", len(rows.Splits), tb.requests("data-"))
	}
}

func TestAListingAnswersForItsLeaves(t *testing.T) {
	// The listing fits in this much memory, and the manifests do not.
	tb := manyPartitions(t, 10, 500)
	tb.files = catalogtest.Files(t, tb.store, cache.Config{Memory: 8 << 20})
	view := tb.view()
	must.Get(view.Partitions(t.Context(), all))
	tb.store.Reset()
	for p := 0; p < 5000; p += 99 {
		name := fmt.Sprint("p=", p)
		if got := partitionPaths(t, view, plan.Query{Partition: []string{name}}); !slices.Equal(got, []string{name}) {
			t.Errorf("%s: got %q", name, got)
		}
	}
	if got := partitionPaths(t, view, plan.Query{Partition: []string{"p=5000"}}); len(got) > 0 || tb.requests("manifest-") > 0 {
		t.Errorf("found %q, and read %d manifests", got, tb.requests("manifest-"))
	}
	filtered := tb.where("p > 7")
	if filtered.Partition = []string{"p=7"}; len(partitionPaths(t, view, filtered)) > 0 {
		t.Error("the whole listing answered for a filter")
	}
}

// registry is a table whose catalog keeps partitions, and ignores every filter.
type registry struct {
	catalog.Table
	partitions []catalog.Partition
	prefix     []string
	filter     *spec.Predicate
}

func (r *registry) Partitions(_ context.Context, prefix []string, filter *spec.Predicate) ([]catalog.Partition, error) {
	r.prefix, r.filter = prefix, filter
	return r.partitions, nil
}

func TestCatalogPartitions(t *testing.T) {
	tb := newTable(t, "s STRING; dt DATE", "partition=s,dt")
	tb.commit(tb.file("a,2024-01-09"))
	server := &registry{Table: tb.open(), partitions: []catalog.Partition{
		{Spec: map[string]string{"s": "a", "dt": "19725"}, RecordCount: 3, Done: true},
		{Spec: map[string]string{"s": "a", "dt": "2024-01-02"}},
		{Spec: map[string]string{"s": "a", "dt": "19000"}},
		{Spec: map[string]string{"s": "b", "dt": "19725"}},
	}}
	view := must.Get(plan.Latest(t.Context(), server, nil))
	q := tb.where("dt > '2024-01-01' and s < 'z'")
	q.Partition = []string{"s=a"}
	tb.store.Reset()
	got := must.Get(view.CatalogPartitions(t.Context(), q))
	if len(got) != 2 || got[0].Dirs[1] != "dt=2024-01-02" || got[1].Dirs[1] != "dt=2024-01-03" || got[1].Records != 3 || !got[1].Done {
		t.Errorf("got %+v", got)
	}
	if !slices.Equal(server.prefix, []string{"a"}) || server.filter == nil || tb.requests("manifest-") > 0 {
		t.Errorf("asked for %q and %v, and read %d manifests", server.prefix, server.filter, tb.requests("manifest-"))
	}
	server.partitions = nil
	if got := must.Get(view.CatalogPartitions(t.Context(), q)); len(got) != 1 || got[0].Dirs[1] != "dt=2024-01-09" {
		t.Errorf("from a catalog that keeps none: %+v", got)
	}
}

func BenchmarkPartitions(b *testing.B) {
	tb := manyPartitions(b, 10, 10_000)
	b.Run("list cold", func(b *testing.B) {
		for b.Loop() {
			tb.forget()
			must.Get(tb.view().Partitions(b.Context(), all))
		}
	})
	view := tb.view()
	b.Run("look up", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			must.Get(view.Partitions(b.Context(), plan.Query{Partition: []string{fmt.Sprint("p=", i%100_000)}}))
		}
	})
	b.Run("plan", func(b *testing.B) {
		for b.Loop() {
			must.Get(read.Rows(b.Context(), view, all))
		}
	})
}
