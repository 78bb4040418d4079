package integration

import (
	"os"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// spellingTables mounts db.named, db.nameless and db.parted. The kernel may keep what it likes for an hour.
func spellingTables(t *testing.T) (m *mounttest.Mount, warehouse string) {
	warehouse = t.TempDir()
	mounttest.MustRun(t, "create", "-w", warehouse, "db")
	const (
		key  = `{"id": 1, "name": "key", "type": "STRING"}, `
		rest = `{"id": 0, "name": "data", "type": "BLOB"}, {"id": 3, "name": "thumb", "type": "BLOB"}],
			"options": {"row-tracking.enabled": "true", "data-evolution.enabled": "true"}}`
	)
	for table, start := range map[string]string{
		"named":    `{"fields": [` + key,
		"nameless": `{"fields": [{"id": 1, "name": "n", "type": "INT"}, `,
		"parted":   `{"partitionKeys": ["p"], "fields": [{"id": 2, "name": "p", "type": "STRING"}, ` + key,
	} {
		schema := t.TempDir() + "/schema.json"
		must.Succeed(t, os.WriteFile(schema, []byte(start+rest), 0o644))
		mounttest.MustRun(t, "create", "-w", warehouse, "--schema", schema, "db."+table)
	}
	return mounttest.Start(t, "--writable", "--allow-delete", "--ttl", "1h", warehouse), warehouse
}

func TestEveryPathOfAFileIsOneInode(t *testing.T) {
	t.Parallel()
	m, _ := spellingTables(t)
	m.Shell("mkdir db/parted/blobs/p=10:30; touch db/parted/blobs/p=10:30/other")
	for _, paths := range []string{
		"a=named/blobs/n b=named/blobs.data/n",
		"a=named/blobs/c~1 b=named/blobs/c%7E1",
		"a=nameless/blobs/written b=nameless/blobs/0",
		"a=parted/blobs/p=10:30/f b=parted/blobs/p=10%3A30/f",
	} {
		equal(t, paths, m.Shell(paths+`; cd db; echo y > $a; sync .; cat $a $b; echo longer > $a; cat $b`), "y\ny\nlonger\n")
		const appends = `; cd db; : > $a; exec 3>> $a 4>> $b; for i in 1 2; do echo -n a >&3; echo -n b >&4; done; exec 3>&- 4>&-; sync .; cat $a $b`
		equal(t, paths, m.Shell(paths+appends), "abababab")
		// Now it is found as a committed file.
		m.Unmount()
		m.Restart()
		if paths != "a=nameless/blobs/written b=nameless/blobs/0" { // a written name ends with its mount
			equal(t, paths, m.Shell(paths+`; cd db; cat $a $b > /dev/null; echo -n 1 >> $a; echo -n 2 >> $b; echo -n 3 >> $a; cat $b`), "abab123")
		}
	}
}

func TestTablesThatShareBlobFilesShareNoInode(t *testing.T) {
	t.Parallel()
	m, warehouse := fileTable(t)
	m.Write(blobs+"/f", "old")
	m.Unmount()
	must.Succeed(t, os.CopyFS(warehouse+"/media.db/copy", os.DirFS(warehouse+"/media.db/files")))
	m.Restart()
	equal(t, "values", m.Shell("cd media; cat {files,copy}/blobs/f; echo -n NEW > copy/blobs/f; sync .; cat {files,copy}/blobs/f"), "oldoldoldNEW")
}

func TestANameGoesWithItsOtherSpellings(t *testing.T) {
	t.Parallel()
	m, _ := spellingTables(t)
	// Each has the kernel look a name up, and then takes it away under another.
	for _, c := range []struct{ before, name, change string }{
		{"echo y > named/blobs/pkg~1", "named/blobs/pkg~1", "rm named/blobs/pkg%7E1"},
		{"echo y > named/blobs/a", "named/blobs.data/a", "mv named/blobs/a named/blobs/b"},
		{"mkdir named/blobs/d", "named/blobs.data/d", "rmdir named/blobs/d"},
		{"echo y > nameless/blobs/written", "nameless/blobs/written", "rm nameless/blobs/0"},
		{"mkdir parted/blobs/p=10:30; echo y > parted/blobs/p=10:30/f", "parted/blobs/p=10:30", "rm -r parted/blobs/p=10%3A30"},
		{"echo y > named/blobs/c; sync .; echo y > named/blobs.thumb/c", "named/blobs.thumb/c", "mv named/blobs/c named/blobs/e; sync ."},
	} {
		m.Shell("cd db; " + c.before + "; sync .; test -e " + c.name + "; " + c.change)
		_, err := os.Stat(m.Path("db", c.name))
		fails(t, c.name+" after "+c.change, err, syscall.ENOENT)
	}
}

func TestPutRefusesTwoSourcesForOneFile(t *testing.T) {
	t.Parallel()
	m, warehouse := spellingTables(t)
	mounttest.MustRun(t, "create", "-w", warehouse, "--array", "db.albums")
	for _, c := range []struct{ table, one, other string }{
		{"named", "a~1", "a%7E1"},
		{"named", "d~1/f", "d%7E1/f"},
		{"parted", "p=10:30/f", "p=10%3A30/f"},
		{"albums", "row/a~1", "row/a%7E1"},
	} {
		src := t.TempDir()
		m.Shell("cd " + src + "; for f in " + c.one + " " + c.other + "; do mkdir -p $(dirname $f); echo $f > $f; done")
		result := mounttest.Run(t, "put", "-w", warehouse, src+"/.", "db/"+c.table+"/blobs/")
		equal(t, c.one, result.Code, 1)
		contains(t, c.one, result.Stderr, c.one, c.other, "one file")
	}
}
