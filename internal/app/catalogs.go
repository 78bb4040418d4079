package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/filesystem"
	"github.com/paimonfs/paimonfs/catalog/hive"
	"github.com/paimonfs/paimonfs/catalog/jdbc"
	"github.com/paimonfs/paimonfs/catalog/rest"
	"github.com/paimonfs/paimonfs/internal/base/health"
	"github.com/paimonfs/paimonfs/internal/base/mask"
	"github.com/paimonfs/paimonfs/internal/base/setting"
	"github.com/paimonfs/paimonfs/internal/tree/status"
	"github.com/paimonfs/paimonfs/storage"
)

// metastores has a line for each value of the option metastore. Its function sets
// App.catalog and, if the catalog has a server, adds a health check and catalogStats.
var metastores = map[string]func(*App, context.Context) error{
	"filesystem": (*App).openWarehouse,
	"hive":       (*App).openHive,
	"jdbc":       (*App).openJDBC,
	"rest":       (*App).openREST,
}

// Metastore returns the kind of catalog that the options name, or an error if it is not supported.
func Metastore(options map[string]string) (string, error) {
	name := cmp.Or(options["metastore"], "filesystem")
	if metastores[name] == nil {
		names := slices.Sorted(maps.Keys(metastores))
		return "", fmt.Errorf("metastore %q is not supported; it can be %s or %s", name, strings.Join(names[:len(names)-1], ", "), names[len(names)-1])
	}
	return name, nil
}

// CleanOptions gives the metastore and the warehouse one spelling, in place.
func CleanOptions(options map[string]string) {
	if metastore, set := options["metastore"]; set {
		options["metastore"] = strings.ToLower(metastore)
	}
	// With a REST catalog, warehouse is a name and not a place.
	if options["warehouse"] != "" && options["metastore"] != "rest" {
		options["warehouse"] = CleanLocation(options["warehouse"])
	}
}

func (a *App) openTable(ctx context.Context) (err error) {
	location := CleanLocation(a.config.Table)
	if err := a.checkStorageOptions(location); err != nil {
		return err
	}
	a.table, err = filesystem.OpenTableWithOptions(ctx, location, a.config.Options, a.cache.Files(a.Store()))
	return err
}

func (a *App) openREST(ctx context.Context) error {
	opened, err := rest.Open(ctx, rest.Config{Options: a.config.Options, Cache: a.cache, Stores: a.storeWith, Timeout: a.config.Timeout})
	if err != nil {
		return err
	}
	a.catalog, a.health.checks = opened, append(a.health.checks, opened.Check)
	a.catalogStats = func() status.Catalog { return status.Catalog(opened.Stats()) }
	a.config.Secrets.Add(opened.Options()) // the server adds its own
	return a.checkAnyStorageOptions(opened.Options())
}

func (a *App) openJDBC(ctx context.Context) error {
	if err := a.checkStorageOptions(a.config.Options["warehouse"]); err != nil {
		return err
	}
	return a.watch(jdbc.Open(ctx, jdbc.Config{
		Options: a.config.Options, Files: a.cache.Files(a.Store()), Timeout: a.config.Timeout,
		Start: a.config.StartsWarehouse, WriterZone: a.config.WriterZone,
	}))
}

func (a *App) openHive(ctx context.Context) error {
	ofStorage := maps.Clone(a.config.Options)
	maps.DeleteFunc(ofStorage, func(key, _ string) bool { return strings.HasSuffix(key, "hadoop.rpc.protection") }) // the metastore's client reads it
	if err := a.checkAnyStorageOptions(ofStorage); err != nil {
		return err
	}
	err := a.watch(hive.Open(ctx, hive.Config{
		Options: a.config.Options, Files: a.cache.Files(a.Store()), Timeout: a.config.Timeout, AllowURI: a.config.AllowURI,
	}))
	if err == nil {
		a.config.Options = a.catalog.Options() // with the uri and the warehouse that hive-site.xml may have given
	}
	return err
}

// watch takes a catalog that has just been opened, and is a health.Checker.
func (a *App) watch(opened catalog.Catalog, err error) error {
	if err != nil {
		return err
	}
	server := opened.(health.Checker)
	a.catalog, a.health.checks = opened, append(a.health.checks, server.Check)
	a.catalogStats = func() status.Catalog { return status.Catalog(server.Stats()) }
	return nil
}

func (a *App) openWarehouse(ctx context.Context) (err error) {
	location := a.config.Options["warehouse"]
	if err := a.checkStorageOptions(location); err != nil {
		return err
	}
	if key := serverOption(a.config.Options); key != "" {
		a.warn("the option %s has no effect without metastore=hive, jdbc or rest; this is a filesystem catalog, whose commits take no lock", key)
	}
	open, files := filesystem.Open, a.cache.Files(a.Store())
	if a.config.StartsWarehouse {
		open = filesystem.OpenOrStart
	}
	if a.catalog, err = open(ctx, a.config.Options, files); err != nil {
		return err
	}
	if warning := warehouseWarning(ctx, location, files); warning != "" {
		a.warn("%s", warning)
	}
	return nil
}

// serverOption returns an option that names a catalog's server where metastore is not set, or "".
func serverOption(options map[string]string) string {
	for _, key := range []string{"uri", "hive-conf-dir"} {
		if options[key] != "" && options["metastore"] == "" {
			return key
		}
	}
	return ""
}

// warehouseWarning says why a location may not be the warehouse that was meant, or returns "".
func warehouseWarning(ctx context.Context, location string, files *cache.Files) string {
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
		return shown + " looks like a database, not a warehouse; give its parent directory, with " + setting.Root.String() + " DB for that database alone"
	case has(func(name string) bool { return name == "schema" }):
		return shown + " looks like a table, not a warehouse; give it with " + setting.Table.String() + ", or give the directory above its DB.db"
	}
	return ""
}
