//go:build soak

package soak

import (
	"fmt"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
)

const (
	defaultMemory = 512 * mib
	// restingMemory is what a mount may keep once it has been left alone.
	restingMemory = defaultMemory / 4
	// growth is the most that ten times the job may cost. A quadratic job costs a hundred times.
	growth = 25
)

// job is a load of some size. prepare writes its tables, and returns the flags that mount them.
type job struct {
	name    string
	size    int
	prepare func(t *testing.T, size int) (flags []string, load func(*mounttest.Mount))
}

var jobs = []job{
	{"open-files", 500, openFiles},
	{"blobs", 1_000_000, manyBlobs},
	{"commits", 300, manyCommits},
	{"loads", 2000, manyLoads},
	{"large-load", 20_000_000, largeLoad},
	{"tables", 10_000, manyTables},
	{"partitions", 100_000, manyPartitions},
	{"snapshots", 10_000, manySnapshots},
	{"columns", 30_000, manyColumns},
}

// cost is what a job took of the daemon.
type cost struct {
	cpu            time.Duration
	requests, peak int64
}

func (j job) run(t *testing.T, size int) (*mounttest.Mount, cost) {
	flags, load := j.prepare(t, size)
	m := mounttest.Start(t, flags...)
	m.Extend(30 * time.Minute)
	load(m)
	c := cost{cpuTime(t, m), requests(t, m), memory(t, m, "VmHWM")}
	t.Logf("%d: %v of CPU, %d requests, peak %d MiB, live heap %d MiB", size, c.cpu, c.requests, c.peak/mib, m.Count("process.heap_bytes")/mib)
	if c.peak > defaultMemory*3/2 {
		t.Errorf("resident memory reached %d MiB", c.peak/mib)
	}
	if failures := m.Read("sys/errors"); failures != "" {
		t.Errorf("sys/errors:\n%s", failures)
	}
	return m, c
}

func TestScale(t *testing.T) {
	for _, j := range jobs {
		t.Run(j.name, func(t *testing.T) {
			size := j.size
			if testing.Short() {
				size = max(size/100, 50)
			}
			tenth, small := j.run(t, size/10)
			tenth.Unmount()
			m, large := j.run(t, size)
			// The floor keeps the clock's ticks out of the ratio.
			if large.cpu > growth*max(small.cpu, 200*time.Millisecond) || large.requests > growth*small.requests || large.peak > 10*small.peak {
				t.Errorf("a tenth of the job cost %+v, and all of it %+v", small, large)
			}
			if testing.Short() {
				return
			}
			ended := time.Now()
			t.Parallel() // the loads run one at a time, and the waits overlap
			for memory(t, m, "VmRSS") > restingMemory || time.Since(ended) < restTime {
				if time.Since(ended) > 3*restTime {
					t.Errorf("the memory does not come back; the live heap is %d MiB", m.Count("process.heap_bytes")/mib)
					break
				}
				time.Sleep(time.Second)
			}
			t.Logf("at rest: %d MiB", memory(t, m, "VmRSS")/mib)
		})
	}
}

// restTime is long enough for a mount to notice that it is idle.
const restTime = 100 * time.Second

func expect(t *testing.T, m *mounttest.Mount, script string, want int) {
	t.Helper()
	if got := m.Shell(script); got != fmt.Sprintln(want) {
		t.Errorf("%s: got %q, want %d", script, got, want)
	}
}
