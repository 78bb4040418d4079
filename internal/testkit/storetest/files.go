package storetest

import (
	"context"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/storage"
)

// Bytes returns n random bytes, the same for the same n.
func Bytes(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8), byte(n >> 16)}).Read(data)
	return data
}

// WriteFile creates a file and commits it.
func WriteFile(ctx context.Context, store storage.Store, location string, data []byte) error {
	w, err := store.Create(ctx, location)
	if err != nil {
		return err
	}
	defer w.Abort()
	if _, err := w.Write(data); err != nil {
		return err
	}
	return w.Commit()
}

// ReadRange reads all that Open gives.
func ReadRange(ctx context.Context, store storage.Store, location string, offset, length int64) ([]byte, error) {
	stream, err := store.Open(ctx, location, offset, length)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	return io.ReadAll(stream)
}

// Put is WriteFile that fails the test.
func Put(t testing.TB, store storage.Store, location string, data []byte) {
	t.Helper()
	must.Succeed(t, WriteFile(t.Context(), store, location, data))
}

// Get returns a whole file, or fails the test.
func Get(t testing.TB, store storage.Store, location string) []byte {
	t.Helper()
	data, err := ReadRange(t.Context(), store, location, 0, -1)
	must.Succeed(t, err)
	return data
}

// Names returns the names in a directory, those of directories with a slash.
func Names(t testing.TB, store storage.Store, dir string) []string {
	t.Helper()
	children, err := store.List(t.Context(), dir)
	must.Succeed(t, err)
	names := []string{}
	for _, child := range children {
		if child.IsDir {
			child.Name += "/"
		}
		names = append(names, child.Name)
	}
	return names
}

// Upload copies the files below a local directory to a location.
func Upload(t testing.TB, store storage.Store, dir, location string) {
	t.Helper()
	files := os.DirFS(dir)
	group, ctx := errgroup.WithContext(t.Context())
	group.SetLimit(8)
	walkErr := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			group.Go(func() error {
				data, err := fs.ReadFile(files, name)
				if err != nil {
					return err
				}
				return WriteFile(ctx, store, storage.Join(location, name), data)
			})
		}
		return err
	})
	must.Succeed(t, group.Wait())
	must.Succeed(t, walkErr)
}
