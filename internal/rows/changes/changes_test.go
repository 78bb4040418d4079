package changes_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/base/budget"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/rows/changes"
	"github.com/paimonfs/paimonfs/internal/rows/parts"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
	"github.com/paimonfs/paimonfs/spec"
)

func between(t *testing.T, from *spec.Snapshot, view *plan.View, q plan.Query) *parts.Set {
	t.Helper()
	set, err := changes.Between(t.Context(), from, view, q, &blobindex.Comparer{})
	must.Succeed(t, err)
	return set
}

func linesOf(ctx context.Context, set *parts.Set) (lines []string) {
	for _, split := range set.Rows().Splits {
		lines = append(lines, tabletest.Lines(must.Get(tabletest.Drain(must.Get(split(ctx)))))...)
	}
	return lines
}

func expect(t *testing.T, tb *tabletest.Table, from *spec.Snapshot, q plan.Query, want ...string) {
	t.Helper()
	if got := linesOf(t.Context(), between(t, from, tb.View(), q)); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func where(tb *tabletest.Table, condition string) plan.Query {
	return plan.Query{Filter: must.Get(filter.Parse(condition, changes.Fields(tb.Schema)))}
}

// compact commits a snapshot of the kind COMPACT.
func compact(tb *tabletest.Table, into *manifest.Entry, replaced ...*manifest.Entry) *spec.Snapshot {
	into.File.Source = new(int64(1))
	entries := []*manifest.Entry{into}
	for _, e := range replaced {
		entries = append(entries, tabletest.Removal(e))
	}
	s := tb.Commit(entries...)
	s.CommitKind = "COMPACT"
	tb.Put(fmt.Sprintf("%s/snapshot/snapshot-%d", tb.Dir, s.ID), must.Get(json.Marshal(s)))
	return s
}

func TestAppendsReadOnlyTheNewFilesAndManifests(t *testing.T) {
	tb := tabletest.New(t, "n INT")
	for i := range 20 {
		tb.Commit(tb.Unlink(tb.File(fmt.Sprint(i))))
	}
	from := tb.Snapshot
	tb.Commit(tb.File("20", "21"))
	expect(t, tb, from, plan.Query{}, "+I,20", "+I,21")
	if n := tb.Requests("manifest-"); n != 1 {
		t.Errorf("%d manifests were read", n)
	}
	expect(t, tb, tb.Snapshot, plan.Query{})
}

func TestACompactionIsNotReadWhileItsSnapshotsExist(t *testing.T) {
	tb := tabletest.New(t, "n INT")
	old, added := tb.File("1", "2"), tb.File("3")
	from := tb.Commit(old)
	before := tb.Commit(added)
	compacted := tb.File("3", "2", "1")
	compact(tb, compacted, old, added)
	expect(t, tb, before, plan.Query{})
	expect(t, tb, from, plan.Query{}, "+I,3")
	if n := tb.Requests(old.File.Name) + tb.Requests(compacted.File.Name); n != 0 {
		t.Errorf("the old rows took %d requests", n)
	}

	// As from a tag, after expiry.
	must.Succeed(t, errors.Join(os.Remove(tb.Dir+"/snapshot/snapshot-1"), os.Remove(tb.Dir+"/snapshot/snapshot-2")))
	tb.Unlink(added)
	tb.EmptyCache()
	expect(t, tb, from, plan.Query{}, "+I,3")
}

func TestACompactionThatChangesRowsIsRead(t *testing.T) {
	t.Run("it drops one", func(t *testing.T) {
		tb := tabletest.New(t, "n INT")
		old := tb.File("1", "2")
		from := tb.Commit(old)
		compact(tb, tb.File("2"), old)
		expect(t, tb, from, plan.Query{}, "-D,1")
	})
	t.Run("it casts", func(t *testing.T) {
		tb := tabletest.New(t, "n STRING")
		old := tb.File("007", "8")
		from := tb.Commit(old)
		tb.Alter(func(s *spec.Schema) { s.Fields[0].Type = tabletest.TypeOf("INT") })
		compact(tb, tb.File("7", "8"), old)
		tb.Alter(func(s *spec.Schema) { s.Fields[0].Type = tabletest.TypeOf("STRING") })
		expect(t, tb, from, plan.Query{}, "-D,007", "+I,7")
	})
}

func TestDeletionVectorsGiveTheirNewPositions(t *testing.T) {
	tb := tabletest.New(t, "n INT", "deletion-vectors.enabled=true")
	file := tb.File("0", "1", "2", "3")
	tb.DeleteRows(file, 1)
	from := tb.Commit(file)
	tb.DeleteRows(file, 1)
	tb.Commit()
	if set := between(t, from, tb.View(), plan.Query{}); len(set.Parts) != 0 {
		t.Errorf("a vector that only moved gave %d parts", len(set.Parts))
	}
	tb.DeleteRows(file, 2)
	tb.Commit()
	expect(t, tb, from, plan.Query{}, "-D,2", "+I,1")
	tb.DeleteRows(file, 1, 2, 3)
	tb.Commit(tb.File("3", "4"))
	expect(t, tb, from, plan.Query{}, "-D,2", "+I,4")
}

func TestKeysReadOnlyTheRangesThatChanged(t *testing.T) {
	tb := tabletest.New(t, "id INT NOT NULL; v STRING", "key=id", "bucket=1")
	from := tb.Commit(tabletest.AtLevel(5, tb.Unlink(tb.File("1,a,1,0", "2,b,2,0"))),
		tabletest.AtLevel(5, tb.File("10,c,3,0", "11,d,4,0", "12,e,5,0", "19,f,6,0")))
	tb.Commit(tb.File("10,c,7,0", "11,x,8,0", "12,-,9,3", "13,y,10,0", "14,-,11,3"))
	expect(t, tb, from, plan.Query{}, "-U,11,d", "+U,11,x", "-D,12,e", "+I,13,y")
	expect(t, tb, from, where(tb, "v eq 'd' or rowkind eq '+I'"), "-U,11,d", "+I,13,y")
	expect(t, tb, from, plan.Query{Columns: []string{"id"}}, "-U,11", "+U,11", "-D,12", "+I,13")
	expect(t, tb, from, plan.Query{Columns: []string{"v", "rowkind"}}, "d,-U", "x,+U", "e,-D", "y,+I")
}

func TestColumnUpdatesArePairedByRowID(t *testing.T) {
	tb := tabletest.New(t, "a INT; b INT", "row-tracking.enabled=true", "data-evolution.enabled=true")
	from := tb.Commit(tb.ColumnFile("a,b", 0, 1, "1,1", "1,1", "2,2"), tb.Unlink(tb.ColumnFile("a,b", 3, 1, "3,3")))
	tb.Commit(tb.ColumnFile("b", 0, 2, "1", "5", "2"), tb.ColumnFile("a,b", 4, 2, "4,4"))
	expect(t, tb, from, plan.Query{}, "-U,1,1", "+U,1,5", "+I,4,4")
}

func TestACompactionOfGroupsIsReadOnlyIfOldRowsWereUpdated(t *testing.T) {
	tb := tabletest.New(t, "a INT; b INT", "row-tracking.enabled=true", "data-evolution.enabled=true")
	old, added := tb.ColumnFile("a,b", 0, 1, "1,1"), tb.ColumnFile("a,b", 1, 2, "2,2")
	from := tb.Commit(old)
	from.NextRowID = new(int64(1))
	tb.Commit(added)
	compacted := tb.ColumnFile("a,b", 0, 2, "1,1", "2,2")
	compact(tb, compacted, old, added)
	expect(t, tb, from, plan.Query{}, "+I,2,2")
	if n := tb.Requests(old.File.Name) + tb.Requests(compacted.File.Name); n != 0 {
		t.Errorf("the old rows took %d requests", n)
	}
	update := tb.ColumnFile("b", 0, 4, "5", "6")
	tb.Commit(update)
	compact(tb, tb.ColumnFile("a,b", 0, 4, "1,5", "2,6"), compacted, update)
	expect(t, tb, from, plan.Query{}, "-U,1,1", "+U,1,5", "+I,2,6")
}

func TestRefusals(t *testing.T) {
	refused := func(tb *tabletest.Table, q plan.Query, words string) {
		t.Helper()
		_, err := changes.Between(t.Context(), nil, tb.View(), q, &blobindex.Comparer{})
		if r, ok := errors.AsType[*refusal.Error](err); !ok || r.Errno != syscall.ENOTSUP || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want a refusal with %q", err, words)
		}
	}
	own := tabletest.New(t, "rowkind STRING; n INT")
	own.Commit(own.File("mine,1"))
	refused(own, plan.Query{}, "column of its own")
	refused(own, plan.Query{Columns: []string{"rowkind"}}, "column of its own")
	refused(own, plan.Query{Columns: []string{"n"}, Filter: where(own, "rowkind eq '+I'").Filter}, "column of its own")
	expect(t, own, nil, plan.Query{Columns: []string{"n"}}, "+I,1")

	main := tabletest.New(t, "p INT; n INT", "partition=p", "scan.fallback-branch=other")
	main.Fork("other", func(*spec.Schema) {})
	main.Commit(main.File("1,1"))
	refused(main, plan.Query{}, "scan.fallback-branch")
}

func TestAPartThatACommitLeavesAloneKeepsItsIdentity(t *testing.T) {
	tb := tabletest.New(t, "p INT; n INT", "partition=p")
	from := tb.Commit(tb.File("1,1"), tb.File("2,1"))
	tb.Commit(tb.File("1,2"), tb.File("2,2"))
	first := between(t, from, tb.View(), plan.Query{}).Parts
	tb.Commit(tb.File("2,3"))
	tb.EmptyCache()
	second := between(t, from, tb.View(), plan.Query{}).Parts
	if len(first) != 2 || len(second) != 2 || first[0].Identity != second[0].Identity || first[0].Order != second[0].Order ||
		first[1].Identity == second[1].Identity {
		t.Errorf("got %v and then %v", first, second)
	}
	if filtered := between(t, from, tb.View(), where(tb, "rowkind eq '-D'")).Parts; filtered[0].Identity == second[0].Identity {
		t.Error("the filter is not in the identity")
	}
}

// apply adds changes to a multiset of rows. Each must remove a row that is there.
func apply(t *testing.T, rows, changed []string) []string {
	counts := map[string]int{}
	for _, row := range rows {
		counts[row]++
	}
	for _, line := range changed {
		kind, row, _ := strings.Cut(line, ",")
		if kind[0] == '+' {
			counts[row]++
		} else if counts[row]--; counts[row] < 0 {
			t.Fatalf("%q removes a row that is not there", line)
		}
	}
	var result []string
	for _, row := range slices.Sorted(maps.Keys(counts)) {
		result = append(result, slices.Repeat([]string{row}, counts[row])...)
	}
	return result
}

func TestRandomKeyHistoriesInSmallParts(t *testing.T) {
	for seed, columns := range []string{"a INT NOT NULL; b INT NOT NULL", "a STRING NOT NULL; b INT NOT NULL", "a DOUBLE NOT NULL; b INT NOT NULL"} {
		for _, firstValues := range []int{1, 90} {
			random := rand.New(rand.NewPCG(uint64(seed), uint64(firstValues)))
			tb := tabletest.New(t, columns+"; v INT", "key=a,b", "bucket=1", "merge-engine=aggregation",
				"fields.v.aggregate-function=sum", "aggregation.remove-record-on-delete=true")
			var views []*plan.View
			sequence := 0
			for range 8 {
				var rows []string
				start := random.IntN(900)
				for key, end := start, min(start+random.IntN(400), 899); key <= end; key += 1 + random.IntN(4) {
					sequence++
					rows = append(rows, fmt.Sprintf("%d,%d,%d,%d,%d", 10+key*firstValues/900, key, random.IntN(2), sequence, random.IntN(8)/7*3))
				}
				tb.Commit(tb.File(rows...))
				views = append(views, tb.View())
			}
			for i, from := range views {
				for _, to := range views[i+1:] {
					was, is := must.Get(tabletest.TryLines(t, from, plan.Query{})), must.Get(tabletest.TryLines(t, to, plan.Query{}))
					whole := linesOf(t.Context(), between(t, from.Snapshot, to, plan.Query{}))
					if slices.Sort(is); !slices.Equal(apply(t, was, whole), is) {
						t.Fatalf("%s: the changes from %d to %d do not add up", columns, from.Snapshot.ID, to.Snapshot.ID)
					}
					if cut := linesOf(t.Context(), between(t, from.Snapshot, to, plan.Query{PartBytes: 4000})); !slices.Equal(cut, whole) {
						t.Fatalf("%s: from %d to %d, small parts give %q, and one gives %q", columns, from.Snapshot.ID, to.Snapshot.ID, cut, whole)
					}
				}
			}
		}
	}
}

func TestARewriteGivesTheSameChangesInAnyMemory(t *testing.T) {
	for _, tracking := range []bool{false, true} {
		random := rand.New(rand.NewPCG(1, 2))
		tb := tabletest.New(t, "n INT; s STRING", fmt.Sprint("row-tracking.enabled=", tracking))
		const count = 30_000
		file := func() (*manifest.Entry, []string) {
			rows, withIDs := make([]string, count), make([]string, count)
			for i, id := range random.Perm(count) {
				rows[i] = fmt.Sprintf("%d,%s", (id+random.IntN(50)/49)%(count/3), []string{"-", "x"}[id%2])
				withIDs[i] = fmt.Sprint(rows[i], ",", id)
			}
			e := tb.Write([]string{"n", "s", plan.RowID}, "data-%d.parquet", withIDs)
			e.File.WriteCols = nil
			return e, rows
		}
		old, was := file()
		from := tb.Commit(old)
		rewritten, is := file()
		tb.Commit(tabletest.Removal(old), rewritten)

		ample := linesOf(t.Context(), between(t, from, tb.View(), plan.Query{}))
		if slices.Sort(is); !slices.Equal(apply(t, was, ample), is) || len(ample) > count/10 {
			t.Fatalf("row tracking %v: %d changes, which are too many or do not add up", tracking, len(ample))
		}
		tb.EmptyCache()
		tight := budget.New(512 << 10)
		if got := linesOf(tight.Start(t.Context(), false), between(t, from, tb.View(), plan.Query{PartBytes: 200 << 10})); !slices.Equal(got, ample) {
			t.Errorf("row tracking %v: little memory gives other changes", tracking)
		}
		if stats := tight.Stats(); stats.Used != 0 || stats.Peak == 0 {
			t.Errorf("row tracking %v: the budget ends at %+v", tracking, stats)
		}
	}
}
