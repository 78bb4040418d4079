//go:build compat && interop

package compat

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/resttest"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/storage"
)

// stateDir returns the default state directory, which must be the same for every daemon of the mount.
func stateDir(t *testing.T, m *mounttest.Mount) string {
	journals := must.Get(filepath.Glob(m.Home + "/state/paimonfs/*/journal"))
	if len(journals) != 1 {
		t.Fatalf("there should be one state directory, but the journals are %q", journals)
	}
	return filepath.Dir(journals[0])
}

// recordsIn returns the sorts of record in a journal: the kinds of its changes,
// "attempt" for a commit of unknown outcome, and "landed". docs/blobs.md has the format.
func recordsIn(stateDir string) (sorts []string) {
	const headerSize = 12
	live := map[string]string{}
	for rest := must.Get(os.ReadFile(filepath.Join(stateDir, "journal"))); len(rest) > headerSize; {
		end := headerSize + int(binary.LittleEndian.Uint32(rest[4:]))
		if end > len(rest) {
			break
		}
		var frame struct {
			Delete []string
			Put    []struct {
				Key   string
				Value struct{ Kind, Landed string }
			}
		}
		if rest[headerSize] == 'R' {
			must.OK(json.Unmarshal(rest[headerSize+1:end], &frame))
		}
		for _, key := range frame.Delete {
			delete(live, key)
		}
		for _, record := range frame.Put {
			switch {
			case strings.HasPrefix(record.Key, "change/"):
				live[record.Key] = record.Value.Kind
			case record.Value.Landed == "":
				live[record.Key] = "attempt"
			default:
				live[record.Key] = "landed"
			}
		}
		rest = rest[end:]
	}
	return slices.Compact(slices.Sorted(maps.Values(live)))
}

// crash is one run of a scenario, in which the release's daemon is killed and today's takes over.
type crash struct {
	scenario
	t      *testing.T
	remote *mounttest.Remote
	m      *mounttest.Mount
	base   []string // the snapshots before the changes
}

func (r release) startCrash(t *testing.T, s scenario) *crash {
	c := &crash{scenario: s, t: t, remote: mounttest.FakeS3(t)}
	r.do(func() {
		s.create(t, append(mounttest.Flags(c.remote.Options), "-w", c.remote.Base)...)
		c.m = c.remote.Mount("--writable", "--allow-delete")
	})
	c.m.Shell(s.inBlobs(s.before + "; sync ."))
	c.base = c.snapshots()
	return c
}

// killAtWrite makes the scenario's changes, and kills the daemon at its n-th write
// to storage, which is performed or not. It reports whether there were that many.
// If not, the daemon is killed after the commit, while it waits to check its snapshot again.
func (c *crash) killAtWrite(n int, performed bool) (reached bool) {
	var (
		staged = make(chan struct{})
		turn   sync.Mutex // guards writes and reached, and puts the writes in an order
		writes int
	)
	pid := c.m.PID()
	c.remote.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodPut {
			next.ServeHTTP(w, r)
			return
		}
		<-staged
		turn.Lock()
		defer turn.Unlock()
		if writes++; writes < n {
			next.ServeHTTP(w, r)
			return
		}
		if writes == n {
			if reached = true; performed {
				next.ServeHTTP(httptest.NewRecorder(), r)
			}
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		panic(http.ErrAbortHandler)
	})
	func() {
		defer close(staged)
		c.m.Shell(c.inBlobs(c.staged))
	}()
	// It fails if the daemon is killed under it.
	mounttest.Exec(c.t, c.m.Home, "", "bash", "-ec", `cd "$0"; `+c.inBlobs(c.last+"\nsync ."), c.m.Dir)
	c.m.Signal(syscall.SIGKILL)
	turn.Lock()
	defer turn.Unlock()
	c.remote.Intercept(nil)
	return reached
}

func (c *crash) snapshotDir() string {
	return storage.Join(c.remote.Base, "db.db", c.table, "snapshot")
}

// snapshots returns the names of the table's snapshot files.
func (c *crash) snapshots() []string {
	return slices.DeleteFunc(storetest.Names(c.t, c.remote.Files, c.snapshotDir()), func(name string) bool { return !strings.HasPrefix(name, "snapshot-") })
}

// rollBack removes the snapshots of the changes, as if another writer had overwritten them.
func (c *crash) rollBack() {
	for _, name := range append(c.snapshots(), "LATEST") {
		if !slices.Contains(c.base, name) {
			must.OK(c.remote.Files.Remove(c.t.Context(), storage.Join(c.snapshotDir(), name)))
		}
	}
}

// recover has today's program take over, and checks that each change is then committed once.
func (c *crash) recover() {
	wasComplete, published := false, c.snapshots()
	if len(published) > len(c.base) {
		reader := c.remote.Mount()
		wasComplete = len(c.differences(reader)) == 0
		reader.Unmount()
	}
	c.m.Restart()
	c.m.Sync()
	for _, difference := range c.differences(c.m) {
		c.t.Error(difference)
	}
	checkNothingIsLeft(c.t, c.m)
	if now := c.snapshots(); wasComplete && len(now) != len(published) {
		c.t.Errorf("the release had committed everything in %s, yet there are now %s", published, now)
	}
}

// checkNothingIsLeft unmounts, and checks that nothing failed, was set aside or stays staged.
func checkNothingIsLeft(t *testing.T, m *mounttest.Mount) {
	t.Helper()
	if failures := m.Read("sys/errors"); failures != "" {
		t.Errorf("sys/errors has:\n%s", failures)
	}
	m.Unmount() // it fails if something stays staged
	if lost := must.Get(filepath.Glob(stateDir(t, m) + "/lost+found/*")); len(lost) > 0 {
		t.Errorf("changes were set aside in %s", lost)
	}
}

func TestChangesOfAKilledReleaseAreCommittedOnce(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		left := map[string]bool{} // the sorts of record that a kill has left
		run := func(name string, s scenario, kill func(*crash)) {
			t.Run(s.table+"/"+name, func(t *testing.T) {
				c := r.startCrash(t, s)
				kill(c)
				for _, sort := range recordsIn(stateDir(t, c.m)) {
					left[sort] = true
				}
				c.recover()
			})
		}
		for _, s := range scenarios {
			// The first write that is not reached gives the kill after the commit.
			for n, reached := 1, true; reached; n++ {
				reached = false
				run(fmt.Sprint("before write ", n), s, func(c *crash) { reached = c.killAtWrite(n, false) })
				if reached {
					run(fmt.Sprint("after write ", n), s, func(c *crash) { c.killAtWrite(n, true) })
				}
			}
			run("landed and then overwritten", s, func(c *crash) {
				c.killAtWrite(math.MaxInt, false)
				c.rollBack()
			})
		}
		for _, sort := range []string{"put", "remove", "mkdir", "rmdir", "rename", "attempt", "landed"} {
			if !left[sort] {
				t.Errorf("no kill left a record of the sort %q", sort)
			}
		}
	})
}

// Only put stages a NULL, and it does so in a directory of its own.
func TestANullOfAKilledPutIsCommittedOnce(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		remote, home := mounttest.FakeS3(t), t.TempDir()
		flags := append(mounttest.Flags(remote.Options), "-w", remote.Base)
		r.do(func() { scenario{table: "t"}.create(t, flags...) })
		ctx, kill := context.WithTimeout(t.Context(), mounttest.Timeout)
		defer kill()
		remote.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method == http.MethodPut {
				kill()
				panic(http.ErrAbortHandler)
			}
			next.ServeHTTP(w, r)
		})
		put := exec.CommandContext(ctx, r.program(),
			append([]string{"put", "-o", "blob-write-null-on-missing-file=true", "file://" + home + "/missing", "db/t/blobs/"}, flags...)...)
		put.Env = mounttest.Env(home)
		output, _ := put.CombinedOutput()
		remote.Intercept(nil)
		left := must.Get(filepath.Glob(home + "/state/paimonfs/put-*"))
		if len(left) != 1 || !slices.Equal(recordsIn(left[0]), []string{"null"}) {
			t.Fatalf("put left no staged NULL in %q:\n%s", left, output)
		}
		m := remote.Mount("--writable", "--state-dir", left[0])
		m.Sync()
		if got := m.Read("db/t/select/key,data/data.jsonl"); got != `{"key":"missing","data":null}`+"\n" {
			t.Errorf("the rows are %s", got)
		}
	})
}

func TestEachWayToMountKeepsItsStateDirectory(t *testing.T) {
	local := func(t *testing.T) []string { return []string{"-w", t.TempDir()} }
	rest := func(t *testing.T) []string { return mounttest.Flags(resttest.New(t, resttest.Config{}).Options()) }
	whole := func(catalog []string) []string { return catalog }
	eachRelease(t, func(t *testing.T, r release) {
		for name, way := range map[string]struct {
			catalog func(*testing.T) []string
			mount   func(catalog []string) []string
			table   string
		}{
			"local":   {local, whole, "db/t"},
			"REST":    {rest, whole, "db/t"},
			"file:":   {local, func(c []string) []string { return []string{"file://" + c[1] + "/"} }, "db/t"},
			"--root":  {local, func(c []string) []string { return append(c, "--root", "db") }, "t"},
			"--table": {local, func(c []string) []string { return []string{"--table", c[1] + "/db.db/t"} }, "."},
		} {
			t.Run(name, func(t *testing.T) {
				var m *mounttest.Mount
				r.do(func() {
					catalog := way.catalog(t)
					scenario{table: "t"}.create(t, catalog...)
					m = mounttest.Start(t, append(way.mount(catalog), "--writable")...)
				})
				m.Write(way.table+"/blobs/a", "staged")
				m.Signal(syscall.SIGKILL)
				m.Restart()
				m.Sync()
				if got := m.Shell("cd " + way.table + "/at/latest; cat select/key/data.csv blobs/a"); got != "key\na\nstaged" {
					t.Errorf("the table has %q", got)
				}
				checkNothingIsLeft(t, m)
			})
		}
	})
}

func TestAFileThatTheReleaseNeverClosedIsSetAside(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		c := r.startCrash(t, scenario{table: "t", before: "echo whole > report"})
		file := must.Get(os.Create(c.m.Path("db/t/blobs/report")))
		must.Get(file.WriteString("the first half"))
		c.m.Signal(syscall.SIGKILL)
		file.Close()
		c.m.Restart()
		c.m.Sync()
		got := c.m.Shell("cat db/t/at/latest/blobs/report; find '" + stateDir(t, c.m) + "/lost+found' -name report -exec cat {} +")
		if got != "whole\nthe first half" {
			t.Errorf("the table and lost+found have %q", got)
		}
	})
}
