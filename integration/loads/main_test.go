//go:build interop

package loads

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/committest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/loadtest"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/rowwrite"
	"github.com/paimonfs/paimonfs/spec"
)

func TestMain(m *testing.M) { mounttest.Main(m) }

type row = harness.Row

// peer is a JVM that answers each line of JSON with a line {"rows": [...]} or {"error": text}.
type peer struct {
	requests *json.Encoder
	answers  *json.Decoder
}

func startPeer(t *testing.T, cmd *exec.Cmd) *peer {
	in, out := must.Get(cmd.StdinPipe()), must.Get(cmd.StdoutPipe())
	cmd.Stderr = os.Stderr
	must.Succeed(t, cmd.Start())
	t.Cleanup(func() {
		must.Succeed(t, in.Close())
		must.Succeed(t, cmd.Wait())
	})
	p := &peer{json.NewEncoder(in), json.NewDecoder(out)}
	p.answers.UseNumber()
	return p
}

func (p *peer) ask(t *testing.T, request row) []row {
	t.Helper()
	var answer struct {
		Rows  []row
		Error string
	}
	must.Succeed(t, p.requests.Encode(request))
	must.Succeed(t, p.answers.Decode(&answer))
	if answer.Error != "" {
		t.Fatalf("%.300v: %s", fmt.Sprint(request), answer.Error)
	}
	return answer.Rows
}

// warehouse has a writable mount, and Loads.java.
type warehouse struct {
	dir   string
	mount *mounttest.Mount
	java  *peer
	loads int
}

func newWarehouse(t *testing.T) *warehouse {
	w := &warehouse{dir: t.TempDir()}
	w.java = startPeer(t, harness.JavaCommand(t, "Loads", w.dir, t.TempDir()))
	w.mount = mounttest.Start(t, "--writable", "--allow-delete", "--ttl", "0s", w.dir)
	w.mount.Extend(10 * time.Minute)
	return w
}

// table is a table of the database db.
type table struct {
	*warehouse
	t    *testing.T
	name string
}

// create has Java make a table, so that it checks the options.
func (w *warehouse) create(t *testing.T, name string, schema *spec.Schema) *table {
	t.Helper()
	schema.Version = 3
	w.java.ask(t, row{"op": "create", "table": name, "schema": schema})
	return &table{w, t, name}
}

// do runs an operation of Loads.java.
func (tb *table) do(op string, rows ...row) []row {
	tb.t.Helper()
	return tb.java.ask(tb.t, row{"op": op, "table": tb.name, "rows": rows})
}

var folders = map[rowwrite.Mode]string{rowwrite.Insert: "insert", rowwrite.Overwrite: "overwrite", rowwrite.Delete: "delete"}

// load puts rows in a drop folder, and waits for their commit.
func (tb *table) load(mode rowwrite.Mode, rows ...row) {
	tb.t.Helper()
	tb.drop(folders[mode], rows)
}

func (tb *table) drop(folder string, rows []row) {
	tb.t.Helper()
	tb.loads++
	file, err := os.Create(tb.mount.Path("db", tb.name, folder, fmt.Sprint(tb.loads, ".jsonl")))
	must.Succeed(tb.t, err)
	var lines []byte
	for _, r := range rows {
		lines = append(append(lines, must.Get(json.Marshal(r))...), '\n')
	}
	_, err = file.Write(lines)
	must.Succeed(tb.t, errors.Join(err, file.Close()))
	tb.mount.Sync()
}

// rows reads the table through the mount.
func (tb *table) rows() (rows []row) {
	tb.t.Helper()
	must.Get(os.ReadFile(tb.mount.Path("db", tb.name, "bookmark"))) // ends the pin of the last read
	decoder := json.NewDecoder(bytes.NewReader(must.Get(os.ReadFile(tb.mount.Path("db", tb.name, "data.jsonl")))))
	decoder.UseNumber()
	for decoder.More() {
		var r row
		must.Succeed(tb.t, decoder.Decode(&r))
		rows = append(rows, r)
	}
	return rows
}

// snapshot returns the id of the latest snapshot, or 0.
func (tb *table) snapshot() int64 {
	return commit.NextSnapshotID(committest.View(tb.t, catalogtest.OpenTable(tb.t, filepath.Join(tb.dir, "db.db", tb.name)))) - 1
}

// expect compares the rows that Java and the mount read.
func (tb *table) expect(when string, want []row) {
	tb.t.Helper()
	harness.Same(tb.t, "Java, "+when+",", withoutKinds(tb.do("scan")), want)
	harness.Same(tb.t, "the mount, "+when+",", tb.rows(), want)
}

// withoutKinds is for a batch read, where Java gives a row that was written as +U that kind.
func withoutKinds(rows []row) []row {
	for _, r := range rows {
		delete(r, "_KIND")
	}
	return rows
}

// schemaOf takes columns with "; " between them, and options with spaces.
func schemaOf(columns, options string) *spec.Schema {
	return loadtest.Schema(strings.Split(columns, "; "), strings.Fields(options)...)
}

// only returns some columns of each row.
func only(rows []row, columns ...string) (out []row) {
	for _, r := range rows {
		kept := row{}
		for _, name := range columns {
			kept[name] = r[name]
		}
		out = append(out, kept)
	}
	return out
}
