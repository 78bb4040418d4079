package fs

import (
	"encoding/binary"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	gofs "github.com/hanwen/go-fuse/v2/fs"

	"github.com/paimonfs/paimonfs/internal/base/idle"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

const (
	// cachePerInode allows one inode for this many bytes of the cache's memory. Each
	// costs about half of that, and the kernel drops none until the host is short.
	cachePerInode = 4 << 10
	// idleInodes is how many a mount that nobody uses may keep.
	idleInodes = 2 << 10
	idleCheck  = 10 * time.Second
)

// inodeTable numbers inodes, and asks the kernel to let go of old ones.
type inodeTable struct {
	capacity int
	short    *shortNumbers // nil unless numbers must fit 32 bits
	full     chan struct{}
	asked    []*gofs.Inode // those that the last sweep asked the kernel to forget; only sweep changes it

	mu sync.Mutex
	// retired holds the numbers of live inodes that have left the name they were
	// derived from. Whatever takes that name next needs another number.
	retired map[uint64]*gofs.Inode
	queue   []*gofs.Inode // oldest first
	limit   int           // the length of queue that starts a sweep
}

func newInodeTable(cacheMemory int64) *inodeTable {
	capacity := int(cacheMemory / cachePerInode)
	return &inodeTable{capacity: capacity, full: make(chan struct{}, 1), retired: map[uint64]*gofs.Inode{}, limit: capacity}
}

// number derives an inode number, the same on every mount of the same content.
func (t *inodeTable) number(parent uint64, name string, n node.Node) uint64 {
	attr := n.Attr()
	if _, mutable := n.(node.MutableFile); mutable && attr.Writable {
		// Its paths share one inode, as hard links do. With one each, the kernel
		// would keep a size and pages for each, and a write would update only one.
		return inodeNumber(xxhash.Sum64String(attr.Identity))
	}
	var buf [256]byte
	key := binary.LittleEndian.AppendUint64(buf[:0], parent)
	key = append(append(append(key, name...), 0), attr.Identity...)
	ino := inodeNumber(xxhash.Sum64(key))
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.retired[ino] != nil {
		ino++
	}
	return ino
}

// inodeNumber fits a signed integer, and is neither 0 nor the root's 1.
func inodeNumber(hash uint64) uint64 { return hash>>2 + 2 }

func (t *inodeTable) retire(n *gofs.Inode) {
	if n == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.retired[fullNumber(n)] = n
}

func (t *inodeTable) forget(n *gofs.Inode) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if ino := fullNumber(n); t.retired[ino] == n {
		delete(t.retired, ino)
	}
	if t.short != nil {
		t.short.free(fullNumber(n))
	}
}

func (t *inodeTable) add(n *gofs.Inode) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.queue = append(t.queue, n)
	if len(t.queue) > t.limit {
		select {
		case t.full <- struct{}{}:
		default:
		}
	}
}

// sweep runs until done. It is a goroutine of its own because a notification
// sent while serving a request can deadlock with that request. uses is a count
// that stands still while the mount is idle.
func (t *inodeTable) sweep(done <-chan struct{}, uses func() int64) {
	ticker := time.NewTicker(idleCheck)
	defer ticker.Stop()
	var watch idle.Watch
	for {
		select {
		case <-done:
			return
		case <-t.full:
			release(t.oldest(t.capacity * 3 / 4))
		case now := <-ticker.C:
			if watch.Idle(uses(), now) && t.count() > idleInodes {
				// All of them, since a few survivors hold on to many pages of the heap.
				release(t.oldest(0))
			}
		}
	}
}

func (t *inodeTable) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.queue) + len(t.asked)
}

// oldest takes all but the newest keep inodes off the queue. Those that the
// kernel still has at the next call are in use, and go to the back.
func (t *inodeTable) oldest(keep int) []*gofs.Inode {
	kept := slices.DeleteFunc(t.asked, forgotten)
	t.mu.Lock()
	excess := max(len(t.queue)-keep, 0)
	t.asked = slices.Clone(t.queue[:excess])
	t.queue = slices.Concat(t.queue[excess:], kept)
	// The limit grows with the inodes in use, or each new inode would start a sweep.
	t.limit = max(t.capacity, len(t.queue)+t.capacity/4)
	t.mu.Unlock()
	t.asked = slices.DeleteFunc(t.asked, forgotten)
	return t.asked
}

func forgotten(n *gofs.Inode) bool {
	return n.Forgotten() //nolint:staticcheck // OnForget misses an inode that lost a lookup race
}

// release asks the kernel to forget those of the inodes that nobody is using.
func release(inodes []*gofs.Inode) {
	for batch := range slices.Chunk(inodes, 512) {
		if batch[0].NotifyPrune(batch) == 0 {
			continue
		}
		// Older kernels can only drop a name, used or not. That would break getcwd
		// in a directory, so only files go.
		for _, n := range batch {
			if name, parent := n.Parent(); parent != nil && !n.IsDir() {
				_ = parent.NotifyEntry(name)
			}
		}
	}
}
