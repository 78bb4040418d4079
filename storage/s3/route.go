package s3

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// route is where requests go, and the region that they are signed for.
type route struct {
	region   string
	endpoint string // empty for the one that the SDK works out from the region
}

func (r route) apply(o *sdk.Options) {
	o.Region = r.region
	if r.endpoint != "" {
		o.BaseEndpoint = &r.endpoint
	}
}

const regionName = `[a-z]{2}(?:-[a-z]+)+-\d+`

var (
	wholeRegionName = regexp.MustCompile(`^` + regionName + `$`)
	// The groups are what stands before the region and after it. The domain after it
	// has two labels, so a server's answer cannot lead us to another owner's host.
	regionalEndpoint = regexp.MustCompile(`^(https?://s3(?:-fips)?(?:\.dualstack)?)[.-]` + regionName + `(\.[\w-]+\.[a-z].*)$`)
	globalEndpoint   = regexp.MustCompile(`^(https?://s3)(?:-external-1)?(\.amazonaws\.com(?::\d+)?/?)$`)
)

// toRegion returns the route to a region that a server has named, or r if it has named none.
// An endpoint that is not named after a region stays, and only the signature changes.
func (r route) toRegion(region string) route {
	if region == "" {
		return r
	}
	r.region = region
	for _, form := range []*regexp.Regexp{regionalEndpoint, globalEndpoint} {
		if parts := form.FindStringSubmatch(r.endpoint); parts != nil && wholeRegionName.MatchString(region) {
			r.endpoint = parts[1] + "." + region + parts[2]
		}
	}
	return r
}

var r2Endpoint = regexp.MustCompile(`(?i)^https?://[\w.-]+\.r2\.cloudflarestorage\.com(?:[:/]|$)`)

func isR2(endpoint string) bool { return r2Endpoint.MatchString(endpoint) }

// signPortably leaves out of a request's signature what only this SDK signs, and Google's S3 API
// refuses: Accept-Encoding, which Google's front end rewrites, and the parameter x-id, which no server needs.
func signPortably(stack *middleware.Stack) error {
	const signing, header = "Signing", "Accept-Encoding"
	before := editRequest("paimonfs:BeforeSigning", func(r *smithyhttp.Request) {
		r.Header.Del(header)
		r.URL.RawQuery = strings.Join(slices.DeleteFunc(strings.Split(r.URL.RawQuery, "&"), func(parameter string) bool {
			return strings.HasPrefix(parameter, "x-id=")
		}), "&")
	})
	// Without the header, an injected HTTP client may ask for gzip and unpack a stored object.
	after := editRequest("paimonfs:AfterSigning", func(r *smithyhttp.Request) { r.Header.Set(header, "identity") })
	return errors.Join(stack.Finalize.Insert(before, signing, middleware.Before), stack.Finalize.Insert(after, signing, middleware.After))
}

func editRequest(id string, edit func(*smithyhttp.Request)) middleware.FinalizeMiddleware {
	return middleware.FinalizeMiddlewareFunc(id, func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
		if request, ok := in.Request.(*smithyhttp.Request); ok {
			edit(request)
		}
		return next.HandleFinalize(ctx, in)
	})
}
