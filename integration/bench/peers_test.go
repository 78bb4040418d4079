//go:build bench && interop

package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/app/mountpoint"
	"github.com/paimonfs/paimonfs/internal/testkit/harness"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

const rcloneFlags = `--vfs-cache-mode full --use-server-modtime --vfs-fast-fingerprint --attr-timeout 1h --dir-cache-time 1h
	--transfers 32 --vfs-write-back 100ms --s3-no-head --s3-no-check-bucket --s3-disable-checksum --s3-chunk-size 16M
	--s3-upload-concurrency 8`

func installPeers(t *testing.T) {
	harness.Setup(t)
	for _, name := range []string{"peers", "duckdb"} {
		harness.Output(t, exec.Command(harness.Path("internal", "testkit", "harness", "setup.sh"), name))
	}
	if _, err := exec.LookPath("s3fs"); err != nil {
		t.Fatal("s3fs is not on PATH; install the package s3fs")
	}
}

// python runs a command of peers.py, in the venv that has the peer.
func python(t *testing.T, peer, command string, options map[string]string, args ...string) []byte {
	encoded, err := json.Marshal(options)
	must.Succeed(t, err)
	cmd := harness.PythonCommand(t, harness.Path("integration", "bench", "peers.py"), append([]string{command, string(encoded)}, args...)...)
	if peer == "pypaimon-rust" {
		cmd.Path = harness.Path(".tools", "peers", "rust", "bin", "python")
		cmd.Args[0] = cmd.Path
	}
	return harness.Output(t, cmd)
}

func timedPython(t *testing.T, peer, command string, options map[string]string, args ...string) (m measurement) {
	must.Succeed(t, json.Unmarshal(python(t, peer, command, options, args...), &m))
	return m
}

// mountPeer mounts the bucket with rclone or s3fs, and an empty cache.
func mountPeer(t *testing.T, peer string, options map[string]string) (dir string, pid int) {
	work, err := os.MkdirTemp("", "peer") // the test's own has commas, which split s3fs's options
	must.Succeed(t, err)
	t.Cleanup(func() { os.RemoveAll(work) })
	dir = t.TempDir()
	endpoint := options["s3.endpoint"]
	cmd := exec.Command("s3fs", "bucket", dir, "-f", "-o", "use_path_request_style,dbglevel=crit,url="+endpoint+",tmpdir="+work)
	if peer == "rclone" {
		cmd = exec.Command(harness.Path(".tools", "peers", "bin", "rclone"), append(strings.Fields("mount "+rcloneFlags),
			"--config", "", "--cache-dir", work, "--s3-provider", "Minio", "--s3-env-auth", "--s3-endpoint", endpoint, ":s3:bucket", dir)...)
	}
	key, secret := options["s3.access-key"], options["s3.secret-key"]
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + work, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=" + key, "AWS_SECRET_ACCESS_KEY=" + secret, "AWSACCESSKEYID=" + key, "AWSSECRETACCESSKEY=" + secret,
	}
	cmd.Stderr = os.Stderr
	must.Succeed(t, cmd.Start())
	watchdog := time.AfterFunc(mounttest.Timeout, func() { _ = cmd.Process.Kill() })
	t.Cleanup(func() {
		watchdog.Stop()
		_ = mountpoint.Detach(dir)
		_ = cmd.Process.Signal(syscall.SIGKILL)
		_ = cmd.Wait()
	})
	mounttest.Eventually(t, func() error {
		if mounts, _ := os.ReadFile("/proc/self/mounts"); !strings.Contains(string(mounts), " "+dir+" ") {
			return fmt.Errorf("%s has not mounted", peer)
		}
		return nil
	})
	return dir, cmd.Process.Pid
}
