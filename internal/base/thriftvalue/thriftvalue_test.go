package thriftvalue

import (
	"bytes"
	"context"
	"reflect"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

var sample = Struct{
	1: true, 2: int8(-2), 3: int16(3), 4: int32(4), 5: int64(5), 6: 6.5, 7: "\xff7", 8: ListOf(Struct{1: ListOf[string]()}),
	9: Properties(map[string]string{"k": "v"}), 10: List{Of: thrift.I32, IsSet: true, Items: []any{int32(1)}},
	300: Map{From: thrift.LIST, To: thrift.STRING, Pairs: [][2]any{{ListOf("skewed"), "location"}}},
}

func encode(s Struct) []byte { return must.Get(thrift.NewTSerializer().Write(context.Background(), s)) }

func decode(data []byte) (Struct, error) {
	s := Struct{}
	return s, thrift.NewTDeserializer().Read(context.Background(), s, data)
}

func TestEveryTypeSurvives(t *testing.T) {
	if got := must.Get(decode(encode(sample))); !reflect.DeepEqual(got, sample) {
		t.Errorf("got %v, want %v", got, sample)
	}
	if got, want := encode(Struct{2: "a"}), "\x0b\x00\x02\x00\x00\x00\x01a\x00"; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(encode(sample))
	f.Add(bytes.Repeat([]byte{thrift.STRUCT, 0, 1}, 1000))
	f.Fuzz(func(t *testing.T, data []byte) {
		if s, err := decode(data); err == nil && !bytes.Equal(encode(must.Get(decode(encode(s)))), encode(s)) {
			t.Errorf("%v changes when it is sent back", s)
		}
	})
}
