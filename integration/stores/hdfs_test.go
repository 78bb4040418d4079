//go:build interop

package stores

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"path"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	. "github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/storage"
)

// checkDefaultACLs has alice, whose umask shuts everyone out, write where a default ACL lets flink in.
func checkDefaultACLs(t *testing.T, cluster *harness.Cluster, server harness.Server) {
	ctx, shared, private := t.Context(), server.Base+"-shared", server.Base+"-private"
	cluster.SetACL(t, "/"+path.Base(shared), "default:user:flink:rwx,default:other::---")
	cluster.SetACL(t, "/"+path.Base(private), "user:flink:rwx")
	alice := connect(t, server, "hadoop.user.name", "alice", "fs.permissions.umask-mode", "077")
	flink, bob := connect(t, server, "hadoop.user.name", "flink"), connect(t, server, "hadoop.user.name", "bob")

	must.Succeed(t, alice.Mkdir(ctx, shared+"/db/empty"))
	Put(t, alice, shared+"/db/t/bucket-0/data", []byte("hers"))
	WantContent(t, flink, shared+"/db/t/bucket-0/data", []byte("hers"))
	for _, dir := range []string{"db", "db/empty", "db/t", "db/t/bucket-0"} {
		Put(t, flink, storage.Join(shared, dir, "more"), nil)
	}
	_, err := bob.List(ctx, shared+"/db")
	WantError(t, err, fs.ErrPermission)

	// Without a default entry the umask holds.
	for _, file := range []string{private + "/file", private + "/dir/file"} {
		Put(t, alice, file, []byte("hers"))
		_, err = ReadRange(ctx, flink, file, 0, -1)
		WantError(t, err, fs.ErrPermission)
	}
}

func checkErasureCoding(t *testing.T, cluster *harness.Cluster) {
	store := connect(t, cluster.Server)
	cluster.ErasureCode(t, "/striped", "RS-6-3-1024k")
	WantError(t, WriteFile(t.Context(), store, "hdfs://lake/striped/t/file", []byte("x")), errors.ErrUnsupported, "erasure-coded", "webhdfs://")

	cluster.ErasureCode(t, "/striped/plain", "replication")
	for _, file := range []string{"/striped/plain/file", "/striped/plain/t/file"} {
		Put(t, store, "hdfs://lake"+file, []byte("whole"))
		WantContent(t, store, "hdfs://lake"+file, []byte("whole"))
		WantContent(t, store, "webhdfs://lake"+file, []byte("whole"))
	}
}

func checkEncryptionZones(t *testing.T, cluster *harness.Cluster, kms *Server) {
	ctx, store, data := t.Context(), connect(t, cluster.Server), Bytes(9<<20) // more than a block
	cluster.Encrypt(t, "/zone", "128")
	Put(t, store, "hdfs://lake/zone/ours", data)
	Put(t, store, "webhdfs://lake/zone/hadoops", data)

	t.Run("a key of 128 bits", func(t *testing.T) {
		WantContent(t, store, "webhdfs://lake/zone/ours", data)
		WantContent(t, store, "hdfs://lake/zone/hadoops", data)
		const offset = 8<<20 - 1001
		if got, err := ReadRange(ctx, store, "hdfs://lake/zone/hadoops", offset, 5000); err != nil || !bytes.Equal(got, data[offset:offset+5000]) {
			t.Errorf("a range has the wrong bytes, or %v", err)
		}
		if bytes.Equal(Get(t, store, "hdfs://lake/.reserved/raw/zone/ours"), data) {
			t.Error("the file is stored in the clear")
		}
	})
	t.Run("a key of 256 bits", func(t *testing.T) {
		cluster.Encrypt(t, "/strong", "256")
		Put(t, store, "webhdfs://lake/strong/file", []byte("secret"))
		WantContent(t, store, "webhdfs://lake/strong/file", []byte("secret"))
		_, err := ReadRange(ctx, store, "hdfs://lake/strong/file", 0, -1)
		WantError(t, err, errors.ErrUnsupported, "128 bits", "webhdfs://")
		WantError(t, store.Publish(ctx, "hdfs://lake/strong/new", nil), errors.ErrUnsupported, "128 bits", "webhdfs://")
		WantNames(t, store, "hdfs://lake/strong", "file")
	})
	// The NameNode only asks for new keys, and goes on getting them.
	onDecrypt := func(t *testing.T, answer http.HandlerFunc) {
		kms.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method == http.MethodPost {
				next = answer
			}
			next.ServeHTTP(w, r)
		})
		t.Cleanup(func() { kms.Intercept(nil) })
	}
	t.Run("a KMS that refuses", func(t *testing.T) {
		onDecrypt(t, func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"RemoteException": {"message": "User:bob not allowed to do 'DECRYPT_EEK' on '128'"}}`, http.StatusForbidden)
		})
		_, err := ReadRange(ctx, store, "hdfs://lake/zone/ours", 0, -1)
		WantError(t, err, fs.ErrPermission, "KMS", "DECRYPT_EEK")
	})
	t.Run("a silent KMS", func(t *testing.T) {
		onDecrypt(t, func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			select {
			case <-r.Context().Done():
			case <-time.After(20 * time.Second):
				t.Error("the client is still waiting")
			}
		})
		impatient := NewRouter(t, storage.RouterConfig{Timeout: 3 * time.Second}).Store(cluster.Options)
		_, err := ReadRange(ctx, impatient, "hdfs://lake/zone/ours", 0, -1)
		WantError(t, err, storage.ErrUnavailable, "KMS")
		WantError(t, impatient.Publish(ctx, "hdfs://lake/zone/new", nil), storage.ErrUnavailable, "KMS")
	})
}
