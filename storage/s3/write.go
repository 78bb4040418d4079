package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"path"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/errgroup"

	"github.com/paimonfs/paimonfs/internal/base/storeconf"
	"github.com/paimonfs/paimonfs/storage/internal/remote"
)

func (s *Store) put(ctx context.Context, key string, data []byte, extra ...option) error {
	if err := s.refusePlaintext(); err != nil {
		return err
	}
	sum := checksumOf(data, s.refusesMD5())
	out, err := send(ctx, s, s.client.PutObject, func() *sdk.PutObjectInput {
		return &sdk.PutObjectInput{Bucket: &s.bucket, Key: &key, Body: bytes.NewReader(data), ContentMD5: sum.md5, ChecksumCRC32: sum.crc32}
	}, append(extra, s.headers.create)...)
	if err != nil || strings.HasSuffix(key, "/") { // a marker has no content to encrypt
		return err
	}
	return s.checkEncrypted(ctx, key, out.ResultMetadata)
}

// forbidOverwrite has the header that a service has for If-None-Match, which it may refuse.
var forbidOverwrite = map[storeconf.Service]headers{
	storeconf.OSS: {"x-oss-forbid-overwrite": "true"},
	storeconf.COS: {"x-cos-forbid-overwrite": "true"},
}

// putIfAbsent sends one conditional PUT.
func (s *Store) putIfAbsent(ctx context.Context, key string, data []byte) (taken bool, err error) {
	own := forbidOverwrite[s.service]
	if s.ownCondition.Load() {
		err = s.put(ctx, key, data, own.add)
	} else if err = s.put(ctx, key, data, own.add, headers{"If-None-Match": "*"}.add); own != nil && isNotImplemented(err) {
		s.ownCondition.Store(true)
		return s.putIfAbsent(ctx, key, data)
	}
	if status(err) == http.StatusPreconditionFailed || code(err) == "FileAlreadyExists" || code(err) == "ObjectAlreadyExists" {
		return true, nil
	}
	return false, err
}

func isNotImplemented(err error) bool {
	return code(err) == "NotImplemented" || status(err) == http.StatusNotImplemented
}

// Publish implements storage.Store. It refuses a server that fails CheckPublish.
func (s *Store) Publish(ctx context.Context, location string, data []byte) (err error) {
	defer remote.Annotate(&err, "publish", location)
	key, err := s.fileKey(location)
	if err != nil {
		return err
	}
	if err := s.probeOnce(ctx, key); err != nil {
		return err
	}
	taken, err := s.putIfAbsent(ctx, key, data)
	if taken {
		return remote.Settle(ctx, s, location, data)
	}
	return err
}

// CheckPublish is this store's part of storage.CheckPublish.
func (s *Store) CheckPublish(ctx context.Context, dir string) (err error) {
	defer remote.Annotate(&err, "write to", dir)
	key, err := s.key(dir)
	if err != nil {
		return err
	}
	return s.probeOnce(ctx, dirPrefix(key)+"probe")
}

func (s *Store) probeOnce(ctx context.Context, beside string) error {
	return s.probe.Once(ctx, func() (error, error) { return s.tryCondition(ctx, beside) })
}

// tryCondition tries two conditional PUTs of one new key beside the given one.
func (s *Store) tryCondition(ctx context.Context, beside string) (verdict, _ error) {
	key := remote.TempPath(beside)
	taken, err := s.putIfAbsent(ctx, key, []byte("first"))
	if err == nil && !taken {
		taken, err = s.putIfAbsent(ctx, key, []byte("second"))
	}
	if !errors.Is(err, fs.ErrPermission) && !errors.Is(err, fs.ErrNotExist) {
		cleanup, cancel := remote.Cleanup(ctx)
		defer cancel()
		// MinIO drops the connection after a 412, often under the next request.
		if removeErr := s.delete(cleanup, key, repeatStep); removeErr != nil && err == nil {
			slog.Warn("a probe object was left behind", "bucket", s.bucket, "key", key, "error", removeErr)
		}
	}
	// "Not implemented" may be about the encryption, and then the server's words say so.
	if err != nil && (!isNotImplemented(err) || s.headers.encrypts()) {
		return nil, err
	}
	if !taken {
		verdict = fmt.Errorf("%w: %s does not honour If-None-Match, so a commit could overwrite another; %s, or write through a REST catalog",
			errors.ErrUnsupported, s.server(), s.conditionRemedy())
	}
	return verdict, nil
}

func (s *Store) conditionRemedy() string {
	switch {
	case forbidOverwrite[s.service] != nil:
		return "use a bucket without versioning"
	case s.service == storeconf.OBS:
		return "mount it read-only"
	case strings.HasSuffix(s.server(), ".googleapis.com"):
		return "use gs://"
	}
	return "upgrade it"
}

// Mkdir implements storage.Store, with a zero-byte marker as Hadoop writes it.
func (s *Store) Mkdir(ctx context.Context, dir string) (err error) {
	defer remote.Annotate(&err, "make directory", dir)
	key, err := s.key(dir)
	if err != nil {
		return err
	}
	if key == "" {
		_, err = s.hasKeys(ctx, key)
		return err
	}
	return s.put(ctx, key+"/", nil)
}

func (s *Store) delete(ctx context.Context, key string, extra ...option) error {
	_, err := send(ctx, s, s.client.DeleteObject, func() *sdk.DeleteObjectInput {
		return &sdk.DeleteObjectInput{Bucket: &s.bucket, Key: &key}
	}, extra...)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// parallelDeletes are single requests: servers disagree on which checksum a
// batched delete must carry.
const parallelDeletes = 32

// Remove implements storage.Store. It is not atomic for a directory.
func (s *Store) Remove(ctx context.Context, location string) (err error) {
	defer remote.Annotate(&err, "remove", location)
	key, err := s.fileKey(location)
	if err != nil {
		return err
	}
	wasDir := false
	err = s.walk(ctx, key+"/", "", 1000, func(p page) (bool, error) {
		if !wasDir && len(p.objects) > 0 {
			wasDir = true
			if err := s.markParent(ctx, key); err != nil {
				return false, err
			}
		}
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(parallelDeletes)
		for _, object := range p.objects {
			group.Go(func() error { return s.delete(ctx, *object.Key, repeatStep) })
		}
		return true, group.Wait()
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil || wasDir {
		return err
	}
	return s.delete(ctx, key)
}

// markParent keeps a database in being when its last table goes. Credentials
// that reach only the table cannot do that, and need not.
func (s *Store) markParent(ctx context.Context, key string) error {
	parent := path.Dir(key)
	if parent == "." {
		return nil
	}
	if err := s.put(ctx, parent+"/", nil); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}
