//go:build corpus && interop

package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/resttest"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
)

// TestCorpus has the corpus's own checker judge a mount of it, on each store and through a REST catalog.
func TestCorpus(t *testing.T) {
	corpus := os.Getenv("PAIMONFS_CORPUS")
	if corpus == "" {
		t.Fatal("PAIMONFS_CORPUS is not set")
	}
	warehouse := filepath.Join(corpus, "warehouse")
	check := func(t *testing.T, m *mounttest.Mount) {
		t.Log(m.Shell("python3 -B '" + corpus + "/check.py' ."))
	}
	checkOn := func(t *testing.T, server harness.Server) {
		remote := onServer(t, server)
		remote.Upload(warehouse)
		check(t, remote.Mount())
	}
	t.Run("local", func(t *testing.T) {
		t.Parallel()
		check(t, mounttest.Start(t, warehouse))
	})
	t.Run("rest", func(t *testing.T) {
		t.Parallel()
		server := resttest.New(t, resttest.Config{})
		server.AddWarehouse(warehouse)
		check(t, mountREST(t, server))
	})
	t.Run("s3", func(t *testing.T) {
		t.Parallel()
		checkOn(t, harness.MinIO(t))
	})
	for name, start := range map[string]func(testing.TB) harness.Server{"gcs": harness.GCS, "azure": harness.Azurite} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			checkOn(t, start(t))
		})
	}
	for name, start := range map[string]func(testing.TB) *storetest.Server{"cos": storetest.FakeCOS, "obs": storetest.FakeOBS} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t)
			checkOn(t, harness.Server{Options: server.Options, Base: server.Base})
		})
	}
	t.Run("hadoop", func(t *testing.T) {
		t.Parallel()
		cluster := harness.HDFS(t)
		t.Run("hdfs", func(t *testing.T) { checkOn(t, cluster.Server) })
		t.Run("webhdfs", func(t *testing.T) { checkOn(t, cluster.Web) })
	})
}

// TestCorpusOfEngines has a checker compare our rows with those that Spark, Flink and old Paimon releases gave.
func TestCorpusOfEngines(t *testing.T) {
	t.Parallel()
	engines := os.Getenv("PAIMONFS_ENGINES")
	if engines == "" {
		t.Fatal("PAIMONFS_ENGINES is not set")
	}
	result := mounttest.Exec(t, t.TempDir(), "", "python3", "-B", filepath.Join(engines, "check.py"), mounttest.Program)
	if !regexp.MustCompile(`(?m)^[1-9]\d* passed, 0 failed$`).MatchString(result.Stdout) {
		t.Error(result)
	}
}
