// Package formattest is the suite that the ORC and Avro readers share. Its sample
// files come from other implementations: see testdata/write.py.
package formattest

import (
	"bytes"
	"compress/gzip"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

//go:embed testdata
var testdata embed.FS

// Format is a reader under test.
type Format struct {
	Extension string
	Open      func(r io.ReaderAt, size int64, fields []spec.Field) (column.Reader, error)
	Fields    func(r io.ReaderAt, size int64) ([]spec.Field, error)
}

// Sample returns a file of testdata.
func Sample(name string) []byte { return must.Get(testdata.ReadFile("testdata/" + name)) }

func (f Format) samples() []string {
	names := must.Get(fs.Glob(testdata, "testdata/*."+f.Extension))
	for i, name := range names {
		names[i] = path.Base(name)
	}
	return names
}

// Field makes a field from a type in SQL or, for a nested one, in JSON.
func Field(name, dataType string) spec.Field {
	if !strings.HasPrefix(dataType, "{") {
		dataType = `"` + dataType + `"`
	}
	field := spec.Field{Name: name}
	return must.Get(field, json.Unmarshal([]byte(dataType), &field.Type))
}

func sampleFields() []spec.Field { return Field("", string(Sample("schema.json"))).Type.Fields }

func sampleRows() []string {
	text := must.Get(io.ReadAll(must.Get(gzip.NewReader(bytes.NewReader(Sample("rows.jsonl.gz"))))))
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

// Read returns the rows of a file as JSON.
func (f Format) Read(t testing.TB, data []byte, fields ...spec.Field) ([]string, error) {
	t.Helper()
	batches, err := f.batches(t, bytes.NewReader(data), int64(len(data)), fields)
	var lines []string
	for _, b := range batches { // only now, since a batch must stay valid
		for i := range b.Len {
			lines = append(lines, string(column.AppendJSON(nil, b, i)))
		}
	}
	return lines, err
}

// maxBatches stops a damaged file that claims endless rows.
const maxBatches = 64

func (f Format) batches(t testing.TB, r io.ReaderAt, size int64, fields []spec.Field) (batches []*column.Vector, _ error) {
	t.Helper()
	reader, err := f.Open(r, size, fields)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	row := &spec.DataType{Kind: spec.Row, Fields: fields}
	for range maxBatches {
		batch, err := reader.Next()
		if err == io.EOF { //nolint:errorlint // the contract is io.EOF itself
			break
		}
		if errors.Is(err, io.EOF) || err == nil && batch.Len == 0 {
			t.Fatalf("Next gave an empty batch, or wrapped io.EOF: %v", err)
		}
		if err != nil {
			return batches, err
		}
		v := &column.Vector{Type: row, Layout: column.Struct, Len: batch.Len, Children: batch.Columns}
		if err := checkVector(v, row); err != nil {
			t.Fatal(err)
		}
		batches = append(batches, v)
	}
	return batches, nil
}

// checkVector checks what column.Vector promises.
func checkVector(v *column.Vector, t *spec.DataType) error {
	lengths := map[column.Layout][]int{
		column.Int: {len(v.Ints)}, column.Wide: {len(v.Ints), len(v.Highs)}, column.Instant: {len(v.Ints), len(v.Nanos)},
		column.Float: {len(v.Floats)}, column.Bytes: {len(v.Offsets) - 1}, column.List: {len(v.Offsets) - 1},
	}[v.Layout]
	if v.Nulls != nil {
		lengths = append(lengths, len(v.Nulls))
	}
	if v.Type != t || slices.ContainsFunc(lengths, func(n int) bool { return n != v.Len }) || !slices.IsSorted(v.Offsets) {
		return fmt.Errorf("a vector of %d values of %s is malformed", v.Len, t)
	}
	for i, isNull := range v.Nulls {
		hasValue := func(child *column.Vector) bool { return v.Layout == column.Struct && !child.IsNull(i) }
		if isNull && (v.Ints != nil && v.Ints[i] != 0 || v.Offsets != nil && v.Offsets[i] != v.Offsets[i+1] || slices.ContainsFunc(v.Children, hasValue)) {
			return fmt.Errorf("a NULL of %s holds a value", t)
		}
	}
	for i, childType := range column.ChildTypes(t) {
		want := v.Len
		if v.Layout == column.List {
			want = v.Offsets[v.Len]
		}
		if v.Children[i].Len != want {
			return fmt.Errorf("a child of %s has %d values, want %d", t, v.Children[i].Len, want)
		}
		if err := checkVector(v.Children[i], childType); err != nil {
			return err
		}
	}
	return nil
}
