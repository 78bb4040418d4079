package filesystem_test

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/filesystem"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/local"
)

const (
	farAway = "s3://far"
	// roundTrip passes on synctest's clock, on which nothing else takes time.
	roundTrip = time.Millisecond
)

// distant is the local disk under a remote name. Each request takes a roundTrip.
type distant struct{ storage.Store }

func travel(location string) string {
	time.Sleep(roundTrip)
	return strings.TrimPrefix(location, farAway)
}

func (d distant) List(ctx context.Context, dir string) ([]storage.Info, error) {
	return d.Store.List(ctx, travel(dir))
}

func (d distant) Stat(ctx context.Context, location string) (storage.Info, error) {
	return d.Store.Stat(ctx, travel(location))
}

func (d distant) Open(ctx context.Context, location string, offset, length int64) (io.ReadCloser, error) {
	return d.Store.Open(ctx, travel(location), offset, length)
}

func (d distant) Create(ctx context.Context, location string) (storage.Writer, error) {
	return d.Store.Create(ctx, travel(location))
}

func (d distant) Publish(ctx context.Context, location string, data []byte) error {
	return d.Store.Publish(ctx, travel(location), data)
}

func TestRequestsInTurn(t *testing.T) {
	warehouse, schema := t.TempDir(), sample.Schema("v INT")
	rows := must.Get(sample.Batch(schema.Fields, []string{"1"}))
	table := must.Get(sample.Create(t.Context(), catalogtest.Open(t, local.New(), warehouse), catalog.Identifier{Database: "d", Object: "t"}, schema))
	must.Succeed(t, sample.Append(t.Context(), table, rows))

	synctest.Test(t, func(t *testing.T) {
		ctx, files := t.Context(), catalogtest.Files(t, distant{local.New()}, cache.Config{})
		takes := func(what string, want time.Duration, do func()) {
			start := time.Now()
			do()
			if got := time.Since(start) / roundTrip; got != want {
				t.Errorf("%s takes %d requests in turn; want %d", what, got, want)
			}
		}
		takes("finding a table, its snapshot and its schema", 3, func() {
			table = must.Get(filesystem.OpenTable(ctx, farAway+warehouse+"/d.db/t", files))
			must.Get(table.LatestSnapshot(ctx))
			_, _, err := table.LatestSchema(ctx)
			must.Succeed(t, err)
		})
		takes("a commit, of which two read the manifests", 10, func() { must.Succeed(t, sample.Append(ctx, table, rows)) })
	})
}
