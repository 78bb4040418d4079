// Package app wires the stores, the cache, the catalog and the tree together
// from a Config. Every command and front end starts here.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/app/stores"
	"github.com/paimonfs/paimonfs/internal/base/setting"
	"github.com/paimonfs/paimonfs/internal/credential"
	"github.com/paimonfs/paimonfs/internal/tree"
	"github.com/paimonfs/paimonfs/internal/tree/status"
	"github.com/paimonfs/paimonfs/storage"
)

// Config says what to open.
type Config struct {
	// Options are the catalog's, after CleanOptions.
	Options map[string]string
	// Table, if set, is the location of one table to open with no catalog.
	Table string
	// OtherLocations may be read too, so an option for one of their stores is not unused.
	OtherLocations []string
	// AllowURI and WriterZone are as in tree.Config. A metastore's locations and locks need them.
	AllowURI   []string
	WriterZone *time.Location

	// AddsData says that new files may be written, and must be encrypted if an option asks for it.
	AddsData bool
	// StartsWarehouse takes an unused prefix of a bucket for an empty warehouse.
	StartsWarehouse bool

	Timeout   time.Duration // of a request that makes no progress; 0 for the default
	TTL       time.Duration // as in cache.Config
	Memory    int64         // bytes; 0 for DefaultMemory, with no limit on the heap
	CacheSize int64         // bytes on disk; 0 for no disk cache
	CacheDir  string        // "" for the user's cache directory

	// Reread, if set, gives Options again, as the config has them now. Their credentials then follow it.
	Reread func() (map[string]string, error)

	// Secrets is given those of Options and of the catalog's server. It may be nil.
	Secrets *Secrets
	// Warn is told of settings that look wrong, but do not stop Open. It may be nil.
	Warn func(message string)
}

// App is the open stores and cache, and either a catalog or one table.
type App struct {
	config  Config
	router  *storage.Router
	cache   *cache.Cache
	catalog catalog.Catalog
	table   catalog.Table

	credentials *credential.Source // nil unless the config can be read again

	health       healthCheck
	catalogStats func() status.Catalog // nil if the catalog has no server
}

// Open connects to the catalog or table. The caller must call Close. Errors may
// hold secrets, and are shown only through Secrets.
func Open(ctx context.Context, config Config) (*App, error) {
	if config.Secrets == nil {
		config.Secrets = new(Secrets)
	}
	config.Secrets.Add(config.Options)
	a := &App{config: config}
	a.credentials = a.newSource()
	if err := a.open(credential.With(ctx, a.credentials)); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

func (a *App) open(ctx context.Context) error {
	if err := a.openCache(); err != nil {
		return err
	}
	a.router = storage.NewRouter(storage.RouterConfig{Openers: stores.Openers(), Timeout: a.config.Timeout})
	a.health.checks, a.health.failures = append(a.health.checks, a.router.Check), a.failures
	name, err := Metastore(a.config.Options)
	switch {
	case err != nil:
		return err
	case a.config.Table != "":
		return a.openTable(ctx)
	}
	return metastores[name](a, ctx)
}

func (a *App) openCache() (err error) {
	limitHeap(a.config.Memory)
	// The other half is for renders, commits, inodes and the collector's slack.
	memory := cmp.Or(a.config.Memory, DefaultMemory) / 2
	a.cache, err = cache.New(cache.Config{Memory: memory, TTL: a.config.TTL, Dir: a.cacheDir(), DiskSize: a.config.CacheSize})
	if err != nil {
		return fmt.Errorf("%w; choose another place with %s", err, setting.CacheDir)
	}
	return nil
}

func (a *App) cacheDir() string {
	if a.config.CacheSize <= 0 {
		return ""
	}
	return cmp.Or(Absolute(a.config.CacheDir), cacheHome())
}

// Close closes the catalog, the cache and the stores. Close any tree first.
func (a *App) Close() error {
	var errs []error
	if closer, ok := a.catalog.(io.Closer); ok {
		errs = append(errs, closer.Close())
	}
	if a.cache != nil {
		errs = append(errs, a.cache.Close())
	}
	if a.router != nil {
		errs = append(errs, a.router.Close())
	}
	return errors.Join(errs...)
}

// Catalog is nil if Config.Table is set.
func (a *App) Catalog() catalog.Catalog { return a.catalog }

// Options returns Config.Options, which the caller must not change.
func (a *App) Options() map[string]string { return a.config.Options }

// Store reaches any location with the catalog's options, past the cache.
func (a *App) Store() storage.Store { return a.storeWith(a.config.Options) }

// Source is the table's location, or else the warehouse. It may hold a secret.
func (a *App) Source() string {
	if a.table != nil {
		return a.table.Info().Location
	}
	return a.config.Options["warehouse"]
}

// TreeConfig completes the user's choices for tree.Open: it adds what is open,
// the health checks and, for a writable tree that has none, the default state directory.
func (a *App) TreeConfig(config tree.Config) tree.Config {
	config.Catalog, config.Table, config.Cache = a.catalog, a.table, a.cache
	config.Status = func() map[string]any { return a.Servers().Members() }
	config.CheckHealth = a.CheckHealth
	if config.Writable && config.StateDir == "" {
		config.StateDir = defaultStateDir(a.config.Options, CleanLocation(a.config.Table), config.Root)
	}
	return config
}

// CheckHealth asks the servers, unless that has just been done, and waits briefly for their answers.
func (a *App) CheckHealth() { a.health.refresh() }

// Servers returns the health and counters of the stores and the catalog. It makes no request.
func (a *App) Servers() status.Servers {
	servers := status.Servers{Checked: new(a.health.checked().UTC()), Storage: a.router.Stats()}
	if a.catalogStats != nil {
		servers.Catalog = new(a.catalogStats())
	}
	return servers
}

func (a *App) failures() int64 {
	failures := a.router.Stats().Failures
	if a.catalogStats != nil {
		failures += a.catalogStats().Failures
	}
	return failures
}

// Scrub hides the secrets of the options, and of the catalog's server, in a text.
func (a *App) Scrub(text string) string { return a.config.Secrets.Scrub(text) }

func (a *App) warn(format string, args ...any) {
	if a.config.Warn != nil {
		a.config.Warn(a.Scrub(fmt.Sprintf(format, args...)))
	}
}
