//go:build interop

package render

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/spec"
)

func TestOrdinaryToolsReadEveryFormat(t *testing.T) {
	fields := ct.EveryType()
	every := ct.Random(5, fields, 1500)
	for c, v := range every.Columns { // within the years that nanoseconds reach, or else whole microseconds
		for i := range v.Nanos {
			if fields[c].Name == "ts9" {
				v.Ints[i] %= 9e12
			} else {
				v.Nanos[i] -= v.Nanos[i] % 1000
			}
		}
	}
	lone := ct.Fields("text STRING")
	tables := map[string]*column.Rows{
		"every": rowsOf(fields, every.Slice(0, 700), every.Slice(700, every.Len)),
		"lone":  rowsOf(lone, ct.Random(6, lone, 100)),
		"empty": {Fields: []spec.Field{fields[0], fields[1]}},
	}
	dir := t.TempDir()
	for name, rows := range tables {
		for _, f := range Formats {
			if err := os.WriteFile(filepath.Join(dir, name+"."+string(f)), []byte(rendered(t, f, rows, 0)), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	got := string(harness.Python(t, "read_renders.py", dir))
	if want := "empty 0\nevery 1500\nlone 100\n"; got != want {
		t.Errorf("the tools agree on\n%swant\n%s", got, want)
	}
}
