package metastore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/storekind"
	"github.com/paimonfs/paimonfs/storage"
)

const (
	firstLockPause = 10 * time.Millisecond
	// releasePause is the time between attempts to give up a lock while its server is away.
	releasePause = time.Second
)

// ErrLockLost is the cause of a cancellation by Lock.Keep.
var ErrLockLost = errors.New("the catalog's lock was lost")

// Lock is one use of a lock in a server. Its methods are called in order, one at a time.
type Lock interface {
	// Try asks for the lock without waiting. It is repeated until it gives true or an error.
	Try(ctx context.Context) (held bool, err error)
	// Keep holds on to the lock until ctx ends. If it cannot, it returns ErrLockLost
	// before the server gives the lock to another writer.
	Keep(ctx context.Context) error
	// Release undoes whatever Try may have done, even a Try that failed. It can be repeated.
	Release(ctx context.Context) error
}

// locker takes a catalog's locks where Java's AbstractCatalog would.
type locker struct {
	registry          Registry
	enabled           bool
	foreign           string // a lock.type that is not this registry's
	timeout, maxPause time.Duration

	closing  context.Context
	stop     context.CancelFunc
	releases sync.WaitGroup // those that go on in the background
}

func newLocker(registry Registry, lockType string, values map[string]string) (*locker, error) {
	scheme, _, _ := storage.Split(values["warehouse"])
	o := &Options{Values: values}
	l := &locker{
		registry: registry, enabled: o.Flag("lock.enabled", storekind.Of(scheme).ObjectStore),
		timeout: o.Duration("lock-acquire-timeout", 8*time.Minute), maxPause: o.Duration("lock-check-max-sleep", 8*time.Second),
	}
	if o.Err() != nil {
		return nil, o.Err()
	}
	if given := strings.TrimSpace(values["lock.type"]); l.enabled && given != "" && given != lockType {
		l.foreign = given
	}
	l.closing, l.stop = context.WithCancel(context.Background())
	return l, nil
}

// unwritable is TableInfo.Unwritable.
func (l *locker) unwritable() string {
	if l.foreign == "" {
		return ""
	}
	return fmt.Sprintf("the catalog's writers share a lock (lock.type=%s) that paimonfs cannot take; if they do not use it, remove that option", l.foreign)
}

// run calls work under the locks of some object names. It takes them in Java's order, so that nobody deadlocks.
func (l *locker) run(ctx context.Context, ids []catalog.Identifier, work func(context.Context) error) error {
	switch {
	case l.foreign != "":
		return fmt.Errorf("%s: %w", l.unwritable(), errors.ErrUnsupported)
	case !l.enabled || len(ids) == 0:
		return work(ctx)
	}
	ids = slices.Compact(slices.SortedFunc(slices.Values(ids), func(a, b catalog.Identifier) int {
		return slices.Compare([]string{a.Database, a.Object}, []string{b.Database, b.Object})
	}))
	lock := l.registry.NewLock(ids[0])
	defer l.release(ctx, ids[0], lock)
	if err := l.acquire(ctx, lock); err != nil {
		return fmt.Errorf("take the lock of table %s: %w", ids[0], err)
	}
	held, cancel := context.WithCancelCause(ctx)
	var keeper sync.WaitGroup
	keeper.Go(func() { cancel(lock.Keep(held)) })
	defer keeper.Wait()
	defer cancel(nil)
	err := l.run(held, ids[1:], work)
	if cause := context.Cause(held); err != nil && errors.Is(cause, ErrLockLost) {
		return fmt.Errorf("table %s: %w", ids[0], cause)
	}
	return err
}

func (l *locker) acquire(ctx context.Context, lock Lock) error {
	start := time.Now()
	for pause := firstLockPause; ctx.Err() == nil; pause = min(2*pause, time.Second) {
		// A request that is cut short could leave a lock that nobody knows of.
		if held, err := lock.Try(context.WithoutCancel(ctx)); held || err != nil {
			return err
		}
		if time.Since(start) >= l.timeout {
			return fmt.Errorf("another writer has held it for %v (lock-acquire-timeout)", l.timeout)
		}
		sleep(ctx, max(firstLockPause, min(pause/2+rand.N(pause/2), l.maxPause)))
	}
	return ctx.Err()
}

// release outlasts an outage, since every writer of the table waits for it.
func (l *locker) release(ctx context.Context, id catalog.Identifier, lock Lock) {
	err := lock.Release(context.WithoutCancel(ctx))
	if err == nil {
		return
	}
	slog.Warn("a table's lock may still be held", "table", id.String(), "error", err)
	l.releases.Go(func() {
		for errors.Is(err, storage.ErrUnavailable) && sleep(l.closing, releasePause) {
			err = lock.Release(l.closing)
		}
	})
}

func (l *locker) close() {
	l.stop()
	l.releases.Wait()
}

// sleep reports whether ctx lasted.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
