package app

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// leastHeadroom keeps a small heap from being collected more often than it is by default, in bytes.
const leastHeadroom = 48 << 20

// gcPercent lets a heap grow by less than its size where it is mostly pages and batches.
// They have no pointers, so they add nothing to the cost of a collection.
func gcPercent(live, withPointers uint64) int {
	const step = 10 // each change stops the world
	headroom := max(leastHeadroom, live/2, 4*withPointers)
	return int(min(100*headroom/max(live, 1), 100)+step-1) / step * step
}

// paceCollector applies gcPercent after each collection, unless the user has set GOGC.
var paceCollector = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		paceNext(100)
	}
})

func paceNext(percent int) {
	runtime.AddCleanup(new(*byte), func(percent int) {
		samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
		metrics.Read(samples)
		next := gcPercent(samples[0].Value.Uint64(), samples[1].Value.Uint64())
		if next != percent {
			debug.SetGCPercent(next)
		}
		paceNext(next)
	}, percent)
}
