package text

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/javazone"
	"github.com/paimonfs/paimonfs/internal/testkit/formattest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

var (
	pair = []spec.Field{formattest.Field("n", "INT"), formattest.Field("s", "STRING")}
	flat = append(slices.Clone(pair),
		formattest.Field("b", "BOOLEAN"), formattest.Field("f", "FLOAT"), formattest.Field("d", "DECIMAL(20, 2)"), formattest.Field("y", "BYTES"),
		formattest.Field("day", "DATE"), formattest.Field("t", "TIME(3)"), formattest.Field("at", "TIMESTAMP(6) WITH LOCAL TIME ZONE"))
	nested = append(slices.Clone(flat),
		formattest.Field("a", `{"type": "ARRAY", "element": "INT"}`),
		formattest.Field("m", `{"type": "MAP", "key": "INT", "value": {"type": "ARRAY", "element": "STRING"}}`),
		formattest.Field("r", `{"type": "ROW", "fields": [{"id": 1, "name": "x", "type": "DOUBLE"}]}`))
)

// optionsOf takes keys and values in turn.
func optionsOf(pairs ...string) Options {
	o := Options{Table: map[string]string{}}
	for pair := range slices.Chunk(pairs, 2) {
		o.Table[pair[0]] = pair[1]
	}
	return o
}

func csvFile(name string, columns []spec.Field, o Options) formattest.Format {
	return formattest.Format{Open: func(r io.ReaderAt, size int64, fields []spec.Field) (column.Reader, error) {
		return OpenCSV(name, r, size, columns, fields, o)
	}}
}

func jsonFile(o Options) formattest.Format {
	return formattest.Format{Open: func(r io.ReaderAt, size int64, fields []spec.Field) (column.Reader, error) {
		return OpenJSON("f", r, size, fields, o)
	}}
}

func TestCSV(t *testing.T) {
	lenient := []string{"csv.mode", "permissive"}
	for _, c := range []struct {
		options    []string
		text, want string // the rows' n and s, with | between rows
	}{
		{nil, "\ufeff1,a\r\n2,b\r3,c\n4,d,", `1 "a"|2 "b"|3 "c"|4 "d"`},
		{lenient, "4,d,extra", `4 "d"`},
		{lenient, "1,\n2,\"\"\n \n3\n", `1 null|2 ""|null null|3 null`},
		{nil, `1,"a,\"b""\\"` + "\n" + `2,a\b`, `1 "a,\"b\"\\"|2 "ab"`},
		{lenient, "x,a\n 2,b\n３,\xff\n3000000000,c", "null \"a\"|null \"b\"|3 \"\ufffd\"|null \"c\""},
		{[]string{"csv.mode", "DROPMALFORMED"}, "x,a\n2,b", `2 "b"`},
		{[]string{"csv.mode", "permissive"}, "1,\"a\nb\"", `1 null|null null`},
		{[]string{"header", "true", "sep", "¦", "csv.null-literal", "NULL"}, "s¦n\nNULL¦\n1¦\"NULL\"", `null ""|1 "NULL"`},
		{[]string{"csv.line-delimiter", "<>", "quote", "'"}, "1,a\nb<<>2,'c,'<>", `1 "a\nb<"|2 "c,"`},
	} {
		var want, onlyText []string
		for row := range strings.SplitSeq(c.want, "|") {
			n, s, _ := strings.Cut(row, " ")
			want, onlyText = append(want, `{"n":`+n+`,"s":`+s+`}`), append(onlyText, `{"s":`+s+`,"absent":null}`)
		}
		file := csvFile("f", pair, optionsOf(c.options...))
		file.Expect(t, []byte(c.text), pair, want...)
		file.Expect(t, []byte(c.text), []spec.Field{pair[1], formattest.Field("absent", "INT")}, onlyText...)
		file.Expect(t, []byte(c.text), nil, slices.Repeat([]string{"{}"}, len(want))...)
	}
}

func TestInstantsAreWallClocksOfTheWritersZone(t *testing.T) {
	at := flat[len(flat)-1:]
	csvFile("f", at, Options{Zone: must.Get(javazone.Load("Asia/Shanghai"))}).
		Expect(t, []byte("2026-01-31 08:00:00.5"), at, `{"at":"2026-01-31T00:00:00.500000Z"}`)
}

func TestJSON(t *testing.T) {
	fields := slices.Concat(pair, nested[len(flat):])
	jsonFile(Options{}).Expect(t, []byte(`{"n":"1","s":1.50,"n":2,"a":[1,null],"m":{"2":["x"],"1":null,"02":[true]},"r":{"x":"NaN"},"other":{}}
null
{"s":{"a":1}},`), fields,
		`{"n":2,"s":"1.5","a":[1,null],"m":{"2":["true"],"1":null},"r":{"x":"NaN"}}`, `{"n":null,"s":"","a":null,"m":null,"r":null}`)
	jsonFile(optionsOf("json.ignore-parse-errors", "true")).Expect(t, []byte(`{"n":1.0,"s":"\u00e9","a":[1,"x"],"m":{"x":[],"1":3},"r":[]}

[1]
{"n":`), fields, `{"n":null,"s":"é","a":[1,null],"m":{"1":null},"r":null}`)
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		file        formattest.Format
		text, words string
	}{
		{csvFile("f", pair, optionsOf("csv.mode", "failfast")), "1,a\nx,b", `line 2: column "n" is not a value of type INT`},
		{csvFile("f", pair, Options{}), "n,s\n1,a", "csv.include-header=true"},
		{csvFile("f", pair, Options{}), "1,a\n\n", "line 2: it is blank"},
		{csvFile("f", pair, Options{}), "1;a", "csv.field-delimiter"},
		{csvFile("f", pair, Options{}), "1,a,b", "more values"},
		{csvFile("f", pair, Options{}), "1,\"a\nb\"", "line 1: it ends inside quotes"},
		{csvFile("f", pair, optionsOf("csv.mode", "lax")), "", "csv.mode"},
		{csvFile("f", pair, optionsOf("csv.include-header", "1")), "", "true or false"},
		{csvFile("f", pair, optionsOf("csv.line-delimiter", "")), "", "csv.line-delimiter"},
		{csvFile("f", pair, optionsOf("escape", `"`)), "", "must differ"},
		{csvFile("f", nested, Options{}), "", `column "a": the format cannot hold`},
		{csvFile("f.gz", pair, Options{}), "1,not compressed at all", "gzip"},
		{jsonFile(Options{}), "{}\n\n{}", "line 2: it is blank"},
		{jsonFile(Options{}), "{", "line 1: it is not JSON"},
		{jsonFile(Options{}), "[{}]", "it is not an object"},
		{jsonFile(Options{}), "{}{}", "a second object"},
	} {
		c.file.ExpectError(t, []byte(c.text), pair[1], c.words)
	}
	jsonFile(Options{}).ExpectError(t, []byte(`{"n":1.5}`), pair[0], `line 1: column "n": it is not a value of type INT`)
	jsonFile(Options{}).ExpectError(t, []byte(`{}`), formattest.Field("n", "INT NOT NULL"), "NOT NULL")
}

func TestLineEndsAcrossReads(t *testing.T) {
	for end, text := range map[string]string{"\n": "a\r\nb\r\rc\n\rd\r", "<=>": "a<=>b<=><=>c<=><=>d<=>"} {
		l, got := must.Get(newLines(iotest.OneByteReader(strings.NewReader(text)), end)), ""
		for line, err := l.next(); err == nil; line, err = l.next() {
			got += line + "|"
		}
		if got != "a|b||c||d|" {
			t.Errorf("%q has the lines %s", text, got)
		}
	}
}

func streamed[W io.WriteCloser](open func(io.Writer) W) func([]byte) []byte {
	return func(plain []byte) []byte {
		var out bytes.Buffer
		w := open(&out)
		must.Get(w.Write(plain))
		return must.Get(&out, w.Close()).Bytes()
	}
}

// framed makes one of Hadoop's blocks, of two chunks.
func framed(encode func([]byte) []byte) func([]byte) []byte {
	return func(plain []byte) []byte {
		out := binary.BigEndian.AppendUint32(nil, uint32(len(plain)))
		for chunk := range slices.Chunk(plain, len(plain)/2+1) {
			stored := encode(chunk)
			out = append(binary.BigEndian.AppendUint32(out, uint32(len(stored))), stored...)
		}
		return out
	}
}

var compressors = map[string]func([]byte) []byte{
	"f.gz":      streamed(gzip.NewWriter),
	"f.deflate": streamed(zlib.NewWriter),
	"f.zst":     streamed(func(w io.Writer) *zstd.Encoder { return must.Get(zstd.NewWriter(w)) }),
	"f.snappy":  framed(func(plain []byte) []byte { return snappy.Encode(nil, plain) }),
	"f.lz4": framed(func(plain []byte) []byte {
		out := make([]byte, lz4.CompressBlockBound(len(plain)))
		return out[:must.Get(lz4.CompressBlock(plain, out, nil))]
	}),
}

func TestCompressedFilesAreWholeOrRefused(t *testing.T) {
	var plain []byte
	var want []string
	for i := range 40 {
		plain, want = fmt.Appendf(plain, "%d,row\n", i), append(want, fmt.Sprintf(`{"n":%d,"s":"row"}`, i))
	}
	for name, compress := range compressors {
		file, stored := csvFile(name, pair, Options{}), compress(plain)
		file.Expect(t, slices.Concat(stored, stored), pair, slices.Concat(want, want)...)
		for size := 1; size < len(stored); size++ {
			if rows, err := file.Read(t, stored[:size], pair...); err == nil {
				t.Fatalf("%d of the %d bytes of %s gave %d rows", size, len(stored), name, len(rows))
			}
		}
	}
}

func TestAFileThatIsShorterThanItsSizeFails(t *testing.T) {
	r, err := OpenCSV("f", strings.NewReader("1,a\n2,b\n"), 12, pair, pair, Options{})
	for err == nil {
		_, err = r.Next()
	}
	if errors.Is(err, io.EOF) || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("got %v", err)
	}
}

func FuzzCSV(f *testing.F) {
	names := []string{"f", "f.gz", "f.deflate", "f.zst", "f.snappy", "f.lz4", "f.bz2"}
	seed := []byte("1,\"a\\\"b\",true,1e3,-2.50,AAE=,2026-01-31,10:00:01.5,2026-01-31 10:00:00\r\n")
	for i, name := range names {
		if compress := compressors[name]; compress != nil {
			f.Add(compress(seed), uint8(i), "\n")
		}
	}
	f.Add(seed, uint8(0), ",t")
	f.Fuzz(func(t *testing.T, data []byte, choice uint8, lineEnd string) {
		mode := []string{permissive, dropMalformed, failFast}[choice%3]
		file := csvFile(names[int(choice)%len(names)], flat, optionsOf("csv.mode", mode, "csv.line-delimiter", lineEnd))
		all, allErr := file.Read(t, data, flat...)
		none, noneErr := file.Read(t, data)
		if allErr == nil && (noneErr != nil || len(all) != len(none)) && len(all) < column.BatchRows {
			t.Fatalf("all columns give %d rows, and none give %d and %v", len(all), len(none), noneErr)
		}
	})
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte(`{"n":1,"s":"\ud83d\ude00","b":"true","f":1e3,"d":"1.5","y":"AAE","day":3,"t":"10:00","at":"2026-01-31","a":[1],"m":{"1":["x"]},"r":{"x":-0}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		strict, strictErr := jsonFile(Options{}).Read(t, data, nested...)
		lenient, err := jsonFile(optionsOf("json.ignore-parse-errors", "true")).Read(t, data, nested...)
		if err != nil || strictErr == nil && !slices.Equal(strict, lenient) {
			t.Fatalf("ignoring errors gives %v and %v, and otherwise %v", lenient, err, strict)
		}
	})
}
