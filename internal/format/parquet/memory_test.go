package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format/selection"
	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// peakOf gives check every batch, and returns the most memory that was live between batches.
func peakOf(t *testing.T, r selection.Reader, check func(*column.Batch)) (peak int64, batches int) {
	t.Helper()
	for before := liveBytes(); ; batches++ {
		batch, err := r.Next()
		if errors.Is(err, io.EOF) {
			return peak, batches
		} else if err != nil {
			t.Fatal(err)
		}
		peak = max(peak, liveBytes()-before)
		check(batch)
	}
}

func estimateOf(r selection.Reader) (sum int64) {
	for _, size := range r.(*reader).FieldMemory() {
		sum += size
	}
	return sum
}

func TestWideRowsStayWithinTheLimit(t *testing.T) {
	const columns, rows, limit = 200, 8000, 4 << 20
	node, fields := library.Group{}, []spec.Field{}
	for c := range columns {
		name := fmt.Sprintf("c%03d", c)
		node[name], fields = library.Encoded(library.Int(64), &library.RLEDictionary), append(fields, spec.Field{Name: name, Type: column.BigIntType})
	}
	var file bytes.Buffer
	w := library.NewWriter(&file, library.NewSchema("wide", node))
	for i := range rows {
		row := make(library.Row, columns)
		for c := range row {
			row[c] = library.Int64Value(int64(i*columns+c)).Level(0, 0, c)
		}
		must.Get(w.WriteRows([]library.Row{row}))
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	source := &recordingFile{Reader: bytes.NewReader(file.Bytes())}
	r := must.Get(Select(source, source.Size(), fields, selection.All))
	r.(*reader).LimitMemory(limit)
	estimate, read := estimateOf(r), 0
	peak, _ := peakOf(t, r, func(batch *column.Batch) {
		for c, v := range batch.Columns {
			for i, value := range v.Ints {
				if value != int64((read+i)*columns+c) {
					t.Fatalf("row %d has %d in column %d", read+i, value, c)
				}
			}
		}
		read += batch.Len
	})
	if read != rows || peak > limit*3/2 || peak > estimate*5/4 || estimate > 2*peak || source.read > maxReloads*file.Len() {
		t.Errorf("%d rows held %d bytes, estimated as %d, and read %d of %d", read, peak, estimate, source.read, file.Len())
	}
}

func TestPagesThatEndAtOtherRowsDoNotShortenBatches(t *testing.T) {
	const columns, rows = 100, 2000
	node, fields := library.Group{}, []spec.Field{}
	for c := range columns {
		name := fmt.Sprintf("c%03d", c)
		node[name], fields = library.String(), append(fields, spec.Field{Name: name, Type: column.StringType})
	}
	var file bytes.Buffer
	w, random := library.NewWriter(&file, library.NewSchema("wide", node), library.PageBufferSize(2000)), rand.New(rand.NewPCG(1, 1))
	for range rows {
		row := make(library.Row, columns)
		for c := range row {
			row[c] = library.ByteArrayValue(make([]byte, random.IntN(20))).Level(0, 0, c)
		}
		must.Get(w.WriteRows([]library.Row{row}))
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	if batches := must.Get(readFile(file.Bytes(), fields)); len(batches) > 3 {
		t.Errorf("%d rows came in %d batches", rows, len(batches))
	}
}

// hugePage returns a file whose one page, or dictionary, has these values. Empty ones are NULL.
func hugePage(t *testing.T, values []string, dictionary bool, options ...library.WriterOption) []byte {
	node := library.Encoded(library.String(), &library.Plain)
	if dictionary {
		node = library.Encoded(library.String(), &library.RLEDictionary)
	}
	var file bytes.Buffer
	w := library.NewWriter(&file, append(options, library.NewSchema("huge", library.Group{"c": library.Optional(node)}),
		library.PageBufferSize(1<<30), library.SkipPageBounds("c"), library.SkipPageStatistics("c"))...)
	for _, value := range values {
		row := library.Row{library.ByteArrayValue([]byte(value)).Level(0, 1, 0)}
		if value == "" {
			row[0] = library.NullValue()
		}
		must.Get(w.WriteRows([]library.Row{row}))
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestAHugePageIsNotHeld(t *testing.T) {
	var values []string
	for i := range 24 {
		values = append(values, strings.Repeat(string(rune('a'+i)), 1<<20+i))
	}
	values[3], values[5], values[9] = "", values[4], values[0]
	for i, codec := range []compress.Codec{&library.Zstd, &library.Uncompressed, &library.Gzip, &library.Zstd} {
		data := hugePage(t, values, i%2 == 1, library.Compression(codec), library.DataPageVersion(1+i/2))
		for _, from := range []int{0, 8} {
			r := must.Get(openFile(t, data).Select(columnC(column.StringType), selection.Selection{Rows: 24, From: int64(from), To: 24}))
			rest, estimate := values[from:], estimateOf(r)
			peak, _ := peakOf(t, r, func(batch *column.Batch) {
				for i := range batch.Len {
					if v := batch.Columns[0]; string(v.Bytes(i)) != rest[i] || v.IsNull(i) != (rest[i] == "") {
						t.Fatalf("%s: row %d has other bytes", codec, len(values)-len(rest)+i)
					}
				}
				rest = rest[batch.Len:]
			})
			if len(rest) > 0 || peak > 18<<20 || peak > estimate*3/2 {
				t.Errorf("%s: %d rows are missing; %d bytes were held, estimated as %d", codec, len(rest), peak, estimate)
			}
		}
		data[bytes.Index(data, []byte(magic))+2000] ^= 1
		if _, err := readFile(data, columnC(column.StringType)); err == nil || errors.Is(err, errPanic) {
			t.Errorf("%s: a damaged page gives %v", codec, err)
		}
	}
}

func TestAHugeDictionaryWithRepeatsIsNotReadOverAndOver(t *testing.T) {
	random, values := rand.New(rand.NewPCG(1, 1)), make([]string, 600)
	for i := range values {
		values[i] = strings.Repeat(fmt.Sprintf("%04d", min(i, random.IntN(300))), 16<<10)
	}
	source := &recordingFile{Reader: bytes.NewReader(hugePage(t, values, true))}
	rest := values
	for _, batch := range must.Get(ct.ReadAll(must.Get(Open(source, source.Size(), columnC(column.StringType))))) {
		for i := range batch.Len {
			if string(batch.Columns[0].Bytes(i)) != rest[i] {
				t.Fatalf("row %d has other bytes", len(values)-len(rest)+i)
			}
		}
		rest = rest[batch.Len:]
	}
	if len(rest) > 0 || source.Size() < streamedBytes || int64(source.read) > 4*source.Size() {
		t.Errorf("%d rows are missing, and %d bytes of %d were read", len(rest), source.read, source.Size())
	}
}
