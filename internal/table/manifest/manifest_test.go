package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/avro/ocf"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/fixture"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage/local"
)

var targetSize = options.ManifestSize.Default

func dirIn(t testing.TB, table string) Dir {
	return In(catalogtest.Files(t, local.New(), cache.Config{}), table)
}

var partitionKeys = []spec.Field{{Name: "p", Type: column.IntType}}

// partitionOf takes -1 for NULL.
func partitionOf(n int64) []byte {
	v := column.New(column.IntType, 1)
	if n == -1 {
		v.AppendNull()
	} else {
		v.AppendInt(n)
	}
	return column.EncodeRow([]*column.Vector{v}, 0)
}

func entry(kind Kind, name string, level int) *Entry {
	return &Entry{Kind: kind, Partition: partitionOf(1), File: FileMeta{Name: name, Level: level}}
}

// avroContent reads a file with a library that shares nothing with our reader.
func avroContent(t *testing.T, location string) (schema any, codec string, records []any) {
	r := must.Get(ocf.NewReader(bytes.NewReader(must.Get(os.ReadFile(location)))))
	defer r.Close()
	if err := json.Unmarshal(r.Metadata()["avro.schema"], &schema); err != nil {
		t.Fatal(err)
	}
	for record := any(nil); r.Decode(&record) == nil; record = nil {
		records = append(records, record)
	}
	return schema, string(r.Metadata()["avro.codec"]), records
}

func TestRewritingJavasFilesChangesNothing(t *testing.T) {
	ctx, out := t.Context(), dirIn(t, t.TempDir())
	same := func(java, ours string) {
		t.Helper()
		wantSchema, _, want := avroContent(t, java) // the fixture turns compression off in some tables
		schema, codec, got := avroContent(t, ours)
		if codec != "zstandard" || !reflect.DeepEqual(schema, wantSchema) || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s became %s\n%v\n%v\nfrom\n%v\n%v", java, codec, schema, got, wantSchema, want)
		}
	}
	snapshots := must.Get(filepath.Glob(fixture.Copy(t) + "/*/*/snapshot/snapshot-*"))
	indexes := 0
	for _, file := range snapshots {
		table := filepath.Dir(filepath.Dir(file))
		java, s := dirIn(t, table), must.Get(spec.ParseSnapshot(must.Get(os.ReadFile(file))))
		keys := must.Get(spec.ParseSchema(must.Get(os.ReadFile(table + "/schema/schema-0")))).PartitionFields()
		list := must.Get(java.ReadList(ctx, s.DeltaManifestList, s.DeltaManifestListSize))
		name, _, err := out.WriteList(ctx, list)
		same(java.Location(s.DeltaManifestList), out.Location(must.Get(name, err)))
		for _, m := range list {
			written := must.Get(out.Write(ctx, keys, must.Get(java.Read(ctx, m)), targetSize))[0]
			same(java.Location(m.Name), out.Location(written.Name))
			if written.Name, written.Size = m.Name, m.Size; !reflect.DeepEqual(written, m) {
				t.Errorf("we sum up %s as\n%+v, and Java as\n%+v", m.Name, written, m)
			}
		}
		if s.IndexManifest != "" {
			indexes++
			same(java.Location(s.IndexManifest), out.Location(must.Get(out.WriteIndex(ctx, must.Get(java.ReadIndex(ctx, s.IndexManifest))))))
		}
	}
	if indexes == 0 {
		t.Error("the fixture has no index manifest")
	}
}

func TestEveryFieldRoundTrips(t *testing.T) {
	ctx, d := t.Context(), dirIn(t, t.TempDir())
	stats := Stats{Min: partitionOf(1), Max: partitionOf(2), NullCounts: []int64{3, -1}}
	entries := []*Entry{{Kind: Delete, Partition: partitionOf(-1), Bucket: 4, TotalBuckets: 5, File: FileMeta{
		Name: "f", Size: 6, RowCount: 7, MinKey: partitionOf(8), MaxKey: partitionOf(9),
		KeyStats: Stats{Min: emptyRow, Max: emptyRow}, ValueStats: stats,
		MinSequence: 10, MaxSequence: 11, SchemaID: 12, Level: 13, ExtraFiles: []string{"x"}, CreationTime: time.UnixMilli(14).UTC(),
		DeleteRowCount: new(int64(15)), EmbeddedIndex: []byte{}, Source: new(int64(1)), ValueStatsCols: []string{},
		ExternalPath: "s3://b/f", FirstRowID: new(int64(16)), WriteCols: []string{"a", "b"}, WriteColsSequences: []int64{17, 18},
	}}}
	list := must.Get(d.Write(ctx, partitionKeys, entries, targetSize))
	if got := must.Get(d.Read(ctx, list[0])); !reflect.DeepEqual(got, entries) {
		t.Errorf("got %+v, want %+v", got[0], entries[0])
	}
	indexes := []IndexEntry{
		{Partition: emptyRow, Type: DeletionVectors, Name: "i", Ranges: []DeletionRange{{"f", 1, 2, nil}, {"g", 3, 4, new(int64(5))}}},
		{Partition: partitionOf(1), Bucket: 1, Type: "btree", Name: "j", Size: 2, RowCount: 3, ExternalPath: "/x", Global: &GlobalIndex{
			FirstRowID: 4, LastRowID: 5, FieldID: 6, ExtraFieldIDs: []int64{7}, IndexMeta: []byte{8}, SourceMeta: []byte{9},
		}},
	}
	if got := must.Get(d.ReadIndex(ctx, must.Get(d.WriteIndex(ctx, indexes)))); !reflect.DeepEqual(got, indexes) {
		t.Errorf("got %+v, want %+v", got, indexes)
	}
}

func TestListStatistics(t *testing.T) {
	entries := []*Entry{
		{Partition: partitionOf(-1), Bucket: 2, File: FileMeta{SchemaID: 3, FirstRowID: new(int64(10)), RowCount: 5}},
		{Partition: partitionOf(7), Kind: Delete, File: FileMeta{Level: 4, FirstRowID: new(int64(2)), RowCount: 1}},
		{Partition: partitionOf(-5), File: FileMeta{FirstRowID: new(int64(3)), RowCount: 1}},
	}
	want := ListEntry{
		Added: 2, Deleted: 1, SchemaID: 3, PartitionStats: Stats{partitionOf(-5), partitionOf(7), []int64{1}},
		MinBucket: new(int64(0)), MaxBucket: new(int64(2)), MinLevel: new(int64(0)), MaxLevel: new(int64(4)),
		MinRowID: new(int64(2)), MaxRowID: new(int64(14)),
	}
	if got := must.Get(summarize(partitionKeys, entries)); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	if entries[1].File.FirstRowID = nil; must.Get(summarize(partitionKeys, entries)).MinRowID != nil {
		t.Error("row ids are bounded although a file has none")
	}
}

func manyEntries(n int) (entries []*Entry) {
	random := rand.New(rand.NewPCG(1, 1))
	for range n {
		entries = append(entries, entry(Add, fmt.Sprintf("data-%x.parquet", random.Uint64()), 0))
	}
	return entries
}

func TestWriteRolls(t *testing.T) {
	ctx, d, entries := t.Context(), dirIn(t, t.TempDir()), manyEntries(3000)
	list := must.Get(d.Write(ctx, partitionKeys, entries, 8<<10))
	got := slices.Concat(must.Get(d.ReadAll(ctx, list))...)
	if len(list) < 2 || !slices.EqualFunc(got, entries, func(a, b *Entry) bool { return a.File.Name == b.File.Name }) {
		t.Errorf("%d manifests hold %d entries", len(list), len(got))
	}
}

func TestAWriterDoesNotFetchWhatItWrote(t *testing.T) {
	ctx, d := t.Context(), dirIn(t, t.TempDir())
	m := must.Get(d.Write(ctx, partitionKeys, manyEntries(3), targetSize))[0]
	must.Succeed(t, os.Remove(d.Location(m.Name)))
	if entries, err := d.Read(ctx, m); len(entries) != 3 {
		t.Errorf("%d entries, %v", len(entries), err)
	}
}

func TestACutFileIsNeverFewerEntries(t *testing.T) {
	ctx, table := t.Context(), t.TempDir()
	m := must.Get(dirIn(t, table).Write(ctx, partitionKeys, manyEntries(2000), targetSize))[0]
	d := dirIn(t, table)
	data := must.Get(os.ReadFile(d.Location(m.Name)))
	sync := data[len(data)-16:]
	betweenBlocks := bytes.LastIndex(data[:len(data)-16], sync) + 16
	for _, size := range []int{0, 3, betweenBlocks, len(data) - 1} {
		must.Succeed(t, os.WriteFile(d.Location(m.Name), data[:size], 0o644))
		for _, m.Size = range []int64{int64(len(data)), 0} {
			if got, err := d.Read(ctx, m); err == nil || !strings.Contains(err.Error(), m.Name) {
				t.Errorf("cut to %d bytes: %d entries, %v", size, len(got), err)
			}
		}
	}
	if _, err := d.ReadList(ctx, "../../other/manifest/list", 0); err == nil || errors.Is(err, os.ErrNotExist) {
		t.Errorf("a name with a path: %v", err)
	}
}

// futureManifest writes an entry as a later Paimon might.
func futureManifest(t *testing.T, d Dir, version int64) ListEntry {
	future := newRecordType("manifest", version, append(slices.Clone(entryRecord.fields[1:]), required("_NEW", long))...)
	data, _, err := encodeFile(future, []*Entry{entry(Add, "future", 0)}, func(e *Entry) []any { return append(In(nil, "").encodeEntry(e), 1) }, 0)
	name := fmt.Sprint("manifest-future-", version)
	storetest.Put(t, d.files.Store(), d.Location(name), must.Get(data, err))
	return ListEntry{Name: name, Size: int64(len(data)), Added: 1}
}

func TestFilesOfALaterPaimon(t *testing.T) {
	ctx, d := t.Context(), dirIn(t, t.TempDir())
	_, err := d.Read(ctx, futureManifest(t, d, 3))
	if refused, is := errors.AsType[*refusal.Error](err); !is || refused.Errno != syscall.ENOTSUP || !strings.Contains(err.Error(), "_VERSION") {
		t.Errorf("version 3: %v", err)
	}

	future := futureManifest(t, d, 2)
	if _, err := d.Write(ctx, partitionKeys, must.Get(d.Read(ctx, future)), targetSize); !errors.Is(err, ErrNotRewritable) {
		t.Errorf("copying an entry with an unknown field: %v", err)
	}
	small := func(name string) ListEntry {
		return must.Get(d.Write(ctx, partitionKeys, []*Entry{entry(Add, name, 0)}, targetSize))[0]
	}
	merged := must.Get(d.Merge(ctx, partitionKeys, []ListEntry{small("a"), small("b"), future, small("c"), small("d")}, targetSize, 2))
	if len(merged) != 3 || merged[1].Name != future.Name || merged[0].Added != 2 || merged[2].Added != 2 {
		t.Errorf("merged into %+v", merged)
	}
}

func TestMergeKeepsTheLiveFiles(t *testing.T) {
	ctx, d := t.Context(), dirIn(t, t.TempDir())
	var list []ListEntry
	for _, entries := range [][]*Entry{
		{entry(Add, "old", 0), entry(Add, "stays", 0)},
		{entry(Add, "moved", 0), entry(Add, "brief", 0)},
		{entry(Delete, "old", 0), entry(Delete, "brief", 0), entry(Delete, "moved", 0), entry(Add, "moved", 5)},
	} {
		list = append(list, must.Get(d.Write(ctx, partitionKeys, entries, targetSize))...)
	}
	if kept := must.Get(d.Merge(ctx, partitionKeys, list, targetSize, int(options.ManifestMergeCount.Default))); !reflect.DeepEqual(kept, list) {
		t.Errorf("three small manifests became %+v", kept)
	}
	const target = 1 << 20
	large := slices.Clone(list)
	must.Get(d.Read(ctx, list[0]))
	large[0].Size = target
	merged := must.Get(d.Merge(ctx, partitionKeys, large, target, 2))
	var live []string
	for _, e := range Live(slices.Concat(must.Get(d.ReadAll(ctx, merged))...)) {
		live = append(live, fmt.Sprint(e.File.Name, e.File.Level))
	}
	if len(merged) != 2 || merged[1].Added != 1 || merged[1].Deleted != 1 || !slices.Equal(live, []string{"stays0", "moved5"}) {
		t.Errorf("%q are live in %+v", live, merged)
	}
}

func FuzzDecode(f *testing.F) {
	schema := must.Get(entryRecord.avro())
	var plain bytes.Buffer // uncompressed, so that changes reach the records
	w := must.Get(ocf.NewWriter(&plain, schema))
	must.OK(errors.Join(w.Encode(named(entryRecord.fields, append([]any{2}, In(nil, "").encodeEntry(entry(Add, "f", 0))...))), w.Close()))
	f.Add(plain.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, _, _ := decodeFile(data, entryRecord, decodeEntry)
		for _, e := range entries {
			if e.File.RowCount < 0 || e.Kind > Delete {
				t.Errorf("accepted %+v", e)
			}
		}
	})
}
