//go:build bench && interop

package bench

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

var (
	rounds    = flag.Int("rounds", 5, "runs of each contender, of which the median counts")
	only      = flag.String("only", "", "run only the work whose name matches this pattern")
	withPeers = flag.Bool("peers", true, "run the peers too")
)

// longRun is the time of a run, with its checks, after which its contender is not run again.
const longRun = 25 * time.Second

func TestMain(m *testing.M) { mounttest.Main(m) }

// measurement is one run of one contender.
type measurement struct {
	Seconds  float64
	Peak     int64  // resident bytes; 0 if there is no process to ask
	Digest   string // of the output; all contenders must agree
	requests int

	downloaded int64 // bytes; 0 where they are not of interest
}

// contender is one way to do some work.
type contender struct {
	name   string
	run    func(*testing.T) measurement
	median measurement
}

// work is a row of the report. Its first contender is paimonfs.
type work struct {
	name       string
	prepare    func() // makes its data, if no earlier work has
	contenders []*contender
}

// TestBench fails if outputs disagree, but never because of a time.
func TestBench(t *testing.T) {
	b := newBucket(t)
	all, measured := slices.Concat(remoteWork(t, b), blobWork(t, b), localWork(t), loadWork(t), largeWork(t, b)), map[string][]line{}
	var lines []line
	for _, w := range all {
		if !regexp.MustCompile(*only).MatchString(w.name) {
			continue
		}
		if !*withPeers {
			w.contenders = w.contenders[:1]
		}
		if w.prepare(); !measure(t, w) {
			continue
		}
		lines, measured[w.name] = append(lines, w.lines()...), w.lines()
		if *withPeers {
			publish(t, all, measured)
		}
	}
	fmt.Print("\n", table(lines), "\n")
}

// measure takes the contenders in turn in each round, so that a slow spell of the machine falls on all.
func measure(t *testing.T, w work) (agreed bool) {
	runs := make([][]measurement, len(w.contenders))
	isSlow := make([]bool, len(w.contenders))
	for range *rounds {
		for i, c := range w.contenders {
			if isSlow[i] {
				continue
			}
			syscall.Sync() // the last run's dirty pages are not this one's to write
			start := time.Now()
			ok := t.Run(w.name+"/"+c.name, func(t *testing.T) {
				m := c.run(t)
				runs[i] = append(runs[i], m)
				t.Logf("%.3f s, %d requests for %d MB, peak %d MB", m.Seconds, m.requests, m.downloaded/1e6, m.Peak/1e6)
				if m.Digest == "" || m.Digest != runs[0][0].Digest {
					t.Errorf("its output is %q, and that of paimonfs %q", m.Digest, runs[0][0].Digest)
				}
			})
			if isSlow[i] = time.Since(start) > longRun; !ok {
				return false
			}
		}
	}
	for i, c := range w.contenders {
		slices.SortFunc(runs[i], func(a, b measurement) int { return cmp.Compare(a.Seconds, b.Seconds) })
		c.median = runs[i][len(runs[i])/2]
	}
	return true
}

func seconds(work func()) float64 {
	start := time.Now()
	work()
	return time.Since(start).Seconds()
}

// shell runs a script in a directory.
func shell(t *testing.T, dir, script string) string {
	t.Helper()
	result := mounttest.Exec(t, os.TempDir(), "", "bash", "-euo", "pipefail", "-c", `cd "$1"; `+script, "bash", dir)
	if result.Code != 0 {
		t.Fatalf("%s\n%s", script, result)
	}
	return strings.TrimSpace(result.Stdout)
}

const sha256Filter = " | sha256sum | cut -d' ' -f1"

// peak returns a process's highest resident memory.
func peak(t *testing.T, pid int) int64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must.Succeed(t, err)
	kilobytes, err := strconv.ParseInt(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(string(status))[1], 10, 64)
	must.Succeed(t, err)
	return kilobytes << 10
}
