package parquet

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/parquet-go/parquet-go/format"
)

const (
	// readAhead is read beyond what is needed, for the next header and small pages.
	readAhead = 32 << 10

	// prefetchBytes of a column chunk are asked for ahead of the decoder.
	prefetchBytes = 1 << 20

	maxHeaderBytes = 16 << 20 // statistics may hold two whole values
)

// prefetcher is a source that can start to fetch a range without waiting for it.
// A row group's chunks are read side by side, which looks random from below.
type prefetcher interface{ Prefetch(offset, length int64) }

// pageReader streams the pages of one column chunk.
type pageReader struct {
	source     io.ReaderAt
	meta       *chunkMeta
	next, end  int64 // the range of the file that is still to be read
	prefetched int64 // the offset up to which a prefetch has been asked for

	unread       []byte // within buffer
	buffer, page []byte
}

func (p *pageReader) open(f *File, meta *chunkMeta) error {
	start := meta.DataOffset
	if meta.DictionaryOffset > 0 {
		start = min(start, meta.DictionaryOffset)
	}
	if start < int64(len(magic)) || meta.CompressedBytes < 0 || meta.CompressedBytes > f.dataEnd-start {
		return corrupt("%d bytes at offset %d lie outside the file", meta.CompressedBytes, start)
	}
	p.source, p.meta, p.unread = f.source, meta, nil
	p.next, p.end, p.prefetched = start, start+meta.CompressedBytes, start
	p.prefetch()
	return checkCodec(meta.Codec)
}

func (p *pageReader) prefetch() {
	source, ok := p.source.(prefetcher)
	if ok && p.prefetched < min(p.next+prefetchBytes/2, p.end) {
		from := max(p.prefetched, p.next)
		p.prefetched = min(from+prefetchBytes, p.end)
		source.Prefetch(from, p.prefetched-from)
	}
}

// remaining returns the bytes of the chunk that have not been consumed.
func (p *pageReader) remaining() int64 { return int64(len(p.unread)) + p.end - p.next }

// fill makes at least n bytes unread, or all that remain.
func (p *pageReader) fill(n int) error {
	if n <= len(p.unread) || p.next == p.end {
		return nil
	}
	p.buffer = resize(p.buffer, int(min(int64(n+readAhead), p.remaining())))
	fresh := p.buffer[copy(p.buffer, p.unread):]
	if err := readFull(p.source, fresh, p.next); err != nil {
		return err
	}
	p.unread, p.next = p.buffer, p.next+int64(len(fresh))
	p.prefetch()
	return nil
}

func (p *pageReader) readHeader() (*pageHeader, error) {
	if p.remaining() == 0 {
		return nil, corrupt("the pages end before the values do")
	}
	for want := 256; ; want = 4 * len(p.unread) {
		if err := p.fill(want); err != nil {
			return nil, err
		}
		header := new(pageHeader)
		size, err := decodeThrift(p.unread, header)
		if err == nil {
			p.unread = p.unread[size:]
			return header, nil
		}
		short := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if !short || p.next == p.end || len(p.unread) > maxHeaderBytes {
			return nil, corrupt("page header: %s", err)
		}
	}
}

// read returns the next page as it is stored. It is valid until the next call.
func (p *pageReader) read() (*pageHeader, []byte, error) {
	header, err := p.readHeader()
	if err != nil {
		return nil, nil, err
	}
	stored, size := int(header.CompressedBytes), int(header.UncompressedBytes)
	switch {
	case stored < 0 || int64(stored) > p.remaining() || size < 0 || int64(size) > p.meta.UncompressedBytes:
		return nil, nil, corrupt("a page of %d bytes, %d as stored, does not fit its column chunk", size, stored)
	case max(size, stored) > maxPageBytes:
		return nil, nil, errPageTooLarge
	}
	if err := p.fill(stored); err != nil {
		return nil, nil, err
	}
	body := p.unread[:stored]
	p.unread = p.unread[stored:]
	if header.CRC.Valid && uint32(header.CRC.V) != crc32.ChecksumIEEE(body) {
		return nil, nil, corrupt("a page fails its checksum")
	}
	return header, body, nil
}

var errPageTooLarge = fmt.Errorf("a Parquet page is over the limit of %d MiB or %d values", maxPageBytes>>20, maxPageValues)

// decompress returns bytes that are valid until the next page is read.
func (p *pageReader) decompress(body []byte, size int) (_ []byte, err error) {
	if p.meta.Codec == format.Uncompressed {
		return body, nil
	}
	p.page, err = decompress(p.meta.Codec, p.page, body, size)
	return p.page, err
}
