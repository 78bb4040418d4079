// Package wire sends requests to a Paimon REST catalog: encoding, headers,
// redirects, retries and error replies.
package wire

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/mask"
	"github.com/paimonfs/paimonfs/internal/credential"
)

const (
	defaultTimeout = 30 * time.Second
	maxConnections = 100
	maxRedirects   = 50
	maxReply       = 256 << 20
	// idleTimeout is below the minute that load balancers usually allow, since a
	// POST that meets a closing connection cannot be repeated.
	idleTimeout = 30 * time.Second
)

// Config says where and how a Client sends.
type Config struct {
	Base *url.URL
	Auth Authenticator
	// Credentials, which may be nil, is told when the server refuses those of Auth.
	Credentials *credential.Source
	Retry       Retry
	Timeout     time.Duration // of one attempt
}

// Client is safe for concurrent use once Configure has been called for the last time.
type Client struct {
	config    Config
	header    http.Header
	scrub     func(string) string
	transport *http.Transport
	now       func() time.Time
	sleep     func(context.Context, time.Duration) error

	mu    sync.Mutex // guards stats
	stats Stats
}

// Stats are a client's counters since it was made.
type Stats struct {
	Healthy     bool      `json:"healthy"`           // the server answered the last request, and Refused is false
	Refused     bool      `json:"refused,omitempty"` // it turns down our credentials, and not just one request
	Requests    int64     `json:"requests"`          // attempts, retries included
	Retries     int64     `json:"retries"`
	Failures    int64     `json:"failures"` // calls that failed; "not found" and the like are answers
	LastError   string    `json:"last_error,omitempty"`
	LastErrorAt time.Time `json:"last_error_at,omitzero"`
}

// New makes no request.
func New(config Config) *Client {
	config.Timeout = cmp.Or(config.Timeout, defaultTimeout)
	return &Client{
		config: config, scrub: mask.Scrubber(nil), now: time.Now, sleep: Sleep,
		transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			TLSClientConfig:     &tls.Config{MinVersion: tls.VersionTLS12},
			TLSHandshakeTimeout: config.Timeout,
			ForceAttemptHTTP2:   true,
			MaxConnsPerHost:     maxConnections,
			MaxIdleConns:        maxConnections,
			MaxIdleConnsPerHost: maxConnections,
			IdleConnTimeout:     idleTimeout,
		},
	}
}

// Configure takes the headers to send, and the secrets to hide, from a catalog's options.
func (c *Client) Configure(options map[string]string) (err error) {
	c.scrub = mask.Scrubber(options)
	c.header, err = HeadersOf(options)
	return err
}

// Close drops the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Stats never waits for the server.
func (c *Client) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stats
}

type response struct {
	status int
	header http.Header
	body   []byte
	id     string
}

// Do sends a request and, unless reply is nil, decodes the answer into it. A
// refusal is an *Error. repeated says that an earlier attempt may have taken effect.
func (c *Client) Do(ctx context.Context, r Request, reply any) (repeated bool, err error) {
	target := c.targetOf(&r)
	for start, retries := c.now(), 0; ; retries++ {
		generation := c.config.Credentials.Generation()
		answer, err := c.attempt(ctx, &r, target)
		if code := codeOf(err); (code == http.StatusUnauthorized || code == http.StatusForbidden) && c.config.Credentials.Refused(generation) {
			answer, err = c.attempt(ctx, &r, target)
		}
		if err == nil && reply != nil {
			if err = Decode(answer.body, reply); err != nil {
				err = fmt.Errorf("%w%s", err, idSuffix(answer.id))
			}
		}
		if err != nil && ctx.Err() != nil {
			return retries > 0, ctx.Err()
		}
		var sleep time.Duration
		again := worthRetrying(r.Method, answer.status, err)
		if again {
			sleep, again = c.config.Retry.pause(retries+1, retryAfter(answer.header, c.now()), c.now().Sub(start))
		}
		c.record(ctx, r.Method, target, &answer, err, again)
		if !again {
			return retries > 0, err
		}
		if err := c.sleep(ctx, sleep); err != nil {
			return true, err
		}
	}
}

func (c *Client) targetOf(r *Request) string {
	target := c.config.Base.String() + r.EncodedPath()
	if len(r.Query) > 0 {
		target += "?" + r.JoinQuery(Encode)
	}
	return target
}

func worthRetrying(method string, status int, err error) bool {
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		return true
	}
	failure, ok := errors.AsType[*transportError](err)
	return ok && failure.broke() && (method == http.MethodGet || method == http.MethodDelete)
}

// record counts an attempt and logs its one line.
func (c *Client) record(ctx context.Context, method, target string, answer *response, err error, again bool) {
	code := codeOf(err)
	level, outcome := slog.LevelDebug, "REST request"
	c.mu.Lock()
	c.stats.Requests++
	// One forbidden table neither starts a refusal of the credentials nor ends it.
	c.stats.Refused = code == http.StatusUnauthorized || c.stats.Refused && code == http.StatusForbidden
	c.stats.Healthy = isAnswer(err) && !c.stats.Refused
	switch {
	case again:
		level, outcome = slog.LevelWarn, "REST request will be retried"
		c.stats.Retries++
	case err != nil && !isEveryday(code):
		level, outcome = slog.LevelWarn, "REST request failed"
		c.stats.Failures++
		c.stats.LastError, c.stats.LastErrorAt = err.Error(), c.now()
	}
	c.mu.Unlock()
	if slog.Default().Enabled(ctx, level) {
		attrs := []any{"method", method, "uri", mask.URI(target), "status", answer.status, "request_id", answer.id}
		if err != nil {
			attrs = append(attrs, "error", err)
		}
		slog.Log(ctx, level, outcome, attrs...)
	}
}

// attempt authenticates a request afresh, and follows its redirects.
func (c *Client) attempt(ctx context.Context, r *Request, target string) (response, error) {
	credentials, err := c.config.Auth.Headers(ctx, r)
	if err != nil {
		return response{}, err
	}
	header := http.Header{}
	maps.Copy(header, c.header)
	maps.Copy(header, credentials)
	if err := checkHeaders(header); err != nil {
		return response{}, err
	}
	at, err := url.Parse(target)
	if err != nil {
		return response{}, errors.New("the request has no valid URL")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, c.config.Timeout, fmt.Errorf("timed out after %s", c.config.Timeout))
	defer cancel()
	method, body := r.Method, r.Body
	for hops := 0; ; hops++ {
		answer, err := c.exchange(ctx, method, at, header, body)
		if err != nil {
			return answer, err
		}
		switch answer.status {
		case http.StatusOK, http.StatusAccepted, http.StatusNoContent:
			return answer, nil
		case http.StatusSeeOther:
			method, body = http.MethodGet, nil
		case http.StatusMovedPermanently, http.StatusFound, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		default:
			return answer, errorOf(&answer, c.scrubberFor(credentials))
		}
		next, err := c.redirect(at, answer.header.Get("Location"), hops)
		if err != nil {
			return answer, fmt.Errorf("the REST catalog redirects, but %w%s", err, idSuffix(answer.id))
		}
		if next.Scheme != at.Scheme || !strings.EqualFold(next.Host, at.Host) {
			// Any configured header may be a credential.
			header = http.Header{"User-Agent": header["User-Agent"]}
		}
		at = next
	}
}

func (c *Client) redirect(from *url.URL, location string, hops int) (*url.URL, error) {
	next, err := from.Parse(location)
	switch {
	case err != nil || location == "" || !isHTTP(next):
		return nil, errors.New("not to an http or https URL")
	case c.config.Auth.Signs():
		return nil, fmt.Errorf("a signed request cannot follow; set uri to the server at %s://%s", next.Scheme, next.Host)
	case hops >= maxRedirects:
		return nil, fmt.Errorf("more than %d times", maxRedirects)
	}
	return next, nil
}

// scrubberFor also hides the credentials of one attempt, which a loader may have supplied.
func (c *Client) scrubberFor(credentials http.Header) func(string) string {
	sent := map[string]string{}
	for name := range credentials {
		sent[name] = credentials.Get(name)
	}
	return func(text string) string { return mask.Scrubber(sent)(c.scrub(text)) }
}

// exchange makes one round trip. It goes around http.Client, whose redirects drop
// the method and body and whose errors print the URL.
func (c *Client) exchange(ctx context.Context, method string, at *url.URL, header http.Header, body []byte) (response, error) {
	var established atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { established.Store(true) }}
	request, err := http.NewRequestWithContext(httptrace.WithClientTrace(ctx, trace), method, at.String(), bytes.NewReader(body))
	if err != nil {
		return response{}, errors.New("the request has no valid URL")
	}
	request.Header = header.Clone()
	request.Header.Set("User-Agent", cmp.Or(header.Get("User-Agent"), "paimonfs"))
	request.Host = cmp.Or(header.Get("Host"), request.Host)
	if len(body) > 0 {
		request.Header.Set("Content-Type", "application/json")
	}
	var answer response
	reply, err := c.transport.RoundTrip(request)
	if err == nil {
		defer reply.Body.Close()
		answer = response{status: reply.StatusCode, header: reply.Header, id: requestID(reply.Header)}
		answer.body, err = io.ReadAll(io.LimitReader(reply.Body, maxReply+1))
	}
	switch {
	case err != nil:
		failure := &transportError{cause: cmp.Or(context.Cause(ctx), err), established: established.Load()}
		return answer, fmt.Errorf("%w%s", failure, idSuffix(answer.id))
	case len(answer.body) > maxReply:
		return answer, fmt.Errorf("the REST catalog's reply is over %d MiB%s", maxReply>>20, idSuffix(answer.id))
	}
	return answer, nil
}
