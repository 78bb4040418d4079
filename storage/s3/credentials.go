package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"

	"github.com/paimonfs/paimonfs/internal/base/health"
	"github.com/paimonfs/paimonfs/internal/base/storeconf"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/internal/remote"
)

// credentialChain is the standard AWS chain. The SDK refreshes credentials that
// say when they expire; those in a file do not, so the chain is loaded anew
// after the server has turned them down.
type credentialChain struct {
	mu       sync.Mutex
	provider aws.CredentialsProvider
	loaded   time.Time
}

// errNoCredentials marks a failure of the chain, which no retry will mend.
var errNoCredentials = errors.New("no credentials")

func (c *credentialChain) Retrieve(ctx context.Context) (aws.Credentials, error) {
	provider, err := c.current()
	if err != nil {
		return aws.Credentials{}, fmt.Errorf("%w: %w", errNoCredentials, err)
	}
	found, err := provider.Retrieve(ctx)
	if err != nil {
		c.distrust()
		return found, fmt.Errorf("%w: %w", errNoCredentials, err)
	}
	return found, nil
}

func (c *credentialChain) current() (aws.CredentialsProvider, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.provider == nil {
		loaded, err := loadAWSConfig(nil)
		if err != nil {
			return nil, err
		}
		c.provider, c.loaded = loaded.Credentials, time.Now()
	}
	return c.provider, nil
}

// reloadInterval spares the credential service when requests keep being refused.
const reloadInterval = time.Second

func (c *credentialChain) distrust() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.loaded) >= reloadInterval {
		c.provider = nil
	}
}

// stsTimeout bounds a request that its callers share, and so none of them can cancel.
const stsTimeout = 20 * time.Second

// assumedRole gives a role's temporary credentials, and renews them before they expire.
type assumedRole struct {
	*aws.CredentialsCache
	arn     string
	sts     aws.CredentialsProvider
	assumed atomic.Pointer[time.Time]
}

// newAssumedRole makes no request. base has the credentials that may assume the role.
func newAssumedRole(base aws.Config, role storeconf.Role) *assumedRole {
	client := sts.NewFromConfig(base, func(o *sts.Options) {
		o.Region = cmp.Or(role.Region, o.Region)
		o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
		if role.Endpoint != "" {
			o.BaseEndpoint = &role.Endpoint
		}
	})
	r := &assumedRole{arn: role.ARN}
	r.sts = stscreds.NewAssumeRoleProvider(client, role.ARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.Duration = role.SessionName, role.Duration
		if role.ExternalID != "" {
			o.ExternalID = &role.ExternalID
		}
		if role.Policy != "" {
			o.Policy = &role.Policy
		}
	})
	r.CredentialsCache = aws.NewCredentialsCache(aws.CredentialsProviderFunc(r.assume), renewEarly)
	return r
}

func renewEarly(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute }

// roleError is a failure of STS. It hides the SDK's error, which would pass for an answer of S3.
type roleError struct {
	kind    error
	message string
}

func (e *roleError) Error() string { return e.message }

func (r *assumedRole) assume(ctx context.Context) (aws.Credentials, error) {
	limited, cancel := context.WithTimeout(ctx, stsTimeout)
	defer cancel()
	found, err := r.sts.Retrieve(limited)
	if err == nil {
		r.assumed.Store(new(time.Now()))
		return found, nil
	}
	if errors.Is(err, errNoCredentials) {
		return found, err
	}
	failure := &roleError{kind: health.ErrCredentials}
	if api, answered := errors.AsType[smithy.APIError](err); answered {
		failure.message = fmt.Sprintf("STS answered %s: %s; check s3.assumed.role.arn, and the keys that assume it", api.ErrorCode(), api.ErrorMessage())
		if status(err) >= 500 || status(err) == http.StatusTooManyRequests || api.ErrorCode() == "Throttling" {
			failure.kind = storage.ErrUnavailable
		}
	} else {
		cause, _ := errors.AsType[*remote.Error](remote.TransportError(context.Background(), err, "STS", "check s3.assumed.role.sts.endpoint"))
		failure.kind, failure.message = cause.Kind, cause.Message
	}
	failure.message = "the role " + r.arn + " cannot be assumed: " + failure.message
	return found, failure
}

// distrust has the role assumed again, as its session may have been revoked.
func (r *assumedRole) distrust() {
	if assumed := r.assumed.Load(); assumed != nil && time.Since(*assumed) >= reloadInterval {
		r.Invalidate()
	}
}

// distrustCredentials drops the credentials that can be had anew.
func (s *Store) distrustCredentials() {
	if s.chain != nil {
		s.chain.distrust()
	}
	if s.role != nil {
		s.role.distrust()
	}
}
