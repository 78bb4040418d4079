package formattest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/spec"
)

// Run checks a reader against every sample file of its format.
func (f Format) Run(t *testing.T) {
	if len(f.samples()) == 0 {
		t.Fatal("there are no samples")
	}
	for _, name := range f.samples() {
		for check, run := range map[string]func(*testing.T, []byte){
			"rows": f.checkRows, "projection": f.checkProjection, "fields": f.checkFields, "refusals": f.checkRefusals,
			"cut": f.checkCut, "damage": f.checkDamage, "failing store": f.checkFailingStore,
		} {
			t.Run(name+"/"+check, func(t *testing.T) { run(t, Sample(name)) })
		}
	}
}

// Expect fails the test unless the file has exactly these rows.
func (f Format) Expect(t *testing.T, data []byte, fields []spec.Field, want ...string) {
	t.Helper()
	got, err := f.Read(t, data, fields...)
	if err != nil || len(got) != len(want) {
		t.Fatalf("got %d rows and error %v, want %d rows", len(got), err, len(want))
	}
	for i := range got {
		if got[i] != want[i] {
			t.Fatalf("row %d is\n%.2000s\nwant\n%.2000s", i, got[i], want[i])
		}
	}
}

// ExpectError fails the test unless reading gives an error that has these words.
func (f Format) ExpectError(t *testing.T, data []byte, field spec.Field, words string) {
	t.Helper()
	if _, err := f.Read(t, data, field); err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got error %v, want one with %q", err, words)
	}
}

func (f Format) checkRows(t *testing.T, data []byte) {
	f.Expect(t, data, sampleFields(), sampleRows()...)
	f.Expect(t, data, nil, slices.Repeat([]string{"{}"}, len(sampleRows()))...)
}

func (f Format) checkProjection(t *testing.T, data []byte) {
	var want []string
	for _, line := range sampleRows() {
		var row struct {
			Medium json.RawMessage
			Outer  *struct{ A json.RawMessage }
		}
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			t.Fatal(err)
		}
		outer := "null"
		if row.Outer != nil {
			outer = fmt.Sprintf(`{"added":null,"a":%s}`, row.Outer.A)
		}
		want = append(want, fmt.Sprintf(`{"outer":%s,"absent":null,"medium":%s}`, outer, row.Medium))
	}
	f.Expect(t, data, []spec.Field{
		Field("outer", `{"type": "ROW", "fields": [{"id": 1, "name": "added", "type": "DATE"}, {"id": 2, "name": "a", "type": "INT"}]}`),
		Field("absent", "STRING"),
		Field("medium", "BIGINT"),
	}, want...)
}

func (f Format) checkFields(t *testing.T, data []byte) {
	got, err := f.Fields(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	// Neither format keeps all of a Paimon type.
	kept := strings.NewReplacer(" NOT NULL", "", "(9)", "(6)", "TINYINT", "INT", "SMALLINT", "INT")
	describe := func(fields []spec.Field) string {
		return kept.Replace((&spec.DataType{Kind: spec.Row, Fields: fields}).String())
	}
	if got, want := describe(got), describe(sampleFields()); got != want {
		t.Errorf("the schema is\n%s\nwant\n%s", got, want)
	}
}

func (f Format) checkRefusals(t *testing.T, data []byte) {
	f.ExpectError(t, data, Field("absent", "INT NOT NULL"), "NOT NULL")
	f.ExpectError(t, data, Field("text", "INT"), `column "text": a stored string cannot be read as INT`)
	f.ExpectError(t, data, Field("double", "FLOAT"), "cannot be read as FLOAT")
	f.ExpectError(t, data, Field("lists", `{"type": "ARRAY", "element": "INT"}`), "cannot be read as INT")
	f.ExpectError(t, data, Field("big", "INT"), "does not fit INT")
}

// checkCut lets an Avro file end between blocks, which cannot be noticed.
func (f Format) checkCut(t *testing.T, data []byte) {
	fields := sampleFields()[:1]
	for size := 0; size < len(data); size += 1 + min(size, len(data)-size)/3 {
		if _, err := f.Read(t, data[:size], fields...); err == nil && !bytes.HasSuffix(data[:size], data[len(data)-16:]) {
			t.Fatalf("the first %d of %d bytes read without an error", size, len(data))
		}
	}
}

// checkDamage allows other values, since not every byte has a checksum, but never other rows.
func (f Format) checkDamage(t *testing.T, data []byte) {
	random, fields, want := rand.New(rand.NewPCG(1, 2)), sampleFields(), len(sampleRows())
	for range 25 {
		damaged, at := slices.Clone(data), random.IntN(len(data))
		damaged[at] ^= 1 << random.IntN(8)
		batches, err := f.batches(t, bytes.NewReader(damaged), int64(len(data)), fields)
		rows := 0
		for _, b := range batches {
			rows += b.Len
		}
		if err == nil && rows != want {
			t.Fatalf("damage at byte %d gave %d rows, want %d or an error", at, rows, want)
		}
	}
}

type failingStore struct{ err error }

func (s failingStore) ReadAt([]byte, int64) (int, error) { return 0, s.err }

func (f Format) checkFailingStore(t *testing.T, data []byte) {
	cause := errors.New("the store is down")
	if _, err := f.batches(t, failingStore{cause}, int64(len(data)), nil); !errors.Is(err, cause) {
		t.Errorf("got %v, want the store's error", err)
	}
	if _, err := f.batches(t, failingStore{io.EOF}, int64(len(data)), nil); err == nil || errors.Is(err, io.EOF) {
		t.Errorf("a file that is shorter than its size gave %v", err)
	}
}

// Fuzz reads mutations of the samples and of more seeds, each by its own schema.
func (f Format) Fuzz(fuzz *testing.F, seeds ...[]byte) {
	for _, name := range f.samples() {
		fuzz.Add(Sample(name))
	}
	for _, seed := range seeds {
		fuzz.Add(seed)
	}
	fuzz.Fuzz(func(t *testing.T, data []byte) {
		r := bytes.NewReader(data)
		if fields, err := f.Fields(r, r.Size()); err == nil {
			_, _ = f.batches(t, r, r.Size(), fields) // an error is right; batches checks the rest
		}
	})
}

// Benchmark opens and reads a sample, which is about the size of a manifest.
func (f Format) Benchmark(b *testing.B, name string) {
	data, fields := Sample(name), sampleFields()
	b.ReportAllocs()
	for b.Loop() {
		if _, err := f.batches(b, bytes.NewReader(data), int64(len(data)), fields); err != nil {
			b.Fatal(err)
		}
	}
}
