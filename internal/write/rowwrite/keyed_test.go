package rowwrite_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/rowwrite"
	"github.com/paimonfs/paimonfs/spec"
)

func keyedTable(t *testing.T, columns string, options ...string) *table {
	return newTable(t, "k INT NOT NULL; "+columns, append([]string{"primary-key=k", "bucket=1"}, options...)...)
}

func TestARetryIsNewerThanItsRival(t *testing.T) {
	tb := keyedTable(t, "v STRING", "changelog-producer=input")
	ours := tb.prepare(tb.request(insert, "k,v", "1,ours", "2,ours"))
	attempts := 0
	must.Succeed(t, tb.commit(func(ctx context.Context, view *plan.View) (*commit.Edit, error) {
		if attempts++; attempts == 1 {
			tb.load(insert, "k,v", "1,rival", "3,rival")
			tb.load(remove, "k", "2")
		}
		return ours.Edit(ctx, view)
	}))
	tb.expect("1,ours", "2,ours", "3,rival")
	if files := tb.Stored(t, "*.parquet"); attempts != 2 || len(files) != 6 {
		t.Errorf("%d attempts left %v, want 2, and a data file and a changelog file for each commit", attempts, files)
	}
}

func TestABusyRivalDoesNotStarveALoad(t *testing.T) {
	tb := keyedTable(t, "v STRING")
	ours := tb.prepare(tb.request(insert, "k,v", "1,ours"))
	// The rival commits during every upload, but not during an attempt that needs none.
	uploaded, attempts := map[string]bool{}, 0
	must.Succeed(t, tb.commit(func(ctx context.Context, view *plan.View) (*commit.Edit, error) {
		attempts++
		edit := must.Get(ours.Edit(ctx, view))
		if content := edit.Added[0].Content; !uploaded[content] {
			uploaded[content] = true
			tb.load(insert, "k,v", "1,rival")
		}
		return edit, nil
	}))
	if tb.expect("1,ours"); attempts != 4 {
		t.Errorf("it took %d attempts, want 4", attempts)
	}
}

func TestRenumberingKeepsEveryType(t *testing.T) {
	fields := slices.DeleteFunc(ct.EveryType(), func(f spec.Field) bool { return plan.HoldsBlobs(f.Type) })
	fields = append(fields, spec.Field{ID: 9999, Name: "k", Type: ct.Type("INT NOT NULL")})
	rows := ct.Random(1, fields, 300)
	for i := range rows.Len {
		rows.Columns[len(fields)-1].Ints[i] = int64(i)
	}
	tb := tableOf(t, &spec.Schema{Fields: fields, PrimaryKeys: []string{"k"}, Options: map[string]string{"bucket": "1"}})
	ours := tb.prepare(tb.whole(insert, inBatches(rows, 100)))
	tb.load(remove, "k", "7")
	must.Succeed(t, tb.commit(ours.Edit))
	tb.expect(tabletest.Lines([]*column.Batch{rows})...)
}

func TestADeleteNeedsOnlyTheKey(t *testing.T) {
	schema := &spec.Schema{Fields: ct.Fields("k INT NOT NULL"), PrimaryKeys: []string{"k"}, Options: map[string]string{"bucket": "1"}}
	for _, field := range ct.EveryType() {
		if required := *field.Type; !plan.HoldsBlobs(field.Type) {
			required.NotNull = true
			schema.Fields = append(schema.Fields, spec.Field{ID: field.ID + 1000, Name: field.Name, Type: &required})
		}
	}
	tb, rows := tableOf(t, schema), ct.Random(2, schema.Fields, 2)
	copy(rows.Columns[0].Ints, []int64{1, 2})
	tb.run(tb.whole(insert, inBatches(rows, 2)))
	tb.load(remove, "k", "1", "5")
	tb.expect(tabletest.Lines([]*column.Batch{rows.Slice(1, 2)})...)
	if got := *tb.Files(t)[1].File.DeleteRowCount; got != 2 {
		t.Errorf("the file counts %d deletes, want 2", got)
	}
}

func TestTheValuesOfADeleteDoNotComeBack(t *testing.T) {
	for _, options := range [][]string{
		{"merge-engine=aggregation", "fields.n.aggregate-function=sum", "aggregation.remove-record-on-delete=true"},
		{"merge-engine=partial-update", "partial-update.remove-record-on-delete=true"},
		{"merge-engine=partial-update", "fields.s.sequence-group=n", "partial-update.remove-record-on-sequence-group=s"},
	} {
		tb := keyedTable(t, "s INT; n INT NOT NULL; v STRING", options...)
		tb.load(insert, "k,s,n,v", "1,1,5,old")
		tb.load(remove, "k,s,n,v", "1,1,5,old")
		tb.expect()
		tb.load(insert, "k,s,n", "1,2,2")
		tb.expect("1,2,2,-")
	}
}

func TestRowKindsAreFoldedAsJavaDoes(t *testing.T) {
	tb := keyedTable(t, "op STRING; n INT", "rowkind.field=op", "merge-engine=aggregation", "fields.n.aggregate-function=sum", "aggregation.remove-record-on-delete=true")
	tb.load(insert, "k,op,n", "1,+I,10", "2,+i,20", "3,+I,30")
	tb.load(insert, "k,op,n", "1,-U,10", "2,+U,1", "1,+U,11", "2,-D,-", "3,-U,4")
	tb.expect("1,+U,11", "3,-,26")
}

func TestAKeyMayRepeatOverManyBatches(t *testing.T) {
	tb := keyedTable(t, "n BIGINT", "merge-engine=aggregation", "fields.n.aggregate-function=sum")
	batch := tabletest.BatchOf(tb.Schema.Fields, append(slices.Repeat([]string{"2,1"}, 998), "1,1", "3,1"))
	tb.run(tb.whole(insert, &generated{batches: 150, batch: func(int) *column.Batch { return batch }}))
	tb.expect("1,150", "2,149700", "3,150")
}

func TestAnInputChangelogHasEveryRow(t *testing.T) {
	tb := keyedTable(t, "v STRING", "changelog-producer=input", "changelog-file.prefix=log-")
	tb.load(insert, "k,v", "2,a", "1,b", "2,c")
	if s := tb.view().Snapshot; *s.ChangelogRecordCount != 3 || *s.DeltaRecordCount != 2 {
		t.Errorf("the snapshot has %d changes and %d records, want 3 and 2", *s.ChangelogRecordCount, *s.DeltaRecordCount)
	}
	tb.load(overwrite, "k,v", "3,d")
	if logs := tb.Stored(t, "log-*"); len(logs) != 1 || tb.view().Snapshot.ChangelogManifestList != "" {
		t.Errorf("there are %v, want none from the overwrite", logs)
	}
}

func TestAnOverwriteShowsWhereOtherLoadsAreHidden(t *testing.T) {
	for _, option := range []string{"deletion-vectors.enabled=true", "merge-engine=first-row"} {
		tb := keyedTable(t, "v STRING", option, "num-levels=3")
		tb.load(overwrite, "k,v", "2,a", "1,b")
		if tb.expect("1,b", "2,a"); tb.Files(t)[0].File.Level != 2 {
			t.Errorf("%s: the file is at level %d, want 2", option, tb.Files(t)[0].File.Level)
		}
	}
	tb := keyedTable(t, "op STRING", "deletion-vectors.enabled=true", "rowkind.field=op")
	tb.load(overwrite, "k,op", "1,+I", "2,+I", "1,-D", "3,-U")
	if tb.expect("2,+I"); tb.Files(t)[0].File.RowCount != 1 {
		t.Error("the top level has retractions")
	}
}

func TestPostponedFilesHaveTheNamesThatJavaParses(t *testing.T) {
	tb := keyedTable(t, "v STRING", "bucket=-2", "paimonfs.hidden-writes=true")
	tb.load(insert, "k,v", "1,a")
	tb.expect()
	files := must.Get(filepath.Glob(filepath.Join(tb.Dir, "bucket-postpone", "data--u-paimonfs-s-0-w-*-0.parquet")))
	if e := tb.Files(t)[0]; len(files) != 1 || e.Bucket != -2 || e.TotalBuckets != -2 {
		t.Errorf("got %v in bucket %d of %d", files, e.Bucket, e.TotalBuckets)
	}
}

func TestDynamicBucketsKeepTheirKeys(t *testing.T) {
	tb := keyedTable(t, "v INT", "bucket=-1", "paimonfs.sole-writer=true", "dynamic-bucket.target-row-num=10", "dynamic-bucket.max-buckets=4")
	var rows []string
	for _, step := range []struct {
		keys int
		want []int64 // in each bucket
	}{{15, []int64{10, 5}}, {32, []int64{10, 10, 10, 2}}, {32, []int64{10, 10, 10, 2}}, {45, []int64{15, 10, 10, 10}}} {
		rows = nil
		for k := range step.keys {
			rows = append(rows, fmt.Sprint(k, ",", len(tb.Files(t))))
		}
		tb.load(insert, "k,v", rows...)
		tb.expect(rows...)
		indexes, hashes := must.Get(tb.view().IndexFiles(tb.ctx)), map[uint32]bool{}
		got := make([]int64, len(indexes))
		for _, index := range indexes {
			got[index.Bucket] = index.RowCount
			for hash := range slices.Chunk(must.Get(os.ReadFile(filepath.Join(tb.Dir, "index", index.Name))), 4) {
				hashes[binary.BigEndian.Uint32(hash)] = true
			}
		}
		const javaHashOf5 = 260196596
		if !slices.Equal(got, step.want) || len(hashes) != step.keys || !hashes[javaHashOf5] {
			t.Fatalf("%d keys are indexed as %v with %d hashes, want %v", step.keys, got, len(hashes), step.want)
		}
	}

	stale := tb.prepare(tb.request(insert, "k,v", "100,0"))
	tb.load(overwrite, "k,v", "44,0")
	if err := tb.commit(stale.Edit); !errors.Is(err, rowwrite.ErrStale) {
		t.Errorf("got %v after the index changed", err)
	}
	indexes := must.Get(tb.view().IndexFiles(tb.ctx))
	if len(indexes) != 1 || indexes[0].RowCount != 1 {
		t.Errorf("the overwrite left the indexes %+v", indexes)
	}
	must.Succeed(t, tb.commit(func(context.Context, *plan.View) (*commit.Edit, error) {
		return &commit.Edit{Kind: commit.Append, RemovedIndexes: indexes}, nil
	}))
	tb.refuses(tb.request(insert, "k,v", "44,1"), syscall.ENOTSUP, "has no hash index")
}

func TestAnotherBucketCountNeedsAnOverwrite(t *testing.T) {
	for _, option := range []string{"primary-key=p,k", "bucket-key=k"} {
		tb := newTable(t, "p STRING NOT NULL; k INT NOT NULL", "partition=p", "bucket=2", option)
		tb.load(insert, "p,k", "a,1")
		stale := tb.prepare(tb.request(insert, "p,k", "a,2"))
		tb.Alter(t, func(s *spec.Schema) { s.Options = map[string]string{"bucket": "3", "bucket-key": "k"} })
		if err := tb.commit(stale.Edit); !errors.Is(err, rowwrite.ErrStale) {
			t.Errorf("got %v after the schema changed", err)
		}
		tb.refuses(tb.request(insert, "p,k", "a,2"), syscall.ENOTSUP, "p=a has files in 2 buckets")
		tb.load(insert, "p,k", "b,1")
		tb.load(overwrite, "p,k", "a,3")
		tb.load(insert, "p,k", "a,4")
		tb.expect("a,3", "a,4", "b,1")
	}
}

func TestDisturbs(t *testing.T) {
	tb := newTable(t, "p STRING NOT NULL; k INT NOT NULL", "partition=p", "primary-key=p,k", "bucket=2", "bucket-function.type=mod")
	upsert, replace := tb.prepare(tb.request(insert, "p,k", "a,10", "a,20")), tb.prepare(tb.request(overwrite, "p,k", "a,10"))
	for since, test := range []struct {
		mode              rowwrite.Mode
		row               string
		upsert, overwrite bool
	}{
		{insert, "b,10", false, false},
		{insert, "a,15", false, true},
		{insert, "a,22", false, true},
		{remove, "a,20", true, true},
		{overwrite, "b,10", false, false},
		{overwrite, "a,99", true, true},
	} {
		tb.load(test.mode, "p,k", test.row)
		for prepared, want := range map[*rowwrite.Prepared]bool{upsert: test.upsert, replace: test.overwrite} {
			if got := must.Get(prepared.Disturbs(tb.ctx, tb.view(), int64(since))); got != want {
				t.Errorf("%+v: got %v for mode %v", test, got, prepared.Mode)
			}
		}
	}
}

func TestKeyBoundsAreWholeAndStatisticsAreCut(t *testing.T) {
	tb := newTable(t, "k STRING NOT NULL", "primary-key=k", "bucket=1")
	low, high := strings.Repeat("a", 200), strings.Repeat("b", 200)
	tb.load(insert, "k", high, low)
	file := tb.Files(t)[0].File
	got := decode(tb.Schema.Fields, file.MinKey, file.MaxKey, file.KeyStats.Min, file.KeyStats.Max, file.ValueStats.Min, file.ValueStats.Max)
	ct.SameLines(t, got, []string{low, high, low[:128], high[:127] + "c", low[:16], high[:15] + "c"})
}

// decode returns BinaryRows as text.
func decode(fields []spec.Field, rows ...[]byte) []string {
	batch := tabletest.BatchOf(fields, nil)
	for _, row := range rows {
		must.OK(column.DecodeRow(row, batch.Columns))
		batch.Len++
	}
	return tabletest.Lines([]*column.Batch{batch})
}

func describe(files []*manifest.Entry, text func(*manifest.Entry) string) (lines []string) {
	for _, file := range files {
		lines = append(lines, text(file))
	}
	return lines
}
