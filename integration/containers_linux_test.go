//go:build interop

package integration

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/app/mountpoint"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// These tests make namespaces, so they need root.

// bindInAContainer binds a directory in a mount namespace of its own, which lasts as long as the test.
func bindInAContainer(t *testing.T, source string) (target string, pid int) {
	target = t.TempDir()
	container := exec.Command("unshare", "--mount", "sh", "-c", `mount --bind "$0" "$1" && echo bound && exec sleep 600`, source, target)
	output := must.Get(container.StdoutPipe())
	must.Succeed(t, container.Start())
	t.Cleanup(func() {
		_ = container.Process.Kill()
		_ = container.Wait()
	})
	must.Get(bufio.NewReader(output).ReadString('\n'))
	return target, container.Process.Pid
}

// Not parallel: a new mount namespace holds a copy of every test's mount.
func TestUnmountEndsWhileAContainerHoldsABindMount(t *testing.T) {
	m, _ := fileTable(t)
	target, pid := bindInAContainer(t, m.Path("media"))
	m.Write(blobs+"/first", "1")
	result := mounttest.Run(t, "unmount", m.Dir)
	equal(t, "exit status of "+result.Stderr, result.Code, 0)
	contains(t, "the message", result.Stderr, target, fmt.Sprintf("process %d (sleep)", pid))
	m.Restart() // which needs the state directory
	equal(t, "pending changes", m.Count("writes.pending_changes"), 0)

	bindInAContainer(t, m.Path("media"))
	m.Write(blobs+"/second", "2")
	equal(t, "exit status after SIGTERM", m.Signal(syscall.SIGTERM), 0)
	m.Restart()
	equal(t, "the files", m.List(blobs), "first second")
}

func TestUnmountOfABindMountLeavesTheDaemon(t *testing.T) {
	t.Parallel()
	m, bound := mounttest.Start(t, sampleWarehouse(t)), emptyMountpoint(t)
	must.Succeed(t, syscall.Mount(m.Dir, bound, "", syscall.MS_BIND, ""))
	mounttest.MustRun(t, "unmount", bound)
	equal(t, "the bind mount is there", mountpoint.Mounted(bound), false)
	equal(t, "the mount", m.List(""), "media shop sys")
}

func TestAHandledSignalIsNoErrorAcrossPIDNamespaces(t *testing.T) {
	t.Parallel()
	remote, dir := mounttest.FakeS3(t), emptyMountpoint(t)
	newNumbers(t, remote.Catalog()).append(t, 3)
	daemon := exec.Command(mounttest.Program, slices.Concat([]string{"mount"}, mounttest.Flags(remote.Options), []string{remote.Base, dir})...)
	daemon.Env, daemon.SysProcAttr = mounttest.Env(t.TempDir()), &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}
	must.Succeed(t, daemon.Start())
	defer time.AfterFunc(mounttest.Timeout, func() { _ = daemon.Process.Kill() }).Stop()
	defer func() {
		must.Succeed(t, daemon.Process.Signal(syscall.SIGTERM))
		must.Succeed(t, daemon.Wait())
	}()
	mounttest.Eventually(t, func() error { return readError(dir + "/sys/errors") })
	remote.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		time.Sleep(50 * time.Millisecond)
		next.ServeHTTP(w, r)
	})
	// Python's os.stat does not repeat a call that fails with EINTR.
	const script = `import os, signal, sys
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
print(os.stat(sys.argv[1]).st_size)
signal.setitimer(signal.ITIMER_REAL, 0)`
	result := mounttest.Exec(t, t.TempDir(), "", "python3", "-c", script, dir+"/db/t/data.csv")
	equal(t, "the size", result.Stdout+result.Stderr, fmt.Sprintln(len(numbersCSV(3))))
}

func TestA32BitProgramNeedsIno32(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "walk32")
	build := exec.Command("go", "build", "-o", program, "./testdata/walk32")
	build.Env = append(os.Environ(), "GOARCH=386", "CGO_ENABLED=0")
	harness.Output(t, build)
	warehouse := sampleWarehouse(t)
	const overflow = "value too large for defined data type\n"
	equal(t, "without it", mounttest.Start(t, warehouse).Shell(program+" shop"), "statfs: "+overflow+"stat: "+overflow+"readdir: "+overflow)
	m := mounttest.Start(t, "--ino32", "--writable", warehouse)
	equal(t, "with it", m.Shell("echo x > media/photos/blobs/new; find . -type d -exec "+program+" {} +; "+program+" media/photos/blobs/new shop/orders/data.csv"), "")
}
