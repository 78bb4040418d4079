//go:build interop

package integration

import (
	"os"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// readRowsScript prints a line for each directory and each reader that looks for Hive partitions in a path.
const readRowsScript = `
import sys

import duckdb
import pyarrow.dataset
import pyarrow.parquet

for directory in sys.argv[1:]:
    parquet, csv = directory + "/data.parquet", directory + "/data.csv"
    for rows in (
        duckdb.execute("select * from read_parquet(?)", [parquet]).fetchall(),
        duckdb.execute("select * from read_csv(?)", [csv]).fetchall(),
        [row.values() for row in pyarrow.parquet.read_table(parquet).to_pylist()],
        [row.values() for row in pyarrow.dataset.dataset(parquet, partitioning="hive").to_table().to_pylist()],
    ):
        print(";".join(",".join(map(str, row)) for row in rows))
`

func TestNoQueryPathIsTakenForAHivePartition(t *testing.T) {
	t.Parallel()
	warehouse := t.TempDir()
	schema := sample.Schema("region STRING", "tag STRING", "snapshot STRING", "time STRING")
	table, err := sample.Create(t.Context(), catalogtest.Local(t, warehouse), catalog.Identifier{Database: "db", Object: "t"}, schema)
	must.Succeed(t, err)
	appendRow(t, table, "eu", "red", "first", "noon")
	must.Succeed(t, sample.Tag(t.Context(), table, "v1"))
	appendRow(t, table, "us", "blue", "second", "night")
	m := mounttest.Start(t, warehouse)
	script := m.Home + "/read.py"
	must.Succeed(t, os.WriteFile(script, []byte(readRowsScript), 0o644))

	const eu, both = "eu,red,first,noon\n", "eu,red,first,noon;us,blue,second,night\n"
	args, want := []string{}, ""
	for dir, rows := range map[string]string{
		"where/region eq 'eu'": eu, "at/tag/v1": eu, "at/snapshot/1": eu, "at/time/29990101T000000Z": both, "at/latest": both,
	} {
		args, want = append(args, m.Path("db/t", dir)), want+strings.Repeat(rows, 4)
	}
	equal(t, strings.Join(args, "\n"), string(harness.Python(t, script, args...)), want)

	// The recipes warn of this.
	must.Succeed(t, os.WriteFile(script, []byte(`import duckdb, sys; print(*duckdb.execute("from read_parquet(?)", sys.argv[1:]).fetchone())`), 0o644))
	equal(t, "the spellings with =", string(harness.Python(t, script, m.Path("db/t/at/tag=v1/where/region='eu'/data.parquet"))), "'eu' v1 first noon\n")
}
