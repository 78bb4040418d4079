// Package object makes a storage.Store of a service that keeps objects under
// keys. It has what such services share: directories made of prefixes and
// markers, ranges, streamed uploads, and a publish that is probed first.
package object

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/storekind"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/internal/remote"
)

// Client makes the requests of one bucket or container. Its errors have the
// kinds that storage.Store names, and hold no secret. Only Upload repeats a request.
type Client interface {
	// List returns one page, which may be empty though more follow.
	List(ctx context.Context, query Query) (Page, error)

	// Head describes the object with exactly this key.
	Head(ctx context.Context, key string) (Entry, error)

	// Get asks for count bytes from offset, or for all the rest if count is 0. It
	// fails with ErrRange if offset is at or past the end.
	Get(ctx context.Context, key string, offset, count int64) (Download, error)

	// Put writes an object in one request. With ifAbsent, a key that is taken is fs.ErrExist.
	Put(ctx context.Context, key string, data []byte, ifAbsent bool) error

	// Upload writes an object in parts. The object appears only if content reaches io.EOF.
	Upload(ctx context.Context, key string, content io.Reader) error

	// Mark makes the marker of a directory, or fails with fs.ErrExist if its key is taken.
	Mark(ctx context.Context, dir string) error

	// Delete removes the object with exactly this key.
	Delete(ctx context.Context, key string) error
}

// Query asks for the keys that start with Prefix.
type Query struct {
	Prefix  string
	Shallow bool // keys with a further slash are given as one directory
	Limit   int
	Token   string // the Next of the page before
}

// Page is one answer to a Query.
type Page struct {
	Entries []Entry
	Next    string // empty on the last page
}

// Entry is an object, a directory's marker, or a prefix that keys share.
type Entry struct {
	Key     string // a directory's may end in a slash
	IsDir   bool
	Size    int64
	ModTime time.Time
	Version string
}

// Download is the answer to a Get.
type Download struct {
	Body         io.ReadCloser
	ContentRange string // the header, if there is one
	Length       int64  // of Body; negative if the server does not say
	Version      string
}

// ErrRange is the server's refusal of a range that starts past the last byte.
var ErrRange = errors.New("the range is past the end")

// Config describes the place that a Client reaches.
type Config struct {
	Backend, Authority string // of its locations
	Server             string // for messages

	// NamedMarkers says that a directory's marker has the directory's own key,
	// with no slash after it, and so is not in the directory's listing.
	NamedMarkers bool
}

// Store is one bucket or container. It repeats only the steps inside a long
// call; whole calls are repeated and timed out by storage.Router.
type Store struct {
	config Config
	client Client

	probe *remote.Probe // of its conditional writes
}

var _ storage.Store = (*Store)(nil)

// New makes no request.
func New(config Config, client Client) *Store {
	return &Store{config: config, client: client, probe: remote.NewProbe()}
}

// key normalizes as Paimon's Path does. The root is "".
func (s *Store) key(location string) (string, error) {
	scheme, authority, rest := storage.Split(location)
	if storekind.Of(scheme).Backend != s.config.Backend || authority != s.config.Authority {
		return "", fmt.Errorf("%w: it is not in %q", fs.ErrInvalid, s.config.Authority)
	}
	return path.Clean("/" + rest)[1:], nil
}

func (s *Store) fileKey(location string) (string, error) {
	key, err := s.key(location)
	if err == nil && key == "" {
		err = remote.ErrRoot
	}
	return key, err
}

func dirPrefix(key string) string {
	if key == "" {
		return ""
	}
	return key + "/"
}

// Rename implements storage.Store.
func (s *Store) Rename(_ context.Context, from, _ string) error {
	return &fs.PathError{Op: "rename", Path: from, Err: fmt.Errorf("%w: an object store cannot rename atomically", errors.ErrUnsupported)}
}

// The retries of one step: five attempts, with pauses that double.
const (
	StepRetries = 4
	StepBackoff = 100 * time.Millisecond
)

// Repeat is for a request in the middle of a long call, which the router could
// only start over, or not repeat at all.
func Repeat(ctx context.Context, step func() error) error {
	for retries := 0; ; retries++ {
		err := step()
		if !errors.Is(err, storage.ErrUnavailable) || retries == StepRetries {
			return err
		}
		select {
		case <-time.After(StepBackoff << retries):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// IsTransient reports whether an HTTP status is one that may pass.
func IsTransient(status int) bool {
	return status >= 500 && status != http.StatusNotImplemented || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}
