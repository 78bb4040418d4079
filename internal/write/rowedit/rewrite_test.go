package rowedit_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/blob"
	"github.com/paimonfs/paimonfs/catalog"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/committest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/spec"
)

const (
	rewrite           = "paimonfs.blob-updates=rewrite"
	noDeletionVectors = "deletion-vectors.enabled=false"
)

// blobRanges gives the live blob files as "first+rows", in row order.
func blobRanges(t *testing.T, f *committest.Fixture) string {
	t.Helper()
	var ranges []string
	for _, e := range f.Files(t) {
		if e.File.IsBlob() {
			ranges = append(ranges, fmt.Sprintf("%d+%d", *e.File.FirstRowID, e.File.RowCount))
		}
	}
	slices.Sort(ranges)
	return strings.Join(ranges, " ")
}

func openIndex(t *testing.T, f *committest.Fixture) *blobindex.Index {
	t.Helper()
	index, err := blobindex.Open(t.Context(), committest.View(t, f.Table), "data", blobindex.Sources{})
	must.Succeed(t, err)
	return index
}

// versions returns where each row's value is, or "" if it is NULL.
func valueVersions(t *testing.T, f *committest.Fixture) map[int64]string {
	t.Helper()
	index, versions := openIndex(t, f), map[int64]string{}
	for id := range f.Rows {
		versions[id] = must.Get(index.RowByID(t.Context(), id)).Version()
	}
	return versions
}

func TestRewriteReplacesOnlyTheFilesOfChangedRows(t *testing.T) {
	f := committest.NewFixture(t, committest.FileSchema(rewrite, "blob.target-file-size=100b"))
	spy := &committest.PublishSpy{Table: f.Table}
	f.Table = spy
	wide := strings.Repeat("x", 100)
	f.Commit(t, edit{Appends: files("a", "b", wide, "d", wide, "f", "g")})
	before := valueVersions(t, f)
	f.Commit(t, edit{Updates: []row{update(1, "data", []byte("B")), update(6, "data", nil)}})
	f.Check(t)
	if got := blobRanges(t, f); got != "0+3 3+2 5+2" || valueVersions(t, f)[3] != before[3] {
		t.Errorf("the blob files are %s, and row 3 went from %s to %s", got, before[3], valueVersions(t, f)[3])
	}
	s, p := spy.Last.Snapshot, spy.Last.Partitions[0]
	if s.CommitKind != "OVERWRITE" || *s.TotalRecordCount != 14 || *s.DeltaRecordCount != 0 || p.RecordCount != 0 || p.FileCount != 0 || p.FileSizeInBytes != -17 {
		t.Errorf("the snapshot is %+v, with the statistics %+v", s, p)
	}
}

func TestRewriteCopiesALargeRunOnce(t *testing.T) {
	f := committest.NewFixture(t, committest.FileSchema(rewrite))
	large := row{"data": make([]byte, 5<<20)}
	f.Commit(t, edit{Appends: slices.Concat([]row{large}, files("a", "log"), []row{large})})
	f.Commit(t, edit{Updates: []row{update(2, "data", []byte("log 2"))}})
	receipt := f.Commit(t, edit{Updates: []row{update(2, "data", []byte("log 3"))}})
	f.Check(t)
	if got := blobRanges(t, f); got != "0+2 2+1 3+1" || len(receipt.Files) != 1 || receipt.Files[0].Size > 100 {
		t.Errorf("the blob files are %s, and the second change wrote %+v", got, receipt.Files)
	}
}

// The rows of a rewrite are each in one file, and the receipt says where those that it only copied are.
func TestRandomRewritesOverLayers(t *testing.T) {
	for seed := range uint64(6) {
		f, random := committest.NewFixture(t, committest.FileSchema(noDeletionVectors, "blob.target-file-size=80b")), rand.New(rand.NewPCG(seed, 1))
		for i := range 10 {
			if i == 5 {
				f.Alter(t, func(s *spec.Schema) { s.Options = committest.FileSchema(noDeletionVectors, rewrite).Options })
			}
			e, before := f.RandomEdit(random), valueVersions(t, f)
			e.Deletes = nil
			receipt := f.Commit(t, e)
			changed := map[int64]bool{}
			for _, u := range e.Updates {
				if _, set := u["data"]; set {
					changed[u[plan.RowID].(int64)] = true
				}
			}
			after := valueVersions(t, f)
			for id, version := range before {
				file, at, _ := strings.Cut(version, "@")
				offset, _ := strconv.ParseInt(at, 10, 64)
				file, offset, moved := receipt.Moved(file, offset)
				if moved {
					version = fmt.Sprint(file, "@", offset)
				}
				if changed[id] && moved || !changed[id] && version != after[id] {
					t.Errorf("seed %d, commit %d: row %d went from %s to %s, and the receipt says %s", seed, i, id, before[id], after[id], version)
				}
				if changed[id] && i >= 5 && blobFilesOf(t, f, id) != 1 {
					t.Errorf("seed %d, commit %d: row %d is not in exactly one of %s", seed, i, id, blobRanges(t, f))
				}
			}
		}
		f.Check(t)
	}
}

func blobFilesOf(t *testing.T, f *committest.Fixture, id int64) (n int) {
	for _, e := range f.Files(t) {
		if first := *e.File.FirstRowID; e.File.IsBlob() && first <= id && id < first+e.File.RowCount {
			n++
		}
	}
	return n
}

func TestRewriteKeepsARivalsChangeToTheSameFile(t *testing.T) {
	f := committest.NewFixture(t, committest.FileSchema(rewrite))
	f.Commit(t, edit{Appends: files("a", "b", "c")})
	ours := edit{Updates: []row{update(0, "data", []byte("ours"))}}
	request, rivals := f.Request(t, ours), []edit{{Updates: []row{update(2, "data", []byte("theirs"))}}, {Appends: files("d")}}
	request.Record = func(*commit.Receipt) error {
		if len(rivals) > 0 {
			f.Rival(t, rivals[0])
			rivals = rivals[1:]
		}
		return nil
	}
	f.Calls.Reset()
	f.Run(t, request, ours)
	if got := blobRanges(t, f); got != "0+3 3+1" || f.BlobUploads() != 2 {
		t.Errorf("the blob files are %s, after %d uploads", got, f.BlobUploads())
	}
}

func TestRewriteStartsAgainIfItsFileExpires(t *testing.T) {
	f := committest.NewFixture(t, committest.FileSchema(rewrite))
	first := f.Commit(t, edit{Appends: files("a", "b")})
	ours := edit{Updates: []row{update(0, "data", []byte("ours"))}}
	request := f.Request(t, ours)
	planEdit := request.Edit
	request.Edit = func(ctx context.Context, view *plan.View) (*commit.Edit, error) {
		if view.Snapshot.ID == 1 {
			f.Rival(t, edit{Updates: []row{update(1, "data", []byte("theirs"))}})
			must.Succeed(t, os.Remove(first.Files[1].Location))
		}
		return planEdit(ctx, view)
	}
	f.Run(t, request, ours)
}

func TestRewriteLeavesADamagedValueDamaged(t *testing.T) {
	f := committest.NewFixture(t, committest.FileSchema(rewrite))
	location := f.Commit(t, edit{Appends: files("a", "sound")}).Files[1].Location
	must.Succeed(t, os.WriteFile(location, bytes.Replace(must.Get(os.ReadFile(location)), []byte("sound"), []byte("wrong"), 1), 0o644))
	f.Commit(t, edit{Updates: []row{update(0, "data", []byte("A"))}})
	stream := must.Get(must.Get(openIndex(t, f).RowByID(t.Context(), 1)).File().Stream(t.Context()))
	defer stream.Close()
	if data, err := io.ReadAll(stream); !errors.Is(err, blob.ErrCorrupt) {
		t.Errorf("the damaged value reads as %q, %v", data, err)
	}
}

func TestWhichTablesAreRewritten(t *testing.T) {
	paimon1 := func(s *spec.Snapshot) { s.UUID = "" }
	paimon2 := func(*spec.Snapshot) {}
	mount := func(s *spec.Snapshot) { s.CommitUser = "paimonfs-1" }
	type history = []func(*spec.Snapshot) // nil for a snapshot that has expired
	withArray := committest.FileSchema(noDeletionVectors)
	withArray.Fields = append(withArray.Fields, spec.Field{ID: 3, Name: "pages", Type: &spec.DataType{Kind: spec.Array, Element: &spec.DataType{Kind: spec.Blob}}})
	for name, test := range map[string]struct {
		schema   *spec.Schema
		history  history
		rewrites bool
	}{
		"1.4":                    {committest.FileSchema(noDeletionVectors), history{paimon1}, true},
		"1.4, then a mount":      {committest.FileSchema(noDeletionVectors), history{paimon1, mount}, true},
		"1.4, then 2":            {committest.FileSchema(noDeletionVectors), history{paimon1, paimon2}, true},
		"2, then 1.4":            {committest.FileSchema(noDeletionVectors), history{paimon2, paimon1}, true},
		"only mounts":            {committest.FileSchema(noDeletionVectors), history{mount, mount}, true},
		"1.4 after expiry":       {committest.FileSchema(noDeletionVectors), history{nil, paimon1, mount}, true},
		"2":                      {committest.FileSchema(noDeletionVectors), history{paimon2, mount}, false},
		"2 after expiry":         {committest.FileSchema(noDeletionVectors), history{nil, paimon2, mount}, false},
		"deletion vectors":       {committest.FileSchema(), history{mount}, false},
		"an array":               {withArray, history{mount}, false},
		"1.4, but told to layer": {committest.FileSchema(noDeletionVectors, "paimonfs.blob-updates=LAYER"), history{paimon1}, false},
		"2, but told to rewrite": {committest.FileSchema(noDeletionVectors, rewrite), history{paimon2}, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := committest.NewFixture(t, test.schema)
			var snapshots []spec.Snapshot
			for range test.history {
				f.Commit(t, edit{Appends: files("a", "b")})
				snapshots = append(snapshots, *committest.View(t, f.Table).Snapshot)
			}
			for i, writer := range test.history {
				path := filepath.Join(f.Dir, "snapshot", fmt.Sprint("snapshot-", i+1))
				if must.Succeed(t, os.Remove(path)); writer != nil {
					writer(&snapshots[i])
					committest.WriteJSON(t, path, snapshots[i])
				}
			}
			f.Commit(t, edit{Updates: []row{update(1, "data", []byte("B"))}})
			f.Check(t)
			if rewrote := blobFilesOf(t, f, 1) == 1; rewrote != test.rewrites {
				t.Errorf("the blob files are %s", blobRanges(t, f))
			}
		})
	}
	wantRefusal(t, rowedit.Check(committest.FileSchema("paimonfs.blob-updates=copy"), "data"), syscall.EINVAL, "neither layer nor rewrite")
}

type withOptions struct {
	catalog.Catalog
	options map[string]string
}

func (c withOptions) Options() map[string]string { return c.options }

func TestFileTableForOlderReleases(t *testing.T) {
	const vectors, updates = "deletion-vectors.enabled", "paimonfs.blob-updates"
	for _, test := range []struct {
		options          map[string]string
		array            bool
		vectors, updates string
	}{
		{nil, false, "true", ""},
		{map[string]string{"table-default." + vectors: "false"}, false, "false", "rewrite"},
		{map[string]string{"table-default." + vectors: "false"}, true, "false", ""},
		{map[string]string{"table-default." + vectors: "false", "table-default." + updates: "layer"}, false, "false", ""},
	} {
		got := rowedit.FileTableSchemaFor(withOptions{catalogtest.Local(t, t.TempDir()), test.options}, test.array).Options
		if got[vectors] != test.vectors || got[updates] != test.updates {
			t.Errorf("%v, array %v: the table has %v", test.options, test.array, got)
		}
	}
}
