package cache

import (
	"context"
	"sync"
	"time"
)

// Expiry is when the first of some answers stops being fresh. A cache further
// up, such as the kernel's, keeps its result only until then, so that the ages
// do not add up.
type Expiry struct {
	outer *Expiry

	mu sync.Mutex
	at time.Time
}

type expiryKey struct{}

// Track returns a context that notes the expiry of every answer given under it.
func Track(ctx context.Context) (context.Context, *Expiry) {
	outer, _ := ctx.Value(expiryKey{}).(*Expiry)
	e := &Expiry{outer: outer}
	return context.WithValue(ctx, expiryKey{}, e), e
}

// Time returns the earliest expiry noted, or zero if there was none.
func (e *Expiry) Time() time.Time {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.at
}

// Expires notes that an answer given under ctx is fresh until t.
func Expires(ctx context.Context, t time.Time) {
	for e, _ := ctx.Value(expiryKey{}).(*Expiry); e != nil && !t.IsZero(); e = e.outer {
		e.mu.Lock()
		if e.at.IsZero() || t.Before(e.at) {
			e.at = t
		}
		e.mu.Unlock()
	}
}
