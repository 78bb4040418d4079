package wire

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Retry bounds the repeats of one request.
type Retry struct {
	Max      int           // after the first attempt
	Delay    time.Duration // before the first retry; it doubles for each later one
	MaxDelay time.Duration // of one sleep
	Budget   time.Duration // from the first attempt to the end of the last sleep
}

// DefaultRetry is what Paimon's own clients do.
var DefaultRetry = Retry{Max: 5, Delay: time.Second, MaxDelay: 64 * time.Second, Budget: 5 * time.Minute}

// RetryOf reads the paimonfs.retry.* options.
func RetryOf(options map[string]string) (Retry, error) {
	r := DefaultRetry
	var err error
	if text, set := options["paimonfs.retry.max"]; set {
		if r.Max, err = strconv.Atoi(text); err != nil || r.Max < 0 {
			return r, errors.New("the option paimonfs.retry.max must be a count, such as 5")
		}
	}
	for key, value := range map[string]*time.Duration{
		"paimonfs.retry.delay": &r.Delay, "paimonfs.retry.max-delay": &r.MaxDelay, "paimonfs.retry.budget": &r.Budget,
	} {
		if text, set := options[key]; set {
			if *value, err = time.ParseDuration(text); err != nil || *value < 0 {
				return r, fmt.Errorf("the option %s must be a duration, such as 500ms", key)
			}
		}
	}
	return r, nil
}

// pause returns the sleep before retry n, counted from 1, or false to give up.
// asked is the server's Retry-After, which is never cut short.
func (r Retry) pause(n int, asked, spent time.Duration) (time.Duration, bool) {
	sleep := asked
	if sleep <= 0 {
		backoff := math.Ldexp(float64(r.Delay), n-1) * (1 + rand.Float64()/10)
		sleep = time.Duration(min(backoff, float64(r.MaxDelay)))
	}
	return sleep, n <= r.Max && sleep <= r.MaxDelay && sleep <= r.Budget-spent
}

// retryAfter is positive only if the header asks for a wait.
func retryAfter(header http.Header, now time.Time) time.Duration {
	value := strings.TrimSpace(header.Get("Retry-After"))
	if seconds, err := strconv.ParseInt(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return date.Sub(now)
	}
	return 0
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
