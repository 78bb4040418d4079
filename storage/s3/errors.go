package s3

import (
	"context"
	"encoding/base64"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/paimonfs/paimonfs/internal/base/health"
	"github.com/paimonfs/paimonfs/internal/base/mask"
	"github.com/paimonfs/paimonfs/internal/base/storeconf"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/internal/remote"
)

// response returns the answer behind an error, or nil if none came.
func response(err error) *smithyhttp.Response {
	failed, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || failed.Response == nil || failed.Response.Response == nil || failed.Response.StatusCode == 0 {
		return nil
	}
	return failed.Response
}

func status(err error) int {
	if answer := response(err); answer != nil {
		return answer.StatusCode
	}
	return 0
}

func code(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

func bucketRegion(err error) string {
	if s := status(err); s == http.StatusMovedPermanently || s == http.StatusTemporaryRedirect || s == http.StatusBadRequest {
		return response(err).Header.Get("X-Amz-Bucket-Region")
	}
	return ""
}

// isTransient tells whether an error of the SDK may pass.
func isTransient(err error) bool {
	if failure, ok := errors.AsType[*roleError](err); ok {
		return errors.Is(failure.kind, storage.ErrUnavailable)
	}
	switch code(err) {
	case "RequestTimeout", "SlowDown", "InternalError", "ConditionalRequestConflict", "OperationAborted", "BadDigest", "XAmzContentChecksumMismatch",
		"IncompleteBody":
		return true
	}
	switch s := status(err); {
	case errors.Is(err, errNoCredentials), s == http.StatusNotImplemented, s == http.StatusInsufficientStorage:
		return false
	case s == 0:
		return errors.As(err, new(*smithyhttp.RequestSendError))
	default:
		// A success that is an error is a body that broke off.
		return s < 300 || s >= 500 || s == http.StatusTooManyRequests || s == http.StatusRequestTimeout
	}
}

// refusesCredentials tells an answer about who we are from one about an object.
func refusesCredentials(err error) bool {
	switch code(err) {
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken", "InvalidTokenId", "TokenRefreshRequired",
		"SecurityTokenExpired", "InvalidSecurityToken": // the last two are OSS's
		return true
	}
	return status(err) == http.StatusUnauthorized
}

func (s *Store) server() string {
	route := s.route.Load()
	if parsed, err := url.Parse(route.endpoint); err == nil && parsed.Host != "" {
		return parsed.Scheme + "://" + parsed.Host
	}
	return "Amazon S3 in " + route.region
}

// explain gives an error of the SDK its kind and a remedy.
func (s *Store) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if errors.Is(err, errNoCredentials) {
		return remote.Errorf(health.ErrCredentials, err, "no credentials were found; set %s, or AWS_PROFILE (%v)", s.service.KeyOptions(), innermost(err))
	}
	if failure, ok := errors.AsType[*roleError](err); ok {
		if s.chain != nil {
			s.chain.distrust()
		}
		return remote.Errorf(failure.kind, nil, "%s", s.hideSecrets(failure.message, nil))
	}
	prefix, endpointOption := s.service.Prefix(), s.service.EndpointOption()
	answer := response(err)
	if answer == nil {
		if !isTransient(err) {
			return err
		}
		remedy := "check " + endpointOption + " and its scheme"
		if lookup, ok := errors.AsType[*net.DNSError](err); ok && strings.HasPrefix(lookup.Name, s.bucket+".") && s.service == storeconf.S3 {
			remedy += ", and set s3.path.style.access=true for a self-hosted server"
		}
		if s.proxy != nil {
			return remote.TransportError(ctx, err, s.server()+" through the proxy "+s.proxy.Host, "check "+prefix+"proxy.host and "+prefix+"proxy.port")
		}
		return remote.TransportError(ctx, err, s.server(), remedy)
	}

	said := answer.Status
	if api, ok := errors.AsType[smithy.APIError](err); ok && api.ErrorMessage() != http.StatusText(answer.StatusCode) {
		said = s.hideSecrets(strings.TrimRight(api.ErrorCode()+": "+api.ErrorMessage(), ".: "), answer.Request)
	} else if answer.StatusCode < 300 {
		said = "with a broken reply"
	}
	switch name := code(err); {
	case name == "NoSuchKey":
		return remote.Errorf(fs.ErrNotExist, err, "no such key")
	case name == "NoSuchBucket":
		return remote.Errorf(fs.ErrNotExist, err, "%s has no bucket %q", s.server(), s.bucket)
	case isTransient(err):
		return remote.Errorf(storage.ErrUnavailable, err, "%s answered %s", s.server(), said)
	case name == "RequestTimeTooSkewed":
		return remote.Errorf(health.ErrCredentials, err, "%s answered %s; set this machine's clock", s.server(), said)
	case answer.StatusCode == http.StatusProxyAuthRequired:
		return remote.Errorf(health.ErrCredentials, err, "the proxy answered %s; check %sproxy.username and %sproxy.password", answer.Status, prefix, prefix)
	case answer.StatusCode == http.StatusForbidden, refusesCredentials(err):
		s.distrustCredentials()
		kind := fs.ErrPermission
		if refusesCredentials(err) {
			kind = health.ErrCredentials
		}
		return remote.Errorf(kind, err, "%s answered %s; check %s, and what they may do in the bucket", s.server(), said, s.service.KeyOptions())
	case bucketRegion(err) != "" && answer.StatusCode < 400:
		return remote.Errorf(nil, err, "%s says that the bucket is in %s; set %s to a server there", s.server(), bucketRegion(err), endpointOption)
	case answer.StatusCode < 400, name == "AuthorizationHeaderMalformed", name == "NotFound":
		return remote.Errorf(nil, err, "%s answered %s; check %s and the region", s.server(), said, endpointOption)
	}
	return remote.Errorf(nil, err, "%s answered %s", s.server(), said)
}

// hideSecrets is for a server that quotes a request back. These secrets are in
// no option as they are sent, so the router cannot know them. request may be nil.
func (s *Store) hideSecrets(text string, request *http.Request) string {
	secrets := map[string]string{"encryption.key": s.headers.customerKey[customerHeader+"key"]}
	if request != nil {
		secrets["session.token"] = request.Header.Get("X-Amz-Security-Token")
	}
	if s.proxy != nil && s.proxy.User != nil {
		password, _ := s.proxy.User.Password()
		secrets["proxy.password"] = base64.StdEncoding.EncodeToString([]byte(s.proxy.User.Username() + ":" + password))
	}
	return mask.Scrubber(secrets)(text)
}

// innermost cuts the SDK's account of its own layers from a failure of the chain.
func innermost(err error) string {
	_, reason, _ := strings.Cut(err.Error(), errNoCredentials.Error()+": ")
	return reason
}
