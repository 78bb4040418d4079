//go:build interop

package stores

import (
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	. "github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
)

// checkJava has Java Paimon write a table to HDFS. Our two protocols copy it,
// each reading what the other wrote, and Java reads the last copy.
func checkJava(t *testing.T, cluster *harness.Cluster) {
	schema, err := spec.ParseSchema([]byte(`{"version": 3, "id": 0, "highestFieldId": 1, "partitionKeys": ["part"], "options": {},
		"fields": [{"id": 0, "name": "part", "type": "STRING"}, {"id": 1, "name": "name", "type": "STRING"}]}`))
	must.Succeed(t, err)
	rows := []harness.Row{{"part": "a b+c:é%", "name": "one"}, {"part": "plain", "name": "two"}}
	harness.Do(t, harness.JavaPaimon, cluster.Catalog(),
		harness.Step{Op: harness.Create, Table: "db.t", Schema: schema},
		harness.Step{Op: harness.Append, Table: "db.t", Rows: rows})

	store := connect(t, cluster.Server)
	copyTree(t, store, "hdfs://lake/warehouse/db.db/t", "webhdfs://lake/warehouse/db.db/web")
	copyTree(t, store, "webhdfs://lake/warehouse/db.db/web", "hdfs://lake/warehouse/db.db/native")
	for table, got := range harness.Read(t, harness.JavaPaimon, cluster.Catalog(), "db.web", "db.native") {
		harness.Same(t, table, got, rows)
	}
}

func copyTree(t *testing.T, store storage.Store, from, to string) {
	children, err := store.List(t.Context(), from)
	must.Succeed(t, err)
	for _, child := range children {
		source, target := storage.Join(from, child.Name), storage.Join(to, child.Name)
		if child.IsDir {
			copyTree(t, store, source, target)
		} else {
			must.Succeed(t, store.Publish(t.Context(), target, Get(t, store, source)))
		}
	}
}
