package commit_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/testkit/committest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
)

// plainTable is a partitioned append table. It starts with the rows 1 and 2 in a file of
// partition a, the row 3 in a file of partition b, and one index file.
type plainTable struct {
	*committest.Fixture
	t       *testing.T
	commits int64
}

// editor makes the edit of a view.
type editor func(p *plainTable, view *plan.View) *commit.Edit

func newPlainTable(t *testing.T, mergeCount int) *plainTable {
	schema := sample.Schema("id INT", "part STRING")
	schema.PartitionKeys, schema.Options["manifest.merge-min-count"] = []string{"part"}, fmt.Sprint(mergeCount)
	p := &plainTable{Fixture: committest.NewFixture(t, schema), t: t}
	p.append([]string{"1", "a"}, []string{"2", "a"}, []string{"3", "b"})
	p.commit(addIndex)
	return p
}

func (p *plainTable) append(rows ...[]string) {
	must.Succeed(p.t, sample.Append(p.t.Context(), p.Table, must.Get(sample.Batch(p.Schema.Fields, rows...))))
}

func (p *plainTable) request(e editor) commit.Request {
	p.commits++
	return commit.Request{Table: p.Table, User: "test", Identifier: p.commits, Edit: func(_ context.Context, view *plan.View) (*commit.Edit, error) {
		return e(p, view), nil
	}}
}

func (p *plainTable) commit(e editor) *commit.Receipt {
	return must.Get(commit.Run(p.t.Context(), p.request(e)))
}

func (p *plainTable) view() *plan.View { return committest.View(p.t, p.Table) }

func (p *plainTable) snapshotPath(id int64) string {
	return filepath.Join(p.Dir, "snapshot", fmt.Sprint("snapshot-", id))
}

func (p *plainTable) firstFile(view *plan.View) *manifest.Entry {
	return must.Get(view.Files(p.t.Context()))[0]
}

func removeFile(p *plainTable, view *plan.View) *commit.Edit {
	return &commit.Edit{Kind: commit.Overwrite, Removed: []*manifest.Entry{p.firstFile(view)}}
}

func replaceFile(p *plainTable, view *plan.View) *commit.Edit {
	partition := p.firstFile(view).Partition
	file := &commit.DataFile{Entry: manifest.Entry{Partition: partition, TotalBuckets: -1}}
	file.Place = must.Get(datafile.DataPlace(view, partition, 0, datafile.ParquetSuffix))
	file.Write = func(_ context.Context, out io.Writer) (err error) {
		w := must.Get(datafile.NewWriter(out, p.Schema, p.Schema.Fields))
		must.OK(w.Write(must.Get(sample.Batch(p.Schema.Fields, []string{"9", "a"}))))
		file.Entry.File, err = w.Close()
		return err
	}
	e := removeFile(p, view)
	e.Added = []*commit.DataFile{file}
	return e
}

func addIndex(p *plainTable, view *plan.View) *commit.Edit {
	partition := p.firstFile(view).Partition
	file := &commit.IndexFile{Entry: manifest.IndexEntry{Partition: partition, Type: "HASH", RowCount: 1}}
	file.Place = must.Get(datafile.IndexPlace(view, partition, 0))
	file.Write = func(_ context.Context, out io.Writer) error {
		_, err := io.WriteString(out, "hash")
		return err
	}
	return &commit.Edit{Kind: commit.Append, AddedIndexes: []*commit.IndexFile{file}}
}

func removeIndexes(p *plainTable, view *plan.View) *commit.Edit {
	return &commit.Edit{Kind: commit.Compact, RemovedIndexes: must.Get(view.IndexFiles(p.t.Context()))}
}

var editors = map[string]editor{"remove": removeFile, "replace": replaceFile, "add index": addIndex, "remove index": removeIndexes}

func TestAnyEditIsPublished(t *testing.T) {
	for name, want := range map[string]struct {
		kind         string
		ids          []int
		records      int64 // the change, in the table and in partition a
		files        int64 // likewise
		indexEntries int
	}{
		"remove":       {"OVERWRITE", []int{3}, -2, -1, 1},
		"replace":      {"OVERWRITE", []int{3, 9}, -1, 0, 1},
		"add index":    {"APPEND", []int{1, 2, 3}, 0, 0, 2},
		"remove index": {"COMPACT", []int{1, 2, 3}, 0, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPlainTable(t, 30)
			spy := &committest.PublishSpy{Table: p.Table}
			p.Table = spy
			size := func() (bytes int64) {
				for _, e := range p.Files(t) {
					bytes += e.File.Size
				}
				return bytes
			}
			before := size()
			receipt := p.commit(editors[name])

			s := p.view().Snapshot
			if receipt.SnapshotID != 3 || s.ID != 3 || s.CommitKind != want.kind || *s.DeltaRecordCount != want.records || *s.TotalRecordCount != 3+want.records {
				t.Errorf("snapshot %d is %s, with %d more records and %d in all", s.ID, s.CommitKind, *s.DeltaRecordCount, *s.TotalRecordCount)
			}
			var partitions []catalog.Partition
			if want.records != 0 {
				partitions = []catalog.Partition{{
					Spec: map[string]string{"part": "a"}, RecordCount: want.records, FileCount: want.files, FileSizeInBytes: size() - before,
					TotalBuckets: -1, LastFileCreationTime: spy.Last.Partitions[0].LastFileCreationTime,
				}}
			}
			if !reflect.DeepEqual(spy.Last.Partitions, partitions) {
				t.Errorf("the partitions change by %+v, want %+v", spy.Last.Partitions, partitions)
			}
			indexes := must.Get(p.view().IndexFiles(t.Context()))
			if len(indexes) != want.indexEntries || slices.ContainsFunc(indexes, func(e manifest.IndexEntry) bool { return e.Size != 4 }) {
				t.Errorf("the index manifest is %+v", indexes)
			}
			var rows []row
			for _, id := range want.ids {
				rows = append(rows, row{"id": id, "part": map[bool]string{false: "a", true: "b"}[id == 3]})
			}
			harness.Same(t, name, committest.Read(t, p.Table), rows)
		})
	}
}

func TestNewFilesDecideAPartitionsBucketCount(t *testing.T) {
	p := newPlainTable(t, 30)
	spy := &committest.PublishSpy{Table: p.Table}
	p.Table = spy
	p.commit(func(p *plainTable, view *plan.View) *commit.Edit {
		e := replaceFile(p, view)
		e.Added[0].Entry.TotalBuckets = 4
		return e
	})
	if got := spy.Last.Partitions[0].TotalBuckets; got != 4 {
		t.Errorf("the partition has %d buckets", got)
	}
}

func TestEmptyEditPublishesNothing(t *testing.T) {
	p := newPlainTable(t, 30)
	before := p.Stored(t, "*")
	for _, empty := range []*commit.Edit{nil, {}, {Kind: commit.Overwrite}} {
		if receipt := p.commit(func(*plainTable, *plan.View) *commit.Edit { return empty }); receipt != nil {
			t.Errorf("%+v gives %+v", empty, receipt)
		}
	}
	if after := p.Stored(t, "*"); !slices.Equal(before, after) {
		t.Errorf("the table had %q and has %q", before, after)
	}
}

func TestWrongEditsAreRefused(t *testing.T) {
	p := newPlainTable(t, 30)
	removed := p.firstFile(p.view())
	p.commit(removeFile)
	live, before := p.firstFile(p.view()), p.Stored(t, "*")
	for want, e := range map[string]*commit.Edit{
		"unknown kind":        {Removed: []*manifest.Entry{live}},
		"cannot remove files": {Kind: commit.Append, Removed: []*manifest.Entry{live}},
		removed.File.Name:     {Kind: commit.Overwrite, Removed: []*manifest.Entry{live, removed}},
		"removed twice":       {Kind: commit.Overwrite, Removed: []*manifest.Entry{live, live}},
		"index-gone":          {Kind: commit.Overwrite, RemovedIndexes: []manifest.IndexEntry{{Name: "index-gone"}}},
	} {
		_, err := commit.Run(t.Context(), p.request(func(*plainTable, *plan.View) *commit.Edit { return e }))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if after := p.Stored(t, "*"); !slices.Equal(before, after) {
		t.Errorf("the table had %q and has %q", before, after)
	}
}

// eachEdit runs a test for each kind of edit, with manifests that are never merged, and merged at every commit.
func eachEdit(t *testing.T, test func(t *testing.T, p *plainTable, e editor)) {
	for name, e := range editors {
		for _, mergeCount := range []int{30, 2} {
			t.Run(fmt.Sprint(name, ", merge at ", mergeCount), func(t *testing.T) { test(t, newPlainTable(t, mergeCount), e) })
		}
	}
}

func TestEachEditLandsOnce(t *testing.T) {
	eachEdit(t, func(t *testing.T, p *plainTable, e editor) {
		request := p.request(e)
		unsent := committest.StopBeforePublishing(t, request)
		for range 3 {
			wantLanded(t, p.Fixture, unsent, false)
			p.append([]string{"4", "c"})
		}
		request.Previous = unsent
		receipt := must.Get(commit.Run(t.Context(), request))
		wantLanded(t, p.Fixture, receipt, true)

		p.append([]string{"5", "c"})
		request.Previous = receipt
		if again := must.Get(commit.Run(t.Context(), request)); again != receipt || p.view().Snapshot.ID != receipt.SnapshotID+1 {
			t.Errorf("a second run of snapshot %d gives snapshot %d", receipt.SnapshotID, again.SnapshotID)
		}
	})
}

func TestEachEditOutlivesItsOverwrittenSnapshot(t *testing.T) {
	eachEdit(t, func(t *testing.T, p *plainTable, e editor) {
		p.append([]string{"4", "c"})
		theirs := *p.view().Snapshot
		must.Succeed(t, os.Remove(p.snapshotPath(theirs.ID)))

		receipt := p.commit(e)
		p.append([]string{"5", "c"})
		p.append([]string{"6", "c"})
		committest.WriteJSON(t, p.snapshotPath(receipt.SnapshotID), theirs)
		wantLanded(t, p.Fixture, receipt, true)
	})
}

func TestARivalsRemovalIsNotOurs(t *testing.T) {
	for _, rivalFirst := range []bool{true, false} {
		p := newPlainTable(t, 2)
		unsent := committest.StopBeforePublishing(t, p.request(removeFile))
		if !rivalFirst {
			p.append([]string{"4", "c"})
		}
		p.commit(removeFile)
		p.append([]string{"5", "c"})
		wantLanded(t, p.Fixture, unsent, false)
	}
}

func TestEachEditAfterExpiry(t *testing.T) {
	eachEdit(t, func(t *testing.T, p *plainTable, e editor) {
		unsent := committest.StopBeforePublishing(t, p.request(e))
		receipt := p.commit(e)
		p.append([]string{"4", "c"})
		must.Succeed(t, os.Remove(p.snapshotPath(receipt.SnapshotID)))
		must.Succeed(t, os.Remove(filepath.Join(p.Dir, "manifest", receipt.DeltaManifestList)))
		wantLanded(t, p.Fixture, unsent, false)

		// A merge replaces the manifest that was the last trace of a removal.
		merged := p.Schema.Options["manifest.merge-min-count"] == "2" && strings.HasPrefix(receipt.Files[0].Name(), "manifest-")
		if !merged {
			wantLanded(t, p.Fixture, receipt, true)
		} else if _, err := commit.Landed(t.Context(), p.Table, receipt); !errors.Is(err, commit.ErrUndecidable) {
			t.Errorf("a commit without a trace gives %v", err)
		}
	})
}
