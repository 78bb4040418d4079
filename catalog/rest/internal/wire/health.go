package wire

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
)

// codeOf returns the code of a server's refusal, or 0 for any other error.
func codeOf(err error) int {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	return 0
}

// isEveryday is true of codes that are no failure: shells look up absent names
// all day, and callers report these themselves.
func isEveryday(code int) bool {
	return code == http.StatusNotFound || code == http.StatusConflict || code == http.StatusNotImplemented || code == http.StatusMethodNotAllowed
}

// isAnswer reports whether the server was well enough to judge a request.
func isAnswer(err error) bool {
	code := codeOf(err)
	return err == nil || isEveryday(code) || code == http.StatusBadRequest || code == http.StatusForbidden
}

// Probe is a request that only shows the server's health.
type Probe struct {
	Request Request
	// Allowed says that it has succeeded before, so that a 403 is about the credentials.
	Allowed atomic.Bool
}

// Check sets Healthy and Refused from some probes. It counts and logs none of them.
func (c *Client) Check(ctx context.Context, probes ...*Probe) {
	var err error
	for i := 0; i < len(probes) && err == nil; i++ {
		err = c.probe(ctx, probes[i])
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	code := codeOf(err)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stats.Refused = code == http.StatusUnauthorized || code == http.StatusForbidden
	if c.stats.Healthy = isAnswer(err) && !c.stats.Refused; !c.stats.Healthy {
		c.stats.LastError, c.stats.LastErrorAt = err.Error(), c.now()
	}
}

// probe makes a second attempt, as one broken connection is no outage.
func (c *Client) probe(ctx context.Context, p *Probe) error {
	r := p.Request
	answer, err := c.attempt(ctx, &r, c.targetOf(&r))
	if worthRetrying(r.Method, answer.status, err) {
		_, err = c.attempt(ctx, &r, c.targetOf(&r))
	}
	switch {
	case err == nil:
		p.Allowed.Store(true)
	case codeOf(err) == http.StatusForbidden && !p.Allowed.Load():
		return nil
	}
	return err
}
