package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/app"
	"github.com/paimonfs/paimonfs/internal/app/settings"
	"github.com/paimonfs/paimonfs/internal/data/javazone"
	"github.com/paimonfs/paimonfs/internal/rows/render"
	"github.com/paimonfs/paimonfs/internal/tree"
)

// leastMemory is the smallest --memory, in bytes.
const leastMemory = 16 << 20

// withApp opens what the flags name, runs use on it, and hides the options' secrets in the log and in any error.
func withApp(c *cli.Context, warehouse string, use func(*app.App) error) error {
	options, err := catalogOptions(c, warehouse)
	if err != nil {
		return err
	}
	for key := range options {
		if meant := settings.Suggest(key); meant != "" {
			warn(c, fmt.Sprintf("the option %q is not known; did you mean %q?", key, meant))
		}
	}
	secrets := new(app.Secrets)
	if err := startLog(c, secrets.Scrub); err != nil {
		return err
	}
	config, err := appConfig(c, options)
	if err != nil {
		secrets.Add(options) // as app.Open would have
		return secrets.ScrubError(err)
	}
	if config.Secrets = secrets; c.Command.Name == "mount" || c.Command.Name == "demo" {
		config.Reread = func() (map[string]string, error) {
			if info, err := os.Stat(c.String("config")); err == nil && !info.Mode().IsRegular() {
				return options, nil // a pipe can be read only once
			}
			return catalogOptions(c, warehouse)
		}
	}
	a, err := app.Open(c.Context, config)
	if err == nil {
		err = errors.Join(use(a), a.Close())
	}
	return secrets.ScrubError(err)
}

// appConfig reads the flags that say what to open. A flag that the command lacks reads as zero.
func appConfig(c *cli.Context, options map[string]string) (config app.Config, err error) {
	starts := c.Bool("writable") || c.Command.Name == "create"
	config = app.Config{
		Options: options, Table: c.String("table"), AllowURI: allowURI(c),
		OtherLocations:  slices.Concat(c.StringSlice("allow-uri"), c.Args().Slice()),
		StartsWarehouse: starts, AddsData: starts || c.Command.Name == "put",
		Timeout: c.Duration("timeout"), TTL: ttlFlag(c), CacheDir: c.String("cache-dir"),
		Warn: func(message string) { warn(c, message) },
	}
	if config.WriterZone, err = writerZone(c); err != nil {
		return config, err
	}
	if config.Memory, err = sizeFlag(c, "memory"); err != nil {
		return config, err
	}
	if config.Memory > 0 && config.Memory < leastMemory {
		return config, usagef("--memory must be at least %s, and %q is %s", size(leastMemory), c.String("memory"), size(config.Memory))
	}
	if config.CacheSize, err = sizeFlag(c, "cache-size"); err != nil {
		return config, err
	}
	if c.IsSet("from") {
		config.OtherLocations = append(config.OtherLocations, c.String("from"))
	} else if c.Command.Name == "create" {
		config.Memory, config.CacheSize = 0, 0 // it touches no rows
	}
	switch metastore, err := app.Metastore(options); {
	case err != nil:
		return config, err
	case config.Table != "" && (metastore != "filesystem" || c.String("root") != ""):
		return config, usagef("--table opens a table by its path, with no catalog; for one table of a catalog, use --root DB/TABLE alone")
	case config.Table == "" && metastore == "filesystem" && options["warehouse"] == "":
		if c.Command.Name == "mount" && c.NArg() == 1 {
			return config, usagef("no warehouse is given, since one argument is the MOUNTPOINT; give WAREHOUSE MOUNTPOINT, or a --config file")
		}
		return config, usagef("no warehouse is given; name it with -w, or in a --config file")
	}
	return config, nil
}

func warn(c *cli.Context, message string) {
	fmt.Fprintln(c.App.ErrWriter, "paimonfs: warning:", message)
}

// treeConfig reads the flags that shape the tree, with or without a mount. App.TreeConfig adds the rest.
func treeConfig(c *cli.Context) (config tree.Config, err error) {
	config = tree.Config{
		Root: c.String("root"), ListData: listData(c), AllowURI: allowURI(c),
		Writable: c.Bool("writable"), AllowDelete: c.Bool("allow-delete"), HoldFinderFiles: c.Bool("hold-finder-files"),
	}
	for _, format := range config.ListData {
		if !slices.Contains(render.Formats, render.Format(format)) {
			return config, usagef("--list-data: there is no format %q; the formats are %v", format, render.Formats)
		}
	}
	if config.Writable {
		config.StateDir = app.Absolute(c.String("state-dir"))
	}
	if config.WriterZone, err = writerZone(c); err != nil {
		return config, err
	}
	if config.RawLayout, config.PartsLayout, err = layout(c); err != nil {
		return config, err
	}
	config.StagingSize, err = sizeFlag(c, "staging-size")
	return config, err
}

func allowURI(c *cli.Context) (prefixes []string) {
	for _, prefix := range c.StringSlice("allow-uri") {
		prefixes = append(prefixes, app.CleanLocation(prefix))
	}
	return prefixes
}

func layout(c *cli.Context) (raw bool, parts string, _ error) {
	switch layout := c.String("layout"); {
	case layout == "" || layout == "tree" || layout == "raw":
		return layout == "raw", "", nil
	case !slices.Contains(tree.PartFormats, render.Format(layout)):
		return false, "", usagef("--layout is tree, raw, csv, tsv, jsonl or parquet, not %q", layout)
	case len(listData(c)) > 0:
		return false, "", usagef("--layout %s shows parts and nothing else, and cannot go with --list-data", layout)
	default:
		return false, layout, nil
	}
}

func listData(c *cli.Context) []string {
	formats := strings.FieldsFunc(strings.ToLower(c.String("list-data")), func(c rune) bool { return c == ',' || c == ' ' })
	slices.Sort(formats)
	return slices.Compact(formats)
}

// sizeFlag returns 0 for a flag that is empty, or that the command does not have.
func sizeFlag(c *cli.Context, name string) (int64, error) {
	if c.String(name) == "" {
		return 0, nil
	}
	size, err := settings.ParseSize(c.String(name))
	if err != nil {
		return 0, usagef("--%s: %w", name, err)
	}
	return size, nil
}

// writerZone returns nil, which stands for UTC, if the flag is not given.
func writerZone(c *cli.Context) (*time.Location, error) {
	if !c.IsSet("writer-zone") {
		return nil, nil
	}
	zone, err := javazone.Load(c.String("writer-zone"))
	if err != nil {
		return nil, usagef("--writer-zone: %w; give a region such as Asia/Shanghai, or an offset such as GMT+08:00", err)
	}
	return zone, nil
}

// ttlFlag maps a TTL of 0, which the cache takes for its default, to no caching.
func ttlFlag(c *cli.Context) time.Duration {
	if !c.IsSet("ttl") {
		return cache.DefaultTTL
	}
	if c.Duration("ttl") <= 0 {
		return -1
	}
	return c.Duration("ttl")
}

// catalogOptions merges the config file, -o, -w and the warehouse argument, later ones winning.
func catalogOptions(c *cli.Context, warehouse string) (map[string]string, error) {
	options := map[string]string{}
	if path := c.String("config"); path != "" {
		var err error
		if options, err = settings.ReadFile(path); err != nil {
			return nil, err
		}
	}
	for _, text := range c.StringSlice("option") {
		key, value, err := settings.ParseOption(text)
		if err != nil {
			return nil, usagef("-o: %w", err)
		}
		options[key] = value
	}
	for _, given := range []string{c.String("warehouse"), warehouse} {
		if given != "" {
			options["warehouse"] = given
		}
	}
	app.CleanOptions(options)
	return options, nil
}
