package rest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/rest/internal/auth"
	"github.com/paimonfs/paimonfs/internal/base/health"
	"github.com/paimonfs/paimonfs/storage"
)

const tokenStoreCost = 8 << 10

// filesOf returns a table's storage. It makes no request.
func (c *Catalog) filesOf(name tableName, s *state) *cache.Files {
	if s.info.External || !isTrue(c.options["data-token.enabled"]) {
		return c.files
	}
	build := func() *cache.Files {
		return c.cache.Files(&tokenStore{auth.NewLease(func(ctx context.Context) (*grant, time.Time, error) {
			return c.storeWithToken(ctx, name)
		})})
	}
	files, err := cache.Load(context.Background(), c.cache, c.id+name.cachePath()+"/"+s.id, func(context.Context) (*cache.Files, int64, error) {
		return build(), tokenStoreCost, nil
	})
	if err != nil { // the cache is closed, as every use of these files will say
		return build()
	}
	return files
}

func (c *Catalog) storeWithToken(ctx context.Context, name tableName) (*grant, time.Time, error) {
	var reply struct {
		Token           map[string]string
		ExpiresAtMillis int64
	}
	err := c.do(ctx, get(name.path("token")...), &reply)
	switch {
	case errors.Is(err, catalog.ErrDenied):
		err = &classifiedError{err, fs.ErrPermission}
	case errors.Is(err, catalog.ErrNotFound):
		// To its callers this is a failure to reach a file, not a file that is missing.
		err, _ = errors.AsType[*Error](err)
	case err == nil && reply.Token == nil:
		err = errors.New("the reply has none")
	}
	if err != nil {
		return nil, time.Time{}, fmt.Errorf("get storage credentials for table %s: %w", name, err)
	}
	options := maps.Clone(c.options)
	maps.Copy(options, reply.Token)
	if endpoint := c.options["dlf.oss-endpoint"]; endpoint != "" {
		options["fs.oss.endpoint"] = endpoint
	}
	// Java, too, takes a token without an expiry for one that is about to expire.
	expires := time.UnixMilli(reply.ExpiresAtMillis)
	if reply.ExpiresAtMillis <= 0 {
		expires = time.Now().Add(2 * time.Minute)
	}
	return &grant{c.stores(options)}, expires, nil
}

// grant is the storage that one data token opens.
type grant struct{ storage.Store }

// tokenStore makes each call with the table's current data token, so a read
// that outlasts one token goes on with the next.
type tokenStore struct{ lease *auth.Lease[*grant] }

// withToken tries once more, with a new token, if storage refuses this one: it
// may have been revoked, or the clocks may differ.
func withToken[T any](ctx context.Context, s *tokenStore, call func(storage.Store) (T, error)) (result T, err error) {
	for attempt := 1; ; attempt++ {
		store, err := s.lease.Get(ctx)
		if err != nil {
			return result, err
		}
		if result, err = call(store.Store); attempt == 2 || !errors.Is(err, fs.ErrPermission) {
			return result, err
		}
		s.lease.Reject(store)
	}
}

// marked has a later check of the store's health come back here, for a token that is still good.
func (s *tokenStore) marked(ctx context.Context) context.Context {
	return health.WithStat(ctx, func(ctx context.Context, location string) error {
		_, err := s.Stat(ctx, location)
		return err
	})
}

func (s *tokenStore) run(ctx context.Context, call func(storage.Store) error) error {
	_, err := withToken(ctx, s, func(store storage.Store) (struct{}, error) { return struct{}{}, call(store) })
	return err
}

func (s *tokenStore) List(ctx context.Context, dir string) ([]storage.Info, error) {
	return withToken(ctx, s, func(store storage.Store) ([]storage.Info, error) { return store.List(s.marked(ctx), dir) })
}

func (s *tokenStore) Stat(ctx context.Context, location string) (storage.Info, error) {
	return withToken(ctx, s, func(store storage.Store) (storage.Info, error) { return store.Stat(s.marked(ctx), location) })
}

func (s *tokenStore) Open(ctx context.Context, location string, offset, length int64) (io.ReadCloser, error) {
	return withToken(ctx, s, func(store storage.Store) (io.ReadCloser, error) {
		return store.Open(s.marked(ctx), location, offset, length)
	})
}

func (s *tokenStore) Create(ctx context.Context, location string) (storage.Writer, error) {
	return withToken(ctx, s, func(store storage.Store) (storage.Writer, error) { return store.Create(s.marked(ctx), location) })
}

func (s *tokenStore) Publish(ctx context.Context, location string, data []byte) error {
	return s.run(ctx, func(store storage.Store) error { return store.Publish(s.marked(ctx), location, data) })
}

func (s *tokenStore) Mkdir(ctx context.Context, dir string) error {
	return s.run(ctx, func(store storage.Store) error { return store.Mkdir(s.marked(ctx), dir) })
}

func (s *tokenStore) Remove(ctx context.Context, location string) error {
	return s.run(ctx, func(store storage.Store) error { return store.Remove(s.marked(ctx), location) })
}

func (s *tokenStore) Rename(ctx context.Context, from, to string) error {
	return s.run(ctx, func(store storage.Store) error { return store.Rename(s.marked(ctx), from, to) })
}
