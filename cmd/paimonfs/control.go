package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/paimonfs/paimonfs/internal/app/mountpoint"
	"github.com/paimonfs/paimonfs/internal/tree"
	"github.com/paimonfs/paimonfs/internal/tree/status"
)

// control reaches a running daemon through the files of its own mount.
type control struct{ dir string }

// withControl runs a command whose one argument is a mountpoint, or a path in a mount.
func withControl(use func(*cli.Context, control) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		if err := needArgs(c, 1, 1); err != nil {
			return err
		}
		given := c.Args().First()
		dir, below, err := mountpoint.Find(given)
		if err != nil {
			return err
		}
		// A mistyped path must not unmount the mount that holds it.
		if c.Command.Name == "unmount" && below {
			return fmt.Errorf("%s is inside the mount on %s; leave it, and run `paimonfs unmount %s`", given, dir, shellQuote(dir))
		}
		if c.Command.Name != "unmount" {
			dir = mountpoint.Top(dir)
		}
		if c.Command.Name != "unmount" && mountpoint.Dead(dir) {
			return fmt.Errorf("the daemon of %s has died; mount it again, which also commits what it had staged", dir)
		}
		return use(c, control{dir})
	}
}

func (m control) read(name string) ([]byte, error) {
	return os.ReadFile(filepath.Join(m.dir, tree.ControlDir, name))
}

func (m control) status() (status.Status, error) {
	data, err := m.read("status.json")
	if err != nil {
		return status.Status{}, err
	}
	return status.Parse(data)
}

func (m control) pending() (changes int, bytes int64) {
	s, _ := m.status() // it only adds detail
	return s.Writes.PendingChanges, s.Writes.PendingBytes
}

// commit fsyncs a directory of the mount, which returns once what is staged is committed.
func (m control) commit(c *cli.Context, subdirectory string) error {
	err := awaitCommits(c.Context, func(ctx context.Context) error {
		dir, err := os.Open(filepath.Join(m.dir, subdirectory))
		if err != nil {
			return err
		}
		done := make(chan error, 1)
		go func() { done <- errors.Join(dir.Sync(), dir.Close()) }()
		select {
		case err := <-done:
			return err
		case <-ctx.Done():
			return errors.New("interrupted; the daemon goes on committing")
		}
	}, m.pending, func(progress string) { fmt.Fprintln(c.App.ErrWriter, "paimonfs:", progress) })
	if err == nil || c.Err() != nil {
		return err
	}
	// The errno says little; the daemon has the sentence.
	if recent := m.recentErrors(1); len(recent) == 1 {
		return fmt.Errorf("not everything is committed: %s", recent[0])
	}
	return err
}

// awaitCommits runs commit, reporting each second how much is left.
func awaitCommits(ctx context.Context, commit func(context.Context) error, pending func() (int, int64), report func(string)) error {
	done := make(chan error, 1)
	go func() { done <- commit(ctx) }()
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case err := <-done:
			return err
		case <-ticker.C:
			if changes, bytes := pending(); changes > 0 {
				report("committing " + backlog(changes, bytes))
			}
		}
	}
}

func syncCommand() *cli.Command {
	return &cli.Command{
		Name: "sync", Usage: "commit every file that has been written and closed", ArgsUsage: "MOUNTPOINT",
		Description: `Any path in the mount will do for MOUNTPOINT; the whole mount is committed.

Example:
   cp cat.jpg ~/lake/media/photos/blobs/ && paimonfs sync ~/lake`,
		Action: withControl(func(c *cli.Context, m control) error { return m.commit(c, "") }),
	}
}
