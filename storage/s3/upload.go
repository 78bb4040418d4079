package s3

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"sync"
	"syscall"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/internal/remote"
)

const (
	// An upload may always have ownParts in flight, so that no other can stall it.
	// For more, all uploads compete for sharedParts, which bounds their memory.
	ownParts, sharedParts = 2, 6

	maxParts = 10000 // S3's limit
	// smallUpload is how far a buffer grows by steps, before it gets the size of a part.
	smallUpload = 1 << 20

	// uploadMark is a metadata key by which a writer knows its own object after
	// the reply to its last request was lost.
	uploadMark = "paimonfs-upload"
)

const usualPart = 8 << 20

var (
	sharedSlots = make(chan struct{}, sharedParts)
	partBuffers = sync.Pool{New: func() any { return new([usualPart]byte) }}
)

// usualParts is a variable so that a test need not upload 16 GiB.
var usualParts = 2048

// partSize keeps buffers small for the first 16 GiB, and still reaches 513 GiB. Equal parts reach 78 GiB.
func (s *Store) partSize(index int) int {
	if index < usualParts || s.equalParts {
		return usualPart
	}
	return 64 << 20
}

// upload sends a small file in one request and a large one in parallel parts.
type upload struct {
	store         *Store
	location, key string
	ctx           context.Context
	cancel        context.CancelCauseFunc // its cause is the writer's first failure

	buffer  []byte
	slots   chan struct{} // holds a token for each of its own parts in flight
	sending sync.WaitGroup
	id      *string // of the multipart upload, while it is open
	mark    string
	useCRC  bool                   // for its parts, in place of MD5
	parts   []*types.CompletedPart // each is filled in by its sender
}

// Create implements storage.Store.
func (s *Store) Create(ctx context.Context, location string) (_ storage.Writer, err error) {
	defer remote.Annotate(&err, "write", location)
	key, err := s.fileKey(location)
	if err = errors.Join(err, ctx.Err(), remote.CheckKey(key), s.refusePlaintext()); err != nil {
		return nil, err
	}
	u := &upload{store: s, location: location, key: key, slots: make(chan struct{}, ownParts)}
	u.ctx, u.cancel = context.WithCancelCause(ctx)
	return u, nil
}

func (u *upload) Write(p []byte) (written int, err error) {
	defer remote.Annotate(&err, "write", u.location)
	for written < len(p) && u.ctx.Err() == nil {
		room := u.store.partSize(len(u.parts)) - len(u.buffer)
		if room == 0 {
			if err := u.sendPart(); err != nil {
				u.cancel(err)
			}
			continue
		}
		n := min(room, len(p)-written)
		if need := len(u.buffer) + n; cap(u.buffer) < usualPart && (need > smallUpload || len(u.parts) > 0) {
			u.buffer = append(partBuffers.Get().(*[usualPart]byte)[:0], u.buffer...)
		}
		u.buffer = append(u.buffer, p[written:written+n]...)
		written += n
	}
	return written, context.Cause(u.ctx)
}

// sendPart starts sending the buffer, once a sender is free.
func (u *upload) sendPart() error {
	s := u.store
	if len(u.parts) == maxParts {
		return refusal.Errorf(syscall.EFBIG, "the file is too large for the %d parts of one upload to %s", maxParts, s.server())
	}
	if u.id == nil {
		if err := u.begin(); err != nil {
			return err
		}
	}
	slots, err := u.takeSlot()
	if err != nil {
		return err
	}
	data := u.buffer
	u.buffer = nil
	part := &types.CompletedPart{PartNumber: aws.Int32(int32(len(u.parts) + 1))}
	u.parts = append(u.parts, part)
	u.sending.Go(func() {
		defer func() { <-slots }()
		sum := checksumOf(data, u.useCRC)
		out, err := u.putPart(*part.PartNumber, data, sum, repeatStep)
		if err != nil {
			u.cancel(err)
			return
		}
		part.ETag, part.ChecksumCRC32 = out.ETag, sum.crc32
		if cap(data) == usualPart {
			partBuffers.Put((*[usualPart]byte)(data[:usualPart]))
		}
	})
	return nil
}

// takeSlot waits until another part may be sent, and returns where it has put the token.
func (u *upload) takeSlot() (chan struct{}, error) {
	select {
	case u.slots <- struct{}{}:
		return u.slots, nil
	case sharedSlots <- struct{}{}:
		return sharedSlots, nil
	case <-u.ctx.Done():
		return nil, context.Cause(u.ctx)
	}
}

func (u *upload) Commit() (err error) {
	defer remote.Annotate(&err, "write", u.location)
	defer u.Abort()
	if err := context.Cause(u.ctx); err != nil {
		return err
	}
	s := u.store
	if u.id == nil {
		return s.put(u.ctx, u.key, u.buffer, repeatStep)
	}
	if err := u.sendPart(); err != nil {
		return err
	}
	u.sending.Wait()
	if err := context.Cause(u.ctx); err != nil {
		return err
	}
	var whole types.CompletedMultipartUpload
	for _, part := range u.parts {
		whole.Parts = append(whole.Parts, *part)
	}
	out, err := send(u.ctx, s, s.client.CompleteMultipartUpload, func() *sdk.CompleteMultipartUploadInput {
		return &sdk.CompleteMultipartUploadInput{Bucket: &s.bucket, Key: &u.key, UploadId: u.id, MultipartUpload: &whole}
	}, repeatStep, s.headers.customerKey.add)
	if err != nil {
		found, headErr := s.head(u.ctx, u.key)
		if headErr != nil || found.Metadata[uploadMark] != u.mark {
			return err
		}
		out = &sdk.CompleteMultipartUploadOutput{ResultMetadata: found.ResultMetadata}
	}
	u.id = nil
	return s.checkEncrypted(u.ctx, u.key, out.ResultMetadata)
}

func (u *upload) Abort() {
	u.cancel(fs.ErrClosed)
	u.sending.Wait()
	u.buffer = nil
	u.discard()
}

// discard ends the multipart upload, if one is open.
func (u *upload) discard() {
	id, s := u.id, u.store
	u.id = nil
	if id == nil {
		return
	}
	ctx, cancel := remote.Cleanup(u.ctx)
	defer cancel()
	_, err := send(ctx, s, s.client.AbortMultipartUpload, func() *sdk.AbortMultipartUploadInput {
		return &sdk.AbortMultipartUploadInput{Bucket: &s.bucket, Key: &u.key, UploadId: id}
	}, repeatStep)
	if err != nil && code(err) != "NoSuchUpload" {
		slog.Warn("an unfinished multipart upload was left behind", "location", u.location, "error", err)
	}
}
