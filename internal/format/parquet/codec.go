package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// trustedSize is the most that is allocated on the word of a page header alone.
const trustedSize = 8 << 20

// padding is room behind a buffer. Vectorised decoders read and write past the end.
const padding = 64

// resize returns a buffer of n bytes with any content, reusing buffer if it can.
func resize(buffer []byte, n int) []byte {
	if n+padding > cap(buffer) {
		return make([]byte, n, n+n/16+padding)
	}
	return buffer[:n]
}

// scratchBuffers hold bytes that are needed only while one page is loaded, so
// that an open column has none of them.
var scratchBuffers = sync.Pool{New: func() any { return new([]byte) }}

func takeScratch() *[]byte { return scratchBuffers.Get().(*[]byte) }

func returnScratch(buffer *[]byte) {
	if cap(*buffer) <= trustedSize/2 {
		scratchBuffers.Put(buffer)
	}
}

func checkCodec(codec format.CompressionCodec) error {
	switch codec {
	case format.Uncompressed, format.Snappy, format.Gzip, format.Brotli, format.Lz4, format.Zstd, format.Lz4Raw:
		return nil
	case format.LZO:
		return unsupported("Parquet compression LZO")
	default:
		return unsupported("Parquet compression number %d", codec)
	}
}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
})

// decompress returns exactly size bytes, in the memory of buffer if they fit.
func decompress(codec format.CompressionCodec, buffer, src []byte, size int) (out []byte, err error) {
	switch {
	case codec == format.Uncompressed:
		out = resize(buffer, len(src))
		copy(out, src)
		return out, nil
	case size == 0:
		return buffer[:0], nil
	case codec == format.Zstd && size <= trustedSize:
		out, err = decompressZstd(buffer, src, size)
	case canStream(codec):
		var r io.ReadCloser
		if r, err = openStream(codec, bytes.NewReader(src)); err == nil {
			defer r.Close()
			out, err = readStream(buffer, r, size)
		}
	case size > 256*len(src):
		err = errors.New("it is too short") // neither Snappy nor LZ4 packs tighter
	case codec == format.Snappy:
		var n int
		if n, err = s2.DecodedLen(src); err == nil && n == size {
			out, err = s2.Decode(resize(buffer, size), src)
		}
	case codec == format.Lz4Raw:
		out, err = decompressLZ4Block(resize(buffer, size), src)
	default:
		out, err = decompressLZ4(resize(buffer, size), src)
	}
	if err == nil && len(out) != size {
		err = fmt.Errorf("it does not hold %d bytes", size)
	}
	if err != nil {
		return nil, corrupt("%s page: %s", codec, err)
	}
	return out, nil
}

func decompressZstd(buffer, src []byte, size int) ([]byte, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	return decoder.DecodeAll(src, resize(buffer, size)[:0])
}

// canStream reports whether a page can be decompressed a piece at a time.
func canStream(codec format.CompressionCodec) bool {
	return codec == format.Uncompressed || codec == format.Zstd || codec == format.Gzip || codec == format.Brotli
}

func openStream(codec format.CompressionCodec, src io.Reader) (io.ReadCloser, error) {
	switch codec {
	case format.Zstd:
		r, err := zstd.NewReader(src, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxPageBytes))
		if err != nil {
			return nil, err
		}
		return r.IOReadCloser(), nil
	case format.Gzip:
		return gzip.NewReader(src)
	case format.Brotli:
		return io.NopCloser(brotli.NewReader(src)), nil
	default:
		return io.NopCloser(src), nil
	}
}

// readStream reads r to its end, or to one byte past size. It takes memory only
// as the bytes arrive.
func readStream(buffer []byte, r io.Reader, size int) ([]byte, error) {
	out := buffer[:0]
	for len(out) <= size {
		step := min(size+1-len(out), max(len(out), trustedSize))
		out = slices.Grow(out, step+padding)
		for end := len(out) + step; len(out) < end; {
			n, err := r.Read(out[len(out):end])
			out = out[:len(out)+n]
			if err == io.EOF {
				return out, nil
			} else if err != nil {
				return nil, err
			}
		}
	}
	return out, nil
}

func decompressLZ4Block(out, src []byte) ([]byte, error) {
	n, err := lz4.UncompressBlock(src, out)
	return out[:max(n, 0)], err
}

// decompressLZ4 reads the codec that writers never agreed on. parquet-mr frames
// blocks as Hadoop does; old versions of Arrow wrote a bare block or an LZ4 frame.
func decompressLZ4(out, src []byte) ([]byte, error) {
	switch {
	case decompressHadoopLZ4(out, src):
		return out, nil
	case bytes.HasPrefix(src, []byte("\x04\x22\x4d\x18")):
		return readStream(out, lz4.NewReader(bytes.NewReader(src)), len(out))
	default:
		return decompressLZ4Block(out, src)
	}
}

// decompressHadoopLZ4 reads what BlockCompressorStream writes: runs of a
// decompressed length, then as many length-prefixed blocks as make it up.
func decompressHadoopLZ4(out, src []byte) bool {
	for len(src) >= 4 {
		length := int(binary.BigEndian.Uint32(src))
		if src = src[4:]; length > len(out) {
			return false
		}
		for length > 0 {
			if len(src) < 4 || int(binary.BigEndian.Uint32(src)) > len(src)-4 {
				return false
			}
			end := 4 + int(binary.BigEndian.Uint32(src))
			n, err := lz4.UncompressBlock(src[4:end], out[:length])
			if err != nil {
				return false
			}
			src, out, length = src[end:], out[n:], length-n
		}
	}
	return len(src) == 0 && len(out) == 0
}
