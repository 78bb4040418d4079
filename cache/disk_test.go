package cache

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func filesIn(dir string) (paths []string, size int64) {
	must.OK(filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			paths, size = append(paths, path), size+info.Size()
		}
		return nil
	}))
	return paths, size
}

func store(c *Cache, key string, data []byte) (*Entry, error) {
	w, err := c.CreateEntry(key)
	if err != nil {
		return nil, err
	}
	defer w.Abort()
	if _, err := io.CopyBuffer(w, struct{ io.Reader }{bytes.NewReader(data)}, make([]byte, 32<<10)); err != nil {
		return nil, err
	}
	return w.Commit()
}

// holds reports whether the entry is there, and fails if it is wrong.
func holds(t *testing.T, c *Cache, key string, data []byte) bool {
	t.Helper()
	entry, ok := c.OpenEntry(key)
	if ok {
		defer entry.Close()
		if got := must.Get(io.ReadAll(io.NewSectionReader(entry.File(), 0, 1<<40))); !bytes.Equal(got, data) || entry.Size() != int64(len(data)) {
			t.Errorf("the entry %s is wrong", key)
		}
	}
	return ok
}

var damages = map[string]func(path string){
	"flipped": func(path string) {
		data := must.Get(os.ReadFile(path))
		data[len(data)/2] ^= 1
		must.OK(os.WriteFile(path, data, 0o600))
	},
	"cut":     func(path string) { must.OK(os.Truncate(path, 2)) },
	"removed": func(path string) { must.OK(os.RemoveAll(filepath.Dir(path))) },
	"directory replaced": func(path string) {
		must.OK(os.RemoveAll(filepath.Dir(path)))
		must.OK(os.WriteFile(filepath.Dir(path), nil, 0o600))
	},
}

func TestDiskSurvivesRestartAndDamage(t *testing.T) {
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			config := Config{Dir: t.TempDir()}
			r, data := newRig(t, config), randomBytes(2*blockSize+5)
			location := r.put("f", data)
			round := func(kept bool) {
				t.Helper()
				r.restart(config)
				r.read(location, data, 0, len(data))
				if found := holds(t, r.cache, "k", data); found != kept || r.count.Total() == 0 != kept {
					t.Errorf("kept should be %v; the entry's is %v, and the blocks took %d requests", kept, found, r.count.Total())
				}
				must.Get(store(r.cache, "k", data)).Close()
				r.cache.Close()
			}
			round(false)
			round(true)
			paths, _ := filesIn(config.Dir)
			for _, path := range paths {
				damage(path)
			}
			round(false)
			round(true)
		})
	}
}

func TestEntryUnderAnotherNameIsRefused(t *testing.T) {
	c := newCache(t, Config{Dir: t.TempDir()})
	must.Get(store(c, "a", []byte("a"))).Close()
	for _, suffix := range []string{"", sumSuffix} {
		must.Succeed(t, os.Rename(c.disk.path(fileName(entryDir, "a"))+suffix, c.disk.path(fileName(entryDir, "b"))+suffix))
	}
	if holds(t, c, "b", nil) || c.Stats().DiskErrors != 1 {
		t.Errorf("the entry was served, or not counted: %+v", c.Stats())
	}
}

func TestProcessesShareTheLimitAndKeepOpenEntries(t *testing.T) {
	const limit = 1 << 20
	config, data := Config{Dir: t.TempDir(), DiskSize: limit}, randomBytes(limit/5)
	caches := []*Cache{newCache(t, config), newCache(t, config)}
	bystander := filepath.Join(config.Dir, entryDir, "notes.txt")
	open := must.Get(store(caches[0], "open", data))
	must.Succeed(t, os.WriteFile(bystander, nil, 0o600))
	for i := range 20 {
		must.Get(store(caches[i%2], fmt.Sprint(i), data)).Close()
		if _, size := filesIn(config.Dir); size > limit+limit/scansPerLimit {
			t.Fatalf("the directory holds %d bytes", size)
		}
	}
	if !holds(t, caches[1], "open", data) || !holds(t, caches[0], "19", data) || holds(t, caches[0], "0", data) {
		t.Error("the wrong entries were evicted")
	}
	large := randomBytes(limit - 100)
	if _, err := store(caches[1], "large", large); !errors.Is(err, ErrTooLarge) {
		t.Errorf("beside an open entry: got %v", err)
	}
	open.Close()
	must.Get(store(caches[1], "large", large)).Close()
	if _, err := store(caches[1], "larger", randomBytes(limit+1)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("over the limit: got %v", err)
	}
	if paths, _ := filesIn(filepath.Join(config.Dir, partialDir)); len(paths) != 0 || caches[1].disk.reserved != 0 {
		t.Errorf("failed entries left %v", paths)
	}
	must.Get(os.Stat(bystander))
}

func TestRestartClearsCrashesButNotNeighbours(t *testing.T) {
	config := Config{Dir: t.TempDir()}
	living := must.Get(newCache(t, config).CreateEntry("living"))
	must.Get(living.Write([]byte("x")))
	dead := filepath.Join(config.Dir, fileName(partialDir, "dead")+"-1")
	must.Succeed(t, os.WriteFile(dead, []byte("x"), 0o600))
	next := newCache(t, config)
	eventually(t, "the dead process's file is gone", func() bool { _, err := os.Stat(dead); return err != nil })
	must.Get(living.Commit()).Close()
	if !holds(t, next, "living", []byte("x")) {
		t.Error("the living process lost its entry")
	}
}

func TestBlocksStayWithinTheLimit(t *testing.T) {
	config := Config{Dir: t.TempDir(), DiskSize: 4 * blockSize}
	r, data := newRig(t, config), randomBytes(16*blockSize)
	r.read(r.put("f", data), data, 0, len(data))
	r.cache.Close()
	if _, size := filesIn(config.Dir); size == 0 || size > config.DiskSize {
		t.Errorf("the directory holds %d bytes", size)
	}
}

func TestFullDiskGetsRoomBack(t *testing.T) {
	c := newCache(t, Config{Dir: t.TempDir()})
	for i := range 4 {
		must.Get(store(c, fmt.Sprint(i), []byte("x"))).Close()
	}
	w := must.Get(c.CreateEntry("new"))
	defer w.Abort()
	fullAbove := func(files int64) error {
		return w.disk.retryIfFull(func() error {
			if c.Stats().DiskUsed > files*minFileCost {
				return syscall.ENOSPC
			}
			return nil
		})
	}
	if err := fullAbove(2); err != nil || !holds(t, c, "3", []byte("x")) {
		t.Errorf("got %v, or too much was given back", err)
	}
	if err := fullAbove(-1); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("on a disk that stays full: got %v", err)
	}
}

func TestEntriesWithoutADirectory(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	c := newCache(t, Config{})
	entry := must.Get(store(c, "k", []byte("data")))
	defer entry.Close()
	if !holds(t, c, "k", []byte("data")) {
		t.Error("the entry was not kept")
	}
	must.Succeed(t, c.Close())
	if left := must.Get(os.ReadDir(temp)); len(left) != 0 || must.Get(entry.ReadAt(make([]byte, 4), 0)) != 4 {
		t.Errorf("Close left %v", left)
	}
}
