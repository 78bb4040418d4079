package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/paimonfs/paimonfs/internal/app/mountpoint"
	"github.com/paimonfs/paimonfs/internal/tree"
)

func unmountCommand() *cli.Command {
	return &cli.Command{
		Name: "unmount", Aliases: []string{"umount"}, Usage: "commit what is staged, and unmount", ArgsUsage: "MOUNTPOINT",
		Description: `If something cannot be committed, it stays staged for the next mount and the exit status is 1.
It is also 1 if a closed file has gone to lost+found, and no sync has said so yet.

Example:
   paimonfs unmount ~/lake`,
		Action: withControl(unmount),
	}
}

func unmount(c *cli.Context, m control) error {
	if mountpoint.Dead(m.dir) {
		fmt.Fprintln(c.App.ErrWriter, "paimonfs: the daemon had died; whatever it had staged is committed by the next writable mount")
		return mountpoint.Detach(m.dir)
	}
	s, err := m.status()
	if errors.Is(err, os.ErrPermission) {
		// Root may unmount another user's mount, though not look into it. The daemon still commits.
		if err := mountpoint.Unmount(m.dir); err != nil {
			return fmt.Errorf("cannot unmount %s: %w", m.dir, err)
		}
		return nil
	}
	if mountpoint.IsNFS(m.dir) {
		return unmountClient(c, m, s.PID)
	}
	commitErr := m.commit(c, tree.ControlDir)
	if c.Err() != nil {
		return commitErr
	}
	if changes, bytes := m.pending(); commitErr != nil && changes > 0 {
		commitErr = fmt.Errorf("%w\nWhat is left (%s) stays staged, and the next writable mount commits it", commitErr, backlog(changes, bytes))
	}
	daemon := mountpoint.FindDaemon(s.PID)
	connection := daemon.Connection(m.dir)
	if err := mountpoint.UnmountWhenIdle(m.dir, time.Second); err != nil {
		return errors.Join(commitErr, fmt.Errorf("cannot unmount %s: %w", m.dir, err))
	}
	return errors.Join(commitErr, awaitDaemon(c, daemon, connection))
}

const (
	// usualExit is how long an unmounted daemon takes to end, unless it is committing or is mounted elsewhere too.
	usualExit   = 200 * time.Millisecond
	longestExit = 30 * time.Second
)

// awaitDaemon returns once the state directory is free. A daemon goes on while any bind mount of it is left,
// so this ends it then. connection is empty if what was unmounted was itself such a one.
func awaitDaemon(c *cli.Context, daemon mountpoint.Daemon, connection string) error {
	if daemon.AwaitExit(c.Context, usualExit) || connection == "" {
		return nil
	}
	if holders := mountpoint.Holders(connection); len(holders) > 0 {
		fmt.Fprintf(c.App.ErrWriter, "paimonfs: it is also mounted on %s; ending the daemon, so that will answer no more\n", strings.Join(holders, "; and on "))
		if err := daemon.End(); err != nil {
			return fmt.Errorf("cannot end the daemon: %w", err)
		}
	}
	if !daemon.AwaitExit(c.Context, longestExit) {
		return errors.New("it is unmounted, but its daemon goes on, and holds the state directory; a mount namespace that this user cannot see may have a bind mount")
	}
	return nil
}
