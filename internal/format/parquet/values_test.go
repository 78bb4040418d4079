package parquet

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

func TestDecimalsAreTheSameTogetherAsOneByOne(t *testing.T) {
	const n = 40
	r, typ := rand.New(rand.NewPCG(1, 1)), &spec.DataType{Kind: spec.Decimal, Precision: 18}
	for width := 1; width <= 8; width++ {
		data := make([]byte, n*width)
		for i := range data {
			data[i] = byte(r.Uint32())
		}
		decode, got, want := bytesDecimalDecoder(width), column.New(typ, 0), column.New(typ, 0)
		rest := must.Get(decode(got, data, n))
		for range n {
			data = must.Get(decode(want, data, 1))
		}
		if len(rest) > 0 || !slices.Equal(got.Ints, want.Ints) {
			t.Errorf("width %d gives %v, not %v", width, got.Ints, want.Ints)
		}
	}
}

func TestADictionaryInSlotsGivesTheSameValues(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for longest := range 20 {
		dictionary, indexes := column.New(column.BytesType, 0), make([]int32, 200)
		for i := range 50 {
			dictionary.AppendBytes(bytes.Repeat([]byte{byte(r.Uint32())}, i%(longest+1)))
		}
		for i := range indexes {
			indexes[i] = r.Int32N(50)
		}
		l, got, want := new(leafReader), column.New(column.BytesType, 0), column.New(column.BytesType, 0)
		l.setDictionary(dictionary, 50)
		must.Succeed(t, errors.Join(gather(got, l.dictionary, indexes[:70]), gather(got, l.dictionary, indexes[70:])))
		for _, i := range indexes {
			want.AppendFrom(dictionary, int(i))
		}
		if !bytes.Equal(got.Data, want.Data) || !slices.Equal(got.Offsets, want.Offsets) {
			t.Errorf("values of up to %d bytes differ", longest)
		}
	}
}

func TestSharedLevelsAreNeverWrittenTo(t *testing.T) {
	l := &leafReader{chunkState: chunkState{entries: 8}}
	for _, page := range []struct{ runs, want []uint8 }{
		{[]byte{8 << 1, 1}, []uint8{1, 1, 1, 1, 1, 1, 1, 1}},
		{[]byte{7 << 1, 1, 1 << 1, 0}, []uint8{1, 1, 1, 1, 1, 1, 1, 0}},
		{[]byte{9 << 1, 1}, []uint8{1, 1, 1, 1, 1, 1, 1, 1}},
		{[]byte{8 << 1, 0}, make([]uint8, 8)},
		{[]byte{1<<1 | 1, 0b101}, []uint8{1, 0, 1, 0, 0, 0, 0, 0}},
	} {
		if l.pageDefs = must.Get(l.appendLevels(l.pageDefs[:0], page.runs, 1)); !slices.Equal(l.pageDefs, page.want) {
			t.Errorf("%v gives %v", page.runs, l.pageDefs)
		}
	}
	if slices.Contains(allOnes(), 0) {
		t.Error("the shared levels have changed")
	}
}
