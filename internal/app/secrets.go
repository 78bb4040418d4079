package app

import (
	"maps"
	"slices"
	"sync"

	"github.com/paimonfs/paimonfs/internal/base/mask"
)

// Secrets hides the secret values of options in messages and the log. Its zero
// value knows none. It is safe for concurrent use.
type Secrets struct {
	mu        sync.RWMutex
	known     []map[string]string
	scrubbers []func(string) string
}

// Add makes Scrub hide the secrets among these options too.
func (s *Secrets) Add(options map[string]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.ContainsFunc(s.known, func(known map[string]string) bool { return maps.Equal(known, options) }) {
		s.known, s.scrubbers = append(s.known, maps.Clone(options)), append(s.scrubbers, mask.Scrubber(options))
	}
}

// Scrub returns text with each known secret hidden.
func (s *Secrets) Scrub(text string) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, scrub := range slices.Backward(s.scrubbers) {
		text = scrub(text)
	}
	return text
}

// ScrubError is Scrub for an error, which may be nil. The result still wraps err.
func (s *Secrets) ScrubError(err error) error {
	if err == nil {
		return nil
	}
	return scrubbedError{err, s.Scrub(err.Error())}
}

type scrubbedError struct {
	cause error
	text  string
}

func (e scrubbedError) Error() string { return e.text }
func (e scrubbedError) Unwrap() error { return e.cause }
