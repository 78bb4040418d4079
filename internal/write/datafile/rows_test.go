package datafile_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format/parquet"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/spec"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func readLines(data []byte, fields ...spec.Field) []string {
	return ct.Lines(must.Get(ct.ReadAll(must.Get(parquet.Open(bytes.NewReader(data), int64(len(data)), fields))))...)
}

func keyedSchema() *spec.Schema {
	return &spec.Schema{
		Fields:      ct.Fields("part STRING NOT NULL", "id INT NOT NULL", "n BIGINT"),
		PrimaryKeys: []string{"part", "id"}, PartitionKeys: []string{"part"},
	}
}

func TestStatisticsSpanAllBatches(t *testing.T) {
	fields := ct.Fields("n INT", "text STRING", "none BIGINT")
	var file bytes.Buffer
	w := must.Get(datafile.NewWriter(&file, &spec.Schema{}, fields))
	all := ct.Batch(t, fields, []string{ct.Null, "a", ct.Null}, []string{"7", "b", ct.Null}, []string{"-1", "c", ct.Null}, []string{ct.Null, "d", ct.Null})
	must.Succeed(t, w.Write(all.Slice(0, 0)))
	for i := range all.Len {
		must.Succeed(t, w.Write(all.Slice(i, i+1)))
	}
	bounds := []*column.Vector{ct.Vector(t, fields[0].Type, "-1", "7"), ct.Vector(t, fields[1].Type, "a", "d"), column.Nulls(fields[2].Type, 2)}
	want := manifest.FileMeta{
		RowCount:   4,
		ValueStats: manifest.Stats{Min: column.EncodeRow(bounds, 0), Max: column.EncodeRow(bounds, 1), NullCounts: []int64{2, 0, 4}},
	}
	if got := must.Get(w.Close()); !reflect.DeepEqual(got, want) {
		t.Errorf("the file is described as %+v, want %+v", got, want)
	}
	ct.SameLines(t, readLines(file.Bytes(), fields...), ct.Lines(all))
}

func TestKeyedFile(t *testing.T) {
	schema := keyedSchema()
	var file bytes.Buffer
	w := must.Get(datafile.NewKeyedWriter(&file, schema, 10))
	must.Succeed(t, w.Write(ct.Batch(t, schema.Fields, []string{"p", "1", "5"}, []string{"p", "2", ct.Null}), datafile.Insert))
	must.Succeed(t, w.Write(ct.Batch(t, schema.Fields, []string{"p", "4", "3"}), datafile.Delete))

	keys := []*column.Vector{ct.Vector(t, schema.Fields[1].Type, "1", "4")}
	values := []*column.Vector{ct.Vector(t, schema.Fields[0].Type, "p", "p"), keys[0], ct.Vector(t, schema.Fields[2].Type, "3", "5")}
	want := manifest.FileMeta{
		RowCount: 3, DeleteRowCount: new(int64(1)), MinSequence: 10, MaxSequence: 10,
		MinKey: column.EncodeRow(keys, 0), MaxKey: column.EncodeRow(keys, 1),
		KeyStats:   manifest.Stats{Min: column.EncodeRow(keys, 0), Max: column.EncodeRow(keys, 1), NullCounts: []int64{0}},
		ValueStats: manifest.Stats{Min: column.EncodeRow(values, 0), Max: column.EncodeRow(values, 1), NullCounts: []int64{0, 0, 1}},
	}
	if got := must.Get(w.Close()); !reflect.DeepEqual(got, want) {
		t.Errorf("the file is described as %+v, want %+v", got, want)
	}
	got := readLines(file.Bytes(), layout.KeyField(schema.Fields[1]), layout.SequenceField, layout.KindField, schema.Fields[2])
	ct.SameLines(t, got, []string{"[1,10,0,5]", "[2,10,0,null]", "[4,10,3,3]"})
}

func TestKeyedWriterRefusesKeysOutOfOrder(t *testing.T) {
	schema := keyedSchema()
	for _, test := range []struct {
		batches [][]string // of ids
		want    string
	}{
		{[][]string{{"2", "1"}}, "row 1 is not greater"},
		{[][]string{{"1", "1"}, {"2"}}, "row 1 is not greater"},
		{[][]string{{"1", "2"}, {"2"}}, "row 2 is not greater"},
		{nil, "at least one row"},
	} {
		w := must.Get(datafile.NewKeyedWriter(io.Discard, schema, 0))
		for _, ids := range test.batches {
			var rows [][]string
			for _, id := range ids {
				rows = append(rows, []string{"p", id, "0"})
			}
			_ = w.Write(ct.Batch(t, schema.Fields, rows...), datafile.Insert) // Close must fail too, for a caller that looks only there
		}
		if _, err := w.Close(); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%v: got %v, want %q", test.batches, err, test.want)
		}
	}
}

type byteCounter int

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}

func TestWritersPassOnBytesBeforeClose(t *testing.T) {
	const rows, rowBytes, mostHeld = 96, 1 << 20, 48 << 20
	schema := &spec.Schema{Fields: ct.Fields("id INT NOT NULL", "data BYTES"), PrimaryKeys: []string{"id"}}
	var plainOut, keyedOut byteCounter
	plain, keyed := must.Get(datafile.NewWriter(&plainOut, schema, schema.Fields)), must.Get(datafile.NewKeyedWriter(&keyedOut, schema, 0))
	random, noise := rand.NewChaCha8([32]byte{}), make([]byte, rowBytes)
	for i := range rows {
		must.Get(random.Read(noise))
		id, data := column.New(schema.Fields[0].Type, 1), column.New(schema.Fields[1].Type, 1)
		id.AppendInt(int64(i))
		data.AppendString(string(noise))
		batch := &column.Batch{Len: 1, Columns: []*column.Vector{id, data}}
		must.Succeed(t, plain.Write(batch))
		must.Succeed(t, keyed.Write(batch, datafile.Insert))
		if held := (i+1)*rowBytes - int(min(plainOut, keyedOut)); held > mostHeld {
			t.Fatalf("after %d rows a writer holds %d bytes", i+1, held)
		}
	}
}
