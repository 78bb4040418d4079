package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/health"
	"github.com/paimonfs/paimonfs/storage/internal/watch"
)

const (
	maxAttempts = 5

	// retryWindow ends the retries of a call whose attempts are slow to fail.
	// The second attempt is always made, so a stall costs twice the timeout.
	retryWindow = 3 * time.Second

	// outageMemory is how long after a call has used up its retries the next
	// ones get a single attempt, so that a walk over a dead store is quick.
	outageMemory = 5 * time.Second
)

// endpoint holds the limit, the retry policy and the counters of one bucket or
// cluster, whatever credentials reach it.
type endpoint struct {
	name   string
	config RouterConfig
	slots  chan struct{}

	checking atomic.Bool

	mu       sync.Mutex
	counters Counters
	targets  [2]target
}

func newEndpoint(name string, config RouterConfig) *endpoint {
	return &endpoint{
		name:     name,
		config:   config,
		slots:    make(chan struct{}, config.Requests),
		counters: Counters{Healthy: true, Requests: map[string]int64{}},
	}
}

func (e *endpoint) count(change func(*Counters)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change(&e.counters)
}

// stallError is a request that its watchdog gave up on.
type stallError struct{ timeout time.Duration }

func (e stallError) Error() string {
	return fmt.Sprintf("%v: no progress for %v; check the server and the network, or raise the timeout", ErrUnavailable, e.timeout)
}

func (stallError) Unwrap() error { return ErrUnavailable }

// guard runs one step of a call under its watchdog.
func (e *endpoint) guard(watchdog *watch.Watchdog, op, location string, step func() error) error {
	err := watchdog.Guard(step)
	if errors.Is(err, watch.ErrStalled) {
		return &fs.PathError{Op: op, Path: location, Err: stallError{e.config.Timeout}}
	}
	return err
}

// request makes one attempt. It holds a slot only until call returns: a slot
// held by an open stream would let a caller with many streams block itself.
func (e *endpoint) request(ctx context.Context, watchdog *watch.Watchdog, op, location string, call func() error) error {
	return e.guard(watchdog, op, location, func() error {
		select {
		case e.slots <- struct{}{}:
		case <-ctx.Done():
			return &fs.PathError{Op: op, Path: location, Err: ctx.Err()}
		}
		defer func() { <-e.slots }()
		watch.Progress(ctx)
		e.count(func(c *Counters) { c.Requests[op]++ })
		return call()
	})
}

// retry repeats an attempt while it fails with ErrUnavailable.
func (e *endpoint) retry(ctx context.Context, attempt func() error) error {
	start, pause, stalls := time.Now(), e.config.Backoff, 0
	for made := 1; ; made++ {
		err := attempt()
		if !errors.Is(err, ErrUnavailable) || ctx.Err() != nil {
			return err
		}
		if errors.As(err, new(stallError)) {
			stalls++
		}
		if made == maxAttempts || stalls == 2 || made > 1 && time.Since(start) > retryWindow || made == 1 && e.inOutage() {
			return err
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2+1)):
		case <-ctx.Done():
			return err
		}
		pause *= 2
		e.count(func(c *Counters) { c.Retries++ })
	}
}

func (e *endpoint) inOutage() (down bool) {
	e.count(func(c *Counters) { down = !c.Healthy && !c.Refused && time.Since(c.LastErrorTime) < outageMemory })
	return down
}

// isAnswer reports whether a call was let through, whatever it found.
func isAnswer(err error) bool {
	return err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist)
}

// record notes how a call ended.
func (e *endpoint) record(err error) {
	if isAnswer(err) {
		e.count(func(c *Counters) { c.Healthy, c.Refused = true, false })
		return
	}
	message := err.Error()
	e.count(func(c *Counters) {
		// One forbidden object neither starts a refusal of the credentials nor ends it.
		c.Refused = errors.Is(err, health.ErrCredentials) || c.Refused && errors.Is(err, fs.ErrPermission)
		c.Healthy = !c.Refused && !errors.Is(err, ErrUnavailable)
		c.Failures++
		c.LastError, c.LastErrorTime = message, time.Now()
	})
}
