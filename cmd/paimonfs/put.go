package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/paimonfs/paimonfs/internal/app"
	"github.com/paimonfs/paimonfs/internal/app/put"
	"github.com/paimonfs/paimonfs/internal/tree"
)

func putCommand() *cli.Command {
	return &cli.Command{
		Name: "put", Usage: "copy files or URIs into a blob directory, and commit them", ArgsUsage: "SOURCE... PATH",
		Description: put.SourceHelp + `

PATH is a directory under a table's blobs/, made if need be when it ends in a slash; or the new name of a single source.
-o ` + put.NullOnMissingFile + `=true and -o ` + put.NullOnFetchFailure + `=true override the table's options.

Examples:
   paimonfs put -w /data/warehouse cat.jpg holiday/ media/photos/blobs/
   paimonfs put -w /data/warehouse 's3://bucket/pack.bin#offset=512&length=4096' media/photos/blobs/dog.jpg`,
		Flags: treeFlags(),
		Action: func(c *cli.Context) error {
			if err := needArgs(c, 2, -1); err != nil {
				return err
			}
			return withApp(c, "", func(a *app.App) error { return putFiles(c, a) })
		},
	}
}

func putFiles(c *cli.Context, a *app.App) error {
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

	args := c.Args().Slice()
	target := args[len(args)-1]
	bar := newProgressBar(c.App.ErrWriter)
	request := put.Request{
		Sources: args[:len(args)-1], Store: a.Store(), Timeout: c.Duration("timeout"), Options: a.Options(),
		Progress: bar.copying,
		Warn: func(err error) {
			bar.clear()
			warn(c, a.Scrub(err.Error()))
		},
	}
	if request.Target, request.Name, err = put.FindTarget(c.Context, t, target, len(request.Sources)); err == nil {
		err = put.Copy(c.Context, request)
		t.Record(c.Context, "put", target, err)
	}
	defer bar.clear()
	if commitErr := awaitCommits(c.Context, t.Close, t.Pending, bar.show); commitErr != nil {
		return errors.Join(err, fmt.Errorf("not everything was committed; run the command again: %w", commitErr))
	}
	return err
}
