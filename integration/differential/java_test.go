//go:build interop

package differential

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/rows/render"
	"github.com/paimonfs/paimonfs/internal/table/access"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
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
		dir = must.Get(filepath.Abs(filepath.Join(keep, "seed-"+seed)))
	}
	index := filepath.Join(dir, "reads.jsonl")
	if _, err := os.Stat(index); err != nil {
		harness.Java(t, "Differential", dir, seed, cmp.Or(os.Getenv("PAIMONFS_TABLES"), ".*"))
	}
	reads := decodeLines[javaRead](t, must.Get(os.ReadFile(index)))
	total := len(reads)
	reads = slices.DeleteFunc(reads, func(r javaRead) bool {
		if r.Failure != "" {
			t.Logf("Java itself cannot write or read %s: %s", r.Table, r.Failure)
		}
		return r.Failure != ""
	})
	// Other seeds now and then meet a fault of Java's own.
	if failures := total - len(reads); total == 0 || failures > total/20 || failures > 0 && seed == defaultSeed {
		t.Errorf("Java failed on %d tables, and made %d reads", failures, len(reads))
	}
	warehouse := filepath.Join(dir, "warehouse")
	policy := &access.Policy{Roots: []string{warehouse}}
	for _, r := range reads {
		t.Run(strings.TrimSuffix(r.File, ".jsonl"), func(t *testing.T) {
			t.Parallel()
			table := catalogtest.OpenTable(t, filepath.Join(warehouse, "db.db", r.Table))
			view := must.Get(plan.Latest(t.Context(), table, policy))
			switch {
			case r.Tag != "":
				tag := must.Get(table.Document(t.Context(), catalog.TagDocument, r.Tag))
				snapshot := must.Get(spec.ParseSnapshot(must.Get(table.Read(t.Context(), tag))))
				view = must.Get(plan.At(t.Context(), table, snapshot, policy))
			case r.Snapshot != 0:
				view = must.Get(plan.At(t.Context(), table, must.Get(table.Snapshot(t.Context(), r.Snapshot)), policy))
			}
			if strings.HasPrefix(r.Table, "refusable_") && isRefused(t, view) {
				return
			}
			checkView(t, view, r.RowIDs, decodeLines[row](t, must.Get(os.ReadFile(filepath.Join(dir, "rows", r.File)))))
		})
	}
}

func isRefused(t *testing.T, view *plan.View) bool {
	rows, err := read.Rows(t.Context(), view, plan.Query{})
	if err == nil {
		err = render.Write(t.Context(), io.Discard, render.JSONL, rows, 0)
	}
	refused, ok := errors.AsType[*refusal.Error](err)
	t.Log("the read gave:", err)
	return ok && refused.Errno == syscall.ENOTSUP
}
