//go:build bench && interop

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/storage"
)

const (
	rowsPerFile = 2_500_000
	bytesPerRow = 115 // of CSV, about
)

// large is a table whose files have disjoint ids.
type large struct {
	disk
	name     string
	millions int
	keyed    bool
	prepare  func()
}

func (d disk) large(t *testing.T, millions int) large {
	name := fmt.Sprint("large", millions)
	return large{disk: d, name: name, millions: millions, prepare: d.rowTable(t, name, rowsPerFile, millions*1_000_000/rowsPerFile, "disjoint")}
}

func (l large) dir() string { return l.warehouse + "/bench.db/" + l.name }

// mount has a cache of a share of the table's CSV.
func (l large) mount(t *testing.T, warehouse string, share float64) *mounttest.Mount {
	m := mounttest.Start(t, "--ttl", "100ms", "--cache-size", fmt.Sprint(int64(share*bytesPerRow*1e6)*int64(l.millions)), warehouse)
	m.Extend(10 * time.Minute)
	return m
}

// cpu returns the seconds of processor time that a process uses during work.
func cpu(t *testing.T, pid int, work func()) float64 {
	used := func() (ticks float64) {
		stat := string(must.Get(os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))))
		for _, field := range strings.Fields(stat[strings.LastIndexByte(stat, ')'):])[12:14] {
			ticks += must.Get(strconv.ParseFloat(field, 64))
		}
		return ticks
	}
	before := used()
	work()
	return (used() - before) / 100
}

// duckDB runs a query in the DuckDB of conda-forge, whose S3 extension is built there and so is not signed.
func duckDB(t *testing.T, setup, query string) (m measurement) {
	cmd := exec.Command(harness.Path(".tools", "duckdb", "bin", "duckdb"), "-unsigned", "-csv", "-noheader", "-init", os.DevNull, "-c",
		"set autoinstall_known_extensions = false; "+setup+query)
	cmd.Env = append(mounttest.Env(t.TempDir()), "HOME="+t.TempDir())
	m.Seconds = seconds(func() { m.Digest = string(harness.Output(t, cmd)) })
	return m
}

// querying compares DuckDB on a cold data.parquet with DuckDB on the table's files. b is nil for the local disk.
func (l large) querying(b *bucket, expression string) []*contender {
	query := func(files string) string { return "select " + expression + " from read_parquet('" + files + "')" }
	requests := func() int {
		if b == nil {
			return 0
		}
		return b.slow.Requests()
	}
	return []*contender{
		{name: "paimonfs", run: func(t *testing.T) measurement {
			var mount *mounttest.Mount
			if b == nil {
				mount = mounttest.Start(t, l.warehouse)
			} else {
				mount = b.mount(t)
			}
			before := requests()
			m := duckDB(t, "", query(mount.Path("bench", l.name, "data.parquet")))
			if m.requests, m.Peak = requests()-before, peak(t, mount.PID()); mount.Count("renders.started") != 0 {
				t.Error("rows were rendered")
			}
			return m
		}},
		{name: "DuckDB, bare files", run: func(t *testing.T) measurement {
			if b == nil {
				return duckDB(t, "", query(l.dir()+"/bucket-0/*.parquet"))
			}
			options, before := b.slow.Options, requests()
			m := duckDB(t, fmt.Sprintf("load httpfs; set s3_endpoint = '%s'; set s3_access_key_id = '%s'; set s3_secret_access_key = '%s'; "+
				"set s3_use_ssl = false; set s3_url_style = 'path'; set s3_region = 'us-east-1'; ",
				strings.TrimPrefix(options["s3.endpoint"], "http://"), options["s3.access-key"], options["s3.secret-key"]),
				query(storage.Join(b.slow.Base, "bench.db", l.name)+"/bucket-0/*.parquet"))
			m.requests = requests() - before
			return m
		}},
	}
}

// rereading compares the daemon's CPU for data.csv after a commit of one row with that before it.
func (l large) rereading() []*contender {
	var first measurement
	return []*contender{
		{name: "paimonfs", run: func(t *testing.T) (again measurement) {
			warehouse := t.TempDir()
			shell(t, warehouse, "mkdir bench.db; cp -al "+l.dir()+" bench.db/t")
			mount := l.mount(t, warehouse, 2)
			read := func() (m measurement, lines int) {
				m.Seconds = cpu(t, mount.PID(), func() { lines = must.Get(strconv.Atoi(shell(t, mount.Dir, "wc -l < bench/t/data.csv"))) })
				m.Peak = peak(t, mount.PID())
				return m, lines
			}
			var before, after int
			first, before = read()
			l.commitOneRow(t, warehouse)
			time.Sleep(3 * time.Second) // for the name to be unpinned
			if again, after = read(); !l.keyed {
				after--
			}
			first.Digest, again.Digest = fmt.Sprint(before), fmt.Sprint(after)
			if got := shell(t, mount.Dir, "grep -c '^1234567,.*,new$' bench/t/data.csv"); got != "1" {
				t.Errorf("the new row is there %s times", got)
			}
			return again
		}},
		{name: "its first read", run: func(*testing.T) measurement { return first }},
	}
}

func (l large) commitOneRow(t *testing.T, warehouse string) {
	table := must.Get(catalogtest.Local(t, warehouse).Table(t.Context(), catalog.Identifier{Database: "bench", Object: "t"}))
	schema, _, err := table.LatestSchema(t.Context())
	must.Succeed(t, err)
	row := must.Get(sample.Batch(schema.Fields, strings.Split("1234567,1,1.5,2.50,true,2026-01-31,2026-01-31T10:00:00,eu,someone,new", ",")))
	if l.keyed {
		must.Succeed(t, sample.Upsert(t.Context(), table, row))
	} else {
		must.Succeed(t, sample.Append(t.Context(), table, row))
	}
}

// checksumming is a contender whose time is the daemon's CPU for all of data.csv.
func (l large) checksumming(name string, cacheShare float64) *contender {
	return &contender{name: name, run: func(t *testing.T) (m measurement) {
		mount := l.mount(t, l.warehouse, cacheShare)
		m.Seconds = cpu(t, mount.PID(), func() { m.Digest = shell(t, mount.Path("bench", l.name), "cksum < data.csv") })
		m.Peak = peak(t, mount.PID())
		return m
	}}
}

// starting is a contender that waits for the first line of some files.
func (l large) starting(name, files string) *contender {
	return &contender{name: name, run: func(t *testing.T) (m measurement) {
		mount := l.mount(t, l.warehouse, 2)
		m.Seconds = seconds(func() { m.Digest = shell(t, mount.Path("bench", l.name), "set +o pipefail; cat "+files+" | head -1") })
		m.Peak = peak(t, mount.PID())
		return m
	}}
}

// finding compares a filter on one id with DuckDB's, and holds it to a twentieth of the table's bytes.
func (l large) finding() []*contender {
	return []*contender{
		{name: "paimonfs", run: func(t *testing.T) (m measurement) {
			mount := l.mount(t, l.warehouse, 2)
			m.Seconds = seconds(func() {
				m.Digest = shell(t, mount.Path("bench", l.name), "tail -n +2 'where/id eq 5/data.csv' | cut -d, -f1,2") + "\n"
			})
			io := must.Get(os.ReadFile(fmt.Sprintf("/proc/%d/io", mount.PID())))
			read, stored := must.Get(strconv.ParseInt(string(regexp.MustCompile(`rchar: (\d+)`).FindSubmatch(io)[1]), 10, 64)), int64(0)
			for _, file := range must.Get(filepath.Glob(l.dir() + "/bucket-0/*")) {
				stored += must.Get(os.Stat(file)).Size()
			}
			if t.Logf("read %d of %d bytes", read, stored); read >= stored/20 {
				t.Error("that is 5% or more")
			}
			m.Peak = peak(t, mount.PID())
			return m
		}},
		{name: "DuckDB, bare files", run: func(t *testing.T) measurement {
			m := duckDB(t, "", "from read_parquet('"+l.dir()+"/bucket-0/*.parquet') where id = 5")
			m.Digest = strings.Join(strings.Split(m.Digest, ",")[:2], ",") + "\n"
			return m
		}},
	}
}

func largeWork(t *testing.T, b *bucket) (all []work) {
	d := disk{t.TempDir()}
	smaller := d.large(t, 10)
	for _, l := range []large{smaller, d.large(t, 100)} {
		add := func(name string, prepare func(), contenders ...*contender) {
			all = append(all, work{fmt.Sprintf("%s, %d million rows", name, l.millions), prepare, contenders})
		}
		upload := sync.OnceFunc(func() {
			l.prepare()
			storetest.Upload(t, b.direct.Files, l.dir(), storage.Join(b.direct.Base, "bench.db", l.name))
		})
		add("count(*) of data.parquet", l.prepare, l.querying(nil, "count(*)")...)
		add("sum of a column of it", l.prepare, l.querying(nil, "sum(quantity)")...)
		add("count(*) of it, S3", upload, l.querying(b, "count(*)")...)
		add("sum of a column of it, S3", upload, l.querying(b, "sum(quantity)")...)
		add("where/id eq 5", l.prepare, l.finding()...)
		peer := l.starting("itself on data.csv", "data.csv")
		if l.name != smaller.name {
			peer = smaller.starting("itself on 10 million", "parts/csv/*")
		}
		add("First line of cat parts/csv/*", func() { smaller.prepare(); l.prepare() }, l.starting("paimonfs", "parts/csv/*"), peer)
		add("CPU for data.csv after a new row", l.prepare, l.rereading()...)
		keyed := l.withKey(t)
		add("CPU for it after a changed key", keyed.prepare, keyed.rereading()...)
		add("CPU for it with a cache of a fifth", l.prepare, l.checksumming("paimonfs", 0.2), l.checksumming("itself with room", 2))
	}
	return all
}
