//go:build interop

package loads

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/loadtest"
	"github.com/paimonfs/paimonfs/internal/write/rowwrite"
)

var (
	seed  = flag.Uint64("seed", 1, "of the random loads")
	steps = flag.Int("steps", 10, "on each kind of table")
)

// history is a table, its model, and what the model held at each snapshot.
type history struct {
	*table
	*loadtest.Model
	random *rand.Rand
	keys   map[string]row // every key that was ever written
	states map[int64][]row
}

func TestRandomLoadsAmongJavasWrites(t *testing.T) {
	w := newWarehouse(t)
	var histories []*history
	for i, kind := range loadtest.Kinds {
		t.Run(kind.Name, func(t *testing.T) {
			seed := *seed*1000 + uint64(i)
			h := &history{
				table: w.create(t, kind.Name, kind.Schema()), Model: loadtest.NewModel(kind, seed),
				random: rand.New(rand.NewPCG(seed, 0)), keys: map[string]row{}, states: map[int64][]row{},
			}
			for step := 0; step < *steps && !t.Failed(); step++ {
				h.check(fmt.Sprintf("after step %d (%s)", step, h.step(step)))
			}
			histories = append(histories, h)
		})
	}

	var scans []harness.Step
	var states [][]row
	for _, h := range histories {
		if h.removesMerged() || h.Has("fields.version.sequence-group") {
			continue // pypaimon refuses these options
		}
		for _, id := range slices.Sorted(maps.Keys(h.states)) {
			scans = append(scans, harness.Step{Op: harness.Scan, Table: "db." + h.Name, Options: map[string]string{"scan.snapshot-id": fmt.Sprint(id)}})
			states = append(states, h.states[id])
		}
	}
	for i, rows := range harness.Do(t, harness.PyPaimon, harness.Local(w.dir), scans...) {
		harness.Same(t, fmt.Sprint("pypaimon's ", scans[i].Table, scans[i].Options), rows, states[i])
	}
}

// step changes the table and the model, and says how.
func (h *history) step(step int) string {
	n := h.random.IntN(10)
	if step > 0 && n < 2 {
		h.compact()
		return "a compaction"
	}
	load := h.RandomLoad()
	if h.snapshot() == 0 {
		load = h.Random(rowwrite.Insert)
	}
	for _, r := range load.Rows {
		h.keys[loadtest.Key(r)] = r
	}
	if n < 5 && h.javaWrites(load) {
		h.Apply(load)
		return "Java's " + folders[load.Mode]
	}
	h.Apply(load)
	first := h.snapshot() + 1
	h.load(load.Mode, load.Rows...)
	if load.Mode != rowwrite.Overwrite && (h.Hidden() || h.Has("changelog-producer=lookup")) {
		h.do("compact")
	}
	h.checkStream(load, h.java.ask(h.t, row{"op": "stream", "table": h.Name, "from": first}))
	return "our " + folders[load.Mode]
}

// removesMerged reports whether the table both merges rows and takes deletes. Java's compaction of only
// some of its files can merge a delete into the key's next row, and so bring back an older row's values.
func (h *history) removesMerged() bool { return h.Has("merge-engine") && h.Deletable() }

func (h *history) compact() {
	if h.removesMerged() || h.random.IntN(2) == 0 {
		h.do("compact-fully")
	} else {
		h.do("compact")
	}
}

// javaWrites returns false for a load that Loads.java cannot make.
func (h *history) javaWrites(load loadtest.Load) bool {
	rows := load.Rows
	switch {
	case load.Mode == rowwrite.Overwrite && h.Has("paimonfs.sole-writer"):
		return false
	case load.Mode == rowwrite.Delete:
		rows = only(rows, "part", "name", "id", "version")
		for _, r := range rows {
			r["op"] = "-D"
		}
	}
	options := row{}
	if h.removesMerged() {
		options["write-only"] = true
	}
	h.java.ask(h.t, row{"op": folders[load.Mode], "table": h.Name, "rows": rows, "options": options})
	return true
}

// checkStream is given what a stream got for one of our loads.
func (h *history) checkStream(load loadtest.Load, got []row) {
	key := []string{"part", "name", "id"}
	switch {
	case load.Mode == rowwrite.Overwrite:
		harness.Same(h.t, "the stream of an overwrite", got, nil)
	case !h.Keyed():
		harness.Same(h.t, "the stream", got, load.Rows)
	case h.Has("changelog-producer=input"):
		var want []row
		for _, r := range load.Rows {
			r = maps.Clone(r)
			if load.Mode == rowwrite.Delete {
				r["_KIND"] = "-D"
			} else if h.Has("rowkind.field") && r["op"] != "+I" {
				r["_KIND"] = r["op"]
			}
			want = append(want, r)
		}
		// The changes of one key keep their order.
		byKey := func(a, b row) int { return strings.Compare(loadtest.Key(a), loadtest.Key(b)) }
		for _, rows := range [][]row{got, want} {
			slices.SortStableFunc(rows, byKey)
			for i, r := range rows {
				r["position"] = i
			}
		}
		columns := append(key, "n", "text", "version", "_KIND", "position")
		harness.Same(h.t, "the stream", only(got, columns...), only(want, columns...))
	case h.Has("changelog-producer=lookup") && load.Mode == rowwrite.Delete:
		// It has only the keys that had rows.
	default:
		distinct := map[string]row{}
		for _, r := range load.Rows {
			distinct[loadtest.Key(r)] = r
		}
		got = slices.DeleteFunc(got, func(r row) bool { return r["_KIND"] == "-U" })
		harness.Same(h.t, "the stream", only(got, key...), only(slices.Collect(maps.Values(distinct)), key...))
	}
}

func (h *history) check(when string) {
	want := h.Rows()
	h.expect(when, want)
	h.states[h.snapshot()] = want
	// A lookup gives the newest file's record, and so serves only these tables.
	if h.Keyed() && !h.Has("merge-engine") && !h.Has("sequence.field") {
		keys := slices.Collect(maps.Values(h.keys))
		if h.Has("deletion-vectors") { // which a lookup does not read, so it finds deleted rows
			keys = want
		}
		harness.Same(h.t, "Java's lookup, "+when+",", h.do("look-up", keys...), want)
	}
	if h.Keyed() {
		slices.SortFunc(want, func(a, b row) int { return strings.Compare(loadtest.Key(a), loadtest.Key(b)) })
		some := want[h.random.IntN(len(want)+1):]
		some = some[:min(len(some), 5)]
		harness.Same(h.t, "Java's query by key, "+when+",", withoutKinds(h.do("select", only(some, "part", "name", "id")...)), some)
	}
}
