// Package credential lets a mount outlast its credentials: those of its config, which
// can be read again, and those that a catalog hands out for a while.
package credential

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/paimonfs/paimonfs/internal/base/health"
	"github.com/paimonfs/paimonfs/storage"
)

// Keyring opens storage with credentials that change.
type Keyring interface {
	// Current returns a store with the present credentials. If it refuses a call, renew is
	// called, and reports whether others are worth a try.
	Current(ctx context.Context) (_ storage.Store, renew func() bool, _ error)
}

// Store makes each call with a keyring's current credentials, so that a read which outlasts one set goes on with the next.
func Store(keys Keyring) storage.Store { return &store{keys} }

type store struct{ keys Keyring }

// ask tries once more if storage refuses the credentials: they may have been revoked, or the clocks may differ.
func ask[T any](ctx context.Context, s *store, call func(context.Context, storage.Store) (T, error)) (result T, _ error) {
	marked := ctx
	if health.StatOf(ctx) == nil { // a later check of the store's health comes back here, for credentials that are still good
		marked = health.WithStat(ctx, func(ctx context.Context, location string) error {
			_, err := s.Stat(ctx, location)
			return err
		})
	}
	for attempt := 1; ; attempt++ {
		current, renew, err := s.keys.Current(ctx)
		if err != nil {
			return result, err
		}
		if result, err = call(marked, current); attempt == 2 || !errors.Is(err, fs.ErrPermission) || !renew() {
			return result, err
		}
	}
}

func (s *store) run(ctx context.Context, call func(context.Context, storage.Store) error) error {
	_, err := ask(ctx, s, func(ctx context.Context, in storage.Store) (struct{}, error) { return struct{}{}, call(ctx, in) })
	return err
}

func (s *store) List(ctx context.Context, dir string) ([]storage.Info, error) {
	return ask(ctx, s, func(ctx context.Context, in storage.Store) ([]storage.Info, error) { return in.List(ctx, dir) })
}

func (s *store) Stat(ctx context.Context, location string) (storage.Info, error) {
	return ask(ctx, s, func(ctx context.Context, in storage.Store) (storage.Info, error) { return in.Stat(ctx, location) })
}

func (s *store) Open(ctx context.Context, location string, offset, length int64) (io.ReadCloser, error) {
	return ask(ctx, s, func(ctx context.Context, in storage.Store) (io.ReadCloser, error) {
		return in.Open(ctx, location, offset, length)
	})
}

func (s *store) Create(ctx context.Context, location string) (storage.Writer, error) {
	return ask(ctx, s, func(ctx context.Context, in storage.Store) (storage.Writer, error) { return in.Create(ctx, location) })
}

func (s *store) Publish(ctx context.Context, location string, data []byte) error {
	return s.run(ctx, func(ctx context.Context, in storage.Store) error { return in.Publish(ctx, location, data) })
}

func (s *store) Mkdir(ctx context.Context, dir string) error {
	return s.run(ctx, func(ctx context.Context, in storage.Store) error { return in.Mkdir(ctx, dir) })
}

func (s *store) Remove(ctx context.Context, location string) error {
	return s.run(ctx, func(ctx context.Context, in storage.Store) error { return in.Remove(ctx, location) })
}

func (s *store) Rename(ctx context.Context, from, to string) error {
	return s.run(ctx, func(ctx context.Context, in storage.Store) error { return in.Rename(ctx, from, to) })
}

// CheckPublish is what storage.CheckPublish looks for.
func (s *store) CheckPublish(ctx context.Context, dir string) error {
	return s.run(ctx, func(ctx context.Context, in storage.Store) error { return storage.CheckPublish(ctx, in, dir) })
}
