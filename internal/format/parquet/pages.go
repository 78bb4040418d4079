package parquet

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/parquet-go/parquet-go/format"
)

const (
	// headerBytes is read for a page header, which most often is enough.
	headerBytes = 256

	maxHeaderBytes = 16 << 20 // statistics may hold two whole values
)

// prefetcher is a source that can start to fetch a range without waiting for it.
// A row group's chunks are read side by side, which looks random from below.
type prefetcher interface{ Prefetch(offset, length int64) }

// withoutReadAhead returns a source that fetches no more than it is asked for, if there is one.
func withoutReadAhead(r io.ReaderAt) io.ReaderAt {
	if source, ok := r.(interface{ WithoutReadAhead() io.ReaderAt }); ok {
		return source.WithoutReadAhead()
	}
	return r
}

// lookahead is how many bytes of a chunk are taken beyond what is needed.
type lookahead struct {
	read     int64 // for the next header and small pages
	prefetch int64
}

// lookaheadFor shares a fixed amount among the chunks that are read side by side.
func lookaheadFor(chunks int) lookahead {
	share := int64(max(chunks, 1))
	return lookahead{read: min(max(1<<20/share, headerBytes), 32<<10), prefetch: min(32<<20/share, 1<<20)}
}

// pageReader reads the pages of one column chunk, and holds none of them.
type pageReader struct {
	source     io.ReaderAt
	meta       *chunkMeta
	start, end int64 // of the chunk
	offset     int64 // of the next byte to consume

	ahead      lookahead
	wanted     int64 // the offset beyond which nothing is taken ahead of need
	prefetched int64 // the offset up to which a prefetch has been asked for

	buffer   []byte
	bufferAt int64
}

func (p *pageReader) open(f *File, meta *chunkMeta) error {
	start := meta.DataOffset
	if meta.DictionaryOffset > 0 {
		start = min(start, meta.DictionaryOffset)
	}
	if start < int64(len(magic)) || meta.CompressedBytes < 0 || meta.CompressedBytes > f.dataEnd-start {
		return corrupt("%d bytes at offset %d lie outside the file", meta.CompressedBytes, start)
	}
	*p = pageReader{source: withoutReadAhead(f.source), meta: meta, start: start, end: start + meta.CompressedBytes, offset: start, ahead: p.ahead}
	return checkCodec(meta.Codec)
}

// fromStart returns a second reader of the chunk, which takes nothing ahead.
func (p *pageReader) fromStart() *pageReader {
	return &pageReader{source: withoutReadAhead(p.source), meta: p.meta, start: p.start, end: p.end, offset: p.start}
}

// want sets wanted. Only a long way is worth the source's own read-ahead, which does not know where to stop.
func (p *pageReader) want(f *File, from, to int64) {
	const longBytes = 4 << 20
	if p.source, p.wanted = f.source, to; to-from < longBytes {
		p.source = withoutReadAhead(f.source)
	}
}

func (p *pageReader) prefetch() {
	source, ok := p.source.(prefetcher)
	from := max(p.prefetched, p.offset)
	if ok && from < min(p.offset+p.ahead.prefetch/2, p.wanted) {
		p.prefetched = min(from+p.ahead.prefetch, p.wanted)
		source.Prefetch(from, p.prefetched-from)
	}
}

// remaining returns the bytes of the chunk that have not been consumed.
func (p *pageReader) remaining() int64 { return p.end - p.offset }

// buffered returns what has been read from offset on.
func (p *pageReader) buffered() []byte {
	if at := p.offset - p.bufferAt; at >= 0 && at < int64(len(p.buffer)) {
		return p.buffer[at:]
	}
	return nil
}

// readInto returns n bytes from offset or all that remain, and those that are read ahead.
func (p *pageReader) readInto(buffer []byte, n int) ([]byte, error) {
	ahead := min(p.ahead.read, max(p.wanted-p.offset-int64(n), 0))
	have := p.buffered()
	buffer = resize(buffer, int(min(int64(n)+ahead, p.remaining())))
	copied := copy(buffer, have)
	return buffer, readFull(p.source, buffer[copied:], p.offset+int64(copied))
}

// readHeader leaves offset at the page's body.
func (p *pageReader) readHeader() (*pageHeader, error) {
	if p.remaining() == 0 {
		return nil, corrupt("the pages end before the values do")
	}
	for want := headerBytes; ; want = 4 * len(p.buffered()) {
		if int64(len(p.buffered())) < min(int64(want), p.remaining()) {
			buffer, err := p.readInto(p.buffer, want)
			if err != nil {
				return nil, err
			}
			p.buffer, p.bufferAt = buffer, p.offset
		}
		header, data := new(pageHeader), p.buffered()
		size, err := decodeThrift(data, header)
		if err == nil {
			p.offset += int64(size)
			return header, p.checkHeader(header)
		}
		short := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if !short || int64(len(data)) == p.remaining() || len(data) > maxHeaderBytes {
			return nil, corrupt("page header: %s", err)
		}
	}
}

func (p *pageReader) checkHeader(h *pageHeader) error {
	stored, size := int64(h.CompressedBytes), int64(h.UncompressedBytes)
	switch {
	case stored < 0 || stored > p.remaining() || size < 0 || size > p.meta.UncompressedBytes:
		return corrupt("a page of %d bytes, %d as stored, does not fit its column chunk", size, stored)
	case h.Type == format.DictionaryPage && h.Dictionary.Valid, h.isData(), h.Type == format.IndexPage:
		return nil
	default:
		return corrupt("a page has type %d and no header to match", h.Type)
	}
}

func (h *pageHeader) isData() bool {
	return h.Type == format.DataPage && h.Data.Valid || h.Type == format.DataPageV2 && h.DataV2.Valid
}

// contents returns what both versions of a data page's header have.
func (h *pageHeader) contents() (entries int32, encoding format.Encoding, stats *statistics) {
	if h.Type == format.DataPageV2 {
		return h.DataV2.V.NumValues, h.DataV2.V.Encoding, h.DataV2.V.Statistics
	}
	return h.Data.V.NumValues, h.Data.V.Encoding, h.Data.V.Statistics
}

func (p *pageReader) skipBody(h *pageHeader) { p.offset += int64(h.CompressedBytes) }

// readBody returns a page as it is stored. It is valid until the next read, or
// until scratch is used again.
func (p *pageReader) readBody(h *pageHeader, scratch *[]byte) (_ []byte, err error) {
	if max(h.UncompressedBytes, h.CompressedBytes) > maxPageBytes {
		return nil, errPageTooLarge
	}
	stored, data := int(h.CompressedBytes), p.buffered()
	if len(data) < stored {
		if *scratch, err = p.readInto(*scratch, stored); err != nil {
			return nil, err
		}
		data = *scratch
		p.buffer, p.bufferAt = append(p.buffer[:0], data[stored:]...), p.offset+int64(stored)
	}
	p.skipBody(h)
	if h.CRC.Valid && uint32(h.CRC.V) != crc32.ChecksumIEEE(data[:stored]) {
		return nil, errChecksum
	}
	return data[:stored], nil
}

var (
	errChecksum     = corrupt("a page fails its checksum")
	errPageTooLarge = fmt.Errorf("a Parquet page is over the limit of %d MiB or %d values", maxPageBytes>>20, maxPageValues)
)
