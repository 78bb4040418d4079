package integration

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/app/mountpoint"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/fixture"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/resttest"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
)

// configFile is a config that a test replaces as a secret manager would, by a rename.
type configFile struct {
	t       *testing.T
	path    string
	options map[string]string
}

func newConfigFile(t *testing.T, options map[string]string, pairs ...string) *configFile {
	c := &configFile{t, filepath.Join(t.TempDir(), "paimon.yaml"), maps.Clone(options)}
	c.set(pairs...)
	return c
}

func (c *configFile) set(pairs ...string) {
	for i := 0; i < len(pairs); i += 2 {
		c.options[pairs[i]] = pairs[i+1]
	}
	var text strings.Builder
	for key, value := range c.options {
		fmt.Fprintf(&text, "%s: '%s'\n", key, value)
	}
	must.Succeed(c.t, os.WriteFile(c.path+".new", []byte(text.String()), 0o600))
	must.Succeed(c.t, os.Rename(c.path+".new", c.path))
}

// acceptKey has an S3 refuse all access keys but one, and counts its refusals.
func acceptKey(key string, refusals *atomic.Int64) storetest.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.Header.Get("Authorization"), "Credential="+key+"/") {
			next.ServeHTTP(w, r)
			return
		}
		refusals.Add(1)
		forbid("", "InvalidAccessKeyId")(w, r, next)
	}
}

func TestReloadTakesNewKeysWithoutClosingAFile(t *testing.T) {
	t.Parallel()
	remote := mounttest.FakeS3(t)
	config := newConfigFile(t, remote.Options, "warehouse", remote.Base)
	large := strings.Repeat("0123456789abcdef", 1<<20)
	writer := remote.Mount("--writable")
	must.Succeed(t, os.MkdirAll(writer.Path(blobs), 0o755))
	writer.Write(blobs+"/large", large)
	writer.Unmount()
	m := mounttest.Start(t, "--config", config.path, "--writable", "--ttl", "0")
	open := must.Get(os.Open(m.Path(blobs, "large")))
	defer open.Close()
	contains(t, "a reload of the same config", mounttest.MustRun(t, "reload", m.Dir), "no new credentials")

	var refusals atomic.Int64
	config.set("s3.access-key", "second-key", "s3.secret-key", "second-secret")
	contains(t, "the report", mounttest.MustRun(t, "reload", m.Path(blobs)), "s3.access-key, s3.secret-key")
	remote.Intercept(acceptKey("second-key", &refusals))
	equal(t, "the open file is whole", string(must.Get(io.ReadAll(open))) == large, true)
	m.Write(blobs+"/after", "x")
	m.Sync()
	equal(t, "refusals", refusals.Load(), 0)
	wantHealth(t, m, "storage", isOK)

	config.set("s3.access-key", "third-key", "s3.secret-key", "third-secret")
	remote.Intercept(acceptKey("third-key", &refusals))
	equal(t, "a listing after a refusal, with no reload", m.List(blobs), "after large")

	config.set("s3.access-key", "fourth-key", "s3.endpoint", "http://"+closedPort(t))
	result := mounttest.Run(t, "reload", m.Dir)
	equal(t, "exit status with another endpoint", result.Code, 1)
	contains(t, "its message", result.Stderr, "now using the new s3.access-key", "s3.endpoint takes a new mount")
	remote.Intercept(acceptKey("fourth-key", &refusals))

	must.Succeed(t, os.WriteFile(config.path, []byte("warehouse: [\n"), 0o600))
	contains(t, "a broken config", mounttest.Run(t, "reload", m.Dir).Stderr, "line 1")
	equal(t, "a listing with the last good keys", m.List(blobs), "after large")
	if shown := m.Log() + m.Read("sys/errors") + m.Read("sys/status.json"); strings.Contains(shown, "second-secret") || strings.Contains(shown, "third-secret") {
		t.Errorf("a new secret shows:\n%s", shown)
	}
}

func TestARESTTokenFollowsTheConfig(t *testing.T) {
	t.Parallel()
	var valid atomic.Value
	valid.Store(resttest.Token)
	server := resttest.New(t, resttest.Config{Authenticate: func(r *http.Request) bool {
		return r.Header.Get("Authorization") == "Bearer "+valid.Load().(string)
	}})
	server.AddWarehouse(fixture.Copy(t))
	config := newConfigFile(t, server.Options())
	m := mounttest.Start(t, "--config", config.path, "--ttl", "0")
	want := m.List("shop")

	valid.Store("second-token")
	config.set("token", "second-token")
	equal(t, "a listing after a refusal", m.List("shop"), want)

	valid.Store("third-token")
	fails(t, "a token that the config lacks", readError(m.Path("shop/orders/README")), syscall.EACCES)
	config.set("token", "third-token")
	mounttest.MustRun(t, "reload", m.Dir)
	equal(t, "a listing after a reload", m.List("shop"), want)
}

func TestSIGHUPReloadsADaemonAndEndsAForegroundMount(t *testing.T) {
	t.Parallel()
	remote, home, dir := mounttest.FakeS3(t), t.TempDir(), emptyMountpoint(t)
	config := newConfigFile(t, remote.Options, "warehouse", remote.Base)
	// The daemon must find a config that was named relative to where it was started.
	started := mounttest.Exec(t, home, filepath.Dir(config.path), mounttest.Program, "mount", "--daemon", "--config", "paimon.yaml", "--log-file", home+"/log", dir)
	equal(t, "mount: "+started.String(), started.Code, 0)
	pid := regexp.MustCompile(`"pid": (\d+)`).FindSubmatch(must.Get(os.ReadFile(dir + "/sys/status.json")))[1]
	config.set("s3.secret-key", "second-secret")
	must.Succeed(t, syscall.Kill(must.Get(strconv.Atoi(string(pid))), syscall.SIGHUP))
	mounttest.Eventually(t, func() error {
		if log := string(must.Get(os.ReadFile(home + "/log"))); !strings.Contains(log, "now using the new s3.secret-key") {
			return fmt.Errorf("the log is:\n%s", log)
		}
		return nil
	})
	mounttest.MustRun(t, "status", dir)

	m := remote.Mount()
	equal(t, "exit status in the foreground", m.Signal(syscall.SIGHUP), 0)
	equal(t, "mounted", mountpoint.Mounted(m.Dir), false)
}

func TestRefreshShowsOthersCommitsAtOnce(t *testing.T) {
	t.Parallel()
	other, warehouse := fileTable(t, "--allow-delete")
	table := newNumbers(t, catalogtest.Local(t, warehouse))
	table.append(t, 2)
	other.Shell("cd " + blobs + "; echo 1 > kept; echo 1 > gone; sync .")
	const look = "ls . db/t/snapshots " + blobs + "; cat db/t/data.csv db/t/snapshots/latest.json " + blobs + "/*; [ -e db/late ] || echo absent"
	for _, flags := range [][]string{nil, {"--writable"}} {
		m := mounttest.Start(t, append(flags, "--ttl", "1h", warehouse)...)
		before := m.Shell(look)
		table.append(t, 1)
		other.Shell(fmt.Sprintf("mkdir -p new%d db/late; cd %s; echo %[1]d >> kept; rm -f gone; touch new%[1]d; sync .", table.rows, blobs))
		equal(t, "within the TTL", m.Shell(look), before)
		// The shell stands in a directory of the mount, which must go on having a path.
		got := m.Shell(`cd db/t; paimonfs refresh .; cd "$(/bin/pwd -P)/../.."; ` + look)
		equal(t, "after a refresh", got, mounttest.Start(t, warehouse).Shell(look))
	}
}

func TestAMissingMountpointIsMade(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(emptyMountpoint(t), "lake")
	mounttest.MustRun(t, "mount", "--daemon", sampleWarehouse(t), dir)
	defer mounttest.MustRun(t, "unmount", dir)
	must.Succeed(t, readError(dir+"/shop/orders/data.csv"))
}
