package fs

import "github.com/hanwen/go-fuse/v2/fuse"

// retriesStaleOpen is false here, so LOOKUP waits for a render.
const retriesStaleOpen = false

const extraCapabilities = fuse.CAP_ATOMIC_O_TRUNC

// renameNoReplace is RENAME_EXCL.
const renameNoReplace = 4

// macFUSE ejects a volume whose request outlasts daemon_timeout; 600 s is its most.
var platformOptions = []string{"daemon_timeout=600", "volname=paimonfs"}

// terminating takes every interrupt for one: macOS does not show pending signals.
func terminating(uint32) bool { return true }
