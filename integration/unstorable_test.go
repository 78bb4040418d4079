package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/loadtest"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
)

func TestAPartitionThatTheStoreCannotNameHoldsUpNoOtherLoad(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		start        func(testing.TB) *storetest.Server // nil for the local disk
		levels       int
		value, cause string
	}{
		"local": {nil, 17, strings.Repeat("x", 250), "too long"},
		"s3":    {storetest.FakeS3, 5, strings.Repeat("x", 250), "too long"},
		"abfs":  {storetest.FakeDataLake, 1, "Acme Inc.", "ends in a dot"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			columns, keys := []string{"n INT"}, []string{}
			for i := range c.levels {
				columns, keys = append(columns, fmt.Sprint("p", i, " STRING")), append(keys, fmt.Sprint("p", i))
			}
			var m *mounttest.Mount
			var tables catalog.Catalog
			if warehouse := t.TempDir(); c.start == nil {
				tables, m = catalogtest.Local(t, warehouse), mounttest.Start(t, "--writable", "--ttl", "0", warehouse)
			} else {
				remote := mounttest.On(t, c.start(t))
				tables, m = remote.Catalog(), remote.Mount("--writable", "--ttl", "0")
			}
			must.Get(sample.Create(t.Context(), tables, catalog.Identifier{Database: "db", Object: "t"}, loadtest.Schema(columns, "partition="+strings.Join(keys, ","))))

			header, good := "n,"+strings.Join(keys, ",")+"\n", strings.Repeat(",a", c.levels)
			m.Write("db/t/insert/bad.csv", header+"1"+good+"\n2"+strings.Repeat(","+c.value, c.levels)+"\n")
			m.Write("db/t/insert/good.csv", header+"3"+good+"\n")
			contains(t, "the sync", failing(m, "paimonfs sync ."), "bad.csv", c.cause)
			m.Sync()
			equal(t, "the rows", rowsOf(m, "db/t"), "3"+good)
			contains(t, "the note", m.Read("db/t/rejected/bad.csv.error"), c.cause)
		})
	}
}

func TestAPartitionThatTheStoreCannotNameHoldsUpNoOtherBlob(t *testing.T) {
	t.Parallel()
	remote := mounttest.On(t, storetest.FakeDataLake(t))
	schema := loadtest.Schema([]string{"firm STRING", "name STRING", "data BLOB"}, "partition=firm", "row-tracking.enabled=true", "data-evolution.enabled=true")
	must.Get(sample.Create(t.Context(), remote.Catalog(), catalog.Identifier{Database: "db", Object: "t"}, schema))
	m := remote.Mount("--writable")
	m.Shell("cd db/t/blobs; mkdir firm=a firm=Inc. firm=z; echo 1 > firm=a/one; echo 2 > firm=Inc./two; echo 3 > firm=z/three")
	contains(t, "the sync", failing(m, "paimonfs sync ."), "firm=Inc./two", "ends in a dot", "lost+found")
	m.Sync()
	equal(t, "the rows", m.Shell("sort db/t/select/firm,name/as/noheader/data.csv"), "a,one\nz,three\n")
}
