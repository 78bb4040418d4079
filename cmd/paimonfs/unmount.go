package main

import (
	"errors"
	"fmt"
	"os"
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
	commitErr := m.commit(c, tree.ControlDir)
	if c.Err() != nil {
		return commitErr
	}
	if changes, bytes := m.pending(); commitErr != nil && changes > 0 {
		commitErr = fmt.Errorf("%w\nWhat is left (%s) stays staged, and the next writable mount commits it", commitErr, backlog(changes, bytes))
	}
	daemon := mountpoint.FindDaemon(s.PID)
	if err := unmountWhenIdle(m.dir); err != nil {
		return errors.Join(commitErr, fmt.Errorf("cannot unmount %s: %w", m.dir, err))
	}
	// Its state directory is free only once it has gone.
	daemon.AwaitExit(c.Context)
	return commitErr
}

// unmountWhenIdle allows for files that are closed, but that the kernel has yet to release.
func unmountWhenIdle(dir string) error {
	err := mountpoint.Unmount(dir)
	for pause := 5 * time.Millisecond; errors.Is(err, mountpoint.ErrBusy) && pause < time.Second; pause *= 2 {
		time.Sleep(pause)
		err = mountpoint.Unmount(dir)
	}
	return err
}
