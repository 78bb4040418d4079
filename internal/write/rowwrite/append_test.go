package rowwrite_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/committest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/spec"
)

func TestEveryTypeIsAppended(t *testing.T) {
	fields := slices.DeleteFunc(ct.EveryType(), func(f spec.Field) bool { return plan.HoldsBlobs(f.Type) })
	tb, rows := tableOf(t, &spec.Schema{Fields: fields, Options: map[string]string{}}), ct.Random(3, fields, 300)
	tb.run(tb.whole(insert, inBatches(rows, 64)))
	tabletest.Expect(t, tb.view(), plan.Query{}, tabletest.Lines([]*column.Batch{rows})...)
}

func TestNoRowsMakeNoSnapshot(t *testing.T) {
	for _, options := range [][]string{nil, {"primary-key=k", "bucket=2"}, {"primary-key=k", "paimonfs.sole-writer=true"}} {
		tb := newTable(t, "k INT NOT NULL", options...)
		if tb.load(insert, "k"); tb.view().Snapshot != nil {
			t.Errorf("%v: there is a snapshot", options)
		}
	}
}

func TestDefaultsReplaceNulls(t *testing.T) {
	tb := newTable(t, "a INT; b STRING; c INT NOT NULL; d INT")
	tb.Alter(t, func(s *spec.Schema) { s.Fields[1].DefaultValue, s.Fields[2].DefaultValue = new("'none'"), new("7") })
	tb.load(insert, "b,a", "x,1", "-,2")
	tb.expect("1,x,7,-", "2,none,7,-")
	tb.refuses(tb.request(insert, "c", "-"), syscall.EINVAL, "NOT NULL")
}

func TestBucketsKeepTheOrderOfTheirRows(t *testing.T) {
	tb := newTable(t, "k INT; v INT", "bucket=2", "bucket-key=k", "bucket-function.type=mod", "target-file-row-num=2")
	late := tb.prepare(tb.request(insert, "k,v", "2,6", "1,7"))
	tb.load(insert, "k,v", "4,1", "3,2", "2,3", "0,4", "-1,5")
	must.Succeed(t, tb.commit(late.Edit))
	tabletest.Expect(t, tb.view(), plan.Query{}, "4,1", "2,3", "0,4", "2,6", "3,2", "-1,5", "1,7")
	ct.SameLines(t, describe(tb.Files(t), func(e *manifest.Entry) string {
		return fmt.Sprintf("%d/%d: %d-%d", e.Bucket, e.TotalBuckets, e.File.MinSequence, e.File.MaxSequence)
	}), []string{"0/2: 0-1", "0/2: 2-2", "1/2: 0-1", "0/2: 3-3", "1/2: 2-2"})
}

func TestARetryTakesNewRowIDsAndUploadsNothing(t *testing.T) {
	tb := newTable(t, "p STRING; v INT", "partition=p", "row-tracking.enabled=true")
	ours, attempts := tb.prepare(tb.request(insert, "p,v", "a,1", "b,2", "a,3")), 0
	must.Succeed(t, tb.commit(func(ctx context.Context, view *plan.View) (*commit.Edit, error) {
		edit := must.Get(ours.Edit(ctx, view))
		if attempts++; attempts == 1 {
			tb.load(insert, "p,v", "c,0")
			return edit, nil
		}
		for _, file := range edit.Added {
			file.Write = nil
		}
		return edit, nil
	}))
	tb.load(overwrite, "p,v", "b,4")
	tabletest.Expect(t, tb.view(), plan.Query{Columns: []string{"v", plan.RowID}}, "1,1", "3,2", "4,4", "0,0")
}

func TestAnOverwriteDropsTheDeletionVectorsOfItsPartitions(t *testing.T) {
	schema := committest.FileSchema()
	schema.PartitionKeys = []string{"part"}
	tb := tableOf(t, schema)
	tb.load(insert, "name,part", "a,x", "b,x", "c,y", "d,y")
	tb.Commit(t, committest.Edit{Deletes: []int64{0, 2}})
	tb.load(overwrite, "name,part", "e,x")
	tabletest.Expect(t, tb.view(), plan.Query{Columns: []string{"name"}}, "e", "d")
	if indexes := must.Get(tb.view().IndexFiles(tb.ctx)); len(indexes) != 1 {
		t.Errorf("%d index files are left, want 1", len(indexes))
	}
}

func TestBlobsGoToFilesOfTheirOwn(t *testing.T) {
	tb := tableOf(t, committest.FileSchema("target-file-row-num=4", "blob.target-file-size=1500 b"))
	rows, want := tabletest.BatchOf(tb.Schema.Fields, nil), []harness.Row{}
	for i := range 6 {
		data, row := bytes.Repeat([]byte{byte(i)}, 1000), harness.Row{"name": fmt.Sprint(i), "part": nil, "data": nil, plan.RowID: i}
		rows.Columns[0].AppendString(fmt.Sprint(i))
		rows.Columns[1].AppendNull()
		if i < 4 {
			rows.Columns[2].AppendBytes(data)
			row["data"] = harness.Digest(data)
		} else {
			rows.Columns[2].AppendNull()
		}
		rows.Len, want = i+1, append(want, row)
	}
	tb.run(tb.whole(insert, inBatches(rows, 5)))
	harness.Same(t, "the rows", committest.Read(t, tb.Table), want)
	ct.SameLines(t, describe(tb.Files(t), func(e *manifest.Entry) string {
		return fmt.Sprint(*e.File.FirstRowID, e.File.RowCount, e.File.WriteCols)
	}),
		[]string{"0 4 [name part]", "0 2 [data]", "2 2 [data]", "4 2 [name part]", "4 2 [data]"})
}

func TestADescriptorColumnTakesOnlyDescriptors(t *testing.T) {
	tb := tableOf(t, committest.FileSchema("blob-descriptor-field=data"))
	rows := tabletest.BatchOf(tb.Schema.Fields, []string{"a,x,-"})
	rows.Columns[2] = column.New(rows.Columns[2].Type, 1)
	rows.Columns[2].AppendString("a picture")
	tb.refuses(tb.whole(insert, inBatches(rows, 1)), syscall.EINVAL, `row 1, column "data"`)
}

func TestStatisticsFollowTheOptions(t *testing.T) {
	const columns = "n INT; f DOUBLE; s STRING"
	rows := []string{"3,0,abcdé", "-,-1.5,ab\U0010ffff\U0010ffff", "-2,-,aaaaa"}
	for _, test := range []struct {
		options []string
		rows    []string
		want    string
	}{
		{nil, rows, "[n f s] [-2,-1.5,aaaaa 3,0.0,ab\U0010ffff\U0010ffff] [1 1 0]"},
		{nil, []string{"-,NaN,-", "-,1,-"}, "[n f s] [-,-,- -,-,-] [2 0 2]"},
		{[]string{"metadata.stats-mode=truncate(3)"}, rows, "[n f s] [-2,-1.5,aaa 3,0.0,ac] [1 1 0]"},
		{[]string{"metadata.stats-mode=counts", "fields.f.stats-mode=none"}, rows, "[n s] [-,- -,-] [1 0]"},
		{[]string{"metadata.stats-keep-first-n-columns=1"}, rows, "[n] [-2 3] [1]"},
		{[]string{"metadata.stats-keep-first-n-columns=1", "metadata.stats-dense-store=false"}, rows, "[n f s] [-2,-,- 3,-,-] [1 -1 -1]"},
	} {
		tb := newTable(t, columns, test.options...)
		tb.load(insert, "n,f,s", test.rows...)
		file := tb.Files(t)[0].File
		names := plan.ValueStatsColumns(tb.Schema, &file)
		fields := slices.DeleteFunc(slices.Clone(tb.Schema.Fields), func(f spec.Field) bool { return !slices.Contains(names, f.Name) })
		if got := fmt.Sprint(names, decode(fields, file.ValueStats.Min, file.ValueStats.Max), file.ValueStats.NullCounts); got != test.want {
			t.Errorf("%v: got %s, want %s", test.options, got, test.want)
		}
	}
}
