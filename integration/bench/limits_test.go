//go:build bench && interop

package bench

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	gofs "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sync/errgroup"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/storage"
)

// The limits of the rows on S3: what is left of each when paimonfs's own work is taken out.

const sdkPart = 8 << 20

// sdkClient is the AWS SDK alone, through the slow proxy.
type sdkClient struct {
	*s3.Client
	t      *testing.T
	bucket *string
}

// sdkLimit times work. digest is called afterwards.
func (b *bucket) sdkLimit(work func(sdkClient) (digest func() string)) *contender {
	return &contender{name: "limit: bare Go client", run: func(t *testing.T) (m measurement) {
		transport, options := &http.Transport{MaxIdleConnsPerHost: 64}, b.slow.Options
		defer transport.CloseIdleConnections()
		client := sdkClient{t: t, bucket: aws.String("bucket"), Client: s3.New(s3.Options{
			BaseEndpoint: aws.String(options["s3.endpoint"]), Region: "us-east-1", UsePathStyle: true, HTTPClient: &http.Client{Transport: transport},
			Credentials: credentials.NewStaticCredentialsProvider(options["s3.access-key"], options["s3.secret-key"], ""),
		})}
		var digest func() string
		before := b.slow.Requests()
		m.Seconds = seconds(func() { digest = work(client) })
		m.requests = b.slow.Requests() - before
		m.Digest = digest()
		return m
	}}
}

func (c sdkClient) each(count, atOnce int, do func(i int) error) {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range count {
		group.Go(func() error { return do(i) })
	}
	must.Succeed(c.t, group.Wait())
}

func (c sdkClient) list(dir string) (objects []types.Object) {
	for pages := s3.NewListObjectsV2Paginator(c, &s3.ListObjectsV2Input{Bucket: c.bucket, Prefix: aws.String(dir + "/")}); pages.HasMorePages(); {
		page, err := pages.NextPage(c.t.Context())
		must.Succeed(c.t, err)
		objects = append(objects, page.Contents...)
	}
	return objects
}

// get copies an object, or a range of it, through a buffer as large as that of cat.
func (c sdkClient) get(to io.Writer, key string, byteRange *string) error {
	out, err := c.GetObject(c.t.Context(), &s3.GetObjectInput{Bucket: c.bucket, Key: &key, Range: byteRange})
	if err != nil {
		return err
	}
	defer out.Body.Close()
	_, err = io.CopyBuffer(struct{ io.Writer }{to}, out.Body, make([]byte, min(*out.ContentLength+1, 128<<10)))
	return err
}

func hexSum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func (b *bucket) listLimit(dir string) *contender {
	return b.sdkLimit(func(c sdkClient) func() string {
		var lines []byte
		for _, object := range c.list(dir) {
			lines = fmt.Appendln(lines, path.Base(*object.Key), *object.Size)
		}
		return func() string { return hexSum(lines) }
	})
}

func (b *bucket) catLimit(dir string) *contender {
	return b.sdkLimit(func(c sdkClient) func() string {
		objects := c.list(dir)
		contents := make([][]byte, len(objects))
		c.each(len(objects), 64, func(i int) error {
			var content bytes.Buffer
			defer func() { contents[i] = content.Bytes() }()
			return c.get(&content, *objects[i].Key, nil)
		})
		return func() string { return hexSum(slices.Concat(contents...)) }
	})
}

// downloadLimit drops the bytes while it is timed, and reads them again for the digest.
func (b *bucket) downloadLimit(key string, size int) *contender {
	return b.sdkLimit(func(c sdkClient) func() string {
		c.each(size/sdkPart, 8, func(i int) error {
			return c.get(io.Discard, key, aws.String(fmt.Sprintf("bytes=%d-%d", i*sdkPart, (i+1)*sdkPart-1)))
		})
		return func() string { return c.digestOf(key) }
	})
}

func (c sdkClient) digestOf(key string) string {
	hash := sha256.New()
	must.Succeed(c.t, c.get(hash, key, nil))
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// uploadLimit sends a local file in parts, with no checksum.
func (b *bucket) uploadLimit(source string, size int) *contender {
	return b.sdkLimit(func(c sdkClient) func() string {
		ctx, key := c.t.Context(), aws.String("limit")
		file, err := os.Open(filepath.Join(b.sources, source))
		must.Succeed(c.t, err)
		defer file.Close()
		upload, err := c.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: c.bucket, Key: key})
		must.Succeed(c.t, err)
		parts := make([]types.CompletedPart, size/sdkPart)
		c.each(len(parts), 8, func(i int) error {
			number := aws.Int32(int32(i + 1))
			out, err := c.UploadPart(ctx, &s3.UploadPartInput{
				Bucket: c.bucket, Key: key, UploadId: upload.UploadId, PartNumber: number, Body: io.NewSectionReader(file, int64(i)*sdkPart, sdkPart),
			}, s3.WithAPIOptions(v4.SwapComputePayloadSHA256ForUnsignedPayloadMiddleware))
			if err == nil {
				parts[i] = types.CompletedPart{PartNumber: number, ETag: out.ETag}
			}
			return err
		})
		_, err = c.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
			Bucket: c.bucket, Key: key, UploadId: upload.UploadId, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
		})
		must.Succeed(c.t, err)
		return func() string {
			defer func() { must.Succeed(c.t, b.direct.Files.Remove(ctx, "s3://bucket/"+*key)) }()
			return c.digestOf(*key)
		}
	})
}

// partitionsLimit fetches the files of a table with one commit, in the four rounds
// in which each names the next. It decodes none, so its digest is that of the table's directories.
func (b *bucket) partitionsLimit(table string) *contender {
	return &contender{name: "limit: bare Go client", run: func(t *testing.T) measurement {
		location := storage.Join(b.direct.Base, "bench.db", table)
		chain := [][]string{{"snapshot/LATEST"}, {"snapshot/snapshot-1", "schema/schema-0"}, nil, nil}
		for _, name := range storetest.Names(t, b.direct.Files, location+"/manifest") {
			round := 3
			if strings.HasPrefix(name, "manifest-list-") {
				round = 2
			}
			chain[round] = append(chain[round], "manifest/"+name)
		}
		partitions := slices.DeleteFunc(storetest.Names(t, b.direct.Files, location), func(name string) bool { return !strings.Contains(name, "=") })
		return b.sdkLimit(func(c sdkClient) func() string {
			for _, names := range chain {
				c.each(len(names), len(names), func(i int) error {
					return c.get(io.Discard, strings.TrimPrefix(location, "s3://bucket/")+"/"+names[i], nil)
				})
			}
			return func() string { return hexSum([]byte(strings.ReplaceAll(strings.Join(partitions, ""), "/", "\n"))) }
		}).run(t)
	}}
}

// sink is a FUSE directory, or a file in it. It counts what is written and, if it has a log, makes that durable at each close.
type sink struct {
	gofs.Inode
	log     *os.File
	written *atomic.Int64
}

func (s *sink) Create(ctx context.Context, _ string, _, _ uint32, _ *fuse.EntryOut) (*gofs.Inode, gofs.FileHandle, uint32, syscall.Errno) {
	return s.NewInode(ctx, &sink{log: s.log, written: s.written}, gofs.StableAttr{}), nil, fuse.FOPEN_DIRECT_IO, 0
}

func (s *sink) Write(_ context.Context, _ gofs.FileHandle, data []byte, _ int64) (_ uint32, errno syscall.Errno) {
	if s.written.Add(int64(len(data))); s.log != nil {
		_, err := s.log.Write(data)
		errno = gofs.ToErrno(err)
	}
	return uint32(len(data)), errno
}

func (s *sink) Flush(context.Context, gofs.FileHandle) syscall.Errno {
	if s.log == nil {
		return 0
	}
	return gofs.ToErrno(s.log.Sync())
}

// sinkLimit copies the small files into a sink. Nothing is uploaded, so its digest is that of the sources.
func (b *bucket) sinkLimit(name string, durable bool) *contender {
	return &contender{name: name, run: func(t *testing.T) (m measurement) {
		root, dir := &sink{written: new(atomic.Int64)}, t.TempDir()
		if durable {
			root.log = must.Get(os.Create(filepath.Join(t.TempDir(), "log")))
			defer root.log.Close()
		}
		server, err := gofs.Mount(dir, root, &gofs.Options{MountOptions: fuse.MountOptions{DirectMount: os.Geteuid() == 0}})
		must.Succeed(t, err)
		defer func() { must.Succeed(t, server.Unmount()) }()
		m.Seconds = seconds(func() { shell(t, dir, "cp "+b.sources+"/small/* .") })
		if got := root.written.Load(); got != smallFiles<<16 {
			t.Errorf("%d bytes arrived", got)
		}
		m.Digest = shell(t, b.sources, "cat small/*"+sha256Filter)
		return m
	}}
}

// memoryLimit reads the small files from a FUSE directory that has them in memory.
func (b *bucket) memoryLimit(script string) *contender {
	return &contender{name: "limit: FUSE with the files in memory", run: func(t *testing.T) (m measurement) {
		root, dir, timeout := &gofs.Inode{}, t.TempDir(), time.Hour
		options := &gofs.Options{MountOptions: fuse.MountOptions{DirectMount: os.Geteuid() == 0}, EntryTimeout: &timeout, AttrTimeout: &timeout}
		options.OnAdd = func(ctx context.Context) {
			for _, path := range must.Get(filepath.Glob(b.sources + "/small/*")) {
				file := &gofs.MemRegularFile{Data: must.Get(os.ReadFile(path))}
				root.AddChild(filepath.Base(path), root.NewPersistentInode(ctx, file, gofs.StableAttr{}), false)
			}
		}
		server := must.Get(gofs.Mount(dir, root, options))
		defer func() { must.Succeed(t, server.Unmount()) }()
		m.Seconds = seconds(func() { shell(t, dir, script+" > /dev/null") })
		m.Digest = shell(t, dir, script+sha256Filter)
		return m
	}}
}
