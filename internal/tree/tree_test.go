package tree

import (
	"context"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog/filesystem"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/base/setting"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/storage/local"
)

// secret is in the options of each test's catalog.
const secret = "correct-horse-battery"

func sampleWarehouse(t *testing.T) string {
	warehouse := t.TempDir()
	must.Succeed(t, sample.Write(t.Context(), catalogtest.Local(t, warehouse)))
	return warehouse
}

// testTree is a tree whose methods fail the test.
type testTree struct {
	*Tree
	t *testing.T
}

// withCatalog completes a configuration with a local warehouse.
func withCatalog(t *testing.T, warehouse string, config Config) Config {
	config.Cache = must.Get(cache.New(cache.Config{Dir: t.TempDir(), DiskSize: 64 << 20}))
	t.Cleanup(func() { must.Succeed(t, config.Cache.Close()) })
	options := map[string]string{"warehouse": warehouse, "s3.secret-key": secret}
	config.Catalog = must.Get(filesystem.Open(t.Context(), options, config.Cache.Files(local.New())))
	return config
}

func openTree(t *testing.T, warehouse string, config Config) testTree {
	t.Helper()
	if config.Writable {
		config.StateDir = t.TempDir()
	}
	tree, err := Open(t.Context(), withCatalog(t, warehouse, config))
	must.Succeed(t, err)
	t.Cleanup(func() { must.Succeed(t, tree.Close(context.Background())) })
	return testTree{tree, t}
}

func (x testTree) node(path string) node.Node {
	x.t.Helper()
	found, err := x.Walk(x.t.Context(), path)
	must.Succeed(x.t, err)
	return found
}

func (x testTree) names(path string) string {
	x.t.Helper()
	listing, err := x.List(x.t.Context(), path)
	must.Succeed(x.t, err)
	names := make([]string, listing.Len())
	for i := range names {
		names[i] = listing.At(i).Name
	}
	return strings.Join(names, " ")
}

func (x testTree) read(path string) string {
	x.t.Helper()
	var out strings.Builder
	must.Succeed(x.t, x.Copy(x.t.Context(), &out, path))
	return out.String()
}

func wantRefusal(t *testing.T, what string, err error, errno syscall.Errno, words string) {
	t.Helper()
	if err == nil || Errno(err) != errno || !strings.Contains(err.Error(), words) {
		t.Errorf("%s: got %v, want %q with %q", what, err, errno.Error(), words)
	}
}

func TestWhatEachDirectoryLists(t *testing.T) {
	warehouse := sampleWarehouse(t)
	const table = "README schema.json options.json table.json schemas snapshots tags branches partitions"
	for _, c := range []struct {
		config     Config
		path, want string
	}{
		{Config{}, "", "media shop sys"},
		{Config{}, "sys", "catalog_options errors status.json"},
		{Config{}, ControlDir, "catalog_options errors status.json"},
		{Config{}, "shop", "customers orders"},
		{Config{}, "shop/orders", table},
		{Config{}, "shop/orders/snapshots", "1.json 2.json 3.json latest.json"},
		{Config{}, "shop/orders/tags", "v1.json"},
		{Config{}, "shop/orders/branches", ""},
		{Config{}, "shop/orders/partitions", "dt=2026-01-29 dt=2026-01-30 dt=2026-01-31"},
		{Config{}, "shop/orders/at/tag/v1/partitions", "dt=2026-01-29 dt=2026-01-30"},
		{Config{}, "shop/orders/README", "shop/orders/README"},
		{Config{}, "media/photos", table + " blobs"},
		{Config{}, "media/photos/blobs/fractals", "julia.png mandelbrot.png"},
		{Config{Root: "shop"}, "", "customers orders sys"},
		{Config{Root: "/shop/orders/"}, "", table + " sys"},
		{Config{ListData: []string{"csv"}}, "shop/orders", table + " data.csv"},
		{Config{RawLayout: true}, "shop/orders/schema", "schema-0"},
	} {
		if got := openTree(t, warehouse, c.config).names(c.path); got != c.want {
			t.Errorf("/%s under root %q lists %q, want %q", c.path, c.config.Root, got, c.want)
		}
	}
}

func TestWhichRowsAPathNames(t *testing.T) {
	x := openTree(t, sampleWarehouse(t), Config{})
	const day = sample.OrdersPerDay
	for path, want := range map[string]int{
		"data.jsonl":                            3 * day,
		"at/latest/data.jsonl":                  3 * day,
		"at/snapshot/1/data.jsonl":              day,
		"at/snapshot=1/data.jsonl":              day,
		"at/tag/v1/data.jsonl":                  2 * day,
		"partitions/dt=2026-01-30/data.jsonl":   day,
		"where/id le 7/data.jsonl":              7,
		"at/tag/v1/where/id gt 75/data.jsonl":   2*day - 75,
		"tags/../at/snapshot/2/./data.jsonl":    2 * day,
		"where/id gt 1000/select/id/data.jsonl": 0,
	} {
		if got := strings.Count(x.read("shop/orders/"+path), "\n"); got != want {
			t.Errorf("%s has %d rows, want %d", path, got, want)
		}
	}
	if got, want := x.read("shop/customers/where/id eq 2/select/city,id/data.csv"), "city,id\nBerlin,2\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if started := x.Status().Renders.Started; started != 0 {
		t.Errorf("streaming started %d renders", started)
	}
}

func TestOpenRefusesAContradictoryConfig(t *testing.T) {
	warehouse := sampleWarehouse(t)
	for words, config := range map[string]Config{
		"is not DB or DB/TABLE":   {Root: "a/b/c"},
		"does not exist":          {Root: "shop/nothing"},
		"always read-only":        {Writable: true, StateDir: t.TempDir(), RawLayout: true},
		"needs a state directory": {Writable: true},
		`list data as "doc"`:      {ListData: []string{"doc"}},
	} {
		if _, err := Open(t.Context(), withCatalog(t, warehouse, config)); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func TestRefusedChanges(t *testing.T) {
	warehouse, ctx := sampleWarehouse(t), t.Context()
	_, err := openTree(t, warehouse, Config{}).node("").(node.MutableDir).Mkdir(ctx, "new")
	wantRefusal(t, "mkdir in a read-only tree", err, syscall.EROFS, setting.Writable.String())

	x := openTree(t, warehouse, Config{Writable: true})
	root, shop := x.node("").(node.MutableDir), x.node("shop").(node.MutableDir)
	_, err = root.Mkdir(ctx, "shop")
	wantRefusal(t, "mkdir of a database that exists", err, syscall.EEXIST, "shop")
	wantRefusal(t, "rmdir of a database with tables", root.Rmdir(ctx, "shop"), syscall.ENOTEMPTY, "shop")
	wantRefusal(t, "rmdir of a table", shop.Rmdir(ctx, "orders"), syscall.EPERM, "paimonfs drop shop.orders")
	wantRefusal(t, "rename of a database", root.Rename(ctx, "shop", root, "store", false), syscall.EPERM, "cannot rename a database")
	if got := x.names("") + "; " + x.names("shop"); got != "media shop sys; customers orders" {
		t.Errorf("what is left is %q", got)
	}
}
