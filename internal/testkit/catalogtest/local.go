// Package catalogtest is the suite that every catalog passes, and opens catalogs for other packages' tests.
package catalogtest

import (
	"testing"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/filesystem"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/local"
)

// Files puts a store behind a new cache, which is closed with the test.
func Files(t testing.TB, store storage.Store, config cache.Config) *cache.Files {
	t.Helper()
	c, err := cache.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	return c.Files(store)
}

// Open opens the filesystem catalog in a warehouse, with a cache of its own and
// the default TTL. To see another writer's changes at once, call Table.Refresh.
func Open(t testing.TB, store storage.Store, warehouse string) catalog.Catalog {
	t.Helper()
	c, err := filesystem.Open(t.Context(), map[string]string{"warehouse": warehouse}, Files(t, store, cache.Config{}))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// Local is Open for a local directory.
func Local(t testing.TB, dir string) catalog.Catalog {
	t.Helper()
	return Open(t, local.New(), dir)
}

// OpenTable opens the table in a local directory, with a cache of its own.
func OpenTable(t testing.TB, dir string) catalog.Table {
	t.Helper()
	table, err := filesystem.OpenTable(t.Context(), dir, Files(t, local.New(), cache.Config{}))
	if err != nil {
		t.Fatal(err)
	}
	return table
}
