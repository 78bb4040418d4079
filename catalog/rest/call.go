package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"syscall"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/catalog/rest/internal/wire"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
)

const (
	// pageSize is the maxResults of a listing. A server may send fewer.
	pageSize = 1000

	// A listing that passes these bounds is taken for one that never ends.
	maxPages       = 1_000_000
	maxListedBytes = 1 << 30
)

// call is a request below /v1/{prefix}.
type call struct {
	method string
	path   []string
	query  map[string]string
	body   map[string]any
	whole  bool // a listing whose route takes no maxResults
}

func get(path ...string) call    { return call{method: http.MethodGet, path: path} }
func remove(path ...string) call { return call{method: http.MethodDelete, path: path} }
func post(body map[string]any, path ...string) call {
	return call{method: http.MethodPost, path: path, body: body}
}

func (r call) unpaged() call {
	r.whole = true
	return r
}

// with sets a parameter of a listing: in the body if there is one, else in the query.
func (r call) with(key string, value any) call {
	if r.body != nil {
		r.body = maps.Clone(r.body)
		r.body[key] = value
		return r
	}
	query := map[string]string{}
	maps.Copy(query, r.query)
	query[key], r.query = fmt.Sprint(value), query
	return r
}

// request gives a call's request, without its body.
func (c *Catalog) request(r call) wire.Request {
	request := wire.Request{Method: r.method, Path: []string{"v1"}, Query: r.query}
	if prefix := c.options["prefix"]; prefix != "" {
		request.Path = append(request.Path, prefix)
	}
	request.Path = append(request.Path, r.path...)
	return request
}

// send makes a call. repeated says that an earlier attempt may have taken effect.
func (c *Catalog) send(ctx context.Context, r call, reply any) (repeated bool, err error) {
	request := c.request(r)
	if r.body != nil {
		if request.Body, err = json.Marshal(r.body); err != nil {
			return false, err
		}
	}
	repeated, err = c.client.Do(ctx, request, reply)
	return repeated, classify(err)
}

func (c *Catalog) do(ctx context.Context, r call, reply any) error {
	_, err := c.send(ctx, r, reply)
	return err
}

// list gathers one member of all pages, and returns its size as JSON too.
func list[T any](ctx context.Context, c *Catalog, r call, member string) (items []T, size int64, err error) {
	return listUntil(ctx, c, r, member, func(T) bool { return false })
}

// listUntil is list that stops after the page which has a wanted item. The protocol
// has no limit for maxResults, so a server that refuses ours is left to choose its own.
func listUntil[T any](ctx context.Context, c *Catalog, r call, member string, wanted func(T) bool) (items []T, size int64, err error) {
	refused := "maxResults of " + member
	if r.whole || c.missingRoutes.has(refused) {
		return readPages(ctx, c, r, member, wanted)
	}
	items, size, err = readPages(ctx, c, r.with("maxResults", pageSize), member, wanted)
	if errors.Is(err, catalog.ErrInvalid) {
		if items, size, err = readPages(ctx, c, r, member, wanted); err == nil {
			c.missingRoutes.add(refused, missingRouteTTL)
		}
	}
	return items, size, err
}

// readPages ends only at the lack of a token, and not at an empty page.
func readPages[T any](ctx context.Context, c *Catalog, r call, member string, wanted func(T) bool) (items []T, size int64, err error) {
	seen := map[string]bool{}
	for {
		var reply map[string]json.RawMessage
		if err := c.do(ctx, r, &reply); err != nil {
			return nil, 0, err
		}
		var page []T
		var token string
		if err := errors.Join(decodeMember(reply, member, &page), decodeMember(reply, "nextPageToken", &token)); err != nil {
			return nil, 0, err
		}
		items, size = append(items, page...), size+int64(len(reply[member])+len(token))
		switch {
		case token == "" || slices.ContainsFunc(page, wanted):
			return items, size, nil
		case seen[token]:
			return nil, 0, errors.New("the REST catalog gave the same page twice")
		case len(seen) >= maxPages || size > maxListedBytes:
			return nil, 0, fmt.Errorf("the REST catalog's list has not ended after %d pages and %d MiB", len(seen), size>>20)
		}
		seen[token], r = true, r.with("pageToken", token)
	}
}

func decodeMember(object map[string]json.RawMessage, member string, into any) error {
	if data, present := object[member]; present {
		if err := wire.Decode(data, into); err != nil {
			return fmt.Errorf("read %s: %w", strconv.Quote(member), err)
		}
	}
	return nil
}

// listNames is list for names, which it sorts.
func listNames(ctx context.Context, c *Catalog, r call, member string) ([]string, int64, error) {
	names, size, err := list[string](ctx, c, r, member)
	slices.Sort(names)
	return slices.Compact(names), size + 16*int64(len(names)), err
}

// classifiedError adds one of catalog's errors to a server's, and keeps its words.
type classifiedError struct {
	error
	is error
}

func (m *classifiedError) Unwrap() []error { return []error{m.error, m.is} }

// classify gives a refusal its meaning. A 404 has that of ErrNotFound only if it
// names a kind of resource; see orMissing.
func classify(err error) error {
	refused, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	switch refused.Code {
	case http.StatusBadRequest:
		return &classifiedError{err, catalog.ErrInvalid}
	case http.StatusUnauthorized, http.StatusForbidden:
		return &classifiedError{err, catalog.ErrDenied}
	case http.StatusConflict:
		return &classifiedError{err, catalog.ErrExists}
	case http.StatusNotImplemented:
		return &refusal.Error{Errno: syscall.ENOTSUP, Cause: err}
	case http.StatusNotFound:
		if refused.ResourceType != "" {
			return &classifiedError{err, catalog.ErrNotFound}
		}
	}
	return err
}

// orMissing is for the routes that every server has. There, any 404 from the
// catalog itself is about the name. One from a proxy stays a failure.
func orMissing(err error) error {
	if refused, ok := errors.AsType[*Error](err); ok && refused.Code == http.StatusNotFound && refused.Structured {
		return &classifiedError{err, catalog.ErrNotFound}
	}
	return err
}

// lacksRoute reports whether the server cannot do what was asked, and whether
// that holds for every table: a 501 may be about just one.
func lacksRoute(err error) (lacks, everywhere bool) {
	refused, ok := errors.AsType[*Error](err)
	if !ok {
		return false, false
	}
	everywhere = refused.Code == http.StatusMethodNotAllowed || refused.Code == http.StatusNotFound && refused.ResourceType == ""
	return everywhere || refused.Code == http.StatusNotImplemented, everywhere
}

func isAbout(err error, resourceType string) bool {
	refused, ok := errors.AsType[*Error](err)
	return ok && refused.ResourceType == resourceType
}

func isForbidden(err error) bool {
	refused, ok := errors.AsType[*Error](err)
	return ok && refused.Code == http.StatusForbidden
}

// errNoRoute, like a 501, does not match errors.ErrUnsupported, which from
// Partitions would send the caller to manifests that a format table does not have.
var errNoRoute = refusal.Errorf(syscall.ENOTSUP, "the REST catalog does not offer this")

// optional runs calls to a route that a server may lack, on behalf of a table or
// database. It fails with errNoRoute, and for a while without asking, if it does.
func (c *Catalog) optional(route, subject string, calls func() error) error {
	if c.missingRoutes.has(route) || c.missingRoutes.has(route+" "+subject) {
		return errNoRoute
	}
	err := calls()
	lacks, everywhere := lacksRoute(err)
	switch {
	case !lacks:
		return err
	case !everywhere:
		route += " " + subject
	}
	c.missingRoutes.add(route, missingRouteTTL)
	return errNoRoute
}

// explain puts the action before an error, which may be nil.
func explain(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err)
}

// unless drops the one error that the caller asked to ignore.
func unless(ignore bool, ignored, err error) error {
	if ignore && errors.Is(err, ignored) {
		return nil
	}
	return err
}
