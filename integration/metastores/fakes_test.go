package metastores

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/metastoretest"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func TestADeadMetastoreIsAnErrorThatSaysSo(t *testing.T) {
	t.Parallel()
	postgres := metastoretest.NewPostgres(t, "s3cr3t")
	checkOutage(t, postgres.Options(t.TempDir()), func() { postgres.Set(metastoretest.Down) }, func() { postgres.Set(metastoretest.Up) })
}

const canary = "c4n4ry-0f-th3-m1n3"

// checkCanary looks everywhere that a mount writes, after a commit, an outage and a crash.
func checkCanary(t *testing.T, options map[string]string, kill func()) {
	m := mount(t, options, "--writable", "--log-level", "debug", "--ttl", "0")
	m.Shell("mkdir -p db/t/blobs; echo x > db/t/blobs/x; sync .; echo y > db/t/blobs/y")
	shown := m.Shell("cat sys/catalog_options sys/all_table_options.csv db/t/{table,options}.json /proc/mounts; paimonfs status .")
	kill()
	readFails(t, m, "db/t/data.csv", syscall.EIO)
	shown += m.Shell("cat sys/errors sys/status.json; paimonfs status . 2>&1 || true")
	contains(t, "the reports", shown, "******", "is unavailable")
	m.Signal(syscall.SIGKILL)
	must.Succeed(t, filepath.WalkDir(m.Home, func(path string, _ fs.DirEntry, err error) error {
		if path == m.Dir {
			return filepath.SkipDir
		}
		data, _ := os.ReadFile(path)
		shown += path + string(data)
		return err
	}))
	for line := range strings.Lines(shown + m.Log()) {
		if strings.Contains(line, canary) {
			t.Errorf("the secret shows: %.500s", line)
		}
	}
}

func TestACanarySecretOfAJDBCCatalogShowsNowhere(t *testing.T) {
	t.Parallel()
	postgres := metastoretest.NewPostgres(t, "a;"+canary)
	options := postgres.Options(t.TempDir())
	uri := options["uri"]
	options["uri"], options["jdbc.password"], options["jdbc.sslpassword"] = uri+"?password=b+"+canary, canary+"-unused", canary+"-key"
	// The fake quotes a wrong password.
	refused := mounttest.Run(t, append([]string{"create", "db"}, mounttest.Flags(options)...)...)
	if contains(t, "a refused login", refused.Stderr, "password authentication failed"); strings.Contains(refused.Stderr, canary) {
		t.Errorf("the secret shows: %s", refused)
	}
	options["uri"] = strings.Replace(uri, "//", "//paimon:"+canary+"-user@", 1) + "?password=a;" + canary
	checkCanary(t, options, func() { postgres.Set(metastoretest.Down) })
}

func TestStagedFilesOutliveAPassword(t *testing.T) {
	t.Parallel()
	postgres, home := metastoretest.NewPostgres(t, "s3cr3t"), t.TempDir()
	options := postgres.Options(t.TempDir())
	stateDirs := func(uri, key string) int {
		options["uri"], options["catalog-key"] = uri, key
		dir := t.TempDir()
		defer mounttest.Exec(t, home, "", mounttest.Program, "unmount", dir)
		equal(t, "mount", mounttest.Exec(t, home, "", mounttest.Program, append(append([]string{"mount", "--daemon", "--writable"}, mounttest.Flags(options)...), dir)...).Code, 0)
		return len(must.Get(filepath.Glob(filepath.Join(home, "state/paimonfs/staging-*"))))
	}
	uri := options["uri"]
	equal(t, "state directories", stateDirs(uri, "jdbc"), 1)
	equal(t, "with a password in the URI", stateDirs(uri+"?password=s3cr3t", "jdbc"), 1)
	equal(t, "with another catalog-key", stateDirs(uri, "other"), 2)
}
