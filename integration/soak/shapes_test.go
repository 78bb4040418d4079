//go:build soak

package soak

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/parquet-go/parquet-go"
	"golang.org/x/sync/errgroup"

	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
)

// shape is a table that takes much memory to read in the plain way.
type shape struct {
	table  *tabletest.Table
	header string
	rows   int
	row    func(i int) string // as CSV
}

// headRows is how many rows head.csv has.
const headRows = 1000

// sum returns the hash of the CSV of the first rows.
func (s shape) sum(rows int) uint64 {
	hash := xxhash.New()
	fmt.Fprintln(hash, s.header)
	for i := range min(rows, s.rows) {
		fmt.Fprintln(hash, s.row(i))
	}
	return hash.Sum64()
}

// commitOneGroup commits one row group with pages as large as pyarrow makes them,
// which our own writer would cut. Columns are stored in the order of their names.
func commitOneGroup(t *testing.T, s shape, columns parquet.Group, pageBytes int, values func(i int) parquet.Row) {
	var file bytes.Buffer
	// Like pyarrow and Java, this keeps long values out of the statistics.
	w := parquet.NewWriter(&file, parquet.NewSchema("table", columns), parquet.PageBufferSize(pageBytes), parquet.Compression(&parquet.Zstd),
		parquet.DataPageStatistics(false), parquet.SkipPageBounds("text"))
	for i := range s.rows {
		must.Get(w.WriteRows([]parquet.Row{values(i)}))
	}
	must.Succeed(t, w.Close())
	e := s.table.File(s.row(0))
	e.File.Size, e.File.RowCount, e.File.ValueStats, e.File.ValueStatsCols = int64(file.Len()), int64(s.rows), manifest.StatsOf(nil), []string{}
	s.table.Put(s.table.Path(e), file.Bytes())
	s.table.Commit(e)
}

func wideShape(t *testing.T, width, rows int) shape {
	names, columns := make([]string, width), parquet.Group{}
	for c := range names {
		names[c] = fmt.Sprintf("c%05d", c)
		columns[names[c]] = parquet.Int(64)
	}
	value := func(i, c int) int64 { return int64(uint64(i*width+c) * 0x9e3779b97f4a7c15 >> 32) }
	s := shape{tabletest.New(t, strings.Join(names, " BIGINT; ")+" BIGINT"), strings.Join(names, ","), rows, func(i int) string {
		var line []byte
		for c := range width {
			line = strconv.AppendInt(append(line, ','), value(i, c), 10)
		}
		return string(line[1:])
	}}
	row := make(parquet.Row, width)
	commitOneGroup(t, s, columns, min(mib, 9*rows), func(i int) parquet.Row {
		for c := range row {
			row[c] = parquet.Int64Value(value(i, c)).Level(0, 0, c)
		}
		return row
	})
	return s
}

func largeValues(t *testing.T, rows int, size int64) shape {
	s := shape{tabletest.New(t, "text STRING"), "text", rows, func(i int) string {
		return strings.Repeat(fmt.Sprintf("%x", content{strconv.Itoa(i), size / 16}.bytes()), 8)
	}}
	// A page of all of them would be over the limit for one page.
	commitOneGroup(t, s, parquet.Group{"text": parquet.Encoded(parquet.String(), &parquet.Plain)}, 400*mib, func(i int) parquet.Row {
		return parquet.Row{parquet.ByteArrayValue([]byte(s.row(i))).Level(0, 0, 0)}
	})
	return s
}

// overlappingFiles has files that all span the keys, and a newer version of each key.
func overlappingFiles(t *testing.T, files, rowsEach int) shape {
	version := func(key, file int) string {
		return fmt.Sprintf("%d,%s", key, strings.Repeat(fmt.Sprintf("%016x", uint64(key*files+file)*0x9e3779b97f4a7c15), 16))
	}
	half := files / 2
	s := shape{tabletest.New(t, "id BIGINT NOT NULL; text STRING", "key=id", "bucket=1"), "id,text", half * rowsEach,
		func(i int) string { return version(i, half+i%half) }}
	entries, rows := make([]*manifest.Entry, files), make([]string, rowsEach)
	for file := range entries {
		for i := range rows {
			rows[i] = fmt.Sprintf("%s,%d,0", version(i*half+file%half, file), file)
		}
		entries[file] = s.table.File(rows...)
	}
	s.table.Commit(entries...)
	return s
}

// copies returns a warehouse whose tables db.t0, db.t1 and so on all have the shape's files.
func (s shape) copies(t *testing.T, n int) string {
	warehouse := t.TempDir()
	must.Succeed(t, os.Mkdir(filepath.Join(warehouse, "db.db"), 0o755))
	for i := range n {
		if r := mounttest.Exec(t, t.TempDir(), warehouse, "cp", "-al", s.table.Dir, fmt.Sprintf("db.db/t%d", i)); r.Code != 0 {
			t.Fatal(r)
		}
	}
	return warehouse
}

func checkSum(path string, want uint64) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	hash := xxhash.New()
	if _, err = io.Copy(hash, file); err == nil && hash.Sum64() != want {
		err = errWrong
	}
	return err
}

func checkParquetRows(path string, want int) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	footer, err := parquet.OpenFile(file, info.Size())
	if err == nil && footer.NumRows() != int64(want) {
		err = errWrong
	}
	return err
}

func TestShapesKeepToTheMemory(t *testing.T) {
	limit, scale := int64(256*mib), 1
	if testing.Short() {
		limit, scale = 112*mib, 4
	}
	for _, c := range []struct {
		name  string
		write func(*testing.T) shape
	}{
		{"wide", func(t *testing.T) shape { return wideShape(t, 1000, 30_000/scale) }},
		{"overlapping", func(t *testing.T) shape { return overlappingFiles(t, 300, 8000/scale) }},
		{"large-values", func(t *testing.T) shape { return largeValues(t, 60, 10_000_000/int64(scale)) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := c.write(t)
			warehouse := s.copies(t, 8)
			sums := map[string]uint64{"head.csv": s.sum(headRows), "data.csv": s.sum(s.rows)}
			type load struct {
				file   string
				atOnce int
				onS3   bool
			}
			loads := []load{{"head.csv", 4, false}, {"data.csv", 1, false}}
			if !testing.Short() {
				loads = []load{{"head.csv", 1, false}, {"head.csv", 8, false}, {"data.csv", 1, false}, {"data.csv", 1, true}, {"where/TRUE/data.parquet", 2, false}}
			}
			for _, l := range loads {
				flags := []string{warehouse}
				if l.onS3 {
					remote := mounttest.FakeS3(t)
					remote.Upload(s.copies(t, l.atOnce))
					flags = append(mounttest.Flags(remote.Options), remote.Base)
				}
				m := mounttest.Start(t, append([]string{"--ttl", "1h", "--memory", fmt.Sprint(limit)}, flags...)...)
				m.Extend(30 * time.Minute)
				var readers errgroup.Group
				for i := range l.atOnce {
					readers.Go(func() error {
						path := m.Path("db", fmt.Sprint("t", i), l.file)
						if want, known := sums[l.file]; known {
							return checkSum(path, want)
						}
						return checkParquetRows(path, s.rows)
					})
				}
				if err := readers.Wait(); err != nil {
					t.Errorf("%s: %v\n%s", l.file, err, m.Read("sys/errors"))
				}
				peak := memory(t, m, "VmHWM")
				t.Logf("%+v: peak %d MiB, %v of CPU", l, peak/mib, cpuTime(t, m))
				if peak > limit*3/2 {
					t.Errorf("resident memory went over 1.5 times %d MiB", limit/mib)
				}
				m.Unmount()
				must.Succeed(t, os.RemoveAll(filepath.Join(m.Home, "cache")))
			}
		})
	}
}

// manyColumns reads a merge of a wide key table in each form, and its statistics.
func manyColumns(t *testing.T, width int) ([]string, func(*mounttest.Mount)) {
	names, values := make([]string, width), make([]string, width)
	for c := range names {
		names[c], values[c] = fmt.Sprintf("column_%05d", c), strconv.Itoa(c)
	}
	table, row := tabletest.New(t, strings.Join(names, " INT NOT NULL; ")+" INT", "key=column_00000", "bucket=1", "merge-engine=partial-update"), strings.Join(values, ",")
	table.Commit(table.File(row+",1,0"), table.File(row+",2,0"))
	return []string{"--ttl", "1h", "--table", table.Dir}, func(m *mounttest.Mount) {
		for _, name := range []string{"data.csv", "head.csv", "where/column_00001 eq 1/data.csv"} {
			if m.Read(name) != strings.Join(names, ",")+"\n"+row+"\n" {
				t.Errorf("%s has other rows", name)
			}
		}
		for _, name := range []string{"data.jsonl", "data.parquet", "system/files.csv", "README"} {
			m.Read(name)
		}
	}
}
