package integration

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/app/mountpoint"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// emptyMountpoint is for a mount that mounttest.Start does not make.
func emptyMountpoint(t *testing.T) string {
	dir, err := mountpoint.Resolve(t.TempDir())
	must.Succeed(t, err)
	t.Cleanup(func() {
		if mountpoint.Mounted(dir) && mounttest.Run(t, "unmount", dir).Code != 0 {
			must.Succeed(t, mountpoint.Detach(dir))
		}
	})
	return dir
}

// closedPort returns a loopback address on which nothing listens.
func closedPort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	must.Succeed(t, listener.Close())
	return listener.Addr().String()
}

func TestBadInputFailsBeforeMountingAndNamesTheCause(t *testing.T) {
	t.Parallel()
	warehouse, dir := sampleWarehouse(t), emptyMountpoint(t)
	config := filepath.Join(t.TempDir(), "paimon.yaml")
	must.Succeed(t, os.WriteFile(config, []byte("metastore: filesystem\nwarehouse: [\n"), 0o644))
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"mount WH/missing MNT", 1, "missing"},
		{"mount --daemon WH/missing MNT", 1, "missing"},
		{"mount -o metastore=glue WH MNT", 1, `metastore "glue"`},
		{"mount -o metastore=rest MNT", 1, "uri"},
		{"mount ftp://bucket/wh MNT", 1, `"ftp"`},
		{"mount --table WH MNT", 1, "schema"},
		{"mount --root nope WH MNT", 1, "nope"},
		{"mount --root shop/nope WH MNT", 1, "shop.nope"},
		{"mount --config " + config + " MNT", 1, "line 2"},
		{"mount WH MNT/missing/too", 1, "missing"},
		{"mount WH WH", 1, "would hide"},
		{"mount -o s3.endpoint=http://" + closedPort(t) + " -o s3.access-key=a -o s3.secret-key=hunter2 -o s3.path.style.access=true s3://b/wh MNT", 1, "endpoint"},
		{"mount -o warehose=WH MNT", 2, `did you mean "warehouse"`},
		{"mount WH MNT --writeable", 2, "did you mean --writable"},
		{"mount --allow-delete WH MNT", 2, "needs --writable"},
		{"mount --writable --layout raw WH MNT", 2, "read-only"},
		{"mount --list-data xml WH MNT", 2, "xml"},
		{"mount --memory lots WH MNT", 2, "512MiB"},
		{"mount --ttl soon WH MNT", 2, "ttl"},
		{"mount --ttl 5 WH MNT", 2, "--ttl takes a number with a unit"},
		{"ls --timeout 5 -w WH", 2, "--timeout takes a number with a unit"},
		{"mount --memory 512 WH MNT", 2, "at least 16 MiB"},
		{"ls -w WH/shop.db", 0, "give its parent"},
		{"ls -w WH/shop.db/orders", 0, "--table"},
		{"mount --daemon WH/shop.db MNT/missing/too", 1, "give its parent"},
		{"help nope", 2, `no command "nope"`},
		{"help mont", 2, `did you mean "mount"`},
		{"help mount", 0, ""},
		{"mount", 2, "MOUNTPOINT"},
		{"mont", 2, `did you mean "mount"`},
		{"unmount MNT", 1, "not mounted"},
		{"sync MNT", 1, "not mounted"},
	} {
		result := mounttest.Run(t, strings.Fields(strings.NewReplacer("WH", warehouse, "MNT", dir).Replace(c.args))...)
		if result.Code != c.code || !strings.Contains(result.Stderr, c.want) || mountpoint.Mounted(dir) {
			t.Errorf("%s: want exit %d and %q, got %s", c.args, c.code, c.want, result)
		}
	}
}

func TestSignalsUnmountCleanly(t *testing.T) {
	t.Parallel()
	m := mounttest.Start(t, sampleWarehouse(t))
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		equal(t, "exit status", m.Signal(signal), 0)
		equal(t, "mounted", mountpoint.Mounted(m.Dir), false)
		m.Restart()
	}

	inUse, err := os.Open(m.Path("shop"))
	must.Succeed(t, err)
	defer inUse.Close()
	result := mounttest.Run(t, "unmount", m.Dir)
	equal(t, "unmount of a busy mount", result.Code, 1)
	contains(t, "its message", result.Stderr, "busy")
	contains(t, "a second mount", mounttest.Run(t, "mount", t.TempDir(), m.Dir).Stderr, "already mounted", "paimonfs unmount")
	equal(t, "Ctrl-C of a busy mount", m.Signal(syscall.SIGINT), 0)
	equal(t, "mounted", mountpoint.Mounted(m.Dir), false)
}

func TestAKilledMountIsExplainedAndCleared(t *testing.T) {
	t.Parallel()
	m := mounttest.Start(t, sampleWarehouse(t))
	m.Signal(syscall.SIGKILL)
	contains(t, "status", mounttest.Run(t, "status", m.Dir).Stderr, "has died")
	m.Restart()
	equal(t, "mounted over it", m.List(""), "media shop sys")
	m.Signal(syscall.SIGKILL)
	mounttest.MustRun(t, "unmount", m.Dir)
	equal(t, "mounted", mountpoint.Mounted(m.Dir), false)
}

func TestTwoMountsCannotShareAStateDirectory(t *testing.T) {
	t.Parallel()
	m, warehouse := fileTable(t)
	result := mounttest.Exec(t, m.Home, "", mounttest.Program, "mount", "--writable", warehouse+"/", emptyMountpoint(t))
	equal(t, "exit status", result.Code, 1)
	contains(t, "the message", result.Stderr, "--state-dir")
}

func TestDaemonAndMountHelper(t *testing.T) {
	t.Parallel()
	warehouse, home := sampleWarehouse(t), t.TempDir()
	helper := filepath.Join(home, "mount.paimonfs")
	must.Succeed(t, os.Symlink(mounttest.Program, helper))
	dir := emptyMountpoint(t)
	for _, command := range [][]string{
		{mounttest.Program, "mount", warehouse, dir, "--daemon", "--root=shop", "--log-format=json", "--log-file", home + "/log"},
		{"env", "-i", helper, warehouse, dir, "-n", "-o", "rw,noexec,_netdev,nofail,x-systemd.automount,root=shop,ttl=1m,s3.region=x,cache_dir=" + home + "/c,log-file=" + home + "/log"},
	} {
		if result := mounttest.Exec(t, home, "", command[0], command[1:]...); result.Code != 0 {
			t.Fatal(result)
		}
		must.Succeed(t, readError(dir+"/orders/data.csv"))
		fails(t, "writing", os.Mkdir(dir+"/t", 0o755), syscall.EROFS)
		mounttest.MustRun(t, "unmount", dir)
	}
	log, err := os.ReadFile(home + "/log")
	must.Succeed(t, err)
	contains(t, "the log", string(log), `"msg":"unmounted"`, "msg=unmounted")
}

func TestEveryCommandOfTheDemoWorks(t *testing.T) {
	t.Parallel()
	home, dir := t.TempDir(), emptyMountpoint(t)
	tour := mounttest.Exec(t, home, "", "env", "TMPDIR="+home, mounttest.Program, "demo", "--daemon", dir)
	contains(t, "its cache", mounttest.MustRun(t, "status", dir), "of 256 MiB in memory")
	commands := 0
	for line := range strings.Lines(tour.Stdout) {
		if strings.HasPrefix(line, "  ") {
			commands++
			if result := mounttest.Exec(t, home, "", "bash", "-c", line); result.Code != 0 {
				t.Errorf("%s%s", line, result)
			}
		}
	}
	if commands == 0 || mountpoint.Mounted(dir) {
		t.Errorf("the tour should end by unmounting: %s", tour)
	}
}
