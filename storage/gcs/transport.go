package gcs

import (
	"maps"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/paimonfs/paimonfs/storage/internal/object"
	"github.com/paimonfs/paimonfs/storage/internal/remote"
)

// sharedHTTP serves every bucket and every set of credentials, so that a
// catalog with credentials per table does not shake hands per table.
var sharedHTTP = remote.NewHTTPClient(nil, nil)

// transport adds to each request who asks, who pays, and the key of the content.
type transport struct {
	next        http.RoundTripper
	tokens      *tokens     // nil for a public bucket
	customerKey http.Header // nil if the bucket's own encryption is used
	payer       string      // a project
	paying      atomic.Bool
}

func newTransport(settings object.Settings, bucket string) (*transport, error) {
	t := &transport{next: sharedHTTP.Transport}
	proxy, err := readProxy(settings)
	if err != nil {
		return nil, err
	}
	if proxy != nil {
		t.next = remote.NewHTTPClient(nil, proxy).Transport
	}
	if t.customerKey, err = readCustomerKey(settings); err != nil {
		return nil, err
	}
	payer, onDemand, err := readPayer(settings, bucket)
	if err != nil {
		return nil, err
	}
	t.payer = payer
	t.paying.Store(payer != "" && !onDemand)
	t.tokens, err = newTokens(settings, t.next)
	return t, err
}

// client follows no redirect, which would take the token along.
func (t *transport) client() *http.Client {
	return &http.Client{Transport: t, CheckRedirect: sharedHTTP.CheckRedirect}
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if t.tokens != nil {
		token, err := t.tokens.get(request.Context())
		if err != nil {
			if request.Body != nil {
				request.Body.Close()
			}
			return nil, err
		}
		request.Header.Set("Authorization", "Bearer "+token)
	}
	query := request.URL.Query()
	if query.Get("alt") == "media" || strings.HasPrefix(request.URL.Path, "/upload/") {
		maps.Copy(request.Header, t.customerKey)
	}
	if t.paying.Load() && !query.Has("userProject") {
		query.Set("userProject", t.payer)
		request.URL.RawQuery = query.Encode()
	}
	return t.next.RoundTrip(request)
}
