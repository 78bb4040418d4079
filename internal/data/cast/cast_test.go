package cast

import (
	"encoding/json"
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

func parseType(t testing.TB, text string) (dataType *spec.DataType) {
	t.Helper()
	if text = strings.Replace(text, " LTZ", " WITH LOCAL TIME ZONE", 1); text[0] != '{' {
		text = `"` + text + `"`
	}
	if err := json.Unmarshal([]byte(text), &dataType); err != nil {
		t.Fatal(err)
	}
	return dataType
}

func castTo(t *testing.T, in *column.Vector, to *spec.DataType) (*column.Vector, error) {
	t.Helper()
	cast, err := New(in.Type, to)
	if err != nil {
		t.Fatal(err)
	}
	return cast(in)
}

const null, fails = "<null>", "<fails>"

// Values are in the form of data.csv.
func TestAtomicCasts(t *testing.T) {
	for _, c := range [][]string{
		{"INT", "TINYINT", "383", "127", "-129", "127"},
		{"TINYINT", "BIGINT", "-128", "-128"},
		{"INT", "BOOLEAN", "0", "false", "-7", "true"},
		{"BOOLEAN", "DECIMAL(3, 2)", "true", "1.00"},
		{"BIGINT", "FLOAT", "16777217", "16777216.0"},
		{"DOUBLE", "INT", "-1.9", "-1", "1e30", "2147483647", "NaN", "0"},
		{"DOUBLE", "SMALLINT", "1e30", "-1", "-Infinity", "0", "65537", "1"},
		{"DOUBLE", "BIGINT", "1e30", "9223372036854775807", "-1e30", "-9223372036854775808"},
		{"DOUBLE", "FLOAT", "1e300", "Infinity", "0.1", "0.1"},
		{"DOUBLE", "DECIMAL(5, 2)", "1.005", "1.01", "-1.005", "-1.01", "999.995", null, "1e300", null, "1e-300", "0.00", "NaN", fails},
		{"FLOAT", "DECIMAL(20, 17)", "0.1", "0.10000000149011612"},
		{"BIGINT", "DECIMAL(38, 19)", "-9223372036854775808", "-9223372036854775808.0000000000000000000"},
		{"DECIMAL(38, 2)", "DECIMAL(4, 1)", "-1.25", "-1.3", "999.95", null},
		{"DECIMAL(4, 2)", "DECIMAL(38, 37)", "9.99", "9.99" + strings.Repeat("0", 35), "10", null},
		{"DECIMAL(38, 1)", "BIGINT", "18446744073709551617.9", "1", "-1.9", "-1"},
		{"DECIMAL(9, 2)", "TINYINT", "-257.99", "-1"},
		{"DECIMAL(38, 2)", "DOUBLE", "-12.34", "-12.34"},
		{"DOUBLE", "STRING", "1", "1.0", "-0", "-0.0", "1e7", "1.0E7", "0.00012", "1.2E-4", "5e-324", "4.9E-324", "-Infinity", "-Infinity"},
		{"FLOAT", "VARCHAR(3)", "0.15", "0.1"},
		{"BOOLEAN", "CHAR(5)", "true", "true "},
		{"STRING", "CHAR(3)", "é雪ab", "é雪a", "é", "é  "},
		{"STRING", "CHAR(2147483647)", "a", fails},
		{"STRING", "BINARY(2)", "a", "YQA=", "abc", "YWI="},
		{"BYTES", "VARCHAR(1)", "YWI=", "ab"},
		{"STRING", "BOOLEAN", "Yes", "true", "F", "false", "on", fails},
		{"STRING", "TINYINT", "+12.9", "12", "-.5", "0", "128", fails, " 1", fails, "1.x", fails, "", fails},
		{"STRING", "DOUBLE", " 1.5f ", "1.5", "1e999", "Infinity", "0x1p1", "2.0", "-NaN", "NaN", "inf", fails, "1_0", fails},
		{"STRING", "DECIMAL(5, 1)", "1.25e1", "12.5", ".05", "0.1", "1e999999999", null, "1e-999999999", "0.0", ".", fails},
		{"STRING", "DATE", "2024-2-29 10:00", "2024-02-29", "2024-03", "2024-03-01", "-1", "1969-12-31", "2023-02-29", fails},
		{"STRING", "TIME(3)", "1:2:3.4565", "01:02:03.457", "10:00+01:30", "11:30:00.000", "1000", "00:00:01.000", "noon", fails},
		{
			"STRING", "TIMESTAMP(3)", "2024-1-2 3:4:5.6789", "2024-01-02T03:04:05.678", "2024-01-02T03:04", "2024-01-02T03:04:00.000",
			"2023-02-31", "2023-02-28T00:00:00.000", "-1", "1969-12-31T23:59:59.999", "2024-01-02 03:04", fails,
		},
		{"STRING", "TIMESTAMP(9)", "-9223372036854775808", "1677-09-21T00:12:43.145224192", "2024-01-02T03:", "2024-01-02T03:00:00.000000000"},
		{"STRING", "TIMESTAMP(6)", "-1", "1969-12-31T23:59:59.999999", "2024-2-", "2024-02-01T00:00:00.000000"},
		{"STRING", "TIMESTAMP(3) LTZ", "2024-01-02 24:00:00", "2024-01-03T00:00:00.000Z", "2024-01-02 03:04:", "2024-01-02T03:04:00.000Z", "1", fails},
		{"TIMESTAMP(6) LTZ", "STRING", "0001-01-02T03:04:05.100000Z", "0001-01-02 03:04:05.100000"},
		{"TIMESTAMP(0)", "STRING", "2024-01-02T03:04:00", "2024-01-02 03:04:00"},
		{"TIME(3)", "STRING", "03:04:05.100", "03:04:05.1", "03:04:05.000", "03:04:05.0", "03:04:05.012", "03:04:05.012"},
		{"DATE", "CHAR(7)", "2024-01-02", "2024-01"},
		{"DATE", "STRING", "0001-01-01", "0001-01-01"},
		{"TIMESTAMP(9)", "TIMESTAMP(4) LTZ", "2024-01-02T03:04:05.123456789", "2024-01-02T03:04:05.1234Z"},
		{"TIMESTAMP(3)", "TIMESTAMP(0)", "1969-12-31T23:59:58.500", "1969-12-31T23:59:58"},
		{"TIMESTAMP(3)", "DATE", "1969-12-31T23:59:58.500", "1969-12-31"},
		{"TIMESTAMP(3)", "TIME(3)", "1969-12-31T23:59:58.500", "23:59:58.500"},
		{"TIMESTAMP(3)", "INT", "1969-12-31T23:59:58.500", "-2"},
		{"INT", "TIMESTAMP(0)", "86400", "1970-01-02T00:00:00"},
		{"DATE", "TIMESTAMP(0) LTZ", "9999-12-31", "9999-12-31T00:00:00Z"},
		{"TIME(0)", "TIMESTAMP(0)", "01:00:00", "1970-01-01T01:00:00"},
	} {
		from, to := parseType(t, c[0]), parseType(t, c[1])
		for i := 2; i < len(c); i += 2 {
			in := column.Nulls(from, 1)
			if err := column.ParseText(in, c[i]); err != nil {
				t.Fatal(err)
			}
			out, err := castTo(t, in, to)
			got := fails
			if err == nil {
				if got = null; out.Type != to || out.Len != 2 || !out.IsNull(0) {
					t.Fatalf("%s to %s gave %+v", from, to, out)
				}
				if !out.IsNull(1) {
					got = string(column.AppendText(nil, out, 1))
				}
			}
			if got != c[i+1] {
				t.Errorf("%s %q to %s gave %q, want %q", from, c[i], to, got, c[i+1])
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range [][2]string{
		{"DOUBLE", "BOOLEAN"}, {"DATE", "INT"}, {"SMALLINT", "TIMESTAMP"}, {"INT", "BYTES"},
		{"VARIANT", "STRING"}, {"BLOB", "BYTES"}, {"STRING", `{"type": "ARRAY", "element": "INT"}`},
		{`{"type": "ARRAY", "element": "DATE"}`, `{"type": "ARRAY", "element": "BOOLEAN"}`},
	} {
		var refused *refusal.Error
		if _, err := New(parseType(t, c[0]), parseType(t, c[1])); !errors.As(err, &refused) || refused.Errno != syscall.ENOTSUP {
			t.Errorf("%s to %s gave %v, want ENOTSUP", c[0], c[1], err)
		}
	}
}

const oldMembers = `{"type": "MAP", "key": "INT", "value": {"type": "ROW", "fields": [
	{"id": 1, "name": "a", "type": "STRING"}, {"id": 2, "name": "b", "type": "INT"}]}}`

// maps gives one row for each text: {i: {a: text, b: i}}.
func maps(t *testing.T, texts ...string) *column.Vector {
	v := column.New(parseType(t, oldMembers), 0)
	for i, text := range texts {
		v.Children[0].AppendInt(int64(i))
		v.Children[1].Children[0].AppendString(text)
		v.Children[1].Children[1].AppendInt(int64(i))
		v.Children[1].AppendNested()
		v.AppendNested()
	}
	return v
}

func TestMembersAreMatchedByID(t *testing.T) {
	in := maps(t, "not a number", "7").Slice(1, 2)
	for to, want := range map[string]string{
		`{"type": "MAP", "key": "INT", "value": {"type": "ROW", "fields": [
			{"id": 3, "name": "b", "type": "INT"}, {"id": 1, "name": "renamed", "type": "INT"}]}}`: `{"1":{"b":null,"renamed":7}}`,
		"STRING": `{1 -> {7, 1}}`,
	} {
		out, err := castTo(t, in, parseType(t, to))
		if err != nil {
			t.Fatal(err)
		}
		if got := string(column.AppendText(nil, out, 0)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestIdentityCopiesNoValues(t *testing.T) {
	in := maps(t, "text")
	if out, err := castTo(t, in, in.Type); err != nil || out != in {
		t.Errorf("the same type gave another vector, or %v", err)
	}
	out, err := castTo(t, in, parseType(t, strings.Replace(oldMembers, `"INT"}`, `"BIGINT NOT NULL"}`, 1)))
	if err != nil {
		t.Fatal(err)
	}
	was, is := in.Children[1].Children, out.Children[1].Children
	if &is[0].Data[0] != &was[0].Data[0] || &is[1].Ints[0] != &was[1].Ints[0] || is[1].Type.Kind != spec.BigInt || was[1].Type.Kind != spec.Int {
		t.Error("a widening cast copied its values or changed its input")
	}
}

func FuzzFromText(f *testing.F) {
	for _, seed := range []string{"-1.5e3", "2024-01-02 03:04:05.678", "1:2:3.4+5", "0x1p-2f"} {
		f.Add(seed)
	}
	var casts []vectorCast
	for _, to := range []string{"BOOLEAN", "INT", "FLOAT", "DECIMAL(38, 9)", "DATE", "TIME(3)", "TIMESTAMP(6)", "CHAR(3)"} {
		cast, err := New(column.StringType, parseType(f, to))
		if err != nil {
			f.Fatal(err)
		}
		casts = append(casts, cast)
	}
	f.Fuzz(func(t *testing.T, text string) {
		in := column.New(column.StringType, 1)
		in.AppendString(text)
		for _, cast := range casts {
			if out, err := cast(in); err == nil && out.Len != 1 {
				t.Errorf("%q to %s gave %d values", text, out.Type, out.Len)
			}
		}
	})
}
