package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/storekind"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/storage"
)

// Run checks the contract of storage.Store, with files below base.
func Run(t *testing.T, store storage.Store, base string) {
	for _, check := range []struct {
		name string
		run  func(*testing.T, storage.Store, string)
	}{
		{"list and stat", checkListAndStat},
		{"missing", checkMissing},
		{"odd names", checkOddNames},
		{"long name", checkLongName},
		{"ranges", checkRanges},
		{"large file", checkLargeFile},
		{"replace", checkReplace},
		{"abort", checkAbort},
		{"publish", checkPublish},
		{"publish race", checkPublishRace},
		{"remove", checkRemove},
		{"rename", checkRename},
		{"cancel", checkCancel},
	} {
		t.Run(check.name, func(t *testing.T) {
			check.run(t, store, storage.Join(base, strings.ReplaceAll(check.name, " ", "-")))
		})
	}
}

// WantError fails the test unless err is of that kind and of no other, and its
// text has each of the fragments. A nil kind means none of the kinds.
func WantError(t testing.TB, err, kind error, fragments ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got the error %v, want one that is %v", err, kind)
	}
	for _, other := range []error{fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, storage.ErrUnavailable, io.EOF, io.ErrUnexpectedEOF} {
		if !errors.Is(other, kind) && !errors.Is(kind, other) && errors.Is(err, other) {
			t.Errorf("the error %q is also %v", err, other)
		}
	}
	for _, fragment := range fragments {
		if !strings.Contains(err.Error(), fragment) {
			t.Errorf("the error %q does not say %q", err, fragment)
		}
	}
}

// WantNames fails the test unless Names gives exactly these.
func WantNames(t testing.TB, store storage.Store, dir string, want ...string) {
	t.Helper()
	if got := Names(t, store, dir); !slices.Equal(got, want) {
		t.Errorf("%s holds %q, want %q", dir, got, want)
	}
}

// WantContent fails the test unless the file has exactly these bytes.
func WantContent(t testing.TB, store storage.Store, location string, want []byte) {
	t.Helper()
	if got := Get(t, store, location); !bytes.Equal(got, want) {
		t.Errorf("%s has %d bytes %.20q, want %d bytes %.20q", location, len(got), got, len(want), want)
	}
}

func checkListAndStat(t *testing.T, store storage.Store, dir string) {
	ctx := t.Context()
	for _, name := range []string{"snapshot-2", "snapshot-10", "a/deep/file", "a-b", "a.b"} {
		Put(t, store, storage.Join(dir, name), []byte(name))
	}
	Put(t, store, dir+"-sibling", nil)
	for range 2 {
		must.Succeed(t, store.Mkdir(ctx, dir+"/empty/inner"))
	}
	for _, spelling := range []string{dir, dir + "/"} {
		WantNames(t, store, spelling, "a/", "a-b", "a.b", "empty/", "snapshot-10", "snapshot-2")
	}
	WantNames(t, store, dir+"/empty/inner")

	children, err := store.List(ctx, dir)
	must.Succeed(t, err)
	for _, listed := range children {
		info, err := store.Stat(ctx, storage.Join(dir, listed.Name))
		must.Succeed(t, err)
		if info.Name != listed.Name || info.IsDir != listed.IsDir || info.Size != listed.Size || info.Version != listed.Version {
			t.Errorf("Stat gives %+v and List %+v", info, listed)
		}
		if info.IsDir != (info.Version == "") {
			t.Errorf("%+v: files, and only files, have a version", info)
		}
		if !info.IsDir && (info.Size != int64(len(info.Name)) || time.Since(info.ModTime).Abs() > time.Hour || !info.ModTime.Equal(listed.ModTime)) {
			t.Errorf("wrong size or time: Stat gives %+v and List %+v", info, listed)
		}
	}
	if info, err := store.Stat(ctx, dir+"/empty/inner"); err != nil || !info.IsDir {
		t.Errorf("an empty directory is %+v, %v", info, err)
	}
	if data, err := ReadRange(ctx, store, dir+"/a", 0, -1); err == nil {
		t.Errorf("a directory was read as %q", data)
	}
}

func checkMissing(t *testing.T, store storage.Store, dir string) {
	ctx := t.Context()
	Put(t, store, dir+"/file", []byte("x"))
	for _, name := range []string{"nothing", "fil", "no/parent", "file/below"} {
		location := storage.Join(dir, name)
		_, err := store.Stat(ctx, location)
		WantError(t, err, fs.ErrNotExist, location)
		_, err = store.List(ctx, location)
		WantError(t, err, fs.ErrNotExist, location)
		for _, length := range []int64{-1, 0, 1} {
			_, err = store.Open(ctx, location, 0, length)
			WantError(t, err, fs.ErrNotExist, location)
		}
		must.Succeed(t, store.Remove(ctx, location))
	}
	_, err := store.List(ctx, dir+"/file")
	WantError(t, err, fs.ErrNotExist)
}

func checkOddNames(t *testing.T, store storage.Store, dir string) {
	for i, name := range []string{"dt=2026-01-31 09%3A00", "a+b", "a%20b", "100%", "q?x=1&y#z", "é日本😀", "semi;colon,", "[{*}]~$'\"<>", " edge "} {
		parent := storage.Join(dir, fmt.Sprint(i))
		Put(t, store, storage.Join(parent, name, name), []byte(name))
		must.Succeed(t, store.Publish(t.Context(), storage.Join(parent, name, name+"2"), []byte(name)))
		WantNames(t, store, parent, name+"/")
		WantNames(t, store, storage.Join(parent, name), name, name+"2")
		WantContent(t, store, storage.Join(parent, name, name), []byte(name))
		must.Succeed(t, store.Remove(t.Context(), storage.Join(parent, name)))
		_, err := store.Stat(t.Context(), storage.Join(parent, name, name))
		WantError(t, err, fs.ErrNotExist)
	}
}

// checkLongName wants a refusal, since a commit is tried again after any other error.
func checkLongName(t *testing.T, store storage.Store, dir string) {
	err := WriteFile(t.Context(), store, storage.Join(dir, "p="+strings.Repeat("x", 1100), "file"), nil)
	if refused, ok := errors.AsType[*refusal.Error](err); !ok || refused.Errno != syscall.ENAMETOOLONG {
		t.Errorf("got %.200v, want a refusal with ENAMETOOLONG", err)
	}
}

func checkRanges(t *testing.T, store storage.Store, dir string) {
	for _, size := range []int64{0, 1, 1000} {
		data, location := Bytes(int(size)), storage.Join(dir, fmt.Sprint(size))
		Put(t, store, location, data)
		for _, offset := range []int64{0, size / 2, max(size-1, 0), size, size + 7} {
			for _, length := range []int64{-1, 0, 1, size, size + 1, math.MaxInt64} {
				want := data[min(offset, size):]
				if length >= 0 {
					want = want[:min(length, int64(len(want)))]
				}
				if got, err := ReadRange(t.Context(), store, location, offset, length); err != nil || !bytes.Equal(got, want) {
					t.Errorf("%d bytes at %d of %d: got %d bytes and %v, want %d", length, offset, size, len(got), err, len(want))
				}
			}
		}
		_, err := store.Open(t.Context(), location, -1, 1)
		WantError(t, err, fs.ErrInvalid)
	}
}

// checkLargeFile spans several parts on S3, and reads with 64 streams at once.
func checkLargeFile(t *testing.T, store storage.Store, dir string) {
	data, location := Bytes(17<<20+123), dir+"/large"
	w, err := store.Create(t.Context(), location)
	must.Succeed(t, err)
	defer w.Abort()
	for piece := range slices.Chunk(data, 3<<20+1) {
		scratch := slices.Clone(piece)
		_, err := w.Write(scratch)
		must.Succeed(t, err)
		clear(scratch) // a writer may not keep its argument
	}
	must.Succeed(t, w.Commit())
	WantContent(t, store, location, data)

	var group errgroup.Group
	for i := range 64 {
		group.Go(func() error {
			offset := i * (len(data) / 64)
			got, err := ReadRange(t.Context(), store, location, int64(offset), 100_000)
			if err == nil && !bytes.Equal(got, data[offset:offset+100_000]) {
				return fmt.Errorf("wrong bytes at %d", offset)
			}
			return err
		})
	}
	must.Succeed(t, group.Wait())
}

func checkReplace(t *testing.T, store storage.Store, dir string) {
	previous := ""
	for _, content := range []string{"8", "9", "10", ""} {
		Put(t, store, dir+"/LATEST", []byte(content))
		WantContent(t, store, dir+"/LATEST", []byte(content))
		info, err := store.Stat(t.Context(), dir+"/LATEST")
		must.Succeed(t, err)
		if info.Version == previous {
			t.Errorf("%q kept the version of the content before it", content)
		}
		previous = info.Version

		stream, err := store.Open(t.Context(), dir+"/LATEST", 0, -1)
		must.Succeed(t, err)
		if got := stream.(storage.Versioned).Version(); got != info.Version {
			t.Errorf("the stream has the version %q and the file %q", got, info.Version)
		}
		must.Succeed(t, stream.Close())
	}
	WantNames(t, store, dir, "LATEST")
}

func checkAbort(t *testing.T, store storage.Store, dir string) {
	Put(t, store, dir+"/old", []byte("kept"))
	for name, size := range map[string]int{"old": 10, "new": 9 << 20} {
		w, err := store.Create(t.Context(), storage.Join(dir, name))
		must.Succeed(t, err)
		_, err = w.Write(make([]byte, size))
		must.Succeed(t, err)
		_, err = store.Stat(t.Context(), dir+"/new")
		WantError(t, err, fs.ErrNotExist)
		w.Abort()
		w.Abort()
		if w.Commit() == nil {
			t.Error("Commit succeeded after Abort")
		}
	}
	WantContent(t, store, dir+"/old", []byte("kept"))
	WantNames(t, store, dir, "old")
}

func checkPublish(t *testing.T, store storage.Store, dir string) {
	ctx, location := t.Context(), dir+"/snapshot/snapshot-1"
	must.Succeed(t, storage.CheckPublish(ctx, store, dir))
	for range 2 {
		must.Succeed(t, store.Publish(ctx, location, []byte("ours")))
	}
	for _, other := range []string{"them", "our", "ours and more", ""} {
		WantError(t, store.Publish(ctx, location, []byte(other)), fs.ErrExist, location)
	}
	WantContent(t, store, location, []byte("ours"))
	WantNames(t, store, dir, "snapshot/")
	WantNames(t, store, dir+"/snapshot", "snapshot-1")
}

// checkPublishRace wants one winner, and a watcher that sees its bytes or nothing.
func checkPublishRace(t *testing.T, store storage.Store, dir string) {
	const writers, size = 8, 64 << 10
	ctx := t.Context()
	for round := range 5 {
		location := storage.Join(dir, fmt.Sprint("snapshot-", round))
		results := make([]error, writers)
		var racing sync.WaitGroup
		for i := range writers {
			racing.Go(func() { results[i] = store.Publish(ctx, location, Bytes(size+i)) })
		}
		over := make(chan struct{})
		go func() { racing.Wait(); close(over) }()
		var seen []byte
		err := fs.ErrNotExist
		for last := false; !last && errors.Is(err, fs.ErrNotExist); {
			select {
			case <-over:
				last = true
			case <-time.After(time.Millisecond):
			}
			seen, err = ReadRange(ctx, store, location, 0, -1)
		}
		<-over
		winner := slices.Index(results, nil)
		if err != nil || winner < 0 || !bytes.Equal(seen, Bytes(size+winner)) {
			t.Fatalf("a reader saw %d bytes and %v; the writers got %v", len(seen), err, results)
		}
		for i, result := range results {
			if i != winner {
				WantError(t, result, fs.ErrExist)
			}
		}
		WantContent(t, store, location, seen)
	}
	WantNames(t, store, dir, "snapshot-0", "snapshot-1", "snapshot-2", "snapshot-3", "snapshot-4")
}

func checkRemove(t *testing.T, store storage.Store, dir string) {
	ctx := t.Context()
	for _, name := range []string{"t/a/b", "t/c", "t2/d", "t.txt", "file"} {
		Put(t, store, storage.Join(dir, "db", name), []byte(name))
	}
	must.Succeed(t, store.Mkdir(ctx, dir+"/db/t/empty"))
	for range 2 {
		must.Succeed(t, store.Remove(ctx, dir+"/db/t"))
		must.Succeed(t, store.Remove(ctx, dir+"/db/file"))
	}
	WantNames(t, store, dir+"/db", "t.txt", "t2/")
	must.Succeed(t, store.Remove(ctx, dir+"/db/t.txt"))
	must.Succeed(t, store.Remove(ctx, dir+"/db/t2"))
	WantNames(t, store, dir+"/db") // a database outlives its last table
}

func checkRename(t *testing.T, store storage.Store, dir string) {
	ctx := t.Context()
	for _, name := range []string{"t/schema/schema-0", "full/x", "file", "other"} {
		Put(t, store, storage.Join(dir, name), []byte(name))
	}
	must.Succeed(t, store.Mkdir(ctx, dir+"/empty"))
	err := store.Rename(ctx, dir+"/t", dir+"/db/u")
	if scheme, _, _ := storage.Split(dir); !storekind.Of(scheme).AtomicRename {
		WantError(t, err, errors.ErrUnsupported)
		WantNames(t, store, dir, "empty/", "file", "full/", "other", "t/")
		return
	}
	must.Succeed(t, err)
	for _, from := range []string{"db/u", "file"} {
		for _, to := range []string{"empty", "full", "other"} {
			WantError(t, store.Rename(ctx, storage.Join(dir, from), storage.Join(dir, to)), fs.ErrExist)
		}
	}
	WantError(t, store.Rename(ctx, dir+"/t", dir+"/new/v"), fs.ErrNotExist)
	WantNames(t, store, dir, "db/", "empty/", "file", "full/", "other")
	WantContent(t, store, dir+"/db/u/schema/schema-0", []byte("t/schema/schema-0"))
	WantContent(t, store, dir+"/other", []byte("other"))
}

func checkCancel(t *testing.T, store storage.Store, dir string) {
	Put(t, store, dir+"/file", make([]byte, 1<<20))
	ctx, cancel := context.WithCancel(t.Context())
	stream, err := store.Open(ctx, dir+"/file", 0, -1)
	must.Succeed(t, err)
	defer stream.Close()
	w, err := store.Create(ctx, dir+"/unfinished")
	must.Succeed(t, err)
	_, err = w.Write([]byte("half"))
	must.Succeed(t, err)
	cancel()

	_, readErr := io.ReadAll(stream)
	_, statErr := store.Stat(ctx, dir+"/file")
	_, listErr := store.List(ctx, dir)
	for _, err := range []error{readErr, statErr, listErr, w.Commit(), store.Publish(ctx, dir+"/late", nil), store.Remove(ctx, dir)} {
		WantError(t, err, context.Canceled)
	}
	w.Abort()
	// A DataNode may still make the hidden file of an upload that was cut off.
	shown := slices.DeleteFunc(Names(t, store, dir), func(name string) bool { return strings.HasPrefix(name, ".") })
	if !slices.Equal(shown, []string{"file"}) {
		t.Errorf("after a cancel the directory holds %q", shown)
	}
}
