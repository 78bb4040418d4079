package render

import (
	"bytes"
	"encoding/gob"
	"hash/crc32"
	"io"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/paimonfs/paimonfs/cache"
)

// blockBytes is the length that each of a piece's checksums covers.
const blockBytes = 1 << 20

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// summary is what is remembered of a piece after its bytes are evicted.
type summary struct {
	Size int64
	Sums []uint32 // of each block
	Last byte     // which the kernel is given at the first open
	Note []byte   // what the piece's writer returned

	// The files of the disk cache that had these bytes when they were made, and when they were last checked.
	Made    fileID
	checked atomic.Pointer[fileID]
}

// fileID tells a file from one that takes its place. The zero value is no file.
type fileID struct {
	Inode         uint64
	Size, ModTime int64
}

func idOf(entry *cache.Entry) fileID {
	info, err := entry.File().Stat()
	if err != nil {
		return fileID{}
	}
	return fileID{info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano()}
}

// Write extends the summary by more of the piece.
func (s *summary) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if s.Size%blockBytes == 0 {
			s.Sums = append(s.Sums, 0)
		}
		n, sum := min(len(rest), int(blockBytes-s.Size%blockBytes)), &s.Sums[len(s.Sums)-1]
		*sum = crc32.Update(*sum, castagnoli, rest[:n])
		s.Size, s.Last, rest = s.Size+int64(n), rest[n-1], rest[n:]
	}
	return len(p), nil
}

func (s *summary) sameBytes(other *summary) bool {
	return s.Size == other.Size && slices.Equal(s.Sums, other.Sums)
}

// summarize reads an entry through.
func summarize(entry *cache.Entry) (*summary, error) {
	s := &summary{Made: idOf(entry)}
	_, err := io.CopyBuffer(s, io.NewSectionReader(entry, 0, entry.Size()), make([]byte, min(entry.Size()+1, 256<<10)))
	return s, err
}

// matches reports whether an entry has the summary's bytes. Any process may have written it.
func (s *summary) matches(entry *cache.Entry) bool {
	id := idOf(entry)
	if was := s.checked.Load(); id != (fileID{}) && (id == s.Made || was != nil && id == *was) {
		return true
	}
	found, err := summarize(entry)
	if err != nil || !found.sameBytes(s) {
		return false
	}
	s.checked.Store(&id)
	return true
}

func summaryKey(pieceKey string) string { return pieceKey + " summary" }

// recall returns the summary of a piece that has been made, or nil.
func (p *Pool) recall(key string) *summary {
	p.mu.Lock()
	s, known := p.summaries.Get(key)
	p.mu.Unlock()
	if known {
		return s
	}
	entry, found := p.cache.OpenEntry(summaryKey(key))
	if !found {
		return nil
	}
	defer entry.Close()
	s = new(summary)
	if gob.NewDecoder(io.NewSectionReader(entry, 0, entry.Size())).Decode(s) != nil {
		return nil
	}
	p.keepInMemory(key, s)
	return s
}

func (p *Pool) keepInMemory(key string, s *summary) {
	p.mu.Lock()
	defer p.mu.Unlock()
	cost := 512
	if s != nil {
		cost += 4*len(s.Sums) + len(s.Note)
	}
	p.summaries.Put(key, s, int64(cost))
	p.summaries.Trim(maxSummaryBytes, 0)
}

// forget hides a summary that has proved wrong, also the one on disk, so that the piece is measured again.
func (p *Pool) forget(key string) { p.keepInMemory(key, nil) }

// remember keeps a summary, also for later mounts unless the piece is as cheap to read.
func (p *Pool) remember(key string, s *summary) {
	p.keepInMemory(key, s)
	if s.Size < blockBytes && s.Note == nil {
		return
	}
	// A summary that cannot be stored only costs a later mount time.
	w, err := p.cache.CreateEntry(summaryKey(key))
	if err != nil {
		return
	}
	defer w.Abort()
	var encoded bytes.Buffer
	if gob.NewEncoder(&encoded).Encode(s) != nil {
		return
	}
	if _, err := w.Write(encoded.Bytes()); err != nil {
		return
	}
	if entry, err := w.Commit(); err == nil {
		_ = entry.Close()
	}
}
