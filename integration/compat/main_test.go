//go:build compat && interop

package compat

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func TestMain(m *testing.M) {
	if output, err := exec.Command("./setup.sh").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("setup.sh: %v\n%s", err, output))
	}
	mounttest.Main(m)
}

// release is the directory that setup.sh made for a commit.
type release string

func eachRelease(t *testing.T, test func(*testing.T, release)) {
	commits := strings.Fields(string(must.Get(os.ReadFile("releases.txt"))))
	if len(commits) == 0 {
		t.Fatal("releases.txt is empty")
	}
	for _, commit := range commits {
		t.Run(commit[:7], func(t *testing.T) { test(t, release(harness.Path(".tools", "compat", commit))) })
	}
}

func (r release) program() string { return filepath.Join(string(r), "paimonfs") }

func (r release) source(name ...string) string {
	return filepath.Join(string(r), "source", filepath.Join(name...))
}

// do has mounttest run the release's program in place of today's, and put it on
// PATH. That is a global setting, so no test here is parallel.
func (r release) do(action func()) {
	defer func(today string) { mounttest.Program = today }(mounttest.Program)
	mounttest.Program = r.program()
	action()
}

// both returns what an action gives with the release's program, and then with today's.
func both[T any](r release, action func() T) (released, today T) {
	r.do(func() { released = action() })
	return released, action()
}

// demoWarehouse returns the sample warehouse of `paimonfs demo`.
func demoWarehouse(t *testing.T) string {
	home := t.TempDir()
	mnt := filepath.Join(home, "mnt")
	t.Cleanup(func() { mounttest.Run(t, "unmount", mnt) })
	if result := mounttest.Exec(t, home, "", "env", "TMPDIR="+home, "paimonfs", "demo", "--daemon", mnt); result.Code != 0 {
		t.Fatalf("paimonfs demo: %s", result)
	}
	mounttest.MustRun(t, "unmount", mnt)
	return must.Get(filepath.Glob(home + "/paimonfs-sample-*/warehouse"))[0]
}

// demoWarehouse returns the sample warehouse as the release writes it.
func (r release) demoWarehouse(t *testing.T) (warehouse string) {
	r.do(func() { warehouse = demoWarehouse(t) })
	return warehouse
}
