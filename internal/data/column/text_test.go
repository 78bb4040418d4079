package column_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/spec"
)

func TestTextOfAtomicValues(t *testing.T) {
	for _, test := range []struct{ typ, parsed, json string }{
		{"BOOLEAN", "TRUE", `true`},
		{"TINYINT", "-128", `-128`},
		{"FLOAT", "0.1", `0.1`},
		{"DOUBLE", "-Infinity", `"-Infinity"`},
		{"DECIMAL(4, 2)", "-.5", `"-0.50"`},
		{"DECIMAL(38, 0)", "-" + strings.Repeat("9", 38), `"-` + strings.Repeat("9", 38) + `"`},
		{"STRING", "a\"\xff", "\"a\\\"\ufffd\""},
		{"BYTES", "/w==", `"/w=="`},
		{"DATE", "0001-01-01", `"0001-01-01"`},
		{"TIME(0)", "23:59", `"23:59:00"`},
		{"TIME(6)", "01:02:03.4", `"01:02:03.400000"`},
		{"TIMESTAMP(9)", "9999-12-31 23:59:59.999999999", `"9999-12-31T23:59:59.999999999"`},
		{"TIMESTAMP(2) WITH LOCAL TIME ZONE", "1969-12-31", `"1969-12-31T00:00:00.00Z"`},
	} {
		if got := column.AppendJSON(nil, ct.Vector(t, ct.Type(test.typ), test.parsed), 0); string(got) != test.json {
			t.Errorf("%s %q shows as %s, want %s", test.typ, test.parsed, got, test.json)
		}
	}
}

func TestTextOfNestedValues(t *testing.T) {
	nested := func(typ *spec.DataType, children ...*column.Vector) *column.Vector {
		v := column.New(typ, 1)
		v.Children = children
		v.AppendNested()
		return v
	}
	text, counts := ct.Vector(t, column.StringType, `a"`, ct.Null), ct.Vector(t, column.IntType, "1", "2")
	array := nested(ct.Array(text.Type), text)
	for want, v := range map[string]*column.Vector{
		`["a\"",null]`:           array,
		`[1,2]`:                  nested(&spec.DataType{Kind: spec.Vector, Element: counts.Type, Length: 2}, counts),
		`{"a\"":1,"null":2}`:     nested(&spec.DataType{Kind: spec.Multiset, Element: text.Type}, text, counts),
		`{"1":"a\"","2":null}`:   nested(ct.Map(counts.Type, text.Type), counts, text),
		`{"[\"a\\\"\",null]":1}`: nested(ct.Map(array.Type, counts.Type), array, counts),
		`{"x\\y":["a\"",null]}`:  nested(ct.Row(spec.Field{Name: `x\y`, Type: array.Type}), array),
		`"hi"`:                   nested(ct.Type("VARIANT"), ct.Vector(t, text.Type, "\x09hi"), ct.Vector(t, text.Type, "\x01\x00\x00")),
	} {
		if got := column.AppendText(nil, v, 0); string(got) != want {
			t.Errorf("%s shows as %s, want %s", v.Type, got, want)
		}
	}
}

func TestTextParsesBackAndJSONIsValid(t *testing.T) {
	for _, v := range ct.Random(1, ct.EveryType(), 300).Columns {
		for i := range v.Len {
			if text := column.AppendJSON(nil, v, i); !json.Valid(text) {
				t.Fatalf("%s is not JSON", text)
			}
			if v.IsNull(i) || len(v.Children) > 0 {
				continue
			}
			text := string(column.AppendText(nil, v, i))
			if column.Compare(v, i, ct.Vector(t, v.Type, text), 0) != 0 {
				t.Fatalf("%s %s parses as another value", v.Type, text)
			}
		}
	}
}

func TestParseTextRefuses(t *testing.T) {
	for typ, texts := range map[string][]string{
		"BOOLEAN":       {"", "1"},
		"TINYINT":       {"128", "1.0", " 1", "1_0"},
		"FLOAT":         {"1e39", "inf", "0x1p2", ""},
		"DECIMAL(4, 2)": {"100", "0.001", ".", "-", "1e1"},
		"BYTES":         {"/w"},
		"DATE":          {"2023-02-29", "2024-1-2", "+9999999-01-01"},
		"TIME(6)":       {"24:00:00", "00:00:00.0001"},
		"TIMESTAMP(3)":  {"2024-01-01T00:00:00.0001", "2024-01-01T00:00:00Z", "2024-01-01T", "+999999999-01-01"},
		"VARIANT":       {"1"},
	} {
		for _, text := range texts {
			if v := column.New(ct.Type(typ), 0); column.ParseText(v, text) == nil || v.Len != 0 {
				t.Errorf("%q passes for a %s", text, typ)
			}
		}
	}
}

func TestTextDoesNotAllocate(t *testing.T) {
	buffer := make([]byte, 0, 4096)
	for _, v := range ct.Random(1, ct.EveryType(), 100).Columns {
		if n := testing.AllocsPerRun(1, func() {
			for i := range v.Len {
				column.AppendJSON(buffer, v, i)
			}
		}); n > 0 {
			t.Errorf("%s: %v allocations", v.Type, n)
		}
	}
}

func FuzzParseText(f *testing.F) {
	fields := ct.EveryType()
	for c, v := range ct.Random(3, fields, 1).Columns {
		f.Add(uint8(c), string(column.AppendText(nil, v, 0)))
	}
	f.Fuzz(func(t *testing.T, c uint8, text string) {
		v := column.New(fields[int(c)%len(fields)].Type, 2)
		if column.ParseText(v, text) != nil || v.Type.Kind == spec.VarChar {
			return
		}
		if err := column.ParseText(v, string(column.AppendText(nil, v, 0))); err != nil || column.Compare(v, 0, v, 1) != 0 {
			t.Fatalf("%q does not come back: %v", text, err)
		}
	})
}
