package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	library "github.com/parquet-go/parquet-go"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format/selection"
	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/spec"
)

func writeWith(t testing.TB, start func(io.Writer) (*Writer, error), batches ...*column.Batch) []byte {
	t.Helper()
	var file bytes.Buffer
	w, err := start(&file)
	if err != nil {
		t.Fatal(err)
	}
	for _, batch := range batches {
		if err := w.Write(batch); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func writeFile(t testing.TB, fields []spec.Field, batches ...*column.Batch) []byte {
	t.Helper()
	return writeWith(t, func(w io.Writer) (*Writer, error) { return NewWriter(w, fields) }, batches...)
}

func writePortable(t testing.TB, fields []spec.Field, batch *column.Batch) []byte {
	t.Helper()
	survey := NewSurvey(fields)
	survey.Add(batch)
	return writeWith(t, func(w io.Writer) (*Writer, error) { return NewPortableWriter(w, OptionalTarget(fields, survey)) }, batch)
}

func readFile(data []byte, fields []spec.Field) ([]*column.Batch, error) {
	r, err := Open(bytes.NewReader(data), int64(len(data)), fields)
	if err != nil {
		return nil, err
	}
	return ct.ReadAll(r)
}

func readLines(t testing.TB, data []byte, fields []spec.Field) []string {
	t.Helper()
	batches, err := readFile(data, fields)
	if err != nil {
		t.Fatal(err)
	}
	return ct.Lines(batches...)
}

func openFile(t testing.TB, data []byte) *File {
	t.Helper()
	f, err := OpenFile(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func TestEveryTypeComesBack(t *testing.T) {
	fields := ct.EveryType()
	for _, rows := range []int{0, 1, 9, 4200} {
		batch := ct.Random(uint64(rows), fields, rows)
		data := writeFile(t, fields, batch.Slice(0, rows/3), batch.Slice(rows/3, rows))
		ct.SameLines(t, readLines(t, data, fields), ct.Lines(batch))
	}
}

func TestRowGroupsCanBeReadApart(t *testing.T) {
	fields := ct.Fields("n INT NOT NULL")
	v := column.New(fields[0].Type, 0)
	for i := range groupRows + 3 {
		v.AppendInt(int64(i))
	}
	f := openFile(t, writeFile(t, fields, &column.Batch{Len: v.Len, Columns: []*column.Vector{v}}))
	if got := []int64{f.groups[0].NumRows, f.groups[1].NumRows}; !slices.Equal(got, []int64{groupRows, 3}) {
		t.Fatalf("row groups have %v rows", got)
	}
	r, err := f.Select(fields, selection.Selection{Rows: -1, From: groupRows, To: groupRows + 9})
	if err != nil {
		t.Fatal(err)
	}
	batches, err := ct.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	ct.SameLines(t, ct.Lines(batches...), []string{"[524288]", "[524289]", "[524290]"})
}

func TestSchemaIsPaimons(t *testing.T) {
	fields := append(ct.Fields("a DECIMAL(19, 1) NOT NULL", "b TIMESTAMP(7)", "c VARIANT"),
		spec.Field{ID: 3, Name: "d", Type: ct.Map(ct.Type("STRING"), ct.Array(ct.Type("TINYINT")))})
	var got []string
	var walk func(*element)
	walk = func(e *element) {
		for _, c := range e.children {
			got = append(got, fmt.Sprintf("%s %s %s %d id=%v", c, c.Repetition.V, c.describe(), c.TypeLength.V, c.FieldID))
			walk(c)
		}
	}
	walk(openFile(t, writeFile(t, fields)).root)
	ct.SameLines(t, got, []string{
		`"a" REQUIRED FIXED_LEN_BYTE_ARRAY DECIMAL(19,1) 9 id={0 true}`,
		`"b" OPTIONAL INT96 0 id={1 true}`,
		`"c" OPTIONAL a group 0 id={2 true}`,
		`"c.value" REQUIRED BYTE_ARRAY 0 id={0 true}`,
		`"c.metadata" REQUIRED BYTE_ARRAY 0 id={1 true}`,
		`"d" OPTIONAL a group MAP 0 id={3 true}`,
		`"d.key_value" REPEATED a group, repeated 0 id={0 false}`,
		`"d.key_value.key" REQUIRED BYTE_ARRAY STRING 0 id={536867838 true}`,
		`"d.key_value.value" OPTIONAL a group LIST 0 id={536873984 true}`,
		`"d.key_value.value.list" REPEATED a group, repeated 0 id={0 false}`,
		`"d.key_value.value.list.element" OPTIONAL INT32 INT(8,true) 0 id={536873985 true}`,
	})
}

func TestAnotherReaderSeesValuesAndBounds(t *testing.T) {
	type row struct {
		N *int64 `parquet:"n"`
		S string `parquet:"s"`
	}
	fields := ct.Fields("n BIGINT", "s STRING NOT NULL")
	data := writeFile(t, fields, ct.Batch(t, fields, []string{"3", "é"}, []string{ct.Null, ""}, []string{"-9", "z"}))
	rows, err := library.Read[row](bytes.NewReader(data), int64(len(data)))
	if err != nil || len(rows) != 3 || *rows[0].N != 3 || rows[1].N != nil || rows[2].S != "z" {
		t.Fatalf("parquet-go reads %v, %v", rows, err)
	}
	f, err := library.OpenFile(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	columns := f.Metadata().RowGroups[0].Columns
	n, s := columns[0].MetaData.Statistics, columns[1].MetaData.Statistics
	if int64(le.Uint64(n.MinValue)) != -9 || le.Uint64(n.MaxValue) != 3 || n.NullCount != 1 || len(s.MinValue) != 0 || string(s.MaxValue) != "é" {
		t.Errorf("statistics are %+v and %+v", n, s)
	}
}

func TestPortableTimestampsAreExact(t *testing.T) {
	fields := ct.Fields("t TIMESTAMP(9)")
	for want, values := range map[string][]string{
		"unit=NANOS":  {"2024-01-31T10:00:00.123456789", ct.Null},
		"unit=MICROS": {"9999-12-31T23:59:59.999999", "0001-01-01"},
		"INT96":       {"9999-12-31", "2024-01-31T10:00:00.000000001"},
	} {
		batch := ct.Batch(t, fields, values[:1], values[1:])
		data := writePortable(t, fields, batch)
		if got := openFile(t, data).root.children[0].describe(); !strings.Contains(got, want) {
			t.Errorf("%v are stored as %s, want %s", values, got, want)
		}
		ct.SameLines(t, readLines(t, data, fields), ct.Lines(batch))
	}
}

func TestPortableFileHasOnlyWhatOtherToolsAccept(t *testing.T) {
	fields := ct.Fields("s STRING NOT NULL", "v VARIANT")
	batch := ct.Batch(t, fields[:1], []string{"a\xffb"}, []string{ct.Null})
	v := column.New(fields[1].Type, 2)
	v.Children[0].AppendString("\x09hi")
	v.Children[1].AppendString("\x01\x00\x00")
	v.AppendNested()
	v.AppendNull()
	batch.Columns = append(batch.Columns, v)
	got := readLines(t, writePortable(t, fields, batch), ct.Fields("s BYTES", "v STRING"))
	ct.SameLines(t, got, []string{`["Ye+/vWI=","\"hi\""]`, `[null,null]`})
}

type failingWriter struct{}

func (failingWriter) Write([]byte) (int, error) { return 0, errors.New("disk full") }

func TestWriterRefuses(t *testing.T) {
	one := func(v *column.Vector) *column.Batch { return &column.Batch{Len: 1, Columns: []*column.Vector{v}} }
	nullKey := column.New(ct.Map(column.IntType, column.IntType), 1)
	nullKey.Children[0].AppendNull()
	nullKey.Children[1].AppendInt(1)
	nullKey.AppendNested()
	for _, test := range []struct {
		typ   *spec.DataType
		batch *column.Batch
		want  string
	}{
		{ct.Type("INT NOT NULL"), one(column.Nulls(column.IntType, 1)), "holds a NULL"},
		{nullKey.Type, one(nullKey), "map key"},
		{column.IntType, one(ct.Vector(t, column.BigIntType, "4294967296")), "out of range"},
		{ct.Type("TIMESTAMP(6)"), one(ct.Vector(t, ct.Type("TIMESTAMP(6)"), "+300000-01-01")), "out of range"},
		{column.IntType, one(ct.Vector(t, column.StringType, "x")), "another type"},
		{column.IntType, &column.Batch{Len: 1}, "0 columns"},
		{column.IntType, one(ct.Vector(t, column.IntType, "1")), "disk full"},
	} {
		w, err := NewWriter(failingWriter{}, []spec.Field{{Name: "c", Type: test.typ}})
		if err != nil {
			t.Fatal(err)
		}
		_ = w.Write(test.batch) // Close must fail too, for a caller that looks only there
		wantError(t, w.Close(), test.want)
	}
	_, err := NewWriter(io.Discard, ct.Fields("g GEOMETRY(OGC:CRS84)"))
	wantError(t, err, "GEOMETRY")
	_, err = NewWriter(io.Discard, nil)
	wantError(t, err, "at least one column")
}
