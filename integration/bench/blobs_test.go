//go:build bench && interop

package bench

import (
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/storage"
)

const (
	epochFiles, epochFileSize = 20_000, 16 << 10
	epochReaders              = 8
	agedCommits               = 2000
)

func epochName(i int) string { return fmt.Sprintf("%05d", i) }

// shuffledEpoch reads each file once, in an order that is the same for all, and returns a digest of them.
func shuffledEpoch(t *testing.T, open func(name string) (io.ReadCloser, error)) string {
	var readers errgroup.Group
	var sum atomic.Int64
	readers.SetLimit(epochReaders)
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(epochFiles) {
		readers.Go(func() error {
			file, err := open(epochName(i))
			if err != nil {
				return err
			}
			defer file.Close()
			data := make([]byte, epochFileSize)
			_, err = io.ReadFull(file, data)
			sum.Add(int64(i+1) * int64(crc32.ChecksumIEEE(data)))
			return err
		})
	}
	must.Succeed(t, readers.Wait())
	return fmt.Sprint(sum.Load())
}

// epoch gives the contenders for a shuffled epoch. paimonfs is mounted with flags.
func (b *bucket) epoch(flags ...string) []*contender {
	through := func(t *testing.T, dir string, pid int) measurement {
		var digest string
		m := b.timeScript(t, pid, func() {
			must.Get(os.ReadDir(dir))
			digest = shuffledEpoch(t, func(name string) (io.ReadCloser, error) { return os.Open(filepath.Join(dir, name)) })
		})
		m.Digest = digest
		return m
	}
	return []*contender{
		{name: "paimonfs", run: func(t *testing.T) measurement {
			mount := b.mount(t, flags...)
			m := through(t, mount.Path("bench/epoch/blobs"), mount.PID())
			m.downloaded = mount.Count("storage.bytes_read")
			return m
		}},
		{name: "rclone", run: func(t *testing.T) measurement {
			root, pid := mountPeer(t, "rclone", b.slow.Options)
			return through(t, filepath.Join(root, plain, "epoch"), pid)
		}},
	}
}

// bareEpoch asks the server for each file, with no filesystem between.
func (b *bucket) bareEpoch(t *testing.T) (m measurement) {
	before := b.slow.Requests()
	m.Seconds = seconds(func() {
		m.Digest = shuffledEpoch(t, func(name string) (io.ReadCloser, error) {
			return b.slow.Files.Open(t.Context(), storage.Join("s3://bucket", plain, "epoch", name), 0, -1)
		})
	})
	m.requests = b.slow.Requests() - before
	return m
}

func agedName(i int) string { return fmt.Sprintf("photos/IMG_%013d.jpg", i*7919%agedCommits) }

// agedTables commits the same files one at a time to bench.aged, and all at once to bench.young.
func (b *bucket) agedTables(t *testing.T) {
	warehouse := t.TempDir()
	create := func(name string) catalog.Table {
		return must.Get(sample.Create(t.Context(), catalogtest.Local(t, warehouse), catalog.Identifier{Database: "bench", Object: name}, rowedit.FileTableSchema(false)))
	}
	aged, files := create("aged"), make([]sample.File, agedCommits)
	for i := range files {
		files[i] = sample.File{Name: agedName(i), Data: fmt.Appendf(nil, "%*d", 100+i, i)}
		must.Succeed(t, sample.AppendFiles(t.Context(), aged, files[i]))
	}
	must.Succeed(t, sample.AppendFiles(t.Context(), create("young"), files...))
	b.direct.Upload(warehouse)
}

// aging compares a script on the two tables of agedTables. With again, it has run on an earlier mount with the same cache.
func (b *bucket) aging(script, check string, again bool) (both []*contender) {
	for _, c := range [][2]string{{"paimonfs", "aged"}, {"limit: the same files in one commit", "young"}} {
		both = append(both, &contender{name: c[0], run: func(t *testing.T) measurement {
			mount := b.mount(t)
			run := func(script string) string { return shell(t, mount.Dir, "cd bench/"+c[1]+"; "+script) }
			if again {
				run(script)
				mount.Unmount()
				mount.Restart()
			}
			m := b.timeScript(t, mount.PID(), func() { run(script) })
			m.Digest = run(check + sha256Filter)
			return m
		}})
	}
	return both
}

func blobWork(t *testing.T, b *bucket) []work {
	epoch := sync.OnceFunc(func() {
		shell(t, b.sources, fmt.Sprintf("mkdir epoch; head -c %d big/value | split -d -a5 -b%d - epoch/", epochFiles*epochFileSize, epochFileSize))
		b.fileTable(t, "epoch")()
	})
	aged := sync.OnceFunc(func() { b.agedTables(t) })
	known, list, sizes := "cat blobs/"+agedName(1234), "ls -l blobs/photos", "stat -c '%n %s' blobs/photos/*"
	return []work{
		{"Shuffled epoch, 20,000 blobs of 16 KiB, S3", epoch, b.epoch()},
		{"The same, with a cache of a tenth", epoch, append(b.epoch("--memory", "64MiB", "--cache-size", "32MiB"), &contender{name: "limit: bare Go client", run: b.bareEpoch})},
		{"One name after 2,000 commits, S3", aged, b.aging(known, known, false)},
		{"ls -l after them", aged, b.aging(list, sizes, false)},
		{"head.csv after them", aged, b.aging("cat head.csv", "cut -d, -f1,2,5 head.csv", false)},
		{"Both again, on a new mount", aged, b.aging(list+"; cat head.csv", sizes, true)},
	}
}
