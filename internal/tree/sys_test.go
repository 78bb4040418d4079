package tree

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/internal/tree/status"
)

func TestStatusHasTheTreesMembersAndTheCallers(t *testing.T) {
	extra := map[string]any{"pid": -1, "region": "a<b", "note": "key " + secret}
	x := openTree(t, t.TempDir(), Config{Status: func() map[string]any { return extra }})
	text := x.read("sys/status.json")
	var members map[string]any
	must.Succeed(t, json.Unmarshal([]byte(text), &members))
	if got, want := strings.Join(slices.Sorted(maps.Keys(members)), " "), "cache note pid process region renders started version writable writes"; got != want {
		t.Errorf("the members are %q, want %q", got, want)
	}
	if members["pid"] != float64(os.Getpid()) || members["note"] != "key ******" || !strings.Contains(text, `"region": "a<b"`) {
		t.Errorf("got %s", text)
	}
	if len(extra) != 3 || extra["pid"] != -1 {
		t.Errorf("the caller's map has become %v", extra)
	}
}

func TestOnlyAnOpenOfStatusChecksHealth(t *testing.T) {
	checks := 0
	x := openTree(t, t.TempDir(), Config{CheckHealth: func() { checks++ }})
	x.names("sys")
	if size := x.node("sys/status.json").Attr().Size; size == 0 || checks != 0 {
		t.Errorf("a stat gave the size %d, and made %d checks", size, checks)
	}
	if x.read("sys/status.json"); checks != 1 {
		t.Errorf("an open made %d checks", checks)
	}
}

func TestStatusFollowsAWrite(t *testing.T) {
	x, ctx := openTree(t, sampleWarehouse(t), Config{Writable: true}), t.Context()
	current := func() status.Status { return must.Get(status.Parse([]byte(x.read("sys/status.json")))) }
	_, writer, err := x.node("media/photos/blobs").(node.MutableDir).Create(ctx, "new.txt")
	must.Succeed(t, err)
	must.Succeed(t, writer.WriteAt(ctx, []byte("hello"), 0))
	changes, bytes := x.Pending()
	if s := current(); !s.Writable || s.Writes.PendingChanges != 1 || s.Writes.PendingBytes != 5 || changes != 1 || bytes != 5 {
		t.Errorf("with a file open, Pending gives %d and %d, and the status is %+v", changes, bytes, s.Writes)
	}
	must.Succeed(t, writer.Flush(ctx))
	must.Succeed(t, writer.Close())
	must.Succeed(t, x.Root().(node.Syncer).Sync(ctx))
	if w := current().Writes; w.PendingChanges != 0 || w.LastCommit == nil || w.LastCommit.Table != "media.photos" {
		t.Errorf("after a sync the status is %+v", w)
	}
}

func TestCatalogOptionsAreMasked(t *testing.T) {
	warehouse := t.TempDir()
	if got, want := openTree(t, warehouse, Config{}).read("sys/catalog_options"), "s3.secret-key=******\nwarehouse="+warehouse+"\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
