package rowedit_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/testkit/committest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/spec"
)

func wantRefusal(t *testing.T, err error, errno syscall.Errno, text string) {
	t.Helper()
	var refused *refusal.Error
	if !errors.As(err, &refused) || refused.Errno != errno || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %v about %q", err, errno, text)
	}
}

func TestRandomChanges(t *testing.T) {
	for seed, options := range [][]string{
		{"manifest.merge-min-count=3"},
		{"blob.target-file-size=30 b", "deletion-vectors.bitmap64=true"},
		{"index-file-in-data-file-dir=true", "data-file.path-directory=data"},
		{"paimonfs.blob-updates=rewrite", "manifest.merge-min-count=3", "blob.target-file-size=90 b"},
	} {
		t.Run(options[0], func(t *testing.T) {
			t.Parallel()
			schema := committest.Schema("name STRING", "part STRING", "data BLOB",
				`pages {"type": "ARRAY", "element": "BLOB"}`, `parts {"type": "MAP", "key": "STRING", "value": "BLOB"}`)
			if schema.Options = committest.FileSchema(options...).Options; seed > 0 {
				schema.PartitionKeys = []string{"part"}
			}
			f, random := committest.NewFixture(t, schema), rand.New(rand.NewPCG(uint64(seed), 1))
			for i := range 12 {
				if f.Commit(t, f.RandomEdit(random)); i%4 == 3 {
					f.Check(t)
				}
			}
		})
	}
}

// describe gives each file as "extension columns first+rows @sequence".
func describe(entries []*manifest.Entry) (lines []string) {
	for _, e := range entries {
		lines = append(lines, fmt.Sprintf("%s %v %d+%d @%d", filepath.Ext(e.File.Name), e.File.WriteCols, *e.File.FirstRowID, e.File.RowCount, e.File.MaxSequence))
	}
	return lines
}

func TestFilesOfEachChange(t *testing.T) {
	f := committest.NewFixture(t, committest.FileSchema("blob.target-file-size=4b"))
	seen := 0
	for _, test := range []struct {
		edit  edit
		kind  string
		total int64
		added []string
	}{
		{edit{Appends: files("a", "bbb", "ccccc", "d", "e")}, "APPEND", 10,
			[]string{".parquet [name part] 0+5 @1", ".blob [data] 0+2 @1", ".blob [data] 2+1 @1", ".blob [data] 3+2 @1"}},
		{edit{Updates: []row{update(1, "data", []byte("x")), update(3, "data", nil), update(1, "data", []byte("y"))}}, "OVERWRITE", 13,
			[]string{".blob [data] 1+3 @2"}},
		{edit{Updates: []row{update(4, "name", "z")}}, "OVERWRITE", 18, []string{".parquet [name] 0+5 @3"}},
		{edit{Updates: []row{update(0, "name", "moot")}, Deletes: []int64{0, 0}}, "OVERWRITE", 18, nil},
	} {
		f.Commit(t, test.edit)
		f.Check(t)
		all, snapshot := f.Files(t), committest.View(t, f.Table).Snapshot
		if got := describe(all[seen:]); !slices.Equal(got, test.added) {
			t.Errorf("snapshot %d adds %q, want %q", snapshot.ID, got, test.added)
		}
		if snapshot.CommitKind != test.kind || *snapshot.TotalRecordCount != test.total || *snapshot.NextRowID != 5 {
			t.Errorf("snapshot %d is %s with %d records and next row id %d", snapshot.ID, snapshot.CommitKind, *snapshot.TotalRecordCount, *snapshot.NextRowID)
		}
		seen = len(all)
	}
	for _, nothing := range []edit{{}, {Deletes: []int64{0}}} {
		if receipt, err := commit.Run(t.Context(), f.Request(t, nothing)); receipt != nil || err != nil {
			t.Errorf("%v gives %v, %v", nothing, receipt, err)
		}
	}
}

func TestColumnsAddedLater(t *testing.T) {
	f := committest.NewFixture(t, committest.FileSchema())
	f.Commit(t, edit{Appends: files("a", "b", "c")})
	f.Alter(t, func(s *spec.Schema) {
		s.Fields[0].Name, s.HighestFieldID = "renamed", 4
		s.Fields = append(s.Fields, spec.Field{ID: 3, Name: "thumb", Type: &spec.DataType{Kind: spec.Blob}}, spec.Field{ID: 4, Name: "note", Type: column.StringType})
	})
	for _, r := range f.Rows {
		r["renamed"] = r["name"]
	}
	f.Commit(t, edit{Updates: []row{update(1, "thumb", []byte("t")), update(2, "note", "n"), update(0, "renamed", "r")}})
	f.Check(t)
	if got, want := describe(f.Files(t)[2:]), []string{".blob [thumb] 0+3 @2", ".parquet [renamed note] 0+3 @2"}; !slices.Equal(got, want) {
		t.Errorf("the update adds %q, want %q", got, want)
	}
}

func TestDefaultValues(t *testing.T) {
	schema := committest.Schema("name STRING", "label STRING NOT NULL", "rank INT", "data BLOB")
	schema.Fields[1].DefaultValue, schema.Fields[2].DefaultValue = new("'none'"), new("7")
	f := committest.NewFixture(t, schema)
	f.Commit(t, edit{Appends: []row{{"name": "a"}, {"name": "b", "label": "x", "rank": 1}}})
	f.Rows[0]["label"], f.Rows[0]["rank"] = "none", 7
	f.Check(t)
}

func TestGlobalIndexIsKeptAndGuarded(t *testing.T) {
	f := committest.NewFixture(t, committest.FileSchema())
	f.Commit(t, edit{Appends: files("a", "b")})
	global := manifest.IndexEntry{Type: "btree", Name: "global", Global: &manifest.GlobalIndex{LastRowID: 1, FieldID: 0}}
	base := *committest.View(t, f.Table).Snapshot
	var err error
	base.IndexManifest, err = manifest.In(f.Table.Files(), f.Dir).WriteIndex(t.Context(), []manifest.IndexEntry{global})
	must.Succeed(t, err)
	committest.WriteJSON(t, filepath.Join(f.Dir, "snapshot", "snapshot-1"), base)

	f.Commit(t, edit{Updates: []row{update(1, "part", "free")}, Deletes: []int64{0}})
	indexes, err := committest.View(t, f.Table).IndexFiles(t.Context())
	if err != nil || len(indexes) != 2 || indexes[0].Global.LastRowID != 1 {
		t.Errorf("the index manifest is %+v, %v", indexes, err)
	}
	_, err = commit.Run(t.Context(), f.Request(t, edit{Updates: []row{update(1, "name", "x")}}))
	wantRefusal(t, err, syscall.ENOTSUP, "global index")
}

func TestRefusedTables(t *testing.T) {
	must.Succeed(t, rowedit.Check(rowedit.FileTableSchema(false), "data"))
	must.Succeed(t, rowedit.Check(rowedit.FileTableSchema(true), "data"))
	must.Succeed(t, rowedit.Check(committest.FileSchema("metadata.iceberg.storage=DISABLED", "tag.automatic-creation=process-time"), "data"))
	for _, option := range []string{
		"bucket=4", "row-tracking.enabled=false", "data-evolution.enabled=false", "blob-descriptor-field=data", "blob-view-field=data",
		"type=format-table", "chain-table.enabled=true", "scan.fallback-branch=b", "commit.callbacks=org.Example",
		"metadata.iceberg.storage=hadoop-catalog", "data-file.external-paths.strategy=round-robin", "manifest.format=orc",
		"data-file.path-directory=../other", "data-file.prefix=../x", "fields.name.map.storage-layout=shared-shredding",
	} {
		key, _, _ := strings.Cut(option, "=")
		wantRefusal(t, rowedit.Check(committest.FileSchema(option), "data"), syscall.ENOTSUP, key)
	}
	keyed := committest.FileSchema()
	keyed.PrimaryKeys = []string{"name"}
	wantRefusal(t, rowedit.Check(keyed, "data"), syscall.ENOTSUP, "primary key")
	wantRefusal(t, rowedit.Check(committest.FileSchema(), "name"), syscall.EINVAL, "no BLOB column")
	wantRefusal(t, rowedit.Check(committest.FileSchema("blob.target-file-size=big"), "data"), syscall.EINVAL, "not a size")
	wantRefusal(t, rowedit.CheckAppend(committest.Schema("id INT NOT NULL", "data BLOB"), []string{"data"}), syscall.EINVAL, `"id" is NOT NULL`)
}

func TestRefusedChanges(t *testing.T) {
	schema := committest.Schema("name VARCHAR(3) NOT NULL", "part STRING", "data BLOB NOT NULL")
	schema.PartitionKeys = []string{"part"}
	f := committest.NewFixture(t, schema)
	f.Commit(t, edit{Appends: files("a", "b")})
	f.Commit(t, edit{Deletes: []int64{0}})
	before := f.Stored(t, "*")

	text := func(s string) *column.Vector {
		v := column.New(column.StringType, 1)
		v.AppendString(s)
		return v
	}
	set := func(name string, v *column.Vector) rowedit.Changes {
		return rowedit.Changes{Updates: []rowedit.Update{{RowID: 1, Values: map[string]*column.Vector{name: v}}}}
	}
	for _, test := range []struct {
		changes rowedit.Changes
		text    string
	}{
		{edit{Appends: []row{{"name": "x"}}}.Changes(t, schema), `"data" is NOT NULL`},
		{edit{Appends: []row{{"name": nil, "data": []byte{}}}}.Changes(t, schema), `"name" is NOT NULL`},
		{edit{Updates: []row{update(1, "data", nil)}}.Changes(t, schema), `"data" is NOT NULL`},
		{edit{Updates: []row{update(1, "data", []any{})}}.Changes(t, schema), "type BLOB"},
		{edit{Updates: []row{update(1, "part", "p")}}.Changes(t, schema), "partition key"},
		{edit{Updates: []row{update(0, "name", "x")}}.Changes(t, schema), "has been deleted"},
		{edit{Appends: files("c"), Deletes: []int64{2}}.Changes(t, schema), "no row 2"},
		{set("name", text("long")), "does not fit"},
		{set("name", text("\xff")), "does not fit"},
		{set("name", column.Nulls(column.IntType, 1)), "one value of type"},
		{set("missing", text("x")), "no column"},
	} {
		_, err := commit.Run(t.Context(), commit.Request{Table: f.Table, Edit: rowedit.Fixed(test.changes)})
		wantRefusal(t, err, syscall.EINVAL, test.text)
	}
	if after := f.Stored(t, "*"); !slices.Equal(before, after) {
		t.Errorf("the table had %q and has %q", before, after)
	}

	plain := committest.NewFixture(t, committest.FileSchema("deletion-vectors.enabled=false"))
	plain.Commit(t, edit{Appends: files("a")})
	_, err := commit.Run(t.Context(), plain.Request(t, edit{Deletes: []int64{0}}))
	wantRefusal(t, err, syscall.ENOTSUP, "deletion-vectors.enabled")
}

func appendSource(f *committest.Fixture, source *datafile.Source) commit.Request {
	return commit.Request{Table: f.Table, Edit: rowedit.Fixed(rowedit.Changes{Appends: []rowedit.Row{{Blobs: map[string]*datafile.Blob{"data": {Source: source}}}}})}
}

func TestLargeValueStreams(t *testing.T) {
	const size = 64 << 20
	f := committest.NewFixture(t, committest.FileSchema())
	f.Commit(t, edit{Appends: files("warm-up")})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	receipt, err := commit.Run(t.Context(), appendSource(f, &datafile.Source{
		Size: size, Open: func(context.Context) (io.ReadCloser, error) { return os.Open("/dev/zero") },
	}))
	runtime.ReadMemStats(&after)
	must.Succeed(t, err)
	if allocated := after.TotalAlloc - before.TotalAlloc; receipt.Files[1].Size < size || allocated > size/2 {
		t.Errorf("a file of %d bytes took %d of memory", receipt.Files[1].Size, allocated)
	}
}

func TestFailedSourceLeavesNothing(t *testing.T) {
	errInjected := errors.New("injected")
	f := committest.NewFixture(t, committest.FileSchema())
	short := datafile.Bytes([]byte("abc"))
	short.Size++
	for source, want := range map[*datafile.Source]string{
		short: `field "data", row 0: the source ended after 3 of its 4 bytes`,
		{Open: func(context.Context) (io.ReadCloser, error) { return nil, errInjected }}: `field "data", row 0: injected`,
		{Open: func(context.Context) (io.ReadCloser, error) { panic("bug") }}:            "internal error: bug",
	} {
		if _, err := commit.Run(t.Context(), appendSource(f, source)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if left := f.Stored(t, "*"); len(left) != 1 {
			t.Errorf("the table holds %q", left)
		}
	}
}
