package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
)

// describe gives each split as its kind and its files, with a star for a deletion vector.
func describe(t *testing.T, tb *tabletest.Table) (splits []string) {
	names := func(sources ...plan.Source) (names []string) {
		for _, s := range sources {
			name := strings.TrimSuffix(s.Entry.File.Name, ".parquet")
			if s.Deletion != nil {
				name += "*"
			}
			names = append(names, name)
		}
		return names
	}
	for _, split := range must.Get(tb.View().Scan(t.Context(), all)).Splits {
		var text string
		switch s := split.(type) {
		case *plan.FileSplit:
			text = fmt.Sprint("file", names(s.Source))
		case *plan.MergeSplit:
			text = "merge"
			for _, run := range s.Runs {
				text += fmt.Sprint(names(run...))
			}
		case *plan.GroupSplit:
			text = "group"
			for _, set := range s.Sets {
				text += fmt.Sprint(names(set.Sources...))
			}
		}
		splits = append(splits, text)
	}
	return splits
}

func TestSplitsNameTheirFiles(t *testing.T) {
	appended := tabletest.New(t, "id INT", "deletion-vectors.enabled=true")
	first, second := appended.File("1"), appended.File("2", "3")
	appended.DeleteRows(second, 0)
	appended.Commit(first, second)

	keyed := tabletest.New(t, "k INT NOT NULL", "key=k")
	keyed.Commit(keyed.File("1,1,0", "5,2,0"), keyed.File("2,3,0"), keyed.File("3,4,0"), keyed.File("9,5,0"))

	evolved := tabletest.New(t, "a INT; b INT", "row-tracking.enabled=true", "data-evolution.enabled=true")
	evolved.Commit(evolved.ColumnFile("a,b", 0, 1, "1,1"), evolved.ColumnFile("b", 0, 2, "2"), evolved.ColumnFile("a,b", 1, 3, "3,3"))

	for tb, want := range map[*tabletest.Table][]string{
		appended: {"file[data-1]", "file[data-2*]"},
		keyed:    {"merge[data-1][data-2 data-3]", "file[data-4]"},
		evolved:  {"group[data-1][data-2]", "file[data-3]"},
	} {
		if got := describe(t, tb); !slices.Equal(got, want) || tb.Requests("data-")+tb.Requests("index-3") > 0 {
			t.Errorf("got %q, want %q, with no data or index file opened", got, want)
		}
	}
}
