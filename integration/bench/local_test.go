//go:build bench && interop

package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// disk is a warehouse on the local disk. pypaimon writes its tables of rows.
type disk struct{ warehouse string }

func (d disk) rowTable(t *testing.T, name string, rows, commits int, kind string) func() {
	return sync.OnceFunc(func() {
		python(t, "pypaimon", "write", harness.Local(d.warehouse), "bench."+name, fmt.Sprint(rows), fmt.Sprint(commits), kind)
	})
}

func csvDigest(t *testing.T, path string) string {
	return string(python(t, "duckdb", "csv_digest", nil, path))
}

// counting is a contender that counts the lines of a file on a new mount.
func (d disk) counting(name string, file string) *contender {
	return &contender{name: name, run: func(t *testing.T) measurement {
		mount := mounttest.Start(t, d.warehouse)
		m := measurement{Seconds: seconds(func() { shell(t, mount.Dir, "wc -l "+file) })}
		m.Peak, m.Digest = peak(t, mount.PID()), csvDigest(t, mount.Path(file))
		return m
	}}
}

// rendered is the limit for a file of rows: the same count, when the disk cache already has its bytes.
func (d disk) rendered(file string) *contender {
	return &contender{name: "limit: already rendered", run: func(t *testing.T) measurement {
		mount := mounttest.Start(t, d.warehouse)
		must.Get(os.Stat(mount.Path(file)))
		m := measurement{Seconds: seconds(func() { shell(t, mount.Dir, "wc -l "+file) })}
		m.Digest = csvDigest(t, mount.Path(file))
		return m
	}}
}

// exporting is a contender that writes a table to a CSV file.
func (d disk) exporting(name string, table string) *contender {
	return &contender{name: name, run: func(t *testing.T) measurement {
		out := t.TempDir() + "/out.csv"
		m := timedPython(t, name, "to_csv", harness.Local(d.warehouse), name, "bench."+table, out)
		m.Digest = csvDigest(t, out)
		return m
	}}
}

// converting is a contender that writes a table's bare Parquet files to one file of a format.
func (d disk) converting(name string, table, format string) *contender {
	return &contender{name: name, run: func(t *testing.T) measurement {
		out := t.TempDir() + "/out." + format
		m := timedPython(t, name, strings.ToLower(name)+"_export", nil, d.warehouse+"/bench.db/"+table+"/bucket-0/*.parquet", out)
		m.Digest = csvDigest(t, out)
		return m
	}}
}

// java runs a command of Rows.java, with the compiler and the collector that a JVM has by default.
func (d disk) java(t *testing.T, command string, args ...string) []byte {
	cmd := harness.JavaCommand(t, harness.Path("integration", "bench", "Rows.java"), append([]string{command, d.warehouse}, args...)...)
	cmd.Args = slices.DeleteFunc(cmd.Args, func(arg string) bool { return strings.HasPrefix(arg, "-XX:") })
	return harness.Output(t, cmd)
}

// inORC has Java Paimon copy a table to one with the suffix "orc".
func (d disk) inORC(t *testing.T, table string, prepare func()) func() {
	return func() {
		prepare()
		d.java(t, "orc", "bench."+table, "bench."+table+"orc")
	}
}

// javaReading is a contender that only reads a table's values: its CSV is outside the time.
func (d disk) javaReading(table string) *contender {
	return &contender{name: "Java Paimon, no text", run: func(t *testing.T) (m measurement) {
		out := t.TempDir() + "/out.csv"
		must.Succeed(t, json.Unmarshal(d.java(t, "read", "bench."+table, out), &m))
		m.Digest = csvDigest(t, out)
		return m
	}}
}

// warm gives two contenders that repeat an operation on a file that they have
// already used: a blob on a mount, and the same bytes as deep in the local disk.
func (d disk) warm(operation func(t *testing.T, path string) (digest string)) []*contender {
	const file = "bench/big/blobs/value"
	timeIt := func(t *testing.T, path string) (m measurement) {
		operation(t, path)
		m.Seconds = seconds(func() { m.Digest = operation(t, path) })
		return m
	}
	return []*contender{
		{name: "paimonfs", run: func(t *testing.T) measurement {
			mount := mounttest.Start(t, d.warehouse)
			m := timeIt(t, mount.Path(file))
			m.Peak = peak(t, mount.PID())
			return m
		}},
		{name: "local disk", run: func(t *testing.T) measurement { return timeIt(t, d.warehouse+"/plain/"+file) }},
	}
}

func statOften(t *testing.T, path string) string {
	var stat syscall.Stat_t
	for range 300_000 {
		must.Succeed(t, syscall.Stat(path, &stat))
	}
	return fmt.Sprint(stat.Size)
}

func readThrough(t *testing.T, path string) string {
	buffer, total, sum := make([]byte, 128<<10), 0, 0
	for range 4 {
		file, err := os.Open(path)
		must.Succeed(t, err)
		for n, _ := file.Read(buffer); n > 0; n, _ = file.Read(buffer) {
			total, sum = total+n, sum+int(buffer[n-1])
		}
		must.Succeed(t, file.Close())
	}
	return fmt.Sprint(total, sum)
}

func localWork(t *testing.T) []work {
	d := disk{t.TempDir()}
	rows, tenfold := d.rowTable(t, "rows", 3_000_000, 1, "append"), d.rowTable(t, "tenfold", 3_000_000, 10, "append")
	keyed := d.rowTable(t, "keyed", 1_000_000, 5, "keyed")
	counted := func(file string, peers ...*contender) []*contender {
		return slices.Concat([]*contender{d.counting("paimonfs", "bench/"+file)}, peers, []*contender{d.rendered("bench/" + file)})
	}
	big := sync.OnceFunc(func() {
		m := mounttest.Start(t, "--writable", d.warehouse)
		shell(t, d.warehouse, "mkdir -p plain/bench/big/blobs "+m.Path("bench/big")+"; cd plain/bench/big; head -c 512M /dev/urandom > blobs/value; cp blobs/value "+m.Path("bench/big/blobs"))
		m.Unmount()
	})
	return []work{
		{"wc -l data.csv, 3 million rows", rows, counted("rows/data.csv",
			d.converting("polars", "rows", "csv"), d.exporting("pypaimon", "rows"),
			d.exporting("pypaimon-rust", "rows"), d.converting("DuckDB", "rows", "csv"))},
		{"wc -l data.csv, 1 million keys in 5 commits", keyed, counted("keyed/data.csv",
			d.exporting("pypaimon", "keyed"), d.exporting("pypaimon-rust", "keyed"))},
		{"wc -l data.csv, 3 million rows in ORC", d.inORC(t, "rows", rows), counted("rowsorc/data.csv", d.javaReading("rowsorc"))},
		{"wc -l data.csv, 1 million keys in ORC", d.inORC(t, "keyed", keyed), counted("keyedorc/data.csv", d.javaReading("keyedorc"))},
		{"wc -l data.jsonl, 3 million rows", rows, counted("rows/data.jsonl", d.converting("DuckDB", "rows", "jsonl"))},
		{"head.csv, 30 million rows", func() { rows(); tenfold() }, []*contender{
			d.counting("paimonfs", "bench/tenfold/head.csv"), d.counting("itself on 3 million", "bench/rows/head.csv"),
		}},
		{"300,000 warm stats", big, d.warm(statOften)},
		{"Warm read of 2 GiB", big, d.warm(readThrough)},
	}
}
