package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/app/settings"
	"github.com/paimonfs/paimonfs/internal/base/setting"
	"github.com/paimonfs/paimonfs/internal/data/javazone"
)

// The bounds of --memory. The default also holds for commands without that flag.
const (
	defaultMemory = 512 << 20
	leastMemory   = 16 << 20
)

// flagOf is how messages from other packages name a setting to the command's users.
var flagOf = map[setting.Name]string{
	setting.AllowDelete: "--allow-delete",
	setting.AllowOther:  "--allow-other",
	setting.AllowURI:    "--allow-uri",
	setting.CacheDir:    "--cache-dir",
	setting.CacheSize:   "--cache-size",
	setting.Root:        "--root",
	setting.StateDir:    "--state-dir",
	setting.Table:       "--table",
	setting.Writable:    "--writable",
}

// catalogFlags are those of every command that opens a catalog, followed by its own.
func catalogFlags(own ...cli.Flag) []cli.Flag {
	return slices.Concat(own, []cli.Flag{
		&cli.StringFlag{Name: "warehouse", Aliases: []string{"w"}, Usage: "the warehouse's `LOCATION`, or its name in a REST catalog"},
		&cli.StringSliceFlag{Name: "option", Aliases: []string{"o"}, Usage: "a Paimon catalog option, as `KEY=VALUE`; ${NAME} in a value comes from the environment"},
		&cli.StringFlag{Name: "config", Usage: "read catalog options from `FILE`, in YAML or Java properties; -o overrides it"},
		&cli.DurationFlag{Name: "timeout", Value: 30 * time.Second, Usage: "give up on a request that makes no progress for this long"},
	}, logFlags())
}

// treeFlags are those of every command that reads the tree, followed by its own.
func treeFlags(own ...cli.Flag) []cli.Flag {
	return catalogFlags(append(own,
		&cli.StringFlag{Name: "root", Usage: "show only `DB[/TABLE]`"},
		&cli.StringFlag{Name: "table", Usage: "show the one table at `URI`, with no catalog"},
		&cli.StringSliceFlag{Name: "allow-uri", Usage: "also follow descriptors and external paths that begin with `PREFIX`"},
		&cli.StringFlag{Name: "writer-zone", Value: "UTC", Usage: "the time `ZONE` of the JVMs that write the tables, such as Asia/Shanghai; set it if they are not at UTC"},
		&cli.StringFlag{Name: "memory", Value: fmt.Sprint(defaultMemory>>20, "MiB"), Usage: "keep memory near `SIZE`; raise it for tables with millions of blobs or partitions"},
		&cli.StringFlag{Name: "cache-dir", Usage: "keep remote blocks and rendered rows in `DIR`", DefaultText: "$XDG_CACHE_HOME/paimonfs"},
		&cli.StringFlag{Name: "cache-size", Value: "10GiB", Usage: "the `SIZE` of that cache, and so of the largest data.* file"},
	)...)
}

// layoutFlags choose what table directories list.
func layoutFlags(own ...cli.Flag) []cli.Flag {
	return append(own,
		&cli.StringFlag{Name: "layout", Value: "tree", Usage: "tree, or raw to show each table as its storage directory"},
		&cli.StringFlag{Name: "list-data", Usage: "list the data files of these `FORMATS`, such as csv,jsonl; ls -l then renders them"},
	)
}

func rawLayout(c *cli.Context) (bool, error) {
	layout := c.String("layout")
	if !slices.Contains([]string{"", "tree", "raw"}, layout) {
		return false, usagef("--layout is tree or raw, not %q", layout)
	}
	return layout == "raw", nil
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
	for key := range options {
		if meant := settings.Suggest(key); meant != "" {
			fmt.Fprintf(c.App.ErrWriter, "paimonfs: warning: the option %q is not known; did you mean %q?\n", key, meant)
		}
	}
	if metastore, set := options["metastore"]; set {
		options["metastore"] = strings.ToLower(metastore)
	}
	if options["warehouse"] != "" && options["metastore"] != "rest" {
		options["warehouse"] = cleanLocation(options["warehouse"])
	}
	return options, nil
}
