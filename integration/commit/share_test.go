//go:build interop

package commit_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/testkit/committest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/write/commit"
)

func step(m *committest.Model, op harness.Op, rows ...row) harness.Step {
	return harness.Step{Op: op, Table: m.Table.Info().ID.String(), Rows: rows}
}

func compactBlobs(m *committest.Model) harness.Step {
	s := step(m, harness.Compact)
	s.Options = map[string]string{"blob-compaction.enabled": "true"}
	return s
}

// Each side appends, overwrites and deletes, on top of the other's rows.
func TestTakingTurns(t *testing.T) {
	for _, engine := range harness.Engines {
		t.Run(string(engine), func(t *testing.T) {
			w := newWarehouse(t)
			m := committest.Create(t, w, "shared", committest.Schema("name STRING", "label STRING", "data BLOB"))
			m.Commit(t, edit{Appends: []row{file("a"), file("b"), file("c"), file("d")}})
			m.Commit(t, edit{Updates: []row{update(1, "data", []byte("ours")), update(2, "name", "renamed")}, Deletes: []int64{3}})

			theirs := edit{Appends: []row{file("e"), file("f"), file("g")}, Updates: []row{update(1, "data", []byte("theirs"))}, Deletes: []int64{0, 6}}
			harness.Do(t, engine, w.options,
				step(m, harness.Append, theirs.Appends...),
				step(m, harness.Update, theirs.Updates...),
				step(m, harness.Delete, row{plan.RowID: 0}, row{plan.RowID: 6}))
			m.Apply(theirs, 4, 5, 6)
			w.expect(t, m)

			m.Commit(t, edit{
				Appends: []row{file("h")},
				Updates: []row{update(1, "data", []byte("ours again")), update(4, "data", []byte("over theirs")), update(4, "name", "renamed too")},
				Deletes: []int64{5},
			})
			w.expect(t, m)
			// Their statistics still have the old name.
			w.expectWhere(t, m, map[string]string{"name": "renamed too"})
			w.verify(t)
		})
	}
}

func TestCompactionAndExpiry(t *testing.T) {
	w := newWarehouse(t)
	var models []*committest.Model
	for i, options := range []string{"", "deletion-vectors.bitmap64=true blob.target-file-size=300b"} {
		schema := committest.Schema("name STRING", "part STRING", "data BLOB", arrayColumn)
		if setOptions(schema, options); i == 1 {
			schema.PartitionKeys = []string{"part"}
		}
		models = append(models, committest.Create(t, w, fmt.Sprint("t", i), schema))
	}
	engines := [][]harness.Engine{harness.Engines, {harness.JavaPaimon}}
	random := rand.New(rand.NewPCG(7, 0))
	for _, compact := range []func(*committest.Model) harness.Step{
		func(m *committest.Model) harness.Step { return step(m, harness.Compact) },
		compactBlobs,
	} {
		var steps []harness.Step
		for _, m := range models {
			for range 8 {
				m.Commit(t, m.RandomEdit(random))
			}
			steps = append(steps, compact(m), step(m, harness.Expire))
		}
		harness.Do(t, harness.JavaPaimon, w.options, steps...)
		for i, m := range models {
			if kind := committest.View(t, m.Table).Snapshot.CommitKind; kind != "COMPACT" {
				t.Fatalf("the latest snapshot is of kind %s", kind)
			}
			w.expect(t, m, engines[i]...)
			for range 3 {
				m.Commit(t, m.RandomEdit(random))
			}
			w.expect(t, m, engines[i]...)
		}
		w.verify(t)
	}
}

// Java made the table and wrote its first rows before it had the column thumb.
func TestColumnAddedToTheirTable(t *testing.T) {
	w := newWarehouse(t)
	schema := committest.Schema("name STRING", "label STRING", "data BLOB")
	schema.Options["data-evolution.write-cols-optimization.enabled"] = "true"
	first := []row{file("a"), file("b"), file("c")}
	harness.Do(t, harness.JavaPaimon, w.options,
		harness.Step{Op: harness.Create, Table: "db.t", Schema: schema},
		harness.Step{Op: harness.Append, Table: "db.t", Rows: first},
		harness.Step{Op: harness.AddColumns, Table: "db.t", Schema: committest.Schema("thumb BLOB")})
	table, err := w.Table(t.Context(), catalog.Identifier{Database: "db", Object: "t"})
	if err != nil {
		t.Fatal(err)
	}
	m := &committest.Model{Table: table, Schema: committest.View(t, table).Schema, Rows: map[int64]row{}}
	m.Apply(edit{Appends: first}, 0, 1, 2)
	m.Commit(t, edit{Appends: []row{file("d")}, Updates: []row{update(1, "thumb", []byte("small")), update(2, "data", []byte("new"))}})
	w.expect(t, m)
	harness.Do(t, harness.JavaPaimon, w.options, compactBlobs(m))
	w.expect(t, m)
	w.verify(t)
}

// Between two attempts, Java drops a deleted row for good and renumbers the rest.
func TestRowsRenumberedDuringACommit(t *testing.T) {
	w := newWarehouse(t)
	m := committest.Create(t, w, "t", committest.Schema("name STRING", "label STRING", "data BLOB"))
	m.Commit(t, edit{Appends: []row{file("a"), file("b"), file("c")}})
	m.Commit(t, edit{Deletes: []int64{0}})

	request := m.Request(t, edit{})
	var found []int64
	request.Edit = committest.ByName(t, "name", "c", func(id int64) edit {
		if found = append(found, id); len(found) == 1 {
			materialize := step(m, harness.Compact)
			materialize.Name = "materialize"
			harness.Do(t, harness.JavaPaimon, w.options, materialize, step(m, harness.Expire))
		}
		return edit{Updates: []row{update(id, "data", []byte("new")), update(id, "label", "new")}}
	})
	if _, err := commit.Run(t.Context(), request); err != nil || fmt.Sprint(found) != "[2 4]" {
		t.Fatalf("the attempts found the row at %v, and ended with %v", found, err)
	}
	m.Rows = map[int64]row{3: file("b"), 4: {"name": "c", "label": "new", "data": []byte("new")}}
	w.expect(t, m)
	w.verify(t)
}

func TestExactlyOnceAfterExpiry(t *testing.T) {
	w := newWarehouse(t)
	m := committest.Create(t, w, "t", committest.Schema("name STRING", "label STRING", "data BLOB"))
	landed := m.Commit(t, edit{Appends: []row{file("a")}})

	// This one stops between recording and publishing, and loses its id to the next.
	unsent := edit{Appends: []row{file("unsent")}}
	request := m.Request(t, unsent)
	lost := committest.StopBeforePublishing(t, request)
	m.Commit(t, edit{Appends: []row{file("b")}})
	m.Commit(t, edit{Appends: []row{file("c")}})

	check := func(when string, receipt *commit.Receipt, want bool, wantErr error) {
		t.Helper()
		if got, err := commit.Landed(t.Context(), m.Table, receipt); got != want || !errors.Is(err, wantErr) {
			t.Errorf("%s, commit %d: landed %v, %v; want %v, %v", when, receipt.Identifier, got, err, want, wantErr)
		}
	}
	harness.Do(t, harness.JavaPaimon, w.options, step(m, harness.Compact), step(m, harness.Expire))
	check("after compaction and expiry", landed, true, nil)
	check("after compaction and expiry", lost, false, nil)

	request.Previous = lost
	receipt, err := commit.Run(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	m.Apply(unsent, receipt.RowIDs...)

	// Blob compaction replaces the files, and a manifest merge forgets their names.
	tag := step(m, harness.Tag)
	tag.Name = "kept"
	forget := step(m, harness.Append, file("d"))
	forget.Options = map[string]string{"manifest.merge-min-count": "2"}
	harness.Do(t, harness.JavaPaimon, w.options, tag, compactBlobs(m), forget, step(m, harness.Expire))
	m.Apply(edit{Appends: forget.Rows}, 4)
	check("with a tag as the only trace", receipt, true, nil)
	check("with no trace", landed, false, commit.ErrUndecidable)
	w.expect(t, m)
	w.verify(t)
}
