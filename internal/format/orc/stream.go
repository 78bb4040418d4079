package orc

import (
	"encoding/binary"
	"errors"
	"slices"
)

// windowBytes is how much of a stream is fetched at a time.
const windowBytes = 256 << 10

var errStreamEnd = errors.New("a stream ends before its last value")

// stream reads one of a stripe's streams from start to end, a chunk at a time.
// The zero stream is empty, as is one that a stripe leaves out.
type stream struct {
	file        *file
	offset, end int64  // what is not yet fetched
	stored      []byte // fetched, not yet decompressed
	data        []byte // decompressed, not yet consumed

	window, chunk []byte // the buffers behind stored and data, when they are the stream's own
}

func (s *stream) more() bool { return len(s.data) > 0 || len(s.stored) > 0 || s.offset < s.end }

// fetch takes the next n stored bytes, valid until the next call.
func (s *stream) fetch(n int) ([]byte, error) {
	if have := len(s.stored); have < n {
		if int64(n-have) > s.end-s.offset {
			return nil, errStreamEnd
		}
		size := int(min(int64(max(n-have, windowBytes)), s.end-s.offset))
		s.window = slices.Grow(append(s.window[:0], s.stored...), size)[:have+size]
		if err := s.file.readInto(s.window[have:], s.offset); err != nil {
			return nil, err
		}
		s.stored, s.offset = s.window, s.offset+int64(size)
	}
	taken := s.stored[:n]
	s.stored = s.stored[n:]
	return taken, nil
}

// fill replaces data, which has been consumed, with the next chunk. That may be empty.
func (s *stream) fill() (err error) {
	if !s.more() {
		return errStreamEnd
	}
	if s.file.codec == nil {
		n := len(s.stored)
		if n == 0 {
			n = int(min(s.end-s.offset, windowBytes))
		}
		s.data, err = s.fetch(n)
		return err
	}
	header, err := s.fetch(3)
	if err != nil {
		return err
	}
	isOriginal, length := header[0]&1 == 1, int(header[0])>>1|int(header[1])<<7|int(header[2])<<15
	stored, err := s.fetch(length)
	if err != nil || isOriginal {
		s.data = stored
		return err
	}
	s.chunk, err = s.file.codec.decompress(s.chunk, stored)
	s.data = s.chunk
	return err
}

// ReadByte implements io.ByteReader.
func (s *stream) ReadByte() (byte, error) {
	for len(s.data) == 0 {
		if err := s.fill(); err != nil {
			return 0, err
		}
	}
	b := s.data[0]
	s.data = s.data[1:]
	return b, nil
}

// appendTo moves n bytes to dst, which grows only as they turn out to exist.
func (s *stream) appendTo(dst []byte, n int) ([]byte, error) {
	for n > len(s.data) {
		dst, n, s.data = append(dst, s.data...), n-len(s.data), nil
		if err := s.fill(); err != nil {
			return nil, err
		}
	}
	dst, s.data = append(dst, s.data[:n]...), s.data[n:]
	return dst, nil
}

func (s *stream) uvarint() (uint64, error) {
	if n, size := binary.Uvarint(s.data); size > 0 {
		s.data = s.data[size:]
		return n, nil
	}
	return binary.ReadUvarint(s)
}

// varint128 reads a zigzag varint as 128-bit two's complement.
func (s *stream) varint128() (high int64, low uint64, err error) {
	var top uint64
	for shift := uint(0); ; shift += 7 {
		b, err := s.ReadByte()
		if err != nil {
			return 0, 0, err
		}
		if shift == 126 && b > 3 {
			return 0, 0, errors.New("a decimal has more than 128 bits")
		}
		if digit := uint64(b & 0x7f); shift < 64 {
			low, top = low|digit<<shift, digit>>(64-shift)
		} else {
			top |= digit << (shift - 64)
		}
		if b < 0x80 {
			sign := -(low & 1)
			return int64(top>>1 ^ sign), (low>>1 | top<<63) ^ sign, nil
		}
	}
}
