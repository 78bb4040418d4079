package parquet

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/paimonfs/paimonfs/internal/data/column"
	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

// input is a file to stitch, and where its fields come from.
type input struct {
	data    []byte
	origins []Origin
}

func storedAs(fields []spec.Field) []Origin {
	origins := make([]Origin, len(fields))
	for i := range fields {
		origins[i].Stored = &fields[i]
	}
	return origins
}

func footerOf(data []byte) *Footer {
	return must.Get(ReadFooter(bytes.NewReader(data), int64(len(data))))
}

func joinSources(target *Target, sources []*Source, files [][]byte) ([]byte, error) {
	s, err := NewStitcher(target)
	if err != nil {
		return nil, err
	}
	out := s.Start()
	for i, src := range sources {
		spans, err := s.Add(src)
		if err != nil {
			return nil, err
		}
		for _, span := range spans {
			if span.Bytes == nil {
				span.Bytes = files[i][span.Offset : span.Offset+span.Length]
			}
			out = append(out, span.Bytes...)
		}
	}
	end, err := s.End()
	return append(out, end...), err
}

// stitched fails the test unless every input is copied.
func stitched(t testing.TB, fields []spec.Field, inputs ...input) []byte {
	t.Helper()
	var sources []*Source
	var files [][]byte
	for i, in := range inputs {
		sources, files = append(sources, footerOf(in.data).Source(fields, in.origins)), append(files, in.data)
		if sources[i] == nil {
			t.Fatalf("file %d cannot be copied", i)
		}
	}
	target := ChooseTarget(fields, sources, NewSurvey(fields))
	if i := slices.IndexFunc(sources, func(s *Source) bool { return !target.Takes(s) }); i >= 0 {
		t.Fatalf("the target does not take file %d", i)
	}
	return must.Get(joinSources(target, sources, files))
}

func writeUnder(t testing.TB, target *Target, batches ...*column.Batch) []byte {
	t.Helper()
	return writeWith(t, func(w io.Writer) (*Writer, error) { return NewPortableWriter(w, target) }, batches...)
}

// writeInForms writes a file with one form for each column.
func writeInForms(t testing.TB, fields []spec.Field, batch *column.Batch, forms ...form) []byte {
	target := ChooseTarget(fields, nil, NewSurvey(fields))
	for i, f := range forms {
		target.forms[i] = []form{f}
	}
	return writeUnder(t, target, batch)
}

func footerBytes(data []byte) []byte {
	return data[len(data)-8-int(le.Uint32(data[len(data)-8:])) : len(data)-8]
}

func decodedFooter(data []byte) (meta footer) {
	must.Get(decodeThrift(footerBytes(data), &meta))
	return meta
}

func withFooter(data []byte, edit func(*footer)) []byte {
	meta := decodedFooter(data)
	edit(&meta)
	return slices.Concat(data[:len(data)-8-len(footerBytes(data))], must.Get(meta.encode()))
}

func firstChunk(f *footer) *chunkMeta { return &f.RowGroups[0].Columns[0].MetaData.V }

type keyedRow struct {
	Sequence int64  `parquet:"_SEQUENCE_NUMBER"`
	ID       int64  `parquet:"id"`
	City     string `parquet:"city,dict"`
}

// indexedFile has dictionaries, page indexes, a bloom filter, key-value metadata and row groups of 40 rows.
func indexedFile(from, to int64, options ...library.WriterOption) []byte {
	var rows []keyedRow
	for id := from; id < to; id++ {
		rows = append(rows, keyedRow{id * 7, id, fmt.Sprint("city ", id/10)})
	}
	var file bytes.Buffer
	must.OK(library.Write(&file, rows, append(options, library.MaxRowsPerRowGroup(40), library.KeyValueMetadata("ARROW:schema", "stale"),
		library.BloomFilters(library.SplitBlockFilter(10, "id")), library.CreatedBy("parquet-mr", "1.13.1", "0"))...))
	return file.Bytes()
}

func TestStitchedChunksAreFoundByAnotherReader(t *testing.T) {
	old, fields := ct.Fields("id BIGINT NOT NULL", "city STRING NOT NULL"), ct.Fields("key BIGINT NOT NULL", "town STRING NOT NULL")
	data := stitched(t, fields,
		input{indexedFile(0, 100, library.Compression(&library.Snappy), library.DataPageVersion(1)), storedAs(old)},
		input{indexedFile(100, 100), storedAs(old)},
		input{indexedFile(100, 150, library.Compression(&library.Snappy)), storedAs(old)})

	type row struct {
		Key  int64  `parquet:"key"`
		Town string `parquet:"town"`
	}
	rows := must.Get(library.Read[row](bytes.NewReader(data), int64(len(data))))
	for i := range 150 {
		if want := (row{int64(i), fmt.Sprint("city ", i/10)}); len(rows) != 150 || rows[i] != want {
			t.Fatalf("row %d is not %v: %v", i, want, rows)
		}
	}

	meta := must.Get(library.OpenFile(bytes.NewReader(data), int64(len(data)))).Metadata()
	if len(meta.KeyValueMetadata) > 0 || meta.CreatedBy != createdBy || len(meta.ColumnOrders) != 2 || meta.NumRows != 150 || len(meta.RowGroups) != 5 {
		t.Errorf("the footer is %+v", meta)
	}
	next := int64(len(magic))
	for _, g := range meta.RowGroups {
		for i, c := range g.Columns {
			if c.FileOffset != 0 || c.ColumnIndexOffset != 0 || c.OffsetIndexOffset != 0 || c.MetaData.BloomFilterOffset != 0 {
				t.Errorf("a chunk points into its old file: %+v", c)
			}
			if start := []int64{c.MetaData.DataPageOffset, c.MetaData.DictionaryPageOffset}[i]; start != next {
				t.Errorf("a chunk starts at %d, after one that ends at %d", start, next)
			}
			next += c.MetaData.TotalCompressedSize
		}
	}
	if want := int64(len(data) - 8 - len(footerBytes(data))); next != want || bytes.Contains(data, []byte("_SEQUENCE_NUMBER")) {
		t.Errorf("the chunks end at %d and the footer starts at %d, or it has the system column", next, want)
	}
}

func TestOwnChunksFollowTheCodecOfTheCopied(t *testing.T) {
	fields := ct.Fields("id BIGINT NOT NULL", "added STRING")
	origins := []Origin{{Stored: &fields[0]}, {}}
	type row struct {
		ID    int64  `parquet:"id"`
		Added string `parquet:"added,optional"`
	}
	var files []input
	for _, codec := range []compress.Codec{&library.Uncompressed, &library.Snappy, &library.Gzip, &library.Zstd} {
		file := indexedFile(1, 3, library.Compression(codec))
		src := footerOf(file).Source(fields, origins)
		target := ChooseTarget(fields, []*Source{src}, NewSurvey(fields))
		piece := writeUnder(t, target, ct.Batch(t, fields, []string{"3", "x"}))
		data := must.Get(joinSources(target, []*Source{src, footerOf(piece).Whole()}, [][]byte{file, piece}))
		if got := must.Get(library.Read[row](bytes.NewReader(data), int64(len(data)))); !slices.Equal(got, []row{{1, ""}, {2, ""}, {3, "x"}}) {
			t.Errorf("with %s, parquet-go reads %v", codec, got)
		}
		files = append(files, input{file, origins})
	}
	ct.SameLines(t, readLines(t, stitched(t, fields, files...), fields), slices.Repeat([]string{"[1,null]", "[2,null]"}, len(files)))
}

// copyableTypes leaves out those that Java stores as INT96 or as a VARIANT.
func copyableTypes() []spec.Field {
	return slices.DeleteFunc(ct.EveryType(), func(f spec.Field) bool { return needsSurvey(f.Type) || f.Type.Kind == spec.Variant })
}

func TestCopiedAndRenderedRowsShareASchema(t *testing.T) {
	fields := copyableTypes()
	copied, rendered := ct.Random(1, fields, 300), ct.Random(2, fields, 200)
	file := writeFile(t, fields, copied)
	src := footerOf(file).Source(fields, storedAs(fields))
	target := ChooseTarget(fields, []*Source{src}, NewSurvey(fields))
	piece := writeUnder(t, target, rendered)
	data := must.Get(joinSources(target, []*Source{src, footerOf(piece).Whole(), src}, [][]byte{file, piece, file}))
	ct.SameLines(t, readLines(t, data, fields), ct.Lines(copied, rendered, copied))

	// Only the repetition differs from a file that is rendered whole.
	got, want := decodedFooter(data).Schema, decodedFooter(writePortable(t, fields, rendered)).Schema
	for i := range want {
		if got[i].Repetition = want[i].Repetition; !bytes.Equal(must.Get(thrift.Marshal(compact, &got[i])), must.Get(thrift.Marshal(compact, &want[i]))) {
			t.Errorf("the schema has %+v, want %+v", got[i], want[i])
		}
	}

	s := must.Get(NewStitcher(OptionalTarget(fields, NewSurvey(fields))))
	_, err := s.Add(src)
	wantError(t, err, "does not have the schema")
}

func TestAddedAndConstantColumnsGetChunks(t *testing.T) {
	stored := ct.Fields("n INT")
	fields, origins := slices.Clone(stored), storedAs(stored)
	want := ct.Random(3, stored, 70)
	file := writeFile(t, stored, want)
	for _, f := range ct.EveryType() {
		if !f.Type.NotNull {
			fields, origins = append(fields, spec.Field{Name: "no_" + f.Name, Type: f.Type}), append(origins, Origin{})
			if f.Type.Kind == spec.Variant {
				f.Type = column.StringType
			}
			want.Columns = append(want.Columns, column.Nulls(f.Type, want.Len))
		}
		if sameValues(f.Type, f.Type) && !needsSurvey(f.Type) && f.Name != "variant" {
			values := ct.Random(4, []spec.Field{f}, 8).Columns[0]
			for i := range values.Len {
				fields, origins = append(fields, spec.Field{Name: fmt.Sprint(f.Name, "_", i), Type: f.Type}), append(origins, Origin{Constant: values.Slice(i, i+1)})
				want.Columns = append(want.Columns, values.Repeat(i, want.Len))
			}
		}
	}
	data := stitched(t, fields, input{file, origins})
	for i, v := range want.Columns {
		fields[i].Type = v.Type
	}
	ct.SameLines(t, readLines(t, data, fields), ct.Lines(want))
}

func TestAConstantChunkIsSmall(t *testing.T) {
	const rows = 2*constantPageRows + 5
	stored, fields := ct.Fields("n INT"), ct.Fields("day STRING NOT NULL", "added INT")
	file := withFooter(writeFile(t, stored, ct.Random(1, stored, 1)), func(f *footer) {
		f.NumRows, f.RowGroups[0].NumRows, firstChunk(f).NumValues = rows, rows, rows
	})
	data := stitched(t, fields, input{file, []Origin{{Constant: ct.Vector(t, column.StringType, "monday")}, {}}})
	var count int
	for _, batch := range must.Get(readFile(data, fields)) {
		if count += batch.Len; string(batch.Columns[0].Bytes(batch.Len-1)) != "monday" || !batch.Columns[1].IsNull(batch.Len-1) {
			t.Fatalf("row %d is wrong", count)
		}
	}
	chunks := decodedFooter(data).RowGroups[0].Columns
	day, added := chunks[0].MetaData.V.Statistics, chunks[1].MetaData.V.Statistics
	if count != rows || len(data) > 1000 || day.Min.V != "monday" || day.Max.V != "monday" || day.NullCount != thrift.New[int64](0) || added.NullCount.V != rows {
		t.Errorf("%d rows in %d bytes, with statistics %+v and %+v", count, len(data), day, added)
	}
}

func TestWhatCannotBeCopied(t *testing.T) {
	member := func(id int, name, typ string) spec.Field { return spec.Field{ID: id, Name: name, Type: ct.Type(typ)} }
	unannotated := func(f *footer) { f.Schema[1].LogicalType.Value, f.Schema[1].ConvertedType.Valid = nil, false }
	typ := ct.Type
	for _, test := range []struct {
		name                    string
		written, stored, wanted *spec.DataType // the last two default to the one before
		edit                    func(*footer)
		copied                  bool
	}{
		{name: "required under a type that allows NULL", written: typ("INT NOT NULL"), wanted: typ("INT")},
		{name: "optional under NOT NULL", written: typ("INT"), wanted: typ("INT NOT NULL"), copied: true},
		{name: "required element", written: ct.Array(typ("INT NOT NULL")), wanted: ct.Array(typ("INT"))},
		{name: "INT32 under BIGINT", written: typ("INT"), wanted: typ("BIGINT")},
		{name: "INT32 stored as BIGINT", written: typ("INT"), stored: typ("BIGINT")},
		{name: "wider in INT32", written: typ("TINYINT"), wanted: typ("INT"), copied: true},
		{name: "narrower in INT32", written: typ("INT"), wanted: typ("SMALLINT")},
		{name: "wider in the file than stored", written: typ("SMALLINT"), stored: typ("TINYINT")},
		{name: "unsigned", written: typ("INT"), edit: func(f *footer) { f.Schema[1].LogicalType.Value = &format.IntType{BitWidth: 32} }},
		{name: "FLOAT under DOUBLE", written: typ("FLOAT"), wanted: typ("DOUBLE")},
		{name: "INT under DATE", written: typ("INT"), wanted: typ("DATE")},
		{name: "another scale", written: typ("DECIMAL(5, 2)"), wanted: typ("DECIMAL(6, 3)")},
		{name: "another scale in the file", written: typ("DECIMAL(5, 2)"), stored: typ("DECIMAL(5, 3)")},
		{name: "more digits", written: typ("DECIMAL(5, 2)"), wanted: typ("DECIMAL(9, 2)"), copied: true},
		{name: "more digits than INT32 has", written: typ("DECIMAL(5, 2)"), wanted: typ("DECIMAL(10, 2)")},
		{name: "more digits than the bytes have", written: typ("DECIMAL(20, 2)"), wanted: typ("DECIMAL(30, 2)")},
		{name: "INT96", written: typ("TIMESTAMP(9)")},
		{name: "millis under micros", written: typ("TIMESTAMP(3)"), wanted: typ("TIMESTAMP(6)")},
		{name: "micros stored as TIMESTAMP(3)", written: typ("TIMESTAMP(6)"), stored: typ("TIMESTAMP(3)")},
		{name: "to a zone", written: typ("TIMESTAMP(3)"), wanted: typ("TIMESTAMP(3) WITH LOCAL TIME ZONE")},
		{name: "unannotated timestamp", written: typ("TIMESTAMP(6)"), edit: unannotated, copied: true},
		{name: "unannotated millis under micros", written: typ("TIMESTAMP(3)"), wanted: typ("TIMESTAMP(6)"), edit: unannotated},
		{name: "unannotated under nanos", written: typ("TIMESTAMP(3)"), stored: typ("TIMESTAMP(9)"), edit: unannotated},
		{name: "bytes as text", written: typ("BYTES"), wanted: typ("STRING")},
		{name: "CHAR as STRING", written: typ("CHAR(3)"), wanted: typ("STRING"), copied: true},
		{name: "padded", written: typ("CHAR(3)"), wanted: typ("CHAR(5)")},
		{name: "cut", written: typ("STRING"), wanted: typ("VARCHAR(5)")},
		{name: "a BLOB as its path", written: typ("BYTES"), stored: typ("BLOB"), wanted: typ("STRING")},
		{name: "not UTF-8", written: typ("STRING"), edit: func(f *footer) { firstChunk(f).Statistics.Max = thrift.New("\xff") }},
		{name: "VARIANT", written: typ("VARIANT")},
		{name: "list child named item", written: ct.Array(typ("INT")), copied: true, edit: func(f *footer) {
			f.Schema[3].Name, firstChunk(f).Path[2] = "item", "item"
		}},
		{name: "optional map key", written: ct.Map(typ("INT"), typ("INT")), edit: func(f *footer) { f.Schema[3].Repetition.V = format.Optional }},
		{name: "member added", written: ct.Row(member(1, "a", "INT")), wanted: ct.Row(member(1, "a", "INT"), member(2, "b", "INT"))},
		{name: "member replaced", written: ct.Row(member(1, "a", "INT")), wanted: ct.Row(member(2, "a", "INT"))},
		{name: "LZ4", written: typ("INT"), edit: func(f *footer) { firstChunk(f).Codec = format.Lz4 }},
		{name: "Brotli", written: typ("INT"), edit: func(f *footer) { firstChunk(f).Codec = format.Brotli }},
		{name: "split streams", written: typ("INT"), edit: func(f *footer) { firstChunk(f).Encodings[0] = format.ByteStreamSplit }},
		{name: "chunk past the end", written: typ("INT"), edit: func(f *footer) { firstChunk(f).CompressedBytes += 1 << 20 }},
		{name: "dictionary after the data", written: typ("INT"), edit: func(f *footer) { firstChunk(f).DictionaryOffset = 9 }},
		{name: "NOT NULL and missing", written: typ("INT NOT NULL"), edit: func(f *footer) { f.Schema[1].Name, firstChunk(f).Path[0] = "x", "x" }},
	} {
		t.Run(test.name, func(t *testing.T) {
			written := []spec.Field{{Name: "c", Type: test.written}}
			stored := []spec.Field{{Name: "c", Type: cmp.Or(test.stored, test.written)}}
			wanted := []spec.Field{{Name: "c", Type: cmp.Or(test.wanted, stored[0].Type)}}
			batch := ct.Random(5, written, 30)
			file := writeFile(t, written, batch)
			if test.edit != nil {
				file = withFooter(file, test.edit)
			}
			if test.copied {
				data := stitched(t, wanted, input{file, storedAs(stored)})
				ct.SameLines(t, readLines(t, data, wanted), ct.Lines(batch))
				if e := footerOf(data).file.root.children[0]; column.LayoutOf(wanted[0].Type) == column.Instant && e.timeUnit() == 0 {
					t.Errorf("the column is %s", e.describe())
				}
			} else if footerOf(file).Source(wanted, storedAs(stored)) != nil {
				t.Error("it is copied")
			}
		})
	}
}

func TestMembersAreRenamedMovedAndDropped(t *testing.T) {
	a, b, c := spec.Field{ID: 1, Name: "a", Type: column.IntType}, spec.Field{ID: 2, Name: "b", Type: column.IntType}, spec.Field{ID: 3, Name: "c", Type: column.IntType}
	stored := []spec.Field{{Name: "r", Type: ct.Array(ct.Row(a, b, c))}}
	file := writeFile(t, stored, ct.Random(6, stored, 50))
	want := readLines(t, file, []spec.Field{{Name: "r", Type: ct.Array(ct.Row(c, a))}})
	a.Name, c.Name = "c", "a"
	fields := []spec.Field{{Name: "r", Type: ct.Array(ct.Row(c, a))}}
	got := readLines(t, stitched(t, fields, input{file, storedAs(stored)}), fields)
	for i := range want {
		want[i] = strings.NewReplacer(`"a"`, `"c"`, `"c"`, `"a"`).Replace(want[i])
	}
	ct.SameLines(t, got, want)
}

func TestTheTargetTakesTheMostBytes(t *testing.T) {
	fields := ct.Fields("id INT NOT NULL", "price DECIMAL(9, 2)")
	many, few := ct.Random(1, fields, 500), ct.Random(2, fields, 20)
	java, python := []form{{required: true}, {}}, []form{{}, {physical: format.FixedLenByteArray, width: 4}}
	keys := map[string]bool{must.Get(OptionalTarget(fields, NewSurvey(fields)).Key()): true}
	for _, forms := range [][2][]form{{java, python}, {python, java}} {
		file := writeInForms(t, fields, many, forms[0]...)
		large, small := footerOf(file).Source(fields, storedAs(fields)), footerOf(writeInForms(t, fields, few, forms[1]...)).Source(fields, storedAs(fields))
		for _, sources := range [][]*Source{{large, small, small}, {small, small, large}} {
			target := ChooseTarget(fields, sources, NewSurvey(fields))
			if keys[must.Get(target.Key())] = true; !target.Takes(large) || target.Takes(small) {
				t.Fatalf("the target has the forms %v", target.forms)
			}
			piece := writeUnder(t, target, few)
			data := must.Get(joinSources(target, []*Source{large, footerOf(piece).Whole()}, [][]byte{file, piece}))
			ct.SameLines(t, readLines(t, data, fields), ct.Lines(many, few))
		}
	}
	if len(keys) != 3 {
		t.Errorf("three schemas have %d keys", len(keys))
	}
}

func TestFixedDecimalsAreNeverCut(t *testing.T) {
	fields := ct.Fields("d DECIMAL(4, 0)")
	target := ChooseTarget(fields, nil, NewSurvey(fields))
	target.forms[0] = []form{{physical: format.FixedLenByteArray, width: 2}}
	for _, n := range []string{"32768", "-32769"} {
		w := must.Get(NewPortableWriter(io.Discard, target))
		wantError(t, w.Write(ct.Batch(t, ct.Fields("d BIGINT"), []string{n})), "out of range")
	}
}

func TestNanosecondsAreCopiedOnlyIfAllRowsFit(t *testing.T) {
	fields := ct.Fields("t TIMESTAMP(9)")
	src := footerOf(writePortable(t, fields, ct.Batch(t, fields, []string{"2024-01-31T10:00:00.123456789"}))).Source(fields, storedAs(fields))
	survey, other := NewSurvey(fields), NewSurvey(fields)
	target := ChooseTarget(fields, []*Source{src}, survey)
	if !target.Takes(src) {
		t.Error("nanoseconds are not copied")
	}
	other.Add(ct.Batch(t, fields, []string{"9999-12-31"}))
	if must.OK(survey.Merge(other.Findings())); target.Takes(src) {
		t.Error("nanoseconds are copied beside the year 9999")
	}
}

func TestStatisticsAreKeptOnlyWhereTrusted(t *testing.T) {
	by := func(writer string) func(*footer) { return func(f *footer) { f.CreatedBy = writer } }
	bound := func(value string) func(*footer) {
		return func(f *footer) {
			firstChunk(f).Statistics.Min, firstChunk(f).Statistics.Max = thrift.New(value), thrift.New(value)
		}
	}
	for i, test := range []struct {
		typ           string
		edit          func(*footer)
		nulls, bounds bool
	}{
		{"INT", by("parquet-mr version 1.13.1 (build db4183)"), true, true},
		{"INT", by("parquet-cpp-arrow version 19.0.1"), true, true},
		{"INT", by("parquet-mr version 1.8.1 (build 4aba4d)"), false, false},
		{"INT", by("unknown version 9.9.9"), false, false},
		{"INT", func(f *footer) { f.ColumnOrders = nil }, true, false},
		{"INT", func(f *footer) { firstChunk(f).Statistics = nil }, false, false},
		{"INT", func(f *footer) { firstChunk(f).Statistics.NullCount.Valid = false }, false, true},
		{"INT", bound("12345"), true, false},
		{"DOUBLE", bound("12345678"), true, false},
		{"STRING", bound(strings.Repeat("x", maxBoundBytes+1)), true, false},
	} {
		fields := ct.Fields("c " + test.typ)
		file := withFooter(writeFile(t, fields, ct.Batch(t, fields, []string{"1"}, []string{ct.Null}, []string{"2"})), test.edit)
		meta := decodedFooter(stitched(t, fields, input{file, storedAs(fields)}))
		got := *cmp.Or(firstChunk(&meta).Statistics, &statistics{})
		if got.NullCount.Valid != test.nulls || test.nulls && got.NullCount.V != 1 || got.Min.Valid != test.bounds || got.Max.Valid != test.bounds ||
			test.bounds && (got.Min.V != "\x01\x00\x00\x00" || got.Max.V != "\x02\x00\x00\x00") {
			t.Errorf("case %d has the statistics %+v", i, got)
		}
	}
}

func TestMoreRowGroupsThanAnOrdinalCounts(t *testing.T) {
	fields := ct.Fields("n INT")
	file := writeFile(t, fields, ct.Batch(t, fields, []string{"7"}))
	src := footerOf(file).Source(fields, storedAs(fields))
	const groups = 1<<15 + 2
	sources := slices.Repeat([]*Source{src}, groups)
	data := must.Get(joinSources(ChooseTarget(fields, sources, NewSurvey(fields)), sources, slices.Repeat([][]byte{file}, groups)))
	ct.SameLines(t, readLines(t, data, fields), slices.Repeat([]string{"[7]"}, groups))
}

func TestBytesDoNotDependOnBatches(t *testing.T) {
	fields := ct.Fields("s STRING")
	v := column.New(column.StringType, 0)
	for i := range 700 {
		v.AppendString(strings.Repeat(strconv.Itoa(i), 10_000))
	}
	all := &column.Batch{Len: v.Len, Columns: []*column.Vector{v}}
	if !bytes.Equal(writeFile(t, fields, all), writeFile(t, fields, all.Slice(0, 1), all.Slice(1, 450), all.Slice(450, 700))) {
		t.Error("the same rows give other bytes")
	}
}

// FuzzStitch changes a footer. Whatever is then copied must read as the file itself does.
func FuzzStitch(f *testing.F) {
	fields := append(ct.Fields("id BIGINT NOT NULL", "city STRING NOT NULL", "d DECIMAL(20, 2)", "t TIMESTAMP(6)"),
		spec.Field{ID: 9, Name: "m", Type: ct.Map(column.IntType, ct.Array(ct.Row(spec.Field{ID: 10, Name: "a", Type: column.IntType})))})
	files := [][]byte{writeFile(f, fields, ct.Random(1, fields, 20)), indexedFile(0, 50)}
	f.Add(false, footerBytes(files[0]))
	f.Add(true, footerBytes(files[1]))
	f.Fuzz(func(t *testing.T, foreign bool, meta []byte) {
		file := files[0]
		if foreign {
			file = files[1]
		}
		file = slices.Concat(file[:len(file)-8-len(footerBytes(file))], meta, le.AppendUint32(nil, uint32(len(meta))), []byte(magic))
		parsed, err := ReadFooter(bytes.NewReader(file), int64(len(file)))
		if errors.Is(err, errPanic) {
			t.Fatal(err)
		} else if err != nil {
			return
		}
		src := parsed.Source(fields, storedAs(fields))
		if src == nil {
			return
		}
		data, err := joinSources(ChooseTarget(fields, []*Source{src}, NewSurvey(fields)), []*Source{src}, [][]byte{file})
		want, wantErr := readFile(file, fields)
		if wantErr != nil {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		ct.SameLines(t, readLines(t, data, fields), ct.Lines(want...))
	})
}
