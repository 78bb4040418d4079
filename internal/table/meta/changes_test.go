package tablemeta_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	tablemeta "github.com/paimonfs/paimonfs/internal/table/meta"
	"github.com/paimonfs/paimonfs/internal/table/refs"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
)

// beforePublishing runs meanwhile just before the first publish of a name.
func (r *rig) beforePublishing(name string, meanwhile func()) {
	matches := func(c storetest.Call) bool { return c.Op == storetest.Publish && strings.HasSuffix(c.Location, name) }
	r.faults.Set(storetest.When(matches, storetest.Times(1, func(_ context.Context, _ storetest.Call, do func() error) error {
		meanwhile()
		return do()
	})))
}

func (r *rig) tagsAndBranches() string {
	r.Refresh()
	return fmt.Sprint(len(must.Get(r.Documents(r.t.Context(), catalog.TagDocument))), must.Get(r.Branches(r.t.Context())))
}

func TestAlterKeepsARivalsChangeAndAnOldVersionsDefaults(t *testing.T) {
	r := newRig(t)
	const keyed = `{"id":%d,"fields":[{"id":0,"name":"k","type":"INT NOT NULL"}%s],"primaryKeys":["k"]}`
	r.put("schema/schema-0", fmt.Sprintf(keyed, 0, ""))
	r.snapshots(1, 1, "u")
	r.beforePublishing("schema-1", func() { r.put("schema/schema-1", fmt.Sprintf(keyed, 1, `,{"id":7,"name":"rival","type":"INT"}`)) })
	must.Succeed(t, r.Alter(t.Context(), catalogtest.Change("ours INT", "")))
	s, _, err := r.LatestSchema(t.Context())
	must.Succeed(t, err)
	if got := fmt.Sprint(s.ID, s.Version, s.Options, s.Fields[1].Name, s.Fields[2].ID); got != "2 3 map[bucket:1 file.format:orc]rival8" {
		t.Error(got)
	}
}

func TestATagOfASnapshotThatGoesMeanwhileIsTakenBack(t *testing.T) {
	for name, meanwhile := range map[string]func(*rig){
		"expiry":   func(r *rig) { r.remove("snapshot/snapshot-1") },
		"rollback": func(r *rig) { r.snapshots(1, 1, "another") },
	} {
		r := newRig(t)
		r.snapshots(1, 2, "u")
		r.beforePublishing("tag-v1", func() { meanwhile(r) })
		if err := r.CreateTag(t.Context(), "v1", 1, 0); !errors.Is(err, catalog.ErrNotFound) || r.tagsAndBranches() != "0 []" {
			t.Errorf("%s: got %v and %s", name, err, r.tagsAndBranches())
		}
	}
}

func TestAnExpiredSnapshotIsTaggedFromItsOtherTag(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	r.snapshots(1, 2, "u")
	must.Succeed(t, r.CreateTag(ctx, "brief", 1, 1e9))
	r.remove("snapshot/snapshot-1")
	must.Succeed(t, r.CreateTag(ctx, "lasting", 1, 0))
	if tag := must.Get(tablemeta.ReadTag(ctx, r, "lasting")); tag.ID != 1 || tag.Expires {
		t.Errorf("%+v", tag)
	}
}

func TestTagsWithSideEffectsAreRefused(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	r.snapshots(1, 1, "u")
	for _, option := range []string{"tag.callbacks", "tag.create-success-file", "metastore.tag-to-partition", "metadata.iceberg.storage"} {
		r.put("schema/schema-1", fmt.Sprintf(`{"id":1,"fields":[{"id":0,"name":"a","type":"INT"}],"options":{%q:"true"}}`, option))
		if err := r.CreateTag(ctx, "v1", 1, 0); !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), option) || r.tagsAndBranches() != "0 []" {
			t.Errorf("%s: %v", option, err)
		}
	}
}

func TestABranchThatFailsLeavesNothing(t *testing.T) {
	for _, failing := range []string{"branch-b/.created", "branch-b/tag/", "branch-b/snapshot/", "branch-b/schema/"} {
		r, failure := newRig(t), errors.New("the disk is full")
		r.snapshots(1, 1, "u")
		r.faults.Set(storetest.When(func(c storetest.Call) bool {
			return c.Op == storetest.Publish && strings.Contains(c.Location, failing)
		}, storetest.Fail(failure)))
		if err := refs.CreateBranch(t.Context(), r.Table, "b", ""); !errors.Is(err, failure) || r.tagsAndBranches() != "0 []" {
			t.Errorf("%s: got %v and %s", failing, err, r.tagsAndBranches())
		}
		r.faults.Set(nil)
		must.Succeed(t, refs.CreateBranch(t.Context(), r.Table, "b", ""))
	}
}

func TestABranchsTagStaysWhileAnotherStartsThere(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	r.snapshots(1, 1, "u")
	must.Succeed(t, refs.CreateBranch(ctx, r.Table, "a", ""))
	must.Succeed(t, refs.CreateBranch(ctx, r.Table, "b", "branch-a-1"))
	must.Succeed(t, refs.DeleteBranch(ctx, r.Table, "a"))
	if got := r.tagsAndBranches(); got != "1 [b]" {
		t.Error(got)
	}
	must.Succeed(t, refs.CreateBranch(ctx, r.Table, "a", ""))
}
