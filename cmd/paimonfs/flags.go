package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/paimonfs/paimonfs/internal/app"
	"github.com/paimonfs/paimonfs/internal/base/setting"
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
	return dataFlags(append(own,
		&cli.StringFlag{Name: "root", Usage: "show only `DB[/TABLE]`"},
		&cli.StringFlag{Name: "table", Usage: "show the one table at `URI`, with no catalog"},
		&cli.StringSliceFlag{Name: "allow-uri", Usage: "also follow descriptors and external paths that begin with `PREFIX`"},
	)...)
}

// dataFlags are those of every command that reads or writes rows, followed by its own.
func dataFlags(own ...cli.Flag) []cli.Flag {
	return catalogFlags(append(own,
		&cli.StringFlag{Name: "writer-zone", Value: "UTC", Usage: "the time `ZONE` of the JVMs that write the tables, such as Asia/Shanghai; set it if they are not at UTC"},
		&cli.StringFlag{Name: "memory", Value: fmt.Sprint(app.DefaultMemory>>20, "MiB"), Usage: "keep memory near `SIZE`; raise it for tables with millions of blobs or partitions"},
		&cli.StringFlag{Name: "cache-dir", Usage: "keep remote blocks and rendered rows in `DIR`", DefaultText: "$XDG_CACHE_HOME/paimonfs"},
		&cli.StringFlag{Name: "cache-size", Value: "10GiB", Usage: "the `SIZE` of that cache"},
	)...)
}

// layoutFlags choose what table directories list.
func layoutFlags(own ...cli.Flag) []cli.Flag {
	return append(own,
		&cli.StringFlag{Name: "layout", Value: "tree", Usage: "tree; csv, tsv, jsonl or parquet to show each table as files of its rows; or raw, as its storage directory"},
		&cli.StringFlag{Name: "list-data", Usage: "list the data files of these `FORMATS`, such as csv,jsonl; ls -l then renders them"},
	)
}
