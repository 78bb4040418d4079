package fs

import (
	"sync"

	gofs "github.com/hanwen/go-fuse/v2/fs"
)

// shortNumbers gives inodes numbers that a 32-bit stat can hold. So few would collide, and
// programs take two files of one number for one file, so it knows those of the live inodes.
type shortNumbers struct {
	mu    sync.Mutex
	taken map[uint64]uint64 // short number to full
	given map[uint64]uint64 // the reverse
}

const shortRange = 1<<31 - 2

// of returns the number of an inode if it has one, or else the one that it would get now. keep makes that its own.
func (s *shortNumbers) of(full uint64, keep bool) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	short, found := s.given[full]
	for probe := full; !found; probe++ {
		short = probe%shortRange + 2
		found = s.taken[short] == 0
	}
	if keep {
		s.taken[short], s.given[full] = full, short
	}
	return short
}

func (s *shortNumbers) free(full uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.taken, s.given[full])
	delete(s.given, full)
}

// identify returns what go-fuse tells an inode from all others by. A short number alone would not do, so Gen has the full one.
func (t *inodeTable) identify(kind kind, number uint64) gofs.StableAttr {
	id := gofs.StableAttr{Mode: kind.mode(), Ino: number}
	if t.short != nil {
		id.Ino, id.Gen = t.short.of(number, true), number<<1
	}
	if kind == kindUnresolved { // once resolved, the blob may be writable, so to the kernel it is then another file
		id.Gen++
	}
	return id
}

// shown returns what stat would show of an inode that does not exist yet.
func (t *inodeTable) shown(number uint64) uint64 {
	if t.short != nil {
		return t.short.of(number, false)
	}
	return number
}

// fullNumber undoes identify.
func fullNumber(n *gofs.Inode) uint64 {
	if id := n.StableAttr(); id.Gen > 1 {
		return id.Gen >> 1
	}
	return n.StableAttr().Ino
}
