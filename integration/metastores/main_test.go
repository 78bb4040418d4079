package metastores

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
)

func TestMain(m *testing.M) { mounttest.Main(m) }

func mount(t *testing.T, options map[string]string, flags ...string) *mounttest.Mount {
	t.Helper()
	return mounttest.Start(t, append(mounttest.Flags(options), flags...)...)
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func contains(t testing.TB, what, got string, want ...string) {
	t.Helper()
	for _, part := range want {
		if !strings.Contains(got, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, got)
		}
	}
}

func readFails(t testing.TB, m *mounttest.Mount, name string, want syscall.Errno) {
	t.Helper()
	if _, err := os.ReadFile(m.Path(name)); !errors.Is(err, want) {
		t.Errorf("reading %s: got %v, want %v", name, err, want)
	}
}

// checkOutage has a server die under a mount that has a file staged, and come back.
func checkOutage(t *testing.T, options map[string]string, kill, restart func()) {
	m := mount(t, options, "--writable", "--ttl", "0")
	m.Shell("mkdir -p outage/t/blobs; echo 1 > outage/t/blobs/before; sync outage/t/blobs; echo 2 > outage/t/blobs/staged")
	kill()
	for _, name := range []string{"outage/t/data.csv", "outage/other/data.csv", "other/t/data.csv"} {
		readFails(t, m, name, syscall.EIO)
	}
	if _, err := os.ReadDir(m.Dir); !errors.Is(err, syscall.EIO) {
		t.Errorf("listing the databases: got %v, want EIO", err)
	}
	contains(t, "sys/errors", m.Read("sys/errors"), map[string]string{"jdbc": "the JDBC catalog at", "hive": "the Hive metastore at"}[options["metastore"]], "is unavailable")
	if status := mounttest.Run(t, "status", m.Dir); status.Code == 0 {
		t.Errorf("paimonfs status misses the outage: %s", status)
	}

	restart()
	mounttest.Eventually(t, func() error { return os.WriteFile(m.Path("outage/t/blobs/after"), []byte("3\n"), 0o644) })
	mounttest.Eventually(t, func() error {
		if result := mounttest.Run(t, "sync", m.Dir); result.Code != 0 {
			return errors.New(result.String())
		}
		return nil
	})
	mounttest.MustRun(t, "status", m.Dir)
	equal(t, "the files", mount(t, options).Shell("cd outage/t/blobs; cat before staged after"), "1\n2\n3\n")
}
