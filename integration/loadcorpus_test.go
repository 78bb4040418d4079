//go:build corpus

package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

var loadedFormats = []string{"csv", "tsv", "jsonl", "csv.gz", "parquet", "xlsx"}

// TestCorpusLoadsBack copies each data.* of each table into an empty table of the same schema.
// Where that takes no writes, it copies into an append table of the same columns.
func TestCorpusLoadsBack(t *testing.T) {
	for _, variable := range []string{"PAIMONFS_CORPUS", "PAIMONFS_ENGINES"} {
		t.Run(variable, func(t *testing.T) {
			t.Parallel()
			source, target := filepath.Join(os.Getenv(variable), "warehouse"), t.TempDir()
			from, to := mounttest.Start(t, source), mounttest.Start(t, "--writable", "--ttl", "0", target)
			from.Extend(10 * time.Minute)
			to.Extend(10 * time.Minute)
			outcomes := map[string]int{}
			for i, dir := range must.Get(filepath.Glob(filepath.Join(source, "*.db", "*", "schema"))) {
				table := strings.Replace(strings.TrimPrefix(filepath.Dir(dir), source+"/"), ".db/", "/", 1)
				for f, format := range loadedFormats {
					t.Run(table+"/"+format, func(t *testing.T) {
						c := tableCopy{from: from, to: to, source: table, target: fmt.Sprintf("db/t%d_%d", i, f), format: format}
						outcome := c.run(t, target)
						if outcome == unwritable {
							c.target, c.onlyColumns = c.target+"_plain", true
							outcome = c.run(t, target) + ", in a plain table"
						}
						outcomes[outcome]++
					})
				}
			}
			if t.Log(outcomes); outcomes[sameRows] < 40*len(loadedFormats) {
				t.Error("too few files were loaded")
			}
		})
	}
}

const (
	sameRows   = "the same rows"
	unwritable = "the table takes no writes"
)

// tableCopy loads one file of a table into another.
type tableCopy struct {
	from, to               *mounttest.Mount
	source, target, format string
	onlyColumns            bool // the target has no keys and no options
}

// run returns sameRows, or the documented reason why there is nothing to compare.
func (c tableCopy) run(t *testing.T, warehouse string) string {
	want, err := os.ReadFile(c.from.Path(c.source, "data.jsonl"))
	if err != nil {
		return "the table is not read" // which the corpus's checker judges
	} else if len(want) == 0 {
		return "the table has no rows"
	}
	file, err := os.ReadFile(c.from.Path(c.source, "data."+c.format))
	if c.format == "xlsx" && errors.Is(err, syscall.EFBIG) {
		return "a sheet cannot hold the table"
	}
	must.Succeed(t, err)
	schema := c.createTarget(t, warehouse)
	out, err := os.Create(c.to.Path(c.target, "insert", "data."+c.format))
	if errors.Is(err, syscall.ENOTSUP) {
		return unwritable
	}
	must.Succeed(t, err)
	_, err = out.Write(file)
	if err = errors.Join(err, out.Sync(), out.Close()); err != nil {
		cause, _ := os.ReadFile(c.to.Path(c.target, "rejected", "data."+c.format+".error"))
		if slices.ContainsFunc(schema.Fields, func(f spec.Field) bool { return holdsBlobs(f.Type) }) && strings.Contains(string(cause), "a BLOB is not loaded") {
			return "a file has only the paths of blobs"
		}
		t.Fatalf("%v: %s", err, cause)
	}
	sorted := func(text string) []string { return slices.Sorted(strings.Lines(text)) }
	columntest.SameLines(t, sorted(c.to.Read(c.target+"/data.jsonl")), sorted(string(want)))
	return sameRows
}

func holdsBlobs(t *spec.DataType) bool {
	return t.Kind == spec.Blob || slices.ContainsFunc(column.ChildTypes(t), holdsBlobs)
}

// createTarget writes the source's present schema as the first of a new table.
func (c tableCopy) createTarget(t *testing.T, warehouse string) *spec.Schema {
	var document map[string]any
	must.Succeed(t, json.Unmarshal([]byte(c.from.Read(c.source+"/schema.json")), &document))
	document["id"] = 0
	options := document["options"].(map[string]any)
	options["paimonfs.sole-writer"] = "true"
	for key := range options { // the source's own places, and its ORC manifests, which we only read
		if key == "path" || key == "manifest.format" || strings.HasPrefix(key, "data-file.external-paths") || strings.HasSuffix(key, "-branch") {
			delete(options, key)
		}
	}
	if c.onlyColumns {
		document["options"], document["primaryKeys"], document["partitionKeys"] = map[string]any{}, []any{}, []any{}
	}
	for _, field := range document["fields"].([]any) {
		delete(field.(map[string]any), "defaultValue") // it would replace the NULLs from before it was set, as in Java
	}
	dir := filepath.Join(warehouse, strings.Replace(c.target, "/", ".db/", 1), "schema")
	content := must.Get(json.Marshal(document))
	must.Succeed(t, errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(dir+"/schema-0", content, 0o644)))
	return must.Get(spec.ParseSchema(content))
}
