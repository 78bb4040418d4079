package nfs

import (
	"bufio"
	"bytes"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	client "github.com/willscott/go-nfs-client/nfs"
	"github.com/willscott/go-nfs-client/nfs/rpc"

	"github.com/paimonfs/paimonfs/internal/app/sample"
	"github.com/paimonfs/paimonfs/internal/testkit/catalogtest"
	"github.com/paimonfs/paimonfs/internal/testkit/mounttest"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/nfstest"
)

func TestMain(m *testing.M) { mounttest.Main(m) }

func sampleWarehouse(t *testing.T) string {
	dir := t.TempDir()
	must.Succeed(t, sample.Write(t.Context(), catalogtest.Local(t, dir)))
	return dir
}

var mountCommand = regexp.MustCompile(`^mount -t nfs -o \S*,port=(\d+),\S+ 127\.0\.0\.1:(\S+) MOUNTPOINT$`)

// listen starts a server, and returns what its first mount command names. The test's end stops it.
func listen(t *testing.T, args ...string) (server netip.AddrPort, export string) {
	t.Helper()
	var log bytes.Buffer
	daemon := exec.Command(mounttest.Program, append([]string{"mount", "--nfs-listen", "127.0.0.1:0"}, args...)...)
	daemon.Env, daemon.Stderr = mounttest.Env(t.TempDir()), &log
	lines := bufio.NewScanner(must.Get(daemon.StdoutPipe()))
	must.Succeed(t, daemon.Start())
	watchdog := time.AfterFunc(mounttest.Timeout, func() { _ = daemon.Process.Signal(syscall.SIGQUIT) })
	t.Cleanup(func() {
		defer watchdog.Stop()
		_ = daemon.Process.Signal(syscall.SIGTERM)
		if err := daemon.Wait(); err != nil || t.Failed() {
			t.Errorf("the daemon ended with %v:\n%s", err, &log)
		}
	})
	for lines.Scan() {
		if match := mountCommand.FindStringSubmatch(lines.Text()); match != nil {
			return netip.MustParseAddrPort("127.0.0.1:" + match[1]), match[2]
		}
	}
	t.Fatal("no mount command was printed")
	return
}

var sampleFiles = []string{
	"shop/orders/data.csv", "shop/orders/data.parquet", "shop/orders/at/tag/v1/where/region='eu'/data.jsonl",
	"shop/customers/data.csv", "shop/customers/schema.json", "media/photos/data.csv",
}

func TestAGoClientReadsWhatCatPrints(t *testing.T) {
	t.Parallel()
	warehouse := sampleWarehouse(t)
	server, export := listen(t, warehouse)
	conn := must.Get(rpc.DialTCP("tcp", server.String(), false))
	defer conn.Close()
	user := rpc.NewAuthUnix("test", uint32(os.Geteuid()), uint32(os.Getegid()))
	target := must.Get((&client.Mount{Client: conn}).Mount(export, user.Auth()))

	names := append([]string{}, sampleFiles...)
	for _, entry := range must.Get(target.ReadDirPlus("media/photos/blobs")) {
		if !entry.IsDir() {
			names = append(names, "media/photos/blobs/"+entry.Name())
		}
	}
	if len(names) != len(sampleFiles)+2 {
		t.Errorf("the files are %v", names)
	}
	for _, name := range names {
		file, err := target.Open(name)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		got, err := io.ReadAll(file)
		if err != nil || string(got) != mounttest.MustRun(t, "cat", "-w", warehouse, name) {
			t.Errorf("%s differs: %v", name, err)
		}
	}
}

func TestTheAllowRule(t *testing.T) {
	t.Parallel()
	server, export := listen(t, "--nfs-allow", "127.0.0.2/32,127.0.1.0/24", "--nfs-allow", "127.0.0.9/32", t.TempDir())
	for from, allowed := range map[string]bool{"127.0.0.1": false, "127.0.0.2": true, "127.0.0.3": false, "127.0.1.7": true, "127.0.0.9": true} {
		if err := nfstest.Dial(t, from+":0", server).Mount(export); (err == nil) != allowed {
			t.Errorf("from %s: %v", from, err)
		}
	}
}

func TestWritableIsRefusedWithItsRemedies(t *testing.T) {
	t.Parallel()
	result := mounttest.Run(t, "mount", "--nfs", "--writable", t.TempDir(), t.TempDir())
	if result.Code != 2 || !strings.Contains(result.Stderr, "paimonfs put") || !strings.Contains(result.Stderr, "macFUSE") {
		t.Error(result)
	}
}
