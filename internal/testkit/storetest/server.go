package storetest

import (
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/paimonfs/paimonfs/internal/app/stores"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/storage"
)

// Openers returns every back end by its schemes.
func Openers() map[string]storage.Opener { return stores.Openers() }

// NewRouter returns a router that is closed when the test ends. Without
// config.Openers it has every back end.
func NewRouter(t testing.TB, config storage.RouterConfig) *storage.Router {
	if config.Openers == nil {
		config.Openers = Openers()
	}
	router := storage.NewRouter(config)
	t.Cleanup(func() {
		if err := router.Close(); err != nil {
			t.Errorf("close the router: %v", err)
		}
	})
	return router
}

// Server is an in-process store on loopback. It stops when the test ends.
type Server struct {
	Options map[string]string // the catalog options that reach it
	Base    string            // a location in it that does not exist yet
	URL     string

	interceptor atomic.Pointer[Interceptor]
	requests    atomic.Int64
}

// Interceptor sees each request in place of the server, which is next.
type Interceptor func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Intercept replaces the interceptor; nil removes it.
func (s *Server) Intercept(interceptor Interceptor) { s.interceptor.Store(&interceptor) }

// Requests is the number of HTTP requests so far.
func (s *Server) Requests() int { return int(s.requests.Load()) }

// Store returns a store that reaches the server through a router of its own.
func (s *Server) Store(t testing.TB) storage.Store {
	return NewRouter(t, storage.RouterConfig{}).Store(s.Options)
}

func (s *Server) listen(t testing.TB, handler http.Handler) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		if interceptor := s.interceptor.Load(); interceptor != nil && *interceptor != nil {
			(*interceptor)(w, r, handler)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Start()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// Proxy stands in front of a real S3 server of the test's own, so that its
// requests can be counted and intercepted. It keeps the Host header, so signatures hold.
func Proxy(t testing.TB, options map[string]string, base string) *Server {
	target, err := url.Parse(options["s3.endpoint"])
	must.Succeed(t, err)
	transport := &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true, WriteBufferSize: proxyBuffer}
	t.Cleanup(transport.CloseIdleConnections)
	s := &Server{Options: maps.Clone(options), Base: base}
	s.URL = s.listen(t, &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = target.Scheme, target.Host, r.In.URL.RawQuery
		},
		Transport:  transport,
		BufferPool: &bufferPool{},
		ErrorLog:   log.New(io.Discard, "", 0),
	})
	s.Options["s3.endpoint"] = s.URL
	return s
}

const proxyBuffer = 256 << 10

type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Put(buffer []byte) { p.pool.Put(&buffer) }

func (p *bufferPool) Get() []byte {
	if buffer, ok := p.pool.Get().(*[]byte); ok {
		return *buffer
	}
	return make([]byte, proxyBuffer)
}

// DropReply lets the server act on a request and then breaks the connection.
func DropReply(r *http.Request, next http.Handler) {
	next.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// CutReply sends the headers and the first n bytes of the server's answer, and
// then breaks the connection.
func CutReply(w http.ResponseWriter, r *http.Request, next http.Handler, n int) {
	answer := httptest.NewRecorder()
	next.ServeHTTP(answer, r)
	for name, values := range answer.Header() {
		w.Header()[name] = values
	}
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Next(n))
	w.(http.Flusher).Flush()
	panic(http.ErrAbortHandler)
}

func newFakeS3(t testing.TB) http.Handler {
	// Not t.Setenv, which parallel tests may not call.
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	backend := s3mem.New()
	must.Succeed(t, backend.CreateBucket("bucket"))
	return gofakes3.New(backend, gofakes3.WithoutVersioning()).Server()
}

// FakeS3 starts an S3 server with the bucket "bucket". It honours If-None-Match
// and checks no signature.
func FakeS3(t testing.TB) *Server {
	t.Helper()
	s := &Server{Base: "s3://bucket/warehouse"}
	s.URL = s.listen(t, newFakeS3(t))
	s.Options = map[string]string{
		"s3.endpoint":          s.URL,
		"s3.access-key":        "fake-access-key",
		"s3.secret-key":        "fake-secret-key",
		"s3.path.style.access": "true",
	}
	return s
}

// InProcess is a transport that gives every request to a handler, whatever its
// host. With it a test can name a cloud's own servers and reach none.
type InProcess func(http.ResponseWriter, *http.Request)

// RoundTrip implements http.RoundTripper.
func (serve InProcess) RoundTrip(request *http.Request) (*http.Response, error) {
	received := request.Clone(request.Context())
	if received.Body == nil {
		received.Body = http.NoBody
	}
	defer received.Body.Close()
	recorder := httptest.NewRecorder()
	serve(recorder, received)
	response := recorder.Result()
	response.Request = request
	return response, nil
}
