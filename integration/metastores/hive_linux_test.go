//go:build interop

package metastores

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/health"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/metastoretest"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage/local"
)

// checkDescriptions makes one table with Java and one with paimonfs. The metastore must know the same of both.
func checkDescriptions(t *testing.T, options map[string]string) {
	schema := catalogtest.Describe("k INT; p STRING; dt DATE; c CHAR(3); n DECIMAL(9, 2); ts TIMESTAMP(3); z TIMESTAMP_LTZ(3); t TIME(0); "+
		"r ROW(x BIGINT, y ARRAY(BYTES)); m MAP(STRING, DOUBLE)", "partition=p,dt metastore.partitioned-table=true")
	schema.Comment, schema.Fields[0].Description = "notes", "two\nlines"
	c, id := open(t, options, local.New()), catalog.Identifier{Database: "twins", Object: "by_us"}
	must.Succeed(t, c.CreateDatabase(t.Context(), id.Database, false))
	must.Succeed(t, c.CreateTable(t.Context(), id, schema, false))
	schema, _, err := must.Get(c.Table(t.Context(), id)).LatestSchema(t.Context()) // with its field ids
	must.Succeed(t, err)
	m := mount(t, options, "--writable")
	m.Write("twins/by_us/insert/rows.csv", "k,p,dt\n1,a:b c,2026-01-31\n")
	m.Unmount()

	rows := []harness.Row{{"k": 1, "p": "a:b c", "dt": "2026-01-31"}}
	harness.Do(t, harness.JavaPaimon, options,
		harness.Step{Op: harness.Create, Table: "twins.by_java", Schema: schema}, harness.Step{Op: harness.Append, Table: "twins.by_java", Rows: rows})
	output := harness.Output(t, harness.CatalogCommand(t, options, "DescribeHive", string(must.Get(json.Marshal(options))), "twins.by_java", "twins.by_us"))
	// Hive counts the files that it finds, which are not the same.
	accidents := regexp.MustCompile(`by_java|by_us|Time[:=]\d+|(totalSize|numFiles|numFilesErasureCoded)=\d+(, )?`)
	javas, ours, _ := strings.Cut(strings.TrimSpace(accidents.ReplaceAllString(string(output), "")), "\n")
	contains(t, "Java's table", javas, "Partition(values:[a:b c, 20484]")
	equal(t, "our table", ours, javas)
}

// checkLocations reads and writes tables that Java put in places of their own.
func checkLocations(t *testing.T, options map[string]string) {
	options = maps.Clone(options)
	options["location-in-properties"], options["warehouse"] = "true", t.TempDir()
	outside := t.TempDir()
	schema := func(path string) *spec.Schema {
		s := fileSchema()
		if path != "" {
			s.Options["path"] = "file:" + path
		}
		return s
	}
	harness.Do(t, harness.JavaPaimon, options,
		harness.Step{Op: harness.Create, Table: "places.near", Schema: schema("")},
		harness.Step{Op: harness.Create, Table: "places.far", Schema: schema(filepath.Join(outside, "x"))},
		harness.Step{Op: harness.Append, Table: "places.far", Rows: []harness.Row{blobRow("java")}})
	readFails(t, mount(t, options), "places/far/blobs/java", syscall.EACCES)

	m := mount(t, options, "--writable", "--allow-uri", outside)
	m.Shell("mkdir -p ourplaces/t/blobs; for t in places/{near,far} ourplaces/t; do printf mount > $t/blobs/mount; done")
	m.Sync()
	contains(t, "table.json", m.Read("ourplaces/t/table.json"), options["warehouse"]+"/ourplaces.db/t")
	got := harness.Read(t, harness.JavaPaimon, options, "places.near", "places.far", "ourplaces.t")
	sameBlobs(t, "near", got["places.near"], "mount")
	sameBlobs(t, "far", got["places.far"], "java", "mount")
	sameBlobs(t, "ours", got["ourplaces.t"], "mount")
}

// checkHostsAndBatches lists tables two at a time, through a uri whose first host is down.
func checkHostsAndBatches(t *testing.T, options map[string]string) {
	down := metastoretest.NewHive(t, 4)
	down.Set(metastoretest.Down)
	options = maps.Clone(options)
	options["uri"], options["hive.metastore.batch.retrieve.max"] = "thrift://"+down.Address+","+options["uri"], "2"
	mount(t, options, "--writable").Shell("mkdir -p batches/{a,b,c,d,e}")
	equal(t, "the tables", mount(t, options).List("batches"), "a b c d e")
}

// checkHeartbeats holds a commit until the metastore has answered more heartbeats than a lock would last without.
func checkHeartbeats(t *testing.T, options map[string]string) {
	options = maps.Clone(options)
	options["hive.txn.timeout"] = "4"
	var server health.Checker
	c := open(t, options, pausingStore{local.New(), func() {
		before := server.Stats()
		mounttest.Eventually(t, func() error {
			if sent := server.Stats().Requests - before.Requests; sent < 12 {
				return fmt.Errorf("%d heartbeats", sent)
			}
			return nil
		})
		equal(t, "failed heartbeats", server.Stats().Failures-before.Failures, 0)
	}})
	server = c.(health.Checker)
	id := catalog.Identifier{Database: "beats", Object: "t"}
	must.Succeed(t, c.CreateDatabase(t.Context(), id.Database, false))
	must.Succeed(t, c.CreateTable(t.Context(), id, catalogtest.Schema("a"), false))
	must.Succeed(t, must.Get(c.Table(t.Context(), id)).Publish(t.Context(), catalogtest.Next(nil)))
}

func TestAHiveMetastoreWithKerberos(t *testing.T) {
	t.Parallel()
	server := harness.KerberosHive(t, "authentication,integrity,privacy")
	warehouse := t.TempDir()
	for _, protection := range []string{"authentication", "integrity", "privacy"} {
		m := mount(t, server.Options(warehouse, "hadoop.rpc.protection", protection, "lock.enabled", "true"), "--writable")
		equal(t, protection, m.Shell("mkdir -p db/"+protection+"/blobs; cd db/"+protection+"; echo x > blobs/x; sync blobs; cat blobs/x"), "x\n")
		contains(t, "table.json", m.Read("db/"+protection+"/table.json"), `"owner": "alice"`)
		m.Unmount()
		if strings.Contains(m.Log(), "has no effect") {
			t.Errorf("an option gets a warning: %s", m.Log())
		}
	}
	// A request and a reply of several frames.
	c, id := open(t, server.Options(warehouse), local.New()), catalog.Identifier{Database: "db", Object: "wide"}
	wide := catalogtest.Describe("a INT", "")
	wide.Options = map[string]string{"note": strings.Repeat("x", 200<<10)}
	must.Succeed(t, c.CreateTable(t.Context(), id, wide, false))
	equal(t, "the tables", strings.Join(must.Get(c.Tables(t.Context(), "db")), " "), "authentication integrity privacy wide")

	for _, c := range [][3]string{
		{"hive.metastore.sasl.enabled", "false", "hive.metastore.sasl.enabled=true"},
		{"security.kerberos.login.principal", "bob@EXAMPLE.COM", "refuses the login"},
		{"hive.metastore.kerberos.principal", "other/_HOST@EXAMPLE.COM", "other/localhost"},
	} {
		result := mounttest.Run(t, append([]string{"ls"}, mounttest.Flags(server.Options(warehouse, c[0], c[1]))...)...)
		contains(t, "with "+c[0]+"="+c[1], result.Stderr, c[2])
	}
}
