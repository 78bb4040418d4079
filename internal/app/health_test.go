package app

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestACheckIsDueAfterAnIntervalOrAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var checks, failures atomic.Int64
		h := &healthCheck{checks: []func(context.Context){func(context.Context) { checks.Add(1) }}, failures: failures.Load}
		want := func(when string, total int64) {
			t.Helper()
			if h.refresh(); checks.Load() != total {
				t.Errorf("%s there have been %d checks, want %d", when, checks.Load(), total)
			}
		}
		want("at first", 1)
		time.Sleep(checkInterval - time.Millisecond)
		want("within the interval", 1)
		failures.Add(1)
		want("after a failure", 2)
		time.Sleep(checkInterval)
		want("after the interval", 3)
	})
}

func TestASilentServerDoesNotHoldUpTheStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := &healthCheck{checks: []func(context.Context){func(ctx context.Context) { <-ctx.Done() }}, failures: func() int64 { return 0 }}
		start := time.Now() // on the fake clock
		h.refresh()
		h.refresh()
		if waited := time.Since(start); waited != checkWait || !h.checked().IsZero() {
			t.Errorf("two readers waited %v, and the check ended at %v", waited, h.checked())
		}
		time.Sleep(CheckTimeout)
		if took := h.checked().Sub(start); took != CheckTimeout {
			t.Errorf("the check took %v", took)
		}
	})
}
