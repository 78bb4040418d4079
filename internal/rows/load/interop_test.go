//go:build interop

package load

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func TestFilesOfOrdinaryToolsLoad(t *testing.T) {
	dir := t.TempDir()
	harness.Python(t, "load_inputs.py", dir)
	check := func(name, columns, want string) {
		format, _ := FormatOf(name)
		example{name, "", columns, string(must.Get(os.ReadFile(filepath.Join(dir, name)))), want}.check(t, format)
	}
	const columns = "id INT, name STRING, ok BOOLEAN, score FLOAT, price DECIMAL(10, 3), day DATE, at TIMESTAMP(3), clock TIME(0)"
	same := must.Get(os.ReadDir(filepath.Join(dir, "same")))
	if len(same) < 17 {
		t.Errorf("there are only %d files", len(same))
	}
	for _, file := range same {
		check("same/"+file.Name(), columns, "id,name,ok,score,price,day,at,clock "+
			`1,"é, \"q\"\n日本",true,0.1,"19.990","2026-01-31","2026-01-31T10:20:01.250","23:59:59" 2,null,null,null,null,null,null,null`)
	}
	check("other/formula.xlsx", columns, `refused: row 5, column "id": it is a formula`)
	const rest = ", g TIMESTAMP(0) WITH LOCAL TIME ZONE, h MAP<STRING, ARRAY<ROW<x BIGINT>>>, i VECTOR<FLOAT, 2>, j CHAR(1)"
	check("other/duckdb.parquet", "a SMALLINT, b BIGINT, c DECIMAL(20, 0), d STRING, e VARIANT, f STRING"+rest,
		`a,b,c,d,e,f,g,h,i,j 255,4294967295,"18446744073709551615","00112233-4455-6677-8899-aabbccddeeff",{"k":[1]},"10:00:00.000001",`+
			`"2026-01-31T10:00:00Z",{"k":[{"x":1}]},[1.5,2.0],"x"`)
	check("other/duckdb.parquet", "a INT, b BIGINT, c BIGINT, d BYTES, e STRING, f STRING"+rest, `refused: column "c", value "18446744073709551615": it is out of the range`)
	check("other/duckdb.parquet", "a INT, b BIGINT, c STRING, d BYTES, e STRING, f TIME(6)"+rest, `refused: would round`)
	check("other/interval.parquet", "a STRING", "refused: not supported")
	check("other/nulls.parquet", "a ARRAY<INT>, b ARRAY<DATE>", "a,b null,[]")
}
