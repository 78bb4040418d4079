package read_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/base/setting"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"

	parquetgo "github.com/parquet-go/parquet-go"

	"github.com/paimonfs/paimonfs/internal/table/access"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

var all = plan.Query{}

func columns(names ...string) plan.Query { return plan.Query{Columns: append([]string{}, names...)} }

func TestProjectionAndFilter(t *testing.T) {
	tb := tabletest.New(t, "id INT; name STRING; dt DATE", "partition=dt")
	tb.Expect(all)
	tb.Commit(tb.File("3,c,2024-01-03"), tb.File("1,a,2024-01-02", "2,-,2024-01-02"))
	tb.Expect(all, "1,a,2024-01-02", "2,-,2024-01-02", "3,c,2024-01-03")
	tb.Expect(columns("dt", "id", "dt"), "2024-01-02,1,2024-01-02", "2024-01-02,2,2024-01-02", "2024-01-03,3,2024-01-03")
	tb.Expect(columns(), "", "", "")
	q := tb.Where("name is null or dt > '2024-01-02'")
	q.Columns = []string{"id"}
	tb.Expect(q, "2", "3")
	q.Partition = []string{"dt=19724"}
	tb.Expect(q, "2")
	tb.Expect(plan.Query{Partition: []string{"dt=soon"}})
	tb.Fails(columns("nope"), syscall.EINVAL, `"nope"`)
	tb.Fails(columns(plan.RowID), syscall.EINVAL, plan.RowID)
}

func TestAFileIsKnownByItsLevelToo(t *testing.T) {
	tb := tabletest.New(t, "id INT")
	moved, dropped := tb.File("1"), tb.File("2")
	first := tb.Commit(moved, dropped)
	tb.Commit(tabletest.AtLevel(5, moved), tabletest.Removal(moved), tabletest.Removal(dropped))
	tb.Expect(all, "1")
	tabletest.Expect(t, must.Get(plan.At(t.Context(), tb.Open(), first, nil)), all, "1", "2")
}

func TestSchemaEvolution(t *testing.T) {
	tb := tabletest.New(t, "a INT; b STRING; c INT")
	first := tb.Commit(tb.File("9,old,1", "10,old,2"))
	tb.Alter(func(s *spec.Schema) {
		s.Fields[0].Type = tabletest.TypeOf("STRING")
		s.Fields = slices.Delete(s.Fields, 1, 2)
		s.Fields[1].Name = "renamed"
		tabletest.AddColumn(s, "b STRING")
	})
	tb.Expect(all, "9,1,-", "10,2,-")
	tb.Commit(tb.File("x,3,new"))
	tb.Expect(tb.Where("b is null"), "9,1,-", "10,2,-")
	tb.Expect(tb.Where("renamed = 2"), "10,2,-")
	// As text the bounds 9 and 10 are in the other order.
	tb.Expect(tb.Where("a < '2'"), "10,2,-")
	tabletest.Expect(t, must.Get(plan.At(t.Context(), tb.Open(), first, nil)), all, "9,old,1", "10,old,2")

	tb.Alter(func(s *spec.Schema) { s.Fields[1].Type = tabletest.TypeOf("VARIANT") })
	tb.Fails(all, syscall.ENOTSUP, "renamed")
	must.Succeed(t, os.Remove(tb.Dir+"/schema/schema-0"))
	tb.EmptyCache()
	tb.Fails(columns("a"), syscall.EIO, "schema-0")
}

func TestStatisticsSkipFiles(t *testing.T) {
	tb := tabletest.New(t, "id INT; name STRING")
	dense := tb.Unlink(tb.File("20,x"))
	dense.File.ValueStatsCols, dense.File.ValueStats = []string{"name"}, manifest.StatsOf(tabletest.BatchOf(tb.Schema.Fields[1:], []string{"x"}).Columns)
	none := tb.File("30,b")
	none.File.ValueStatsCols, none.File.ValueStats = []string{}, manifest.Stats{}
	tb.Commit(tb.Unlink(tb.File("1,m", "5,n")), tb.File("6,a", "9,b"), dense, none)
	tb.Expect(tb.Where("name = 'b'"), "30,b", "9,b")
	tb.Expect(tb.Where("name is null"))
	tb.Fails(tb.Where("id > 5"), syscall.EIO, dense.File.Name)
}

func TestDeletionVectors(t *testing.T) {
	for _, wide := range []string{"false", "true"} {
		tb := tabletest.New(t, "id INT", "deletion-vectors.enabled=true", "deletion-vectors.bitmap64="+wide)
		var rows, want []string
		var deleted []int64
		for i := range 10_000 {
			if rows = append(rows, strconv.Itoa(i)); i%1000 == 0 || i >= 4096 && i < 8192 {
				deleted = append(deleted, int64(i))
			} else {
				want = append(want, strconv.Itoa(i))
			}
		}
		file := tb.File(rows...)
		tb.DeleteRows(file, deleted...)
		tb.Commit(file)
		tb.Expect(all, want...)
		if got := must.Get(read.Rows(t.Context(), tb.View(), all)).AtLeast; got != int64(len(want)) {
			t.Errorf("AtLeast is %d, want %d", got, len(want))
		}

		must.Succeed(t, os.Truncate(tb.Dir+"/index/index-2", 20))
		tb.EmptyCache()
		tb.Fails(all, syscall.EIO, "index-2")
		tb.Alter(func(s *spec.Schema) { s.Options["deletion-vectors.enabled"] = "false" })
		tb.Expect(all, rows...)
	}
}

func TestALargeFileIsCutByRows(t *testing.T) {
	const rows = 1_100_000
	type record struct {
		ID int64 `parquet:"id,delta"`
	}
	records := make([]record, rows)
	for i := range records {
		records[i].ID = int64(i)
	}
	var data bytes.Buffer
	must.Succeed(t, parquetgo.Write(&data, records, parquetgo.MaxRowsPerRowGroup(250_000)))
	tb := tabletest.New(t, "id BIGINT", "row-tracking.enabled=true", "deletion-vectors.enabled=true")
	file := tb.File("0")
	tb.Put(tb.Path(file), data.Bytes())
	file.File.Size, file.File.RowCount, file.File.FirstRowID = int64(data.Len()), rows, new(int64(7))
	tb.DeleteRows(file, 900_000)
	tb.Commit(file)

	planned := must.Get(read.Rows(t.Context(), tb.View(), plan.Query{Columns: []string{"id", plan.RowID}, PartBytes: 3 << 20}))
	next, busy := int64(0), 0
	for _, split := range planned.Splits {
		batches := must.Get(tabletest.Drain(must.Get(split(t.Context()))))
		busy += min(len(batches), 1)
		for _, batch := range batches {
			for i, id := range batch.Columns[0].Ints {
				if next == 900_000 {
					next++
				}
				if rowID := batch.Columns[1].Ints[i]; id != next || rowID != next+7 {
					t.Fatalf("row %d has id %d and row id %d", next, id, rowID)
				}
				next++
			}
		}
	}
	if next != rows || busy != 3 {
		t.Errorf("%d splits gave %d rows", busy, next)
	}
}

func TestStoredRowIDsWin(t *testing.T) {
	tb := tabletest.New(t, "id INT", "row-tracking.enabled=true")
	compacted := tb.ColumnFile("id,_ROW_ID", 100, 1, "1,7", "2,-")
	compacted.File.WriteCols = nil
	tb.Commit(compacted)
	tb.Expect(columns(plan.RowID, "id"), "7,1", "101,2")
}

func TestDamageNamesTheFile(t *testing.T) {
	for name, damage := range map[string]func(*tabletest.Table, *manifest.Entry){
		"missing":    func(tb *tabletest.Table, e *manifest.Entry) { tb.Unlink(e) },
		"cut":        func(tb *tabletest.Table, e *manifest.Entry) { must.Succeed(t, os.Truncate(tb.Path(e), e.File.Size-1)) },
		"garbage":    func(tb *tabletest.Table, e *manifest.Entry) { tb.Put(tb.Path(e), make([]byte, e.File.Size)) },
		"fewer rows": func(_ *tabletest.Table, e *manifest.Entry) { e.File.RowCount++ },
		"more rows":  func(_ *tabletest.Table, e *manifest.Entry) { e.File.RowCount-- },
		"few shared": func(_ *tabletest.Table, e *manifest.Entry) { e.File.RowCount = 2_000_000 },
	} {
		t.Run(name, func(t *testing.T) {
			tb := tabletest.New(t, "id INT; dt DATE", "partition=dt")
			file := tb.File("1,2024-01-02", "2,2024-01-02")
			damage(tb, file)
			tb.Commit(file)
			tb.Fails(all, syscall.EIO, file.File.Name)
			tb.Fails(columns("dt"), syscall.EIO, file.File.Name)
		})
	}
}

func TestRefusals(t *testing.T) {
	for _, option := range []string{
		"type=format-table", "type=object-table", "type=lance-table", "type=iceberg-table", "chain-table.enabled=true",
		"sequence.snapshot-ordering=true", "fields.m.map.storage-layout=shared-shredding", "scan.snapshot-id=1",
	} {
		key, _, _ := strings.Cut(option, "=")
		tabletest.New(t, `m {"type":"MAP","key":"STRING","value":"INT"}`, option).Fails(all, syscall.ENOTSUP, key)
	}
	for _, extension := range []string{"lance", "vortex", "mosaic", "row", "text", "text.gz"} {
		tb := tabletest.New(t, "id INT")
		tb.Commit(tb.Write(nil, "data-%d."+extension, []string{"1"}))
		tb.Fails(all, syscall.ENOTSUP, strings.TrimSuffix(extension, ".gz"))
	}

	tb := tabletest.New(t, "id INT", "type=materialized-table")
	tb.Commit(tb.File("1"))
	tb.Alter(func(s *spec.Schema) { tabletest.AddColumn(s, "place GEOMETRY(OGC:CRS84)") })
	tb.Fails(all, syscall.ENOTSUP, "GEOMETRY")
	tb.Expect(columns("id"), "1")

	tb.Alter(func(s *spec.Schema) { s.Options["query-auth.enabled"] = "true" })
	if _, err := plan.Latest(t.Context(), tb.Open(), nil); err == nil || !strings.Contains(err.Error(), "query-auth.enabled") {
		t.Errorf("with query-auth.enabled: %v", err)
	}
}

func TestPypaimonsDirectories(t *testing.T) {
	tb := tabletest.New(t, "id INT; dt DATE; s STRING", "partition=dt,s")
	java, python := tb.File("1,2024-01-02,a:b"), tb.File("2,2024-01-02,a:b")
	if want := "/dt=19724/s=a%3Ab/bucket-0/"; !strings.Contains(tb.Path(java), want) {
		t.Errorf("%s is not in %s", tb.Path(java), want)
	}
	tb.Put(tb.Dir+"/dt=2024-01-02/s=a:b/bucket-0/"+python.File.Name, must.Get(os.ReadFile(tb.Path(python))))
	tb.Commit(java, tb.Unlink(python))
	tb.Expect(columns("id"), "1", "2")
}

func TestTableDataDoesNotWidenAccess(t *testing.T) {
	outside := t.TempDir()
	for name, point := range map[string]func(*tabletest.Table, *manifest.Entry){
		"external path": func(_ *tabletest.Table, e *manifest.Entry) {
			e.File.ExternalPath = "file:" + outside + "/bucket-0/" + e.File.Name
		},
		"file name": func(tb *tabletest.Table, e *manifest.Entry) {
			e.File.Name = must.Get(filepath.Rel(tb.Dir+"/bucket-0", outside+"/bucket-0/"+e.File.Name))
		},
		"absolute directory": func(tb *tabletest.Table, _ *manifest.Entry) {
			tb.Alter(func(s *spec.Schema) { s.Options["data-file.path-directory"] = outside })
		},
		"relative directory": func(tb *tabletest.Table, _ *manifest.Entry) {
			tb.Alter(func(s *spec.Schema) { s.Options["data-file.path-directory"] = must.Get(filepath.Rel(tb.Dir, outside)) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			tb := tabletest.New(t, "id INT")
			file := tb.File("1")
			tb.Put(outside+"/bucket-0/"+file.File.Name, must.Get(os.ReadFile(tb.Path(file))))
			point(tb, tb.Unlink(file))
			tb.Commit(file)
			tb.Fails(all, syscall.EACCES, setting.AllowURI.String())
			allowed := must.Get(plan.Latest(t.Context(), tb.Open(), &access.Policy{Allow: []string{outside}}))
			tabletest.Expect(t, allowed, all, "1")
			if allowed.Key() == tb.View().Key() {
				t.Error("rows read with --allow-uri would be served without it")
			}
		})
	}
}

func TestFallbackAndPrimaryBranch(t *testing.T) {
	for option, want := range map[string][]string{
		"scan.fallback-branch": {"1,main", "2,main", "3,rt"},
		"scan.primary-branch":  {"1,main", "2,rt", "3,rt"},
	} {
		tb := tabletest.New(t, "p INT; v STRING", "partition=p", option+"=rt")
		tb.Commit(tb.File("1,main"), tb.File("2,main"))
		tb.Expect(all, "1,main", "2,main")

		rt := tb.Fork("rt", func(s *spec.Schema) { s.Fields[1].Name, s.Fields[1].ID = "other", 7 })
		rt.Commit(rt.File("2,rt"), rt.File("3,rt"))
		tb.Expect(all, want...)
		// A filter that rejects the winner's rows must not bring the loser's back.
		tb.Expect(tb.Where(fmt.Sprintf("p = 2 and v <> '%s'", want[1][2:])))
		if got := tabletest.PartitionPaths(t, tb.View(), all); !slices.Equal(got, []string{"p=1", "p=2", "p=3"}) {
			t.Errorf("partitions are %q", got)
		}

		then, key := tb.Commit(), tb.View().Key()
		rt.Commit(rt.File("4,rt"))
		if tb.View().Key() == key {
			t.Error("a commit to the other branch left the key unchanged")
		}
		tb.Expect(all, append(want, "4,rt")...)
		tabletest.Expect(t, must.Get(plan.At(t.Context(), tb.Open(), then, nil)), all, want...)

		rt.Alter(func(s *spec.Schema) { tabletest.AddColumn(s, "more INT") })
		tb.Fails(all, syscall.ENOTSUP, "alter both branches")
	}
}

func TestKeyNamesContent(t *testing.T) {
	tb := tabletest.New(t, "id INT")
	tb.Commit(tb.File("1"))
	key := tb.View().Key()
	if tb.EmptyCache(); tb.View().Key() != key {
		t.Error("the key changed with a restart")
	}
	tb.Expect(all, "1")
	tb.Snapshot = nil // a rollback: the id is used again
	tb.Commit(tb.File("2"), tb.File("3"))
	if tb.View().Key() == key {
		t.Error("the key survived a rollback")
	}
	tb.Expect(all, "2", "3")
}
