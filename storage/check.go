package storage

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/health"
)

// target is a location by which Check asks an endpoint, with the credentials that reached it.
type target struct {
	stat     health.Stat // nil in the zero value
	location string
	allowed  bool // a call on it has been let through
}

// noteTarget keeps the first location that was allowed, which is usually the
// warehouse, and the latest. Until one is allowed, the latest that was tried stands in.
func (s *routed) noteTarget(ctx context.Context, e *endpoint, location string, allowed bool) {
	t := target{health.StatOf(ctx), location, allowed}
	if t.stat == nil {
		t.stat = func(ctx context.Context, location string) error {
			_, err := s.Stat(ctx, location)
			return err
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.targets[0].allowed {
		e.targets[0] = t
	} else if allowed && location != e.targets[0].location {
		e.targets[1] = t
	}
}

// Check asks each back end that has been used whether it answers and takes our
// credentials, and brings Healthy and Refused in Stats up to date. One that has
// not answered by ctx's deadline is unhealthy. Its requests are not counted.
func (r *Router) Check(ctx context.Context) {
	r.mu.Lock()
	endpoints := slices.Collect(maps.Values(r.endpoints))
	r.mu.Unlock()
	var checks sync.WaitGroup
	for _, e := range endpoints {
		checks.Go(func() { e.check(ctx) })
	}
	checks.Wait()
}

var errNoAnswer = errors.New("no answer to a check of its health")

func (e *endpoint) check(ctx context.Context) {
	done := make(chan struct{})
	// A stat of a hung disk ignores ctx, so it has a goroutine, and only one.
	if e.checking.CompareAndSwap(false, true) {
		go func() {
			defer close(done)
			defer e.checking.Store(false)
			e.askTargets(context.WithValue(ctx, checkKey{}, true))
		}()
	}
	select {
	case <-done:
	case <-ctx.Done():
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			e.markDown(errNoAnswer, false)
		}
	}
}

// askTargets finds the credentials refused if all that they once reached is forbidden now.
func (e *endpoint) askTargets(ctx context.Context) {
	e.mu.Lock()
	targets := e.targets
	e.mu.Unlock()
	var refusal error
	for _, t := range targets {
		if t.stat == nil {
			continue
		}
		err := t.stat(ctx, t.location)
		switch _, fromStore := errors.AsType[*scrubbedError](err); {
		case ctx.Err() != nil:
			return
		case err != nil && !fromStore: // the catalog gave no credentials, which says nothing of the store
		case errors.Is(err, ErrUnavailable):
			e.markDown(err, false)
			return
		case errors.Is(err, health.ErrCredentials), errors.Is(err, fs.ErrPermission) && t.allowed:
			refusal = err
		default:
			e.count(func(c *Counters) { c.Healthy, c.Refused = true, false })
			return
		}
	}
	if refusal != nil {
		e.markDown(refusal, true)
	}
}

func (e *endpoint) markDown(err error, refused bool) {
	message := err.Error()
	e.count(func(c *Counters) {
		c.Healthy, c.Refused = false, refused
		c.LastError, c.LastErrorTime = message, time.Now()
	})
}

// checkKey marks the context of a Stat that Check makes.
type checkKey struct{}

// statForCheck takes no slot, since a busy store is not a dead one. It makes a
// second attempt, as one broken connection is no outage either.
func (s *routed) statForCheck(ctx context.Context, location string) (Info, error) {
	b, err := s.backend(location)
	if err != nil {
		return Info{}, err
	}
	info, err := b.Stat(ctx, location)
	if errors.Is(err, ErrUnavailable) {
		info, err = b.Stat(ctx, location)
	}
	return info, s.hideSecrets(err)
}
