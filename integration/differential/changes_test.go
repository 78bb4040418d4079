//go:build interop

package differential

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/rows/changes"
	"github.com/paimonfs/paimonfs/internal/rows/render"
	"github.com/paimonfs/paimonfs/internal/table/access"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"
)

// usualHistories has each merge engine and each way to delete. PAIMONFS_TABLES=.* runs all.
const usualHistories = `deduplicate_[04]|partial_update_3|aggregation_3|first_row_1|append_[14]|evolution_2|repeats_.|ancient_times|compacted_groups|rescaled|moving_keys`

// javaState is a line of Changes.java's states.jsonl: a snapshot's rows under one schema.
type javaState struct {
	Table, Tag, Failure string
	Snapshot, Schema    int64
	Rows                []row
}

func (s javaState) load(t *testing.T, table catalog.Table) *spec.Snapshot {
	if s.Tag == "" {
		return must.Get(table.Snapshot(t.Context(), s.Snapshot))
	}
	tag := must.Get(table.Document(t.Context(), catalog.TagDocument, s.Tag))
	return must.Get(spec.ParseSnapshot(must.Get(table.Read(t.Context(), tag))))
}

func TestJavasRowsPlusOurChangesAreJavasLaterRows(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if keep := os.Getenv("PAIMONFS_KEEP"); keep != "" {
		dir = must.Get(filepath.Abs(filepath.Join(keep, "changes-"+seed)))
	}
	index := filepath.Join(dir, "states.jsonl")
	if _, err := os.Stat(index); err != nil {
		harness.Java(t, "Changes", dir, seed, cmp.Or(os.Getenv("PAIMONFS_TABLES"), usualHistories))
	}
	tables := map[string][]javaState{}
	for _, s := range decodeLines[javaState](t, must.Get(os.ReadFile(index))) {
		switch {
		case s.Failure == "":
			tables[s.Table] = append(tables[s.Table], s)
		case seed == defaultSeed:
			t.Errorf("Java cannot write or read %s: %s", s.Table, s.Failure)
		default: // other seeds now and then meet a fault of Java's own
			t.Logf("Java cannot write or read %s: %s", s.Table, s.Failure)
		}
	}
	if len(tables) == 0 {
		t.Fatal("Java wrote no history")
	}
	warehouse := filepath.Join(dir, "warehouse")
	for name, states := range tables {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			table, pairs := catalogtest.OpenTable(t, filepath.Join(warehouse, "db.db", name)), 0
			for _, to := range states {
				view := must.Get(plan.At(t.Context(), table, to.load(t, table), &access.Policy{Roots: []string{warehouse}}))
				if view.Schema.ID != to.Schema {
					continue
				}
				checkChanges(t, nil, view, nil, to.Rows)
				for _, from := range states {
					if from.Schema == to.Schema && from.Snapshot <= to.Snapshot {
						checkChanges(t, from.load(t, table), view, from.Rows, to.Rows)
						pairs++
					}
				}
			}
			t.Log(pairs, "pairs")
		})
	}
}

func readChanges(t *testing.T, from *spec.Snapshot, view *plan.View, q plan.Query) []row {
	set := must.Get(changes.Between(t.Context(), from, view, q, &blobindex.Comparer{}))
	var out bytes.Buffer
	must.Succeed(t, render.Write(t.Context(), &out, render.JSONL, set.Rows(), 0))
	rows, lines := decodeLines[row](t, out.Bytes()), strings.Split(out.String(), "\n")
	if q.Filter != nil {
		return rows
	}
	var kept []row
	for i := 0; i < len(rows); i++ {
		if rows[i]["rowkind"] != "-U" {
			kept = append(kept, rows[i])
			continue
		}
		if i++; i == len(rows) || rows[i]["rowkind"] != "+U" || lines[i] == strings.Replace(lines[i-1], "-U", "+U", 1) {
			t.Fatalf("no other row follows as the +U of %s", lines[i-1])
		}
		// Java may reorder a map when it rewrites a row. That changes the row's text, and not its cells.
		if pair := cells(set.Fields[1:], rows[i-1:i+1]); !slices.Equal(pair[0], pair[1]) {
			kept = append(kept, rows[i-1], rows[i])
		}
	}
	return kept
}

// netChanges works out the changes from two sets of rows. Rows with no key are their own.
func netChanges(schema *spec.Schema, was, is []row) (net []row) {
	keys := slices.DeleteFunc(slices.Clone(schema.Fields), func(f spec.Field) bool {
		return len(schema.PrimaryKeys) > 0 && !slices.Contains(schema.PrimaryKeys, f.Name)
	})
	if options.RowTracking.Of(schema) {
		keys = []spec.Field{{Name: plan.RowID}}
	}
	text := func(fields []spec.Field, r row) string { return fmt.Sprintf("%q", cells(fields, []row{r})) }
	add := func(kind string, r row) {
		r = maps.Clone(r)
		r[changes.Kind.Name], net = kind, append(net, r)
	}
	old := map[string][]row{}
	for _, r := range was {
		old[text(keys, r)] = append(old[text(keys, r)], r)
	}
	for _, r := range is {
		key := text(keys, r)
		if len(old[key]) == 0 {
			add("+I", r)
			continue
		}
		if text(schema.Fields, old[key][0]) != text(schema.Fields, r) {
			add("-U", old[key][0])
			add("+U", r)
		}
		old[key] = old[key][1:]
	}
	for _, r := range slices.Concat(slices.Collect(maps.Values(old))...) {
		add("-D", r)
	}
	return net
}

// checkChanges requires exactly the net changes, whole and by each way of reading some.
func checkChanges(t *testing.T, from *spec.Snapshot, view *plan.View, was, is []row) {
	what, fields := fmt.Sprintf("from nothing to %d", view.Snapshot.ID), changes.Fields(view.Schema)
	if from != nil {
		what = fmt.Sprintf("from %d to %d", from.ID, view.Snapshot.ID)
	}
	want := netChanges(view.Schema, was, is)
	expectRows(t, what, fields, readChanges(t, from, view, plan.Query{}), want)
	expectRows(t, what+", in small parts", fields, readChanges(t, from, view, plan.Query{PartBytes: 3000}), want)

	random := newRandom(t.Name() + what)
	f, shown := fields[1+random.IntN(len(fields)-1)], fields[1+random.IntN(len(fields)-1)]
	kind := []string{"+I", "-D"}[random.IntN(2)]
	condition := fmt.Sprintf(`rowkind eq '%s' and "%s" is not null`, kind, strings.ReplaceAll(f.Name, `"`, `""`))
	q := plan.Query{Columns: []string{shown.Name}, Filter: must.Get(filter.Parse(condition, fields))}
	want = slices.DeleteFunc(want, func(r row) bool { return r["rowkind"] != kind || r[f.Name] == nil })
	if f.Type.Kind != spec.Variant { // whose JSON null is not NULL
		expectRows(t, what+" where "+condition, []spec.Field{fields[0], shown}, readChanges(t, from, view, q), want)
	}
}
