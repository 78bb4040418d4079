package wire

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Request is one call to the server. Its path and query are not yet encoded.
type Request struct {
	Method string
	Path   []string // segments, from "v1" on
	Query  map[string]string
	Body   []byte // JSON, or nil
}

// Authenticator proves who sends a request.
type Authenticator interface {
	// Headers is called for every attempt. A secret that they carry is hidden in
	// whatever the server says about that attempt.
	Headers(ctx context.Context, r *Request) (http.Header, error)
	// Signs reports whether the headers hold for one URL only.
	Signs() bool
}

// Encode is Java's URLEncoder, which the protocol uses for paths as well as queries.
func Encode(s string) string {
	return javaForm.Replace(url.QueryEscape(s))
}

var javaForm = strings.NewReplacer("%2A", "*", "~", "%7E")

// EncodedPath returns the path as it is sent and signed.
func (r *Request) EncodedPath() string {
	var path strings.Builder
	for _, segment := range r.Path {
		path.WriteString("/" + Encode(segment))
	}
	return path.String()
}

// JoinQuery returns the query in key order, with encode applied to keys and
// values. An empty value leaves a bare key.
func (r *Request) JoinQuery(encode func(string) string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(r.Query)) {
		pair := encode(key)
		if value := r.Query[key]; value != "" {
			pair += "=" + encode(value)
		}
		pairs = append(pairs, pair)
	}
	return strings.Join(pairs, "&")
}

// ParseBase reads the uri option. Its errors do not quote it.
func ParseBase(uri string) (*url.URL, error) {
	uri = strings.TrimSpace(uri)
	if uri == "" {
		return nil, errors.New("a REST catalog needs the option uri")
	}
	if !strings.Contains(uri, "://") {
		uri = "http://" + uri
	}
	base, err := url.Parse(strings.TrimRight(uri, "/"))
	if err != nil || !isHTTP(base) || base.RawQuery != "" || base.Fragment != "" {
		return nil, errors.New("the option uri must have the form [http[s]://]HOST[:PORT][/PATH]")
	}
	base.User = nil // token.provider alone says how to authenticate
	return base, nil
}

func isHTTP(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

// HeadersOf collects the header.<Name> options.
func HeadersOf(options map[string]string) (http.Header, error) {
	header := http.Header{}
	for _, key := range slices.Sorted(maps.Keys(options)) {
		if name, ok := strings.CutPrefix(key, "header."); ok {
			header.Set(name, options[key])
		}
	}
	return header, checkHeaders(header)
}

func checkHeaders(header http.Header) error {
	outsideToken := func(c rune) bool { return c <= ' ' || c >= 0x7f || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, c) }
	control := func(c rune) bool { return c < ' ' && c != '\t' || c == 0x7f }
	for name, values := range header {
		if i := strings.IndexFunc(name, outsideToken); i >= 0 || name == "" {
			// What follows the fault may be a value, as in "header.Authorization: Bearer x".
			return fmt.Errorf("the header name that starts %q is not an HTTP token", name[:i+1])
		}
		if strings.ContainsFunc(strings.Join(values, ""), control) {
			return fmt.Errorf("the value of header %s holds a line break or another control character", name)
		}
	}
	return nil
}
