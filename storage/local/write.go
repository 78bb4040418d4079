package local

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/pagecache"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/storage"
)

// writer fills a hidden file beside the target, so that the target's name never
// shows half a file.
type writer struct {
	ctx      context.Context
	location string
	path     string
	temp     *os.File
	size     int64
	failure  error // the first failed write; the file is then not whole
}

func newWriter(ctx context.Context, location string) (*writer, error) {
	path, err := resolve(ctx, location)
	if err != nil {
		return nil, err
	}
	dir := filepath.Dir(path)
	if err := makeDirs(dir); err != nil {
		return nil, err
	}
	temp, err := os.OpenFile(filepath.Join(dir, "."+rand.Text()+".tmp"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	return &writer{ctx: ctx, location: location, path: path, temp: temp}, nil
}

// Create implements storage.Store.
func (*Store) Create(ctx context.Context, location string) (_ storage.Writer, err error) {
	defer annotate(&err, "write", location)
	w, err := newWriter(ctx, location)
	if err != nil {
		return nil, refuseLongName(err)
	}
	return w, nil
}

// refuseLongName says that no later attempt can succeed.
func refuseLongName(err error) error {
	if errors.Is(err, syscall.ENAMETOOLONG) {
		return &refusal.Error{Errno: syscall.ENAMETOOLONG, Cause: err}
	}
	return err
}

func (w *writer) Write(p []byte) (n int, err error) {
	defer annotate(&err, "write", w.location)
	if w.failure == nil {
		w.failure = w.ctx.Err()
	}
	if w.failure == nil {
		n, w.failure = w.temp.Write(p)
		pagecache.WriteBehind(w.temp, w.size, n)
		w.size += int64(n)
	}
	return n, w.failure
}

func (w *writer) Commit() (err error) {
	defer annotate(&err, "write", w.location)
	return refuseLongName(w.finish(os.Rename))
}

func (w *writer) finish(move func(from, to string) error) error {
	defer w.Abort()
	if err := errors.Join(w.failure, w.ctx.Err()); err != nil {
		return err
	}
	if err := errors.Join(w.temp.Sync(), w.temp.Close()); err != nil {
		return err
	}
	if err := move(w.temp.Name(), w.path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(w.path))
}

func (w *writer) Abort() {
	w.temp.Close()
	os.Remove(w.temp.Name())
}

// Publish implements storage.Store.
func (*Store) Publish(ctx context.Context, location string, data []byte) (err error) {
	defer annotate(&err, "publish", location)
	w, err := newWriter(ctx, location)
	if err != nil {
		return err
	}
	_, w.failure = w.temp.Write(data)
	return w.finish(func(from, to string) error {
		err := moveIfAbsent(from, to)
		if !errors.Is(err, fs.ErrExist) {
			return err
		}
		if info, statErr := os.Stat(to); statErr == nil && (!info.Mode().IsRegular() || info.Size() != int64(len(data))) {
			return err
		}
		found, readErr := os.ReadFile(to)
		if readErr != nil || bytes.Equal(found, data) {
			return readErr
		}
		return err
	})
}

// moveIfAbsent renames without replacing. NFS and some FUSE filesystems have no
// such rename; there a hard link or a new directory claims the name.
func moveIfAbsent(from, to string) error {
	err := renameExclusive(from, to)
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return claimAndMove(from, to)
	}
	return err
}

func claimAndMove(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		if err := os.Link(from, to); err != nil {
			return err
		}
		return os.Remove(from)
	}
	if err := os.Mkdir(to, 0o777); err != nil {
		return err
	}
	// rename(2) replaces a directory only while it is empty; os.Rename never does.
	if err := syscall.Rename(from, to); err != nil {
		os.Remove(to)
		return err
	}
	return nil
}

// makeDirs is os.MkdirAll with each new entry made durable.
func makeDirs(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		return &fs.PathError{Op: "mkdir", Path: path, Err: syscall.ENOTDIR}
	}
	parent := filepath.Dir(path)
	if !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeDirs(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(parent)
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	err = dir.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil // network filesystems sync directories on the server
	}
	return err
}
