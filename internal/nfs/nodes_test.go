package nfs

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"testing"

	"github.com/paimonfs/paimonfs/internal/base/scratch"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/nfstest"
)

func TestHandlesOutlastEviction(t *testing.T) {
	s := mounted(t, 0, Config{Nodes: 2})
	files, contents := map[string]nfstest.File{}, map[string]string{}
	for i := range 20 {
		name := fmt.Sprintf("at/snapshot/1/where/id<%d/select/name/data.csv", i)
		files[name], contents[name] = must.Get(s.Walk(name)), s.ReadFile(name)
	}
	for name, file := range files {
		wantEqual(t, must.Get(s.ReadAll(file)), contents[name])
		wantEqual(t, must.Get(s.Getattr(file)), file.Fattr)
		if !bytes.Equal(must.Get(s.Walk(name)).Handle, file.Handle) {
			t.Errorf("%s has another handle", name)
		}
	}
	for _, kept := range []*recent[handle, *object]{s.server.nodes.known, s.server.nodes.opened} {
		kept.mu.Lock()
		if kept.items.Len() > 2 {
			t.Errorf("%d nodes are kept", kept.items.Len())
		}
		kept.mu.Unlock()
	}
}

func TestAHandleNeverLeadsToOtherContent(t *testing.T) {
	s := mounted(t, noTTL, Config{Nodes: 2})
	opened, unopened := must.Get(s.Walk("data.csv")), must.Get(s.Walk("data.tsv"))
	must.Get(s.Access(opened))
	// The table is rolled back, and gets another row of the same length.
	must.Succeed(t, os.Remove(s.table.Dir+"/snapshot/snapshot-1"))
	s.table.Snapshot = nil
	s.commit("2,a")
	must.Get(s.Walk("bookmark")) // ends the pins
	must.Get(s.Walk("at/snapshot/1"))

	wantEqual(t, must.Get(s.ReadAll(opened)), "id,name\n1,a\n")
	wantError(t, second(s.ReadAll(unopened)), nfstest.Stale)
	wantEqual(t, s.ReadFile("data.csv"), "id,name\n2,a\n")
	s.ReadFile("data.tsv")
	wantError(t, second(s.ReadAll(opened)), nfstest.Stale)
}

func TestTheHandleOfARemovedDirectoryIsStale(t *testing.T) {
	s := mounted(t, noTTL, Config{})
	s.commit("2,b")
	dir := must.Get(s.Walk("partitions/name=b"))
	must.Succeed(t, os.Remove(s.table.Dir+"/snapshot/snapshot-2"))
	wantError(t, second(s.Lookup(dir, "data.csv")), nfstest.Stale)
}

func TestThePathIndexFindsEachPathOfAChainAndStoresItOnce(t *testing.T) {
	x := newPathIndex(must.Get(scratch.Create(t.Context())))
	defer x.file.Close()
	idOf := func(i int) (id pathID) {
		binary.BigEndian.PutUint64(id[8:], uint64(i))
		id[0] = byte(i % 3)
		return id
	}
	var ends []int64
	for range 2 {
		for i := range 100 {
			must.Succeed(t, x.add(idOf(i), fmt.Sprint("/", i)))
		}
		ends = append(ends, x.end)
	}
	wantEqual(t, ends[1], ends[0])
	for i := range 100 {
		wantEqual(t, must.Get(x.find(idOf(i))), fmt.Sprint("/", i))
	}
	wantError(t, second(x.find(idOf(100))), errStale)
}

func TestIdleReadersAreBounded(t *testing.T) {
	readers := newReaderTable()
	file := &frozenFile{data: []byte("x")}
	file.attr.Size = 1
	for i := range 2 * maxIdleReaders {
		wantEqual(t, string(must.Get(readers.read(t.Context(), handle{byte(i)}, file, 0, 1))), "x")
	}
	wantEqual(t, len(readers.open), maxIdleReaders)
	readers.closeIdle(0)
	wantEqual(t, len(readers.open), 0)
}
