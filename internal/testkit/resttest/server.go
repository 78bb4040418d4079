// Package resttest is a Paimon REST catalog server for tests. It listens on
// loopback, keeps tables in a store as Paimon does, and misbehaves on request.
//
//	server := resttest.New(t, resttest.Config{})
//	server.AddWarehouse(dir)
//	server.Throttle(resttest.GetTable, 2, "1")
//	options := server.Options() // for rest.Open, -o, pypaimon or Java
//
// It shares no protocol code with the client, so that one checks the other.
package resttest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/local"
)

// What the server expects of its clients. The prefix needs encoding.
const (
	Token     = "resttest-bearer-1f7c9a"
	Warehouse = "test"
	Prefix    = "pre$fix"
)

// Config is fixed for a server's life. The zero value works.
type Config struct {
	Store    storage.Store // default: the local disk
	Location string        // where new tables go; default: a temporary directory

	// Defaults and Overrides go into the config reply; a nil value is sent as null.
	Defaults, Overrides map[string]any

	// DataTokens, if positive, turns data tokens on and is their lifetime. Each
	// holds Credentials, and an option that Guard checks.
	DataTokens  time.Duration
	Credentials map[string]string

	// Authenticate replaces the check for Token.
	Authenticate func(*http.Request) bool
}

// Behavior is how the server answers from now on; see Server.Behave.
type Behavior struct {
	PageSize      int  // at most this many to a page; default 100, or maxResults
	MaxResults    int  // if positive, a greater maxResults is refused
	SparsePages   bool // an empty page comes before every page
	IgnoreFilters bool // list-by-filter and name patterns return everything
}

// Request is a record of one request.
type Request struct {
	Route  Route  // empty if there is none
	Target string // path and query, as sent
	Header http.Header
	Body   []byte
}

// Server is safe for concurrent use. Its setup methods fail the test on error.
type Server struct {
	URL      string
	Location string // of its warehouse

	t      testing.TB
	config Config
	store  storage.Store

	mu        sync.Mutex // guards the rest, and is held while a request is served
	behavior  Behavior
	databases map[string]*database
	faults    []*fault
	requests  []Request

	tokens sync.Map // data token to its dataToken; not under mu, as Guard is on the storage path
}

// New starts an empty server, which stops when the test ends.
func New(t testing.TB, config Config) *Server {
	s := &Server{t: t, config: config, store: config.Store, Location: config.Location, databases: map[string]*database{}}
	if s.store == nil {
		s.store = local.New()
	}
	if s.Location == "" {
		s.Location = "file://" + t.TempDir()
	}
	listener := httptest.NewServer(s)
	t.Cleanup(listener.Close)
	s.URL = listener.URL
	return s
}

// Options returns new catalog options for this server. They make paimonfs retry
// without waiting long.
func (s *Server) Options() map[string]string {
	return map[string]string{
		"metastore": "rest", "uri": s.URL, "warehouse": Warehouse, "token.provider": "bear", "token": Token,
		"paimonfs.retry.delay": "1ms",
	}
}

// Behave replaces the server's behavior.
func (s *Server) Behave(b Behavior) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.behavior = b
}

// Requests returns those since the last Reset for some routes, or for all.
func (s *Server) Requests(routes ...Route) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r Request) bool {
		return len(routes) > 0 && !slices.Contains(routes, r.Route)
	})
}

// Count is the length of Requests.
func (s *Server) Count(routes ...Route) int { return len(s.Requests(routes...)) }

// Reset forgets the requests so far.
func (s *Server) Reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = nil
}

// object is a JSON object in a reply.
type object = map[string]any

// refusal is the protocol's error object.
type refusal struct {
	Message      string  `json:"message"`
	ResourceType *string `json:"resourceType"`
	Code         int     `json:"code"`
}

func (r *refusal) Error() string { return r.Message }

func refuse(code int, resourceType, format string, args ...any) *refusal {
	r := &refusal{Message: fmt.Sprintf(format, args...), Code: code}
	if resourceType != "" {
		r.ResourceType = &resourceType
	}
	return r
}

// call is a request that has found its route.
type call struct {
	ctx   context.Context
	names []string // what the route's stars matched
	query url.Values
	body  []byte
}

func (c *call) decode(into any) error {
	if err := json.Unmarshal(c.body, into); err != nil {
		return refuse(http.StatusBadRequest, "", "bad body: %v", err)
	}
	return nil
}

// ServeHTTP lets a test put the server behind its own listener.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	route, names := findRoute(r)
	s.mu.Lock()
	s.requests = append(s.requests, Request{route, r.RequestURI, r.Header.Clone(), body})
	w.Header().Set("X-Request-Id", "request-"+strconv.Itoa(len(s.requests)))
	hook := s.takeFault(route)
	s.mu.Unlock()

	serve := func(w http.ResponseWriter) {
		reply, err := s.dispatch(r, route, &call{context.WithoutCancel(r.Context()), names, r.URL.Query(), body})
		if err != nil {
			writeError(w, err)
		} else if reply != nil {
			writeJSON(w, http.StatusOK, reply)
		}
	}
	if hook == nil {
		serve(w)
	} else {
		hook(w, serve)
	}
}

func (s *Server) dispatch(r *http.Request, route Route, c *call) (any, error) {
	authenticated := r.Header.Get("Authorization") == "Bearer "+Token
	if s.config.Authenticate != nil {
		authenticated = s.config.Authenticate(r)
	}
	switch {
	case !authenticated:
		return nil, refuse(http.StatusUnauthorized, "", "unknown caller")
	case route == "":
		return nil, refuse(http.StatusNotFound, "", "no such route")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return handlers[route](s, c)
}

func writeError(w http.ResponseWriter, err error) {
	r, ok := errors.AsType[*refusal](err)
	if !ok {
		r = refuse(http.StatusInternalServerError, "", "%v", err)
	}
	status := r.Code
	if status == http.StatusNotImplemented {
		status = http.StatusNotFound // as upstream's servers do: the code in the body counts
	}
	writeJSON(w, status, r)
}

func writeJSON(w http.ResponseWriter, status int, reply any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply) // the client may have gone
}

func (s *Server) getConfig(c *call) (any, error) {
	if name := c.query.Get("warehouse"); name != Warehouse {
		return nil, refuse(http.StatusNotFound, "", "there is no warehouse %q", name)
	}
	defaults := object{"prefix": Prefix, "data-token.enabled": strconv.FormatBool(s.config.DataTokens > 0)}
	maps.Copy(defaults, s.config.Defaults)
	return object{"defaults": defaults, "overrides": s.config.Overrides}, nil
}

// page cuts one page from items. A token is an offset, with a mark once the
// empty page before it has been sent.
func page[T any](s *Server, member string, items []T, maxResults int, token string) (any, error) {
	const mark = " +/="
	offset, afterEmpty := strings.CutSuffix(cmp.Or(token, "0"), mark)
	from, err := strconv.Atoi(offset)
	if err != nil || from < 0 || maxResults < 0 {
		return nil, refuse(http.StatusBadRequest, "", "bad paging")
	}
	if limit := s.behavior.MaxResults; limit > 0 && maxResults > limit {
		return nil, refuse(http.StatusBadRequest, "", "maxResults is over %d", limit)
	}
	if s.behavior.SparsePages && !afterEmpty {
		return object{member: nil, "nextPageToken": offset + mark}, nil
	}
	size := cmp.Or(maxResults, 100)
	if s.behavior.PageSize > 0 {
		size = min(size, s.behavior.PageSize)
	}
	from = min(from, len(items))
	to := min(from+size, len(items))
	reply := object{member: append([]T{}, items[from:to]...)}
	if to < len(items) {
		reply["nextPageToken"] = strconv.Itoa(to)
	}
	return reply, nil
}

func queryPage[T any](s *Server, c *call, member string, items []T) (any, error) {
	maxResults, _ := strconv.Atoi(c.query.Get("maxResults"))
	return page(s, member, items, maxResults, c.query.Get("pageToken"))
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("set up the REST server: %v", err)
	}
}
