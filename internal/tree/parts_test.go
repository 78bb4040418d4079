package tree

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog/filesystem"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/testkit/fixture"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage/local"
)

// tableTree shows one table, with parts of about partBytes and no TTL.
func tableTree(t *testing.T, tb *tabletest.Table, partBytes int64) testTree {
	c := must.Get(cache.New(cache.Config{Dir: t.TempDir(), DiskSize: 64 << 20, TTL: -1}))
	table := must.Get(filesystem.OpenTable(t.Context(), tb.Dir, c.Files(local.New())))
	tree := must.Get(Open(t.Context(), Config{Table: table, Cache: c, PartBytes: partBytes}))
	t.Cleanup(func() {
		must.Succeed(t, tree.Close(context.Background()))
		must.Succeed(t, c.Close())
	})
	return testTree{tree, t}
}

// shown is a file as a mount shows it.
type shown struct {
	node.Attr
	text string
}

// show reads a file through the cache, as of now.
func (x testTree) show(path string) shown {
	x.t.Helper()
	x.pins.release(x.within)
	n := x.node(path)
	if deferred, ok := n.(node.Deferred); ok {
		n = must.Get(deferred.Wait(x.t.Context()))
	}
	var text bytes.Buffer
	must.Succeed(x.t, copyOut(x.t.Context(), &text, n))
	return shown{n.Attr(), text.String()}
}

func (x testTree) parts(dir string) map[string]shown {
	x.t.Helper()
	found := map[string]shown{}
	for name := range strings.FieldsSeq(x.names(dir)) {
		found[name] = x.show(dir + "/" + name)
	}
	return found
}

// joined puts parts under one header, in the order of their names.
func joined(t *testing.T, header string, parts map[string]shown) string {
	text := header
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		body, found := strings.CutPrefix(parts[name].text, header)
		if text += body; !found || strings.Contains(name, "=") || len(name) > 255 {
			t.Fatalf("part %s starts with %.40q", name, body)
		}
	}
	return text
}

func sortedLines(text string) []string {
	return slices.Sorted(slices.Values(strings.Split(strings.TrimSuffix(text, "\n"), "\n")[1:]))
}

// history commits at random to a table of the columns p, k and v, and knows its rows.
type history struct {
	*tabletest.Table
	random *rand.Rand
	rows   map[string]string // lines of CSV, by what tells them apart
	serial int
	live   []*manifest.Entry
	undo   func() // revives the rows of the table's one deletion vector
}

func (h *history) size() int { return 1 + h.random.IntN([]int{3, 40, 600}[h.random.IntN(3)]) }

func (h *history) commit(e *manifest.Entry) {
	h.live = append(h.live, e)
	h.Commit(e)
}

func (h *history) appendRows(p int) {
	var rows []string
	name := fmt.Sprint(len(h.live))
	for i := range h.size() {
		h.serial++
		rows = append(rows, fmt.Sprintf("%d,%d,v%d", p, h.serial, h.serial))
		h.rows[fmt.Sprint(name, " ", i)] = rows[i]
	}
	h.commit(h.File(rows...))
}

func (h *history) deleteRows() {
	if h.undo != nil {
		h.undo()
	}
	i, gone := h.random.IntN(len(h.live)), map[string]string{}
	var positions []int64
	for range 1 + h.random.IntN(3) {
		position := h.random.Int64N(h.live[i].File.RowCount)
		if key := fmt.Sprint(i, " ", position); h.rows[key] != "" {
			positions, gone[key] = append(positions, position), h.rows[key]
			delete(h.rows, key)
		}
	}
	h.undo = func() { maps.Copy(h.rows, gone) }
	h.DeleteRows(h.live[i], positions...)
	h.Commit()
}

// upsert writes a run of keys, in the order that compare gives, and deletes a few.
func (h *history) upsert(p int, key func(int) string, compare func(a, b string) int) {
	var keys, rows []string
	first, step := h.random.IntN(2000)-1000, 1+h.random.IntN(4)
	for i := range h.size() {
		keys = append(keys, key(first+i*step))
	}
	slices.SortFunc(keys, compare)
	deletes := h.random.IntN(3) == 0
	for _, k := range slices.Compact(keys) {
		h.serial++
		id, line, kind := fmt.Sprint(p, " ", k), fmt.Sprintf("%d,%s,v%d", p, k, h.serial), 0
		if h.rows[id] = line; deletes && h.random.IntN(5) == 0 {
			delete(h.rows, id)
			kind = 3
		}
		rows = append(rows, fmt.Sprintf("%s,%d,%d", line, h.serial, kind))
	}
	h.commit(h.File(rows...))
}

// evolve adds a group of rows, or gives one a new column v.
func (h *history) evolve(p int) {
	var rows []string
	if len(h.live) == 0 || h.random.IntN(2) == 0 {
		first := h.serial
		for i := range h.size() {
			rows = append(rows, fmt.Sprintf("%d,%d,v", p, h.serial))
			h.rows[fmt.Sprint(h.serial)], h.serial = rows[i], h.serial+1
		}
		h.commit(h.ColumnFile("p,k,v", int64(first), h.Snapshot.ID, rows...))
		return
	}
	group := h.live[h.random.IntN(len(h.live))]
	for i := range group.File.RowCount {
		id := fmt.Sprint(*group.File.FirstRowID + i)
		rows = append(rows, fmt.Sprintf("%s,w%d", h.rows[id][:1], h.Snapshot.ID))
		h.rows[id] = strings.Replace(rows[i], ",", ","+id+",", 1)
	}
	h.Commit(h.ColumnFile("p,v", *group.File.FirstRowID, h.Snapshot.ID, rows...))
}

func byNumber(a, b string) int {
	var x, y int
	must.Get(fmt.Sscan(a+" "+b, &x, &y))
	return x - y
}

var historyKinds = []struct {
	name, key string
	options   []string
	step      func(h *history, p int)
}{
	{"append", "INT", []string{"deletion-vectors.enabled=true"}, func(h *history, p int) {
		if len(h.live) > 0 && h.random.IntN(3) == 0 {
			h.deleteRows()
		} else {
			h.appendRows(p)
		}
	}},
	{"number keys", "BIGINT NOT NULL", []string{"key=p,k"}, func(h *history, p int) {
		h.upsert(p, func(n int) string { return fmt.Sprint(n) }, byNumber)
	}},
	{"text keys", "STRING NOT NULL", []string{"key=p,k"}, func(h *history, p int) {
		h.upsert(p, func(n int) string { return fmt.Sprint("user", n) }, strings.Compare)
	}},
	{"hashed keys", "STRING NOT NULL", []string{"key=p,k"}, func(h *history, p int) {
		h.upsert(p, func(n int) string { return fmt.Sprintf("%x", uint32(n)*2654435761) }, strings.Compare)
	}},
	{"data evolution", "INT", []string{"row-tracking.enabled=true", "data-evolution.enabled=true"}, (*history).evolve},
}

func TestDataIsItsPartsOverRandomHistories(t *testing.T) {
	for seed := range uint64(2 * len(historyKinds)) {
		kind, options := historyKinds[seed/2], []string{"partition=p"}[:seed%2]
		t.Run(fmt.Sprint(kind.name, options), func(t *testing.T) {
			t.Parallel()
			h := &history{random: rand.New(rand.NewPCG(seed, 14)), rows: map[string]string{}}
			h.Table = tabletest.New(t, "p INT NOT NULL; k "+kind.key+"; v STRING", append(options, kind.options...)...)
			h.Commit()
			cut, whole := tableTree(t, h.Table, 4000), tableTree(t, h.Table, 0)
			seen, files := map[string]shown{}, map[string]shown{}
			most := 0
			for step := range 12 {
				if kind.step(h, 1+h.random.IntN(2)); step == 6 {
					h.Alter(func(s *spec.Schema) { s.Options["owner"] = "someone" })
				}
				data, parts := cut.show("data.csv"), cut.parts("parts/csv")
				if want := slices.Sorted(maps.Values(h.rows)); !slices.Equal(sortedLines(data.text), want) {
					t.Fatalf("step %d: %d rows, want %d", step, len(sortedLines(data.text)), len(want))
				}
				if data.text != joined(t, "p,k,v\n", parts) || data.text != whole.show("data.csv").text {
					t.Fatalf("step %d: data.csv is not its parts, or depends on their size", step)
				}
				query := "where/v like '%1%' and p eq 1/select/v/"
				if text := whole.show(query + "data.csv").text; text != joined(t, "v\n", cut.parts(query+"parts/csv")) {
					t.Fatalf("step %d: a query's parts are not its rows", step)
				}
				for name, part := range parts {
					if was, known := seen[name]; known && was != part {
						t.Fatalf("step %d: %s was %+v, and is %+v", step, name, was.Attr, part.Attr)
					}
					seen[name], most = part, max(most, len(parts))
				}
				for _, dir := range append(strings.Fields(cut.names("partitions")), "..") {
					path := "partitions/" + dir + "/data.csv"
					was, is := files[path], cut.show(path)
					if files[path] = is; was.text != is.text && (was.ModTime.Equal(is.ModTime) || was.Identity == is.Identity) {
						t.Fatalf("step %d: %s has other bytes, and is still %+v", step, path, is.Attr)
					}
				}
			}
			if most < 4 {
				t.Errorf("there were never more than %d parts", most)
			}
			other := tableTree(t, h.Table, 4000)
			for name, part := range seen {
				if got := other.show("parts/csv/" + name); got != part {
					t.Fatalf("%s was %+v, and on another mount is %+v", name, part.Attr, got.Attr)
				}
			}
		})
	}
}

func newParts(before, after map[string]shown) (n int) {
	for name := range after {
		if _, known := before[name]; !known {
			n++
		}
	}
	return n
}

func TestACommitOfOneRowDisturbsOnePart(t *testing.T) {
	const rows, partBytes = 30_000, 100_000
	for name, c := range map[string]struct {
		options    []string
		key        func(int) string
		column     string
		systemRest string
	}{
		"append":       {nil, func(i int) string { return fmt.Sprint(i) }, "INT", ""},
		"number keys":  {[]string{"key=k"}, func(i int) string { return fmt.Sprint(i - 100) }, "INT NOT NULL", ",1,0"},
		"decimal text": {[]string{"key=k"}, func(i int) string { return fmt.Sprintf("user-%05d", i) }, "STRING NOT NULL", ",1,0"},
		"hexadecimal":  {[]string{"key=k"}, func(i int) string { return fmt.Sprintf("%08x", i*(1<<32/rows)) }, "STRING NOT NULL", ",1,0"},
	} {
		tb := tabletest.New(t, "k "+c.column+"; v STRING", c.options...)
		var lines []string
		for i := range rows {
			lines = append(lines, c.key(i)+",old"+c.systemRest)
		}
		tb.Commit(tabletest.AtLevel(5, tb.File(lines...)))
		x := tableTree(t, tb, partBytes)
		before := x.parts("parts/csv")
		for part, file := range before {
			if len(before) < 5 || file.Size > 2*partBytes {
				t.Fatalf("%s: %s, one of %d parts, has %d bytes", name, part, len(before), file.Size)
			}
		}
		started := x.renders.Started()
		tb.Commit(tb.File(c.key(rows/3) + ",new" + strings.Replace(c.systemRest, "1", "2", 1)))
		text := x.show("data.csv").text
		// The new file may take its key range over the limit, which makes two of it.
		if n := newParts(before, x.parts("parts/csv")); n < 1 || n > 2 || x.renders.Started() != started+int64(n) || strings.Count(text, "new") != 1 {
			t.Errorf("%s: %d parts are new, and %d were rendered", name, n, x.renders.Started()-started)
		}
	}
}

func TestSmallFilesAreGroupedAndStayGrouped(t *testing.T) {
	tb := tabletest.New(t, "k INT", "deletion-vectors.enabled=true")
	var files []*manifest.Entry
	for i := range 200 {
		files = append(files, tb.File(fmt.Sprint(i), "0"))
	}
	tb.Commit(files...)
	x := tableTree(t, tb, 20*3*files[0].File.Size)
	before := x.parts("parts/csv")
	tb.DeleteRows(files[100], 1)
	tb.Commit(tabletest.Removal(files[0]), tb.File("200"))
	after := x.parts("parts/csv")
	if n := newParts(before, after); len(before) < 10 || len(before) > 20 || n != 3 {
		t.Errorf("%d parts, of which three changes made %d new", len(before), n)
	}
	// The same deletions in another index file are no change.
	tb.DeleteRows(files[100], 1)
	tb.Commit()
	if n := newParts(after, x.parts("parts/csv")); n != 0 {
		t.Errorf("%d parts are new", n)
	}
}

func TestAHeadReadsOnlyTheDeletionVectorsOfItsRows(t *testing.T) {
	tb := tabletest.New(t, "k INT", "deletion-vectors.enabled=true")
	first, second := tb.File(slices.Repeat([]string{"1"}, headRows)...), tb.File("2", "3")
	tb.DeleteRows(second, 0)
	tb.Commit(first, second)
	must.Succeed(t, os.RemoveAll(tb.Dir+"/index"))
	if text := tableTree(t, tb, 0).show("head.csv").text; text != "k\n"+strings.Repeat("1\n", headRows) {
		t.Errorf("got %d bytes", len(text))
	}
}

// A mirror keeps a part whose name it has, so other bytes need another name.
func TestPartsOfAJavaTableKeepTheirNamesAndBytes(t *testing.T) {
	x, names, texts := openTree(t, fixture.Copy(t), Config{}), sha256.New(), sha256.New()
	for _, format := range []string{"csv", "tsv", "jsonl"} {
		parts := x.parts("shop/orders/parts/" + format)
		for _, name := range slices.Sorted(maps.Keys(parts)) {
			fmt.Fprintln(names, name, parts[name].ModTime.UnixNano())
			fmt.Fprintln(texts, parts[name].text)
		}
	}
	if got := fmt.Sprintf("%.4x %.4x", names.Sum(nil), texts.Sum(nil)); got != "471bb6b1 76ca2e58" {
		t.Errorf("names and bytes hash to %s. If the bytes have changed, raise render's formVersion", got)
	}
}

func TestAnExpiredPartIsNotAMissingOne(t *testing.T) {
	tb := tabletest.New(t, "k INT")
	file := tb.File("1")
	tb.Commit(file)
	x := tableTree(t, tb, 0)
	name := x.names("parts/csv")
	tb.Commit(tabletest.Removal(file), tb.File("2"))
	must.Succeed(t, os.Remove(tb.Dir+"/snapshot/snapshot-1"))
	tb.Unlink(file)

	for tree, words := range map[testTree]string{x: file.File.Name, tableTree(t, tb, 0): "expired"} {
		err := tree.Copy(t.Context(), new(bytes.Buffer), "parts/csv/"+name)
		if errno := tree.Fail(t.Context(), "read", func() string { return name }, err); errno != syscall.EIO || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v: %v", errno, err)
		}
	}
	for _, never := range []string{"1" + name, strings.Replace(name, ".csv", ".tsv", 1), "part-0.csv"} {
		_, err := x.Walk(t.Context(), "parts/csv/"+never)
		if errno := x.Fail(t.Context(), "read", func() string { return never }, err); errno != syscall.ENOENT {
			t.Errorf("%s: got %v", never, errno)
		}
	}
}

func TestListedPartsOutliveTheirPartition(t *testing.T) {
	tb := tabletest.New(t, "dt STRING; hr INT; n INT", "partition=dt,hr")
	dropped := tb.File("b,1,2")
	tb.Commit(tb.File("a,1,1"), dropped)
	x := tableTree(t, tb, 0)
	name := x.names("partitions/latest/latest/parts/csv")
	tb.Commit(tabletest.Removal(dropped))
	for _, dir := range []string{"partitions/dt=b/hr=1/", ""} {
		if got := x.show(dir + "parts/csv/" + name).text; got != "dt,hr,n\nb,1,2\n" {
			t.Errorf("under %q it has %q", dir, got)
		}
	}
	for path, want := range map[string]syscall.Errno{"dt=b/hr=1/data.csv": syscall.ENOENT, "dt=b/hr=2": syscall.ENOENT, "latest/latest/parts/csv/" + name: syscall.EIO} {
		if _, err := x.Walk(t.Context(), "partitions/"+path); err == nil || Errno(err) != want {
			t.Errorf("%s: got %v, want %v", path, err, want)
		}
	}
}

func TestLongKeysAndPartitionsGiveShortNames(t *testing.T) {
	long := strings.Repeat("x", 200)
	tb := tabletest.New(t, "p STRING NOT NULL; k STRING NOT NULL", "partition=p", "key=p,k")
	for i := range 6 {
		tb.Commit(tb.File(fmt.Sprintf("%s%d,%s%d,%d,0", long, i%2, long, i, i)))
	}
	x := tableTree(t, tb, 100)
	if parts, text := x.parts("parts/csv"), x.show("data.csv").text; len(parts) != 6 || text != joined(t, "p,k\n", parts) {
		t.Errorf("%d parts, of %d bytes", len(parts), len(text))
	}
}

func TestTheLatestPartitionIsTheGreatestValue(t *testing.T) {
	tb := tabletest.New(t, "dt STRING; hr INT; n INT", "partition=dt,hr")
	tb.Commit(tb.File("b,10,1"), tb.File("b,9,2"), tb.File("b,-,3"), tb.File("a,11,4"), tb.File("-,12,5"))
	x := tableTree(t, tb, 0)
	for path, want := range map[string]string{"partitions/latest/latest": "b,10,1", "partitions/dt=a/latest": "a,11,4", "where/dt lt 'b'/partitions/latest": "a,11,4"} {
		if got := x.show(path + "/data.csv").text; got != "dt,hr,n\n"+want+"\n" {
			t.Errorf("%s has %q", path, got)
		}
	}
	if names := x.names("partitions"); strings.Contains(names, "latest") {
		t.Errorf("a walk of %s would read a partition twice", names)
	}
}

func TestTheREADMEIsTrueForTheMount(t *testing.T) {
	warehouse := sampleWarehouse(t)
	for want, config := range map[string]Config{
		"ls does not show them":                    {},
		"Here they are read-only":                  {},
		"This mount lists data.csv, data.jsonl, s": {ListData: []string{"csv", "jsonl"}},
		"needs a mount with":                       {Writable: true},
		"and so is its removal":                    {Writable: true, AllowDelete: true},
	} {
		if text := openTree(t, warehouse, config).show("media/photos/README").text; !strings.Contains(text, want) {
			t.Errorf("it lacks %q:\n%s", want, text)
		}
	}
}
