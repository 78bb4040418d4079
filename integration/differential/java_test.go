//go:build interop

package differential

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/integration/harness"
	"github.com/paimonfs/paimonfs/internal/access"
	"github.com/paimonfs/paimonfs/internal/catalogtest"
	"github.com/paimonfs/paimonfs/internal/scan"
	"github.com/paimonfs/paimonfs/spec"
)

// javaRead is a line of Differential.java's reads.jsonl.
type javaRead struct {
	Table, File, Tag, Failure string
	Snapshot                  int64
	RowIDs                    bool
}

func TestJavasRows(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if keep := os.Getenv("PAIMONFS_KEEP"); keep != "" {
		dir = must(filepath.Abs(filepath.Join(keep, "seed-"+seed)))(t)
	}
	index := filepath.Join(dir, "reads.jsonl")
	if _, err := os.Stat(index); err != nil {
		harness.Java(t, "Differential", dir, seed, cmp.Or(os.Getenv("PAIMONFS_TABLES"), ".*"))
	}
	reads := decodeLines[javaRead](t, must(os.ReadFile(index))(t))
	if len(reads) == 0 {
		t.Fatal("Java wrote no table")
	}
	warehouse := filepath.Join(dir, "warehouse")
	policy := &access.Policy{Roots: []string{warehouse}}
	for _, r := range reads {
		t.Run(cmp.Or(strings.TrimSuffix(r.File, ".jsonl"), r.Table), func(t *testing.T) {
			t.Parallel()
			if r.Failure != "" {
				t.Fatalf("Java itself cannot write or read this table, so its scenario needs a change: %s", r.Failure)
			}
			table := catalogtest.OpenTable(t, filepath.Join(warehouse, "db.db", r.Table))
			view := must(scan.Latest(t.Context(), table, policy))(t)
			switch {
			case r.Tag != "":
				tag := must(table.Document(t.Context(), catalog.TagDocument, r.Tag))(t)
				snapshot := must(spec.ParseSnapshot(must(table.Read(t.Context(), tag))(t)))(t)
				view = must(scan.At(t.Context(), table, snapshot, policy))(t)
			case r.Snapshot != 0:
				view = must(scan.At(t.Context(), table, must(table.Snapshot(t.Context(), r.Snapshot))(t), policy))(t)
			}
			checkView(t, view, r.RowIDs, decodeLines[row](t, must(os.ReadFile(filepath.Join(dir, "rows", r.File)))(t)))
		})
	}
}
