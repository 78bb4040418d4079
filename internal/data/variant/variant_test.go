package variant

import (
	"encoding/binary"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	library "github.com/parquet-go/parquet-go/variant"
)

const keysAB = "\x01\x02\x00\x01\x02ab"

func primitive(kind byte, parts ...any) string {
	out := []byte{kind << 2}
	for _, part := range parts {
		out, _ = binary.Append(out, binary.LittleEndian, part)
	}
	return string(out)
}

var valid = map[string]string{
	`null`:                                   primitive(typeNull),
	`false`:                                  primitive(typeFalse),
	`-2`:                                     primitive(typeInt16, int16(-2)),
	`-9223372036854775808`:                   primitive(typeInt64, int64(-1<<63)),
	`0.1`:                                    primitive(typeFloat, float32(0.1)),
	`"NaN"`:                                  primitive(typeDouble, uint64(0x7ff8<<48)),
	`-1.5`:                                   primitive(typeDecimal4, uint8(3), int32(-1500)),
	`100`:                                    primitive(typeDecimal8, uint8(2), int64(10000)),
	`1844674407370955161.6`:                  primitive(typeDecimal16, uint8(1), int64(0), int64(1)),
	`"1969-12-31"`:                           primitive(typeDate, int32(-1)),
	`"1970-01-01 00:00:00+00:00"`:            primitive(typeInstantMicros, int64(0)),
	`"1969-12-31 23:59:59.99999"`:            primitive(typeTimestampMicros, int64(-10)),
	`"1970-01-01 00:00:00.000000001"`:        primitive(typeTimestampNanos, int64(1)),
	`"00:00:10"`:                             primitive(typeTimeMicros, int64(10e6)),
	`"/w=="`:                                 primitive(typeBinary, uint32(1), uint8(255)),
	`"\n"`:                                   primitive(typeString, uint32(1), uint8('\n')),
	`"00010203-0405-0607-0809-0a0b0c0d0e0f"`: primitive(typeUUID, []byte{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}),
	`"hi"`:                                   "\x09hi",
	`[true,[]]`:                              "\x03\x02\x00\x01\x04\x04\x03\x00\x00",
	`{"a":true,"b":7}`:                       "\x02\x02\x00\x01\x02\x00\x03\x0c\x07\x04", // stored in the other order
}

func TestValues(t *testing.T) {
	for want, value := range valid {
		if got, err := AppendJSON([]byte("x"), []byte(value), []byte(keysAB)); err != nil || string(got) != "x"+want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
		if got, err := AppendJSON([]byte("x"), []byte(value[:len(value)-1]), []byte(keysAB)); err == nil || string(got) != "x" {
			t.Errorf("%s cut short gives %s, %v", want, got, err)
		}
	}
}

func TestLargeValuesOfAnotherEncoder(t *testing.T) {
	object, list := map[string]any{}, []any{}
	for i := range 300 {
		object[strings.Repeat("k", i+1)], list = strings.Repeat("v", i), append(list, int64(i*i))
	}
	object["list"] = list
	metadata, value, err := library.Marshal(object)
	if err != nil {
		t.Fatal(err)
	}
	want, _ := json.Marshal(object)
	if got, err := AppendJSON(nil, value, metadata); err != nil || string(got) != string(want) {
		t.Errorf("got %.200s, %v", got, err)
	}
}

func TestRefusals(t *testing.T) {
	for _, test := range []struct{ value, metadata, want string }{
		{"\x00", "\x02\x00\x00", "version 2"},
		{primitive(21), keysAB, "type 21"},
		{primitive(typeDecimal4, uint8(39), int32(1)), keysAB, "scale 39"},
		{"\x02\x01\x02\x00\x01\x00", keysAB, "outside"},
		{strings.Repeat("\x03\x01\x00\x00", MaxDepth+1) + "\x00", keysAB, "deeper"},
		{strings.Repeat("\x03\x02\x00\x00\x00", 60) + "\x00", keysAB, "overlap"}, // 2^60 elements
	} {
		if _, err := AppendJSON(nil, []byte(test.value), []byte(test.metadata)); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}

func FuzzAppendJSON(f *testing.F) {
	for _, value := range valid {
		f.Add([]byte(value), []byte(keysAB))
	}
	f.Fuzz(func(t *testing.T, value, metadata []byte) {
		if got, err := AppendJSON(nil, value, metadata); err == nil && (!json.Valid(got) || !utf8.Valid(got)) {
			t.Fatalf("%q is not JSON", got)
		}
	})
}
