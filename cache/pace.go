package cache

import (
	"sync"
	"time"
)

const (
	// A store that keeps up more than diskRate bytes a second is as quick to ask
	// again, and copying from it to the disk would slow the read.
	diskRate = 100 << 20
	// diskBurst is how far ahead of that rate downloads may get: 64 MiB.
	diskBurst = 640 * time.Millisecond
)

// downloadRate tells whether downloads are slow enough to be worth keeping on disk.
// Unlike a rate limiter, it also counts the bytes that it turns away, so a fast stream
// stays off the disk altogether. Scattered blocks would be of little use: the next
// reader's requests for the gaps would cover them again.
type downloadRate struct {
	mu  sync.Mutex
	due time.Time // when the downloads so far would have ended at diskRate
}

func (p *downloadRate) admits(now time.Time, bytes int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	ahead := max(p.due.Sub(now), 0) + time.Duration(bytes)*time.Second/diskRate
	p.due = now.Add(min(ahead, diskBurst*5/4)) // so that a short pause ends the refusals
	return ahead <= diskBurst
}
