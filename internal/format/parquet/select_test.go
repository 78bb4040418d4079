package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/format/selection"
	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

// where adds a filter to a selection.
func where(s selection.Selection, e *filter.Expr, fields []spec.Field) selection.Selection {
	positions := map[string]int{}
	for _, name := range e.Columns() {
		positions[name] = slices.IndexFunc(fields, func(f spec.Field) bool { return f.Name == name })
		s.Tested = append(s.Tested, positions[name])
	}
	var tested []spec.Field
	for _, at := range s.Tested {
		tested = append(tested, fields[at])
	}
	s.Match = func(batch *column.Batch) []int { return e.Select(tested, batch) }
	s.MayMatch = func(stats func(int) (filter.Stats, bool)) bool {
		return e.MayMatch(func(name string) (filter.Stats, bool) { return stats(positions[name]) })
	}
	return s
}

// selected returns the rows that a reader gives, and their positions.
func selected(t testing.TB, r selection.Reader) (lines []string, positions []int) {
	t.Helper()
	for {
		batch, err := r.Next()
		if errors.Is(err, io.EOF) {
			return lines, positions
		} else if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, ct.Lines(batch)...)
		for i := range batch.Len {
			positions = append(positions, int(r.Position())+i)
		}
	}
}

// clustered returns random rows in which each column is sorted, apart from a few
// strays, and then turned by its own amount. NULL and NaN so fill whole pages too.
func clustered(seed uint64, fields []spec.Field, n int) *column.Batch {
	r, batch := rand.New(rand.NewPCG(seed, 1)), ct.Random(seed, fields, n)
	for c, v := range batch.Columns {
		order := r.Perm(n)
		slices.SortFunc(order, func(i, j int) int { return column.Compare(v, i, v, j) })
		for range 4 {
			i, j := r.IntN(n), r.IntN(n)
			order[i], order[j] = order[j], order[i]
		}
		turn := r.IntN(n)
		batch.Columns[c] = v.Take(slices.Concat(order[turn:], order[:turn]))
	}
	return batch
}

func randomCondition(r *rand.Rand, fields []spec.Field, all *column.Batch) string {
	if r.IntN(4) == 0 {
		return "(" + randomCondition(r, fields, all) + []string{" AND ", " OR "}[r.IntN(2)] + randomCondition(r, fields, all) + ")"
	}
	c, row := r.IntN(len(fields)), r.IntN(all.Len)
	name, v := `"`+fields[c].Name+`" `, all.Columns[c]
	if v.IsNull(row) || v.Layout == column.List || v.Layout == column.Struct {
		return name + []string{"IS NULL", "IS NOT NULL"}[r.IntN(2)]
	}
	operator, text := []string{"=", "=", "<>", "<", "<=", ">", ">="}[r.IntN(7)], string(column.AppendText(nil, v, row))
	if v.Type.Kind == spec.VarBinary {
		return fmt.Sprintf("%s%s X'%x'", name, operator, v.Bytes(row))
	}
	if runes := []rune(text); v.Type.Kind == spec.VarChar && r.IntN(3) == 0 {
		return name + "LIKE '" + strings.ReplaceAll(string(runes[:r.IntN(len(runes)+1)]), `\`, "_") + "%'"
	}
	return name + operator + " '" + text + "'"
}

// checkSelections compares random selections with the rows that the file was written
// from. It returns the share of the filters that left some rows out.
func checkSelections(t *testing.T, data []byte, fields []spec.Field, all *column.Batch, rounds int) float64 {
	t.Helper()
	r, f := rand.New(rand.NewPCG(uint64(len(data)), 2)), openFile(t, data)
	var filters, skipping float64
	for round := range rounds {
		s, text := selection.All, "TRUE"
		if s.Rows = int64(all.Len); r.IntN(3) == 0 {
			s.From = r.Int64N(s.Rows)
			s.To = s.From + r.Int64N(1+s.Rows>>r.IntN(8))
		}
		if r.IntN(3) == 0 {
			s.Limit = 1 + r.Int64N(500)
		}
		if round%5 > 0 {
			text = randomCondition(r, fields, all)
		}
		e, err := filter.Parse(text, fields)
		if err != nil {
			t.Fatal(err)
		}
		read, want := []spec.Field{}, &column.Batch{Len: all.Len}
		for c, field := range fields {
			if slices.Contains(e.Columns(), field.Name) || r.IntN(len(fields)) < 3 {
				read, want.Columns = append(read, field), append(want.Columns, all.Columns[c])
			}
		}
		if s = where(s, e, read); round%2 == 0 {
			s.Match = nil
		}
		rows := must.Get(f.Select(read, s))
		if r.IntN(2) == 0 {
			rows.(*reader).LimitMemory(r.Int64N(4096))
		}
		lines, positions := selected(t, rows)

		about := fmt.Sprintf("rows %d to %d, limit %d, where %s", s.From, s.To, s.Limit, text)
		for i, position := range positions {
			if int64(position) < s.From || int64(position) >= s.To || i > 0 && position <= positions[i-1] {
				t.Fatalf("%s: row %d is at %d", about, i, position)
			}
		}
		if !slices.Equal(lines, ct.Lines(want.Take(positions))) {
			t.Errorf("%s: other values", about)
			ct.SameLines(t, lines, ct.Lines(want.Take(positions)))
		}
		for _, position := range e.Select(read, want) {
			if _, found := slices.BinarySearch(positions, position); !found && int64(position) >= s.From && int64(position) < s.To {
				t.Fatalf("%s: row %d is left out", about, position)
			}
		}
		if round%5 > 0 {
			if filters++; int64(len(positions)) < min(s.To, s.Rows)-s.From {
				skipping++
			}
		}
	}
	return skipping / filters
}

func readWhole(t *testing.T, data []byte, fields []spec.Field) *column.Batch {
	all := &column.Batch{}
	for _, f := range fields {
		all.Columns = append(all.Columns, column.New(f.Type, 0))
	}
	for _, batch := range must.Get(readFile(data, fields)) {
		for c, v := range batch.Columns {
			for i := range batch.Len {
				all.Columns[c].AppendFrom(v, i)
			}
		}
		all.Len += batch.Len
	}
	return all
}

func withoutPageIndex(data []byte) []byte {
	return withFooter(data, func(meta *footer) {
		for _, g := range meta.RowGroups {
			for c := range g.Columns {
				g.Columns[c].OffsetIndexOffset, g.Columns[c].ColumnIndexOffset = 0, 0
			}
		}
	})
}

func TestSkippingEqualsNotSkipping(t *testing.T) {
	for version := 1; version <= 2; version++ {
		data, want := foreignFile(t, 2000, library.DataPageVersion(version), library.DataPageStatistics(true))
		all := readWhole(t, data, foreignFields)
		ct.SameLines(t, ct.Lines(all), want)
		for _, data := range [][]byte{data, withoutPageIndex(data)} {
			if share := checkSelections(t, data, foreignFields, all, 100); share < 0.05 {
				t.Errorf("only %.2f of the filters skip rows of version %d", share, version)
			}
		}
	}
	fields := ct.Fields("n INT", "s STRING", "f DOUBLE", "ts TIMESTAMP(6)")
	all := clustered(1, fields, 70_000)
	if checkSelections(t, writeFile(t, fields, all), fields, all, 10) == 0 {
		t.Error("no filter skips rows of our own file")
	}
}

type orderRow struct {
	ID   int64   `parquet:"id"`
	Text string  `parquet:"text"`
	List []int64 `parquet:"list"`
}

var orderFields = append(ct.Fields("id BIGINT", "text STRING"), spec.Field{Name: "list", Type: ct.Array(column.BigIntType)})

// ordersFile has two row groups of many pages, with the row's position as its id.
func ordersFile(t *testing.T) []byte {
	r, rows := rand.New(rand.NewPCG(3, 3)), make([]orderRow, 100_000)
	for i := range rows {
		rows[i] = orderRow{int64(i), fmt.Sprint(r.Uint64(), r.Uint64()), []int64{r.Int64(), r.Int64()}}
	}
	var file bytes.Buffer
	if err := library.Write(&file, rows, library.PageBufferSize(32<<10), library.MaxRowsPerRowGroup(50_000), library.DataPageStatistics(true)); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestASelectionCostsAboutItsRows(t *testing.T) {
	indexed := ordersFile(t)
	bare := withoutPageIndex(indexed)
	byID := where(selection.All, must.Get(filter.Parse("id = 90000", orderFields)), orderFields)
	for name, test := range map[string]struct {
		data      []byte
		fields    []spec.Field
		selection selection.Selection
		first     string
	}{
		"range by the index":  {indexed, orderFields, selection.Selection{Rows: -1, From: 90_000, To: 90_500}, "[90000,"},
		"range by headers":    {bare, orderFields[:2], selection.Selection{Rows: -1, From: 90_000, To: 90_500}, "[90000,"},
		"filter by the index": {indexed, orderFields, byID, "[90000,"},
		"filter by headers":   {bare, orderFields[:2], byID, "[90000,"},
		"limit":               {indexed, orderFields, selection.Selection{Rows: -1, To: math.MaxInt64, Limit: 100}, "[99,"},
	} {
		source := &recordingFile{Reader: bytes.NewReader(test.data)}
		r := must.Get(Select(source, source.Size(), test.fields, test.selection))
		var lines []string
		if test.selection.Limit > 0 {
			lines = ct.Lines(must.Get(r.Next()))
		} else {
			lines, _ = selected(t, r)
		}
		if !slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, test.first) }) {
			t.Errorf("%s: no row starts with %s", name, test.first)
		}
		if most := len(test.data) / 14; source.read > most || source.prefetched > most {
			t.Errorf("%s: read %d bytes and prefetched %d, of %d", name, source.read, source.prefetched, len(test.data))
		}
	}
}

func TestOtherColumnsAreReadOnlyWhereARowMatches(t *testing.T) {
	data := ordersFile(t)
	all := readWhole(t, data, orderFields)
	textBytes := 0
	for _, g := range openFile(t, data).groups {
		textBytes += int(g.Columns[1].MetaData.V.CompressedBytes)
	}
	for _, test := range []struct {
		condition string
		most      int
	}{
		{fmt.Sprintf("text IN ('%s', '%s')", all.Columns[1].Bytes(777), all.Columns[1].Bytes(70_001)), textBytes + len(data)/20},
		{"text LIKE '1%'", len(data) + textBytes/10},
	} {
		e, source := must.Get(filter.Parse(test.condition, orderFields)), &recordingFile{Reader: bytes.NewReader(data)}
		lines, positions := selected(t, must.Get(Select(source, source.Size(), orderFields, where(selection.All, e, orderFields))))
		ct.SameLines(t, lines, ct.Lines(all.Take(positions)))
		for _, position := range e.Select(orderFields, all) {
			if _, found := slices.BinarySearch(positions, position); !found {
				t.Fatalf("%s: row %d is left out", test.condition, position)
			}
		}
		if source.read > test.most {
			t.Errorf("%s: read %d bytes of %d, want at most %d", test.condition, source.read, len(data), test.most)
		}
	}
}

func TestADamagedOffsetIndexGivesNoOtherRows(t *testing.T) {
	data, want := foreignFile(t, 800)
	for _, field := range []int{0, 8} {
		fields, all := foreignFields[field:field+1], readLines(t, data, foreignFields[field:field+1])
		chunk := openFile(t, data).groups[0].Columns[field]
		for bit := range 8 * int64(chunk.OffsetIndexLength) {
			damaged := slices.Clone(data)
			damaged[chunk.OffsetIndexOffset+bit/8] ^= 1 << (bit % 8)
			batches, err := ct.ReadAll(must.Get(openFile(t, damaged).Select(fields, selection.Selection{Rows: int64(len(want)), From: 500, To: 520})))
			if errors.Is(err, errPanic) || err == nil && !slices.Equal(ct.Lines(batches...), all[500:520]) {
				t.Fatalf("bit %d of the index of %s gives other rows, or error %v", bit, fields[0].Name, err)
			}
		}
	}
}

// Each file has one row that matches, and statistics that a careless reader would skip it by.
func TestMisleadingStatisticsAreNotUsed(t *testing.T) {
	const java = "parquet-mr version 1.13.1 (build x)"
	bounds := func(low, high string) statistics { return statistics{Min: thrift.New(low), Max: thrift.New(high)} }
	signed := func(low, high string) statistics {
		return statistics{SignedMin: thrift.New(low), SignedMax: thrift.New(high)}
	}
	float := func(f float64) string { return string(le.AppendUint64(nil, math.Float64bits(f))) }
	of := func(physical format.Type) schemaElement { return leaf("c", format.Optional, physical) }
	unsigned, decimal := of(format.Int32), of(format.FixedLenByteArray)
	unsigned.ConvertedType = thrift.New(deprecated.Uint32)
	decimal.TypeLength, decimal.ConvertedType = thrift.New(int32(2)), thrift.New(deprecated.Decimal)
	const text = "\x01\x00\x00\x00m"

	for name, test := range map[string]struct {
		element          schemaElement
		value            string // empty for NULL
		stats            statistics
		writer           string
		column, filter   string
		unordered, skips bool
	}{
		"sound numbers":     {of(format.Int32), ints[int32](5), bounds(ints[int32](5), ints[int32](5)), "other", "INT", "c = 6", false, true},
		"sound old numbers": {of(format.Int32), ints[int32](5), signed(ints[int32](5), ints[int32](5)), "other", "INT", "c = 6", true, true},
		"sound text":        {of(format.ByteArray), text, bounds("l", "n"), java, "STRING", "c = 'z'", false, true},
		"sound decimal":     {decimal, "\x01\x00", bounds("\x01\x00", "\x01\x00"), java, "DECIMAL(4, 0)", "c = 3", false, true},
		"no null count":     {of(format.Int32), "", statistics{}, java, "INT", "c IS NULL", false, false},
		"signed text":       {of(format.ByteArray), text, signed("a", "b"), java, "STRING", "c = 'm'", false, false},
		"no column order":   {of(format.ByteArray), text, bounds("a", "b"), java, "STRING", "c = 'm'", true, false},
		"old parquet-mr":    {of(format.ByteArray), text, bounds("a", "b"), "parquet-mr version 1.9.0", "STRING", "c = 'm'", false, false},
		"old Arrow":         {of(format.ByteArray), "", statistics{NullCount: thrift.New(int64(0))}, "parquet-cpp-arrow version 5.0.0", "STRING", "c IS NULL", false, false},
		"NaN left out":      {of(format.Double), float(math.NaN()), bounds(float(1), float(2)), java, "DOUBLE", "c > 5", false, false},
		"NaN as a bound":    {of(format.Double), float(1), bounds(float(math.NaN()), float(0)), java, "DOUBLE", "c = 1", false, false},
		"unsigned":          {unsigned, ints[int32](-1), bounds(ints[int32](1), ints[int32](2)), java, "BIGINT", "c > 5", false, false},
		"narrowed":          {of(format.Int32), ints[int32](100), bounds(ints[int32](1), ints[int32](258)), java, "TINYINT", "c = 100", false, false},
		"cut decimal":       {decimal, "\x01\x00", bounds("\x01", "\x02"), java, "DECIMAL(4, 0)", "c = 256", false, false},
		"INT96": {of(format.Int96), ints[int32](0, 0, julianEpoch), bounds(ints[int32](0, 0, julianEpoch+1), ints[int32](0, 0, julianEpoch+1)),
			java, "TIMESTAMP(9)", "c = '1970-01-01 00:00:00'", false, false},
	} {
		page := craftedPage{defs: []uint8{uint8(min(len(test.value), 1))}, values: test.value}
		data := withFooter(craftedFile{path: []schemaElement{test.element}, rows: 1, pages: []craftedPage{page}}.bytes(t), func(meta *footer) {
			meta.CreatedBy, meta.RowGroups[0].Columns[0].MetaData.V.Statistics = test.writer, &test.stats
			if !test.unordered {
				meta.ColumnOrders = []columnOrder{{TypeDefined: thrift.New(struct{}{})}}
			}
		})
		fields := ct.Fields("c " + test.column)
		s := where(selection.All, must.Get(filter.Parse(test.filter, fields)), fields)
		if lines, _ := selected(t, must.Get(openFile(t, data).Select(fields, s))); test.skips != (len(lines) == 0) {
			t.Errorf("%s: the rows are %v", name, lines)
		}
	}
}
