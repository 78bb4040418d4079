// Package mounttest runs the real paimonfs program, and real mounts of it, for
// tests. The daemon is a process of its own, as it is for users: it can be
// killed, and a test that touches its files cannot deadlock with it.
package mounttest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"
)

// Timeout bounds every command, and by default the life of every mount.
const Timeout = 3 * time.Minute

// Program is the path of the paimonfs that Main built.
var Program string

// Main builds paimonfs, with the race detector if the tests have it, and runs them.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "paimonfs-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	Program = filepath.Join(dir, "paimonfs")
	args := []string{"build", "-o", Program}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if output, err := exec.Command("go", append(args, "github.com/paimonfs/paimonfs/cmd/paimonfs")...).CombinedOutput(); err != nil {
		panic(fmt.Sprintf("build paimonfs: %v\n%s", err, output))
	}
	if err := os.Chmod(dir, 0o755); err != nil { // for tests that run it as another user
		panic(err)
	}
	m.Run()
}

// Env returns an environment whose default directories are under home, and in which paimonfs is on PATH.
func Env(home string) []string {
	return append(os.Environ(),
		"XDG_CACHE_HOME="+filepath.Join(home, "cache"), "XDG_STATE_HOME="+filepath.Join(home, "state"),
		"PATH="+filepath.Dir(Program)+string(os.PathListSeparator)+os.Getenv("PATH"),
		"AWS_EC2_METADATA_DISABLED=true", "GORACE=atexit_sleep_ms=0", "LC_ALL=C", "TZ=UTC")
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

func (r Result) String() string {
	return fmt.Sprintf("exit %d\nstdout: %s\nstderr: %s", r.Code, r.Stdout, r.Stderr)
}

// Exec runs a command in dir, with the environment of Env(home).
func Exec(t testing.TB, home, dir, program string, args ...string) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.Dir, cmd.WaitDelay = Env(home), &stdout, &stderr, dir, 5*time.Second
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited || ctx.Err() != nil {
		t.Errorf("%s %s: %v\n%s", program, strings.Join(args, " "), errors.Join(err, ctx.Err()), &stderr)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Run runs paimonfs with no mount.
func Run(t testing.TB, args ...string) Result {
	t.Helper()
	return Exec(t, t.TempDir(), "", Program, args...)
}

// MustRun is Run for a command that must succeed. It returns the output.
func MustRun(t testing.TB, args ...string) string {
	t.Helper()
	result := Run(t, args...)
	if result.Code != 0 {
		t.Fatalf("paimonfs %s: %s", strings.Join(args, " "), result)
	}
	return result.Stdout
}

// Flags turns catalog options into -o flags.
func Flags(options map[string]string) []string {
	var flags []string
	for key, value := range options {
		flags = append(flags, "-o", key+"="+value)
	}
	return flags
}

// Eventually polls until check returns nil.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("still, after a minute: %v", err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}
