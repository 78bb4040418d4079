package integration

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/fixture"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/resttest"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/storage"
)

func TestEachStoreGivesTheSameTree(t *testing.T) {
	t.Parallel()
	warehouse := fixture.Copy(t)
	const dump = `find shop media/{photos,albums,bundles} -printf '%p %y %s\n' | grep -v 'table.json\|README' | sort
		cat shop/orders/data.csv media/photos/data.jsonl media/{photos/blobs/cats,albums/blobs/trip}/*`
	local := mounttest.Start(t, warehouse)
	want := local.Shell(dump)
	local.Unmount()
	for name, start := range map[string]func(testing.TB) *storetest.Server{
		"s3": storetest.FakeS3, "cos": storetest.FakeCOS, "obs": storetest.FakeOBS, "gcs": storetest.FakeGCS,
		"azure": storetest.FakeAzure, "data lake": storetest.FakeDataLake, "webhdfs": storetest.FakeWebHDFS,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			remote := mounttest.On(t, start(t))
			remote.Upload(warehouse)
			makeLoadTables(t, remote.Catalog())
			m := remote.Mount("--writable")
			equal(t, "the tree", m.Shell(dump), want)
			m.Shell("mkdir new new/t new/gone; echo hello > new/t/blobs/greeting")
			m.Shell(`printf 'id,text\n1,a\n2,b\n' > $WORK/rows.csv; cp $WORK/rows.csv db/t/insert; cp $WORK/rows.csv db/k/insert`)
			m.Unmount()
			equal(t, "drop", runWith(t, remote.Options, "drop --yes -w "+remote.Base+" new.gone").Code, 0)
			m = remote.Mount()
			equal(t, "the tables", m.List("new"), "t")
			equal(t, "the blob", m.Read("new/t/blobs/greeting"), "hello\n")
			equal(t, "the rows", rowsOf(m, "db/t")+"; "+rowsOf(m, "db/k"), "1,a 2,b; 1,a 2,b")
		})
	}
}

func TestAThousandSnapshotsOnS3TakeFewRequests(t *testing.T) {
	t.Parallel()
	remote := mounttest.FakeS3(t)
	newNumbers(t, remote.Catalog()).append(t, 1)
	mounttest.CopySnapshot(t, remote.Files, remote.Base+"/db.db/t", 1000)
	m := remote.Mount("--ttl", "1h")
	requests := func(script string) int {
		before := remote.Requests()
		equal(t, script, m.Shell(script), "1001\n")
		return remote.Requests() - before
	}
	const list, read = "ls -l db/t/snapshots | grep -c json", "cat db/t/snapshots/* | grep -c commitKind"
	if cold := requests(list); cold > 15 {
		t.Errorf("a cold ls -l took %d requests", cold)
	}
	requests(read)
	equal(t, "requests to list and read again", requests(list)+requests(read), 0)

	m = remote.Mount("--ttl", "2s")
	requests(read)
	fetched := m.Count("storage.bytes_read")
	mounttest.Eventually(t, func() error {
		if requests(read) == 0 {
			return errors.New("the listing has not expired")
		}
		return nil
	})
	if again := m.Count("storage.bytes_read") - fetched; again > 0 {
		t.Errorf("after the TTL, %d bytes were fetched again", again)
	}
}

func TestBlobsOnS3TakeNoRequestEach(t *testing.T) {
	t.Parallel()
	remote := mounttest.FakeS3(t)
	m := remote.Mount("--writable", "--ttl", "1h")
	must.Succeed(t, os.MkdirAll(m.Path(blobs), 0o755))
	want := map[string]string{}
	for i := range 500 {
		name := fmt.Sprintf("%03d", i)
		want[name] = strings.Repeat(name, 1000)
		m.Write(blobs+"/"+name, want[name])
	}
	m.Unmount()
	for _, limit := range []int{100, 40} { // the second time, the disk cache has the values
		m.Restart()
		before := remote.Requests()
		m.Shell("ls -l " + blobs + " > /dev/null")
		sameFiles(t, "the values", readTree(t, m.Path(blobs)), want)
		if requests := remote.Requests() - before; requests > limit {
			t.Errorf("listing and reading took %d requests", requests)
		}
		m.Unmount()
	}
}

func hangUp(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

// stall holds the GETs of data files until release is called, and tells of the first.
func stall(t *testing.T, remote *mounttest.Remote) (reached <-chan struct{}, release func()) {
	first, released := make(chan struct{}), make(chan struct{})
	reach, release := sync.OnceFunc(func() { close(first) }), sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	remote.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, ".parquet") {
			reach()
			<-released
		}
		next.ServeHTTP(w, r)
	})
	return first, release
}

func awaitBlocked(t *testing.T, cmd *exec.Cmd) {
	mounttest.Eventually(t, func() error {
		if place, _ := os.ReadFile(fmt.Sprintf("/proc/%d/wchan", cmd.Process.Pid)); !strings.Contains(string(place), "request_wait") && !strings.Contains(string(place), "fuse") {
			return fmt.Errorf("%s waits in %q", cmd, place)
		}
		return nil
	})
}

func TestSignalsToAWaitingReader(t *testing.T) {
	t.Parallel()
	remote := mounttest.FakeS3(t)
	newNumbers(t, remote.Catalog()).append(t, 10)
	m := remote.Mount("--timeout", "10m")
	reached, release := stall(t, remote)
	start := func(script string) (*exec.Cmd, *bytes.Buffer) {
		var out bytes.Buffer
		cmd := exec.CommandContext(t.Context(), "bash", "-c", script, "bash", m.Path("db/t/data.csv"))
		cmd.Stdout = &out
		must.Succeed(t, cmd.Start())
		<-reached
		awaitBlocked(t, cmd)
		return cmd, &out
	}
	// bash does not repeat a stat that fails with EINTR.
	patient, out := start(`trap : USR1; [ -s "$1" ] && cat "$1"`)
	must.Succeed(t, patient.Process.Signal(syscall.SIGUSR1))
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		impatient, _ := start(`exec cat "$1"`)
		must.Succeed(t, impatient.Process.Signal(signal))
		if impatient.Wait() == nil {
			t.Errorf("cat outlived %v", signal)
		}
	}
	contains(t, "sys/status.json during the render", m.Read("sys/status.json"), "db/t/data.csv")
	equal(t, "ls during the render", m.List("db/t/snapshots"), "1.json latest.json")
	release()
	must.Succeed(t, patient.Wait())
	equal(t, "the reader that had a harmless signal", out.String(), numbersCSV(10))
	equal(t, "renders", m.Count("renders.started"), 1)
	equal(t, "sys/errors", m.Read("sys/errors"), "")
}

func TestTheMountOutlivesAnOutage(t *testing.T) {
	t.Parallel()
	remote := mounttest.FakeS3(t)
	newNumbers(t, remote.Catalog()).append(t, 10)
	m := remote.Mount("--writable", "--timeout", "1s")
	_, release := stall(t, remote)
	fails(t, "a stalled read", readError(m.Path("db/t/data.csv")), syscall.EIO)
	release()

	must.Succeed(t, os.MkdirAll(m.Path(blobs), 0o755))
	file, err := os.Create(m.Path(blobs, "late"))
	must.Succeed(t, err)
	remote.Intercept(hangUp)
	_, err = file.WriteString("written in the outage")
	must.Succeed(t, err)
	must.Succeed(t, file.Close())
	fails(t, "a name that cannot be looked up", readError(m.Path("other/t/schema.json")), syscall.EIO)
	sync := mounttest.Run(t, "sync", m.Dir)
	equal(t, "sync", sync.Code, 1)
	contains(t, "its message", sync.Stderr, "not everything is committed")
	status := mounttest.Run(t, "status", m.Dir)
	equal(t, "status", status.Code, 1)
	contains(t, "its report", status.Stdout, "NOT ANSWERING", "1 change")
	unmount := mounttest.Run(t, "unmount", m.Dir)
	equal(t, "unmount", unmount.Code, 1)
	contains(t, "its message", unmount.Stderr, "stays staged")
	equal(t, "the daemon", m.Wait(), 1)

	remote.Intercept(nil)
	m.Restart()
	remote.Intercept(hangUp)
	fails(t, "a second outage", readError(m.Path("db/t/data.csv")), syscall.EIO)
	remote.Intercept(nil)
	eventuallyReads(t, m, "db/t/data.csv", numbersCSV(10))
	eventuallyReads(t, remote.Mount("--ttl", "0"), blobs+"/late", "written in the outage")
}

func TestSysNeedsNoRequestUnderADatabaseRoot(t *testing.T) {
	t.Parallel()
	remote := mounttest.FakeS3(t)
	newNumbers(t, remote.Catalog())
	m := remote.Mount("--root", "db", "--ttl", "0")
	before := remote.Requests()
	equal(t, "sys/errors", m.Read("sys/errors"), "")
	equal(t, "requests", remote.Requests()-before, 0)

	mounttest.MustRun(t, append([]string{"create", "-w", remote.Base, "db.sys"}, mounttest.Flags(remote.Options)...)...)
	m = remote.Mount("--root", "db")
	contains(t, "a table called sys", m.List("")+" "+m.List("sys"), "sys t README")
	mounttest.MustRun(t, "status", m.Dir)
}

func TestASnapshotThatIsOverwrittenIsCommittedAgain(t *testing.T) {
	t.Parallel()
	m, warehouse := fileTable(t)
	snapshot := filepath.Join(warehouse, "media.db/files/snapshot/snapshot-1")
	// The other writer's snapshot 1 is made first and held back, as if it had lost the race and not noticed.
	other := mounttest.Start(t, "--writable", warehouse)
	other.Write(blobs+"/theirs", "theirs")
	other.Unmount()
	must.Succeed(t, os.Rename(snapshot, warehouse+"/held"))
	m.Write(blobs+"/ours", "ours")
	m.Sync()
	must.Succeed(t, os.Rename(warehouse+"/held", snapshot))
	m.Unmount()
	sameFiles(t, "the table", committed(t, warehouse, blobs), map[string]string{"ours": "ours", "theirs": "theirs"})
}

func TestACanarySecretShowsNowhere(t *testing.T) {
	t.Parallel()
	const canary = "c4n4ry-0f-th3-m1n3"
	remote := mounttest.FakeS3(t)
	server := resttest.New(t, resttest.Config{
		Store: remote.Files, Location: storage.Join(remote.Base, "rest"),
		DataTokens: time.Hour, Credentials: map[string]string{"s3.session.token": canary + "-data"},
		Authenticate: func(*http.Request) bool { return true },
	})
	options := server.Options()
	options["uri"] = strings.Replace(options["uri"], "://", "://user:"+canary+"-uri@", 1)
	for i, key := range []string{"token", "s3.secret-key", "fs.oss.accessKeySecret", "dlf.access-key-secret", "header.Authorization", "header.Cookie", "hadoop.ssl.password"} {
		options[key] = fmt.Sprint(canary, i)
	}
	for key := range strings.FieldsSeq(`fs.cosn.userinfo.secretId fs.cosn.userinfo.secretKey fs.cosn.userinfo.sessionToken
		fs.obs.access.key fs.obs.secret.key fs.obs.session.token gcs.access-token fs.gs.auth.service.account.private.key
		fs.gs.auth.client.secret fs.gs.auth.refresh.token fs.gs.encryption.key fs.gs.proxy.password
		fs.azure.account.key.a.dfs.core.windows.net fs.azure.sas.c.a.blob.core.windows.net fs.azure.sas.fixed.token
		fs.azure.account.oauth2.client.secret`) {
		options[key] = canary + "-of-a-cloud"
	}
	// The store is its own proxy, and so sees the proxy's password.
	customerKey := base64.StdEncoding.EncodeToString([]byte(canary + "-of-32-bytes-."))
	proxyLogin := base64.StdEncoding.EncodeToString([]byte("me:" + canary + "-proxy"))
	maps.Copy(options, map[string]string{
		"s3.encryption.algorithm": "SSE-C", "fs.s3a.server-side-encryption.key": customerKey,
		"s3.proxy.host": remote.URL, "s3.proxy.username": "me", "hadoop.fs.s3a.proxy.password": canary + "-proxy",
	})
	m := mounttest.Start(t, append(append(mounttest.Flags(remote.Options), mounttest.Flags(options)...), "--writable", "--log-level", "debug", "--ttl", "0")...)
	m.Shell("mkdir -p " + blobs + "; echo x > " + blobs + "/x; sync .; cat media/files/data.csv sys/*.json > /dev/null")

	// Servers that quote the request back in their errors.
	remote.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		// The REST server's own requests have no proxy, and only a GET of an object has both the key and a reply with text.
		if r.Header.Get("Proxy-Authorization") == "" || r.Method != http.MethodGet || !strings.HasSuffix(r.URL.Path, "/LATEST") {
			next.ServeHTTP(w, r)
			return
		}
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, "<Error><Code>AccessDenied</Code><Message>%v</Message></Error>", r.Header)
	})
	fails(t, "a read that the store refused", readError(m.Path("media/files/files/snapshot/LATEST")), syscall.EACCES)
	remote.Intercept(nil)
	server.Reply(resttest.GetTable, 1, 500, `{"code": 500, "message": "bad `+canary+`0"}`)
	fails(t, "a failed lookup", readError(m.Path("media/other/README")), syscall.EIO)

	shown := m.Shell("cat sys/* sys/all_table_options.csv media/files/{table,options}.json /proc/mounts; paimonfs status .")
	contains(t, "sys/errors", shown, "/media/other", "Proxy-Authorization", "Customer-Key")
	m.Write(blobs+"/staged", "y")
	m.Signal(syscall.SIGKILL)
	must.Succeed(t, filepath.WalkDir(m.Home, func(path string, entry fs.DirEntry, err error) error {
		if path == m.Dir {
			return filepath.SkipDir
		}
		data, _ := os.ReadFile(path)
		shown += path + string(data)
		return err
	}))
	for line := range strings.Lines(shown) {
		if strings.Contains(line, canary) || strings.Contains(line, customerKey) || strings.Contains(line, proxyLogin) {
			t.Errorf("the secret shows: %.500s", line)
		}
	}
}

func TestBadCredentialsNameTheRemedy(t *testing.T) {
	t.Parallel()
	remote := mounttest.FakeS3(t)
	remote.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		http.Error(w, "<Error><Code>InvalidAccessKeyId</Code></Error>", http.StatusForbidden)
	})
	result := mounttest.Run(t, append([]string{"mount", "--daemon", remote.Base, emptyMountpoint(t)}, mounttest.Flags(remote.Options)...)...)
	equal(t, "exit status", result.Code, 1)
	contains(t, "the message", result.Stderr, "InvalidAccessKeyId", "s3.access-key")
}
