package staging

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func open(t testing.TB, config Config) *Store {
	t.Helper()
	s, err := Open(config)
	must.Succeed(t, err)
	t.Cleanup(s.Close)
	return s
}

// stage does what a close(2) does.
func stage(t testing.TB, s *Store, key string, content []byte) *Data {
	t.Helper()
	d := must.Get(s.NewData(t.Context()))
	defer d.Release()
	must.Succeed(t, d.WriteAt(t.Context(), content, 0))
	must.Succeed(t, d.Seal())
	s.Apply([]Record{{Key: key, Value: json.RawMessage(fmt.Sprint(len(content))), Data: []*Data{d}}}, nil)
	must.Succeed(t, s.Sync())
	return d
}

func contents(s *Store) map[string]string {
	all := map[string]string{}
	for _, r := range s.Records() {
		in := must.Get(r.Data[0].Open(r.Data[0].Size()))
		all[r.Key] = string(must.Get(io.ReadAll(in)))
		in.Close()
	}
	return all
}

func isFull(err error) bool {
	var refused *refusal.Error
	return errors.As(err, &refused) && refused.Errno == syscall.ENOSPC
}

func TestRecordsSurviveAPowerCut(t *testing.T) {
	config := Config{Dir: filepath.Join(t.TempDir(), "state")}
	s := open(t, config)
	large := bytes.Repeat([]byte("x"), maxInline+1)
	small := stage(t, s, "small", []byte("abc"))
	must.Succeed(t, small.WriteAt(t.Context(), []byte("def"), 3))
	must.Succeed(t, small.Truncate(t.Context(), 8)) // from here on it has a file
	must.Succeed(t, small.WriteAt(t.Context(), []byte("gh"), 6))
	must.Succeed(t, small.Seal())
	stage(t, s, "large", large)
	stage(t, s, "dropped", []byte("gone"))
	s.Apply(nil, []string{"dropped"})
	s.Close()

	// A small file is never fsynced. The second round reads a rewritten journal.
	for range 2 {
		must.Succeed(t, os.Remove(small.path()))
		s = open(t, config)
		if got := contents(s); len(got) != 2 || got["small"] != "abcdefgh" || got["large"] != string(large) {
			t.Fatalf("recovered %d records, small = %q", len(got), got["small"])
		}
		s.Close()
	}
	if files := must.Get(os.ReadDir(filepath.Join(config.Dir, "data"))); len(files) != 2 {
		t.Errorf("%d data files, want 2", len(files))
	}
	if mode := must.Get(os.Stat(config.Dir)).Mode().Perm(); mode != 0o700 {
		t.Errorf("mode %o", mode)
	}
}

func TestJournalCutAnywhereKeepsWholeRecords(t *testing.T) {
	dir := t.TempDir()
	s := open(t, Config{Dir: dir})
	var ends []int64
	for i := range 3 {
		stage(t, s, fmt.Sprint(i), []byte("content"))
		ends = append(ends, s.journal.size)
	}
	journal := must.Get(os.ReadFile(filepath.Join(dir, "journal")))
	for cut := range int64(len(journal)) + 1 {
		state := must.Get(replay(bytes.NewReader(journal[:cut]), cut))
		want := 0
		for want < len(ends) && ends[want] <= cut {
			want++
		}
		if len(state.records) != want || state.beyond != nil {
			t.Fatalf("cut at %d: %d records, want %d; damaged = %v", cut, len(state.records), want, state.beyond != nil)
		}
	}
}

func TestDamagedJournalLosesNoBytes(t *testing.T) {
	dir := t.TempDir()
	s := open(t, Config{Dir: dir})
	stage(t, s, "before", []byte("one"))
	at := s.journal.size + frameHeaderSize + 2
	stage(t, s, "damaged", []byte("?"))
	stage(t, s, "after", []byte("two"))
	large := bytes.Repeat([]byte("x"), maxInline+1)
	stage(t, s, "large", large)
	s.Close()
	journal := must.Get(os.ReadFile(filepath.Join(dir, "journal")))
	journal[at] ^= 1
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "journal"), journal, 0o600))

	s = open(t, Config{Dir: dir})
	if got := contents(s); len(got) != 1 || got["before"] != "one" {
		t.Errorf("recovered %q", got)
	}
	for path, want := range map[string][]byte{"journal": journal, "data/3": []byte("two"), "data/4": large} {
		if kept := must.Get(os.ReadFile(filepath.Join(s.LostAndFound()[0], path))); !bytes.Equal(kept, want) {
			t.Errorf("lost+found has %.20q as %s", kept, path)
		}
	}
}

func TestFailedJournalIsRewritten(t *testing.T) {
	config := Config{Dir: t.TempDir()}
	s := open(t, config)
	stage(t, s, "a", []byte("one"))
	s.journal.file.Close()
	s.journal.file = must.Get(os.Open(s.path("journal"))) // every write to it now fails
	blocker := filepath.Join(config.Dir, "journal.new")
	must.Succeed(t, os.MkdirAll(filepath.Join(blocker, "x"), 0o700))
	s.Apply([]Record{{Key: "b", Value: json.RawMessage("0"), Data: s.Records()[0].Data}}, []string{"a"})
	if s.Healthy() == nil || s.Sync() == nil {
		t.Fatal("a change that is not on disk was reported durable")
	}
	must.Succeed(t, os.RemoveAll(blocker))
	must.Succeed(t, s.Healthy())
	s.Close()
	if got := contents(open(t, config)); len(got) != 1 || got["b"] != "one" {
		t.Errorf("recovered %q", got)
	}
}

func TestJournalStaysSmall(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir(), Size: 256 << 10})
	for range 100 {
		stage(t, s, "same", make([]byte, 4000))
	}
	if size := must.Get(os.Stat(s.path("journal"))).Size(); size > 32<<10 {
		t.Errorf("the journal has grown to %d bytes", size)
	}
	s.Apply(nil, []string{"same"})
	must.Succeed(t, s.Sync())
	if used, _ := s.Usage(); used != 0 {
		t.Errorf("%d bytes are still charged", used)
	}
}

func TestOpenRefuses(t *testing.T) {
	for name, c := range map[string]struct{ file, content, want string }{
		"a newer format":    {"format", "paimonfs staging 3\n", "newer paimonfs"},
		"a foreign format":  {"format", "ext4", "not ours"},
		"a foreign journal": {"journal", "dear diary", "not ours"},
	} {
		dir := t.TempDir()
		must.Succeed(t, os.WriteFile(filepath.Join(dir, c.file), []byte(c.content), 0o600))
		if _, err := Open(Config{Dir: dir}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
	config := Config{Dir: t.TempDir()}
	open(t, config)
	if _, err := Open(config); err == nil || !strings.Contains(err.Error(), "another paimonfs") {
		t.Errorf("a locked directory: %v", err)
	}
}

func TestWritersWaitForRoom(t *testing.T) {
	var s *Store
	var freeing atomic.Bool
	s = open(t, Config{Dir: t.TempDir(), Size: 100 << 10, Wait: time.Millisecond, MakeRoom: func() bool {
		if freeing.Load() {
			s.Apply(nil, []string{"first"})
		}
		return freeing.Load()
	}})
	chunk := make([]byte, 60<<10)
	stage(t, s, "first", chunk)
	d := must.Get(s.NewData(t.Context()))
	if err := d.WriteAt(t.Context(), chunk, 0); !isFull(err) {
		t.Fatalf("with no room coming: %v", err)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := d.WriteAt(cancelled, chunk, 0); !errors.Is(err, context.Canceled) {
		t.Fatalf("interrupted: %v", err)
	}
	freeing.Store(true)
	must.Succeed(t, d.WriteAt(t.Context(), chunk, 0))
	if err := d.Truncate(t.Context(), 1<<62); !isFull(err) {
		t.Fatalf("larger than the store: %v", err)
	}
}

func TestSealedBytesDoNotChange(t *testing.T) {
	d := stage(t, open(t, Config{Dir: t.TempDir()}), "a", []byte("abc"))
	if d.WriteAt(t.Context(), []byte("x"), 2) == nil || d.Truncate(t.Context(), 2) == nil {
		t.Error("a sealed prefix was changed")
	}
}

func TestSalvageKeepsEveryVersion(t *testing.T) {
	s := open(t, Config{Dir: t.TempDir()})
	d := stage(t, s, "a", []byte("abcdef"))
	dir := must.Get(s.Salvage([]Lost{
		{Path: "../t/a", Reason: "whole", Data: d, Size: 6},
		{Path: "t/a", Reason: "older", Data: d, Size: 3},
		{Path: "t/b", Reason: "a removal"},
	}))
	s.Apply(nil, []string{"a"})
	must.Succeed(t, s.Sync())
	for path, want := range map[string]string{"t/a": "abcdef", "file-1": "abc", "README": "t/a: older (kept as file-1)\nt/b: a removal\n"} {
		if got := string(must.Get(os.ReadFile(filepath.Join(dir, path)))); !strings.HasSuffix(got, want) {
			t.Errorf("%s holds %q", path, got)
		}
	}
}

// testdata/format1 is a state directory of format 1, which every release must read.
func TestReadsFormatOne(t *testing.T) {
	dir := t.TempDir()
	must.Succeed(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
	if got := contents(open(t, Config{Dir: dir})); len(got) != 1 || got["kept"] != "hello" {
		t.Errorf("recovered %q", got)
	}
}

func FuzzReplay(f *testing.F) {
	f.Add(must.Get(os.ReadFile("testdata/format1/journal")))
	f.Fuzz(func(t *testing.T, journal []byte) {
		sealed := sealFrame(append(make([]byte, frameHeaderSize), journal...))
		for _, input := range [][]byte{journal, sealed} {
			if state, err := replay(bytes.NewReader(input), int64(len(input))); err == nil && state == nil {
				t.Fatal("neither a state nor an error")
			}
		}
	})
}

func BenchmarkClose(b *testing.B) {
	s := open(b, Config{Dir: b.TempDir()})
	content := make([]byte, 4096)
	for i := 0; b.Loop(); i++ {
		stage(b, s, fmt.Sprint(i), content)
	}
}
