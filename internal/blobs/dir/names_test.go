package blobdir

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/spec"

	"github.com/paimonfs/paimonfs/internal/write/outbox"
)

func (w *world) opens(path, want string) {
	w.t.Helper()
	found, err := w.lookup(path)
	w.check(err)
	if got := w.read(found); got != want {
		w.t.Errorf("%s opens %q, want %q", path, got, want)
	}
}

func TestNamesListAsTheyWereWritten(t *testing.T) {
	longest := strings.Repeat("n", 253) + "~1"
	for name, schema := range map[string]*spec.Schema{"files": fileTable(), "arrays": rowedit.FileTableSchema(true)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, schema)
			want := files{}
			for _, path := range []string{"d%7E1/f", "d~1/f", "r/a%7E1", "r/a~1", "r/a%257E1", "r/a", "r/~0", "r/only~7", "r/" + longest} {
				want[path] = path
				w.write(path, path)
			}
			w.commits(want)
			w.opens("r/only%7E7", "r/only~7")
			w.opens("r/"+strings.Repeat("n", 246)+"%110ad974", "r/"+longest)

			w.check(w.rename("r", "s~2"))
			moveKeys(want, "r", "s~2")
			w.commits(want)
			if name == "files" {
				var rows []string
				for _, key := range []string{"d~1/f", "d%7E1/f", "s~2/~0", "s~2/a", "s~2/a~1", "s~2/a%7E1", "s~2/a%257E1", "s~2/" + longest, "s~2/only~7"} {
					rows = append(rows, key+" blobs/"+key)
				}
				w.hasRows("key data", rows...)
			}
		})
	}
}

func TestANameIsEscapedOnlyWhileItClashes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, labelled())
	w.seed("name=a data=old", "name=a data=new", "name=a~0 data=tilde", "name=a%7E0 data=percent", "name=a~1 data=free")
	w.commits(files{"a": "new", "a~0": "old", "a%7E0": "tilde", "a%257E0": "percent", "a~1": "free"})
	w.hasRows("data", "blobs/a~0", "blobs/a", "blobs/a%7E0", "blobs/a%257E0", "blobs/a~1")
	w.check(w.unlink("a"))
	w.commits(files{"a~0": "tilde", "a%7E0": "percent", "a~1": "free"})
}

func TestPartitionsListAsTheyWereWritten(t *testing.T) {
	t.Parallel()
	schema := blobTable("p STRING", "dt DATE", "name STRING", "data BLOB")
	schema.PartitionKeys = []string{"p", "dt"}
	w := newWorld(t, schema)
	plain := files{}
	for _, value := range []string{"10:30", "a=b#[c]", "50%", "a%2Fb", "x%253Ay", "a%20b"} {
		plain["p="+value+"/dt=2026-01-31/f"] = value
		w.write("p="+value+"/dt=2026-01-31/f", value)
	}
	w.commits(plain)
	w.opens("p=10%3A30/dt=20484/f", "10:30")
	w.hasRows("p data", "10:30 blobs/p=10:30/dt=2026-01-31/f", "50% blobs/p=50%/dt=2026-01-31/f", "a%20b blobs/p=a%20b/dt=2026-01-31/f",
		"a/b blobs/p=a%2Fb/dt=2026-01-31/f", "a=b#[c] blobs/p=a=b#[c]/dt=2026-01-31/f", "x%3Ay blobs/p=x%253Ay/dt=2026-01-31/f")

	// The table does not know which spelling of a value was used, but the state directory does.
	w.write("p=11%3A30/dt=20484/f", "hive")
	w.check(w.outbox.Close(w.ctx))
	w.open()
	plain["p=11%3A30/dt=20484/f"] = "hive"
	w.shows(plain)
	moveKeys(plain, "p=11%3A30/dt=20484", "p=11:30/dt=2026-01-31")
	w.holds(plain)
}

// alter writes the next schema, as an engine's ALTER TABLE does.
func (w *world) alter(change func(*spec.Schema)) {
	dir := filepath.Join(w.warehouse, "db.db", "t", "schema")
	schema := must.Get(spec.ParseSchema(must.Get(os.ReadFile(filepath.Join(dir, fmt.Sprint("schema-", w.view().Schema.ID))))))
	change(schema)
	schema.ID++
	w.check(os.WriteFile(filepath.Join(dir, fmt.Sprint("schema-", schema.ID)), must.Get(json.Marshal(schema)), 0o644))
	w.table.Refresh()
}

func TestRenamedColumnsKeepTheNames(t *testing.T) {
	for name, schema := range map[string]*spec.Schema{"chosen": fileTable(), "usual": labelled(), "arrays": rowedit.FileTableSchema(true)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, schema)
			w.write("d/old", "1", "d/changed", "2")
			w.sync()
			w.write("d/changed", "two", "e/staged", "3")
			for range 2 {
				w.alter(func(s *spec.Schema) {
					for i := range s.Fields {
						s.Fields[i].Name += "2"
					}
				})
			}
			w.column = blobindex.Columns(w.view().Schema)[0].Name
			w.commits(files{"d/old": "1", "d/changed": "two", "e/staged": "3"})
			if name == "chosen" {
				w.hasRows("key22 size22", "d/changed 3", "d/old 1", "e/staged 1")
			}
			w.check(w.rename("e", "f"))
			w.commits(files{"d/old": "1", "d/changed": "two", "f/staged": "3"})
			w.endsClean()
		})
	}
}

func TestEmptyDirectoriesOutlastTheMount(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fileTable())
	w.write("emptied/f", "1", "shared/f", "2", "shared/g", "3")
	for _, dir := range []string{"refs", "refs/tags", "removed", "moved", "taken", "taken/below"} {
		w.check(w.mkdir(dir))
	}
	w.sync()
	w.check(w.unlink("emptied/f"))
	w.check(w.unlink("shared/f"))
	w.check(w.rmdir("removed"))
	w.check(w.rename("moved", "there"))
	w.crash()
	w.sync()
	w.shows(files{"emptied/": "", "refs/tags/": "", "there/": "", "taken/below/": "", "shared/g": "3"})
	w.check(w.outbox.Close(w.ctx))

	other := w.beside()
	other.write("taken", "theirs")
	other.check(other.unlink("shared/g"))
	other.sync()
	w.open()
	w.shows(files{"emptied/": "", "refs/tags/": "", "there/": "", "taken": "theirs"})
}

func TestOldestAliasesGo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, blobTable("id INT", "data BLOB"))
	w.m.aliases.limit = 2
	w.write("a", "1", "b", "2", "c", "3")
	w.sync()
	w.opens("b", "2")
	w.opens("c", "3")
	_, err := w.lookup("a")
	w.refused(err, syscall.ENOENT, "")
}

func TestOnlyQueuesInUseAreKept(t *testing.T) {
	t.Parallel()
	w := newWorld(t, fileTable(), func(c *settings) { c.HoldFinderFiles = true })
	w.m.recentOverlays.limit = 1
	w.write(".DS_Store", "only the queue has this")
	for i := range 50 {
		w.m.overlay(outbox.Target{Table: catalog.Identifier{Database: "db", Object: fmt.Sprint(i)}}, "data")
	}
	w.eventually("the idle queues have gone", func() bool {
		runtime.GC()
		return len(w.m.allOverlays()) == 2
	})
	w.shows(files{".DS_Store": "only the queue has this"})
}
