package read_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/fixture"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
	"github.com/paimonfs/paimonfs/spec"
)

var evolving = []string{"row-tracking.enabled=true", "data-evolution.enabled=true", "deletion-vectors.enabled=true"}

func TestTheNewestFileOfEachColumnWins(t *testing.T) {
	tb := tabletest.New(t, "id INT; name STRING; never INT", evolving...)
	anchor := tb.ColumnFile("id,name", 0, 1, "1,a", "2,b", "3,c")
	tb.Commit(tb.ColumnFile("id", 3, 1, "4"), anchor)
	tb.Alter(func(s *spec.Schema) { s.Fields[1].Name = "title" })
	tb.DeleteRows(anchor, 2)
	tb.Commit(tb.ColumnFile("title", 0, 2, "z", "-", "y"))

	tb.Expect(all, "1,z,-", "2,-,-", "4,-,-")
	tb.Expect(columns("title", plan.RowID), "z,0", "-,1", "-,3")
	tb.Expect(columns(plan.RowID, "never"), "0,-", "1,-", "3,-")
	tb.Expect(tb.Where("title = 'z'"), "1,z,-")
	tb.Expect(tb.Where("title = 'a'"))
	tb.Expect(tb.Where("title is null"), "2,-,-", "4,-,-")

	view := tb.View()
	groups := must.Get(view.Groups(t.Context()))
	if g := groups[0]; len(groups) != 2 || g.RowCount != 3 || g.Anchor.File.Name != anchor.File.Name || groups[1].FirstRowID != 3 {
		t.Fatalf("groups are %+v and %+v", g, groups[1:])
	}
	if got := tabletest.Lines(must.Get(tabletest.Drain(must.Get(read.Group(t.Context(), view, groups[0], []string{"title", "id"}))))); !slices.Equal(got, []string{"z,1", "-,2", "y,3"}) {
		t.Errorf("the whole group is %q", got)
	}

	tb.Unlink(anchor)
	tb.Expect(columns("title"), "z", "-", "-")
	tb.Expect(tb.Where("id = 4"), "4,-,-")
}

func TestMalformedGroups(t *testing.T) {
	tb := tabletest.New(t, "id INT; name STRING", evolving...)
	short := tb.ColumnFile("name", 1, 2, "b")
	tb.Commit(tb.ColumnFile("id", 0, 1, "1", "2"), short)
	tb.Fails(all, syscall.EIO, short.File.Name)

	tb = tabletest.New(t, "id INT; name STRING NOT NULL", evolving...)
	tb.Commit(tb.ColumnFile("id", 0, 1, "1"))
	tb.Fails(all, syscall.EIO, "NOT NULL")
	tb.Commit(tb.File("2,b"))
	tb.Fails(columns("id"), syscall.EIO, "row ids")
}

func TestVectorFilesRollAtTheirOwnBoundaries(t *testing.T) {
	// The reader goes by a file's name, so a plain column can stand in for a VECTOR.
	tb := tabletest.New(t, "id INT; v STRING", evolving...)
	var ids, old, want []string
	for i := range 9000 {
		ids, old = append(ids, fmt.Sprint(i)), append(old, fmt.Sprint("v", i))
		want = append(want, ids[i]+","+old[i])
	}
	vectors := func(first, sequence int64, rows ...string) *manifest.Entry {
		e := tb.Write([]string{"v"}, "data-%d.vector.parquet", rows)
		e.File.FirstRowID, e.File.MaxSequence = &first, sequence
		return e
	}
	tb.Commit(tb.ColumnFile("id", 0, 1, ids...), vectors(1, 1, old[1:5000]...), vectors(0, 1, old[0]), vectors(5000, 1, old[5000:]...))
	tb.Expect(all, want...)
	tb.Commit(vectors(0, 2, "new"))
	want[0] = "0,new"
	tb.Expect(all, want...)
	tb.Commit(vectors(2, 3, "inside"))
	tb.Fails(all, syscall.ENOTSUP, "vector files")
}

func TestOmittedWriteColsLeaveOutDedicatedColumns(t *testing.T) {
	tb := tabletest.New(t, `data BLOB; v {"type":"VECTOR","element":"FLOAT","length":1}; id INT`,
		append(evolving, "data-evolution.write-cols-optimization.enabled=true", "vector.file.format=lance")...)
	normal := tb.Unlink(tb.ColumnFile("id", 0, 1, "1"))
	normal.File.WriteCols = nil
	vectors := *normal
	vectors.File.Name, vectors.File.WriteCols = "data.vector.lance", []string{"v"}
	tb.Commit(normal, &vectors)
	tb.Fails(columns("v"), syscall.ENOTSUP, "lance")
	q := tb.Where("id = 2")
	q.Columns = []string{"id"}
	tb.Expect(q)
}

func TestMemberUpdatesAndVideosAreRefused(t *testing.T) {
	tb := tabletest.New(t, `id INT; frame BLOB; r {"type":"ROW","fields":[{"id":9,"name":"a","type":"INT"}]}`, evolving...)
	member, video := tb.ColumnFile("r", 0, 2, "-"), tb.ColumnFile("id", 0, 1, "1")
	member.File.WriteCols = []string{"r.a"}
	video.File.Name, video.File.WriteCols = "data.video", []string{"frame"}
	tb.Commit(tb.ColumnFile("id,r", 0, 1, "1,-"), member, video)
	tb.Expect(columns("id"), "1")
	tb.Fails(columns("r"), syscall.ENOTSUP, "data-evolution.nested-field.enabled")
	if _, err := read.Open(t.Context(), tb.View(), video); err == nil || !strings.Contains(err.Error(), "video-frame-field") {
		t.Errorf("opening a video file: %v", err)
	}
	tb.Commit(tb.ColumnFile("r", 0, 3, "-"))
	tb.Expect(columns("r"), "-")
}

func TestJavasBlobTable(t *testing.T) {
	ctx := t.Context()
	view := must.Get(plan.Latest(ctx, catalogtest.OpenTable(t, fixture.Copy(t)+"/media.db/photos"), nil))
	tabletest.Expect(t, view, columns(plan.RowID, "name"), "0,cats/tom.jpg", "1,cats/kit.jpg", "2,null.jpg", "3,empty.jpg", "5,dog.jpg")
	if _, err := read.Rows(ctx, view, all); err == nil || !strings.Contains(err.Error(), "blob files") {
		t.Errorf("asking for a blob-file column: %v", err)
	}
	g := must.Get(view.Groups(ctx))[0]
	data, _ := view.Schema.Field("data")
	layers := g.Blobs[data.ID]
	if len(layers) != 2 || layers[0].File.MaxSequence <= layers[1].File.MaxSequence {
		t.Errorf("the layers are %+v", layers)
	}
	if deleted := must.Get(read.Deleted(ctx, view, g.Deletion)); deleted.Cardinality() != 1 || !deleted.Contains(4) {
		t.Errorf("%d rows are deleted", deleted.Cardinality())
	}
	file := must.Get(read.Open(ctx, view, layers[1]))
	defer file.Close()
	head := make([]byte, 7)
	if must.Get(file.ReadAt(ctx, head, 0)); string(head[4:]) != "tom" {
		t.Errorf("the blob file starts with %q", head)
	}
}
