package integration

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// monitor is the HTTP server of a mount with --metrics.
type monitor struct {
	t       *testing.T
	address string
}

func mountWithMetrics(t *testing.T, remote *mounttest.Remote, flags ...string) (*mounttest.Mount, monitor) {
	m := remote.Mount(append(flags, "--metrics", "127.0.0.1:0")...)
	return m, monitorOf(t, m)
}

func monitorOf(t *testing.T, m *mounttest.Mount) monitor {
	return monitor{t, regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(m.Log())[1]}
}

func (m monitor) get(path string) (code int, body string) {
	answer, err := http.Get("http://" + m.address + path)
	must.Succeed(m.t, err)
	defer answer.Body.Close()
	return answer.StatusCode, string(must.Get(io.ReadAll(answer.Body)))
}

// series returns the values of our own metrics, by name and labels without the prefix.
func (m monitor) series() map[string]float64 {
	_, text := m.get("/metrics")
	values := map[string]float64{}
	for _, match := range regexp.MustCompile(`(?m)^paimonfs_(.*) (\S+)$`).FindAllStringSubmatch(text, -1) {
		values[match[1]] = must.Get(strconv.ParseFloat(match[2], 64))
	}
	return values
}

func (m monitor) await(series string, holds func(float64) bool) {
	m.t.Helper()
	mounttest.Eventually(m.t, func() error {
		if value, found := m.series()[series]; !found || !holds(value) {
			return fmt.Errorf("%s is %v (present: %v)", series, value, found)
		}
		return nil
	})
}

func (m monitor) awaitHealth(want int) {
	m.t.Helper()
	mounttest.Eventually(m.t, func() error {
		if code, body := m.get("/healthz"); code != want {
			return fmt.Errorf("/healthz gives %d %s", code, body)
		}
		return nil
	})
}

func positive(value float64) bool { return value > 0 }
func zero(value float64) bool     { return value == 0 }

func TestMetricsCountWhatHappensAndNameNothing(t *testing.T) {
	t.Parallel()
	remote := mounttest.FakeS3(t)
	m, monitor := mountWithMetrics(t, remote, "--writable")
	work := func(name string) {
		m.Shell(fmt.Sprintf("mkdir -p %s/%[1]s; cd %[1]s/%[1]s; echo %[1]s > blobs/%[1]s; sync blobs; ls; cat data.csv blobs/%[1]s", name))
		fails(t, "a missing name", readError(m.Path(name, "no"+name)), syscall.ENOENT)
	}
	work("canary")
	for _, series := range []string{
		`operation_duration_seconds_count{op="write"}`, `operation_duration_seconds_sum{op="fsync"}`, `operation_errors_total{errno="ENOENT",op="lookup"}`,
		`storage_written_bytes_total`, `cache_hits_total{kind="metadata"}`, `renders_total`, `server_healthy{server="storage"}`,
	} {
		monitor.await(series, positive)
	}
	equal(t, "mkdirs", monitor.series()[`operation_duration_seconds_count{op="mkdir"}`], 2)
	equal(t, "bytes written", int64(monitor.series()["storage_written_bytes_total"]), m.Count("storage.bytes_written"))
	before := len(monitor.series())
	for i := range 5 {
		work(fmt.Sprint("canary", i))
	}
	equal(t, "series after five more tables", len(monitor.series()), before)

	_, text := monitor.get("/metrics")
	if found := regexp.MustCompile(`canary|bucket/|fake-|` + regexp.QuoteMeta(m.Dir)).FindString(text); found != "" {
		t.Errorf("the metrics hold %q", found)
	}
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("promlint: %v %v", problems, err)
	}
	for _, used := range regexp.MustCompile(`paimonfs_\w+`).FindAllString(string(must.Get(os.ReadFile("../packaging/alerts.yaml"))), -1) {
		contains(t, "the metrics, which the example alerts use,", text, "\n"+used)
	}
	contains(t, "a port in use", mounttest.Run(t, "mount", "--metrics", monitor.address, t.TempDir(), emptyMountpoint(t)).Stderr, "--metrics", "in use")
}

func TestMetricsShowAnOutageAndItsBacklog(t *testing.T) {
	t.Parallel()
	remote := mounttest.FakeS3(t)
	m, monitor := mountWithMetrics(t, remote, "--writable")
	must.Succeed(t, os.MkdirAll(m.Path(blobs), 0o755))
	monitor.awaitHealth(http.StatusOK)
	file := must.Get(os.Create(m.Path(blobs, "x")))
	remote.Intercept(forbid("", "InvalidAccessKeyId"))
	must.Get(file.WriteString("12345"))
	must.Succeed(t, file.Close())

	monitor.awaitHealth(http.StatusServiceUnavailable)
	monitor.await(`server_refused{server="storage"}`, positive)
	monitor.await("oldest_pending_age_seconds", positive)
	equal(t, "pending bytes", monitor.series()["pending_bytes"], 5)

	remote.Intercept(nil)
	m.Sync()
	monitor.awaitHealth(http.StatusOK)
	monitor.await("oldest_pending_age_seconds", zero)
	monitor.await("pending_changes", zero)
}
