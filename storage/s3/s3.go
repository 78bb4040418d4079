// Package s3 is the store for Amazon S3, for servers that speak its API, and
// for Alibaba OSS, Tencent COS and Huawei OBS through that API.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/paimonfs/paimonfs/internal/base/storeconf"
	"github.com/paimonfs/paimonfs/internal/base/storekind"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/internal/remote"
)

// Config names a bucket and how to reach it.
type Config struct {
	Bucket string // required
	Prefix string // relative locations are below it
	Region string // if empty: the client's, the environment's, or what the server says

	// Client is used if set. Otherwise one is made from the AWS environment
	// variables and configuration files.
	Client *sdk.Client
}

// Store is one bucket. Its locations are absolute (s3://bucket/key) or relative
// to the configured prefix.
//
// It repeats only the steps inside a listing or an upload. Whole calls are
// repeated and timed out by storage.Router.
type Store struct {
	bucket, prefix string
	authority      string // the bucket as locations spell it
	service        storeconf.Service
	equalParts     bool // the server wants all parts of an upload but the last to have one size
	client         *sdk.Client
	http           *http.Client     // nil with an injected client
	chain          *credentialChain // nil unless it is in use
	role           *assumedRole     // likewise
	proxy          *url.URL         // nil unless the options name one
	headers        *optionHeaders   // a pointer keeps Store comparable, as it was released
	route          atomic.Pointer[route]

	encryptionChecked, encryptionIgnored atomic.Bool // by the first object that is written
	crcVerified, crcIgnored              atomic.Bool // by the first multipart upload

	probe        *remote.Probe // of its conditional writes
	ownCondition atomic.Bool   // the service has refused If-None-Match, so only its own header is sent
}

var _ storage.Store = (*Store)(nil)

// New returns the store for a bucket. It makes no request.
func New(config Config) (*Store, error) {
	return newStore(config, storeconf.Bucket{Region: config.Region})
}

func newStore(config Config, set storeconf.Bucket) (*Store, error) {
	if config.Bucket == "" {
		return nil, fmt.Errorf("%w: no bucket is named; write s3://BUCKET/PATH", fs.ErrInvalid)
	}
	if strings.ContainsAny(config.Bucket, ":@/") {
		return nil, fmt.Errorf("%w: write s3://BUCKET/PATH, and give the endpoint and the keys as options", fs.ErrInvalid)
	}
	s := &Store{headers: &optionHeaders{}, bucket: cmp.Or(set.Name, config.Bucket), authority: config.Bucket, prefix: cleanKey(config.Prefix), client: config.Client, probe: remote.NewProbe()}
	if s.client == nil {
		if err := s.connect(set); err != nil {
			return nil, err
		}
	}
	client := s.client.Options()
	endpoint := aws.ToString(client.BaseEndpoint)
	s.route.Store(&route{region: cmp.Or(set.Region, client.Region), endpoint: endpoint})
	s.equalParts = isR2(endpoint)
	return s, nil
}

// Close drops idle connections.
func (s *Store) Close() error {
	if s.http != nil {
		s.http.CloseIdleConnections()
	}
	return nil
}

// Resolve gives the absolute form of a location: with the bucket b and the
// prefix lakes, warehouse/orders is s3://b/lakes/warehouse/orders. An absolute
// location is returned as it is, and must name the store's bucket.
func (s *Store) Resolve(location string) (string, error) {
	key, err := s.key(location)
	if err != nil {
		return "", &fs.PathError{Op: "resolve", Path: location, Err: err}
	}
	if scheme, _, _ := storage.Split(location); scheme != "" {
		return location, nil
	}
	return storage.Join("s3://"+s.bucket, key), nil
}

func (s *Store) key(location string) (string, error) {
	scheme, bucket, rest := storage.Split(location)
	if scheme == "" {
		return cleanKey(s.prefix + "/" + cleanKey(rest)), nil
	}
	if storekind.Of(scheme).Backend != "s3" || bucket != s.authority {
		return "", fmt.Errorf("%w: it is not in the bucket %q", fs.ErrInvalid, s.bucket)
	}
	return cleanKey(rest), nil
}

// cleanKey normalizes as Paimon's Path does. The root is "".
func cleanKey(key string) string { return path.Clean("/" + key)[1:] }

func dirPrefix(key string) string {
	if key == "" {
		return ""
	}
	return key + "/"
}

// Rename implements storage.Store. S3 has no atomic rename.
func (s *Store) Rename(_ context.Context, from, _ string) error {
	return &fs.PathError{Op: "rename", Path: from, Err: fmt.Errorf("%w: an object store cannot rename atomically", errors.ErrUnsupported)}
}

type option = func(*sdk.Options)

var stepRetryer = retry.NewStandard(func(o *retry.StandardOptions) {
	o.MaxAttempts = 5
	o.RateLimiter = ratelimit.None
	o.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
		return 50 * time.Millisecond << attempt, nil
	})
	o.Retryables = []retry.IsErrorRetryable{retry.IsErrorRetryableFunc(func(err error) aws.Ternary {
		return aws.BoolTernary(isTransient(err))
	})}
})

// repeatStep is for a request in the middle of a long call, which the router
// could only start over, or not repeat at all.
func repeatStep(o *sdk.Options) { o.Retryer = stepRetryer }

// send makes one request, and again if the answer names the bucket's real
// region. input is called for each, so that a body starts from its beginning.
func send[In, Out any](ctx context.Context, s *Store, op func(context.Context, In, ...option) (Out, error), input func() In, extra ...option) (Out, error) {
	for redirected := false; ; redirected = true {
		route := *s.route.Load()
		common := func(o *sdk.Options) {
			route.apply(o)
			o.APIOptions = append(o.APIOptions, signPortably)
			o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
			// Many servers refuse the chunked checksums that the SDK adds by default.
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
			o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		}
		out, err := op(ctx, input(), append([]option{common, s.headers.always.add}, extra...)...)
		if err == nil {
			return out, nil
		}
		if next := route.toRegion(bucketRegion(err)); next != route && !redirected {
			s.route.Store(&next)
			continue
		}
		return out, s.explain(ctx, err)
	}
}
