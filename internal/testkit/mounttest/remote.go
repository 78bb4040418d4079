package mounttest

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
)

// Remote is a warehouse on a server of the test's own.
type Remote struct {
	*storetest.Server
	Files storage.Store

	t testing.TB
}

// On makes an empty warehouse at the server's Base.
func On(t testing.TB, server *storetest.Server) *Remote {
	r := &Remote{Server: server, Files: server.Store(t), t: t}
	must.Succeed(t, r.Files.Mkdir(t.Context(), r.Base))
	return r
}

// FakeS3 makes an empty warehouse on an in-process S3.
func FakeS3(t testing.TB) *Remote { return On(t, storetest.FakeS3(t)) }

// Mount mounts the warehouse.
func (r *Remote) Mount(flags ...string) *Mount {
	r.t.Helper()
	return Start(r.t, slices.Concat(Flags(r.Options), flags, []string{r.Base})...)
}

// Catalog opens the warehouse in this process.
func (r *Remote) Catalog() catalog.Catalog { return catalogtest.Open(r.t, r.Files, r.Base) }

// Upload copies a local warehouse here.
func (r *Remote) Upload(dir string) { storetest.Upload(r.t, r.Files, dir, r.Base) }

// CopySnapshot repeats a table's first snapshot under the ids up to last, which
// is a long history at the cost of one small file a snapshot.
func CopySnapshot(t testing.TB, store storage.Store, table string, last int64) {
	snapshot, err := spec.ParseSnapshot(storetest.Get(t, store, storage.Join(table, "snapshot/snapshot-1")))
	must.Succeed(t, err)
	for snapshot.ID++; snapshot.ID <= last; snapshot.ID++ {
		data, err := json.MarshalIndent(snapshot, "", "  ")
		must.Succeed(t, err)
		storetest.Put(t, store, storage.Join(table, fmt.Sprint("snapshot/snapshot-", snapshot.ID)), data)
	}
	storetest.Put(t, store, storage.Join(table, "snapshot/LATEST"), fmt.Append(nil, last))
}
