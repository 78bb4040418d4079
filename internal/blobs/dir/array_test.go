package blobdir

import (
	"slices"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/spec"

	"github.com/paimonfs/paimonfs/internal/blobs/paths"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
)

func albums() *spec.Schema {
	return blobTable("name STRING", "label STRING", "size BIGINT", "data_names "+stringArray, "data "+blobArray)
}

func TestArrayRows(t *testing.T) {
	t.Parallel()
	w := newWorld(t, albums())
	w.seed("name=book label=kept")
	w.check(w.mkdir("empty"))
	w.check(w.null("null"))
	w.write("book/p10", "ten", "book/p2", "two", "book/p1", "")
	w.check(w.null("book/p3"))
	w.refused(w.writeAt("loose", "", 0, true), syscall.EPERM, "is a directory")
	w.refused(w.mkdir("book/d"), syscall.EPERM, "only files")
	w.commits(files{"empty/": "", "book/p1": "", "book/p2": "two", "book/p10": "ten"})
	w.hasRows("name label size data_names data", `book kept 6 ["p1","p2","p3","p10"] blobs/book`, "empty - 0 [] blobs/empty", "null - - - -")

	ten := w.file("book/p10")
	w.write("book/p0", "zero", "book/p3", "three")
	w.check(w.rename("book/p2", "book/second"))
	w.check(w.unlink("book/p1"))
	w.check(w.rmdir("empty"))
	w.sync()
	w.check(w.rename("book", "novel"))
	w.commits(files{"novel/second": "two", "novel/p3": "three", "novel/p10": "ten", "novel/p0": "zero"})
	w.hasRows("name label data_names", `novel kept ["second","p3","p10","p0"]`, "null - -")
	if w.file("novel/p10") != ten {
		t.Error("an element that nobody changed has become another file")
	}
	if _, column, row := must.Get(w.lookup("novel")).(*dir).Describe(); column != "data" || row != "novel" {
		t.Errorf("Describe: %q, %q", column, row)
	}
	w.endsClean()
}

func TestArrayWithoutAnyNames(t *testing.T) {
	t.Parallel()
	w := newWorld(t, blobTable("id INT", "data "+blobArray))
	w.write("trip/b", "B", "trip/a", "A")
	trip := must.Get(w.lookup("trip")).(*dir)
	late := must.Get(w.openWrite("trip/late", true))
	w.sync()
	w.holds(files{"0/0000": "A", "0/0001": "B"})
	w.check(late.WriteAt(w.ctx, []byte("L"), 0))
	w.check(late.Close())
	w.check(trip.Unlink(w.ctx, "a"))
	w.sync()
	w.commits(files{"0/0001": "B", "0/0002": "L"})
	w.write("trip/b", "B2")
	w.check(w.rename("trip", "tour"))
	w.commits(files{"0/0001": "B2", "0/0002": "L"})
	if got := w.read(w.file("tour/late")); got != "L" {
		t.Errorf("the written name opens %q", got)
	}
	w.endsClean()
}

func TestArrayRowWaitsForItsOpenFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t, albums())
	w.write("slow/1", "x", "quick/1", "x")
	must.Get(w.openWrite("slow/2", true))
	w.write("held/1", "x")
	defer must.Get(w.lookup("held")).(*dir).Hold()()
	o := w.file("slow/1").overlay
	defer w.pause(o)() // the test looks; nobody commits
	var got []string
	for _, c := range w.pass(o, w.config.Settle*outbox.LongestGather) {
		got = append(got, c.(*entry).path)
	}
	if slices.Sort(got); !slices.Equal(got, []string{"quick", "quick/1"}) {
		t.Errorf("settled: %q", got)
	}
}

func TestNaturalOrder(t *testing.T) {
	want := []string{"", "01", "1", "2", "10", "a", "a/b", "a.b", "p2", "p2x", "p10", "p99999999999999999999", "p100000000000000000000"}
	got := slices.Clone(want)
	slices.Reverse(got)
	if slices.SortFunc(got, paths.CompareNaturally); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
