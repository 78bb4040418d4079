package auth

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	// renewBefore is how long before it expires Paimon renews a credential.
	renewBefore = time.Hour
	// A credential that is already inside that hour is used for half of what is
	// left of it, within these bounds, or every request would renew it.
	minPause = 100 * time.Millisecond
	maxPause = time.Minute
)

// Lease holds a credential and renews it before it expires. It is safe for
// concurrent use, and loads one at a time.
type Lease[T any] struct {
	load func(context.Context) (value T, expires time.Time, err error)
	now  func() time.Time
	turn chan struct{} // full while someone loads

	mu       sync.Mutex // guards the rest
	value    T
	err      error // of the last load
	loaded   time.Time
	expires  time.Time // zero for never
	tried    time.Time
	renewAt  time.Time
	rejected bool
}

// NewLease loads nothing yet. A zero expiry from load means never.
func NewLease[T any](load func(context.Context) (value T, expires time.Time, err error)) *Lease[T] {
	return &Lease[T]{load: load, now: time.Now, turn: make(chan struct{}, 1)}
}

// Get returns the credential. While the old one is valid, it is the answer if a
// renewal fails or somebody else is at it.
func (l *Lease[T]) Get(ctx context.Context) (T, error) {
	value, valid, due, err := l.peek()
	if !due {
		return value, err
	}
	select {
	case l.turn <- struct{}{}:
	default:
		if valid {
			return value, nil
		}
		select {
		case l.turn <- struct{}{}:
		case <-ctx.Done():
			return value, ctx.Err()
		}
	}
	defer func() { <-l.turn }()
	if value, _, due, err = l.peek(); !due {
		return value, err
	}
	value, expires, err := l.load(ctx)
	if err != nil && ctx.Err() != nil {
		return value, ctx.Err()
	}
	l.store(value, expires, err)
	if value, valid, _, _ = l.peek(); err != nil && valid {
		slog.Warn("cannot renew a credential; using the old one while it lasts", "error", err)
		return value, nil
	}
	return value, err
}

// Reject says that the credential was refused, so that Get loads another, unless
// it has only just tried.
func (l *Lease[T]) Reject() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := l.now(); !l.rejected || now.Sub(l.tried) >= time.Second {
		l.renewAt, l.expires = now, now
	}
	l.rejected = true
}

func (l *Lease[T]) peek() (value T, valid, due bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.now()
	forever := !l.loaded.IsZero() && l.expires.IsZero()
	if valid = forever || now.Before(l.expires); !valid {
		err = l.err
	}
	return l.value, valid, !forever && !now.Before(l.renewAt), err
}

func (l *Lease[T]) store(value T, expires time.Time, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.now()
	if l.err, l.tried = err, now; err == nil {
		l.value, l.expires, l.loaded = value, expires, now
	}
	l.renewAt = now.Add(min(max(l.expires.Sub(now)/2, minPause), maxPause))
	if early := l.expires.Add(-renewBefore); early.After(l.renewAt) {
		l.renewAt = early
	}
}
