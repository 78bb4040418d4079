package integration

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func TestMain(m *testing.M) { mounttest.Main(m) }

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func contains(t testing.TB, what, got string, want ...string) {
	t.Helper()
	for _, part := range want {
		if !strings.Contains(got, part) {
			t.Errorf("%s lacks %q:\n%s", what, part, got)
		}
	}
}

func fails(t testing.TB, what string, err error, want syscall.Errno) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", what, err, want)
	}
}

func readError(path string) error {
	_, err := os.ReadFile(path)
	return err
}

// eventuallyReads waits until a file of the mount has this content.
func eventuallyReads(t testing.TB, m *mounttest.Mount, name, want string) {
	t.Helper()
	mounttest.Eventually(t, func() error {
		got, err := os.ReadFile(m.Path(name))
		if err == nil && string(got) != want {
			err = fmt.Errorf("%s holds %q, want %q", name, got, want)
		}
		return err
	})
}

func sampleWarehouse(t testing.TB) string {
	warehouse := t.TempDir()
	must.Succeed(t, sample.Write(t.Context(), catalogtest.Local(t, warehouse)))
	return warehouse
}

// numbers is the append table db.t, whose rows count up from 0.
type numbers struct {
	table catalog.Table
	rows  int
}

func newNumbers(t testing.TB, c catalog.Catalog) *numbers {
	table, err := sample.Create(t.Context(), c, catalog.Identifier{Database: "db", Object: "t"}, sample.Schema("id BIGINT", "text STRING"))
	must.Succeed(t, err)
	return &numbers{table: table}
}

func (n *numbers) append(t testing.TB, rows int) {
	ids, texts := column.New(column.BigIntType, rows), column.New(column.StringType, rows)
	for range rows {
		ids.AppendInt(int64(n.rows))
		texts.AppendString(fmt.Sprint("row ", n.rows))
		n.rows++
	}
	// Not the test's context: that ends before the cleanup that stops a background writer.
	if err := sample.Append(context.Background(), n.table, &column.Batch{Len: rows, Columns: []*column.Vector{ids, texts}}); err != nil {
		t.Error(err)
	}
}

func numbersCSV(rows int) string {
	var out strings.Builder
	out.WriteString("id,text\n")
	for i := range rows {
		fmt.Fprintf(&out, "%d,row %d\n", i, i)
	}
	return out.String()
}

const blobs = "media/files/blobs"

// fileTable mounts a new warehouse writable, with the empty file table media.files.
func fileTable(t testing.TB, flags ...string) (m *mounttest.Mount, warehouse string) {
	warehouse = t.TempDir()
	m = mounttest.Start(t, append(flags, "--writable", warehouse)...)
	must.Succeed(t, os.MkdirAll(m.Path(blobs), 0o755))
	return m, warehouse
}

// readTree returns the content of every file below dir, by its relative path.
func readTree(t testing.TB, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	entries, err := os.ReadDir(dir)
	must.Succeed(t, err)
	for _, entry := range entries {
		path := dir + "/" + entry.Name()
		if entry.IsDir() {
			for name, content := range readTree(t, path) {
				files[entry.Name()+"/"+name] = content
			}
			continue
		}
		data, err := os.ReadFile(path)
		must.Succeed(t, err)
		files[entry.Name()] = string(data)
	}
	return files
}

func sameFiles(t testing.TB, what string, got, want map[string]string) {
	t.Helper()
	for name, content := range want {
		if found, ok := got[name]; !ok || found != content {
			t.Errorf("%s: %s (present: %v) has %d bytes %.40q, want %d bytes %.40q", what, name, ok, len(found), found, len(content), content)
		}
	}
	for name := range got {
		if _, ok := want[name]; !ok {
			t.Errorf("%s: %s should not be there", what, name)
		}
	}
	if t.Failed() {
		t.FailNow()
	}
}
