//go:build nfskernel

package kernel

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/app/mountpoint"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
)

func TestMain(m *testing.M) {
	mounttest.Program = must.Get(exec.LookPath("paimonfs"))
	m.Run()
}

// clientTimeout is more than a soft mount waits for an answer.
const clientTimeout = 50 * time.Second

func start(t *testing.T, args ...string) *mounttest.Mount {
	m := mounttest.Start(t, append([]string{"--nfs"}, args...)...)
	m.Extend(30 * time.Minute)
	return m
}

func sampleWarehouse(t *testing.T) string {
	dir := t.TempDir()
	must.Succeed(t, sample.Write(t.Context(), catalogtest.Local(t, dir)))
	return dir
}

func oneRow(t *testing.T) *tabletest.Table {
	table := tabletest.New(t, "id INT; name STRING", "partition=name")
	table.Commit(table.File("1,é"))
	return table
}

func want[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func wantErrno(t *testing.T, err error, errno syscall.Errno) {
	t.Helper()
	if !errors.Is(err, errno) {
		t.Errorf("got %v, want %v", err, errno)
	}
}

func second[T any](_ T, err error) error { return err }

func TestCorpus(t *testing.T) {
	corpus := os.Getenv("PAIMONFS_CORPUS")
	m := start(t, filepath.Join(corpus, "warehouse"))
	output, err := exec.Command("python3", "-B", filepath.Join(corpus, "check.py"), m.Dir).CombinedOutput()
	t.Logf("%s", output)
	must.Succeed(t, err)
}

func TestToolsReadRowsThatAreNotRenderedYet(t *testing.T) {
	warehouse := sampleWarehouse(t)
	m := start(t, warehouse)
	m.Shell(`ls -lR . >/dev/null; find . >/dev/null; du -s . >/dev/null`)
	want(t, m.Count("renders.started"), 0)
	for i, script := range []string{
		`cat "$F"`,
		`cp "$F" "$WORK/copy"; cat "$WORK/copy"`,
		`tar cf - "$F" | tar xOf -`,
		`head -c "$(stat -c %s "$F")" "$F"`,
		`tail -c 1000000 "$F"`,
		`python3 -c 'import mmap, os, sys; os.write(1, mmap.mmap(os.open(sys.argv[1], 0), 0, prot=mmap.PROT_READ))' "$F"`,
		`python3 -c 'import os, sys; os.sendfile(1, os.open(sys.argv[1], 0), 0, 1 << 20)' "$F"`,
	} {
		name := fmt.Sprintf("shop/orders/where/id>%d/data.csv", i)
		if got := m.Shell("F='" + name + "'; " + script); got != mounttest.MustRun(t, "cat", "-w", warehouse, name) {
			t.Errorf("%s gave %d other bytes", script, len(got))
		}
	}
	want(t, m.Shell(`cp -r media/photos/blobs "$WORK"; diff -r media/photos/blobs "$WORK/blobs"; find "$WORK/blobs" -type f | wc -l`), "4\n")
	want(t, m.Read("shop/orders/at/latest/data.csv"), m.Read("shop/orders/data.csv"))
	wantErrno(t, os.WriteFile(m.Path("media/photos/blobs/new"), nil, 0o644), syscall.EROFS)
	wantErrno(t, second(os.Stat(m.Path("shop/orders/data.json"))), syscall.ENOENT)
}

func TestCommitsShowAndAnOpenFileKeepsItsSnapshot(t *testing.T) {
	const ttl, pin = time.Second, 2 * time.Second
	table := oneRow(t)
	m := start(t, "--ttl", ttl.String(), "--table", table.Dir)
	open := must.Get(os.Open(m.Path("data.csv")))
	defer open.Close()
	want(t, m.List("partitions"), "name=é")
	want(t, m.List("where/id>0/partitions"), "name=é")
	wantErrno(t, second(os.Stat(m.Path("partitions/name=b"))), syscall.ENOENT)

	table.Commit(table.File("2,b"))
	time.Sleep(ttl)
	want(t, m.List("partitions"), "name=b name=é")
	want(t, m.List("where/id>0/partitions"), "name=b name=é")
	want(t, m.Read("partitions/name=b/data.csv"), "id,name\n2,b\n")
	want(t, must.Get(os.Readlink(m.Path("at/latest"))), "snapshot=2")
	time.Sleep(pin)
	want(t, strings.Count(m.Read("data.csv"), "\n"), 3)
	want(t, string(must.Get(io.ReadAll(open))), "id,name\n1,é\n")
}

func TestADirectoryReadHalfwayKeepsItsEntries(t *testing.T) {
	const count = 1500 // several replies
	table := tabletest.New(t, "id INT")
	table.Commit(table.File("1"))
	mounttest.CopySnapshot(t, table.Store, table.Dir, count)
	m := start(t, "--ttl", "1s", "--table", table.Dir)
	dir := must.Get(os.Open(m.Path("snapshots")))
	defer dir.Close()
	names := must.Get(dir.Readdirnames(100))
	mounttest.CopySnapshot(t, table.Store, table.Dir, count+50)
	time.Sleep(time.Second)
	want(t, len(strings.Fields(m.List("snapshots"))), count+50+1)

	seen := map[string]int{}
	for _, name := range append(names, must.Get(dir.Readdirnames(0))...) {
		seen[name]++
	}
	for id := 1; id <= count; id++ {
		if name := fmt.Sprint(id, ".json"); seen[name] != 1 {
			t.Fatalf("%s was listed %d times", name, seen[name])
		}
	}
}

func TestDamagedDataIsAnError(t *testing.T) {
	table := tabletest.New(t, "id INT")
	files := []*manifest.Entry{table.File("1"), table.File("2")}
	table.Commit(files[0], table.Unlink(files[1]))
	m := start(t, "--table", table.Dir)
	wantErrno(t, second(os.ReadFile(m.Path("data.csv"))), syscall.EIO)
	if log := m.Read("sys/errors"); !strings.Contains(log, filepath.Base(table.Path(files[1]))) {
		t.Errorf("sys/errors: %s", log)
	}
}

func TestARenderOutlastsTheClientsTimeout(t *testing.T) {
	t.Parallel()
	remote := mounttest.FakeS3(t)
	remote.Upload(sampleWarehouse(t))
	m := remote.Mount("--nfs", "--timeout", "10m")
	m.Extend(10 * time.Minute)
	release := make(chan struct{})
	remote.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, ".parquet") {
			<-release
		}
		next.ServeHTTP(w, r)
	})
	rows := make(chan string, 1)
	go func() {
		data, err := os.ReadFile(m.Path("shop/orders/data.csv"))
		rows <- fmt.Sprint(strings.Count(string(data), "\n"), err)
	}()
	time.AfterFunc(clientTimeout, func() { close(release) })
	want(t, m.Shell(`timeout 2 cat shop/orders/data.tsv || echo $?`), "124\n")
	m.Read("shop/orders/schema.json")
	want(t, <-rows, fmt.Sprint(3*sample.OrdersPerDay+1, nil))
}

func TestADeadDaemonHangsNobody(t *testing.T) {
	t.Parallel()
	m := start(t, "--table", oneRow(t).Dir)
	m.Signal(syscall.SIGKILL)
	began := time.Now()
	wantErrno(t, second(os.ReadFile(m.Path("data.csv"))), syscall.EIO)
	t.Log("a read failed after", time.Since(began))
	if result := mounttest.Run(t, "status", m.Dir); result.Code != 1 || !strings.Contains(result.Stderr, "has died") {
		t.Error(result)
	}
	m.Restart()
	want(t, m.Read("data.csv"), "id,name\n1,é\n")
	m.Signal(syscall.SIGKILL)
	mounttest.MustRun(t, "unmount", m.Dir)
	want(t, mountpoint.Mounted(m.Dir), false)
	t.Log("all that took", time.Since(began))
}

func TestStatusAndEachWayToUnmount(t *testing.T) {
	m := start(t, "--table", oneRow(t).Dir)
	if got := mounttest.MustRun(t, "status", m.Path("partitions")); !strings.Contains(got, fmt.Sprint("pid ", m.PID())) {
		t.Error(got)
	}
	open := must.Get(os.Open(m.Path("README")))
	if result := mounttest.Run(t, "unmount", m.Dir); result.Code != 1 || !strings.Contains(result.Stderr, "busy") {
		t.Error(result)
	}
	open.Close()
	m.Unmount()

	m.Restart()
	must.Succeed(t, syscall.Unmount(m.Dir, 0))
	want(t, m.Wait(), 0)

	m.Restart()
	want(t, m.Signal(syscall.SIGTERM), 0)
	want(t, mountpoint.Mounted(m.Dir), false)
}

func TestOtherUsersReadOnlyWithAllowOther(t *testing.T) {
	table := oneRow(t)
	for _, allowed := range []bool{false, true} {
		m := start(t, fmt.Sprint("--allow-other=", allowed), "--table", table.Dir)
		must.Succeed(t, os.Chmod(filepath.Dir(m.Home), 0o755))
		m.Read("data.csv") // so that the kernel has its pages
		cat := exec.Command("cat", m.Path("data.csv"))
		cat.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 1000, Gid: 1000}}
		want(t, cat.Run() == nil, allowed)
	}
}

// mountPrinted starts a daemon that only serves, and returns its mount commands for mount.nfs.
func mountPrinted(t *testing.T, args ...string) (linux, macOS []string) {
	lines := strings.Split(mounttest.MustRun(t, append([]string{"mount", "--daemon", "--nfs-listen", "127.0.0.1:0"}, args...)...), "\n")
	arguments := func(line string) []string { return strings.Fields(line)[3:6] } // -o OPTIONS SOURCE
	return arguments(lines[1]), arguments(lines[3])
}

func TestThePrintedCommandMountsOnce(t *testing.T) {
	command, _ := mountPrinted(t, "--table", oneRow(t).Dir)
	dir := t.TempDir()
	if result := mounttest.Exec(t, dir, "", "mount.nfs", append(command, dir)...); result.Code != 0 {
		t.Fatal(result)
	}
	defer mounttest.MustRun(t, "unmount", dir)
	want(t, string(must.Get(os.ReadFile(dir+"/data.csv"))), "id,name\n1,é\n")
	if result := mounttest.Exec(t, dir, "", "mount.nfs", append(command, t.TempDir())...); !strings.Contains(result.Stderr, "access denied") {
		t.Error(result)
	}
}

// Without lookupcache=none, Linux keeps a name until its directory's time moves, as macOS does.
func TestAClientThatCachesNamesSeesCommits(t *testing.T) {
	table := oneRow(t)
	linux, macOS := mountPrinted(t, "--ttl", "1s", "--table", table.Dir)
	dir := t.TempDir()
	options := strings.Replace(linux[1], "lookupcache=none", "lookupcache=positive", 1)
	if result := mounttest.Exec(t, dir, "", "mount.nfs", "-o", options, macOS[2], dir); result.Code != 0 {
		t.Fatal(result)
	}
	defer mounttest.MustRun(t, "unmount", dir)
	read := func() int { return strings.Count(string(must.Get(os.ReadFile(dir+"/select/id/data.csv"))), "\n") }
	want(t, read(), 2)
	table.Commit(table.File("2,b"))
	time.Sleep(3 * time.Second)
	want(t, read(), 3)
	mounttest.MustRun(t, "status", dir)
}
