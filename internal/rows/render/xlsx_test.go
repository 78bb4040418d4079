package render

import (
	"io"
	"strings"
	"syscall"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/paimonfs/paimonfs/internal/data/column"
	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/spec"
)

func TestXLSXCells(t *testing.T) {
	const number, text = excelize.CellTypeUnset, excelize.CellTypeInlineString
	tests := []struct {
		typ, value, shown string
		kind              excelize.CellType
	}{
		{"STRING", "=1+1", "=1+1", text},
		{"STRING", "007", "007", text},
		{"STRING", " <a&b>\r\n\x00\x01_x0041_ ", " <a&b>\r\n\x00\x01_x0041_ ", text},
		{"STRING", ct.Null, "", number},
		{"BOOLEAN", "true", "TRUE", excelize.CellTypeBool},
		{"BIGINT", "-999999999999999", "-999999999999999", number},
		{"BIGINT", "9007199254740993", "9007199254740993", text},
		{"DECIMAL(38, 4)", "1.5", "1.5000", number},
		{"DECIMAL(38, 4)", "123456789012.3456", "123456789012.3456", text},
		{"FLOAT", "0.1", "0.1", number},
		{"DOUBLE", "NaN", "NaN", text},
		{"DATE", "2024-01-31", "2024-01-31", number},
		{"DATE", "1900-02-28", "1900-02-28", text},
		{"TIME(0)", "23:59:59", "23:59:59", number},
		{"TIMESTAMP(3)", "2024-01-31T10:00:01", "2024-01-31 10:00:01.000", number},
		{"TIMESTAMP(6)", "2024-01-31T10:00:00.123456", "2024-01-31T10:00:00.123456", text},
	}
	var fields []spec.Field
	var values []string
	for _, test := range tests {
		fields, values = append(fields, spec.Field{Name: "=" + test.typ, Type: ct.Type(test.typ)}), append(values, test.value)
	}
	batch := ct.Batch(t, fields, values)
	book, err := excelize.OpenReader(strings.NewReader(rendered(t, XLSX, rowsOf(fields, batch, batch), 0)))
	if err != nil {
		t.Fatal(err)
	}
	defer book.Close()
	for c, test := range tests {
		letter, _ := excelize.ColumnNumberToName(c + 1)
		header, _ := book.GetCellValue(sheetName, letter+"1")
		shown, _ := book.GetCellValue(sheetName, letter+"3")
		kind, _ := book.GetCellType(sheetName, letter+"3")
		if header != fields[c].Name || shown != test.shown || kind != test.kind {
			t.Errorf("%s %q shows as %q of kind %d, under %q", test.typ, test.value, shown, kind, header)
		}
	}
}

func TestXLSXRefusesWhatASheetCannotHold(t *testing.T) {
	write := func(rows *column.Rows) error { return Write(t.Context(), io.Discard, XLSX, rows, 0) }
	fields := ct.Fields("note STRING")
	longest := strings.Repeat("😀", 16383) + "a"
	if err := write(rowsOf(fields, ct.Batch(t, fields, []string{longest}))); err != nil {
		t.Error(err)
	}
	wantErrno(t, write(rowsOf(fields, ct.Batch(t, fields, []string{longest + "a"}))), syscall.EFBIG, `"note"`)
	wantErrno(t, write(&column.Rows{Fields: make([]spec.Field, 16385)}), syscall.EFBIG, "columns")
	wantErrno(t, write(&column.Rows{Fields: fields, AtLeast: 1 << 20}), syscall.EFBIG, "1048575 rows", "where/")
	wantErrno(t, write(rowsOf(nil, &column.Batch{Len: 1}, &column.Batch{Len: 1<<20 - 1})), syscall.EFBIG, "rows")
}
