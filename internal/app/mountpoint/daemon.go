package mountpoint

import (
	"context"
	"errors"
	"syscall"
	"time"
)

// Daemon is the process that serves a mount.
type Daemon struct {
	pid     int
	started string // tells it from a later process with its pid; empty if it cannot be seen
}

// FindDaemon finds the process that says its pid is pid. One in another pid namespace is not found.
func FindDaemon(pid int) Daemon { return Daemon{pid, daemonStart(pid)} }

// AwaitExit reports whether the daemon has gone within some time.
func (d Daemon) AwaitExit(ctx context.Context, patience time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for d.running() {
		if ctx.Err() != nil {
			return false
		}
		time.Sleep(5 * time.Millisecond)
	}
	return true
}

func (d Daemon) running() bool { return d.started != "" && daemonStart(d.pid) == d.started }

// End asks the daemon to commit and exit.
func (d Daemon) End() error {
	if !d.running() {
		return nil
	}
	if err := syscall.Kill(d.pid, syscall.SIGTERM); !errors.Is(err, syscall.ESRCH) {
		return err
	}
	return nil
}
