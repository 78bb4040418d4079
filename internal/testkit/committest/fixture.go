package committest

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage/local"
)

// Fixture is a table on a store that counts calls and can fail them.
type Fixture struct {
	*Model
	Dir    string
	Faults *storetest.FaultyStore
	Calls  *storetest.CountingStore
}

// FileSchema returns a Schema of the columns name, part and data, with options such as "bucket=4".
func FileSchema(options ...string) *spec.Schema {
	schema := Schema("name STRING", "part STRING", "data BLOB")
	for _, option := range options {
		key, value, _ := strings.Cut(option, "=")
		schema.Options[key] = value
	}
	return schema
}

// NewFixture makes the table db.t in a temporary directory.
func NewFixture(t *testing.T, schema *spec.Schema) *Fixture {
	warehouse := t.TempDir()
	f := &Fixture{Dir: filepath.Join(warehouse, "db.db", "t"), Faults: storetest.Faulty(local.New())}
	f.Calls = storetest.Counting(f.Faults)
	f.Model = Create(t, catalogtest.Open(t, f.Calls, warehouse), "t", schema)
	return f
}

// Rival commits as another process would, and tells the model.
func (f *Fixture) Rival(t *testing.T, e Edit) {
	t.Helper()
	request := f.Request(t, e)
	request.Table, request.User = catalogtest.OpenTable(t, f.Dir), "rival"
	receipt, err := commit.Run(t.Context(), request)
	must.Succeed(t, err)
	f.Apply(e, receipt.RowIDs...)
}

// Alter writes the next schema.
func (f *Fixture) Alter(t *testing.T, change func(*spec.Schema)) {
	t.Helper()
	schema := *View(t, f.Table).Schema
	schema.ID, schema.Fields = schema.ID+1, slices.Clone(schema.Fields)
	change(&schema)
	f.Schema = &schema
	WriteJSON(t, filepath.Join(f.Dir, "schema", fmt.Sprint("schema-", schema.ID)), schema)
}

// Stored returns the names of the table's files that match a pattern.
func (f *Fixture) Stored(t *testing.T, pattern string) (names []string) {
	t.Helper()
	must.Succeed(t, filepath.WalkDir(f.Dir, func(_ string, entry fs.DirEntry, err error) error {
		if match, _ := filepath.Match(pattern, entry.Name()); match && !entry.IsDir() {
			names = append(names, entry.Name())
		}
		return err
	}))
	return names
}

// Files returns the live files.
func (f *Fixture) Files(t *testing.T) []*manifest.Entry {
	t.Helper()
	files, err := View(t, f.Table).Files(t.Context())
	must.Succeed(t, err)
	return files
}

// NamedRows returns rows for FileSchema whose data is their name.
func NamedRows(names ...string) (rows []Row) {
	for _, name := range names {
		rows = append(rows, Row{"name": name, "data": []byte(name)})
	}
	return rows
}

// Update returns an update of one cell.
func Update(id int64, column string, value any) Row { return Row{plan.RowID: id, column: value} }

// WriteJSON replaces a file atomically.
func WriteJSON(t *testing.T, path string, value any) {
	t.Helper()
	data, err := json.Marshal(value)
	must.Succeed(t, err)
	must.Succeed(t, os.WriteFile(path+".tmp", data, 0o644))
	must.Succeed(t, os.Rename(path+".tmp", path))
}

// Run commits an edit through a request that the test has prepared.
func (f *Fixture) Run(t *testing.T, request commit.Request, e Edit) *commit.Receipt {
	t.Helper()
	receipt, err := commit.Run(t.Context(), request)
	must.Succeed(t, err)
	f.Apply(e, receipt.RowIDs...)
	f.Check(t)
	return receipt
}

// BlobUploads counts the blob files that were created since Calls was last reset.
func (f *Fixture) BlobUploads() (n int) {
	for _, call := range f.Calls.Calls() {
		if call.Op == storetest.Create && strings.HasSuffix(call.Location, ".blob") {
			n++
		}
	}
	return n
}

// PublishSpy is a table that remembers what it was last asked to publish.
type PublishSpy struct {
	catalog.Table
	Last catalog.Commit
}

// Publish passes the commit on.
func (s *PublishSpy) Publish(ctx context.Context, c catalog.Commit) error {
	s.Last = c
	return s.Table.Publish(ctx, c)
}
