//go:build corpus

package filesystem_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/paimonfs/paimonfs/catalog/filesystem"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/storage/local"
)

// Reading every file and following the hint are two ways to the same answer.
func TestCorpusMetadata(t *testing.T) {
	tables := 0
	err := filepath.WalkDir(os.Getenv("PAIMONFS_CORPUS"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || entry.Name() != "schema" {
			return err
		}
		tables++
		dir := filepath.Dir(path)
		whole, table := must.Get(filesystem.ReadMetadata(t.Context(), local.New(), dir)), catalogtest.OpenTable(t, dir)
		snapshot := must.Get(table.LatestSnapshot(t.Context()))
		schema, _, err := table.LatestSchema(t.Context())
		if !reflect.DeepEqual(snapshot, whole.LatestSnapshot()) || !reflect.DeepEqual(schema, whole.Schema()) {
			t.Errorf("%s: got %+v and %+v", dir, snapshot, schema)
		}
		return err
	})
	if err != nil || tables == 0 {
		t.Errorf("read %d tables of $PAIMONFS_CORPUS: %v", tables, err)
	}
}
