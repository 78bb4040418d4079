package staging

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback does not wait. A failure of the writing still shows at the fsync.
func startWriteback(f *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}

// dropPages frees the cached pages of a range that have reached the disk.
func dropPages(f *os.File, offset, length int64) {
	_ = unix.Fadvise(int(f.Fd()), offset, length, unix.FADV_DONTNEED)
}
