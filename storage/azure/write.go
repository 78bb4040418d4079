package azure

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"syscall"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"golang.org/x/sync/errgroup"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/storage/internal/object"
)

func (c *client) Put(ctx context.Context, key string, data []byte, ifAbsent bool) error {
	return c.put(ctx, key, data, nil, ifAbsent)
}

// Mark makes a real directory in a hierarchical namespace.
func (c *client) Mark(ctx context.Context, dir string) error {
	return c.put(ctx, dir, nil, map[string]*string{folderMark: new("true")}, true)
}

func (c *client) put(ctx context.Context, key string, data []byte, metadata map[string]*string, ifAbsent bool) error {
	if err := c.account.checkName(key); err != nil {
		return err
	}
	options := &blockblob.UploadOptions{Metadata: metadata, TransactionalValidation: checksum(data)}
	if ifAbsent {
		options.AccessConditions = &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
	}
	_, err := c.blob(key).Upload(ctx, body(data), options)
	// WASB holds a lease on a directory's marker while it renames or deletes below it.
	if ifAbsent && bloberror.HasCode(err, bloberror.BlobAlreadyExists, bloberror.ConditionNotMet, bloberror.LeaseIDMissing, "PathAlreadyExists") {
		return fs.ErrExist
	}
	return c.explain(ctx, err)
}

func body(data []byte) io.ReadSeekCloser { return streaming.NopCloser(bytes.NewReader(data)) }

// checksum is what the server compares with the bytes that it has received.
func checksum(data []byte) blob.TransferValidationType {
	sum := md5.Sum(data)
	return blob.TransferValidationTypeMD5(sum[:])
}

const (
	blockSize      = 8 << 20 // with blockblob.MaxBlocks, 390 GiB
	parallelBlocks = 3
)

var blockBuffers = sync.Pool{New: func() any { return new([blockSize]byte) }}

// Upload stages blocks, and then commits their list. The SDK's UploadStream would
// go on reading after a block has failed, and so report a failure only at the end.
func (c *client) Upload(ctx context.Context, key string, content io.Reader) error {
	if err := c.account.checkName(key); err != nil {
		return err
	}
	target := c.blob(key)
	staging, stagingCtx := errgroup.WithContext(ctx)
	staging.SetLimit(parallelBlocks)
	var ids []string
	var readErr error
	for unique := rand.Text(); readErr == nil && stagingCtx.Err() == nil; {
		buffer := blockBuffers.Get().(*[blockSize]byte)
		var n int
		if n, readErr = io.ReadFull(content, buffer[:]); n == 0 {
			break
		}
		if len(ids) == blockblob.MaxBlocks {
			readErr = refusal.Errorf(syscall.EFBIG, "the file is too large for the %d blocks of one blob", blockblob.MaxBlocks)
			break
		}
		id := base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%s%05d", unique, len(ids))) // all must have one length
		ids = append(ids, id)
		staging.Go(func() error { return c.stage(stagingCtx, target, id, buffer, n) })
	}
	if err := staging.Wait(); err != nil {
		return err
	}
	if !errors.Is(readErr, io.EOF) && !errors.Is(readErr, io.ErrUnexpectedEOF) {
		return cmp.Or(ctx.Err(), readErr)
	}
	return object.Repeat(ctx, func() error {
		_, err := target.CommitBlockList(ctx, ids, nil)
		return c.explain(ctx, err)
	})
}

// stage sends the first n bytes of buffer, which it then owns.
func (c *client) stage(ctx context.Context, target *blockblob.Client, id string, buffer *[blockSize]byte, n int) error {
	options, attempts := &blockblob.StageBlockOptions{TransactionalValidation: checksum(buffer[:n])}, 0
	err := object.Repeat(ctx, func() error {
		attempts++
		_, err := target.StageBlock(ctx, id, body(buffer[:n]), options)
		return c.explain(ctx, err)
	})
	if err == nil && attempts == 1 { // net/http may still be reading for a request that has failed
		blockBuffers.Put(buffer)
	}
	return err
}
