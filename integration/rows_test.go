package integration

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/fixture"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func TestRowsAndQueries(t *testing.T) {
	t.Parallel()
	m := mounttest.Start(t, fixture.Copy(t))
	const all = "id,item,amount,dt\n1,tea,3.50,2026-01-30\n2,\"milk, whole\",1.20,2026-01-30\n3,,10.00,2026-01-31\n4,crème,2.75,2026-01-31\n5,\"\",0.00,2026-02-01\n"
	for name, want := range map[string]string{
		"data.csv":                              all,
		"head.csv":                              all,
		"at/latest/data.csv":                    all,
		"at/time=2999-01-01T00:00:00Z/data.csv": all,
		"partitions/dt=2026-01-31/data.tsv":     "id\titem\tamount\tdt\n3\t\\N\t10.00\t2026-01-31\n4\tcrème\t2.75\t2026-01-31\n",
		"branches/dev/select/id/data.csv":       "id\n1\n2\n3\n6\n",
		"select/dt, id/head.jsonl":              `{"dt":"2026-01-30","id":1}` + "\n" + `{"dt":"2026-01-30","id":2}` + "\n" + `{"dt":"2026-01-31","id":3}` + "\n" + `{"dt":"2026-01-31","id":4}` + "\n" + `{"dt":"2026-02-01","id":5}` + "\n",
		"at/tag=v1/where/amount > 3 and dt in ('2026-01-30','2026-01-31')/select/id/data.csv": "id\n1\n3\n",
		"where/item is null/partitions/dt=2026-01-31/data.csv":                                "id,item,amount,dt\n3,,10.00,2026-01-31\n",
		"where/id > 99/data.jsonl": "",
	} {
		equal(t, name, m.Read("shop/orders/"+name), want)
	}
	equal(t, "where on partitions", m.List("shop/orders/where/dt >= '2026-01-31'/partitions"), "dt=2026-01-31 dt=2026-02-01")
	equal(t, "BLOBs are paths", m.Read("media/photos/where/label = 'cat'/select/data,thumb/data.csv"),
		"data,thumb\nblobs/cats/tom.jpg,blobs.thumb/cats/tom.jpg\nblobs/cats/kit.jpg,\n")
	equal(t, "system/snapshots.csv", strings.Count(m.Read("shop/orders/system/snapshots.csv"), "\n"), 4)
	contains(t, "system/tags.jsonl", m.Read("shop/orders/system/tags.jsonl"), `"tag_name":"v1"`)
	equal(t, "data.parquet", m.Read("shop/orders/data.parquet")[:4], "PAR1")
	equal(t, "data.xlsx", m.Read("shop/orders/data.xlsx")[:2], "PK")

	for name, cause := range map[string]string{
		"where/amount >": "position", "where/price > 1": "price", "select/id,price": "price", "at/time=noon": "noon", "at/snapshot=x": "snapshot id",
	} {
		fails(t, name, readError(m.Path("shop/orders", name, "data.csv")), syscall.EINVAL)
		lines := strings.Split(strings.TrimSpace(m.Read("sys/errors")), "\n")
		contains(t, "sys/errors", lines[len(lines)-1], name, cause)
	}
	fails(t, "before the first snapshot", readError(m.Path("shop/orders/at/time=2001-01-01/data.csv")), syscall.ENOENT)
}

func TestEachReadmeExampleOpens(t *testing.T) {
	t.Parallel()
	m := mounttest.Start(t, fixture.Copy(t))
	for _, table := range []string{"shop/orders", "media/photos"} {
		examples := regexp.MustCompile(`"([^"]+\.csv)"|(?m:^  (\S+\.csv))`).FindAllStringSubmatch(m.Read(table+"/README"), -1)
		equal(t, "examples", len(examples), 8)
		for _, example := range examples {
			m.Read(table + "/" + example[1] + example[2])
		}
	}
}

// readers each print the data.csv of the directory $1.
var readers = map[string]string{
	"cat":  `cat "$1/data.csv"`,
	"cp":   `cp "$1/data.csv" $out; cat $out`,
	"tar":  `tar -C "$1" -cf $out data.csv; tar -xOf $out`,
	"tail": `tail -n 99999999 "$1/data.csv"`,
	"wc":   `exec 3< "$1/data.csv"; head -c $(stat -Lc %s /dev/fd/3) <&3`,
	"awk":  `awk 1 "$1/data.csv"`,
}

func runReader(m *mounttest.Mount, script string) string {
	return m.Shell(fmt.Sprintf(`out=$(mktemp -u -p $WORK); read_it() { %s; }; read_it db/t`, script))
}

func TestToolsReadRowsThatAreNotRenderedYet(t *testing.T) {
	t.Parallel()
	warehouse := t.TempDir()
	const rows = 20_000
	newNumbers(t, catalogtest.Local(t, warehouse)).append(t, rows)
	want := numbersCSV(rows)
	for name, script := range readers {
		m := mounttest.Start(t, warehouse)
		equal(t, name+" gets every row", runReader(m, script) == want, true)
		m.Unmount()
	}
	equal(t, "wc -c", mounttest.Start(t, warehouse).Shell("wc -c < db/t/data.csv"), fmt.Sprintln(len(want)))
	listed := mounttest.Start(t, "--list-data", "csv", warehouse)
	equal(t, "tar of a directory", listed.Shell("tar -cf $WORK/t.tar db/t; tar -xOf $WORK/t.tar db/t/data.csv") == want, true)

	file, err := os.Open(mounttest.Start(t, warehouse).Path("db/t/data.csv"))
	must.Succeed(t, err)
	defer file.Close()
	info, err := file.Stat()
	must.Succeed(t, err)
	mapped, err := syscall.Mmap(int(file.Fd()), 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_SHARED)
	must.Succeed(t, err)
	defer func() { must.Succeed(t, syscall.Munmap(mapped)) }()
	// The kernel touches the pages: a fault in this process would stop its collector while it waits.
	copied := filepath.Join(t.TempDir(), "copy")
	must.Succeed(t, os.WriteFile(copied, mapped, 0o644))
	got, err := os.ReadFile(copied)
	must.Succeed(t, err)
	equal(t, "mmap gets every row", string(got) == want, true)
}

// commitTwiceASecond appends batches of rows until the test ends.
func commitTwiceASecond(t *testing.T, table *numbers, rows int) {
	done := make(chan struct{})
	var writer sync.WaitGroup
	writer.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(500 * time.Millisecond):
				table.append(t, rows)
			}
		}
	})
	t.Cleanup(func() { close(done); writer.Wait() })
}

func checkWholeSnapshot(t *testing.T, what, got string, batch int) {
	t.Helper()
	if rows := strings.Count(got, "\n") - 1; rows == 0 || rows%batch != 0 || got != numbersCSV(rows) {
		t.Errorf("%s: %d bytes in %d rows are no snapshot of the table", what, len(got), rows)
	}
}

func TestToolsReadOneSnapshotWhileTheTableMoves(t *testing.T) {
	t.Parallel()
	readWhileTheTableMoves(t, readers)
}

func readWhileTheTableMoves(t *testing.T, tools map[string]string) {
	warehouse := t.TempDir()
	const batch = 2000
	table := newNumbers(t, catalogtest.Local(t, warehouse))
	table.append(t, batch)
	commitTwiceASecond(t, table, batch)
	for name, script := range tools {
		m := mounttest.Start(t, "--ttl", "100ms", warehouse)
		checkWholeSnapshot(t, name, runReader(m, script), batch)
		m.Unmount()
	}
}

func TestManyFirstOpenersWhileTheTableMoves(t *testing.T) {
	t.Parallel()
	warehouse := t.TempDir()
	const batch = 500
	table := newNumbers(t, catalogtest.Local(t, warehouse))
	table.append(t, batch)
	m := mounttest.Start(t, "--ttl", "100ms", warehouse)
	commitTwiceASecond(t, table, batch)
	for round := range 30 {
		var openers sync.WaitGroup
		for range 16 {
			openers.Go(func() {
				for _, name := range []string{"db/t/data.csv", fmt.Sprintf("db/t/where/id > -%d/data.csv", round+1)} {
					data, err := os.ReadFile(m.Path(name))
					if err != nil {
						t.Error(err)
					}
					checkWholeSnapshot(t, name, string(data), batch)
				}
			})
		}
		openers.Wait()
		if round%5 == 4 {
			awaitCommit(t, m, "db/t")
		}
	}
}

// awaitCommit returns once the mount shows a newer snapshot of a table.
func awaitCommit(t *testing.T, m *mounttest.Mount, table string) {
	t.Helper()
	latest := func() string { return must.Get(os.Readlink(m.Path(table, "at/latest"))) }
	before := latest()
	mounttest.Eventually(t, func() error {
		if latest() == before {
			return fmt.Errorf("%s is at %s", table, before)
		}
		return nil
	})
}

func TestAnOpenFileKeepsItsSnapshot(t *testing.T) {
	t.Parallel()
	warehouse := t.TempDir()
	table := newNumbers(t, catalogtest.Local(t, warehouse))
	table.append(t, 10)
	m := mounttest.Start(t, "--ttl", "100ms", warehouse)
	file, err := os.Open(m.Path("db/t/data.csv"))
	must.Succeed(t, err)
	defer file.Close()
	table.append(t, 10)
	eventuallyReads(t, m, "db/t/data.csv", numbersCSV(20))
	info, err := file.Stat()
	must.Succeed(t, err)
	data, err := io.ReadAll(file)
	must.Succeed(t, err)
	equal(t, "bytes", string(data), numbersCSV(10))
	equal(t, "size", info.Size(), int64(len(data)))
}

func TestDamagedDataIsAnErrorNeverFewerRows(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(string) error{
		"missing": os.Remove,
		"cut":     func(path string) error { return os.Truncate(path, 100) },
	} {
		warehouse := fixture.Copy(t)
		m := mounttest.Start(t, warehouse)
		for pattern, file := range map[string]string{
			"shop.db/orders/dt=20485/bucket-0/*.parquet": "shop/orders/data.csv",
			"media.db/avatars/manifest/manifest-[^l]*":   "media/avatars/data.csv",
		} {
			paths, _ := filepath.Glob(filepath.Join(warehouse, pattern))
			must.Succeed(t, damage(paths[0]))
			fails(t, name+" "+pattern, readError(m.Path(file)), syscall.EIO)
			contains(t, "sys/errors", m.Read("sys/errors"), filepath.Base(paths[0]))
		}
	}
}
