package fs

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"
	gofs "github.com/hanwen/go-fuse/v2/fs"
)

// maxInodes bounds the inodes that idle in the kernel's cache. Each costs this
// process about a kilobyte, and the kernel drops none until the host is short of memory.
const maxInodes = 64 << 10

// inodeTable numbers inodes, and asks the kernel to let go of old ones.
type inodeTable struct {
	full chan struct{}

	mu sync.Mutex
	// retired holds the numbers of live inodes that have left the name they were
	// derived from. Whatever takes that name next needs another number.
	retired map[uint64]*gofs.Inode
	queue   []*gofs.Inode // oldest first
}

func newInodeTable() *inodeTable {
	return &inodeTable{full: make(chan struct{}, 1), retired: map[uint64]*gofs.Inode{}}
}

// number derives an inode number, the same on every mount of the same content.
func (t *inodeTable) number(parent uint64, name, identity string) uint64 {
	var buf [256]byte
	key := binary.LittleEndian.AppendUint64(buf[:0], parent)
	key = append(append(append(key, name...), 0), identity...)
	// It must fit a signed integer, and be neither 0 nor the root's 1.
	ino := xxhash.Sum64(key)>>2 + 2
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.retired[ino] != nil {
		ino++
	}
	return ino
}

func (t *inodeTable) retire(n *gofs.Inode) {
	if n == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.retired[n.StableAttr().Ino] = n
}

func (t *inodeTable) forget(n *gofs.Inode) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if ino := n.StableAttr().Ino; t.retired[ino] == n {
		delete(t.retired, ino)
	}
}

func (t *inodeTable) add(n *gofs.Inode) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.queue = append(t.queue, n)
	if len(t.queue) > maxInodes {
		select {
		case t.full <- struct{}{}:
		default:
		}
	}
}

// sweep runs until done. It is a goroutine of its own because a notification
// sent while serving a request can deadlock with that request.
func (t *inodeTable) sweep(done <-chan struct{}) {
	var asked []*gofs.Inode
	for {
		select {
		case <-done:
			return
		case <-t.full:
		}
		// What the kernel kept last time is in use: it goes to the back.
		kept := slices.DeleteFunc(asked, forgotten)
		t.mu.Lock()
		excess := max(len(t.queue)-maxInodes*3/4, 0)
		asked = slices.Clone(t.queue[:excess])
		t.queue = slices.Concat(t.queue[excess:], kept)
		t.mu.Unlock()
		asked = slices.DeleteFunc(asked, forgotten)
		release(asked)
	}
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
