package nfs

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/nfstest"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

func TestCookiesSurviveACommit(t *testing.T) {
	for _, plus := range []bool{false, true} {
		t.Run(fmt.Sprint("plus=", plus), func(t *testing.T) {
			s := mounted(t, noTTL, Config{})
			files := map[string]*manifest.Entry{}
			for i := range 40 {
				file := s.table.File(fmt.Sprint("1,é", i))
				files[fmt.Sprint("name=é", i)] = file
				s.table.Commit(file)
			}
			dir := must.Get(s.Walk("partitions"))
			half := s.List(dir, plus, 0)[:20]

			// The entry of the cookie goes too, and nothing of the old listing is kept.
			changes := []*manifest.Entry{s.table.File("1,new"), s.table.File("1,0")}
			for _, entry := range half[10:] {
				if file := files[entry.FileName]; file != nil {
					changes = append(changes, tabletest.Removal(file))
				}
			}
			s.table.Commit(changes...)
			s.server.listings.put("other", &listing{}, maxListedEntries)

			seen := map[string]int{}
			for _, entry := range append(half, s.List(dir, plus, half[19].Cookie)...) {
				seen[entry.FileName]++
			}
			for name := range files {
				if seen[name] != 1 {
					t.Errorf("%s was listed %d times", name, seen[name])
				}
			}
			wantEqual(t, len(s.List(dir, plus, 0)), 41+2-(len(changes)-2))
		})
	}
}

func TestAListingAgreesWithLookupsAndRendersNothing(t *testing.T) {
	config := Config{}
	config.Tree.ListData = []string{"csv"}
	s := mounted(t, 0, config)
	entries := s.List(s.Root, true, 0)
	wantEqual(t, s.server.tree.Status().Renders.Started, 0)
	for _, entry := range entries {
		file := must.Get(s.Lookup(s.Root, entry.FileName))
		wantEqual(t, entry.FileId, file.Fileid)
		wantEqual(t, entry.Attr.IsSet, entry.FileName != "data.csv")
		if entry.Attr.IsSet && (!bytes.Equal(entry.Handle.FH, file.Handle) || entry.Attr.Attr.Filesize != file.Filesize) {
			t.Errorf("%s is another file in the listing", entry.FileName)
		}
	}
}

func TestAListingWithANameTooLongForNFSIsRefused(t *testing.T) {
	s := mounted(t, noTTL, Config{})
	file := s.table.File("2,b")
	file.Partition = column.EncodeRow(tabletest.BatchOf(s.table.Schema.PartitionFields(), []string{strings.Repeat("x", maxName)}).Columns, 0)
	s.table.Commit(file)
	_, _, err := s.Page(must.Get(s.Walk("partitions")), false, 0, 4096)
	wantError(t, err, nfstest.NameTooLong)
	wantEqual(t, strings.Contains(s.ReadFile("sys/errors"), "name=xxx"), true)
}

func (s *served) timeOf(dir nfstest.File) time.Time {
	attributes := must.Get(s.Getattr(dir))
	return attributes.ModTime()
}

func TestADirectorysTimeMovesWhenItsListingChanges(t *testing.T) {
	s := mounted(t, noTTL, Config{})
	for i, name := range []string{"partitions", "where/id>0/partitions", "parts/csv", "snapshots"} {
		dir := must.Get(s.Walk(name))
		s.List(dir, false, 0)
		before := s.timeOf(dir)
		s.List(dir, true, 0)
		wantEqual(t, s.timeOf(dir), before)
		s.commit(fmt.Sprint("1,", i))
		if s.timeOf(dir).Equal(before) {
			t.Errorf("the time of %s stands", name)
		}
	}
}

// longDir is a directory with a time of its own, which counts its listings.
type longDir struct {
	node.Dir
	modTime time.Time
	lists   int
}

func (d *longDir) ModTime(context.Context) (time.Time, error) { return d.modTime, nil }

func (d *longDir) List(context.Context) (node.Listing, error) {
	d.lists++
	time.Sleep(time.Second / 2) // for a rest that outlasts the test
	return node.Entries(slices.Repeat([]node.Entry{{Node: &frozenFile{}}}, longListing+1)), nil
}

func TestPathsThroughALongDirectoryDoNotEachListIt(t *testing.T) {
	s, dir := serve(t, noTTL, Config{}).server, &longDir{modTime: time.Unix(1, 0)}
	o := &object{path: "/long", node: dir}
	walk := func() time.Time {
		for range 5 {
			s.refreshDir(t.Context(), o)
		}
		return s.times.shown(o.path, time.Time{})
	}
	must.Get(s.list(o))
	wantEqual(t, walk(), dir.modTime)
	wantEqual(t, dir.lists, 2)

	must.Get(s.list(o))
	dir.modTime = time.Unix(2, 0)
	wantEqual(t, walk().Unix(), 2)
	wantEqual(t, dir.lists, 3)
}

func TestTheTimeMovesAgainAfterPagesOfAnOldListing(t *testing.T) {
	s := mounted(t, noTTL, Config{})
	dir := must.Get(s.Walk("partitions"))
	s.List(dir, false, 0)
	s.commit("2,b")
	moved := s.timeOf(dir)
	wantEqual(t, len(s.List(dir, false, dotDotCookie)), 1)
	wantEqual(t, s.timeOf(dir).Equal(moved), false)
}

func TestForAClientThatCachesNamesTheTimeMovesWhenOneExpires(t *testing.T) {
	for _, cachesNames := range []bool{false, true} {
		t.Run(fmt.Sprint(cachesNames), func(t *testing.T) {
			s := serve(t, noTTL, Config{})
			must.Succeed(t, s.Mount(s.server.Export(cachesNames)))
			dir := must.Get(s.Walk("select/id"))
			before := s.timeOf(dir)
			must.Get(s.Lookup(dir, "data.csv"))
			after := s.timeOf(dir)
			wantEqual(t, !after.Equal(before), cachesNames)
			wantEqual(t, s.timeOf(dir), after)
		})
	}
}

func TestForgettingTheTimesMovesThem(t *testing.T) {
	times, own := newDirTimes(new(epochs)), time.Unix(1, 0)
	times.listed("/a", &listing{})
	before := times.shown("/a", own)
	for i := range maxDirRecords {
		times.listed(fmt.Sprint(i), &listing{})
	}
	if len(times.records) > maxDirRecords || times.shown("/a", own).Equal(before) {
		t.Errorf("%d records, and the time of one that was dropped is %v", len(times.records), times.shown("/a", own))
	}
}

func TestOthersCommitsShowWithinTheTTL(t *testing.T) {
	const ttl = 300 * time.Millisecond
	s := mounted(t, ttl, Config{})
	dir := must.Get(s.Walk("partitions"))
	wantEqual(t, len(s.List(dir, true, 0)), 1)
	before := s.ReadFile("bookmark")
	s.commit("2,b")
	time.Sleep(ttl)
	wantEqual(t, len(s.List(dir, true, 0)), 2)
	wantEqual(t, s.ReadFile("bookmark") != before, true)
	wantEqual(t, s.ReadFile("data.csv"), "id,name\n1,a\n2,b\n")
}
