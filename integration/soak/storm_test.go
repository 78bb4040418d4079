//go:build soak

package soak

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
)

var stormLength = flag.Duration("storm", 0, "how long TestStorm lasts (default 10m, or 14s with -short)")

const (
	readers, writers = 64, 4
	blobsDir         = "db/files/blobs"
	// stormMemory, with a disk cache as small, keeps the reads going to the store.
	stormMemory = 128 * mib
)

// storm is programs that use one mount while its store misbehaves.
type storm struct {
	t       *testing.T
	m       *mounttest.Mount
	seeded  []content
	numbers numbers

	mu     sync.Mutex
	final  []content // written during the storm, and never changed again
	counts map[string]int

	wrong atomic.Int64
}

func TestStorm(t *testing.T) {
	length, spell := 10*time.Minute, 8*time.Second
	if testing.Short() {
		length = 14 * time.Second
	}
	if *stormLength > 0 {
		length = *stormLength
	}
	spell = min(spell, length/time.Duration(len(faults)+2))

	remote := mounttest.FakeS3(t)
	s := &storm{t: t, seeded: writeBlobs(t, remote.Catalog(), 100, mib), numbers: writeNumbers(t, remote.Catalog(), 5000), counts: map[string]int{}}
	createLoaded(t, remote.Catalog())
	link := newLink(t, remote)
	s.m = remote.Mount("--writable", "--allow-delete", "--timeout", "1s", "--ttl", "1s", "--memory", fmt.Sprint(stormMemory), "--cache-size", "32MiB")
	s.m.Extend(length + 10*time.Minute)
	s.m.Shell("cd " + blobsDir + "; mkdir written; echo > written/first; sync .; rm written/first; sync .; head -c1 seeded/0000 ../../numbers/data.csv")
	link.reset()
	time.Sleep(time.Second)
	goroutines, files := s.m.Count("process.goroutines"), descriptors(t, s.m)

	ctx, cancel := context.WithTimeout(t.Context(), length)
	defer cancel()
	var running sync.WaitGroup
	for range readers {
		running.Go(func() { s.read(ctx) })
	}
	models := make([]map[string]content, writers)
	for i := range models {
		running.Go(func() { models[i] = s.write(ctx, i) })
	}
	loads := make([]int, len(loadedTables))
	for i, table := range loadedTables {
		running.Go(func() { loads[i] = s.load(ctx, table) })
	}
	running.Go(func() { s.kill(ctx) })
	happened := misbehave(ctx, remote, link, spell)
	running.Wait()
	mounttest.Eventually(t, func() error { return syncFile(s.m.Dir) })
	t.Logf("in %v, of %d requests: %v", length, remote.Requests(), happened)
	t.Logf("operations: %v", s.counts)
	for _, f := range faults {
		if happened[f.name] == 0 {
			t.Errorf("no request was %s", f.name)
		}
	}
	for _, operation := range []string{"read a range", "read rows", "read parts", "list", "create", "load", "kill"} {
		if s.counts[operation] == 0 {
			t.Errorf("%q never succeeded", operation)
		}
	}

	// go-fuse keeps a varying number of readers.
	const spareGoroutines = 8
	var goroutinesAfter, filesAfter int64
	mounttest.Eventually(t, func() error {
		link.reset() // idle connections are no leak
		time.Sleep(200 * time.Millisecond)
		goroutinesAfter, filesAfter = s.m.Count("process.goroutines"), descriptors(t, s.m)
		if goroutinesAfter > goroutines+spareGoroutines || filesAfter > files {
			return fmt.Errorf("goroutines went from %d to %d, and descriptors from %d to %d", goroutines, goroutinesAfter, files, filesAfter)
		}
		return nil
	})
	peak := memory(t, s.m, "VmHWM")
	t.Logf("goroutines %d, then %d; descriptors %d, then %d; peak %d MiB", goroutines, goroutinesAfter, files, filesAfter, peak/mib)
	if peak > stormMemory*3/2 {
		t.Errorf("resident memory reached %d MiB, with --memory %d MiB", peak/mib, stormMemory/mib)
	}
	s.m.Unmount()

	want := map[string]content{}
	for _, model := range models {
		maps.Copy(want, model)
	}
	another := remote.Mount()
	checkWritten(t, another, want)
	for i, table := range loadedTables {
		if found, err := checkLoads(another, table); err != nil || found != loads[i] {
			t.Errorf("%s has %d of its %d loads: %v", table, found, loads[i], err)
		}
	}
}

// checkWritten requires exactly these files. A row that was committed twice would show as a clash.
func checkWritten(t *testing.T, m *mounttest.Mount, want map[string]content) {
	for _, name := range strings.Fields(m.List(blobsDir + "/written")) {
		if _, found := want["written/"+name]; !found {
			t.Errorf("%s should not be in the table", name)
		}
	}
	for name, c := range want {
		if err := checkFile(m.Path(blobsDir, name), c.bytes()); err != nil {
			t.Error(err)
		}
	}
	t.Logf("another mount reads the %d files that were written", len(want))
}

// note counts an outcome, and reports whether it was a success. EIO is the only failure that a fault excuses.
func (s *storm) note(operation string, err error) bool {
	if err != nil && !errors.Is(err, syscall.EIO) && s.wrong.Add(1) <= 20 {
		s.t.Errorf("%s: %v", operation, err)
	}
	if err != nil {
		operation += " (failed)"
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[operation]++
	return err == nil
}

func pick[T any](from []T) T { return from[rand.N(len(from))] }

func (s *storm) read(ctx context.Context) {
	for pause(ctx, rand.N(2*time.Second)) {
		s.mu.Lock()
		final := s.final
		s.mu.Unlock()
		switch choice := rand.N(11); {
		case choice == 10:
			_, err := checkLoads(s.m, pick(loadedTables))
			s.note("read parts", err)
		case choice == 0:
			s.note("list", s.list(final))
		case choice == 1:
			name, csv := s.numbers.upTo(rand.N(len(s.numbers.ends)))
			s.note("read rows", checkFile(s.m.Path(name), csv))
		case choice == 2:
			c := pick(s.seeded)
			s.note("read a file", s.readUncached(c, 0, c.size+1))
		case choice < 6 && len(final) > 0:
			c := pick(final)
			s.note("read a new file", s.readUncached(c, 0, c.size+1))
		default:
			c := pick(s.seeded)
			s.note("read a range", s.readUncached(c, rand.N(c.size), 1+rand.N[int64](128<<10)))
		}
	}
}

func (s *storm) readUncached(c content, offset, length int64) error {
	file, err := os.Open(s.m.Path(blobsDir, c.seed))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED); err != nil {
		return err
	}
	return checkRange(file, offset, length, c.at(offset, length))
}

func (s *storm) list(final []content) error {
	entries, err := os.ReadDir(s.m.Path(blobsDir, "written"))
	if err != nil {
		return err
	}
	listed := map[string]int{}
	for _, entry := range entries {
		listed[entry.Name()]++
	}
	for _, c := range final {
		if times := listed[path.Base(c.seed)]; times != 1 {
			return fmt.Errorf("%w: %s is listed %d times", errWrong, c.seed, times)
		}
	}
	return nil
}

// insist repeats a change that fails, so that the model is exact. The store is well once the storm has ended.
func (s *storm) insist(operation string, do func() error) {
	for err := do(); !s.note(operation, err) && errors.Is(err, syscall.EIO) && s.m.Running(); err = do() {
		time.Sleep(200 * time.Millisecond)
	}
}

// write changes files of its own, and returns what they must hold.
func (s *storm) write(ctx context.Context, writer int) map[string]content {
	model := map[string]content{}
	var changing []string
	full := func(name string) string { return s.m.Path(blobsDir, name) }
	for serial := 0; pause(ctx, rand.N(time.Second)); serial++ {
		fresh := content{fmt.Sprintf("written/%d-%d", writer, serial), rand.N[int64](1 << (4 + rand.N(16)))}
		put := func(operation, name string) {
			s.insist(operation, func() error { return os.WriteFile(full(name), fresh.bytes(), 0o644) })
			model[name] = fresh
		}
		choice := rand.N(10)
		if choice < 5 || len(changing) == 0 {
			if put("create", fresh.seed); choice < 3 {
				s.mu.Lock()
				s.final = append(s.final, fresh)
				s.mu.Unlock()
			} else {
				changing = append(changing, fresh.seed)
			}
			continue
		}
		i := rand.N(len(changing))
		old := changing[i]
		s.note("read back", checkFile(full(old), model[old].bytes()))
		switch choice {
		case 5, 6:
			put("overwrite", old)
		case 7:
			s.insist("rename", func() error { return os.Rename(full(old), full(fresh.seed)) })
			model[fresh.seed], changing[i] = model[old], fresh.seed
			delete(model, old)
		case 8:
			s.insist("remove", func() error { return syscall.Unlink(full(old)) })
			changing = slices.Delete(changing, i, i+1)
			delete(model, old)
		default:
			s.note("fsync", syncFile(full(old)))
		}
	}
	return model
}

func syncFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// kill starts readers and kills them, wherever they have got to.
func (s *storm) kill(ctx context.Context) {
	for ctx.Err() == nil {
		rows, _ := s.numbers.upTo(rand.N(len(s.numbers.ends)))
		victim, err := startIn(s.m, fmt.Sprintf("exec cat %q %s/seeded/00%d*", rows, blobsDir, rand.N(10)))
		if err == nil {
			pause(ctx, rand.N(time.Second))
			err = kill(victim)
		}
		s.note("kill", err)
		pause(ctx, time.Second)
	}
}
