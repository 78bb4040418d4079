package azure

import (
	"net/http"
	"testing"
)

// SendThrough gives the requests of all stores to transport, until the test ends.
func SendThrough(t *testing.T, transport http.RoundTripper) {
	old := sharedHTTP.Transport
	sharedHTTP.Transport = transport
	t.Cleanup(func() { sharedHTTP.Transport = old })
}
