// Package safe keeps a panic in one goroutine from ending the process. A
// request's own recover does not reach the goroutines that it starts.
package safe

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"

	"golang.org/x/sync/errgroup"
)

// Recover, deferred, logs a panic and turns it into an error.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		slog.Error("recovered from a panic", "cause", cause, "stack", string(debug.Stack()))
		*err = fmt.Errorf("internal error: %v", cause)
	}
}

// Group is an errgroup.Group in which a panic is an error.
type Group struct{ group *errgroup.Group }

// NewGroup returns a group that runs at most limit functions at once, and a
// context that ends at its first error.
func NewGroup(ctx context.Context, limit int) (Group, context.Context) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	return Group{group}, ctx
}

// Go waits until there is room, and starts do.
func (g Group) Go(do func() error) {
	g.group.Go(func() (err error) {
		defer Recover(&err)
		return do()
	})
}

// Wait returns the first error, once every function has returned.
func (g Group) Wait() error { return g.group.Wait() }

// Both runs two functions at once and to their ends. Its error is the one that
// running them in turn would give.
func Both(first, second func() error) error {
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() { done <- err }()
		defer Recover(&err)
		err = second()
	}()
	return cmp.Or(first(), <-done)
}
