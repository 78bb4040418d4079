package app

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// DefaultMemory is the memory to keep near if none is configured, in bytes.
const DefaultMemory = 512 << 20

// outsideHeap is room for the program's code, and for the heap to overshoot its limit, in bytes.
const outsideHeap = 48 << 20

// limitHeap makes the collector work harder above a little more than memory, unless
// the user has set a limit. The aim is resident memory within 1.5 times it.
func limitHeap(memory int64) {
	if memory > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(min(memory*5/4, max(memory*3/2-outsideHeap, memory)))
	}
}

const (
	quietCheck = 15 * time.Second
	// quietAllocation is the most that a quiet mount allocates between checks, in bytes.
	quietAllocation = 4 << 20
	// quietChecks outlasts the minute after which the cache and the inodes are let go.
	quietChecks = 10
	// smallHeap is not worth a collection.
	smallHeap = 32 << 20
)

// ReturnMemory gives free memory to the system whenever a load has ended, until done
// is closed. The runtime collects an idle heap only every two minutes, and keeps room for it to triple.
func ReturnMemory(done <-chan struct{}) {
	paceCollector()
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/goal:bytes"}}
	ticker := time.NewTicker(quietCheck)
	defer ticker.Stop()
	var allocated uint64
	for quiet := 0; ; quiet++ {
		select {
		case <-done:
			return
		case <-ticker.C:
		}
		metrics.Read(samples)
		if samples[0].Value.Uint64()-allocated > quietAllocation {
			quiet = 0
		} else if quiet <= quietChecks && samples[1].Value.Uint64() > smallHeap {
			debug.FreeOSMemory()
		}
		allocated = samples[0].Value.Uint64()
	}
}
