package parquet

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/format/selection"
	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

func TestACutFileIsAnError(t *testing.T) {
	fields := ct.Fields("n INT", "s STRING")
	data := writeFile(t, fields, ct.Random(1, fields, 20))
	for size := range len(data) {
		_, cut := readFile(data[:size], fields)
		_, short := Open(bytes.NewReader(data[:size]), int64(len(data)), fields)
		for _, err := range []error{cut, short} {
			if err == nil || errors.Is(err, io.EOF) || errors.Is(err, errPanic) {
				t.Fatalf("the first %d bytes give %v", size, err)
			}
		}
	}
}

// Only pages have a checksum. Elsewhere damage has to show as a contradiction.
func TestAFlippedBitIsAnErrorOrHarmless(t *testing.T) {
	fields := append(ct.Fields("n INT", "s STRING"), spec.Field{ID: 2, Name: "l", Type: ct.Array(column.IntType)})
	batch := ct.Random(1, fields, 12)
	data, want := writeFile(t, fields, batch), ct.Lines(batch)
	for bit := range 8 * len(data) {
		damaged := slices.Clone(data)
		damaged[bit/8] ^= 1 << (bit % 8)
		batches, err := readFile(damaged, fields)
		got := ct.Lines(batches...)
		if errors.Is(err, errPanic) || errors.Is(err, io.EOF) || err == nil && len(got) != len(want) {
			t.Fatalf("bit %d gives %d rows and error %v", bit, len(got), err)
		} else if err == nil && !slices.Equal(got, want) {
			t.Errorf("bit %d of byte %d/%d changes the rows unnoticed: %q", bit%8, bit/8, len(data), data[bit/8-4:bit/8+4])
		}
	}
}

func TestClaimsAreCheckedBeforeMemoryIsTaken(t *testing.T) {
	edited := func(edit func(*pageHeader, *chunkMeta)) []byte {
		file := oneValue(leaf("c", format.Required, format.Int32), "1234")
		file.edit = edit
		return file.bytes(t)
	}
	withFooter := func(footer string) []byte {
		return append(le.AppendUint32([]byte(magic+footer), uint32(len(footer))), magic...)
	}
	files := map[string][]byte{
		"over the limit of 512 MiB": edited(func(h *pageHeader, _ *chunkMeta) { h.UncompressedBytes = 1<<31 - 1 }),
		"does not fit its column":   edited(func(h *pageHeader, _ *chunkMeta) { h.CompressedBytes = 1 << 28 }),
		"values where 1 remain":     edited(func(h *pageHeader, _ *chunkMeta) { h.Data.V.NumValues = 1 << 25 }),
		"outside the file":          edited(func(_ *pageHeader, m *chunkMeta) { m.DataOffset = 1 << 40 }),
		"LZO is not supported":      edited(func(_ *pageHeader, m *chunkMeta) { m.Codec = format.LZO }),
		"encoding Encoding(?) (77)": edited(func(h *pageHeader, _ *chunkMeta) { h.Data.V.Encoding = 77 }),
		"footer: ":                  withFooter("\x29\xfc\xff\xff\xff\xff\x07"), // a list of 2^31 structures
		"nest too deeply":           withFooter(strings.Repeat("\x19", 1<<20)),
		"cannot fit":                []byte("PAR1....\xff\xff\xff\x7fPAR1"),
		"encrypted":                 []byte("PARE....\x04\x00\x00\x00PARE"),
	}
	for _, codec := range []format.CompressionCodec{format.Snappy, format.Gzip, format.Brotli, format.Lz4, format.Zstd, format.Lz4Raw} {
		files[codec.String()+" page"] = edited(func(h *pageHeader, m *chunkMeta) { h.UncompressedBytes, m.Codec = 500<<20, codec })
	}
	for want, data := range files {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := readFile(data, columnC(column.IntType))
		runtime.ReadMemStats(&after)
		wantError(t, err, want)
		if taken := after.TotalAlloc - before.TotalAlloc; taken > 32<<20 {
			t.Errorf("%s: took %d bytes", want, taken)
		}
	}
}

func TestLevelsMustAgreeWithTheRows(t *testing.T) {
	for want, page := range map[string]craftedPage{
		"values end before the rows": {[]uint8{0, 1, 1}, []uint8{1, 1, 1}, ints[int32](1, 2, 3)},
		"rows end before the values": {[]uint8{0, 0, 0}, []uint8{1, 1, 1}, ints[int32](1, 2, 3)},
		"none has begun":             {[]uint8{1, 0, 0}, []uint8{1, 1, 1}, ints[int32](1, 2, 3)},
		"contradict":                 {[]uint8{0, 1, 0}, []uint8{0, 1, 1}, ints[int32](1, 2)},
		"page ends before":           {[]uint8{0, 0}, []uint8{1, 1}, ints[int32](1)},
	} {
		file := craftedFile{path: []schemaElement{leaf("c", format.Repeated, format.Int32)}, rows: 2, pages: []craftedPage{page}}
		_, err := readFile(file.bytes(t), columnC(ct.Array(column.IntType)))
		wantError(t, err, want)
	}
}

// withoutChecksums rewrites a file with no page CRCs, so that a fuzzer's changes
// reach the decoders.
func withoutChecksums(t testing.TB, data []byte) []byte {
	f := openFile(t, data)
	var meta footer
	if _, err := decodeThrift(data[f.dataEnd:], &meta); err != nil {
		t.Fatal(err)
	}
	out := []byte(magic)
	for _, g := range meta.RowGroups {
		for c := range g.Columns {
			chunk, start := &g.Columns[c].MetaData.V, int64(len(out))
			var pages pageReader
			if err := pages.open(f, chunk); err != nil {
				t.Fatal(err)
			}
			for pages.remaining() > 0 {
				header, err := pages.readHeader()
				if err != nil {
					t.Fatal(err)
				}
				body, err := pages.readBody(header, new([]byte))
				if err != nil {
					t.Fatal(err)
				}
				header.CRC.Reset()
				encoded, _ := thrift.Marshal(compact, header)
				out = slices.Concat(out, encoded, body)
			}
			chunk.DataOffset, chunk.DictionaryOffset, chunk.CompressedBytes, chunk.Statistics = start, 0, int64(len(out))-start, nil
		}
	}
	tail, _ := thrift.Marshal(compact, &meta)
	return append(le.AppendUint32(append(out, tail...), uint32(len(tail))), magic...)
}

func FuzzRead(f *testing.F) {
	every := ct.EveryType()
	fields := slices.Concat(foreignFields, every)
	for i := range fields {
		nullable := *fields[i].Type
		nullable.NotNull, fields[i].Type = false, &nullable
	}
	for i, codec := range foreignCodecs[:2] {
		for version := 1; version <= 2-i; version++ {
			data, _ := foreignFile(f, 12, library.DataPageVersion(version), library.Compression(codec))
			f.Add(withoutChecksums(f, data))
		}
	}
	for i := range every {
		f.Add(withoutChecksums(f, writeFile(f, every[i:i+1], ct.Random(1, every[i:i+1], 6))))
	}
	indexed, _ := foreignFile(f, 150, library.DataPageStatistics(true))
	f.Add(indexed)
	condition := must.Get(filter.Parse("plain > 0 OR text < 'b' OR dec38 = 1 OR ts6 > '2020-01-01' OR double = 0", fields))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := OpenFile(bytes.NewReader(data), int64(len(data)))
		if errors.Is(err, errPanic) {
			t.Fatal(err)
		} else if err != nil {
			return
		}
		rows := file.rowCount()
		if rows > 10_000 { // columns that the file lacks would be read that far
			return
		}
		batches, err := readFile(data, fields)
		if got := len(ct.Lines(batches...)); errors.Is(err, errPanic) || errors.Is(err, io.EOF) || err == nil && int64(got) != rows {
			t.Fatalf("%d of %d rows, error %v", got, rows, err)
		}
		some, err := file.Select(fields, where(selection.Selection{Rows: rows, From: rows / 2, To: rows, Limit: 1}, condition, fields))
		if err == nil {
			some.(*reader).LimitMemory(0)
			some.(*reader).FieldMemory()
			_, err = ct.ReadAll(some)
		}
		if errors.Is(err, errPanic) || errors.Is(err, io.EOF) {
			t.Fatalf("a selection gives %v", err)
		}
	})
}
