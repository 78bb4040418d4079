// Package columntest makes column batches for tests, and reads them back as text.
package columntest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/spec"
)

// Type parses an atomic type, or a nested one in a schema's JSON.
func Type(text string) *spec.DataType {
	if !strings.HasPrefix(text, "{") {
		text = `"` + text + `"`
	}
	t := new(spec.DataType)
	if err := json.Unmarshal([]byte(text), t); err != nil {
		panic(err)
	}
	return t
}

// Array returns the type ARRAY<element>.
func Array(element *spec.DataType) *spec.DataType {
	return &spec.DataType{Kind: spec.Array, Element: element}
}

// Map returns the type MAP<key, value>.
func Map(key, value *spec.DataType) *spec.DataType {
	return &spec.DataType{Kind: spec.Map, Key: key, Value: value}
}

// Row returns a ROW type.
func Row(fields ...spec.Field) *spec.DataType { return &spec.DataType{Kind: spec.Row, Fields: fields} }

// Fields parses columns such as "price DECIMAL(10, 2) NOT NULL", and numbers them from 0.
func Fields(columns ...string) []spec.Field {
	fields := make([]spec.Field, len(columns))
	for i, text := range columns {
		name, typeText, _ := strings.Cut(text, " ")
		fields[i] = spec.Field{ID: i, Name: name, Type: Type(typeText)}
	}
	return fields
}

// Null stands for NULL in Vector and Batch.
const Null = "<NULL>"

// Vector parses atomic values.
func Vector(t testing.TB, typ *spec.DataType, values ...string) *column.Vector {
	t.Helper()
	v := column.New(typ, len(values))
	for _, text := range values {
		if text == Null {
			v.AppendNull()
		} else if err := column.ParseText(v, text); err != nil {
			t.Fatal(err)
		}
	}
	return v
}

// Batch parses rows of atomic values.
func Batch(t testing.TB, fields []spec.Field, rows ...[]string) *column.Batch {
	t.Helper()
	batch := &column.Batch{Len: len(rows)}
	for c, f := range fields {
		var values []string
		for _, row := range rows {
			values = append(values, row[c])
		}
		batch.Columns = append(batch.Columns, Vector(t, f.Type, values...))
	}
	return batch
}

// Lines returns each row as a JSON array.
func Lines(batches ...*column.Batch) (lines []string) {
	for _, b := range batches {
		for i := range b.Len {
			line := []byte{'['}
			for c, v := range b.Columns {
				if c > 0 {
					line = append(line, ',')
				}
				line = column.AppendJSON(line, v, i)
			}
			lines = append(lines, string(line)+"]")
		}
	}
	return lines
}

// SameLines fails the test at the first line that differs.
func SameLines(t testing.TB, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("line %d is\n%s\nwant\n%s", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d lines, want %d", len(got), len(want))
	}
}

// ReadAll reads and closes r. It refuses a batch that breaks the rules of its layout.
func ReadAll(r column.Reader) (batches []*column.Batch, _ error) {
	defer r.Close()
	for {
		batch, err := r.Next()
		if err == io.EOF { //nolint:errorlint // a failure may wrap one
			return batches, nil
		} else if err != nil {
			return nil, err
		}
		for _, v := range batch.Columns {
			if batch.Len == 0 || !wellFormed(v, batch.Len) {
				panic(fmt.Sprintf("a batch of %d rows has the malformed vector %+v", batch.Len, v))
			}
		}
		batches = append(batches, batch)
	}
}

func wellFormed(v *column.Vector, n int) bool {
	if v.Len != n || v.Nulls != nil && len(v.Nulls) != n {
		return false
	}
	switch v.Layout {
	case column.Int:
		return len(v.Ints) == n
	case column.Wide:
		return len(v.Ints) == n && len(v.Highs) == n
	case column.Instant:
		return len(v.Ints) == n && len(v.Nanos) == n
	case column.Float:
		return len(v.Floats) == n
	case column.Bytes:
		return len(v.Offsets) == n+1 && v.Offsets[n] <= len(v.Data)
	}
	for _, child := range v.Children {
		if v.Layout == column.Struct && !wellFormed(child, n) {
			return false
		}
		if v.Layout == column.List && (len(v.Offsets) != n+1 || v.Offsets[n] > child.Len || !wellFormed(child, child.Len)) {
			return false
		}
	}
	return true
}

// Split returns a split that gives these batches each time it is opened.
func Split(batches ...*column.Batch) column.Split {
	return func(context.Context) (column.Reader, error) { return &reader{batches}, nil }
}

type reader struct{ batches []*column.Batch }

func (r *reader) Next() (*column.Batch, error) {
	if len(r.batches) == 0 {
		return nil, io.EOF
	}
	batch := r.batches[0]
	r.batches = r.batches[1:]
	return batch, nil
}

func (r *reader) Close() error { return nil }
