package s3

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/paimonfs/paimonfs/internal/base/storeconf"
	"github.com/paimonfs/paimonfs/storage/internal/remote"
)

const (
	sseHeader      = "x-amz-server-side-encryption"
	customerHeader = sseHeader + "-customer-"
	ossSSEHeader   = "x-oss-server-side-encryption"
)

// headers are HTTP headers by name. One with an empty value is not sent.
type headers map[string]string

func (h headers) add(o *sdk.Options) {
	for name, value := range h {
		if value != "" {
			o.APIOptions = append(o.APIOptions, smithyhttp.SetHeaderValue(name, value))
		}
	}
}

// optionHeaders are what the options add to requests. Servers refuse a header
// on a request that it is not for.
type optionHeaders struct {
	always      headers
	newObject   headers // for PutObject and CreateMultipartUpload
	customerKey headers // for those, and for every other request that touches an object's content
}

func newHeaders(set storeconf.Bucket, service storeconf.Service) optionHeaders {
	e := set.Encryption
	h := optionHeaders{always: headers{}, newObject: headers{"x-amz-acl": set.ACL}}
	if set.RequesterPays {
		h.always["x-amz-request-payer"] = "requester"
	}
	if service == storeconf.OSS {
		h.always["x-oss-request-payer"] = h.always["x-amz-request-payer"]
		h.newObject["x-oss-object-acl"] = set.ACL
		h.newObject[ossSSEHeader] = e.Method
		h.newObject[ossSSEHeader+"-key-id"] = e.KeyID
		h.newObject["x-oss-server-side-data-encryption"] = e.DataCipher
		if e.Method == "AES256" { // the one method that both APIs spell alike
			h.newObject[sseHeader] = e.Method
		}
		return h
	}
	h.newObject[sseHeader] = e.Method
	h.newObject[sseHeader+"-aws-kms-key-id"] = e.KeyID
	h.newObject[sseHeader+"-context"] = e.Context
	if key := []byte(e.CustomerKey); len(key) > 0 {
		h.customerKey = headers{
			customerHeader + "algorithm": "AES256",
			customerHeader + "key":       base64.StdEncoding.EncodeToString(key),
			customerHeader + "key-MD5":   *contentMD5(key),
		}
	}
	return h
}

func (h optionHeaders) create(o *sdk.Options) {
	h.newObject.add(o)
	h.customerKey.add(o)
}

func (h optionHeaders) encrypts() bool {
	return h.customerKey != nil || h.newObject[sseHeader] != "" || h.newObject[ossSSEHeader] != ""
}

// confirmedBy reports whether a reply about an object says that it is encrypted as asked.
func (h optionHeaders) confirmedBy(result middleware.Metadata) bool {
	reply, ok := awsmiddleware.GetRawResponse(result).(*smithyhttp.Response)
	switch {
	case !ok:
		return false
	case h.newObject[ossSSEHeader] != "":
		return reply.Header.Get(ossSSEHeader) != "" || reply.Header.Get(sseHeader) != ""
	case h.customerKey != nil:
		return reply.Header.Get(customerHeader+"algorithm") != ""
	}
	return reply.Header.Get(sseHeader) == h.newObject[sseHeader]
}

// refusePlaintext fails once the server is known to ignore the encryption headers.
func (s *Store) refusePlaintext() error {
	if !s.encryptionIgnored.Load() {
		return nil
	}
	return fmt.Errorf("%w: %s does not encrypt as the options ask", errors.ErrUnsupported, s.server())
}

// checkEncrypted looks at the first object that is written, since some servers
// ignore the headers. It removes an object that S3 has stored without them.
func (s *Store) checkEncrypted(ctx context.Context, key string, written middleware.Metadata) error {
	if !s.headers.encrypts() || s.encryptionChecked.Load() {
		return nil
	}
	confirmed := s.headers.confirmedBy(written)
	if !confirmed {
		found, err := s.head(ctx, key, repeatStep)
		if err != nil {
			return fmt.Errorf("see whether it is encrypted: %w", err)
		}
		confirmed = s.headers.confirmedBy(found.ResultMetadata)
	}
	if !confirmed && s.service != storeconf.OSS {
		cleanup, cancel := remote.Cleanup(ctx)
		defer cancel()
		s.encryptionIgnored.Store(true)
		return errors.Join(s.refusePlaintext(), s.delete(cleanup, key, repeatStep))
	}
	// OSS does not document how its S3 API reports encryption, so silence proves nothing.
	if !s.encryptionChecked.Swap(true) && !confirmed {
		slog.Warn("OSS was asked to encrypt an object, and does not say that it has; check the object", "bucket", s.bucket, "key", key)
	}
	return nil
}
