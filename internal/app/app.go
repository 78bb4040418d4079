package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/urfave/cli/v2"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/filesystem"
	"github.com/paimonfs/paimonfs/catalog/rest"
	"github.com/paimonfs/paimonfs/internal/app/stores"
	"github.com/paimonfs/paimonfs/internal/base/mask"
	"github.com/paimonfs/paimonfs/storage"
)

// backend is the stores, the cache, and the catalog or the one table that the flags name.
type backend struct {
	options  map[string]string
	cacheDir string
	router   *storage.Router
	cache    *cache.Cache
	catalog  catalog.Catalog
	table    catalog.Table
	health   healthCheck

	scrubbers atomic.Pointer[[]func(string) string]
}

// hide adds the secrets among some options to those that scrub removes.
func (b *backend) hide(options map[string]string) {
	scrubbers := []func(string) string{mask.Scrubber(options)}
	if earlier := b.scrubbers.Load(); earlier != nil {
		scrubbers = append(scrubbers, *earlier...)
	}
	b.scrubbers.Store(&scrubbers)
}

func (b *backend) scrub(text string) string {
	for _, scrub := range *b.scrubbers.Load() {
		text = scrub(text)
	}
	return text
}

// withBackend runs use on the backend, and hides the options' secrets in any error.
func withBackend(c *cli.Context, warehouse string, use func(*backend) error) error {
	options, err := catalogOptions(c, warehouse)
	if err != nil {
		return err
	}
	b := &backend{options: options}
	b.hide(options)
	if err := startLog(c, b.scrub); err != nil {
		return err
	}
	if err = b.open(c); err == nil {
		err = use(b)
	}
	if err = errors.Join(err, b.close()); err != nil {
		return scrubbedError{err, b.scrub(err.Error())}
	}
	return nil
}

type scrubbedError struct {
	cause error
	text  string
}

func (e scrubbedError) Error() string { return e.text }
func (e scrubbedError) Unwrap() error { return e.cause }

func (b *backend) open(c *cli.Context) error {
	if err := b.openCache(c); err != nil {
		return err
	}
	b.router = storage.NewRouter(storage.RouterConfig{Openers: stores.Openers(), Timeout: c.Duration("timeout")})
	b.health.checks, b.health.failures = append(b.health.checks, b.router.Check), b.failures
	switch metastore := cmp.Or(b.options["metastore"], "filesystem"); {
	case metastore != "filesystem" && metastore != "rest":
		return fmt.Errorf("metastore %q is not supported; it can be filesystem or rest", metastore)
	case c.String("table") != "" && (metastore == "rest" || c.String("root") != ""):
		return usagef("--table opens a table by its path, with no catalog; for one table of a catalog, use --root DB/TABLE alone")
	case c.String("table") != "":
		return b.openTable(c, cleanLocation(c.String("table")))
	case metastore == "rest":
		return b.openREST(c)
	case b.options["warehouse"] == "":
		return usagef("no warehouse is given; name it with -w, or in a --config file")
	}
	return b.openWarehouse(c, b.options["warehouse"])
}

func (b *backend) openTable(c *cli.Context, location string) (err error) {
	if err := b.checkStorageOptions(c, location); err != nil {
		return err
	}
	b.table, err = filesystem.OpenTableWithOptions(c.Context, location, b.options, b.cache.Files(b.router.Store(b.options)))
	return err
}

func (b *backend) openREST(c *cli.Context) error {
	opened, err := rest.Open(c.Context, rest.Config{Options: b.options, Cache: b.cache, Stores: b.router.Store, Timeout: c.Duration("timeout")})
	if err != nil {
		return err
	}
	b.catalog, b.health.checks = opened, append(b.health.checks, opened.Check)
	b.hide(opened.Options()) // the server adds its own
	return b.checkRESTStorageOptions(c, opened.Options())
}

func (b *backend) openWarehouse(c *cli.Context, location string) (err error) {
	if err := b.checkStorageOptions(c, location); err != nil {
		return err
	}
	open, files := filesystem.Open, b.cache.Files(b.router.Store(b.options))
	if c.Bool("writable") || c.Command.Name == "create" {
		open = filesystem.OpenOrStart
	}
	if b.catalog, err = open(c.Context, b.options, files); err != nil {
		return err
	}
	if doubt := doubtWarehouse(c.Context, location, files); doubt != "" {
		b.warn(c, "%s", doubt)
	}
	return nil
}

// doubtWarehouse says why a location may not be the warehouse that was meant, or returns "".
func doubtWarehouse(ctx context.Context, location string, files *cache.Files) string {
	children, err := files.List(ctx, location) // which opening the catalog has cached
	has := func(matches func(name string) bool) bool {
		return slices.ContainsFunc(children, func(child storage.Info) bool { return child.IsDir && matches(child.Name) })
	}
	shown := mask.URI(location)
	switch {
	case errors.Is(err, os.ErrNotExist) && !strings.HasSuffix(location, ".db"):
		return "there is nothing at " + shown + " yet; the first database starts a new warehouse there"
	case has(func(name string) bool { return strings.HasSuffix(name, ".db") }):
	case strings.HasSuffix(location, ".db"):
		return shown + " looks like a database, not a warehouse; give its parent directory, with --root DB for that database alone"
	case has(func(name string) bool { return name == "schema" }):
		return shown + " looks like a table, not a warehouse; give it with --table, or give the directory above its DB.db"
	}
	return ""
}

func (b *backend) openCache(c *cli.Context) error {
	memory, err := sizeFlag(c, "memory")
	if err != nil {
		return err
	}
	if memory > 0 && memory < leastMemory {
		return usagef("--memory must be at least %s, and %q is %s", size(leastMemory), c.String("memory"), size(memory))
	}
	diskSize, err := sizeFlag(c, "cache-size")
	if err != nil {
		return err
	}
	if diskSize > 0 {
		b.cacheDir = cmp.Or(absolute(c.String("cache-dir")), cacheHome())
	}
	if memory > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memory * 5 / 4)
	}
	// The other half is for renders, commits, inodes and the collector's slack.
	b.cache, err = cache.New(cache.Config{Memory: cmp.Or(memory, defaultMemory) / 2, TTL: ttlFlag(c), Dir: b.cacheDir, DiskSize: diskSize})
	if err != nil {
		return fmt.Errorf("%w; choose another place with --cache-dir", err)
	}
	return nil
}

func (b *backend) close() error {
	var errs []error
	if closer, ok := b.catalog.(io.Closer); ok {
		errs = append(errs, closer.Close())
	}
	if b.cache != nil {
		errs = append(errs, b.cache.Close())
	}
	if b.router != nil {
		errs = append(errs, b.router.Close())
	}
	return errors.Join(errs...)
}

func (b *backend) failures() int64 {
	failures := b.router.Stats().Failures
	if server, ok := b.catalog.(*rest.Catalog); ok {
		failures += server.Stats().Failures
	}
	return failures
}

// status gives the members of sys/status.json that only the wiring knows.
func (b *backend) status() map[string]any {
	status := map[string]any{"checked": b.health.checked().UTC(), "storage": b.router.Stats()}
	if server, ok := b.catalog.(*rest.Catalog); ok {
		status["catalog"] = server.Stats()
	}
	return status
}
