package nfs

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/nfstest"
	"github.com/paimonfs/paimonfs/internal/tree"
)

func TestARefreshReachesHandlesListingsAndCachedNames(t *testing.T) {
	s := serve(t, time.Hour, Config{})
	must.Succeed(t, s.Mount(s.server.Export(true)))
	refresh := func(nonce string) {
		wantEqual(t, strings.HasPrefix(s.ReadFile(".sys/refresh/"+nonce), tree.CommandDone), true)
	}
	partitions, query := must.Get(s.Walk("partitions")), must.Get(s.Walk("select/id"))
	rows := func() string { return must.Get(s.ReadAll(must.Get(s.Lookup(query, "data.csv")))) }
	wantEqual(t, len(s.List(partitions, true, 0)), 1)
	wantEqual(t, rows(), "id\n1\n")
	queryTime := s.timeOf(query)

	s.commit("2,b")
	wantEqual(t, len(s.List(partitions, true, 0)), 1)
	wantEqual(t, s.timeOf(query), queryTime)
	refresh("1")
	wantEqual(t, s.timeOf(query).Equal(queryTime), false)
	wantEqual(t, len(s.List(partitions, true, 0)), 2)
	wantEqual(t, rows(), "id\n1\n2\n")

	partition := must.Get(s.Lookup(partitions, "name=b"))
	must.Succeed(t, os.Remove(s.table.Dir+"/snapshot/snapshot-2"))
	refresh("2")
	wantError(t, second(s.Getattr(partition)), nfstest.Stale)
}

func TestWhatWasAskedBeforeARefreshDoesNotHoldAfterIt(t *testing.T) {
	var epoch epochs
	times, own, early := newDirTimes(&epoch), time.Unix(1, 0), term{until: time.Now().Add(time.Hour)}
	epoch.Add(1)
	times.listed("/a", &listing{term: early})
	wantEqual(t, times.listingIsDue("/a"), true)
	times.named("/b", term{early.until, 1})
	wantEqual(t, times.shown("/b", own), own)
	times.named("/b", early)
	wantEqual(t, times.shown("/b", own).Equal(own), false)
}
