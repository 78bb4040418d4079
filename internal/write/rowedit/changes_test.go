package commit_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/committest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage/local"
)

type (
	row  = committest.Row
	edit = committest.Edit
)

// fixture is a table on a store that counts calls and can fail them.
type fixture struct {
	*committest.Model
	dir    string
	faults *storetest.FaultyStore
	calls  *storetest.CountingStore
}

func fileSchema(options ...string) *spec.Schema {
	schema := committest.Schema("name STRING", "part STRING", "data BLOB")
	for _, option := range options {
		key, value, _ := strings.Cut(option, "=")
		schema.Options[key] = value
	}
	return schema
}

func newFixture(t *testing.T, schema *spec.Schema) *fixture {
	warehouse := t.TempDir()
	f := &fixture{dir: filepath.Join(warehouse, "db.db", "t"), faults: storetest.Faulty(local.New())}
	f.calls = storetest.Counting(f.faults)
	f.Model = committest.Create(t, catalogtest.Open(t, f.calls, warehouse), "t", schema)
	return f
}

// rival commits as another process would, and tells the model.
func (f *fixture) rival(t *testing.T, e edit) {
	t.Helper()
	request := f.Request(t, e)
	request.Table, request.User = catalogtest.OpenTable(t, f.dir), "rival"
	receipt, err := commit.Run(t.Context(), request)
	must.Succeed(t, err)
	f.Apply(e, receipt.RowIDs...)
}

// alter writes the next schema.
func (f *fixture) alter(t *testing.T, change func(*spec.Schema)) {
	t.Helper()
	schema := *committest.View(t, f.Table).Schema
	schema.ID, schema.Fields = schema.ID+1, slices.Clone(schema.Fields)
	change(&schema)
	f.Schema = &schema
	writeJSON(t, filepath.Join(f.dir, "schema", fmt.Sprint("schema-", schema.ID)), schema)
}

// stored returns the names of the table's files that match a pattern.
func (f *fixture) stored(t *testing.T, pattern string) (names []string) {
	t.Helper()
	must.Succeed(t, filepath.WalkDir(f.dir, func(_ string, entry fs.DirEntry, err error) error {
		if match, _ := filepath.Match(pattern, entry.Name()); match && !entry.IsDir() {
			names = append(names, entry.Name())
		}
		return err
	}))
	return names
}

func (f *fixture) files(t *testing.T) []*manifest.Entry {
	t.Helper()
	files, err := committest.View(t, f.Table).Files(t.Context())
	must.Succeed(t, err)
	return files
}

func wantRefusal(t *testing.T, err error, errno syscall.Errno, text string) {
	t.Helper()
	var refused *refusal.Error
	if !errors.As(err, &refused) || refused.Errno != errno || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %v about %q", err, errno, text)
	}
}

func files(names ...string) (rows []row) {
	for _, name := range names {
		rows = append(rows, row{"name": name, "data": []byte(name)})
	}
	return rows
}

func update(id int64, column string, value any) row { return row{plan.RowID: id, column: value} }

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
			if schema.Options = fileSchema(options...).Options; seed > 0 {
				schema.PartitionKeys = []string{"part"}
			}
			f, random := newFixture(t, schema), rand.New(rand.NewPCG(uint64(seed), 1))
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
	f := newFixture(t, fileSchema("blob.target-file-size=4b"))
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
		all, snapshot := f.files(t), committest.View(t, f.Table).Snapshot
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
	f := newFixture(t, fileSchema())
	f.Commit(t, edit{Appends: files("a", "b", "c")})
	f.alter(t, func(s *spec.Schema) {
		s.Fields[0].Name, s.HighestFieldID = "renamed", 4
		s.Fields = append(s.Fields, spec.Field{ID: 3, Name: "thumb", Type: &spec.DataType{Kind: spec.Blob}}, spec.Field{ID: 4, Name: "note", Type: column.StringType})
	})
	for _, r := range f.Rows {
		r["renamed"] = r["name"]
	}
	f.Commit(t, edit{Updates: []row{update(1, "thumb", []byte("t")), update(2, "note", "n"), update(0, "renamed", "r")}})
	f.Check(t)
	if got, want := describe(f.files(t)[2:]), []string{".blob [thumb] 0+3 @2", ".parquet [renamed note] 0+3 @2"}; !slices.Equal(got, want) {
		t.Errorf("the update adds %q, want %q", got, want)
	}
}

func TestDefaultValues(t *testing.T) {
	schema := committest.Schema("name STRING", "label STRING NOT NULL", "rank INT", "data BLOB")
	schema.Fields[1].DefaultValue, schema.Fields[2].DefaultValue = new("'none'"), new("7")
	f := newFixture(t, schema)
	f.Commit(t, edit{Appends: []row{{"name": "a"}, {"name": "b", "label": "x", "rank": 1}}})
	f.Rows[0]["label"], f.Rows[0]["rank"] = "none", 7
	f.Check(t)
}

type publishSpy struct {
	catalog.Table
	last catalog.Commit
}

func (s *publishSpy) Publish(ctx context.Context, c catalog.Commit) error {
	s.last = c
	return s.Table.Publish(ctx, c)
}

func TestPartitionStatistics(t *testing.T) {
	schema := fileSchema()
	schema.PartitionKeys = []string{"part"}
	f := newFixture(t, schema)
	spy := &publishSpy{Table: f.Table}
	f.Table = spy
	receipt := f.Commit(t, edit{Appends: []row{{"part": "a/b"}, {}, {"part": "a/b"}}})
	if !slices.Equal(receipt.RowIDs, []int64{0, 2, 1}) {
		t.Errorf("the rows got ids %v", receipt.RowIDs)
	}
	sizes, created := receipt.Files, spy.last.Snapshot.TimeMillis
	want := []catalog.Partition{
		{Spec: map[string]string{"part": "a/b"}, RecordCount: 4, FileSizeInBytes: sizes[0].Size + sizes[1].Size},
		{Spec: map[string]string{"part": "__DEFAULT_PARTITION__"}, RecordCount: 2, FileSizeInBytes: sizes[2].Size + sizes[3].Size},
	}
	for i := range want {
		want[i].FileCount, want[i].TotalBuckets, want[i].LastFileCreationTime = 2, -1, created
	}
	if !reflect.DeepEqual(spy.last.Partitions, want) {
		t.Errorf("the statistics are %+v, want %+v", spy.last.Partitions, want)
	}
}

func TestSnapshotInheritsFromItsBase(t *testing.T) {
	f := newFixture(t, fileSchema())
	f.Commit(t, edit{Appends: files("a", "b")})
	f.Commit(t, edit{Deletes: []int64{0}})
	base := *committest.View(t, f.Table).Snapshot
	base.Watermark, base.Statistics, base.NextRowID = new(int64(9)), "stat-1", nil
	writeJSON(t, filepath.Join(f.dir, "snapshot", "snapshot-2"), base)

	f.Commit(t, edit{Appends: files("c")})
	f.Check(t)
	if s := committest.View(t, f.Table).Snapshot; *s.Watermark != 9 || s.Statistics != "stat-1" || *s.NextRowID != 3 {
		t.Errorf("the snapshot is %+v", s)
	}
	f.alter(t, func(*spec.Schema) {})
	f.Commit(t, edit{Appends: files("d")})
	if s := committest.View(t, f.Table).Snapshot; s.Statistics != "" {
		t.Errorf("statistics outlived their schema: %+v", s)
	}
}

func TestGlobalIndexIsKeptAndGuarded(t *testing.T) {
	f := newFixture(t, fileSchema())
	f.Commit(t, edit{Appends: files("a", "b")})
	global := manifest.IndexEntry{Type: "btree", Name: "global", Global: &manifest.GlobalIndex{LastRowID: 1, FieldID: 0}}
	base := *committest.View(t, f.Table).Snapshot
	var err error
	base.IndexManifest, err = manifest.In(f.Table.Files(), f.dir).WriteIndex(t.Context(), []manifest.IndexEntry{global})
	must.Succeed(t, err)
	writeJSON(t, filepath.Join(f.dir, "snapshot", "snapshot-1"), base)

	f.Commit(t, edit{Updates: []row{update(1, "part", "free")}, Deletes: []int64{0}})
	indexes, err := committest.View(t, f.Table).IndexFiles(t.Context())
	if err != nil || len(indexes) != 2 || indexes[0].Global.LastRowID != 1 {
		t.Errorf("the index manifest is %+v, %v", indexes, err)
	}
	_, err = commit.Run(t.Context(), f.Request(t, edit{Updates: []row{update(1, "name", "x")}}))
	wantRefusal(t, err, syscall.ENOTSUP, "global index")
}

func TestRefusedTables(t *testing.T) {
	must.Succeed(t, commit.Check(commit.FileTableSchema(false), "data"))
	must.Succeed(t, commit.Check(commit.FileTableSchema(true), "data"))
	must.Succeed(t, commit.Check(fileSchema("metadata.iceberg.storage=DISABLED", "tag.automatic-creation=process-time"), "data"))
	for _, option := range []string{
		"bucket=4", "row-tracking.enabled=false", "data-evolution.enabled=false", "blob-descriptor-field=data", "blob-view-field=data",
		"type=format-table", "chain-table.enabled=true", "scan.fallback-branch=b", "commit.callbacks=org.Example",
		"metadata.iceberg.storage=hadoop-catalog", "data-file.external-paths.strategy=round-robin", "manifest.format=orc",
		"data-file.path-directory=../other", "data-file.prefix=../x", "fields.name.map.storage-layout=shared-shredding",
	} {
		key, _, _ := strings.Cut(option, "=")
		wantRefusal(t, commit.Check(fileSchema(option), "data"), syscall.ENOTSUP, key)
	}
	keyed := fileSchema()
	keyed.PrimaryKeys = []string{"name"}
	wantRefusal(t, commit.Check(keyed, "data"), syscall.ENOTSUP, "primary key")
	wantRefusal(t, commit.Check(fileSchema(), "name"), syscall.EINVAL, "no BLOB column")
	wantRefusal(t, commit.Check(fileSchema("blob.target-file-size=big"), "data"), syscall.EINVAL, "not a size")
	wantRefusal(t, commit.CheckAppend(committest.Schema("id INT NOT NULL", "data BLOB"), []string{"data"}), syscall.EINVAL, `"id" is NOT NULL`)
}

func TestRefusedChanges(t *testing.T) {
	schema := committest.Schema("name VARCHAR(3) NOT NULL", "part STRING", "data BLOB NOT NULL")
	schema.PartitionKeys = []string{"part"}
	f := newFixture(t, schema)
	f.Commit(t, edit{Appends: files("a", "b")})
	f.Commit(t, edit{Deletes: []int64{0}})
	before := f.stored(t, "*")

	text := func(s string) *column.Vector {
		v := column.New(column.StringType, 1)
		v.AppendString(s)
		return v
	}
	set := func(name string, v *column.Vector) commit.Changes {
		return commit.Changes{Updates: []commit.Update{{RowID: 1, Values: map[string]*column.Vector{name: v}}}}
	}
	for _, test := range []struct {
		changes commit.Changes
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
		_, err := commit.Run(t.Context(), commit.Request{Table: f.Table, Changes: commit.Fixed(test.changes)})
		wantRefusal(t, err, syscall.EINVAL, test.text)
	}
	if after := f.stored(t, "*"); !slices.Equal(before, after) {
		t.Errorf("the table had %q and has %q", before, after)
	}

	plain := newFixture(t, fileSchema("deletion-vectors.enabled=false"))
	plain.Commit(t, edit{Appends: files("a")})
	_, err := commit.Run(t.Context(), plain.Request(t, edit{Deletes: []int64{0}}))
	wantRefusal(t, err, syscall.ENOTSUP, "deletion-vectors.enabled")
}

func appendSource(f *fixture, source *commit.Source) commit.Request {
	return commit.Request{Table: f.Table, Changes: commit.Fixed(commit.Changes{Appends: []commit.Row{{Blobs: map[string]*commit.Blob{"data": {Source: source}}}}})}
}

func TestLargeValueStreams(t *testing.T) {
	const size = 64 << 20
	f := newFixture(t, fileSchema())
	f.Commit(t, edit{Appends: files("warm-up")})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	receipt, err := commit.Run(t.Context(), appendSource(f, &commit.Source{
		Size: size, Open: func(context.Context) (io.ReadCloser, error) { return os.Open("/dev/zero") },
	}))
	runtime.ReadMemStats(&after)
	must.Succeed(t, err)
	if allocated := after.TotalAlloc - before.TotalAlloc; receipt.Files[1].Size < size || allocated > size/2 {
		t.Errorf("a file of %d bytes took %d of memory", receipt.Files[1].Size, allocated)
	}
}

// The requests and the manifest list of a commit must not grow with the table's history.
func TestCommitCostStaysFlat(t *testing.T) {
	const commits, mergeCount = 120, 8
	f := newFixture(t, fileSchema(fmt.Sprint("manifest.merge-min-count=", mergeCount)))
	written := map[string]int64{}
	for i := range commits {
		f.calls.Reset()
		f.Commit(t, edit{Appends: files(fmt.Sprint(i))})
		if f.calls.Total() > 25+mergeCount {
			t.Fatalf("commit %d made the calls %v", i, f.calls.Calls())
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
