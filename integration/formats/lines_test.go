//go:build interop

package formats

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// spellings are values, and near misses, of each atomic type.
var spellings = []string{
	"", " ", "0", "-0", "+7", "007", " 7", "7 ", "128", "1.0", "1.50", "-.5", "5.", "1e3", "1E-2", "1e400", "0x10", "1f", "1_000", "٣", "NaN", "nan", "-Infinity",
	"9223372036854775807", "9223372036854775808", "123456789.125", "0.005", "12345678901234567890.12345", "true", "TRUE", "False", "yes", "t", "null", "NULL", `\N`,
	"AAE=", "AAE", "AA==", "AA=", "A", "é", "2026-01-31", "2026-1-3", "2026-02-30", "2026/01/31", "20260131", "2026-01", "10:00", "10:00:01.2567",
	"2026-01-31 10:00:00", "2026-01-31T10:00:00.123456789", "2026-01-31 10:00", "2026-01-31T10:00:00Z", "2026-01-31T10:00:00+01:00", "0001-01-01 00:00:00",
}

// The harness cannot show a TIME outside the day, which Java takes from a large number.
func spelledColumns() (columns []string) {
	for _, c := range flatColumns[2:] {
		if !strings.HasPrefix(c, "clock") {
			columns = append(columns, c)
		}
	}
	return append([]string{"line INT"}, columns...)
}

func TestValuesAreParsedAsInJava(t *testing.T) {
	t.Parallel()
	l, columns := newLake(t), spelledColumns()
	var csv, quoted, bare strings.Builder
	for i, text := range spellings {
		fmt.Fprintf(&csv, "%d%s\n", i, strings.Repeat(","+text, len(columns)-1))
		for out, value := range map[*strings.Builder]string{&quoted: fmt.Sprintf("%q", text), &bare: text} {
			fmt.Fprintf(out, `{"line": %d`, i)
			for _, c := range columns[1:] {
				fmt.Fprintf(out, `, %q: %s`, strings.Fields(c)[0], value)
			}
			out.WriteString("}\n")
		}
	}
	l.add("csv", schemaOf(columns, "file.format", "csv", "csv.mode", "permissive"), "f", csv.String())
	l.add("quoted", schemaOf(columns, "file.format", "json", "json.ignore-parse-errors", "true"), "f", quoted.String())
	l.add("bare", schemaOf(columns, "file.format", "json", "json.ignore-parse-errors", "true"), "f", bare.String())
	if counts := l.compare(); counts["csv"] != len(spellings) || counts["quoted"] != len(spellings) || counts["bare"] < 15 {
		t.Errorf("the tables have %v rows", counts)
	}
}

func randomText(r *rand.Rand, pieces []string, n int) string {
	var text strings.Builder
	for range n {
		text.WriteString(pieces[r.IntN(len(pieces))])
	}
	return text.String()
}

func TestRandomCSVIsCutAsInJava(t *testing.T) {
	t.Parallel()
	l, random := newLake(t), rand.New(rand.NewPCG(1, 2))
	pieces := []string{",", ",", ",", `"`, `"`, `"`, `\`, " ", "\u3000", "\u00a0", "a", "1", "2", "😀", "N", ";", "'", "\n", "\r", "\xff", "\xe4\xb8", "|"}
	for i, options := range [][]string{
		{"csv.mode", "permissive"},
		{"csv.mode", "dropmalformed", "csv.include-header", "true"},
		{"mode", "PERMISSIVE", "sep", ";", "quote", "'", "escape", "a", "nullvalue", "N"},
		{"csv.mode", "permissive", "csv.line-delimiter", "|", "csv.quote-character", "\x00", "csv.escape-character", "\x00"},
	} {
		l.add(fmt.Sprint("t", i), schemaOf([]string{"a STRING", "n INT", "b STRING"}, append(options, "file.format", "csv")...),
			"f", "\ufeff"+randomText(random, pieces, 40_000))
	}
	for name, count := range l.compare() {
		if count < 500 {
			t.Errorf("%s has %d rows", name, count)
		}
	}
}

func TestJSONLinesAreTakenAsInJava(t *testing.T) {
	t.Parallel()
	l, columns := newLake(t), append([]string{"n INT", "text STRING"}, nestedColumns[len(flatColumns):]...)
	lines := []string{
		`{"n":1,"n":2,"N":3,"\u0074ext":"\ud83d\ude00\n"}`, ` {"n":1} `, `{"n":1},`, `{"n":1} x`, "\ufeff{}", `null`, ``, ` `, `[]`, `3`, `{"n":1`, `{'n':1}`, `{"n":01}`,
		`{"n":1,}`, `{"n":1}// c`, "{\"text\":\"a\tb\"}", "{\"text\":\"\xff\"}", `{"text":[1]}`, `{"text":1e21}`, `{"text":100000000000000000000000}`, `{"n":{}}`,
		`{"list":["2026-01-31",3,null]}`, `{"list":[[]]}`, `{"list":"x"}`, `{"dict":{"1":["a"],"01":null,"2":[]}}`, `{"dict":{"x":[],"3":4}}`, `{"dict":[]}`,
		`{"pair":{"b":"AA","a":12345.6}}`, `{"pair":{"a":"x"}}`, `{"pair":[]}`,
	}
	for i, line := range lines {
		l.add(fmt.Sprint("line", i), schemaOf(columns, "file.format", "json"), "f", line+"\n")
	}
	l.add("lenient", schemaOf(columns, "file.format", "json", "json.ignore-parse-errors", "true"), "f", strings.Join(lines, "\n"))
	if counts := l.compare(); counts["line0"] != 1 || counts["line6"] != -1 || counts["lenient"] < 15 {
		t.Errorf("the tables have %v rows", counts)
	}
}
