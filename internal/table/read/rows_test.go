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
	tb := newTable(t, "id INT; name STRING; dt DATE", "partition=dt")
	tb.expect(all)
	tb.commit(tb.file("3,c,2024-01-03"), tb.file("1,a,2024-01-02", "2,-,2024-01-02"))
	tb.expect(all, "1,a,2024-01-02", "2,-,2024-01-02", "3,c,2024-01-03")
	tb.expect(columns("dt", "id", "dt"), "2024-01-02,1,2024-01-02", "2024-01-02,2,2024-01-02", "2024-01-03,3,2024-01-03")
	tb.expect(columns(), "", "", "")
	q := tb.where("name is null or dt > '2024-01-02'")
	q.Columns = []string{"id"}
	tb.expect(q, "2", "3")
	q.Partition = []string{"dt=19724"}
	tb.expect(q, "2")
	tb.expect(plan.Query{Partition: []string{"dt=soon"}})
	tb.fails(columns("nope"), syscall.EINVAL, `"nope"`)
	tb.fails(columns(plan.RowID), syscall.EINVAL, plan.RowID)
}

func TestAFileIsKnownByItsLevelToo(t *testing.T) {
	tb := newTable(t, "id INT")
	moved, dropped := tb.file("1"), tb.file("2")
	first := tb.commit(moved, dropped)
	tb.commit(atLevel(5, moved), removal(moved), removal(dropped))
	tb.expect(all, "1")
	expect(t, must.Get(plan.At(t.Context(), tb.open(), first, nil)), all, "1", "2")
}

func TestSchemaEvolution(t *testing.T) {
	tb := newTable(t, "a INT; b STRING; c INT")
	first := tb.commit(tb.file("9,old,1", "10,old,2"))
	tb.alter(func(s *spec.Schema) {
		s.Fields[0].Type = typeOf("STRING")
		s.Fields = slices.Delete(s.Fields, 1, 2)
		s.Fields[1].Name = "renamed"
		addColumn(s, "b STRING")
	})
	tb.expect(all, "9,1,-", "10,2,-")
	tb.commit(tb.file("x,3,new"))
	tb.expect(tb.where("b is null"), "9,1,-", "10,2,-")
	tb.expect(tb.where("renamed = 2"), "10,2,-")
	// As text the bounds 9 and 10 are in the other order.
	tb.expect(tb.where("a < '2'"), "10,2,-")
	expect(t, must.Get(plan.At(t.Context(), tb.open(), first, nil)), all, "9,old,1", "10,old,2")

	tb.alter(func(s *spec.Schema) { s.Fields[1].Type = typeOf("VARIANT") })
	tb.fails(all, syscall.ENOTSUP, "renamed")
	must.Succeed(t, os.Remove(tb.dir+"/schema/schema-0"))
	tb.forget()
	tb.fails(columns("a"), syscall.EIO, "schema-0")
}

func TestStatisticsSkipFiles(t *testing.T) {
	tb := newTable(t, "id INT; name STRING")
	dense := tb.ghost(tb.file("20,x"))
	dense.File.ValueStatsCols, dense.File.ValueStats = []string{"name"}, manifest.StatsOf(batchOf(tb.schema.Fields[1:], []string{"x"}).Columns)
	none := tb.file("30,b")
	none.File.ValueStatsCols, none.File.ValueStats = []string{}, manifest.Stats{}
	tb.commit(tb.ghost(tb.file("1,m", "5,n")), tb.file("6,a", "9,b"), dense, none)
	tb.expect(tb.where("name = 'b'"), "9,b", "30,b")
	tb.expect(tb.where("name is null"))
	tb.fails(tb.where("id > 5"), syscall.EIO, dense.File.Name)
}

func TestDeletionVectors(t *testing.T) {
	for _, wide := range []string{"false", "true"} {
		tb := newTable(t, "id INT", "deletion-vectors.enabled=true", "deletion-vectors.bitmap64="+wide)
		var rows, want []string
		var deleted []int64
		for i := range 10_000 {
			if rows = append(rows, strconv.Itoa(i)); i%1000 == 0 || i >= 4096 && i < 8192 {
				deleted = append(deleted, int64(i))
			} else {
				want = append(want, strconv.Itoa(i))
			}
		}
		file := tb.file(rows...)
		tb.deleteRows(file, deleted...)
		tb.commit(file)
		tb.expect(all, want...)
		if got := must.Get(read.Rows(t.Context(), tb.view(), all)).AtLeast; got != int64(len(want)) {
			t.Errorf("AtLeast is %d, want %d", got, len(want))
		}

		must.Succeed(t, os.Truncate(tb.dir+"/index/index-2", 20))
		tb.forget()
		tb.fails(all, syscall.EIO, "index-2")
		tb.alter(func(s *spec.Schema) { s.Options["deletion-vectors.enabled"] = "false" })
		tb.expect(all, rows...)
	}
}

func TestALargeFileIsSplitByRowGroup(t *testing.T) {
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
	tb := newTable(t, "id BIGINT", "row-tracking.enabled=true", "deletion-vectors.enabled=true")
	file := tb.file("0")
	tb.put(tb.path(file), data.Bytes())
	file.File.Size, file.File.RowCount, file.File.FirstRowID = int64(data.Len()), rows, new(int64(7))
	tb.deleteRows(file, 900_000)
	tb.commit(file)

	planned := must.Get(read.Rows(t.Context(), tb.view(), columns("id", plan.RowID)))
	next, busy := int64(0), 0
	for _, split := range planned.Splits {
		batches := must.Get(drain(must.Get(split(t.Context()))))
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
	tb := newTable(t, "id INT", "row-tracking.enabled=true")
	compacted := tb.slice("id,_ROW_ID", 100, 1, "1,7", "2,-")
	compacted.File.WriteCols = nil
	tb.commit(compacted)
	tb.expect(columns(plan.RowID, "id"), "7,1", "101,2")
}

func TestDamageNamesTheFile(t *testing.T) {
	for name, damage := range map[string]func(*table, *manifest.Entry){
		"missing":    func(tb *table, e *manifest.Entry) { tb.ghost(e) },
		"cut":        func(tb *table, e *manifest.Entry) { must.Succeed(t, os.Truncate(tb.path(e), e.File.Size-1)) },
		"garbage":    func(tb *table, e *manifest.Entry) { tb.put(tb.path(e), make([]byte, e.File.Size)) },
		"fewer rows": func(_ *table, e *manifest.Entry) { e.File.RowCount++ },
		"more rows":  func(_ *table, e *manifest.Entry) { e.File.RowCount-- },
		"few shared": func(_ *table, e *manifest.Entry) { e.File.RowCount = 2_000_000 },
	} {
		t.Run(name, func(t *testing.T) {
			tb := newTable(t, "id INT; dt DATE", "partition=dt")
			file := tb.file("1,2024-01-02", "2,2024-01-02")
			damage(tb, file)
			tb.commit(file)
			tb.fails(all, syscall.EIO, file.File.Name)
			tb.fails(columns("dt"), syscall.EIO, file.File.Name)
		})
	}
}

func TestRefusals(t *testing.T) {
	for _, option := range []string{
		"type=format-table", "type=object-table", "type=lance-table", "type=iceberg-table", "chain-table.enabled=true",
		"sequence.snapshot-ordering=true", "fields.m.map.storage-layout=shared-shredding", "scan.snapshot-id=1",
	} {
		key, _, _ := strings.Cut(option, "=")
		newTable(t, `m {"type":"MAP","key":"STRING","value":"INT"}`, option).fails(all, syscall.ENOTSUP, key)
	}
	for _, extension := range []string{"lance", "vortex", "mosaic", "row", "csv", "json", "text", "csv.gz"} {
		tb := newTable(t, "id INT")
		tb.commit(tb.write(nil, "data-%d."+extension, []string{"1"}))
		tb.fails(all, syscall.ENOTSUP, strings.TrimSuffix(extension, ".gz"))
	}

	tb := newTable(t, "id INT", "type=materialized-table")
	tb.commit(tb.file("1"))
	tb.alter(func(s *spec.Schema) { addColumn(s, "place GEOMETRY(OGC:CRS84)") })
	tb.fails(all, syscall.ENOTSUP, "GEOMETRY")
	tb.expect(columns("id"), "1")

	tb.alter(func(s *spec.Schema) { s.Options["query-auth.enabled"] = "true" })
	if _, err := plan.Latest(t.Context(), tb.open(), nil); err == nil || !strings.Contains(err.Error(), "query-auth.enabled") {
		t.Errorf("with query-auth.enabled: %v", err)
	}
}

func TestPypaimonsDirectories(t *testing.T) {
	tb := newTable(t, "id INT; dt DATE; s STRING", "partition=dt,s")
	java, python := tb.file("1,2024-01-02,a:b"), tb.file("2,2024-01-02,a:b")
	if want := "/dt=19724/s=a%3Ab/bucket-0/"; !strings.Contains(tb.path(java), want) {
		t.Errorf("%s is not in %s", tb.path(java), want)
	}
	tb.put(tb.dir+"/dt=2024-01-02/s=a:b/bucket-0/"+python.File.Name, must.Get(os.ReadFile(tb.path(python))))
	tb.commit(java, tb.ghost(python))
	tb.expect(columns("id"), "1", "2")
}

func TestTableDataDoesNotWidenAccess(t *testing.T) {
	outside := t.TempDir()
	for name, point := range map[string]func(*table, *manifest.Entry){
		"external path": func(_ *table, e *manifest.Entry) {
			e.File.ExternalPath = "file:" + outside + "/bucket-0/" + e.File.Name
		},
		"file name": func(tb *table, e *manifest.Entry) {
			e.File.Name = must.Get(filepath.Rel(tb.dir+"/bucket-0", outside+"/bucket-0/"+e.File.Name))
		},
		"absolute directory": func(tb *table, _ *manifest.Entry) {
			tb.alter(func(s *spec.Schema) { s.Options["data-file.path-directory"] = outside })
		},
		"relative directory": func(tb *table, _ *manifest.Entry) {
			tb.alter(func(s *spec.Schema) { s.Options["data-file.path-directory"] = must.Get(filepath.Rel(tb.dir, outside)) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			tb := newTable(t, "id INT")
			file := tb.file("1")
			tb.put(outside+"/bucket-0/"+file.File.Name, must.Get(os.ReadFile(tb.path(file))))
			point(tb, tb.ghost(file))
			tb.commit(file)
			tb.fails(all, syscall.EACCES, setting.AllowURI.String())
			allowed := must.Get(plan.Latest(t.Context(), tb.open(), &access.Policy{Allow: []string{outside}}))
			expect(t, allowed, all, "1")
			if allowed.Key() == tb.view().Key() {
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
		tb := newTable(t, "p INT; v STRING", "partition=p", option+"=rt")
		tb.commit(tb.file("1,main"), tb.file("2,main"))
		tb.expect(all, "1,main", "2,main")

		rt := tb.fork("rt", func(s *spec.Schema) { s.Fields[1].Name, s.Fields[1].ID = "other", 7 })
		rt.commit(rt.file("2,rt"), rt.file("3,rt"))
		tb.expect(all, want...)
		// A filter that rejects the winner's rows must not bring the loser's back.
		tb.expect(tb.where(fmt.Sprintf("p = 2 and v <> '%s'", want[1][2:])))
		if got := partitionPaths(t, tb.view(), all); !slices.Equal(got, []string{"p=1", "p=2", "p=3"}) {
			t.Errorf("partitions are %q", got)
		}

		then, key := tb.commit(), tb.view().Key()
		rt.commit(rt.file("4,rt"))
		if tb.view().Key() == key {
			t.Error("a commit to the other branch left the key unchanged")
		}
		tb.expect(all, append(want, "4,rt")...)
		expect(t, must.Get(plan.At(t.Context(), tb.open(), then, nil)), all, want...)

		rt.alter(func(s *spec.Schema) { addColumn(s, "more INT") })
		tb.fails(all, syscall.ENOTSUP, "alter both branches")
	}
}

func TestKeyNamesContent(t *testing.T) {
	tb := newTable(t, "id INT")
	tb.commit(tb.file("1"))
	key := tb.view().Key()
	if tb.forget(); tb.view().Key() != key {
		t.Error("the key changed with a restart")
	}
	tb.expect(all, "1")
	tb.snapshot = nil // a rollback: the id is used again
	tb.commit(tb.file("2"), tb.file("3"))
	if tb.view().Key() == key {
		t.Error("the key survived a rollback")
	}
	tb.expect(all, "2", "3")
}
