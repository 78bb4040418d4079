package load

import (
	"bytes"
	"context"
	"slices"
	"testing"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/rows/parts"
	"github.com/paimonfs/paimonfs/internal/rows/render"
	"github.com/paimonfs/paimonfs/internal/testkit/columntest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

func rendered(t testing.TB, o Options, batches ...*column.Batch) []byte {
	t.Helper()
	var file bytes.Buffer
	rows := &column.Rows{Fields: o.Fields, Splits: []column.Split{columntest.Split(batches...)}}
	if o.Format == Parquet {
		must.Succeed(t, render.Write(t.Context(), &file, render.Parquet, rows, 0))
		return file.Bytes()
	}
	c, err := cache.New(cache.Config{Dir: t.TempDir()})
	must.Succeed(t, err)
	defer c.Close()
	pool := render.NewPool(c)
	defer pool.Close()
	must.Succeed(t, pool.Stream(t.Context(), &file, render.Job{
		Form: render.Form{Format: render.Format(o.Format.Plain()), Dialect: o.Dialect, Gzip: o.Format != o.Format.Plain()},
		Parts: func(context.Context) (*parts.Set, error) {
			return &parts.Set{Fields: o.Fields, Parts: []parts.Part{{Rows: rows}}}, nil
		},
	}))
	return file.Bytes()
}

func TestWhatIsRenderedLoadsBack(t *testing.T) {
	schemas := map[string][]spec.Field{
		"every type":   columntest.EveryType(),
		"rows of NULL": columntest.SQLFields("a INT, b STRING"),
		"only strings": columntest.SQLFields("a STRING, b STRING"),
		"one string":   columntest.SQLFields("a STRING NOT NULL"),
		"one number":   columntest.SQLFields("a DOUBLE"),
		"nested keys":  columntest.SQLFields("a MAP<ROW<x INT, y STRING>, VARIANT>, b MULTISET<ARRAY<BYTES>>, c MAP<DOUBLE, TIME(0)>"),
	}
	for format, dialects := range map[Format][]string{
		CSV: {"", "semicolon,decimalcomma,crlf,bom", "decimalcomma", "pipe,quoteall,dayfirst", "tab,monthfirst,noheader", "noheader,crlf",
			"utf-16", "utf-16le,crlf", "gb18030"},
		TSV:       {"", "crlf,bom,decimalcomma,dayfirst", "noheader", "utf-16be"},
		JSONL:     {"", "crlf"},
		Parquet:   {""},
		CSVGzip:   {"utf-16"},
		TSVGzip:   {""},
		JSONLGzip: {""},
		XLSX:      {""},
	} {
		for _, words := range dialects {
			for name, fields := range schemas {
				t.Run(string(format)+" "+words+" "+name, func(t *testing.T) {
					o := optionsOf(t, format, words, "")
					o.Fields = slices.Clone(fields)
					batch := columntest.Random(uint64(len(words)), fields, 300)
					rows, err := readAll(t, rendered(t, o, batch), o)
					if err != nil {
						t.Fatal(err)
					}
					columntest.SameLines(t, rows[1:], appendRows(nil, batch))
				})
			}
		}
	}
}
