//go:build interop

package releases_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// arrayFilesOf is filesOf for a table whose rows are directories.
func arrayFilesOf(rows []row) (files []row) {
	for _, r := range rows {
		for i, name := range r["data_names"].([]any) {
			files = append(files, row{"path": fmt.Sprint(r["key"], "/", name), "content": r["data"].([]any)[i]})
		}
	}
	return files
}

// The test makes the page's table from what each release does, and looks for it in the page.
func TestTheDocsSayWhichReleasesReadWhat(t *testing.T) {
	t.Parallel()
	releases, warehouse := harness.StartReleases(t, versions...), t.TempDir()
	oldest, newest, m := releases[0], releases[len(releases)-1], mount(t, warehouse)
	m.Shell("mkdir db")

	byMkdir := func(m *mounttest.Mount) func(table) {
		return func(tb table) { m.Shell("mkdir db/" + tb.name) }
	}
	byCreate := func(flags ...string) func(table) {
		return func(tb table) {
			mounttest.MustRun(t, slices.Concat([]string{"create", "-w", warehouse}, flags, []string{"db." + tb.name})...)
		}
	}
	byJava := func(r *harness.Release, options ...string) func(table) {
		return func(tb table) {
			schema := blobSchema("key STRING", "data BLOB")
			for _, option := range options {
				key, value, _ := strings.Cut(option, "=")
				schema.Options[key] = value
			}
			tb.do(r, step{Op: harness.Create, Schema: schema})
			tb.do(r, step{Op: harness.Append, Rows: named("java", "more")})
		}
	}
	const add = "mkdir d; echo a > d/a; echo b > d/b; echo c > d/c; sync .; mv d/a d/a2; touch d/b"
	const replace = add + "; sync .; echo B >> d/b; sync .; rm d/c"

	want := "| Table | " + strings.Join(versions, " | ") + " |\n|---|" + strings.Repeat("---|", len(versions)) + "\n"
	for i, kind := range []struct {
		label  string
		script string
		makers []func(table)
	}{
		{"A file table from `mkdir` or `paimonfs create`", replace, []func(table){byMkdir(m), byCreate()}},
		{"The same, [made for 1.4](#a-file-table-for-paimon-14)", replace, []func(table){byMkdir(mount(t, warehouse, forPaimon14...)), byCreate(forPaimon14...)}},
		{"From `paimonfs create --array`", replace, []func(table){byCreate("--array"), byCreate(append([]string{"--array"}, forPaimon14...)...)}},
		{"Made by 1.4.2", replace, []func(table){byJava(oldest)}},
		{"Made by 2.x with deletion vectors", replace, []func(table){byJava(releases[1], "deletion-vectors.enabled=true"), byJava(newest, "deletion-vectors.enabled=true")}},
		{"Made by 2.x without them, while files are only added, renamed or touched", add, []func(table){byJava(releases[1]), byJava(newest)}},
		{"The same, once a file is overwritten or removed", replace, []func(table){byJava(releases[1]), byJava(newest)}},
		{"The same, with `paimonfs.blob-updates=rewrite`", replace, []func(table){byJava(newest, "paimonfs.blob-updates=rewrite")}},
	} {
		var lines []string
		for j, create := range kind.makers {
			tb, line := table{t, warehouse, fmt.Sprint("t", i, "_", j)}, "| "+kind.label+" |"
			create(tb)
			tb.change(m, kind.script)
			for _, r := range releases {
				line += " " + verdict(tb, r, m) + " |"
			}
			lines = append(lines, line+"\n")
		}
		want += strings.Join(slices.Compact(lines), "")
	}
	if page := must.Get(os.ReadFile(harness.Path("docs", "engines.md"))); !strings.Contains(string(page), want+"\n") {
		t.Errorf("docs/engines.md should have\n%s", want)
	}
}

// verdict says whether a release reads a table. One that gives other files than the mount fails the test.
func verdict(tb table, r *harness.Release, m *mounttest.Mount) string {
	tb.t.Helper()
	rows, err := tb.try(r, step{Op: harness.Scan})
	if err != nil {
		tb.t.Logf("%s, %s: %.200v", tb.name, r.Version, err)
		return "Fails"
	}
	files := filesOf(rows, "data")
	if len(rows) > 0 && rows[0]["data_names"] != nil {
		files = arrayFilesOf(rows)
	}
	harness.Same(tb.t, tb.name+" by "+r.Version, files, filesIn(tb.t, m.Path("db", tb.name, "blobs")))
	return "Reads"
}
