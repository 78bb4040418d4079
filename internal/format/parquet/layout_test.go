package parquet

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/paimonfs/paimonfs/internal/data/column"
	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/spec"
)

// craftedFile has one column, in a layout that no writer at hand produces.
type craftedFile struct {
	path  []schemaElement // down to the leaf
	rows  int64
	pages []craftedPage
	edit  func(*pageHeader, *chunkMeta)
}

type craftedPage struct {
	reps, defs []uint8
	values     string
}

func group(name string, repetition format.FieldRepetitionType) schemaElement {
	return schemaElement{Name: name, Repetition: thrift.New(repetition), NumChildren: thrift.New(int32(1))}
}

func leaf(name string, repetition format.FieldRepetitionType, t format.Type) schemaElement {
	return schemaElement{Name: name, Repetition: thrift.New(repetition), Type: thrift.New(t)}
}

func (c craftedFile) bytes(t *testing.T) []byte {
	t.Helper()
	schema := append([]schemaElement{group("root", format.Required)}, c.path...)
	_, leaves, err := parseSchema(schema)
	if err != nil {
		t.Fatal(err)
	}
	e, data := leaves[0], []byte(magic)
	meta := chunkMeta{Type: e.Type.V, Path: e.path, DataOffset: 4, UncompressedBytes: 1 << 40}
	for _, page := range c.pages {
		var body []byte
		for i, levels := range [][]uint8{page.reps, page.defs} {
			if highest := []uint8{e.rep, e.def}[i]; highest > 0 {
				runs, _ := (&rle.Encoding{BitWidth: bits.Len8(highest)}).EncodeLevels(nil, levels)
				body = append(le.AppendUint32(body, uint32(len(runs))), runs...)
			}
		}
		body = append(body, page.values...)
		header := pageHeader{UncompressedBytes: int32(len(body)), CompressedBytes: int32(len(body)),
			Data: thrift.New(dataPageHeader{NumValues: int32(len(page.defs)), DefEncoding: format.RLE, RepEncoding: format.RLE})}
		if meta.NumValues += int64(len(page.defs)); c.edit != nil {
			c.edit(&header, &meta)
		}
		encoded, _ := thrift.Marshal(compact, &header)
		data = slices.Concat(data, encoded, body)
	}
	meta.CompressedBytes = int64(len(data) - 4)
	tail, err := thrift.Marshal(compact, &footer{Schema: schema, NumRows: c.rows,
		RowGroups: []rowGroup{{NumRows: c.rows, Columns: []columnChunk{{MetaData: thrift.New(meta)}}}}})
	if err != nil {
		t.Fatal(err)
	}
	return append(le.AppendUint32(append(data, tail...), uint32(len(tail))), magic...)
}

func ints[T int32 | int64](values ...T) string {
	data, _ := binary.Append(nil, le, values)
	return string(data)
}

func columnC(t *spec.DataType) []spec.Field { return []spec.Field{{Name: "c", Type: t}} }

func TestOlderListLayouts(t *testing.T) {
	list, n := group("c", format.Optional), leaf("n", format.Required, format.Int32)
	// NULL, [], [1,2,3] and [4]; the third row goes on in the next page.
	pages := []craftedPage{{[]uint8{0, 0, 0, 1}, []uint8{0, 1, 2, 2}, ints[int32](1, 2)}, {[]uint8{1, 0}, []uint8{2, 2}, ints[int32](3, 4)}}
	plain := []string{"[null]", "[[]]", "[[1,2,3]]", "[[4]]"}
	rows := []string{"[null]", "[[]]", `[[{"n":1},{"n":2},{"n":3}]]`, `[[{"n":4}]]`}
	row := ct.Row(ct.Fields("n INT")...)
	for _, test := range []struct {
		path    []schemaElement
		element *spec.DataType
		want    []string
	}{
		{[]schemaElement{list, leaf("array", format.Repeated, format.Int32)}, column.IntType, plain},
		{[]schemaElement{list, group("bag", format.Repeated), n}, column.IntType, plain},
		{[]schemaElement{list, group("array", format.Repeated), n}, row, rows},
		{[]schemaElement{list, group("c_tuple", format.Repeated), n}, row, rows},
	} {
		data := craftedFile{path: test.path, rows: 4, pages: pages}.bytes(t)
		ct.SameLines(t, readLines(t, data, columnC(ct.Array(test.element))), test.want)
	}

	nested := craftedFile{path: []schemaElement{list, group("array", format.Repeated), leaf("array", format.Repeated, format.Int32)},
		rows: 1, pages: []craftedPage{{[]uint8{0, 2, 1, 1}, []uint8{3, 3, 2, 3}, ints[int32](1, 2, 3)}}}
	ct.SameLines(t, readLines(t, nested.bytes(t), columnC(ct.Array(ct.Array(column.IntType)))), []string{"[[[1,2],[],[3]]]"})
}

func oneValue(e schemaElement, value string) craftedFile {
	return craftedFile{path: []schemaElement{e}, rows: 1, pages: []craftedPage{{defs: []uint8{0}, values: value}}}
}

func TestValuesAreDecodedByTheirStoredType(t *testing.T) {
	stored := func(physical format.Type, converted ...deprecated.ConvertedType) schemaElement {
		e := leaf("c", format.Required, physical)
		for _, c := range converted {
			e.ConvertedType, e.Scale = thrift.New(c), thrift.New(int32(2))
		}
		return e
	}
	minusOne := string(bytes.Repeat([]byte{0xff}, 20))
	for _, test := range []struct {
		element          schemaElement
		value, typ, want string
	}{
		{stored(format.Int32, deprecated.Decimal), ints[int32](-5), "DECIMAL(30, 2)", `"-0.05"`},
		{stored(format.Int64, deprecated.Decimal), ints[int64](123), "DECIMAL(4, 2)", `"1.23"`},
		{stored(format.ByteArray, deprecated.Decimal), ints[int32](2) + "\xfe\x00", "DECIMAL(9, 2)", `"-5.12"`},
		{stored(format.ByteArray, deprecated.Decimal), ints[int32](20) + minusOne, "DECIMAL(9, 2)", `"-0.01"`},
		{stored(format.ByteArray, deprecated.Decimal), ints[int32](9) + "\x00" + minusOne[:8], "DECIMAL(20, 2)", `"184467440737095516.15"`},
		{stored(format.ByteArray, deprecated.Decimal), ints[int32](9) + "\x00" + minusOne[:8], "DECIMAL(18, 2)", "does not fit"},
		{stored(format.Int32, deprecated.Decimal), ints[int32](1), "DECIMAL(9, 3)", "cannot be read as"},
		{stored(format.Int32, deprecated.Uint32), ints[int32](-1), "BIGINT", "4294967295"},
		{stored(format.Int64, deprecated.Uint64), ints[int64](-1), "BIGINT", "cannot be read as"},
		{stored(format.Int64), ints[int64](257), "TINYINT", "1"},
		{stored(format.Int64, deprecated.TimestampMicros), ints[int64](-1), "TIMESTAMP(3)", `"1969-12-31T23:59:59.999"`},
		{stored(format.Int64, deprecated.TimestampMillis), ints[int64](1), "TIMESTAMP(6)", `"1970-01-01T00:00:00.001000"`},
		{stored(format.Int64), ints[int64](1), "TIMESTAMP(6)", `"1970-01-01T00:00:00.000001"`},
		{stored(format.Int96), ints[int64](1e9) + ints[int32](1721426), "TIMESTAMP(0)", `"0001-01-01T00:00:01"`},
		{stored(format.Int64, deprecated.TimeMicros), ints[int64](1500_000), "TIME(3)", `"00:00:01.500"`},
	} {
		batches, err := readFile(oneValue(test.element, test.value).bytes(t), columnC(ct.Type(test.typ)))
		if err != nil {
			wantError(t, err, test.want)
		} else {
			ct.SameLines(t, ct.Lines(batches...), []string{"[" + test.want + "]"})
		}
	}
}

func TestBitPackedLevels(t *testing.T) {
	levels, rest, err := appendBitPackedLevels(nil, []byte{0b00000101, 0b00111001, 0b01110111, 9}, 8, 7)
	if err != nil || !bytes.Equal(levels, []byte{0, 1, 2, 3, 4, 5, 6, 7}) || len(rest) != 1 {
		t.Errorf("got %v, %v, %v", levels, rest, err)
	}
}

func TestEveryFormOfLZ4(t *testing.T) {
	want := bytes.Repeat([]byte("0123456789"), 300)
	block := func(data []byte) []byte {
		out := make([]byte, lz4.CompressBlockBound(len(data)))
		n, _ := lz4.CompressBlock(data, out, nil)
		return out[:n]
	}
	length := func(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }
	prefixed := func(data []byte) []byte { return append(length(len(block(data))), block(data)...) }
	var frame bytes.Buffer
	w := lz4.NewWriter(&frame)
	if _, err := w.Write(want); err != nil || w.Close() != nil {
		t.Fatal("cannot write a frame")
	}
	for name, data := range map[string][]byte{
		"bare":   block(want),
		"frame":  frame.Bytes(),
		"hadoop": slices.Concat(length(2000), prefixed(want[:500]), prefixed(want[500:2000]), length(1000), prefixed(want[2000:]), length(0)),
	} {
		if got, err := decompress(format.Lz4, nil, data, len(want)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s: %d bytes, %v", name, len(got), err)
		}
		if _, err := decompress(format.Lz4, nil, data, len(want)+1); err == nil {
			t.Errorf("%s passes for a longer page", name)
		}
	}
}
