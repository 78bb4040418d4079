//go:build interop

package rest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/rest"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/rows/render"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/resttest"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/local"
)

func localStores(map[string]string) storage.Store { return local.New() }

func connect(t *testing.T, options map[string]string, stores func(map[string]string) storage.Store) *rest.Catalog {
	t.Helper()
	c, err := cache.New(cache.Config{TTL: -1})
	must.Succeed(t, err)
	t.Cleanup(func() { must.Succeed(t, c.Close()) })
	client, err := rest.Open(t.Context(), rest.Config{Options: options, Cache: c, Stores: stores})
	must.Succeed(t, err)
	t.Cleanup(func() { must.Succeed(t, client.Close()) })
	return client
}

func open(t *testing.T, c catalog.Catalog, object string) catalog.Table {
	t.Helper()
	table, err := c.Table(t.Context(), catalog.Identifier{Database: "db", Object: object})
	must.Succeed(t, err)
	return table
}

func readAll(t *testing.T, table catalog.Table) (result []harness.Row) {
	t.Helper()
	view, err := plan.Latest(t.Context(), table, nil)
	must.Succeed(t, err)
	rows, err := read.Rows(t.Context(), view, plan.Query{})
	must.Succeed(t, err)
	var out bytes.Buffer
	must.Succeed(t, render.Write(t.Context(), &out, render.JSONL, rows, 0))
	for decoder := json.NewDecoder(&out); decoder.More(); {
		var row harness.Row
		must.Succeed(t, decoder.Decode(&row))
		result = append(result, row)
	}
	return result
}

func parseSchema(t *testing.T, text string) *spec.Schema {
	t.Helper()
	schema, err := spec.ParseSchema([]byte(text))
	must.Succeed(t, err)
	return schema
}

func TestEnginesWriteThroughTheServer(t *testing.T) {
	schema := parseSchema(t, `{"version": 3, "id": 0, "highestFieldId": 2, "fields": [
		{"id": 0, "name": "dt", "type": "STRING NOT NULL"}, {"id": 1, "name": "k", "type": "INT NOT NULL"}, {"id": 2, "name": "v", "type": "STRING"}],
		"partitionKeys": ["dt"], "primaryKeys": ["dt", "k"], "options": {"bucket": "1", "metastore.partitioned-table": "true"}}`)
	first := []harness.Row{{"dt": "a", "k": 1, "v": "old"}, {"dt": "b c", "k": 2, "v": nil}}
	second := []harness.Row{{"dt": "a", "k": 1, "v": "new"}, {"dt": "c", "k": 3, "v": "é"}}
	want := append(second[:2:2], first[1])
	for i, writer := range harness.Engines {
		t.Run(string(writer), func(t *testing.T) {
			t.Parallel()
			server := resttest.New(t, resttest.Config{DataTokens: 2 * time.Hour})
			steps := []harness.Step{{Op: harness.Create, Table: "db.t", Schema: schema}, {Op: harness.Append, Table: "db.t", Rows: first}}
			if writer == harness.JavaPaimon {
				steps = append(steps, harness.Step{Op: harness.Tag, Table: "db.t", Name: "v1"}, harness.Step{Op: harness.Branch, Table: "db.t", Name: "b", From: "v1"})
			}
			steps = append(steps, harness.Step{Op: harness.Append, Table: "db.t", Rows: second}, harness.Step{Op: harness.Scan, Table: "db.t"})
			harness.Same(t, "the writer's read", harness.Do(t, writer, server.Options(), steps...)[len(steps)-1], want)
			if commits, tokens := server.Count(resttest.Commit), server.Count(resttest.GetDataToken); commits != 2 || tokens == 0 {
				t.Errorf("the server saw %d commits and gave %d data tokens", commits, tokens)
			}
			harness.Same(t, "the other engine's read", harness.Read(t, harness.Engines[1-i], server.Options(), "db.t")["db.t"], want)

			client := connect(t, server.Options(), server.Guard(localStores))
			table := open(t, client, "t")
			harness.Same(t, "our read", readAll(t, table), want)
			condition, err := filter.Parse("dt < 'c'", schema.Fields)
			must.Succeed(t, err)
			prefix, predicate := condition.Pushdown(schema.PartitionFields())
			partitions, err := table.Partitions(t.Context(), prefix, predicate)
			must.Succeed(t, err)
			var got string
			for _, p := range partitions {
				got += fmt.Sprintf("%s:%d ", p.Spec["dt"], p.RecordCount)
			}
			if got != "a:2 b c:1 " {
				t.Errorf("the partitions are %s", got)
			}
			if writer == harness.JavaPaimon {
				harness.Same(t, "our read of the branch", readAll(t, open(t, client, "t$branch_b")), first)
				_, err := table.Document(t.Context(), catalog.TagDocument, "v1")
				must.Succeed(t, err)
			}
		})
	}
}

// Each file is committed once, whatever becomes of the reply.
func TestEnginesReadOurCommits(t *testing.T) {
	t.Parallel()
	server := resttest.New(t, resttest.Config{DataTokens: 2 * time.Hour})
	client := connect(t, server.Options(), server.Guard(localStores))
	must.Succeed(t, client.CreateDatabase(t.Context(), "db", false))
	must.Succeed(t, client.CreateTable(t.Context(), catalog.Identifier{Database: "db", Object: "files"}, rowedit.FileTableSchema(false), false))
	var want []harness.Row
	for i, fault := range []func(){
		func() {},
		func() { server.DropReplies(resttest.Commit, 1) },
		func() { server.FailAfterwards(resttest.Commit, 1, 503) },
		func() { server.Fail(resttest.Commit, 1, 500) },
		server.ExpireDataTokens,
	} {
		name := fmt.Sprint("file ", i)
		key := column.New(column.StringType, 1)
		key.AppendString(name)
		row := rowedit.Row{Values: map[string]*column.Vector{"key": key}, Blobs: map[string]*datafile.Blob{"data": {Source: datafile.Bytes([]byte(name))}}}
		fault()
		_, err := commit.Run(t.Context(), commit.Request{
			Table: open(t, client, "files"), User: "test", Identifier: int64(i), Edit: rowedit.Fixed(rowedit.Changes{Appends: []rowedit.Row{row}}),
		})
		must.Succeed(t, err)
		want = append(want, harness.Row{"key": name, "size": nil, "content_type": nil, "mtime": nil, "data": harness.Digest([]byte(name))})
	}
	for _, engine := range harness.Engines {
		own := harness.Row{"key": string(engine), "size": nil, "content_type": nil, "mtime": nil, "data": nil}
		want = append(want, own)
		got := harness.Do(t, engine, server.Options(),
			harness.Step{Op: harness.Append, Table: "db.files", Rows: []harness.Row{own}}, harness.Step{Op: harness.Scan, Table: "db.files"})
		harness.Same(t, string(engine), got[1], want)
	}
}
