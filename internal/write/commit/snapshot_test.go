package commit_test

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/testkit/committest"
	"github.com/paimonfs/paimonfs/spec"
)

func TestPartitionStatistics(t *testing.T) {
	schema := committest.FileSchema()
	schema.PartitionKeys = []string{"part"}
	f := committest.NewFixture(t, schema)
	spy := &committest.PublishSpy{Table: f.Table}
	f.Table = spy
	receipt := f.Commit(t, edit{Appends: []row{{"part": "a/b"}, {}, {"part": "a/b"}}})
	if !slices.Equal(receipt.RowIDs, []int64{0, 2, 1}) {
		t.Errorf("the rows got ids %v", receipt.RowIDs)
	}
	sizes, created := receipt.Files, spy.Last.Snapshot.TimeMillis
	want := []catalog.Partition{
		{Spec: map[string]string{"part": "a/b"}, RecordCount: 4, FileSizeInBytes: sizes[0].Size + sizes[1].Size},
		{Spec: map[string]string{"part": "__DEFAULT_PARTITION__"}, RecordCount: 2, FileSizeInBytes: sizes[2].Size + sizes[3].Size},
	}
	for i := range want {
		want[i].FileCount, want[i].TotalBuckets, want[i].LastFileCreationTime = 2, -1, created
	}
	if !reflect.DeepEqual(spy.Last.Partitions, want) {
		t.Errorf("the statistics are %+v, want %+v", spy.Last.Partitions, want)
	}
}

func TestSnapshotInheritsFromItsBase(t *testing.T) {
	f := committest.NewFixture(t, committest.FileSchema())
	f.Commit(t, edit{Appends: files("a", "b")})
	f.Commit(t, edit{Deletes: []int64{0}})
	base := *committest.View(t, f.Table).Snapshot
	base.Watermark, base.Statistics, base.NextRowID = new(int64(9)), "stat-1", nil
	committest.WriteJSON(t, filepath.Join(f.Dir, "snapshot", "snapshot-2"), base)

	f.Commit(t, edit{Appends: files("c")})
	f.Check(t)
	if s := committest.View(t, f.Table).Snapshot; *s.Watermark != 9 || s.Statistics != "stat-1" || *s.NextRowID != 3 {
		t.Errorf("the snapshot is %+v", s)
	}
	f.Alter(t, func(*spec.Schema) {})
	f.Commit(t, edit{Appends: files("d")})
	if s := committest.View(t, f.Table).Snapshot; s.Statistics != "" {
		t.Errorf("statistics outlived their schema: %+v", s)
	}
}

// The requests and the manifest list of a commit must not grow with the table's history.
func TestCommitCostStaysFlat(t *testing.T) {
	const commits, mergeCount = 120, 8
	f := committest.NewFixture(t, committest.FileSchema(fmt.Sprint("manifest.merge-min-count=", mergeCount)))
	written := map[string]int64{}
	for i := range commits {
		f.Calls.Reset()
		f.Commit(t, edit{Appends: files(fmt.Sprint(i))})
		if f.Calls.Total() > 25+mergeCount {
			t.Fatalf("commit %d made the calls %v", i, f.Calls.Calls())
		}
		list, err := committest.View(t, f.Table).Manifests(t.Context())
		if err != nil || len(list) > mergeCount {
			t.Fatalf("commit %d lists %d manifests, %v", i, len(list), err)
		}
		for _, m := range list {
			written[m.Name] = m.Added
		}
	}
	var entries int64
	for _, n := range written {
		entries += n
	}
	// Merging the whole list each time would write each entry about ten times.
	if entries > 6*2*commits {
		t.Errorf("%d entries were written for %d files", entries, 2*commits)
	}
	f.Check(t)
}

func TestAnyCommitRestoresAMissingNextRowID(t *testing.T) {
	f := committest.NewFixture(t, committest.FileSchema())
	f.Commit(t, edit{Appends: files("a", "b")})
	base := *committest.View(t, f.Table).Snapshot
	base.NextRowID = nil
	committest.WriteJSON(t, filepath.Join(f.Dir, "snapshot", "snapshot-1"), base)

	f.Commit(t, edit{Updates: []row{update(0, "name", "c")}})
	if receipt := f.Commit(t, edit{Appends: files("d")}); !slices.Equal(receipt.RowIDs, []int64{2}) {
		t.Errorf("the new row got the id %v", receipt.RowIDs)
	}
	f.Check(t)
}
