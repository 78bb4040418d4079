package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/paimonfs/paimonfs/internal/rows/render"
	"github.com/paimonfs/paimonfs/internal/tree"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// treeConfig reads the flags that shape the tree, with or without a mount.
func (b *backend) treeConfig(c *cli.Context) (tree.Config, error) {
	config := tree.Config{
		Catalog: b.catalog, Table: b.table, Cache: b.cache, Status: b.status,
		Root: c.String("root"), ListData: listData(c),
	}
	for _, format := range config.ListData {
		if !slices.Contains(render.Formats, render.Format(format)) {
			return config, usagef("--list-data: there is no format %q; the formats are %v", format, render.Formats)
		}
	}
	for _, prefix := range c.StringSlice("allow-uri") {
		config.AllowURI = append(config.AllowURI, cleanLocation(prefix))
	}
	var err error
	if config.WriterZone, err = writerZone(c); err != nil {
		return config, err
	}
	config.RawLayout, err = rawLayout(c)
	return config, err
}

// withTree runs use on a read-only tree.
func withTree(c *cli.Context, use func(*tree.Tree) error) error {
	return withBackend(c, "", func(b *backend) error {
		config, err := b.treeConfig(c)
		if err != nil {
			return err
		}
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
	found, err := t.Walk(c.Context, path)
	if err != nil {
		return err
	}
	var listing node.Listing = node.Entries{{Name: path, Node: found}}
	if dir, ok := found.(node.Dir); ok {
		if listing, err = dir.List(c.Context); err != nil {
			return fmt.Errorf("%s: %w", cmp.Or(path, "/"), err)
		}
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
   paimonfs cat -w /data/warehouse "shop/orders/where/amount gt 100/data.jsonl"`,
		Flags: treeFlags(layoutFlags()...),
		Action: func(c *cli.Context) error {
			if err := needArgs(c, 1, -1); err != nil {
				return err
			}
			return withTree(c, func(t *tree.Tree) error {
				for _, path := range c.Args().Slice() {
					found, err := t.Walk(c.Context, path)
					if err != nil {
						return err
					}
					if err := copyOut(c.Context, c.App.Writer, found); err != nil {
						return fmt.Errorf("%s: %w", path, err)
					}
				}
				return nil
			})
		},
	}
}

func copyOut(ctx context.Context, out io.Writer, n node.Node) error {
	if streamer, ok := n.(tree.Streamer); ok {
		return streamer.Stream(ctx, out)
	}
	file, ok := n.(node.File)
	if !ok {
		return errors.New("is a directory")
	}
	reader, err := file.Open(ctx)
	if err != nil {
		return err
	}
	defer reader.Close()
	buffer := make([]byte, 1<<20)
	for offset := int64(0); ; offset += int64(len(buffer)) {
		count, err := reader.ReadAt(ctx, buffer, offset)
		if err == nil {
			_, err = out.Write(buffer[:count])
		}
		if err != nil || count < len(buffer) {
			return cmp.Or(err, ctx.Err())
		}
	}
}
