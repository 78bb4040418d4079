package parquet

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	library "github.com/parquet-go/parquet-go"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func TestMain(m *testing.M) { mounttest.Main(m) }

func TestAFooterAndAColumnCostWhatTheyHold(t *testing.T) {
	const rows, columns = 500_000, 6
	var names []string
	batch, random := &column.Batch{Len: rows}, rand.New(rand.NewPCG(1, 2))
	for c := range columns {
		v := column.New(column.BigIntType, rows)
		for range rows {
			v.AppendInt(random.Int64())
		}
		names, batch.Columns = append(names, fmt.Sprintf("c%d BIGINT", c)), append(batch.Columns, v)
	}
	remote := mounttest.FakeS3(t)
	table := must.Get(sample.Create(t.Context(), remote.Catalog(), catalog.Identifier{Database: "db", Object: "t"}, sample.Schema(names...)))
	must.Succeed(t, sample.Append(t.Context(), table, batch))
	m := remote.Mount()

	f := must.Get(os.Open(m.Path("db/t/data.parquet")))
	defer f.Close()
	file := must.Get(library.OpenFile(f, must.Get(f.Stat()).Size()))
	forFooter := m.Count("storage.bytes_read")
	if file.NumRows() != rows || forFooter > 1<<20 {
		t.Errorf("the footer has %d rows, and took %d bytes from storage", file.NumRows(), forFooter)
	}

	// DuckDB and Arrow read a chunk in one call. The kernel then reads up to 2 MiB more.
	meta := file.Metadata().RowGroups[0].Columns[2].MetaData
	must.Get(f.ReadAt(make([]byte, meta.TotalCompressedSize), meta.DataPageOffset))
	if forColumn := m.Count("storage.bytes_read") - forFooter; forColumn > meta.TotalCompressedSize+3<<20 {
		t.Errorf("a column of %d bytes took %d from storage", meta.TotalCompressedSize, forColumn)
	}

	pages := file.RowGroups()[0].ColumnChunks()[2].Pages()
	defer pages.Close()
	first := make([]library.Value, 1)
	must.Get(must.Get(pages.ReadPage()).Values().ReadValues(first))
	if renders := m.Count("renders.started"); first[0].Int64() != batch.Columns[2].Ints[0] || renders != 0 {
		t.Errorf("the column starts with %v after %d renders, want %d after none", first[0], renders, batch.Columns[2].Ints[0])
	}
}
