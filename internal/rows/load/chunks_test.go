package load

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"github.com/paimonfs/paimonfs/internal/base/budget"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func gzipped(text string) string {
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	must.Get(io.WriteString(w, text))
	must.OK(w.Close())
	return file.String()
}

func open(t testing.TB, ctx context.Context, file string, o Options) *Reader {
	r, err := Open(ctx, strings.NewReader(file), int64(len(file)), o)
	must.Succeed(t, err)
	t.Cleanup(func() { must.Succeed(t, r.Close()) })
	return r
}

// manyRows has a title, a header, and rows of two lines each, which fall across chunks in every way.
func manyRows(count int, lineEnd string) string {
	var file strings.Builder
	file.WriteString("Title" + lineEnd + "id,name" + lineEnd)
	for i := range count {
		fmt.Fprintf(&file, `%d,"%s"",%s日"%[3]s`, i, strings.Repeat("x", i%7), lineEnd)
	}
	return file.String()
}

func TestRowsAcrossChunks(t *testing.T) {
	const count = 50_000
	for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
		file, o := manyRows(count, lineEnd), optionsOf(t, CSV, "", "")
		r := open(t, t.Context(), file, o)
		row := 0
		for _, batch := range must.Get(columntest.ReadAll(r)) {
			for i := range batch.Len {
				if id, name := batch.Columns[0].Ints[i], string(batch.Columns[1].Bytes(i)); id != int64(row) || name != strings.Repeat("x", row%7)+`",`+lineEnd+"日" {
					t.Fatalf("row %d is %d, %q", row, id, name)
				}
				row++
			}
		}
		if got := r.Locate(count - 1); row != count || got != fmt.Sprint("line ", 2*count+1) {
			t.Errorf("%q: %d rows, the last at %s", lineEnd, row, got)
		}
		example{"a late fault", "", "", file + "x,y" + lineEnd + "z,y", fmt.Sprintf("refused: line %d,", 2*count+3)}.check(t, CSV)
	}
}

func TestLocate(t *testing.T) {
	rows := columntest.Random(1, columntest.SQLFields(people), 5)
	for format, c := range map[Format]struct{ file, want string }{
		TSVGzip: {gzipped("sep=\t\nid\tname\n\n1\ta\n2\tb\n"), "line 5"},
		JSONL:   {"\n{\"id\":1}\n\n{\"id\":2}", "line 4"},
		XLSX:    {string(rendered(t, optionsOf(t, XLSX, "", ""), rows)), "row 3"},
		Parquet: {string(rendered(t, optionsOf(t, Parquet, "", ""), rows)), "row 2"},
	} {
		if got := open(t, t.Context(), c.file, optionsOf(t, format, "", "")).Locate(1); got != c.want {
			t.Errorf("%s: got %s, want %s", format, got, c.want)
		}
	}
}

func TestGzip(t *testing.T) {
	whole := gzipped("id,name\n1,a\n2,b\n")
	damaged := []byte(whole)
	damaged[len(damaged)-6]++
	for _, e := range []example{
		{"two members", "", "", gzipped("id,name\n1,") + gzipped("a\n2,b"), twoPeople},
		{"not gzip", "", "", "id,name\n1,a\n2,b\n", "refused: not valid gzip"},
		{"checksum", "", "", string(damaged), "refused: not valid gzip"},
		{"text after it", "", "", whole + "3,c\n4,d\n5,e\n", "refused: not valid gzip"},
	} {
		e.check(t, CSVGzip)
	}
}

func TestCutFilesAreUnfinished(t *testing.T) {
	for _, format := range []Format{CSVGzip, TSVGzip, JSONLGzip, Parquet, XLSX} {
		o := optionsOf(t, format, "", "")
		file := rendered(t, o, columntest.Random(1, o.Fields, 20))
		for size := range len(file) {
			if _, err := readAll(t, file[:size], o); !errors.Is(err, ErrUnfinished) {
				t.Fatalf("%s cut to %d of %d bytes: %v", format, size, len(file), err)
			}
		}
	}
}

// A shell closes the file after any part of it, and that must not be a lasting fault.
func TestNoStartOfAGoodFileIsRefused(t *testing.T) {
	for format, file := range map[Format]string{
		CSV:   "\ufeffsep=;\r\nReport\r\n\"id\";name;day\r\n-1e1;\"a\r\n\"\"é\";2026-01-31\r\n",
		TSV:   "id\tname\tday\n\\N\ta\\\\\t2026-01-31\n",
		JSONL: `{"id":-1}` + "\n" + `{"name":"\ud83d\ude00é","day":null}` + "\n",
	} {
		for size := range len(file) + 1 {
			if _, err := readAll(t, []byte(file[:size]), optionsOf(t, format, "", people+", day DATE")); err != nil && !errors.Is(err, ErrUnfinished) {
				t.Errorf("%q: %v", file[:size], err)
			}
		}
	}
}

// endless is a start, and then one text again and again.
type endless struct {
	start, repeated string
	furthest        int64
}

func (e *endless) ReadAt(p []byte, offset int64) (int, error) {
	n := copy(p, e.start[min(offset, int64(len(e.start))):])
	for n < len(p) {
		n += copy(p[n:], e.repeated[(int(offset)+n-len(e.start))%len(e.repeated):])
	}
	e.furthest = max(e.furthest, offset+int64(n))
	return n, nil
}

func TestLimitsAreRefusedAtOnce(t *testing.T) {
	letters := strings.Repeat("a", 1<<12)
	for _, c := range []struct {
		format                Format
		start, repeated, want string
		within                int64
	}{
		{CSV, "id,name\n1,a\n2,\"", letters + "\n", "line 3, value", maxRecord},
		{JSONL, `{"name":"`, letters, "64 MiB for a row", maxRecord},
		{CSV, "id,name\n1,a\n", strings.Repeat(",", maxColumns) + "\n", "32768 columns", topBytes},
		{CSV, "", "id,", "32768 columns", topBytes},
		{CSV, "", letters, "for the header", topBytes},
	} {
		src := &endless{start: c.start, repeated: c.repeated}
		r, err := Open(t.Context(), src, 1<<40, optionsOf(t, c.format, "", ""))
		if err == nil {
			_, err = columntest.ReadAll(r)
		}
		refused, _ := errors.AsType[*refusal.Error](err)
		if refused == nil || refused.Errno != syscall.EFBIG || !strings.Contains(err.Error(), c.want) || errors.Is(err, ErrUnfinished) || src.furthest > c.within+4<<20 {
			t.Errorf("%q: after %d bytes: %v", c.start, src.furthest, err)
		}
	}
}

func TestGzipExpansion(t *testing.T) {
	file := strings.Repeat(gzipped(strings.Repeat("a", 1<<20)), 400)
	text := must.Get(openText(newInput(strings.NewReader(file), int64(len(file)), Options{Format: CSVGzip})))
	if _, err := io.Copy(io.Discard, text.reader); !errors.Is(err, errExpansion) {
		t.Errorf("%d bytes that expand to 400 MiB: %v", len(file), err)
	}
}

func TestShortRowsOfAWideTableComeInSmallBatches(t *testing.T) {
	const count = 2000
	o := optionsOf(t, JSONL, "", "a ROW<"+strings.Repeat("x INT, ", 999)+"x INT>")
	rows := 0
	for _, batch := range must.Get(columntest.ReadAll(open(t, t.Context(), `{"a":null}`+strings.Repeat("\n{}", count-1), o))) {
		if rows += batch.Len; batch.Size() > 4<<20 {
			t.Fatalf("a batch has %d bytes", batch.Size())
		}
	}
	if rows != count {
		t.Errorf("got %d rows", rows)
	}
}

func TestMemoryIsReservedAndFreed(t *testing.T) {
	memory := budget.New(1 << 30)
	r := open(t, memory.Start(t.Context(), false), manyRows(100_000, "\n"), optionsOf(t, CSV, "", ""))
	must.Get(r.Next())
	used := memory.Stats().Used
	if must.Succeed(t, r.Close()); used == 0 || used > 64<<20 || memory.Stats().Used != 0 {
		t.Errorf("%d bytes were used, and %d are", used, memory.Stats().Used)
	}
}

// failing lets some reads succeed.
type failing struct {
	io.ReaderAt
	left int
}

func (f *failing) ReadAt(p []byte, offset int64) (int, error) {
	if f.left--; f.left < 0 {
		return 0, syscall.EIO
	}
	return f.ReaderAt.ReadAt(p, offset)
}

func TestAFailedReadIsNoFaultOfTheFile(t *testing.T) {
	for _, format := range []Format{CSV, CSVGzip, JSONL, Parquet, XLSX} {
		o := optionsOf(t, format, "", "")
		file := rendered(t, o, columntest.Random(1, o.Fields, 5000))
		for reads := 0; ; reads++ {
			src := &failing{bytes.NewReader(file), reads}
			r, err := Open(t.Context(), src, int64(len(file)), o)
			if err == nil {
				_, err = columntest.ReadAll(r)
			}
			if _, isFault := errors.AsType[*Error](err); isFault || err != nil && !errors.Is(err, syscall.EIO) {
				t.Fatalf("%s after %d reads: %v", format, reads, err)
			} else if src.left >= 0 {
				break
			}
		}
	}
}

// The splitter agrees with lastEnd wherever a chunk may end, and with encoding/csv where that is strict.
func FuzzSplit(f *testing.F) {
	f.Add(strings.Repeat("\"a\",\"\n\",b\" \"\n\"c,\"\n\"\"\"d\"\"\n\"\n", 10))
	f.Add("a,\"b\n\"\"\",c\r\n, \"d\" ,5\" e\n\"")
	f.Fuzz(func(t *testing.T, text string) {
		s := newSplitter(syntax{',', true})
		var records [][]string
		ends := []int{0}
		for at := 0; at < len(text); {
			rest := []byte(text[at:])
			end, err := s.split(rest)
			if err != nil {
				text = text[:at]
				break
			}
			var record []string
			for _, cell := range s.cells {
				record = append(record, string(s.value(rest, cell)))
			}
			if at += end + 1; end > 0 {
				records = append(records, record)
			}
			ends = append(ends, at)
		}
		for size := range min(len(text), 300) {
			next, _ := slices.BinarySearch(ends, size+1)
			if got := s.lastEnd([]byte(text[:size])); got != ends[next-1] {
				t.Fatalf("the last record of %q ends at %d, not %d", text[:size], ends[next-1], got)
			}
		}
		reference := csv.NewReader(strings.NewReader(text))
		reference.FieldsPerRecord = -1
		if want, err := reference.ReadAll(); err == nil && !strings.Contains(text, "\r") && !slices.EqualFunc(records, want, slices.Equal) {
			t.Fatalf("got %q, want %q", records, want)
		}
	})
}

// Any bytes give rows of valid text, or a fault.
func FuzzOpen(f *testing.F) {
	const columns = "id INT, name STRING, day DATE, tags MAP<STRING, ARRAY<DOUBLE>>"
	formats := []Format{CSV, TSV, JSONL, CSVGzip, Parquet}
	for i, format := range formats {
		o := optionsOf(f, format, "", columns)
		f.Add(uint8(i), rendered(f, o, columntest.Random(1, o.Fields, 3)))
	}
	f.Add(uint8(0), []byte("sep=;\r\nTitle\r\nID;name;\r\n1;a;\r\n;;\r\n"))
	f.Fuzz(func(t *testing.T, format uint8, file []byte) {
		checkAnyFile(t, file, optionsOf(t, formats[int(format)%len(formats)], "", columns))
	})
}

func checkAnyFile(t *testing.T, file []byte, o Options) {
	r, err := Open(t.Context(), bytes.NewReader(file), int64(len(file)), o)
	if err == nil {
		batches, readErr := columntest.ReadAll(r)
		for _, batch := range batches {
			if slices.ContainsFunc(batch.Columns, func(v *column.Vector) bool { return !utf8.Valid(v.Data) }) {
				t.Fatal("a string is not UTF-8")
			}
		}
		err = readErr
	}
	if _, isFault := errors.AsType[*Error](err); err != nil && !isFault {
		t.Fatal(err)
	}
}

func BenchmarkLoad(b *testing.B) {
	const count = 200_000
	o := optionsOf(b, CSV, "", "id BIGINT, name STRING, price DECIMAL(10, 2), score DOUBLE, at TIMESTAMP(3)")
	var text strings.Builder
	text.WriteString("id,name,price,score,at\n")
	for i := range count {
		fmt.Fprintf(&text, "%d,user %d,%d.%02d,%v,2026-01-%02dT10:%02d:00.250\n", i, i*7919%100_000, i%1000, i%100, float64(i)/7, i%28+1, i%60)
	}
	batches := must.Get(columntest.ReadAll(open(b, b.Context(), text.String(), o)))
	for _, o.Format = range []Format{CSV, CSVGzip, JSONL, Parquet, XLSX} {
		file := rendered(b, o, batches...)
		b.Run(string(o.Format), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				r, err := Open(b.Context(), bytes.NewReader(file), int64(len(file)), o)
				for err == nil {
					_, err = r.Next()
				}
				if !errors.Is(err, io.EOF) {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(count*b.N)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
