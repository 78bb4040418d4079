//go:build interop

package metastores

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/local"
)

var raceCommits = flag.Int("race-commits", 15, "how many commits Java and the mount each make in a race")

func parseSchema(fields, rest string) *spec.Schema {
	return must.Get(spec.ParseSchema([]byte(`{"version": 3, "id": 0, "highestFieldId": 9, "fields": [` + fields + `], ` + rest + `}`)))
}

func fileSchema() *spec.Schema {
	return parseSchema(`{"id": 0, "name": "key", "type": "STRING"}, {"id": 1, "name": "size", "type": "BIGINT"}, {"id": 2, "name": "data", "type": "BLOB"}`,
		`"partitionKeys": [], "primaryKeys": [], "options": {"row-tracking.enabled": "true", "data-evolution.enabled": "true"}`)
}

func blobRow(name string) harness.Row {
	return harness.Row{"key": name, "size": len(name), "data": []byte(name)}
}

// sameBlobs checks that each file holds its own name.
func sameBlobs(t *testing.T, what string, rows []harness.Row, names ...string) {
	t.Helper()
	var got, want []harness.Row
	for _, row := range rows {
		got = append(got, harness.Row{"key": row["key"], "data": row["data"]})
	}
	for _, name := range names {
		want = append(want, harness.Row{"key": name, "data": harness.Digest([]byte(name))})
	}
	harness.Same(t, what, got, want)
}

// checkWithJava has each side read and write a table that the other made.
func checkWithJava(t *testing.T, options map[string]string) {
	keyed := parseSchema(`{"id": 0, "name": "dt", "type": "STRING NOT NULL"}, {"id": 1, "name": "k", "type": "INT NOT NULL"}, {"id": 2, "name": "v", "type": "STRING"}`,
		`"partitionKeys": ["dt"], "primaryKeys": ["dt", "k"], "options": {"bucket": "2", "metastore.partitioned-table": "true"}`)
	rows := []harness.Row{{"dt": "a", "k": 1, "v": "java"}, {"dt": "b c", "k": 2, "v": nil}}
	harness.Do(t, harness.JavaPaimon, options,
		harness.Step{Op: harness.Create, Table: "theirs.keyed", Schema: keyed}, harness.Step{Op: harness.Append, Table: "theirs.keyed", Rows: rows},
		harness.Step{Op: harness.Create, Table: "theirs.files", Schema: fileSchema()},
		harness.Step{Op: harness.Append, Table: "theirs.files", Rows: []harness.Row{blobRow("java")}})

	m := mount(t, options, "--writable", "--ttl", "0")
	m.Extend(10 * time.Minute)
	equal(t, "the tables", m.List("theirs"), "files keyed")
	harness.Same(t, "the mount", rowsOf(t, m, "theirs/keyed"), rows)
	equal(t, "Java's file", m.Read("theirs/files/blobs/java"), "java")
	m.Shell("mkdir -p ours/draft/blobs; mv ours/draft ours/files; for db in ours theirs; do printf mount > $db/files/blobs/mount; done")
	m.Sync()

	c, id := open(t, options, local.New()), catalog.Identifier{Database: "ours", Object: "keyed"}
	must.Succeed(t, c.CreateTable(t.Context(), id, keyed, false))
	must.Succeed(t, must.Get(c.Table(t.Context(), id)).(catalog.Alterer).Alter(t.Context(), catalog.SchemaChange{AddColumns: catalogtest.Schema("added").Fields}))
	m.Write("theirs/keyed/insert/rows.csv", "dt,k,v\na,1,mount\nnew,3,mount\n")
	m.Write("ours/keyed/insert/rows.jsonl", `{"dt": "b", "k": 2, "v": "mount", "added": "first"}`+"\n")
	m.Sync()
	added := []harness.Row{{"dt": "a", "k": 1, "v": "java", "added": "too"}}
	got := harness.Do(t, harness.JavaPaimon, options,
		harness.Step{Op: harness.Append, Table: "ours.files", Rows: []harness.Row{blobRow("java")}},
		harness.Step{Op: harness.Append, Table: "ours.keyed", Rows: added},
		harness.Step{Op: harness.Scan, Table: "ours.files"}, harness.Step{Op: harness.Scan, Table: "theirs.files"},
		harness.Step{Op: harness.Scan, Table: "ours.keyed"}, harness.Step{Op: harness.Scan, Table: "theirs.keyed"})
	sameBlobs(t, "ours.files", got[2], "java", "mount")
	sameBlobs(t, "theirs.files", got[3], "java", "mount")
	added = append(added, harness.Row{"dt": "b", "k": 2, "v": "mount", "added": "first"})
	harness.Same(t, "ours.keyed", got[4], added)
	harness.Same(t, "ours.keyed in the mount", rowsOf(t, m, "ours/keyed"), added)
	harness.Same(t, "theirs.keyed", got[5], []harness.Row{{"dt": "a", "k": 1, "v": "mount"}, rows[1], {"dt": "new", "k": 3, "v": "mount"}})
}

// pausingStore calls pause before it publishes a snapshot.
type pausingStore struct {
	storage.Store
	pause func()
}

func (s pausingStore) Publish(ctx context.Context, location string, data []byte) error {
	if strings.Contains(location, "/snapshot/") {
		s.pause()
	}
	return s.Store.Publish(ctx, location, data)
}

// checkLock shows that Java's lock and ours are one: each keeps the other out.
func checkLock(t *testing.T, options map[string]string) {
	options = maps.Clone(options)
	options["lock-acquire-timeout"], options["lock-check-max-sleep"] = "3 s", "100 ms" // for JDBC, also how long Java's lock lasts
	var askJava func() string
	id := catalog.Identifier{Database: "locks", Object: "t"}
	ours := maps.Clone(options)
	ours["lock-acquire-timeout"] = "200 ms"
	c := open(t, ours, pausingStore{local.New(), func() { equal(t, "Java, while we commit", askJava(), "busy") }})
	must.Succeed(t, c.CreateDatabase(t.Context(), id.Database, false))
	must.Succeed(t, c.CreateTable(t.Context(), id, catalogtest.Schema("a"), false))
	table := must.Get(c.Table(t.Context(), id))

	java := harness.CatalogCommand(t, options, "HoldLock", string(must.Get(json.Marshal(options))), id.String())
	java.Stderr = os.Stderr
	in, out := must.Get(java.StdinPipe()), bufio.NewScanner(must.Get(java.StdoutPipe()))
	must.Succeed(t, java.Start())
	askJava = func() string {
		fmt.Fprintln(in)
		out.Scan()
		return out.Text()
	}
	must.Succeed(t, table.Publish(t.Context(), catalogtest.Next(nil)))
	equal(t, "Java, after our commit", askJava(), "held")
	next := catalogtest.Next(must.Get(table.LatestSnapshot(t.Context())))
	contains(t, "a commit under Java's lock", fmt.Sprint(table.Publish(t.Context(), next)), "another writer has held it")
	must.Succeed(t, in.Close())
	must.Succeed(t, java.Wait())
}

// checkRace has Java and a mount commit to one table at once.
func checkRace(t *testing.T, options map[string]string) {
	m := mount(t, options, "--writable", "--ttl", "0")
	m.Extend(10 * time.Minute)
	m.Shell("mkdir -p race/t/blobs")
	var steps []harness.Step
	var names []string
	for i := range *raceCommits {
		names = append(names, fmt.Sprint("java", i), fmt.Sprint("mount", i))
		steps = append(steps, harness.Step{Op: harness.Append, Table: "race.t", Rows: []harness.Row{blobRow(names[2*i])},
			Options: map[string]string{"commit.max-retries": "1000", "commit.max-retry-wait": "100 ms"}})
	}
	var java sync.WaitGroup
	defer java.Wait()
	java.Go(func() { t.Run("java", func(t *testing.T) { harness.Do(t, harness.JavaPaimon, options, steps...) }) })
	for i := range *raceCommits {
		// Keeping pace with Java makes the two meet all the way.
		mounttest.Eventually(t, func() error {
			_, err := os.Stat(m.Path("race/t/blobs", names[2*max(0, i-1)]))
			return err
		})
		m.Write("race/t/blobs/"+names[2*i+1], names[2*i+1])
		m.Sync()
	}
	java.Wait()
	sameBlobs(t, "Java's reading", harness.Read(t, harness.JavaPaimon, options, "race.t")["race.t"], names...)
	equal(t, "the mount's files", len(strings.Fields(m.List("race/t/blobs"))), len(names))
	table := must.Get(open(t, options, local.New()).Table(t.Context(), catalog.Identifier{Database: "race", Object: "t"}))
	equal(t, "snapshots", must.Get(table.LatestSnapshot(t.Context())).ID, int64(len(names)))
	equal(t, "sys/errors", m.Read("sys/errors"), "")
}
