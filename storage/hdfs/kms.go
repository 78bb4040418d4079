package hdfs

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/internal/hadoop"
	"github.com/paimonfs/paimonfs/storage/internal/remote"
	"github.com/paimonfs/paimonfs/storage/internal/watch"
)

// watchKMS bounds the requests for the keys of an encryption zone. The library's
// client for them has no timeout and takes no context; as in call, it is an unexported field.
func (s *session) watchKMS() error {
	field := reflect.ValueOf(s.client).Elem().FieldByName("http")
	if !field.IsValid() || field.Type() != reflect.TypeFor[*http.Client]() || field.IsNil() {
		return errLibraryChanged
	}
	(*http.Client)(field.UnsafePointer()).Transport = kmsTransport{s}
	return nil
}

// kmsTransport sends a request under the context of the session's borrower.
type kmsTransport struct{ session *session }

// kmsTimeout is for a store that is used without a router.
const kmsTimeout = 10 * time.Second

func (t kmsTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	t.session.mu.Lock()
	ctx := t.session.ctx
	t.session.mu.Unlock()
	// A part of the router's timeout, so that the library moves on to another KMS.
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(watch.Timeout(ctx)/3, kmsTimeout))
	response, err := http.DefaultTransport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		cancel()
		return nil, err
	}
	response.Body = cancelOnClose{response.Body, cancel}
	return response, nil
}

type cancelOnClose struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b cancelOnClose) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}

var kmsRefusal = regexp.MustCompile(`not (allowed|authorized)|: 40[13]$`)

// explainKMS returns nil for an error that is not about an encryption zone. The library has only text for these.
func explainKMS(err error) error {
	reason, fromKMS := strings.CutPrefix(err.Error(), "kms: ")
	switch {
	case strings.HasPrefix(reason, "unexpected key size from KMS"):
		return remote.Errorf(errors.ErrUnsupported, nil, "the key of this encryption zone is not of 128 bits; use webhdfs://")
	case strings.HasPrefix(reason, "not supported CipherSuite"), strings.HasPrefix(reason, "not supported CryptoProtocol"):
		return remote.Errorf(errors.ErrUnsupported, nil, "the cipher of this encryption zone is not AES/CTR; use webhdfs://")
	case strings.HasPrefix(reason, "fail to get KMS address"):
		return remote.Errorf(errors.ErrUnsupported, nil, "the NameNode names no kms:// server for this encryption zone; use webhdfs://")
	case !fromKMS:
		return nil
	case errors.Is(err, context.DeadlineExceeded):
		return remote.Errorf(storage.ErrUnavailable, nil, "the KMS did not answer in time; check it, or raise the timeout")
	case errors.As(err, new(*url.Error)):
		return remote.TransportError(context.Background(), err, "the KMS", "check hadoop.security.key.provider.path on the NameNode")
	case kmsRefusal.MatchString(reason):
		return remote.Errorf(fs.ErrPermission, nil, "the KMS refused the request: %s; %s", reason, hadoop.PermissionRemedy)
	}
	return remote.Errorf(storage.ErrUnavailable, nil, "the KMS failed: %s", reason)
}
