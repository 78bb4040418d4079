package blob

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

// A test row is a string, nil, placeholder, an array or a mapRow. Their elements are strings or nil.
type (
	placeholder struct{}
	array       []any
	mapRow      struct{ keys, values array }
)

var golden = []struct {
	name string
	rows []any
	hex  string
}{
	{"scalar", []any{"inline", "descriptor", nil, placeholder{}},
		"cf114e58 696e6c696e65 1600000000000000 2960c8e9 cf114e58 64657363726970746f72 1a00000000000000 3f69146b 2c083501 04000000 01"},
	{"array", []any{array{}, array{"inline", nil, "", "descriptor"}, nil, placeholder{}},
		"cf114e58 42434241 01 00000000 00000000 1d00000000000000 9bd49157 cf114e58 42434241 01 04000000 696e6c696e65 64657363726970746f72 " +
			"0c0d0214 04000000 3100000000000000 d0830771 3a286301 04000000 01"},
	{"map", []any{mapRow{array{}, array{}}, mapRow{array{nil, "", "inline", "descriptor"}, array{nil, "", "data", "descriptor"}}, nil, placeholder{}},
		"cf114e58 4243424d 01 00000000 00000000 00000000 2100000000000000 8360591e cf114e58 4243424d 01 04000000 696e6c696e65 64657363726970746f72 " +
			"64617461 64657363726970746f72 01020c08 0102080c 04000000 04000000 4700000000000000 6c9f5981 424c8f0101 05000000 01"},
	{"empty value", []any{""}, "cf114e58 1000000000000000 537fdf03 20 01000000 01"},
	{"overwrite", []any{placeholder{}, "B2", placeholder{}}, "cf114e58 4232 1200000000000000 6dfb4d93 032827 03000000 01"},
}

func unhex(t testing.TB, text string) []byte {
	t.Helper()
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func elements(values array) []Element {
	out := make([]Element, len(values))
	for i, value := range values {
		if text, ok := value.(string); ok {
			out[i] = Element{Size: int64(len(text)), Open: func() (io.ReadCloser, error) {
				return io.NopCloser(iotest.OneByteReader(strings.NewReader(text))), nil
			}}
		}
	}
	return out
}

func writeRows(w *Writer, rows []any) error {
	for _, row := range rows {
		// A Writer's first error is also that of its Close.
		switch row := row.(type) {
		case nil:
			_ = w.WriteNull()
		case placeholder:
			_ = w.WritePlaceholder()
		case string:
			_ = w.WriteValue(iotest.DataErrReader(iotest.HalfReader(strings.NewReader(row))), -1)
		case array:
			_ = w.WriteArray(elements(row))
		case mapRow:
			keys := make([][]byte, len(row.keys))
			for i, key := range row.keys {
				if text, ok := key.(string); ok {
					keys[i] = []byte(text)
				}
			}
			_ = w.WriteMap(keys, elements(row.values))
		}
	}
	return w.Close()
}

// readRows reads each row in the shape that it has in like, verifying its checksum.
func readRows(file []byte, like []any) (rows []any, err error) {
	r := bytes.NewReader(file)
	index, err := ReadIndex(r, r.Size())
	if err != nil {
		return nil, err
	}
	value := func(e Entry) any {
		return map[Kind]any{Value: string(file[e.Offset:][:e.Length]), Placeholder: placeholder{}}[e.Kind]
	}
	values := func(entries []Entry) array {
		out := array{}
		for _, e := range entries {
			out = append(out, value(e))
		}
		return out
	}
	for i := range index.Len() {
		entry := index.Row(i)
		row := value(entry)
		switch like[i].(type) {
		case array:
			entries, readErr := ReadArray(r, entry)
			row, err = values(entries), errors.Join(err, readErr)
		case mapRow:
			keys, entries, readErr := ReadMap(r, entry)
			m := mapRow{make(array, len(keys)), values(entries)}
			for k, key := range keys {
				if key != nil {
					m.keys[k] = string(key)
				}
			}
			row, err = m, errors.Join(err, readErr)
		}
		if entry.Kind == Value {
			var sum Checksum
			_, _ = io.Copy(&sum, iotest.HalfReader(io.NewSectionReader(r, entry.Offset, entry.Length)))
			err = errors.Join(err, sum.Verify(file[entry.Offset+entry.Length:][:TrailerSize]))
		}
		rows = append(rows, row)
	}
	return rows, err
}

func TestGoldenVectors(t *testing.T) {
	for _, test := range golden {
		t.Run(test.name, func(t *testing.T) {
			want := unhex(t, test.hex)
			var out bytes.Buffer
			w := NewWriter(&out)
			if err := writeRows(w, test.rows); err != nil || !bytes.Equal(out.Bytes(), want) || w.Size() != int64(len(want)) {
				t.Errorf("wrote %x (size %d, error %v)\nwant  %x", out.Bytes(), w.Size(), err, want)
			}
			if rows, err := readRows(want, test.rows); err != nil || !reflect.DeepEqual(rows, test.rows) {
				t.Errorf("read %v, %v; want %v", rows, err, test.rows)
			}
			for size := range want {
				if _, err := ReadIndex(bytes.NewReader(want), int64(size)); !errors.Is(err, ErrCorrupt) {
					t.Errorf("the first %d bytes give %v", size, err)
				}
			}
		})
	}
}

func TestRoundTrip(t *testing.T) {
	element := rapid.OneOf(rapid.Just[any](nil), rapid.StringN(0, 200, -1).AsAny())
	row := rapid.OneOf(element, rapid.Just[any](placeholder{}), rapid.Custom(func(t *rapid.T) array {
		return append(array{}, rapid.SliceOf(element).Draw(t, "elements")...)
	}).AsAny())
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(row, 1, 30).Draw(t, "rows")
		var out bytes.Buffer
		if err := writeRows(NewWriter(&out), want); err != nil {
			t.Fatal(err)
		}
		if got, err := readRows(out.Bytes(), want); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("read %v, %v", got, err)
		}
	})
}

type countingReader struct {
	io.ReaderAt
	reads int
}

func (c *countingReader) ReadAt(p []byte, offset int64) (int, error) {
	c.reads++
	return c.ReaderAt.ReadAt(p, offset)
}

func TestIndexReads(t *testing.T) {
	for rows, reads := range map[int]int{0: 1, 1000: 1, 3 * tailSize: 2} {
		var out bytes.Buffer
		if err := writeRows(NewWriter(&out), make([]any, rows)); err != nil {
			t.Fatal(err)
		}
		r := &countingReader{ReaderAt: bytes.NewReader(out.Bytes())}
		index, err := ReadIndex(r, int64(out.Len()))
		if err != nil || index.Len() != rows || r.reads != reads {
			t.Errorf("%d rows: %v after %d reads, want %d", rows, err, r.reads, reads)
		}
		if _, err := ReadIndex(r, int64(out.Len()+1)); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("a file shorter than its size gives %v", err)
		}
	}
}

func TestIndexOfOneIsTheOneThatIsRead(t *testing.T) {
	for _, around := range []int{0, 1 << 6, 1 << 13, 1 << 20} { // where the index grows by a byte
		for size := max(around-20, 0); size < around+4; size++ {
			var out bytes.Buffer
			if err := writeRows(NewWriter(&out), []any{strings.Repeat("x", size)}); err != nil {
				t.Fatal(err)
			}
			read, err := ReadIndex(bytes.NewReader(out.Bytes()), int64(out.Len()))
			if derived := IndexOfOne(int64(out.Len())); err != nil || derived == nil || derived.Row(0) != read.Row(0) {
				t.Errorf("a value of %d bytes: got %v, want %v, %v", size, derived, read, err)
			}
		}
	}
	for _, size := range []int64{-1, 0, footerSize + 1, 64 + 1 + footerSize} {
		if index := IndexOfOne(size); index != nil {
			t.Errorf("no file of one value has %d bytes, but got %v", size, index)
		}
	}
}

func TestCopyRows(t *testing.T) {
	encode := func(rows ...any) []byte {
		var file bytes.Buffer
		if err := writeRows(NewWriter(&file), rows); err != nil {
			t.Fatal(err)
		}
		return file.Bytes()
	}
	rows := []any{"first", nil, "", placeholder{}, "last"}
	damage := func(file []byte) []byte { return bytes.Replace(file, []byte("last"), []byte("lost"), 1) }
	source := damage(encode(rows...))
	index, err := ReadIndex(bytes.NewReader(source), int64(len(source)))
	if err != nil {
		t.Fatal(err)
	}
	for from := range len(rows) + 1 {
		for to := from; to <= len(rows); to++ {
			var got bytes.Buffer
			w := NewWriter(&got)
			err := errors.Join(w.CopyRows(bytes.NewReader(source), index, from, to), w.WriteValue(strings.NewReader("new"), 3), w.Close())
			if want := damage(encode(append(rows[from:to:to], "new")...)); err != nil || !bytes.Equal(got.Bytes(), want) {
				t.Errorf("rows %d to %d give %x, %v; want %x", from, to, got.Bytes(), err, want)
			}
		}
	}
	if err := NewWriter(io.Discard).CopyRows(bytes.NewReader(source[:10]), index, 0, 1); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a short file gives %v", err)
	}
	if err := NewWriter(io.Discard).CopyRows(bytes.NewReader(source), index, 4, 6); err == nil {
		t.Error("rows past the end were copied")
	}
}

func TestChecksum(t *testing.T) {
	for _, test := range []struct {
		payload, trailer string
		valid            bool
	}{
		{"inline", "1600000000000000 2960c8e9", true},
		{"inline", "1600000000000000 33e00104", true}, // pypaimon's
		{"inlinE", "1600000000000000 2960c8e9", false},
		{"inline", "1700000000000000 33e00104", false},
		{"inline", "16000000", false},
	} {
		var sum Checksum
		_, _ = io.WriteString(&sum, test.payload)
		if err := sum.Verify(unhex(t, test.trailer)); errors.Is(err, ErrCorrupt) == test.valid {
			t.Errorf("%+v: %v", test, err)
		}
	}
}

type stalled struct{}

func (stalled) Read([]byte) (int, error) { return 0, nil }

func TestFailedWriteSpoilsTheFile(t *testing.T) {
	broken := errors.New("broken")
	short := elements(array{"ok", "abc"})
	short[1].Size = 4
	for name, test := range map[string]struct {
		write func(*Writer) error
		want  error
		text  string
	}{
		"early end":     {func(w *Writer) error { return w.WriteValue(strings.NewReader("abc"), 4) }, io.ErrUnexpectedEOF, "3 of its 4"},
		"read error":    {func(w *Writer) error { return w.WriteValue(iotest.ErrReader(broken), -1) }, broken, "byte 0"},
		"no progress":   {func(w *Writer) error { return w.WriteValue(stalled{}, 1) }, io.ErrNoProgress, "byte 0"},
		"short element": {func(w *Writer) error { return w.WriteArray(short) }, io.ErrUnexpectedEOF, "element 1"},
		"open error": {func(w *Writer) error {
			return w.WriteArray([]Element{{Open: func() (io.ReadCloser, error) { return nil, broken }}})
		}, broken, "element 0"},
	} {
		w := NewWriter(io.Discard)
		for _, err := range []error{test.write(w), w.WriteNull(), w.Close()} {
			if !errors.Is(err, test.want) || !strings.Contains(err.Error(), test.text) {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestValueTakesOnlyItsSize(t *testing.T) {
	r := strings.NewReader("abcdef")
	if err := NewWriter(io.Discard).WriteValue(r, 2); err != nil || r.Len() != 4 {
		t.Errorf("%d bytes are left, error %v", r.Len(), err)
	}
}

func TestThirtyTwoBitFields(t *testing.T) {
	long := strings.Repeat("x", 100) // takes two bytes of an index
	for want, rows := range map[string][]any{
		"file's index":       make([]any, 4),
		"number of elements": {make(array, 4)},
		"array's index":      {array{long, nil}},
		"key index":          {mapRow{array{long, nil}, array{nil, nil}}},
		"value index":        {mapRow{array{"a", "b"}, array{long, nil}}},
	} {
		w := NewWriter(io.Discard)
		w.int32Limit = 3
		if err := writeRows(w, rows); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error about the %s, got %v", want, err)
		}
	}
}

func TestReferences(t *testing.T) {
	const body = "05000000 612e62696e 0400000000000000 0600000000000000"
	descriptor := Descriptor{URI: "a.bin", Offset: 4, Length: 6}
	data := unhex(t, "02 43534544424f4c42"+body)
	if !bytes.Equal(descriptor.Bytes(), data) {
		t.Errorf("descriptor is %x", descriptor.Bytes())
	}
	for _, data := range [][]byte{data, unhex(t, "01"+body)} {
		if got, err := ParseDescriptor(data); got != descriptor || err != nil {
			t.Errorf("%x is %v, %v", data, got, err)
		}
	}
	view := View{Table: "d.t", FieldID: 2, RowID: 7}
	viewData := unhex(t, "01 57454956424f4c42 03000000 642e74 02000000 0700000000000000")
	if got, err := ParseView(viewData); got != view || err != nil || !bytes.Equal(view.Bytes(), viewData) {
		t.Errorf("view is %v, %v, %x", got, err, view.Bytes())
	}
	for _, bad := range [][]byte{nil, data[:len(data)-1], viewData, Descriptor{Offset: -1}.Bytes(), Descriptor{Length: -2}.Bytes()} {
		if _, err := ParseDescriptor(bad); !errors.Is(err, ErrCorrupt) {
			t.Errorf("%x gives %v", bad, err)
		}
	}
}

func FuzzFile(f *testing.F) {
	for _, test := range golden {
		f.Add(unhex(f, test.hex))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		r := bytes.NewReader(file)
		index, err := ReadIndex(r, r.Size())
		if err != nil {
			return
		}
		for i := range index.Len() {
			elements, _ := ReadArray(r, index.Row(i))
			_, values, _ := ReadMap(r, index.Row(i))
			for _, e := range append(append(elements, values...), index.Row(i)) {
				if e.Offset < 0 || e.Length < 0 || e.Offset+e.Length > r.Size() {
					t.Fatalf("%+v lies outside the file", e)
				}
			}
		}
	})
}

func FuzzReferences(f *testing.F) {
	f.Add(Descriptor{URI: "s3://b/k", Length: -1}.Bytes())
	f.Add(View{Table: "d.t"}.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		if d, err := ParseDescriptor(data); err == nil {
			if again, err := ParseDescriptor(d.Bytes()); again != d || err != nil {
				t.Fatalf("%v came back as %v, %v", d, again, err)
			}
		}
		if v, err := ParseView(data); err == nil && !bytes.HasPrefix(data, v.Bytes()) {
			t.Fatalf("%v serializes to other bytes", v)
		}
	})
}

func Example() {
	var file bytes.Buffer
	w := NewWriter(&file)
	if err := errors.Join(w.WriteNull(), w.WriteValue(strings.NewReader("hello"), -1), w.Close()); err != nil {
		panic(err)
	}

	index, err := ReadIndex(bytes.NewReader(file.Bytes()), w.Size())
	if err != nil {
		panic(err)
	}
	row := index.Row(1)
	fmt.Println(index.Row(0).Kind == Null, string(file.Bytes()[row.Offset:][:row.Length]))
	// Output: true hello
}
