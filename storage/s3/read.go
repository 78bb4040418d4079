package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/paimonfs/paimonfs/internal/base/storeconf"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/internal/remote"
)

// page is one answer to a listing, with its keys decoded.
type page struct {
	objects  []types.Object
	prefixes []string
}

// walk lists the keys that start with prefix, until visit returns false.
func (s *Store) walk(ctx context.Context, prefix, delimiter string, pageSize int32, visit func(page) (more bool, err error)) error {
	input := sdk.ListObjectsV2Input{
		Bucket: &s.bucket, Prefix: &prefix, MaxKeys: &pageSize,
		EncodingType: types.EncodingTypeUrl, // XML cannot hold every character that a key can
	}
	if delimiter != "" {
		input.Delimiter = &delimiter
	}
	var extra []option
	for {
		out, err := send(ctx, s, s.client.ListObjectsV2, func() *sdk.ListObjectsV2Input { return &input }, extra...)
		if err != nil {
			return err
		}
		if out.Name == nil && out.IsTruncated == nil {
			return fmt.Errorf("%s did not answer with a listing; check the endpoint, and path.style.access", s.server())
		}
		decoded, err := decodePage(out)
		if err != nil {
			return err
		}
		if more, err := visit(decoded); err != nil || !more || !aws.ToBool(out.IsTruncated) {
			return err
		}
		if next := aws.ToString(out.NextContinuationToken); next == "" || next == aws.ToString(input.ContinuationToken) {
			return fmt.Errorf("%s cut the listing short and did not say where it goes on", s.server())
		}
		input.ContinuationToken, extra = out.NextContinuationToken, []option{repeatStep}
	}
}

func decodePage(out *sdk.ListObjectsV2Output) (decoded page, err error) {
	decode := func(key *string) string {
		if out.EncodingType != types.EncodingTypeUrl {
			return aws.ToString(key)
		}
		plain, bad := url.QueryUnescape(aws.ToString(key))
		err = errors.Join(err, bad)
		return plain
	}
	for _, object := range out.Contents {
		object.Key = aws.String(decode(object.Key))
		decoded.objects = append(decoded.objects, object)
	}
	for _, common := range out.CommonPrefixes {
		decoded.prefixes = append(decoded.prefixes, decode(common.Prefix))
	}
	return decoded, err
}

// List implements storage.Store.
func (s *Store) List(ctx context.Context, dir string) (_ []storage.Info, err error) {
	defer remote.Annotate(&err, "list", dir)
	key, err := s.key(dir)
	if err != nil {
		return nil, err
	}
	prefix, exists := dirPrefix(key), key == ""
	var files, dirs []storage.Info
	err = s.walk(ctx, prefix, "/", 1000, func(p page) (bool, error) {
		exists = exists || len(p.objects)+len(p.prefixes) > 0
		for _, object := range p.objects {
			name := strings.TrimPrefix(*object.Key, prefix)
			if marker, isMarker := strings.CutSuffix(name, "/"); isMarker {
				dirs = append(dirs, storage.Info{Name: marker, IsDir: true})
			} else {
				files = append(files, describe(name, object.Size, object.LastModified, object.ETag))
			}
		}
		for _, common := range p.prefixes {
			dirs = append(dirs, storage.Info{Name: strings.TrimSuffix(strings.TrimPrefix(common, prefix), "/"), IsDir: true})
		}
		return true, nil
	})
	if err != nil {
		return nil, err
	}
	if !exists {
		return nil, fs.ErrNotExist
	}
	// The directory's own marker has the empty name. Where a key and a prefix
	// share a name, the file wins, as it does in Stat.
	children := slices.DeleteFunc(append(files, dirs...), func(child storage.Info) bool {
		return child.Name == "" || child.Name == "." || child.Name == ".."
	})
	slices.SortStableFunc(children, func(a, b storage.Info) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(children, func(a, b storage.Info) bool { return a.Name == b.Name }), nil
}

// describe keeps whole seconds, which is all that HEAD tells.
func describe(name string, size *int64, modified *time.Time, etag *string) storage.Info {
	info := storage.Info{Name: name, Size: aws.ToInt64(size), ModTime: aws.ToTime(modified).Truncate(time.Second)}
	info.Version = version(etag, modified)
	return info
}

func version(etag *string, modified *time.Time) string {
	if tag := strings.Trim(aws.ToString(etag), `"`); tag != "" {
		return tag
	}
	return fmt.Sprint(aws.ToTime(modified).Unix())
}

func (s *Store) head(ctx context.Context, key string, extra ...option) (*sdk.HeadObjectOutput, error) {
	return send(ctx, s, s.client.HeadObject, func() *sdk.HeadObjectInput {
		return &sdk.HeadObjectInput{Bucket: &s.bucket, Key: &key}
	}, append(extra, s.headers.customerKey.add)...)
}

// hasKeys tells whether a directory exists. HEAD cannot: servers disagree on it.
func (s *Store) hasKeys(ctx context.Context, key string) (found bool, err error) {
	err = s.walk(ctx, dirPrefix(key), "/", 2, func(p page) (bool, error) {
		found = len(p.objects)+len(p.prefixes) > 0
		return !found, nil
	})
	return found, err
}

// Stat implements storage.Store.
func (s *Store) Stat(ctx context.Context, location string) (_ storage.Info, err error) {
	defer remote.Annotate(&err, "stat", location)
	key, err := s.key(location)
	if err != nil {
		return storage.Info{}, err
	}
	name := path.Base("/" + s.bucket + "/" + key)
	var refusal error
	if key != "" {
		out, err := s.head(ctx, key)
		switch {
		case err == nil && !isDirectoryType(out):
			return describe(name, out.ContentLength, out.LastModified, out.ETag), nil
		case status(err) == http.StatusForbidden, status(err) == http.StatusBadRequest:
			// HEAD has no body to say why; the listing will. A policy that grants
			// "dir/*" also refuses HEAD on "dir" itself.
			refusal = err
			if status(err) == http.StatusBadRequest && s.service == storeconf.S3 {
				refusal = fmt.Errorf("%w; s3.encryption.algorithm must be SSE-C if, and only if, the object was written so", err)
			}
		case err != nil && status(err) != http.StatusNotFound:
			return storage.Info{}, err
		}
	}
	found, err := s.hasKeys(ctx, key)
	switch {
	case err != nil:
		return storage.Info{}, err
	case found || key == "":
		return storage.Info{Name: name, IsDir: true}, nil
	case refusal != nil:
		return storage.Info{}, refusal
	}
	return storage.Info{}, fs.ErrNotExist
}

// isDirectoryType recognises how servers with real directories answer HEAD on one.
func isDirectoryType(out *sdk.HeadObjectOutput) bool {
	kind, _, _ := strings.Cut(aws.ToString(out.ContentType), ";")
	return aws.ToInt64(out.ContentLength) == 0 && (kind == "httpd/unix-directory" || kind == "application/x-directory")
}

// Open implements storage.Store.
func (s *Store) Open(ctx context.Context, location string, offset, length int64) (_ io.ReadCloser, err error) {
	defer remote.Annotate(&err, "read", location)
	key, err := s.fileKey(location)
	if err = errors.Join(err, remote.CheckOffset(offset)); err != nil {
		return nil, err
	}
	input := sdk.GetObjectInput{Bucket: &s.bucket, Key: &key}
	if length >= 0 && length <= math.MaxInt64-offset {
		// HTTP has no empty range, and a missing file must still be noticed.
		input.Range = aws.String(fmt.Sprintf("bytes=%d-%d", offset, offset+max(length, 1)-1))
	} else if offset > 0 {
		input.Range = aws.String(fmt.Sprintf("bytes=%d-", offset))
	}
	out, err := send(ctx, s, s.client.GetObject, func() *sdk.GetObjectInput { return &input }, s.headers.customerKey.add)
	if status(err) == http.StatusRequestedRangeNotSatisfiable {
		return remote.Empty(""), nil
	}
	if err != nil {
		return nil, err
	}
	size, err := s.bodyLength(out, offset)
	if err != nil {
		out.Body.Close()
		return nil, err
	}
	if length >= 0 {
		size = min(size, length)
	}
	return remote.Body(ctx, out.Body, size, location, version(out.ETag, out.LastModified), s.server()), nil
}

// bodyLength checks that an answer starts at offset, and returns its length.
func (s *Store) bodyLength(out *sdk.GetObjectOutput, offset int64) (int64, error) {
	var first, last int64
	if _, err := fmt.Sscanf(aws.ToString(out.ContentRange), "bytes %d-%d/", &first, &last); err == nil && first == offset && last >= first-1 {
		return last - first + 1, nil
	}
	if size := out.ContentLength; out.ContentRange == nil && size != nil && *size >= 0 && (offset == 0 || *size == 0) {
		return *size, nil
	}
	return 0, fmt.Errorf("%s did not answer with the bytes from %d and their length; a proxy may be changing ranges", s.server(), offset)
}

func (s *Store) fileKey(location string) (string, error) {
	key, err := s.key(location)
	if err == nil && key == "" {
		err = remote.ErrRoot
	}
	return key, err
}
