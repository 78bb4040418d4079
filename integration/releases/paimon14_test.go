//go:build interop

package releases_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/committest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

// changes work on the files a to f, and each is committed before the next.
var changes = []string{
	"echo new > g",
	"echo B > b",
	"echo more >> a",
	"touch -d 2020-01-01 c",
	"mv c c2",
	"mv d e",
	"rm f",
	"echo back > f",
	"echo 1 > a; : > e; rm b; echo 2 >> g; mv c2 c3; echo h > h",
	"rm *",
	"echo again > c3; echo i > i",
}

// layout is a way in which Paimon 1.4 leaves the files a to f in the BLOB column data.
type layout struct {
	name    string
	columns []string // besides key and data
	options map[string]string
	compact bool
}

var layouts = []layout{
	{name: "plain"},
	{name: "filled", columns: []string{"size BIGINT", "content_type STRING", "mtime TIMESTAMP(6) WITH LOCAL TIME ZONE"}, compact: true},
	{name: "rolled", options: map[string]string{"blob.target-file-size": "30 b", "manifest.merge-min-count": "3", "file.format": "orc"}, compact: true},
	{name: "columns", columns: []string{"thumb BLOB"}},
	{name: "partitioned", columns: []string{"p STRING"}},
}

// twin is a table, and an ordinary directory that gets the same changes as its blobs/.
type twin struct {
	table
	dir string
}

func (tw twin) append(r *harness.Release, rows []row) {
	tw.t.Helper()
	tw.do(r, step{Op: harness.Append, Rows: rows})
	for _, file := range filesOf(rows, "data") {
		path := filepath.Join(tw.dir, file["path"].(string))
		must.Succeed(tw.t, os.MkdirAll(filepath.Dir(path), 0o755))
		must.Succeed(tw.t, os.WriteFile(path, []byte(file["content"].(string)), 0o644))
	}
}

// check reads whole rows, the BLOB column alone, and one file by its name: each takes another path through Java's reader.
func (tw twin) check(r *harness.Release, after string) {
	tw.t.Helper()
	what, want := fmt.Sprintf("%s after %q, read by %s,", tw.name, after, r.Version), filesIn(tw.t, tw.dir)
	rows := tw.do(r, step{Op: harness.Scan})
	harness.Same(tw.t, what, filesOf(rows, "data"), want)
	var values, one []row
	for _, r := range rows {
		if values = append(values, row{"data": r["data"]}); r["key"] == "e" {
			one = append(one, r)
		}
		if thumb, has := r["thumb"]; has && r["key"] == "a" && thumb != "thumb of a" {
			tw.t.Errorf("%s has the row %v", what, r)
		}
	}
	harness.Same(tw.t, what+" data alone,", tw.do(r, step{Op: harness.Scan, Columns: []string{"data"}}), values)
	harness.Same(tw.t, what+" key e,", tw.do(r, step{Op: harness.Scan, Where: map[string]string{"key": "e"}}), one)
}

func (l layout) create(t *testing.T, r *harness.Release, warehouse string) (tw twin, below string) {
	tw = twin{table{t, warehouse, l.name}, t.TempDir()}
	schema := blobSchema(append([]string{"key STRING", "data BLOB"}, l.columns...)...)
	for key, value := range l.options {
		schema.Options[key] = value
	}
	rows := named("a", "b", "c", "d", "e", "f")
	rows[0]["thumb"] = "thumb of a"
	if slices.Contains(l.columns, "p STRING") {
		schema.PartitionKeys, below = []string{"p"}, "cd p=1; "
		for _, r := range rows {
			r["p"] = "1"
		}
		rows = append(rows, row{"p": "2", "key": "b", "data": "other b"})
	}
	tw.do(r, step{Op: harness.Create, Schema: schema})
	tw.append(r, rows[:4])
	tw.append(r, rows[4:])
	if l.compact {
		tw.do(r, step{Op: harness.Compact})
	}
	return tw, below
}

func TestTablesOfPaimon14(t *testing.T) {
	t.Parallel()
	releases, warehouse := harness.StartReleases(t, versions...), t.TempDir()
	old, newest, m := releases[0], releases[len(releases)-1], mount(t, warehouse)
	both := func(tw twin, script string) {
		tw.t.Helper()
		tw.change(m, script)
		m.Shell("cd " + tw.dir + "; " + script)
		tw.check(old, script)
	}

	var finished []twin
	for _, l := range layouts {
		tw, below := l.create(t, old, warehouse)
		for _, script := range changes[:len(changes)-2] {
			both(tw, below+script)
		}
		for _, r := range releases[1:] {
			tw.check(r, "most changes")
		}
		tw.do(old, step{Op: harness.Compact})
		for _, script := range changes[len(changes)-2:] {
			both(tw, below+script)
		}
		tw.do(old, step{Op: harness.Expire})
		tw.check(old, "expiry")
		harness.Same(t, l.name+" in the mount", filesIn(t, m.Path("db", l.name, "blobs")), filesIn(t, tw.dir))
		finished = append(finished, tw)
	}

	t.Run("pypaimon reads them", func(t *testing.T) {
		var names []string
		for _, tw := range finished {
			names = append(names, "db."+tw.name)
		}
		read := harness.Read(t, harness.PyPaimon, harness.Local(warehouse), names...)
		for _, tw := range finished {
			want := filesIn(t, tw.dir)
			for _, file := range want {
				file["content"] = harness.Digest([]byte(file["content"].(string)))
			}
			harness.Same(t, tw.name, filesOf(read["db."+tw.name], "data"), want)
		}
	})

	t.Run("expiry frees the replaced files", func(t *testing.T) {
		dir := filepath.Join(warehouse, "db.db", "plain")
		live := must.Get(committest.View(t, catalogtest.OpenTable(t, dir)).Files(t.Context()))
		if stored := must.Get(os.ReadDir(filepath.Join(dir, "bucket-0"))); len(stored) != len(live) {
			t.Errorf("%d files are stored, and %d in use", len(stored), len(live))
		}
	})

	t.Run("a column that was added", func(t *testing.T) {
		tw, _ := layout{name: "added"}.create(t, old, warehouse)
		tw.do(old, step{Op: harness.AddColumns, Schema: &spec.Schema{Fields: blobSchema("extra BLOB").Fields}})
		tw.change(m, "cd ../blobs.extra; echo 1 > b; sync .; echo 2 > c; echo 3 >> b")
		tw.check(old, "writes to the new column")
		harness.Same(t, "extra", filesOf(tw.do(old, step{Op: harness.Scan}), "extra"), []row{{"path": "b", "content": "1\n3\n"}, {"path": "c", "content": "2\n"}})
	})

	t.Run("a move between partitions", func(t *testing.T) {
		tw, _ := layout{name: "moved", columns: []string{"p STRING"}}.create(t, old, warehouse)
		both(tw, "mv p=1/c p=2/c; mv p=1/d p=2/b")
	})

	t.Run("a compaction that began earlier", func(t *testing.T) {
		tw, _ := layout{name: "raced"}.create(t, old, warehouse)
		tw.do(old, step{Op: harness.BeginCompaction})
		both(tw, "echo B > b; rm e")
		tw.do(old, step{Op: harness.EndCompaction})
		tw.check(old, "its compaction")

		tw.do(newest, step{Op: harness.BeginCompaction, Options: map[string]string{"blob-compaction.enabled": "true"}})
		both(tw, "echo C > c")
		if _, err := tw.try(newest, step{Op: harness.EndCompaction}); err == nil || !strings.Contains(err.Error(), "conflict") {
			t.Errorf("a compaction of the replaced blob file ends with %v", err)
		}
		tw.check(old, "a compaction that lost")
		tw.do(newest, step{Op: harness.Compact, Options: map[string]string{"blob-compaction.enabled": "true"}})
		both(tw, "echo D > d")
	})
}
