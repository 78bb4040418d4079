package read_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
	"github.com/paimonfs/paimonfs/spec"
)

func TestPathsAreMadeOnlyForTheBlobColumnsOfAQuery(t *testing.T) {
	tb := tabletest.New(t, "id INT; a BLOB; b BLOB", evolving...)
	tb.Commit(tb.ColumnFile("id", 0, 1, "7", "8"))
	onPath := must.Get(filter.Parse("b = 'b/1'", []spec.Field{{Name: "b", Type: column.StringType}}))
	for _, c := range []struct {
		q           plan.Query
		asked, want []string
	}{
		{columns("id"), nil, []string{"7", "8"}},
		{columns("b", "id"), []string{"b"}, []string{"b/0,7", "b/1,8"}},
		{all, []string{"a", "b"}, []string{"7,a/0,b/0", "8,a/1,b/1"}},
		{plan.Query{Columns: []string{"id"}, Filter: onPath}, []string{"b"}, []string{"8"}},
	} {
		var asked []string
		rows := must.Get(read.RowsWithPaths(t.Context(), tb.View(), c.q, func(_ context.Context, _ *plan.View, name string) (*read.PathColumn, error) {
			asked = append(asked, name)
			return pathsByRowID(name), nil
		}))
		if got := tabletest.Lines(must.Get(tabletest.ReadAll(t, rows))); !slices.Equal(got, c.want) || !slices.Equal(asked, c.asked) {
			t.Errorf("%v: got %q with paths for %q; want %q and %q", c.q, got, asked, c.want, c.asked)
		}
	}
}

func pathsByRowID(dir string) *read.PathColumn {
	pathsOf := func(in *column.Batch) (*column.Vector, error) {
		paths := column.New(column.StringType, in.Len)
		for _, id := range in.Columns[0].Ints {
			paths.AppendString(fmt.Sprint(dir, "/", id))
		}
		return paths, nil
	}
	return &read.PathColumn{
		Inputs: []string{plan.RowID},
		Open:   func(context.Context) func(*column.Batch) (*column.Vector, error) { return pathsOf },
	}
}
