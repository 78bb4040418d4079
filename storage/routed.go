package storage

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"

	"github.com/paimonfs/paimonfs/storage/internal/watch"
)

// routed is a Router seen with one set of options.
type routed struct {
	router  *Router
	options map[string]string
	digest  [sha256.Size]byte
	scrub   func(string) string
}

// scrubbedError keeps its cause for errors.As, and its secrets out of its text.
type scrubbedError struct {
	cause error
	scrub func(string) string
}

func (e *scrubbedError) Error() string { return e.scrub(e.cause.Error()) }
func (e *scrubbedError) Unwrap() error { return e.cause }

func (s *routed) hideSecrets(err error) error {
	if err == nil {
		return nil
	}
	return &scrubbedError{err, s.scrub}
}

// finish turns the last attempt's error into the caller's. A caller that gave
// up says nothing about the store's health.
func (s *routed) finish(ctx context.Context, b *backend, op, location string, err error) error {
	if err != nil && ctx.Err() != nil {
		return s.hideSecrets(&fs.PathError{Op: op, Path: location, Err: ctx.Err()})
	}
	err = s.hideSecrets(err)
	b.endpoint.record(err)
	// Only what was read shows that a Stat of it is allowed.
	s.noteTarget(ctx, b.endpoint, location, isAnswer(err) && (op == "list" || op == "stat" || op == "read"))
	return err
}

// once makes a single attempt at a call that leaves nothing open.
func (b *backend) once(ctx context.Context, op, location string, call func(context.Context, Store) error) error {
	ctx, watchdog := watch.New(ctx, b.endpoint.config.Timeout)
	defer watchdog.Stop()
	return b.endpoint.request(ctx, watchdog, op, location, func() error { return call(ctx, b.Store) })
}

// do makes a call that is safe to repeat.
func (s *routed) do(ctx context.Context, op, location string, call func(context.Context, Store) error) error {
	b, err := s.backend(location)
	if err != nil {
		return err
	}
	err = b.endpoint.retry(ctx, func() error { return b.once(ctx, op, location, call) })
	return s.finish(ctx, b, op, location, err)
}

func (s *routed) List(ctx context.Context, dir string) (children []Info, err error) {
	err = s.do(ctx, "list", dir, func(ctx context.Context, store Store) (err error) {
		children, err = store.List(ctx, dir)
		return err
	})
	return children, err
}

func (s *routed) Stat(ctx context.Context, location string) (info Info, err error) {
	if ctx.Value(checkKey{}) != nil {
		return s.statForCheck(ctx, location)
	}
	err = s.do(ctx, "stat", location, func(ctx context.Context, store Store) (err error) {
		info, err = store.Stat(ctx, location)
		return err
	})
	return info, err
}

func (s *routed) Publish(ctx context.Context, location string, data []byte) error {
	b, err := s.backend(location)
	if err != nil {
		return err
	}
	return s.do(ctx, "publish", location, func(ctx context.Context, store Store) error {
		err := store.Publish(ctx, location, data)
		if err == nil {
			b.endpoint.count(func(c *Counters) { c.BytesWritten += int64(len(data)) })
		}
		return err
	})
}

func (s *routed) Mkdir(ctx context.Context, dir string) error {
	return s.do(ctx, "mkdir", dir, func(ctx context.Context, store Store) error { return store.Mkdir(ctx, dir) })
}

func (s *routed) Remove(ctx context.Context, location string) error {
	return s.do(ctx, "remove", location, func(ctx context.Context, store Store) error { return store.Remove(ctx, location) })
}

// Rename is never repeated: after a lost reply the second attempt would report
// a missing source, or move something new that has taken its name.
func (s *routed) Rename(ctx context.Context, from, to string) error {
	b, err := s.backend(from)
	if err != nil {
		return err
	}
	target, err := s.backend(to)
	if err != nil {
		return err
	}
	if target.endpoint != b.endpoint {
		return fmt.Errorf("rename from %s to %s: %w", b.endpoint.name, target.endpoint.name, errors.ErrUnsupported)
	}
	err = b.once(ctx, "rename", from, func(ctx context.Context, store Store) error { return store.Rename(ctx, from, to) })
	return s.finish(ctx, b, "rename", from, err)
}

// CheckPublish is not counted as a request, since it nearly never makes one.
func (s *routed) CheckPublish(ctx context.Context, dir string) error {
	b, err := s.backend(dir)
	if err != nil {
		return err
	}
	err = b.endpoint.retry(ctx, func() error {
		ctx, watchdog := watch.New(ctx, b.endpoint.config.Timeout)
		defer watchdog.Stop()
		return b.endpoint.guard(watchdog, "probe", dir, func() error { return CheckPublish(ctx, b.Store, dir) })
	})
	if err == nil {
		return nil
	}
	return s.finish(ctx, b, "probe", dir, err)
}
