//go:build interop

package tables

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/resttest"
)

func TestMain(m *testing.M) { mounttest.Main(m) }

var peer = harness.Path("integration", "tables", "Peer.java")

type request struct {
	Table string `json:"table"`
	Route string `json:"route"`
	Body  string `json:"body"`
}

// applyInJava returns "" for each request that Java carried out, and else its reason.
func applyInJava(t *testing.T, warehouse string, requests []request) []string {
	cmd := harness.JavaCommand(t, peer, "apply", warehouse)
	cmd.Stdin = bytes.NewReader(must.Get(json.Marshal(requests)))
	return strings.Split(string(harness.Output(t, cmd)), "\n")[:len(requests)]
}

func TestOptionTypesAreJavas(t *testing.T) {
	want := harness.Java(t, peer, "types")
	if got := must.Get(os.ReadFile(harness.Path("internal", "table", "options", "types.txt"))); !bytes.Equal(got, want) {
		t.Errorf("types.txt should be:\n%s", want)
	}
}

func TestJavaGivesTheSameVerdictsOnChanges(t *testing.T) {
	warehouse := t.TempDir()
	var requests []request
	for i, c := range catalogtest.ChangeCases {
		id := catalog.Identifier{Database: "db", Object: fmt.Sprint("t", i)}
		table := must.Get(sample.Create(t.Context(), catalogtest.Local(t, warehouse), id, catalogtest.Describe(catalogtest.ChangedColumns, c.Table)))
		must.Succeed(t, table.Publish(t.Context(), catalogtest.Next(nil)))
		change := catalogtest.Change(c.Columns, c.Options)
		var changes []harness.Row
		for _, f := range change.AddColumns {
			changes = append(changes, harness.Row{"action": "addColumn", "fieldNames": []string{f.Name}, "dataType": f.Type})
		}
		for _, key := range slices.Sorted(maps.Keys(change.SetOptions)) {
			changes = append(changes, harness.Row{"action": "setOption", "key": key, "value": change.SetOptions[key]})
		}
		requests = append(requests, request{id.String(), "alter", string(must.Get(json.Marshal(harness.Row{"changes": changes})))})
	}
	for i, verdict := range applyInJava(t, warehouse, requests) {
		if c := catalogtest.ChangeCases[i]; (verdict == "") != (c.Refusal == "" || c.Stricter) {
			t.Errorf("%+v: Java says %q", c, verdict)
		}
	}
}

func TestEnginesUseOurSchemasTagsAndBranches(t *testing.T) {
	server, warehouse := resttest.New(t, resttest.Config{}), t.TempDir()
	for name, options := range map[string]map[string]string{"filesystem": harness.Local(warehouse), "rest": server.Options()} {
		t.Run(name, func(t *testing.T) {
			run := func(args ...string) string { return mounttest.MustRun(t, append(args, mounttest.Flags(options)...)...) }
			one, two := harness.Row{"k": 1, "v": "one"}, harness.Row{"k": 1, "v": "two"}
			harness.Do(t, harness.JavaPaimon, options,
				harness.Step{Op: harness.Create, Table: "db.t", Schema: catalogtest.Describe("k INT; v STRING", "primary-key=k bucket=1")},
				harness.Step{Op: harness.Append, Table: "db.t", Rows: []harness.Row{one}},
				harness.Step{Op: harness.Append, Table: "db.t", Rows: []harness.Row{two}})
			run("tag", "create", "db.t", "v1", "--snapshot", "1")
			run("branch", "create", "db.t", "old", "--tag", "v1")
			run("branch", "create", "db.t", "new")
			run("branch", "create", "db.t", "gone")
			run("branch", "delete", "db.t", "gone")
			run("alter", "db.t", "--add-column", "r ROW<x INT, y ARRAY<STRING>>", "--set", "tag.default-time-retained=36 h")
			run("tag", "create", "db.t", "brief")

			three, own := harness.Row{"k": 1, "v": "three", "r": harness.Row{"x": 5, "y": []any{"z"}}}, harness.Row{"k": 2, "v": "own"}
			atTag := map[string]string{"scan.tag-name": "v1"}
			harness.Do(t, harness.JavaPaimon, options,
				harness.Step{Op: harness.Append, Table: "db.t", Rows: []harness.Row{three}, Options: map[string]string{"full-compaction.delta-commits": "1"}},
				harness.Step{Op: harness.Append, Table: "db.t$branch_old", Rows: []harness.Row{own}},
				harness.Step{Op: harness.Expire, Table: "db.t"})
			for _, engine := range harness.Engines {
				got := harness.Do(t, engine, options,
					harness.Step{Op: harness.Scan, Table: "db.t"}, harness.Step{Op: harness.Scan, Table: "db.t", Options: atTag},
					harness.Step{Op: harness.Scan, Table: "db.t$branch_old"}, harness.Step{Op: harness.Scan, Table: "db.t$branch_new"})
				for _, row := range got[1] {
					delete(row, "r") // pypaimon reads a tag under the latest schema
				}
				for i, want := range [][]harness.Row{{three}, {one}, {one, own}, {two}} {
					harness.Same(t, fmt.Sprint(engine, "'s read ", i), got[i], want)
				}
			}
			if got := run("cat", "db/t/branches/old/data.csv"); got != "k,v\n1,one\n2,own\n" {
				t.Errorf("our read of the branch is %q", got)
			}
		})
	}

	// Java's own classes parse and carry out what the REST client sent, on a table like the server's.
	table := must.Get(sample.Create(t.Context(), catalogtest.Local(t, warehouse), catalog.Identifier{Database: "db", Object: "sent"}, sample.Schema("k INT")))
	for range 2 {
		must.Succeed(t, table.Publish(t.Context(), catalogtest.Next(must.Get(table.LatestSnapshot(t.Context())))))
	}
	requests := []request{{"db.t", "retention", "brief"}}
	for _, sent := range server.Requests(resttest.AlterTable, resttest.CreateTag, resttest.CreateBranch) {
		requests = append(requests, request{"db.sent", strings.Replace(path.Base(string(sent.Route)), "*", "alter", 1), string(sent.Body)})
	}
	verdicts := applyInJava(t, warehouse, append(requests, request{"db.sent", "retention", "brief"}))
	for i, verdict := range verdicts {
		if isRetention := i == 0 || i == len(requests); isRetention && !strings.HasSuffix(verdict, ": PT36H") || !isRetention && verdict != "" {
			t.Errorf("request %d of %+v: Java says %q", i, requests, verdict)
		}
	}
}

func TestEnginesUseTablesMadeFromFiles(t *testing.T) {
	warehouse, file := t.TempDir(), t.TempDir()+"/rows.jsonl"
	rows := []harness.Row{
		{"id": 1, "region": "eu", "ok": true, "score": 1.5, "tags": []any{"a"}, "at": harness.Row{"x": 1}},
		{"id": 2, "region": "us", "ok": false, "score": nil, "tags": nil, "at": nil},
	}
	var lines bytes.Buffer
	for _, row := range rows {
		must.Succeed(t, json.NewEncoder(&lines).Encode(row))
	}
	must.Succeed(t, os.WriteFile(file, lines.Bytes(), 0o644))
	mounttest.MustRun(t, "create", "-w", warehouse, "db")
	added := harness.Row{"id": 3, "region": "eu", "ok": nil, "score": 2.5, "tags": nil, "at": nil}
	var steps []harness.Step
	var tables []string
	for i, flags := range []string{"", "--partition-by region", "--primary-key id", "--primary-key id,region --partition-by region"} {
		name := fmt.Sprint("db.t", i)
		mounttest.MustRun(t, append([]string{"create", "-w", warehouse, "--from", file, name}, strings.Fields(flags)...)...)
		steps, tables = append(steps, harness.Step{Op: harness.Append, Table: name, Rows: []harness.Row{added}}), append(tables, name)
	}
	harness.Do(t, harness.JavaPaimon, harness.Local(warehouse), steps...)
	for _, engine := range harness.Engines {
		read := harness.Read(t, engine, harness.Local(warehouse), tables...)
		for _, name := range tables {
			harness.Same(t, fmt.Sprint(engine, " on ", name), read[name], append(rows, added))
		}
	}
}
