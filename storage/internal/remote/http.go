package remote

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/internal/watch"
)

// DialTimeout leaves room for TCP to resend a lost SYN twice.
const DialTimeout = 4 * time.Second

// NewHTTPClient returns a client that reports progress to the stall watch,
// follows no redirect, and keeps enough connections for parallel ranges.
// With a nil proxy, the environment names it.
func NewHTTPClient(tlsConfig *tls.Config, proxy *url.URL) *http.Client {
	chooseProxy := http.ProxyFromEnvironment
	if proxy != nil {
		chooseProxy = http.ProxyURL(proxy)
	}
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: watchedTransport{&http.Transport{
			Proxy:               chooseProxy,
			DialContext:         (&net.Dialer{Timeout: DialTimeout}).DialContext,
			TLSClientConfig:     tlsConfig,
			TLSHandshakeTimeout: 10 * time.Second,
			MaxIdleConns:        512,
			MaxIdleConnsPerHost: 128,
			IdleConnTimeout:     30 * time.Second,
			DisableCompression:  true, // a file's bytes are served as they are stored
		}},
	}
}

type watchedTransport struct{ *http.Transport }

func (t watchedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	if request.Body != nil && request.Body != http.NoBody {
		request = request.Clone(ctx)
		request.Body = watchedBody{request.Body, ctx}
	}
	response, err := t.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	watch.Progress(ctx)
	response.Body = watchedBody{response.Body, ctx}
	return response, nil
}

type watchedBody struct {
	io.ReadCloser
	ctx context.Context
}

func (b watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 {
		watch.Progress(b.ctx)
	}
	return n, err
}

// TransportError explains a request that got no whole answer from server. The
// text leaves out the URL, whose query may hold a token.
func TransportError(ctx context.Context, err error, server, remedy string) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	reason := err
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		reason = withURL.Err
	}
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return Errorf(nil, err, "%s is not trusted: %v; name its authority's certificate in SSL_CERT_FILE", server, reason)
	}
	if errors.Is(err, http.ErrSchemeMismatch) || errors.As(err, new(tls.RecordHeaderError)) {
		return Errorf(nil, err, "%s speaks plain HTTP, not HTTPS; %s", server, remedy)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return Errorf(storage.ErrUnavailable, err, "could not connect to %s: %v; %s", server, op.Err, remedy)
	}
	return Errorf(storage.ErrUnavailable, err, "the connection to %s broke: %v", server, reason)
}

// Body makes a response's body the stream of a file, of exactly length bytes.
// One that ends sooner is broken, never a shorter file.
func Body(ctx context.Context, body io.ReadCloser, length int64, location, version, server string) io.ReadCloser {
	return &bodyReader{ctx: ctx, ReadCloser: body, remaining: length, location: location, version: version, server: server}
}

type bodyReader struct {
	io.ReadCloser
	ctx                       context.Context
	remaining                 int64
	location, version, server string
}

func (r *bodyReader) Version() string { return r.version }

func (r *bodyReader) Read(p []byte) (n int, err error) {
	if r.remaining == 0 {
		return 0, io.EOF
	}
	if err = r.ctx.Err(); err == nil {
		n, err = r.ReadCloser.Read(p[:min(int64(len(p)), r.remaining)])
	}
	if r.remaining -= int64(n); r.remaining == 0 || err == nil {
		return n, nil
	}
	err = TransportError(r.ctx, err, r.server, "")
	Annotate(&err, "read", r.location)
	return n, err
}
