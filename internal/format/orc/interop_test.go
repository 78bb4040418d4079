//go:build interop

package orc

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/data/javazone"
	"github.com/paimonfs/paimonfs/internal/format/selection"
	"github.com/paimonfs/paimonfs/internal/testkit/formattest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

const driftingRows = 9000

// drifting columns mostly rise with the row number i, so that statistics tell row groups apart.
var drifting = []struct {
	name, dataType string
	skips          bool // a filter on it must skip something
	value          func(r *rand.Rand, i int) any
}{
	{"id", "BIGINT", true, func(_ *rand.Rand, i int) any { return i }},
	{"flag", "BOOLEAN", true, func(r *rand.Rand, i int) any { return i > 6000 || i > 3000 && r.IntN(2) == 0 }},
	{"tiny", "TINYINT", true, func(r *rand.Rand, i int) any { return i/40 - 120 + r.IntN(3) }},
	{"wild", "BIGINT", false, func(r *rand.Rand, _ int) any { return int64(r.Uint64()) >> r.IntN(64) }},
	{"single", "FLOAT", true, func(r *rand.Rand, i int) any { return fmt.Sprint(float64(i)/7 + r.Float64()) }},
	{"odd", "DOUBLE", false, func(r *rand.Rand, i int) any {
		switch {
		case i%3000 == 1000 || r.IntN(4000) == 0:
			return "NaN"
		case i < 900:
			return []string{"0.0", "-0.0"}[min(i%100, 1)]
		}
		return fmt.Sprint(math.Sin(float64(i)/900) * float64(i))
	}},
	{"price", "DECIMAL(10, 2)", true, func(r *rand.Rand, i int) any { return fmt.Sprintf("%d.%d", i-4000, r.IntN(100)) }},
	{"wide", "DECIMAL(30, 5)", true, func(r *rand.Rand, i int) any { return fmt.Sprintf("%d000000000000000.%d", i-4000, r.IntN(1000)) }},
	{"word", "STRING", true, func(r *rand.Rand, i int) any {
		return string([]rune("aZé中\uffee😀")[i/1500]) + fmt.Sprint(i/200+r.IntN(2))
	}},
	{"noise", "STRING", false, func(r *rand.Rand, _ int) any { return fmt.Sprintf("%x", r.Uint64()) }},
	{"long", "STRING", false, func(r *rand.Rand, i int) any {
		if i/2000 == 2 && r.IntN(50) == 0 {
			return strings.Repeat("é", 600) + fmt.Sprint(r.IntN(9))
		}
		return fmt.Sprintf("a\x00%d", r.IntN(9))
	}},
	{"padded", "CHAR(6)", false, func(_ *rand.Rand, i int) any { return fmt.Sprint(i / 500) }},
	{"bytes", "BYTES", false, func(r *rand.Rand, i int) any { return bytes.Repeat([]byte{byte(i / 36)}, r.IntN(9)) }},
	{"day", "DATE", true, func(_ *rand.Rand, i int) any {
		return time.Date(1570, 1, 1+3*i, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	}},
	{"moment", "TIMESTAMP(9)", true, func(r *rand.Rand, i int) any { return around1970(r, i) }},
	{"instant", "TIMESTAMP(6) WITH LOCAL TIME ZONE", true, func(r *rand.Rand, i int) any { return around1970(r, i)[:26] }},
	{"list", `{"type": "ARRAY", "element": "STRING"}`, false, func(r *rand.Rand, i int) any { return []any{fmt.Sprint(i), nil, "x"}[:r.IntN(4)] }},
	{"dict", `{"type": "MAP", "key": "STRING", "value": "INT"}`, false, func(_ *rand.Rand, i int) any { return harness.Row{fmt.Sprint(i % 5): i} }},
	{"pair", `{"type": "ROW", "fields": [{"id": 100, "name": "a", "type": "INT"}, {"id": 101, "name": "b", "type": "BOOLEAN"}]}`, false,
		func(r *rand.Rand, i int) any { return harness.Row{"a": []any{i, nil}[r.IntN(2)], "b": i%3 == 0} }},
}

func around1970(r *rand.Rand, i int) string {
	return time.Unix(int64(i-4000)*600, r.Int64N(1e9)).UTC().Format("2006-01-02T15:04:05.000000000")
}

// writeDrifting has Java write one file for each set of table options, and returns their paths.
func writeDrifting(t *testing.T, fields []spec.Field, layouts ...map[string]string) (paths []string) {
	random, rows := rand.New(rand.NewPCG(1, 2)), make([]harness.Row, driftingRows)
	for i := range rows {
		rows[i] = harness.Row{}
		for c, d := range drifting {
			// Each column has stretches with no NULL, with some, and with nothing else.
			if stretch := (i/1100 + c) % 6; c == 0 || stretch > 1 || stretch == 1 && random.IntN(4) > 0 {
				rows[i][d.name] = d.value(random, i)
			}
		}
	}
	warehouse := t.TempDir()
	var steps []harness.Step
	for n, options := range layouts {
		options["file.format"], options["orc.row.index.stride"], options["orc.stripe.row.count"] = "orc", "1000", "4000"
		options["orc.compress.size"], options["orc.buffer.size.enforce"], options["bucket"] = "3000", "true", "-1"
		table := fmt.Sprint("db.t", n)
		steps = append(steps, harness.Step{Op: harness.Create, Table: table, Schema: &spec.Schema{Fields: fields, Options: options}},
			harness.Step{Op: harness.Append, Table: table, Rows: rows})
	}
	harness.Do(t, harness.JavaPaimon, harness.Local(warehouse), steps...)
	if paths = must.Get(filepath.Glob(warehouse + "/db.db/*/bucket-0/*.orc")); len(paths) != len(layouts) {
		t.Fatalf("Java wrote %v", paths)
	}
	return paths
}

func TestSkippingGivesTheRowsOfAWholeRead(t *testing.T) {
	var fields []spec.Field
	for i, d := range drifting {
		fields = append(fields, formattest.Field(d.name, d.dataType))
		fields[i].ID = i
	}
	paths := writeDrifting(t, fields, map[string]string{"file.compression": "zstd"},
		map[string]string{"file.compression": "none", "orc.dictionary.key.threshold": "0"},
		map[string]string{"file.compression": "zlib", "orc.write.format": "0.11"})
	for i, path := range paths {
		t.Run(fmt.Sprint("java", i), func(t *testing.T) { checkSkipping(t, path, fields, time.UTC) })
	}
	// Arrow cannot write a CHAR.
	copied, args := slices.DeleteFunc(slices.Clone(fields), func(f spec.Field) bool { return f.Name == "padded" }), []string{paths[0]}
	for _, f := range copied {
		args = append(args, f.Name)
	}
	harness.Python(t, "orc_copy.py", args...)
	for i := range 4 {
		t.Run(fmt.Sprint("pyarrow", i), func(t *testing.T) { checkSkipping(t, fmt.Sprint(paths[0], ".", i), copied, time.UTC) })
	}
	t.Run("java in another zone", func(t *testing.T) {
		t.Setenv("_JAVA_OPTIONS", "-Duser.timezone=America/Los_Angeles")
		path := writeDrifting(t, fields, map[string]string{})[0]
		checkSkipping(t, path, fields, must.Get(javazone.Load("America/Los_Angeles")))
	})
}

func checkSkipping(t *testing.T, path string, fields []spec.Field, zone *time.Location) {
	data := must.Get(os.ReadFile(path))
	rowType := &spec.DataType{Kind: spec.Row, Fields: fields}
	// read visits the selected rows.
	read := func(s selection.Selection, visit func(position int, rows *column.Vector, i int)) {
		r := must.Get(Select(bytes.NewReader(data), int64(len(data)), fields, zone, s))
		for {
			batch, err := r.Next()
			if err == io.EOF { //nolint:errorlint // the contract is io.EOF itself
				return
			}
			must.Succeed(t, err)
			if opened := r.(*reader).opened; opened.places.misfit {
				t.Fatalf("the row index was of no use at row %d", r.Position())
			}
			rows := &column.Vector{Type: rowType, Layout: column.Struct, Len: batch.Len, Children: batch.Columns}
			for i := range batch.Len {
				visit(int(r.Position())+i, rows, i)
			}
		}
	}
	all := column.New(rowType, driftingRows)
	var lines []string
	read(selection.All, func(_ int, rows *column.Vector, i int) {
		all.AppendFrom(rows, i)
		lines = append(lines, string(column.AppendJSON(nil, rows, i)))
	})
	if stripes := len(must.Get(openFile(bytes.NewReader(data), int64(len(data)))).stripes); all.Len != driftingRows || stripes < 2 {
		t.Fatalf("the file has %d rows in %d stripes", all.Len, stripes)
	}

	random, skipped := rand.New(rand.NewPCG(3, 4)), map[string]bool{}
	for round := range 10 * len(fields) {
		s, tested := selection.All, round%len(fields)
		s.Rows, s.Limit = driftingRows, int64(random.IntN(3)*random.IntN(500))
		if random.IntN(4) > 0 {
			s.From = int64(random.IntN(driftingRows))
			s.To = s.From + int64(random.IntN(3000))
		}
		text := randomCondition(random, fields[tested], all.Children[tested], int(s.From))
		condition := must.Get(filter.Parse(text, fields))
		s.Tested, s.MayMatch = []int{tested}, func(stats func(int) (filter.Stats, bool)) bool {
			return condition.MayMatch(func(string) (filter.Stats, bool) { return stats(tested) })
		}
		given, last := map[int]bool{}, int(s.From)-1
		read(s, func(position int, rows *column.Vector, i int) {
			if position <= last || int64(position) >= s.To {
				t.Fatalf("rows %d to %d where %s: row %d follows %d", s.From, s.To, text, position, last)
			}
			// A wrong place shows at the start of a run of rows.
			if i < 40 || i%50 == 0 {
				if got := string(column.AppendJSON(nil, rows, i)); got != lines[position] {
					t.Fatalf("rows %d to %d where %s: row %d is\n%s\nwant\n%s", s.From, s.To, text, position, got, lines[position])
				}
			}
			given[position], last = true, position
		})
		for _, position := range condition.Select(fields, &column.Batch{Len: all.Len, Columns: all.Children}) {
			if s.From <= int64(position) && int64(position) < s.To && !given[position] {
				t.Fatalf("rows %d to %d where %s: row %d was skipped", s.From, s.To, text, position)
			}
		}
		if int64(len(given)) < min(s.To, driftingRows)-s.From {
			skipped[fields[tested].Name] = true
		}
	}
	for _, d := range drifting {
		if d.skips && !skipped[d.name] {
			t.Errorf("no filter on %s skipped a row", d.name)
		}
	}
}

// randomCondition compares a column with one of its values, often one at the edge of a row group.
func randomCondition(r *rand.Rand, f spec.Field, values *column.Vector, from int) string {
	row := min(from+r.IntN(2000), values.Len-1)
	if r.IntN(2) == 0 {
		row = max(row/500*500-r.IntN(2), 0)
	}
	if values.IsNull(row) || values.Children != nil || f.Type.Kind == spec.VarBinary || r.IntN(8) == 0 {
		return f.Name + []string{" is null", " is not null"}[r.IntN(2)]
	}
	return fmt.Sprintf("%s %s '%s'", f.Name, []string{"eq", "ne", "lt", "le", "gt", "ge"}[r.IntN(6)], column.AppendText(nil, values, row))
}

func TestCostFollowsTheSelection(t *testing.T) {
	const rows = 600_000
	path := filepath.Join(t.TempDir(), "file")
	harness.Python(t, "orc_large.py", path, fmt.Sprint(rows), "3", "zstd")
	data := must.Get(os.ReadFile(path))
	fields := must.Get(Fields(bytes.NewReader(data), int64(len(data))))
	condition := must.Get(filter.Parse("id eq 345678", fields))
	byID := func(stats func(int) (filter.Stats, bool)) bool {
		return condition.MayMatch(func(string) (filter.Stats, bool) { return stats(0) })
	}
	for name, c := range map[string]struct {
		selected             selection.Selection
		first, rows, percent int64
	}{
		"a tenth":  {selection.Selection{Rows: rows, From: 305_000, To: 365_000}, 305_000, 60_000, 18},
		"a filter": {selection.Selection{Rows: rows, To: rows, MayMatch: byID, Tested: []int{0}}, 340_000, 10_000, 5},
		"the head": {selection.Selection{Rows: rows, To: rows, Limit: 100}, 0, 100, 3},
	} {
		source := &countingReader{ReaderAt: bytes.NewReader(data)}
		r, next := must.Get(Select(source, int64(len(data)), fields, time.UTC, c.selected)), c.first
		for c.selected.Limit == 0 || next < c.selected.Limit {
			batch, err := r.Next()
			if err == io.EOF { //nolint:errorlint // the contract is io.EOF itself
				break
			}
			if err != nil || r.Position() != next || batch.Columns[0].Ints[0] != next {
				t.Fatalf("%s: at row %d: position %d, %v", name, next, r.Position(), err)
			}
			next += int64(batch.Len)
		}
		t.Logf("%s read %d of %d bytes", name, source.bytes, len(data))
		if next-c.first != c.rows || int64(source.bytes)*100 > c.percent*int64(len(data)) {
			t.Errorf("%s gave %d rows, want %d within %d%% of the file", name, next-c.first, c.rows, c.percent)
		}
	}
}

func TestMemoryOfManyColumns(t *testing.T) {
	const columns, mostPerColumn = 300, 160 << 10
	path := filepath.Join(t.TempDir(), "file")
	harness.Python(t, "orc_large.py", path, "40000", fmt.Sprint(columns), "zstd")
	file := must.Get(os.Open(path))
	defer file.Close()
	size := must.Get(file.Stat()).Size()
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := live()
	r := must.Get(Select(file, size, must.Get(Fields(file, size)), time.UTC, selection.All))
	var estimate int64
	for _, bytes := range r.(*reader).FieldMemory() {
		estimate += bytes
	}
	for range 12 {
		must.Get(r.Next())
	}
	held := live() - before
	t.Logf("it holds %d bytes, and estimated %d", held, estimate)
	if held > columns*mostPerColumn || held > estimate*5/4 || held < estimate/2 {
		t.Error("that is too much, or too far apart")
	}
	must.Succeed(t, r.Close())
}
