package fs

import (
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

const extraCapabilities = fuse.CAP_ATOMIC_O_TRUNC

// renameNoReplace is RENAME_EXCL.
const renameNoReplace = 4

// processOf returns a caller's process and its parent, which is 0 if it is unknown.
func processOf(pid int) (process, parent int) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return pid, 0
	}
	return pid, int(info.Eproc.Ppid)
}

// terminating takes every interrupt for one: macOS does not show pending signals.
func terminating(uint32) bool { return true }
