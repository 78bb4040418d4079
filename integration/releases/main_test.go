//go:build interop

package releases_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/committest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

func TestMain(m *testing.M) { mounttest.Main(m) }

type (
	row  = harness.Row
	step = harness.Step
)

// versions are those of harness/releases/pom.xml, oldest first.
var versions = []string{"1.4.2", "2.0.0", "2.1.1"}

// forPaimon14 are the flags that make file tables for Paimon 1.4.
var forPaimon14 = []string{"-o", "table-default.deletion-vectors.enabled=false"}

func mount(t *testing.T, warehouse string, flags ...string) *mounttest.Mount {
	m := mounttest.Start(t, append(flags, "--writable", "--allow-delete", "--ttl", "0", warehouse)...)
	m.Extend(5 * time.Minute)
	return m
}

// table is a table of a local warehouse, in the database db.
type table struct {
	t         *testing.T
	warehouse string
	name      string
}

func (tb table) try(r *harness.Release, s step) ([]row, error) {
	tb.t.Helper()
	s.Table = "db." + tb.name
	return r.Try(tb.t, tb.warehouse, s)
}

func (tb table) do(r *harness.Release, s step) []row {
	tb.t.Helper()
	s.Table = "db." + tb.name
	return r.Do(tb.t, tb.warehouse, s)
}

// change runs a script in the table's blobs/, and commits it.
func (tb table) change(m *mounttest.Mount, script string) {
	tb.t.Helper()
	m.Shell("cd db/" + tb.name + "/blobs; " + script + "; sync .")
}

// blobSchema is that of a blob table as every release makes it: without deletion vectors.
func blobSchema(columns ...string) *spec.Schema {
	schema := committest.Schema(columns...)
	delete(schema.Options, "deletion-vectors.enabled")
	return schema
}

// named returns rows of files that hold their own names.
func named(names ...string) (rows []row) {
	for _, name := range names {
		rows = append(rows, row{"key": name, "data": name})
	}
	return rows
}

// filesOf returns the rows that have a value in a BLOB column, as its path in the tree and its content.
func filesOf(rows []row, column string) (files []row) {
	for _, r := range rows {
		path := fmt.Sprint(r["key"])
		if partition, has := r["p"]; has {
			path = fmt.Sprintf("p=%s/%s", partition, path)
		}
		if r[column] != nil {
			files = append(files, row{"path": path, "content": r[column]})
		}
	}
	return files
}

// filesIn is filesOf for a directory.
func filesIn(t *testing.T, dir string) (files []row) {
	t.Helper()
	must.Succeed(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		files = append(files, row{"path": strings.TrimPrefix(path, dir+"/"), "content": string(content)})
		return err
	}))
	return files
}
