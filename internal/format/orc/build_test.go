package orc

import (
	"encoding/binary"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// message encodes pairs of a field number and an int, string or nested message.
func message(pairs ...any) (out []byte) {
	for pair := range slices.Chunk(pairs, 2) {
		id := protowire.Number(pair[0].(int))
		switch value := pair[1].(type) {
		case int:
			out = protowire.AppendVarint(protowire.AppendTag(out, id, protowire.VarintType), uint64(value))
		case string:
			out = protowire.AppendString(protowire.AppendTag(out, id, protowire.BytesType), value)
		case []byte:
			out = protowire.AppendBytes(protowire.AppendTag(out, id, protowire.BytesType), value)
		}
	}
	return out
}

type testColumn struct {
	kind           kind
	encoding       int
	dictionarySize int
	streams        map[streamKind][]byte
}

// testFile is an uncompressed file of one stripe, with a column "c". Each of
// columns is the child of the one before.
type testFile struct {
	rows               int
	columns            []testColumn
	zone               string
	footer, postscript []byte // more fields, which override
}

func (f testFile) bytes() []byte {
	var data, stripeFooter []byte
	types := message(4, message(1, int(kindStruct), 2, 1, 3, "c"))
	encodings := message(2, message(1, 0))
	for i, c := range f.columns {
		id := i + 1
		t := message(1, int(c.kind))
		if id < len(f.columns) {
			t = append(t, message(2, id+1)...)
		}
		types = append(types, message(4, t)...)
		encodings = append(encodings, message(2, message(1, c.encoding, 2, c.dictionarySize))...)
		for kind := range indexStream + 1 {
			data = append(data, c.streams[kind]...)
			stripeFooter = append(stripeFooter, message(1, message(1, int(kind), 2, id, 3, len(c.streams[kind])))...)
		}
	}
	stripeFooter = slices.Concat(stripeFooter, encodings, message(3, f.zone))
	info := message(1, len(magic), 3, len(data), 4, len(stripeFooter), 5, f.rows)
	footer := slices.Concat(message(3, info, 6, f.rows), types, f.footer)
	postscript := slices.Concat(message(1, len(footer)), f.postscript, message(8000, magic))
	return slices.Concat([]byte(magic), data, stripeFooter, footer, postscript, []byte{byte(len(postscript))})
}

// unsigned encodes numbers as version 1 literals.
func unsigned(numbers ...uint64) (out []byte) {
	for _, n := range numbers {
		out = binary.AppendUvarint(append(out, 0xff), n)
	}
	return out
}

func signed(n int64) []byte { return binary.AppendVarint([]byte{0xff}, n) }

type streams = map[streamKind][]byte

func oneValue(k kind, s streams) testFile {
	return testFile{rows: 1, columns: []testColumn{{kind: k, streams: s}}}
}
