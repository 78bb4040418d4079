package gcs

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"cloud.google.com/go/auth"
	"google.golang.org/api/googleapi"

	"github.com/paimonfs/paimonfs/internal/base/health"
	"github.com/paimonfs/paimonfs/internal/base/mask"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/internal/object"
	"github.com/paimonfs/paimonfs/storage/internal/remote"
)

const credentialOptions = "fs.gs.auth.service.account.json.keyfile or GOOGLE_APPLICATION_CREDENTIALS"

func status(err error) int {
	if answer, ok := errors.AsType[*googleapi.Error](err); ok {
		return answer.Code
	}
	return 0
}

// isNoBucket tells the 404 of a listing in GCS's own form from that of some other server.
func isNoBucket(err error) bool {
	answer, ok := errors.AsType[*googleapi.Error](err)
	return ok && answer.Code == http.StatusNotFound && answer.Message != ""
}

// explain gives an error of the SDK its kind and a remedy. It keeps nil.
func (c *client) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if failure, ok := errors.AsType[*tokenError](err); ok {
		return c.explainToken(ctx, failure.cause)
	}
	answer, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return remote.TransportError(ctx, err, c.server, "check "+endpointOption+" and fs.gs.proxy.address")
	}
	// A download's error is plain text.
	said := c.quote(cmp.Or(answer.Message, answer.Body, http.StatusText(answer.Code)))
	answered := func(kind error, remedy string) error {
		return remote.Errorf(kind, err, "%s answered %d: %s%s", c.server, answer.Code, said, remedy)
	}
	switch wantsPayer := answer.Code == http.StatusBadRequest && strings.Contains(strings.ToLower(said), "requester pays"); {
	case answer.Code == http.StatusNotFound:
		return remote.Errorf(fs.ErrNotExist, err, "no such object")
	case answer.Code == http.StatusRequestedRangeNotSatisfiable:
		return object.ErrRange
	case object.IsTransient(answer.Code):
		return answered(storage.ErrUnavailable, "")
	case answer.Code == http.StatusUnauthorized:
		if c.transport.tokens != nil {
			c.transport.tokens.distrust()
		}
		return answered(health.ErrCredentials, "; check "+credentialOptions)
	case answer.Code == http.StatusForbidden:
		return answered(fs.ErrPermission, "; check "+credentialOptions+", and what that account may do in the bucket")
	case answer.Code == http.StatusProxyAuthRequired:
		return answered(health.ErrCredentials, "; check fs.gs.proxy.username and fs.gs.proxy.password")
	case wantsPayer && c.transport.payer != "":
		c.transport.paying.Store(true) // so the next attempt passes
		return answered(storage.ErrUnavailable, "")
	case wantsPayer:
		return answered(fs.ErrPermission, "; set fs.gs.requester.pays.mode and fs.gs.requester.pays.project.id")
	}
	return answered(nil, "")
}

// explainToken leaves the cause out of the chain, where it would pass for an answer of GCS.
func (c *client) explainToken(ctx context.Context, err error) error {
	if nested, ok := errors.AsType[*tokenError](err); ok { // of the account that impersonates
		err = nested.cause
	}
	if refusal, ok := errors.AsType[*auth.Error](err); ok && refusal.Temporary() {
		return remote.Errorf(storage.ErrUnavailable, nil, "Google's token service answered %s", refusal.Response.Status)
	}
	if _, ok := errors.AsType[*url.Error](err); ok {
		return remote.TransportError(ctx, err, "Google's token service", "check the network")
	}
	return remote.Errorf(health.ErrCredentials, nil, "no access token could be had: %s; check %s", c.quote(err.Error()), credentialOptions)
}

// maxQuote keeps a page of HTML out of the log.
const maxQuote = 600

// quote makes one line of a server's words, which may repeat the request and its secrets.
func (c *client) quote(text string) string {
	if c.transport.tokens != nil {
		text = mask.Scrubber(map[string]string{"token": c.transport.tokens.latestToken()})(text)
	}
	text = strings.Join(strings.Fields(c.scrub(text)), " ")
	return strings.TrimRight(strings.ToValidUTF8(text[:min(len(text), maxQuote)], ""), ".")
}
