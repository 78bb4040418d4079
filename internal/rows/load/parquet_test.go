package load

import (
	"bytes"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/celltext"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format/parquet"
	"github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

// dataFile is rows as Paimon's own data files have them.
func dataFile(fields []spec.Field, batch *column.Batch) []byte {
	var file bytes.Buffer
	w := must.Get(parquet.NewWriter(&file, fields))
	must.OK(w.Write(batch))
	must.OK(w.Close())
	return file.Bytes()
}

func TestParquetCasts(t *testing.T) {
	const instant = "TIMESTAMP(3) WITH LOCAL TIME ZONE"
	for _, c := range []struct{ from, value, to, want string }{
		{"BIGINT", "127", "TINYINT", "127"},
		{"BIGINT", "128", "TINYINT", `refused: row 1, column "v", value "128": it is out of the range`},
		{"BIGINT", "9007199254740993", "DOUBLE", "refused: would round"},
		{"INT", "5", "DECIMAL(3, 2)", `"5.00"`},
		{"INT", "1", "BOOLEAN", "true"},
		{"INT", "7", "STRING", `"7"`},
		{"INT", "20260131", "DATE", "refused: the file has INT, which is not loaded into DATE"},
		{"DOUBLE", "4611686018427387904", "BIGINT", "4611686018427387904"},
		{"DOUBLE", "1.5", "INT", "refused: whole"},
		{"DOUBLE", "NaN", "INT", "refused: not a number"},
		{"DOUBLE", "0.1", "FLOAT", "0.1"},
		{"DOUBLE", "0.123456789", "FLOAT", "refused: would round"},
		{"DOUBLE", "19.99", "DECIMAL(4, 2)", `"19.99"`},
		{"FLOAT", "0.5", "DOUBLE", "0.5"},
		{"DECIMAL(6, 3)", "12.000", "INT", "12"},
		{"DECIMAL(30, 3)", "1.235", "DECIMAL(5, 2)", "refused: would round"},
		{"STRING", "31 Jan 2026", "DATE", `"2026-01-31"`},
		{"STRING", "", "INT", "refused: not a number"},
		{"STRING", "abc", "VARCHAR(2)", "refused: 3 characters"},
		{"STRING", "abc", "BYTES", `"YWJj"`},
		{"BYTES", "YWJj", "STRING", `"abc"`},
		{"BYTES", "/w==", "STRING", "refused: not UTF-8"},
		{"DATE", "2026-01-31", "TIMESTAMP(0)", `"2026-01-31T00:00:00"`},
		{"TIME(3)", "10:00:00.5", "TIME(0)", "refused: would round"},
		{"TIMESTAMP(6)", "1969-01-31 10:00:00.5", "TIMESTAMP(1)", `"1969-01-31T10:00:00.5"`},
		{"TIMESTAMP(6)", "2026-01-31 10:00:00.0005", "TIMESTAMP(3)", "refused: would round"},
		{"TIMESTAMP(3)", "2026-01-31 10:00", "DATE", "refused: time of day"},
		{"TIMESTAMP(3)", "2026-01-31 10:00", instant, `"2026-01-31T10:00:00.000Z"`},
		{instant, "2026-01-31 10:00", "TIMESTAMP(3)", "refused: time zone"},
		{"ARRAY<BIGINT>", "[1,null]", "ARRAY<INT>", "[1,null]"},
		{"ARRAY<BIGINT>", "[1,null]", "ARRAY<INT NOT NULL>", "refused: element 1: it is NULL"},
		{"ARRAY<DOUBLE>", "[1]", "VECTOR<FLOAT, 2>", "refused: 1 elements"},
		{"MAP<STRING, INT>", `{"1":1,"01":2}`, "MAP<INT, INT>", "refused: twice"},
		{"ROW<B INT, a INT>", `{"a":1,"B":2}`, "ROW<a INT, b STRING, c INT>", `{"a":1,"b":"2","c":null}`},
		{"ROW<a INT, x INT>", `{"a":1}`, "ROW<a INT>", `refused: no member "x"`},
		{"ROW<a INT>", `{"a":1}`, "INT", "refused: not loaded into INT"},
	} {
		fields := columntest.SQLFields("V " + c.from)
		v := column.New(fields[0].Type, 1)
		must.Succeed(t, new(celltext.Parser).Append(v, []byte(c.value)))
		if !strings.HasPrefix(c.want, "refused") {
			c.want = "v " + c.want
		}
		file := dataFile(fields, &column.Batch{Len: 1, Columns: []*column.Vector{v}})
		example{c.from + " to " + c.to, "", "v " + c.to, string(file), c.want}.check(t, Parquet)
	}
}

func TestParquetColumns(t *testing.T) {
	fields := columntest.SQLFields("x INT, id INT")
	file := string(dataFile(fields, columntest.Batch(t, fields, []string{"1", "2"})))
	for _, e := range []example{
		{"extra", "", "", file, `refused: column "x"`},
		{"ignoreextra", "ignoreextra", "", file, "id 2"},
		{"none", "ignoreextra", "a INT", file, "refused: no column of the table"},
		{"text", "", "", "id,name\n", "refused: not Parquet"},
	} {
		e.check(t, Parquet)
	}
}

func TestADataFileLoads(t *testing.T) {
	fields := columntest.EveryType()
	batch := columntest.Random(2, fields, 200)
	rows, err := readAll(t, dataFile(fields, batch), Options{Format: Parquet, Fields: fields})
	must.Succeed(t, err)
	columntest.SameLines(t, rows[1:], appendRows(nil, batch))
}
