// Package auth authenticates requests to a REST catalog, and keeps credentials
// that expire fresh.
package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/paimonfs/paimonfs/catalog/rest/internal/wire"
	"github.com/paimonfs/paimonfs/internal/credential"
)

// New returns the provider that token.provider names. It makes no request.
func New(options map[string]string, base *url.URL) (wire.Authenticator, error) {
	switch provider := options["token.provider"]; provider {
	case "bear":
		if options["token"] == "" {
			return nil, errors.New("token.provider=bear needs the option token")
		}
		return bearer(options["token"]), nil
	case "dlf":
		return newDLF(options, base)
	case "":
		return nil, errors.New("a REST catalog needs the option token.provider: bear or dlf")
	default:
		return nil, fmt.Errorf("unknown token.provider %.12q: it must be bear or dlf", provider)
	}
}

// Following is New for credentials that may be read again.
func Following(source *credential.Source, options map[string]string, base *url.URL) (wire.Authenticator, error) {
	held := credential.Hold(source, options, func(options map[string]string, _ uint64) (wire.Authenticator, error) { return New(options, base) })
	first, _, err := held.Get()
	if err != nil {
		return nil, err
	}
	return following{held, first.Signs()}, nil
}

type following struct {
	held  *credential.Holder[wire.Authenticator]
	signs bool
}

func (f following) Signs() bool { return f.signs }

func (f following) Headers(ctx context.Context, r *wire.Request) (http.Header, error) {
	current, _, err := f.held.Get()
	if err != nil {
		return nil, err
	}
	return current.Headers(ctx, r)
}

type bearer string

func (bearer) Signs() bool { return false }

func (token bearer) Headers(context.Context, *wire.Request) (http.Header, error) {
	return http.Header{"Authorization": {"Bearer " + string(token)}}, nil
}
