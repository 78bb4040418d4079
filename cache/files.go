package cache

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/paimonfs/paimonfs/storage"
)

const (
	// maxInvalidations bounds the record of invalidated directories. Past it,
	// everything counts as invalidated.
	maxInvalidations = 4096
	// listPage is how many entries a store usually lists in one request.
	listPage = 1000
	// infoCost is the memory of one listed entry and of what Derive makes of it, less their strings.
	infoCost = 192
)

// Files is a store seen through the cache. It is safe for concurrent use.
//
// Each Files has its own answers about the present, since stores may differ in
// their credentials: make one for a store, and keep it.
type Files struct {
	cache  *Cache
	store  storage.Store
	prefix string // of its keys

	mu          sync.RWMutex
	invalidated map[string]int64 // directory to the epoch that began then
	floor       int64            // the same, for every directory
}

// Files puts the cache in front of a store.
func (c *Cache) Files(store storage.Store) *Files {
	prefix := "\x00" + strconv.FormatInt(c.views.Add(1), 10) + "\x00"
	return &Files{cache: c, store: store, prefix: prefix, invalidated: map[string]int64{}}
}

// Store returns the store itself, for writes and for answers that must be current.
func (f *Files) Store() storage.Store { return f.store }

// Cache returns the cache that f belongs to.
func (f *Files) Cache() *Cache { return f.cache }

// Invalidate forgets the answers about dir and all that is below it, including
// those that are still on their way.
func (f *Files) Invalidate(dir string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	epoch := f.cache.epoch.Add(1)
	if len(f.invalidated) >= maxInvalidations {
		clear(f.invalidated)
		f.floor = epoch
	}
	f.invalidated[strings.TrimRight(dir, "/")] = epoch
}

// epochs returns the current epoch, and the earliest in which an answer about
// location must have been asked for to be valid.
func (f *Files) epochs(location string) (current, first int64) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	first = max(f.floor, f.cache.floor.Load())
	for end := len(location); end >= 0 && len(f.invalidated) > 0; end = strings.LastIndexByte(location[:end], '/') {
		first = max(first, f.invalidated[location[:end]])
	}
	return f.cache.epoch.Load(), first
}

// answer is what the store said about a location at one time.
type answer struct {
	value   any
	missing error // set instead of value if the location does not exist
	epoch   int64 // in which it was asked for
	expires time.Time
}

func (f *Files) key(question, location string) string {
	return f.prefix + question + "\x00" + strings.TrimRight(location, "/")
}

// last returns the latest answer to a question, however old, or nil.
func (f *Files) last(question, location string) *answer {
	found, _ := f.cache.values.get(f.key(question, location))
	a, _ := found.(*answer)
	return a
}

// isFresh reports whether an answer may still be used for location.
func (f *Files) isFresh(a *answer, location string) bool {
	if a == nil || !f.cache.config.Now().Before(a.expires) {
		return false
	}
	_, first := f.epochs(location)
	return a.epoch >= first
}

// ask returns a fresh answer, from the cache or else from load.
func (f *Files) ask(ctx context.Context, question, location string, load func(context.Context) (any, int64, error)) (any, error) {
	a := f.last(question, location)
	if f.isFresh(a, location) {
		f.cache.hits.Add(1)
		return f.unwrap(ctx, a)
	}
	key := f.key(question, location)
	current, first := f.epochs(location)
	// With the epoch in its key, a request that began before an invalidation is not joined after it.
	loaded, err := f.cache.share(ctx, key+"\x00"+strconv.FormatInt(first, 10), func(ctx context.Context) (any, error) {
		if a := f.last(question, location); f.isFresh(a, location) {
			return a, nil
		}
		f.cache.misses.Add(1)
		ctx, sources := Track(ctx)
		value, cost, err := load(ctx)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		Expires(ctx, f.cache.config.Now().Add(f.cache.TTL()))
		a := &answer{value: value, missing: err, epoch: current, expires: sources.Time()}
		f.cache.values.put(key, a, cost)
		return a, nil
	})
	if err != nil {
		return nil, err
	}
	return f.unwrap(ctx, loaded.(*answer))
}

func (f *Files) unwrap(ctx context.Context, a *answer) (any, error) {
	Expires(ctx, a.expires)
	return a.value, a.missing
}

// Fresh is Load for a value that can change: it is kept for the TTL, or until
// location is invalidated, and so is fs.ErrNotExist. name tells apart the values
// of one location. A value made from other answers expires with the first of them.
func Fresh[T any](ctx context.Context, f *Files, location, name string, load func(context.Context) (value T, cost int64, err error)) (T, error) {
	return unbox[T](f.ask(ctx, "fresh "+name, location, func(ctx context.Context) (any, int64, error) {
		value, cost, err := load(ctx)
		return boxed[T]{value}, cost, err
	}))
}

// listing is a directory's children, and what has been worked out from them.
type listing struct {
	infos   []storage.Info
	derived sync.Map // name to a func() any that computes once

	mu         sync.Mutex // guards the rest
	statsSince time.Time
	stats      int // requests since statsSince that a new listing would have saved
	walks      [2]walk
}

func (l *listing) find(name string) (int, bool) {
	return slices.BinarySearchFunc(l.infos, name, func(info storage.Info, name string) int {
		return strings.Compare(info.Name, name)
	})
}

func (l *listing) derive(name string, compute func() any) any {
	once, found := l.derived.Load(name)
	if !found {
		once, _ = l.derived.LoadOrStore(name, sync.OnceValue(compute))
	}
	return once.(func() any)()
}

// worthRenewing counts one Stat that this expired listing cannot answer, and
// reports whether they come so fast that listing again is cheaper.
func (l *listing) worthRenewing(now time.Time, ttl time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now.Sub(l.statsSince) >= ttl {
		l.statsSince, l.stats = now, 0
	}
	if l.stats++; l.stats <= 3+len(l.infos)/listPage {
		return false
	}
	l.stats = 0
	return true
}

func (f *Files) list(ctx context.Context, dir string) (*listing, error) {
	value, err := f.ask(ctx, "list", dir, func(ctx context.Context) (any, int64, error) {
		infos, err := f.store.List(ctx, dir)
		if err != nil {
			return nil, 0, err
		}
		var cost int64
		for _, info := range infos {
			cost += infoCost + int64(len(info.Name)+len(info.Version))
		}
		return &listing{infos: infos}, cost, nil
	})
	if err != nil {
		return nil, err
	}
	return value.(*listing), nil
}

// List is the store's List, at most the TTL old. The slice is shared; do not change it.
func (f *Files) List(ctx context.Context, dir string) ([]storage.Info, error) {
	l, err := f.list(ctx, dir)
	if err != nil {
		return nil, err
	}
	return l.infos, nil
}

// Listed reports whether List would answer without a request.
func (f *Files) Listed(dir string) bool { return f.isFresh(f.last("list", dir), dir) }

// Derive returns compute of List, and calls it once for each listing and name.
// The result should be no bigger than the listing, with which it is kept.
func Derive[T any](ctx context.Context, f *Files, dir, name string, compute func([]storage.Info) T) (T, error) {
	l, err := f.list(ctx, dir)
	if err != nil {
		return unbox[T](nil, err)
	}
	return unbox[T](l.derive(name, func() any { return boxed[T]{compute(l.infos)} }), nil)
}

// Stat is the store's Stat, at most the TTL old. A listing of the parent answers
// it, and a run of calls in a directory that was listed before lists it again.
func (f *Files) Stat(ctx context.Context, location string) (storage.Info, error) {
	if dir, name, ok := splitParent(location); ok {
		if parent := f.parentAnswer(ctx, dir, location); parent != nil {
			f.cache.hits.Add(1)
			Expires(ctx, parent.expires)
			if l, ok := parent.value.(*listing); ok {
				if i, found := l.find(name); found {
					return l.infos[i], nil
				}
			}
			return storage.Info{}, &fs.PathError{Op: "stat", Path: location, Err: fs.ErrNotExist}
		}
	}
	return unbox[storage.Info](f.ask(ctx, "stat", location, func(ctx context.Context) (any, int64, error) {
		info, err := f.store.Stat(ctx, location)
		return boxed[storage.Info]{info}, infoCost, err
	}))
}

// parentAnswer returns the listing of dir if that is the best source for its
// child at location, or else nil.
func (f *Files) parentAnswer(ctx context.Context, dir, location string) *answer {
	parent := f.last("list", dir)
	if parent == nil || f.isFresh(parent, location) {
		return parent
	}
	l, ok := parent.value.(*listing)
	if !ok || f.isFresh(parent, dir) || f.isFresh(f.last("stat", location), location) ||
		!l.worthRenewing(f.cache.config.Now(), f.cache.config.TTL) {
		return nil
	}
	_, _ = f.list(ctx, dir) // if it fails, the Stat says why
	if parent = f.last("list", dir); f.isFresh(parent, location) {
		return parent
	}
	return nil
}

// splitParent cuts a location at its last slash. It fails for a root, and for a
// name that no listing holds.
func splitParent(location string) (dir, name string, ok bool) {
	location = strings.TrimRight(location, "/")
	i := strings.LastIndexByte(location, '/')
	if i <= 0 || location[i-1] == '/' {
		return "", "", false
	}
	dir, name = location[:i], location[i+1:]
	return dir, name, name != "." && name != ".."
}
