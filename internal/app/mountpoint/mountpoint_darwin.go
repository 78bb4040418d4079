package mountpoint

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

// Mounted reports whether a FUSE filesystem, which macOS does not tell apart
// further, or an NFS export of ours is mounted on dir, a path from Resolve.
func Mounted(dir string) bool {
	for _, m := range mounts() {
		if unix.ByteSliceToString(m.Mntonname[:]) == dir && strings.Contains(unix.ByteSliceToString(m.Fstypename[:]), "fuse") {
			return true
		}
	}
	return nfsOn(dir) != ""
}

// Top returns dir, as macOS has no bind mounts.
func Top(dir string) string { return dir }

// SetReadAhead fails, as macOS has no such setting.
func SetReadAhead(string, int) error { return errors.ErrUnsupported }

// Unmount unmounts dir, or fails with ErrBusy.
func Unmount(dir string) error {
	err := unix.Unmount(dir, 0)
	if errors.Is(err, unix.EBUSY) {
		return ErrBusy
	}
	if errors.Is(err, unix.EPERM) {
		return errNotOwner
	}
	return err
}

// Detach takes the mount off dir even if it is in use.
func Detach(dir string) error { return unix.Unmount(dir, unix.MNT_FORCE) }

func diagnose(bool) string {
	if FUSEIsMissing() {
		return "macFUSE is not installed; run `brew install --cask macfuse`"
	}
	return "allow macFUSE's system extension in System Settings, under Privacy & Security"
}

// daemonStart returns when a running paimonfs process started, or "" if pid is none.
func daemonStart(pid int) string {
	const zombie = 5
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || info.Proc.P_stat == zombie || !strings.Contains(unix.ByteSliceToString(info.Proc.P_comm[:]), Type) {
		return ""
	}
	return fmt.Sprint(info.Proc.P_starttime)
}
