package credential

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/mask"
)

// refusalInterval is the least time between two readings that refusals cause.
const refusalInterval = time.Second

// Source is the credentials among a mount's options, as its config has them now.
// A nil one never changes. It is safe for concurrent use.
type Source struct {
	first   map[string]string
	read    func() (map[string]string, error)
	current atomic.Pointer[reading]

	mu          sync.Mutex // held while the config is read
	lastRefusal time.Time
}

type reading struct {
	generation uint64
	options    map[string]string
}

// NewSource starts from the options that were read first. read gives all options again.
func NewSource(first map[string]string, read func() (map[string]string, error)) *Source {
	s := &Source{first: maps.Clone(first), read: read}
	s.current.Store(&reading{options: s.first})
	return s
}

type sourceKey struct{}

// With gives a Source to the catalog that is opened under ctx, whose Config is public for good.
func With(ctx context.Context, s *Source) context.Context {
	return context.WithValue(ctx, sourceKey{}, s)
}

// From returns what With set, or nil.
func From(ctx context.Context) *Source {
	s, _ := ctx.Value(sourceKey{}).(*Source)
	return s
}

// Generation rises whenever whatever holds credentials should be made again.
func (s *Source) Generation() uint64 {
	if s == nil {
		return 0
	}
	return s.current.Load().generation
}

// Apply returns a copy of some options in which the credentials of the first reading are
// the present ones. A value that a catalog's server has laid over ours stays.
func (s *Source) Apply(options map[string]string) map[string]string {
	applied := maps.Clone(options)
	if s == nil {
		return applied
	}
	now := s.current.Load().options
	for _, key := range differing(s.first, now) {
		switch value, isSet := now[key]; {
		case !mask.IsCredential(key) || options[key] != s.first[key]:
		case isSet:
			applied[key] = value
		default:
			delete(applied, key)
		}
	}
	return applied
}

// differing returns the keys whose values differ, sorted.
func differing(a, b map[string]string) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool { return a[key] == b[key] })
}

// Reload reads the config. It returns the keys of the credentials that have changed, and of the
// other options that differ from those in use. Even if there are none, it starts a new
// generation, so that credentials in files that the options only name are read again too.
func (s *Source) Reload() (changed, unapplied []string, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	options, err := s.read()
	if err != nil {
		return nil, nil, err
	}
	changed = s.changedBy(options)
	s.adopt(options)
	return changed, slices.DeleteFunc(differing(s.first, options), mask.IsCredential), nil
}

func (s *Source) changedBy(options map[string]string) []string {
	return slices.DeleteFunc(differing(s.current.Load().options, options), func(key string) bool { return !mask.IsCredential(key) })
}

func (s *Source) adopt(options map[string]string) {
	s.current.Store(&reading{s.Generation() + 1, options})
}

// Refused says that a server has turned down the credentials of a generation, and reports whether there are newer ones.
// It passes over a config that has lost a credential, as one does while it is being written.
func (s *Source) Refused(generation uint64) bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Generation() != generation || time.Since(s.lastRefusal) < refusalInterval {
		return s.Generation() != generation
	}
	s.lastRefusal = time.Now()
	options, err := s.read()
	if err != nil {
		slog.Warn("a request was refused, and the config cannot be read again", "error", err)
		return false
	}
	changed := s.changedBy(options)
	if len(changed) == 0 || slices.ContainsFunc(changed, func(key string) bool { return options[key] == "" }) {
		return false
	}
	slog.Info("a request was refused, and the config has new credentials", "options", changed)
	s.adopt(options)
	return true
}

// Holder is something that is made from options, and made again for each generation.
type Holder[T any] struct {
	source  *Source
	options map[string]string
	build   func(options map[string]string, generation uint64) (T, error)

	mu         sync.Mutex
	built      bool
	generation uint64
	value      T
}

// Hold returns a Holder that has made nothing yet. build may not wait.
func Hold[T any](s *Source, options map[string]string, build func(options map[string]string, generation uint64) (T, error)) *Holder[T] {
	return &Holder[T]{source: s, options: maps.Clone(options), build: build}
}

// Get returns the value of the present generation. renew is Source.Refused for that one.
func (h *Holder[T]) Get() (_ T, renew func() bool, err error) {
	generation := h.source.Generation()
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.built || h.generation < generation {
		h.value, err = h.build(h.source.Apply(h.options), generation)
		h.built, h.generation = err == nil, generation
	}
	return h.value, func() bool { return h.source.Refused(generation) }, err
}
