package upkeep

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/layout"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
)

// measure reports just after the table's commits, whose times are a few milliseconds.
func measure(t *testing.T, tb *tabletest.Table, dirs ...string) *Report {
	t.Helper()
	return must.Get(Measure(t.Context(), tb.View(), dirs, time.UnixMilli(1000)))
}

func files(tb *tabletest.Table, n int, row string) (entries []*manifest.Entry) {
	for range n {
		entries = append(entries, tb.File(row))
	}
	return entries
}

func wantOverdue(t *testing.T, r *Report, reason string, partitions ...string) {
	t.Helper()
	if reason == "" && len(r.Overdue) == 0 {
		return
	}
	if reason == "" || len(r.Overdue) != 1 || !strings.Contains(r.Overdue[0].Reason, reason) || fmt.Sprint(r.Overdue[0].Partitions) != fmt.Sprint(partitions) {
		t.Errorf("got %+v, want %q in %q", r.Overdue, reason, partitions)
	}
}

func TestSmallFiles(t *testing.T) {
	tb := tabletest.New(t, "p STRING; n INT", "partition=p", "target-file-size=10 kb", "compaction.small-file-ratio=0.5")
	if r := measure(t, tb); r.Totals != (Totals{SmallFileBytes: 5120}) || r.Snapshots != (Snapshots{}) {
		t.Errorf("with no snapshot: %+v", r)
	}
	large := tb.File("b,1")
	large.File.Size = 5120
	all := append(append(files(tb, 5, "a,1"), files(tb, 4, "b,1")...), large)
	tb.Commit(all...)
	r := measure(t, tb)
	if want := (Totals{Partitions: 2, Buckets: 2, Files: 10, Bytes: 9*all[0].File.Size + 5120, Records: 10, SmallFiles: 9, SmallFileBytes: 5120}); r.Totals != want {
		t.Errorf("got %+v, want %+v", r.Totals, want)
	}
	wantOverdue(t, r, "5 small files", "p=a")
	wantOverdue(t, measure(t, tb, "p=a"), "5 small files", "p=a")
	wantOverdue(t, measure(t, tb, "p=b"), "")
	tb.Commit(tabletest.Removal(all[0]))
	wantOverdue(t, measure(t, tb), "")
	if n := tb.Requests("data-"); n != 0 {
		t.Errorf("%d requests for data files", n)
	}
}

func TestOnlyAdjacentRowIDsAreJoined(t *testing.T) {
	tb := tabletest.New(t, "n INT", "data-evolution.enabled=true", "row-tracking.enabled=true", "compaction.min.file-num=3")
	blob := tb.ColumnFile("n", 0, 1, "1")
	blob.File.Name += ".blob"
	tb.Commit(blob, tb.ColumnFile("n", 0, 1, "1"), tb.ColumnFile("n", 1, 1, "1"), tb.ColumnFile("n", 3, 1, "1"))
	wantOverdue(t, measure(t, tb), "")
	tb.Commit(tb.ColumnFile("n", 1, 2, "2"))
	r := measure(t, tb)
	if wantOverdue(t, r, "3 small files"); r.BlobFiles != 1 || r.SmallFiles != 4 {
		t.Errorf("got %+v", r.Totals)
	}
}

func TestSortedRuns(t *testing.T) {
	tb := tabletest.New(t, "k INT", "key=k", "num-sorted-run.compaction-trigger=3")
	tb.Commit(tb.File("1,1,0"), tabletest.AtLevel(2, tb.File("1,0,0")), tabletest.AtLevel(2, tb.File("2,0,0")), tabletest.AtLevel(5, tb.File("3,0,0")))
	r := measure(t, tb)
	if wantOverdue(t, r, ""); *r.SortedRuns != 3 || r.SmallFileBytes != 93952409 {
		t.Errorf("%d runs, %+v", *r.SortedRuns, r.Totals)
	}
	tb.Commit(tb.File("1,2,0"))
	wantOverdue(t, measure(t, tb), "4 sorted runs")
}

func TestHiddenFilesAreOverdueAtOnce(t *testing.T) {
	tb := tabletest.New(t, "k INT", "key=k", "deletion-vectors.enabled=true")
	tb.Commit(tb.File("1,1,0"), tabletest.AtLevel(1, tb.File("1,0,0")))
	wantOverdue(t, measure(t, tb), "hidden_files is 1")

	tb = tabletest.New(t, "p INT; k INT", "partition=p", "key=p,k", "bucket=-2")
	postponed := tb.File("1,1,1,0")
	postponed.Bucket = layout.PostponeBucket
	tb.Commit(postponed)
	r := measure(t, tb, "p=1")
	if wantOverdue(t, r, "hidden_files is 1", "p=1"); strings.Contains(r.Overdue[0].Flink, "where") {
		t.Errorf("Flink refuses %s", r.Overdue[0].Flink)
	}
}

func TestExpiry(t *testing.T) {
	// Snapshot N is made at N ms, and the report at 1,000.
	for _, c := range []struct {
		options, consumer string
		want              int
		call              string
	}{
		{"", "", 0, ""},
		{"snapshot.time-retained=994 ms", "", 4, "')"},
		{"snapshot.time-retained=0s", "", 10, "')"},
		{"snapshot.time-retained=0s;snapshot.num-retained.min=1;snapshot.expire.limit=18", "", 19, "', max_deletes => 19)"},
		{"snapshot.time-retained=999999999 days;snapshot.num-retained.max=13", "", 7, "')"},
		{"snapshot.time-retained=0", `{"nextSnapshot": 3}`, 2, "')"},
		{"snapshot.time-retained=0", `{"nextSnapshot": 1}`, 0, ""},
		{"snapshot.time-retained=0;consumer.changelog-only=true", `{"nextSnapshot": 1}`, 10, "')"},
	} {
		tb := tabletest.New(t, "n INT", append(strings.Split(c.options, ";"), "compaction.min.file-num=99")...)
		for range 20 {
			tb.Commit(tb.File("1"))
		}
		if c.consumer != "" {
			tb.Put(tb.Dir+"/consumer/consumer-etl", []byte(c.consumer))
		}
		r := measure(t, tb)
		want := Snapshots{Count: 20, Earliest: 1, Latest: 20, LatestTime: time.UnixMilli(20).UTC(), Expirable: c.want}
		if c.consumer != "" && c.want < 10 {
			want.HeldBy = "etl"
		}
		if r.Snapshots != want || len(r.Overdue) != min(c.want, 1) || c.want > 0 && !strings.HasSuffix(r.Overdue[0].Spark, c.call) {
			t.Errorf("%+v: got %+v and %+v", c, r.Snapshots, r.Overdue)
		}
		if n := tb.Requests("snapshot-"); n > 10 {
			t.Errorf("%+v: %d requests for snapshots", c, n)
		}
	}
}

func TestAnUnreadableOptionIsNamed(t *testing.T) {
	for _, option := range []string{"snapshot.time-retained=1 week", "compaction.small-file-ratio=NaN", "compaction.min.file-num=few"} {
		if _, err := Measure(t.Context(), tabletest.New(t, "n INT", option).View(), nil, time.Now()); err == nil || !strings.Contains(err.Error(), option) {
			t.Errorf("%s: got %v", option, err)
		}
	}
}

func TestNamesAndValuesStayText(t *testing.T) {
	tb := tabletest.New(t, "a`b STRING; f DOUBLE; d DATE; n INT", "partition=a`b,f,d")
	tb.Commit(files(tb, 5, `it's \ ${x};,1.5,-,1`)...)
	view := tb.View()
	terms := must.Get(partitionTerms(view, must.Get(view.FilesByBucket(t.Context(), nil)), 3))
	info := catalog.TableInfo{ID: catalog.Identifier{Database: "d'b", Object: "t`.x"}, Branch: "b"}
	for got, want := range map[string]string{
		flink.compact(info, terms): "CALL sys.compact(`table` => 'd''b.t`.x$branch_b', `where` => '`a``b` = ''it''''s \\ ${x};'' AND `d` IS NULL')",
		spark.compact(info, terms): "CALL sys.compact(table => '`d\\'b`.`t``.x$branch_b`', where => '`a``b` = " + `\'it\\\'s \\\\ \\u0024{x};\'` + " AND `d` IS NULL')",
		flink.expire(catalog.TableInfo{ID: catalog.Identifier{Database: "a.b", Object: "t"}}, 0): "",
	} {
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestSparkGetsLiteralsOfTheKeysTypes(t *testing.T) {
	tb := tabletest.New(t, "y TINYINT; s SMALLINT; i INT; l BIGINT; d DATE; n INT", "partition=y,s,i,l,d")
	tb.Commit(files(tb, 5, "-1,2,3,4,2026-01-31,0")...)
	call := measure(t, tb, "y=-1", "s=2", "i=3", "l=4", "d=2026-01-31").Overdue[0].Spark
	if want := "where => '`y` = -1Y AND `s` = 2S AND `i` = 3 AND `l` = 4L AND `d` = DATE \\'2026-01-31\\'')"; !strings.HasSuffix(call, want) {
		t.Errorf("got %s, want %s", call, want)
	}
}
