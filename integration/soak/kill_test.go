//go:build soak

package soak

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// killWait is how long a killed process may take to go, on a busy machine.
const killWait = 20 * time.Second

func startIn(m *mounttest.Mount, script string) (*exec.Cmd, error) {
	cmd := exec.Command("bash", "-c", `cd "$1" && `+script, "bash", m.Dir)
	return cmd, cmd.Start()
}

func kill(cmd *exec.Cmd) error {
	_ = cmd.Process.Kill()
	gone := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(gone)
	}()
	select {
	case <-gone:
		return nil
	case <-time.After(killWait):
		place, _ := os.ReadFile(fmt.Sprintf("/proc/%d/wchan", cmd.Process.Pid))
		return fmt.Errorf("%s outlives SIGKILL, in %s", cmd.Args[2], place)
	}
}

// In the storm, the timeout would free a caller that a signal did not. Here nothing else can.
func TestEveryCallerCanBeKilled(t *testing.T) {
	remote := mounttest.FakeS3(t)
	writeBlobs(t, remote.Catalog(), 4, 2*mib)
	writeNumbers(t, remote.Catalog(), 10)
	create(t, remote.Catalog(), "other")
	for _, script := range []string{
		"ls db/other/blobs",
		"stat db/missing",
		"cat db/numbers/data.csv",
		"cat db/files/blobs/seeded/0001",
		"dd if=db/files/blobs/seeded/0001 iflag=direct bs=4096",
		"dd if=/dev/zero of=db/files/blobs/seeded/0001 conv=notrunc count=1",
		"cp /dev/null db/other/blobs/new",
		"mkdir db/new",
		"sync db/files/blobs",
	} {
		m := remote.Mount("--writable", "--timeout", "1h", "--ttl", "1h")
		m.Shell("ls -l db/numbers db/files/blobs/seeded")
		var staged *os.File
		if script == "sync db/files/blobs" { // creating a file asks the store, and writing to it does not
			staged = must.Get(os.Create(m.Path(blobsDir, "seeded/new")))
		}
		remote.Intercept(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
			_, _ = io.Copy(io.Discard, r.Body) // the server notices a hang-up only after the body
			<-r.Context().Done()
		})
		if staged != nil {
			must.Get(staged.WriteString("staged"))
			must.Succeed(t, staged.Close())
		}
		before := remote.Requests()
		cmd, err := startIn(m, "exec "+script)
		must.Succeed(t, err)
		mounttest.Eventually(t, func() error {
			if remote.Requests() == before {
				return fmt.Errorf("%s has made no request", script)
			}
			return nil
		})
		time.Sleep(100 * time.Millisecond)
		if err := kill(cmd); err != nil {
			t.Error(err)
		} else if cmd.ProcessState.Exited() {
			t.Errorf("%s did not wait for the store", script)
		}
		m.Signal(os.Kill)
		remote.Intercept(nil)
	}
}
