package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/fixture"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/resttest"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
)

const (
	isOK      = "ok"
	isRefused = "REFUSES OUR CREDENTIALS"
	isDown    = "NOT ANSWERING"
)

// wantHealth checks the command and the file. member is "storage" or "catalog".
func wantHealth(t *testing.T, m *mounttest.Mount, member, want string) {
	t.Helper()
	result := mounttest.Run(t, "status", m.Dir)
	if (result.Code == 0) != (want == isOK) || !strings.Contains(result.Stdout, " "+want) {
		t.Errorf("want %s, got %s", want, result)
	}
	type health struct{ Healthy, Refused bool }
	var members map[string]json.RawMessage
	var got health
	must.Succeed(t, json.Unmarshal([]byte(m.Read("sys/status.json")), &members))
	must.Succeed(t, json.Unmarshal(members[member], &got))
	equal(t, "status.json", got, health{want == isOK, want == isRefused})
}

// forbid answers 403 to each request whose address holds part.
func forbid(part, code string) storetest.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !strings.Contains(r.URL.Path+r.URL.Query().Get("prefix"), part) {
			next.ServeHTTP(w, r)
			return
		}
		http.Error(w, "<Error><Code>"+code+"</Code></Error>", http.StatusForbidden)
	}
}

func TestStatusOfAnIdleMountFollowsItsStore(t *testing.T) {
	t.Parallel()
	for name, remote := range map[string]*mounttest.Remote{"s3": mounttest.FakeS3(t), "webhdfs": mounttest.On(t, storetest.FakeWebHDFS(t))} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			newNumbers(t, remote.Catalog()).append(t, 1)
			m := remote.Mount()
			remote.Intercept(forbid("", "AccessDenied"))
			wantHealth(t, m, "storage", isRefused)
			equal(t, "status --json", mounttest.Run(t, "status", "--json", m.Dir).Code, 1)

			remote.Intercept(forbid("db.db/t", "AccessDenied"))
			fails(t, "a forbidden table", readError(m.Path("db/t/data.csv")), syscall.EACCES)
			wantHealth(t, m, "storage", isOK)

			remote.Intercept(hangUp)
			wantHealth(t, m, "storage", isDown)
			remote.Intercept(nil)
			wantHealth(t, m, "storage", isOK)
		})
	}
}

func TestStatusOfAStoreThatHangs(t *testing.T) {
	t.Parallel()
	remote := mounttest.FakeS3(t)
	m := remote.Mount("--timeout", "10m")
	remote.Intercept(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() })
	wantHealth(t, m, "storage", isDown)
}

func TestStatusFollowsARESTCatalogAndItsStore(t *testing.T) {
	t.Parallel()
	remote := mounttest.FakeS3(t)
	server := resttest.New(t, resttest.Config{Store: remote.Files, Location: remote.Base, DataTokens: time.Hour, Credentials: remote.Options})
	m := mountREST(t, server, "--writable", "--ttl", "0")
	m.Shell("mkdir -p " + blobs + "; echo x > " + blobs + "/x; paimonfs sync .; ls")
	for code, want := range map[int]string{401: isRefused, 403: isRefused, 502: isDown} {
		server.Fail(resttest.AnyRoute, resttest.Always, code)
		wantHealth(t, m, "catalog", want)
		server.Heal()
	}
	server.Fail(resttest.GetTable, 1, 403)
	fails(t, "a forbidden table", readError(m.Path("media/other/README")), syscall.EACCES)
	wantHealth(t, m, "catalog", isOK)

	remote.Intercept(forbid("", "InvalidAccessKeyId"))
	wantHealth(t, m, "storage", isRefused)
	remote.Intercept(nil)
	wantHealth(t, m, "storage", isOK)
}

func TestStatusOfAUserWhoMayNotListDatabases(t *testing.T) {
	t.Parallel()
	server := resttest.New(t, resttest.Config{})
	server.AddWarehouse(fixture.Copy(t))
	server.Fail(resttest.ListDatabases, resttest.Always, 403)
	wantHealth(t, mountREST(t, server, "--root", "shop"), "catalog", isOK)
}

func TestAForbiddenOptionalRouteHidesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	server := resttest.New(t, resttest.Config{})
	server.AddWarehouse(fixture.Copy(t))
	m := mountREST(t, server, "--ttl", "0", "--writable")
	const dump = "ls -l shop shop/orders > /dev/null; ls shop shop/orders; cat shop/orders/{README,data.csv,table.json,partitions/dt=2026-01-31/data.csv}"
	want := m.Shell(dump)
	for _, route := range resttest.OptionalRoutes {
		if route != resttest.LatestSnapshot { // without which there are no rows to show
			server.Fail(route, resttest.Always, 403)
		}
	}
	equal(t, "the database and its table", m.Shell(dump), want)
	fails(t, "a name that is not there", readError(m.Path("shop/nope")), syscall.ENOENT)
	for _, dir := range []string{"tags", "branches", "snapshots"} {
		_, err := os.ReadDir(m.Path("shop/orders", dir))
		fails(t, dir, err, syscall.EACCES)
	}
	m.Shell("mkdir shop/new empty; echo x > shop/new/blobs/x; paimonfs sync .")
	fails(t, "rmdir of a database that may hold views", syscall.Rmdir(m.Path("empty")), syscall.EACCES)

	server.Fail(resttest.LatestSnapshot, resttest.Always, 403)
	fails(t, "rows", readError(m.Path("shop/orders/data.jsonl")), syscall.EACCES)
	m.Shell("ls -l shop; ls shop/orders; cat shop/orders/schema.json")
}

func TestREST501IsNotSupported(t *testing.T) {
	t.Parallel()
	server := resttest.New(t, resttest.Config{})
	m := mountREST(t, server, "--writable", "--ttl", "0")
	m.Shell("mkdir -p " + blobs + " empty")
	for route, call := range map[resttest.Route]func() error{
		resttest.CreateDatabase: func() error { return os.Mkdir(m.Path("new"), 0o755) },
		resttest.CreateTable:    func() error { return os.Mkdir(m.Path("media/new"), 0o755) },
		resttest.DropDatabase:   func() error { return syscall.Rmdir(m.Path("empty")) },
		resttest.RenameTable:    func() error { return syscall.Rename(m.Path("media/files"), m.Path("media/moved")) },
		resttest.GetTable:       func() error { return readError(m.Path("media/other/README")) },
		resttest.ListTables:     func() error { _, err := os.ReadDir(m.Path("media")); return err },
	} {
		server.Fail(route, resttest.Always, 501)
		fails(t, fmt.Sprint(route), call(), syscall.ENOTSUP)
		server.Heal()
	}
	server.Fail(resttest.Commit, resttest.Always, 501)
	m.Write(blobs+"/x", "x")
	contains(t, "sync", mounttest.Run(t, "sync", m.Dir).Stderr, "501")
	server.Heal()
	m.Sync()
	equal(t, "what stayed staged", m.Read(blobs+"/x"), "x")
}
