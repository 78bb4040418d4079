// Package watch cancels a call that has stopped moving, yet lets a long healthy
// one finish. The router sets the watch; back ends report progress to it
// through the context.
package watch

import (
	"context"
	"errors"
	"sync"
	"time"
)

// ErrStalled is the cause of a context that a Watchdog cancelled.
var ErrStalled = errors.New("stalled")

type contextKey struct{}

// Watchdog watches one call, or one stream. Its clock runs only inside Guard, so a
// caller may pause between reads for as long as it likes.
type Watchdog struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timeout time.Duration

	mu    sync.Mutex
	timer *time.Timer
	armed bool
}

// New returns a Watchdog and the context that it governs, until Stop.
func New(ctx context.Context, timeout time.Duration) (context.Context, *Watchdog) {
	d := &Watchdog{timeout: timeout}
	d.ctx, d.cancel = context.WithCancelCause(context.WithValue(ctx, contextKey{}, d))
	return d.ctx, d
}

// Guard runs call, and cancels the context if the timeout passes without
// progress. A call that then fails gives ErrStalled.
func (d *Watchdog) Guard(call func() error) error {
	d.arm(true)
	err := call()
	d.arm(false)
	if err != nil && errors.Is(context.Cause(d.ctx), ErrStalled) {
		return ErrStalled
	}
	return err
}

func (d *Watchdog) arm(armed bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.armed = armed
	switch {
	case !armed:
		d.timer.Stop()
	case d.timer == nil:
		d.timer = time.AfterFunc(d.timeout, func() { d.cancel(ErrStalled) })
	default:
		d.timer.Reset(d.timeout)
	}
}

// Stop cancels the context.
func (d *Watchdog) Stop() { d.cancel(nil) }

// Progress restarts the clock of the Watchdog that governs ctx, if there is one.
func Progress(ctx context.Context) {
	d, ok := ctx.Value(contextKey{}).(*Watchdog)
	if !ok {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.armed {
		d.timer.Reset(d.timeout)
	}
}

// Timeout is the timeout of the Watchdog that governs ctx, or zero. A back end with
// several servers to choose from gives each a part of it.
func Timeout(ctx context.Context) time.Duration {
	if d, ok := ctx.Value(contextKey{}).(*Watchdog); ok {
		return d.timeout
	}
	return 0
}
