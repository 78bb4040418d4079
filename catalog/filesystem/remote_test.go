package filesystem_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/filesystem"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/storage"
)

func TestRemoteCatalogs(t *testing.T) {
	for name, start := range map[string]func(testing.TB) *storetest.Server{"s3": storetest.FakeS3, "webhdfs": storetest.FakeWebHDFS} {
		t.Run(name, func(t *testing.T) {
			server := start(t)
			store, warehouse := server.Store(t), storage.Join(server.Base, "wh")
			if err := store.Mkdir(t.Context(), warehouse); err != nil {
				t.Fatal(err)
			}
			catalogtest.Run(t, catalogtest.Open(t, store, warehouse))
			m := must.Get(filesystem.ReadMetadata(t.Context(), store, warehouse+"/suite_commits.db/t"))
			if len(m.Snapshots()) != 11 || m.LatestSnapshot().ID != 11 {
				t.Errorf("got %d snapshots", len(m.Snapshots()))
			}
		})
	}
}

func TestThousandSnapshotsOnS3(t *testing.T) {
	const snapshots = 1000
	server, ctx := storetest.FakeS3(t), t.Context()
	store, location := server.Store(t), storage.Join(server.Base, "d.db/t")
	var uploads errgroup.Group
	uploads.SetLimit(4)
	uploads.Go(func() error { return store.Publish(ctx, location+"/schema/schema-0", []byte(schemaJSON)) })
	for i := 1; i <= snapshots; i++ {
		uploads.Go(func() error {
			return store.Publish(ctx, fmt.Sprint(location, "/snapshot/snapshot-", i), []byte(snapshotJSON(i)))
		})
	}
	if err := uploads.Wait(); err != nil {
		t.Fatal(err)
	}
	var seconds atomic.Int64
	files := catalogtest.Files(t, store, cache.Config{Now: func() time.Time { return time.Unix(1e9+seconds.Load(), 0) }})
	browse := func(what string, read bool, maxRequests int) {
		before := server.Requests()
		table := must.Get(filesystem.OpenTable(ctx, location, files))
		for _, doc := range must.Get(table.Documents(ctx, catalog.SnapshotDocument)) {
			if doc = must.Get(table.Document(ctx, doc.Kind, doc.Name)); read {
				must.Get(table.Read(ctx, doc))
			}
		}
		if latest, got := must.Get(table.LatestSnapshot(ctx)).ID, server.Requests()-before; latest != snapshots || got > maxRequests {
			t.Errorf("%s: the latest is %d, after %d requests; want at most %d", what, latest, got, maxRequests)
		}
	}
	browse("a cold listing", false, 5)
	browse("the first reading", true, snapshots)
	browse("within the TTL", true, 0)
	seconds.Add(60)
	browse("after the TTL", true, 3)
}
