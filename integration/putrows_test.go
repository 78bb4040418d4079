package integration

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/resttest"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
)

// withFiles writes files into a new directory, and puts its path for each @ of the steps.
func withFiles(t *testing.T, files map[string]string, steps []step) []step {
	dir := t.TempDir() + "/"
	for name, content := range files {
		must.Succeed(t, os.WriteFile(dir+name, []byte(content), 0o644))
	}
	for i, s := range steps {
		steps[i].args, steps[i].want = strings.ReplaceAll(s.args, "@", dir), strings.ReplaceAll(s.want, "@", dir)
	}
	return steps
}

func TestCreateFromAFile(t *testing.T) {
	eachMetastore(t, func(t *testing.T, flags []string) {
		runSteps(t, flags, withFiles(t, map[string]string{
			"users.csv":   "ID,day,zip\n1,2026-01-31,01234\n2,2026-02-01,\n1,2026-01-31,99999\n",
			"nokey.jsonl": `{"id":1}` + "\n" + `{"id":null}` + "\n",
			"german.txt":  "tag;preis\n01/02/2026;1,5\n",
			"ragged.csv":  "a,b\n1,2\n3,4,5\n",
			"schema.json": `{"fields":[{"name":"id","type":"INT"},{"name":"day","type":"STRING"},{"name":"zip","type":"STRING"}]}`,
		}, []step{
			{"create db.t --from @users.csv", 1, "`paimonfs create db` makes it"},
			{"create db", 0, ""},
			{"create db.t --from @users.csv", 0, `{"id":1,"name":"day","type":"DATE"}`},
			{"create db.t --from @users.csv", 1, "already exists"},
			{"create db.t --from @users.csv --if-not-exists", 0, ""},
			{"cat db/t/data.csv db/t/schema.json", 0, "ID,day,zip\n1,2026-01-31,01234\n2,2026-02-01,\n1,2026-01-31,99999\n{"},
			{"create db.k --from file:@users.csv --primary-key id,day --partition-by day", 0, "its 3 rows were merged into 2"},
			{"cat db/k/partitions/day=2026-01-31/data.csv", 0, "ID,day,zip\n1,2026-01-31,99999\n"},
			{"put @users.csv db/k/insert/", 0, ""},
			{"create db.g --from @german.txt --format csv --as dayfirst,decimalcomma", 0, ""},
			{"cat db/g/data.csv", 0, "2026-02-01,1.5\n"},
			{"create db.s --from @users.csv --schema @schema.json --primary-key id --set bucket=3", 0, `"options": {"bucket":"3"}`},

			{"create db.no --from @users.csv --dry-run --primary-key id", 0, `"options": {"bucket":"1"}`},
			{"create db.no --from @users.csv --primary-key user", 1, `no column "user"; the columns are ["ID" "day" "zip"]`},
			{"create db.no --from @users.csv --primary-key id --partition-by day", 1, "must also have the partition column"},
			{"create db.no --from @users.csv --set write-only=yes", 1, "true or false"},
			{"create db.no --from @ragged.csv", 1, "line 3"},
			{"create db.no --from @nokey.jsonl --primary-key id", 1, "it is NULL, but the type is NOT NULL\ntable db.no was not created"},
			{"create db.no --from @users.csv --primary-key id --set bucket=-1", 1, "table db.no was not created"},
			{"ls db", 0, "g\nk\ns\nt\n"},
			{"create db.dynamic --schema @schema.json -o table-default.primary-key=id", 0, "set the option bucket"},
		}))
	})
}

func TestPutRows(t *testing.T) {
	eachMetastore(t, func(t *testing.T, flags []string) {
		runSteps(t, flags, withFiles(t, map[string]string{
			"z.csv": "id,v\n1,z\n2,z\n", "a.csv": "id,v\n1,a\n", ".hidden.tsv": "id\tv\n3\th\n", "bad.csv": "id,v\n4,b\nfive,b\n",
			"keys.csv": "2\n", "empty.csv": "", "notes.txt": "id,v\n6,n\n", "labels.csv": "key,label\nz.csv,cat\n",
		}, []step{
			{"create db", 0, ""},
			{"create db.t --from @a.csv --primary-key id", 0, ""},
			{"put @z.csv @a.csv @.hidden.tsv db/t/insert", 0, ""},
			{"put @a.csv @bad.csv @z.csv db/t/insert/", 1, `bad.csv: line 3, column "id", value "five"`},
			{"put @a.csv @empty.csv @z.csv db/t/insert/", 1, "is empty\nloaded: 1 file, up to @a.csv\nnot tried: 1 file, from @z.csv\n"},
			{"put @z.csv @missing.csv db/t/insert/", 1, "missing.csv"},
			{"put @z.csv file:@missing.csv db/t/insert/", 1, "missing.csv"},
			{"put @z.csv @notes.txt db/t/insert/", 2, "give --format"},
			{"put @ db/t/insert/", 1, "is a directory"},
			{"put @keys.csv db/t/delete/as/noheader/", 1, "--allow-delete"},
			{"cat db/t/data.csv db/t/schema.json", 0, "id,v\n1,a\n2,z\n3,h\n{"},
			{"put @notes.txt db/t/overwrite/n.csv --allow-delete", 0, ""},
			{"put @z.csv db/t/insert/", 0, ""},
			{"put @a.csv db/t/delete/ --allow-delete", 0, ""},
			{"cat db/t/data.csv db/t/schema.json", 0, "id,v\n2,z\n6,n\n{"},
			{"put @a.csv @z.csv db/t/overwrite/ --allow-delete", 0, "a later one replaces"},

			{"create db.files", 0, ""},
			{"put @z.csv db/files/blobs/insert/", 0, ""},
			{"put @z.csv db/files/blobs/ --format csv", 2, "takes blobs"},
			{"put @z.csv db/files/blobs/z.csv", 0, ""},
			{"alter db.files --add-column label·STRING", 0, ""},
			{"put @labels.csv db/files/update/", 0, ""},
			{"cat db/files/select/key,label/data.csv", 0, "insert/z.csv,\nz.csv,cat\n"},
		}))
	})
}

func TestPutOfAPipeCommitsOnlyAtItsEnd(t *testing.T) {
	t.Parallel()
	warehouse, home := t.TempDir(), t.TempDir()
	result := mounttest.Exec(t, home, warehouse, "bash", "-ec", `paimonfs create -w . db
		printf 'n\n0\n' | paimonfs create -w . --from - --format csv db.t >/dev/null
		printf 'n\n1\n' | gzip | paimonfs put -w . --format csv.gz - db/t/insert/`)
	equal(t, "a pipe", result, mounttest.Result{})

	cmd := exec.CommandContext(t.Context(), mounttest.Program, "put", "-w", warehouse, "--format", "csv", "-", "db/t/insert/")
	cmd.Env = mounttest.Env(home)
	stdin := must.Get(cmd.StdinPipe())
	must.Succeed(t, cmd.Start())
	must.Get(io.WriteString(stdin, "n\n"+strings.Repeat("2\n", 1<<20))) // more than a pipe holds, so the command is reading
	must.Succeed(t, cmd.Process.Signal(syscall.SIGINT))
	equal(t, "after an interrupt", fmt.Sprint(cmd.Wait()), "exit status 1")
	equal(t, "the rows", mounttest.MustRun(t, "cat", "-w", warehouse, "db/t/data.csv"), "n\n0\n1\n")
	equal(t, "state directories", len(must.Get(filepath.Glob(home+"/state/paimonfs/*"))), 0)
}

func TestALoadWhoseCommitFailsSaysWhatIsLeft(t *testing.T) {
	t.Parallel()
	server := resttest.New(t, resttest.Config{})
	server.AddDatabase("db")
	run := func(args string, code int, want string) {
		t.Helper()
		runSteps(t, mounttest.Flags(server.Options()), withFiles(t, map[string]string{"a.csv": "n\n1\n"}, []step{{args, code, want}}))
	}
	server.Fail(resttest.Commit, 1000, 403)
	run("create db.t --from @a.csv", 1, "table db.t was not created")
	server.Fail(resttest.DropTable, 1, 403)
	run("create db.t --from @a.csv", 1, "table db.t was created, and is still there")
	run("put @a.csv db/t/insert/", 1, "403")
	server.Heal()
	server.DropReplies(resttest.Commit, 1)
	run("put @a.csv db/t/insert/", 0, "")
	run("cat db/t/data.csv db/t/schema.json", 0, "n\n1\n{")
}

func TestPutReadsSourcesAsTheTableSays(t *testing.T) {
	t.Parallel()
	sources, other := mounttest.FakeS3(t), mounttest.FakeS3(t)
	storetest.Put(t, sources.Files, sources.Base+"/a", []byte("from the source"))
	describe := func(options map[string]string) (flags string) {
		for key, value := range options {
			flags += " --set blob-descriptor." + key + "=" + value
		}
		return flags
	}
	// The catalog's own options lead to another server.
	runSteps(t, slices.Concat(mounttest.Flags(other.Options), []string{"-w", t.TempDir()}), []step{
		{"create db", 0, ""},
		{"create db.t", 0, ""},
		{"put " + sources.Base + "/a db/t/blobs/", 1, "does not exist"},
		{"alter db.t --set blob-write-null-on-missing-file=true" + describe(sources.Options), 0, ""},
		{"put " + sources.Base + "/a " + sources.Base + "/b " + sources.Base + "/c db/t/blobs/", 0, "values written as NULL, by cause: missing: 2\n"},
		{"cat db/t/blobs/a", 0, "from the source"},
		{"put " + sources.Base + "/a db/t/blobs/d -o blob-descriptor.source-table=db.t", 0, "by cause: missing: 1\n"},
		{"put " + sources.Base + "/a db/t/blobs/e -o blob-descriptor.source-table=db.gone", 1, "source-table=db.gone"},
	})

	// Only the data token of db.lender has the keys of the sources.
	server := resttest.New(t, resttest.Config{Store: sources.Files, Location: sources.Base, DataTokens: mounttest.Timeout * 1000, Credentials: sources.Options})
	runSteps(t, slices.Concat(mounttest.Flags(server.Options()), mounttest.Flags(other.Options)), []step{
		{"create db", 0, ""},
		{"create db.t", 0, ""},
		{"create db.lender", 0, ""},
		{"put " + sources.Base + "/a db/t/blobs/", 1, "does not exist"},
		{"alter db.t --set blob-descriptor.source-table=db.lender", 0, ""},
		{"put " + sources.Base + "/a db/t/blobs/", 0, ""},
		{"cat db/t/blobs/a", 0, "from the source"},
	})
}
