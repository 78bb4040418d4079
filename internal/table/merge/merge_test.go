package merge_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/merge"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

var kinds = []string{"+I", "-U", "+U", "-D"}

// run gives its batches, then err.
type run struct {
	batches []*column.Batch
	err     error
	closed  bool
}

func (r *run) Next() (batch *column.Batch, _ error) {
	if len(r.batches) == 0 {
		return nil, cmp.Or(r.err, io.EOF)
	}
	batch, r.batches = r.batches[0], r.batches[1:]
	return batch, nil
}

func (r *run) Close() error {
	r.closed = true
	return nil
}

func newBatch(m *merge.Merger) *column.Batch {
	b := &column.Batch{}
	for _, f := range append(slices.Clone(m.Inputs()), spec.Field{Type: column.BigIntType}, spec.Field{Type: column.IntType}) {
		b.Columns = append(b.Columns, column.New(f.Type, 0))
	}
	return b
}

// appendValue takes a ROW as an array, and a MAP as an array of pairs.
func appendValue(v *column.Vector, value any) {
	parts, nested := value.([]any)
	switch {
	case value == nil:
		v.AppendNull()
	case !nested:
		must.OK(column.ParseText(v, fmt.Sprint(value)))
	default:
		for i, part := range parts {
			switch v.Type.Kind {
			case spec.Array:
				appendValue(v.Children[0], part)
			case spec.Map:
				appendValue(v.Children[0], part.([]any)[0])
				appendValue(v.Children[1], part.([]any)[1])
			default:
				appendValue(v.Children[i], part)
			}
		}
		v.AppendNested()
	}
}

// appendRecord adds a value for each input, the sequence number and the kind.
func appendRecord(b *column.Batch, values ...any) *column.Batch {
	for c, value := range values {
		appendValue(b.Columns[c], value)
	}
	b.Len++
	return b
}

func readAll(r column.Reader) (rows []string, err error) {
	defer r.Close()
	for {
		batch, err := r.Next()
		if err == io.EOF { //nolint:errorlint // only io.EOF itself is the end
			return rows, nil
		} else if err != nil {
			return rows, err
		}
		for i := range batch.Len {
			var values []string
			for _, v := range batch.Columns {
				values = append(values, string(column.AppendJSON(nil, v, i)))
			}
			rows = append(rows, strings.Join(values, ","))
		}
	}
}

func keyed(columns, options string, keys ...string) *spec.Schema {
	schema := catalogtest.Describe(columns, strings.ReplaceAll(options, "@", "fields."))
	schema.PrimaryKeys = keys
	return schema
}

// mergeKey merges records such as `+I 1,"a" | -D 2,null` of one key, each in a
// run of its own, and returns the row, "" or the error.
func mergeKey(columns, options, records string) string {
	schema := keyed("k INT; "+columns, options, "k")
	var wanted []string
	for _, f := range schema.Fields[1:] {
		wanted = append(wanted, f.Name)
	}
	m := must.Get(merge.New(schema, wanted))
	var runs []column.Reader
	for sequence, record := range strings.Split(records, " | ") {
		var values []any
		decoder := json.NewDecoder(strings.NewReader(fmt.Sprintf("[1,%s,%d,%d]", record[3:], sequence, slices.Index(kinds, record[:2]))))
		decoder.UseNumber()
		must.OK(decoder.Decode(&values))
		runs = slices.Insert(runs, 0, column.Reader(&run{batches: []*column.Batch{appendRecord(newBatch(m), values...)}}))
	}
	rows, err := readAll(m.Read(runs))
	if err != nil {
		return "error: " + err.Error()
	}
	return strings.Join(rows, "\n")
}

func checkKey(t *testing.T, columns, options, records, want string) {
	t.Helper()
	got := mergeKey(columns, options, records)
	if cause, fails := strings.CutPrefix(want, "error: "); got != want && (!fails || !strings.Contains(got, cause)) {
		t.Errorf("%s, of %s with %s: got %s, want %s", records, columns, options, got, want)
	}
}

func TestEngines(t *testing.T) {
	const (
		first   = "merge-engine=first-row "
		partial = "merge-engine=partial-update "
		groups  = partial + "@s.sequence-group=v "
		sums    = "merge-engine=aggregation @v.aggregate-function=sum "
	)
	for _, c := range [][3]string{
		{"", "+I 1,1 | -U 1,1 | +U 2,0", "2,0"},
		{"", "+I 1,1 | -D 1,1", ""},
		{"deduplicate.ignore-delete=true", "+I 1,1 | -D 2,2", "1,1"},
		{"ignore-delete=true", "-D 1,1", ""},
		{"sequence.field=s", "+I 1,5 | +I 2,5 | -D 3,4 | +I 4,null", "2,5"},
		{"sequence.field=s sequence.field.sort-order=DESCENDING", "+I 1,4 | +I 2,5 | +I 3,null", "1,4"},
		{first, "+I 1,1 | +I 2,2", "1,1"},
		{first, "+I 1,1 | -D 1,1", "error: ignore-delete"},
		{first + "ignore-delete=true", "-D 1,1 | +I 2,2", "2,2"},
		{partial, "+I 1,null | +I null,2 | +I null,null", "1,2"},
		{partial, "+I 1,1 | -U 1,1", "error: remove-record-on-delete"},
		{partial + "ignore-delete=true", "-D 1,1 | -D 1,1", ""},
		{partial + "partial-update.remove-record-on-delete=true", "+I 1,1 | -D null,null | +I null,2", "null,2"},
		{partial + "partial-update.remove-record-on-delete=true", "+I 1,1 | -D 1,1 | -U 1,1", ""},
		{groups + "partial-update.remove-record-on-sequence-group=s", "+I 1,2 | -D 1,2 | +I 5,1 | +I 6,null", ""},
		{groups + "partial-update.remove-record-on-sequence-group=s", "+I 1,2 | -D 1,2 | +I 5,2", "5,2"},
		{groups, "+I 1,2 | +I 5,1 | +I 6,null", "1,2"},
		{groups, "+I 1,2 | +I null,2", "null,2"},
		{groups, "+I 1,2 | -D 1,3", "null,3"},
		{groups + "partial-update.remove-record-on-sequence-group=s", "+I 1,2 | -D 1,1", "1,2"},
		{groups + "partial-update.remove-record-on-sequence-group=s", "+I 1,2 | -D 1,2", ""},
		{groups + "@v.aggregate-function=sum", "+I 1,2 | +I 10,1 | -U 4,1", "7,2"},
		{sums, "+I 1,1 | +I 2,null | -D 4,null", "-1,1"},
		{sums, "-D 4,1", ""},
		{sums + "@v.ignore-retract=true", "+I 1,1 | -D 4,1", "1,null"},
		{sums + "aggregation.remove-record-on-delete=true", "+I 1,1 | -D 4,1", ""},
	} {
		checkKey(t, "v INT; s INT", c[0], c[1], c[2])
	}
}

func TestFunctions(t *testing.T) {
	const rows = "ARRAY(ROW(id INT, v INT))"
	for _, c := range [][4]string{
		{"sum", "TINYINT", "+I 127 | +I 1", "error: overflows TINYINT"},
		{"sum", "BIGINT", "+I -9223372036854775808 | -D 1", "error: overflows BIGINT"},
		{"sum", "FLOAT", "+I 16777216 | +I 1 | -D 16777215.5 | +I 0.5", "0.5"},
		{"sum", "DECIMAL(20, 0)", "+I 99999999999999999999 | +I 1", "null"},
		{"product", "BIGINT", "+I 4294967296 | +I 4294967296", "error: overflows BIGINT"},
		{"product", "INT", "+I 7 | +I -3 | -D 2", "-10"},
		{"product", "INT", "+I 7 | -D 0", "error: zero"},
		{"product", "DECIMAL(4, 1)", "+I 1.5 | +I 1.5 | -D 0.4", `"5.8"`},
		{"product", "DECIMAL(4, 1)", "+I 1 | -D 3", "error: no exact DECIMAL"},
		{"max", "STRING", `+I "z" | +I "é" | +I null`, `"é"`},
		{"min", "INT", "+I 2 | +I 1 | -D 1", "error: fields.v.ignore-retract"},
		{"bool_and", "BOOLEAN", "+I true | +I false | +I true", "false"},
		{"bool_or", "BOOLEAN", "+I false | +I true | +I false", "true"},
		{"first_value", "INT", "+I null | +I 1", "null"},
		{"first_non_null_value", "INT", "+I null | +I 1 | +I 2", "1"},
		{"last_value", "INT", "+I 1 | +I null", "null"},
		{"listagg", "STRING", `+I " " | +I "a" | +I "" | +I "a"`, `"a,a"`},
		{"listagg @v.distinct=true @v.list-agg-delimiter=;", "STRING", `+I "a;b" | +I "c;;a;c"`, `"a;b;c"`},
		{"collect", "ARRAY(INT)", "+I [1,2] | +I [1,null] | -D [1]", "[2,1,null]"},
		{"collect @v.distinct=true", "ARRAY(INT)", "+I [2,17] | +I [1,2]", "[17,1,2]"},
		{"merge_map", "MAP(INT, INT)", "+I [[1,1],[2,1]] | +I [[2,2],[3,2]] | -D [[1,0]]", `{"2":2,"3":2}`},
		{"merge_map_with_keytime", "MAP(INT, ROW(v INT, t STRING))", `+I [[1,[1,"b"]],[2,[1,"b"]]] | +I [[1,[2,"a"]],[2,null]]`, `{"1":{"v":1,"t":"b"}}`},
		{"nested_update @v.count-limit=2", rows, "+I [[1,1]] | +I [[2,2],[3,3]] | -D [[1,1]]", `[{"id":2,"v":2}]`},
		{"nested_update @v.nested-key=id @v.nested-sequence-field=v", rows, "+I [[1,5],[2,1]] | +I [[1,4]] | -D [[2,0]]", `[{"id":1,"v":5}]`},
		{"nested_update @v.nested-key=id @v.nested-key-null-strategy=error", rows, "+I [] | +I [[null,1]]", "error: NULL"},
		{"nested_partial_update @v.nested-key=id", rows, "+I [[1,5]] | +I [[1,null]]", `[{"id":1,"v":5}]`},
		{"rbm32", "BYTES", `+I "AAAA" | +I "AAAA"`, "error: no Roaring bitmap"},
		{"hll_sketch", "BYTES", `+I "AAAA" | +I null`, `"AAAA"`},
		{"hll_sketch", "BYTES", `+I "AAAA" | +I "AAAA"`, "error: hll_sketch is not supported"},
	} {
		checkKey(t, "v "+c[1], "merge-engine=aggregation @v.aggregate-function="+c[0], c[2], c[3])
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	for options, want := range map[string]string{
		"merge-engine=newest": "newest", "sequence.field=x": `"x"`, "sequence.snapshot-ordering=true": "snapshot-ordering", "ignore-delete=maybe": "maybe",
		"merge-engine=aggregation @v.aggregate-function=count":                         "count",
		"merge-engine=aggregation @default-aggregate-function=sum":                     "STRING",
		"merge-engine=partial-update @s.sequence-group=v @t.sequence-group=v":          "two sequence groups",
		"merge-engine=partial-update partial-update.remove-record-on-sequence-group=s": "no sequence field",
	} {
		var refused *refusal.Error
		_, err := merge.New(keyed("k INT; v STRING; s INT; t INT", options, "k"), []string{"v"})
		if !errors.As(err, &refused) || refused.Errno != syscall.ENOTSUP || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", options, err)
		}
	}
}

func TestBadRunsAreErrors(t *testing.T) {
	m := must.Get(merge.New(keyed("k INT", "", "k"), nil))
	batch := func(values ...any) *column.Batch { return appendRecord(newBatch(m), values...) }
	for want, bad := range map[string]*run{
		"unexpected EOF": {batches: []*column.Batch{batch(1, 1, 0)}, err: io.ErrUnexpectedEOF},
		"not sorted":     {batches: []*column.Batch{batch(9, 1, 0), batch(2, 2, 0)}},
		"_VALUE_KIND 7":  {batches: []*column.Batch{batch(1, 1, 7)}},
		"lacks":          {batches: []*column.Batch{batch(1, nil, 0)}},
	} {
		good := &run{batches: []*column.Batch{batch(5, 0, 0)}}
		if _, err := readAll(m.Read([]column.Reader{good, bad})); err == nil || !strings.Contains(err.Error(), want) || !good.closed || !bad.closed {
			t.Errorf("got %v, want %s and closed runs", err, want)
		}
	}
}

func TestDeduplicateMatchesAMap(t *testing.T) {
	schema := keyed("v INT; p INT; name STRING; n BIGINT", "", "p", "name", "n")
	schema.PartitionKeys = []string{"p"}
	m := must.Get(merge.New(schema, []string{"n", "v"}))
	names := []any{nil, "", "a", "a\x00", "same prefix 1", "same prefix 2", "é"} // in order
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		var runs []column.Reader
		latest, sequence := map[int]string{}, 0
		for range random.IntN(7) {
			r := &run{}
			for key := range 1000 * len(names) {
				if random.IntN(1+int(seed)*10) != 0 {
					continue
				}
				if len(r.batches) == 0 || random.IntN(50) == 0 {
					r.batches = append(r.batches, newBatch(m))
				}
				kind := random.IntN(len(kinds))
				sequence++
				appendRecord(r.batches[len(r.batches)-1], sequence, names[key/1000], key%1000-500, sequence, kind)
				if latest[key] = fmt.Sprint(key%1000-500, ",", sequence); kinds[kind][0] == '-' {
					delete(latest, key)
				}
			}
			runs = slices.Insert(runs, random.IntN(len(runs)+1), column.Reader(r))
		}
		var want []string
		for _, key := range slices.Sorted(maps.Keys(latest)) {
			want = append(want, latest[key])
		}
		if got := must.Get(readAll(m.Read(runs))); !slices.Equal(got, want) {
			t.Errorf("seed %d: got %d rows that are not the %d wanted", seed, len(got), len(want))
		}
	}
}

// overwritten returns a function that merges five runs which each hold every key.
func overwritten(keys int) func() (rows int) {
	m := must.Get(merge.New(keyed("k BIGINT; v STRING; d DOUBLE", "", "k"), []string{"k", "v", "d"}))
	batches := make([][]*column.Batch, 5)
	for r := range batches {
		b := newBatch(m)
		for key := range int64(keys) {
			b.Columns[0].AppendInt(key)
			b.Columns[1].AppendString("some twenty bytes...")
			b.Columns[2].AppendFloat(1)
			b.Columns[3].AppendInt(int64(r*keys) + key)
			b.Columns[4].AppendInt(0)
		}
		for from := 0; from < keys; from += column.BatchRows {
			batches[r] = append(batches[r], b.Slice(from, min(from+column.BatchRows, keys)))
		}
	}
	return func() (rows int) {
		var runs []column.Reader
		for _, b := range batches {
			runs = append(runs, &run{batches: b})
		}
		reader := m.Read(runs)
		for batch, err := reader.Next(); err == nil; batch, err = reader.Next() {
			rows += batch.Len
		}
		return rows
	}
}

func TestDeduplicateAllocatesByBatch(t *testing.T) {
	const keys = 20000
	read, rows := overwritten(keys), 0
	if allocations := testing.AllocsPerRun(1, func() { rows = read() }); rows != keys || allocations > keys/50 {
		t.Errorf("%d rows took %v allocations", rows, allocations)
	}
}

func BenchmarkDeduplicateMillionKeys(b *testing.B) {
	read := overwritten(1_000_000)
	b.ReportAllocs()
	for b.Loop() {
		read()
	}
}
