package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"
	"golang.org/x/sys/unix"

	"github.com/paimonfs/paimonfs/internal/app"
)

// A daemon is this program started again with daemonVariable set. Until the
// tree answers, its output goes to its parent, so a failure shows its real
// cause. Then it writes a byte to readyFD and turns its output to the log.
const (
	daemonVariable = "PAIMONFS_DAEMON"
	readyFD        = 3

	// maxLogSize is the size past which a starting daemon sets its old default log aside.
	maxLogSize = 10 << 20
)

func isDaemon() bool { return os.Getenv(daemonVariable) != "" }

func startDaemon(c *cli.Context) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	readyReader, readyWriter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer readyReader.Close()
	daemon := exec.Command(program, c.Lineage()[1].Args().Slice()...)
	daemon.Args[0] = "paimonfs" // whatever name this was called by
	daemon.Env = append(os.Environ(), daemonVariable+"=1")
	daemon.ExtraFiles = []*os.File{readyWriter}
	daemon.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdout, stdoutErr := daemon.StdoutPipe()
	stderr, stderrErr := daemon.StderrPipe()
	if err = errors.Join(stdoutErr, stderrErr); err == nil {
		err = daemon.Start()
	}
	readyWriter.Close()
	if err != nil {
		return fmt.Errorf("start the daemon: %w", err)
	}

	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(c.App.ErrWriter, stderr)
	}()
	go func() {
		select {
		case <-c.Done():
			_ = daemon.Process.Signal(syscall.SIGTERM)
		case <-copied:
		}
	}()
	_, _ = io.Copy(c.App.Writer, stdout)
	<-copied
	if n, _ := readyReader.Read(make([]byte, 1)); n == 1 {
		return nil
	}
	err = daemon.Wait()
	if code := daemon.ProcessState.ExitCode(); code > 0 {
		return exitStatus(code)
	}
	return fmt.Errorf("the daemon ended before the tree answered: %w", cmp.Or(err, io.ErrUnexpectedEOF))
}

// announceReady tells whoever started this process that the tree answers.
func announceReady(c *cli.Context, dir string) error {
	notifySystemd("READY=1")
	if !isDaemon() {
		return nil
	}
	log, err := openDaemonLog(c, dir)
	if err != nil {
		return err
	}
	defer log.Close()
	ready := os.NewFile(readyFD, "ready")
	defer ready.Close()
	if _, err := ready.Write([]byte{1}); err != nil {
		return fmt.Errorf("the command that started the daemon has gone: %w", err)
	}
	return errors.Join(unix.Dup2(int(log.Fd()), unix.Stdout), unix.Dup2(int(log.Fd()), unix.Stderr))
}

func openDaemonLog(c *cli.Context, dir string) (*os.File, error) {
	if path := c.String("log-file"); path != "" {
		return openLog(path)
	}
	name := url.PathEscape(strings.ReplaceAll(strings.Trim(dir, "/"), "/", "-"))
	path := filepath.Join(app.StateHome(), "logs", name[max(len(name)-200, 0):]+".log")
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("%w; name a log with --log-file", err)
	}
	if info, err := os.Stat(path); err == nil && info.Size() > maxLogSize {
		_ = os.Rename(path, path+".1") // failing that, it grows on
	}
	fmt.Fprintln(c.App.ErrWriter, "paimonfs: the log is", path)
	return openLog(path)
}

// notifySystemd speaks sd_notify, if systemd is listening.
func notifySystemd(state string) {
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return
	}
	if conn, err := net.Dial("unixgram", socket); err == nil {
		_, _ = conn.Write([]byte(state))
		conn.Close()
	}
}
