// Package pagecache advises the kernel about a large file that is written or read once, in order.
package pagecache

import "os"

const (
	// stretch is the bytes that one piece of advice is about.
	stretch = 8 << 20
	// dropLag is how many stretches behind a reader its pages are freed. By then they have reached the disk.
	dropLag = 4
)

// WriteBehind follows a write of n bytes at an offset. It starts to send the file to the disk,
// so that the fsync at its end has little left to do. A failure still shows at that fsync.
func WriteBehind(f *os.File, offset int64, n int) {
	if next := (offset + int64(n)) / stretch; next > offset/stretch {
		startWriteback(f, (next-1)*stretch, stretch)
	}
}

// DropBehind follows a read of n bytes at an offset, and frees pages that lie well before it.
func DropBehind(f *os.File, offset int64, n int) {
	if next := (offset + int64(n)) / stretch; next > offset/stretch && next >= dropLag {
		drop(f, (next-dropLag)*stretch, stretch)
	}
}
