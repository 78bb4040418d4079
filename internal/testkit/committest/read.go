package committest

import (
	"encoding/json"
	"errors"
	"io"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

// View returns the latest view of a table, past the cache.
func View(t testing.TB, table catalog.Table) *plan.View {
	t.Helper()
	table.Refresh()
	view, err := plan.Latest(t.Context(), table, nil)
	must.Succeed(t, err)
	return view
}

// Read returns a table's rows by our own reader, as the harness would give them.
// They have their ids if the table tracks rows.
func Read(t testing.TB, table catalog.Table) []Row {
	t.Helper()
	view := View(t, table)
	var plain []string
	var blobs []spec.Field
	for _, field := range view.Schema.Fields {
		if plan.InBlobFiles(view.Schema, field) {
			blobs = append(blobs, field)
		} else {
			plain = append(plain, field.Name)
		}
	}
	if options.RowTracking.Of(view.Schema) {
		plain = append(plain, plan.RowID)
	}
	rows := readPlain(t, view, plain)
	for _, field := range blobs {
		index, err := blobindex.Open(t.Context(), view, field.Name, blobindex.Sources{})
		must.Succeed(t, err)
		for _, row := range rows {
			found, err := index.RowByID(t.Context(), rowID(t, row))
			must.Succeed(t, err)
			row[field.Name] = readBlob(t, field, found)
		}
	}
	return rows
}

func rowID(t testing.TB, row Row) (id int64) {
	t.Helper()
	must.Succeed(t, json.Unmarshal(row[plan.RowID].(json.RawMessage), &id))
	return id
}

func readPlain(t testing.TB, view *plan.View, columns []string) (rows []Row) {
	t.Helper()
	result, err := read.Rows(t.Context(), view, plan.Query{Columns: columns})
	must.Succeed(t, err)
	for _, split := range result.Splits {
		reader, err := split(t.Context())
		must.Succeed(t, err)
		for {
			batch, err := reader.Next()
			if errors.Is(err, io.EOF) {
				break
			}
			must.Succeed(t, err)
			for i := range batch.Len {
				row := Row{}
				for c, field := range result.Fields {
					row[field.Name] = json.RawMessage(column.AppendJSON(nil, batch.Columns[c], i))
				}
				rows = append(rows, row)
			}
		}
		must.Succeed(t, reader.Close())
	}
	return rows
}

func readBlob(t testing.TB, field spec.Field, row *blobindex.Row) any {
	t.Helper()
	if row.IsNull() {
		return nil
	}
	if field.Type.Kind == spec.Blob {
		return digest(t, row.File())
	}
	elements, err := row.Elements(t.Context())
	must.Succeed(t, err)
	array, entries := []any{}, Row{}
	for _, element := range elements {
		value := digest(t, element.File)
		array, entries[element.Name] = append(array, value), value
	}
	if field.Type.Kind == spec.Map {
		return entries
	}
	return array
}

func digest(t testing.TB, file *blobindex.File) any {
	t.Helper()
	if file == nil {
		return nil
	}
	r, err := file.Stream(t.Context())
	must.Succeed(t, err)
	defer r.Close()
	data, err := io.ReadAll(r)
	must.Succeed(t, err)
	return harness.Digest(data)
}
