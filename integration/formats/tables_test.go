//go:build interop

package formats

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

func partitioned(schema *spec.Schema, keys ...string) *spec.Schema {
	schema.PartitionKeys = keys
	return schema
}

func TestFormatTablesThatJavaWrote(t *testing.T) {
	t.Parallel()
	l, rows := newLake(t), awkwardRows()
	for format, columns := range map[string][]string{"parquet": nestedColumns, "orc": nestedColumns, "json": nestedColumns, "csv": flatColumns} {
		l.add(format, schemaOf(columns, "file.format", format, "csv.include-header", "true"))
		l.add(format+"_keys", partitioned(schemaOf(columns, "file.format", format, "file.compression", map[bool]string{true: "zlib", false: "gzip"}[format == "orc"]), "day", "part", "flag"))
		l.add(format+"_values", partitioned(schemaOf(columns, "file.format", format, "format-table.partition-path-only-value", "true"), "part", "tiny"))
	}
	for name := range l.tables {
		l.tables[name] = rows
	}
	for name, count := range l.compare() {
		if count != len(rows) {
			t.Errorf("%s has %d rows", name, count)
		}
	}
}

func TestFilesAreFoundAsInJava(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	csv := func(options ...string) *spec.Schema {
		return schemaOf([]string{"region STRING", "id INT", "month INT"}, append(options, "file.format", "csv")...)
	}
	l.add("empty", csv())
	l.add("flat", csv(), "a.csv", "x,1,1", "b", "x,2", "empty", "", "deep/er/c.parquet", "x,3", "k=v/d", "x,4", "schema/e", "x,5",
		"_SUCCESS", "x,6", ".a.csv.crc", "x,7", "_temporary/0/f", "x,8", "deep/.staging/g", "x,9")
	l.add("keys", partitioned(csv(), "region", "month"), "region=eu/month=1/a", "1", "region=eu/month=01/a", "2", "region=eu/month=2/sub/a", "3",
		"region=a%2Fb%3Dc d/month=__DEFAULT_PARTITION__/a", "4", "region=__DEFAULT_PARTITION__/month=-3/a", "5", "region=100%/month=3/a", "6",
		"stray", "7", "region=eu/stray", "8", "month=1/region=eu/a", "9", "tmp/month=1/a", "10", "_region=x/month=1/a", "11", "region=/month=1/a", "12", "REGION=x/month=1/a", "13")
	l.add("values", partitioned(csv("format-table.partition-path-only-value", "true"), "region", "month"),
		"eu/1/a", "1", "a%3Ab/02/a", "2", "__DEFAULT_PARTITION__/__DEFAULT_PARTITION__/a", "3", "_temporary/0/a", "4", "stray", "5")
	l.add("hive_null", partitioned(csv(), "month"), "month=__HIVE_DEFAULT_PARTITION__/a", "x,1")
	l.add("own_null", partitioned(csv("partition.default-name", "__HIVE_DEFAULT_PARTITION__"), "month"), "month=__HIVE_DEFAULT_PARTITION__/a", "x,1")
	l.add("registered", partitioned(csv("metastore.partitioned-table", "true"), "region", "month"),
		"region=eu/month=01/a", "1", "region=eu/month=2/a", "2", "region=a%2Fb/month=3/a", "3")
	l.server.AddPartitions("db", "registered", catalog.Partition{Spec: map[string]string{"region": "eu", "month": "01"}},
		catalog.Partition{Spec: map[string]string{"region": "a/b", "month": "3"}}, catalog.Partition{Spec: map[string]string{"region": "gone", "month": "3"}})
	l.add("unregistered", partitioned(csv("metastore.partitioned-table", "true"), "month"), "month=1/a", "x,1")
	want := map[string]int{"empty": 0, "flat": 5, "keys": 6, "values": 3, "hive_null": -1, "own_null": 1, "registered": 2, "unregistered": 0}
	if got := l.compare(); !maps.Equal(got, want) {
		t.Errorf("the tables have %v rows, want %v", got, want)
	}
}

func TestColumnsAreMatchedAsInJava(t *testing.T) {
	t.Parallel()
	l, dir := newLake(t), t.TempDir()
	harness.Python(t, "foreign_files.py", dir)
	for _, path := range must.Get(filepath.Glob(dir + "/*")) {
		name, format, _ := strings.Cut(filepath.Base(path), ".")
		l.add(name+"_"+format, partitioned(schemaOf([]string{"part STRING", "id BIGINT", "name STRING", "at TIMESTAMP(6)"}, "file.format", format), "part"),
			"part=p/000000_0", string(must.Get(os.ReadFile(path))))
	}
	for name, count := range l.compare() {
		if count != 2 {
			t.Errorf("%s has %d rows", name, count)
		}
	}
}
