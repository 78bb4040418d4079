package parquet

import (
	"bufio"
	"bytes"
	"errors"
	"hash/crc32"
	"io"

	"github.com/parquet-go/parquet-go/format"

	"github.com/paimonfs/paimonfs/internal/data/column"
)

// streamedBytes is the size above which a page of strings is decompressed as its
// values are needed. Writers look at a page's size only every 100 or 1,024 values,
// so one page, or one dictionary, can hold gigabytes.
const streamedBytes = 8 << 20

// storedRange reads a range of the file. It keeps the source's error, which a
// decompressor could pass off as damage.
type storedRange struct {
	source      io.ReaderAt
	offset, end int64
	err         error
}

func (r *storedRange) Read(p []byte) (int, error) {
	if r.offset == r.end {
		return 0, io.EOF
	}
	p = p[:min(int64(len(p)), r.end-r.offset)]
	if r.err = readFull(r.source, p, r.offset); r.err != nil {
		return 0, r.err
	}
	r.offset += int64(len(p))
	return len(p), nil
}

// streamBuffer is the size of a stream's reads of the file.
const streamBuffer = 256 << 10

// passBody is readBody for a page that is not to be held: it returns the range.
func (p *pageReader) passBody(h *pageHeader) (storedRange, error) {
	body := storedRange{source: p.source, offset: p.offset, end: p.offset + int64(h.CompressedBytes)}
	if p.skipBody(h); h.CRC.Valid {
		sum, all := crc32.NewIEEE(), body
		if _, err := io.CopyBuffer(sum, &all, make([]byte, streamBuffer)); err != nil {
			return body, err
		} else if sum.Sum32() != uint32(h.CRC.V) {
			return body, errChecksum
		}
	}
	return body, nil
}

// valueStream reads PLAIN byte arrays, each after its length, from a stored page.
// It starts no goroutine, so it needs no closing.
type valueStream struct {
	stored storedRange
	codec  format.CompressionCodec
	plain  *bufio.Reader
	left   int // bytes, decompressed
}

func newValueStream(stored storedRange, codec format.CompressionCodec, size int) (*valueStream, error) {
	s := &valueStream{stored: stored, codec: codec, left: size}
	plain, err := openStream(codec, bufio.NewReaderSize(&s.stored, streamBuffer))
	if err != nil {
		return nil, s.failure(err)
	}
	s.plain = bufio.NewReader(plain)
	return s, nil
}

func (s *valueStream) failure(err error) error {
	if s.stored.err != nil {
		return s.stored.err
	}
	return corrupt("%s page: %s", s.codec, err)
}

func (s *valueStream) nextLength() (int, error) {
	if s.left < 4 {
		return 0, errPageCut
	}
	prefix, err := s.plain.Peek(4)
	if err != nil {
		return 0, s.failure(err)
	}
	length := int(le.Uint32(prefix))
	if s.left -= 4 + length; s.left < 0 {
		return 0, errPageCut
	}
	_, err = s.plain.Discard(4)
	return length, err
}

// appendNext takes memory for a long value only as its bytes arrive.
func (s *valueStream) appendNext(dst []byte) ([]byte, error) {
	length, err := s.nextLength()
	if err != nil {
		return nil, err
	} else if length > maxPageBytes {
		return nil, errRowTooLarge
	}
	for length > 0 {
		step := min(length, max(len(dst), 2*trustedSize))
		if _, err := io.ReadFull(s.plain, extend(&dst, step)); err != nil {
			return nil, s.failure(err)
		}
		length -= step
	}
	return dst, nil
}

func (s *valueStream) appendValues(v *column.Vector, n int) (err error) {
	for range n {
		if v.Data, err = s.appendNext(v.Data); err != nil {
			return err
		}
		v.Offsets = append(v.Offsets, len(v.Data))
	}
	return nil
}

func (s *valueStream) discard(n int) error {
	for range n {
		length, err := s.nextLength()
		if err != nil {
			return err
		}
		if _, err := s.plain.Discard(length); err != nil {
			return s.failure(err)
		}
	}
	return nil
}

// finish checks that only padding follows the last value, and lets the codec check its sum.
func (s *valueStream) finish() error {
	for rest := make([]byte, 512); ; {
		n, err := s.plain.Read(rest)
		s.left -= n
		switch {
		case s.left < 0 || len(bytes.TrimRight(rest[:n], "\x00")) > 0:
			return errSurplusValues
		case errors.Is(err, io.EOF) && s.left == 0:
			return nil
		case err != nil:
			return s.failure(err)
		}
	}
}

// streamedDictionary gives the values of a dictionary that is too large to hold.
// They are stored in the order of their first use, so only a repeated value makes
// it start again.
type streamedDictionary struct {
	stored      storedRange
	codec       format.CompressionCodec
	size, count int

	stream *valueStream
	next   int    // the index that stream is at
	last   []byte // the value before it, within a vector
	passes int
}

// worthHolding reports whether starting again has cost more than holding it would.
func (d *streamedDictionary) worthHolding() bool {
	return d.passes > d.size/streamedBytes && d.size <= maxPageBytes
}

// appendTo appends the value at an index, like a plainDecoder.
func (d *streamedDictionary) appendTo(v *column.Vector, index int) (err error) {
	start := len(v.Data)
	if index == d.next-1 {
		v.Data = append(v.Data, d.last...)
	} else if v.Data, err = d.appendValue(v.Data, index); err != nil {
		return err
	}
	if len(v.Data) > maxPageBytes {
		return errRowTooLarge
	}
	d.last, v.Offsets = v.Data[start:], append(v.Offsets, len(v.Data))
	return nil
}

func (d *streamedDictionary) appendValue(dst []byte, index int) (_ []byte, err error) {
	if d.stream == nil || index < d.next {
		if d.stream, err = newValueStream(d.stored, d.codec, d.size); err != nil {
			return nil, err
		}
		d.next, d.passes = 0, d.passes+1
	}
	if err := d.stream.discard(index - d.next); err != nil {
		return nil, err
	}
	if dst, err = d.stream.appendNext(dst); err != nil {
		return nil, err
	}
	if d.next = index + 1; d.next == d.count {
		err, d.stream = d.stream.finish(), nil
	}
	return dst, err
}

// load appends all the values.
func (d *streamedDictionary) load(into *column.Vector) error {
	stream, err := newValueStream(d.stored, d.codec, d.size)
	if err != nil {
		return err
	}
	if err := stream.appendValues(into, d.count); err != nil {
		return err
	}
	return stream.finish()
}
