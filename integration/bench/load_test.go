//go:build bench && interop

package bench

import (
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
)

// loading is the work of committing a CSV file to an empty table on the local disk.
func loading(t *testing.T, name string, rows int, kind string) work {
	csv := filepath.Join(t.TempDir(), "rows.csv")
	by := func(load func(t *testing.T, warehouse string) measurement) func(*testing.T) measurement {
		return func(t *testing.T) measurement {
			warehouse := t.TempDir()
			python(t, "pypaimon", "create_empty", harness.Local(warehouse), "bench.t", kind)
			m := load(t, warehouse)
			m.Digest = csvDigest(t, mounttest.Start(t, warehouse).Path("bench/t/data.csv"))
			return m
		}
	}
	return work{name, sync.OnceFunc(func() { python(t, "pypaimon", "make_csv", nil, fmt.Sprint(rows), csv) }), []*contender{
		{name: "paimonfs", run: by(func(t *testing.T, warehouse string) (m measurement) {
			mount := mounttest.Start(t, "--writable", warehouse)
			m.Seconds = seconds(func() {
				shell(t, mount.Dir, "cp "+csv+" bench/t/insert/")
				mount.Sync()
			})
			m.Peak = peak(t, mount.PID())
			return m
		})},
		{name: "pyarrow and pypaimon", run: by(func(t *testing.T, warehouse string) measurement {
			return timedPython(t, "pypaimon", "load_csv", harness.Local(warehouse), "bench.t", csv)
		})},
	}}
}

func loadWork(t *testing.T) []work {
	return []work{
		loading(t, "cp rows.csv insert/, 3 million rows", 3_000_000, "append"),
		loading(t, "The same, 1 million keyed rows", 1_000_000, "keyed"),
	}
}
