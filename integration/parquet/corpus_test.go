//go:build corpus && interop

package parquet

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// TestCorpusAsParquet leaves out the tables whose rows are refused; the corpora's own checkers know which those must be.
func TestCorpusAsParquet(t *testing.T) {
	var dirs []string
	for _, variable := range []string{"PAIMONFS_CORPUS", "PAIMONFS_ENGINES"} {
		if os.Getenv(variable) == "" {
			t.Fatal(variable, "is not set")
		}
		m := mounttest.Start(t, filepath.Join(os.Getenv(variable), "warehouse"))
		m.Extend(15 * time.Minute)
		tables, read := must.Get(filepath.Glob(m.Path("*", "*"))), 0
		for _, dir := range tables {
			if _, err := os.ReadFile(filepath.Join(dir, "data.jsonl")); err == nil && !strings.HasPrefix(dir, m.Path("sys")+"/") {
				dirs, read = append(dirs, dir), read+1
			}
		}
		if t.Log(variable, "has", read, "tables with rows"); read < 60 {
			t.Fatalf("only %d of %v have rows", read, tables)
		}
	}
	checkReaders(t, dirs...)
}
