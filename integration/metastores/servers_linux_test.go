//go:build interop

package metastores

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/hive"
	"github.com/paimonfs/paimonfs/catalog/jdbc"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/local"
)

// onEachServer runs a check on each kind of real server, with the options of a catalog whose writers lock.
func onEachServer(t *testing.T, check func(t *testing.T, server *harness.Metastore, options map[string]string)) {
	for name, start := range map[string]func(testing.TB) *harness.Metastore{
		"postgresql": harness.PostgreSQLCatalog, "mariadb": harness.MariaDBCatalog, "hive": harness.Hive,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t)
			check(t, server, server.Options(t.TempDir(), "lock.enabled", "true"))
		})
	}
}

func open(t *testing.T, options map[string]string, store storage.Store) catalog.Catalog {
	t.Helper()
	var c catalog.Catalog
	var err error
	if files := catalogtest.Files(t, store, cache.Config{}); options["metastore"] == "hive" {
		c, err = hive.Open(t.Context(), hive.Config{Options: options, Files: files})
	} else {
		c, err = jdbc.Open(t.Context(), jdbc.Config{Options: options, Files: files, Start: true})
	}
	must.Succeed(t, err)
	t.Cleanup(func() { must.Succeed(t, c.(io.Closer).Close()) })
	return c
}

// rowsOf parses a data.jsonl.
func rowsOf(t *testing.T, m *mounttest.Mount, table string) (rows []harness.Row) {
	t.Helper()
	for decoder := json.NewDecoder(strings.NewReader(m.Read(table + "/data.jsonl"))); decoder.More(); {
		var row harness.Row
		must.Succeed(t, decoder.Decode(&row))
		rows = append(rows, row)
	}
	return rows
}

// checkMistakes has each wrong option of a JDBC catalog named.
func checkMistakes(t *testing.T, options map[string]string) {
	uri := options["uri"]
	otherKind := strings.NewReplacer("postgresql", "mysql", "mysql", "postgresql").Replace(uri)
	for mistake, remedy := range map[string]string{
		"jdbc.password=wrong": "check jdbc.user and jdbc.password", "uri=" + uri + "_absent": "check the database in the option uri",
		"uri=" + otherKind: "check the kind of server",
	} {
		result := mounttest.Run(t, slices.Concat([]string{"ls"}, mounttest.Flags(options), []string{"--timeout", "1s", "-o", mistake})...)
		contains(t, mistake, result.Stderr, remedy)
	}
}

func TestRealMetastores(t *testing.T) {
	onEachServer(t, func(t *testing.T, server *harness.Metastore, options map[string]string) {
		t.Run("java", func(t *testing.T) { checkWithJava(t, options) }) // first, so that Java makes the SQL tables
		t.Run("suite", func(t *testing.T) {
			catalogtest.RunWithName(t, open(t, options, local.New()), map[string]string{"hive": "u 100%+x", "jdbc": "é'; -- ?.x"}[options["metastore"]])
		})
		if options["metastore"] == "hive" {
			t.Run("descriptions", func(t *testing.T) { checkDescriptions(t, options) })
			t.Run("locations", func(t *testing.T) { checkLocations(t, options) })
			t.Run("hosts and batches", func(t *testing.T) { checkHostsAndBatches(t, options) })
			t.Run("heartbeats", func(t *testing.T) { checkHeartbeats(t, options) })
		}
		if options["metastore"] == "jdbc" {
			t.Run("mistakes", func(t *testing.T) { checkMistakes(t, options) })
		}
		t.Run("lock", func(t *testing.T) { checkLock(t, options) })
		t.Run("race", func(t *testing.T) { checkRace(t, options) })
		t.Run("outage", func(t *testing.T) { checkOutage(t, options, server.Kill, func() { server.Start() }) })
	})
}
