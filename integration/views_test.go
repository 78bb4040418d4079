package integration

import (
	"encoding/json"
	"os"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/fixture"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
)

func TestADialectIsHonouredOrRefused(t *testing.T) {
	t.Parallel()
	m := mounttest.Start(t, sampleWarehouse(t))
	const chen = "shop/customers/where/id eq 3/select/city as Stadt,since/as/"
	equal(t, "the rows", m.Read(chen+"semicolon,crlf,dayfirst,GBK/data.csv"), "Stadt;since\r\n\xba\xbc\xd6\xdd;11/11/2023\r\n")
	equal(t, "the rows in another dialect", m.Read(chen+"noheader/head.tsv"), "杭州\t2023-11-11\n")
	equal(t, "renamed keys", m.Read(chen+"crlf/data.jsonl"), `{"Stadt":"杭州","since":"2023-11-11"}`+"\r\n")
	for _, name := range []string{"semicolons", "comma,tab", "ignoreextra", "bom,gbk", "pipe/data.tsv", "bom/data.jsonl", "crlf/data.parquet", "bom/data.xlsx", "gbk/parts/jsonl"} {
		fails(t, name, readError(m.Path(chen+name)), syscall.EINVAL)
	}
	fails(t, "a character that the charset lacks", readError(m.Path(chen+"windows-1252/data.csv")), syscall.EILSEQ)
	contains(t, "sys/errors", m.Read("sys/errors"), `column "Stadt": windows-1252 has no character U+676D`, `"semicolons" is not a word`, "noheader, crlf, bom")
}

func TestViewsOfBlobsFollowTheTableAndTakeNoWrites(t *testing.T) {
	t.Parallel()
	warehouse := t.TempDir()
	schema := sample.Schema("name STRING", "label STRING", "data BLOB")
	schema.Options = rowedit.FileTableSchema(false).Options
	schema.Options["paimonfs.name-column"] = "name"
	table := must.Get(sample.Create(t.Context(), catalogtest.Local(t, warehouse), catalog.Identifier{Database: "db", Object: "t"}, schema))
	add := func(name, label, content string) {
		batch := must.Get(sample.Batch(schema.Fields[:2], []string{name, label}))
		must.Succeed(t, sample.Change(t.Context(), table, rowedit.Changes{Appends: []rowedit.Row{{
			Values: map[string]*column.Vector{"name": batch.Columns[0], "label": batch.Columns[1]},
			Blobs:  map[string]*datafile.Blob{"data": {Source: datafile.Bytes([]byte(content))}},
		}}}))
	}
	add("d/a.png", "dog", "0")
	add("d/a.png", "cat", "1")
	add("d/a.png~0", "cat", "2")
	m := mounttest.Start(t, "--writable", "--allow-delete", "--ttl", "100ms", warehouse)
	const cats = "db/t/where/label eq 'cat'/"
	sameFiles(t, "cats", readTree(t, m.Path(cats, "blobs")), map[string]string{"d/a.png": "1", "d/a.png%7E0": "2"})
	fails(t, "the name of a dog", readError(m.Path(cats, "blobs/d/a.png~0")), syscall.ENOENT)
	equal(t, "the paths in the rows", m.Shell(`cd "`+cats+`"; cat $(cat select/data/as/noheader/data.tsv)`), "12")
	labelled := map[string]string{"dog/d%2Fa.png": "0", "cat/d%2Fa.png": "1", "cat/d%2Fa.png~0": "2"}
	sameFiles(t, "by label", readTree(t, m.Path("db/t/by/label")), labelled)

	fails(t, "a new file", os.WriteFile(m.Path(cats, "blobs/new"), nil, 0o644), syscall.EROFS)
	fails(t, "a new file in a class", os.WriteFile(m.Path("db/t/by/label/cat/new"), nil, 0o644), syscall.EROFS)
	fails(t, "an overwrite", os.WriteFile(m.Path(cats, "blobs/d/a.png"), nil, 0o644), syscall.EROFS)
	fails(t, "a removal", os.Remove(m.Path(cats, "blobs/d/a.png")), syscall.EROFS)
	fails(t, "a move out", os.Rename(m.Path(cats, "blobs/d/a.png"), m.Path("db/t/blobs/moved")), syscall.EROFS)
	fails(t, "a move in", os.Rename(m.Path("db/t/blobs/d/a.png"), m.Path(cats, "blobs/moved")), syscall.EROFS)

	m.Write("db/t/blobs/d/a.png", "new")
	m.Sync()
	eventuallyReads(t, m, cats+"blobs/d/a.png", "new")
	add("b.png", sample.Null, "3")
	eventuallyReads(t, m, "db/t/by/label/%NULL/b.png", "3")
	equal(t, "labelled classes", m.List("db/t/where/label is not null/by/label"), "cat dog")
	sameFiles(t, "by label, as it was", readTree(t, m.Path("db/t/at/snapshot/3/by/label")), labelled)
	sameFiles(t, "cats, as they were", readTree(t, m.Path("db/t/at/snapshot/2/where/label eq 'cat'/blobs")), map[string]string{"d/a.png": "1"})
}

func TestAClassOfArraysHasADirectoryForEachRow(t *testing.T) {
	t.Parallel()
	m := mounttest.Start(t, fixture.Copy(t))
	sameFiles(t, "albums", readTree(t, m.Path("media/albums/by/name/trip")), map[string]string{"trip/0000": "one", "trip/0002": "", "trip/0003": "four"})
	sameFiles(t, "a second BLOB column", readTree(t, m.Path("media/photos/where/label eq 'cat'/blobs.thumb")), map[string]string{"cats/tom.jpg": "small tom"})
}

func TestStatsSayWhatIsOverdue(t *testing.T) {
	t.Parallel()
	warehouse := sampleWarehouse(t)
	numbers := newNumbers(t, catalogtest.Local(t, warehouse))
	for range 5 {
		numbers.append(t, 2)
	}
	m := mounttest.Start(t, warehouse)
	type stats struct {
		Files, Bytes, Records int
		SortedRuns            int `json:"sorted_runs"`
		Snapshots             struct{ Count int }
		Overdue               []struct{ Flink, Spark string }
	}
	read := func(name string) (s stats) {
		must.Succeed(t, json.Unmarshal([]byte(m.Read(name)), &s))
		return s
	}
	s := read("db/t/stats.json")
	if s.Files != 5 || s.Records != 10 || s.Snapshots.Count != 5 || len(s.Overdue) != 1 {
		t.Fatalf("got %+v", s)
	}
	equal(t, "Flink's call", s.Overdue[0].Flink, "CALL sys.compact(`table` => 'db.t')")
	equal(t, "Spark's call", s.Overdue[0].Spark, "CALL sys.compact(table => '`db`.`t`')")
	equal(t, "sorted runs", read("shop/customers/stats.json").SortedRuns, 3)
	const day = "shop/orders/partitions/dt=2026-01-30/"
	s = read(day + "stats.json")
	equal(t, "a partition's bytes", s.Bytes, read(day+"partition.json").Bytes)
	equal(t, "a partition's records", s.Records, sample.OrdersPerDay)
	equal(t, "work that is overdue in it", len(s.Overdue), 0)
}
