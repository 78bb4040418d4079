//go:build corpus

package read_test

import (
	"bytes"
	"encoding/json"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
)

type answer struct {
	DB, Table  string
	Partitions []string
	Rows       []json.RawMessage
	RowsError  string                       `json:"rows_error"`
	RowsAt     map[string][]json.RawMessage `json:"rows_at"`
}

func TestCorpus(t *testing.T) {
	corpus := os.Getenv("PAIMONFS_CORPUS")
	answers, _ := filepath.Glob(filepath.Join(corpus, "expected", "*.json"))
	if len(answers) == 0 {
		t.Fatalf("PAIMONFS_CORPUS=%q holds no answers", corpus)
	}
	for _, file := range answers {
		var want answer
		must.Succeed(t, json.Unmarshal(must.Get(os.ReadFile(file)), &want))
		t.Run(want.DB, func(t *testing.T) {
			ctx := t.Context()
			table := catalogtest.OpenTable(t, filepath.Join(corpus, "warehouse", want.DB+".db", want.Table))
			view := must.Get(plan.Latest(ctx, table, nil))
			if got := tabletest.PartitionPaths(t, view, plan.Query{}); !slices.Equal(slices.DeleteFunc(got, func(p string) bool { return p == "" }), want.Partitions) {
				t.Errorf("partitions are %q, want %q", got, want.Partitions)
			}
			if want.RowsError != "" {
				if rows, err := tabletest.TryLines(t, view, plan.Query{}); err == nil {
					t.Errorf("got %d rows, but %s", len(rows), want.RowsError)
				}
				return
			}
			sameRows(t, view, want.Rows)
			for id, rows := range want.RowsAt {
				snapshot := must.Get(table.Snapshot(ctx, must.Get(strconv.ParseInt(id, 10, 64))))
				sameRows(t, must.Get(plan.At(ctx, table, snapshot, nil)), rows)
			}
		})
	}
}

func sameRows(t *testing.T, view *plan.View, want []json.RawMessage) {
	t.Helper()
	var q plan.Query
	for _, f := range view.Schema.Fields {
		if !strings.Contains(f.Type.String(), "BLOB") {
			q.Columns = append(q.Columns, f.Name)
		}
	}
	var expected, got []string
	for _, row := range want {
		expected = append(expected, canonical(t, row))
	}
	rows, err := read.Rows(t.Context(), view, q)
	must.Succeed(t, err)
	batches, err := tabletest.ReadAll(t, rows)
	must.Succeed(t, err)
	for _, batch := range batches {
		for i := range batch.Len {
			got = append(got, canonical(t, jsonRow(q.Columns, batch, i)))
		}
	}
	slices.Sort(expected)
	slices.Sort(got)
	if !slices.Equal(got, expected) {
		t.Errorf("snapshot %d has\n%s\nwant\n%s", view.Snapshot.ID, strings.Join(got, "\n"), strings.Join(expected, "\n"))
	}
}

// canonical sorts keys and spells numbers by their exact value.
func canonical(t *testing.T, row []byte) string {
	var exact func(any) any
	exact = func(value any) any {
		switch value := value.(type) {
		case json.Number:
			number, _ := new(big.Rat).SetString(string(value))
			return []string{"number", number.RatString()}
		case []any:
			for i := range value {
				value[i] = exact(value[i])
			}
		case map[string]any:
			for key := range value {
				value[key] = exact(value[key])
			}
		}
		return value
	}
	decoder := json.NewDecoder(bytes.NewReader(row))
	decoder.UseNumber()
	var value any
	must.Succeed(t, decoder.Decode(&value))
	return string(must.Get(json.Marshal(exact(value))))
}

func jsonRow(names []string, batch *column.Batch, i int) []byte {
	row := map[string]json.RawMessage{}
	for c, name := range names {
		row[name] = column.AppendJSON(nil, batch.Columns[c], i)
	}
	return must.Get(json.Marshal(row))
}
