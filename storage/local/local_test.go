package local_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/local"
)

func TestSuite(t *testing.T) { storetest.Run(t, local.New(), t.TempDir()) }

func TestSpellings(t *testing.T) {
	store, dir := local.New(), t.TempDir()
	storetest.Put(t, store, dir+"/a%20b", []byte("x"))
	for _, prefix := range []string{"", "file:", "file://", "FILE:"} {
		storetest.WantContent(t, store, prefix+dir+"/a%20b", []byte("x"))
	}
	for _, location := range []string{"file:/" + dir, "s3://bucket" + dir, ""} {
		_, err := store.Stat(t.Context(), location)
		storetest.WantError(t, err, fs.ErrInvalid, "file:///path")
	}
}

func TestLinksAndPipes(t *testing.T) {
	store, dir := local.New(), t.TempDir()
	must.Succeed(t, os.Symlink(t.TempDir(), dir+"/linked.db"))
	must.Succeed(t, os.Symlink("nowhere", dir+"/dangling"))
	must.Succeed(t, os.Symlink("loop", dir+"/loop"))
	must.Succeed(t, syscall.Mkfifo(dir+"/pipe", 0o600))
	storetest.WantNames(t, store, dir, "linked.db/", "pipe")
	_, err := store.Open(t.Context(), dir+"/pipe", 0, -1)
	storetest.WantError(t, err, nil, "not a regular file")
}

func TestRemoveRefusesTheWorkingDirectory(t *testing.T) {
	store, dir := local.New(), t.TempDir()
	t.Chdir(dir)
	storetest.Put(t, store, "kept", nil)
	storetest.WantError(t, store.Remove(t.Context(), "sub/.."), fs.ErrInvalid)
	storetest.WantNames(t, store, dir, "kept")
}

func TestAFileThatIsOverwrittenInPlaceFailsItsReader(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	must.Succeed(t, os.WriteFile(path, []byte("old"), 0o600))
	must.Succeed(t, os.Chtimes(path, time.Time{}, time.Unix(1, 0)))
	stream := must.Get(local.New().Open(t.Context(), path, 0, -1))
	defer stream.Close()
	must.Succeed(t, os.WriteFile(path, []byte("new"), 0o600))
	if data, err := io.ReadAll(stream); len(data) > 0 || !errors.Is(err, storage.ErrChanged) {
		t.Errorf("got %q, %v", data, err)
	}
}
