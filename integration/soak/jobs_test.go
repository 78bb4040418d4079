//go:build soak

package soak

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/local"
)

// localFlags have a TTL that outlasts the job, so that its requests do not depend on its speed.
func localFlags(warehouse string, more ...string) []string {
	return append(more, "--ttl", "1h", warehouse)
}

// openFiles opens blobs and a tenth as many row files on S3, all at once, and reads them at random.
func openFiles(t *testing.T, blobs int) ([]string, func(*mounttest.Mount)) {
	const rows, readsEach = 100_000, 10
	remote := mounttest.FakeS3(t)
	contents, table := writeBlobs(t, remote.Catalog(), blobs, 2*mib), writeNumbers(t, remote.Catalog(), rows)
	return append(mounttest.Flags(remote.Options), "--ttl", "1h", remote.Base), func(m *mounttest.Mount) {
		files := make([]*os.File, blobs+max(blobs/10, 1))
		defer func() {
			for _, file := range files {
				file.Close()
			}
		}()
		describe := func(i int) (name string, size int64, at func(offset, length int64) []byte) {
			if i < blobs {
				return blobsDir + "/" + contents[i].seed, contents[i].size, contents[i].at
			}
			name, csv := table.upTo(rows - i)
			return name, int64(len(csv)), func(offset, length int64) []byte { return csv[offset:min(offset+length, int64(len(csv)))] }
		}
		var opens, reads errgroup.Group
		for i := range files {
			opens.Go(func() (err error) {
				name, _, _ := describe(i)
				files[i], err = os.Open(m.Path(name))
				return err
			})
		}
		must.Succeed(t, opens.Wait())
		reads.SetLimit(readers)
		for _, n := range rand.Perm(readsEach * len(files)) {
			reads.Go(func() error {
				_, size, at := describe(n / readsEach)
				offset, length := rand.N(size), 1+rand.N[int64](64<<10)
				return checkRange(files[n/readsEach], offset, length, at(offset, length))
			})
		}
		must.Succeed(t, reads.Wait())
	}
}

func blobName(i int) string { return fmt.Sprintf("IMG_%013d.jpg", i) }

// writeNames fills one directory with files of one byte, in ten commits whose names interleave.
func writeNames(t *testing.T, warehouse string, count int) {
	table := create(t, catalogtest.Local(t, warehouse), "files")
	for first := range 10 {
		var files []sample.File
		for i := first; i < count; i += 10 {
			files = append(files, sample.File{Name: blobName(i), Data: []byte("x")})
		}
		must.Succeed(t, sample.AppendFiles(t.Context(), table, files...))
	}
}

// manyBlobs mounts writable, where a file costs the most. Its second find also stats a fifth of
// the files, which is more than the mount keeps inodes for.
func manyBlobs(t *testing.T, count int) ([]string, func(*mounttest.Mount)) {
	warehouse := t.TempDir()
	writeNames(t, warehouse, count)
	return localFlags(warehouse, "--writable"), func(m *mounttest.Mount) {
		expect(t, m, "find "+blobsDir+" -type f | wc -l", count)
		expect(t, m, "find "+blobsDir+" -name '*[05].jpg' -size 1c | wc -l", count/5)
		expect(t, m, "find "+blobsDir+" -type f | wc -l", count)
	}
}

// manyCommits leaves the kernel an inode from each snapshot of a large table.
func manyCommits(t *testing.T, commits int) ([]string, func(*mounttest.Mount)) {
	names := 100_000
	if testing.Short() {
		names = 1000
	}
	warehouse := t.TempDir()
	writeNames(t, warehouse, names)
	return localFlags(warehouse, "--writable"), func(m *mounttest.Mount) {
		for i := range commits {
			m.Write(fmt.Sprint(blobsDir, "/new-", i), "y")
			m.Sync()
			must.Succeed(t, checkFile(m.Path(blobsDir, blobName(i)), []byte("x")))
		}
	}
}

func manyTables(t *testing.T, count int) ([]string, func(*mounttest.Mount)) {
	warehouse := t.TempDir()
	create(t, catalogtest.Local(t, warehouse), "t0")
	first := os.DirFS(filepath.Join(warehouse, "db.db/t0"))
	for i := 1; i < count; i++ {
		must.Succeed(t, os.CopyFS(filepath.Join(warehouse, fmt.Sprint("db.db/t", i)), first))
	}
	return localFlags(warehouse), func(m *mounttest.Mount) {
		expect(t, m, "ls -l db | grep -c ^d", count)
		expect(t, m, "find db -name schema.json -exec cat {} + | grep -c highestFieldId", count)
		expect(t, m, "grep -c ^db, sys/tables.csv", count)
	}
}

// withoutData drops data files, which a walk of partitions/ does not read.
type withoutData struct{ storage.Store }

func (s withoutData) Create(ctx context.Context, location string) (storage.Writer, error) {
	if strings.HasSuffix(location, ".parquet") {
		return dropped{io.Discard}, nil
	}
	return s.Store.Create(ctx, location)
}

type dropped struct{ io.Writer }

func (dropped) Commit() error { return nil }
func (dropped) Abort()        {}

// manyPartitions has them all on one level, from ten commits.
func manyPartitions(t *testing.T, count int) ([]string, func(*mounttest.Mount)) {
	warehouse, schema := t.TempDir(), sample.Schema("day BIGINT", "text STRING")
	schema.PartitionKeys = []string{"day"}
	table, err := sample.Create(t.Context(), catalogtest.Open(t, withoutData{local.New()}, warehouse), catalog.Identifier{Database: "db", Object: "t"}, schema)
	must.Succeed(t, err)
	days := column.New(column.BigIntType, count)
	for day := range count {
		days.AppendInt(int64(day))
	}
	for first := 0; first < count; first += count / 10 {
		addEmptyFiles := func(_ context.Context, view *plan.View) (*commit.Edit, error) {
			edit := &commit.Edit{Kind: commit.Append}
			for i := range count / 10 {
				partition := column.EncodeRow([]*column.Vector{days}, first+i)
				edit.Added = append(edit.Added, &commit.DataFile{
					File: datafile.File{
						Place: must.Get(datafile.DataPlace(view, partition, 0, datafile.ParquetSuffix)),
						Write: func(context.Context, io.Writer) error { return nil },
					},
					Entry: manifest.Entry{Partition: partition, TotalBuckets: -1, File: manifest.FileMeta{RowCount: 1}},
				})
			}
			return edit, nil
		}
		must.Get(commit.Run(t.Context(), commit.Request{Table: table, User: "soak", Identifier: int64(first), Edit: addEmptyFiles}))
	}
	return localFlags(warehouse), func(m *mounttest.Mount) {
		expect(t, m, `find db/t/partitions -type f -exec cat {} + | grep -c '"records": 1'`, count)
		expect(t, m, "tail -n +2 db/t/system/partitions.csv | wc -l", count)
	}
}

func manySnapshots(t *testing.T, count int) ([]string, func(*mounttest.Mount)) {
	warehouse := t.TempDir()
	writeNumbers(t, catalogtest.Local(t, warehouse), 10)
	mounttest.CopySnapshot(t, local.New(), filepath.Join(warehouse, "db.db/numbers"), int64(count))
	return localFlags(warehouse), func(m *mounttest.Mount) {
		expect(t, m, "ls -l db/numbers/snapshots | grep -c ^-", count)
		expect(t, m, "find db/numbers/snapshots -type f -exec cat {} + | grep -c commitKind", count)
		expect(t, m, "tail -n +2 db/numbers/system/snapshots.csv | wc -l", count)
		expect(t, m, fmt.Sprintf("seq -f db/numbers/at/snapshot=%%g/schema.json %d | xargs cat | grep -c highestFieldId", count), count)
	}
}
