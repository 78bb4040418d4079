// Package rest is the catalog behind a Paimon REST server (metastore=rest).
//
// The server says which tables exist and which snapshot is the latest, and it
// publishes commits. Manifests, data and older schemas come from storage, as does
// whatever an older server has no route for.
package rest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/rest/internal/auth"
	"github.com/paimonfs/paimonfs/catalog/rest/internal/wire"
	"github.com/paimonfs/paimonfs/internal/credential"
	"github.com/paimonfs/paimonfs/storage"
)

// Config is what a Catalog needs.
type Config struct {
	// Options are Paimon's: uri, warehouse, token.provider and so on.
	Options map[string]string
	Cache   *cache.Cache
	// Stores returns the storage for a set of options. With data tokens it is
	// called again for each table and each token.
	Stores func(options map[string]string) storage.Store
	// Timeout bounds one attempt at a request. Default 30 s.
	Timeout time.Duration
}

// Error is a server's refusal or failure, for errors.As. Its Code is the one in
// the reply's body, or else the HTTP status; ResourceType and RequestID may be empty.
type Error = wire.Error

// Stats count a Catalog's requests, and say whether the server answered the last.
type Stats = wire.Stats

// Catalog implements catalog.Catalog.
type Catalog struct {
	options map[string]string
	client  *wire.Client
	cache   *cache.Cache
	stores  func(map[string]string) storage.Store
	now     func() time.Time // dates each table's state
	id      string           // tells this catalog's cache keys from another's

	files   *cache.Files // storage, with the catalog's own credentials
	answers *cache.Files // the server's answers, under the paths of answers.go; it has no store

	missingRoutes expiringSet // routes that the server does not have
	listed        expiringSet // listings that are in the cache, and can answer for their entries

	// Check needs both: a server may give its configuration to anyone, and may
	// forbid this user the list of databases.
	configProbe, databasesProbe wire.Probe
}

var _ catalog.Catalog = (*Catalog)(nil)

// Open checks the options, and then asks the server for its configuration.
func Open(ctx context.Context, config Config) (*Catalog, error) {
	if config.Cache == nil || config.Stores == nil {
		return nil, errors.New("a REST catalog needs a Cache and Stores")
	}
	client, err := newClient(config, credential.From(ctx))
	if err != nil {
		return nil, err
	}
	options, err := mergedOptions(ctx, client, config.Options)
	if err == nil {
		err = client.Configure(options)
	}
	if err != nil {
		client.Close()
		return nil, fmt.Errorf("get the catalog's configuration: %w", classify(err))
	}
	c := &Catalog{
		options: options, client: client, cache: config.Cache, stores: config.Stores, id: uuid.NewString(), now: time.Now,
		files: config.Cache.Files(config.Stores(options)), answers: config.Cache.Files(nil),
	}
	c.configProbe.Request = configRequest(config.Options)
	c.configProbe.Allowed.Store(true)
	c.databasesProbe.Request = c.request(get("databases").with("maxResults", 1))
	return c, nil
}

func newClient(config Config, credentials *credential.Source) (*wire.Client, error) {
	base, err := wire.ParseBase(config.Options["uri"])
	if err != nil {
		return nil, err
	}
	authenticator, err := auth.Following(credentials, config.Options, base)
	if err != nil {
		return nil, err
	}
	retry, err := wire.RetryOf(config.Options)
	if err != nil {
		return nil, err
	}
	client := wire.New(wire.Config{Base: base, Auth: authenticator, Credentials: credentials, Retry: retry, Timeout: max(config.Timeout, 0)})
	return client, client.Configure(config.Options)
}

func configRequest(given map[string]string) wire.Request {
	request := wire.Request{Method: http.MethodGet, Path: []string{"v1", "config"}}
	if warehouse := given["warehouse"]; warehouse != "" {
		request.Query = map[string]string{"warehouse": warehouse}
	}
	return request
}

// mergedOptions lays the server's overrides over the client's options, and those
// over the server's defaults.
func mergedOptions(ctx context.Context, client *wire.Client, given map[string]string) (map[string]string, error) {
	var reply struct{ Defaults, Overrides map[string]*string }
	if _, err := client.Do(ctx, configRequest(given), &reply); err != nil {
		return nil, err
	}
	merged := map[string]string{}
	apply := func(layer map[string]*string) {
		for key, value := range layer {
			if delete(merged, key); value != nil {
				merged[key] = *value
			}
		}
	}
	apply(reply.Defaults)
	maps.Copy(merged, given)
	apply(reply.Overrides)

	// The server cannot change where the client connects, or as whom.
	maps.DeleteFunc(merged, func(key, _ string) bool { return isConnectionOption(key) })
	for key, value := range given {
		if isConnectionOption(key) {
			merged[key] = value
		}
	}
	return merged, nil
}

func isConnectionOption(key string) bool {
	switch key {
	case "uri", "token", "token.provider", "dlf.region", "dlf.signing-algorithm", "dlf.security-token":
		return true
	}
	return strings.HasPrefix(key, "dlf.token-") || strings.HasPrefix(key, "dlf.access-key-")
}

// Options returns the client's options merged with the server's.
func (c *Catalog) Options() map[string]string { return maps.Clone(c.options) }

// Stats never waits for the server.
func (c *Catalog) Stats() Stats { return c.client.Stats() }

// Check asks the server whether it answers and takes our credentials, and
// brings Healthy and Refused in Stats up to date. Its requests are not counted.
func (c *Catalog) Check(ctx context.Context) {
	c.client.Check(ctx, &c.configProbe, &c.databasesProbe)
}

// Close drops the idle connections to the server.
func (c *Catalog) Close() error {
	c.client.Close()
	return nil
}

func isTrue(value string) bool { return strings.EqualFold(strings.TrimSpace(value), "true") }
