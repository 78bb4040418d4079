// Package hadoop holds what HDFS's own protocol and WebHDFS share: the
// configuration files, Kerberos, and a store built on a cluster's operations.
package hadoop

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/internal/remote"
)

// Cluster is one protocol's way to HDFS. Paths are absolute and clean.
type Cluster interface {
	Stat(ctx context.Context, path string) (storage.Info, error)

	// List fails with fs.ErrNotExist for a file. The order is free.
	List(ctx context.Context, path string) ([]storage.Info, error)

	// Open follows storage.Store. location is for the stream's errors.
	Open(ctx context.Context, location, path string, offset, length int64) (io.ReadCloser, error)

	// Create starts a new file and its parents. The file shows while it is
	// written, and Abort leaves it there.
	Create(ctx context.Context, path string) (storage.Writer, error)

	Mkdir(ctx context.Context, path string) error

	// Delete is recursive.
	Delete(ctx context.Context, path string) error

	// Rename is atomic. Its error need not say why it failed.
	Rename(ctx context.Context, from, to string, replace bool) error

	Close() error
}

// Describe makes an Info. The file id tells apart two files of one size that
// were written in the same millisecond.
func Describe(name string, isDir bool, size, modifiedMillis int64, fileID uint64) storage.Info {
	info := storage.Info{Name: name, IsDir: isDir, ModTime: time.UnixMilli(modifiedMillis)}
	if !isDir {
		info.Size, info.Version = size, fmt.Sprintf("%x-%x-%x", size, modifiedMillis, fileID)
	}
	return info
}

// Store is a storage.Store on a Cluster. Every file is written under a hidden
// name and then renamed.
type Store struct{ cluster Cluster }

var _ storage.Store = (*Store)(nil)

// NewStore returns the store of a cluster.
func NewStore(cluster Cluster) *Store { return &Store{cluster} }

// Close closes the cluster's idle connections.
func (s *Store) Close() error { return s.cluster.Close() }

func pathOf(location string) string {
	_, _, p := storage.Split(location)
	return path.Clean("/" + p)
}

// absent corrects the NameNode, which calls a path through a file a denied access.
func absent(err error) error {
	if errors.Is(err, fs.ErrPermission) && strings.Contains(err.Error(), "is not a directory") {
		return fs.ErrNotExist
	}
	return err
}

// List implements storage.Store.
func (s *Store) List(ctx context.Context, dir string) (_ []storage.Info, err error) {
	defer remote.Annotate(&err, "list", dir)
	children, err := s.cluster.List(ctx, pathOf(dir))
	if err != nil {
		return nil, absent(err)
	}
	slices.SortFunc(children, func(a, b storage.Info) int { return strings.Compare(a.Name, b.Name) })
	return children, nil
}

// Stat implements storage.Store.
func (s *Store) Stat(ctx context.Context, location string) (_ storage.Info, err error) {
	defer remote.Annotate(&err, "stat", location)
	info, err := s.cluster.Stat(ctx, pathOf(location))
	return info, absent(err)
}

// Open implements storage.Store.
func (s *Store) Open(ctx context.Context, location string, offset, length int64) (_ io.ReadCloser, err error) {
	defer remote.Annotate(&err, "read", location)
	if err := remote.CheckOffset(offset); err != nil {
		return nil, err
	}
	stream, err := s.cluster.Open(ctx, location, pathOf(location), offset, length)
	return stream, absent(err)
}

// Mkdir implements storage.Store.
func (s *Store) Mkdir(ctx context.Context, dir string) (err error) {
	defer remote.Annotate(&err, "make directory", dir)
	return s.cluster.Mkdir(ctx, pathOf(dir))
}

// Remove implements storage.Store.
func (s *Store) Remove(ctx context.Context, location string) (err error) {
	defer remote.Annotate(&err, "remove", location)
	target := pathOf(location)
	if target == "/" {
		return remote.ErrRoot
	}
	if err := absent(s.cluster.Delete(ctx, target)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Rename implements storage.Store.
func (s *Store) Rename(ctx context.Context, from, to string) (err error) {
	defer remote.Annotate(&err, "rename "+from+" to", to)
	source, target := pathOf(from), pathOf(to)
	if _, err := s.cluster.Stat(ctx, source); err != nil {
		return absent(err)
	}
	// An HttpFS gateway would move the source into a directory of that name.
	if _, err := s.cluster.Stat(ctx, target); err == nil {
		return fs.ErrExist
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := s.cluster.Mkdir(ctx, path.Dir(target)); err != nil {
		return err
	}
	return s.moveIfAbsent(ctx, source, target)
}

// moveIfAbsent finds out whether a refused rename was refused for a taken name.
func (s *Store) moveIfAbsent(ctx context.Context, from, to string) error {
	err := s.cluster.Rename(ctx, from, to, false)
	if err == nil || errors.Is(err, fs.ErrExist) || errors.Is(err, storage.ErrUnavailable) || errors.Is(err, fs.ErrPermission) {
		return err
	}
	if _, statErr := s.cluster.Stat(ctx, to); statErr == nil {
		return fs.ErrExist
	} else if errors.Is(statErr, storage.ErrUnavailable) {
		return statErr
	}
	return err
}

// Create implements storage.Store.
func (s *Store) Create(ctx context.Context, location string) (_ storage.Writer, err error) {
	defer remote.Annotate(&err, "write", location)
	w, err := s.newWriter(ctx, location)
	if err != nil {
		return nil, err
	}
	return w, nil
}

// Publish implements storage.Store.
func (s *Store) Publish(ctx context.Context, location string, data []byte) (err error) {
	defer remote.Annotate(&err, "publish", location)
	w, err := s.newWriter(ctx, location)
	if err != nil {
		return err
	}
	defer w.Abort()
	if _, err := w.file.Write(data); err != nil {
		return err
	}
	if err := w.file.Commit(); err != nil {
		return err
	}
	err = s.moveIfAbsent(ctx, w.temp, w.target)
	if errors.Is(err, fs.ErrExist) {
		return remote.Settle(ctx, s, location, data)
	}
	w.finished = err == nil
	return err
}

type writer struct {
	ctx                    context.Context
	cluster                Cluster
	location, temp, target string
	file                   storage.Writer
	failure                error
	finished               bool // temp is gone
}

func (s *Store) newWriter(ctx context.Context, location string) (*writer, error) {
	w := &writer{ctx: ctx, cluster: s.cluster, location: location, target: pathOf(location)}
	if w.target == "/" {
		return nil, remote.ErrRoot
	}
	w.temp = remote.TempPath(w.target)
	var err error
	if w.file, err = s.cluster.Create(ctx, w.temp); errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("a file is in the way of its directory: %s", err.Error()) // not a taken name
	}
	return w, err
}

func (w *writer) Write(p []byte) (n int, err error) {
	defer remote.Annotate(&err, "write", w.location)
	if w.failure == nil {
		w.failure = w.ctx.Err()
	}
	if w.failure == nil {
		n, w.failure = w.file.Write(p)
	}
	return n, w.failure
}

func (w *writer) Commit() (err error) {
	defer remote.Annotate(&err, "write", w.location)
	defer w.Abort()
	if w.failure != nil {
		return w.failure
	}
	if err := w.file.Commit(); err != nil {
		return err
	}
	err = w.cluster.Rename(w.ctx, w.temp, w.target, true)
	w.finished = err == nil
	return err
}

func (w *writer) Abort() {
	w.file.Abort()
	if w.failure == nil {
		w.failure = fs.ErrClosed
	}
	if w.finished {
		return
	}
	w.finished = true
	ctx, cancel := remote.Cleanup(w.ctx)
	defer cancel()
	// Where we may not delete, we could not create either.
	if err := w.cluster.Delete(ctx, w.temp); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		slog.Warn("a temporary file was left behind", "path", w.temp, "error", err)
	}
}
