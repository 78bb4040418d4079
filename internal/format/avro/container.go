package avro

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"syscall"

	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
	"github.com/twmb/avro/ocf"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
)

const (
	magic    = "Obj\x01"
	syncSize = 16

	maxHeaderBytes = 16 << 20
	maxBlockBytes  = 256 << 20 // both stored and decompressed
	readBufferSize = 256 << 10
)

var (
	errCut      = errors.New("the file is cut short")
	errNoMarker = errors.New("a block does not end in the file's sync marker")
)

// container walks the blocks of an object container file. The library's reader
// yields only whole records, by reflection; columns need the blocks' bytes.
type container struct {
	file       *io.SectionReader
	in         *bufio.Reader
	left       int64 // bytes of the file not yet consumed
	schema     string
	sync       [syncSize]byte
	decompress func(stored []byte) ([]byte, error)
	stored     []byte
}

func openContainer(r io.ReaderAt, size int64) (*container, error) {
	c := &container{file: io.NewSectionReader(r, 0, size), left: size}
	c.in = bufio.NewReaderSize(c.file, int(min(size, readBufferSize)))
	start, err := c.read(int64(len(magic)))
	if err != nil {
		return nil, err
	}
	if string(start) != magic {
		return nil, errors.New("not an Avro container file")
	}
	codec, err := c.readMetadata()
	if err != nil {
		return nil, fmt.Errorf("header: %w", err)
	}
	marker, err := c.read(syncSize)
	if err != nil {
		return nil, fmt.Errorf("header: %w", err)
	}
	copy(c.sync[:], marker)
	c.decompress, err = decompressor(codec)
	return c, err
}

func (c *container) readMetadata() (codec string, err error) {
	start := c.left
	text := func() (string, error) {
		n, err := c.long()
		if err != nil {
			return "", err
		}
		if n > maxHeaderBytes-(start-c.left) {
			return "", fmt.Errorf("metadata passes the limit of %d MiB", maxHeaderBytes>>20)
		}
		b, err := c.read(n)
		return string(b), err
	}
	for {
		count, err := c.long()
		if err != nil || count == 0 {
			return codec, err
		}
		if count < 0 { // a negative count is followed by a size in bytes
			count = -count
			if _, err := c.long(); err != nil {
				return "", err
			}
		}
		for range count {
			key, err := text()
			if err != nil {
				return "", err
			}
			value, err := text()
			if err != nil {
				return "", err
			}
			switch key {
			case "avro.schema":
				c.schema = value
			case "avro.codec":
				codec = value
			}
		}
	}
}

// skip passes the blocks that end within the next rows, and returns how many rows
// they have. It stops at one that is malformed, for next to report.
func (c *container) skip(rows int64) (skipped int64, _ error) {
	for skipped < rows && c.left > 0 {
		header, err := c.in.Peek(int(min(c.left, 2*binary.MaxVarintLen64)))
		if err != nil {
			return 0, cutIfEOF(err)
		}
		count, n := binary.Varint(header)
		size, m := binary.Varint(header[max(n, 0):])
		if n <= 0 || m <= 0 || count < 0 || count > rows-skipped || size < 0 || size > c.left-int64(n+m) {
			break
		}
		if err := c.discard(int64(n+m) + size); err != nil {
			return 0, err
		}
		if marker, err := c.read(syncSize); err != nil {
			return 0, err
		} else if !bytes.Equal(marker, c.sync[:]) {
			return 0, errNoMarker
		}
		skipped += count
	}
	return skipped, nil
}

func (c *container) discard(n int64) (err error) {
	if c.left -= n; n <= int64(c.in.Buffered()) {
		_, err = c.in.Discard(int(n))
		return err
	}
	_, err = c.file.Seek(-c.left, io.SeekEnd)
	c.in.Reset(c.file)
	return err
}

// next returns a block's records, valid until the next call, or io.EOF after the last block.
func (c *container) next() (data []byte, count int64, err error) {
	if c.left == 0 {
		return nil, 0, io.EOF
	}
	if count, err = c.long(); err != nil {
		return nil, 0, err
	}
	size, err := c.long()
	if err != nil {
		return nil, 0, err
	}
	if size < 0 || size > maxBlockBytes {
		return nil, 0, fmt.Errorf("a block of %d bytes is outside the limit of %d MiB", size, maxBlockBytes>>20)
	}
	stored, err := c.read(size + syncSize)
	if err != nil {
		return nil, 0, err
	}
	if !bytes.Equal(stored[size:], c.sync[:]) {
		return nil, 0, errNoMarker
	}
	if data, err = c.decompress(stored[:size]); err != nil {
		// Not wrapped: a codec's io.EOF must not pass for the end of the rows.
		return nil, 0, errors.New("decompress a block: " + err.Error())
	}
	if count < 0 || count > int64(len(data)) {
		return nil, 0, fmt.Errorf("a block of %d bytes claims %d records", len(data), count)
	}
	return data, count, nil
}

// ReadByte serves binary.ReadVarint.
func (c *container) ReadByte() (byte, error) {
	b, err := c.in.ReadByte()
	c.left--
	return b, cutIfEOF(err)
}

func (c *container) long() (int64, error) { return binary.ReadVarint(c) }

// read returns n bytes, valid until the next call.
func (c *container) read(n int64) ([]byte, error) {
	if n < 0 {
		return nil, errors.New("a length is negative")
	}
	if n > c.left {
		return nil, errCut
	}
	if int64(cap(c.stored)) < n {
		c.stored = make([]byte, n, n+n/8)
	}
	c.left -= n
	_, err := io.ReadFull(c.in, c.stored[:n])
	return c.stored[:n], cutIfEOF(err)
}

func cutIfEOF(err error) error {
	if err == io.EOF || err == io.ErrUnexpectedEOF { //nolint:errorlint // a store's wrapped error keeps its own words
		return errCut
	}
	return err
}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(maxBlockBytes))
})

func decompressor(codec string) (func([]byte) ([]byte, error), error) {
	switch codec {
	case "", "null":
		return func(stored []byte) ([]byte, error) { return stored, nil }, nil
	case "deflate":
		return bounded(ocf.DeflateCodec(flate.DefaultCompression))
	case "snappy":
		return bounded(ocf.SnappyCodec())
	case "zstandard":
		decoder, err := zstdDecoder()
		var block []byte
		return func(stored []byte) (_ []byte, err error) {
			block, err = decoder.DecodeAll(stored, block[:0])
			return block, err
		}, err
	case "bzip2":
		return func(stored []byte) ([]byte, error) { return readBlock(bzip2.NewReader(bytes.NewReader(stored))) }, nil
	case "xz":
		decoder, err := xz.NewReader(nil, xz.DefaultDictMax)
		return func(stored []byte) ([]byte, error) {
			if err := decoder.Reset(bytes.NewReader(stored)); err != nil {
				return nil, err
			}
			return readBlock(decoder)
		}, err
	}
	return nil, refusal.Errorf(syscall.ENOTSUP, "codec %.40q is not supported", codec)
}

func bounded(codec ocf.Codec) (func([]byte) ([]byte, error), error) {
	limited, ok := codec.(ocf.BoundedDecompressor)
	if !ok {
		return nil, fmt.Errorf("codec %s cannot bound its output", codec.Name())
	}
	return func(stored []byte) ([]byte, error) { return limited.DecompressBounded(stored, maxBlockBytes) }, nil
}

func readBlock(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxBlockBytes+1))
	if len(data) > maxBlockBytes {
		return nil, fmt.Errorf("it passes the limit of %d MiB", maxBlockBytes>>20)
	}
	return data, err
}
