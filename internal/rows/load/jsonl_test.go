package load

import (
	"slices"
	"strings"
	"testing"
)

func TestJSONL(t *testing.T) {
	for _, e := range []example{
		{"clean", "", "", `{"id":1,"name":"a"}` + "\n" + `{"id":2,"name":"b"}`, twoPeople},
		{"as saved", "", "", "\ufeff" + ` { "ID" : "1", "name":"a"}` + "\r\n\r\n" + `{"name":"b","id":2.0}` + "\r", twoPeople},
		{"a key that none has", "", "", `{"id":1}`, `id 1`},
		{"a key that comes late", "", "", `{"id":1}` + "\n{}\n" + `{"name":"a"}`, `id,name 1,null null,null null,"a"`},
		{"ignoreextra", "ignoreextra", "", `{"x":[{"y":"}"}],"id":1}`, `id 1`},
		{"nested", "", "a ARRAY<ROW<x INT, y DATE>>", `{"a":[{"Y":"2026-01-31"},null]}`, `a [{"x":null,"y":"2026-01-31"},null]`},
		{"unknown", "", "", `{"id":1,"name":"a"}` + "\n" + `{"x":1}` + "\n", `refused: line 2, column "x"`},
		{"twice", "", "", `{"id":1,"ID":1}` + "\n", `refused: twice`},
		{"value", "", "", `{"id":1.5,"name":"a"}` + "\n", `refused: line 1, column "id", value "1.5"`},
		{"an array", "", "", `[{"id":1}]` + "\n", `refused: one whole object on each line`},
		{"indented", "", "", "{\n \"id\": 1\n}\n", `refused: one whole object on each line`},
		{"two on a line", "", "", `{"id":1}{"id":2}` + "\n", `refused: in place of the end`},
		{"half a pair", "", "", `{"name":"\ud83d"}` + "\n", `refused: half of a character`},
		{"not UTF-8", "", "", `{"name":"` + "\xe9\"}\n", `refused: not UTF-8`},
		{"no keys", "", "", "{}\n", `refused: no object has a key`},
		{"a fault before an unfinished line", "", "", `{"id":"x"}` + "\n" + `{"id`, `refused: line 1`},
		{"cut", "", "", `{"id":1}` + "\n" + `{"id":2`, `unfinished: line 2`},
		{"cut in a new key", "", "", `{"id":1}` + "\n" + `{"id":2,"name":"a`, `unfinished: ends too soon`},
		{"blank", "", "", "\n", `unfinished: empty`},
	} {
		e.check(t, JSONL)
	}
}

func TestAbsentKey(t *testing.T) {
	file := []byte(`{"id":1,"name":"a"}` + "\n" + `{"id":2}` + "\n")
	o := optionsOf(t, JSONL, "", "id INT, name STRING NOT NULL")
	if _, err := readAll(t, file, o); err == nil || !strings.Contains(err.Error(), `line 2, column "name": the object lacks`) {
		t.Errorf("NOT NULL: %v", err)
	}
	o.Fields[1].DefaultValue = new("'none'")
	o.Upsert = true
	if _, err := readAll(t, file, o); err == nil || !strings.Contains(err.Error(), "as/ignoremissing") {
		t.Errorf("upsert: %v", err)
	}
	o.Dialect.IgnoreMissing = true
	if rows, err := readAll(t, file, o); !slices.Equal(rows, []string{"id,name", `1,"a"`, `2,"none"`}) {
		t.Errorf("default: %q, %v", rows, err)
	}
}
