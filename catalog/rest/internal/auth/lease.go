package auth

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/paimonfs/paimonfs/catalog/rest/internal/wire"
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
type Lease[T comparable] struct {
	load func(context.Context) (value T, expires time.Time, err error)
	now  func() time.Time
	turn chan struct{} // full while someone loads

	mu   sync.Mutex // guards term
	term term[T]
}

// term is the state of a Lease since its last load.
type term[T any] struct {
	value   T
	held    bool      // value is set
	expires time.Time // zero for never
	refused bool
	err     error // of the last load
	tried   time.Time
	renewAt time.Time
}

func (t term[T]) valid(now time.Time) bool {
	return t.held && (t.expires.IsZero() || now.Before(t.expires))
}

func (t term[T]) due(now time.Time) bool {
	return t.refused || !now.Before(t.renewAt) && (!t.held || !t.expires.IsZero())
}

// result prefers a valid credential to the error of its renewal.
func (t term[T]) result(now time.Time) (T, error) {
	if t.valid(now) {
		return t.value, nil
	}
	return t.value, t.err
}

// NewLease loads nothing yet. A zero expiry from load means never.
func NewLease[T comparable](load func(context.Context) (value T, expires time.Time, err error)) *Lease[T] {
	return &Lease[T]{load: load, now: time.Now, turn: make(chan struct{}, 1)}
}

func (l *Lease[T]) current() term[T] {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.term
}

// Get returns the credential. While the old one is valid, it is the answer if a
// renewal fails or somebody else is at it.
func (l *Lease[T]) Get(ctx context.Context) (T, error) {
	t := l.current()
	if !t.due(l.now()) {
		return t.result(l.now())
	}
	select {
	case l.turn <- struct{}{}:
	default:
		if t.valid(l.now()) && !t.refused {
			return t.value, nil
		}
		select {
		case l.turn <- struct{}{}:
		case <-ctx.Done():
			return t.value, ctx.Err()
		}
	}
	defer func() { <-l.turn }()
	if t = l.current(); t.due(l.now()) {
		if err := l.renew(ctx, t); err != nil {
			return t.value, err
		}
	}
	return l.current().result(l.now())
}

// renew fails only if ctx ends. The caller holds the turn.
func (l *Lease[T]) renew(ctx context.Context, t term[T]) error {
	if t.refused {
		if err := wire.Sleep(ctx, minPause-l.now().Sub(t.tried)); err != nil {
			return err
		}
	}
	value, expires, err := l.load(ctx)
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	now := l.now()
	if t.err, t.tried, t.refused = err, now, false; err == nil {
		t.value, t.expires, t.held = value, expires, true
	} else if t.valid(now) {
		slog.Warn("cannot renew a credential; using the old one while it lasts", "error", err)
	}
	t.renewAt = now.Add(min(max(t.expires.Sub(now)/2, minPause), maxPause))
	if early := t.expires.Add(-renewBefore); early.After(t.renewAt) {
		t.renewAt = early
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.term = t
	return nil
}

// Reject says that a credential was refused. Unless it has been replaced
// already, the next Get loads another.
func (l *Lease[T]) Reject(value T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.term.value == value {
		l.term.refused = true
	}
}
