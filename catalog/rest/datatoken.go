package rest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/rest/internal/auth"
	"github.com/paimonfs/paimonfs/internal/credential"
	"github.com/paimonfs/paimonfs/storage"
)

const tokenStoreCost = 8 << 10

// filesOf returns a table's storage. It makes no request.
func (c *Catalog) filesOf(name tableName, s *state) *cache.Files {
	if s.info.External || !isTrue(c.options["data-token.enabled"]) {
		return c.files
	}
	build := func() *cache.Files {
		return c.cache.Files(credential.Store(tokens{auth.NewLease(func(ctx context.Context) (*grant, time.Time, error) {
			return c.storeWithToken(ctx, name)
		})}))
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

// tokens is the credential.Keyring of one table.
type tokens struct{ lease *auth.Lease[*grant] }

func (t tokens) Current(ctx context.Context) (storage.Store, func() bool, error) {
	current, err := t.lease.Get(ctx)
	if err != nil {
		return nil, nil, err
	}
	return current.Store, func() bool {
		t.lease.Reject(current)
		return true
	}, nil
}
