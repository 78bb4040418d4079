package tree

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/filesystem"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/local"
)

// treeOf opens a warehouse in which a table that was written by hand is db/t.
func treeOf(t *testing.T, tb *tabletest.Table) testTree {
	warehouse := t.TempDir()
	must.Succeed(t, os.CopyFS(filepath.Join(warehouse, "db.db", "t"), os.DirFS(tb.Dir)))
	return openTree(t, warehouse, Config{})
}

func treeOnStore(t *testing.T, warehouse string, store storage.Store) testTree {
	config := Config{Cache: must.Get(cache.New(cache.Config{Dir: t.TempDir(), DiskSize: 64 << 20, TTL: time.Hour}))}
	t.Cleanup(func() { must.Succeed(t, config.Cache.Close()) })
	config.Catalog = must.Get(filesystem.Open(t.Context(), map[string]string{"warehouse": warehouse}, config.Cache.Files(store)))
	tree := must.Get(Open(t.Context(), config))
	t.Cleanup(func() { must.Succeed(t, tree.Close(context.Background())) })
	return testTree{tree, t}
}

func TestSinceComposesWithTheOtherSteps(t *testing.T) {
	tb := tabletest.New(t, "p INT; n INT", "partition=p")
	dropped := tb.File("1,10")
	tb.Commit(dropped, tb.File("2,20"), tb.File("3,30"))
	tb.Commit(tb.File("3,31"))
	tb.Commit(tabletest.Removal(dropped), tb.File("4,40"))
	x := treeOf(t, tb)
	for path, want := range map[string]string{
		"since/snapshot/1/data.csv":                                    "rowkind,p,n\n-D,1,10\n+I,3,31\n+I,4,40\n",
		"since/snapshot/3/data.csv":                                    "rowkind,p,n\n",
		"since/time/30000101/data.csv":                                 "rowkind,p,n\n",
		"at/snapshot/1/since/time/19600101/select/n/data.csv":          "rowkind,n\n+I,10\n+I,20\n+I,30\n",
		"at/snapshot/2/since/snapshot/1/head.jsonl":                    `{"rowkind":"+I","p":3,"n":31}` + "\n",
		"since/snapshot/1/where/rowkind eq '-D' or n eq 40/data.csv":   "rowkind,p,n\n-D,1,10\n+I,4,40\n",
		"since/snapshot/1/where/p eq 3/select/n as N/as/pipe/data.csv": "rowkind|N\n+I|31\n",
		"since/snapshot/2/select/n,rowkind as op/data.csv":             "n,op\n10,-D\n40,+I\n",
		"since/snapshot/1/partitions/p=1/data.csv":                     "rowkind,p,n\n-D,1,10\n",
		"since/snapshot/1/partitions/p=2/data.csv":                     "rowkind,p,n\n",
		"since/snapshot/1/select/n/partitions/latest/data.csv":         "rowkind,n\n+I,40\n",
	} {
		if got := x.read("db/t/" + path); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
	for path, want := range map[string]string{
		"since/snapshot/1/partitions":              "p=1 p=3 p=4",
		"since/snapshot/1/where/p lt 4/partitions": "p=1 p=3",
		"at/snapshot/2/since/snapshot":             "0 1 2",
	} {
		if got := x.names("db/t/" + path); got != want {
			t.Errorf("%s lists %q, want %q", path, got, want)
		}
	}
	for _, c := range []struct {
		path  string
		errno syscall.Errno
		words string
	}{
		{"since/snapshot/4", syscall.EINVAL, "no snapshot 4 yet"},
		{"since/snapshot/x", syscall.EINVAL, "not a snapshot id"},
		{"since/snapshot/0-00000000", syscall.EIO, "has expired"},
		{"since/snapshot/4-00000000", syscall.EIO, "rolled back"},
		{"since/tag/none", syscall.ENOENT, "no tag none"},
		{"since/17", syscall.ENOENT, "since/ takes"},
		{"at/snapshot/1/since/snapshot/2", syscall.EINVAL, "later than"},
		{"since/snapshot/1/since", syscall.ENOENT, "nest in that order"},
		{"since/snapshot/1/stats.json", syscall.ENOENT, "as it is now"},
		{"since/snapshot/1/select/n as rowkind/data.csv", syscall.EINVAL, "two columns"},
		{"since/snapshot/1/partitions/p=5", syscall.ENOENT, "no partition"},
		{"changes/csv/0000000001-00000000.csv", syscall.EIO, "rolled back"},
	} {
		_, err := x.Walk(t.Context(), "db/t/"+c.path)
		wantRefusal(t, c.path, err, c.errno, c.words)
	}
}

func TestAListingOfChangesReadsOnlySnapshotsAndOnlyOnce(t *testing.T) {
	warehouse, store := sampleWarehouse(t), storetest.Counting(local.New())
	x := treeOnStore(t, warehouse, store)
	listed := len(strings.Fields(x.names("shop/orders/changes/csv")))
	opened := 0
	for _, call := range store.Calls() {
		if name := filepath.Base(call.Location); strings.HasPrefix(name, "snapshot-") {
			opened++
		} else if strings.HasPrefix(name, "manifest") || strings.HasPrefix(name, "data") {
			t.Errorf("a listing asked for %s", name)
		}
	}
	store.Reset()
	x.names("shop/orders/changes/jsonl")
	if listed < 2 || opened != listed || store.Total() != 0 {
		t.Errorf("%d files took %d requests for snapshots, and then %v", listed, opened, store.Calls())
	}
}

func TestARowThatLosesItsNameToANewOneChanges(t *testing.T) {
	warehouse := t.TempDir()
	table := must.Get(sample.Create(t.Context(), catalogtest.Local(t, warehouse), catalog.Identifier{Database: "db", Object: "t"}, rowedit.FileTableSchema(false)))
	must.Succeed(t, sample.AppendFiles(t.Context(), table, sample.File{Name: "a", Data: []byte("1")}, sample.File{Name: "b", Data: []byte("2")}))
	must.Succeed(t, sample.AppendFiles(t.Context(), table, sample.File{Name: "a", Data: []byte("3")}))
	x := openTree(t, warehouse, Config{})
	paths := strings.Fields(x.read("db/t/select/data/data.csv"))
	want := fmt.Sprintf("rowkind,data\n-U,blobs/a\n+U,%s\n+I,blobs/a\n", paths[1])
	if got := x.read("db/t/since/snapshot/1/select/data/data.csv"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestABlobThatIsWrittenAgainChangesOnlyWithItsBytes(t *testing.T) {
	warehouse := t.TempDir()
	table := must.Get(sample.Create(t.Context(), catalogtest.Local(t, warehouse), catalog.Identifier{Database: "db", Object: "t"}, rowedit.FileTableSchema(false)))
	must.Succeed(t, sample.AppendFiles(t.Context(), table, sample.File{Name: "a", Data: []byte("old")}, sample.File{Name: "b", Data: []byte("old")}))
	write := func(id int64, text string) rowedit.Update {
		return rowedit.Update{RowID: id, Blobs: map[string]*datafile.Blob{"data": {Source: datafile.Bytes([]byte(text))}}}
	}
	must.Succeed(t, sample.Change(t.Context(), table, rowedit.Changes{Updates: []rowedit.Update{write(0, "old"), write(1, "new")}}))
	if got, want := openTree(t, warehouse, Config{}).read("db/t/since/snapshot/1/select/data/data.csv"), "rowkind,data\n-U,blobs/b\n+U,blobs/b\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// PAIMONFS_ROWS sets the rows of the larger table.
func TestTheCostOfSinceDoesNotGrowWithTheTable(t *testing.T) {
	large := 500_000
	if text := os.Getenv("PAIMONFS_ROWS"); text != "" {
		large = must.Get(strconv.Atoi(text))
	}
	var costs [2]struct{ bytes, requests, stored int64 }
	for i, rows := range []int{large / 10, large} {
		warehouse, random := t.TempDir(), rand.New(rand.NewPCG(1, 1))
		table := must.Get(sample.Create(t.Context(), catalogtest.Local(t, warehouse), catalog.Identifier{Database: "db", Object: "t"}, sample.Schema("a BIGINT", "b BIGINT")))
		add := func(n int) {
			a, b := column.New(column.BigIntType, n), column.New(column.BigIntType, n)
			for range n {
				a.AppendInt(random.Int64())
				b.AppendInt(random.Int64())
			}
			must.Succeed(t, sample.Append(t.Context(), table, &column.Batch{Len: n, Columns: []*column.Vector{a, b}}))
		}
		commits := 1 + 9*i
		for range commits {
			add(rows / commits)
		}
		add(1000)

		var bytes, requests atomic.Int64
		store := storetest.Faulty(local.New())
		store.Set(func(_ context.Context, call storetest.Call, do func() error) error {
			if call.Op == storetest.Open {
				size := must.Get(os.Stat(strings.TrimPrefix(call.Location, "file://"))).Size() - call.Offset
				if call.Length >= 0 {
					size = min(size, call.Length)
				}
				bytes.Add(size)
			}
			if call.Op != storetest.Read {
				requests.Add(1)
			}
			return do()
		})
		got := treeOnStore(t, warehouse, store).read(fmt.Sprintf("db/t/since/snapshot/%d/data.csv", commits))
		if n := strings.Count(got, "\n+I,"); n != 1000 {
			t.Fatalf("got %d rows", n)
		}
		for _, file := range must.Get(filepath.Glob(warehouse + "/db.db/t/bucket-0/*")) {
			costs[i].stored += must.Get(os.Stat(file)).Size()
		}
		costs[i].bytes, costs[i].requests = bytes.Load(), requests.Load()
	}
	t.Logf("%+v", costs)
	if small, large := costs[0], costs[1]; large.bytes*100 > large.stored || large.bytes > small.bytes*5/4 || large.requests > small.requests {
		t.Errorf("got %+v for the small table, and %+v for ten times its rows", small, large)
	}
}
