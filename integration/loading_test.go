package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// makeLoadTables makes the append table db.t, and db.k with the primary key id.
func makeLoadTables(t testing.TB, c catalog.Catalog) {
	newNumbers(t, c)
	keyed := sample.Schema("id BIGINT NOT NULL", "text STRING")
	keyed.PrimaryKeys, keyed.Options["bucket"] = []string{"id"}, "2"
	must.Get(sample.Create(t.Context(), c, catalog.Identifier{Database: "db", Object: "k"}, keyed))
}

func loadTables(t testing.TB, flags ...string) (m *mounttest.Mount, warehouse string) {
	warehouse = t.TempDir()
	makeLoadTables(t, catalogtest.Local(t, warehouse))
	return mounttest.Start(t, append(flags, "--writable", warehouse)...), warehouse
}

// rowsOf returns a table's lines of CSV without the header, sorted and joined by spaces.
func rowsOf(m *mounttest.Mount, table string) string {
	lines := strings.Split(strings.TrimSpace(m.Read(table+"/data.csv")), "\n")[1:]
	slices.Sort(lines)
	return strings.Join(lines, " ")
}

// failing runs a script that must fail, and returns what it printed.
func failing(m *mounttest.Mount, script string) string {
	return m.Shell("if (" + script + ") 2>&1; then echo 'it did not fail' >&2; fi")
}

func TestEveryToolLoadsEachRowOnce(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"cp":                `cp $f db/t/insert/rows.csv`,
		"cp -a":             `cp -a $f db/t/insert/Rows.CSV`,
		"ten at once":       `cat $f > db/t/insert/rows.csv &`,
		"mv":                `mv $f db/t/insert/rows.csv`,
		"install":           `install $f db/t/insert/rows.csv`,
		"rsync":             `rsync -aI $f db/t/insert/rows.csv`,
		"tar":               `tar cf - -C $WORK --transform 's/.*/rows.csv/' $(basename $f) | tar xf - -C db/t/insert`,
		"a redirect":        `cat $f > db/t/insert/rows.csv`,
		"a group":           `{ head -1 $f; /bin/true; tail -1 $f | head -c 1; tail -1 $f | tail -c +2; } > db/t/insert/rows.csv`,
		"a dot-name":        `cat $f > db/t/insert/.part; mv db/t/insert/.part db/t/insert/rows.csv`,
		"an unloaded name":  `cat $f > db/t/insert/rows.tmp; sync db/t/insert/rows.tmp; mv db/t/insert/rows.tmp db/t/insert/rows.csv`,
		"touch first":       `touch db/t/insert/$i.csv; cp $f db/t/insert/$i.csv`,
		"dd with fsync":     `dd if=$f of=db/t/insert/rows.csv conv=fsync status=none`,
		"dd with O_SYNC":    `dd if=$f of=db/t/insert/rows.csv bs=3 oflag=sync status=none`,
		"gzip":              `gzip < $f > db/t/insert/rows.csv.gz`,
		"a stated dialect":  `tail -1 $f | tr , '|' > db/t/insert/as/pipe,noheader/rows.csv`,
		"truncate and >>":   `touch db/t/insert/rows.csv; truncate -s 0 db/t/insert/rows.csv; cat $f >> db/t/insert/rows.csv`,
		"JSON lines by >>":  `echo "{\"id\": $i, \"text\": \"row$i\"}" >> db/t/insert/rows.jsonl`,
		"no final line end": `head -c -1 $f > db/t/insert/rows.csv`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, _ := loadTables(t)
			m.Shell(`for i in {0..9}; do f=$WORK/$i.csv; printf 'id,text\n%s,row%s\n' $i $i > $f; ` + script + "\n done; wait; sync db/t/insert")
			var want []string
			for i := range 10 {
				want = append(want, fmt.Sprintf("%d,row%d", i, i))
			}
			equal(t, "the rows", rowsOf(m, "db/t"), strings.Join(want, " "))
			equal(t, "what is left", m.List("db/t/insert")+m.List("db/t/rejected"), "")
			m.Unmount()
		})
	}
}

func TestAFileShowsUntilItIsCommitted(t *testing.T) {
	t.Parallel()
	m, _ := loadTables(t)
	const content = "id,text\n1,a\n"
	equal(t, "while it is open", m.Shell(`exec 3> db/t/insert/a.csv; printf 'id,text\n1,a\n' >&3; ls db/t/insert; cat db/t/insert/a.csv
		sync db/t/insert; cat db/t/data.csv`), "a.csv\n"+content+"id,text\n")
	eventuallyReads(t, m, "db/t/data.csv", content)
	equal(t, "the folder", m.List("db/t/insert"), "")
	contains(t, "the snapshot", m.Read("db/t/snapshots/1.json"), `"paimonfs.file.name"`, `"a.csv"`, `"12"`, m.Shell(`printf 'id,text\n1,a\n' | sha256sum`)[:64])
	if listed := m.List("db/t"); strings.Contains(listed, "insert") {
		t.Errorf("the table lists %s", listed)
	}
}

func TestLoadsCommitInTheOrderOfTheirClose(t *testing.T) {
	t.Parallel()
	m, _ := loadTables(t, "--allow-delete")
	m.Shell(`cd db/k
		printf 'id,text\n3,last\n' > insert/.held
		printf 'id,text\n9,gone\n' > insert/z.csv
		printf 'id,text\n1,a\n2,b\n3,c\n' > overwrite/y.csv
		printf 'id\n1\n2\n' > delete/x.csv
		printf 'id,text\n2,back\n3,d\n' > insert/w.csv
		mv insert/.held insert/v.csv
		sync insert/v.csv`)
	equal(t, "the rows", rowsOf(m, "db/k"), "2,back 3,last")
	equal(t, "the files", m.Shell(`cat db/k/snapshots/{1..5}.json | grep -o '[a-z]\.csv' | tr -d '\n'`), "z.csvy.csvx.csvw.csvv.csv")
}

func TestABadFileChangesNothing(t *testing.T) {
	t.Parallel()
	m, _ := loadTables(t)
	const bad = "id,text\n1,a\ntwo,b\n"
	must.Succeed(t, os.WriteFile(filepath.Join(m.Home, "bad.csv"), []byte(bad), 0o644))
	contains(t, "cp", failing(m, "cp $WORK/bad.csv db/t/insert/"), "Invalid argument")
	contains(t, "rsync", failing(m, "rsync $WORK/bad.csv db/t/insert/"), "Bad message")
	failing(m, "mv $WORK/bad.csv db/t/insert/")
	m.Shell("test -f $WORK/bad.csv; sync db/t/insert")
	m.Unmount()

	m.Restart()
	equal(t, "rejected/", m.List("db/t/rejected"), "bad.csv bad.csv.error bad~2.csv bad~2.csv.error bad~3.csv bad~3.csv.error")
	equal(t, "the file", m.Read("db/t/rejected/bad~2.csv"), bad)
	contains(t, "its note", m.Read("db/t/rejected/bad.csv.error"), "insert/bad.csv", "line 3", `column "id"`, `value "two"`, "not a number")
	equal(t, "the snapshots", m.List("db/t/snapshots"), "")
	equal(t, "what is pending", m.Count("writes.pending_changes"), 0)
	fails(t, "changing it", os.WriteFile(m.Path("db/t/rejected/bad.csv"), nil, 0o644), syscall.EPERM)
	m.Shell("rm db/t/rejected/*")
	m.Unmount()
	m.Restart()
	equal(t, "rejected/ after rm", m.List("db/t/rejected"), "")
}

func TestWhatAShellCannotHearFailsTheNextSync(t *testing.T) {
	t.Parallel()
	m, _ := loadTables(t, "--allow-delete")
	for i, c := range []struct{ script, cause string }{
		{`: > db/t/insert/NAME.csv`, "empty"},
		{`printf 'id,text\n1,"open\n' > db/t/insert/NAME.csv`, "quote"},
		{`printf 'id,text\n1,a\nx,b' > db/t/insert/NAME.csv`, "line 3"},
		{`printf 'id,text\nx,a\n' > db/t/insert/NAME.csv`, "line 2"},
		{`printf 'id,text\n1,a\n,b' > db/k/insert/NAME.csv`, `line 3, column "id"`},
		{`printf 'id,text\n1,a\n' | gzip | head -c 20 > db/t/insert/NAME.csv.gz`, "gzip"},
		{`printf 'id,text\n' > db/t/overwrite/NAME.csv`, "no rows"},
	} {
		name := fmt.Sprint("f", i)
		m.Shell(strings.ReplaceAll(c.script, "NAME", name))
		contains(t, c.script, failing(m, "paimonfs sync ."), name, c.cause, "rejected/")
		m.Sync()
	}
	m.Shell(`printf 'id,text\n' > db/t/insert/no-rows.csv; : > db/t/insert/seen.csv
		until test -e db/t/rejected/seen.csv; do sleep .1; done; rm db/t/rejected/seen.csv; sync db/t/insert`)
	equal(t, "the snapshots", m.List("db/t/snapshots")+m.List("db/k/snapshots"), "")
}

func TestARejectedFileCanBeTriedAgain(t *testing.T) {
	t.Parallel()
	m, _ := loadTables(t)
	contains(t, "an unknown column", failing(m, `printf 'id,text,extra\n1,a,x\n' | tee db/t/insert/a.csv`), "Invalid argument")
	contains(t, "sys/errors", m.Read("sys/errors"), "db/t/insert/a.csv", `"extra"`)
	m.Shell("mv db/t/rejected/a.csv db/t/insert/as/ignoreextra/; sync db/t")
	equal(t, "the rows", rowsOf(m, "db/t"), "1,a")
	equal(t, "rejected/", m.List("db/t/rejected"), "")
}

func TestARerunDoublesNothing(t *testing.T) {
	t.Parallel()
	m, warehouse := loadTables(t)
	m.Shell(`printf 'id,text\n1,a\n' > $WORK/a.csv; cp $WORK/a.csv db/t/insert; cp $WORK/a.csv db/k/insert; sync db/t db/k
		for i in {2..20}; do printf 'id,text\n2,b%s\n' $i > db/t/insert/a.csv; done; sync db/t`)
	other := mounttest.Start(t, "--writable", warehouse)
	for _, mount := range []*mounttest.Mount{m, other} {
		failing(mount, "cp "+m.Home+"/a.csv db/t/insert")
		contains(t, "the note", mount.Read("db/t/rejected/a.csv.error"), "snapshot 1 ", "another name")
	}
	m.Shell("cp $WORK/a.csv db/k/insert; cp $WORK/a.csv db/t/insert/again.csv; sync db/t db/k")
	equal(t, "the rows", strings.Count(rowsOf(m, "db/t"), "1,a"), 2)

	// The second of these may be closed before the first is committed.
	failing(m, `set -e; cp $WORK/a.csv db/t/insert/b.csv; cp $WORK/a.csv db/t/insert/b.csv; sync db/t`)
	equal(t, "the rows after two quick copies", strings.Count(rowsOf(m, "db/t"), "1,a"), 3)
}

func TestAFileUnderAnotherNameWaitsAndIsReported(t *testing.T) {
	t.Parallel()
	m, _ := loadTables(t)
	m.Shell(`printf 'id,text\n1,a\n' > db/t/insert/a.txt; printf 'id,text\n2,b\n' > db/t/insert/b.csv`)
	contains(t, "sync", failing(m, "paimonfs sync ."), "db/t/insert/a.txt", ".csv", "rename")
	equal(t, "the rows", rowsOf(m, "db/t"), "2,b")
	contains(t, "the status", m.Read("sys/status.json"), "waiting to be renamed")
	contains(t, "unmount", mounttest.Run(t, "unmount", m.Dir).Stderr, "a.txt")
	m.Wait()
	m.Restart()
	m.Shell("mv db/t/insert/a.txt db/t/insert/a.csv; sync db/t")
	equal(t, "the rows after the rename", rowsOf(m, "db/t"), "1,a 2,b")
}

func TestTheFilesOfADroppedTableGoToLostAndFound(t *testing.T) {
	t.Parallel()
	m, warehouse := loadTables(t, "--ttl", "0s")
	m.Write("db/t/insert/.waiting", "precious")
	must.Succeed(t, os.RemoveAll(filepath.Join(warehouse, "db.db", "t")))
	contains(t, "sync", failing(m, "paimonfs sync ."), "lost+found")
	m.Sync()
	contains(t, "lost+found", m.Shell("find $WORK/state/paimonfs/*/lost+found -type f -exec cat {} +"), "precious")
}

// It is not parallel: a process that another test starts would close its copy of the file.
func TestFsyncCommitsAnOpenFileAndLaterLinesFollow(t *testing.T) {
	m, _ := loadTables(t, "--allow-delete")
	write := func(file *os.File, text string) error {
		_, err := file.WriteString(text)
		return err
	}
	for folder, want := range map[string]string{"db/t/insert": "1,a 2,b 3,c", "db/k/overwrite": "1,a 2,b 3,c"} {
		file, table := must.Get(os.Create(m.Path(folder, "log.csv"))), filepath.Dir(folder)
		must.Succeed(t, errors.Join(write(file, "id,text\n1,a\n"), file.Sync()))
		equal(t, "after the first fsync", rowsOf(m, table), "1,a")
		must.Succeed(t, write(file, `2,"b`))
		fails(t, "fsync inside a quote", file.Sync(), syscall.EIO)
		must.Succeed(t, errors.Join(write(file, "\"\n"), file.Sync(), write(file, "3,c\n")))
		_, err := file.WriteAt([]byte("9"), 8)
		fails(t, "changing a committed row", err, syscall.EPERM)
		must.Succeed(t, file.Close())
		m.Sync()
		equal(t, folder, rowsOf(m, table), want)
	}
	file := must.Get(os.Create(m.Path("db/t/insert/cut.csv")))
	must.Succeed(t, errors.Join(write(file, "id,text\n4,d"), file.Sync()))
	fails(t, "going on within a committed line", write(file, "ee\n"), syscall.EPERM)
	must.Succeed(t, file.Close())
}

// It is not parallel, for the same reason.
func TestOnlyAnUnclosedOrWithdrawnLoadIsCancelled(t *testing.T) {
	m, _ := loadTables(t)
	file := must.Get(os.Create(m.Path("db/t/insert/unclosed.csv")))
	must.Get(file.WriteString("id,text\n1,unclosed\n"))
	must.Succeed(t, os.Remove(file.Name()))
	fails(t, "close after rm", file.Close(), syscall.EIO)

	// An open descriptor keeps each of these from being committed meanwhile.
	m.Shell(`cd db/t/insert
		exec 3> a.csv 4> b.csv
		printf 'id,text\n2,removed\n' >&3; rm a.csv
		printf 'id,text\n3,withdrawn\n' >&4; mv b.csv .b; exec 3>&- 4>&-; rm .b`)
	m.Sync()
	equal(t, "the rows", rowsOf(m, "db/t"), "2,removed")
}

func TestWhatCannotBeLoadedIsRefusedAtOpen(t *testing.T) {
	t.Parallel()
	m, warehouse := loadTables(t)
	create := func(m *mounttest.Mount, name string) error {
		return os.WriteFile(m.Path(name), []byte("id\n1\n"), 0o644)
	}
	fails(t, "overwrite/", create(m, "db/t/overwrite/a.csv"), syscall.EPERM)
	fails(t, "delete/", create(m, "db/k/delete/a.csv"), syscall.EPERM)
	m.Write("db/k/insert/.a", "id\n1\n")
	fails(t, "a rename into delete/", os.Rename(m.Path("db/k/insert/.a"), m.Path("db/k/delete/a.csv")), syscall.EPERM)
	fails(t, "a rename into another table", os.Rename(m.Path("db/k/insert/.a"), m.Path("db/t/insert/a.csv")), syscall.EXDEV)
	must.Succeed(t, os.Remove(m.Path("db/k/insert/.a")))
	fails(t, "update/", create(m, "db/k/update/a.csv"), syscall.ENOTSUP)
	fails(t, "rejected/", create(m, "db/t/rejected/a.csv"), syscall.EPERM)
	fails(t, "an unknown word", create(m, "db/t/insert/as/colon/a.csv"), syscall.EINVAL)
	fails(t, "mkdir", os.Mkdir(m.Path("db/t/insert/dt=1"), 0o755), syscall.EPERM)
	contains(t, "sys/errors", m.Read("sys/errors"), "--allow-delete", "primary key", "colon")
	fails(t, "a read-only mount", create(mounttest.Start(t, warehouse), "db/t/insert/a.csv"), syscall.EROFS)
}

func TestALargeFileThatIsClosedAfterEachLine(t *testing.T) {
	t.Parallel()
	m, _ := loadTables(t)
	m.Shell(`{ echo id,text; seq 20000 | sed 's/$/,a/'; for i in {1..100}; do /bin/echo $i,b; done; } > db/t/insert/a.csv; sync db/t`)
	equal(t, "the rows", strings.Count(m.Read("db/t/data.csv"), "\n"), 20101)
	equal(t, "the snapshots", m.Shell("ls db/t/snapshots | grep -c '^[0-9]'"), "1\n")
}
