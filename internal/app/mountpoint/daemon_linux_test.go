package mountpoint

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// Run with PAIMONFS_TEST_LOCK set, the test binary stands in for a daemon: it has several threads, and holds a lock.
func TestMain(m *testing.M) {
	if lock := os.Getenv("PAIMONFS_TEST_LOCK"); lock != "" {
		fmt.Println(syscall.Flock(must.Get(syscall.Open(lock, syscall.O_RDONLY, 0)), syscall.LOCK_EX))
		time.Sleep(time.Minute)
		return
	}
	m.Run()
}

// An exit has stages: the first thread can end before the others, and a zombie changes state as it is reaped.
func TestADaemonThatHasEndedHoldsNoLockAndStaysEnded(t *testing.T) {
	dir := t.TempDir()
	program := filepath.Join(dir, Type)
	must.Succeed(t, os.Symlink(must.Get(os.Executable()), program))
	for range 100 {
		process := exec.CommandContext(t.Context(), program)
		process.Env = []string{"PAIMONFS_TEST_LOCK=" + dir}
		locked := must.Get(process.StdoutPipe())
		must.Succeed(t, process.Start())
		must.Get(bufio.NewReader(locked).ReadString('\n'))
		daemon, lock := FindDaemon(process.Process.Pid), must.Get(os.Open(dir))
		if !daemon.running() {
			t.Fatal("it is not found")
		}
		must.Succeed(t, daemon.End())
		for daemon.running() {
			must.Succeed(t, daemon.End())
		}
		must.Succeed(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB))
		must.Succeed(t, lock.Close())
		reaped := make(chan error, 1)
		go func() { reaped <- process.Wait() }()
		for len(reaped) == 0 {
			if daemon.running() {
				t.Fatal("it runs again")
			}
		}
	}
}
