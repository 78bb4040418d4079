//go:build interop

package harness

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

// These servers read a mount. Each listens on 127.0.0.1 only, and stops when the test ends.

// serve runs a server with processes of its own, and returns once check succeeds.
func serve(t testing.TB, cmd *exec.Cmd, stop syscall.Signal, check func() error) {
	t.Helper()
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	start(t, cmd)
	t.Cleanup(func() {
		if cmd.ProcessState == nil { // or else its id may be another's by now
			_ = syscall.Kill(-cmd.Process.Pid, stop)
			_ = cmd.Wait()
		}
	})
	for deadline := time.Now().Add(3 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if hasEnded(cmd) || time.Now().After(deadline) {
			t.Fatalf("%s did not start: %v", cmd.Path, err)
		}
	}
}

// hasEnded leaves the process for cmd.Wait.
func hasEnded(cmd *exec.Cmd) bool {
	var info unix.Siginfo
	return unix.Waitid(unix.P_PID, cmd.Process.Pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil && info.Signo != 0
}

// freePort also returns a check of whether anything listens on it.
func freePort(t testing.TB) (port string, listens func() error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	address := listener.Addr().String()
	must.Succeed(t, listener.Close())
	_, port, _ = net.SplitHostPort(address)
	return port, func() error {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
		}
		return err
	}
}

// stateDir is t.TempDir with a path that is short enough for a socket.
func stateDir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "server")
	must.Succeed(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

const sambaConfig = `[global]
server role = standalone server
interfaces = 127.0.0.1
bind interfaces only = yes
smb ports = %[1]s
disable netbios = yes
disable spoolss = yes
load printers = no
multicast dns register = no
map to guest = bad user
guest account = root
guest ok = yes
private dir = %[2]s
lock directory = %[2]s
state directory = %[2]s
cache directory = %[2]s
pid directory = %[2]s
ncalrpc dir = %[2]s/rpc
log file = %[2]s/log
%[3]s
`

// Samba serves some sections of smb.conf to guests.
func Samba(t testing.TB, shares string) (port string) {
	t.Helper()
	port, listens := freePort(t)
	state := stateDir(t)
	config := filepath.Join(state, "smb.conf")
	must.Succeed(t, os.WriteFile(config, fmt.Appendf(nil, sambaConfig, port, state, shares), 0o644))
	serve(t, exec.Command("/usr/sbin/smbd", "--foreground", "--no-process-group", "--configfile", config, "--log-basename", state), syscall.SIGKILL, listens)
	return port
}

const nginxConfig = `daemon off;
user root;
pid nginx.pid;
error_log stderr;
events {}
http {
	access_log off;
	sendfile on;
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	server {
		listen 127.0.0.1:%s;
		%s
	}
}
`

// Nginx serves the locations of a server block.
func Nginx(t testing.TB, locations string) (port string) {
	t.Helper()
	install(t, "nginx")
	port, listens := freePort(t)
	state := stateDir(t)
	config := filepath.Join(state, "nginx.conf")
	must.Succeed(t, os.WriteFile(config, fmt.Appendf(nil, nginxConfig, port, locations), 0o644))
	serve(t, exec.Command(Path(".tools", "nginx", "sbin", "nginx"), "-p", state, "-c", config, "-e", "stderr"), syscall.SIGKILL, listens)
	return port
}

// PostgreSQL starts an empty cluster, and returns a shell command after which psql reaches it.
func PostgreSQL(t testing.TB) (exports string) {
	t.Helper()
	install(t, "postgres")
	bin, data := Path(".tools", "postgres", "bin"), filepath.Join(stateDir(t), "data")
	port, _ := freePort(t)
	Output(t, asPostgres("initdb", "--no-sync", "--auth=trust", "--encoding=UTF8", "--no-locale", "--username=postgres", data))
	server := asPostgres("postgres", "-D", data, "-F", "-h", "127.0.0.1", "-p", port, "-k", "")
	serve(t, server, syscall.SIGQUIT, func() error {
		return exec.Command(filepath.Join(bin, "pg_isready"), "-h", "127.0.0.1", "-p", port, "-U", "postgres").Run()
	})
	return fmt.Sprintf(`export PATH="%s:$PATH" PGHOST=127.0.0.1 PGPORT=%s PGUSER=postgres PGDATABASE=postgres PGCLIENTENCODING=UTF8; `, bin, port)
}

// asPostgres runs a program of PostgreSQL, which refuses root. In a user namespace it has another id, and can still read .tools.
func asPostgres(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(Path(".tools", "postgres", "bin", program), args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: 65534, HostID: os.Getuid(), Size: 1}},
	}
	return cmd
}
