package blobdir

import (
	"fmt"
	"strings"
	"testing"
)

// BenchmarkSmallFile is what cp does for each file, and that file's share of a commit.
func BenchmarkSmallFile(b *testing.B) {
	w := newWorld(b, fileTable())
	content := strings.Repeat("x", 4096)
	for i := range b.N {
		w.write(fmt.Sprint("f", i), content)
	}
	w.sync()
}

// BenchmarkFsync is a commit for each file.
func BenchmarkFsync(b *testing.B) {
	w := newWorld(b, fileTable())
	for i := 0; b.Loop(); i++ {
		w.write(fmt.Sprint("f", i), "x")
		w.sync()
	}
}
