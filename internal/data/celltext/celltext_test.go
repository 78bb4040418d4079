package celltext

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

const instant = "TIMESTAMP(3) WITH LOCAL TIME ZONE"

func parse(p *Parser, t *spec.DataType, text string) (string, error) {
	v := column.New(t, 1)
	if err := p.Append(v, []byte(text)); err != nil {
		return "", err
	} else if v.IsNull(0) {
		return "null", nil
	}
	return string(column.AppendText(nil, v, 0)), nil
}

// spellings are some texts between bars, and their value, or else ! and part of the error.
type spellings struct{ typ, texts, want string }

func check(t *testing.T, p *Parser, all []spellings) {
	t.Helper()
	for _, s := range all {
		for text := range strings.SplitSeq(s.texts, "|") {
			got, err := parse(p, columntest.SQLType(s.typ), text)
			if problem, fails := strings.CutPrefix(s.want, "!"); fails && (err == nil || !strings.Contains(err.Error(), problem)) || !fails && (err != nil || got != s.want) {
				t.Errorf("%.80q as %s: got %q, %v; want %s", text, s.typ, got, err, s.want)
			}
		}
	}
}

func TestNumbers(t *testing.T) {
	check(t, &Parser{}, []spellings{
		{"INT", "1200|+1200| 1200 |001200|1200.|1200.00|1.2e3|1.2E+03|12000e-1|1 200|1'200|1\u00a0200|1200.000", "1200"},
		{"INT", "-5|\u22125", "-5"},
		{"INT", "1.5|1e-1", "!whole"},
		{"INT", "1,200|1,5|1.000|1,200.00", "!as/decimalcomma"},
		{"INT", "|-|.|e1|1e|0x10|1_000|12 34|$5|5%|(5)|NULL|NaN|1.2.3|１", "!not a number"},
		{"INT", "2147483648|-2147483649|1e10|1e999999999999", "!range"},
		{"TINYINT", "128", "!range"},
		{"BIGINT", "-9223372036854775808", "-9223372036854775808"},
		{"BIGINT", "9223372036854775808|18446744073709551617", "!range"},
		{"DECIMAL(5, 2)", "12.5|12.500|1.25e1", "12.50"},
		{"DECIMAL(5, 2)", "0e999|-0", "0.00"},
		{"DECIMAL(5, 2)", "12.505|1e-3", "!would round"},
		{"DECIMAL(5, 2)", "1000", "!range"},
		{"DOUBLE", "0.1|.1|0.10000000000000001|1e-1|0.1000000000000000055511151231257827", "0.1"},
		{"DOUBLE", "9007199254740993|0.12345678901234567891|1e-999", "!would round"},
		{"DOUBLE", "1e999", "!range"},
		{"DOUBLE", "-0|-0.0", "-0.0"},
		{"DOUBLE", "inf|+Infinity", "Infinity"},
		{"FLOAT", "0.1|0.10000000149011612", "0.1"},
		{"FLOAT", "16777217|0.123456789", "!would round"},
		{"BOOLEAN", "true|TRUE| t |Yes|y|1", "true"},
		{"BOOLEAN", "2|wahr|", "!BOOLEAN"},
	})
	check(t, &Parser{Style: Style{DecimalComma: true}}, []spellings{
		{"DECIMAL(9, 2)", "1234,5|1.234,50|1 234,5|1,2345e3", "1234.50"},
		{"INT", "1.000", "1000"},
		{"DOUBLE", "1.5|0.125|1234.567", "!a point can only"},
		{"ARRAY<DOUBLE>", "[1.5,2]", "[1.5,2.0]"},
	})
}

func TestDatesAndTimes(t *testing.T) {
	check(t, &Parser{}, []spellings{
		{"DATE", "2026-01-31|2026/1/31|2026.01.31|20260131|31.01.2026|31.1.2026|31 Jan 2026|31-JAN-2026|January 31st, 2026|2026年1月31日|2026-01-31 00:00:00", "2026-01-31"},
		{"DATE", "01/02/2026|31/01/2026|01/31/2026|01-02-2026|01/01/2026", "!as/dayfirst"},
		{"DATE", "31.01.26|31-Jan-26|1/2/26", "!four digits"},
		{"DATE", "2026-02-29|2026-13-01|0000-00-00|01.31.2026", "!no such day"},
		{"DATE", "2026-01-31T00:00:01", "!time of day"},
		{"DATE", "46053|2026-01|2026-01-31x|", "!not a date"},
		{"DATE", "+10000-01-01", "+10000-01-01"},
		{"DATE", "+999999999-01-01", "!range"},
		{"TIME(3)", "13:05|13:05:00.000000|1:05 PM|1:05:00\u202fpm", "13:05:00.000"},
		{"TIME(0)", "12:00 am", "00:00:00"},
		{"TIME(0)", "24:00|13:00 pm|1:5|23:59:60|1300", "!not a time"},
		{"TIME(9)", "00:00:00.0001", "!would round"},
		{"TIMESTAMP(3)", "2026-01-31T13:05:00.5|2026-01-31 13:05:00,500|Jan 31, 2026, 1:05:00.5 PM", "2026-01-31T13:05:00.500"},
		{"TIMESTAMP(3)", "2026-01-31T13:05:00.0005", "!would round"},
		{"TIMESTAMP(9)", "2026-01-31T13:05:00.0000000001", "!would round"},
		{"TIMESTAMP(3)", "2026-01-31T13:05:00Z", "!does not keep"},
		{"TIMESTAMP(3)", "+999999999-01-01", "!range"},
		{instant, "2026-01-31 10:00|2026-01-31T10:00:00Z|2026-01-31 10:00 UTC|2026-01-31 12:00+02|2026-01-31T04:30:00-0530|2026-01-31 11:00 GMT+1", "2026-01-31T10:00:00.000Z"},
		{instant, "2026-01-31 10:00 CET|2026-01-31 10:00+25:00", "!time zone"},
	})
	check(t, &Parser{Style: Style{DayFirst: true}}, []spellings{{"DATE", "01/02/2026|1-2-2026|2026/02/01|Feb 1 2026", "2026-02-01"}})
	check(t, &Parser{Style: Style{MonthFirst: true}}, []spellings{{"DATE", "01/02/2026|01.02.2026|2 Jan 2026", "2026-01-02"}})
	check(t, &Parser{Zone: must.Get(time.LoadLocation("Europe/Berlin"))}, []spellings{
		{instant, "2026-03-29 03:30|2026-03-29 01:30Z", "2026-03-29T01:30:00.000Z"},
		{instant, "2026-03-29 01:30", "2026-03-29T00:30:00.000Z"},
		{instant, "2026-03-29 02:30|2026-10-25 02:30", "!skip or repeat"},
		{"TIMESTAMP(0)", "2026-03-29 02:30", "2026-03-29T02:30:00"},
	})
}

func TestTextAndNestedValues(t *testing.T) {
	check(t, &Parser{}, []spellings{
		{"VARCHAR(2)", "日本", "日本"},
		{"CHAR(2)", "abc", "!3 characters"},
		{"VARBINARY(1)", "/w==", "/w=="},
		{"VARBINARY(1)", "AAA=", "!2 bytes"},
		{"BYTES", "hello|/w|/x==", "!base64"},
		{"BLOB", "blobs/1.jpg", "!blobs/"},
		{"ARRAY<BLOB>", "blobs/1", "!blobs/"},
		{"ARRAY<INT>", `[1,null]| [ "1" , null ] |[1.000,null]`, "[1,null]"},
		{"ARRAY<INT>", "[1,|[1] 2|[1,]|[01]|{}|1|['a']", "!JSON"},
		{"ARRAY<INT>", "[1,1.5]", "!element 1"},
		{"ARRAY<INT NOT NULL>", "[null]", "!NOT NULL"},
		{"ARRAY<STRING>", `["\u00e9\ud83d\ude00",1.50]`, `["é😀","1.50"]`},
		{"ARRAY<DATE>", "[20260131]", "!unit"},
		{"VECTOR<FLOAT, 2>", "[1]", "!1 elements"},
		{"MAP<INT, STRING>", `{"1":"a","01":"b"}`, "!twice"},
		{"MAP<INT, STRING>", `{"null":"a"}`, "!key is NULL"},
		{"MULTISET<INT>", `{"1":0}|{"1":null}`, "!at least 1"},
		{"ROW<a INT, b INT>", `{"B":1}`, `{"a":null,"b":1}`},
		{"ROW<a INT, b INT>", `{"c":1}`, "!as/ignoreextra"},
		{"ROW<a INT, b INT>", `{"a":1,"A":1}`, "!twice"},
		{"ROW<a INT NOT NULL>", `{}`, "!lacks"},
		{"VARIANT", `{"b":[1.0,0.1,12345678901234567890,null],"a":"x"}`, `{"a":"x","b":[1.0,0.1,12345678901234567890,null]}`},
		{"VARIANT", "1" + strings.Repeat("1", 40), "!would round"},
		{"VARIANT", strings.Repeat("[", MaxDepth+1), "!levels of nesting"},
	})
}

func TestLimits(t *testing.T) {
	if _, err := parse(&Parser{}, column.StringType, strings.Repeat("a", MaxBytes+1)); !errors.Is(err, ErrLimit) {
		t.Errorf("a long string: %v", err)
	}
	// Each NULL takes a place in each member, so a short text would fill the memory.
	wide := columntest.SQLType("ARRAY<ROW<" + strings.Repeat("a INT, ", 999) + "a INT>>")
	p, s := &Parser{slots: maxSlots - 5000}, &Scanner{}
	s.Reset([]byte("[null,null,null,null,null]"))
	if err := p.AppendJSON(column.New(wide, 1), s); !errors.Is(err, ErrLimit) {
		t.Errorf("many NULLs: %v", err)
	}
}

// A float loads from its shortest text, and from any longer one that a printf gives.
func TestFloatsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, typ, bits, least := math.Float64frombits(rapid.Uint64().Draw(t, "bits")), "DOUBLE", 64, 17
		if rapid.Bool().Draw(t, "usual") {
			f = rapid.Float64Range(-1e6, 1e6).Draw(t, "f")
		}
		if rapid.Bool().Draw(t, "narrow") {
			f, typ, bits, least = float64(float32(f)), "FLOAT", 32, 9
		}
		for _, digits := range []int{-1, least, least + 1, 30} {
			v, text := column.New(columntest.Type(typ), 1), strconv.FormatFloat(f, 'g', digits, bits)
			if err := new(Parser).Append(v, []byte(text)); err != nil || v.Floats[0] != f && !math.IsNaN(f) {
				t.Fatalf("%s as %s: %v, %v", text, typ, v.Floats, err)
			}
		}
	})
}

func TestFractionsRoundAsStrconvDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 100_000 {
		n := number{low: 1 + r.Uint64N(1e19-1)>>r.IntN(60), exponent: -1 - r.IntN(len(powersOf5)-1)}
		text := fmt.Sprint(n.low, "e", n.exponent)
		for _, bitSize := range []int{32, 64} {
			if got, want := n.fraction(bitSize), must.Get(strconv.ParseFloat(text, bitSize)); got != want {
				t.Fatalf("%s in %d bits is %v, not %v", text, bitSize, want, got)
			}
		}
	}
}

// Whatever is taken reads back from its own text, and a number is the one that math/big and strconv see.
func FuzzAppend(f *testing.F) {
	fields := columntest.EveryType()
	for i, v := range columntest.Random(1, fields, 1).Columns {
		if !v.IsNull(0) {
			f.Add(uint8(i), string(column.AppendText(nil, v, 0)))
		}
	}
	f.Fuzz(func(t *testing.T, field uint8, text string) {
		if !utf8.ValidString(text) {
			return
		}
		typ := fields[int(field)%len(fields)].Type
		got, err := parse(&Parser{}, typ, text)
		if err != nil {
			return
		}
		if again, err := parse(&Parser{}, typ, got); again != got {
			t.Fatalf("%q as %s is %q, which is %q, %v", text, typ, got, again, err)
		}
		if want, err := strconv.ParseFloat(text, 64); err == nil && typ.Kind == spec.Double && want != must.Get(strconv.ParseFloat(got, 64)) && got != "NaN" {
			t.Fatalf("%q as %s is %s", text, typ, got)
		}
		if isExact := typ.Kind == spec.Decimal || typ.Kind == spec.BigInt; isExact && strings.Trim(got, "0.") != "" {
			if want, ok := new(big.Rat).SetString(text); ok && want.FloatString(typ.Scale) != got {
				t.Fatalf("%q as %s is %s", text, typ, got)
			}
		}
	})
}

func FuzzScanner(f *testing.F) {
	f.Add(`{"a":[1,-2.5e+3,true,null,"\u00e9\n"],"b":{}}`)
	f.Fuzz(func(t *testing.T, text string) {
		var s Scanner
		s.Reset([]byte(text))
		_, err := s.Raw()
		err = errors.Join(err, s.End())
		differs := strings.Contains(text, "NaN") || strings.Contains(text, "Infinity") || err != nil && (errors.Is(err, ErrLimit) || strings.Contains(err.Error(), "half of"))
		if !differs && json.Valid([]byte(text)) != (err == nil) {
			t.Fatalf("%q: %v", text, err)
		}
	})
}
