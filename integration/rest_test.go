package integration

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/testkit/fixture"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/resttest"
)

func mountREST(t *testing.T, server *resttest.Server, flags ...string) *mounttest.Mount {
	return mounttest.Start(t, append(mounttest.Flags(server.Options()), flags...)...)
}

func TestRESTGivesTheSameTree(t *testing.T) {
	t.Parallel()
	warehouse := fixture.Copy(t)
	const dump = `find shop media -mindepth 1 | sort; cat shop/orders/{,branches/dev/,at/tag=v1/,partitions/dt=2026-01-31/}data.csv media/*/data.csv
		find media/*/blobs* -type f | sort | xargs cat
		cd shop/orders; cat bookmark since/snapshot/1/data.csv changes/csv/* parts/csv/*; ls changes/csv; cksum data.parquet`
	want := mounttest.Start(t, warehouse).Shell(dump)
	server := resttest.New(t, resttest.Config{})
	server.AddWarehouse(warehouse)
	server.Behave(resttest.Behavior{PageSize: 2, SparsePages: true})
	equal(t, "a full server", mountREST(t, server).Shell(dump), want)
	server.Lack(resttest.OptionalRoutes...)
	equal(t, "a server without the optional routes", mountREST(t, server).Shell(dump), want)
}

func TestRESTViewsAndFormatTables(t *testing.T) {
	t.Parallel()
	server, files := resttest.New(t, resttest.Config{}), t.TempDir()
	must.Succeed(t, os.WriteFile(files+"/part-0.csv", []byte("1\n"), 0o644))
	server.AddView("db", "recent", "SELECT 1")
	server.AddTable("db", "plain", resttest.Table{Location: files, Schema: sample.Schema("id INT"), Options: map[string]string{"type": "format-table", "file.format": "csv"}})
	m := mountREST(t, server)
	equal(t, "db", m.List("db"), "plain recent")
	equal(t, "the view", m.List("db/recent")+" "+m.Read("db/recent/query.sql"), "query.sql view.json SELECT 1\n")
	equal(t, "the format table", m.List("db/plain"), "README files options.json partitions schema.json table.json")
	equal(t, "its file", m.Read("db/plain/files/part-0.csv"), "1\n")
	contains(t, "table.json", m.Read("db/plain/table.json"), `"owner": "`+resttest.Owner+`"`, "format-table")
	equal(t, "its rows", m.Read("db/plain/data.csv"), "id\n1\n")
	contains(t, "catalog_options", m.Read("sys/catalog_options"), "token=******\n", "prefix="+resttest.Prefix)
}

func TestRESTFailureIsNeverNoSuchFile(t *testing.T) {
	t.Parallel()
	server := resttest.New(t, resttest.Config{})
	server.AddWarehouse(fixture.Copy(t))
	m := mountREST(t, server, "--ttl", "0")
	for code, want := range map[int]syscall.Errno{500: syscall.EIO, 503: syscall.EIO, 403: syscall.EACCES} {
		server.Fail(resttest.AnyRoute, resttest.Always, code)
		fails(t, fmt.Sprint(code), readError(m.Path("shop/orders/schema.json")), want)
		contains(t, "sys/errors", m.Read("sys/errors"), fmt.Sprint(code))
		server.Heal()
		m.Read("shop/orders/schema.json")
	}
}

func TestRESTQueryAuthGuardsRowsBlobsAndFiles(t *testing.T) {
	t.Parallel()
	server := resttest.New(t, resttest.Config{})
	server.AddWarehouse(fixture.Copy(t))
	m := mountREST(t, server, "--ttl", "100ms")
	guarded := []string{"data.csv", "at/snapshot=1/data.csv", "system/files.csv", "blobs/dog.jpg", "files/snapshot/LATEST",
		"data.parquet", "as/crlf/head.csv.gz", "since/snapshot/0/data.csv", "stats.json", "where/true/blobs/dog.jpg"}
	server.SetQueryAuth("media", "photos", resttest.QueryAuth{})
	for _, dir := range []string{"parts/csv/", "changes/jsonl/"} {
		guarded = append(guarded, dir+strings.Fields(m.List("media/photos/" + dir))[0])
	}
	for _, name := range guarded {
		m.Read("media/photos/" + name)
	}
	server.SetQueryAuth("media", "photos", resttest.QueryAuth{Masks: map[string]string{"label": `{"name":"NULL"}`}})
	for _, name := range guarded {
		mounttest.Eventually(t, func() error {
			if err := readError(m.Path("media/photos", name)); errnoOf(err) != syscall.EACCES {
				return fmt.Errorf("%s: got %w", name, err)
			}
			return nil
		})
	}
	m.Read("media/photos/schema.json")
}

func TestRESTFilterAmongManyPartitions(t *testing.T) {
	t.Parallel()
	serve := func(from, to int) *resttest.Server {
		server := resttest.New(t, resttest.Config{})
		schema := sample.Schema("v INT", "region STRING", "n INT")
		schema.PartitionKeys = []string{"region", "n"}
		server.AddTable("db", "t", resttest.Table{Location: t.TempDir(), Schema: schema})
		var partitions []catalog.Partition
		for n := from; n < to; n++ {
			partitions = append(partitions, catalog.Partition{Spec: map[string]string{"region": fmt.Sprint("r", n%2), "n": fmt.Sprint(n)}, RecordCount: 1, FileCount: 1})
		}
		server.AddPartitions("db", "t", partitions...)
		return server
	}
	server := serve(0, 100_000)
	const list = `ls "db/t/where/n between 70000 and 70019 and region = 'r1'/partitions/region=r1" | paste -sd' '`
	const want = "n=70001 n=70003 n=70005 n=70007 n=70009 n=70011 n=70013 n=70015 n=70017 n=70019\n"

	m := mountREST(t, server, "--ttl", "1h")
	server.Reset()
	equal(t, "pushed down", m.Shell(list), want)
	if requests := server.Requests(); len(requests) > 5 {
		t.Errorf("%d requests: %s", len(requests), requests)
	}
	server.Reset()
	contains(t, "one by name", m.Read("db/t/partitions/region=r0/n=12344/partition.json"), `"records": 1`)
	if requests := server.Count(); requests > 5 {
		t.Errorf("one partition by name took %d requests", requests)
	}

	server = serve(67_010, 73_000) // these are all read; the matches span two pages in the middle
	server.Behave(resttest.Behavior{IgnoreFilters: true, PageSize: 1000})
	equal(t, "a server that ignores the filter", mountREST(t, server, "--ttl", "1h").Shell(list), want)
	server.Behave(resttest.Behavior{PageSize: 1000})
	server.Lack(resttest.PartitionsByFilter)
	equal(t, "a server that lacks the route", mountREST(t, server, "--ttl", "1h").Shell(list), want)
}

func TestRESTCommitWhoseReplyIsLost(t *testing.T) {
	t.Parallel()
	server := resttest.New(t, resttest.Config{})
	m := mountREST(t, server, "--writable")
	must.Succeed(t, os.MkdirAll(m.Path(blobs), 0o755))
	server.DropReplies(resttest.Commit, 1)
	m.Write(blobs+"/once", "once")
	m.Sync()
	equal(t, "snapshots", m.List("media/files/snapshots"), "1.json latest.json")
	equal(t, "rows", strings.Count(m.Read("media/files/data.jsonl"), "\n"), 1)
}
