package staging

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func TestSmallDataStaysInTheJournalThroughRewrites(t *testing.T) {
	config := Config{Dir: t.TempDir(), Size: 8 << 20}
	s, want := open(t, config), map[string]string{}
	growing := stage(t, s, "growing", []byte("."))
	want["growing"] = "."
	for i := range 100 {
		key := fmt.Sprint(i % 5)
		want[key] = strings.Repeat(fmt.Sprintf("%04d", i), maxInline/4)
		stage(t, s, key, []byte(want[key]))
		if i%5 == 0 {
			must.Succeed(t, growing.WriteAt(t.Context(), []byte{byte(i)}, growing.Size()))
			want["growing"] += string([]byte{byte(i)})
		}
		if got := contents(s); !maps.Equal(got, want) {
			t.Fatalf("after %d: %.20q", i, got)
		}
	}
	if files := must.Get(os.ReadDir(s.path("data"))); len(files) > 0 || s.journal.size > 2<<20 || cap(s.journal.unsynced) > keptUnsynced {
		t.Errorf("%d files, a journal of %d bytes, and %d in memory", len(files), s.journal.size, cap(s.journal.unsynced))
	}
	s.Close()
	if got := contents(open(t, config)); !maps.Equal(got, want) {
		t.Errorf("recovered %.20q", got)
	}
}

func TestManyTinyWritesGoToAFile(t *testing.T) {
	config := Config{Dir: t.TempDir()}
	s := open(t, config)
	d, want := stage(t, s, "a", []byte(".")), "."
	for i := range 3 * maxExtents {
		must.Succeed(t, d.WriteAt(t.Context(), fmt.Append(nil, i), d.Size()))
		want += fmt.Sprint(i)
	}
	must.Succeed(t, errors.Join(d.Seal(), s.Sync()))
	if got := contents(s)["a"]; got != want || len(d.extents) > 0 {
		t.Errorf("it has %q in %d extents", got, len(d.extents))
	}
	s.Close()
	must.Succeed(t, os.Remove(d.path())) // it was never fsynced
	if got := contents(open(t, config))["a"]; got != want {
		t.Errorf("recovered %q", got)
	}
}

func TestBytesThatTheJournalRefusedAreNotLost(t *testing.T) {
	config := Config{Dir: t.TempDir()}
	s := open(t, config)
	stage(t, s, "a", []byte("one"))
	s.journal.file.Close()
	s.journal.file = must.Get(os.Open(s.path("journal"))) // every write to it now fails
	stage(t, s, "b", []byte("two"))
	s.Close()
	if got := contents(open(t, config)); !maps.Equal(got, map[string]string{"a": "one", "b": "two"}) {
		t.Errorf("recovered %q", got)
	}
}

func TestDamagedBytesAreNotRead(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir()})
	d := stage(t, s, "a", []byte("content"))
	journal := must.Get(os.ReadFile(s.path("journal")))
	must.Succeed(t, os.WriteFile(s.path("journal"), []byte(strings.Replace(string(journal), "content", "contend", 1)), 0o600))
	if err := d.ReadAt(make([]byte, 7), 0); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("got %v", err)
	}
}

func TestSmallWriteDoesNotAllocateItsBytes(t *testing.T) {
	s, content := open(t, Config{Dir: t.TempDir()}), make([]byte, maxInline)
	stage(t, s, "first", content)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	const files = 20
	for i := range files {
		stage(t, s, fmt.Sprint(i), content)
	}
	runtime.ReadMemStats(&after)
	if each := (after.TotalAlloc - before.TotalAlloc) / files; each > maxInline/4 {
		t.Errorf("%d bytes for each file", each)
	}
}
