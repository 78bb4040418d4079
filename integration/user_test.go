package integration

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// openDir makes a directory that every user can reach and write to.
func openDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "paimonfs-open-")
	must.Succeed(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	must.Succeed(t, os.Chmod(dir, 0o777))
	return dir
}

// runUnprivileged runs paimonfs as a user to whom permissions apply, and returns what it printed.
func runUnprivileged(t *testing.T, args ...string) (string, error) {
	const nobody = 65534
	cmd := exec.CommandContext(t.Context(), mounttest.Program, args...)
	cmd.Dir = openDir(t)
	cmd.Env = mounttest.Env(cmd.Dir)
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func TestATableThatThisUserCannotWriteToIsRefusedAtOpen(t *testing.T) {
	t.Parallel()
	warehouse := openDir(t)
	mounttest.MustRun(t, "create", "-w", warehouse, "db")
	mounttest.MustRun(t, "create", "-w", warehouse, "db.t")
	must.Succeed(t, os.Chmod(warehouse+"/db.db/t", 0o555))
	t.Cleanup(func() { must.Succeed(t, os.Chmod(warehouse+"/db.db/t", 0o755)) })
	output, err := runUnprivileged(t, "put", "-w", warehouse, os.DevNull, "db/t/blobs/f")
	equal(t, "it fails", err != nil, true)
	contains(t, "the message", output, "cannot write to the table's directory", "permission denied")
}
