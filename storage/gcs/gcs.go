// Package gcs is the store for Google Cloud Storage, through its JSON API.
package gcs

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/googleapis/gax-go/v2"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	sdk "google.golang.org/api/storage/v1"

	"github.com/paimonfs/paimonfs/internal/base/mask"
	"github.com/paimonfs/paimonfs/internal/base/storeconf"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/internal/object"
	"github.com/paimonfs/paimonfs/storage/internal/remote"
)

var bucketName = regexp.MustCompile(`^\w[\w.-]*$`)

// Open is the storage.Opener for the scheme gs. It takes the option keys of Java
// Paimon, Hadoop and pypaimon; with none about credentials it uses Google's
// Application Default Credentials.
func Open(options map[string]string, scheme, authority string) (storage.Store, error) {
	if !bucketName.MatchString(authority) {
		return nil, fmt.Errorf("%w: write gs://BUCKET/PATH, and give the endpoint and the credentials as options", fs.ErrInvalid)
	}
	if err := storeconf.CheckEncryption(options, scheme); err != nil {
		return nil, err
	}
	settings, err := prefixes.Read(options)
	if err != nil {
		return nil, err
	}
	endpoint, err := readEndpoint(settings)
	if err != nil {
		return nil, err
	}
	transport, err := newTransport(settings, authority)
	if err != nil {
		return nil, err
	}
	service, err := sdk.NewService(context.Background(), option.WithEndpoint(endpoint.String()), option.WithHTTPClient(transport.client()))
	if err != nil {
		return nil, err
	}
	c := &client{
		objects: service.Objects, bucket: authority, transport: transport,
		server: endpoint.Scheme + "://" + endpoint.Host, scrub: mask.Scrubber(settings),
	}
	return object.New(object.Config{Backend: "gcs", Authority: authority, Server: c.server}, c), nil
}

// client reaches one bucket. A directory's marker is the empty object "dir/", as Hadoop writes it.
type client struct {
	objects        *sdk.ObjectsService
	transport      *transport
	bucket, server string
	scrub          func(string) string // knows the secrets of core-site.xml, which the router does not
}

const entryFields = "name,size,updated,generation"

func describe(o *sdk.Object) object.Entry {
	updated, _ := time.Parse(time.RFC3339, o.Updated) // zero if the server gives none
	return object.Entry{
		Key: o.Name, IsDir: strings.HasSuffix(o.Name, "/"), Size: int64(o.Size), ModTime: updated, Version: strconv.FormatInt(o.Generation, 10),
	}
}

func (c *client) List(ctx context.Context, query object.Query) (object.Page, error) {
	call := c.objects.List(c.bucket).Context(ctx).Prefix(query.Prefix).MaxResults(int64(query.Limit)).
		Fields("kind", "nextPageToken", "prefixes", "items("+entryFields+")")
	if query.Shallow {
		call.Delimiter("/")
	}
	if query.Token != "" {
		call.PageToken(query.Token)
	}
	out, err := call.Do()
	if isNoBucket(err) {
		return object.Page{}, remote.Errorf(fs.ErrNotExist, err, "%s has no bucket %q", c.server, c.bucket)
	}
	if status(err) == http.StatusNotFound || err == nil && out.Kind != "storage#objects" {
		return object.Page{}, fmt.Errorf("%s did not answer with a listing; check %s", c.server, endpointOption)
	}
	if err != nil {
		return object.Page{}, c.explain(ctx, err)
	}
	page := object.Page{Next: out.NextPageToken}
	for _, item := range out.Items {
		page.Entries = append(page.Entries, describe(item))
	}
	for _, prefix := range out.Prefixes {
		page.Entries = append(page.Entries, object.Entry{Key: prefix, IsDir: true})
	}
	return page, nil
}

func (c *client) Head(ctx context.Context, key string) (object.Entry, error) {
	out, err := c.objects.Get(c.bucket, key).Context(ctx).Fields(entryFields).Do()
	if err != nil {
		return object.Entry{}, c.explain(ctx, err)
	}
	if out.Name == "" {
		return object.Entry{}, fmt.Errorf("%s did not answer with an object; check %s", c.server, endpointOption)
	}
	return describe(out), nil
}

func (c *client) Get(ctx context.Context, key string, offset, count int64) (object.Download, error) {
	call := c.objects.Get(c.bucket, key).Context(ctx)
	if count > 0 {
		call.Header().Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+count-1))
	} else if offset > 0 {
		call.Header().Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	answer, err := call.Download()
	if err != nil {
		return object.Download{}, c.explain(ctx, err)
	}
	// GCS would unpack it, ignore the range, and send more bytes than the object's size.
	if answer.Header.Get("X-Goog-Stored-Content-Encoding") == "gzip" {
		answer.Body.Close()
		return object.Download{}, fmt.Errorf("%w: the object has Content-Encoding: gzip; upload it again without", errors.ErrUnsupported)
	}
	return object.Download{
		Body: answer.Body, ContentRange: answer.Header.Get("Content-Range"), Length: answer.ContentLength, Version: answer.Header.Get("X-Goog-Generation"),
	}, nil
}

const (
	contentType = "application/octet-stream"
	chunkSize   = 16 << 20 // an upload holds one in memory
)

// checksum is what the server compares with the bytes that it has received.
func checksum(data []byte) string {
	return base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))))
}

func (c *client) Put(ctx context.Context, key string, data []byte, ifAbsent bool) error {
	call := c.objects.Insert(c.bucket, &sdk.Object{Name: key, ContentType: contentType, Crc32c: checksum(data)}).Context(ctx).Fields("name").
		Media(bytes.NewReader(data), googleapi.ChunkSize(0))
	if ifAbsent {
		call.IfGenerationMatch(0)
	}
	_, err := call.Do()
	if ifAbsent && status(err) == http.StatusPreconditionFailed {
		return fs.ErrExist
	}
	return c.explain(ctx, err)
}

// Upload is a resumable upload, whose chunks go one after another.
func (c *client) Upload(ctx context.Context, key string, content io.Reader) error {
	_, err := c.objects.Insert(c.bucket, &sdk.Object{Name: key, ContentType: contentType}).Context(ctx).Fields("name").
		Media(content, googleapi.ChunkSize(chunkSize), googleapi.EnableAutoChecksum()).
		WithRetry(&gax.Backoff{Initial: object.StepBackoff}, c.retrier(ctx)).Do()
	return c.explain(ctx, err)
}

// retrier tells the SDK which failures of an upload to try again. The SDK also
// shows it each success, and without a limit would go on for half a minute.
func (c *client) retrier(ctx context.Context) func(error) bool {
	retries := 0
	return func(err error) bool {
		if !errors.Is(c.explain(ctx, err), storage.ErrUnavailable) {
			retries = 0
			return false
		}
		retries++
		return retries <= object.StepRetries
	}
}

func (c *client) Mark(ctx context.Context, dir string) error { return c.Put(ctx, dir+"/", nil, true) }

func (c *client) Delete(ctx context.Context, key string) error {
	return c.explain(ctx, c.objects.Delete(c.bucket, key).Context(ctx).Do())
}
