//go:build interop

package parquet

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

func TestSkippingEqualsNotSkippingInJavasFiles(t *testing.T) {
	fields := ct.EveryType()
	all := clustered(11, fields, 2500)
	path := save(t, writeFile(t, fields, all))
	forms := []string{"zstd-v1", "snappy-v2"}
	harness.Java(t, "ParquetCopy", append([]string{path, save(t, must.Get(json.Marshal(ct.Row(fields...))))}, forms...)...)
	for _, form := range forms {
		data := must.Get(os.ReadFile(path + "." + form))
		indexed, bare := checkSelections(t, data, fields, all, 300), checkSelections(t, withoutPageIndex(data), fields, all, 100)
		if indexed < 0.3 || bare == 0 {
			t.Errorf("%s: %.2f of the filters skip rows, and %.2f without the page index", form, indexed, bare)
		}
	}
}

func TestSkippingEqualsNotSkippingInPyarrowsAndDuckDBsFiles(t *testing.T) {
	fields := slices.DeleteFunc(ct.EveryType(), func(f spec.Field) bool {
		return slices.Contains([]string{"ts9", "ltz9", "time"}, f.Name)
	})
	all := clustered(12, fields, 2500)
	least := map[string]float64{".zstd": 0.4, ".index": 0.4, ".v2": 0.4, ".encodings": 0.4, ".old": 0.3, ".duckdb-v2": 0}
	for _, path := range strings.Fields(string(harness.Python(t, "parquet_copy.py", save(t, writeFile(t, fields, all))))) {
		if want, ok := least[filepath.Ext(path)]; ok {
			delete(least, filepath.Ext(path))
			if share := checkSelections(t, must.Get(os.ReadFile(path)), fields, all, 150); share < want {
				t.Errorf("%s: only %.2f of the filters skip rows", path, share)
			}
		}
	}
	if len(least) > 0 {
		t.Errorf("there are no copies for %v", least)
	}
}
