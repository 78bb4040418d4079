//go:build interop

package parquet

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// checkReaders has each reader, in one process, compare the Parquet files of some directories of a mount with their data.jsonl.
func checkReaders(t *testing.T, dirs ...string) {
	check := func(t *testing.T, reader string) {
		got := string(harness.Python(t, harness.Path("integration", "parquet", "readers.py"), append([]string{reader}, dirs...)...))
		if want := fmt.Sprintln(len(dirs), "right"); got != want {
			t.Errorf("got\n%swant %s", got, want)
		}
	}
	for _, reader := range []string{"duckdb", "pyarrow", "polars", "pandas"} {
		t.Run(reader, func(t *testing.T) { check(t, reader) })
	}
	t.Run("java", func(t *testing.T) {
		var files []string
		for _, dir := range dirs {
			files = append(files, filepath.Join(dir, "data.parquet"))
			for _, part := range must.Get(os.ReadDir(filepath.Join(dir, "parts", "parquet"))) {
				files = append(files, filepath.Join(dir, "parts", "parquet", part.Name()))
			}
		}
		output := filepath.Join(t.TempDir(), "rows.json")
		must.Succeed(t, os.WriteFile(output, harness.Java(t, harness.Path("integration", "parquet", "ReadParquet.java"), files...), 0o600))
		check(t, output)
	})
}
