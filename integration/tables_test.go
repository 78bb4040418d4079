package integration

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/resttest"
)

// step is a command line, whose words are split at spaces. A · stands for a space within a word.
type step struct {
	args string
	code int
	want string // in the output, or in the message
}

func runSteps(t *testing.T, flags []string, steps []step) {
	t.Helper()
	for _, s := range steps {
		args := strings.Fields(s.args)
		for i := range args {
			args[i] = strings.ReplaceAll(args[i], "·", " ")
		}
		if result := mounttest.Run(t, append(args, flags...)...); result.Code != s.code || !strings.Contains(result.Stdout+result.Stderr, s.want) {
			t.Errorf("%s: want exit %d and %q, got %s", s.args, s.code, s.want, result)
		}
	}
}

func TestAlterTagAndBranchCommands(t *testing.T) {
	eachMetastore(t, func(t *testing.T, flags []string) {
		file := t.TempDir() + "/a.txt"
		must.Succeed(t, os.WriteFile(file, []byte("hello"), 0o644))
		runSteps(t, flags, []step{
			{"create db", 0, ""},
			{"create db.t", 0, ""},
			{"tag create db.t v1", 1, "no snapshot yet"},
			{"put " + file + " db/t/blobs/", 0, ""},
			{"alter db.t --add-column label·STRING --add-column m·MAP<STRING,INT> --set note=a,b=${c}", 0, ""},
			{"cat db/t/select/key,label,m/data.csv db/t/options.json", 0, "key,label,m\na.txt,,\n"},
			{"cat db/t/options.json", 0, `"note": "a,b=${c}"`},
			{"alter db.t --add-column label·INT", 1, "already exists"},
			{"alter db.t --set row-tracking.enabled=false", 1, "once a table has data"},
			{"alter db.nope --set a=b", 1, "nope"},
			{"put " + file + " db/t/blobs/b.txt", 0, ""},
			{"tag create db.t v1 --snapshot 1", 0, ""},
			{"tag create db.t v1", 1, "exists"},
			{"tag create db.t v2 --snapshot 9", 1, "9"},
			{"cat db/t/at/tag/v1/select/key/data.jsonl", 0, "a.txt"},
			{"branch create db.t old --tag v1", 0, ""},
			{"branch create db.t new", 0, ""},
			{"branch create db.t other --tag v9", 1, "v9"},
			{"put " + file + " db/t/branches/old/blobs/c.txt", 0, ""},
			{"tag create db.t$branch_old own", 0, ""},
			{"ls db/t/branches/old/at/tag/own/blobs", 0, "a.txt\nc.txt\n"},
			{"ls db/t/branches/new/blobs", 0, "a.txt\nb.txt\n"},
			{"tag delete db.t v1", 1, "delete the branch first"},
			{"branch delete db.t old", 0, ""},
			{"branch delete db.t old", 1, "does not exist"},
			{"tag delete db.t v1", 0, ""},
			{"tag delete db.t v1", 1, "does not exist"},
			{"ls db/t/tags", 0, "branch-new-2.json\n"},
		})
	})
}

func TestTagsAndBranchesInAMount(t *testing.T) {
	eachMetastore(t, func(t *testing.T, flags []string) {
		m := mounttest.Start(t, append(flags, "--writable", "--allow-delete")...)
		equal(t, "the session", m.Shell(`mkdir -p db/t; cd db/t
			echo a > blobs/a; ln -s ../snapshots/latest.json tags/v1.json
			echo b > blobs/b; mkdir branches/exp
			ln -sr snapshots/1.json tags/first.json; test -f tags/first.json -a ! -L tags/first.json
			grep -q '"id": 1,' tags/v1.json
			echo c > branches/exp/blobs/c
			echo tags/* at/tag/v1/blobs/* branches/exp/blobs/* blobs/*
			rm tags/v1.json; rmdir branches/exp; test ! -e branches/exp
			echo tags/*
			mkdir branches/exp; echo branches/exp/blobs/*`),
			"tags/branch-exp-2.json tags/first.json tags/v1.json at/tag/v1/blobs/a branches/exp/blobs/a branches/exp/blobs/b branches/exp/blobs/c blobs/a blobs/b\n"+
				"tags/first.json\nbranches/exp/blobs/a branches/exp/blobs/b\n")
		m.Sync()
		equal(t, "sys/errors", m.Read("sys/errors"), "")
		tags := m.Path("db/t/tags") + "/"
		for _, target := range []string{"1.json", "../../u/snapshots/1.json", "../snapshots/01.json", "../snapshots/0.json", "../schemas/0.json"} {
			fails(t, target, os.Symlink(target, tags+"x.json"), syscall.EINVAL)
		}
		fails(t, "no .json", os.Symlink("../snapshots/1.json", tags+"x"), syscall.EINVAL)
		fails(t, "no snapshot", os.Symlink("../snapshots/9.json", tags+"x.json"), syscall.ENOENT)
		fails(t, "taken", os.Symlink("../snapshots/2.json", tags+"first.json"), syscall.EEXIST)
		fails(t, "a copy", os.WriteFile(tags+"x.json", nil, 0o644), syscall.EROFS)
		fails(t, "a branch's tag", syscall.Unlink(tags+"branch-exp-2.json"), syscall.EINVAL)
		fails(t, "a link among blobs", os.Symlink("a", m.Path("db/t/blobs/l")), syscall.EPERM)
		fails(t, "housekeeping", os.Mkdir(m.Path("db/t/branches/.Trash"), 0o755), syscall.EPERM)
		fails(t, "main", os.Mkdir(m.Path("db/t/branches/main"), 0o755), syscall.EINVAL)
		fails(t, "nested", os.Mkdir(m.Path("db/t/branches/exp/branches/x"), 0o755), syscall.EROFS)
		contains(t, "sys/errors", m.Read("sys/errors"), "ln -s ../snapshots/N.json", "delete the branch first")

		guarded := mounttest.Start(t, append(flags, "--writable")...)
		fails(t, "rm", syscall.Unlink(guarded.Path("db/t/tags/first.json")), syscall.EPERM)
		fails(t, "rmdir", syscall.Rmdir(guarded.Path("db/t/branches/exp")), syscall.EPERM)
		contains(t, "sys/errors", guarded.Read("sys/errors"), "--allow-delete, or `paimonfs tag delete`")
		readOnly := mounttest.Start(t, flags...)
		fails(t, "ln", os.Symlink("../snapshots/1.json", readOnly.Path("db/t/tags/x.json")), syscall.EROFS)
		equal(t, "tags", readOnly.List("db/t/tags"), "branch-exp-2.json first.json")
	})
}

func TestFunctionsNeverHideATable(t *testing.T) {
	t.Parallel()
	server := resttest.New(t, resttest.Config{})
	server.AddDatabase("none")
	server.AddFunction("db", "double", "x * 2")
	runSteps(t, mounttest.Flags(server.Options()), []step{
		{"create db.t", 0, ""},
		{"ls db/functions", 0, "double.json\n"},
		{"cat db/functions/double.json", 0, `"definition": "x * 2"`},
		{"cat db/functions/half.json", 1, "no such file"},
		{"ls none/functions", 1, "has no functions"},
		{"create db.functions", 0, ""},
		{"ls db/functions", 0, "schema.json"},
		{"ls db/$functions", 0, "double.json\n"},
	})
	equal(t, "the database", mounttest.MustRun(t, append([]string{"ls", "db"}, mounttest.Flags(server.Options())...)...), "functions\nt\n")
}

func TestTheCommandsOfTheTablesPageRun(t *testing.T) {
	t.Parallel()
	m, warehouse := mountDemo(t)
	m.Shell("WAREHOUSE=" + warehouse + "; cd " + t.TempDir() + `
		printf 'id,name\n1,ann\n' > users.csv; printf 'id,name\n2,bob\n' > monday.csv; printf 'id,name\n2,cy\n' > tuesday.csv
		ln -s ` + m.Path("shop") + "\n" + codeBlocks(t, "docs/tables.md", "sh"))
	equal(t, "the rows", mounttest.MustRun(t, "cat", "-w", warehouse, "shop/people/data.csv"), "id,name\n2,cy\n")
	contains(t, "the schema", mounttest.MustRun(t, "cat", "-w", warehouse, "media/photos/README"), "ARRAY<DOUBLE>")
}
