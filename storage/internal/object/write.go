package object

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/paimonfs/paimonfs/storage/internal/remote"
)

// Publish implements storage.Store. It refuses a server that fails CheckPublish.
func (s *Store) Publish(ctx context.Context, location string, data []byte) (err error) {
	defer remote.Annotate(&err, "publish", location)
	key, err := s.fileKey(location)
	if err != nil {
		return err
	}
	if err := s.probeOnce(ctx, key); err != nil {
		return err
	}
	if err = s.client.Put(ctx, key, data, true); errors.Is(err, fs.ErrExist) {
		return remote.Settle(ctx, s, location, data)
	}
	return err
}

// CheckPublish is this store's part of storage.CheckPublish.
func (s *Store) CheckPublish(ctx context.Context, dir string) (err error) {
	defer remote.Annotate(&err, "write to", dir)
	key, err := s.key(dir)
	if err != nil {
		return err
	}
	return s.probeOnce(ctx, dirPrefix(key)+"probe")
}

func (s *Store) probeOnce(ctx context.Context, beside string) error {
	return s.probe.Once(ctx, func() (error, error) { return s.tryCondition(ctx, beside) })
}

// tryCondition writes one new key twice, beside the given one, since an emulator or
// a gateway may drop the condition.
func (s *Store) tryCondition(ctx context.Context, beside string) (verdict, _ error) {
	key := remote.TempPath(beside)
	err := s.client.Put(ctx, key, []byte("first"), true)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err == nil {
		err = s.client.Put(ctx, key, []byte("second"), true)
	}
	honoured := errors.Is(err, fs.ErrExist)
	cleanup, cancel := remote.Cleanup(ctx)
	defer cancel()
	if removeErr := s.delete(cleanup, key); removeErr != nil && (err == nil || honoured) {
		slog.Warn("a probe object was left behind", "in", s.config.Authority, "key", key, "error", removeErr)
	}
	if err != nil && !honoured {
		return nil, err
	}
	if !honoured {
		verdict = fmt.Errorf("%w: %s does not honour a conditional write, so a commit could overwrite another; mount it read-only, or write through a REST catalog",
			errors.ErrUnsupported, s.config.Server)
	}
	return verdict, nil
}

// Mkdir implements storage.Store. The parents need no marker while it has one.
func (s *Store) Mkdir(ctx context.Context, dir string) (err error) {
	defer remote.Annotate(&err, "make directory", dir)
	key, err := s.key(dir)
	if err != nil {
		return err
	}
	if key == "" {
		_, err = s.hasKeys(ctx, key)
		return err
	}
	if err = s.client.Mark(ctx, key); !errors.Is(err, fs.ErrExist) {
		return err
	}
	if !s.config.NamedMarkers {
		return nil
	}
	if marked, err := s.hasNamedMarker(ctx, key); err != nil || marked {
		return err
	}
	return remote.Errorf(fs.ErrExist, nil, "a file has that name")
}

// Remove implements storage.Store. It is not atomic for a directory.
func (s *Store) Remove(ctx context.Context, location string) (err error) {
	defer remote.Annotate(&err, "remove", location)
	key, err := s.fileKey(location)
	if err != nil {
		return err
	}
	wasDir, markers := false, map[int][]string{} // by depth
	err = s.walk(ctx, Query{Prefix: key + "/", Limit: pageSize}, func(entries []Entry) (bool, error) {
		if !wasDir && len(entries) > 0 {
			wasDir = true
			if err := s.markParent(ctx, key); err != nil {
				return false, err
			}
		}
		var files []string
		for _, entry := range entries {
			if depth := strings.Count(entry.Key, "/"); entry.IsDir {
				markers[depth] = append(markers[depth], entry.Key)
			} else {
				files = append(files, entry.Key)
			}
		}
		return true, s.deleteAll(ctx, files)
	})
	if err != nil {
		return ignore(err, fs.ErrNotExist)
	}
	// In a hierarchical namespace a marker is a real directory, which must be empty to go.
	for _, depth := range slices.Backward(slices.Sorted(maps.Keys(markers))) {
		if err := s.deleteAll(ctx, markers[depth]); err != nil {
			return err
		}
	}
	if wasDir {
		if marked, err := s.hasNamedMarker(ctx, key); err != nil || !marked {
			return err
		}
	}
	return ignore(s.client.Delete(ctx, key), fs.ErrNotExist)
}

// markParent keeps a database in being when its last table goes. Credentials
// that reach only the table cannot do that, and need not.
func (s *Store) markParent(ctx context.Context, key string) error {
	parent := path.Dir(key)
	if parent == "." {
		return nil
	}
	return ignore(s.client.Mark(ctx, parent), fs.ErrExist, fs.ErrPermission)
}

const parallelDeletes = 32

func (s *Store) deleteAll(ctx context.Context, keys []string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelDeletes)
	for _, key := range keys {
		group.Go(func() error { return s.delete(ctx, key) })
	}
	return group.Wait()
}

func (s *Store) delete(ctx context.Context, key string) error {
	return ignore(Repeat(ctx, func() error { return s.client.Delete(ctx, key) }), fs.ErrNotExist)
}

func ignore(err error, kinds ...error) error {
	if slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }) {
		return nil
	}
	return err
}
