package mountpoint

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// Mounted reports whether paimonfs is mounted on dir, a path from Resolve.
func Mounted(dir string) bool {
	table, _ := os.ReadFile("/proc/self/mountinfo")
	ours := false
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		separator := slices.Index(fields, "-")
		if separator > 4 && separator+1 < len(fields) && mountEscapes.Replace(fields[4]) == dir {
			ours = fields[separator+1] == "fuse."+Type // the last one is on top
		}
	}
	return ours
}

// Unmount unmounts dir, or fails with ErrBusy.
func Unmount(dir string) error { return unmount(dir, 0, "-u") }

// Detach takes the mount off dir even if it is in use.
func Detach(dir string) error { return unmount(dir, syscall.MNT_DETACH, "-uz") }

func unmount(dir string, flags int, helperFlags string) error {
	err := syscall.Unmount(dir, flags)
	if errors.Is(err, syscall.EBUSY) {
		return ErrBusy
	}
	if !errors.Is(err, syscall.EPERM) {
		return err
	}
	helper, err := fusermount()
	if err != nil {
		return err
	}
	output, err := exec.Command(helper, helperFlags, dir).CombinedOutput()
	switch {
	case err == nil:
		return nil
	case strings.Contains(string(output), "busy"):
		return ErrBusy
	default:
		return fmt.Errorf("%s: %w", strings.TrimSpace(string(output)), err)
	}
}

func fusermount() (string, error) {
	for _, name := range []string{"fusermount3", "fusermount", "/bin/fusermount3", "/bin/fusermount"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("fusermount3 is not installed; install the fuse3 package")
}

var userAllowOther = regexp.MustCompile(`(?m)^\s*user_allow_other\s*$`)

func diagnose(allowOther bool) string {
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	switch {
	case errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ENODEV):
		return "there is no /dev/fuse; run `modprobe fuse`, or give the container --device /dev/fuse --cap-add SYS_ADMIN"
	case err != nil:
		return "this user cannot open /dev/fuse; run `chmod 666 /dev/fuse` as root, or give the container --device /dev/fuse"
	}
	device.Close()
	if os.Geteuid() == 0 {
		return "root is not allowed to mount here; give the container --cap-add SYS_ADMIN (and, under AppArmor, --security-opt apparmor=unconfined)"
	}
	if _, err := fusermount(); err != nil {
		return err.Error()
	}
	if config, _ := os.ReadFile("/etc/fuse.conf"); allowOther && !userAllowOther.Match(config) {
		return "--allow-other needs the line user_allow_other in /etc/fuse.conf"
	}
	return "fusermount3 refused; the mountpoint must be a directory that you can write to"
}

// daemonStart returns when a running paimonfs process started, or "" if pid is none.
func daemonStart(pid int) string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	name, rest, _ := strings.Cut(string(stat), ") ")
	const state, startTime = 0, 19 // counted from after the name
	fields := strings.Fields(rest)
	if !strings.Contains(name, Type) || len(fields) <= startTime || fields[state] == "Z" {
		return ""
	}
	return fields[startTime]
}
