package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/paimonfs/paimonfs/internal/app"
	"github.com/paimonfs/paimonfs/internal/app/put"
	"github.com/paimonfs/paimonfs/internal/tree"
)

func putCommand() *cli.Command {
	return &cli.Command{
		Name: "put", Usage: "load files as rows, or copy them into a blob directory", ArgsUsage: "SOURCE... PATH",
		Description: put.SourceHelp + `

For rows, PATH is a table's insert/, overwrite/, delete/ or update/, or as/WORDS/ in one of them. Each file is one
commit, in the order given, and the first that fails ends the command. The source - is standard input.

For blobs, PATH is a directory under a table's blobs/, made if need be when it ends in a slash; or the new name of a single source.
-o ` + put.NullOnMissingFile + `=true and -o ` + put.NullOnFetchFailure + `=true override the table's options.

Examples:
   paimonfs put -w /data/warehouse monday.csv tuesday.xlsx shop/orders/insert/
   ./export | paimonfs put -w /data/warehouse --format csv - shop/orders/insert/as/dayfirst/
   paimonfs put -w /data/warehouse cat.jpg holiday/ media/photos/blobs/
   paimonfs put -w /data/warehouse 's3://bucket/pack.bin#offset=512&length=4096' media/photos/blobs/dog.jpg`,
		Flags: treeFlags(formatFlag(), &cli.BoolFlag{Name: "allow-delete", Usage: "allow overwrite/ and delete/, and NULL in place of a blob"}),
		Action: func(c *cli.Context) error {
			if err := needArgs(c, 2, -1); err != nil {
				return err
			}
			return withApp(c, "", func(a *app.App) error {
				return withWritableTree(c, a, func(t *tree.Tree) error { return putFiles(c, a, t) })
			})
		},
	}
}

// withWritableTree runs use on a tree of its own. If use fails, what it has left staged is dropped.
func withWritableTree(c *cli.Context, a *app.App, use func(*tree.Tree) error) error {
	config, err := treeConfig(c)
	if err != nil {
		return err
	}
	// A mount may hold the default state directory. A temporary one will do: after a failure, the sources are still there.
	if err := os.MkdirAll(app.StateHome(), 0o700); err != nil {
		return err
	}
	if config.StateDir, err = os.MkdirTemp(app.StateHome(), "put-"); err != nil {
		return err
	}
	defer os.RemoveAll(config.StateDir)
	config.Writable, config.TemporaryState = true, true
	t, err := tree.Open(c.Context, a.TreeConfig(config))
	if err != nil {
		return err
	}
	if err = use(t); err == nil {
		return closeTree(c, t)
	}
	ctx, stop := context.WithCancel(c.Context)
	defer stop()
	if pending, _ := t.Pending(); pending > 0 {
		stop()
		_ = t.Close(ctx) // which says that those are not committed
		return err
	}
	return errors.Join(err, closeTree(c, t))
}

// closeTree commits what is staged, and checks that the commits still stand. A second call does nothing.
func closeTree(c *cli.Context, t *tree.Tree) error {
	bar := newProgressBar(c.App.ErrWriter)
	defer bar.clear()
	if err := awaitCommits(c.Context, t.Close, t.Pending, bar.show); err != nil {
		return fmt.Errorf("not everything was committed; run the command again: %w", err)
	}
	return nil
}

func putFiles(c *cli.Context, a *app.App, t *tree.Tree) error {
	sources, target := c.Args().Slice()[:c.NArg()-1], c.Args().Get(c.NArg()-1)
	if folder, name := put.FindFolder(c.Context, t, target, len(sources)); folder != nil {
		return putRows(c, a, t, sources, folder, name)
	}
	// The blobs that are whole are committed even if another has failed.
	err := putBlobs(c, a, t, sources, target)
	return errors.Join(err, closeTree(c, t))
}

func putBlobs(c *cli.Context, a *app.App, t *tree.Tree, sources []string, target string) (err error) {
	bar, nulls := newProgressBar(c.App.ErrWriter), put.Nulls{}
	request := put.Request{
		Sources: sources, Timeout: c.Duration("timeout"), Options: a.Options(), Store: a.Store(),
		Progress: bar.copying,
		Warn: func(err error) {
			bar.clear()
			nulls.Add(err)
			warn(c, a.Scrub(err.Error()))
		},
	}
	if request.Target, request.Name, err = put.FindTarget(c.Context, t, target, len(sources)); err != nil {
		return err
	}
	if c.IsSet("format") {
		return usagef("--format is for rows, and %s takes blobs", target)
	}
	if schema, _, _ := request.Target.(put.Dir).Describe(); schema != nil && slices.ContainsFunc(sources, put.IsRemote) {
		if request.Store, err = a.BlobSources(c.Context, schema); err != nil {
			return err
		}
	}
	err = put.Copy(c.Context, request)
	t.Record(c.Context, "put", target, err)
	if bar.clear(); len(nulls) > 0 {
		warn(c, "values written as NULL, by cause: "+nulls.String())
	}
	return err
}
