//go:build flink && interop

package loads

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/loadtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/write/rowwrite"
)

// flinkTable is a table that FlinkSql.java works on too.
type flinkTable struct {
	*table
	flink *peer
}

func (tb flinkTable) sql(format string) []row {
	tb.t.Helper()
	return tb.flink.ask(tb.t, row{"op": "batch", "sql": fmt.Sprintf(format, tb.name)})
}

func (tb flinkTable) compact() {
	tb.t.Helper()
	tb.sql("CALL sys.compact(`table` => 'db.%s', options => 'compaction.min.file-num=2')")
}

func TestFlinkReadsAndCompactsLoadedTables(t *testing.T) {
	w := newWarehouse(t)
	flink := startPeer(t, harness.FlinkCommand(t, w.dir))
	for i, kind := range loadtest.Kinds {
		t.Run(kind.Name, func(t *testing.T) {
			tb, model := flinkTable{w.create(t, kind.Name, kind.Schema()), flink}, loadtest.NewModel(kind, *seed*1000+uint64(i))
			for _, mode := range []rowwrite.Mode{rowwrite.Overwrite, rowwrite.Insert, rowwrite.Delete, rowwrite.Insert} {
				if mode != rowwrite.Delete || kind.Deletable() {
					load := model.Random(mode)
					model.Apply(load)
					tb.load(mode, load.Rows...)
				}
			}
			if !kind.Hidden() {
				harness.Same(t, "Flink's SELECT", tb.sql("SELECT * FROM db.`%s`"), model.Rows())
			}
			loaded := tb.snapshot()
			if tb.compact(); tb.snapshot() == loaded {
				t.Error("Flink has compacted nothing")
			}
			harness.Same(t, "Flink's SELECT, once compacted,", tb.sql("SELECT * FROM db.`%s`"), model.Rows())
			tb.expect("once compacted", model.Rows())
		})
	}
}

// Only an engine's job gives postponed rows their buckets.
func TestFlinkCompactsPostponedLoadsInOrder(t *testing.T) {
	w := newWarehouse(t)
	kind := loadtest.Kind{Name: "postponed", Options: []string{"primary-key=part,name,id", "partition=part", "bucket=-2", "paimonfs.hidden-writes=true"}}
	tb, model := flinkTable{w.create(t, kind.Name, kind.Schema()), startPeer(t, harness.FlinkCommand(t, w.dir))}, loadtest.NewModel(kind, *seed)
	for range 2 {
		before := model.Rows()
		for _, mode := range []rowwrite.Mode{rowwrite.Insert, rowwrite.Delete, rowwrite.Insert, rowwrite.Insert} {
			load := model.Random(mode)
			model.Apply(load)
			tb.load(mode, load.Rows...)
		}
		tb.expect("as loaded", before)
		tb.compact()
		harness.Same(t, "Flink's SELECT", tb.sql("SELECT * FROM db.`%s`"), model.Rows())
		tb.expect("once compacted", model.Rows())
	}
}

// trial is a table that a streaming job writes to. The job's own rows have negative ids, and keep
// the one bucket busy: a writer that goes idle reads the table again, which hides the hazards.
type trial struct {
	flinkTable
	feed  string // a directory of files for the job
	files int
}

func startTrial(tb flinkTable) *trial {
	tr := &trial{flinkTable: tb, feed: tb.t.TempDir()}
	tb.flink.ask(tb.t, row{"op": "start", "statements": []string{
		"CREATE TEMPORARY TABLE pulse (n INT) WITH ('connector'='datagen', 'rows-per-second'='50')",
		"CREATE TEMPORARY TABLE feed (id BIGINT, a STRING, b STRING, op STRING) WITH " +
			"('connector'='filesystem', 'format'='json', 'source.monitor-interval'='100 ms', 'path'='" + tr.feed + "')",
		"INSERT INTO db." + tb.name + " SELECT * FROM feed UNION ALL SELECT -1, CAST(n AS STRING), '', '+I' FROM pulse",
	}})
	tr.flinkWrites()
	return tr
}

// stop returns why the job has failed, if it has.
func (tr *trial) stop() (failure string) {
	for _, r := range tr.flink.ask(tr.t, row{"op": "stop"}) {
		failure = r["failure"].(string)
	}
	return failure
}

// flinkWrites returns once the job has committed the rows. Other rows go first, to take the
// sequence numbers that our last loads have too.
func (tr *trial) flinkWrites(rows ...row) {
	tr.t.Helper()
	tr.files++
	last := fmt.Sprint("file ", tr.files)
	var lines []byte
	for _, r := range slices.Concat(slices.Repeat([]row{version(-1, "")}, 200), rows, []row{version(-2, last)}) {
		lines = append(append(lines, must.Get(json.Marshal(r))...), '\n')
	}
	must.Succeed(tr.t, os.WriteFile(filepath.Join(tr.feed, ".part"), lines, 0o644))
	must.Succeed(tr.t, os.Rename(filepath.Join(tr.feed, ".part"), filepath.Join(tr.feed, last)))
	tr.await(last, func() bool { return slices.ContainsFunc(tr.rows(), func(r row) bool { return r["a"] == last }) })
}

func (tr *trial) await(what string, done func() bool) {
	tr.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			tr.t.Fatalf("waited in vain for %s. %s", what, tr.stop())
		}
	}
}

// idle lets the job commit more often than its compactions, if it makes any, are apart.
func (tr *trial) idle() {
	until := tr.snapshot() + 12
	tr.await("more commits", func() bool { return tr.snapshot() >= until })
}

func (tr *trial) shows(when string, want ...row) {
	tr.t.Helper()
	notPulse := func(rows []row) []row {
		return only(slices.DeleteFunc(rows, func(r row) bool { return strings.HasPrefix(fmt.Sprint(r["id"]), "-") }), "id", "a", "b")
	}
	harness.Same(tr.t, "Java, "+when+",", notPulse(tr.do("scan")), only(want, "id", "a", "b"))
	harness.Same(tr.t, "the mount, "+when+",", notPulse(tr.rows()), only(want, "id", "a", "b"))
}

func version(id int, a string) row { return row{"id": id, "a": a, "b": nil, "op": "+I"} }

// takeTurns has each side write keys of its own, and replace some of the other's.
func (tr *trial) takeTurns() (want []row) {
	for id := 0; id < 40; id += 10 {
		tr.flinkWrites(version(id+1, "Flink's"), version(id+2, "old"), version(id+3, "deleted"))
		tr.load(rowwrite.Insert, version(id+2, "ours"), version(id+4, "ours"), version(id+5, "old"))
		tr.load(rowwrite.Delete, row{"id": id + 3})
		tr.flinkWrites(version(id+5, "Flink's"))
		want = append(want, version(id+1, "Flink's"), version(id+2, "ours"), version(id+4, "ours"), version(id+5, "Flink's"))
	}
	return want
}

func (tr *trial) appendInTurn() {
	var want []row
	for id := range 5 {
		tr.load(rowwrite.Insert, version(id, "ours"))
		tr.flinkWrites(version(id, "Flink's"))
		want = append(want, version(id, "ours"), version(id, "Flink's"))
	}
	tr.idle()
	tr.shows("in the end", want...)
}

func (tr *trial) flinkDeletesOurRow() {
	tr.load(rowwrite.Insert, version(100, "deleted"))
	tr.flinkWrites(row{"id": 100, "op": "-D"})
	tr.idle()
}

func (tr *trial) updateInTurn() {
	tr.flinkWrites(version(1, "old"))
	tr.load(rowwrite.Insert, version(1, "ours"))
	tr.flinkWrites(row{"id": 1, "b": "Flink's"})
	tr.idle()
}

// The section of docs/loaded-tables.md on other writers states these outcomes, the bad ones too.
func TestLoadsBesideARunningFlinkWriter(t *testing.T) {
	const (
		keyed   = "primary-key=id bucket=1 rowkind.field=op"
		vectors = keyed + " deletion-vectors.enabled=true"
		partial = "primary-key=id bucket=1 merge-engine=partial-update"
	)
	w := newWarehouse(t)
	flink := startPeer(t, harness.FlinkCommand(t, w.dir))
	for _, c := range []struct {
		name, options string
		run           func(*trial)
		failure       string // of the job
	}{
		{name: "write_only_append", options: "write-only=true", run: (*trial).appendInTurn},
		{name: "compacting_append", run: (*trial).appendInTurn},
		{name: "write_only", options: keyed + " write-only=true", run: func(tr *trial) {
			want := tr.takeTurns()
			tr.flinkDeletesOurRow()
			tr.shows("before a compaction", want...)
			tr.compact()
			tr.shows("after it", want...)
			tr.load(rowwrite.Overwrite, version(1, "ours"))
			tr.flinkWrites(version(2, "Flink's"))
			tr.shows("after an overwrite", version(1, "ours"), version(2, "Flink's"))
		}},
		{name: "write_only_partial", options: partial + " write-only=true", run: func(tr *trial) {
			tr.updateInTurn()
			tr.compact()
			tr.shows("after a compaction", row{"id": 1, "a": "ours", "b": "Flink's"})
		}},
		{name: "write_only_vectors", options: vectors + " write-only=true deletion-vectors.merge-on-read=true", run: func(tr *trial) {
			want := tr.takeTurns()
			tr.compact()
			tr.shows("after a compaction", want...)
		}},
		{name: "compacting", options: keyed, run: func(tr *trial) {
			want := tr.takeTurns()
			tr.idle()
			tr.shows("after its compactions", want...)
			tr.flinkDeletesOurRow()
			tr.shows("once it has dropped its delete", append(want, version(100, "deleted"))...)
		}},
		{name: "compacting_partial", options: partial, run: func(tr *trial) {
			tr.updateInTurn()
			tr.shows("once it has merged its own rows", row{"id": 1, "a": "old", "b": "Flink's"})
		}},
		{name: "compacting_vectors", options: vectors + " paimonfs.hidden-writes=true", run: func(tr *trial) {
			tr.load(rowwrite.Insert, version(1, "ours"))
			tr.idle()
			tr.shows("while it runs")
		}},
		{name: "compacting_overwritten", options: keyed, failure: "File deletion conflicts", run: func(tr *trial) {
			tr.load(rowwrite.Overwrite, version(1, "ours"))
			tr.await("the job's failure", func() bool { return len(tr.flink.ask(tr.t, row{"op": "failure"})) > 0 })
			tr.shows("after the job's failure", version(1, "ours"))
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			tr := startTrial(flinkTable{w.create(t, c.name, schemaOf("id BIGINT NOT NULL; a STRING; b STRING; op STRING", c.options)), flink})
			c.run(tr)
			if failure := tr.stop(); (failure == "") != (c.failure == "") || !strings.Contains(failure, c.failure) {
				t.Errorf("the job's failure is %q, want %q", failure, c.failure)
			}
		})
	}
}
