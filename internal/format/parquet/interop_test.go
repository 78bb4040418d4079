//go:build interop

package parquet

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/spec"
)

func save(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func checkCopy(t *testing.T, path string, fields []spec.Field, want []string) {
	t.Run(filepath.Ext(path), func(t *testing.T) {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		ct.SameLines(t, readLines(t, data, fields), want)
	})
}

// respelled gives JSON lines one spelling of floats, escapes and the order of keys.
// Integers keep their digits.
func respelled(t *testing.T, lines []string, fields []spec.Field) []string {
	out := make([]string, len(lines))
	for i, line := range lines {
		var cells []json.RawMessage
		if err := json.Unmarshal([]byte(line), &cells); err != nil {
			t.Fatal(err)
		}
		for c, cell := range cells {
			var value any
			if err := json.Unmarshal(cell, &value); err != nil {
				t.Fatal(err)
			}
			if number, ok := value.(float64); ok && fields[c].Type.Kind == spec.Float {
				value = float32(number) // Java's spelling is not always the shortest
			}
			if fields[c].Type.Kind != spec.BigInt {
				cell, _ = json.Marshal(value)
			}
			out[i] += string(cell) + " "
		}
	}
	return out
}

func TestJavaReadsOurFileAndWeReadItsCopies(t *testing.T) {
	fields := ct.EveryType()
	batch := ct.Random(7, fields, 2500)
	path := save(t, writeFile(t, fields, batch))
	rowType, err := json.Marshal(ct.Row(fields...))
	if err != nil {
		t.Fatal(err)
	}
	forms := []string{"zstd-v1", "zstd-v2", "snappy-v1", "gzip-v2", "lz4-v1", "lz4-v2", "lz4_raw-v1", "uncompressed-v1"}
	printed := harness.Java(t, "ParquetCopy", append([]string{path, save(t, rowType)}, forms...)...)

	for _, form := range forms {
		checkCopy(t, path+"."+form, fields, ct.Lines(batch))
	}
	for c, f := range fields {
		if f.Type.Kind == spec.Multiset || f.Type.Kind == spec.Vector {
			batch.Columns[c] = column.Nulls(f.Type, batch.Len)
		}
	}
	got := strings.Split(strings.TrimSpace(string(printed)), "\n")
	ct.SameLines(t, respelled(t, got, fields), respelled(t, ct.Lines(batch), fields))
}

func TestPyarrowAndDuckDBReadOurFileAndWeReadTheirCopies(t *testing.T) {
	// Neither keeps INT96 exact over all its years, and DuckDB turns Paimon's TIME into its own zoned type.
	fields := slices.DeleteFunc(ct.EveryType(), func(f spec.Field) bool {
		return slices.Contains([]string{"ts9", "ltz9", "time"}, f.Name)
	})
	batch := ct.Random(8, fields, 2500)
	copies := strings.Fields(string(harness.Python(t, "parquet_copy.py", save(t, writeFile(t, fields, batch)))))
	if len(copies) != 12 {
		t.Fatalf("the copies are %v", copies)
	}
	for _, path := range copies {
		checkCopy(t, path, fields, ct.Lines(batch))
	}
}
