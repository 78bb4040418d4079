package orc

import (
	"bytes"
	"encoding/hex"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/testkit/formattest"
	"github.com/paimonfs/paimonfs/spec"
)

var format = formattest.Format{Extension: "orc", Open: Open, Fields: Fields}

func TestSamples(t *testing.T) { format.Run(t) }

func FuzzRead(f *testing.F) {
	format.Fuzz(f,
		oneValue(kindTimestamp, streams{dataStream: signed(-5), secondaryStream: unsigned(0x0a)}).bytes(),
		testFile{rows: 2, columns: []testColumn{
			{kind: kindList, streams: streams{presentStream: {0xff, 0x80}, lengthStream: unsigned(2)}},
			{kind: kindChar, encoding: 1, dictionarySize: 1, streams: streams{dataStream: unsigned(0, 0), lengthStream: unsigned(2), dictionaryStream: []byte("a ")}},
		}}.bytes(),
		testFile{rows: 20, columns: []testColumn{{kind: kindLong, encoding: 2, streams: streams{dataStream: fromHex(patchedExample)}}}}.bytes(),
	)
}

func fromHex(text string) []byte {
	data, err := hex.DecodeString(text)
	if err != nil {
		panic(err)
	}
	return data
}

const patchedExample = "8e132b2107d01e00147028323c46505a646e78828c96a0aab4befce8"

func TestIntegerRuns(t *testing.T) {
	for _, c := range []struct {
		version int
		encoded string
		want    []int64
	}{
		{1, "610007", slices.Repeat([]int64{7}, 100)},
		{1, "00ff64", []int64{100, 99, 98}},
		{1, "fb020306070b", []int64{2, 3, 6, 7, 11}},
		{2, "0a2710", slices.Repeat([]int64{10000}, 5)},
		{2, "5e035ca1ab1edeadbeef", []int64{23713, 43806, 57005, 48879}},
		{2, "c609020222424246", []int64{2, 3, 5, 7, 11, 13, 17, 19, 23, 29}},
		{2, patchedExample, appendSequence([]int64{2030, 2000, 2020, 1000000}, 2040, 10, 16)},
		// A gap of more than 255 takes an entry that patches nothing.
		{2, "812b07e200" + strings.Repeat("00", 38) + "ff002c01", append(make([]int64, 299), 2)},
	} {
		// The stream goes through the same buffers as one of a real file.
		data := fromHex(c.encoded)
		d := &intDecoder{in: &stream{file: &file{source: bytes.NewReader(data), size: int64(len(data))}, end: int64(len(data))}}
		r := &runs[int64]{appendRun: d.appendRunV1}
		if c.version == 2 {
			r.appendRun = d.appendRunV2
		}
		if got, err := r.take(len(c.want)); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s gave %v, %v; want %v", c.encoded, got, err, c.want)
		}
		if got, err := r.take(1); err == nil {
			t.Errorf("%s went on with %v", c.encoded, got)
		}
	}
}

func TestLZO(t *testing.T) {
	c, err := newCodec(3, 1024)
	if err != nil {
		t.Fatal(err)
	}
	// Four literals, a copy of six bytes from four back, and the end marker.
	got, err := c.decompress(nil, []byte("\x15abcd\xac\x00\x11\x00\x00"))
	if err != nil || string(got) != "abcdabcdab" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTimestampsAreTheWritersWallClock(t *testing.T) {
	for _, c := range []struct {
		kind        kind
		zone        string
		epoch, when string // the instants at which 2015 began, and that the file holds
		nanos       uint64
		want        string
	}{
		{kindTimestamp, "", "2015-01-01T00:00:00Z", "2026-07-01T12:00:00Z", 123456789 << 3, "2026-07-01T12:00:00.123456789"},
		{kindTimestamp, "America/New_York", "2015-01-01T05:00:00Z", "2026-07-01T16:00:00Z", 0, "2026-07-01T12:00:00.000000000"},
		{kindTimestamp, "PST", "2015-01-01T08:00:00Z", "9999-07-01T19:00:00Z", 0, "9999-07-01T12:00:00.000000000"},
		{kindTimestamp, "GMT-03:30", "2015-01-01T03:30:00Z", "2026-07-01T15:30:00Z", 0, "2026-07-01T12:00:00.000000000"},
		// Java knows no local mean time before 1900.
		{kindTimestamp, "Asia/Shanghai", "2014-12-31T16:00:00Z", "1800-01-01T04:00:00Z", 0, "1800-01-01T12:00:00.000000000"},
		// The late second of a negative time goes by the instant, not the wall clock.
		{kindTimestamp, "Asia/Shanghai", "2014-12-31T16:00:00Z", "1969-12-31T16:00:02Z", 5<<3 | 7, "1970-01-01T00:00:01.500000000"},
		{kindInstant, "Asia/Shanghai", "2015-01-01T00:00:00Z", "2026-07-01T12:00:00Z", 1<<3 | 2, "2026-07-01T12:00:00.000001000"},
	} {
		epoch, _ := time.Parse(time.RFC3339, c.epoch)
		when, _ := time.Parse(time.RFC3339, c.when)
		f := oneValue(c.kind, streams{dataStream: signed(when.Unix() - epoch.Unix()), secondaryStream: unsigned(c.nanos)})
		f.zone = c.zone
		format.Expect(t, f.bytes(), []spec.Field{formattest.Field("c", "TIMESTAMP(9)")}, `{"c":"`+c.want+`"}`)
	}
}

func TestValues(t *testing.T) {
	expect := func(f testFile, wanted, want string) {
		t.Helper()
		format.Expect(t, f.bytes(), []spec.Field{formattest.Field("c", wanted)}, `{"c":`+want+`}`)
	}
	expect(oneValue(kindChar, streams{dataStream: []byte(" a  "), lengthStream: unsigned(4)}), "CHAR(4)", `" a"`)
	expect(oneValue(kindDecimal, streams{dataStream: {0x0d}, secondaryStream: signed(1)}), "DECIMAL(38, 30)", `"-0.7`+strings.Repeat("0", 29)+`"`)
	expect(oneValue(kindInt, streams{dataStream: signed(61_000)}), "TIME(0)", `"00:01:01"`)
	unstable := oneValue(kindDecimal, streams{dataStream: {0x00, 0x0d}})
	unstable.postscript = message(4, 1, 4, 9999)
	expect(unstable, "DECIMAL(2, 1)", `"-7.0"`)
}

func TestRefusals(t *testing.T) {
	const array = `{"type": "ARRAY", "element": "INT"}`
	with := func(change func(*testFile)) testFile {
		f := oneValue(kindTimestamp, streams{dataStream: signed(0), secondaryStream: unsigned(0)})
		change(&f)
		return f
	}
	dictionary := func(size int, s streams) testFile {
		return testFile{rows: 1, columns: []testColumn{{kind: kindString, encoding: 1, dictionarySize: size, streams: s}}}
	}
	list := testColumn{kind: kindList, streams: streams{lengthStream: unsigned(1 << 30)}}
	for _, c := range []struct {
		file          testFile
		wanted, words string
	}{
		{oneValue(kindString, streams{lengthStream: unsigned(1 << 30)}), "STRING", "a row passes the limit"},
		{oneValue(kindString, streams{lengthStream: unsigned(200 << 20)}), "STRING", "ends before its last value"},
		{oneValue(kindString, streams{lengthStream: unsigned(1 << 63)}), "STRING", "negative"},
		{testFile{rows: 1, columns: []testColumn{list, {kind: kindInt}}}, array, "a row passes the limit"},
		{testFile{rows: 1, columns: append(slices.Repeat([]testColumn{list}, 200), testColumn{kind: kindInt})}, array, "nests more than"},
		{testFile{rows: 1, columns: []testColumn{list}}, array, "has 0 children"},
		{dictionary(1<<40, nil), "STRING", "a dictionary passes the limit"},
		{dictionary(1, streams{lengthStream: unsigned(1 << 40)}), "STRING", "a dictionary passes the limit"},
		{dictionary(0, streams{dataStream: unsigned(0)}), "STRING", "has no entry 0"},
		{oneValue(kindDecimal, streams{dataStream: bytes.Repeat([]byte{0xff}, 30), secondaryStream: signed(0)}), "DECIMAL(38, 0)", "128 bits"},
		{oneValue(kindDecimal, streams{dataStream: {0x7e}, secondaryStream: signed(0)}), "DECIMAL(2, 1)", "does not fit"},
		{oneValue(kindUnion, nil), "INT", "uniontype"},
		{with(func(f *testFile) { f.rows = 2 }), "TIMESTAMP", "ends before its last value"},
		{with(func(f *testFile) { f.columns[0].streams[secondaryStream] = unsigned(10<<3 | 7) }), "TIMESTAMP", "out of range"},
		{with(func(f *testFile) { f.columns[0].encoding = 1 }), "TIMESTAMP", "encoding 1"},
		{with(func(f *testFile) { f.zone = "Mars/Olympus" }), "TIMESTAMP", "Mars/Olympus"},
		{with(func(f *testFile) { f.zone = "Local" }), "TIMESTAMP", "Local"},
		{with(func(f *testFile) { f.footer = message(6, 2) }), "TIMESTAMP", "do not add up"},
		{with(func(f *testFile) { f.footer = message(10, "") }), "TIMESTAMP", "encrypted"},
		{with(func(f *testFile) { f.postscript = message(1, 1<<30) }), "TIMESTAMP", "limit of 64 MiB"},
		{with(func(f *testFile) { f.postscript = message(2, 6) }), "TIMESTAMP", "BROTLI"},
		{with(func(f *testFile) { f.postscript = message(2, 5, 3, 1<<30) }), "TIMESTAMP", "limit of 8 MiB"},
		{with(func(f *testFile) { f.postscript = message(4, 2, 4, 0) }), "TIMESTAMP", "format version"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		format.ExpectError(t, c.file.bytes(), formattest.Field("c", c.wanted), c.words)
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 32<<20 {
			t.Errorf("refusing with %q took %d bytes", c.words, after.TotalAlloc-before.TotalAlloc)
		}
	}
}

type countingReader struct {
	io.ReaderAt
	bytes, largest int
}

func (r *countingReader) ReadAt(p []byte, off int64) (int, error) {
	r.bytes, r.largest = r.bytes+len(p), max(r.largest, len(p))
	return r.ReaderAt.ReadAt(p, off)
}

// Small rows come first, so a batch sized by what went before would take all the large ones.
func TestLargeRowsAreStreamed(t *testing.T) {
	const small, large, largeSize = 5000, 10, 3 << 20
	lengths := append(slices.Repeat([]uint64{1}, small), slices.Repeat([]uint64{largeSize}, large)...)
	content := bytes.Repeat([]byte("0123456"), (small+large*largeSize)/7+1)[:small+large*largeSize]
	data := testFile{rows: len(lengths), columns: []testColumn{{kind: kindBinary, streams: streams{dataStream: content, lengthStream: unsigned(lengths...)}}}}.bytes()

	read := func(field spec.Field) (got []byte, source *countingReader) {
		source = &countingReader{ReaderAt: bytes.NewReader(data)}
		r, err := Open(source, int64(len(data)), []spec.Field{field})
		rows := 0
		for err == nil {
			var batch *column.Batch
			if batch, err = r.Next(); err == nil {
				if size := len(batch.Columns[0].Data); size > batchBytes {
					t.Errorf("a batch of %d rows has %d bytes", batch.Len, size)
				}
				got, rows = append(got, batch.Columns[0].Data...), rows+batch.Len
			}
		}
		if err != io.EOF || rows != len(lengths) { //nolint:errorlint // the contract is io.EOF itself
			t.Fatalf("got %d rows, then %v", rows, err)
		}
		return got, source
	}
	if got, source := read(formattest.Field("c", "BYTES")); !bytes.Equal(got, content) || source.largest > windowBytes {
		t.Errorf("got %d bytes, want %d; the largest read was %d", len(got), len(content), source.largest)
	}
	if _, source := read(formattest.Field("other", "BYTES")); source.bytes > tailBytes {
		t.Errorf("read %d bytes for a column that was not wanted", source.bytes)
	}
}

func BenchmarkRead(b *testing.B) { format.Benchmark(b, "zstd.orc") }
