package text

import (
	"bufio"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// maxBlockBytes bounds a compressed block, and zstd's window. Hadoop's blocks have 256 KiB.
const maxBlockBytes = 128 << 20

// codecs are Hadoop's, by the suffix of a file's name.
var codecs = map[string]func(*bufio.Reader) (io.Reader, error){
	".gz":      func(in *bufio.Reader) (io.Reader, error) { return gzip.NewReader(in) },
	".bz2":     func(in *bufio.Reader) (io.Reader, error) { return bzip2.NewReader(in), nil },
	".deflate": func(in *bufio.Reader) (io.Reader, error) { return &zlibStreams{in: in}, nil },
	".snappy":  func(in *bufio.Reader) (io.Reader, error) { return &blocks{in: in, decode: unsnappy}, nil },
	".lz4":     func(in *bufio.Reader) (io.Reader, error) { return &blocks{in: in, decode: lz4.UncompressBlock}, nil },
	".zst": func(in *bufio.Reader) (io.Reader, error) {
		// With one decoder it starts no goroutine, and so needs no Close.
		return zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxBlockBytes))
	},
}

// IsCompressed reports whether a file's name ends as that of a compressed text file does.
func IsCompressed(name string) bool { return codecs[path.Ext(name)] != nil }

func decompress(name string, source io.ReaderAt, size int64) (io.Reader, error) {
	stored := &exactReader{source: source, size: size}
	if !IsCompressed(name) || size == 0 {
		return stored, nil
	}
	plain, err := codecs[path.Ext(name)](bufio.NewReaderSize(stored, bufferBytes))
	return plain, unexpected(err)
}

// unexpected keeps the end of the input from passing for the end of the rows.
func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// exactReader reads a file from its start, and fails if it is shorter than its size.
type exactReader struct {
	source       io.ReaderAt
	offset, size int64
}

func (r *exactReader) Read(p []byte) (int, error) {
	if r.offset == r.size {
		return 0, io.EOF
	}
	p = p[:min(int64(len(p)), r.size-r.offset)]
	n, err := r.source.ReadAt(p, r.offset)
	if r.offset += int64(n); n == len(p) {
		return n, nil
	}
	if err == nil || errors.Is(err, io.EOF) {
		err = errors.New("the file is cut short")
	}
	return n, err
}

// zlibStreams reads zlib streams that follow each other.
type zlibStreams struct {
	in     *bufio.Reader
	stream io.Reader
}

func (z *zlibStreams) Read(p []byte) (n int, err error) {
	if z.stream == nil {
		if _, err := z.in.Peek(1); err != nil {
			return 0, err
		}
		if z.stream, err = zlib.NewReader(z.in); err != nil {
			return 0, unexpected(err)
		}
	}
	if n, err = z.stream.Read(p); err == io.EOF { //nolint:errorlint // io.Reader's contract
		z.stream, err = nil, nil
	}
	return n, err
}

// blocks reads the framing of Hadoop's BlockCompressorStream: the size of a block,
// and then chunks that add up to it, each after its compressed size.
type blocks struct {
	in     *bufio.Reader
	decode func(src, dst []byte) (int, error)

	left          int // of the block, not yet decoded
	stored, plain []byte
	unread        []byte
}

func (b *blocks) Read(p []byte) (_ int, err error) {
	for len(b.unread) == 0 {
		if b.left == 0 {
			b.left, err = b.size()
		} else {
			err = unexpected(b.nextChunk())
		}
		if err != nil {
			return 0, err
		}
	}
	n := copy(p, b.unread)
	b.unread = b.unread[n:]
	return n, nil
}

func (b *blocks) size() (int, error) {
	var size uint32
	if err := binary.Read(b.in, binary.BigEndian, &size); err != nil {
		return 0, err
	}
	if size > maxBlockBytes {
		return 0, fmt.Errorf("a block passes the limit of %d MiB, or the file does not have Hadoop's framing", maxBlockBytes>>20)
	}
	return int(size), nil
}

// maxRatio is how far Snappy and LZ4 can expand their input, with some to spare.
const maxRatio = 256

func (b *blocks) nextChunk() error {
	size, err := b.size()
	if err != nil {
		return err
	}
	if b.stored, err = io.ReadAll(io.LimitReader(b.in, int64(size))); err != nil {
		return err
	}
	if len(b.stored) < size {
		return io.ErrUnexpectedEOF
	}
	room := min(b.left, size*maxRatio)
	b.plain = slices.Grow(b.plain[:0], room)[:room]
	n, err := b.decode(b.stored, b.plain)
	if err != nil {
		return fmt.Errorf("decompress a block: %w", err)
	}
	b.unread, b.left = b.plain[:n], b.left-n
	return nil
}

func unsnappy(src, dst []byte) (int, error) {
	if n, err := snappy.DecodedLen(src); err != nil || n > len(dst) {
		return 0, snappy.ErrCorrupt
	}
	plain, err := snappy.Decode(dst, src)
	return len(plain), err
}
