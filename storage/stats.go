package storage

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// Stats is what a Router has done since it was made.
type Stats struct {
	Counters                // summed over all back ends
	Backends []BackendStats `json:"backends"`
}

// BackendStats describes one bucket, one cluster or the local disk.
type BackendStats struct {
	Name string `json:"name"` // "s3://bucket"
	Counters
}

// Counters are the figures of one back end, or of all.
type Counters struct {
	// Healthy is false from a call that failed with ErrUnavailable until the
	// store next answers, and while Refused.
	Healthy bool `json:"healthy"`

	// Refused says that the store answers, but turns down our credentials. One
	// forbidden object does not count. See also Router.Check.
	Refused bool `json:"refused,omitempty"`

	// Requests counts attempts by operation. A paged listing or an upload in
	// parts counts once.
	Requests     map[string]int64 `json:"requests"`
	BytesRead    int64            `json:"bytes_read"`
	BytesWritten int64            `json:"bytes_written"`
	Retries      int64            `json:"retries"`

	// Failures counts calls that failed for good. Not found, already exists and
	// a caller that gave up are not failures.
	Failures      int64     `json:"failures"`
	LastError     string    `json:"last_error,omitempty"`
	LastErrorTime time.Time `json:"last_error_time,omitzero"`
}

// Stats returns the counters. It never waits for a store.
func (r *Router) Stats() Stats {
	r.mu.Lock()
	endpoints := slices.Collect(maps.Values(r.endpoints))
	r.mu.Unlock()
	slices.SortFunc(endpoints, func(a, b *endpoint) int { return strings.Compare(a.name, b.name) })

	stats := Stats{Counters: Counters{Healthy: true, Requests: map[string]int64{}}, Backends: []BackendStats{}}
	for _, e := range endpoints {
		var one Counters
		e.count(func(c *Counters) {
			one = *c
			one.Requests = maps.Clone(c.Requests)
		})
		stats.Backends = append(stats.Backends, BackendStats{Name: e.name, Counters: one})
		stats.add(one)
	}
	return stats
}

func (c *Counters) add(other Counters) {
	c.Healthy, c.Refused = c.Healthy && other.Healthy, c.Refused || other.Refused
	for op, n := range other.Requests {
		c.Requests[op] += n
	}
	c.BytesRead += other.BytesRead
	c.BytesWritten += other.BytesWritten
	c.Retries += other.Retries
	c.Failures += other.Failures
	if other.LastErrorTime.After(c.LastErrorTime) {
		c.LastError, c.LastErrorTime = other.LastError, other.LastErrorTime
	}
}
