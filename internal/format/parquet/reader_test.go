package parquet

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"

	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format/selection"
	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/spec"
)

// foreignRow has parquet-go write every encoding.
type foreignRow struct {
	Plain       *int64   `parquet:"plain,plain"`
	Delta32     int32    `parquet:"delta32,delta"`
	Delta64     int64    `parquet:"delta64,delta"`
	Split       float64  `parquet:"split,split"`
	Flag        *bool    `parquet:"flag"`
	Dictionary  *string  `parquet:"dictionary,dict"`
	Lengths     string   `parquet:"lengths"`
	Prefixes    string   `parquet:"prefixes,delta"`
	ThreeLevels []int32  `parquet:"three,list"`
	Bare        []string `parquet:"bare"`
}

var foreignFields = append(
	ct.Fields("plain BIGINT", "delta32 INT", "delta64 BIGINT", "split DOUBLE", "flag BOOLEAN", "dictionary STRING", "lengths STRING", "prefixes STRING"),
	spec.Field{Name: "three", Type: ct.Array(column.IntType)}, spec.Field{Name: "bare", Type: ct.Array(column.StringType)})

func sometimes[T any](r *rand.Rand, value T) *T {
	if r.IntN(4) == 0 {
		return nil
	}
	return &value
}

func foreignFile(t testing.TB, n int, options ...library.WriterOption) (data []byte, lines []string) {
	r := rand.New(rand.NewPCG(1, 2))
	var file bytes.Buffer
	w := library.NewGenericWriter[foreignRow](&file, append(options, library.PageBufferSize(700), library.MaxRowsPerRowGroup(900))...)
	for i := range n {
		row := foreignRow{
			Plain: sometimes(r, r.Int64()), Delta32: int32(r.Uint32()) >> (i / 40 % 32), Delta64: int64(r.Uint64()) >> (i / 20 % 64),
			Split: float64(i) + 0.5, Flag: sometimes(r, r.IntN(2) == 0), Dictionary: sometimes(r, strings.Repeat("d", r.IntN(40))),
			Lengths: fmt.Sprint(r.Uint32()), Prefixes: fmt.Sprintf("key-%05d", i), ThreeLevels: []int32{}, Bare: []string{},
		}
		for range r.IntN(5) {
			row.ThreeLevels, row.Bare = append(row.ThreeLevels, r.Int32()), append(row.Bare, fmt.Sprint(i))
		}
		if _, err := w.Write([]foreignRow{row}); err != nil {
			t.Fatal(err)
		}
		line, _ := json.Marshal([]any{row.Plain, row.Delta32, row.Delta64, row.Split, row.Flag, row.Dictionary,
			row.Lengths, row.Prefixes, row.ThreeLevels, row.Bare})
		lines = append(lines, string(line))
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes(), lines
}

var foreignCodecs = []compress.Codec{&library.Uncompressed, &library.Snappy, &library.Gzip, &library.Brotli, &library.Zstd, &library.Lz4Raw}

func TestReadsAnotherWritersEncodingsAndCodecs(t *testing.T) {
	for i, codec := range foreignCodecs {
		for version := 1; version <= 2; version++ {
			t.Run(fmt.Sprint(codec, "/v", version), func(t *testing.T) {
				data, want := foreignFile(t, []int{2000, 100}[min(i, 1)], library.Compression(codec), library.DataPageVersion(version))
				ct.SameLines(t, readLines(t, data, foreignFields), want)
			})
		}
	}
}

func TestFieldsAreMatchedByName(t *testing.T) {
	stored := append(ct.Fields("a INT", "b STRING"), spec.Field{ID: 2, Name: "r", Type: ct.Row(ct.Fields("x INT", "y INT")...)})
	batch := ct.Batch(t, stored[:2], []string{"1", "one"}, []string{"2", ct.Null})
	row := column.New(stored[2].Type, 2)
	row.Children[0].AppendInt(7)
	row.Children[1].AppendInt(8)
	row.AppendNested()
	row.AppendNull()
	batch.Columns = append(batch.Columns, row)
	data := writeFile(t, stored, batch)
	rowOf := func(members ...string) []spec.Field {
		return []spec.Field{{Name: "r", Type: ct.Row(ct.Fields(members...)...)}}
	}

	ct.SameLines(t, readLines(t, data, ct.Fields("b STRING", "new DATE", "a BIGINT", "a INT")), []string{`["one",null,1,1]`, `[null,null,2,2]`})
	ct.SameLines(t, readLines(t, data, rowOf("new INT", "y INT")), []string{`[{"new":null,"y":8}]`, `[null]`})
	ct.SameLines(t, readLines(t, data, rowOf("new INT")), []string{`[{"new":null}]`, `[null]`})
	ct.SameLines(t, readLines(t, data, nil), []string{`[]`, `[]`})

	for want, fields := range map[string][]spec.Field{
		`lacks column "new"`:                   ct.Fields("new INT NOT NULL"),
		`lacks column "z"`:                     rowOf("z INT NOT NULL"),
		`"b" is BYTE_ARRAY STRING, which`:      ct.Fields("b INT"),
		`"r" is a group, which cannot be read`: ct.Fields("r STRING"),
		`cannot be read as ARRAY<INT>`:         {{Name: "a", Type: ct.Array(column.IntType)}},
		`cannot be read as VARIANT`:            ct.Fields("r VARIANT"),
		`GEOMETRY`:                             ct.Fields("b GEOMETRY(OGC:CRS84)"),
	} {
		_, err := readFile(data, fields)
		wantError(t, err, want)
	}
}

func wantUnsupported(t *testing.T, err error, text string) {
	t.Helper()
	wantError(t, err, text)
	if refused := (*refusal.Error)(nil); !errors.As(err, &refused) || refused.Errno != syscall.ENOTSUP {
		t.Errorf("%v is not ENOTSUP", err)
	}
}

func TestVariantsThatCannotBeShownAreRefused(t *testing.T) {
	shredded := []spec.Field{{Name: "v", Type: ct.Row(ct.Fields("metadata BYTES", "value BYTES", "typed_value TIME(3)")...)}}
	_, err := readFile(writeFile(t, shredded), ct.Fields("v VARIANT"))
	wantUnsupported(t, err, `shredded VARIANT whose column "v.typed_value" is INT32 TIME`)

	garbage := []spec.Field{{Name: "v", Type: ct.Row(ct.Fields("metadata BYTES", "value BYTES")...)}}
	_, err = readFile(writeFile(t, garbage, ct.Random(1, garbage, 10)), ct.Fields("v VARIANT"))
	wantError(t, err, "VARIANT")
}

// recordingFile counts what is read, and what is asked for ahead.
type recordingFile struct {
	*bytes.Reader
	read, prefetched int
}

func (f *recordingFile) ReadAt(p []byte, offset int64) (int, error) {
	f.read += len(p)
	return f.Reader.ReadAt(p, offset)
}

func (f *recordingFile) Prefetch(_, length int64) { f.prefetched += int(length) }

func TestReadsOnlyTheChunksItNeeds(t *testing.T) {
	fields := ct.Fields("a BYTES", "flag BOOLEAN", "b BYTES")
	data := writeFile(t, fields, ct.Random(1, fields, 20_000))
	source := &recordingFile{Reader: bytes.NewReader(data)}
	f, err := OpenFile(source, int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	source.read = 0
	r, err := f.Select(fields[1:2], selection.All)
	if err == nil {
		_, err = ct.ReadAll(r)
	}
	if want := int(f.groups[0].Columns[1].MetaData.V.CompressedBytes); err != nil || source.read != want || source.prefetched != want {
		t.Errorf("read %d bytes and prefetched %d, want %d of each; error %v", source.read, source.prefetched, want, err)
	}
}

func TestLargeValuesComeInSmallBatches(t *testing.T) {
	type row struct {
		Text string   `parquet:"text,dict"`
		List []string `parquet:"list,dict"`
	}
	value := strings.Repeat("x", 64<<10)
	rows := make([]row, 300)
	for i := range rows {
		rows[i] = row{value, []string{value, value}}
	}
	var file bytes.Buffer
	if err := library.Write(&file, rows); err != nil {
		t.Fatal(err)
	}
	for _, field := range []spec.Field{{Name: "text", Type: column.StringType}, {Name: "list", Type: ct.Array(column.StringType)}} {
		batches, err := readFile(file.Bytes(), []spec.Field{field})
		if err != nil {
			t.Fatal(err)
		}
		total := 0
		for _, batch := range batches {
			if total += batch.Len; batch.Len*len(value) > batchBytes {
				t.Fatalf("a batch of %s has %d rows", field.Name, batch.Len)
			}
		}
		if total != len(rows) {
			t.Errorf("%s has %d rows", field.Name, total)
		}
	}
}

func TestReadingAllocatesByBatchNotByValue(t *testing.T) {
	fields := ct.EveryType()
	data := writeFile(t, fields, ct.Random(1, fields, 4000))
	if allocations := testing.AllocsPerRun(1, func() { _, _ = readFile(data, fields) }); allocations > 100*float64(len(fields)) {
		t.Errorf("%v allocations for 4,000 rows of %d columns", allocations, len(fields))
	}
}
