package storetest

import (
	"testing"

	"github.com/paimonfs/paimonfs/storage"
)

// The wrappers must not change what a store does, and neither may the router.
func TestWrappedStoresPassTheSuite(t *testing.T) {
	store := Counting(NewRouter(t, storage.RouterConfig{}).Store(nil))
	Run(t, store, "file:"+t.TempDir())

	store.Reset()
	location := t.TempDir() + "/file"
	Put(t, store, location, Bytes(100_000))
	Get(t, store, location)
	if store.Total() != 2 || store.Count(Create) != 1 || store.Count(Open) != 1 {
		t.Errorf("a write and a read were counted as %v", store.Calls())
	}
}
