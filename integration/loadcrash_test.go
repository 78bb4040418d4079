package integration

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// Each write to storage in turn is the one that goes wrong.
func TestAFaultAtEveryStepOfALoad(t *testing.T) {
	t.Parallel()
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			remote := mounttest.FakeS3(t)
			makeLoadTables(t, remote.Catalog())
			m := remote.Mount("--writable")
			var want []string
			for step := int64(1); ; step++ {
				m.Extend(mounttest.Timeout) // for each step
				strike := fault.at(step, remote, m)
				m.Shell(fmt.Sprintf(`printf 'id,text\n%d,a\n' > db/t/insert/a.csv`, step))
				want = append(want, fmt.Sprint(step, ",a"))
				target, struck := strike()
				slices.Sort(want)
				if equal(t, "the rows after a fault at "+target, rowsOf(m, "db/t"), strings.Join(want, " ")); !struck {
					if step < 5 {
						t.Errorf("a commit made only %d writes", step-1)
					}
					return
				}
			}
		})
	}
}

// loadWriter loads files through one mount. Each row's text is the id of its file.
type loadWriter struct {
	closed, doubt map[string]int // how many rows each file has; one in doubt was cut off by a crash
	count         int
}

func (w *loadWriter) loadUntilFailure(r *rand.Rand, dir, prefix string) {
	for {
		w.count++
		id, rows := fmt.Sprint(prefix, w.count), 1+r.IntN(20)
		if r.IntN(8) == 0 {
			rows = 10_000 // beyond what the journal holds
		}
		w.doubt[id] = rows
		name, viaRename := filepath.Join(dir, fmt.Sprint(r.IntN(3), ".csv")), r.IntN(3) == 0
		written := name
		if viaRename {
			written = filepath.Join(dir, ".part")
		}
		if os.WriteFile(written, []byte("id,text\n"+strings.Repeat("1,"+id+"\n", rows)), 0o644) != nil || viaRename && os.Rename(written, name) != nil {
			return
		}
		w.closed[id] = rows
		delete(w.doubt, id)
		if r.IntN(2) == 0 {
			if handle, err := os.Open(name); err == nil {
				_ = handle.Sync() // it only makes it likely that the crash meets a commit
				handle.Close()
			}
		}
	}
}

func TestRandomCrashesUnderTwoLoaders(t *testing.T) {
	first, warehouse := loadTables(t)
	mounts := []*mounttest.Mount{first, mounttest.Start(t, "--writable", warehouse)}
	writers := []*loadWriter{{closed: map[string]int{}, doubt: map[string]int{}}, {closed: map[string]int{}, doubt: map[string]int{}}}
	for round := range *kills / len(mounts) {
		var running sync.WaitGroup
		for i, m := range mounts {
			m.Extend(mounttest.Timeout)
			r := rand.New(rand.NewPCG(uint64(i), uint64(round)))
			life := time.Duration(r.Int64N(int64(150 * time.Millisecond)))
			running.Go(func() { writers[i].loadUntilFailure(r, m.Path("db/t/insert"), fmt.Sprint("w", i, "-")) })
			running.Go(func() { time.Sleep(life); m.Signal(syscall.SIGKILL) })
		}
		running.Wait()
		for _, m := range mounts {
			m.Restart()
		}
	}
	for _, m := range mounts {
		// A crash between a create and its write leaves an empty file, which is rejected.
		m.Shell("rm -f db/t/insert/.part; paimonfs sync . 2>/dev/null || true; ! grep -rL 'is empty' --include='*.error' db/t/rejected | grep . >&2")
		m.Unmount()
	}
	got := map[string]int{}
	for id := range strings.FieldsSeq(mounttest.Start(t, warehouse).Read("db/t/select/text/as/noheader/data.csv")) {
		got[id]++
	}
	files := len(got)
	for _, w := range writers {
		for id, rows := range w.closed {
			equal(t, "the rows of "+id, got[id], rows)
			delete(got, id)
		}
		for id, rows := range w.doubt {
			if got[id] == rows {
				delete(got, id)
			}
		}
	}
	if t.Logf("%d files", files); len(got) > 0 || files < *kills/10 {
		t.Errorf("of %d files, these are there in part or twice: %v", files, got)
	}
}

// It is not parallel: a process that another test starts would close its copy of the file.
func TestALoadCutOffMidWriteIsSetAside(t *testing.T) {
	m, _ := loadTables(t)
	m.Write("db/t/insert/.a", "id,text\n1,closed\n")
	file := must.Get(os.OpenFile(m.Path("db/t/insert/.a"), os.O_WRONLY|os.O_APPEND, 0))
	must.Get(file.WriteString("2,unclosed\n"))
	other := must.Get(os.Create(m.Path("db/t/insert/b.csv")))
	must.Get(other.WriteString("id,text\n3,never closed\n"))
	m.Signal(syscall.SIGKILL)
	file.Close()
	other.Close()
	m.Restart()
	m.Shell("mv db/t/insert/.a db/t/insert/a.csv; sync db/t")
	equal(t, "the rows", rowsOf(m, "db/t"), "1,closed")
	contains(t, "lost+found", m.Shell("find $WORK/state/paimonfs/*/lost+found -type f -exec cat {} +"), "2,unclosed", "3,never closed")
}

// A rival's snapshot takes the place of ours, as happens when Java publishes at the same moment.
func TestAnOverwrittenLoadIsCommittedAgainUnlessItWouldUndoAnother(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ table, folder, ours, theirs, want string }{
		"an append":             {"t", "insert", "1,ours", "1,theirs", "1,ours 1,theirs"},
		"an upsert of its key":  {"k", "insert", "1,ours", "1,theirs", "1,theirs"},
		"an upsert of another":  {"k", "insert", "1,ours", "7,theirs", "1,ours 7,theirs"},
		"a delete of their key": {"k", "delete", "1,ours", "1,theirs", "1,theirs"},
		"an overwrite":          {"t", "overwrite", "1,ours", "2,theirs", "2,theirs"},
	} {
		for _, crashes := range []bool{false, true} {
			t.Run(fmt.Sprint(name, "/crash=", crashes), func(t *testing.T) {
				t.Parallel()
				m, warehouse := loadTables(t, "--allow-delete")
				table := "db/" + c.table
				m.Shell(fmt.Sprintf(`printf 'id,text\n%s\n' > %s/%s/ours.csv; sync %[2]s`, c.ours, table, c.folder))
				must.Succeed(t, syscall.Kill(m.PID(), syscall.SIGSTOP))
				must.Succeed(t, os.RemoveAll(filepath.Join(warehouse, "db.db", c.table, "snapshot")))
				rival := mounttest.Start(t, "--writable", warehouse)
				rival.Write(table+"/insert/theirs.csv", "id,text\n"+c.theirs+"\n")
				rival.Unmount()
				if crashes {
					m.Signal(syscall.SIGKILL)
					m.Restart()
				} else {
					must.Succeed(t, syscall.Kill(m.PID(), syscall.SIGCONT))
				}
				result := mounttest.Exec(t, m.Home, "", "sync", m.Path("sys")) // which also checks that our snapshots stand
				equal(t, "the rows", rowsOf(m, table), c.want)
				if equal(t, "whether sync failed", result.Code != 0, c.want == c.theirs); result.Code != 0 {
					contains(t, "the note", m.Read(table+"/rejected/ours.csv.error"), "erase or revive")
				}
			})
		}
	}
}
