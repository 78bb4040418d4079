package blobdir

// ring keeps the newest items, up to a limit.
type ring[T any] struct {
	limit int
	items []T
	next  int
}

// add returns the item that had to go, if the ring was full.
func (r *ring[T]) add(item T) (oldest T, full bool) {
	if len(r.items) < r.limit {
		r.items = append(r.items, item)
		return oldest, false
	}
	oldest, r.items[r.next] = r.items[r.next], item
	r.next = (r.next + 1) % r.limit
	return oldest, true
}
