package plan_test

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
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
	"github.com/paimonfs/paimonfs/spec"
)

var all plan.Query

func TestPartitions(t *testing.T) {
	tb := tabletest.New(t, "id INT; s STRING; n INT", "partition=s,n")
	gone := tb.File("0,gone,1")
	tb.Commit(tb.File("1,a/b,10", "2,a/b,10"), tb.File("3,a/b,9"), gone, tb.File("4,-,1"))
	tb.Commit(tabletest.Removal(gone), tb.File("5, ,1"))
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
		{tb.Where("n < 10 and id = 77"), []string{blank, "s=a%2Fb/n=9"}},
		{tb.Where("s is null"), []string{blank}},
	} {
		if got := tabletest.PartitionPaths(t, tb.View(), c.q); !slices.Equal(got, c.want) {
			t.Errorf("%v: got %q, want %q", c.q, got, c.want)
		}
	}
	got := must.Get(tb.View().Partitions(t.Context(), all))
	if got[0].Files != 2 || got[1].Records != 2 || !maps.Equal(got[1].Spec, map[string]string{"s": "a/b", "n": "10"}) {
		t.Errorf("got %+v", got)
	}
	tb.Expect(plan.Query{Partition: []string{"s=__DEFAULT_PARTITION__"}}, "5, ,1", "4,-,1")
}

// manyPartitions commits manifests of consecutive partitions, whose files do not exist.
func manyPartitions(t testing.TB, manifests, each int) *tabletest.Table {
	tb := tabletest.New(t, "id INT; p INT", "partition=p")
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
		tb.Commit(entries...)
	}
	return tb
}

func TestOnlyTheNeededManifestsAreRead(t *testing.T) {
	tb := manyPartitions(t, 10, 50)
	reads := func(q plan.Query, partitions, manifests int) {
		t.Helper()
		tb.Store.Reset()
		if got := tabletest.PartitionPaths(t, tb.View(), q); len(got) != partitions || tb.Requests("manifest-") != manifests {
			t.Errorf("%v: %d partitions from %d manifests, want %d from %d", q, len(got), tb.Requests("manifest-"), partitions, manifests)
		}
	}
	reads(plan.Query{Partition: []string{"p=123"}}, 1, 1)
	reads(tb.Where("p between 245 and 254"), 10, 2)
	reads(tb.Where("p is null"), 0, 0)
	reads(all, 500, 7)
	tb.Commit(tb.File("1,1000"))
	reads(all, 501, 1)

	tb.Store.Reset()
	if rows := must.Get(read.Rows(t.Context(), tb.View(), all)); len(rows.Splits) != 501 || tb.Requests("data-") != 0 {
		t.Errorf("planning %d splits touched %d data files", len(rows.Splits), tb.Requests("data-"))
	}
}

func TestAListingAnswersForItsLeaves(t *testing.T) {
	// The listing fits in this much memory, and the manifests do not.
	tb := manyPartitions(t, 10, 500)
	tb.Files = catalogtest.Files(t, tb.Store, cache.Config{Memory: 8 << 20})
	view := tb.View()
	must.Get(view.Partitions(t.Context(), all))
	tb.Store.Reset()
	for p := 0; p < 5000; p += 99 {
		name := fmt.Sprint("p=", p)
		if got := tabletest.PartitionPaths(t, view, plan.Query{Partition: []string{name}}); !slices.Equal(got, []string{name}) {
			t.Errorf("%s: got %q", name, got)
		}
	}
	if got := tabletest.PartitionPaths(t, view, plan.Query{Partition: []string{"p=5000"}}); len(got) > 0 || tb.Requests("manifest-") > 0 {
		t.Errorf("found %q, and read %d manifests", got, tb.Requests("manifest-"))
	}
	filtered := tb.Where("p > 7")
	if filtered.Partition = []string{"p=7"}; len(tabletest.PartitionPaths(t, view, filtered)) > 0 {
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
	tb := tabletest.New(t, "s STRING; dt DATE", "partition=s,dt")
	tb.Commit(tb.File("a,2024-01-09"))
	server := &registry{Table: tb.Open(), partitions: []catalog.Partition{
		{Spec: map[string]string{"s": "a", "dt": "19725"}, RecordCount: 3, Done: true},
		{Spec: map[string]string{"s": "a", "dt": "2024-01-02"}},
		{Spec: map[string]string{"s": "a", "dt": "19000"}},
		{Spec: map[string]string{"s": "b", "dt": "19725"}},
	}}
	view := must.Get(plan.Latest(t.Context(), server, nil))
	q := tb.Where("dt > '2024-01-01' and s < 'z'")
	q.Partition = []string{"s=a"}
	tb.Store.Reset()
	got := must.Get(view.CatalogPartitions(t.Context(), q))
	if len(got) != 2 || got[0].Dirs[1] != "dt=2024-01-02" || got[1].Dirs[1] != "dt=2024-01-03" || got[1].Records != 3 || !got[1].Done {
		t.Errorf("got %+v", got)
	}
	if !slices.Equal(server.prefix, []string{"a"}) || server.filter == nil || tb.Requests("manifest-") > 0 {
		t.Errorf("asked for %q and %v, and read %d manifests", server.prefix, server.filter, tb.Requests("manifest-"))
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
			tb.EmptyCache()
			must.Get(tb.View().Partitions(b.Context(), all))
		}
	})
	view := tb.View()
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
