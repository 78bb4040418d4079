//go:build soak

package soak

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/storage"
)

func TestMain(m *testing.M) { mounttest.Main(m) }

const mib = 1 << 20

// errWrong marks an answer that no fault excuses.
var errWrong = errors.New("wrong answer")

// content is a file's bytes, any range of which can be made without the rest.
type content struct {
	seed string
	size int64
}

func (c content) at(offset, length int64) []byte {
	end, seed := min(offset+length, c.size), xxhash.Sum64String(c.seed)
	data := make([]byte, 0, end-offset+16)
	for word := offset / 8; word*8 < end; word++ {
		x := (seed + uint64(word)) * 0x9e3779b97f4a7c15
		data = binary.LittleEndian.AppendUint64(data, x^x>>29)
	}
	return data[offset%8:][:end-offset]
}

func (c content) bytes() []byte { return c.at(0, c.size) }

// checkRange reads length bytes, which must be want: fewer only at the end of the file.
func checkRange(file *os.File, offset, length int64, want []byte) error {
	got := make([]byte, length)
	n, err := file.ReadAt(got, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	if !bytes.HasPrefix(want, got[:n]) || err == nil && n != len(want) {
		return fmt.Errorf("%w: %s: %d bytes at %d are not the %d that were written", errWrong, file.Name(), n, offset, len(want))
	}
	return err
}

func checkFile(path string, want []byte) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return checkRange(file, 0, int64(len(want))+1, want)
}

func create(t testing.TB, c catalog.Catalog, name string) catalog.Table {
	table, err := sample.Create(t.Context(), c, catalog.Identifier{Database: "db", Object: name}, rowedit.FileTableSchema(false))
	must.Succeed(t, err)
	return table
}

// writeBlobs makes db.files, whose files are named by their seeds.
func writeBlobs(t testing.TB, c catalog.Catalog, count int, size int64) []content {
	table := create(t, c, "files")
	contents := make([]content, count)
	var files []sample.File
	for i := range contents {
		contents[i] = content{fmt.Sprintf("seeded/%04d", i), size + int64(i)}
		files = append(files, sample.File{Name: contents[i].seed, Data: contents[i].bytes()})
		if len(files) == 25 || i == count-1 {
			must.Succeed(t, sample.AppendFiles(t.Context(), table, files...))
			files = nil
		}
	}
	return contents
}

// numbers is the CSV of db.numbers, whose ids count up from 0.
type numbers struct {
	csv  []byte
	ends []int // of each row
}

func writeNumbers(t testing.TB, c catalog.Catalog, rows int) numbers {
	table, err := sample.Create(t.Context(), c, catalog.Identifier{Database: "db", Object: "numbers"}, sample.Schema("id BIGINT", "text STRING"))
	must.Succeed(t, err)
	n := numbers{csv: []byte("id,text\n")}
	ids, texts := column.New(column.BigIntType, rows), column.New(column.StringType, rows)
	for id := range rows {
		text := fmt.Sprintf("%x", content{strconv.Itoa(id), 16}.bytes())
		ids.AppendInt(int64(id))
		texts.AppendString(text)
		n.csv = fmt.Appendf(n.csv, "%d,%s\n", id, text)
		n.ends = append(n.ends, len(n.csv))
	}
	must.Succeed(t, sample.Append(t.Context(), table, &column.Batch{Len: rows, Columns: []*column.Vector{ids, texts}}))
	return n
}

// upTo returns the name and the bytes of a row file that no other id shares.
func (n numbers) upTo(id int) (name string, csv []byte) {
	return fmt.Sprintf("db/numbers/where/id <= %d/data.csv", id), n.csv[:n.ends[id]]
}

func procFile(t testing.TB, m *mounttest.Mount, name string) string {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", m.PID(), name))
	must.Succeed(t, err)
	return string(data)
}

// memory returns VmRSS, or its peak VmHWM, in bytes.
func memory(t testing.TB, m *mounttest.Mount, field string) (size int64) {
	_, rest, _ := strings.Cut(procFile(t, m, "status"), field+":")
	_, err := fmt.Sscan(rest, &size)
	must.Succeed(t, err)
	return size << 10
}

func cpuTime(t testing.TB, m *mounttest.Mount) time.Duration {
	_, rest, _ := strings.Cut(procFile(t, m, "stat"), ") ")
	var user, system time.Duration
	_, err := fmt.Sscan(strings.Join(strings.Fields(rest)[11:13], " "), &user, &system)
	must.Succeed(t, err)
	return (user + system) * 10 * time.Millisecond
}

func descriptors(t testing.TB, m *mounttest.Mount) int64 {
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", m.PID()))
	must.Succeed(t, err)
	return int64(len(entries))
}

func requests(t testing.TB, m *mounttest.Mount) (total int64) {
	var status struct{ Storage storage.Stats }
	must.Succeed(t, json.Unmarshal([]byte(m.Read("sys/status.json")), &status))
	for _, backend := range status.Storage.Backends {
		for _, count := range backend.Requests {
			total += count
		}
	}
	return total
}
