//go:build interop

package formats

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

func TestTextDataFilesThatJavaWrote(t *testing.T) {
	t.Parallel()
	schemas := map[string]*spec.Schema{
		"csv_dialect": schemaOf(flatColumns, "csv.field-delimiter", ";", "csv.quote-character", "'", "csv.escape-character", "/",
			"csv.line-delimiter", "<\n>", "csv.include-header", "true", "csv.null-literal", "NULL"),
		"csv_oldkeys":   schemaOf(flatColumns, "delimiter", "\t", "header", "true", "lineSep", "\r\n"),
		"parquet_keyed": schemaOf(flatColumns, "bucket", "2"),
		"json_dialect":  schemaOf(nestedColumns, "json.line-delimiter", "\x1e"),
	}
	for format, columns := range map[string][]string{"csv": flatColumns, "json": nestedColumns} {
		for _, codec := range []string{"none", "gzip", "bzip2", "deflate", "snappy", "lz4"} {
			schemas[format+"_"+codec] = schemaOf(columns, "file.compression", codec)
		}
		schemas[format+"_tracked"] = schemaOf(columns, "row-tracking.enabled", "true")
		schemas[format+"_evolving"] = schemaOf(columns, "row-tracking.enabled", "true", "data-evolution.enabled", "true")
		schemas[format+"_keyed"] = schemaOf(columns, "bucket", "2")
		schemas[format+"_keyed_merged"] = schemaOf(columns, "bucket", "1")
	}
	var steps []harness.Step
	names, rows := slices.Sorted(maps.Keys(schemas)), awkwardRows()
	for _, name := range names {
		schema, table, later := schemas[name], "db."+name, []harness.Row{{"id": 1, "part": "b/c=d%", "text": "later", "added": 5}}
		// The default, zstd, needs Hadoop's native library.
		schema.Options["file.compression"] = cmp.Or(schema.Options["file.compression"], "none")
		schema.Options["file.format"], _, _ = strings.Cut(name, "_")
		if schema.PartitionKeys = []string{"part"}; strings.Contains(name, "keyed") {
			schema.PrimaryKeys, later = []string{"part", "id"}, append(later, harness.Row{"id": 0, "part": "a", "_DELETE": true})
		} else {
			schema.Options["bucket"] = "-1"
		}
		steps = append(steps, harness.Step{Op: harness.Create, Table: table, Schema: schema}, harness.Step{Op: harness.Append, Table: table, Rows: rows},
			harness.Step{Op: harness.AddColumns, Table: table, Schema: schemaOf([]string{"added INT"})}, harness.Step{Op: harness.Append, Table: table, Rows: later})
		if strings.HasSuffix(name, "evolving") {
			schema.PartitionKeys = nil // only files of adjacent row ids are compacted
			steps = append(steps, harness.Step{Op: harness.Compact, Table: table, Options: map[string]string{"compaction.min.file-num": "2"}})
		}
	}
	for _, name := range names {
		steps = append(steps, harness.Step{Op: harness.Scan, Table: "db." + name, RowIDs: schemas[name].Options["row-tracking.enabled"] != ""})
	}
	warehouse := t.TempDir()
	answers := harness.Do(t, harness.JavaPaimon, harness.Local(warehouse), steps...)[len(steps)-len(names):]
	// Where a bucket needs no merge, Java 2.1 takes the key columns of a csv file for the first values.
	answers[slices.Index(names, "csv_keyed")] = answers[slices.Index(names, "parquet_keyed")]
	c := catalogtest.Local(t, warehouse)
	for i, name := range names {
		var q plan.Query
		if _, tracked := answers[i][0][plan.RowID]; tracked {
			q.Columns = slices.Collect(maps.Keys(answers[i][0]))
		}
		got, err := ourRows(t, c, name, q)
		if sameRows(t, name, got, respelled(answers[i])); err != nil || len(got) < len(rows)-1 {
			t.Errorf("%s has %d rows: %v", name, len(got), err)
		}
	}
	for _, suffix := range []string{"gz", "bz2", "deflate", "snappy", "lz4"} {
		if len(must.Get(filepath.Glob(warehouse+"/db.db/csv_*/*/*/*.csv."+suffix))) == 0 {
			t.Errorf("Java wrote no file that ends in %s", suffix)
		}
	}
	later, err := ourRows(t, c, "csv_keyed", plan.Query{Columns: []string{"added"}, Filter: must.Get(filter.Parse("text eq 'later'", schemas["csv_keyed"].Fields))})
	must.Succeed(t, err)
	harness.Same(t, "a query", later, []harness.Row{{"added": 5}})
}
