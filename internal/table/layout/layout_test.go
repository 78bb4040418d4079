package layout_test

import (
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/spec"
)

const table = "s3://b/db.db/t"

func TestBucketDir(t *testing.T) {
	for _, c := range []struct {
		dataDir, partition string
		bucket             int
		want               string
	}{
		{"", "", 0, table + "/bucket-0"},
		{"", "dt=1/hr=2", layout.PostponeBucket, table + "/dt=1/hr=2/bucket-postpone"},
		{"data", "dt=1", 7, table + "/data/dt=1/bucket-7"},
		{"/data", "", 0, "s3://b/data/bucket-0"},
		{"oss://c/data/", "", 0, "oss://c/data/bucket-0"},
	} {
		schema := &spec.Schema{Options: map[string]string{"data-file.path-directory": c.dataDir}}
		if got := layout.BucketDir(table, schema, c.partition, c.bucket); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestABranchHasItsOwnDocuments(t *testing.T) {
	main, other := layout.BranchDir(table, ""), layout.BranchDir(table, "b")
	for want, got := range map[string]string{
		"/schema/schema-0":                       layout.Document(main, catalog.SchemaDocument, "0"),
		"/branch/branch-b/tag/tag-v1":            layout.Document(other, catalog.TagDocument, "v1"),
		"/branch/branch-b/snapshot/LATEST":       layout.LatestHint(other),
		"/branch/branch-b/changelog/changelog-3": layout.Changelog(other, 3),
	} {
		if got != table+want {
			t.Errorf("got %s, want %s", got, table+want)
		}
	}
}
