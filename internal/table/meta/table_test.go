package tablemeta_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	tablemeta "github.com/paimonfs/paimonfs/internal/table/meta"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/local"
)

const ttl = 5 // seconds

// rig is a table whose files the test changes behind its back, on a stopped clock.
type rig struct {
	*tablemeta.Table
	t       *testing.T
	dir     string
	faults  *storetest.FaultyStore
	count   *storetest.CountingStore
	seconds atomic.Int64
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, dir: t.TempDir(), faults: storetest.Faulty(local.New())}
	r.count = storetest.Counting(r.faults)
	config := cache.Config{TTL: ttl * time.Second, Now: func() time.Time { return time.Unix(1e9+r.seconds.Load(), 0) }}
	r.Table = tablemeta.New(tablemeta.StorageInfo(catalog.Identifier{}, r.dir, nil), catalogtest.Files(t, r.count, config))
	r.schema(0, "a")
	return r
}

func (r *rig) put(name, content string) {
	path := filepath.Join(r.dir, name)
	must.OK(os.MkdirAll(filepath.Dir(path), 0o755))
	must.OK(os.WriteFile(path+".new", []byte(content), 0o644))
	must.OK(os.Rename(path+".new", path))
}

func (r *rig) remove(name string) { must.OK(os.RemoveAll(filepath.Join(r.dir, name))) }

func (r *rig) schema(id int, column string) {
	r.put(fmt.Sprint("schema/schema-", id), fmt.Sprintf(`{"id":%d,"fields":[{"id":0,"name":%q,"type":"INT"}]}`, id, column))
}

func (r *rig) snapshots(from, to int, user string) {
	for id := from; id <= to; id++ {
		r.put(fmt.Sprint("snapshot/snapshot-", id),
			fmt.Sprintf(`{"id":%d,"schemaId":0,"baseManifestList":"b","deltaManifestList":%[2]q,"commitUser":%[2]q}`, id, user))
	}
}

func (r *rig) latest() *spec.Snapshot { return must.Get(r.LatestSnapshot(r.t.Context())) }

func TestHintsNeverMislead(t *testing.T) {
	for _, first := range []int{7, 5007} {
		last := first + 4
		for _, hint := range []any{last, first, first - 3, last + 1, "", "x", -1, "9223372036854775807", strings.Repeat("9", 999)} {
			r := newRig(t) // one that has seen a short listing no longer reads the hint
			r.snapshots(first, last, "u")
			r.put("snapshot/.snapshot-99999.tmp", "")
			r.put("snapshot/snapshot-99999.tmp", "")
			r.put("snapshot/snapshot-99998/x", "")
			r.put("snapshot/LATEST", fmt.Sprint(hint))
			if got := r.latest().ID; got != int64(last) {
				t.Errorf("with the hint %v: got %d, want %d", hint, got, last)
			}
		}
	}
}

func TestLongHistoryIsNotListed(t *testing.T) {
	r := newRig(t)
	r.snapshots(9999, 10000, "u")
	r.put("snapshot/LATEST", "10000\n")
	for range 2 {
		must.Get(r.Document(t.Context(), catalog.SnapshotDocument, "9999"))
		if r.latest().ID != 10000 || r.count.Count(storetest.List) != 0 || r.count.Total() > 5 {
			t.Errorf("got the requests %v", r.count.Calls())
		}
	}
}

func TestHintIsSkippedOnlyWhileTheHistoryIsShort(t *testing.T) {
	r := newRig(t)
	requests := func(last int) string {
		r.put("snapshot/LATEST", fmt.Sprint(last))
		r.Refresh()
		r.count.Reset()
		if got := r.latest().ID; got != int64(last) {
			t.Fatalf("the latest is %d, want %d", got, last)
		}
		return fmt.Sprint(r.count.Count(storetest.List), " lists, ", r.count.Count(storetest.Open), " reads")
	}
	r.snapshots(1, 3, "u")
	requests(3)
	if got := requests(3); got != "1 lists, 0 reads" {
		t.Errorf("a short history took %s", got)
	}
	r.snapshots(4, 1001, "u")
	requests(1001)
	if got := requests(1001); got != "0 lists, 1 reads" {
		t.Errorf("a long history took %s", got)
	}
}

func TestRevalidationOnlyLists(t *testing.T) {
	r := newRig(t)
	r.snapshots(1, 100, "u")
	readAll := func() int {
		r.count.Reset()
		for i, doc := range must.Get(r.Documents(t.Context(), catalog.SnapshotDocument)) {
			must.Get(r.Read(t.Context(), must.Get(r.Document(t.Context(), doc.Kind, doc.Name))))
			if doc.Name != fmt.Sprint(i+1) {
				t.Fatalf("document %d is %s", i, doc.Name)
			}
		}
		r.latest()
		return r.count.Total()
	}
	cold, warm := readAll(), readAll()
	r.seconds.Add(ttl)
	if got := fmt.Sprint(cold, warm, readAll()); got != "101 0 1" {
		t.Errorf("requests when cold, warm and expired: %s", got)
	}
}

func TestReusedIDsNeverGiveOldBytes(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	r.snapshots(1, 3, "old")
	unread := must.Get(r.Document(ctx, catalog.SnapshotDocument, "1"))
	must.Get(r.Snapshot(ctx, 2))
	r.latest()
	r.remove("snapshot/snapshot-3")
	r.snapshots(1, 2, "new")
	if data, err := r.Read(ctx, unread); !errors.Is(err, cache.ErrChanged) {
		t.Errorf("a replaced document of the same size gave %s, %v", data, err)
	}
	r.seconds.Add(ttl)
	if got := r.latest(); got.ID != 2 || got.CommitUser != "new" || must.Get(r.Snapshot(ctx, 2)).CommitUser != "new" {
		t.Errorf("after a rollback: got %+v", got)
	}
}

func TestSnapshotThatGoesAfterTheListing(t *testing.T) {
	r := newRig(t)
	r.snapshots(1, 3, "u")
	must.Get(r.Documents(t.Context(), catalog.SnapshotDocument))
	r.remove("snapshot/snapshot-3")
	if got := r.latest().ID; got != 2 {
		t.Errorf("got %d", got)
	}
}

func TestSchemasAreNoOlderThanTheSnapshot(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	must.Get(r.Schema(ctx, 0))
	r.schema(1, "added")
	must.Get(r.Schema(ctx, 1))

	identity := must.Get(r.Identity(ctx))
	r.remove("schema")
	r.schema(0, "b")
	r.snapshots(1, 1, "u")
	r.latest()
	if schema, _, err := r.LatestSchema(ctx); err != nil || schema.Fields[0].Name != "b" || must.Get(r.Identity(ctx)) == identity {
		t.Errorf("of a table made again: got %+v, %v", schema, err)
	}

	r.seconds.Add(ttl)
	must.Get(r.Schema(ctx, 0))
	r.remove("")
	r.latest()
	if _, _, err := r.LatestSchema(ctx); !errors.Is(err, catalog.ErrNotFound) {
		t.Errorf("a dropped table passes for an empty one: %v", err)
	}
}

func TestBrokenLatestIsNotSkipped(t *testing.T) {
	r := newRig(t)
	r.snapshots(1, 1, "u")
	r.put("snapshot/snapshot-2", "")
	var bad *catalog.MetadataError
	if got, err := r.LatestSnapshot(t.Context()); !errors.As(err, &bad) || !strings.HasSuffix(bad.Location, "snapshot-2") {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestTagsAndBranches(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{
		"tag/tag-v1.tmp", "tag/tag-10", "tag/tag-9", "tag/tag-success-file/x", "tag/tag-v2.0f8fad5b-d9cb-469f-a165-70867728950e.tmp",
		"branch/branch-b/tag/tag-own", "branch/branch-file", "branch/other/x",
	} {
		r.put(name, "{}")
	}
	var names []string
	for _, table := range []catalog.Table{r, must.Get(r.Branch(t.Context(), "b"))} {
		for _, doc := range must.Get(table.Documents(t.Context(), catalog.TagDocument)) {
			names = append(names, doc.Name)
		}
		names = append(names, must.Get(table.Branches(t.Context()))...)
	}
	if got := fmt.Sprint(names); got != "[10 9 v1.tmp b own b]" {
		t.Errorf("got %s", got)
	}
}

func TestQueryAuthIsDenied(t *testing.T) {
	r := newRig(t)
	r.put("schema/schema-1", `{"id":1,"fields":[],"options":{"query-auth.enabled":"true"}}`)
	if err := r.Authorize(t.Context()); !errors.Is(err, catalog.ErrDenied) {
		t.Errorf("got %v", err)
	}
}

func TestPublishChecksTheStorageItself(t *testing.T) {
	for name, change := range map[string]func(r *rig){
		"the id has expired":       func(r *rig) { r.remove("snapshot"); r.snapshots(5, 6, "u") },
		"the base was rolled back": func(r *rig) { r.remove("snapshot/snapshot-2") },
		"the base was replaced":    func(r *rig) { r.snapshots(2, 2, "other") },
	} {
		r := newRig(t)
		r.snapshots(1, 2, "u")
		commit := catalogtest.Next(r.latest())
		change(r)
		if err := r.Publish(t.Context(), commit); !errors.Is(err, catalog.ErrConflict) || r.count.Count(storetest.Publish) != 0 {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestPublishOutcomes(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	first := catalogtest.Next(nil)
	must.Succeed(t, r.Publish(ctx, first))
	if hint := string(must.Get(os.ReadFile(r.dir + "/snapshot/LATEST"))); hint != "1" {
		t.Errorf("the hint is %q", hint)
	}

	second := catalogtest.Next(first.Snapshot)
	r.faults.Set(storetest.On(storetest.Publish, storetest.LoseReply(storage.ErrUnavailable)))
	if err := r.Publish(ctx, second); !errors.Is(err, storage.ErrUnavailable) || r.latest().ID != 2 {
		t.Errorf("a lost reply: got %v", err)
	}
	third := catalogtest.Next(second.Snapshot)
	r.faults.Set(storetest.On(storetest.Create, storetest.Fail(storage.ErrUnavailable)))
	if err := errors.Join(r.Publish(ctx, third), r.Publish(ctx, second)); err != nil {
		t.Errorf("a hint that fails, or a repeated commit: got %v", err)
	}

	r.faults.Set(storetest.On(storetest.Publish, func(_ context.Context, _ storetest.Call, do func() error) error {
		r.snapshots(4, 4, "quicker")
		return do()
	}))
	if err := r.Publish(ctx, catalogtest.Next(third.Snapshot)); !errors.Is(err, catalog.ErrConflict) || r.latest().CommitUser != "quicker" {
		t.Errorf("a race: got %v", err)
	}
}
