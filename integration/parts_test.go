package integration

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// days is the append table db.t, partitioned by day.
type days struct {
	warehouse string
	table     catalog.Table
	serial    int
}

// newDays commits some rows to each of the days 1 to n.
func newDays(t *testing.T, n, rows int) *days {
	d, schema := &days{warehouse: t.TempDir()}, sample.Schema("day INT", "text STRING")
	schema.PartitionKeys = []string{"day"}
	d.table = must.Get(sample.Create(t.Context(), catalogtest.Local(t, d.warehouse), catalog.Identifier{Database: "db", Object: "t"}, schema))
	for day := range n {
		d.append(t, day+1, rows)
	}
	return d
}

func (d *days) append(t *testing.T, day, rows int) {
	values := make([][]string, rows)
	for i := range values {
		d.serial++
		values[i] = []string{fmt.Sprint(day), fmt.Sprintf("%016x", uint64(d.serial)*0x9e3779b97f4a7c15)}
	}
	must.Succeed(t, sample.Append(t.Context(), d.table, must.Get(sample.Batch(sample.Schema("day INT", "text STRING").Fields, values...))))
}

func (d *days) csv(t *testing.T) string {
	return mounttest.MustRun(t, "cat", "-w", d.warehouse, "db/t/data.csv")
}

func TestPartsAreListedWithoutARender(t *testing.T) {
	t.Parallel()
	d := newDays(t, 3, 10)
	m := mounttest.Start(t, d.warehouse)
	contains(t, "the first line", m.Log(), m.Dir+"/DB/TABLE/data.csv")
	equal(t, "formats", m.List("db/t/parts"), "csv jsonl parquet tsv")
	contains(t, "system/", m.List("db/t/system"), "files.csv files.jsonl", "snapshots.csv")
	equal(t, "parts", m.Shell("cd db/t; for f in parts/*; do ls $f | wc -l; done; ls partitions/latest/parts/csv | wc -l"), "3\n3\n3\n3\n1\n")
	equal(t, "renders", m.Count("renders.started"), 0)

	want := d.csv(t)
	equal(t, "the parts", m.Shell("awk 'NR == 1 || FNR > 1' db/t/parts/csv/*"), want)
	equal(t, "data.csv", m.Read("db/t/data.csv"), want)
	equal(t, "the last day", m.Shell("cd db/t/partitions/latest; tail -n +2 data.csv"), want[strings.Index(want, "\n3,")+1:])
	equal(t, "renders of all three", m.Count("renders.started"), 3)
	equal(t, "data.csv.gz", m.Shell("gzip -dc db/t/data.csv.gz"), want)
	equal(t, "head.jsonl.gz", m.Shell("gzip -dc db/t/head.jsonl.gz"), m.Shell("cat db/t/parts/jsonl/*"))
	fails(t, "data.parquet.gz", readError(m.Path("db/t/data.parquet.gz")), syscall.ENOENT)
}

func TestWhatACommitDoesNotTouchIsTheSameOnEveryMount(t *testing.T) {
	t.Parallel()
	d := newDays(t, 3, 10)
	const describe = "cd db/t; stat -c '%n %s %i %y' parts/*/* partitions/*/data.{csv,parquet,xlsx}"
	first := mounttest.Start(t, "--ttl", "0", d.warehouse)
	before := first.Shell(describe)
	d.append(t, 2, 1)
	after := mounttest.Start(t, d.warehouse).Shell(describe)
	var gone []string
	for line := range strings.Lines(before) {
		if name, _, _ := strings.Cut(line, " "); !strings.Contains(after, line) {
			gone = append(gone, name)
		}
	}
	if equal(t, "files that changed", len(gone), 4+3); t.Failed() {
		t.Fatalf("before:\n%safter:\n%s", before, after)
	}
	// The names of the earlier listing still open, also on a mount that never listed them.
	for _, m := range []*mounttest.Mount{first, mounttest.Start(t, d.warehouse)} {
		equal(t, gone[0], m.Read("db/t/"+gone[0]), m.Read("db/t/at/snapshot/3/partitions/day=2/data.csv"))
	}
}

func TestALayoutOfPartsShowsNothingElse(t *testing.T) {
	t.Parallel()
	d := newDays(t, 2, 10)
	m := mounttest.Start(t, "--layout", "jsonl", d.warehouse)
	contains(t, "the first line", m.Log(), "/DB/TABLE/*.jsonl")
	tree := mounttest.Start(t, d.warehouse)
	equal(t, "the table", m.List("db/t"), tree.List("db/t/parts/jsonl"))
	equal(t, "its rows", m.Shell("find db -type f | sort | xargs cat"), tree.Read("db/t/data.jsonl"))
	fails(t, "README", readError(m.Path("db/t/README")), syscall.ENOENT)
	fails(t, "a write", os.WriteFile(m.Path("db/t/x"), nil, 0o644), syscall.EROFS)
	for _, flag := range []string{"--writable", "--list-data=csv"} {
		result := mounttest.Run(t, "mount", "--layout", "csv", flag, d.warehouse, t.TempDir())
		contains(t, flag, result.Stderr, "cannot go with")
	}
}

func TestNoTableIsTooLargeForTheCache(t *testing.T) {
	t.Parallel()
	for _, partitions := range []int{1, 20} {
		d := newDays(t, partitions, 150_000/partitions)
		m := mounttest.Start(t, "--cache-size", "512KiB", d.warehouse)
		if got := m.Read("db/t/data.csv"); got != d.csv(t) || len(got) < 5*512<<10 {
			t.Errorf("%d partitions: got %d bytes, which are not those of paimonfs cat", partitions, len(got))
		}
		if renders := m.Count("renders.started"); 2*renders > int64(5*partitions) {
			t.Errorf("%d partitions took %d renders", partitions, renders)
		}
	}
}

func TestAFileOpensWhetherOrNotTheCacheHasRoomForIt(t *testing.T) {
	t.Parallel()
	d := newDays(t, 4, 15_000)
	m := mounttest.Start(t, "--cache-size", "1MiB", d.warehouse)
	var files []*os.File
	for day := range 4 {
		files = append(files, must.Get(os.Open(m.Path(fmt.Sprintf("db/t/partitions/day=%d/data.csv", day+1)))))
		defer files[day].Close()
	}
	// The last found no room beside the others. It does now, while it is still open.
	for _, file := range files[:3] {
		must.Succeed(t, file.Close())
	}
	want := string(must.Get(io.ReadAll(files[3])))
	if got := m.Read("db/t/partitions/day=4/data.csv"); got != want || !strings.HasSuffix(d.csv(t), strings.TrimPrefix(want, "day,text\n")) {
		t.Errorf("one open gave %d bytes, and the other %d", len(want), len(got))
	}
}

func TestADataFileThatExpiresUnderAnOpenFileIsAnError(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"data.csv", "data.parquet"} {
		d := newDays(t, 3, 150_000)
		m := mounttest.Start(t, "--cache-size", "1MiB", d.warehouse)
		want := mounttest.MustRun(t, "cat", "-w", d.warehouse, "db/t/"+name)
		file := must.Get(os.Open(m.Path("db/t", name)))
		defer file.Close()
		expired := must.Get(filepath.Glob(d.warehouse + "/db.db/t/day=2/bucket-0/*"))[0]
		must.Succeed(t, os.Remove(expired))
		got, err := io.ReadAll(file)
		fails(t, name, err, syscall.EIO)
		if len(got) == 0 || !strings.HasPrefix(want, string(got)) {
			t.Errorf("%s: the %d bytes before the error are not the file's", name, len(got))
		}
		contains(t, "sys/errors", m.Read("sys/errors"), filepath.Base(expired))
	}
}
