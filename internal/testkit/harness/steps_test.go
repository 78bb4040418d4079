//go:build interop

package harness

import (
	"testing"

	"github.com/paimonfs/paimonfs/spec"
)

// Each engine reads what the other wrote, so their steps mean the same.
func TestEnginesAgree(t *testing.T) {
	schema, err := spec.ParseSchema([]byte(`{"version": 3, "id": 0, "highestFieldId": 5, "fields": [
		{"id": 0, "name": "name", "type": "STRING"},
		{"id": 1, "name": "day", "type": "DATE"},
		{"id": 2, "name": "at", "type": "TIMESTAMP(6) WITH LOCAL TIME ZONE"},
		{"id": 3, "name": "price", "type": "DECIMAL(9, 2)"},
		{"id": 4, "name": "data", "type": "BLOB"},
		{"id": 5, "name": "pages", "type": {"type": "ARRAY", "element": "BLOB"}}],
		"options": {"row-tracking.enabled": "true", "data-evolution.enabled": "true", "deletion-vectors.enabled": "true"}}`))
	if err != nil {
		t.Fatal(err)
	}
	row := func(data, page any) Row {
		return Row{"name": "é", "day": "2026-01-31", "at": "2026-01-31T09:00:00.000120Z", "price": "1.50", "data": data, "pages": []any{page, nil}}
	}
	for i, writer := range Engines {
		t.Run(string(writer), func(t *testing.T) {
			t.Parallel()
			catalog := Local(t.TempDir())
			own := Do(t, writer, catalog,
				Step{Op: Create, Table: "db.t", Schema: schema},
				Step{Op: Append, Table: "db.t", Rows: []Row{{"name": "gone"}, row([]byte("old"), []byte("page"))}},
				Step{Op: Update, Table: "db.t", Rows: []Row{{"_ROW_ID": 1, "data": []byte("new")}}},
				Step{Op: Delete, Table: "db.t", Rows: []Row{{"_ROW_ID": 0}}},
				Step{Op: Scan, Table: "db.t", RowIDs: true},
			)
			want := row(Digest([]byte("new")), Digest([]byte("page")))
			Same(t, "the other engine's read", Read(t, Engines[1-i], catalog, "db.t")["db.t"], []Row{want})
			want["_ROW_ID"] = 1
			Same(t, "the writer's read", own[4], []Row{want})
		})
	}
}
