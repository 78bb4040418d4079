package fs

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// READDIRPLUS_AUTO spares a plain listing an inode for every entry.
// HANDLE_KILLPRIV_V2 spares every write a GETXATTR; no file here has privileges to drop.
const extraCapabilities = fuse.CAP_ATOMIC_O_TRUNC | fuse.CAP_READDIRPLUS_AUTO | fuse.CAP_HANDLE_KILLPRIV_V2

// renameNoReplace is RENAME_NOREPLACE.
const renameNoReplace = 1

// processOf returns a thread's process and that process's parent, or zeros if the thread cannot be seen.
func processOf(thread int) (process, parent int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", thread))
	for line := range strings.Lines(string(status)) {
		switch key, value, _ := strings.Cut(line, ":"); key {
		case "Tgid":
			process, _ = strconv.Atoi(strings.TrimSpace(value))
		case "PPid":
			parent, _ = strconv.Atoi(strings.TrimSpace(value))
		}
	}
	return process, parent
}

const terminatingSignals = 1<<(syscall.SIGHUP-1) | 1<<(syscall.SIGINT-1) | 1<<(syscall.SIGQUIT-1) |
	1<<(syscall.SIGKILL-1) | 1<<(syscall.SIGTERM-1)

// terminating reports whether a thread has a signal pending that asks it to end.
// A thread that cannot be seen, as from another pid namespace, is taken to have none:
// a wait that cannot be cut short is the lesser harm than a file that seems to be absent.
func terminating(pid uint32) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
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
