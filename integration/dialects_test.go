//go:build interop

package integration

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func TestPythonReadsEachDialectBack(t *testing.T) {
	t.Parallel()
	const partitions, rowsEach = 3, 20
	// Each script's letters, and the charsets that have them. In Shift JIS, GBK and Big5 some end in the byte of \ or |.
	scripts := []struct{ letters, charsets string }{
		{"é日😀\u2028", "utf-8 utf-8,bom utf-16 utf-16le utf-16le,bom utf-16be,bom gb18030,bom"},
		{"éß€", "windows-1252 iso-8859-15"},
		{"表ソポ日", "shift_jis euc-jp iso-2022-jp"},
		{"杭州乗亅", "gbk"},
		{"功許會", "big5"},
		{"한글", "euc-kr"},
		{"Жя", "koi8-r windows-1251"},
		{"az", "us-ascii ibm037"},
	}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	schema := sample.Schema("script INT", "part INT", "text STRING", "price DECIMAL(10, 2)", "ratio DOUBLE", "day DATE", "moment TIMESTAMP(3)")
	schema.PartitionKeys = []string{"part"}
	warehouse := t.TempDir()
	table := must.Get(sample.Create(t.Context(), catalogtest.Local(t, warehouse), catalog.Identifier{Database: "db", Object: "t"}, schema))
	for part := range partitions {
		var rows [][]string
		for i := range len(scripts) * rowsEach {
			pieces := strings.Split(scripts[i%len(scripts)].letters+",;|\t\"\r\n \\.~", "")
			text := ""
			for range random.IntN(5) {
				text += pick(pieces...)
			}
			rows = append(rows, []string{
				fmt.Sprint(i % len(scripts)), fmt.Sprint(part), pick(text, text, text, sample.Null), pick("-1234.50", "0.01", sample.Null),
				pick("1.5e-07", "1e+16", "-0.25", sample.Null), pick("2026-01-02", "1969-12-31", sample.Null), pick("2026-03-04T05:06:07.089", sample.Null),
			})
		}
		must.Succeed(t, sample.Append(t.Context(), table, must.Get(sample.Batch(schema.Fields, rows...))))
	}

	m := mounttest.Start(t, warehouse)
	for i, script := range scripts {
		var dialects []string
		for charset := range strings.FieldsSeq(script.charsets) {
			for _, separator := range []string{"comma", "semicolon", "pipe", "tab"} {
				dialects = append(dialects, charset+","+separator+pick("", ",noheader")+pick("", ",crlf")+pick("", ",quoteall")+
					pick("", ",decimalcomma")+pick("", ",dayfirst", ",monthfirst"))
			}
		}
		selections := []string{`text as "a,;|` + script.letters + `",price,ratio,day,moment`}
		if i == 0 {
			selections = append(selections, "text")
		}
		for _, columns := range selections {
			dir := m.Path(fmt.Sprintf("db/t/where/script eq %d/select/%s", i, columns))
			equal(t, "rows compared in "+dir, string(harness.Python(t, "read_dialects.py", append([]string{dir}, dialects...)...)), fmt.Sprintln(partitions*rowsEach))
		}
	}
}
