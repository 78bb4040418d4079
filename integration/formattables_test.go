package integration

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/formattest"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/resttest"
	"github.com/paimonfs/paimonfs/spec"
)

// putFiles writes files in place, given as paths and contents in turn.
func putFiles(t *testing.T, dir string, files ...string) {
	for file := range slices.Chunk(files, 2) {
		must.Succeed(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, file[0])), 0o755))
		must.Succeed(t, os.WriteFile(filepath.Join(dir, file[0]), []byte(file[1]), 0o644))
	}
}

func formatSchema(format string, keys []string, columns ...string) *spec.Schema {
	schema := sample.Schema(columns...)
	schema.PartitionKeys, schema.Options = keys, map[string]string{"type": "format-table", "file.format": format}
	return schema
}

// putFormatTable makes db.NAME as a filesystem catalog keeps it, and returns its directory.
func putFormatTable(t *testing.T, warehouse, name string, schema *spec.Schema, files ...string) string {
	dir := filepath.Join(warehouse, "db.db", name)
	putFiles(t, dir, append(files, "schema/schema-0", string(must.Get(json.Marshal(schema))))...)
	return dir
}

func salesSchema() *spec.Schema {
	return formatSchema("csv", []string{"region", "month"}, "region STRING", "id INT", "month INT", "note STRING")
}

var salesFiles = []string{
	"region=eu/month=01/b", "2,two\n", "region=eu/month=01/a", "1,one\n", "region=eu/month=2/x/c", "3,\n", "region=u%2Fs/month=2/d", "4,\"a,b\"\n",
	"region=eu/month=2/_SUCCESS", "9", "_temporary/month=1/e", "9",
}

func TestFormatTableRowsAndPartitions(t *testing.T) {
	t.Parallel()
	warehouse := t.TempDir()
	putFormatTable(t, warehouse, "sales", salesSchema(), salesFiles...)
	putFormatTable(t, warehouse, "events", formatSchema("json", nil, "id INT"), "part-0", `{"id": 1}`, "schemas/part-1", `{"id": 2}`)
	putFormatTable(t, warehouse, "hive", formatSchema("orc", nil, "medium BIGINT", "absent INT"), "000000_0", string(formattest.Sample("zlib.orc")))
	putFormatTable(t, warehouse, "lines", formatSchema("text", nil, "line STRING"))
	putFormatTable(t, warehouse, "cut", formatSchema("orc", nil, "medium BIGINT"), "000000_0", string(formattest.Sample("zlib.orc")[:999]))
	s3 := mounttest.FakeS3(t)
	s3.Upload(warehouse)
	for _, m := range []*mounttest.Mount{mounttest.Start(t, warehouse), s3.Mount()} {
		const all = "region,id,month,note\neu,1,1,one\neu,2,1,two\neu,3,2,\nu/s,4,2,\"a,b\"\n"
		equal(t, "data.csv", m.Read("db/sales/data.csv"), all)
		equal(t, "head.csv", m.Read("db/sales/head.csv"), all)
		equal(t, "the parts", m.Shell("cat db/sales/parts/jsonl/*"), m.Shell("cat db/sales/data.jsonl"))
		equal(t, "a query", m.Read("db/sales/where/month eq 2 and id lt 4/select/id,region/data.csv"), "id,region\n3,eu\n")
		contains(t, "README", m.Read("db/sales/README"), "plain csv files", "where/id gt 100/data.csv", "csv.mode")
		equal(t, "only keys", m.Read("db/sales/select/month/data.csv"), "month\n1\n1\n2\n2\n")
		equal(t, "the partitions", m.List("db/sales/partitions")+" "+m.List("db/sales/partitions/region=eu"), "region=eu region=u%2Fs month=1 month=2")
		equal(t, "filtered partitions", m.List("db/sales/where/month eq 1/partitions"), "region=eu")
		equal(t, "a partition", m.Read("db/sales/partitions/region=eu/month=1/data.csv"), "region,id,month,note\neu,1,1,one\neu,2,1,two\n")
		contains(t, "partition.json", m.Read("db/sales/partitions/region=eu/month=1/partition.json"), `"files": 2`, `"bytes": 12`, `"records": -1`)
		fails(t, "another partition", readError(m.Path("db/sales/partitions/region=eu/month=3/data.csv")), syscall.ENOENT)
		equal(t, "no partitions", m.Read("db/events/data.csv"), "id\n1\n2\n")
		contains(t, "ORC", m.Read("db/hive/head.jsonl"), `"absent":null`)
		fails(t, "a file that is cut short", readError(m.Path("db/cut/data.csv")), syscall.EIO)
		for _, name := range []string{"lines/data.csv", "sales/system/files.csv", "sales/stats.json", "sales/bookmark", "sales/since/snapshot/0/data.csv"} {
			fails(t, name, readError(m.Path("db", name)), syscall.ENOTSUP)
		}
	}
}

func TestFormatTableOfParquetFiles(t *testing.T) {
	t.Parallel()
	warehouse := t.TempDir()
	m := mounttest.Start(t, "--ttl", "0", warehouse)
	n := newNumbers(t, catalogtest.Local(t, warehouse))
	n.append(t, 3)
	stored := must.Get(os.ReadFile(must.Get(filepath.Glob(filepath.Join(warehouse, "db.db/t/bucket-0/*.parquet")))[0]))
	schema := formatSchema("parquet", []string{"day"}, "text STRING", "day DATE", "id BIGINT")
	putFormatTable(t, warehouse, "plain", schema, "day=2026-01-31/a.parquet", string(stored), "day=2026-02-01/b", string(stored))
	want := m.Read("db/plain/data.csv")
	contains(t, "data.csv", want, "text,day,id\nrow 0,2026-01-31,0\n", "row 2,2026-02-01,2\n")
	putFormatTable(t, warehouse, "copy", formatSchema("parquet", nil, "text STRING", "day DATE", "id BIGINT"), "all", m.Read("db/plain/data.parquet"))
	equal(t, "data.parquet, read again", m.Read("db/copy/data.csv"), want)

	// Its bytes are those of the table's file, so an open one cannot outlast that.
	open := must.Get(os.Open(m.Path("db/copy/select/id/data.parquet")))
	defer open.Close()
	putFiles(t, warehouse, "db.db/copy/all", string(stored))
	_, err := io.ReadAll(open)
	fails(t, "a copy of a replaced file", err, syscall.EIO)
}

func TestFormatTableFollowsItsFiles(t *testing.T) {
	t.Parallel()
	warehouse := t.TempDir()
	dir := putFormatTable(t, warehouse, "t", salesSchema(), salesFiles...)
	m := mounttest.Start(t, "--ttl", "0", warehouse)
	const ids, us = "db/t/select/id/data.csv", "db/t/partitions/region=u%2Fs/month=2/data.csv"
	modTime := func(name string) time.Time { return must.Get(os.Stat(m.Path(name))).ModTime() }
	equal(t, "at first", m.Read(ids), "id\n1\n2\n3\n4\n")
	names, before, untouched, listed := strings.Fields(m.List("db/t/parts/csv")), modTime(ids), modTime(us), modTime("db/t/parts/csv")

	// The name, the size and the time stay as they were.
	replaced := filepath.Join(dir, "region=eu/month=01/a")
	written := must.Get(os.Stat(replaced)).ModTime()
	putFiles(t, dir, ".new", "7,one\n")
	must.Succeed(t, os.Chtimes(dir+"/.new", written, written))
	must.Succeed(t, os.Rename(dir+"/.new", replaced))
	eventuallyReads(t, m, ids, "id\n7\n2\n3\n4\n")
	if now := strings.Fields(m.List("db/t/parts/csv")); now[0] == names[0] || !slices.Equal(now[1:], names[1:]) {
		t.Errorf("the parts were %v, and are %v", names, now)
	}
	if modTime(ids).Equal(before) || !modTime(us).Equal(untouched) || !modTime("db/t/parts/csv").After(listed) {
		t.Error("the times do not follow the change")
	}
	fails(t, "the part of the replaced file", readError(m.Path("db/t/parts/csv", names[0])), syscall.EIO)

	must.Succeed(t, os.RemoveAll(filepath.Join(dir, "region=eu")))
	putFiles(t, dir, "region=x/month=1/a", "8,eight")
	eventuallyReads(t, m, ids, "id\n4\n8\n")
	equal(t, "the partitions", m.List("db/t/partitions"), "region=u%2Fs region=x")
}

func TestFormatTableNeverMixesVersionsOfAFile(t *testing.T) {
	t.Parallel()
	warehouse, s3 := t.TempDir(), mounttest.FakeS3(t)
	dir := putFormatTable(t, warehouse, "t", formatSchema("csv", nil, "n INT"), "f", "1\n2\n")
	must.Succeed(t, os.Chtimes(dir+"/f", time.Time{}, time.Now().Add(-time.Minute)))
	s3.Upload(warehouse)
	mounts := []*mounttest.Mount{mounttest.Start(t, "--ttl", "1h", warehouse), s3.Mount("--ttl", "1h")}
	var listed []string
	for _, m := range mounts {
		listed = append(listed, m.List("db/t/parts/csv"))
	}
	putFiles(t, dir, "f", "3\n4\n")
	s3.Upload(warehouse)
	for i, m := range mounts {
		fails(t, "a part that was listed before the change", readError(m.Path("db/t/parts/csv", listed[i])), syscall.EIO)
		contains(t, "sys/errors", m.Read("sys/errors"), "the file has changed")
		equal(t, "the next read", m.Read("db/t/data.csv"), "n\n3\n4\n")
	}
}

func TestFormatTableWithRegisteredPartitions(t *testing.T) {
	t.Parallel()
	server, dir, elsewhere := resttest.New(t, resttest.Config{}), t.TempDir(), t.TempDir()
	putFiles(t, dir, salesFiles...)
	putFiles(t, elsewhere, "f", "5,five")
	server.AddTable("db", "t", resttest.Table{Location: dir, Schema: salesSchema(), Options: salesSchema().Options})
	partition := func(region, month string) catalog.Partition {
		return catalog.Partition{Spec: map[string]string{"region": region, "month": month}}
	}
	moved := partition("zz", "9")
	moved.Options = map[string]string{"path": "file:" + elsewhere}
	server.AddPartitions("db", "t", partition("eu", "01"), partition("u/s", "2"), partition("none", "2"), moved)

	m := mountREST(t, server)
	equal(t, "a filter", m.Read("db/t/where/month lt 3/select/id/data.csv"), "id\n1\n2\n4\n")
	equal(t, "requests by filter", server.Count(resttest.PartitionsByFilter), 1)
	equal(t, "requests for all", server.Count(resttest.ListPartitions), 0)
	equal(t, "a partition", m.Read("db/t/select/id/partitions/region=eu/month=1/data.csv"), "id\n1\n2\n")
	equal(t, "the partitions", m.List("db/t/partitions"), "region=eu region=none region=u%2Fs region=zz")
	fails(t, "a partition outside the table", readError(m.Path("db/t/data.csv")), syscall.EACCES)
	equal(t, "with permission", mountREST(t, server, "--allow-uri", elsewhere).Read("db/t/select/id/data.csv"), "id\n1\n2\n4\n5\n")
}
