package gcs

import (
	"net/http"
	"testing"
)

// SendThrough gives the requests of stores that are opened from now on to transport, until the test ends.
func SendThrough(t *testing.T, transport http.RoundTripper) {
	old := sharedHTTP.Transport
	sharedHTTP.Transport = transport
	t.Cleanup(func() { sharedHTTP.Transport = old })
}
