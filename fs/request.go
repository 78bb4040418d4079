package fs

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/paimonfs/paimonfs/internal/tree"
)

// signalPoll is how often an interrupted caller is checked for a signal that ends it.
const signalPoll = 50 * time.Millisecond

// request is the context of one kernel request. The kernel interrupts a request
// for any signal, but programs take EINTR from stat to mean "no such file". So
// this context ends only when the caller has a signal that terminates.
type request struct {
	context.Context
	cancel      context.CancelFunc
	interrupted <-chan struct{}
	pid         uint32 // on Linux, of the thread

	// Most requests never wait, and so never pay for a watcher.
	watchOnce sync.Once
}

// begin replaces go-fuse's context. The caller must call end.
func begin(kernel context.Context) (ctx context.Context, end context.CancelFunc) {
	r := &request{interrupted: kernel.Done()}
	if caller, ok := fuse.FromContext(kernel); ok {
		r.pid = caller.Pid
	}
	r.Context, r.cancel = context.WithCancel(tree.WithCaller(context.Background(), r))
	return r, r.cancel
}

// Process implements tree.Caller.
func (r *request) Process() int {
	process, _ := processOf(int(r.pid))
	return process
}

// Ancestors implements tree.Caller.
func (r *request) Ancestors() []int {
	var ancestors []int
	// An id can be reused during the walk, so it may lead in a circle.
	for _, parent := processOf(int(r.pid)); parent > 0 && !slices.Contains(ancestors, parent); _, parent = processOf(parent) {
		ancestors = append(ancestors, parent)
	}
	return ancestors
}

func (r *request) Done() <-chan struct{} {
	r.watchOnce.Do(func() { go r.watch() })
	return r.Context.Done()
}

func (r *request) Err() error {
	select {
	case <-r.interrupted:
		r.Done()
	default:
	}
	return r.Context.Err()
}

func (r *request) watch() {
	select {
	case <-r.Context.Done():
		return
	case <-r.interrupted:
	}
	// The kernel interrupts only once, so a later SIGKILL shows only in the process's state.
	ticker := time.NewTicker(signalPoll)
	defer ticker.Stop()
	for !terminating(r.pid) {
		select {
		case <-r.Context.Done():
			return
		case <-ticker.C:
		}
	}
	r.cancel()
}
