package integration

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/tree/status"
)

var modelSeeds = flag.Int("model-seeds", 2, "how many seeds the model test runs")

// An operation is applied to the mount and to a plain directory alike.
type operation struct {
	name  string
	apply func(root string) error
}

func randomOperation(r *rand.Rand, files []string) operation {
	pick := func(names ...string) string { return names[r.IntN(len(names))] }
	dir := func() string { return pick("d1", "d2", "d1/sub", "d2/sub", "d3") }
	anyName := func() string { return filepath.Join(pick("", dir(), dir()), pick("a", "b", "c.txt", ".d", "e f")) }
	name := anyName()
	if len(files) > 0 && r.IntN(3) > 0 {
		name = pick(files...)
	}
	data := []byte(strings.Repeat(fmt.Sprint(r.Int()), r.IntN(1+r.IntN(10_000))))
	offset := r.Int64N(200_000)
	// A table has no empty directories to keep across mounts, so each operation makes those that it needs.
	withParent := func(root, name string) string {
		_ = os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755)
		return filepath.Join(root, name)
	}
	write := func(flags int, write func(*os.File) (int, error)) func(string) error {
		return func(root string) error {
			file, err := os.OpenFile(withParent(root, name), os.O_WRONLY|os.O_CREATE|flags, 0o644)
			if err != nil {
				return err
			}
			_, err = write(file)
			return errors.Join(err, file.Close())
		}
	}
	stream := func(f *os.File) (int, error) { return f.Write(data) }
	switch r.IntN(10) {
	case 0, 1:
		return operation{"write " + name, write(os.O_TRUNC, stream)}
	case 2:
		return operation{"append " + name, write(os.O_APPEND, stream)}
	case 3:
		return operation{"create " + name, write(os.O_EXCL, stream)}
	case 4:
		return operation{fmt.Sprint("pwrite ", name, " at ", offset), write(0, func(f *os.File) (int, error) { return f.WriteAt(data, offset) })}
	case 5:
		return operation{fmt.Sprint("truncate ", name, " to ", offset), func(root string) error { return os.Truncate(filepath.Join(root, name), offset) }}
	case 6:
		return operation{"remove " + name, func(root string) error { return syscall.Unlink(filepath.Join(root, name)) }}
	case 7, 8:
		target := anyName()
		return operation{"rename " + name + " to " + target, func(root string) error {
			return syscall.Rename(filepath.Join(root, name), withParent(root, target))
		}}
	}
	from, to := dir(), dir()
	if r.IntN(4) == 0 {
		return operation{"remove all of " + from, func(root string) error { return os.RemoveAll(filepath.Join(root, from)) }}
	}
	occupied := slices.ContainsFunc(files, func(name string) bool { return strings.HasPrefix(name, to+"/") })
	return operation{"rename " + from + " to " + to, func(root string) error {
		if !occupied {
			_ = os.RemoveAll(filepath.Join(root, to))
		}
		withParent(root, from+"/x")
		return syscall.Rename(filepath.Join(root, from), withParent(root, to))
	}}
}

func errnoOf(err error) syscall.Errno {
	errno, _ := errors.AsType[syscall.Errno](err)
	return errno
}

func TestRandomOperationsAgreeWithAPlainDirectory(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*modelSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { runModel(t, rand.New(rand.NewPCG(seed, 1))) })
	}
}

// awaitReleases returns once the kernel has told the mount of every closed file.
func awaitReleases(t *testing.T, m *mounttest.Mount) {
	t.Helper()
	mounttest.Eventually(t, func() error {
		s, err := status.Parse([]byte(m.Read("sys/status.json")))
		for _, column := range s.Writes.Pending {
			if column.Open > 0 {
				return fmt.Errorf("%d files are open", column.Open)
			}
		}
		return err
	})
}

func runModel(t *testing.T, r *rand.Rand) {
	m, warehouse := fileTable(t, "--allow-delete", "--ttl", "100ms")
	outsider := mounttest.Start(t, "--writable", "--allow-delete", "--ttl", "0", warehouse)
	model := t.TempDir()
	step := func(on *mounttest.Mount) {
		op := randomOperation(r, slices.Sorted(maps.Keys(readTree(t, model))))
		t.Log(op.name)
		if got, want := op.apply(on.Path(blobs)), op.apply(model); errnoOf(got) != errnoOf(want) {
			t.Fatalf("%s: got %v, want %v", op.name, got, want)
		}
	}
	for range 250 {
		switch r.IntN(40) {
		case 0, 1, 2, 3:
			t.Log("sync")
			m.Sync()
		case 4:
			t.Log("remount")
			m.Unmount()
			m.Restart()
		case 5:
			t.Log("kill")
			awaitReleases(t, m) // a file that was emptied counts as closed only then
			m.Signal(syscall.SIGKILL)
			m.Restart()
		case 6, 7:
			t.Log("sync; then the outside writer:")
			m.Sync()
			step(outsider)
			outsider.Sync()
			time.Sleep(130 * time.Millisecond) // others' commits must show within the TTL
		default:
			step(m)
		}
		if r.IntN(5) == 0 {
			sameFiles(t, "the mount", readTree(t, m.Path(blobs)), readTree(t, model))
		}
	}
	m.Unmount()
	want := readTree(t, model)
	sameFiles(t, "the table", readTree(t, outsider.Path(blobs)), want)
	equal(t, "rows", strings.Count(outsider.Read("media/files/at/latest/data.jsonl"), "\n"), len(want))
}
