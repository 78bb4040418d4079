//go:build interop

package formats

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/rest"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/resttest"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/local"
)

var (
	flatColumns = []string{
		"id INT NOT NULL", "part STRING", "flag BOOLEAN", "tiny TINYINT", "big BIGINT", "single FLOAT", "real DOUBLE", "price DECIMAL(10, 2)", "wide DECIMAL(30, 4)",
		"text STRING", "code CHAR(3)", "bytes BYTES", "day DATE", "clock TIME(3)", "moment TIMESTAMP(9)", "instant TIMESTAMP(3) WITH LOCAL TIME ZONE",
	}
	nestedColumns = append(slices.Clone(flatColumns),
		`list {"type": "ARRAY", "element": "DATE"}`, `dict {"type": "MAP", "key": "INT", "value": {"type": "ARRAY", "element": "STRING"}}`,
		`pair {"type": "ROW", "fields": [{"id": 100, "name": "a", "type": "DECIMAL(5, 1)"}, {"id": 101, "name": "b", "type": "BYTES"}]}`)
)

func awkwardRows() (rows []harness.Row) {
	for i, text := range []string{"plain", "", " ", `a,b;c`, `"`, `say "hi"`, `back\slash\`, `'é中😀'`, "NULL", "\ttab"} {
		rows = append(rows, harness.Row{
			"id": i, "part": []string{"a", "b/c=d%"}[i%2], "flag": i%2 == 0, "tiny": -128 + i, "big": int64(1)<<62 + int64(i),
			"single": []string{"0.1", "NaN", "-1.0E10"}[i%3], "real": []string{"-0.0", "Infinity", "1.0E-300"}[i%3],
			"price": "-0.05", "wide": "12345678901234567890.5", "text": text, "code": "x", "bytes": []byte(text),
			"day": []string{"2026-01-31", "0001-01-01"}[i%2], "clock": "23:59:01.25",
			"moment": []string{"1969-12-31T23:59:58.123456789", "2026-07-01T00:00:00"}[i%2], "instant": "2026-07-01T12:00:00.5Z",
			"list": []any{"2026-01-31", nil}, "dict": harness.Row{"1": []any{text}, "2": nil}, "pair": harness.Row{"a": "1.5"},
		})
	}
	return append(rows, harness.Row{"id": len(rows), "part": "a"})
}

// schemaOf takes the options' keys and values in turn.
func schemaOf(columns []string, options ...string) *spec.Schema {
	schema := sample.Schema(columns...)
	schema.Options = map[string]string{}
	for pair := range slices.Chunk(options, 2) {
		schema.Options[pair[0]] = pair[1]
	}
	return schema
}

// ourRows returns a table's rows in the form in which they are compared.
func ourRows(t *testing.T, c catalog.Catalog, name string, q plan.Query) (result []harness.Row, _ error) {
	ctx := t.Context()
	view, err := plan.Current(ctx, must.Get(c.Table(ctx, catalog.Identifier{Database: "db", Object: name})), nil)
	if err == nil {
		view, err = view.Listed(ctx, q)
	}
	if err != nil {
		return nil, err
	}
	rows, err := read.Rows(ctx, view, q)
	if err != nil {
		return nil, err
	}
	rowType := &spec.DataType{Kind: spec.Row, Fields: rows.Fields}
	for _, split := range rows.Splits {
		r, err := split(ctx)
		if err != nil {
			return nil, err
		}
		defer r.Close()
		for batch, err := r.Next(); err != io.EOF; batch, err = r.Next() { //nolint:errorlint // the contract is io.EOF itself
			if err != nil {
				return nil, err
			}
			for i := range batch.Len {
				var row harness.Row
				decode(t, column.AppendJSON(nil, &column.Vector{Type: rowType, Layout: column.Struct, Len: batch.Len, Children: batch.Columns}, i), &row)
				result = append(result, row)
			}
		}
	}
	return respelled(result), nil
}

func decode(t *testing.T, text []byte, into any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	must.Succeed(t, decoder.Decode(into))
}

// respelled gives floats one spelling.
func respelled(rows []harness.Row) []harness.Row {
	for _, row := range rows {
		if n, ok := row["real"].(json.Number); ok {
			row["real"] = must.Get(n.Float64())
		}
		if n, ok := row["single"].(json.Number); ok {
			row["single"] = float32(must.Get(n.Float64()))
		}
	}
	return rows
}

// lake is a REST catalog of format tables.
type lake struct {
	t      *testing.T
	server *resttest.Server
	tables map[string][]harness.Row // and the rows that Java is to write to each
}

func newLake(t *testing.T) *lake {
	return &lake{t: t, server: resttest.New(t, resttest.Config{}), tables: map[string][]harness.Row{}}
}

// add makes a table of files, given as paths and contents in turn, and returns its directory.
func (l *lake) add(name string, schema *spec.Schema, files ...string) string {
	dir := l.t.TempDir()
	schema.Options["type"] = "format-table"
	l.server.AddTable("db", name, resttest.Table{Location: dir, Schema: schema, Options: schema.Options})
	l.tables["db."+name] = nil
	writeFiles(l.t, dir, files...)
	return dir
}

func writeFiles(t *testing.T, dir string, files ...string) {
	for file := range slices.Chunk(files, 2) {
		path := filepath.Join(dir, file[0])
		must.Succeed(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must.Succeed(t, os.WriteFile(path, []byte(file[1]), 0o644))
	}
}

// compare requires of each table the rows that Java reads, or an error where Java has one.
// It returns how many rows each has, or -1 for an error.
func (l *lake) compare() map[string]int {
	t := l.t
	cmd := harness.JavaCommand(t, "FormatTables")
	cmd.Stdin = bytes.NewReader(must.Get(json.Marshal(harness.Row{"catalog": l.server.Options(), "tables": l.tables})))
	var answers map[string]struct {
		Rows  []harness.Row
		Error string
	}
	decode(t, harness.Output(t, cmd), &answers)

	files := must.Get(cache.New(cache.Config{}))
	defer files.Close()
	c := must.Get(rest.Open(t.Context(), rest.Config{Options: l.server.Options(), Cache: files, Stores: func(map[string]string) storage.Store { return local.New() }}))
	defer c.Close()
	counts := map[string]int{}
	for id := range l.tables {
		name, java := id[len("db."):], answers[id]
		rows, err := ourRows(t, c, name, plan.Query{})
		switch counts[name] = len(rows); {
		case err == nil && java.Error == "":
			sameRows(t, name, rows, respelled(java.Rows))
		case err == nil || java.Error == "":
			t.Errorf("%s: we read %.300v (%v), and Java %.300v (%s)", name, rows, err, java.Rows, java.Error)
		default:
			counts[name] = -1
		}
	}
	return counts
}

// sameRows shows only the rows that differ.
func sameRows(t *testing.T, name string, got, want []harness.Row) {
	t.Helper()
	excess := map[string]int{}
	for sign, rows := range map[int][]harness.Row{1: got, -1: want} {
		for _, row := range rows {
			excess[string(must.Get(json.Marshal(row)))] += sign
		}
	}
	shown := 0
	for _, line := range slices.Sorted(maps.Keys(excess)) {
		if excess[line] != 0 && shown < 10 {
			t.Errorf("%s has, compared with Java, %+d of %s", name, excess[line], line)
			shown++
		}
	}
}
