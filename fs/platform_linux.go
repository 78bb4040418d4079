package fs

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// retriesStaleOpen says that the kernel looks a name up again when OPEN answers ESTALE.
const retriesStaleOpen = true

// READDIRPLUS_AUTO spares a plain listing an inode for every entry.
// HANDLE_KILLPRIV_V2 spares every write a GETXATTR; no file here has privileges to drop.
const extraCapabilities = fuse.CAP_ATOMIC_O_TRUNC | fuse.CAP_READDIRPLUS_AUTO | fuse.CAP_HANDLE_KILLPRIV_V2

// renameNoReplace is RENAME_NOREPLACE.
const renameNoReplace = 1

var platformOptions []string

const terminatingSignals = 1<<(syscall.SIGHUP-1) | 1<<(syscall.SIGINT-1) | 1<<(syscall.SIGQUIT-1) |
	1<<(syscall.SIGKILL-1) | 1<<(syscall.SIGTERM-1)

// terminating reports whether a thread has a signal pending that asks it to end.
// A thread that cannot be seen, as from another pid namespace, is taken to have one.
func terminating(pid uint32) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return true
	}
	var pending, blocked uint64
	for line := range strings.Lines(string(status)) {
		key, value, _ := strings.Cut(line, ":")
		mask, _ := strconv.ParseUint(strings.TrimSpace(value), 16, 64)
		switch key {
		case "SigPnd", "ShdPnd":
			pending |= mask
		case "SigBlk":
			blocked = mask
		}
	}
	return pending&^blocked&terminatingSignals != 0
}
