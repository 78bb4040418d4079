//go:build corpus

package changes_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/rows/parts"
	"github.com/paimonfs/paimonfs/internal/rows/render"
	"github.com/paimonfs/paimonfs/internal/table/access"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

// tsvLines returns the rows of a set as text.
func tsvLines(t *testing.T, set *parts.Set) ([]string, error) {
	var out bytes.Buffer
	err := render.Write(t.Context(), &out, render.TSV, set.Rows(), 0)
	lines := slices.Collect(strings.Lines(out.String()))
	return lines[min(1, len(lines)):], err
}

// The checkers of the two sets of tables hold the rows at each end to Java's.
func TestCorpusChangesAddUp(t *testing.T) {
	pairs := 0
	for _, variable := range []string{"PAIMONFS_CORPUS", "PAIMONFS_ENGINES"} {
		warehouse := filepath.Join(os.Getenv(variable), "warehouse")
		dirs, _ := filepath.Glob(filepath.Join(warehouse, "*.db", "*", "snapshot"))
		if len(dirs) == 0 {
			t.Fatalf("%s holds no tables", variable)
		}
		for _, dir := range dirs {
			t.Run(strings.TrimPrefix(filepath.Dir(dir), warehouse+"/"), func(t *testing.T) {
				pairs += checkHistory(t, catalogtest.OpenTable(t, filepath.Dir(dir)), &access.Policy{Roots: []string{warehouse}})
			})
		}
	}
	if t.Log(pairs, "pairs"); pairs < 500 {
		t.Error("too few snapshots could be read")
	}
}

// checkHistory compares each two snapshots whose rows can be read.
func checkHistory(t *testing.T, table catalog.Table, policy *access.Policy) (pairs int) {
	rowsOf := func(view *plan.View) ([]string, error) {
		set, err := parts.Of(t.Context(), view, plan.Query{}, blobindex.Paths)
		if err != nil {
			return nil, err
		}
		return tsvLines(t, set)
	}
	earlier := []*spec.Snapshot{nil}
	for _, doc := range must.Get(table.Documents(t.Context(), catalog.SnapshotDocument)) {
		snapshot := must.Get(table.Snapshot(t.Context(), must.Get(strconv.ParseInt(doc.Name, 10, 64))))
		view, err := plan.At(t.Context(), table, snapshot, policy)
		var is []string
		if err == nil {
			err = view.CheckComparable(t.Context())
		}
		if err == nil {
			is, err = rowsOf(view)
		}
		if err != nil {
			t.Logf("snapshot %d: %v", snapshot.ID, err)
			continue
		}
		slices.Sort(is)
		for i, from := range earlier {
			was, err := rowsOf(view.Earlier(from))
			if err != nil {
				t.Logf("an earlier snapshot under the schema of %d: %v", snapshot.ID, err)
				continue
			}
			changed, err := tsvLines(t, between(t, from, view, plan.Query{}))
			must.Succeed(t, err)
			for i, line := range changed {
				changed[i] = strings.Replace(line, "\t", ",", 1)
			}
			if pairs++; !slices.Equal(apply(t, was, changed), is) {
				t.Errorf("the changes from the snapshot at %d to snapshot %d do not add up", i, snapshot.ID)
			}
		}
		earlier = append(earlier, snapshot)
	}
	return pairs
}
