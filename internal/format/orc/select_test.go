package orc

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/format/selection"
	"github.com/paimonfs/paimonfs/internal/testkit/formattest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

func selecting(s selection.Selection) formattest.Format {
	return formattest.Format{Fields: Fields, Open: func(r io.ReaderAt, size int64, fields []spec.Field) (column.Reader, error) {
		return Select(r, size, fields, time.UTC, s)
	}}
}

func TestRangesOfTheSamples(t *testing.T) {
	for _, name := range []string{"uncompressed.orc", "zlib.orc", "snappy.orc", "lz4.orc", "zstd.orc"} {
		data := formattest.Sample(name)
		fields := must.Get(Fields(bytes.NewReader(data), int64(len(data))))
		all := must.Get(format.Read(t, data, fields...))
		for from := 0; from <= len(all); from += 1 + len(all)/7 {
			to := from + 1 + from%97
			ranged := selecting(selection.Selection{Rows: int64(len(all)), From: int64(from), To: int64(to)})
			ranged.Expect(t, data, fields, all[from:min(to, len(all))]...)
			ranged.Expect(t, data, nil, slices.Repeat([]string{"{}"}, min(to, len(all))-from)...)
		}
		selecting(selection.Selection{Rows: 1, To: 1}).ExpectError(t, data, fields[0], "where its manifest entry says 1")
	}
}

// indexed is a file of the numbers 10 to 13 in two row groups, of which the second has these places.
func indexed(places ...any) testFile {
	index := message(1, message(1, 0, 1, 0), 1, message(places...))
	f := testFile{rows: 4, columns: []testColumn{{kind: kindInt, streams: streams{
		dataStream: slices.Concat(signed(10), signed(11), signed(12), signed(13)), indexStream: index,
	}}}}
	f.footer = message(8, 2)
	return f
}

func TestAnIndexThatDoesNotFitIsNotUsed(t *testing.T) {
	last := selecting(selection.Selection{Rows: 4, From: 3, To: 4})
	for _, places := range [][]any{{1, 4, 1, 0}, {1, 2, 1, 1}, {}, {1, 0}, {1, 0, 1, 0, 1, 0}, {1, 99, 1, 0}, {1, 0, 1, 1 << 40}} {
		last.Expect(t, indexed(places...).bytes(), []spec.Field{formattest.Field("c", "INT")}, `{"c":13}`)
	}
}

func TestOnlyTrustedStatisticsGiveBounds(t *testing.T) {
	text := func(low, high string) []byte { return message(4, message(1, low, 2, high)) }
	decimals := message(6, message(1, "1.5", 2, "2"))
	for _, c := range []struct {
		kind            kind
		wanted          string
		writer, version int64
		stats           []byte
		want            string
	}{
		{kindByte, "TINYINT", cppWriter, 6, message(2, message(1, 1, 2, 10)), "-1 5"},
		{kindByte, "INT", cppWriter, 6, message(2, message(1, 10, 2, 510)), ""},
		{kindString, "STRING", javaWriter, 9, text("a", "b"), "a b"},
		{kindString, "STRING", javaWriter, 9, message(4, message(1, "a", 5, "b")), ""},
		{kindString, "STRING", javaWriter, 9, text("a", strings.Repeat("b", 1024)), ""},
		{kindString, "STRING", javaWriter, 9, text("a", "b\ufffd"), ""},
		{kindString, "STRING", cppWriter, 6, text("a\x00b", "c"), ""},
		{kindChar, "CHAR(2)", javaWriter, 9, text("a ", "b "), ""},
		{kindDecimal, "DECIMAL(5, 2)", javaWriter, 7, decimals, "1.50 2.00"},
		{kindDecimal, "DECIMAL(5, 2)", javaWriter, 6, decimals, ""},
		{kindDate, "DATE", javaWriter, 9, message(7, message(1, 0, 2, 2)), "1970-01-01 1970-01-02"},
		{kindDate, "DATE", javaWriter, 9, message(7, message(1, 2*141428-1, 2, 2)), ""},
		{kindTimestamp, "TIMESTAMP(0)", javaWriter, 6, message(9, message(3, 0, 4, 0)), "1969-12-31T23:59:58 1970-01-01T00:00:02"},
		{kindTimestamp, "TIMESTAMP(0)", javaWriter, 5, message(9, message(1, 0, 2, 0)), ""},
	} {
		f := &file{writer: c.writer, writerVersion: c.version, instantShift: utc}
		reader := &columnReader{stored: &orcType{kind: c.kind}, wanted: formattest.Field("c", c.wanted).Type}
		s, known := f.columnStats(reader, append(message(1, 2, 10, 1), c.stats...), 3, "UTC")
		got := ""
		if s.Min != nil {
			got = string(column.AppendText(nil, s.Min, 0)) + " " + string(column.AppendText(nil, s.Max, 0))
		}
		if !known || s.Nulls != 1 || strings.ReplaceAll(got, " ", "T") != strings.ReplaceAll(c.want, " ", "T") {
			t.Errorf("%s of version %d has bounds %q and %d NULLs, want %q and 1", c.wanted, c.version, got, s.Nulls, c.want)
		}
	}
	if (&file{writer: javaWriter}).hasKnownStats() || (&file{writer: 2, writerVersion: 6}).hasKnownStats() {
		t.Error("the statistics of Hive 0.12 or of Presto are trusted")
	}
}

func TestPostscriptWithoutMagic(t *testing.T) {
	data, field := oneValue(kindInt, streams{dataStream: signed(7)}).bytes(), formattest.Field("c", "INT")
	last, suffix := len(data)-1, len(message(8000, magic))
	data = append(data[:last-suffix], data[last]-byte(suffix))
	format.Expect(t, data, []spec.Field{field}, `{"c":7}`)
	format.ExpectError(t, data[:len(data)-1], field, "cut short, or is not ORC")
	format.ExpectError(t, append([]byte("PAR"), data[len(magic):]...), field, "cut short, or is not ORC")
}

func FuzzSelect(f *testing.F) {
	everyOther := func(stats func(int) (filter.Stats, bool)) bool {
		s, _ := stats(0)
		return s.Nulls%2 == 0
	}
	s := selection.Selection{Rows: -1, From: 3, To: 5000, MayMatch: everyOther, Tested: []int{0}}
	seeking := selecting(s)
	seeking.Extension, seeking.Fields = "orc", func(r io.ReaderAt, size int64) ([]spec.Field, error) {
		fields, err := Fields(r, size)
		return append(fields, formattest.Field("absent", "INT")), err
	}
	seeking.Fuzz(f, indexed(1, 4, 1, 0).bytes())
}
