package integration

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

var kills = flag.Int("kills", 200, "how many times the random crash test kills a daemon")

// checkExactlyOnce compares the table with want, and counts its rows, since a file that is there twice is two rows.
func checkExactlyOnce(t *testing.T, what string, m *mounttest.Mount, want map[string]string) {
	t.Helper()
	sameFiles(t, what, readTree(t, m.Path("media/files/at/latest/blobs")), want)
	equal(t, what+": rows", strings.Count(m.Read("media/files/at/latest/select/key/data.jsonl"), "\n"), len(want))
}

// fault is a way in which a write to storage goes wrong.
type fault struct{ performed, kill bool }

var faults = map[string]fault{
	"killed before": {false, true}, "killed after": {true, true}, "upload fails": {false, false}, "reply is lost": {true, false},
}

// at holds back all writes until strike is called. That commits with the fault at one of the
// writes, if there are so many, and then commits again without it.
func (f fault) at(step int64, remote *mounttest.Remote, m *mounttest.Mount) (strike func() (path string, struck bool)) {
	accepted, pid := make(chan struct{}), m.PID()
	var writes atomic.Int64
	var struck atomic.Bool
	var target atomic.Value
	remote.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPut {
			<-accepted
			if writes.Add(1) == step {
				target.Store(r.URL.Path)
			}
		}
		// The fault lasts, so that a retry of the one request does not hide it.
		if r.Method != http.MethodPut || target.Load() != r.URL.Path {
			next.ServeHTTP(w, r)
			return
		}
		if f.performed {
			next.ServeHTTP(httptest.NewRecorder(), r)
		}
		if !struck.Swap(true) && f.kill {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		hangUp(w, r, next)
	})
	return func() (string, bool) {
		close(accepted)
		m.Shell("paimonfs sync . 2>/dev/null || true")
		if remote.Intercept(nil); struck.Load() && f.kill {
			m.Wait()
			m.Restart()
		}
		m.Sync()
		return fmt.Sprint(target.Load()), struck.Load()
	}
}

// Each write to storage in turn is the one that goes wrong, in a commit that appends, overwrites, renames and removes.
func TestAFaultAtEveryStepOfACommit(t *testing.T) {
	t.Parallel()
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			remote := mounttest.FakeS3(t)
			m := remote.Mount("--writable", "--allow-delete")
			must.Succeed(t, os.MkdirAll(m.Path(blobs), 0o755))
			want := map[string]string{}
			for step := int64(1); ; step++ {
				m.Extend(mounttest.Timeout) // for each step
				dir := fmt.Sprint(step, "/")
				m.Shell("cd " + blobs + "; mkdir " + dir + "; cd " + dir + "; echo old > changed; echo same > before; echo x > removed; sync .")

				strike := fault.at(step, remote, m)
				m.Shell("cd " + blobs + "/" + dir + "; echo new > added; echo new > changed; mv before after; rm removed")
				maps.Copy(want, map[string]string{dir + "added": "new\n", dir + "changed": "new\n", dir + "after": "same\n"})
				target, struck := strike()
				if checkExactlyOnce(t, "at "+target, m, want); !struck {
					if step < 5 {
						t.Errorf("a commit made only %d writes", step-1)
					}
					return
				}
			}
		})
	}
}

// crashWriter writes files through one mount, and remembers what may be in each.
type crashWriter struct {
	closed map[string]string // the last content whose close succeeded
	doubt  map[string]string // later content, cut off by a crash: it may be there whole, or not at all
	count  int
}

func (w *crashWriter) writeUntilFailure(r *rand.Rand, dir, prefix string) {
	for {
		w.count++
		name := fmt.Sprint(prefix, w.count)
		if earlier := fmt.Sprint(prefix, r.IntN(w.count)); r.IntN(4) == 0 && w.closed[earlier] != "" && w.doubt[earlier] == "" {
			name = earlier
		}
		content := strings.Repeat(fmt.Sprint(name, " ", w.count, "\n"), 1+r.IntN(2000))
		w.doubt[name] = content
		file, err := os.OpenFile(dir+"/"+name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
		if err != nil {
			return
		}
		_, writeErr := file.WriteString(content)
		if file.Close() != nil || writeErr != nil {
			return
		}
		w.closed[name] = content
		delete(w.doubt, name)
		if r.IntN(3) == 0 {
			if handle, err := os.Open(dir); err == nil {
				_ = handle.Sync() // it only makes it likely that the crash meets a commit
				handle.Close()
			}
		}
	}
}

func TestRandomCrashesUnderTwoWriters(t *testing.T) {
	first, warehouse := fileTable(t)
	mounts := []*mounttest.Mount{first, mounttest.Start(t, "--writable", warehouse)}
	writers := make([]*crashWriter, len(mounts))
	for range *kills / len(mounts) {
		var round sync.WaitGroup
		for i, m := range mounts {
			if writers[i] == nil {
				writers[i] = &crashWriter{closed: map[string]string{}, doubt: map[string]string{}}
			}
			r := rand.New(rand.NewPCG(uint64(i), uint64(writers[i].count)))
			life := time.Duration(r.Int64N(int64(200 * time.Millisecond)))
			round.Go(func() { writers[i].writeUntilFailure(r, m.Path(blobs), fmt.Sprint("w", i, "-")) })
			round.Go(func() { time.Sleep(life); m.Signal(syscall.SIGKILL) })
		}
		round.Wait()
		for _, m := range mounts {
			m.Restart()
		}
	}
	for _, m := range mounts {
		m.Unmount()
	}
	reader := mounttest.Start(t, warehouse)
	got, want := readTree(t, reader.Path(blobs)), map[string]string{}
	for _, w := range writers {
		maps.Copy(want, w.closed)
		for name, content := range w.doubt {
			if got[name] == content {
				want[name] = content
			}
		}
	}
	if len(want) < *kills/10 {
		t.Errorf("only %d files were written", len(want))
	}
	t.Logf("%d files in %d snapshots", len(want), strings.Count(reader.List("media/files/snapshots"), " "))
	checkExactlyOnce(t, "after the crashes", reader, want)
}

// It is not parallel: a process that another test starts would close its copy of the file.
func TestAFileCutOffMidWriteIsSetAside(t *testing.T) {
	m, warehouse := fileTable(t)
	m.Write(blobs+"/report", "whole")
	m.Sync()
	file, err := os.Create(m.Path(blobs, "report"))
	must.Succeed(t, err)
	_, err = file.WriteString("the first half")
	must.Succeed(t, err)
	m.Signal(syscall.SIGKILL)
	file.Close()
	m.Restart()
	m.Sync()
	sameFiles(t, "the table", committed(t, warehouse, blobs), map[string]string{"report": "whole"})
	contains(t, "sys/errors", m.Read("sys/errors"), "report", "lost+found")
	contains(t, "lost+found", m.Shell("find $WORK/state/paimonfs/*/lost+found -type f -exec cat {} +"), "the first half")
}
