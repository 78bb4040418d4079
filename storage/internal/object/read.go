package object

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/internal/remote"
)

const pageSize = 1000

// walk lists page after page, until visit returns false.
func (s *Store) walk(ctx context.Context, query Query, visit func([]Entry) (more bool, err error)) error {
	page, err := s.client.List(ctx, query)
	for err == nil {
		if more, err := visit(page.Entries); err != nil || !more || page.Next == "" {
			return err
		}
		if page.Next == query.Token {
			return fmt.Errorf("%s gave the same page of a listing twice", s.config.Server)
		}
		query.Token = page.Next
		err = Repeat(ctx, func() (err error) {
			page, err = s.client.List(ctx, query)
			return err
		})
	}
	return err
}

func (e Entry) info(name string) storage.Info {
	if e.IsDir {
		return storage.Info{Name: name, IsDir: true}
	}
	return storage.Info{Name: name, Size: e.Size, ModTime: e.ModTime, Version: e.Version}
}

// List implements storage.Store.
func (s *Store) List(ctx context.Context, dir string) (_ []storage.Info, err error) {
	defer remote.Annotate(&err, "list", dir)
	key, err := s.key(dir)
	if err != nil {
		return nil, err
	}
	prefix := dirPrefix(key)
	var files, dirs []storage.Info
	err = s.walk(ctx, Query{Prefix: prefix, Shallow: true, Limit: pageSize}, func(entries []Entry) (bool, error) {
		for _, entry := range entries {
			child := entry.info(strings.TrimSuffix(strings.TrimPrefix(entry.Key, prefix), "/"))
			if child.IsDir {
				dirs = append(dirs, child)
			} else {
				files = append(files, child)
			}
		}
		return true, nil
	})
	if err != nil {
		return nil, err
	}
	if len(files)+len(dirs) == 0 && key != "" {
		if marked, err := s.hasNamedMarker(ctx, key); err != nil {
			return nil, err
		} else if !marked {
			return nil, fs.ErrNotExist
		}
	}
	// The directory's own marker has the empty name. Where a key and a prefix
	// share a name, the file wins, as it does in Stat.
	children := slices.DeleteFunc(append(files, dirs...), func(child storage.Info) bool {
		return child.Name == "" || child.Name == "." || child.Name == ".."
	})
	slices.SortStableFunc(children, func(a, b storage.Info) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(children, func(a, b storage.Info) bool { return a.Name == b.Name }), nil
}

func (s *Store) hasNamedMarker(ctx context.Context, key string) (bool, error) {
	if !s.config.NamedMarkers {
		return false, nil
	}
	entry, err := s.client.Head(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return entry.IsDir, err
}

func (s *Store) hasKeys(ctx context.Context, dir string) (found bool, err error) {
	err = s.walk(ctx, Query{Prefix: dirPrefix(dir), Shallow: true, Limit: 2}, func(entries []Entry) (bool, error) {
		found = len(entries) > 0
		return !found, nil
	})
	return found, err
}

// Stat implements storage.Store.
func (s *Store) Stat(ctx context.Context, location string) (_ storage.Info, err error) {
	defer remote.Annotate(&err, "stat", location)
	key, err := s.key(location)
	if err != nil {
		return storage.Info{}, err
	}
	name := path.Base(s.config.Authority + "/" + key)
	var headErr error
	if key != "" {
		var entry Entry
		if entry, headErr = s.client.Head(ctx, key); headErr == nil {
			return entry.info(name), nil
		}
		// A policy that grants "dir/*" refuses "dir" itself.
		if !errors.Is(headErr, fs.ErrNotExist) && !errors.Is(headErr, fs.ErrPermission) {
			return storage.Info{}, headErr
		}
	}
	found, err := s.hasKeys(ctx, key)
	switch {
	case err != nil:
		return storage.Info{}, err
	case !found && key != "":
		return storage.Info{}, headErr
	}
	return storage.Info{Name: name, IsDir: true}, nil
}

// Open implements storage.Store.
func (s *Store) Open(ctx context.Context, location string, offset, length int64) (_ io.ReadCloser, err error) {
	defer remote.Annotate(&err, "read", location)
	key, err := s.fileKey(location)
	if err = errors.Join(err, remote.CheckOffset(offset)); err != nil {
		return nil, err
	}
	var count int64
	if length >= 0 && length < math.MaxInt64-offset {
		count = max(length, 1) // HTTP has no empty range, and a missing file must still be noticed
	}
	download, err := s.client.Get(ctx, key, offset, count)
	if errors.Is(err, ErrRange) {
		return s.openPastEnd(ctx, key)
	}
	if err != nil {
		return nil, err
	}
	size, ok := download.lengthFrom(offset)
	if !ok {
		download.Body.Close()
		return nil, fmt.Errorf("%s did not answer with the bytes from %d and their length; a proxy may be changing ranges", s.config.Server, offset)
	}
	if length >= 0 {
		size = min(size, length)
	}
	return remote.Body(ctx, download.Body, size, location, download.Version, s.config.Server), nil
}

// openPastEnd tells an empty range of a file from a marker, which has no bytes either.
func (s *Store) openPastEnd(ctx context.Context, key string) (io.ReadCloser, error) {
	entry, err := s.client.Head(ctx, key)
	if err != nil {
		return nil, err
	}
	if entry.IsDir {
		return nil, remote.ErrDirectory
	}
	return remote.Empty(entry.Version), nil
}

// lengthFrom returns the length of the body, if the body starts at offset.
func (d Download) lengthFrom(offset int64) (length int64, ok bool) {
	if d.ContentRange == "" {
		return d.Length, d.Length == 0 || d.Length > 0 && offset == 0
	}
	var first, last int64
	_, err := fmt.Sscanf(d.ContentRange, "bytes %d-%d/", &first, &last)
	return last - first + 1, err == nil && first == offset && last >= first-1
}
