package rest_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/resttest"
)

func partitionOf(dt string, hr any) catalog.Partition {
	return catalog.Partition{Spec: map[string]string{"dt": dt, "hr": fmt.Sprint(hr)}, RecordCount: -1, FileCount: 2, Done: true}
}

func partitionedWorld(t *testing.T, partitions []catalog.Partition, options ...string) *world {
	w := newWorld(t, resttest.Config{})
	must.Succeed(t, w.CreateTable(t.Context(), id, schemaOf(append(options, "partition", "dt,hr")...), false))
	w.server.AddPartitions("db", "t", partitions...)
	w.server.Reset()
	return w
}

func (w *world) where(c catalog.Catalog, condition string) ([]catalog.Partition, error) {
	keys := schemaOf().Fields[:2]
	prefix, predicate := must.Get(filter.Parse(condition, keys)).Pushdown(keys)
	return must.Get(c.Table(w.t.Context(), id)).Partitions(w.t.Context(), prefix, predicate)
}

func spell(partitions []catalog.Partition) string {
	var names []string
	for _, p := range partitions {
		names = append(names, p.Spec["dt"]+":"+p.Spec["hr"])
	}
	return strings.Join(names, " ")
}

func TestTenOfAHundredThousandPartitions(t *testing.T) {
	var all, want []catalog.Partition
	for i := range 100_000 {
		all = append(all, partitionOf(fmt.Sprintf("d%04d", i/10), i%10))
		if i >= 70_000 && i < 70_100 && i%10 == 3 {
			want = append(want, all[i])
		}
	}
	const condition = "dt between 'd7000' and 'd7009' and hr = 3"
	w := partitionedWorld(t, all)
	same(t, must.Get(w.where(w.open(w.config()), condition)), want)
	same(t, w.server.Count(), 3) // the configuration, the table and the partitions

	w.server.Reset()
	same(t, must.Get(w.where(w, "dt = 'd7000' and hr = 3")), want[:1])
	same(t, []int{w.server.Count(), w.server.Count(resttest.PartitionsByNames)}, []int{2, 1})

	w.server.Behave(resttest.Behavior{IgnoreFilters: true})
	superset := must.Get(w.where(w, condition))
	same(t, spell(superset) == spell(all), true)
}

func TestPartitionsOnEveryKindOfServer(t *testing.T) {
	all := []catalog.Partition{
		partitionOf("b", 1), partitionOf("a", 1), partitionOf("a", 10), partitionOf("ab", 1), partitionOf("a_", 1),
		partitionOf("x/%", 1), partitionOf("x/%", 2), partitionOf("__DEFAULT_PARTITION__", 1),
	}
	for server, prepare := range map[string]func(*resttest.Server){
		"full":     func(*resttest.Server) {},
		"sparse":   func(s *resttest.Server) { s.Behave(resttest.Behavior{PageSize: 1, SparsePages: true}) },
		"ignoring": func(s *resttest.Server) { s.Behave(resttest.Behavior{IgnoreFilters: true}) },
		"old":      func(s *resttest.Server) { s.Lack(resttest.PartitionsByFilter, resttest.PartitionsByNames) },
		"501":      func(s *resttest.Server) { s.Fail(resttest.PartitionsByFilter, resttest.Always, 501) },
	} {
		w := partitionedWorld(t, all)
		prepare(w.server)
		for _, c := range []struct {
			condition, want string
			exact           bool // the prefix alone decides
		}{
			{"dt = 'a' and hr = 1", "a:1", true},
			{"dt = 'x/%' and hr = 2", "x/%:2", true},
			{"dt = 'a' and hr > 5", "a:10", false},
			{"dt = 'a_'", "a_:1", true},
			{"dt = 'x/%'", "x/%:1 x/%:2", true},
			{"dt = 'none'", "", true},
			{"dt like '%b' or hr in (2, 3)", "ab:1 b:1 x/%:2", false},
			{"dt is null", "__DEFAULT_PARTITION__:1", false},
			{"dt = ' '", "__DEFAULT_PARTITION__:1", false},
		} {
			got := strings.Fields(spell(must.Get(w.where(w, c.condition))))
			if !c.exact && server != "full" && server != "sparse" {
				got = slices.DeleteFunc(got, func(name string) bool { return !slices.Contains(strings.Fields(c.want), name) })
			}
			if strings.Join(got, " ") != c.want {
				t.Errorf("%s server, %s: got %v, want %s", server, c.condition, got, c.want)
			}
		}
		if asked := w.server.Count(resttest.PartitionsByFilter); (server == "old" || server == "501") && asked != 1 {
			t.Errorf("%s server: a missing route was tried %d times", server, asked)
		}
	}
}

func TestPartitionRequests(t *testing.T) {
	w, ctx := partitionedWorld(t, []catalog.Partition{partitionOf("a", 1), partitionOf("x/%", 1), partitionOf("y", 1)}), t.Context()
	table := must.Get(w.Table(ctx, id))
	must.Get(w.where(w, "dt = 'a'"))
	var body map[string]any
	must.Succeed(t, json.Unmarshal(w.server.Requests(resttest.PartitionsByFilter)[0].Body, &body))
	same(t, body, map[string]any{
		"filter":               `{"kind":"LEAF","transform":{"name":"FIELD_REF","fieldRef":{"index":0,"name":"dt","type":"STRING"}},"function":"EQUAL","literals":["a"]}`,
		"partitionNamePattern": "dt=a/%", "maxResults": 1000.0,
	})

	w.server.Reset()
	same(t, spell(must.Get(table.Partitions(ctx, []string{"y"}, nil))), "y:1")
	same(t, spell(must.Get(table.Partitions(ctx, []string{"x/%"}, nil))), "x/%:1")
	requests := w.server.Requests()
	same(t, requests[0].Target, "/v1/pre%24fix/databases/db/tables/t/partitions?maxResults=1000&partitionNamePattern=dt%3Dy%2F%25")
	same(t, []any{requests[1].Route, strings.Contains(string(requests[1].Body), "Pattern")}, []any{resttest.PartitionsByFilter, false})

	w.server.Reset()
	for _, p := range must.Get(table.Partitions(ctx, nil, nil)) {
		same(t, must.Get(table.Partitions(ctx, []string{p.Spec["dt"], p.Spec["hr"]}, nil)), []catalog.Partition{p})
	}
	same(t, w.server.Count(), 1)

	commit := following(nil, "u")
	commit.Partitions = []catalog.Partition{partitionOf("new", 1)}
	must.Succeed(t, table.Publish(ctx, commit))
	same(t, len(must.Get(table.Partitions(ctx, nil, nil))), 4)
	is(t, errOf(table.Partitions(ctx, []string{"a", "1", "2"}, nil)), catalog.ErrInvalid)
}

func TestOwnDefaultPartitionName(t *testing.T) {
	w := partitionedWorld(t, []catalog.Partition{partitionOf("none", 1), partitionOf("a", 1)}, "partition.default-name", "none")
	same(t, spell(must.Get(w.where(w, "dt = 'none'"))), "none:1")
	same(t, spell(must.Get(w.where(w, "hr = 1 and dt like 'no%'"))), "none:1")
}

func TestPartitionsThatTheCatalogDoesNotKnow(t *testing.T) {
	w := partitionedWorld(t, nil)
	is(t, errOf(w.create("plain", "partition", "dt").Partitions(t.Context(), nil, nil)), errors.ErrUnsupported)
	same(t, w.server.Count(resttest.ListPartitions), 0)
	w.server.Fail(resttest.ListPartitions, resttest.Always, 501)
	is(t, errOf(w.where(w, "true")), errors.ErrUnsupported)

	w = partitionedWorld(t, []catalog.Partition{partitionOf("a", 1)}, "type", "format-table")
	same(t, spell(must.Get(w.where(w, "true"))), "a:1")
	w.expire()
	w.server.Fail(resttest.ListPartitions, resttest.Always, 501)
	isFailure(t, "a format table has no manifests to fall back on", errOf(w.where(w, "true")))
}
