//go:build interop

package releases_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/committest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
)

// followers returns the steps that read what came after snapshot 1: as a stream, and as a range.
func (tb table) followers(columns ...string) []step {
	latest := committest.View(tb.t, catalogtest.OpenTable(tb.t, filepath.Join(tb.warehouse, "db.db", tb.name))).Snapshot.ID
	return []step{
		{Op: harness.Stream, From: "2", Columns: columns},
		{Op: harness.Scan, Options: map[string]string{"incremental-between": fmt.Sprint("1,", latest)}, Columns: columns},
	}
}

// startFileTable has a release make a table with the files a, b, c and d as snapshot 1. Where
// the release can, the table has deletion vectors. With partition, the files are in p=1.
func startFileTable(t *testing.T, r *harness.Release, warehouse, name string, partition bool) table {
	tb := table{t, warehouse, name + strings.ReplaceAll(r.Version, ".", "")}
	schema, rows := blobSchema("key STRING", "size BIGINT", "data BLOB"), named("a", "b", "c", "d")
	if partition {
		schema = blobSchema("key STRING", "size BIGINT", "data BLOB", "p STRING")
		schema.PartitionKeys = []string{"p"}
		for _, r := range rows {
			r["p"] = "1"
		}
	}
	if r.Version != versions[0] {
		schema.Options["deletion-vectors.enabled"] = "true"
	}
	tb.do(r, step{Op: harness.Create, Schema: schema})
	tb.do(r, step{Op: harness.Append, Rows: rows})
	return tb
}

func TestStreams(t *testing.T) {
	t.Parallel()
	releases, warehouse := harness.StartReleases(t, versions...), t.TempDir()
	m := mount(t, warehouse)

	t.Run("skip our updates and go on", func(t *testing.T) {
		for _, r := range releases {
			tb := startFileTable(t, r, warehouse, "ours", false)
			for _, script := range []string{"mv b b2", "echo C > c", "printf x > x"} {
				tb.change(m, script)
			}
			tb.do(r, step{Op: harness.Compact})
			for _, script := range []string{"mv x x2", "mv a d", "rm c", "printf y > y"} {
				tb.change(m, script)
			}
			for _, s := range tb.followers("key", "data") {
				harness.Same(t, fmt.Sprint(r.Version, " ", s.Op), tb.do(r, s), named("x", "y"))
			}
			for _, s := range tb.followers("key") {
				harness.Same(t, fmt.Sprint(r.Version, " ", s.Op, " of key"), tb.do(r, s), []row{{"key": "x"}, {"key": "y"}})
			}
		}
	})

	t.Run("get new files that come with other changes", func(t *testing.T) {
		for i, test := range []struct {
			script string   // in p=1, with no sync in between
			rows   []string // that are new, as PARTITION/KEY:DATA
		}{
			{"printf n > n; rm a", []string{"1/n:n"}},
			{"printf n > n; mv a b", []string{"1/n:n"}},
			{"printf n > n; printf B > b; printf C >> c; touch d; mv a a2", []string{"1/n:n"}},
			{"mkdir ../p=2; mv a ../p=2/a; printf n > n; rm b", []string{"2/a:a", "1/n:n"}},
			{"rm a; mv b b2; mkdir a b; printf x > a/x; printf y > b/y", []string{"1/a/x:x", "1/b/y:y"}},
		} {
			for _, r := range releases {
				tw := twin{startFileTable(t, r, warehouse, fmt.Sprint("mixed", i, "_"), true), t.TempDir()}
				m.Shell("cp -r db/" + tw.name + "/blobs/p=1 " + tw.dir + "; cd " + tw.dir + "/p=1; " + test.script)
				tw.change(m, "(cd p=1; "+test.script+")")
				tw.check(r, test.script)
				for _, s := range tw.followers() {
					var got []string
					for _, r := range tw.do(r, s) {
						got = append(got, fmt.Sprint(r["p"], "/", r["key"], ":", r["data"]))
					}
					if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(test.rows))) {
						t.Errorf("after %q, the %s of %s gets %q, want %q", test.script, s.Op, r.Version, got, test.rows)
					}
				}
			}
		}
	})

	t.Run("take Java's update of a column for new rows", func(t *testing.T) {
		for _, r := range releases {
			tb := startFileTable(t, r, warehouse, "column", false)
			renamed := []row{{"key": "a", "data": nil}, {"key": "b2", "data": nil}, {"key": "c", "data": nil}, {"key": "d", "data": nil}}
			tb.do(r, step{Op: harness.Update, Columns: []string{"key"}, Rows: renamed})
			for _, s := range tb.followers("key", "data") {
				harness.Same(t, fmt.Sprint(r.Version, " ", s.Op), tb.do(r, s), renamed)
			}
		}
	})

	t.Run("fail on Java's update of a BLOB", func(t *testing.T) {
		for _, r := range releases[1:] {
			tb, kept := startFileTable(t, r, warehouse, "blob", false), row{"data": harness.Placeholder}
			tb.do(r, step{Op: harness.Update, Columns: []string{"data"}, Rows: []row{kept, {"data": "B"}, kept, kept}})
			for _, s := range tb.followers() {
				if rows, err := tb.try(r, s); err == nil || !strings.Contains(err.Error(), "placeholder") {
					t.Errorf("%s %s gives %v, %v", r.Version, s.Op, rows, err)
				}
			}
		}
	})
}
