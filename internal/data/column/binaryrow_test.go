package column

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"strings"
	"testing"
)

func parsedVector(t testing.TB, kind string, values ...string) *Vector {
	t.Helper()
	dataType := *IntType
	if err := json.Unmarshal([]byte(`"`+kind+`"`), &dataType); err != nil {
		t.Fatal(err)
	}
	v := New(&dataType, len(values))
	for _, value := range values {
		if value == "NULL" {
			v.AppendNull()
		} else if err := ParseText(v, value); err != nil {
			t.Fatal(err)
		}
	}
	return v
}

var binaryRowCases = []struct{ kind, value, want string }{
	{"STRING", "a", "0000000000000000 6100000000000081"},
	{"STRING", "", "0000000000000000 0000000000000080"},
	{"STRING", "1234567", "0000000000000000 3132333435363787"},
	{"STRING", "12345678", "0000000000000000 0800000010000000 3132333435363738"},
	{"STRING", "123456789", "0000000000000000 0900000010000000 3132333435363738 3900000000000000"},
	{"STRING", "NULL", "0001000000000000 0000000000000000"},
	{"BOOLEAN", "true", "0000000000000000 0100000000000000"},
	{"TINYINT", "-1", "0000000000000000 ff00000000000000"},
	{"SMALLINT", "-2", "0000000000000000 feff000000000000"},
	{"DATE", "1969-12-31", "0000000000000000 ffffffff00000000"},
	{"BIGINT", "-1", "0000000000000000 ffffffffffffffff"},
	{"FLOAT", "-1.5", "0000000000000000 0000c0bf00000000"},
	{"DOUBLE", "1", "0000000000000000 000000000000f03f"},
	{"DECIMAL(18, 2)", "-0.01", "0000000000000000 ffffffffffffffff"},
	{"DECIMAL(19, 0)", "128", "0000000000000000 0200000010000000 0080000000000000 0000000000000000"},
	{"DECIMAL(19, 0)", "-128", "0000000000000000 0100000010000000 8000000000000000 0000000000000000"},
	{"DECIMAL(38, 0)", "-18446744073709551616", "0000000000000000 0900000010000000 ff00000000000000 0000000000000000"},
	{"DECIMAL(38, 0)", "NULL", "0001000000000000 0000000010000000 0000000000000000 0000000000000000"},
	{"TIMESTAMP(3)", "1970-01-01T00:00:00.001", "0000000000000000 0100000000000000"},
	{"TIMESTAMP(9)", "1970-01-01T00:00:00.001000002", "0000000000000000 0200000010000000 0100000000000000"},
	{"TIMESTAMP(6)", "NULL", "0001000000000000 0000000010000000 0000000000000000"},
}

func TestBinaryRowBytes(t *testing.T) {
	if got := EncodeRow(nil, 0); !bytes.Equal(got, make([]byte, 12)) {
		t.Errorf("the empty row is %x", got)
	}
	for _, c := range binaryRowCases {
		v := parsedVector(t, c.kind, c.value)
		row := EncodeRow([]*Vector{v}, 0)
		if want := "00000001" + strings.ReplaceAll(c.want, " ", ""); hex.EncodeToString(row) != want {
			t.Errorf("%s %s is %x, want %s", c.kind, c.value, row, want)
		}
		if err := DecodeRow(row[:len(row)-slotSize], []*Vector{New(v.Type, 1)}); err == nil && c.value != "NULL" && v.Layout != Wide {
			t.Errorf("%s %s decodes without its last word", c.kind, c.value)
		}
	}
}

func TestAWideBinaryRowRoundTrips(t *testing.T) {
	var values, decoded []*Vector
	for range 4 { // past the 56 null bits of one header word
		for _, c := range binaryRowCases {
			v := parsedVector(t, c.kind, c.value)
			values, decoded = append(values, v), append(decoded, New(v.Type, 1))
		}
	}
	row := EncodeRow(values, 0)
	if err := DecodeRow(row, decoded); err != nil || CompareRows(values, 0, decoded, 0) != 0 {
		t.Errorf("the row changed: %v", err)
	}
	if DecodeRow(row, decoded[1:]) == nil {
		t.Error("a row decodes into too few vectors")
	}
}

func FuzzDecodeField(f *testing.F) {
	var types []*Vector
	for _, c := range binaryRowCases {
		types = append(types, parsedVector(f, c.kind, c.value))
		f.Add(EncodeRow(types[len(types)-1:], 0))
	}
	f.Fuzz(func(t *testing.T, row []byte) {
		for _, like := range types {
			v, again := New(like.Type, 1), New(like.Type, 1)
			if DecodeField(row, 0, v) != nil {
				continue
			}
			if err := DecodeField(EncodeRow([]*Vector{v}, 0), 0, again); err != nil || Compare(v, 0, again, 0) != 0 {
				t.Errorf("%s from %x does not round-trip: %v", v.Type, row, err)
			}
		}
	})
}
