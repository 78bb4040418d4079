package orc

import (
	"encoding/binary"
	"errors"
	"slices"
)

// A stream is fetched a window at a time. A stripe's streams share allWindowsBytes.
const (
	minWindowBytes  = 4 << 10
	windowBytes     = 256 << 10
	allWindowsBytes = 8 << 20
)

func windowOf(streams int) int {
	return min(max(allWindowsBytes/max(streams, 1), minWindowBytes), windowBytes)
}

// chunkHeaderBytes come before each chunk of a compressed file.
const chunkHeaderBytes = 3

var errStreamEnd = errors.New("a stream ends before its last value")

// stream reads one of a stripe's streams from some place to its end, a chunk at a time.
// The zero stream is empty, as is one that a stripe leaves out.
type stream struct {
	file        *file
	offset, end int64  // what is not yet fetched
	stored      []byte // fetched, not yet decompressed
	data        []byte // decompressed, not yet consumed

	skip int // decompressed bytes before the first that is wanted

	maxStep  int   // the window's size
	expected int64 // about where the wanted rows end

	window, chunk []byte // the buffers behind stored and data, when they are the stream's own
}

func (s *stream) more() bool { return len(s.data) > 0 || len(s.stored) > 0 || s.offset < s.end }

// step is the size of the next fetch. It reaches to the expected end, and past that grows with the excess.
func (s *stream) step() int {
	return int(max(min(max(s.expected-s.offset, s.offset-s.expected), int64(s.maxStep)), minWindowBytes))
}

// fetch takes the next n stored bytes, valid until the next call.
func (s *stream) fetch(n int) ([]byte, error) {
	if have := len(s.stored); have < n {
		if int64(n-have) > s.end-s.offset {
			return nil, errStreamEnd
		}
		size := int(min(int64(max(n-have, s.step())), s.end-s.offset))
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

// fetchCompressed is fetch for a chunk that is decompressed at once. One that is
// larger than the window passes through the file's buffer, which all streams share.
func (s *stream) fetchCompressed(n int) ([]byte, error) {
	have := len(s.stored)
	if n <= max(have, s.maxStep) {
		return s.fetch(n)
	}
	if int64(n-have) > s.end-s.offset {
		return nil, errStreamEnd
	}
	// The next header comes along, to save a request.
	f, size := s.file, int(min(int64(n-have+chunkHeaderBytes), s.end-s.offset))
	f.spare = slices.Grow(append(f.spare[:0], s.stored...), size)[:have+size]
	if err := f.readInto(f.spare[have:], s.offset); err != nil {
		return nil, err
	}
	s.window = append(s.window[:0], f.spare[n:]...)
	s.stored, s.offset = s.window, s.offset+int64(size)
	return f.spare[:n], nil
}

// fill replaces data, which has been consumed, with the next chunk. That may be empty.
func (s *stream) fill() error {
	if err := s.nextChunk(); err != nil {
		return err
	}
	skipped := min(s.skip, len(s.data))
	s.data, s.skip = s.data[skipped:], s.skip-skipped
	return nil
}

func (s *stream) nextChunk() (err error) {
	if !s.more() {
		return errStreamEnd
	}
	if s.file.codec == nil {
		n := len(s.stored)
		if n == 0 {
			n = int(min(s.end-s.offset, int64(s.step())))
		}
		s.data, err = s.fetch(n)
		return err
	}
	header, err := s.fetch(chunkHeaderBytes)
	if err != nil {
		return err
	}
	isOriginal, length := header[0]&1 == 1, int(header[0])>>1|int(header[1])<<7|int(header[2])<<15
	if isOriginal {
		s.data, err = s.fetch(length)
		return err
	}
	stored, err := s.fetchCompressed(length)
	if err != nil {
		return err
	}
	s.chunk, err = s.file.codec.decompress(s.chunk, stored)
	s.data = s.chunk
	return err
}

// readMessage returns the whole stream, which is a footer or an index.
func (s *stream) readMessage() (message []byte, _ error) {
	for s.more() {
		if err := s.fill(); err != nil {
			return nil, err
		}
		if len(message)+len(s.data) > maxFooterBytes {
			return nil, errTooLarge
		}
		message, s.data = append(message, s.data...), nil
	}
	return message, nil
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
