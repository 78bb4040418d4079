package render

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/rows/dialect"
	ct "github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

// plainLines gives every value to its cellFunc.
func plainLines(f *lineFormat, batch *column.Batch) (text []byte) {
	for i := range batch.Len {
		for c, v := range batch.Columns {
			if text = append(text, f.before[c]...); v.IsNull(i) {
				text = append(text, f.null...)
			} else {
				text = f.cell(v)(text, v, i)
			}
		}
		text = append(text, f.end...)
	}
	return text
}

// awkwardStrings has mostly plain values, with one of some pieces at any place in the others.
func awkwardStrings(r *rand.Rand, n int, pieces []string) *column.Vector {
	v := column.New(column.StringType, n)
	for range n {
		switch head, tail := strings.Repeat("a", r.IntN(20)), strings.Repeat("z", r.IntN(20)); r.IntN(8) {
		case 0:
			v.AppendNull()
		case 1:
			v.AppendString(pieces[r.IntN(len(pieces))])
		case 2:
			v.AppendString(head + pieces[r.IntN(len(pieces))] + tail)
		default:
			v.AppendString(head + tail)
		}
	}
	return v
}

func TestShortcutsGiveTheTextOfThePlainPath(t *testing.T) {
	forms := []Form{
		{Format: JSONL}, {Format: TSV}, {Format: CSV},
		{Format: TSV, Dialect: dialect.Dialect{DecimalComma: true}},
		{Format: CSV, Dialect: dialect.Dialect{QuoteAll: true}},
		{Format: CSV, Dialect: dialect.Dialect{DecimalComma: true, CRLF: true}},
		{Format: CSV, Dialect: dialect.Dialect{Separator: ';', DateOrder: dialect.DayFirst}},
		{Format: CSV, Dialect: dialect.Dialect{Separator: '\t'}},
	}
	valid := []string{"", " ", "é", "日本", "\u2028", "\u0085", "\ufffd"}
	for c := range rune(128) {
		valid = append(valid, string(c), `"`, ",", `\`)
	}
	// The halves of a character are valid together, but not as neighbouring values.
	pieces := [][]string{valid, {"\xc3", "\xa9"}, {"\xff", "é", `"`}}
	for seed := range uint64(60) {
		r, rows := rand.New(rand.NewPCG(seed, 1)), 2+int(seed*seed)/12
		fields := ct.EveryType()
		all := ct.Random(seed, fields, rows)
		for _, name := range []string{"s", "eleven long", "twelve long.", "a name that is longer"} {
			fields = append(fields, spec.Field{Name: name, Type: column.StringType})
			all.Columns = append(all.Columns, awkwardStrings(r, rows, pieces[seed%3]))
		}
		from := r.IntN(rows / 2)
		all = all.Slice(from, rows-r.IntN(rows/2))
		for _, form := range forms {
			for _, first := range []int{0, len(fields) - 1} {
				f := must.Get(newLineFormat(form.Format, form.Dialect, fields[first:]))
				batch := &column.Batch{Len: all.Len, Columns: all.Columns[first:]}
				if got, want := f.appendUTF8(nil, batch), plainLines(f, batch); !bytes.Equal(got, want) {
					ct.SameLines(t, strings.Split(string(got), "\n"), strings.Split(string(want), "\n"))
					t.Fatalf("seed %d, %+v: the text differs", seed, form)
				}
			}
		}
	}
}
