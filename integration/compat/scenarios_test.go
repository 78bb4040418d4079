//go:build compat && interop

package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// scenario is a table of the database db, and changes to its blobs.
type scenario struct {
	table  string
	schema string // for create --schema; if empty, the table is one of files or, with array, of directories
	array  bool

	// Scripts that run in blobs/. What before does is committed first. last waits for its commit.
	before, staged, last string

	files map[string]string // in the end, under the names that the first release lists
	query string            // a file of rows, in the table's directory
	rows  string            // its lines in the end, sorted and joined by spaces
}

// large is more than the journal holds of a file.
var large = strings.Repeat("large\n", 20_000)

var scenarios = []scenario{
	{
		table:  "files",
		before: "mkdir dir; for f in changed appended renamed removed touched source target dir/a; do echo $f > $f; done",
		staged: "touch -d 2020-02-02 touched; echo new > added; echo new > changed; echo more >> appended; mv renamed after; rm removed; " +
			"mv source target; mv dir moved; : > empty; printf 'large\\n%.0s' {1..20000} > large",
		files: map[string]string{
			"added": "new\n", "changed": "new\n", "appended": "appended\nmore\n", "after": "renamed\n", "touched": "touched\n",
			"target": "source\n", "moved/a": "dir/a\n", "empty": "", "large": large,
		},
		query: "where/key <> 'touched' or mtime < '2021-01-01T00:00:00Z'/select/key,size/data.csv",
		rows:  "added,4 after,8 appended,14 changed,4 empty,0 key,size large,120000 moved/a,6 target,7 touched,8",
	},
	{
		table:  "names",
		before: "echo old | tee a~1 b~1 c~1 > /dev/null",
		staged: "echo new | tee a~1 d~1 > /dev/null; mv b~1 e~1; rm c~1; mkdir dir~1; echo new > dir~1/f",
		files:  map[string]string{"a%7E1": "new\n", "d%7E1": "new\n", "e%7E1": "old\n", "dir%7E1/f": "new\n"},
		query:  "select/key/data.csv",
		rows:   "a~1 dir~1/f d~1 e~1 key",
	},
	{
		table: "parts", schema: blobSchema(`"p"`, "p STRING", "key STRING", "data BLOB"),
		before: "mkdir p=10:30; echo old | tee p=10:30/a p=10:30/b > /dev/null",
		staged: "echo new > p=10:30/a; mkdir p=x; mv p=10:30/b p=x/b; echo new > p=10:30/c",
		files:  map[string]string{"p=10%3A30/a": "new\n", "p=10%3A30/c": "new\n", "p=x/b": "old\n"},
		query:  "select/p,key/data.csv",
		rows:   "10:30,a 10:30,c p,key x,b",
	},
	{
		// With no name to look up, only the receipt keeps a file from being added twice.
		table: "nameless", schema: blobSchema("", "id INT", "data BLOB"),
		before: "echo old > a",
		staged: "echo changed > 0; echo first > b; echo second > c",
		files:  map[string]string{"0": "changed\n", "1": "first\n", "2": "second\n"},
		query:  "select/id/data.jsonl",
		rows:   `{"id":null} {"id":null} {"id":null}`,
	},
	{
		table: "albums", array: true,
		before: "mkdir kept gone; echo old | tee kept/a kept/b gone/a > /dev/null",
		staged: "mkdir added empty; echo new | tee added/a kept/a kept/c > /dev/null; rm kept/b; rm -r gone",
		files:  map[string]string{"added/a": "new\n", "kept/a": "new\n", "kept/c": "new\n"},
		query:  "select/key/data.csv",
		rows:   "added empty kept key",
	},
	{
		table: "renamed_album", array: true,
		before: "mkdir before; echo old > before/a",
		last:   "mv before after",
		files:  map[string]string{"after/a": "old\n"},
		query:  "select/key/data.csv",
		rows:   "after key",
	},
}

func blobSchema(partitionKeys string, columns ...string) string {
	for i, column := range columns {
		name, kind, _ := strings.Cut(column, " ")
		columns[i] = fmt.Sprintf(`{"name": %q, "type": %q}`, name, kind)
	}
	return fmt.Sprintf(`{"fields": [%s], "partitionKeys": [%s], "options": {"row-tracking.enabled": "true",
		"data-evolution.enabled": "true", "deletion-vectors.enabled": "true"}}`, strings.Join(columns, ", "), partitionKeys)
}

// create makes the table in the catalog that the flags name.
func (s scenario) create(t *testing.T, flags ...string) {
	mounttest.MustRun(t, append([]string{"create", "--if-not-exists", "db"}, flags...)...)
	args := []string{"create", "db." + s.table, fmt.Sprint("--array=", s.array)}
	if s.schema != "" {
		file := filepath.Join(t.TempDir(), "schema.json")
		must.Succeed(t, os.WriteFile(file, []byte(s.schema), 0o644))
		args = append(args, "--schema", file)
	}
	mounttest.MustRun(t, append(args, flags...)...)
}

func (s scenario) inBlobs(script string) string { return "cd db/" + s.table + "/blobs; " + script }

// differences says how the latest snapshot differs from the scenario's end.
func (s scenario) differences(m *mounttest.Mount) (found []string) {
	latest := filepath.Join("db", s.table, "at/latest")
	for name, want := range s.files {
		if got, err := os.ReadFile(m.Path(latest, "blobs", name)); err != nil || string(got) != want {
			found = append(found, fmt.Sprintf("%s holds %.40q (%v), want %.40q", name, got, err, want))
		}
	}
	if files := m.Shell("find " + latest + "/blobs -type f"); strings.Count(files, "\n") != len(s.files) {
		found = append(found, "the files are\n"+files)
	}
	rows := strings.Join(slices.Sorted(strings.FieldsSeq(m.Read(filepath.Join(latest, s.query)))), " ")
	if rows != s.rows {
		found = append(found, fmt.Sprintf("the rows are %s, want %s", rows, s.rows))
	}
	return found
}
