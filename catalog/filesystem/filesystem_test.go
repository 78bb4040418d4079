package filesystem_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/filesystem"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/local"
)

const schemaJSON = `{"version":3,"id":0,"fields":[{"id":0,"name":"a","type":"INT"}]}`

func snapshotJSON(id int) string {
	return fmt.Sprintf(`{"id":%d,"schemaId":0,"baseManifestList":"b","deltaManifestList":"d"}`, id)
}

// tree writes files into a new directory.
func tree(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func id(table string) catalog.Identifier { return catalog.Identifier{Database: "d", Object: table} }

func TestLocalCatalog(t *testing.T) {
	catalogtest.Run(t, catalogtest.Local(t, "file:"+t.TempDir()+"/"))
}

func TestOpenNamesWhatIsWrong(t *testing.T) {
	dir := tree(t, map[string]string{"file": ""})
	for warehouse, want := range map[string]string{"": "needs the option warehouse", dir + "/gone": "gone does not exist", dir + "/file": "it is a file"} {
		_, err := filesystem.Open(t.Context(), map[string]string{"warehouse": warehouse}, catalogtest.Files(t, local.New(), cache.Config{}))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", warehouse, err, want)
		}
	}
}

func TestBrokenTablesHideNoNeighbour(t *testing.T) {
	store := storetest.Faulty(local.New())
	store.Set(storetest.When(func(c storetest.Call) bool { return strings.Contains(c.Location, "/locked/") }, storetest.Fail(fs.ErrPermission)))
	c := catalogtest.Open(t, store, tree(t, map[string]string{
		"d.db/good/schema/schema-3": schemaJSON, "d.db/garbled/schema/schema-0": "{", "d.db/locked/schema/schema-0": schemaJSON,
		"d.db/bare/snapshot/snapshot-1": snapshotJSON(1), "d.db/odd/schema": "", "d.db/file": "", "d.db/a$b/schema/schema-0": schemaJSON,
		"d.db/temp/schema/.schema-0.tmp": schemaJSON, "sys.db/x": "", ".db/x": "", "plain/x": "", "file.db": "",
	}))
	ctx := t.Context()
	if got := fmt.Sprint(must.Get(c.Databases(ctx)), must.Get(c.Tables(ctx, "d"))); got != "[d] [garbled good locked]" {
		t.Errorf("got %s", got)
	}
	var bad *catalog.MetadataError
	if _, doc, err := must.Get(c.Table(ctx, id("garbled"))).LatestSchema(ctx); !errors.As(err, &bad) || doc.Name != "0" {
		t.Errorf("garbled: got %+v, %v", doc, err)
	}
	if _, _, err := must.Get(c.Table(ctx, id("locked"))).LatestSchema(ctx); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("locked: got %v", err)
	}
	if _, err := c.Tables(ctx, "file"); !errors.Is(err, catalog.ErrNotFound) {
		t.Errorf("a file as a database: got %v", err)
	}
}

func TestLeftoversAreNeitherAdoptedNorErased(t *testing.T) {
	dir := tree(t, map[string]string{"d.db/t/snapshot/snapshot-1": snapshotJSON(1)})
	c, ctx := catalogtest.Local(t, dir), t.Context()
	if err := c.CreateTable(ctx, id("t"), catalogtest.Schema("a"), true); !errors.Is(err, catalog.ErrInvalid) {
		t.Errorf("create: got %v", err)
	}
	if err := c.DropTable(ctx, id("t"), false); !errors.Is(err, catalog.ErrNotFound) {
		t.Errorf("drop the table: got %v", err)
	}
	if err := c.DropDatabase(ctx, "d", false); !errors.Is(err, catalog.ErrNotEmpty) {
		t.Errorf("drop the database: got %v", err)
	}
	must.Get(os.Stat(dir + "/d.db/t/snapshot/snapshot-1"))
}

func TestInterruptedDropCanBeRepeated(t *testing.T) {
	dir := tree(t, map[string]string{"d.db/t/schema/schema-0": schemaJSON, "d.db/t/snapshot/snapshot-1": snapshotJSON(1), "d.db/t/bucket-0/x": ""})
	store := storetest.Faulty(local.New())
	store.Set(storetest.On(storetest.Remove, storetest.Times(1, storetest.Fail(storage.ErrUnavailable))))
	c, ctx := catalogtest.Open(t, store, dir), t.Context()
	if err := c.DropTable(ctx, id("t"), true); !errors.Is(err, storage.ErrUnavailable) {
		t.Fatalf("got %v", err)
	}
	if must.Get(must.Get(c.Table(ctx, id("t"))).LatestSnapshot(ctx)) == nil {
		t.Error("the table reads as empty")
	}
	if err := c.DropTable(ctx, id("t"), false); err != nil || len(must.Get(os.ReadDir(dir+"/d.db"))) != 0 {
		t.Errorf("the table is still there: %v", err)
	}
}

func TestOutageIsNotAbsence(t *testing.T) {
	store := storetest.Faulty(local.New())
	dir, files, ctx := tree(t, map[string]string{"d.db/t/schema/schema-0": schemaJSON}), catalogtest.Files(t, store, cache.Config{}), t.Context()
	c := must.Get(filesystem.Open(ctx, map[string]string{"warehouse": dir}, files))
	files.Invalidate(dir)
	store.Set(storetest.Fail(storage.ErrUnavailable))
	_, databaseErr := c.Database(ctx, "d")
	_, tablesErr := c.Tables(ctx, "d")
	_, tableErr := c.Table(ctx, id("t"))
	for i, err := range []error{databaseErr, tablesErr, tableErr, c.DropTable(ctx, id("t"), true)} {
		if !errors.Is(err, storage.ErrUnavailable) || errors.Is(err, catalog.ErrNotFound) {
			t.Errorf("call %d: got %v", i, err)
		}
	}
	store.Set(nil)
	must.Get(c.Table(ctx, id("t")))
}

func TestLargeDatabase(t *testing.T) {
	const tables, together = 300, 16
	files := map[string]string{}
	for i := range tables {
		files[fmt.Sprintf("d.db/t%d/schema/schema-0", i)] = schemaJSON
	}
	dir := tree(t, files)
	// No search for a schema ends until several are under way.
	var searches atomic.Int32
	crowd := make(chan struct{})
	gather := sync.OnceFunc(func() { close(crowd) })
	faulty := storetest.Faulty(local.New())
	faulty.Set(func(ctx context.Context, call storetest.Call, do func() error) error {
		if !strings.HasSuffix(call.Location, "/schema") {
			return do()
		}
		if searches.Add(1) >= together {
			gather()
		}
		return storetest.Stall(crowd)(ctx, call, do)
	})
	var seconds atomic.Int64
	store := storetest.Counting(faulty)
	config := cache.Config{Now: func() time.Time { return time.Unix(1e9+seconds.Load(), 0) }}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	c := must.Get(filesystem.Open(ctx, map[string]string{"warehouse": dir}, catalogtest.Files(t, store, config)))
	browse := func(want, maxRequests int) {
		t.Helper()
		store.Reset()
		names := must.Get(c.Tables(ctx, "d"))
		for _, name := range names {
			must.Get(c.Table(ctx, id(name)))
		}
		if len(names) != want || store.Total() > maxRequests {
			t.Errorf("got %d tables in %d requests, want %d in at most %d", len(names), store.Total(), want, maxRequests)
		}
	}
	browse(tables, tables+1)
	browse(tables, 0)
	if err := os.RemoveAll(dir + "/d.db/t7"); err != nil {
		t.Fatal(err)
	}
	seconds.Add(60)
	if _, err := c.Table(ctx, id("t7")); !errors.Is(err, catalog.ErrNotFound) {
		t.Errorf("a dropped table: got %v", err)
	}
	browse(tables-1, 1)
}

func TestCatalogOptionsShapeTables(t *testing.T) {
	ctx := t.Context()
	options := map[string]string{"warehouse": tree(t, map[string]string{"d.db/.keep": ""}), "lock.type": "jdbc", "table-default.a": "1", "table-default.b": "1"}
	c := must.Get(filesystem.Open(ctx, options, catalogtest.Files(t, local.New(), cache.Config{})))
	given := catalogtest.Schema("x")
	given.Options = map[string]string{"b": "2"}
	if err := c.CreateTable(ctx, id("t"), given, false); err != nil {
		t.Fatal(err)
	}
	table := must.Get(c.Table(ctx, id("t")))
	if got := fmt.Sprint(must.Get(table.Schema(ctx, 0)).Options); got != "map[a:1 b:2]" {
		t.Errorf("got the options %s", got)
	}
	if err := table.Publish(ctx, catalogtest.Next(nil)); !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "lock.type") {
		t.Errorf("a commit without the lock: got %v", err)
	}
}

func TestOpenTable(t *testing.T) {
	dir := tree(t, map[string]string{
		"shop.db/t/schema/schema-0": schemaJSON, "loose/schema/schema-0": schemaJSON,
		"shop.db/t/branch/branch-b/schema/schema-0": schemaJSON, "shop.db/t/branch/branch-b/snapshot/snapshot-4": snapshotJSON(4),
	})
	if got := fmt.Sprint(catalogtest.OpenTable(t, dir+"/shop.db/t/").Info().ID, catalogtest.OpenTable(t, dir+"/loose").Info().ID); got != "shop.t default.loose" {
		t.Errorf("got %s", got)
	}
	var bad *catalog.MetadataError
	if _, err := filesystem.OpenTable(t.Context(), dir, catalogtest.Files(t, local.New(), cache.Config{})); !errors.As(err, &bad) {
		t.Errorf("a directory that is no table: got %v", err)
	}
	branch := must.Get(catalogtest.Local(t, dir).Table(t.Context(), catalog.Identifier{Database: "shop", Object: "t$branch_b"}))
	if info := branch.Info(); info.Branch != "b" || info.ID.Object != "t" || must.Get(branch.LatestSnapshot(t.Context())).ID != 4 {
		t.Errorf("got %+v", info)
	}
}

func TestReadMetadata(t *testing.T) {
	store := storetest.Counting(local.New())
	m := must.Get(filesystem.ReadMetadata(t.Context(), store, tree(t, map[string]string{
		"schema/schema-9": "not read", "schema/schema-10": strings.Replace(schemaJSON, `"id":0`, `"id":10`, 1), "schema/schema-x": "",
		"snapshot/snapshot-1": snapshotJSON(30), "snapshot/snapshot-2": snapshotJSON(2), "snapshot/snapshot-10": snapshotJSON(10),
		"snapshot/LATEST": "2", "snapshot/.snapshot-11.tmp": "", "snapshot/snapshot-12.tmp": "", "manifest/b": "",
	})))
	var ids []int64
	for _, snapshot := range m.Snapshots() {
		ids = append(ids, snapshot.ID)
	}
	if got := fmt.Sprint(m.Schema().ID, m.Options() != nil, ids, m.LatestSnapshot().ID); got != "10 true [2 10 30] 30" {
		t.Errorf("got %s", got)
	}
	if store.Count(storetest.List) != 2 || store.Count(storetest.Open) != 4 || store.Total() != 6 {
		t.Errorf("got the requests %v", store.Calls())
	}
	empty := must.Get(filesystem.ReadMetadata(t.Context(), store, tree(t, map[string]string{"schema/schema-0": schemaJSON})))
	if empty.LatestSnapshot() != nil || len(empty.Snapshots()) != 0 {
		t.Errorf("an empty table has %v", empty.Snapshots())
	}
}

func TestReadMetadataErrors(t *testing.T) {
	var bad *catalog.MetadataError
	for _, files := range []map[string]string{
		{}, {"schema/other": ""}, {"schema/schema-0": "{"}, {"schema/schema-0": schemaJSON, "snapshot/snapshot-1": "", "snapshot/snapshot-2": snapshotJSON(2)},
	} {
		if _, err := filesystem.ReadMetadata(t.Context(), local.New(), tree(t, files)); !errors.As(err, &bad) {
			t.Errorf("%v: got %v", files, err)
		}
	}
	for _, op := range []storetest.Op{storetest.List, storetest.Open, storetest.Read} {
		store := storetest.Faulty(local.New())
		store.Set(storetest.On(op, storetest.Fail(storage.ErrUnavailable)))
		if _, err := filesystem.ReadMetadata(t.Context(), store, "testdata/orders"); !errors.Is(err, storage.ErrUnavailable) || errors.As(err, &bad) {
			t.Errorf("a failing %s: got %v", op, err)
		}
	}
}
