//go:build nfskernel

package kernel

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/app/mountpoint"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/tree/status"
)

func TestRefreshShowsACommitAtOnce(t *testing.T) {
	table := oneRow(t)
	m := start(t, "--ttl", "1h", "--table", table.Dir)
	const look = `ls partitions; cat select/id/data.csv; readlink at/latest`
	before := m.Shell(look)
	table.Commit(table.File("2,ü"))
	want(t, m.Shell(look), before)
	want(t, m.Shell(`cd partitions; ls; paimonfs refresh .; ls`), "name=é\nname=é\nname=ü\n")
	want(t, m.Shell(look), "name=é\nname=ü\nid\n1\n2\nsnapshot=2\n")
	if got := mounttest.MustRun(t, "reload", m.Dir); !strings.Contains(got, "no new credentials") {
		t.Error(got)
	}
	mounttest.MustRun(t, "sync", m.Dir)
}

func TestBothNormalFormsOfANameAreOneFile(t *testing.T) {
	m := start(t, "--table", oneRow(t).Dir)
	const composed, decomposed = "partitions/name=\u00e9/data.csv", "partitions/name=e\u0301/data.csv"
	for _, name := range []string{composed, decomposed, composed} {
		want(t, m.Read(name), "id,name\n1,é\n")
	}
	want(t, os.SameFile(must.Get(os.Stat(m.Path(composed))), must.Get(os.Stat(m.Path(decomposed)))), true)
}

func TestTheDemoIsReadOnlyAndItsTourWorks(t *testing.T) {
	home := t.TempDir()
	dir := filepath.Join(home, "new", "lake")
	result := mounttest.Exec(t, home, "", mounttest.Program, "demo", "--nfs", "--daemon", dir)
	if result.Code != 0 || !strings.Contains(result.Stdout, "read-only, since it is over NFS") {
		t.Fatal(result)
	}
	defer func() { _ = mountpoint.Detach(dir) }() // if the tour has not unmounted it
	wantErrno(t, os.Mkdir(dir+"/db", 0o755), syscall.EROFS)
	for line := range strings.Lines(result.Stdout) {
		if !strings.HasPrefix(line, "  ") {
			continue
		}
		if step := mounttest.Exec(t, home, "", "sh", "-c", line); step.Code != 0 {
			t.Errorf("%s%s", line, step)
		}
	}
	want(t, mountpoint.Mounted(dir), false)
}

func TestTheSelfTestPasses(t *testing.T) {
	output, err := exec.Command("selftest.sh", mounttest.Program, "nfs").CombinedOutput()
	t.Logf("%s", output)
	must.Succeed(t, err)
}

func TestAnAllowedHostUnmountsAndMountsAgain(t *testing.T) {
	command, _ := mountPrinted(t, "--nfs-allow", "127.0.0.0/8", "--table", oneRow(t).Dir)
	dir, pid := t.TempDir(), 0
	for range 2 {
		if result := mounttest.Exec(t, dir, "", "mount.nfs", append(command, dir)...); result.Code != 0 {
			t.Fatal(result)
		}
		pid = must.Get(status.Parse([]byte(mounttest.MustRun(t, "status", "--json", dir)))).PID
		mounttest.MustRun(t, "unmount", dir)
	}
	daemon := mountpoint.FindDaemon(pid)
	want(t, daemon.AwaitExit(t.Context(), 0), false)
	must.Succeed(t, daemon.End())
	want(t, daemon.AwaitExit(t.Context(), mounttest.Timeout), true)
}
