package metastores

import (
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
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
	hive := metastoretest.NewHive(t, 4)
	checkOutage(t, hive.Options(t.TempDir()), func() { hive.Set(metastoretest.Down) }, func() { hive.Set(metastoretest.Up) })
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

func TestACanarySecretOfAHiveCatalogShowsNowhere(t *testing.T) {
	t.Parallel()
	hive, dir := metastoretest.NewHive(t, 4), t.TempDir()
	site := "<configuration><property><name>javax.jdo.option.ConnectionPassword</name><value>" + canary + "</value></property></configuration>"
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "hive-site.xml"), []byte(site), 0o600))
	options := hive.Options(t.TempDir())
	options["uri"] = strings.Replace(options["uri"], "//", "//me:"+canary+"-uri@", 1)
	options["hive-conf-dir"], options["hive.metastore.truststore.password"] = dir, canary+"-store"
	checkCanary(t, options, func() { hive.Set(metastoretest.Down) })
}

func TestATableOutsideTheWarehouseIsListedAndSaysHowToOpenIt(t *testing.T) {
	t.Parallel()
	hive, outside := metastoretest.NewHive(t, 4), t.TempDir()
	mounttest.MustRun(t, "create", "-w", outside, "db")
	mounttest.MustRun(t, "create", "-w", outside, "db.far")
	hive.AddTable("db", "far", "file:"+outside+"/db.db/far", "")
	options := hive.Options(t.TempDir())
	hive.AddTable("db", "near", options["warehouse"]+"/near", "")
	m := mount(t, options)
	equal(t, "the tables", m.List("db"), "far near")
	readFails(t, m, "db/far/files/schema/schema-0", syscall.EACCES)
	contains(t, "sys/errors", m.Read("sys/errors"), "outside the warehouse", "--allow-uri")
	readFails(t, m, "db/near/data.csv", syscall.EIO) // it has no schema
	contains(t, "with --allow-uri", mount(t, options, "--allow-uri", outside).Read("db/far/data.csv"), "key")
}

func TestNewConnectionsTakeARotatedPassword(t *testing.T) {
	t.Parallel()
	postgres, config := metastoretest.NewPostgres(t, canary+"-1"), filepath.Join(t.TempDir(), "jdbc.properties")
	options := postgres.Options(t.TempDir())
	delete(options, "jdbc.password")
	configure := func(password string) { must.Succeed(t, os.WriteFile(config, []byte("jdbc.password="+password), 0o600)) }
	rotate := func(password string) {
		postgres.SetPassword(password)
		postgres.Set(metastoretest.Up) // which ends the connections
	}
	configure(canary + "-1")
	m := mount(t, options, "--config", config, "--writable", "--ttl", "0")
	m.Shell("mkdir -p db/t/blobs; echo 1 > db/t/blobs/a; sync db/t/blobs")

	configure(canary + "-2")
	contains(t, "reload", mounttest.MustRun(t, "reload", m.Dir), "now using the new jdbc.password")
	rotate(canary + "-2")
	m.Shell("echo 2 > db/t/blobs/b; sync db/t/blobs")
	equal(t, "sys/errors", m.Read("sys/errors"), "")

	// With no reload, a refused login has the config read again.
	rotate(canary + "-3")
	readFails(t, m, "db/t/data.csv", syscall.EACCES)
	contains(t, "sys/errors", m.Read("sys/errors"), "check jdbc.user and jdbc.password")
	configure(canary + "-3")
	mounttest.Eventually(t, func() error { return os.WriteFile(m.Path("db/t/blobs/c"), []byte("3\n"), 0o644) })
	m.Sync()
	equal(t, "the files", m.Shell("cat db/t/blobs/*"), "1\n2\n3\n")
	// The fake quotes a wrong password, and that one came by a reload.
	if shown := m.Shell("cat sys/errors sys/status.json sys/catalog_options") + m.Log(); strings.Contains(shown, canary) {
		t.Errorf("a password shows: %s", shown)
	}
}

func TestOnlyACommitThatRegistersNoPartitionWarns(t *testing.T) {
	t.Parallel()
	warehouse, rows := t.TempDir(), filepath.Join(t.TempDir(), "rows.csv")
	must.Succeed(t, os.WriteFile(rows, []byte("p,v\na,1\n"), 0o600))
	hive := metastoretest.NewHive(t, 4)
	run := func(args ...string) mounttest.Result {
		return mounttest.Run(t, append(args, mounttest.Flags(hive.Options(warehouse))...)...)
	}
	run("create", "db")
	through := run("create", "--from", rows, "--partition-by", "p", "--set", "metastore.partitioned-table=true", "db.t")
	if through.Code != 0 || strings.Contains(through.Stderr, "metastore.partitioned-table") || len(hive.Partitions()) != 1 {
		t.Errorf("through the metastore, which has %d partitions: %s", len(hive.Partitions()), through)
	}
	must.Succeed(t, os.WriteFile(rows, []byte("p,v\nb,2\n"), 0o600))
	contains(t, "by the warehouse's path", mounttest.Run(t, "put", "-w", warehouse, rows, "db/t/insert").Stderr, "metastore.partitioned-table")
}

func TestAServerThatIsNamedAndNotUsedGetsAWarning(t *testing.T) {
	t.Parallel()
	hive, warehouse := metastoretest.NewHive(t, 4), t.TempDir()
	uri := "uri=thrift://" + hive.Address
	contains(t, "without metastore", mounttest.Run(t, "ls", "-w", warehouse, "-o", uri).Stderr, "uri has no effect without metastore=hive")
	equal(t, "with metastore=filesystem", mounttest.Run(t, "ls", "-w", warehouse, "-o", uri, "-o", "metastore=filesystem").Stderr, "")
}

func TestAnotherKindOfServerIsNoMetastore(t *testing.T) {
	t.Parallel()
	web := httptest.NewUnstartedServer(nil)
	web.Config.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			fmt.Fprint(conn, "a greeting, as MySQL and SSH send")
		}
	}
	web.Start()
	defer web.Close()
	result := mounttest.Run(t, "ls", "-w", t.TempDir(), "-o", "metastore=hive", "-o", "uri=thrift://"+web.Listener.Addr().String())
	contains(t, "the message", result.Stderr, "does not answer as a metastore would", "check the port")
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
