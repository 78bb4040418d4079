package rowwrite

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"os"
	"sync"

	"github.com/paimonfs/paimonfs/internal/base/scratch"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
)

// spoolChunk is the unit in which a spooled file is buffered, stored and checked, in bytes.
const spoolChunk = 256 << 10

var chunkBuffers = sync.Pool{New: func() any { return new([spoolChunk]byte) }}

// spool keeps any number of finished files in one scratch file, until they are uploaded.
// Several may be written or read at once.
type spool struct {
	disk context.Context // only says where scratch files go

	mu     sync.Mutex
	file   scratch.File // nil until the first write
	size   int64
	closed bool
}

func newSpool(ctx context.Context) *spool { return &spool{disk: ctx} }

func (s *spool) store(data []byte) (offset int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return 0, os.ErrClosed
	}
	if s.file == nil {
		if s.file, err = scratch.Create(s.disk); err != nil {
			return 0, err
		}
	}
	if _, err := s.file.WriteAt(data, s.size); err != nil {
		return 0, err
	}
	s.size += int64(len(data))
	return s.size - int64(len(data)), nil
}

func (s *spool) load(c chunk, into []byte) error {
	s.mu.Lock()
	file := s.file
	s.mu.Unlock()
	if file == nil {
		return os.ErrClosed
	}
	if n, err := file.ReadAt(into, c.offset); n < len(into) {
		return fmt.Errorf("read a temporary file: %w", err)
	}
	if crc32.ChecksumIEEE(into) != c.sum {
		return errors.New("a temporary file fails its checksum")
	}
	return nil
}

func (s *spool) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	file := s.file
	if s.file, s.closed = nil, true; file == nil {
		return nil
	}
	return file.Close()
}

type chunk struct {
	offset int64
	size   int32
	sum    uint32
}

// spoolWriter is the io.Writer of one file in a spool.
type spoolWriter struct {
	spool  *spool
	buffer *[spoolChunk]byte
	filled int
	hash   hash.Hash
	chunks []chunk
}

func (s *spool) create() *spoolWriter {
	return &spoolWriter{spool: s, buffer: chunkBuffers.Get().(*[spoolChunk]byte), hash: sha256.New()}
}

func (w *spoolWriter) Write(p []byte) (written int, _ error) {
	for written < len(p) {
		n := copy(w.buffer[w.filled:], p[written:])
		if written, w.filled = written+n, w.filled+n; w.filled == spoolChunk {
			if err := w.flush(); err != nil {
				return written, err
			}
		}
	}
	return written, nil
}

func (w *spoolWriter) flush() error {
	data := w.buffer[:w.filled]
	offset, err := w.spool.store(data)
	if err != nil {
		return err
	}
	_, _ = w.hash.Write(data)
	w.chunks, w.filled = append(w.chunks, chunk{offset, int32(len(data)), crc32.ChecksumIEEE(data)}), 0
	return nil
}

// spooled is a finished file in a spool.
type spooled struct {
	spool  *spool
	chunks []chunk // all but the last are full
	size   int64
	hash   string
}

func (w *spoolWriter) finish() (*spooled, error) {
	size := int64(len(w.chunks))*spoolChunk + int64(w.filled)
	if err := w.flush(); err != nil {
		return nil, err
	}
	chunkBuffers.Put(w.buffer)
	w.buffer = nil
	return &spooled{spool: w.spool, chunks: w.chunks, size: size, hash: hex.EncodeToString(w.hash.Sum(nil))}, nil
}

// at returns the file for an upload. Its Content is the hash of its bytes, so that no
// attempt uploads it twice, even after a restart.
func (f *spooled) at(place datafile.Place) datafile.File {
	return datafile.File{Place: place, Content: f.hash, Write: f.copyTo}
}

func (f *spooled) copyTo(ctx context.Context, out io.Writer) error {
	buffer := chunkBuffers.Get().(*[spoolChunk]byte)
	defer chunkBuffers.Put(buffer)
	for _, c := range f.chunks {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := f.spool.load(c, buffer[:c.size]); err != nil {
			return err
		}
		if _, err := out.Write(buffer[:c.size]); err != nil {
			return err
		}
	}
	return nil
}

func (f *spooled) ReadAt(p []byte, offset int64) (n int, _ error) {
	buffer := chunkBuffers.Get().(*[spoolChunk]byte)
	defer chunkBuffers.Put(buffer)
	for n < len(p) {
		at := offset + int64(n)
		if at >= f.size {
			return n, io.EOF
		}
		c := f.chunks[at/spoolChunk]
		if err := f.spool.load(c, buffer[:c.size]); err != nil {
			return n, err
		}
		n += copy(p[n:], buffer[at%spoolChunk:c.size])
	}
	return n, nil
}
