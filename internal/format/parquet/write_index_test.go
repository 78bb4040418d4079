package parquet

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	library "github.com/parquet-go/parquet-go"

	"github.com/paimonfs/paimonfs/internal/data/column"
	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func TestAnotherReaderFindsPagesByTheIndex(t *testing.T) {
	fields := ct.Fields("n BIGINT", "s STRING", "f DOUBLE", "long STRING")
	const rows = groupRows + 2*pageRows + 10
	batch := &column.Batch{Len: rows}
	for _, f := range fields {
		batch.Columns = append(batch.Columns, column.New(f.Type, rows))
	}
	for i := range rows {
		row := i - groupRows // in the second group
		batch.Columns[0].AppendInt(int64(-row))
		batch.Columns[2].AppendFloat(1)
		if row < pageRows || row == pageRows+1 {
			batch.Columns[1].AppendNull()
		} else {
			batch.Columns[1].AppendString([]string{"", "é", "z"}[row%3])
		}
		if batch.Columns[3].AppendString("a"); row == 5 {
			batch.Columns[3].Data = append(batch.Columns[3].Data, strings.Repeat("z", maxBoundBytes)...)
			batch.Columns[3].Offsets[i+1] += maxBoundBytes
		}
	}
	data := writeFile(t, fields, batch)
	chunks := must.Get(library.OpenFile(bytes.NewReader(data), int64(len(data)))).RowGroups()[1].ColumnChunks()

	var got []string
	for _, chunk := range chunks[:2] {
		values, locations := must.Get(chunk.ColumnIndex()), must.Get(chunk.OffsetIndex())
		for p := range values.NumPages() {
			line := fmt.Sprint(locations.FirstRowIndex(p), " ", values.NullCount(p))
			if !values.NullPage(p) {
				line += fmt.Sprintf(" %s..%s", values.MinValue(p), values.MaxValue(p))
			}
			got = append(got, line)
		}
	}
	ct.SameLines(t, got, []string{"0 0 -32767..0", "32768 0 -65535..-32768", "65536 0 -65545..-65536", "0 32768", "32768 1 ..é", "65536 0 ..é"})

	pages := chunks[0].Pages()
	defer pages.Close()
	must.OK(pages.SeekToRow(2*pageRows + 3))
	if least, _, _ := must.Get(pages.ReadPage()).Bounds(); least.Int64() != -65545 {
		t.Errorf("the last page starts from %v", least)
	}
	for c := 2; c < len(fields); c++ {
		if meta := decodedFooter(data).RowGroups[1].Columns[c]; meta.ColumnIndexOffset != 0 || meta.OffsetIndexOffset == 0 || meta.MetaData.V.Statistics.Max.Valid {
			t.Errorf("column %s, which has no bounds, has %+v", fields[c].Name, meta)
		}
	}
}
