package render

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format/parquet"
	"github.com/paimonfs/paimonfs/internal/rows/dialect"
	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/spec"
)

func rowsOf(fields []spec.Field, batches ...*column.Batch) *column.Rows {
	return &column.Rows{Fields: fields, Splits: []column.Split{ct.Split(batches...)}}
}

func rendered(t testing.TB, f Format, rows *column.Rows, limit int64) string {
	t.Helper()
	var out strings.Builder
	if err := Write(t.Context(), &out, f, rows, limit); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func wantErrno(t *testing.T, err error, errno syscall.Errno, words ...string) {
	t.Helper()
	var refused *refusal.Error
	if !errors.As(err, &refused) || refused.Errno != errno {
		t.Fatalf("got %v, want %v", err, errno)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not mention %q", err, word)
		}
	}
}

func TestTextFormats(t *testing.T) {
	fields := ct.Fields("n INT", `a,"b" STRING`, "x DOUBLE", "raw BYTES")
	batch := ct.Batch(t, fields,
		[]string{"1", "plain", "2", "/w=="},
		[]string{ct.Null, ct.Null, ct.Null, ct.Null},
		[]string{"3", "", "NaN", ""},
		[]string{"4", "\"q\",\r\n\t\\N", "0.5", ct.Null},
		[]string{"5", "\xc3", ct.Null, ct.Null}, // with the next value, these bytes would be valid
		[]string{"6", "\xa9", ct.Null, ct.Null})
	for f, want := range map[Format]string{
		CSV: "n,\"a,\"\"b\"\"\",x,raw\n1,plain,2.0,/w==\n,,,\n3,\"\",NaN,\"\"\n4,\"\"\"q\"\",\r\n\t\\N\",0.5,\n5,\ufffd,,\n6,\ufffd,,\n",
		TSV: strings.ReplaceAll(`n|a,"b"|x|raw
1|plain|2.0|/w==
\N|\N|\N|\N
3||NaN|
4|"q",\r\n\t\\N|0.5|\N
5|�|\N|\N
6|�|\N|\N
`, "|", "\t"),
		JSONL: `{"n":1,"a,\"b\"":"plain","x":2.0,"raw":"/w=="}
{"n":null,"a,\"b\"":null,"x":null,"raw":null}
{"n":3,"a,\"b\"":"","x":"NaN","raw":""}
{"n":4,"a,\"b\"":"\"q\",\r\n\t\\N","x":0.5,"raw":null}
{"n":5,"a,\"b\"":"�","x":null,"raw":null}
{"n":6,"a,\"b\"":"�","x":null,"raw":null}
`,
	} {
		for cut := 1; cut < batch.Len; cut++ { // some of the batches have only clean strings
			if got := rendered(t, f, rowsOf(fields, batch.Slice(0, cut), batch.Slice(cut, batch.Len)), 0); got != want {
				t.Fatalf("%s is\n%s\nwant\n%s", f, got, want)
			}
		}
	}
}

func TestCSVOfOneColumnHasNoBlankLine(t *testing.T) {
	fields := ct.Fields("s STRING")
	batch := ct.Batch(t, fields, []string{ct.Null}, []string{" "}, []string{"a"})
	if got, want := rendered(t, CSV, rowsOf(fields, batch), 0), "s\n\"\"\n\" \"\na\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNoRows(t *testing.T) {
	rows := &column.Rows{Fields: ct.Fields("a INT", "b INT")}
	for f, want := range map[Format]string{CSV: "a,b\n", TSV: "a\tb\n", JSONL: ""} {
		if got := rendered(t, f, rows, 0); got != want {
			t.Errorf("%s is %q", f, got)
		}
	}
	wantErrno(t, Write(t.Context(), io.Discard, "pdf", rows, 0), syscall.EINVAL, "pdf")
}

func TestCSVOfEveryTypeParses(t *testing.T) {
	fields := ct.EveryType()
	batch := ct.Random(1, fields, 200)
	records, err := csv.NewReader(strings.NewReader(rendered(t, CSV, rowsOf(fields, batch), 0))).ReadAll()
	if err != nil || len(records) != 1+batch.Len {
		t.Fatalf("%d records, %v", len(records), err)
	}
	for i, record := range records[1:] {
		for c, v := range batch.Columns {
			var want string
			if !v.IsNull(i) {
				want = strings.ReplaceAll(string(column.AppendText(nil, v, i)), "\r\n", "\n") // as encoding/csv does
			}
			if record[c] != want {
				t.Fatalf("row %d has %s %q, want %q", i, fields[c].Name, record[c], want)
			}
		}
	}
}

func TestParquetHoldsTheRows(t *testing.T) {
	fields := slices.DeleteFunc(ct.EveryType(), func(f spec.Field) bool { return f.Type.Kind == spec.Variant })
	batch := ct.Random(1, fields, 200)
	data := rendered(t, Parquet, rowsOf(fields, batch), 150)
	r, err := parquet.Open(strings.NewReader(data), int64(len(data)), fields)
	if err != nil {
		t.Fatal(err)
	}
	batches, err := ct.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	ct.SameLines(t, ct.Lines(batches...), ct.Lines(batch.Slice(0, 150)))
}

func TestEveryRenderHasTheSameBytes(t *testing.T) {
	rows := &column.Rows{Fields: ct.EveryType()}
	for i := range 20 {
		rows.Splits = append(rows.Splits, ct.Split(ct.Random(uint64(i), rows.Fields, 10)))
	}
	for _, f := range Formats {
		first := rendered(t, f, rows, 0)
		synctest.Test(t, func(t *testing.T) { // at another time
			if rendered(t, f, rows, 0) != first {
				t.Errorf("%s differs", f)
			}
		})
	}
}

var counterFields = ct.Fields("n BIGINT")

// counter makes splits whose rows are consecutive numbers, and watches their use.
type counter struct {
	next                       int64
	opened, open, most, served atomic.Int64
}

// split has batches of size rows. Each takes delay to read, and end follows the last.
func (c *counter) split(batches, size int, delay time.Duration, end error) column.Split {
	first := c.next
	c.next += int64(batches * size)
	return func(ctx context.Context) (column.Reader, error) {
		c.opened.Add(1)
		for n := c.open.Add(1); n > c.most.Load(); {
			c.most.CompareAndSwap(c.most.Load(), n)
		}
		return &counterReader{c, ctx, first, batches, size, delay, end}, nil
	}
}

type counterReader struct {
	*counter
	ctx           context.Context
	number        int64
	batches, size int
	delay         time.Duration
	end           error
}

var errPanics = errors.New("panic instead")

func (r *counterReader) Next() (*column.Batch, error) {
	select {
	case <-time.After(r.delay):
	case <-r.ctx.Done():
		return nil, r.ctx.Err()
	}
	if r.batches--; r.batches < 0 {
		if errors.Is(r.end, errPanics) {
			panic("a decoder's fault")
		}
		return nil, r.end
	}
	v := column.New(column.BigIntType, r.size)
	for ; v.Len < r.size; r.number++ {
		v.AppendInt(r.number)
	}
	r.served.Add(int64(v.Len))
	return &column.Batch{Len: v.Len, Columns: []*column.Vector{v}}, nil
}

func (r *counterReader) Close() error {
	r.open.Add(-1)
	return nil
}

func countTo(n int) string {
	var out bytes.Buffer
	out.WriteString("n\n")
	for i := range n {
		fmt.Fprintln(&out, i)
	}
	return out.String()
}

func TestSplitsAreReadTogetherAndWrittenInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c counter
		rows := &column.Rows{Fields: counterFields}
		for i := range 100 {
			rows.Splits = append(rows.Splits, c.split(i%4, 7, time.Duration(100-i)*time.Millisecond, io.EOF))
		}
		if rendered(t, CSV, rows, 0) != countTo(int(c.next)) {
			t.Error("the rows are out of order")
		}
		if most := c.most.Load(); most <= maxLargeSplits || most > maxSmallSplits || c.open.Load() != 0 {
			t.Errorf("%d splits were open at once, and %d still are", most, c.open.Load())
		}
	})
}

func TestALargeBatchIsFormattedInPieces(t *testing.T) {
	const n = 200_001
	src := &source{rows: &column.Rows{Fields: counterFields, Splits: []column.Split{new(counter).split(1, n, 0, io.EOF)}}}
	text := []byte("n\n")
	lines, _ := newLineFormat(CSV, dialect.Dialect{}, counterFields)
	err := src.each(t.Context(), lines.appendRows, func(c *chunk) error {
		if text = append(text, *c.text...); c.rows*8 > chunkBytes {
			t.Errorf("a piece has %d rows", c.rows)
		}
		return nil
	})
	if err != nil || string(text) != countTo(n) {
		t.Errorf("the pieces have other rows; error %v", err)
	}
}

func TestALimitReadsNoMoreThanItNeeds(t *testing.T) {
	for limit, want := range map[int][2]int64{1: {1, 10}, 20: {1, 20}, 21: {2, 30}, 1000: {3, 60}} {
		var c counter
		rows := &column.Rows{Fields: counterFields}
		for range 3 {
			rows.Splits = append(rows.Splits, c.split(2, 10, 0, io.EOF))
		}
		if got := rendered(t, CSV, rows, int64(limit)); got != countTo(min(limit, 60)) {
			t.Errorf("limit %d gives %q", limit, got)
		}
		if got := [2]int64{c.opened.Load(), c.served.Load()}; got != want {
			t.Errorf("limit %d read %v splits and rows, want %v", limit, got, want)
		}
	}
}

func TestAFailingSplitFailsTheRender(t *testing.T) {
	for _, f := range Formats {
		for want, end := range map[string]error{"cut": fmt.Errorf("cut: %w", io.EOF), "a decoder's fault": errPanics} {
			synctest.Test(t, func(t *testing.T) {
				var c counter
				splits := []column.Split{c.split(1, 5, 0, io.EOF), c.split(1, 5, 0, end), c.split(1, 5, time.Hour, io.EOF)}
				err := Write(t.Context(), io.Discard, f, &column.Rows{Fields: counterFields, Splits: splits}, 0)
				if err == nil || !strings.Contains(err.Error(), want) || c.open.Load() != 0 {
					t.Errorf("%s: error %v, with %d splits open", f, err, c.open.Load())
				}
			})
		}
	}
}

func TestASlowConsumerHoldsTheReadersBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c counter
		rows := &column.Rows{Fields: counterFields}
		for range 10 {
			rows.Splits = append(rows.Splits, c.split(1e6, column.BatchRows, 0, io.EOF))
		}
		r, w := io.Pipe()
		done := make(chan error)
		go func() { done <- Write(t.Context(), w, CSV, rows, 0) }()
		time.Sleep(time.Minute)
		if held := c.served.Load() * 8; held > aheadBytes+maxLargeSplits*8*column.BatchRows { // each reader has one batch in hand
			t.Errorf("%d bytes were read ahead", held)
		}
		r.Close()
		if err := <-done; !errors.Is(err, io.ErrClosedPipe) || c.open.Load() != 0 {
			t.Errorf("error %v, with %d splits open", err, c.open.Load())
		}
	})
}

func TestACancelledRenderIsNeverASuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for deadline := range time.Duration(30) {
			var c counter
			rows := &column.Rows{Fields: counterFields, Splits: []column.Split{c.split(30, 1, 1, io.EOF)}}
			ctx, cancel := context.WithTimeout(t.Context(), deadline)
			if err := Write(ctx, io.Discard, CSV, rows, 0); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v", err)
			}
			cancel()
		}
	})
}
