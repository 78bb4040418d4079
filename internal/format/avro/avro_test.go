package avro

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/testkit/formattest"
	"github.com/paimonfs/paimonfs/spec"
)

var format = formattest.Format{Extension: "avro", Open: Open, Fields: Fields}

func TestSamples(t *testing.T) { format.Run(t) }

func FuzzRead(f *testing.F) {
	format.Fuzz(f, oneColumn(`["null", {"type": "map", "values": {"type": "array", "items": "long"}}]`, 1, longs(1, 1, 0, 2, 7, 8, 0, 0)))
}

func longs(numbers ...int64) (data []byte) {
	for _, n := range numbers {
		data = binary.AppendVarint(data, n)
	}
	return data
}

func sized(data string) []byte { return append(longs(int64(len(data))), data...) }

var marker = []byte("0123456789abcdef")

func header(schema, codec string) []byte {
	return slices.Concat([]byte(magic), longs(2), sized("avro.schema"), sized(schema), sized("avro.codec"), sized(codec), longs(0), marker)
}

func block(count int64, records []byte) []byte {
	return slices.Concat(longs(count), sized(string(records)), marker)
}

func record(columnType string) string {
	return fmt.Sprintf(`{"type": "record", "name": "r", "fields": [{"name": "c", "type": %s}]}`, columnType)
}

func oneColumn(columnType string, count int64, records []byte) []byte {
	return append(header(record(columnType), "null"), block(count, records)...)
}

const intArray = `{"type": "ARRAY", "element": "INT"}`

func TestValues(t *testing.T) {
	const decimal = `"logicalType": "decimal", "precision": 4, "scale": 2}`
	for _, c := range []struct {
		stored string
		record []byte
		wanted string
		want   string
	}{
		{`["int", "null"]`, longs(1), "INT", `null`},
		{`{"type": "array", "items": "int"}`, longs(-2, 2, 5, 6, 1, 7, 0), intArray, `[5,6,7]`},
		{`{"type": "int", "logicalType": "time-millis"}`, longs(3_723_004), "TIME(3)", `"01:02:03.004"`},
		{`{"type": "long", "logicalType": "time-micros"}`, longs(3_723_004_000), "TIME(3)", `"01:02:03.004"`},
		{`{"type": "long", "logicalType": "timestamp-millis"}`, longs(-1), "TIMESTAMP(3)", `"1969-12-31T23:59:59.999"`},
		{`{"type": "long", "logicalType": "timestamp-nanos"}`, longs(-1), "TIMESTAMP(9)", `"1969-12-31T23:59:59.999999999"`},
		{`{"type": "fixed", "name": "f", "size": 20, ` + decimal, bytes.Repeat([]byte{0xff}, 20), "DECIMAL(4, 2)", `"-0.01"`},
		{`{"type": "bytes", ` + decimal, sized("\x27\x10"), "DECIMAL(4, 2)", `null`},
		{`{"type": "map", "values": "int"}`, slices.Concat(longs(1), sized("a"), longs(3, 0)), `{"type": "MULTISET", "element": "STRING"}`, `{"a":3}`},
	} {
		t.Run(c.stored, func(t *testing.T) {
			file := oneColumn(c.stored, 1, c.record)
			format.Expect(t, file, []spec.Field{formattest.Field("c", c.wanted)}, `{"c":`+c.want+`}`)
			format.Expect(t, file, nil, `{}`)
		})
	}
}

func TestEmptyFilesAndBlocks(t *testing.T) {
	fields := []spec.Field{formattest.Field("c", "INT")}
	format.Expect(t, header(record(`"int"`), "null"), fields)
	format.Expect(t, append(oneColumn(`"int"`, 0, nil), block(1, longs(4))...), fields, `{"c":4}`)
}

func TestRefusals(t *testing.T) {
	const array = `{"type": "array", "items": ["null", "int"]}`
	ints := header(record(`"int"`), "null")
	deep := strings.Repeat(`{"type": "array", "items": `, 300) + `"int"` + strings.Repeat("}", 300)
	for words, file := range map[string][]byte{
		"not an Avro":           []byte("PAR1 and more"),
		`codec "lzham"`:         header(record(`"int"`), "lzham"),
		"not a record":          header(`"int"`, "null"),
		"recursive":             header(record(`["null", "r"]`), "null"),
		"nests more than":       header(record(deep), "null"),
		"limit of 16 MiB":       slices.Concat([]byte(magic), longs(1, 1<<40)),
		"limit of 256 MiB":      slices.Concat(ints, longs(1, 1<<40)),
		"sync marker":           slices.Concat(ints, longs(1, 1, 5), make([]byte, 16)),
		"claims 1099511627776":  slices.Concat(ints, block(1<<40, longs(5))),
		"more than its records": slices.Concat(ints, block(1, longs(5, 6))),
		"whole record is null":  slices.Concat(header(`["null", `+record(`"int"`)+`]`, "null"), block(1, longs(0))),
		"no branch 2":           oneColumn(array, 1, longs(1, 2, 0)),
		"past the end":          oneColumn(array, 1, longs(1<<50, 0)),
	} {
		format.ExpectError(t, file, formattest.Field("other", "INT"), words)
	}
}

// Each NULL element is one stored byte, but a slot in every member of its ROW.
func TestRowLimit(t *testing.T) {
	const elements = 1 << 20
	element := &spec.DataType{Kind: spec.Row}
	for i := range 100 {
		element.Fields = append(element.Fields, spec.Field{Name: fmt.Sprint("m", i), Type: column.IntType})
	}
	file := oneColumn(`{"type": "array", "items": ["null", {"type": "record", "name": "e", "fields": []}]}`, 1, append(longs(elements), make([]byte, elements+1)...))
	format.ExpectError(t, file, spec.Field{Name: "c", Type: &spec.DataType{Kind: spec.Array, Element: element}}, "a row passes the limit")
}

func TestBatchSizes(t *testing.T) {
	for valueSize, want := range map[int][]int{1: {column.BatchRows, 4}, 3 << 19: {3, 2}} {
		count := want[0] + want[1]
		file := oneColumn(`"string"`, int64(count), bytes.Repeat(sized(strings.Repeat("x", valueSize)), count))
		r, err := Open(bytes.NewReader(file), int64(len(file)), []spec.Field{formattest.Field("c", "STRING")})
		var got []int
		for err == nil {
			var batch *column.Batch
			if batch, err = r.Next(); err == nil {
				got = append(got, batch.Len)
			}
		}
		if err != io.EOF || !slices.Equal(got, want) { //nolint:errorlint // the contract is io.EOF itself
			t.Errorf("values of %d bytes came in batches of %v, then %v; want %v", valueSize, got, err, want)
		}
	}
}

func BenchmarkRead(b *testing.B) { format.Benchmark(b, "zstandard.avro") }
