//go:build corpus && interop

package metastores

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// TestCorpusInMetastores has Java register the corpus's tables, and the corpus's own checker judge a mount of them.
func TestCorpusInMetastores(t *testing.T) {
	corpus := os.Getenv("PAIMONFS_CORPUS")
	if corpus == "" {
		t.Fatal("PAIMONFS_CORPUS is not set")
	}
	onEachServer(t, func(t *testing.T, _ *harness.Metastore, options map[string]string) {
		// Java and the metastore may write there.
		must.Succeed(t, os.CopyFS(options["warehouse"], os.DirFS(filepath.Join(corpus, "warehouse"))))
		var steps []harness.Step
		for _, dir := range must.Get(filepath.Glob(filepath.Join(options["warehouse"], "*.db", "*"))) {
			database := strings.TrimSuffix(filepath.Base(filepath.Dir(dir)), ".db")
			steps = append(steps, harness.Step{Op: harness.Register, Table: database + "." + filepath.Base(dir)})
		}
		harness.Do(t, harness.JavaPaimon, options, steps...)
		t.Log(mount(t, options).Shell("python3 -B '" + corpus + "/check.py' ."))
	})
}
