package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/paimonfs/paimonfs/internal/app/put"
	"github.com/paimonfs/paimonfs/internal/tree"
	"github.com/paimonfs/paimonfs/internal/tree/node"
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
			return withBackend(c, "", func(b *backend) error { return b.put(c) })
		},
	}
}

func (b *backend) put(c *cli.Context) error {
	config, err := b.treeConfig(c)
	if err != nil {
		return err
	}
	// The sources outlive a failure, so this staging need not, and a mount may hold the lasting one.
	if err := os.MkdirAll(stateHome(), 0o700); err != nil {
		return err
	}
	if config.StateDir, err = os.MkdirTemp(stateHome(), "put-"); err != nil {
		return err
	}
	defer os.RemoveAll(config.StateDir)
	config.Writable, config.TemporaryState = true, true
	t, err := tree.Open(c.Context, config)
	if err != nil {
		return err
	}

	args := c.Args().Slice()
	bar := newProgressBar(c.App.ErrWriter)
	request := put.Request{
		Sources: args[:len(args)-1], Store: b.router.Store(b.options), Timeout: c.Duration("timeout"), Options: b.options,
		Progress: bar.copying,
		Warn: func(err error) {
			bar.clear()
			fmt.Fprintln(c.App.ErrWriter, "paimonfs: warning:", b.scrub(err.Error()))
		},
	}
	if request.Target, request.Name, err = putTarget(c.Context, t, args[len(args)-1], len(request.Sources)); err == nil {
		err = put.Copy(c.Context, request)
	}
	defer bar.clear()
	if commitErr := awaitCommits(c.Context, t.Close, t.Pending, bar.show); commitErr != nil {
		return errors.Join(err, fmt.Errorf("not everything was committed; run the command again: %w", commitErr))
	}
	return err
}

// putTarget finds the directory that a PATH names or, as cp does, the directory and name of a single file.
func putTarget(ctx context.Context, t *tree.Tree, target string, sources int) (dir node.MutableDir, name string, err error) {
	found, err := t.Walk(ctx, target)
	_, isDir := found.(node.Dir)
	if err != nil && tree.Errno(err) != syscall.ENOENT {
		return nil, "", err
	}
	if !isDir {
		parent, base := path.Split(strings.TrimRight(target, "/"))
		if found, err = t.Walk(ctx, parent); err != nil {
			return nil, "", err
		}
		name = base
	}
	blobDir, ok := found.(put.Dir)
	if !ok {
		return nil, "", fmt.Errorf("%s is not in a blob directory, such as DB/TABLE/blobs/", target)
	}
	if name == "" || sources == 1 && !strings.HasSuffix(target, "/") {
		return blobDir, name, nil
	}
	made, err := blobDir.Mkdir(ctx, name)
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", target, err)
	}
	return made.(node.MutableDir), "", nil
}

// progressBar keeps one line of a terminal up to date. Anywhere else it prints nothing.
type progressBar struct {
	terminal *os.File
	drawn    time.Time
}

func newProgressBar(out io.Writer) *progressBar {
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return &progressBar{terminal: file}
	}
	return &progressBar{}
}

func (b *progressBar) copying(p put.Progress) {
	if time.Since(b.drawn) < 100*time.Millisecond {
		return
	}
	b.drawn = time.Now()
	const width = 24
	filled := int(min(p.Bytes*width/max(p.TotalBytes, 1), width))
	b.show(fmt.Sprintf("[%-*s] %d/%d files, %s of %s", width, strings.Repeat("=", filled),
		p.Files, p.TotalFiles, size(p.Bytes), size(p.TotalBytes)))
}

func (b *progressBar) show(line string) {
	if b.terminal != nil {
		fmt.Fprint(b.terminal, "\r\x1b[K", line)
	}
}

func (b *progressBar) clear() { b.show("") }
