package orc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"syscall"

	"github.com/anchore/go-lzo"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
)

// maxBlockSize is the most that a chunk's 23-bit length can describe.
const maxBlockSize = 1 << 23

// maxLZRatio is how far LZ4 and LZO can expand their input, with some to spare.
const maxLZRatio = 256

var errChunkTooLarge = errors.New("a chunk is larger than the file's block size")

// codec decompresses the chunks of one file, one at a time.
type codec struct {
	blockSize int
	inflater  io.ReadCloser
	scratch   []byte
	// decode overwrites dst, which it may grow.
	decode func(dst, src []byte) ([]byte, error)
}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(maxBlockSize))
})

// newCodec takes a CompressionKind, and returns nil for NONE.
func newCodec(compression, blockSize int64) (*codec, error) {
	if compression == 0 {
		return nil, nil
	}
	if blockSize > maxBlockSize {
		return nil, fmt.Errorf("a block size of %d passes the limit of %d MiB", blockSize, maxBlockSize>>20)
	}
	c := &codec{blockSize: int(blockSize)}
	switch compression {
	case 1:
		c.decode = c.inflate
	case 2:
		c.decode = c.unsnappy
	case 3:
		c.decode = c.unsized(lzo.Decompress)
	case 4:
		c.decode = c.unsized(lz4.UncompressBlock)
	case 5:
		decoder, err := zstdDecoder()
		if err != nil {
			return nil, err
		}
		c.decode = func(dst, src []byte) ([]byte, error) { return decoder.DecodeAll(src, dst[:0]) }
	case 6:
		return nil, refusal.Errorf(syscall.ENOTSUP, "compression BROTLI is not supported")
	default:
		return nil, refusal.Errorf(syscall.ENOTSUP, "compression %d is not supported", compression)
	}
	return c, nil
}

func (c *codec) decompress(dst, src []byte) ([]byte, error) {
	dst, err := c.decode(dst, src)
	if err != nil {
		// Not wrapped: a codec's io.EOF must not pass for the end of the rows.
		return nil, errors.New("decompress a chunk: " + err.Error())
	}
	if len(dst) > c.blockSize {
		return nil, errChunkTooLarge
	}
	return dst, nil
}

func (c *codec) inflate(dst, src []byte) ([]byte, error) {
	if resetter, ok := c.inflater.(flate.Resetter); !ok {
		c.inflater = flate.NewReader(bytes.NewReader(src))
	} else if err := resetter.Reset(bytes.NewReader(src), nil); err != nil {
		return nil, err
	}
	out := bytes.NewBuffer(dst[:0])
	_, err := out.ReadFrom(io.LimitReader(c.inflater, int64(c.blockSize)+1))
	return out.Bytes(), err
}

func (c *codec) unsnappy(dst, src []byte) ([]byte, error) {
	n, err := snappy.DecodedLen(src)
	if err != nil {
		return nil, err
	}
	if n > c.blockSize {
		return nil, errChunkTooLarge
	}
	return snappy.Decode(dst[:cap(dst)], src)
}

// unsized adapts a codec whose chunks do not state their size. They pass through
// one buffer, so that each stream keeps only what it holds.
func (c *codec) unsized(decode func(src, dst []byte) (int, error)) func(dst, src []byte) ([]byte, error) {
	return func(dst, src []byte) ([]byte, error) {
		room := min(c.blockSize, len(src)*maxLZRatio)
		c.scratch = slices.Grow(c.scratch[:0], room)[:room]
		n, err := decode(src, c.scratch)
		if err != nil {
			return nil, err
		}
		return append(dst[:0], c.scratch[:n]...), nil
	}
}
