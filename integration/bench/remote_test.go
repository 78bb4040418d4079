//go:build bench && interop

package bench

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/storage"
)

const (
	latency    = 20 * time.Millisecond
	smallFiles = 2000
	// plain is where the peers find the same bytes as plain objects.
	plain = "plain"
)

// bucket is MinIO, reached directly to prepare and check data, and through a slow proxy to be measured.
type bucket struct {
	direct, slow *mounttest.Remote
	uploads      atomic.Int64 // PUTs of objects that have finished
	sources      string       // local: small/ has the small files, and big/ the big one
	tables       atomic.Int64
}

func newBucket(t *testing.T) *bucket {
	installPeers(t)
	minio := harness.MinIO(t)
	b := &bucket{sources: t.TempDir()}
	b.direct = mounttest.On(t, &storetest.Server{Options: minio.Options, Base: minio.Base})
	b.slow = mounttest.On(t, storetest.Proxy(t, minio.Options, minio.Base))
	b.slow.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		time.Sleep(latency)
		next.ServeHTTP(w, r)
		if r.Method == http.MethodPut {
			b.uploads.Add(1)
		}
	})
	shell(t, b.sources, fmt.Sprintf("mkdir small big; head -c 512M /dev/urandom > big/value; head -c %d big/value | split -d -a4 -b64K - small/", smallFiles<<16))
	return b
}

func (b *bucket) mount(t *testing.T, flags ...string) *mounttest.Mount {
	return mounttest.Start(t, append(append(flags, mounttest.Flags(b.slow.Options)...), b.slow.Base)...)
}

// timeScript runs a script against a mount that was made before the clock starts.
func (b *bucket) timeScript(t *testing.T, pid int, work func()) measurement {
	before := b.slow.Requests()
	m := measurement{Seconds: seconds(work)}
	m.requests, m.Peak = b.slow.Requests()-before, peak(t, pid)
	return m
}

// reading is a contender that runs a script in a directory of a new mount. check prints what must agree.
func (b *bucket) reading(name string, dir, script, check string) *contender {
	return &contender{name: name, run: func(t *testing.T) measurement {
		var root string
		var pid int
		if name == "paimonfs" {
			m := b.mount(t)
			root, pid = m.Dir, m.PID()
		} else {
			root, pid = mountPeer(t, name, b.slow.Options)
		}
		m := b.timeScript(t, pid, func() { shell(t, root, "cd "+dir+"; "+script+" > /dev/null") })
		m.Digest = shell(t, root, "cd "+dir+"; "+check+sha256Filter)
		return m
	}}
}

// writing is a contender that copies local files into a new place, until the server has them.
func (b *bucket) writing(name string, source string, files int64) *contender {
	return &contender{name: name, run: func(t *testing.T) (m measurement) {
		place := fmt.Sprint("written", b.tables.Add(1))
		copyAll := "cp " + b.sources + "/" + source + "/* "
		if name == "paimonfs" {
			mount := b.mount(t, "--writable")
			shell(t, mount.Dir, "mkdir -p bench/"+place)
			m = b.timeScript(t, mount.PID(), func() { shell(t, mount.Dir, copyAll+"bench/"+place+"/blobs/; sync .") })
			mount.Unmount()
			reader := mounttest.Start(t, append(mounttest.Flags(b.direct.Options), b.direct.Base)...)
			m.Digest = shell(t, reader.Path("bench", place, "blobs"), "cat *"+sha256Filter)
			must.Succeed(t, b.direct.Files.Remove(t.Context(), storage.Join(b.direct.Base, "bench.db", place)))
			return m
		}
		root, pid := mountPeer(t, name, b.slow.Options)
		shell(t, root, "mkdir "+place)
		uploaded := b.uploads.Load()
		m = b.timeScript(t, pid, func() {
			shell(t, root, copyAll+place)
			for deadline := time.Now().Add(time.Minute); b.uploads.Load() < uploaded+files && time.Now().Before(deadline); {
				time.Sleep(time.Millisecond) // rclone uploads after close
			}
		})
		reader, _ := mountPeer(t, "rclone", b.direct.Options)
		m.Digest = shell(t, reader+"/"+place, "cat *"+sha256Filter)
		must.Succeed(t, b.direct.Files.Remove(t.Context(), "s3://bucket/"+place))
		return m
	}}
}

// library is a contender that runs a command of peers.py on a table.
func (b *bucket) library(name string, command, table string) *contender {
	return &contender{name: name, run: func(t *testing.T) measurement {
		options := maps.Clone(b.slow.Options)
		options["warehouse"] = b.slow.Base
		before := b.slow.Requests()
		m := timedPython(t, name, command, options, name, table)
		m.requests = b.slow.Requests() - before
		return m
	}}
}

// fileTable puts local files into a table of their directory's name, and beside it as plain objects.
func (b *bucket) fileTable(t *testing.T, name string) func() {
	return sync.OnceFunc(func() {
		m := mounttest.Start(t, append(mounttest.Flags(b.direct.Options), "--writable", b.direct.Base)...)
		shell(t, m.Dir, "mkdir -p bench/"+name+"; cp "+b.sources+"/"+name+"/* bench/"+name+"/blobs/")
		m.Unmount()
		storetest.Upload(t, b.direct.Files, b.sources+"/"+name, storage.Join("s3://bucket", plain, name))
	})
}

// partitionedTable commits one row in each of some partitions.
func (b *bucket) partitionedTable(t *testing.T, name string, partitions int) catalog.Table {
	schema := sample.Schema("v INT", "p STRING")
	schema.PartitionKeys = []string{"p"}
	table, err := sample.Create(t.Context(), b.direct.Catalog(), catalog.Identifier{Database: "bench", Object: name}, schema)
	must.Succeed(t, err)
	rows := make([][]string, partitions)
	for i := range rows {
		rows[i] = []string{"1", fmt.Sprintf("%04d", i)}
	}
	batch, err := sample.Batch(schema.Fields, rows...)
	must.Succeed(t, err)
	must.Succeed(t, sample.Append(t.Context(), table, batch))
	return table
}

func remoteWork(t *testing.T, b *bucket) []work {
	history := sync.OnceFunc(func() {
		location := b.partitionedTable(t, "history", 1).Info().Location
		mounttest.CopySnapshot(t, b.direct.Files, location, 1000)
		dir := t.TempDir()
		for _, name := range storetest.Names(t, b.direct.Files, location+"/snapshot") {
			if id, numbered := strings.CutPrefix(name, "snapshot-"); numbered {
				must.Succeed(t, os.WriteFile(dir+"/"+id+".json", storetest.Get(t, b.direct.Files, location+"/snapshot/"+name), 0o644))
			}
		}
		storetest.Upload(t, b.direct.Files, dir, "s3://bucket/"+plain+"/snapshots")
	})
	small, big := b.fileTable(t, "small"), b.fileTable(t, "big")
	const snapshots, catAll, sizes = "bench/history/snapshots", "cat [0-9]*", "stat -c '%n %s' [0-9]*"
	return []work{
		{"cat of 1,000 snapshots, S3", history, []*contender{
			b.reading("paimonfs", snapshots, catAll, catAll), b.reading("rclone", plain+"/snapshots", catAll, catAll),
			b.catLimit(plain + "/snapshots"),
		}},
		{"ls -l of them", history, []*contender{
			b.reading("paimonfs", snapshots, "ls -l", sizes), b.reading("rclone", plain+"/snapshots", "ls -l", sizes),
			b.listLimit(plain + "/snapshots"),
		}},
		{"cat of 2,000 blobs of 64 KiB, S3", small, []*contender{
			b.reading("paimonfs", "bench/small/blobs", catAll, catAll), b.reading("rclone", plain+"/small", catAll, catAll),
			b.library("pypaimon", "blobs", "bench.small"), b.library("pypaimon-rust", "blobs", "bench.small"), b.memoryLimit(catAll),
		}},
		{"cp of them, until committed", func() {}, []*contender{
			b.writing("paimonfs", "small", smallFiles), b.writing("rclone", "small", smallFiles),
			b.sinkLimit("limit: FUSE that does nothing", false), b.sinkLimit("limit: FUSE with one fsync a file", true),
		}},
		{"Read a 512 MiB blob, S3", big, []*contender{
			b.reading("paimonfs", "bench/big/blobs", "cat value", "cat value"), b.reading("s3fs", plain+"/big", "cat value", "cat value"),
			b.downloadLimit(plain+"/big/value", 512<<20),
		}},
		{"Write it, until committed", func() {}, []*contender{
			b.writing("paimonfs", "big", 1), b.writing("s3fs", "big", 1),
			b.uploadLimit("big/value", 512<<20),
		}},
		{"Start, schema and 2,000 partitions, S3", func() { b.partitionedTable(t, "parts", 2000) }, []*contender{
			{name: "paimonfs", run: b.startAndListPartitions},
			b.library("pypaimon", "partitions", "bench.parts"), b.library("pypaimon-rust", "partitions", "bench.parts"),
			b.partitionsLimit("parts"),
		}},
	}
}

func (b *bucket) startAndListPartitions(t *testing.T) (m measurement) {
	var mount *mounttest.Mount
	before := b.slow.Requests()
	m.Seconds = seconds(func() {
		mount = b.mount(t)
		shell(t, mount.Dir, "cd bench/parts; cat schema.json; ls partitions")
	})
	m.requests, m.Peak = b.slow.Requests()-before, peak(t, mount.PID())
	m.Digest = shell(t, mount.Dir, "ls bench/parts/partitions"+sha256Filter)
	return m
}
