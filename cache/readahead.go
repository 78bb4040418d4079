package cache

import (
	"slices"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/lru"
)

const (
	// maxStreamFiles is how many files' read positions are remembered.
	maxStreamFiles = 1024
	// maxFileStreams is how many readers of one file are told apart.
	maxFileStreams = 8
	// streamSlack is how far from the last read, in bytes, the next may be and
	// still be sequential. The kernel sends reads a little out of order.
	streamSlack = 2 * blockSize
	// maxLateness is how far behind a stream, in bytes, a read may fill a gap that it has left.
	// A kernel whose read_ahead_kb has been raised has many reads under way, in any order.
	maxLateness = 16 << 20
	// maxReadAhead bounds the bytes fetched ahead of one reader.
	maxReadAhead = 64 << 20
)

// streams knows who reads what in order. It is keyed by content, not by File,
// since values that are packed in one file are each opened anew.
type streams struct {
	files lru.Map[string, []*stream] // each file's streams, the latest first

	// The streams that read ahead are counted by the second, to share the memory.
	second                   int64
	thisSecond, secondBefore int64
}

// stream is one run of nearly sequential reads.
type stream struct {
	end     int64 // of the furthest read
	length  int64 // bytes read in order
	aheadTo int64 // the first block not yet requested
	counted int64 // the second in which it was last counted
	moved   int64 // the second in which end last grew
}

// isMoving is false for a stream whose bytes the next reader may have to fetch again.
func (st *stream) isMoving(now time.Time) bool { return now.Unix()-st.moved <= 1 }

func (st *stream) takes(off, end int64, now time.Time) bool {
	slack, lateness := streamSlack+2*(end-off), int64(0)
	if st.isMoving(now) {
		lateness = min(st.length, maxLateness)
	}
	return off-st.end <= slack && st.end-off <= slack+lateness
}

// note records a read and returns its stream.
func (s *streams) note(key string, off, end int64, now time.Time) *stream {
	item := s.files.Use(key)
	if item == nil {
		item = s.files.Put(key, nil, 1)
		s.files.Trim(maxStreamFiles, 1)
	}
	// A read that comes early starts a stream of its own, and those that fill the gap join the two.
	var st *stream
	others := slices.DeleteFunc(item.Value, func(near *stream) bool {
		switch {
		case !near.takes(off, end, now):
			return false
		case st == nil:
			st = near
		case near.isMoving(now):
			s.join(st, near)
		}
		return true
	})
	if st == nil {
		st = &stream{end: end, length: min(end-off, blockSize/2), moved: now.Unix()}
	} else if end > st.end {
		// A gap counts only as far as reads that are out of order could fill it.
		st.end, st.length, st.moved = end, st.length+min(end-st.end, 2*(end-off)), now.Unix()
	}
	item.Value = slices.Insert(others[:min(len(others), maxFileStreams-1)], 0, st)
	return st
}

func (s *streams) join(into, other *stream) {
	if into.counted == s.second && other.counted == s.second {
		s.thisSecond--
	}
	into.end, into.length = max(into.end, other.end), into.length+other.length
	into.aheadTo, into.counted = max(into.aheadTo, other.aheadTo), max(into.counted, other.counted)
}

// active counts st as reading ahead, and returns about how many streams do.
func (s *streams) active(st *stream, now time.Time) int64 {
	if second := now.Unix(); second != s.second {
		if s.secondBefore = 0; second == s.second+1 {
			s.secondBefore = s.thisSecond
		}
		s.second, s.thisSecond = second, 0
	}
	if st.counted != s.second {
		st.counted = s.second
		s.thisSecond++
	}
	return max(s.thisSecond, s.secondBefore, 1)
}

// readAheadOf notes a read, and fetches ahead of its stream by a multiple of the bytes
// read so far, so that a reader that stops early wastes little. The caller holds b.mu.
func (b *blocks) readAheadOf(f *File, off, end int64) {
	now := b.cache.config.Now()
	st := b.streams.note(f.key, off, end, now)
	total := blocksTo(f.size)
	st.aheadTo = max(st.aheadTo, blocksTo(st.end))
	if st.length < blockSize || st.aheadTo >= total {
		return
	}
	// The block that the reader waits for counts as unread too, until it has woken.
	share := (b.unreadBudget - blockSize) * 3 / 4 / b.streams.active(st, now)
	multiple := int64(2)
	if f.packed.Load() { // a value is more often read to its end than a file of columns is
		multiple = 4
	}
	window := min(multiple*st.length, maxReadAhead, share) / blockSize
	target := min(blocksTo(st.end)+window, total)
	step := min(max(window/4, 1), b.requestBlocks) // few large requests, not one per read
	for st.aheadTo < target {
		to := min(st.aheadTo+step, total)
		if to > target {
			return
		}
		if _, st.aheadTo = b.request(f, st.aheadTo, to, true); st.aheadTo < to {
			return
		}
	}
	if st.aheadTo >= total {
		b.streams.thisSecond-- // it needs no more room
	}
}
