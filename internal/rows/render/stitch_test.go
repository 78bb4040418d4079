package render

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format/parquet"
	"github.com/paimonfs/paimonfs/internal/rows/parts"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
	"github.com/paimonfs/paimonfs/spec"
)

func parquetSet(t *testing.T, tb *tabletest.Table, q plan.Query) *parts.Set {
	q.WholeFiles = true
	return must.Get(parts.Of(t.Context(), tb.View(), q, nil))
}

func parquetJob(set *parts.Set) Job {
	job := jobOf(fmt.Sprint(set.Fields))
	for _, part := range set.Parts {
		job.Key += part.Identity
	}
	job.Form, job.Parts = Form{Format: Parquet}, func(context.Context) (*parts.Set, error) { return set, nil }
	return job
}

// wantParquet checks that a set's file has its rows, and how many pieces that took.
func wantParquet(t *testing.T, p *Pool, set *parts.Set, renders int64) []byte {
	t.Helper()
	before := p.Started()
	must.Get(wait(t.Context(), p.File(parquetJob(set))))
	if got := p.Started() - before; got != renders {
		t.Errorf("%d pieces were rendered, want %d", got, renders)
	}
	data := []byte(must.Get(readAll(t.Context(), p.File(parquetJob(set)))))
	got := must.Get(ct.ReadAll(must.Get(parquet.Open(bytes.NewReader(data), int64(len(data)), set.Fields))))
	ct.SameLines(t, ct.Lines(got...), ct.Lines(must.Get(tabletest.ReadAll(t, set.Rows()))...))
	return data
}

// noisyRows do not compress well.
func noisyRows(from, to int) (rows []string) {
	r := rand.New(rand.NewPCG(1, uint64(from)))
	for id := from; id < to; id++ {
		rows = append(rows, fmt.Sprintf("%d,%x", id, r.Uint64()))
	}
	return rows
}

func TestPlainFilesAreCopiedAcrossSchemas(t *testing.T) {
	p, tb := openPool(t, t.TempDir()), tabletest.New(t, "id INT NOT NULL; name STRING; gone INT; day STRING", "partition=day")
	tb.Commit(tb.File("1,a,7,mon", "2,-,8,mon"), tb.File("3,c,9,-"))
	tb.Alter(func(s *spec.Schema) {
		tabletest.AddColumn(s, "name INT")
		s.Fields[1].Name = "label"
		s.Fields = slices.Delete(s.Fields, 2, 3)
	})
	tb.Commit(tb.File("4,d,tue,5"))
	set := parquetSet(t, tb, plan.Query{})
	wantParquet(t, p, set, 0)
	wantParquet(t, p, set.Only(1), 0)
	wantParquet(t, p, parquetSet(t, tb, plan.Query{Columns: []string{"day", "label"}}).Renamed([]string{"label", "id"}), 0)
	wantParquet(t, p, parquetSet(t, tb, tb.Where("day = 'sun'")), 0)
	wantParquet(t, p, parquetSet(t, tb, tb.Where("day = 'mon' and id > 1")), 1)
}

func TestAFooterTakesOneSmallReadOfEachFileOnce(t *testing.T) {
	p, tb := openPool(t, t.TempDir()), tabletest.New(t, "id INT; text STRING")
	var size int64
	for i := range 3 {
		e := tb.File(noisyRows(i*20_000, (i+1)*20_000)...)
		tb.Commit(e)
		size += e.File.Size
	}
	set := parquetSet(t, tb, plan.Query{})
	tb.Store.Reset()
	must.Get(wait(t.Context(), p.File(parquetJob(set))))
	var read int64
	for _, call := range tb.Store.Calls() {
		if call.Op == storetest.Open {
			read += call.Length
		}
	}
	if read == 0 || tb.Requests("data-") != 3 || read > size/50 {
		t.Errorf("%d requests read %d bytes of %d", tb.Requests("data-"), read, size)
	}
	wantStarted(t, p, 0)

	tb.Commit(tb.File("-1,new"))
	set = parquetSet(t, tb, plan.Query{})
	tb.Store.Reset()
	if must.Get(wait(t.Context(), p.File(parquetJob(set)))); tb.Requests("data-") != 1 {
		t.Errorf("after a commit of one file there were %d requests", tb.Requests("data-"))
	}
	wantParquet(t, p, set, 0)
}

func TestOnlyThePartsThatNeedItAreRendered(t *testing.T) {
	dir := t.TempDir()
	p, tb := openPool(t, dir), tabletest.New(t, "id INT NOT NULL; v STRING; day INT NOT NULL", "partition=day", "key=id,day", "bucket=1")
	for day := range 3 {
		tb.Commit(tabletest.AtLevel(5, tb.File(fmt.Sprintf("1,a,%d,1,0", day), fmt.Sprintf("2,b,%d,2,0", day))))
	}
	if data := wantParquet(t, p, parquetSet(t, tb, plan.Query{}), 0); bytes.Contains(data, []byte("_SEQUENCE_NUMBER")) {
		t.Error("the file has a system column")
	}
	tb.Commit(tb.File("1,x,0,3,0"))
	wantParquet(t, p, parquetSet(t, tb, plan.Query{}), 1)
	tb.Commit(tb.File("2,b,1,3,3"))
	first := wantParquet(t, p, parquetSet(t, tb, plan.Query{}), 1)
	if !bytes.Equal(first, wantParquet(t, openPool(t, dir), parquetSet(t, tb, plan.Query{}), 0)) ||
		!bytes.Equal(first, wantParquet(t, openPool(t, t.TempDir()), parquetSet(t, tb, plan.Query{}), 2)) {
		t.Error("another pool gives other bytes")
	}

	// The schema stays when the last copied file goes, and is also that of each part's own file.
	tb.Commit(tb.File("1,y,2,3,0"))
	set := parquetSet(t, tb, plan.Query{})
	wantParquet(t, p, set, 1)
	wantParquet(t, p, set.Only(0), 0)
}

func TestTinyFilesAreRenderedTogether(t *testing.T) {
	p, tb := openPool(t, t.TempDir()), tabletest.New(t, "id INT")
	var entries []*manifest.Entry
	for i := range 5 * fewFiles {
		entries = append(entries, tb.File(fmt.Sprint(i)))
	}
	tb.Commit(entries...)
	if data := wantParquet(t, p, parquetSet(t, tb, plan.Query{}), 1); len(data) > 500 {
		t.Errorf("the file has %d bytes", len(data))
	}
}

func TestALargeFileThatCannotBeCopiedPassesThroughASmallCache(t *testing.T) {
	p, tb := openPool(t, t.TempDir()), tabletest.New(t, "id INT; text STRING")
	tb.Commit(tb.File(noisyRows(0, 200_000)...))
	tb.Alter(func(s *spec.Schema) { s.Fields[0].Type = column.BigIntType })
	set := parquetSet(t, tb, plan.Query{PartBytes: 256 << 10})
	if len(set.Parts) != 1 || set.Parts[0].Plain == nil || len(set.Parts[0].Rows.Splits) < 8 {
		t.Fatalf("the parts are %+v", set.Parts)
	}
	set.Parts[0].Bytes = 7 * pieceText
	if data := wantParquet(t, p, set, 8); len(data) < 3*testDiskSize/2 {
		t.Errorf("the file has only %d bytes", len(data))
	}
}

func TestAllPiecesCountTimeInOneUnit(t *testing.T) {
	p, tb := openPool(t, t.TempDir()), tabletest.New(t, "t TIMESTAMP(9); day INT", "partition=day")
	inNanos := tb.File("2026-01-31T10:00:00.000001,1")
	var file bytes.Buffer
	must.OK(Write(t.Context(), &file, Parquet, rowsOf(tb.Schema.Fields, tabletest.BatchOf(tb.Schema.Fields, []string{"2026-01-31T10:00:00.000001,1"})), 0))
	must.OK(os.WriteFile(tb.Path(inNanos), file.Bytes(), 0o600))
	inNanos.File.Size = int64(file.Len())
	tb.Commit(inNanos)
	wantParquet(t, p, parquetSet(t, tb, plan.Query{}), 0)

	// Java's INT96 is surveyed, and then rendered.
	tb.Commit(tb.File("2026-02-01T10:00:00,2"))
	wantParquet(t, p, parquetSet(t, tb, plan.Query{}), 2)

	// Two more surveys, and all three parts in microseconds.
	tb.Commit(tb.File("9999-12-31T00:00:00,3"))
	wantParquet(t, p, parquetSet(t, tb, plan.Query{}), 5)
}

func TestANullInANotNullColumnMakesEveryColumnOptional(t *testing.T) {
	p, tb := openPool(t, t.TempDir()), tabletest.New(t, "id INT NOT NULL")
	tb.Commit(tb.File("1"))
	set := parquetSet(t, tb, plan.Query{})
	set.Parts = append(set.Parts, parts.Part{Identity: "merged", Rows: rowsOf(set.Fields, ct.Batch(t, ct.Fields("id INT"), []string{ct.Null}))})
	wantParquet(t, p, set, 3)
}

func TestAFileThatDisagreesWithItsManifestIsNotCopied(t *testing.T) {
	for words, damage := range map[string]func(*tabletest.Table, *manifest.Entry){
		"its manifest entry says 3": func(_ *tabletest.Table, e *manifest.Entry) { e.File.RowCount = 3 },
		"not Parquet":               func(_ *tabletest.Table, e *manifest.Entry) { e.File.Size-- },
		"no such file":              func(tb *tabletest.Table, e *manifest.Entry) { tb.Unlink(e) },
	} {
		p, tb := openPool(t, t.TempDir()), tabletest.New(t, "id INT")
		e := tb.File("1", "2")
		damage(tb, e)
		tb.Commit(e)
		_, err := readAll(t.Context(), p.File(parquetJob(parquetSet(t, tb, plan.Query{}))))
		if err == nil || !strings.Contains(err.Error(), words) || !strings.Contains(err.Error(), e.File.Name) {
			t.Errorf("got %v, want an error with %q and the file's name", err, words)
		}
	}
}

func TestACopiedFileThatExpiresFailsTheRead(t *testing.T) {
	p, tb := openPool(t, t.TempDir()), tabletest.New(t, "id INT")
	e := tb.File("1", "2")
	tb.Commit(e)
	file := must.Get(wait(t.Context(), p.File(parquetJob(parquetSet(t, tb, plan.Query{})))))
	tb.Unlink(e)
	if _, err := readAll(t.Context(), file); err == nil || !strings.Contains(err.Error(), e.File.Name) {
		t.Errorf("got %v, want an error with the file's name", err)
	}
}
