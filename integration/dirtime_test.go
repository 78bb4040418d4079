package integration

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/resttest"
)

func modTime(t *testing.T, m *mounttest.Mount, dir string) time.Time {
	t.Helper()
	info, err := os.Stat(m.Path(dir))
	must.Succeed(t, err)
	return info.ModTime()
}

// checkTimes makes a change, which must move the times of some directories forward, and leave the others.
func checkTimes(t *testing.T, m *mounttest.Mount, ttl time.Duration, all []string, what string, change func(), moved ...string) {
	t.Helper()
	before := map[string]time.Time{}
	for _, dir := range slices.Concat(all, moved) {
		before[dir] = modTime(t, m, dir)
	}
	change()
	time.Sleep(ttl + 30*time.Millisecond) // the TTL is the promise under test, and the kernel counts it in ticks
	for dir, was := range before {
		if now := modTime(t, m, dir); slices.Contains(moved, dir) && !now.After(was) || !slices.Contains(moved, dir) && !now.Equal(was) {
			t.Errorf("after %s, the time of /%s went from %v to %v", what, dir, was, now)
		}
	}
}

func newTable(t *testing.T, c catalog.Catalog, database, name string, partitionKeys ...string) catalog.Table {
	schema := sample.Schema("a INT", "b INT", "id INT")
	schema.PartitionKeys = partitionKeys
	table, err := sample.Create(t.Context(), c, catalog.Identifier{Database: database, Object: name}, schema)
	must.Succeed(t, err)
	return table
}

func appendRow(t *testing.T, table catalog.Table, values ...string) {
	schema, _, err := table.LatestSchema(t.Context())
	must.Succeed(t, err)
	batch, err := sample.Batch(schema.Fields, values)
	must.Succeed(t, err)
	must.Succeed(t, sample.Append(t.Context(), table, batch))
}

func TestADirectorysTimeMovesWithItsListing(t *testing.T) {
	t.Parallel()
	const ttl = 100 * time.Millisecond
	for _, flags := range [][]string{{"--layout", "tree"}, {"--writable"}} {
		warehouse := t.TempDir()
		c := catalogtest.Local(t, warehouse)
		table := newTable(t, c, "db", "t", "a", "b")
		appendRow(t, table, "1", "1", "1")
		newTable(t, c, "other", "t")
		m := mounttest.Start(t, append(flags, "--ttl", ttl.String(), warehouse)...)
		all := []string{"", "db", "other", "other/t", "db/t", "db/t/schemas", "db/t/snapshots", "db/t/tags", "db/t/branches",
			"db/t/partitions/a=1/b=1", "db/t/at/snapshot/1/partitions"}
		check := func(what string, change func(), moved ...string) {
			t.Helper()
			checkTimes(t, m, ttl, all, what, change, moved...)
		}
		shell := func(script string) func() {
			return func() { m.Shell("cd " + filepath.Join(warehouse, "db.db/t") + "; " + script) }
		}
		rows := []string{"db/t", "db/t/snapshots", "db/t/at/snapshot", "db/t/partitions", "db/t/partitions/a=1", "db/t/where/id gt 0"}
		check("nothing", func() { m.Shell("ls -lR > /dev/null") })
		check("a commit", func() { appendRow(t, table, "1", "2", "2") }, rows...)
		check("a commit to a partition", func() { appendRow(t, table, "1", "2", "3") }, append(rows, "db/t/partitions/a=1/b=2")...)
		check("a tag", func() { must.Succeed(t, sample.Tag(t.Context(), table, "v1")) }, "db/t/tags", "db/t/at/tag")
		check("a tag's removal", shell("rm tag/tag-v1"), "db/t/tags", "db/t/at/tag")
		check("a rollback", shell("rm snapshot/snapshot-3"), rows...)
		check("a branch", shell("mkdir -p branch/branch-b; cp -r schema branch/branch-b"), "db/t/branches")
		check("a schema", shell("cp schema/schema-0 schema/schema-1"), "db/t", "db/t/schemas")
		all = all[:len(all)-1]
		check("expiry", shell("rm snapshot/snapshot-1"), "db/t/snapshots")
		check("a table", func() { newTable(t, c, "db", "u") }, "db")
		check("a table's removal", shell("rm -r ../u"), "db")
		check("a database", func() { newTable(t, c, "new", "t") }, "")
		equal(t, "sys/errors", m.Read("sys/errors"), "")
	}
}

func TestOurOwnChangesMoveTimesAtOnce(t *testing.T) {
	t.Parallel()
	m, _ := fileTable(t, "--ttl", "1h")
	check := func(script string, moved ...string) {
		t.Helper()
		checkTimes(t, m, 0, []string{"", "media"}, script, func() { m.Shell(script) }, moved...)
	}
	check("mkdir db", "")
	check("mkdir media/t", "media")
	check("mv media/t db/t", "media", "db")
	check("echo a > "+blobs+"/a; sync "+blobs, "media/files", "media/files/snapshots")
}

func TestTimesOfBlobDirectoriesMove(t *testing.T) {
	t.Parallel()
	const ttl = 100 * time.Millisecond
	writer, warehouse := fileTable(t, "--allow-delete")
	writer.Shell("cd " + blobs + "; mkdir d; echo a > d/a; sync .")
	for _, m := range []*mounttest.Mount{
		mounttest.Start(t, "--ttl", ttl.String(), warehouse),
		mounttest.Start(t, "--ttl", ttl.String(), "--writable", warehouse),
		writer,
	} {
		for _, step := range [][2]string{{"echo b > b", blobs}, {"echo b > d/b", blobs + "/d"}, {"rm d/b", blobs + "/d"}, {"rm b", blobs}} {
			checkTimes(t, m, ttl, nil, step[0], func() { writer.Shell("cd " + blobs + "; " + step[0] + "; sync .") }, step[1])
		}
		checkTimes(t, m, ttl, []string{blobs, blobs + "/d"}, "nothing", func() { m.Shell("ls -lR " + blobs) })
	}
}

func TestEveryWayToStatADirectoryGivesOneTime(t *testing.T) {
	t.Parallel()
	warehouse := t.TempDir()
	table := newTable(t, catalogtest.Local(t, warehouse), "db", "t", "a", "b")
	appendRow(t, table, "1", "1", "1")
	m := mounttest.Start(t, "--ttl", "100ms", warehouse)
	held := map[string]*os.File{}
	for _, dir := range []string{"db/t/snapshots", "db/t/partitions", "db/t/partitions/a=1", "db/t/partitions/a=1/b=1"} {
		file, err := os.Open(m.Path(dir))
		must.Succeed(t, err)
		defer file.Close()
		held[dir] = file
	}
	fstat := func(dir string) time.Time { return must.Get(held[dir].Stat()).ModTime() }
	before, seen := map[string]time.Time{}, map[string]time.Time{}
	for dir := range held {
		before[dir] = fstat(dir)
	}
	appendRow(t, table, "1", "1", "2")
	for dir := range held {
		mounttest.Eventually(t, func() error {
			if seen[dir] = fstat(dir); seen[dir].Equal(before[dir]) {
				return fmt.Errorf("the time of %s has not moved", dir)
			}
			return nil
		})
	}
	for dir, want := range seen {
		equal(t, "stat and fstat of "+dir, modTime(t, m, dir), want)
		listed := m.Shell(fmt.Sprintf("ls -l --time-style=+%%s%%N %s | grep ' %s$'", filepath.Dir(dir), filepath.Base(dir)))
		contains(t, "ls -l of "+dir, listed, fmt.Sprint(want.UnixNano()))
	}
}

func TestTimesTakeNoRequestForEachEntry(t *testing.T) {
	t.Parallel()
	remote := mounttest.FakeS3(t)
	const many = 100
	c := remote.Catalog()
	var rows [][]string
	for i := range many {
		newTable(t, c, "db", fmt.Sprint("t", i))
		must.Succeed(t, c.CreateDatabase(t.Context(), fmt.Sprint("db", i), false))
		rows = append(rows, []string{fmt.Sprint(i), "1", "1"})
	}
	table := newTable(t, c, "parts", "t", "a", "b")
	schema, _, err := table.LatestSchema(t.Context())
	must.Succeed(t, err)
	batch, err := sample.Batch(schema.Fields, rows...)
	must.Succeed(t, err)
	must.Succeed(t, sample.Append(t.Context(), table, batch))

	m := remote.Mount("--ttl", "1h")
	for _, dir := range []string{".", "db", "parts/t/partitions"} {
		m.List(dir)
		before := remote.Requests()
		m.Shell("ls -l " + dir)
		if requests := remote.Requests() - before; requests > many/2 {
			t.Errorf("the times in %s took %d requests", dir, requests)
		}
	}
}

func TestAPollerOfManyDatabasesSeesEachNewTable(t *testing.T) {
	t.Parallel()
	warehouse := t.TempDir()
	c := catalogtest.Local(t, warehouse)
	const many = 30
	for i := range many {
		newTable(t, c, fmt.Sprint("db", i), "t")
	}
	m := mounttest.Start(t, "--ttl", "20ms", warehouse)
	const times = "find . -mindepth 1 -maxdepth 1 -name 'db*' -printf '%p %T@\n'"
	m.Shell("ls db*")
	before := strings.Split(strings.TrimSpace(m.Shell(times)), "\n")
	equal(t, "databases", len(before), many)
	for i := range many {
		newTable(t, c, fmt.Sprint("db", i), "u")
	}
	mounttest.Eventually(t, func() error {
		now := strings.Split(m.Shell(times), "\n")
		if i := slices.IndexFunc(before, func(line string) bool { return slices.Contains(now, line) }); i >= 0 {
			return fmt.Errorf("%s has not moved", before[i])
		}
		return nil
	})
}

func TestTimesMoveOnObjectStoresAndRESTCatalogs(t *testing.T) {
	t.Parallel()
	const ttl = 100 * time.Millisecond
	remote := mounttest.FakeS3(t)
	table := newNumbers(t, remote.Catalog())
	table.append(t, 1)
	m := remote.Mount("--ttl", ttl.String())
	m.List("db/t/files/snapshot")
	checkTimes(t, m, ttl, []string{"", "db"}, "a commit", func() { table.append(t, 1) }, "db/t", "db/t/snapshots", "db/t/files/snapshot")

	server := resttest.New(t, resttest.Config{})
	schema := sample.Schema("a INT", "id INT")
	schema.PartitionKeys = []string{"a"}
	server.AddTable("db", "t", resttest.Table{Location: t.TempDir(), Schema: schema, Options: map[string]string{"metastore.partitioned-table": "true"}})
	register := func(value string) {
		server.AddPartitions("db", "t", catalog.Partition{Spec: map[string]string{"a": value}})
	}
	register("1")
	m = mountREST(t, server, "--ttl", ttl.String())
	equal(t, "partitions", m.List("db/t/partitions"), "a=1")
	all := []string{"", "db", "db/t/partitions"}
	checkTimes(t, m, ttl, all, "a partition with no snapshot", func() { register("2") }, "db/t/partitions")
	checkTimes(t, m, ttl, all, "a view", func() { server.AddView("db", "v", "SELECT 1") }, "db")
	checkTimes(t, m, ttl, all, "a database", func() { server.AddDatabase("new") }, "")
}

func TestTheTopAnswersStatWhileTheStoreHangs(t *testing.T) {
	t.Parallel()
	remote := mounttest.FakeS3(t)
	m := remote.Mount("--ttl", "0", "--timeout", "1h")
	before := modTime(t, m, "")
	released := make(chan struct{})
	defer close(released)
	remote.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		<-released
		next.ServeHTTP(w, r)
	})
	equal(t, "the time", modTime(t, m, ""), before)
	equal(t, "the daemon in sys/status.json", m.Count("pid"), int64(m.PID()))
}
