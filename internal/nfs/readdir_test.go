package nfs

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/nfstest"
	"github.com/paimonfs/paimonfs/internal/testkit/tabletest"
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
