//go:build interop

package integration

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
)

func TestKeysRotateUnderSixteenReadersOnMinIO(t *testing.T) {
	const readers, filesEach = 16, 40
	minio := harness.MinIO(t)
	admin := harness.MinIOAdmin(t, minio)
	remote := mounttest.On(t, storetest.Proxy(t, minio.Options, minio.Base))
	content := func(i int) string { return strings.Repeat(fmt.Sprint(i, " "), 5000) }
	writer := remote.Mount("--writable")
	must.Succeed(t, os.MkdirAll(writer.Path(blobs), 0o755))
	for i := range readers * filesEach {
		writer.Write(fmt.Sprint(blobs, "/", i), content(i))
	}
	writer.Unmount()

	config := newConfigFile(t, remote.Options, "warehouse", remote.Base)
	useKey := func(user string) {
		admin("user", "add", user, user+"-secret")
		admin("policy", "attach", "readonly-and-list", "--user", user)
		config.set("s3.access-key", user, "s3.secret-key", user+"-secret")
	}
	policy := t.TempDir() + "/policy.json"
	must.Succeed(t, os.WriteFile(policy, []byte(`{"Version": "2012-10-17", "Statement": [
		{"Effect": "Allow", "Action": ["s3:GetObject", "s3:ListBucket"], "Resource": ["arn:aws:s3:::bucket", "arn:aws:s3:::bucket/*"]}]}`), 0o644))
	admin("policy", "create", "readonly-and-list", policy)
	useKey("first")
	// With no TTL, every open asks the store.
	m := mounttest.Start(t, "--config", config.path, "--ttl", "0", "--memory", "16MiB", "--cache-size", "1MiB")

	var reads, failures atomic.Int64
	var stop atomic.Bool
	var running sync.WaitGroup
	defer running.Wait()
	defer stop.Store(true)
	for reader := range readers {
		running.Go(func() {
			for n := 0; !stop.Load(); n++ {
				i := reader*filesEach + n%filesEach
				if got, err := os.ReadFile(m.Path(blobs, fmt.Sprint(i))); (err != nil || string(got) != content(i)) && failures.Add(1) < 5 {
					t.Errorf("file %d: %d bytes, %v", i, len(got), err)
				}
				reads.Add(1)
			}
		})
	}
	readOn := func() {
		requests, done := remote.Requests(), reads.Load()
		mounttest.Eventually(t, func() error {
			if reads.Load() < done+5*readers || remote.Requests() < requests+readers {
				return fmt.Errorf("%d reads and %d requests", reads.Load()-done, remote.Requests()-requests)
			}
			return nil
		})
	}
	readOn()
	useKey("second")
	mounttest.MustRun(t, "reload", m.Dir)
	admin("user", "remove", "first")
	readOn()
	useKey("third") // and no reload: the first refusal does it
	admin("user", "remove", "second")
	readOn()
	contains(t, "the log", m.Log(), "a request was refused, and the config has new credentials")
	t.Logf("%d reads, of which %d failed", reads.Load(), failures.Load())
}
