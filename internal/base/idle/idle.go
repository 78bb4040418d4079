// Package idle decides when a mount has been left alone, and so may give up memory.
package idle

import "time"

// after is long enough for the pauses of someone at a shell.
const after = time.Minute

// Watch follows a count of uses. The zero Watch is ready.
type Watch struct {
	uses  int64
	since time.Time
}

// Idle reports whether the count has stood still for a minute.
func (w *Watch) Idle(uses int64, now time.Time) bool {
	if uses != w.uses || w.since.IsZero() {
		w.uses, w.since = uses, now
	}
	// A ticker's periods may add up to a little less.
	return now.Sub(w.since).Round(time.Second) >= after
}
