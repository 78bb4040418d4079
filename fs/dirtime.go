package fs

import (
	"context"
	"sync"
	"syscall"
	"time"

	gofs "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// rootTimeWait is how long a stat of the top directory waits for its time. The
// way to sys/ and the commands that control a mount lead through that stat, and
// must work during an outage.
const rootTimeWait = time.Second

var _ gofs.NodeGetattrer = (*dirInode)(nil)

// Getattr succeeds even if the time cannot be read. A lookup or listing then reports the cause.
func (d *dirInode) Getattr(kernel context.Context, _ gofs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	ctx, end := begin(kernel)
	defer end()
	var expires time.Time
	if d.IsRoot() {
		expires = d.fsys.rootTime.refresh(ctx, d)
	} else {
		expires = d.refreshTime(ctx)
	}
	if ctx.Err() != nil {
		return syscall.EINTR
	}
	current := d.node()
	d.fillAttr(current, &out.Attr)
	// Our own changes must show at once.
	if _, timed := current.(node.Timed); !timed || !d.fsys.writable {
		out.SetTimeout(max(time.Until(expires), 0))
	}
	return 0
}

// refreshTime brings the directory's node and time up to date, and returns until when they hold.
func (d *dirInode) refreshTime(ctx context.Context) (expires time.Time) {
	bound, _ := d.consult(ctx, func(ctx context.Context, dir node.Dir) error {
		timed, ok := dir.(node.Timed)
		if !ok {
			return nil
		}
		modTime, err := timed.ModTime(ctx)
		if err == nil {
			d.modTime.Store(&modTime)
		}
		return err
	})
	return bound.expires
}

// fillAttr shows a Timed directory's last time, so that a failure does not move it back.
func (d *dirInode) fillAttr(n node.Node, out *fuse.Attr) {
	d.fsys.fillAttr(n, out)
	if _, timed := n.(node.Timed); !timed {
		return
	}
	if last := d.modTime.Load(); last != nil && !last.IsZero() {
		out.SetTimes(last, last, last)
	}
}

// rootTime refreshes the top directory's time in the background, one refresh at a time.
type rootTime struct {
	mu      sync.Mutex
	running *timeRefresh
}

type timeRefresh struct {
	deadline time.Time // when callers stop waiting for it
	done     chan struct{}
	expires  time.Time // set before done is closed
}

// refresh is root.refreshTime, but returns zero if that takes more than rootTimeWait.
func (t *rootTime) refresh(ctx context.Context, root *dirInode) (expires time.Time) {
	t.mu.Lock()
	if t.running == nil {
		t.running = &timeRefresh{deadline: time.Now().Add(rootTimeWait), done: make(chan struct{})}
		go t.run(t.running, root)
	}
	refresh := t.running
	t.mu.Unlock()
	select {
	case <-refresh.done:
		return refresh.expires
	case <-time.After(time.Until(refresh.deadline)):
	case <-ctx.Done():
	}
	return time.Time{}
}

// run ends with the storage's timeout, or when the cache is closed.
func (t *rootTime) run(refresh *timeRefresh, root *dirInode) {
	defer func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.running = nil
		close(refresh.done)
	}()
	defer safe.Recover(new(error))
	refresh.expires = root.refreshTime(context.Background())
}
