package commit_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog/rest"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/committest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/resttest"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/local"
)

func TestRemoteStores(t *testing.T) {
	for name, start := range map[string]func(testing.TB) *storetest.Server{"s3": storetest.FakeS3, "webhdfs": storetest.FakeWebHDFS} {
		t.Run(name, func(t *testing.T) {
			server := start(t)
			store := server.Store(t)
			must.Succeed(t, store.Mkdir(t.Context(), server.Base))
			schema := committest.FileSchema()
			schema.PartitionKeys = []string{"part"}
			m, random := committest.Create(t, catalogtest.Open(t, store, server.Base), "t", schema), rand.New(rand.NewPCG(1, 2))
			for range 4 {
				m.Commit(t, m.RandomEdit(random))
			}
			m.Commit(t, edit{Appends: []row{{"part": "a/b: 100%", "data": []byte("escaped")}}})
			m.Check(t)
		})
	}
}

func TestRESTCatalog(t *testing.T) {
	server := resttest.New(t, resttest.Config{})
	c, err := rest.Open(t.Context(), rest.Config{
		Options: server.Options(),
		Cache:   catalogtest.Files(t, local.New(), cache.Config{}).Cache(),
		Stores:  func(map[string]string) storage.Store { return local.New() },
	})
	must.Succeed(t, err)
	schema := committest.FileSchema("metastore.partitioned-table=true")
	schema.PartitionKeys = []string{"part"}
	m := committest.Create(t, c, "t", schema)

	faults := []func(){
		func() {},
		func() { server.DropReplies(resttest.Commit, 1) },
		func() { server.FailAfterwards(resttest.Commit, resttest.Always, http.StatusGatewayTimeout) },
		func() { server.Fail(resttest.Commit, 1, http.StatusInternalServerError) },
	}
	for i, fault := range faults {
		fault()
		if receipt := m.Commit(t, edit{Appends: []row{{"part": "p", "data": []byte{byte(i)}}}}); receipt.SnapshotID != int64(i+1) {
			t.Errorf("commit %d went to snapshot %d", i+1, receipt.SnapshotID)
		}
		server.Heal()
	}
	m.Check(t)
	partitions, err := m.Table.Partitions(t.Context(), nil, nil)
	if err != nil || len(partitions) != 1 || partitions[0].FileCount != int64(2*len(faults)) {
		t.Errorf("the server has the partitions %+v, %v", partitions, err)
	}
}

// BenchmarkCommit times one-file commits to a table that has had that many before.
func BenchmarkCommit(b *testing.B) {
	m := committest.Create(b, catalogtest.Local(b, b.TempDir()), "t", rowedit.FileTableSchema(false))
	one := edit{Appends: []row{{"key": "name", "data": []byte("value")}}}
	for _, history := range []int{10, 1000} {
		for len(m.Rows) < history {
			m.Commit(b, one)
		}
		b.Run(fmt.Sprint("after=", history), func(b *testing.B) {
			for b.Loop() {
				m.Commit(b, one)
			}
		})
	}
}
