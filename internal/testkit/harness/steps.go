//go:build interop

package harness

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"testing"

	"github.com/paimonfs/paimonfs/spec"
)

// Engine is another implementation of Paimon.
type Engine string

// The engines.
const (
	JavaPaimon Engine = "java"
	PyPaimon   Engine = "pypaimon"
)

// Engines lists them all.
var Engines = []Engine{JavaPaimon, PyPaimon}

// Op is what a Step does.
type Op string

// The operations. Each that changes rows makes one commit.
const (
	// Scan reads the rows, with Options such as scan.snapshot-id, and with _ROW_ID if RowIDs is set.
	Scan Op = "scan"
	// Create makes the table from Schema, and its database if need be.
	Create Op = "create"
	// Register (Java) enters a table that is in the warehouse, and its database, in a Hive or JDBC catalog.
	Register Op = "register"
	// AddColumns (Java) adds the columns of Schema to the table.
	AddColumns Op = "add-columns"
	// Append writes Rows. On a primary-key table, Java deletes the key of a row that has "_DELETE": true.
	Append Op = "append"
	// Update sets the columns in each of Rows on the row that its _ROW_ID names, in a
	// data-evolution table. Java sets only one BLOB column, of one row.
	Update Op = "update"
	// Delete removes the rows that the _ROW_ID of Rows name, by deletion vector.
	Delete Op = "delete"
	// Compact (Java) compacts a data-evolution table: its blob files too, if Options
	// has blob-compaction.enabled. With Name "materialize" it rewrites the files that
	// have deleted rows instead, which renumbers the other rows.
	Compact Op = "compact"
	// Expire (Java) expires all snapshots but the latest.
	Expire Op = "expire"
	// Tag (Java) tags the latest snapshot as Name.
	Tag Op = "tag"
	// Branch (Java) makes the branch Name from the tag From.
	Branch Op = "branch"
)

// Step is one operation on one table.
type Step struct {
	Op      Op                `json:"op"`
	Table   string            `json:"table"`             // "db.t" or "db.t$branch_b"
	Options map[string]string `json:"options,omitempty"` // table options for this step only
	Schema  *spec.Schema      `json:"schema,omitempty"`
	Rows    []Row             `json:"rows,omitempty"`
	Where   map[string]string `json:"where,omitempty"`   // STRING columns that a Scan's rows must equal, pushed down
	Columns []string          `json:"columns,omitempty"` // the ones that a Release reads or updates; nil for all
	RowIDs  bool              `json:"rowIds,omitempty"`
	Name    string            `json:"name,omitempty"`
	From    string            `json:"from,omitempty"`
}

// Do runs the steps in order, in one process, on the catalog that has these
// options. It returns the rows of each Scan step, at that step's index.
func Do(t testing.TB, engine Engine, catalog map[string]string, steps ...Step) [][]Row {
	t.Helper()
	input, err := json.Marshal(Row{"catalog": catalog, "steps": steps})
	if err != nil {
		t.Fatal(err)
	}
	var cmd *exec.Cmd
	switch engine {
	case JavaPaimon:
		cmd = CatalogCommand(t, catalog, "Steps")
	case JavaOnEmulators:
		cmd = connectorsCommand(t, "Steps")
	default:
		cmd = PythonCommand(t, "steps.py")
	}
	cmd.Stdin = bytes.NewReader(input)

	results := make([][]Row, len(steps))
	decoder := json.NewDecoder(bytes.NewReader(Output(t, cmd)))
	decoder.UseNumber()
	for decoder.More() {
		var line struct {
			Step int
			Row  Row
		}
		if err := decoder.Decode(&line); err != nil {
			t.Fatalf("the output of %s: %v", engine, err)
		}
		results[line.Step] = append(results[line.Step], line.Row)
	}
	return results
}

// Read returns the rows of each table by its name, from one process.
func Read(t testing.TB, engine Engine, catalog map[string]string, tables ...string) map[string][]Row {
	t.Helper()
	steps := make([]Step, len(tables))
	for i, table := range tables {
		steps[i] = Step{Op: Scan, Table: table}
	}
	byTable := map[string][]Row{}
	for i, rows := range Do(t, engine, catalog, steps...) {
		byTable[tables[i]] = rows
	}
	return byTable
}

// Local returns the options of a filesystem catalog in a directory.
func Local(warehouse string) map[string]string { return map[string]string{"warehouse": warehouse} }
