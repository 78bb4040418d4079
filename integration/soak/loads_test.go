//go:build soak

package soak

import (
	"bufio"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

const (
	rowsPerLoad = 50
	loadHeader  = "id,load\n"
	// keyedSlots is how many ranges of keys the loads of db.keyed take turns to replace.
	keyedSlots = 8
)

var loadedTables = []string{"appended", "keyed"}

func createLoaded(t testing.TB, c catalog.Catalog) {
	for _, name := range loadedTables {
		schema := sample.Schema("id BIGINT NOT NULL", "load BIGINT")
		if name == "keyed" {
			schema.PrimaryKeys, schema.Options = []string{"id"}, map[string]string{"bucket": "2"}
		}
		_, err := sample.Create(t.Context(), c, catalog.Identifier{Database: "db", Object: name}, schema)
		must.Succeed(t, err)
	}
}

// slotOf says which range of ids a table's nth load has.
func slotOf(table string, n int) int {
	if table == "keyed" {
		return n % keyedSlots
	}
	return n
}

func loadFile(table string, n int) []byte {
	csv := []byte(loadHeader)
	for row := range rowsPerLoad {
		csv = fmt.Appendf(csv, "%d,%d\n", slotOf(table, n)*rowsPerLoad+row, n)
	}
	return csv
}

// load gives a table one file after another, and returns how many.
func (s *storm) load(ctx context.Context, table string) (n int) {
	for ; pause(ctx, rand.N(4*time.Second)); n++ {
		hidden, name := s.m.Path("db", table, "insert/.next"), s.m.Path("db", table, fmt.Sprintf("insert/%d.csv", n))
		s.insist("write a load", func() error { return os.WriteFile(hidden, loadFile(table, n), 0o644) })
		s.insist("load", func() error { return os.Rename(hidden, name) })
	}
	return n
}

// checkLoads reads a table's parts, which must hold its first so many loads, each whole and once. It returns that number.
func checkLoads(m *mounttest.Mount, table string) (loads int, _ error) {
	dir := m.Path("db", table, "parts/csv")
	parts, err := os.ReadDir(dir)
	if err != nil {
		return 0, err
	}
	got, rows := map[int]int{}, 0
	for _, part := range parts {
		csv, err := os.ReadFile(dir + "/" + part.Name())
		if err != nil {
			return 0, err
		}
		for line := range strings.Lines(strings.TrimPrefix(string(csv), loadHeader)) {
			var id, n int
			if _, err := fmt.Sscanf(line, "%d,%d\n", &id, &n); err != nil {
				return 0, fmt.Errorf("%w: %s has the line %q", errWrong, table, line)
			}
			got[id], rows, loads = n, rows+1, max(loads, n+1)
		}
	}
	want := map[int]int{}
	for i := range loads * rowsPerLoad {
		want[slotOf(table, i/rowsPerLoad)*rowsPerLoad+i%rowsPerLoad] = i / rowsPerLoad
	}
	if rows != len(want) || !maps.Equal(got, want) {
		return 0, fmt.Errorf("%w: the %d rows of %s are not the %d of its first %d loads", errWrong, rows, table, len(want), loads)
	}
	return loads, nil
}

// manyLoads copies small files into an append table, each of which is a commit.
func manyLoads(t *testing.T, count int) ([]string, func(*mounttest.Mount)) {
	warehouse := t.TempDir()
	createLoaded(t, catalogtest.Local(t, warehouse))
	return localFlags(warehouse, "--writable"), func(m *mounttest.Mount) {
		for n := range count {
			m.Write(fmt.Sprintf("db/appended/insert/%d.csv", n), string(loadFile("appended", n)))
		}
		m.Sync()
		if loads, err := checkLoads(m, "appended"); err != nil || loads != count {
			t.Errorf("%d loads of %d: %v", loads, count, err)
		}
	}
}

// largeLoad copies one file of scattered keys into a primary-key table, and reads its parts.
func largeLoad(t *testing.T, rows int) ([]string, func(*mounttest.Mount)) {
	warehouse := t.TempDir()
	createLoaded(t, catalogtest.Local(t, warehouse))
	return localFlags(warehouse, "--writable"), func(m *mounttest.Mount) {
		file := must.Get(os.Create(m.Path("db/keyed/insert/large.csv")))
		csv := bufio.NewWriterSize(file, mib)
		fmt.Fprint(csv, loadHeader)
		for _, id := range rand.Perm(rows) {
			fmt.Fprintf(csv, "%d,%d\n", id, 3*id)
		}
		must.Succeed(t, csv.Flush())
		must.Succeed(t, file.Close())
		m.Sync()
		expect(t, m, `cat db/keyed/parts/csv/* | awk -F, '$1 != "id" && $2 == 3 * $1 { n++ } END { print n }'`, rows)
	}
}
