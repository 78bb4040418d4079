//go:build interop

package integration

import (
	"fmt"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

// Java goes through Hadoop's own connectors, so each side meets the other's directory markers and names.
func TestJavaSharesTablesOnEachCloud(t *testing.T) {
	t.Parallel()
	schema := must.Get(spec.ParseSchema([]byte(`{"version": 3, "id": 0, "highestFieldId": 1, "partitionKeys": ["firm"], "options": {},
		"fields": [{"id": 0, "name": "firm", "type": "STRING"}, {"id": 1, "name": "name", "type": "STRING"}]}`)))
	for name, start := range map[string]func(testing.TB) harness.Server{"gcs": harness.GCS, "azure": harness.Azurite} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t)
			rows := []harness.Row{{"firm": "Acme Inc.", "name": "one"}, {"firm": "a+b é", "name": "two"}}
			harness.Do(t, harness.JavaOnEmulators, server.Catalog(),
				harness.Step{Op: harness.Create, Table: "db.t", Schema: schema},
				harness.Step{Op: harness.Append, Table: "db.t", Rows: rows},
				harness.Step{Op: harness.Create, Table: "other.gone", Schema: schema})

			equal(t, "drop", runWith(t, server.Options, "drop --yes -w "+server.Base+" other.gone").Code, 0)
			m := onServer(t, server).Mount("--writable")
			equal(t, "Java's rows", m.Shell("sort db/t/data.csv"), "Acme Inc.,one\na+b é,two\nfirm,name\n")
			m.Shell(`printf 'firm,name\nAcme Inc.,three\nNew Ltd.,four\n' > db/t/insert/rows.csv`)
			m.Shell(fmt.Sprintf("mkdir -p %s; head -c %d /dev/urandom > $WORK/big; cp $WORK/big %[1]s; echo a > %[1]s/small", blobs, 20<<20))
			equal(t, "the database of a dropped table", m.List("other"), "")
			files := readTree(t, m.Path(blobs))
			m.Unmount()

			rows = append(rows, harness.Row{"firm": "Acme Inc.", "name": "three"}, harness.Row{"firm": "New Ltd.", "name": "four"}, harness.Row{"firm": "New Ltd.", "name": "five"})
			read := harness.Do(t, harness.JavaOnEmulators, server.Catalog(),
				harness.Step{Op: harness.Append, Table: "db.t", Rows: rows[len(rows)-1:]},
				harness.Step{Op: harness.Scan, Table: "db.t"})
			harness.Same(t, "db.t", read[1], rows)
			checkEngineReads(t, harness.JavaOnEmulators, server.Catalog(), map[string]map[string]string{"media.files": files})
		})
	}
}
