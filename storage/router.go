package storage

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/mask"
	"github.com/paimonfs/paimonfs/internal/base/storekind"
)

// Opener makes the back end for one scheme and authority from a catalog's
// options. It makes no request. If the store is an io.Closer, closing it frees
// what is idle and lets calls under way finish.
type Opener func(options map[string]string, scheme, authority string) (Store, error)

// RouterConfig configures a Router. Zero values get the defaults.
type RouterConfig struct {
	// Openers are the back ends by scheme; "" stands for a bare path.
	Openers map[string]Opener

	// Timeout is how long a request may go without progress. Default 30 s.
	Timeout time.Duration

	// Requests is how many calls may wait on one bucket or cluster. Default 64.
	Requests int

	// Backoff is the pause before the first retry, doubled for each further
	// one. Default 100 ms.
	Backoff time.Duration
}

// maxBackends bounds the open back ends. A REST catalog hands out credentials
// per table and replaces them hourly, and each set is a back end of its own.
const maxBackends = 256

// Router sends each location to the back end for its scheme, and adds what all
// back ends need: retries, stall timeouts, a limit on requests, and counters.
type Router struct {
	config RouterConfig

	mu        sync.Mutex
	closed    bool
	clock     int64 // orders the uses of backends
	backends  map[backendKey]*backend
	endpoints map[string]*endpoint
}

type backendKey struct {
	options           [sha256.Size]byte
	scheme, authority string
}

type backend struct {
	Store
	endpoint *endpoint
	lastUse  int64 // guarded by Router.mu
}

// NewRouter returns a Router that has opened nothing yet.
func NewRouter(config RouterConfig) *Router {
	config.Timeout = cmp.Or(max(config.Timeout, 0), 30*time.Second)
	config.Requests = cmp.Or(max(config.Requests, 0), 64)
	config.Backoff = cmp.Or(max(config.Backoff, 0), 100*time.Millisecond)
	return &Router{config: config, backends: map[backendKey]*backend{}, endpoints: map[string]*endpoint{}}
}

// Store returns one Store for all locations. Its back ends are opened on first
// use, and shared with every Store that has equal options.
func (r *Router) Store(options map[string]string) Store {
	digest := sha256.New()
	for _, key := range slices.Sorted(maps.Keys(options)) {
		fmt.Fprintf(digest, "%q=%q\n", key, options[key])
	}
	return &routed{
		router:  r,
		options: maps.Clone(options),
		digest:  [sha256.Size]byte(digest.Sum(nil)),
		scrub:   mask.Scrubber(options),
	}
}

// backend finds or opens the back end of a location. Its errors leave out the
// authority, which may hold a password.
func (s *routed) backend(location string) (*backend, error) {
	r := s.router
	scheme, authority, _ := Split(location)
	key := backendKey{s.digest, scheme, authority}
	if found, err := r.keep(key, nil); found != nil || err != nil {
		return found, err
	}
	open, known := r.config.Openers[scheme]
	if !known {
		schemes := slices.DeleteFunc(slices.Sorted(maps.Keys(r.config.Openers)), func(s string) bool { return s == "" })
		return nil, fmt.Errorf("%w: the scheme %q; use one of %s", errors.ErrUnsupported, scheme, strings.Join(schemes, ", "))
	}
	if _, _, isContainer := storekind.Of(scheme).Container(authority); strings.Contains(authority, "@") && !isContainer {
		return nil, fmt.Errorf("%w: a location of scheme %q holds a user or password; give credentials as options", fs.ErrInvalid, scheme)
	}
	store, err := open(s.options, scheme, authority)
	if err != nil {
		// A missing configuration file must not pass for a missing table.
		if errors.Is(err, fs.ErrNotExist) {
			err = errors.New(err.Error())
		}
		return nil, s.hideSecrets(fmt.Errorf("open the %s store: %w", cmp.Or(scheme, "local"), err))
	}
	return r.keep(key, store)
}

// keep returns the back end under key. If there is none it adopts fresh, which
// may be nil; otherwise it closes fresh.
func (r *Router) keep(key backendKey, fresh Store) (*backend, error) {
	surplus := fresh
	defer func() { _ = closeStore(surplus) }() // after the unlock
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, fmt.Errorf("storage: %w", fs.ErrClosed)
	}
	found := r.backends[key]
	if found == nil {
		if fresh == nil {
			return nil, nil
		}
		surplus = r.makeRoom()
		found = &backend{Store: fresh, endpoint: r.endpoint(key)}
		r.backends[key] = found
	}
	r.clock++
	found.lastUse = r.clock
	return found, nil
}

// makeRoom drops the least recently used back end of a full router, and returns it.
func (r *Router) makeRoom() Store {
	if len(r.backends) < maxBackends {
		return nil
	}
	oldest := slices.MinFunc(slices.Collect(maps.Keys(r.backends)), func(a, b backendKey) int {
		return cmp.Compare(r.backends[a].lastUse, r.backends[b].lastUse)
	})
	dropped := r.backends[oldest].Store
	delete(r.backends, oldest)
	return dropped
}

func (r *Router) endpoint(key backendKey) *endpoint {
	name := cmp.Or(key.scheme, "file") + "://" + key.authority
	if r.endpoints[name] == nil {
		r.endpoints[name] = newEndpoint(name, r.config)
	}
	return r.endpoints[name]
}

// Close closes the back ends. Later calls fail with fs.ErrClosed.
func (r *Router) Close() error {
	r.mu.Lock()
	backends := r.backends
	r.closed, r.backends = true, nil
	r.mu.Unlock()
	var failures []error
	for _, b := range backends {
		failures = append(failures, closeStore(b.Store))
	}
	return errors.Join(failures...)
}

func closeStore(store Store) error {
	if closer, ok := store.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}
