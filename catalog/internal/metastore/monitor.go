package metastore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/health"
)

const defaultTimeout = 30 * time.Second

// Monitor bounds and counts the requests to one server, and keeps its health.
type Monitor struct {
	Server  string        // such as "the Hive metastore at host:9083"; it holds no secret
	Timeout time.Duration // of one request

	mu    sync.Mutex
	stats health.Server
}

// NewMonitor takes a timeout of 0 for the default.
func NewMonitor(server string, timeout time.Duration) *Monitor {
	return &Monitor{Server: server, Timeout: cmp.Or(max(timeout, 0), defaultTimeout), stats: health.Server{Healthy: true}}
}

// kindError keeps only the text of its cause, so that a missing certificate or keytab cannot pass for a missing table.
type kindError struct {
	text string
	kind error
}

func (e *kindError) Error() string { return e.text }
func (e *kindError) Unwrap() error { return e.kind }

// Unavailable is the error for a server that gave no answer.
func (m *Monitor) Unavailable(cause error) error {
	return &kindError{fmt.Sprintf("%s is unavailable: %v", m.Server, cause), health.ErrUnavailable}
}

// Refused is the error for a login that failed.
func (m *Monitor) Refused(cause error, remedy string) error {
	return &kindError{fmt.Sprintf("%s refuses the login: %v; %s", m.Server, cause, remedy), health.ErrCredentials}
}

// Answered is the error for a server's own words. kind may be nil.
func (m *Monitor) Answered(kind error, message string) error {
	return &kindError{m.Server + " answers: " + message, kind}
}

// Do counts one request, and notes what its outcome says of the server.
func (m *Monitor) Do(ctx context.Context, request func() error) error {
	err := request()
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stats.Requests++
	if m.observe(err); err != nil && !errors.Is(err, catalog.ErrNotFound) && !errors.Is(err, catalog.ErrExists) {
		m.stats.Failures++
		m.stats.LastError, m.stats.LastErrorAt = err.Error(), time.Now()
	}
	return err
}

// Retried counts a request that is sent again.
func (m *Monitor) Retried() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stats.Retries++
}

// observe needs m.mu.
func (m *Monitor) observe(err error) {
	m.stats.Refused = errors.Is(err, health.ErrCredentials)
	if m.stats.Healthy = !m.stats.Refused && !errors.Is(err, health.ErrUnavailable); !m.stats.Healthy {
		m.stats.LastError, m.stats.LastErrorAt = err.Error(), time.Now()
	}
}

// Check implements health.Checker. It does not wait for a driver that ignores ctx.
func (c *Catalog) Check(ctx context.Context) {
	answer := make(chan error, 1)
	go func() { answer <- c.registry.Ping(ctx) }()
	var err error
	select {
	case err = <-answer:
	case <-ctx.Done():
		err = c.monitor.Unavailable(errors.New("it does not answer"))
	}
	if !errors.Is(ctx.Err(), context.Canceled) {
		c.monitor.mu.Lock()
		defer c.monitor.mu.Unlock()
		c.monitor.observe(err)
	}
}

// Stats implements health.Checker.
func (c *Catalog) Stats() health.Server {
	c.monitor.mu.Lock()
	defer c.monitor.mu.Unlock()
	return c.monitor.stats
}
