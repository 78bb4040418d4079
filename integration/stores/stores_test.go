//go:build interop

package stores

import (
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	. "github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/storage"
)

// connect reaches a server with some of its options replaced.
func connect(t *testing.T, server harness.Server, keysAndValues ...string) storage.Store {
	options := maps.Clone(server.Options)
	for i := 0; i < len(keysAndValues); i += 2 {
		options[keysAndValues[i]] = keysAndValues[i+1]
	}
	return NewRouter(t, storage.RouterConfig{}).Store(options)
}

// checkPaging lists more than one page of 1,000.
func checkPaging(t *testing.T, store storage.Store, dir string) {
	var group errgroup.Group
	group.SetLimit(8)
	for i := range 1002 {
		group.Go(func() error { return store.Mkdir(t.Context(), fmt.Sprint(dir, "/a+ ", i)) })
	}
	must.Succeed(t, group.Wait())
	if n := len(Names(t, store, dir)); n != 1002 {
		t.Errorf("%s has %d names, want 1002", dir, n)
	}
}

func TestMinIO(t *testing.T) {
	server := harness.MinIO(t)
	store := connect(t, server)
	Run(t, store, server.Base)
	t.Run("paging", func(t *testing.T) { checkPaging(t, store, server.Base+"/many") })

	t.Run("as OSS", func(t *testing.T) {
		store := connect(t, server, "fs.oss.endpoint", server.Options["s3.endpoint"],
			"fs.oss.accessKeyId", server.Options["s3.access-key"], "fs.oss.accessKeySecret", server.Options["s3.secret-key"])
		must.Succeed(t, store.Publish(t.Context(), "oss://bucket/oss/snapshot-1", []byte("first")))
		WantError(t, store.Publish(t.Context(), "oss://bucket/oss/snapshot-1", []byte("second")), fs.ErrExist)
	})
	t.Run("wrong settings", func(t *testing.T) {
		for option, code := range map[string]string{"s3.secret-key": "SignatureDoesNotMatch", "s3.access-key": "InvalidAccessKeyId"} {
			_, err := connect(t, server, option, "a-wrong-value").Stat(t.Context(), server.Base)
			if WantError(t, err, fs.ErrPermission, code, "s3.secret-key"); strings.Contains(err.Error(), "a-wrong-value") {
				t.Errorf("a secret is in %v", err)
			}
		}
		_, err := store.Stat(t.Context(), "s3://other/warehouse")
		WantError(t, err, fs.ErrNotExist, `no bucket "other"`)
	})
}

func bothProtocols(t *testing.T, name string, cluster *harness.Cluster, check func(*testing.T, harness.Server)) {
	t.Run(name+" hdfs", func(t *testing.T) { check(t, cluster.Server) })
	t.Run(name+" webhdfs", func(t *testing.T) { check(t, cluster.Web) })
}

func TestHDFS(t *testing.T) {
	kms := FakeKMS(t)
	cluster := harness.HDFS(t, "hadoop.security.key.provider.path="+kms.Base)
	bothProtocols(t, "suite", cluster, func(t *testing.T, server harness.Server) { Run(t, connect(t, server), server.Base) })
	bothProtocols(t, "paging", cluster, func(t *testing.T, server harness.Server) { checkPaging(t, connect(t, server), server.Base+"/many") })

	t.Run("the protocols agree", func(t *testing.T) {
		store, name := connect(t, cluster.Server), "/agree/a+b %41;c=é"
		Put(t, store, "webhdfs://lake"+name, []byte("by HTTP"))
		WantContent(t, store, "hdfs://"+name, []byte("by HTTP"))
		WantError(t, store.Publish(t.Context(), "hdfs://lake"+name, []byte("by RPC")), fs.ErrExist)
	})
	bothProtocols(t, "permissions", cluster, func(t *testing.T, server harness.Server) {
		dir := "/private" + filepath.Base(server.Base)
		scheme, _, _ := storage.Split(server.Base)
		location := scheme + "://lake" + dir + "/file"
		Put(t, connect(t, server, "hadoop.user.name", "alice", "fs.permissions.umask-mode", "077"), location, []byte("hers"))
		bob := connect(t, server, "hadoop.user.name", "bob")
		_, err := ReadRange(t.Context(), bob, location, 0, -1)
		WantError(t, err, fs.ErrPermission, "user=bob", "HADOOP_USER_NAME")
		WantError(t, bob.Publish(t.Context(), location+"2", nil), fs.ErrPermission)
	})
	bothProtocols(t, "default ACLs", cluster, func(t *testing.T, server harness.Server) { checkDefaultACLs(t, cluster, server) })
	t.Run("erasure coding", func(t *testing.T) { checkErasureCoding(t, cluster) })
	t.Run("encryption zones", func(t *testing.T) { checkEncryptionZones(t, cluster, kms) })
	bothProtocols(t, "failover", cluster, func(t *testing.T, server harness.Server) {
		store, dir := connect(t, server), server.Base+"/failover"
		must.Succeed(t, store.Publish(t.Context(), dir+"/1", []byte("before")))
		cluster.Failover(t)
		WantError(t, store.Publish(t.Context(), dir+"/1", []byte("after")), fs.ErrExist)
		must.Succeed(t, store.Publish(t.Context(), dir+"/2", []byte("after")))
		WantNames(t, store, dir, "1", "2")
	})
	bothProtocols(t, "a hang", cluster, func(t *testing.T, server harness.Server) { checkHang(t, cluster, server) })
	t.Run("Java Paimon", func(t *testing.T) { checkJava(t, cluster) })
}

// checkHang freezes the cluster in the middle of a read.
func checkHang(t *testing.T, cluster *harness.Cluster, server harness.Server) {
	location, data := server.Base+"/hang", Bytes(24<<20)
	Put(t, connect(t, server), location, data)
	router := NewRouter(t, storage.RouterConfig{Timeout: time.Second})
	store := router.Store(server.Options)
	var stream io.ReadCloser
	eventually(t, func() (err error) {
		stream, err = store.Open(t.Context(), location, 0, -1)
		return err
	})
	defer stream.Close()

	cluster.Signal(t, syscall.SIGSTOP)
	_, err := io.ReadAll(stream)
	cluster.Signal(t, syscall.SIGCONT)
	if WantError(t, err, storage.ErrUnavailable, "no progress"); router.Stats().Healthy {
		t.Error("a store that hangs is reported healthy")
	}
	eventually(t, func() error {
		_, err := ReadRange(t.Context(), store, location, 0, 100)
		return err
	})
	if !router.Stats().Healthy {
		t.Error("the store did not recover its health")
	}
}

// eventually allows for a short timeout on a loaded machine.
func eventually(t *testing.T, try func() error) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if err := try(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func TestKerberos(t *testing.T) {
	cluster := harness.KerberosHDFS(t)
	const keytab, principal = "security.kerberos.login.keytab", "security.kerberos.login.principal"
	bothProtocols(t, "suite", cluster, func(t *testing.T, server harness.Server) { Run(t, connect(t, server), server.Base) })

	// kinit, or a job that rotates keytabs, mends a running mount.
	renewed := func(t *testing.T, store storage.Store, server harness.Server, file, good, remedy string) {
		for _, content := range []string{"", "\x05"} {
			if content != "" {
				must.Succeed(t, os.WriteFile(file, []byte(content), 0o600))
			}
			_, err := store.Stat(t.Context(), server.Base)
			WantError(t, err, fs.ErrPermission, remedy)
		}
		data, err := os.ReadFile(filepath.Join(cluster.Dir, good))
		must.Succeed(t, err)
		must.Succeed(t, os.WriteFile(file, data, 0o600))
		Put(t, store, server.Base+"/renewed", []byte(good))
		WantContent(t, store, server.Base+"/renewed", []byte(good))
	}
	bothProtocols(t, "ticket cache", cluster, func(t *testing.T, server harness.Server) {
		file := t.TempDir() + "/cache"
		t.Setenv("KRB5CCNAME", "FILE:"+file)
		renewed(t, connect(t, server, keytab, "", principal, ""), server, file, "alice.ccache", "kinit")
	})
	bothProtocols(t, "new keytab", cluster, func(t *testing.T, server harness.Server) {
		file := t.TempDir() + "/keytab"
		renewed(t, connect(t, server, keytab, file), server, file, "alice.keytab", file)
	})
	bothProtocols(t, "refused", cluster, func(t *testing.T, server harness.Server) {
		_, err := connect(t, server, principal, "nobody").Stat(t.Context(), server.Base)
		WantError(t, err, fs.ErrPermission, "nobody")
		_, err = connect(t, server, keytab, "", principal, "", "hadoop.security.authentication", "simple").Stat(t.Context(), server.Base)
		WantError(t, err, fs.ErrPermission, "erberos")
	})
}
