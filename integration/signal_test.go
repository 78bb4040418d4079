package integration

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
)

// tableWithBrokenEnd has 200 million rows, of which the last are in a file that is
// missing. A read that is not stopped takes long, and then names that file.
func tableWithBrokenEnd(t *testing.T) string {
	tb := tabletest.New(t, "v STRING")
	rows := make([]string, 100_000)
	for i := range rows {
		rows[i] = fmt.Sprint("value ", i%10)
	}
	first := tb.File(rows...)
	entries := make([]*manifest.Entry, 2000)
	for i := range entries {
		e := *first
		e.File.Name, e.File.MinSequence = fmt.Sprintf("copy-%d.parquet", i), int64(i)
		must.Succeed(t, os.Link(tb.Path(first), tb.Path(&e)))
		entries[i] = &e
	}
	tb.Unlink(entries[len(entries)-1])
	tb.Commit(entries...)
	return tb.Dir
}

// noRows passes no row, though no statistics say so.
const noRows = "where/v like '%x%'/"

func TestSIGTERMEndsARender(t *testing.T) {
	table := tableWithBrokenEnd(t)
	t.Run("mount", func(t *testing.T) {
		m := mounttest.Start(t, "--table", table)
		failed := make(chan error, 1)
		go func() { failed <- readError(m.Path(noRows, "data.csv")) }()
		mounttest.Eventually(t, func() error {
			if m.Count("renders.memory.peak") == 0 {
				return io.ErrNoProgress
			}
			return nil
		})
		equal(t, "exit status", m.Signal(syscall.SIGTERM), 0)
		if err := <-failed; err == nil || strings.Contains(m.Log(), "copy-") {
			t.Errorf("the read gave %v, and the log is:\n%s", err, m.Log())
		}
	})
	for name, path := range map[string]string{"cat that finds no rows": noRows + "data.csv", "cat into a full pipe": "data.csv"} {
		t.Run(name, func(t *testing.T) {
			var stderr strings.Builder
			cat := exec.Command(mounttest.Program, "cat", "--table", table, "README", path)
			cat.Env, cat.Stderr = mounttest.Env(t.TempDir()), &stderr
			out := must.Get(cat.StdoutPipe())
			must.Succeed(t, cat.Start())
			defer time.AfterFunc(mounttest.Timeout, func() { _ = cat.Process.Kill() }).Stop()
			must.Get(out.Read(make([]byte, 1)))
			time.Sleep(300 * time.Millisecond) // for the render to start; the test holds if it has not
			must.Succeed(t, cat.Process.Signal(syscall.SIGTERM))
			_ = cat.Wait()
			equal(t, "exit status", cat.ProcessState.ExitCode(), 1)
			contains(t, "the message", stderr.String(), "cancel")
		})
	}
}
