package integration

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/fixture"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

// users is the primary-key table db.users.
type users struct {
	t         *testing.T
	warehouse string
	table     catalog.Table
	fields    []spec.Field
}

func newUsers(t *testing.T) *users {
	schema := sample.Schema("id INT NOT NULL", "city STRING")
	schema.PrimaryKeys, schema.Options = []string{"id"}, map[string]string{"bucket": "1"}
	u := &users{t: t, warehouse: t.TempDir(), fields: schema.Fields}
	u.table = must.Get(sample.Create(t.Context(), catalogtest.Local(t, u.warehouse), catalog.Identifier{Database: "db", Object: "users"}, schema))
	return u
}

func (u *users) upsert(id, city string) {
	must.Succeed(u.t, sample.Upsert(u.t.Context(), u.table, must.Get(sample.Batch(u.fields, []string{id, city}))))
}

func (u *users) delete(id string) {
	must.Succeed(u.t, sample.Delete(u.t.Context(), u.table, must.Get(sample.Batch(u.fields, []string{id, sample.Null}))))
}

// forget removes snapshots, as expiry does the oldest and a rollback the newest.
func (u *users) forget(ids ...int) {
	for _, id := range ids {
		must.Succeed(u.t, os.Remove(filepath.Join(u.warehouse, "db.db/users/snapshot", fmt.Sprint("snapshot-", id))))
	}
	u.table.Refresh()
}

func TestRowsThatAreReadAfterABookmarkAreNotOlder(t *testing.T) {
	t.Parallel()
	u := newUsers(t)
	u.upsert("0", "Oslo")
	m := mounttest.Start(t, "--ttl", "0", u.warehouse)
	for id := 1; id <= 3; id++ {
		u.upsert(fmt.Sprint(id), "Lima")
		got := m.Shell("cd db/users; cut -d- -f1 bookmark; tail -qn 1 data.csv since/snapshot/1/data.csv")
		equal(t, "the bookmark and the last rows", got, fmt.Sprintf("snapshot/%d\n%d,Lima\n+I,%[2]d,Lima\n", id+1, id))
	}
}

func TestPartsAndChangesAreTheSameInACopyOnS3(t *testing.T) {
	t.Parallel()
	warehouse, remote := fixture.Copy(t), mounttest.FakeS3(t)
	remote.Upload(warehouse)
	const dump = `cd shop/orders; cat bookmark since/snapshot/1/data.csv; cksum changes/*/* parts/*/* data.parquet; stat -c '%n %y' parts/csv/*`
	equal(t, "on S3", remote.Mount().Shell(dump), mounttest.Start(t, warehouse).Shell(dump))
}

func TestSinceAndBookmarkOnAMount(t *testing.T) {
	t.Parallel()
	u := newUsers(t)
	m := mounttest.Start(t, "--ttl", "0", u.warehouse)
	equal(t, "the bookmark of no commit", m.Read("db/users/bookmark"), "snapshot/0\n")
	u.upsert("1", "Oslo")
	u.upsert("2", "Lyon")
	must.Succeed(t, sample.Tag(t.Context(), u.table, "v1"))
	tagged := strings.TrimSpace(m.Read("db/users/bookmark"))
	u.upsert("2", "Paris")
	third := strings.TrimSpace(m.Read("db/users/bookmark"))
	u.delete("1")
	fourth := strings.TrimSpace(m.Read("db/users/bookmark"))

	const want = "rowkind,id,city\n-D,1,Oslo\n-U,2,Lyon\n+U,2,Paris\n"
	for _, point := range []string{tagged, "snapshot/2", "snapshot=2", "tag/v1"} {
		equal(t, point, m.Read("db/users/since/"+point+"/data.csv"), want)
	}
	equal(t, "the parts", m.Shell("cat db/users/since/tag/v1/parts/csv/*"), want)
	equal(t, "under at/", m.Read("db/users/at/"+third+"/since/"+tagged+"/as/noheader/data.csv"), "-U,2,Lyon\n+U,2,Paris\n")
	equal(t, "a tag's bookmark", m.Read("db/users/at/tag/v1/bookmark"), tagged+"\n")
	equal(t, "the points", m.List("db/users/since")+"; "+m.List("db/users/since/snapshot")+"; "+m.List("db/users/since/tag"), "snapshot tag time; 0 1 2 3 4; v1")

	u.forget(4)
	u.upsert("3", "Lima")
	for _, dir := range []string{"since/", "at/"} {
		fails(t, dir+" after a rollback", readError(m.Path("db/users", dir+fourth, "head.csv")), syscall.EIO)
	}
	u.forget(1, 2, 3)
	fails(t, "an expired bookmark", readError(m.Path("db/users/since", third, "head.csv")), syscall.EIO)
	fails(t, "an expired id", readError(m.Path("db/users/since/snapshot/1/head.csv")), syscall.EIO)
	fails(t, "an expired time", readError(m.Path("db/users/since/time/20000101/head.csv")), syscall.EIO)
	contains(t, "sys/errors", m.Read("sys/errors"), "rolled back", "snapshot 3 has expired")
	equal(t, "an expired bookmark with a tag", m.Read("db/users/since/"+tagged+"/head.csv"), "rowkind,id,city\n-U,2,Lyon\n+U,2,Paris\n+I,3,Lima\n")
}

func TestChangesListsAFileForEachCommit(t *testing.T) {
	t.Parallel()
	u := newUsers(t)
	u.upsert("1", "Oslo")
	u.upsert("1", "Lima")
	m := mounttest.Start(t, "--ttl", "0", u.warehouse)
	const dir = "db/users/changes/csv"
	equal(t, "the formats", m.List("db/users/changes"), "csv jsonl parquet tsv")
	names := strings.Fields(m.List(dir))
	equal(t, "the second name", "snapshot/"+strings.TrimLeft(strings.TrimSuffix(names[1], ".csv"), "0")+"\n", m.Read("db/users/bookmark"))
	equal(t, "the files", m.Shell("cat "+dir+"/*"), "rowkind,id,city\n+I,1,Oslo\nrowkind,id,city\n-U,1,Oslo\n+U,1,Lima\n")

	describe := "stat -c '%n %s %y' " + dir + "/" + names[1]
	file, before := m.Shell(describe), must.Get(os.Stat(m.Path(dir))).ModTime()
	u.delete("1")
	if after := must.Get(os.Stat(m.Path(dir))).ModTime(); !after.After(before) {
		t.Errorf("a commit left the directory's time at %v", after)
	}
	equal(t, "the file on another mount", mounttest.Start(t, u.warehouse).Shell(describe), file)

	u.forget(1)
	equal(t, "the files after expiry", m.Shell("cat "+dir+"/*"), "rowkind,id,city\n-D,1,Lima\n")
	rolledBack := m.List(dir)
	u.forget(3)
	u.upsert("2", "Bern")
	equal(t, "the files after a rollback", m.Shell("cat "+dir+"/*"), "rowkind,id,city\n+I,2,Bern\n")
	fails(t, "the name that was rolled back", readError(m.Path(dir, rolledBack)), syscall.EIO)
}

func TestChangesOfBlobs(t *testing.T) {
	t.Parallel()
	m, _ := fileTable(t, "--allow-delete", "--ttl", "0")
	for _, name := range []string{"kept", "changed", "removed"} {
		m.Write(blobs+"/"+name, "old")
	}
	m.Sync()
	since := "media/files/since/" + strings.TrimSpace(m.Read("media/files/bookmark"))
	m.Write(blobs+"/changed", "new")
	m.Write(blobs+"/added", "new")
	must.Succeed(t, os.Remove(m.Path(blobs, "removed")))
	m.Sync()
	equal(t, "the changes", m.Shell("tail -n +2 "+since+"/select/data/data.csv | LC_ALL=C sort"),
		"+I,blobs/added\n+U,blobs/changed\n-D,blobs/removed\n-U,blobs/changed\n")
}

// changeRecipes runs a script after the blocks of docs/changes.md, without their example calls.
func changeRecipes(t *testing.T, m *mounttest.Mount, script string) string {
	var functions []string
	for line := range strings.Lines(codeBlocks(t, "docs/changes.md", "sh")) {
		if !strings.Contains(line, " shop/") {
			functions = append(functions, line)
		}
	}
	return m.Shell(strings.Join(functions, "") + script)
}

func TestTheRecipesForChangesRunAsWritten(t *testing.T) {
	t.Parallel()
	m, _ := mountDemo(t)
	output := m.Shell("OUT=$WORK; " + codeBlocks(t, "docs/changes.md", "sh") + `head -qn 1 "$OUT"/customers/*`)
	contains(t, "the output", output, fmt.Sprintln(sample.OrdersPerDay), "rowkind,id,")
}

func TestTheNightlyIncrementKeepsItsPlace(t *testing.T) {
	t.Parallel()
	u := newUsers(t)
	m := mounttest.Start(t, "--ttl", "0", u.warehouse)
	const run, show = `increment db/users "$WORK/out"`, `; tail -qn +2 "$WORK"/out/*`
	changeRecipes(t, m, run)
	u.upsert("1", "Oslo")
	u.upsert("2", "Lyon")
	equal(t, "two runs", changeRecipes(t, m, run+"; "+run+show), "+I,1,Oslo\n+I,2,Lyon\n")
	u.delete("2")
	// The job dies before its rename.
	equal(t, "a crash", changeRecipes(t, m, `(mv() { exit 9; }; `+run+`) || echo $?`+show), "9\n+I,1,Oslo\n+I,2,Lyon\n")
	u.upsert("1", "Lima")
	equal(t, "the next run", changeRecipes(t, m, run+show), "+I,1,Oslo\n+I,2,Lyon\n-U,1,Oslo\n+U,1,Lima\n-D,2,Lyon\n")
	u.forget(4)
	u.upsert("3", "Bern")
	u.upsert("4", "Graz")
	equal(t, "after a rollback", changeRecipes(t, m, run+` 2> /dev/null || ls "$WORK/out" | wc -l`), "2\n")
}

func TestThePollerSeesEachCommitOrFails(t *testing.T) {
	t.Parallel()
	u := newUsers(t)
	m := mounttest.Start(t, "--ttl", "0", u.warehouse)
	poll := func(place string) string {
		return changeRecipes(t, m, `poll db/users "$WORK/`+place+`" cut -d'"' -f4 2> /dev/null || echo failed`)
	}
	equal(t, "no commit", poll("a"), "")
	u.upsert("1", "Oslo")
	u.upsert("1", "Lima")
	equal(t, "two commits", poll("a"), "+I\n-U\n+U\n")
	equal(t, "nothing new", poll("a"), "")
	u.delete("1")
	equal(t, "one more", poll("a"), "-D\n")
	u.forget(3)
	u.upsert("2", "Bern")
	equal(t, "a rollback", poll("a"), "failed\n")
	u.forget(1)
	equal(t, "a gap", poll("b"), "failed\n")
}

func TestFollowStreamsNewChanges(t *testing.T) {
	t.Parallel()
	for cause, end := range map[string]func(*users){
		"rolled back": func(u *users) { u.forget(3); u.upsert("5", "Graz") },
		"expired":     func(u *users) { u.upsert("5", "Graz"); u.upsert("6", "Bern"); u.forget(1, 2, 3, 4) },
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			u := newUsers(t)
			u.upsert("1", "Oslo")
			ctx, cancel := context.WithTimeout(t.Context(), mounttest.Timeout)
			defer cancel()
			var stderr strings.Builder
			cat := exec.CommandContext(ctx, mounttest.Program, "cat", "-w", u.warehouse, "--follow", "--since", "snapshot/0", "db/users/changes/csv")
			cat.Env, cat.Stderr = mounttest.Env(t.TempDir()), &stderr
			out := bufio.NewReader(must.Get(cat.StdoutPipe()))
			must.Succeed(t, cat.Start())
			expect := func(want string) {
				got := make([]byte, len(want))
				_, err := io.ReadFull(out, got)
				must.Succeed(t, err)
				equal(t, "the output", string(got), want)
			}
			expect("rowkind,id,city\n+I,1,Oslo\n")
			u.upsert("1", "Lima")
			u.delete("1")
			expect("-U,1,Oslo\n+U,1,Lima\n-D,1,Lima\n")

			must.Succeed(t, cat.Process.Signal(syscall.SIGSTOP))
			end(u)
			must.Succeed(t, cat.Process.Signal(syscall.SIGCONT))
			equal(t, "the rest", string(must.Get(io.ReadAll(out))), "")
			_ = cat.Wait()
			equal(t, "the exit status", cat.ProcessState.ExitCode(), 1)
			contains(t, "the error", stderr.String(), cause)
		})
	}
}
