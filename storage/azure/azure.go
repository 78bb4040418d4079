// Package azure is the store for Azure Blob Storage and Data Lake Storage. Both
// are reached through the Blob API, with or without a hierarchical namespace.
package azure

import (
	"context"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/paimonfs/paimonfs/internal/base/mask"
	"github.com/paimonfs/paimonfs/internal/base/storeconf"
	"github.com/paimonfs/paimonfs/internal/base/storekind"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/internal/object"
	"github.com/paimonfs/paimonfs/storage/internal/remote"
)

// Open is the storage.Opener for the schemes abfs, abfss, wasb and wasbs. It takes
// the option keys of Java Paimon and Hadoop; with none about credentials it uses
// Azure's DefaultAzureCredential.
func Open(options map[string]string, scheme, authority string) (storage.Store, error) {
	containerName, host, ok := storekind.Of(scheme).Container(authority)
	if !ok {
		return nil, invalidf("write %s://CONTAINER@ACCOUNT.%s.core.windows.net/PATH", scheme, serviceOf(scheme))
	}
	if err := storeconf.CheckEncryption(options, scheme); err != nil {
		return nil, err
	}
	settings, err := prefixes.Read(options)
	if err != nil {
		return nil, err
	}
	a := newAccount(settings, scheme, containerName, host)
	if err := a.refuseEncryption(); err != nil {
		return nil, err
	}
	endpoint, err := a.endpoint()
	if err != nil {
		return nil, err
	}
	c := &client{account: a, server: endpoint.Scheme + "://" + endpoint.Host, scrub: mask.Scrubber(settings)}
	if c.container, c.remedy, err = a.connect(endpoint.JoinPath(containerName)); err != nil {
		return nil, err
	}
	return object.New(object.Config{Backend: "azure", Authority: authority, Server: c.server, NamedMarkers: true}, c), nil
}

// client reaches one container.
type client struct {
	account   account
	container *container.Client
	server    string
	remedy    string              // names the source of the credentials
	scrub     func(string) string // knows the secrets of core-site.xml, which the router does not
}

func (c *client) blob(key string) *blockblob.Client {
	return c.container.NewBlockBlobClient(c.account.blobName(key))
}

// folderMark is the metadata of a directory, which is an empty blob of the
// directory's name. WASB writes it, and a hierarchical namespace shows it.
const folderMark = "hdi_isfolder"

func isFolder(metadata map[string]*string) bool {
	for key, value := range metadata {
		if strings.EqualFold(key, folderMark) || strings.EqualFold(key, "asv_isfolder") { // the latter is early WASB's
			return strings.EqualFold(deref(value), "true")
		}
	}
	return false
}

func deref[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

// version drops the quotes that a header has and a listing has not.
func version(etag *azcore.ETag) string { return strings.Trim(string(deref(etag)), `"`) }

func describe(key string, metadata map[string]*string, size *int64, modified *time.Time, etag *azcore.ETag) object.Entry {
	return object.Entry{
		Key: key, IsDir: isFolder(metadata) || strings.HasSuffix(key, "/"), Size: deref(size), ModTime: deref(modified), Version: version(etag),
	}
}

func (c *client) List(ctx context.Context, query object.Query) (object.Page, error) {
	blobs, prefixes, next, err := c.listSegment(ctx, query)
	if err != nil {
		return object.Page{}, err
	}
	page := object.Page{Next: deref(next)}
	for _, item := range blobs {
		properties := deref(item.Properties)
		page.Entries = append(page.Entries, describe(c.account.key(deref(item.Name)), item.Metadata, properties.ContentLength, properties.LastModified, properties.ETag))
	}
	for _, prefix := range prefixes {
		page.Entries = append(page.Entries, object.Entry{Key: c.account.key(deref(prefix.Name)), IsDir: true})
	}
	return page, nil
}

func (c *client) listSegment(ctx context.Context, query object.Query) (blobs []*container.BlobItem, prefixes []*container.BlobPrefix, next *string, err error) {
	prefix, marker := optional(c.account.blobName(query.Prefix)), optional(query.Token)
	include, limit := container.ListBlobsInclude{Metadata: true}, new(int32(query.Limit))
	if query.Shallow {
		out, err := c.container.NewListBlobsHierarchyPager("/",
			&container.ListBlobsHierarchyOptions{Prefix: prefix, Marker: marker, Include: include, MaxResults: limit}).NextPage(ctx)
		if err != nil || out.Segment == nil {
			return nil, nil, nil, c.explainListing(ctx, err)
		}
		return out.Segment.BlobItems, out.Segment.BlobPrefixes, out.NextMarker, nil
	}
	out, err := c.container.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: prefix, Marker: marker, Include: include, MaxResults: limit}).NextPage(ctx)
	if err != nil || out.Segment == nil {
		return nil, nil, nil, c.explainListing(ctx, err)
	}
	return out.Segment.BlobItems, nil, out.NextMarker, nil
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func (c *client) explainListing(ctx context.Context, err error) error {
	if err == nil {
		return fmt.Errorf("%s did not answer with a listing; %s", c.server, addressRemedy)
	}
	return c.explain(ctx, err)
}

func (c *client) Head(ctx context.Context, key string) (object.Entry, error) {
	out, err := c.blob(key).GetProperties(ctx, nil)
	if err != nil {
		return object.Entry{}, c.explain(ctx, err)
	}
	if out.BlobType == nil && !isFolder(out.Metadata) {
		return object.Entry{}, fmt.Errorf("%s did not answer with a blob; %s", c.server, addressRemedy)
	}
	return describe(key, out.Metadata, out.ContentLength, out.LastModified, out.ETag), nil
}

func (c *client) Get(ctx context.Context, key string, offset, count int64) (object.Download, error) {
	out, err := c.blob(key).DownloadStream(ctx, &blob.DownloadStreamOptions{Range: blob.HTTPRange{Offset: offset, Count: count}})
	if err != nil {
		return object.Download{}, c.explain(ctx, err)
	}
	if isFolder(out.Metadata) {
		out.Body.Close()
		return object.Download{}, remote.ErrDirectory
	}
	download := object.Download{Body: out.Body, ContentRange: deref(out.ContentRange), Length: -1, Version: version(out.ETag)}
	if out.ContentLength != nil {
		download.Length = *out.ContentLength
	}
	return download, nil
}

func (c *client) Delete(ctx context.Context, key string) error {
	_, err := c.blob(key).Delete(ctx, nil)
	return c.explain(ctx, err)
}

func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", fs.ErrInvalid, fmt.Sprintf(format, args...))
}
