package integration

import (
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/resttest"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
)

// runWith runs paimonfs with the words of args, and then some catalog options, which args can override.
func runWith(t *testing.T, options map[string]string, args string) mounttest.Result {
	t.Helper()
	words := strings.Fields(args)
	return mounttest.Run(t, slices.Concat(words[:1], mounttest.Flags(options), words[1:])...)
}

func sourceFile(t *testing.T) string {
	path := t.TempDir() + "/a"
	must.Succeed(t, os.WriteFile(path, []byte("content"), 0o644))
	return path
}

func TestEveryObjectOfAMountIsEncrypted(t *testing.T) {
	t.Parallel()
	remote := mounttest.FakeS3(t)
	remote.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPut && r.Header.Get("X-Amz-Server-Side-Encryption") != "aws:kms" {
			t.Errorf("%s is stored in the clear", r.URL.Path)
		}
		next.ServeHTTP(w, r)
	})
	m := remote.Mount("--writable", "-o", "fs.s3a.encryption.algorithm=SSE-KMS")
	m.Shell("mkdir -p " + blobs + "; echo x > " + blobs + "/x")
	m.Unmount()
	equal(t, "the file", remote.Mount().Read(blobs+"/x"), "x\n")
}

func TestStorageOptionsThatHaveNoEffect(t *testing.T) {
	t.Parallel()
	remote, web, local := mounttest.FakeS3(t), mounttest.On(t, storetest.FakeWebHDFS(t)), t.TempDir()
	rest := resttest.New(t, resttest.Config{}).Options()
	for _, c := range []struct {
		options map[string]string
		args    string
		code    int
		says    string // once; nothing at all if empty
	}{
		{remote.Options, "ls -w " + remote.Base + " -o s3a.acl.default=Private", 0, ""},
		{remote.Options, "ls -w " + remote.Base + " -o fs.s3a.connection.maximum=9", 0, "fs.s3a.connection.maximum"},
		{remote.Options, "ls -w " + remote.Base + " -o s3.regoin=x", 0, "s3.regoin"},
		{remote.Options, "ls -w " + remote.Base + " -o s3.encryption.algorithm=CSE-KMS", 1, "client-side"},
		{remote.Options, "ls -w " + remote.Base + " -o s3.sse.type=kms", 1, "s3.sse.type"},
		{remote.Options, "create db -w " + remote.Base + " -o fs.oss.server-side-encryption=KMS", 1, "another store"},
		{remote.Options, "create db -w " + remote.Base + " -o fs.oss.server-side-encryption=KMS -o s3.encryption.algorithm=AES256", 0, "warning"},
		{remote.Options, "ls -w " + local + " --allow-uri " + remote.Base, 0, ""},
		{nil, "ls -w " + local + " -o s3.endpoint=127.0.0.1", 0, "s3.endpoint"},
		{web.Options, "ls -w " + web.Base + " -o hadoop.dfs.replication=2", 0, "hadoop.dfs.replication"},
		{web.Options, "ls -w " + web.Base + " -o dfs.encrypt.data.transfer=true", 1, "dfs.encrypt.data.transfer"},
		{rest, "ls -o fs.oss.paging.maximum=5 -o s3.region=r", 0, "warning"},
		{rest, "ls -o s3.sse.type=kms", 1, "s3.sse.type"},
	} {
		result := runWith(t, c.options, c.args)
		if result.Code != c.code || c.says == "" && result.Stderr != "" || c.says != "" && strings.Count(result.Stderr, c.says) != 1 {
			t.Errorf("%s: want exit %d and %q once, got %s", c.args, c.code, c.says, result)
		}
	}
}

func TestStorageOptionsFromARESTServer(t *testing.T) {
	t.Parallel()
	remote := mounttest.FakeS3(t)
	server := resttest.New(t, resttest.Config{Store: remote.Files, Location: remote.Base})
	options := server.Options()
	maps.Copy(options, remote.Options)
	vend := func(key string) {
		server.Reply(resttest.GetConfig, 1, 200, `{"defaults": {"prefix": "`+resttest.Prefix+`", "`+key+`": "kms"}}`)
	}
	vend("s3.connection.maximum")
	equal(t, "a harmless one", runWith(t, options, "create db").Stderr, "")
	equal(t, "create", runWith(t, options, "create db.t").Code, 0)
	vend("s3.sse.type")
	put := runWith(t, options, "put "+sourceFile(t)+" db/t/blobs")
	equal(t, "put with one about encryption", put.Code, 1)
	contains(t, "its message", put.Stderr, "warning", "s3.sse.type")
}

func TestLockOptions(t *testing.T) {
	t.Parallel()
	warehouse, source := t.TempDir(), sourceFile(t)
	mounttest.MustRun(t, "create", "-w", warehouse, "db")
	mounttest.MustRun(t, "create", "-w", warehouse, "db.t")
	table := warehouse + "/db.db/t"
	m := mounttest.Start(t, "--writable", "-o", "lock.type=zookeeper", "--table", table)
	fails(t, "a write under a lock", os.WriteFile(m.Path("blobs/x"), nil, 0o644), syscall.EROFS)
	for _, target := range []string{"-w " + warehouse + " db/t/blobs/w", "--table " + table + " blobs/table"} {
		for options, code := range map[string]int{
			"-o lock.type=zookeeper": 1, "-o lock.type=hive -o lock.enabled=true": 1, "-o lock.type=zookeeper -o lock.enabled=False": 0,
		} {
			result := runWith(t, nil, "put "+options+" "+source+" "+target)
			if result.Code != code || strings.Contains(result.Stderr, "lock.type") != (code == 1) {
				t.Errorf("put %s %s: %s", options, target, result)
			}
		}
	}
	equal(t, "snapshots", mounttest.MustRun(t, "ls", "--table", table, "snapshots"), "1.json\n2.json\nlatest.json\n")
}

func TestAWarehouseStartsInAnEmptyBucket(t *testing.T) {
	t.Parallel()
	server := storetest.FakeS3(t)
	for _, c := range []struct {
		args string
		code int
		says string
	}{
		{"ls -w s3://bucket/new", 1, "does not exist"},
		{"create db -w s3://other/new", 1, `no bucket "other"`},
		{"create db.t -w s3://bucket/new", 1, `database "db"`},
		{"mount s3://bucket/new " + emptyMountpoint(t), 1, "does not exist"},
		{"create db -w s3://bucket/new", 0, "new warehouse"},
		{"ls -w s3://bucket/new", 0, "db\n"},
	} {
		if result := runWith(t, server.Options, c.args); result.Code != c.code || !strings.Contains(result.Stdout+result.Stderr, c.says) {
			t.Errorf("%s: want exit %d and %q, got %s", c.args, c.code, c.says, result)
		}
	}
	m := mounttest.Start(t, append(mounttest.Flags(server.Options), "--writable", "s3://bucket/a/b")...)
	equal(t, "the new warehouse", m.List(""), "sys")
	m.Shell("paimonfs status .; mkdir -p " + blobs + "; echo x > " + blobs + "/x")
	m.Unmount()
	equal(t, "the file", runWith(t, server.Options, "cat -w s3://bucket/a/b "+blobs+"/x").Stdout, "x\n")
}

func TestAFailedPutPromisesNoStaging(t *testing.T) {
	t.Parallel()
	remote := mounttest.FakeS3(t)
	for _, name := range []string{"db", "db.t"} {
		equal(t, name, runWith(t, remote.Options, "create -w "+remote.Base+" "+name).Code, 0)
	}
	remote.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPut {
			http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
	result := runWith(t, remote.Options, "put -w "+remote.Base+" "+sourceFile(t)+" db/t/blobs")
	equal(t, "exit status", result.Code, 1)
	contains(t, "the message", result.Stderr, "run the command again", "AccessDenied")
	if strings.Contains(result.Stderr, "state/paimonfs") || strings.Contains(result.Stderr, "stay staged") || strings.Contains(result.Stderr, "tried again") {
		t.Errorf("the message speaks of staging: %s", result.Stderr)
	}
}

func TestCommandsFromBelowTheTop(t *testing.T) {
	t.Parallel()
	m, warehouse := fileTable(t)
	outside := t.TempDir()
	must.Succeed(t, os.Symlink(m.Path(blobs), outside+"/link"))
	m.Shell("mkdir " + blobs + "/d; echo 1 > " + blobs + "/one; cd " + blobs + "/d; paimonfs sync .")
	sameFiles(t, "after sync .", committed(t, warehouse, blobs), map[string]string{"one": "1\n"})
	for _, path := range []string{m.Path("sys"), m.Path(blobs, "one"), outside + "/link", outside + "/link/.."} {
		contains(t, path, mounttest.MustRun(t, "status", path), m.Dir+", writable")
	}
	equal(t, "a path that is not there", mounttest.Run(t, "sync", m.Path("nope")).Code, 1)
	unmount := mounttest.Run(t, "unmount", m.Path(blobs))
	equal(t, "unmount", unmount.Code, 1)
	contains(t, "its message", unmount.Stderr, "paimonfs unmount "+m.Dir)
	m.Signal(syscall.SIGKILL)
	contains(t, "in a dead mount", mounttest.Run(t, "sync", m.Path(blobs, "d")).Stderr, "has died")
}
