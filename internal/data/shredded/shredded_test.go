package shredded

import (
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/variant"
	"github.com/paimonfs/paimonfs/spec"
)

// partlyShredded returns one object whose key "k" is shredded. An empty rest is NULL, as is a typed below 0.
func partlyShredded(metadata, rest string, typed int64) *column.Vector {
	row := func(fields ...spec.Field) *spec.DataType { return &spec.DataType{Kind: spec.Row, Fields: fields} }
	v := column.New(row(spec.Field{Name: "metadata", Type: column.BytesType}, spec.Field{Name: "value", Type: column.BytesType},
		spec.Field{Name: "typed_value", Type: row(spec.Field{Name: "k", Type: row(spec.Field{Name: "typed_value", Type: column.BigIntType})})}), 1)
	if v.Children[0].AppendString(metadata); rest == "" {
		v.Children[1].AppendNull()
	} else {
		v.Children[1].AppendString(rest)
	}
	if object := v.Children[2]; typed < 0 {
		object.AppendNull()
	} else {
		object.Children[0].Children[0].AppendInt(typed)
		object.Children[0].AppendNested()
		object.AppendNested()
	}
	v.AppendNested()
	return v
}

func rebuiltJSON(shredded *column.Vector) (string, error) {
	v, err := Rebuild(&spec.DataType{Kind: spec.Variant}, shredded)
	if err != nil {
		return "", err
	}
	text, err := variant.AppendJSON(nil, v.Children[0].Bytes(0), v.Children[1].Bytes(0))
	return string(text), err
}

const (
	keysZAK  = "\x01\x03\x00\x01\x02\x03zak"
	objectAZ = "\x02\x02\x01\x00\x00\x01\x03\x04\x0c\x07" // {"a":true,"z":7}
)

func TestRebuild(t *testing.T) {
	for _, test := range []struct {
		metadata, rest string
		typed          int64
		want           string
	}{
		{"\x01\x00\x00", "", 5, `{"k":5}`},
		{keysZAK, objectAZ, 5, `{"a":true,"k":5,"z":7}`},
		{keysZAK, "\x09hi", -1, `"hi"`},
		{keysZAK, "", -1, "neither a value nor"},
		{keysZAK, "\x09hi", 5, "something else"},
		{keysZAK, "\x02\x01\x02\x00\x01\x04", 5, `key "k" twice`},
		{keysZAK, objectAZ[:9], 5, "cut short"},
		{"", objectAZ, 5, "cut short"},
	} {
		got, err := rebuiltJSON(partlyShredded(test.metadata, test.rest, test.typed))
		if got != test.want && (err == nil || !strings.Contains(err.Error(), test.want)) {
			t.Errorf("%+v: got %s, %v", test, got, err)
		}
	}
}

// Rebuilding sorts keys, and changes nothing else of a value that was not shredded.
func FuzzRebuild(f *testing.F) {
	f.Add(keysZAK, objectAZ)
	f.Add(keysZAK, "\x03\x02\x00\x03\x0d\x09hi"+objectAZ)
	f.Fuzz(func(t *testing.T, metadata, value string) {
		_, _ = rebuiltJSON(partlyShredded(metadata, value, 5))
		got, err := rebuiltJSON(partlyShredded(metadata, value, -1))
		want, wantErr := variant.AppendJSON(nil, []byte(value), []byte(metadata))
		if err == nil && (wantErr != nil || len(got) != len(want)) || err != nil && wantErr == nil && !strings.Contains(err.Error(), "twice") {
			t.Fatalf("got %s, %v; want %s, %v", got, err, want, wantErr)
		}
	})
}
