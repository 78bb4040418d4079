// Package local is the store for bare paths and file: locations.
package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/internal/watch"
)

// Store is this machine's filesystem. It follows symbolic links, and what it
// writes is on the disk, directory entries included, when the call returns.
type Store struct{}

var _ storage.Store = (*Store)(nil)

// New returns the local store.
func New() *Store { return &Store{} }

// Open is the storage.Opener for bare paths and the scheme "file".
func Open(_ map[string]string, _, _ string) (storage.Store, error) { return New(), nil }

func resolve(ctx context.Context, location string) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	path, isLocal := storage.LocalPath(location)
	if !isLocal || path == "" {
		return "", fmt.Errorf("%w: a local location is /path, file:/path or file:///path", fs.ErrInvalid)
	}
	return path, nil
}

// annotate makes *err name the action and the location, once.
func annotate(err *error, action, location string) {
	cause := *err
	if cause == nil {
		return
	}
	var pathErr *fs.PathError
	if path, _ := storage.LocalPath(location); errors.As(cause, &pathErr) && pathErr.Path == path {
		cause = pathErr.Err
	}
	*err = &fs.PathError{Op: action, Path: location, Err: cause}
}

// absent reports a path that leads through a file as missing, like other stores.
func absent(err error) error {
	if errors.Is(err, syscall.ENOTDIR) {
		return fmt.Errorf("%w (%w)", fs.ErrNotExist, syscall.ENOTDIR)
	}
	return err
}

// List implements storage.Store.
func (*Store) List(ctx context.Context, dir string) (_ []storage.Info, err error) {
	defer annotate(&err, "list", dir)
	path, err := resolve(ctx, dir)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, absent(err)
	}
	children := make([]storage.Info, 0, len(entries))
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		watch.Progress(ctx)
		info, err := os.Stat(path + "/" + entry.Name())
		if err != nil && entry.Type() == fs.ModeSymlink {
			continue // a link that leads nowhere must not spoil its neighbours
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue // removed since the directory was read
		}
		if err != nil {
			return nil, err
		}
		children = append(children, describe(info))
	}
	return children, nil
}

// Stat implements storage.Store.
func (*Store) Stat(ctx context.Context, location string) (_ storage.Info, err error) {
	defer annotate(&err, "stat", location)
	path, err := resolve(ctx, location)
	if err != nil {
		return storage.Info{}, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return storage.Info{}, absent(err)
	}
	return describe(info), nil
}

func describe(info fs.FileInfo) storage.Info {
	described := storage.Info{Name: info.Name(), ModTime: info.ModTime(), IsDir: info.IsDir()}
	if !info.IsDir() {
		described.Size = info.Size()
		described.Version = fmt.Sprintf("%x-%x-%x", info.Size(), info.ModTime().UnixNano(), info.Sys().(*syscall.Stat_t).Ino)
	}
	return described
}

// Open implements storage.Store.
func (*Store) Open(ctx context.Context, location string, offset, length int64) (_ io.ReadCloser, err error) {
	defer annotate(&err, "read", location)
	path, err := resolve(ctx, location)
	if err != nil {
		return nil, err
	}
	if offset < 0 {
		return nil, fmt.Errorf("%w: offset %d", fs.ErrInvalid, offset)
	}
	// Without O_NONBLOCK, opening a named pipe waits for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, absent(err)
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New("not a regular file")
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	if rest := max(info.Size()-offset, 0); length < 0 || length > rest {
		length = rest
	}
	return &reader{ctx: ctx, file: file, section: io.NewSectionReader(file, offset, length), info: info}, nil
}

type reader struct {
	ctx     context.Context
	file    *os.File
	section *io.SectionReader
	info    fs.FileInfo
}

func (r *reader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.section.Read(p)
	// A file can be overwritten in place, and its time moves before its bytes do.
	if now, statErr := r.file.Stat(); statErr == nil && (now.Size() != r.info.Size() || !now.ModTime().Equal(r.info.ModTime())) {
		return 0, fmt.Errorf("read %s: %w", r.file.Name(), storage.ErrChanged)
	}
	return n, err
}

func (r *reader) Version() string { return describe(r.info).Version }

func (r *reader) Close() error { return r.file.Close() }

// Mkdir implements storage.Store.
func (*Store) Mkdir(ctx context.Context, dir string) (err error) {
	defer annotate(&err, "make directory", dir)
	path, err := resolve(ctx, dir)
	if err != nil {
		return err
	}
	return makeDirs(filepath.Clean(path))
}

// Remove implements storage.Store.
func (*Store) Remove(ctx context.Context, location string) (err error) {
	defer annotate(&err, "remove", location)
	path, err := resolve(ctx, location)
	if err != nil {
		return err
	}
	if path = filepath.Clean(path); strings.Trim(path, "/.") == "" {
		return fmt.Errorf("%w: refusing to remove a root", fs.ErrInvalid)
	}
	if err = os.RemoveAll(path); err == nil {
		err = syncDir(filepath.Dir(path))
	}
	if errors.Is(absent(err), fs.ErrNotExist) {
		return nil
	}
	return err
}

// Rename implements storage.Store.
func (*Store) Rename(ctx context.Context, from, to string) (err error) {
	defer annotate(&err, "rename "+from+" to", to)
	source, err := resolve(ctx, from)
	if err != nil {
		return err
	}
	target, err := resolve(ctx, to)
	if err != nil {
		return err
	}
	source, target = filepath.Clean(source), filepath.Clean(target)
	if _, err := os.Lstat(source); err != nil {
		return absent(err)
	}
	if err := makeDirs(filepath.Dir(target)); err != nil {
		return err
	}
	if err := moveIfAbsent(source, target); err != nil {
		return err
	}
	return errors.Join(syncDir(filepath.Dir(target)), syncDir(filepath.Dir(source)))
}
