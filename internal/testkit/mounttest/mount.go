package mounttest

import (
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/app/mountpoint"
)

// Mount is a daemon and its mountpoint. The test's end unmounts it, and its
// timeout kills the daemon, which frees whatever waits on it.
type Mount struct {
	Dir  string // the mountpoint
	Home string // holds the log and the default cache and state directories

	t        testing.TB
	args     []string
	daemon   *exec.Cmd
	exited   chan struct{}
	watchdog *time.Timer
}

// Start runs `paimonfs mount ARGS MOUNTPOINT` and returns once the tree answers.
func Start(t testing.TB, args ...string) *Mount {
	t.Helper()
	home := t.TempDir()
	dir, err := mountpoint.Resolve(filepath.Join(home, "mnt"))
	if err = errors.Join(err, os.Mkdir(dir, 0o755)); err != nil {
		t.Fatal(err)
	}
	m := &Mount{Dir: dir, Home: home, t: t, args: args}
	t.Cleanup(m.cleanup)
	m.Restart()
	return m
}

// Restart starts the daemon again, with the same flags and directories, once the last has ended.
func (m *Mount) Restart() {
	m.t.Helper()
	log, err := os.OpenFile(filepath.Join(m.Home, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		m.t.Fatal(err)
	}
	defer log.Close()
	ready, socket := listenForReady(m.t)
	daemon, exited := exec.Command(Program, slices.Concat([]string{"mount"}, m.args, []string{m.Dir})...), make(chan struct{})
	daemon.Env, daemon.Stdout, daemon.Stderr = append(Env(m.Home), "NOTIFY_SOCKET="+socket), log, log
	if err := daemon.Start(); err != nil {
		m.t.Fatal(err)
	}
	watchdog := time.AfterFunc(Timeout, func() {
		m.t.Errorf("the mount has outlived its timeout; stopping the daemon")
		_ = daemon.Process.Signal(syscall.SIGQUIT) // it logs its goroutines
	})
	m.daemon, m.exited, m.watchdog = daemon, exited, watchdog
	go func() {
		_ = daemon.Wait()
		watchdog.Stop()
		close(exited)
	}()
	select {
	case <-ready:
	case <-exited:
		m.t.Fatalf("paimonfs did not mount:\n%s", m.Log())
	}
}

// listenForReady plays systemd's part in sd_notify.
func listenForReady(t testing.TB) (ready <-chan struct{}, socket string) {
	dir, err := os.MkdirTemp("", "ready") // a socket's path must be short
	if err != nil {
		t.Fatal(err)
	}
	socket = filepath.Join(dir, "s")
	conn, err := net.ListenPacket("unixgram", socket)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close(); os.RemoveAll(dir) })
	heard := make(chan struct{})
	go func() {
		message := make([]byte, 64)
		if n, _, _ := conn.ReadFrom(message); string(message[:n]) == "READY=1" {
			conn.Close()
			close(heard)
		}
	}()
	return heard, socket
}

// Extend gives a long test more time than Timeout.
func (m *Mount) Extend(timeout time.Duration) { m.watchdog.Reset(timeout) }

func (m *Mount) cleanup() {
	if m.daemon == nil {
		return
	}
	if m.Running() {
		if code := m.Signal(syscall.SIGTERM); code != 0 {
			m.t.Errorf("the daemon's exit status is %d", code)
		}
	}
	if mountpoint.Mounted(m.Dir) {
		if err := mountpoint.Detach(m.Dir); err != nil {
			m.t.Error(err)
		}
	}
	log := m.Log()
	if strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
		m.t.Error("the daemon raced or panicked")
	}
	if m.t.Failed() {
		m.t.Logf("the daemon's log ends:\n%s", log[max(len(log)-12000, 0):])
	}
}

// Running reports whether the daemon is alive.
func (m *Mount) Running() bool {
	select {
	case <-m.exited:
		return false
	default:
		return true
	}
}

// PID returns the daemon's process id.
func (m *Mount) PID() int { return m.daemon.Process.Pid }

// Signal sends the daemon a signal that ends it, and returns its exit status.
func (m *Mount) Signal(signal os.Signal) int {
	_ = m.daemon.Process.Signal(signal)
	return m.Wait()
}

// Wait returns the daemon's exit status once it has ended.
func (m *Mount) Wait() int {
	<-m.exited
	return m.daemon.ProcessState.ExitCode()
}

// Unmount runs `paimonfs unmount`, which must succeed, as must the daemon.
func (m *Mount) Unmount() {
	m.t.Helper()
	MustRun(m.t, "unmount", m.Dir)
	if code := m.Wait(); code != 0 {
		m.t.Fatalf("the daemon's exit status is %d", code)
	}
}

// Sync commits what is staged, as `paimonfs sync` does.
func (m *Mount) Sync() {
	m.t.Helper()
	root, err := os.Open(m.Dir)
	if err == nil {
		err = errors.Join(root.Sync(), root.Close())
	}
	if err != nil {
		m.t.Fatal(err)
	}
}

// Log returns what the daemon has printed.
func (m *Mount) Log() string {
	log, _ := os.ReadFile(filepath.Join(m.Home, "log"))
	return string(log)
}

// Path returns the full path of a name in the tree.
func (m *Mount) Path(name ...string) string { return filepath.Join(m.Dir, filepath.Join(name...)) }

// Read returns a file of the tree, and checks that stat gave its size.
func (m *Mount) Read(name string) string {
	m.t.Helper()
	info, err := os.Stat(m.Path(name))
	if err != nil {
		m.t.Fatal(err)
	}
	data, err := os.ReadFile(m.Path(name))
	if err != nil {
		m.t.Fatal(err)
	}
	if info.Size() != int64(len(data)) && !strings.HasPrefix(name, "sys/") {
		m.t.Errorf("%s: stat says %d bytes, read gave %d", name, info.Size(), len(data))
	}
	return string(data)
}

// Write writes a file of the tree.
func (m *Mount) Write(name, content string) {
	m.t.Helper()
	if err := os.WriteFile(m.Path(name), []byte(content), 0o644); err != nil {
		m.t.Fatal(err)
	}
}

// List returns the sorted names in a directory of the tree, joined by spaces.
func (m *Mount) List(name string) string {
	m.t.Helper()
	entries, err := os.ReadDir(m.Path(name))
	if err != nil {
		m.t.Fatal(err)
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return strings.Join(names, " ")
}

// Shell runs a bash script in the mount's top directory. It must succeed, and print no error.
func (m *Mount) Shell(script string) string {
	m.t.Helper()
	// The script changes directory itself: a chdir between fork and exec would stop this process while it waits.
	result := Exec(m.t, m.Home, "", "bash", "-euo", "pipefail", "-c", `cd "$1"; WORK=$2; `+script, "bash", m.Dir, m.Home)
	if result.Code != 0 || result.Stderr != "" {
		m.t.Fatalf("%s\n%s", script, result)
	}
	return result.Stdout
}

// Count returns a number of sys/status.json, or the sum of those in an object, by its dotted path.
func (m *Mount) Count(path string) int64 {
	m.t.Helper()
	var value any
	if err := json.Unmarshal([]byte(m.Read("sys/status.json")), &value); err != nil {
		m.t.Fatal(err)
	}
	for key := range strings.SplitSeq(path, ".") {
		object, _ := value.(map[string]any)
		var found bool
		if value, found = object[key]; !found {
			m.t.Fatalf("sys/status.json has no %s", path)
		}
	}
	total, _ := value.(float64)
	object, _ := value.(map[string]any)
	for _, member := range object {
		total += member.(float64)
	}
	return int64(total)
}
