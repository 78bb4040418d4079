package budget

import "context"

// Hold is a reservation that grows. One goroutine uses it at a time. The zero Hold is empty.
type Hold struct {
	bytes    int64
	releases []func()
}

// GrowTo waits until at least bytes are held. It takes some more if it must take
// any on top of what it has, so that slow growth needs few reservations.
func (h *Hold) GrowTo(ctx context.Context, bytes int64) error {
	if bytes <= h.bytes {
		return nil
	}
	more := max(bytes-h.bytes, h.bytes/8)
	release, err := Reserve(ctx, more)
	if err == nil {
		h.bytes, h.releases = h.bytes+more, append(h.releases, release)
	}
	return err
}

// Release empties the Hold.
func (h *Hold) Release() {
	for _, release := range h.releases {
		release()
	}
	*h = Hold{}
}
