package azure

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"io/fs"
	"net/http"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"

	"github.com/paimonfs/paimonfs/internal/base/health"
	"github.com/paimonfs/paimonfs/internal/base/mask"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/internal/object"
	"github.com/paimonfs/paimonfs/storage/internal/remote"
)

// explain gives an error of the SDK its kind and a remedy. It keeps nil.
func (c *client) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if failure, ok := errors.AsType[*tokenError](err); ok {
		return c.explainToken(failure.cause)
	}
	answer, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok {
		return remote.TransportError(ctx, err, c.server, addressRemedy)
	}
	answered := func(kind error, remedy string) error {
		return remote.Errorf(kind, err, "%s answered %s%s", c.server, c.said(answer.RawResponse, answer.ErrorCode), remedy)
	}
	switch code := bloberror.Code(answer.ErrorCode); {
	case code == bloberror.BlobNotFound, code == "PathNotFound":
		return remote.Errorf(fs.ErrNotExist, err, "no such blob")
	case code == bloberror.ContainerNotFound:
		return remote.Errorf(fs.ErrNotExist, err, "the account %s has no container %q", c.account.name, c.account.container)
	case answer.StatusCode == http.StatusRequestedRangeNotSatisfiable:
		return object.ErrRange
	case object.IsTransient(answer.StatusCode), code == bloberror.MD5Mismatch:
		return answered(storage.ErrUnavailable, "")
	case answer.StatusCode == http.StatusUnauthorized, code == bloberror.AuthenticationFailed:
		return answered(health.ErrCredentials, "; check "+c.remedy)
	case answer.StatusCode == http.StatusForbidden, code == bloberror.ResourceNotFound, code == "PublicAccessNotPermitted": // the last two to a stranger
		return answered(fs.ErrPermission, "; check "+c.remedy+", what they may do in the container, and the account's firewall")
	case code == "":
		return answered(nil, "; "+addressRemedy)
	}
	return answered(nil, "")
}

// said is the code of an error and its message, which goes on with a request's id and may repeat the request.
func (c *client) said(answer *http.Response, code string) string {
	var reply struct{ Message string }
	if payload, err := runtime.Payload(answer); err != nil || xml.Unmarshal(payload, &reply) != nil {
		return cmp.Or(code, answer.Status)
	}
	_, token, _ := strings.Cut(answer.Request.Header.Get("Authorization"), " ")
	message, _, _ := strings.Cut(mask.Scrubber(map[string]string{"token": token})(c.scrub(reply.Message)), "\n")
	return strings.TrimRight(cmp.Or(code, answer.Status)+": "+message, ".: ")
}

// explainToken leaves the cause out of the chain, where it would pass for an answer of the storage service.
func (c *client) explainToken(err error) error {
	isRule := func(word string) bool { return strings.HasPrefix(word, "---") }
	said := strings.Join(slices.DeleteFunc(strings.Fields(c.scrub(err.Error())), isRule), " ")
	if failure, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok {
		if failure.RawResponse == nil || object.IsTransient(failure.RawResponse.StatusCode) {
			return remote.Errorf(storage.ErrUnavailable, nil, "no access token could be had: %s", said)
		}
	}
	return remote.Errorf(health.ErrCredentials, nil, "no access token could be had: %s; check %s", said, c.remedy)
}
