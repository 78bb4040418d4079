package nfs

import (
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/paimonfs/paimonfs/internal/app/mountpoint"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/nfstest"
	"github.com/paimonfs/paimonfs/internal/tree/status"
)

func TestADaemonReloadsAndServesMetrics(t *testing.T) {
	t.Parallel()
	remote := mounttest.FakeS3(t)
	remote.Upload(sampleWarehouse(t))
	var signature atomic.Value
	remote.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		signature.Store(r.Header.Get("Authorization"))
		next.ServeHTTP(w, r)
	})
	home := t.TempDir()
	config, logFile := filepath.Join(home, "config.yaml"), filepath.Join(home, "log")
	useKey := func(key string) {
		text := fmt.Sprintf("warehouse: %s\ns3.access-key: %s\n", remote.Base, key)
		for name, value := range remote.Options {
			if name != "s3.access-key" {
				text += fmt.Sprintf("%s: %q\n", name, value)
			}
		}
		must.Succeed(t, os.WriteFile(config, []byte(text), 0o600))
	}
	log := func() string { return string(must.Get(os.ReadFile(logFile))) }
	useKey("FIRSTKEY")
	output := mounttest.MustRun(t, "mount", "--daemon", "--nfs-listen", "127.0.0.1:0", "--metrics", "127.0.0.1:0", "--config", config, "--log-file", logFile)
	match := mountCommand.FindStringSubmatch(strings.Split(output, "\n")[1])
	c := nfstest.Dial(t, "127.0.0.1:0", netip.MustParseAddrPort("127.0.0.1:"+match[1]))
	c.UID = uint32(os.Geteuid())
	must.Succeed(t, c.Mount(match[2]))
	pid := must.Get(status.Parse([]byte(c.ReadFile("sys/status.json")))).PID
	daemon := mountpoint.FindDaemon(pid)
	defer func() {
		if err := daemon.End(); err != nil || !daemon.AwaitExit(t.Context(), mounttest.Timeout) {
			t.Errorf("the daemon goes on: %v", err)
		}
	}()
	wantKey := func(key, file string) {
		t.Helper()
		c.ReadFile(file)
		if got := signature.Load().(string); !strings.Contains(got, key) {
			t.Errorf("%s was read with %s", file, got)
		}
	}
	wantKey("FIRSTKEY", "shop/orders/data.csv")

	useKey("SECONDKEY")
	must.Succeed(t, syscall.Kill(pid, syscall.SIGHUP))
	mounttest.Eventually(t, func() error {
		if !strings.Contains(log(), "reloaded") {
			return fmt.Errorf("the log is %s", log())
		}
		return nil
	})
	wantKey("SECONDKEY", "shop/customers/data.csv")

	useKey("THIRDKEY")
	c.ReadFile(".sys/reload/1")
	wantKey("THIRDKEY", "media/photos/data.csv")

	address := regexp.MustCompile(`healthz.*(127\.0\.0\.1:\d+)`).FindStringSubmatch(log())[1]
	response, err := http.Get("http://" + address + "/metrics")
	must.Succeed(t, err)
	defer response.Body.Close()
	if text := string(must.Get(io.ReadAll(response.Body))); !strings.Contains(text, `paimonfs_operation_duration_seconds_count{op="read"} 5`) {
		t.Error(text)
	}
}
