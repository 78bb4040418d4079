//go:build interop

package loads

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/write/rowwrite"
)

// samples has distinct values of each atomic type as JSON, not in their order.
var samples = []struct{ typ, values string }{
	{"BOOLEAN", `true, false`},
	{"TINYINT", `1, -128, 127, 0, -1`},
	{"SMALLINT", `1, -32768, 32767, 256, -1`},
	{"INT", `1, -2147483648, 2147483647, 256, -1`},
	{"BIGINT", `1, -9223372036854775808, 9223372036854775807, 4294967296, -1`},
	{"FLOAT", `1.5, -2.25, 0.0, 100.0, -0.5`},
	{"DOUBLE", `1.5, -2.25, 0.0, 100.0, -0.5`},
	{"DECIMAL(5, 2)", `"1.50", "-999.99", "0.00", "999.99", "-0.01"`},
	{"DECIMAL(30, 2)", `"1.50", "-9999999999999999999999999999.99", "1.28", "184467440737095516.16", "-0.01"`},
	{"CHAR(2)", `"zz", "ab", "éa", "AB"`},
	{"STRING", `"z", "", "\uffee", "😀", "` + strings.Repeat("é", 140) + `b", "` + strings.Repeat("é", 140) + `a", "seven77"`},
	{"BYTES", `"/w==", "AA==", "gA==", "fw==", "AAAAAAAAAAAA"`},
	{"DATE", `"2026-01-31", "1969-12-31", "0001-01-01", "9999-12-31"`},
	{"TIME(3)", `"12:00:00.000", "00:00:00.000", "23:59:59.999"`},
	{"TIMESTAMP(3)", `"2026-01-31T12:00:00.001", "1969-12-31T23:59:59.999", "2026-01-31T12:00:00.000"`},
	{"TIMESTAMP(6)", `"2026-01-31T12:00:00.000002", "1969-12-31T23:59:59.999999", "2026-01-31T12:00:00.000001"`},
	{"TIMESTAMP(9)", `"2026-01-31T12:00:00.000000002", "1970-01-01T00:00:00.000000001", "2026-01-31T12:00:00.000000001"`},
	{"TIMESTAMP(6) WITH LOCAL TIME ZONE", `"2026-01-31T12:00:00.000002Z", "1969-12-31T23:59:59.999999Z"`},
}

// sampleRows have each value in the column k, and a note in v.
func sampleRows(values, note string) (rows []row) {
	var parsed []any
	decoder := json.NewDecoder(strings.NewReader("[" + values + "]"))
	decoder.UseNumber()
	must.OK(decoder.Decode(&parsed))
	for i, value := range parsed {
		rows = append(rows, row{"k": value, "v": fmt.Sprint(note, i)})
	}
	return rows
}

func TestJavaFindsKeysOfEveryType(t *testing.T) {
	w := newWarehouse(t)
	for i, sample := range samples {
		t.Run(sample.typ, func(t *testing.T) {
			tb := w.create(t, fmt.Sprint("keys", i), schemaOf("k "+sample.typ+" NOT NULL; v STRING", "primary-key=k bucket=2 target-file-row-num=2"))
			tb.do("insert", sampleRows(sample.values, "Java's ")...)
			ours := sampleRows(sample.values, "our ")
			tb.load(rowwrite.Insert, ours...)
			for _, when := range []string{"as loaded", "once compacted"} {
				harness.Same(t, "a scan, "+when+",", only(tb.do("scan"), "v"), only(ours, "v"))
				harness.Same(t, "a lookup, "+when+",", only(tb.do("look-up", ours...), "v"), only(ours, "v"))
				harness.Same(t, "a query, "+when+",", only(tb.do("select", only(ours, "k")...), "v"), only(ours, "v"))
				tb.do("compact-fully")
			}
		})
	}
}

func TestJavaPrunesOurFiles(t *testing.T) {
	w := newWarehouse(t)
	for i, sample := range samples {
		t.Run(sample.typ, func(t *testing.T) {
			tb := w.create(t, fmt.Sprint("values", i), schemaOf("k "+sample.typ+"; v STRING", "target-file-row-num=1"))
			rows := append(sampleRows(sample.values, ""), row{"k": nil, "v": "null"})
			tb.load(rowwrite.Insert, rows...)
			harness.Same(t, "a query", only(tb.do("select", only(rows, "k")...), "v"), only(rows, "v"))
			for r, count := range tb.do("count-files", only(rows, "k")...) {
				want := 1
				switch text, _ := rows[r]["k"].(string); {
				case sample.typ == "BYTES" || sample.typ == "TIMESTAMP(9)": // which have no bounds
					if want = len(rows); rows[r]["k"] != nil {
						want--
					}
				case strings.HasPrefix(text, "éé"): // which are cut to the same bounds
					want = 2
				}
				if got := fmt.Sprint(count["files"]); got != fmt.Sprint(want) {
					t.Errorf("Java reads %s files for %v, want %d", got, rows[r]["k"], want)
				}
			}
		})
	}
	t.Run("keyed", func(t *testing.T) {
		tb := w.create(t, "keyed", schemaOf("k INT NOT NULL; v STRING", "primary-key=k bucket=1 target-file-row-num=2"))
		tb.load(rowwrite.Overwrite, sampleRows("6, 5, 4, 3, 2, 1", "")...)
		harness.Same(t, "the plan", tb.do("count-files", row{"k": 3}, row{"v": "5"}, row{"k": 7}), []row{{"files": 1}, {"files": 1}, {"files": 0}})
	})
}

func TestAFullCompactionLogsOurChanges(t *testing.T) {
	w := newWarehouse(t)
	tb := w.create(t, "logged", schemaOf("k INT NOT NULL; v STRING", "primary-key=k bucket=1 changelog-producer=full-compaction"))
	tb.load(rowwrite.Insert, sampleRows("1, 2", "old ")...)
	tb.do("compact-fully")
	tb.load(rowwrite.Insert, sampleRows("2, 3", "new ")...)
	tb.load(rowwrite.Delete, row{"k": 1})
	tb.do("compact-fully")
	harness.Same(t, "the stream", w.java.ask(t, row{"op": "stream", "table": tb.name, "from": 1}), []row{
		{"k": 1, "v": "old 0"}, {"k": 2, "v": "old 1"},
		{"k": 1, "v": "old 0", "_KIND": "-D"}, {"k": 2, "v": "old 1", "_KIND": "-U"}, {"k": 2, "v": "new 0", "_KIND": "+U"}, {"k": 3, "v": "new 1"},
	})
}

// paimonfs does not read such a table, but it is the one kind where the later commit always wins.
func TestSnapshotsOrderTheVersionsOfAKey(t *testing.T) {
	w := newWarehouse(t)
	tb := w.create(t, "ordered", schemaOf("k INT NOT NULL; v STRING", "primary-key=k bucket=1 write-only=true sequence.snapshot-ordering=true"))
	tb.do("insert", sampleRows("1, 2, 3, 4", "first ")...)
	tb.load(rowwrite.Insert, sampleRows("2, 3, 4", "ours ")...)
	tb.do("insert", sampleRows("3", "last ")...)
	tb.load(rowwrite.Delete, row{"k": 4})
	want := []row{{"k": 1, "v": "first 0"}, {"k": 2, "v": "ours 0"}, {"k": 3, "v": "last 0"}}
	harness.Same(t, "the table", tb.do("scan"), want)
	w.java.ask(t, row{"op": "compact-fully", "table": tb.name, "options": row{"write-only": false}})
	harness.Same(t, "the compacted table", tb.do("scan"), want)
}
