//go:build interop

package commit_test

import (
	"context"
	"testing"

	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/testkit/committest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/write/commit"
)

func TestEditThatOnlyRemoves(t *testing.T) {
	w := newWarehouse(t)
	m := committest.Create(t, w, "files", committest.Schema("name STRING", "label STRING", "data BLOB"))
	m.Commit(t, edit{Appends: []row{file("a"), file("b")}})
	m.Commit(t, edit{Deletes: []int64{0}})

	request := m.Request(t, edit{})
	request.Edit = func(ctx context.Context, view *plan.View) (*commit.Edit, error) {
		return &commit.Edit{Kind: commit.Overwrite, Removed: must.Get(view.Files(ctx)), RemovedIndexes: must.Get(view.IndexFiles(ctx))}, nil
	}
	must.Get(commit.Run(t.Context(), request))
	clear(m.Rows)
	w.expect(t, m)

	// Java builds on the empty table, and does not use its row ids again.
	harness.Do(t, harness.JavaPaimon, w.options, step(m, harness.Append, file("c")))
	m.Apply(edit{Appends: []row{file("c")}}, 2)
	w.expect(t, m)
	w.verify(t)
}
