package infer

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/rows/dialect"
	"github.com/paimonfs/paimonfs/internal/rows/load"
	"github.com/paimonfs/paimonfs/internal/rows/render"
	"github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

func infer(t testing.TB, format load.Format, words, file string) ([]spec.Field, error) {
	var d dialect.Dialect
	if words != "" {
		var err error
		d, err = dialect.Parse(words)
		must.Succeed(t, err)
	}
	return Fields(t.Context(), strings.NewReader(file), int64(len(file)), format, d)
}

// describe returns the columns, or else the error.
func describe(fields []spec.Field, err error) string {
	if err != nil {
		return err.Error()
	}
	var columns []string
	for _, f := range fields {
		columns = append(columns, f.Name+" "+f.Type.String())
	}
	return strings.ReplaceAll(strings.Join(columns, ", "), "`", "")
}

func TestTypeOfCells(t *testing.T) {
	for want, columns := range map[string][]string{
		"BOOLEAN":                           {"true|FALSE"},
		"BIGINT":                            {"1|0", " -5 ||9223372036854775807", "20260131"},
		"DOUBLE":                            {"1|2.5", "1.0|2.0", "1e5|3", "0.1|NaN|-inf", "1.10|2.5", ".5"},
		"DECIMAL(18, 2)":                    {"12.50|3.99"},
		"DECIMAL(38, 0)":                    {"9223372036854775808|1", "100000000000000000000"},
		"DECIMAL(18, 1)":                    {"9007199254740993|0.5"},
		"DECIMAL(38, 20)":                   {"0.12345678901234567891"},
		"DATE":                              {"2026-01-31|31 Jan 2026|31.01.2026"},
		"TIME(3)":                           {"10:00|23:59:59.25"},
		"TIMESTAMP(6)":                      {"2026-01-31|2026-01-31 00:00:00"},
		"TIMESTAMP(9)":                      {"2026-01-31T10:00:00.123456789|2026-01-31T10:00:00"},
		"TIMESTAMP(6) WITH LOCAL TIME ZONE": {"2026-01-31T10:00:00Z|2026-01-31 10:00:00+02"},
		"STRING": {
			"|", "007|1", "00.5", "+4930123456", "1 234", "1,5", "1|x", "Nan", "y|n", "true|1", "01/02/2026", "2026-01-31|20260131", "1:30",
			"10:00:00.000001", "2026-01-31T10:00:00Z|2026-01-31T10:00:00", "1e999", "2026-02-30", strings.Repeat("7", 39), "12e",
		},
	} {
		for _, cells := range columns {
			file := "k;v\n1;" + strings.ReplaceAll(cells, "|", "\n1;") + "\n"
			if got := describe(infer(t, load.CSV, "", file)); got != "k BIGINT, v "+want {
				t.Errorf("%s: got %s, want %s", cells, got, want)
			}
		}
	}
}

func TestFiles(t *testing.T) {
	const pair = "id BIGINT, name STRING"
	for _, c := range []struct {
		format            load.Format
		words, file, want string
	}{
		{load.CSV, "", "\ufeff id ,name,\r\n1,a,\r\n", pair},
		{load.CSV, "", "Report, first quarter\n\nid|name\n1|a\n2|b\n", pair},
		{load.CSV, "", "Report,\nid,name\n1,a\n", pair},
		{load.CSV, "", "sep=;\nid;name\n1;a,b,c\n", pair},
		{load.CSV, "", "a,,,b\n1,,,2\n", "a BIGINT, b BIGINT"},
		{load.CSV, "", "name\nx\n", "name STRING"},
		{load.CSV, "", "a,b\n", "a STRING, b STRING"},
		{load.TSV, "", "\"id\"\t\"name\"\n1\t\"a\"\n\\N\tb\n", "id STRING, name STRING"},
		{load.TSV, "", "id\tname\n1\ta,b\n\\N\tb,c\n", pair},
		{load.CSV, "decimalcomma,dayfirst", "a;b\n1,5;01/02/2026\n", "a DOUBLE, b DATE"},
		{load.CSV, "noheader", "1,a\n", "column1 BIGINT, column2 STRING"},
		{load.CSV, "", "id,name\n" + strings.Repeat("1,a\n", 200_000) + "01,a\n", "id STRING, name STRING"},
		{load.CSV, "", "1,a\n2,b\n", "as/noheader"},
		{load.CSV, "", "tags\na|b\nc|d\n", "as/comma"},
		{load.CSV, "comma", "tags\na|b\nc|d\n", "tags STRING"},
		{load.CSV, "", ",a\n0,x\n", "has no name"},
		{load.CSV, "ignoreextra", ",a\n0,x\n", "a STRING"},
		{load.CSV, "", "a,a\n1,2\n", "twice"},
		{load.CSV, "", "a,b\n1,2\n3\n", "line 3"},
		{load.CSV, "", "", "empty"},
		{load.JSONL, "", `{"id":1}` + "\n" + `{"name":"7","id":null}`, pair},
		{load.JSONL, "", `{"a":[1,2.5,"NaN"],"b":{"c":"2026-01-31"},"d":[]}` + "\n" + `{"b":{"e":true}}`, "a ARRAY<DOUBLE>, b ROW<c DATE, e BOOLEAN>, d ARRAY<STRING>"},
		{load.JSONL, "", `{"a":1,"b":{},"c":"","d":"NaN"}` + "\n" + `{"a":"1","c":"2026-01-31","d":[1]}`, "a VARIANT, b VARIANT, c STRING, d VARIANT"},
		{load.JSONL, "", `{"a":1e999}` + "\n" + `{"a":true}`, "a STRING"},
		{load.JSONL, "", "{}\n", "no object has a key"},
	} {
		fields, err := infer(t, c.format, c.words, c.file)
		if got := describe(fields, err); got != c.want && (err == nil || !strings.Contains(got, c.want)) {
			t.Errorf("%.60q: got %s, want %s", c.file, got, c.want)
		}
	}
}

func TestKeysThatAreDataStayInAVariant(t *testing.T) {
	var file strings.Builder
	for i := range maxMembers + 1 {
		fmt.Fprintf(&file, `{"counts":{"word%d":1}}`+"\n", i)
	}
	if got := describe(infer(t, load.JSONL, "", file.String())); got != "counts VARIANT" {
		t.Errorf("got %.100s", got)
	}
}

func TestRenderedFiles(t *testing.T) {
	const columns = "a BOOLEAN, b BIGINT, c DOUBLE, d STRING, e DATE, f TIME(3), g TIMESTAMP(9), h TIMESTAMP(6) WITH LOCAL TIME ZONE"
	const typed = columns + ", i TINYINT, j DECIMAL(5, 2), k BYTES, l VARIANT, m MAP<INT, ARRAY<ROW<x FLOAT, y DATE>>>, n INT"
	for format, want := range map[load.Format]string{load.CSV: columns, load.TSV: columns, load.JSONL: columns, load.XLSX: columns, load.Parquet: typed} {
		fields := columntest.SQLFields(want)
		var file bytes.Buffer
		rows := &column.Rows{Fields: fields, Splits: []column.Split{columntest.Split(columntest.Random(1, fields, 200))}}
		must.Succeed(t, render.Write(t.Context(), &file, render.Format(format), rows, 0))
		got, err := infer(t, format, "", file.String())
		if describe(got, err) != want {
			t.Errorf("%s: got %s", format, describe(got, err))
		} else if last := got[len(got)-1]; format == load.Parquet && last.ID != len(got)+1 {
			t.Errorf("the last column, after two members, has the id %d", last.ID)
		}
	}
}

func FuzzFields(f *testing.F) {
	f.Add("Title\n\na;b\n1,5;\"x\"\n", false)
	f.Add(`{"a":[1,{"b":"2026-01-31"}],"c":NaN}`, true)
	f.Fuzz(func(t *testing.T, file string, isJSON bool) {
		format := map[bool]load.Format{false: load.CSV, true: load.JSONL}[isJSON]
		fields, err := infer(t, format, "", file)
		if _, isFault := errors.AsType[*load.Error](err); !isFault && len(fields) == 0 {
			t.Fatalf("no columns, and %v", err)
		}
	})
}
