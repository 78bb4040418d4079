package mountpoint

import (
	"context"
	"time"
)

// Daemon is the process that serves a mount.
type Daemon struct {
	pid     int
	started string // tells it from a later process with its pid; empty if it cannot be seen
}

// FindDaemon finds the process that says its pid is pid. One in another pid namespace is not found.
func FindDaemon(pid int) Daemon { return Daemon{pid, daemonStart(pid)} }

// maxExitWait bounds the wait for a daemon that still serves the mount in
// another mount namespace, and so does not exit.
const maxExitWait = 30 * time.Second

// AwaitExit returns once the daemon has gone, or has had time enough.
func (d Daemon) AwaitExit(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, maxExitWait)
	defer cancel()
	for d.started != "" && daemonStart(d.pid) == d.started && ctx.Err() == nil {
		time.Sleep(5 * time.Millisecond)
	}
}
