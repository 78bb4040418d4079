package app

import (
	"context"
	"sync"
	"time"
)

const (
	// checkInterval spares the servers when sys/status.json is read in a loop.
	checkInterval = time.Second
	// CheckTimeout is how long a server may take before it counts as not answering.
	CheckTimeout = 5 * time.Second
	// checkWait is how long a check holds up sys/status.json, which must answer in an outage.
	checkWait = 500 * time.Millisecond
)

// healthCheck asks the servers when someone wants the status, so that an idle
// mount makes no request, and yet tells of an outage and of its end.
type healthCheck struct {
	checks   []func(context.Context)
	failures func() int64 // counts failed calls; a new failure makes a check due

	mu            sync.Mutex
	running       context.Context // ends when readers should stop waiting; nil between checks
	ended         time.Time
	failuresKnown int64
}

// refresh starts a check if one is due, and waits briefly for it.
func (h *healthCheck) refresh() {
	failures := h.failures()
	h.mu.Lock()
	if h.running == nil && (time.Since(h.ended) >= checkInterval || failures != h.failuresKnown) {
		var release context.CancelFunc
		h.running, release = context.WithTimeout(context.Background(), checkWait)
		h.failuresKnown = failures
		go h.run(release)
	}
	running := h.running
	h.mu.Unlock()
	if running != nil {
		<-running.Done()
	}
}

// checked returns when the last check ended.
func (h *healthCheck) checked() time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.ended
}

func (h *healthCheck) run(release func()) {
	defer release()
	ctx, cancel := context.WithTimeout(context.Background(), CheckTimeout)
	defer cancel()
	var checks sync.WaitGroup
	for _, check := range h.checks {
		checks.Go(func() { check(ctx) })
	}
	checks.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.running, h.ended = nil, time.Now()
}
