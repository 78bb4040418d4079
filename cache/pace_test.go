package cache

import (
	"testing"
	"time"
)

func TestOnlySlowDownloadsAreKept(t *testing.T) {
	var p downloadRate
	now := time.Now()
	// download returns the MiB that are admitted.
	download := func(mebibytes, perSecond int) int {
		admitted := 0
		for range mebibytes << 20 / blockSize {
			now = now.Add(time.Second * blockSize / time.Duration(perSecond<<20))
			if p.admits(now, blockSize) {
				admitted += blockSize
			}
		}
		return admitted >> 20
	}
	if kept := download(1000, 99); kept != 1000 {
		t.Errorf("%d MiB of a slow 1000 are kept", kept)
	}
	if kept := download(1000, 300); kept < 64 || kept > 100 {
		t.Errorf("%d MiB of a fast 1000 are kept; want only its start", kept)
	}
	now = now.Add(time.Second)
	if kept := download(60, 10_000); kept != 60 {
		t.Errorf("after a pause, %d MiB of a burst of 60 are kept", kept)
	}
}
