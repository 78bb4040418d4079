package main

import (
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	quietCheck = 15 * time.Second
	// quietAllocation is the most that a quiet mount allocates between checks, in bytes.
	quietAllocation = 4 << 20
	// quietChecks outlasts the minute after which the cache and the inodes are let go.
	quietChecks = 10
	// smallHeap is not worth a collection.
	smallHeap = 32 << 20
)

// returnMemory gives free memory to the system once a load has ended. The
// runtime collects an idle heap only every two minutes, and keeps room for it to triple.
func returnMemory(done <-chan struct{}) {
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
