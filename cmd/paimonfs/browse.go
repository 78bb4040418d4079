package main

import (
	"bufio"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/paimonfs/paimonfs/internal/app"
	"github.com/paimonfs/paimonfs/internal/tree"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// withTree runs use on a read-only tree.
func withTree(c *cli.Context, use func(*tree.Tree) error) error {
	return withApp(c, "", func(a *app.App) error {
		config, err := treeConfig(c)
		if err != nil {
			return err
		}
		config = a.TreeConfig(config)
		config.CheckHealth = nil // this command has only just reached the servers
		t, err := tree.Open(c.Context, config)
		if err != nil {
			return err
		}
		return errors.Join(use(t), t.Close(c.Context))
	})
}

func lsCommand() *cli.Command {
	return &cli.Command{
		Name: "ls", Usage: "list a directory of the tree, with no mount", ArgsUsage: "[PATH]",
		Description: `Examples:
   paimonfs ls -w /data/warehouse
   paimonfs ls -l -w /data/warehouse shop/orders/snapshots`,
		Flags: treeFlags(layoutFlags(&cli.BoolFlag{Name: "long", Aliases: []string{"l"}, Usage: "show kind, size and time (UTC)"})...),
		Action: func(c *cli.Context) error {
			if err := needArgs(c, 0, 1); err != nil {
				return err
			}
			return withTree(c, func(t *tree.Tree) error { return list(c, t, c.Args().First()) })
		},
	}
}

func list(c *cli.Context, t *tree.Tree, path string) error {
	listing, err := t.List(c.Context, path)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(c.App.Writer)
	for i := range listing.Len() {
		if entry := listing.At(i); c.Bool("long") {
			fmt.Fprintln(out, longEntry(entry))
		} else {
			fmt.Fprintln(out, entry.Name)
		}
	}
	return out.Flush()
}

// longEntry shows "-" for what is unknown, such as the size of rows that are not rendered.
func longEntry(entry node.Entry) string {
	attr := entry.Node.Attr()
	kind, size, modTime := "-", "-", "-"
	switch n := entry.Node.(type) {
	case node.Dir:
		kind = "d"
	case node.Symlink:
		kind, entry.Name = "l", entry.Name+" -> "+n.Target()
	case node.File:
		size = strconv.FormatInt(attr.Size, 10)
	}
	if !attr.ModTime.IsZero() {
		modTime = attr.ModTime.UTC().Format(time.RFC3339)
	}
	return fmt.Sprintf("%s %12s %-20s %s", kind, size, modTime, entry.Name)
}

func catCommand() *cli.Command {
	return &cli.Command{
		Name: "cat", Usage: "print files of the tree, with no mount", ArgsUsage: "PATH...",
		Description: `Rows are streamed as they are read, so a table of any size needs no cache. If a read fails part-way, the exit status is 1.

Examples:
   paimonfs cat -w /data/warehouse shop/orders/schema.json
   paimonfs cat -w /data/warehouse "shop/orders/where/amount gt 100/data.jsonl"
   paimonfs cat -w /data/warehouse --follow shop/orders/changes/jsonl`,
		Flags: treeFlags(layoutFlags(
			&cli.BoolFlag{Name: "follow", Aliases: []string{"f"}, Usage: "print each new commit's changes; PATH is a table's changes/csv, tsv or jsonl"},
			&cli.StringFlag{Name: "since", Usage: "with --follow, first print what has changed since `POINT`, such as a bookmark"},
		)...),
		Action: func(c *cli.Context) error {
			if c.Bool("follow") || c.IsSet("since") {
				return follow(c)
			}
			if err := needArgs(c, 1, -1); err != nil {
				return err
			}
			return withTree(c, func(t *tree.Tree) error {
				for _, path := range c.Args().Slice() {
					if err := t.Copy(c.Context, interruptible{c.Context, c.App.Writer}, path); err != nil {
						return err
					}
				}
				return nil
			})
		},
	}
}

// followInterval is how long cat --follow waits before it looks for a new snapshot again.
const followInterval = 500 * time.Millisecond

func follow(c *cli.Context) error {
	switch {
	case !c.Bool("follow"):
		return usagef("--since needs --follow; to print the changes once, cat DB/TABLE/since/POINT/data.csv")
	case c.IsSet("since") && c.String("since") == "":
		return usagef("--since is empty; give a POINT, such as snapshot/17")
	}
	if err := needArgs(c, 1, 1); err != nil {
		return err
	}
	return withTree(c, func(t *tree.Tree) error {
		return t.Follow(c.Context, interruptible{c.Context, c.App.Writer}, c.Args().First(), c.String("since"), followInterval)
	})
}
