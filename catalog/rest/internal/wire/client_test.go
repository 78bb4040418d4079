package wire

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/storage"
)

type counter struct {
	calls atomic.Int64
	signs bool
}

func (c *counter) Signs() bool { return c.signs }
func (c *counter) Headers(context.Context, *Request) (http.Header, error) {
	return http.Header{"Authorization": {fmt.Sprint("Bearer 0a1b2c3d-", c.calls.Add(1))}}, nil
}

// rig is a client on a fake clock, and the server that it talks to.
type rig struct {
	*Client
	server *httptest.Server
	auth   *counter
	sleeps []time.Duration

	mu          sync.Mutex
	requests    []*http.Request
	bodies      []string
	connections int
}

var epoch = time.Date(2026, 1, 31, 9, 0, 0, 0, time.UTC)

func unstartedRig(t *testing.T, handle http.HandlerFunc) *rig {
	r := &rig{auth: &counter{}}
	r.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		r.mu.Lock()
		r.requests, r.bodies = append(r.requests, request), append(r.bodies, string(body))
		r.mu.Unlock()
		handle(w, request)
	}))
	r.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	r.server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if state == http.StateNew {
			r.connections++
		}
	}
	t.Cleanup(r.server.Close)
	return r
}

func (r *rig) connect(t *testing.T) *rig {
	base, _ := url.Parse(r.server.URL)
	r.Client = New(Config{Base: base, Auth: r.auth, Retry: DefaultRetry})
	now := epoch
	r.now = func() time.Time { return now }
	r.sleep = func(_ context.Context, d time.Duration) error {
		r.sleeps, now = append(r.sleeps, d), now.Add(d)
		return nil
	}
	t.Cleanup(r.Close)
	return r
}

func newRig(t *testing.T, handle http.HandlerFunc) *rig {
	r := unstartedRig(t, handle)
	r.server.Start()
	return r.connect(t)
}

func (r *rig) trust() {
	r.transport.TLSClientConfig.RootCAs = x509.NewCertPool()
	r.transport.TLSClientConfig.RootCAs.AddCert(r.server.Certificate())
}

func (r *rig) send(method string, reply any) error {
	request := Request{Method: method, Path: []string{"v1", "private-path"}, Query: map[string]string{"q": "private-query"}}
	if method == http.MethodPost {
		request.Body = []byte(`{"a":1}`)
	}
	_, err := r.Do(context.Background(), request, reply)
	return err
}

func (r *rig) seen() ([]*http.Request, []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests), slices.Clone(r.bodies)
}

func answer(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

var methods = []string{http.MethodGet, http.MethodDelete, http.MethodPost}

func TestParseBase(t *testing.T) {
	for uri, want := range map[string]string{
		"  host:8080/api// ": "http://host:8080/api", "https://u:p@host/": "https://host",
		" ": "", "ftp://host": "", "http://": "", "http://host?token=hunter2": "", "http://a:hunter2 @": "",
	} {
		base, err := ParseBase(uri)
		if (err != nil) != (want == "") || err == nil && base.String() != want || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%q gives %v, %v", uri, base, err)
		}
	}
}

func TestEncodingAndHeaders(t *testing.T) {
	r := newRig(t, answer(200, ""))
	if err := r.Configure(map[string]string{"header.x-team": "a b", "header.authorization": "loses", "other": "x"}); err != nil {
		t.Fatal(err)
	}
	_, err := r.Do(t.Context(), Request{
		Method: "POST", Path: []string{"v1", "t$branch_b", "a/b %é", ".-*_~"}, Query: map[string]string{"k y": "a+b&c", "a": "*"}, Body: []byte("{}"),
	}, nil)
	err = errors.Join(err, r.Configure(map[string]string{"header.User-Agent": "mine"}), r.send("GET", nil))
	requests, bodies := r.seen()
	if want := "/v1/t%24branch_b/a%2Fb+%25%C3%A9/.-*_%7E?a=*&k+y=a%2Bb%26c"; err != nil || requests[0].RequestURI != want {
		t.Fatalf("sent %s, %v; want %s", requests[0].RequestURI, err, want)
	}
	for name, want := range map[string]string{
		"X-Team": "a b", "Authorization": "Bearer 0a1b2c3d-1", "Content-Type": "application/json", "User-Agent": "paimonfs",
	} {
		if got := requests[0].Header.Values(name); !slices.Equal(got, []string{want}) {
			t.Errorf("%s is %q", name, got)
		}
	}
	if next := requests[1]; next.UserAgent() != "mine" || next.Method != "GET" || bodies[1] != "" || next.Header.Get("Content-Type") != "" {
		t.Errorf("the next request is %v with %q", next, bodies[1])
	}
}

func TestBadHeadersAreRefusedUnquoted(t *testing.T) {
	for key, value := range map[string]string{
		"header.A": "hunter2\r", "header.B": "hunter2\nX: y", "header.C": "hunter2\x00", "header.": "hunter2", "header.A: hunter2": "", "header.é": "",
	} {
		if _, err := HeadersOf(map[string]string{key: value}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", key, err)
		}
	}
}

func TestStatuses(t *testing.T) {
	for status, attempts := range map[int]int{200: 1, 202: 1, 204: 1, 201: 1, 404: 1, 500: 1, 502: 1, 504: 1, 429: 6, 503: 6} {
		for _, method := range methods {
			r := newRig(t, answer(status, ""))
			err := r.send(method, nil)
			refusal, _ := errors.AsType[*Error](err)
			requests, bodies := r.seen()
			success := status == 200 || status == 202 || status == 204
			if success != (err == nil) || !success && refusal.Code != status || len(requests) != attempts {
				t.Errorf("%s with %d: %v after %d attempts", method, status, err, len(requests))
			}
			if last := attempts - 1; bodies[last] != bodies[0] || requests[last].Header.Get("Authorization") != fmt.Sprint("Bearer 0a1b2c3d-", attempts) {
				t.Errorf("%s with %d: the last attempt is not the first, authenticated afresh", method, status)
			}
			if errors.Is(err, storage.ErrUnavailable) != (status >= 429) {
				t.Errorf("%d: is %v unavailable?", status, err)
			}
		}
	}
}

func TestBackoff(t *testing.T) {
	for _, header := range []string{"", "0", "-3", "soon", epoch.Add(-time.Hour).Format(http.TimeFormat)} {
		r := newRig(t, answer(503, "", "Retry-After", header))
		_ = r.send("GET", nil)
		for n, sleep := range r.sleeps {
			if least := time.Second << n; sleep < least || sleep > least*11/10 {
				t.Errorf("Retry-After %q: sleep %d is %v", header, n, sleep)
			}
		}
		if stats := r.Stats(); len(r.sleeps) != 5 || stats.Requests != 6 || stats.Retries != 5 || stats.Failures != 1 || stats.Healthy {
			t.Errorf("Retry-After %q: slept %v; %+v", header, r.sleeps, stats)
		}
	}
	if sleep, ok := (Retry{Max: 9999, Delay: time.Second, MaxDelay: time.Minute, Budget: time.Hour}).pause(9999, 0, 0); !ok || sleep != time.Minute {
		t.Errorf("a late retry sleeps %v, %v", sleep, ok)
	}
}

func TestRetryAfter(t *testing.T) {
	const s = time.Second
	for header, want := range map[string][]time.Duration{
		"7":                    {7 * s, 7 * s, 7 * s, 7 * s, 7 * s},
		"64":                   {64 * s, 64 * s, 64 * s, 64 * s}, // a fifth would pass the budget
		"65":                   nil,
		"99999999999999999999": nil,
	} {
		r := newRig(t, answer(429, "", "Retry-After", header))
		if err := r.send("POST", nil); err == nil || !slices.Equal(r.sleeps, want) {
			t.Errorf("Retry-After %s: slept %v; %v", header, r.sleeps, err)
		}
	}
	r := newRig(t, answer(429, "", "Retry-After", epoch.Add(30*s).Format(http.TimeFormat)))
	if _ = r.send("GET", nil); r.sleeps[0] != 30*s {
		t.Errorf("a date: slept %v", r.sleeps)
	}
}

func TestRetryOptions(t *testing.T) {
	got, err := RetryOf(map[string]string{"paimonfs.retry.max": "1", "paimonfs.retry.delay": "2ms", "paimonfs.retry.max-delay": "3s", "paimonfs.retry.budget": "4m"})
	if want := (Retry{1, 2 * time.Millisecond, 3 * time.Second, 4 * time.Minute}); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, key := range []string{"paimonfs.retry.max", "paimonfs.retry.budget"} {
		if _, err := RetryOf(map[string]string{key: "-1"}); err == nil {
			t.Errorf("%s takes -1", key)
		}
	}
}

func TestCancelEndsASleep(t *testing.T) {
	r := newRig(t, answer(429, "", "Retry-After", "60"))
	ctx, cancel := context.WithCancel(t.Context())
	r.sleep = func(ctx context.Context, d time.Duration) error {
		cancel()
		return Sleep(ctx, time.Hour)
	}
	if repeated, err := r.Do(ctx, Request{Method: "GET"}, nil); !errors.Is(err, context.Canceled) || !repeated {
		t.Errorf("got %v, %v", repeated, err)
	}
}

func hijack(act func(*net.TCPConn)) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		act(conn.(*net.TCPConn))
		conn.Close()
	}
}

func TestTransportErrors(t *testing.T) {
	secure := func(t *testing.T, prepare func(*httptest.Server), handle http.HandlerFunc) *rig {
		r := unstartedRig(t, handle)
		prepare(r.server)
		r.server.StartTLS()
		return r.connect(t)
	}
	plain := func(handle http.HandlerFunc) func(*testing.T) *rig {
		return func(t *testing.T) *rig { return newRig(t, handle) }
	}
	for name, c := range map[string]struct {
		start   func(*testing.T) *rig
		retried bool
		says    string
	}{
		"reset":     {plain(hijack(func(c *net.TCPConn) { _ = c.SetLinger(0) })), true, "reset"},
		"truncated": {plain(answer(200, "{", "Content-Length", "99")), true, "unexpected EOF"},
		"stream error": {func(t *testing.T) *rig {
			r := secure(t, func(s *httptest.Server) { s.EnableHTTP2 = true }, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
			r.trust()
			return r
		}, true, "stream error"},
		"closed":   {plain(hijack(func(*net.TCPConn) {})), false, "closed the connection"},
		"not HTTP": {plain(hijack(func(c *net.TCPConn) { _, _ = io.WriteString(c, "private-body\r\n\r\n") })), false, "malformed"},
		"refused": {func(t *testing.T) *rig {
			r := newRig(t, nil)
			r.server.Close()
			return r
		}, false, "refused"},
		"DNS": {func(t *testing.T) *rig {
			r := newRig(t, nil)
			r.transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
				return nil, &net.DNSError{Err: "no such host"}
			}
			return r
		}, false, "no such host"},
		"timeout": {func(t *testing.T) *rig {
			r := newRig(t, func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
			r.config.Timeout = 20 * time.Millisecond
			return r
		}, false, "timed out after 20ms"},
		"unknown certificate": {func(t *testing.T) *rig { return secure(t, func(*httptest.Server) {}, nil) }, false, "certificate"},
		"TLS 1.1": {func(t *testing.T) *rig {
			r := secure(t, func(s *httptest.Server) {
				s.TLS = &tls.Config{MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11}
			}, answer(200, ""))
			r.trust()
			return r
		}, false, "protocol version"},
	} {
		for _, method := range methods {
			r := c.start(t)
			err := r.send(method, nil)
			if !errors.Is(err, storage.ErrUnavailable) || !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), "private") {
				t.Errorf("%s, %s: %v", name, method, err)
			}
			if want := c.retried && method != http.MethodPost; (len(r.sleeps) == 5) != want || !want && len(r.sleeps) > 0 {
				t.Errorf("%s, %s: %d retries", name, method, len(r.sleeps))
			}
		}
	}
}

func TestRedirects(t *testing.T) {
	redirect := func(status int, to string) http.HandlerFunc {
		return func(w http.ResponseWriter, request *http.Request) {
			if request.URL.Path != "/there" {
				answer(status, "", "Location", to)(w, request)
			}
		}
	}
	for _, status := range []int{301, 302, 303, 307, 308} {
		for _, method := range methods {
			r := newRig(t, redirect(status, "/there"))
			err := r.send(method, nil)
			requests, bodies := r.seen()
			if status == 303 {
				method, bodies[0] = "GET", ""
			}
			if err != nil || requests[1].Method != method || bodies[1] != bodies[0] || requests[1].Header.Get("Authorization") == "" {
				t.Errorf("%d: %v; %s became %v with %q", status, err, method, requests[1], bodies[1])
			}
		}
	}

	other := newRig(t, answer(200, ""))
	r := newRig(t, redirect(307, other.server.URL+"/there"))
	err := errors.Join(r.Configure(map[string]string{"header.Cookie": "c"}), r.send("POST", nil))
	if requests, _ := other.seen(); err != nil || requests[0].Header.Get("Authorization")+requests[0].Header.Get("Cookie") != "" {
		t.Errorf("another origin got %v, %v", requests, err)
	}

	for to, hops := range map[string]int{"file:///there": 1, "": 1, "/loop?private": 51, "/there": 1} {
		r := newRig(t, redirect(302, to))
		r.auth.signs = to == "/there"
		err := r.send("GET", nil)
		if requests, _ := r.seen(); err == nil || len(requests) != hops || strings.Contains(err.Error(), "private") {
			t.Errorf("to %q: %v after %d requests", to, err, len(requests))
		}
	}
}

func TestConnectionsArePooled(t *testing.T) {
	const callers = 20
	var arrived sync.WaitGroup
	r := newRig(t, func(http.ResponseWriter, *http.Request) {
		arrived.Done()
		arrived.Wait()
	})
	for range 3 {
		arrived.Add(callers)
		var done sync.WaitGroup
		for range callers {
			done.Go(func() {
				if err := r.send("POST", nil); err != nil {
					t.Error(err)
				}
			})
		}
		done.Wait()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.connections >= 2*callers {
		t.Errorf("%d connections for %d callers", r.connections, callers)
	}
}

func TestErrorReplies(t *testing.T) {
	for body, want := range map[string]Error{
		`{"message":"no t","resourceType":"TABLE","resourceName":"t","code":501,"x":1}`: {501, "TABLE", "id", "no t", true},
		`{"message":"bad password private","resourceType":null}`:                        {404, "", "id", "******", false},
		`{"message":"who is 0a1b2c3d-1 or\nprivate-value?","code":401}`:                 {401, "", "id", "who is ****** or ******?", true},
		`{"code":404,"detail":"private"}`:                                               {404, "", "id", "the error object has no message", true},
		`<html>private</html>`:                                                          {404, "", "id", "the body is not an error object", false},
		`null`:                                                                          {404, "", "id", "the body is not an error object", false},
	} {
		r := newRig(t, answer(404, body, "X-Dlf-Request-ID", "id"))
		err := errors.Join(r.Configure(map[string]string{"s3.secret-key": "private-value"}), r.send("GET", nil))
		if got, _ := errors.AsType[*Error](err); got == nil || *got != want || !strings.Contains(err.Error(), "request id id") {
			t.Errorf("%s gives %#v", body, got)
		}
	}
	for _, body := range []string{`{"N":"private"}`, `{"N":1.25}`, `{"M":{"private":1}}`, `private`, ``} {
		var reply struct {
			N int
			M map[string]string
		}
		err := newRig(t, answer(200, body)).send("GET", &reply)
		if err == nil || strings.Contains(err.Error(), "private") || strings.Contains(err.Error(), "1.25") {
			t.Errorf("200 with %s gives %v", body, err)
		}
	}
	var reply struct{ N int }
	if err := newRig(t, answer(200, `{"n":1,"later":[]}`)).send("GET", &reply); err != nil || reply.N != 1 {
		t.Errorf("an unknown member gives %v", err)
	}
}

func TestOneLogLinePerAttempt(t *testing.T) {
	var out bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{Level: slog.LevelDebug})))
	var n atomic.Int64
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		i := n.Add(1)
		answer([]int{429, 200, 500}[i-1], "", "A-Request-Id", "second-best", "X-Request-Id", fmt.Sprint("r", i))(w, request)
	})
	_, _ = r.send("GET", nil), r.send("GET", nil)
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	for i, level := range []string{"WARN", "DEBUG", "WARN"} {
		if len(lines) != 3 || !strings.Contains(lines[i], "level="+level) || !strings.Contains(lines[i], fmt.Sprint("request_id=r", i+1)) ||
			strings.Contains(lines[i], "private-query") {
			t.Fatalf("the log is\n%s", &out)
		}
	}
}
